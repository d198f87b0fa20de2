"""The `train` command, which trains a model on a treebank."""

import argparse
import gc
import sys

from deductive._util.files import STANDARD_OUTPUT
from deductive.cli.guard import checkpoint_of
from deductive.cli.options import at_least_one, section, whole_number
from deductive.cli.terminal import report
from deductive.cli.treebanks import Treebank, add_reading_sections
from deductive.errors import OptionError

SUMMARY = "Train a model that parses any sentence, from a treebank."


def add_options(command: argparse.ArgumentParser) -> None:
    add_reading_sections(command)
    add = section(command, "model")
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write; use it with parse -g MODEL")
    add(
        "--model",
        choices=("plain", "markov", "lexicalized", "latent"),
        help="the treebank's own PCFG, a markovized one, one with head words, or one with latent subsymbols "
        "(default: latent, or markov if you give a Markov order or heads)",
    )
    add(
        "--vertical",
        type=at_least_one,
        metavar="V",
        help="vertical Markov order: annotate each phrase with V - 1 ancestors (default: 2; for plain, 1)",
    )
    add(
        "--horizontal",
        type=whole_number,
        metavar="H",
        help="horizontal Markov order: how many siblings a binarized node remembers (default: 1; for plain, all)",
    )
    add(
        "--binarize",
        choices=("left", "right", "head"),
        help="binarize by branching left, right or out from the head (default: head; for plain and latent, right)",
    )
    add("--fold", action="store_true", help="ignore case, and know names and numbers only by their shape")
    add("--dev", metavar="FILE", help="held-out trees: report the model's F1 on them, and choose --cycles by it")
    add = section(command, "latent models", "After an interruption, the same command continues from MODEL.checkpoint.")
    add(
        "--cycles",
        type=at_least_one,
        metavar="N",
        help="the number of split-merge cycles (default: chosen by F1 on --dev, or else by the treebank's size)",
    )
    add(
        "--grammars",
        type=at_least_one,
        default=1,
        metavar="N",
        help="train N grammars and parse with their product, which is slower and more accurate (default: 1)",
    )
    add("--seed", type=whole_number, default=0, metavar="N", help="seed the random splits (default: %(default)s)")
    add("--jobs", type=at_least_one, metavar="N", help="how many cores to use (default: all)")


def run(options: argparse.Namespace) -> int:
    from pathlib import Path

    from deductive._util.wording import counted
    from deductive.models.training import train

    if options.output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise OptionError("-o - would print a binary model to the terminal: name a file after -o")
    # A treebank has millions of nodes and no reference cycles, so the garbage collector would walk them in vain.
    gc.disable()
    treebank = Treebank(options, cleans=True, skips_faults=False)
    trees = treebank.trees(options.files)
    dev = treebank.trees([options.dev]) if options.dev else []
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
