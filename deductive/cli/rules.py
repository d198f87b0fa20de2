"""The `rules` command, which reads a grammar off a treebank."""

import argparse

from deductive._util.files import write_text
from deductive.cli.options import add_output_option, section
from deductive.cli.treebanks import Treebank, add_reading_sections, add_transforms_section
from deductive.errors import OptionError

SUMMARY = "Print a treebank's rules with their counts, as a grammar."


def add_options(command: argparse.ArgumentParser) -> None:
    add_reading_sections(command)
    add_transforms_section(command)
    add = section(command, "output")
    add(
        "--parent",
        action="store_true",
        help="write the grammar in parent form, in which the rules of N^G expand an N whose parent is G",
    )
    add_output_option(add, "write the grammar to FILE (default: standard output)")


def run(options: argparse.Namespace) -> int:
    from deductive.models.counting import count_rules

    if options.parent and (options.vertical > 1 or options.split):
        raise OptionError("--parent needs labels without ^ marks, so it goes with neither --vertical nor --split")
    entries = Treebank(options, cleans=True, skips_faults=False).entries()
    counts = count_rules((entry.tree for entry in entries if entry.tree), parent=options.parent)
    write_text(options.output, counts.grammar(raw_weights=True).to_text())
    return 0
