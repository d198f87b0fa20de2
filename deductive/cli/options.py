"""Options that several commands have, and the grammar and sentences that they name."""

from __future__ import annotations

import argparse
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from deductive._util.files import STANDARD_INPUT
from deductive._util.limits import DEFAULT_MAX_ITEMS, DEFAULT_MAX_LENGTH
from deductive.errors import OptionError

if TYPE_CHECKING:
    from deductive.cli.sentences import Sentences
    from deductive.grammar import Grammar
    from deductive.text.markup import Markup
    from deductive.text.sentences import Span

GRAMMAR_SUFFIXES = (".gr", ".cfg", ".pcfg", ".rules", ".lex", ".model")


def add_input_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="*", metavar="FILE", help="sentences (default: standard input); a .gr file is a grammar")
    add(
        "--input",
        choices=("lines", "text"),
        default="lines",
        help="lines (default) gives an answer for each line; text takes English prose, whose lines may be wrapped, "
        "and gives an answer for each sentence",
    )
    add_sentence_options(command)
    add(
        "--tokenize",
        action=argparse.BooleanOptionalAction,
        help="split English text into sentences and tokens (default: with the English model, and with --input text)",
    )
    add_grammar_options(command)


def add_sentence_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--jobs", type=at_least_one, metavar="N", help="how many cores to use (default: all)")
    add(
        "--max-length",
        type=at_least_one,
        default=DEFAULT_MAX_LENGTH,
        metavar="N",
        help="refuse sentences with more tokens (default: %(default)s)",
    )
    add_encoding_option(command)


def add_encoding_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--encoding", default="utf-8", help="of all input files (default: %(default)s)")


def add_grammar_files(command: argparse.ArgumentParser) -> None:
    """For a command whose every file is a grammar."""
    command.add_argument("files", nargs="*", metavar="GRAMMAR", help="as with -g")
    add_grammar_options(command)


def add_grammar_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("grammar").add_argument
    add("-g", "--grammar", action="append", default=[], metavar="FILE", help="a model, or grammars (default: English)")
    add("--start", metavar="SYMBOL", help="the start symbol")
    add("--raw-weights", action="store_true", help="do not normalise each parent's weights")


def add_engine_options(command: argparse.ArgumentParser, max_items: bool = True) -> None:
    if max_items:
        command.add_argument(
            "--max-items",
            type=at_least_one,
            metavar="N",
            help=f"refuse sentences for which an agenda derives more items (default: {DEFAULT_MAX_ITEMS})",
        )
    command.add_argument(
        "--backend",
        choices=("dense", "agenda", "interpreter"),
        help="the interpreter compiles nothing (default: the fastest that can run the rules)",
    )


def add_scheduler_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://127.0.0.1:8786")


def shows_chart(options: argparse.Namespace) -> bool:
    """Whether `parse` gives any view of a sentence's chart."""
    views = ("chart", "stats", "chart_html", "items", "proof", "proof_of", "trace", "trace_steps")
    return any(map(vars(options).get, views))


def is_one_document(options: argparse.Namespace) -> bool:
    return options.format == "svg" or bool(options.chart_html)


def spreader(options: argparse.Namespace) -> AbstractContextManager[Callable[[Any, Iterable[Any]], Iterator[Any]]]:
    """What maps a job over chunks, in order: here, or on the cluster that `--scheduler` names."""
    if not options.scheduler:
        return nullcontext(map)
    from deductive.dask import scheduled

    # It would log the tracebacks of its attempts to reconnect.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    return scheduled(options.scheduler)


def add_markup_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("constraints").add_argument
    add("--tagged", action="store_true", help="dog/N is a word with its tag")
    add("--alternatives", action="store_true", help="their:0.6|there:0.4 is one token, with weights")
    add("--brackets", action="store_true", help="[NP the dog ] or [ the dog ] must be a constituent; [!NP … ] must not")
    for name, must in (("--require", "must"), ("--forbid", "must not")):
        text = f"in each sentence, the tokens from I up to J {must} be a constituent; may be repeated"
        add(name, type=span_option, action="append", default=[], metavar="I:J[:LABEL]", help=text)


def span_option(text: str) -> Span:
    from deductive.text.sentences import Span

    found = re.fullmatch(r"(\d{1,9}):(\d{1,9})(?::(.+))?", text)
    if not found or int(found[1]) >= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is no span: the first two tokens are 0:2, or with a label 0:2:NP")
    return Span(int(found[1]), int(found[2]), found[3])


def read_markup(options: argparse.Namespace, grammar: Grammar) -> Markup:
    """How a line becomes tokens, by whichever of the options for markup the command has."""
    from deductive.text.markup import Markup

    names = ("tagged", "alternatives", "brackets", "require", "forbid")
    settings = {name: vars(options)[name] for name in names if name in options}
    return Markup(**settings, tokenize=grammar.tokenizes, max_length=options.max_length)


def add_search_options(command: argparse.ArgumentParser, semiring: bool = True) -> None:
    add = command.add_argument_group("search", "Each also takes PATH.py:NAME, which runs that file.").add_argument
    add("--rules", help="cky (default), ternary, parent (default for a grammar in parent form) or earley")
    if semiring:
        add("--semiring", default="viterbi", help="viterbi (default), inside, count, boolean or entropy")
    add(
        "--strategy",
        help="exhaustive (default, unless a model names another), bestfirst, astar, coarse-to-fine, beam:RATIO or "
        "topk:K; add ,merit=inside,retry=no for the textbook forms of the last two",
    )


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def at_least_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def is_grammar(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(GRAMMAR_SUFFIXES)


def grammar_files(options: argparse.Namespace, named: Sequence[str]) -> list[str]:
    """A grammar that is named twice is read once."""
    return list(dict.fromkeys([*options.grammar, *named]))


def load_grammar(paths: Sequence[str], options: argparse.Namespace) -> Grammar:
    from attrs import evolve

    from deductive.grammar import Grammar

    settings = {name: vars(options)[name] for name in ("encoding", "start", "raw_weights")}
    grammar = Grammar.read(*paths, **settings) if paths else Grammar.english(start=options.start)
    tokenize = vars(options).get("tokenize")
    if tokenize is None and vars(options).get("input") == "text":
        tokenize = True
    return grammar if tokenize is None else evolve(grammar, tokenizes=tokenize)


def split_files(options: argparse.Namespace) -> tuple[list[str], list[str]]:
    """The grammars, and the others."""
    grammars = grammar_files(options, [*filter(is_grammar, options.files)])
    others = [path for path in options.files if not is_grammar(path)] or [STANDARD_INPUT]
    if STANDARD_INPUT in grammars and STANDARD_INPUT in others:
        raise OptionError("with -g -, standard input holds the grammar: name a file of sentences")
    return grammars, others


def read_grammar(options: argparse.Namespace) -> tuple[Grammar, list[str]]:
    """With the other files."""
    grammars, others = split_files(options)
    return load_grammar(grammars, options), others


def read_inputs(options: argparse.Namespace) -> tuple[Grammar, Sentences]:
    grammar, files = read_grammar(options)
    return grammar, read_sentences(files, options, grammar)


def read_sentences(files: Sequence[str], options: argparse.Namespace, grammar: Grammar) -> Sentences:
    from deductive.cli.sentences import Sentences

    return Sentences(files, options.encoding, is_prose=options.input == "text", hints_at_prose=grammar.tokenizes)
