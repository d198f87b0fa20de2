"""The `reestimate` command."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from deductive._util.wording import counted
from deductive.cli.options import (
    add_engine_options,
    add_input_options,
    add_scheduler_option,
    read_inputs,
    read_markup,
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
    add_input_options(command)
    add_engine_options(command, max_items=False)
    add_scheduler_option(command)
    add = command.add_argument_group("training").add_argument
    add("-o", "--output", required=True, metavar="FILE", help="the new grammar; - is standard output")
    add("--iterations", type=whole_number, default=10, metavar="N", help="(default: %(default)s)")
    add(
        "--prior",
        type=_pseudocount,
        default=0.0,
        metavar="COUNT",
        help="added to each rule's count, so that none is lost",
    )
    add("--brackets", action="store_true", help="[NP the dog ] must be a constituent, and [! the dog ] must not")
    add("--strategy", default="exhaustive", help="exhaustive (default), beam:RATIO or topk:K")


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
    given = [line.read(markup) for line in lines]
    settings = {name: vars(options)[name] for name in ("prior", "strategy", "max_length", "backend", "jobs")}
    settings |= {"jobs": 1} if options.scheduler else {}
    with spreader(options) as spread:
        rounds = reestimate_by(lambda job: spread(job, in_parts(given)), grammar, options.iterations, **settings)
        return _report(rounds, grammar, lines, options.output)


def _report(rounds: Iterable[Round], grammar: Grammar, lines: Sequence[Line], output: str) -> int:
    reported, status = set[int](), 0
    for found in rounds:
        for place in (place for place in found.left_out if place not in reported):
            report(f"{lines[place].file}:{lines[place].number}: left out: {found.left_out[place]}")
        reported.update(found.left_out)
        status |= bool(found.refused)
        rules = counted(len(found.grammar.rules.parents), "rule")
        fit = f"-ln P = {-found.log_likelihood:z.4f}, {found.bits_per_token:z.4f} bits a token"
        print(
            f"iteration {found.iteration}: {fit}, {rules}",
            file=sys.stderr,
            flush=True,
        )
    found.grammar.write(output)
    if lost := len(grammar.rules.parents) - len(found.grammar.rules.parents):
        report(f"the new grammar lacks {counted(lost, 'rule')} that no parse needs; --prior 0.1 would keep them all")
    return status
