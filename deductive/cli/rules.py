"""The `rules` command."""

import argparse

from deductive._util.files import write_text
from deductive.cli.treebanks import Treebank, add_treebank_options
from deductive.errors import OptionError

SUMMARY = "Print a treebank's rules with their counts, as a grammar."


def add_options(command: argparse.ArgumentParser) -> None:
    add_treebank_options(command)
    command.add_argument("--parent", action="store_true", help="in parent form: the rules of N^G serve an N under G")
    command.add_argument("-o", "--output", default="-", metavar="FILE", help="(default: standard output)")


def run(options: argparse.Namespace) -> int:
    from deductive.models.counting import count_rules

    if options.parent and (options.vertical > 1 or options.split):
        raise OptionError("--parent needs labels without ^ marks, so it goes with neither --vertical nor --split")
    entries = Treebank(options, cleans=True, goes_on=False).entries()
    counts = count_rules((entry.tree for entry in entries if entry.tree), parent=options.parent)
    write_text(options.output, counts.grammar(raw_weights=True).to_text())
    return 0
