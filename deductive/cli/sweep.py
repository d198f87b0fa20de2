"""The `sweep` command, which measures speed and accuracy under several strategies."""

import argparse
import json
from collections.abc import Iterable

from deductive.cli.options import (
    add_backend_option,
    add_format_option,
    add_grammar_section,
    add_limits_section,
    add_rules_option,
    at_least_one,
    read_grammar,
    section,
)
from deductive.cli.terminal import report
from deductive.cli.treebanks import Treebank, add_dialect_options, add_params_option, add_skip_bad_option

SUMMARY = "Parse a treebank's sentences under several strategies, and tabulate time and F1."
_COLUMNS = ("seconds", "ms each", "precision", "recall", "F1", "failed")


def add_options(command: argparse.ArgumentParser) -> None:
    add = section(command, "input")
    add(
        "files",
        nargs="+",
        metavar="GOLD",
        help="files or folders of correct trees; a file with a grammar's suffix, such as .gr, is read as a grammar",
    )
    add_dialect_options(add)
    add_skip_bad_option(add)
    add_grammar_section(command)
    add = section(command, "search")
    add(
        "--strategy",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the strategies to compare, such as astar, beam:0.001, or the range topk:1..10; `parse --help` lists "
        "them all (default: exhaustive topk:1..10)",
    )
    add_rules_option(add)
    add_backend_option(add)
    add(
        "--jobs", type=at_least_one, default=1, metavar="N", help="how many cores to use (default: 1, for steady times)"
    )
    add = section(command, "output")
    add_params_option(add)
    add("--plot", metavar="FILE", help="plot time against F1 and against sentence length, in a .png, .svg or .pdf file")
    add_format_option(add)
    add_limits_section(command)


def _print_row(name: str, width: int, cells: Iterable[object]) -> None:
    print(f"{name:{width}}", *(f"{cell:>9}" for cell in cells), flush=True)


def run(options: argparse.Namespace) -> int:
    from deductive.display.plots import plot_kind, plot_sweep
    from deductive.treebank.parameters import Parameters

    if options.plot:
        plot_kind(options.plot)
    parameters = Parameters.read(options.params, options.encoding) if options.params else None
    grammar, files = read_grammar(options)
    gold = Treebank(options, cleans=True, skips_faults=False).trees(files)

    from deductive.workbench.sweeping import Trial, sweep

    names = ("rules", "jobs", "max_length", "max_items", "backend", "tags_as_leaves")
    strategies, trials = options.strategy or ["exhaustive", "topk:1..10"], list[Trial]()
    width = max(len("strategy"), *map(len, strategies))
    settings = {name: vars(options)[name] for name in names}
    for trial in sweep(grammar, gold, strategies, parameters=parameters, **settings):
        figures = trial.scores.figures()
        if options.format == "json":
            print(json.dumps({"strategy": trial.strategy, "seconds": trial.seconds} | figures), flush=True)
        else:
            if not trials:
                _print_row("strategy", width, _COLUMNS)
            milliseconds_each = 1e3 * trial.seconds / len(gold)
            numbers = trial.seconds, milliseconds_each, figures["precision"], figures["recall"], figures["f1"]
            _print_row(trial.strategy, width, [*(f"{number:.2f}" for number in numbers), trial.scores.failed])
        trials.append(trial)
    if all(trial.scores.failed == len(gold) for trial in trials):
        report("every sentence failed: `why` gives the reasons; if the grammar's words are folded, use `trees --fold`")
    if options.plot:
        plot_sweep(trials, options.plot)
    return 0
