"""The `explain` command."""

import argparse

from deductive.cli.options import add_search_options
from deductive.errors import OptionError

SUMMARY = "Show a rule set, what it costs, and how it would be run."


def add_options(command: argparse.ArgumentParser) -> None:
    add_search_options(command)
    command.add_argument("--source", action="store_true", help="print the generated kernel instead")


def run(options: argparse.Namespace) -> int:
    from deductive.engine.solver.explanation import explain
    from deductive.systems.rule_set import as_rule_set

    system = as_rule_set(options.rules or "cky").system
    explanation = explain(system, semiring=options.semiring, strategy=options.strategy or "exhaustive")
    if options.source and explanation.source is None:
        raise OptionError(f"there is no kernel: {system.name} would be interpreted, since {explanation.reason}")
    print(explanation.source if options.source else explanation)
    return 0
