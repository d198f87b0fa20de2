"""The `train` command."""

import argparse
import gc
import sys

from deductive.cli.options import at_least_one, whole_number
from deductive.cli.terminal import report
from deductive.cli.treebanks import Treebank, add_reading_options
from deductive.errors import OptionError
from deductive.files import STANDARD_INPUT, check_writable

SUMMARY = "Train a model that parses any sentence, from a treebank."


def add_options(command: argparse.ArgumentParser) -> None:
    add_reading_options(command)
    add = command.add_argument_group("model").add_argument
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write, for parse -g MODEL")
    add("--model", choices=("plain", "markov", "lexicalized"), default="markov", help="(default: %(default)s)")
    add("--vertical", type=at_least_one, metavar="V", help="mark phrases with V - 1 ancestors (default: 2; plain: 1)")
    add("--horizontal", type=whole_number, metavar="H", help="siblings to remember (default: 1; plain: all)")
    add("--binarize", choices=("left", "right", "head"), help="(default: head; plain: right)")
    add("--fold", action="store_true", help="ignore case, and know no names and numbers")
    add("--dev", metavar="FILE", help="trees on which to score the model")


def run(options: argparse.Namespace) -> int:
    from deductive.training.models import train
    from deductive.wording import counted

    check_writable(options.output, filter(None, [*options.files, options.dev, options.heads]))
    if options.output == STANDARD_INPUT and sys.stdout.isatty():
        raise OptionError("a model is no text: name a file after -o")
    # Millions of nodes and no cycles: the collector would only walk them again and again.
    gc.disable()
    treebank = Treebank(options, cleans=True, goes_on=False)
    trees, dev = treebank.trees(options.files), treebank.trees([options.dev]) if options.dev else []
    settings = {name: vars(options)[name] for name in ("vertical", "horizontal", "binarize", "fold")}
    grammar = train(trees, options.model, heads=treebank.heads, **settings)
    grammar.write(options.output)
    sizes = counted(len(grammar.nonterminals), "symbol"), counted(len(grammar.rules.parents), "rule")
    report(f"{options.output}: {options.model}, from {counted(len(trees), 'tree')}; {' and '.join(sizes)}")
    if dev:
        from deductive.sweeping import sweep

        gc.enable()
        (trial,) = sweep(grammar, dev, [None], tags_as_leaves=options.tags_as_leaves, jobs=None)
        report(f"{options.dev}: F1 {trial.scores.f1:.2f} on {counted(len(dev), 'sentence')}")
    return 0
