"""The `explain` command, which shows how a rule set would be compiled and run."""

import argparse

from deductive.cli.options import add_search_section, section
from deductive.errors import OptionError

SUMMARY = "Show a rule set, its time and space complexity, and how it would be run."


def add_options(command: argparse.ArgumentParser) -> None:
    add_search_section(command)
    add = section(command, "output")
    add("--source", action="store_true", help="print the generated kernel's source code instead of the explanation")


def run(options: argparse.Namespace) -> int:
    from deductive.engine.solver.explanation import explain
    from deductive.systems.rule_set import as_rule_set

    system = as_rule_set(options.rules or "cky").system
    explanation = explain(system, semiring=options.semiring, strategy=options.strategy or "exhaustive")
    if options.source and explanation.source is None:
        raise OptionError(f"there is no kernel: {system.name} would be interpreted, since {explanation.reason}")
    print(explanation.source if options.source else explanation)
    return 0
