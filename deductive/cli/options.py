"""The options that several commands share, and the reading of the grammars and sentences that they name."""

from __future__ import annotations

import argparse
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from deductive._util.files import STANDARD_INPUT, STANDARD_OUTPUT
from deductive._util.limits import DEFAULT_MAX_ITEMS, DEFAULT_MAX_LENGTH
from deductive.errors import OptionError

if TYPE_CHECKING:
    from deductive.cli.sentences import Sentences
    from deductive.grammar import Grammar
    from deductive.text.markup import Markup
    from deductive.text.sentences import Span

GRAMMAR_SUFFIXES = (".gr", ".cfg", ".pcfg", ".rules", ".lex", ".model")

# The `add_argument` method of one section of a command's help.
AddOption = Callable[..., argparse.Action]


def section(command: argparse.ArgumentParser, title: str, description: str | None = None) -> AddOption:
    """Start a section of the command's help, and return the function that adds an option to it."""
    return command.add_argument_group(title, description).add_argument


def add_input_section(command: argparse.ArgumentParser) -> AddOption:
    """Add the options that say how sentences are read, and return the function that adds more to their section."""
    add = section(command, "input")
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="files of sentences (default: standard input); a file whose name ends in one of "
        f"{' '.join(GRAMMAR_SUFFIXES)} is read as a grammar instead",
    )
    add(
        "--input",
        choices=("lines", "text"),
        default="lines",
        help="lines (default) gives an answer for each line; text takes English prose, whose lines may be wrapped, "
        "and gives an answer for each sentence",
    )
    add(
        "--tokenize",
        action=argparse.BooleanOptionalAction,
        help="split English text into sentences and tokens, instead of splitting only at white space "
        "(default: on with the English model, and with --input text)",
    )
    add_encoding_option(add)
    return add


def add_encoding_option(add: AddOption) -> None:
    add("--encoding", default="utf-8", metavar="NAME", help="the encoding of all input files (default: %(default)s)")


def add_grammar_section(command: argparse.ArgumentParser, takes_only_grammars: bool = False) -> AddOption:
    """Add the options that choose the grammar, and return the function that adds more to their section.

    With `takes_only_grammars`, every file on the command line is a grammar, whatever its name.
    """
    add = section(command, "grammar")
    if takes_only_grammars:
        add("files", nargs="*", metavar="GRAMMAR", help="grammar files to merge, or one trained model; -g is optional")
    add(
        "-g",
        "--grammar",
        action="append",
        default=[],
        metavar="FILE",
        help="a grammar file or a trained model; repeat it to merge grammars (default: the built-in English model)",
    )
    add("--start", metavar="SYMBOL", help="use this start symbol instead of the grammar's own")
    add(
        "--raw-weights",
        action="store_true",
        help="take the weights as they are written, instead of normalising each nonterminal's rules to sum to 1",
    )
    if takes_only_grammars:
        add_encoding_option(add)
    return add


def add_limits_section(command: argparse.ArgumentParser, max_items: bool = True) -> None:
    add = section(command, "limits")
    add(
        "--max-length",
        type=at_least_one,
        default=DEFAULT_MAX_LENGTH,
        metavar="N",
        help="refuse a sentence of more than N tokens (default: %(default)s)",
    )
    if max_items:
        add(
            "--max-items",
            type=at_least_one,
            metavar="N",
            help=f"refuse a sentence for which the agenda derives more than N items (default: {DEFAULT_MAX_ITEMS:,})",
        )


def add_backend_option(add: AddOption) -> None:
    add(
        "--backend",
        choices=("dense", "agenda", "interpreter"),
        help="what runs the rules: compiled loops over arrays, a compiled agenda, or a slow interpreter that needs no "
        "compiling (default: the fastest that can run them)",
    )


def add_output_option(add: AddOption, help_text: str) -> None:
    """Add `-o` to a command that writes to standard output by default."""
    add("-o", "--output", default=STANDARD_OUTPUT, metavar="FILE", help=help_text)


def add_format_option(add: AddOption) -> None:
    """Add `--format` to a command that prints either text or JSON."""
    add("--format", choices=("text", "json"), default="text", help="print readable text (default) or JSON")


def add_bits_option(add: AddOption) -> None:
    add("--bits", action="store_true", help="print -log2 probabilities instead of natural logs")


def add_corpus_section(command: argparse.ArgumentParser, scheduler: bool = True) -> AddOption:
    """Add the options for parallel work, and return the function that adds more to their section."""
    add = section(command, "large corpora")
    add("--jobs", type=at_least_one, metavar="N", help="how many cores to use (default: all)")
    if scheduler:
        add(
            "--scheduler",
            metavar="ADDRESS",
            help="run on the Dask cluster whose scheduler has this address, such as tcp://127.0.0.1:8786",
        )
    return add


def shows_chart(options: argparse.Namespace) -> bool:
    """Whether the options of `parse` ask for any view of a sentence's chart."""
    views = ("chart", "stats", "chart_html", "items", "proof", "proof_of", "trace", "trace_steps")
    return any(getattr(options, view) for view in views)


def is_one_document(options: argparse.Namespace) -> bool:
    """Whether `parse` collects all its answers in one SVG or HTML document, which it writes at the end."""
    return options.format == "svg" or bool(options.chart_html)


def spreader(options: argparse.Namespace) -> AbstractContextManager[Callable[[Any, Iterable[Any]], Iterator[Any]]]:
    """Open a function like `map`, which runs a job on each chunk: here, or on the cluster of `--scheduler`."""
    if not options.scheduler:
        return nullcontext(map)
    from deductive.dask import scheduled

    # Dask's client would log the tracebacks of its attempts to reconnect.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    return scheduled(options.scheduler)


def add_constraints_section(command: argparse.ArgumentParser) -> None:
    add = section(command, "constraints")
    add("--tagged", action="store_true", help="read dog/N as the word dog, which must have the tag N")
    add(
        "--alternatives",
        action="store_true",
        help="read their:0.6|there:0.4 as one token that may be either word, with those weights",
    )
    add(
        "--brackets",
        action="store_true",
        help="read brackets in the input: [NP the dog ] or [ the dog ] must be a constituent; [!NP the dog ] must not",
    )
    for name, must in (("--require", "must"), ("--forbid", "must not")):
        text = f"in each sentence, tokens I to J-1, counted from 0, {must} be a constituent; may be repeated"
        add(name, type=span_option, action="append", default=[], metavar="I:J[:LABEL]", help=text)


def span_option(text: str) -> Span:
    """Read an option's value of the form `I:J` or `I:J:LABEL`."""
    from deductive.text.sentences import Span

    match = re.fullmatch(r"(\d{1,9}):(\d{1,9})(?::(.+))?", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a span: the first two tokens are 0:2, or with a label 0:2:NP"
        )
    return Span(int(match[1]), int(match[2]), match[3])


def read_markup(options: argparse.Namespace, grammar: Grammar) -> Markup:
    """Make the `Markup` that turns a line into tokens, from those of the constraint options that the command has."""
    from deductive.text.markup import Markup

    names = ("tagged", "alternatives", "brackets", "require", "forbid")
    settings = {name: vars(options)[name] for name in names if name in options}
    return Markup(**settings, tokenize=grammar.tokenizes, max_length=options.max_length)


def add_search_section(command: argparse.ArgumentParser, semiring: bool = True) -> AddOption:
    """Add the choice of rule set, semiring and strategy, and return the function that adds more to their section."""
    add = section(command, "search", "For a NAME of your own, give PATH.py:NAME. That Python file is then run.")
    add_rules_option(add)
    if semiring:
        add(
            "--semiring",
            default="viterbi",
            metavar="NAME",
            help="what to compute: viterbi (the best parse; default), inside (the total probability of all parses), "
            "count (their number), boolean (whether there is one) or entropy (of their distribution)",
        )
    add(
        "--strategy",
        metavar="NAME",
        help="how to search: exhaustive (default, unless a model names another), bestfirst, astar, coarse-to-fine, "
        "beam[:RATIO] (keep the items within RATIO of their cell's best) or topk[:K] (keep each cell's K best); "
        "append ,merit=inside,retry=no to the last two to rank by inside score alone and never retry a failed parse",
    )
    return add


def add_rules_option(add: AddOption) -> None:
    add(
        "--rules",
        metavar="NAME",
        help="the parsing algorithm's deduction rules: cky (default), ternary, earley, or parent (default for a "
        "grammar in parent form)",
    )


def add_pruning_section(command: argparse.ArgumentParser, default: str | None) -> None:
    """Add the search options of a command that sums over parses, and so cannot stop at the best one."""
    add = section(command, "search")
    add(
        "--strategy",
        default=default,
        metavar="NAME",
        help="exhaustive (default) sums over all parses; beam:RATIO and topk:K prune each cell, and sum over the rest",
    )
    add_backend_option(add)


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
    """List the files given with `-g` and then those in `named`, each only once."""
    return list(dict.fromkeys([*options.grammar, *named]))


def load_grammar(paths: Sequence[str], options: argparse.Namespace) -> Grammar:
    """Read the grammar in `paths`, or the English model if there are none, as the options say."""
    from attrs import evolve

    from deductive.grammar import Grammar

    settings = {name: vars(options)[name] for name in ("encoding", "start", "raw_weights")}
    grammar = Grammar.read(*paths, **settings) if paths else Grammar.english(start=options.start)
    tokenize = vars(options).get("tokenize")
    if tokenize is None and vars(options).get("input") == "text":
        tokenize = True
    return grammar if tokenize is None else evolve(grammar, tokenizes=tokenize)


def split_files(options: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Sort the command's files into grammars and other input, which by default is standard input."""
    grammars = grammar_files(options, [*filter(is_grammar, options.files)])
    others = [path for path in options.files if not is_grammar(path)] or [STANDARD_INPUT]
    if STANDARD_INPUT in grammars and STANDARD_INPUT in others:
        raise OptionError("with -g -, standard input holds the grammar: name a file of sentences")
    return grammars, others


def read_grammar(options: argparse.Namespace) -> tuple[Grammar, list[str]]:
    """Read the command's grammar, and return it with the paths of the other input files."""
    grammars, others = split_files(options)
    return load_grammar(grammars, options), others


def read_inputs(options: argparse.Namespace) -> tuple[Grammar, Sentences]:
    """Read the command's grammar, and start reading its sentences."""
    grammar, files = read_grammar(options)
    return grammar, read_sentences(files, options, grammar)


def read_sentences(files: Sequence[str], options: argparse.Namespace, grammar: Grammar) -> Sentences:
    from deductive.cli.sentences import Sentences

    return Sentences(files, options.encoding, is_prose=options.input == "text", hints_at_prose=grammar.tokenizes)
