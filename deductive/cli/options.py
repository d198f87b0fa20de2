"""Options that several commands have, and the grammar and sentences that they name."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from deductive.errors import OptionError
from deductive.files import STANDARD_INPUT
from deductive.limits import DEFAULT_MAX_LENGTH

if TYPE_CHECKING:
    from deductive.cli.sentences import Sentences
    from deductive.grammar import Grammar

GRAMMAR_SUFFIXES = (".gr", ".cfg", ".pcfg")


def add_input_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="*", metavar="FILE", help="sentences (default: standard input); a .gr file is a grammar")
    add("--jobs", type=at_least_one, metavar="N", help="threads (default: all cores)")
    add(
        "--max-length",
        type=at_least_one,
        default=DEFAULT_MAX_LENGTH,
        metavar="N",
        help="refuse sentences with more tokens (default: %(default)s)",
    )
    add = command.add_argument_group("grammar").add_argument
    add("-g", "--grammar", action="append", default=[], metavar="FILE", help="may be repeated (default: English)")
    add("--start", metavar="SYMBOL", help="the start symbol")
    add("--raw-weights", action="store_true", help="do not normalise each parent's weights")
    add("--encoding", default="utf-8", help="of all input files (default: %(default)s)")


def add_search_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("search", "Each also takes PATH.py:NAME, which runs that file.").add_argument
    add("--rules", help="cky (default), ternary, parent (default for a grammar in parent form) or earley")
    add("--semiring", default="viterbi", help="viterbi (default), inside, count or boolean")
    add(
        "--strategy",
        default="exhaustive",
        help="exhaustive (default), bestfirst, astar, beam:RATIO or topk:K; "
        "add ,merit=inside,retry=no for the textbook forms of the last two",
    )


def at_least_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def read_inputs(options: argparse.Namespace) -> tuple[Grammar, Sentences]:
    """A grammar that is named twice is read once."""
    from deductive.cli.sentences import Sentences
    from deductive.grammar import Grammar

    named = [path for path in options.files if path.lower().removesuffix(".gz").endswith(GRAMMAR_SUFFIXES)]
    grammars = list(dict.fromkeys(options.grammar + named))
    others = [path for path in options.files if path not in named] or [STANDARD_INPUT]
    if STANDARD_INPUT in grammars and STANDARD_INPUT in others:
        raise OptionError("with -g -, standard input holds the grammar: name a file of sentences")
    sentences = Sentences(others, options.encoding)
    settings = {"start": options.start, "raw_weights": options.raw_weights}
    if grammars:
        return Grammar.read(*grammars, encoding=options.encoding, **settings), sentences
    return Grammar.english(**settings), sentences
