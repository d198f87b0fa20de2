"""The `evaluate` command, which scores a parser's trees against gold trees."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING

from deductive._util.files import STANDARD_INPUT, display_name, read_lines
from deductive.cli.options import add_format_option, section
from deductive.cli.terminal import Output, report
from deductive.cli.treebanks import add_dialect_options, add_params_option
from deductive.errors import OptionError

if TYPE_CHECKING:
    from deductive.treebank.evaluation import Evaluation
    from deductive.treebank.parameters import Parameters
    from deductive.treebank.scoring import Scores

SUMMARY = "Score a parser's trees against gold ones."


def add_options(command: argparse.ArgumentParser) -> None:
    add = section(command, "input")
    add("gold", metavar="GOLD", help="the correct trees, in a file or a folder")
    add("test", metavar="TEST", help="the parser's trees for the same sentences; - is standard input")
    add_dialect_options(add)
    add = section(command, "scoring")
    add("--keep-functions", action="store_true", help="score function tags too, so that NP-SBJ does not match NP")
    add_params_option(add)
    add(
        "--evalb",
        action="store_true",
        help="imitate EVALB: pair the trees by line, leave faulty sentences out of the scores, and print its report",
    )
    add = section(command, "output")
    add(
        "--by",
        choices=("sentence", "label", "length"),
        action="append",
        default=[],
        help="also give the scores for each sentence, label or range of lengths; may be repeated",
    )
    add("--diff", action="store_true", help="show each gold tree beside the parser's, where they differ")
    add_format_option(add)


def run(options: argparse.Namespace) -> int:
    from deductive.treebank.evaluation import evaluate
    from deductive.treebank.labels import is_intermediate, plain_name
    from deductive.treebank.parameters import Parameters
    from deductive.treebank.reading import read_treebank

    if options.gold == options.test == STANDARD_INPUT:
        raise OptionError("only one of the files can be standard input")
    if options.diff and options.format == "json":
        raise OptionError("--diff prints text, so it does not go with --format json")
    parameters = Parameters.read(options.params, options.encoding) if options.params else None
    if options.evalb:
        return _as_evalb(options, parameters or Parameters(deleted=Parameters().deleted - {"ROOT"}))
    reading = {"dialect": options.dialect, "encoding": options.encoding, "leaves": options.leaves}
    evaluation = evaluate(
        read_treebank(options.gold, **reading),
        read_treebank(options.test, blank_lines=True, **reading),
        parameters=parameters,
        dialect=options.dialect,
        tags_as_leaves=options.tags_as_leaves,
        keep_functions=options.keep_functions,
    )
    for label, scores in evaluation.by_label().items():
        if not scores.gold and (is_intermediate(label) or plain_name(label) != label):
            report(
                f"the test trees have {label}, and the gold ones do not: pass them through `trees --debinarize` first"
            )
            break
    groups = {name: _groups(evaluation, name) for name in options.by}
    if options.format == "json":
        breakdowns = {
            f"by_{name}": {key: scores.figures() for key, scores in group.items()} for name, group in groups.items()
        }
        print(json.dumps(evaluation.scores.figures() | breakdowns, ensure_ascii=False))
    else:
        _write_text(evaluation, groups, options.diff)
    return 0


def _groups(evaluation: Evaluation, name: str) -> dict[str, Scores]:
    """Break the scores down as `--by NAME` asks, and key each part by the heading of its row."""
    if name == "sentence":
        return {str(number): sentence.scores for number, sentence in enumerate(evaluation.sentences, 1)}
    if name == "label":
        return evaluation.by_label()
    return {f"{shortest}-{longest}": scores for (shortest, longest), scores in evaluation.by_length().items()}


def _write_text(evaluation: Evaluation, groups: dict[str, dict[str, Scores]], shows_trees: bool) -> None:
    from shutil import get_terminal_size

    from rich.console import Group

    from deductive.display.scores import group_lines, side_by_side, summary_lines

    output = Output("sentences", None)
    for number, sentence in enumerate(evaluation.sentences, 1):
        if shows_trees and not sentence.scores.exact_sentences:
            width = get_terminal_size().columns if output.is_terminal else None
            lines = list(side_by_side(evaluation, sentence, width))
            print(f"sentence {number}: F1 {sentence.scores.f1:.2f}")
            output.write(Group(*lines) if output.is_terminal else "\n".join(line.plain for line in lines))
            print()
    for name, group in groups.items():
        print(*group_lines(name, group), "", sep="\n")
    print(*summary_lines(evaluation.scores), sep="\n")


def _as_evalb(options: argparse.Namespace, parameters: Parameters) -> int:
    """Score the files line by line as EVALB does, and print its report."""
    from deductive.treebank import evalb

    reads_otherwise = options.tags_as_leaves or options.dialect != "penn" or options.leaves not in ("auto", "plain")
    if reads_otherwise or options.by or options.diff or options.format != "text":
        raise OptionError(
            "--evalb prints EVALB's own report, and takes no option but --params, --keep-functions and --encoding"
        )
    gold, test = (read_lines(path, options.encoding) for path in (options.gold, options.test))
    names = display_name(options.gold), display_name(options.test)
    rows = evalb.score_lines(gold, test, names, parameters, options.keep_functions)
    for number, row in enumerate(rows, 1):
        for error in row.errors:
            report(f"{number} : {error}")
    print(*evalb.report(rows, parameters.cutoff), sep="\n")
    return 0
