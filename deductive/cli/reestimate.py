"""The `reestimate` command."""

import argparse
import math
import sys

from deductive.cli.options import add_engine_options, add_input_options, is_grammar, read_inputs, whole_number
from deductive.files import check_writable

SUMMARY = "Fit a grammar's weights to raw sentences, by inside-outside EM."


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    add_engine_options(command, max_items=False)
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
    check_writable(options.output, (path for path in options.files if not is_grammar(path)))
    grammar, sentences = read_inputs(options)

    from deductive.cli.terminal import report
    from deductive.parsing.markup import Markup
    from deductive.training.reestimation import reestimate
    from deductive.wording import counted

    pairs = (
        pair
        for batch in sentences.read_as(Markup(brackets=options.brackets, split=grammar.tokens_of))
        for pair in zip(*batch, strict=True)
    )
    lines, given = [*zip(*(pair for pair in pairs if pair[0].text.strip()), strict=True)] or [(), ()]
    settings = {name: vars(options)[name] for name in ("prior", "strategy", "max_length", "backend", "jobs")}
    reported, status = set[int](), 0
    for found in reestimate(grammar, given, options.iterations, **settings):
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
    found.grammar.write(options.output)
    if lost := len(grammar.rules.parents) - len(found.grammar.rules.parents):
        report(f"the new grammar lacks {counted(lost, 'rule')} that no parse needs; --prior 0.1 would keep them all")
    return status
