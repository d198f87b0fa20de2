"""The `train` command."""

import argparse
import gc
import sys

from deductive._util.files import STANDARD_INPUT
from deductive.cli.guard import checkpoint_of
from deductive.cli.options import at_least_one, whole_number
from deductive.cli.terminal import report
from deductive.cli.treebanks import Treebank, add_reading_options
from deductive.errors import OptionError

SUMMARY = "Train a model that parses any sentence, from a treebank."


def add_options(command: argparse.ArgumentParser) -> None:
    add_reading_options(command)
    add = command.add_argument_group("model").add_argument
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write, for parse -g MODEL")
    add(
        "--model",
        choices=("plain", "markov", "lexicalized", "latent"),
        help="(default: latent; markov with one of its options)",
    )
    add("--vertical", type=at_least_one, metavar="V", help="mark phrases with V - 1 ancestors (default: 2; plain: 1)")
    add("--horizontal", type=whole_number, metavar="H", help="siblings to remember (default: 1; plain: all)")
    add("--binarize", choices=("left", "right", "head"), help="(default: head; plain and latent: right)")
    add("--fold", action="store_true", help="ignore case, and know no names and numbers")
    add("--dev", metavar="FILE", help="trees on which to score the model, and to choose a latent one's cycles")
    add = command.add_argument_group(
        "latent", "After an interruption, the same command goes on from MODEL.checkpoint."
    ).add_argument
    add(
        "--cycles",
        type=at_least_one,
        metavar="N",
        help="how often to split the symbols (default: by --dev, or by the treebank's size)",
    )
    add(
        "--grammars",
        type=at_least_one,
        default=1,
        metavar="N",
        help="a product of N is slower and more accurate (default: 1)",
    )
    add("--seed", type=whole_number, default=0, metavar="N", help="(default: %(default)s)")
    add("--jobs", type=at_least_one, metavar="N", help="threads (default: all cores)")


def run(options: argparse.Namespace) -> int:
    from pathlib import Path

    from deductive._util.wording import counted
    from deductive.models.training import train

    if options.output == STANDARD_INPUT and sys.stdout.isatty():
        raise OptionError("a model is no text: name a file after -o")
    # Millions of nodes and no cycles: the collector would only walk them again and again.
    gc.disable()
    treebank = Treebank(options, cleans=True, goes_on=False)
    trees, dev = treebank.trees(options.files), treebank.trees([options.dev]) if options.dev else []
    names = ("vertical", "horizontal", "binarize", "fold", "cycles", "grammars", "seed", "tags_as_leaves", "jobs")
    checkpoint = checkpoint_of(options.output)
    gc.freeze()
    gc.enable()
    settings = {name: vars(options)[name] for name in names}
    grammar = train(trees, options.model, heads=treebank.heads, dev=dev, checkpoint=checkpoint, **settings)
    assert grammar.trained is not None
    grammar.write(options.output)
    if checkpoint and grammar.trained.latent:
        Path(checkpoint).unlink(missing_ok=True)
    sizes = counted(len(grammar.nonterminals), "symbol"), counted(len(grammar.rules.parents), "rule")
    report(f"{options.output}: {grammar.trained.model}, from {counted(len(trees), 'tree')}; {' and '.join(sizes)}")
    if dev:
        from deductive.workbench.sweeping import sweep

        (trial,) = sweep(grammar, dev, [None], tags_as_leaves=options.tags_as_leaves, jobs=options.jobs)
        report(f"{options.dev}: F1 {trial.scores.f1:.2f} on {counted(len(dev), 'sentence')}")
    return 0
