"""The `sweep` command."""

import argparse
import json

from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.cli.options import add_engine_options, add_grammar_options, at_least_one, read_grammar
from deductive.cli.terminal import report
from deductive.cli.treebanks import Treebank, add_dialect_options

SUMMARY = "Parse a treebank's sentences under several strategies, and tabulate time and F1."
_COLUMNS = ("seconds", "ms each", "precision", "recall", "F1", "failed")


def add_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="+", metavar="GOLD", help="files or folders of trees; a .gr file is a grammar")
    add("--strategy", nargs="+", action="extend", metavar="S", help="as for parse, or a range such as topk:1..10")
    add("--rules", help="as for parse")
    add("--plot", metavar="FILE", help="draw time against F1 and against length, as .png, .svg or .pdf")
    add("--params", metavar="FILE.prm", help="EVALB's settings (default: COLLINS.prm's, with ROOT ignored)")
    add("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")
    add("--jobs", type=at_least_one, default=1, metavar="N", help="threads (default: 1, for steady times)")
    add("--max-length", type=at_least_one, default=DEFAULT_MAX_LENGTH, metavar="N", help="longer sentences fail")
    add("--skip-bad", action="store_true", help="go on past faulty trees")
    add_dialect_options(command)
    add_grammar_options(command)
    add_engine_options(command)


def run(options: argparse.Namespace) -> int:
    from deductive.display.plots import plot_kind, plot_sweep
    from deductive.treebank.parameters import Parameters

    if options.plot:
        plot_kind(options.plot)
    parameters = Parameters.read(options.params, options.encoding) if options.params else None
    grammar, files = read_grammar(options)
    gold = Treebank(options, cleans=True, goes_on=False).trees(files)

    from deductive.workbench.sweeping import Trial, sweep

    names = ("rules", "jobs", "max_length", "max_items", "backend", "tags_as_leaves")
    strategies, trials = options.strategy or ["exhaustive", "topk:1..10"], list[Trial]()
    width = max(len("strategy"), *map(len, strategies))
    for trial in sweep(
        grammar, gold, strategies, parameters=parameters, **{name: vars(options)[name] for name in names}
    ):
        figures, each = trial.scores.figures(), 1e3 * trial.seconds / len(gold)
        cells = [f"{own:.2f}" for own in (trial.seconds, each, figures["precision"], figures["recall"], figures["f1"])]
        if options.format == "json":
            print(json.dumps({"strategy": trial.strategy, "seconds": trial.seconds} | figures), flush=True)
        else:
            for name, *row in [("strategy", *_COLUMNS)] * (not trials) + [
                (trial.strategy, *cells, trial.scores.failed)
            ]:
                print(f"{name:{width}}", *(f"{cell:>9}" for cell in row), flush=True)
        trials.append(trial)
    if all(trial.scores.failed == len(gold) for trial in trials):
        report("every sentence failed: `why` gives the reasons; if the grammar's words are folded, use `trees --fold`")
    if options.plot:
        plot_sweep(trials, options.plot)
    return 0
