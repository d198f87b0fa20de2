"""The `parse` command: its options, and the checks that they go together.

`parse_job` parses a chunk of lines, `answers` formats the results, and `parse_run` takes the whole input through both.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deductive._util.files import STANDARD_OUTPUT
from deductive._util.limits import DEFAULT_TRACE_STEPS, check_count
from deductive.cli.options import (
    add_backend_option,
    add_bits_option,
    add_constraints_section,
    add_corpus_section,
    add_grammar_section,
    add_input_section,
    add_limits_section,
    add_output_option,
    add_search_section,
    at_least_one,
    is_one_document,
    read_inputs,
    section,
    span_option,
)
from deductive.errors import OptionError

if TYPE_CHECKING:
    from deductive.semirings import Semiring

SUMMARY = "Parse sentences: one answer for each line or, with --input text, for each sentence of prose."
FORMATS = ("text", "json", "tree", "pretty", "svg", "conllu", "forest", "dot")


def add_options(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s [options] [FILE ...]"
    add_input_section(command)
    add_grammar_section(command)
    add_backend_option(add_search_section(command))
    _add_trees_section(command)
    add_constraints_section(command)
    _add_output_section(command)
    add = add_corpus_section(command)
    add("--resume", action="store_true", help="continue an interrupted run after the answers in the file named by -o")
    _add_debugging_section(command)
    add_limits_section(command)


def _add_trees_section(command: argparse.ArgumentParser) -> None:
    add = section(command, "trees")
    add("--kbest", type=_count_or_all, metavar="K|all", help="list each sentence's K best parses, then a blank line")
    add(
        "--decode",
        choices=("best", "mbr", "sample"),
        default="best",
        help="which tree to give: the most probable (default), the one with the fewest expected errors (minimum "
        "Bayes risk), or one drawn at random by its probability",
    )
    add("--samples", type=at_least_one, metavar="N", help="list N random parses of each sentence, then a blank line")
    add("--seed", type=int, metavar="N", help="seed the random parses, so that they are the same in each run")
    add(
        "--confidence",
        action="store_true",
        help="show each constituent's probability given the sentence; needs --format json, forest, pretty or svg",
    )


def _add_output_section(command: argparse.ArgumentParser) -> None:
    add = section(command, "output")
    add_output_option(add, "write the answers to FILE as they become ready (default: standard output)")
    add(
        "--format",
        choices=FORMATS,
        default="text",
        metavar="NAME",
        help="text (the value and the tree; default), tree (the tree alone), pretty (a drawing in text), svg, json, "
        "conllu (dependencies), forest (json with the packed forest) or dot (the forest, for Graphviz)",
    )
    add_bits_option(add)


def _add_debugging_section(command: argparse.ArgumentParser) -> None:
    add = section(command, "debugging")
    add("--chart", action="store_true", help="print the chart before each answer")
    add("--chart-html", metavar="FILE", help="write all the charts as one HTML page, with each item's proof")
    add(
        "--chart-label",
        action="append",
        metavar="PATTERN",
        help="in the chart, show only labels that match a pattern such as 'NP*'; may be repeated",
    )
    add("--chart-span", metavar="I:J", help="in the chart, show only the cells inside this span")
    add("--chart-best", type=at_least_one, metavar="N", help="in the chart, show only each cell's N best items")
    add("--stats", action="store_true", help="print the chart's statistics after each answer")
    add("--items", action="store_true", help="show the items that the deduction rules derive, a table for each type")
    add("--proof", action="store_true", help="show the sentence's best proof, with its rules and weights")
    add("--proof-of", type=span_option, metavar="I:J:LABEL", help="show the best proof of one item, such as 0:2:NP")
    add("--trace", action="store_true", help="show what the agenda pops and pushes, step by step")
    add(
        "--trace-steps",
        type=at_least_one,
        metavar="N",
        help=f"show the first N steps of the agenda (default with --trace: {DEFAULT_TRACE_STEPS})",
    )


def _count_or_all(text: str) -> int | str:
    return text if text == "all" else at_least_one(text)


def _first_given(options: argparse.Namespace, *names: str) -> str | None:
    """Return the first of these options that the user gave, spelled as on the command line."""
    for name in names:
        if getattr(options, name):
            return "--" + name.replace("_", "-")
    return None


def _check_tree_options(options: argparse.Namespace, semiring: Semiring[Any], stops_early: bool) -> None:
    """Refuse a choice of trees that the semiring, the strategy or another option rules out.

    `stops_early` says that the strategy stops at the first parse that it finds.
    """
    from deductive.semirings import VITERBI

    decoder = f"--decode {options.decode}"
    needs_all_parses = decoder if options.decode != "best" else _first_given(options, "confidence")
    needs_viterbi = needs_all_parses or _first_given(options, "kbest")
    if needs_viterbi and semiring is not VITERBI:
        raise OptionError(f"{needs_viterbi} gives trees with their log probabilities, so it needs --semiring viterbi")
    if needs_all_parses and stops_early:
        raise OptionError(
            f"{needs_all_parses} needs all the parses, and {options.strategy} stops at the first: "
            "use exhaustive, beam or topk"
        )
    if options.kbest and options.decode != "best":
        raise OptionError(
            f"--kbest lists the likeliest trees, so it does not go with {decoder}; for several samples, use --samples"
        )
    if options.samples and options.decode == "mbr":
        raise OptionError(f"--samples does not go with {decoder}")


def _check_format(options: argparse.Namespace, semiring: Semiring[Any]) -> None:
    """Refuse an output format that cannot show what the other options ask for."""
    from deductive.semirings import shows_best_proof

    if options.format in ("tree", "pretty", "svg", "conllu") and not shows_best_proof(semiring):
        raise OptionError(f"--format {options.format} shows the best tree, so it needs --semiring viterbi")
    if options.confidence and options.format not in ("json", "forest", "pretty", "svg"):
        raise OptionError("--confidence is shown in json, pretty and svg: add one of those, as in --format pretty")
    text_view = _first_given(options, "items", "proof", "proof_of", "trace", "trace_steps")
    if options.format not in ("json", "forest"):  # JSON has fields for these two
        text_view = text_view or _first_given(options, "chart", "stats")
    if text_view and options.format not in ("text", "tree", "pretty"):
        raise OptionError(f"{text_view} prints text, so it does not go with --format {options.format}")


def _check_other_options(options: argparse.Namespace) -> None:
    if options.tokenize and (options.tagged or options.alternatives):
        raise OptionError("--tagged and --alternatives mark tokens that stand between spaces, so drop --tokenize")
    if options.proof_of and options.proof_of.label is None:
        raise OptionError("--proof-of takes a span and its label, as in 0:2:NP")
    for count in (options.kbest, options.samples, options.trace_steps):
        if isinstance(count, int):
            check_count(count, "trees or steps")


def _check_corpus_options(options: argparse.Namespace) -> None:
    """Refuse `--scheduler` or `--resume` where the output cannot be made in pieces or continued safely."""
    if options.scheduler and is_one_document(options):
        raise OptionError("--format svg and --chart-html make one document, so they do not go with --scheduler")
    if not options.resume:
        return
    if options.output == STANDARD_OUTPUT:
        raise OptionError("--resume continues an output file: name that file with -o")
    if Path(options.output).is_file() and Path(options.output).stat().st_nlink > 1:
        raise OptionError(f"{options.output} has another name (a hard link), and --resume would change both: copy it")
    if is_one_document(options):
        raise OptionError(
            "--format svg and --chart-html write one document at the end, so there is nothing to --resume"
        )
    if options.decode == "sample" and options.seed is None:
        raise OptionError("to continue a run that draws random trees, --resume needs the --seed of that run")


def run(options: argparse.Namespace) -> int:
    from attrs import evolve

    from deductive.chart_filter import ChartFilter
    from deductive.semirings import as_semiring
    from deductive.strategies import as_strategy
    from deductive.strategies.strategy import Ordering

    semiring, strategy = as_semiring(options.semiring), as_strategy(options.strategy or "exhaustive")
    strategy.check(semiring)
    only = ChartFilter(labels=options.chart_label, span=options.chart_span, best=options.chart_best)
    if only != ChartFilter() and not options.chart_html:
        options.chart = True
    if options.samples and options.decode == "best":
        options.decode = "sample"
    _check_tree_options(options, semiring, stops_early=isinstance(strategy, Ordering))
    _check_format(options, semiring)
    _check_other_options(options)
    _check_corpus_options(options)
    grammar, sentences = read_inputs(options)

    # These are imported late, so that a mistake is reported without waiting for numba.
    from deductive.cli.parse_job import ParseJob
    from deductive.cli.parse_run import parse_all

    is_terminal = options.output == STANDARD_OUTPUT and sys.stdout.isatty() and not options.scheduler
    job = ParseJob(grammar, options, only, is_terminal)
    # Build the parser now, so that a faulty grammar is reported before any sentence is parsed. A job that holds its
    # parser cannot be sent to a cluster, so in that case a copy builds it.
    trial = evolve(job) if options.scheduler else job
    _ = trial.parser
    return int(parse_all(job, sentences))
