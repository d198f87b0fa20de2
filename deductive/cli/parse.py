"""The `parse` command."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deductive._util.limits import DEFAULT_TRACE_STEPS, check_count
from deductive.cli.options import (
    add_engine_options,
    add_input_options,
    add_markup_options,
    add_scheduler_option,
    add_search_options,
    at_least_one,
    is_one_document,
    read_inputs,
    span_option,
)
from deductive.errors import OptionError

if TYPE_CHECKING:
    from deductive.semirings import Semiring

SUMMARY = "Parse sentences: one answer for each line or, with --input text, for each sentence of prose."
FORMATS = ("text", "json", "tree", "pretty", "svg", "conllu", "forest", "dot")


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    add_engine_options(command)
    add_scheduler_option(command)
    add_markup_options(command)
    add_search_options(command)
    add = command.add_argument_group("trees").add_argument
    add("--kbest", type=_count_or_all, metavar="K|all", help="the K best parses, and then a blank line")
    add(
        "--decode",
        choices=("best", "mbr", "sample"),
        default="best",
        help="the likeliest tree (default), the one with fewest errors to be expected, or a random one",
    )
    add("--samples", type=at_least_one, metavar="N", help="N random trees, and then a blank line")
    add("--seed", type=int, metavar="N", help="for random trees that are the same each time")
    add("--confidence", action="store_true", help="each constituent's probability, in json, pretty and svg")
    add = command.add_argument_group("output").add_argument
    add("-o", "--output", default="-", metavar="FILE", help="each answer is there as soon as it is ready")
    add("--resume", action="store_true", help="go on after the answers that FILE has")
    add("--format", choices=FORMATS, default="text", help="forest is json with the packed forest; dot is for Graphviz")
    add("--bits", action="store_true", help="print -log2 probabilities instead of natural logs")
    add = command.add_argument_group("debugging").add_argument
    add("--chart", action="store_true", help="dump the chart before each answer")
    add("--chart-html", metavar="FILE", help="write the charts as one page, with each item's proof")
    add(
        "--chart-label",
        action="append",
        metavar="PATTERN",
        help="only labels like this, such as 'NP*'; may be repeated",
    )
    add("--chart-span", metavar="I:J", help="only the cells inside this span")
    add("--chart-best", type=at_least_one, metavar="N", help="only the N best items of a cell")
    add("--stats", action="store_true", help="print the chart's statistics after each answer")
    add("--items", action="store_true", help="show the rule set's own items as tables")
    add("--proof", action="store_true", help="show the best proof, with its rules and weights")
    add("--proof-of", type=span_option, metavar="I:J:LABEL", help="the same for one item")
    add("--trace", action="store_true", help="show what an agenda does, step by step")
    add("--trace-steps", type=at_least_one, metavar="N", help=f"the same, for N steps (default: {DEFAULT_TRACE_STEPS})")


def _count_or_all(text: str) -> int | str:
    return text if text == "all" else at_least_one(text)


def _check(options: argparse.Namespace, semiring: Semiring[Any], stops_early: bool) -> None:
    from deductive.semirings import VITERBI, shows_best_proof

    if options.samples and options.decode == "best":
        options.decode = "sample"
    decoder, shown = f"--decode {options.decode}", f"--format {options.format}"
    sums = [decoder] * (options.decode != "best") + ["--confidence"] * options.confidence
    views = [
        f"--{name.replace('_', '-')}"
        for name in ("items", "proof", "proof_of", "trace", "trace_steps")
        if vars(options)[name]
    ]
    for name in [*sums, *["--kbest"] * bool(options.kbest)] * (semiring is not VITERBI):
        raise OptionError(f"{name} gives trees with their log probabilities, so it needs --semiring viterbi")
    for name in sums * stops_early:
        raise OptionError(
            f"{name} needs all the parses, and {options.strategy} stops at the first: use exhaustive, beam or topk"
        )
    if options.format in ("tree", "pretty", "svg", "conllu") and not shows_best_proof(semiring):
        raise OptionError(f"{shown} shows the best tree, so it needs --semiring viterbi")
    if options.kbest and options.decode != "best":
        raise OptionError(
            f"--kbest lists the likeliest trees, so it does not go with {decoder}; for several samples, use --samples"
        )
    if options.samples and options.decode == "mbr":
        raise OptionError(f"--samples does not go with {decoder}")
    if options.confidence and options.format not in ("json", "forest", "pretty", "svg"):
        raise OptionError("--confidence is shown in json, pretty and svg: add one of those, as in --format pretty")
    if options.tokenize and (options.tagged or options.alternatives):
        raise OptionError("--tagged and --alternatives mark tokens that stand between spaces, so drop --tokenize")
    if options.proof_of and options.proof_of.label is None:
        raise OptionError("--proof-of takes a span and its label, as in 0:2:NP")
    dumps = ["--chart"] * options.chart + ["--stats"] * options.stats
    for name in views * (options.format in ("json", "forest")) + (views + dumps) * (
        options.format in ("svg", "conllu", "dot")
    ):
        raise OptionError(f"{name} prints text, so it does not go with {shown}")
    for count in (count for count in (options.kbest, options.samples, options.trace_steps) if isinstance(count, int)):
        check_count(count, "trees or steps")


def _check_corpus_options(options: argparse.Namespace) -> None:
    if options.scheduler and is_one_document(options):
        raise OptionError("svg and --chart-html make one document, so they do not go with --scheduler")
    if not options.resume:
        return
    if options.output == "-":
        raise OptionError("--resume goes on with a file: name it with -o")
    if Path(options.output).is_file() and Path(options.output).stat().st_nlink > 1:
        raise OptionError(f"{options.output} has another name (a hard link), and --resume would change both: copy it")
    if is_one_document(options):
        raise OptionError("svg and --chart-html make one document at the end, so there is nothing to --resume")
    if options.decode == "sample" and options.seed is None:
        raise OptionError("to go on with random trees, --resume needs the --seed that they had")


def run(options: argparse.Namespace) -> int:
    from attrs import evolve

    from deductive.chart_filter import ChartFilter
    from deductive.semirings import as_semiring
    from deductive.strategies import as_strategy
    from deductive.strategies.strategy import Ordering

    semiring, strategy = as_semiring(options.semiring), as_strategy(options.strategy or "exhaustive")
    strategy.check(semiring)
    only = ChartFilter(labels=options.chart_label, span=options.chart_span, best=options.chart_best)
    options.chart |= only != ChartFilter() and not options.chart_html
    _check(options, semiring, isinstance(strategy, Ordering))
    _check_corpus_options(options)
    grammar, sentences = read_inputs(options)

    # Only now, so that a mistake is reported without waiting for numba.
    from deductive.cli.parse_job import ParseJob
    from deductive.cli.parse_run import parse_all

    job = ParseJob(grammar, options, only, options.output == "-" and sys.stdout.isatty() and not options.scheduler)
    # A faulty grammar is reported before any sentence is read. A job that has been used cannot be sent.
    (evolve(job) if options.scheduler else job).parser  # noqa: B018
    return int(parse_all(job, sentences))
