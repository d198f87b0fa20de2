"""The `reestimate` command, which runs inside-outside EM on raw sentences."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from deductive._util.wording import counted
from deductive.cli.options import (
    add_corpus_section,
    add_grammar_section,
    add_input_section,
    add_limits_section,
    add_pruning_section,
    read_inputs,
    read_markup,
    section,
    spreader,
    whole_number,
)
from deductive.cli.terminal import report

if TYPE_CHECKING:
    from deductive.cli.sentences import Line
    from deductive.grammar import Grammar
    from deductive.models.reestimation import Round

SUMMARY = "Fit a grammar's weights to raw sentences, by inside-outside EM."


def add_options(command: argparse.ArgumentParser) -> None:
    add = add_input_section(command)
    add(
        "--brackets",
        action="store_true",
        help="read brackets in the input: [NP the dog ] must be a constituent, and [! the dog ] must not",
    )
    add_grammar_section(command)
    add = section(command, "training")
    add("-o", "--output", required=True, metavar="FILE", help="write the new grammar to FILE; - is standard output")
    add("--iterations", type=whole_number, default=10, metavar="N", help="how many rounds of EM (default: %(default)s)")
    add(
        "--prior",
        type=_pseudocount,
        default=0.0,
        metavar="COUNT",
        help="a pseudocount to add to each rule's expected count, so that unused rules are kept (default: 0)",
    )
    add_pruning_section(command, default="exhaustive")
    add_corpus_section(command)
    add_limits_section(command, max_items=False)


def _pseudocount(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of 0 or more")


def run(options: argparse.Namespace) -> int:
    grammar, sentences = read_inputs(options)

    from deductive.models.reestimation import in_parts, reestimate_by

    lines = [line for line in sentences if line.text.strip()]
    markup = read_markup(options, grammar)
    tokenized = [line.read(markup) for line in lines]
    settings = {name: vars(options)[name] for name in ("prior", "strategy", "max_length", "backend", "jobs")}
    if options.scheduler:
        settings["jobs"] = 1
    with spreader(options) as spread:
        rounds = reestimate_by(lambda job: spread(job, in_parts(tokenized)), grammar, options.iterations, **settings)
        return _report(rounds, grammar, lines, options.output)


def _report(rounds: Iterable[Round], grammar: Grammar, lines: Sequence[Line], output: str) -> int:
    """Report each round of EM, write the last round's grammar, and return 1 if any sentence was refused."""
    reported, status = set[int](), 0
    for result in rounds:
        for index, reason in result.left_out.items():
            if index not in reported:
                report(f"{lines[index].file}:{lines[index].number}: left out: {reason}")
        reported.update(result.left_out)
        status |= bool(result.refused)
        rules = counted(len(result.grammar.rules.parents), "rule")
        fit = f"-ln P = {-result.log_likelihood:z.4f}, {result.bits_per_token:z.4f} bits a token"
        print(f"iteration {result.iteration}: {fit}, {rules}", file=sys.stderr, flush=True)
    result.grammar.write(output)
    if lost := len(grammar.rules.parents) - len(result.grammar.rules.parents):
        report(f"the new grammar lacks {counted(lost, 'rule')} that no parse needs; --prior 0.1 would keep them all")
    return status
