"""The options of the commands that read treebanks, and the reading and transforming of the trees."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

from deductive._util.files import STANDARD_INPUT
from deductive.cli.options import AddOption, add_encoding_option, at_least_one, section, whole_number
from deductive.cli.terminal import report
from deductive.errors import InputError, OptionError

if TYPE_CHECKING:
    from deductive.treebank import Tree
    from deductive.treebank.entries import Entry
    from deductive.treebank.heads import HeadRules

    Transform = Callable[[Tree], Tree | None]


def add_leaves_option(add: AddOption) -> None:
    add(
        "--leaves",
        choices=("auto", "plain", "lemma", "bracketed"),
        default="auto",
        help="how the trees write a word: plain is (NN owls), lemma is (NN owls owl), bracketed is (NN (owls)) "
        "(default: detected from each file's first trees)",
    )


def add_dialect_options(add: AddOption) -> None:
    """Add the options that say how a file of trees is written."""
    add(
        "--dialect",
        choices=("penn", "corpussearch"),
        default="penn",
        help="the treebank's conventions (default: penn); corpussearch has ID nodes, and empty elements without -NONE-",
    )
    add_leaves_option(add)
    add("--tags-as-leaves", action="store_true", help="drop the words, if the trees have them, so that tags are leaves")
    add_encoding_option(add)


def add_skip_bad_option(add: AddOption) -> None:
    add("--skip-bad", action="store_true", help="skip malformed trees without failing, and say how many there were")


def add_params_option(add: AddOption) -> None:
    add(
        "--params",
        metavar="FILE.prm",
        help="an EVALB parameter file, which says what is scored (default: as in COLLINS.prm, with ROOT ignored)",
    )


def add_reading_sections(command: argparse.ArgumentParser) -> AddOption:
    """Add the options for reading and cleaning trees, and return the function that adds more for cleaning."""
    add = section(command, "input")
    add("files", nargs="*", metavar="FILE", help="files or folders of bracketed trees (default: standard input)")
    add_dialect_options(add)
    add_skip_bad_option(add)
    add("--heads", metavar="FILE", help="the rules that pick each phrase's head child (default: Collins's)")
    add = section(command, "cleaning", "Cleaning removes empty elements, and function tags such as -SBJ.")
    add("--debinarize", action="store_true", help="before cleaning, undo binarization and remove ^ annotations")
    add("--keep-empty", action="store_true", help="clean the trees, but keep their empty elements")
    add("--keep-functions", action="store_true", help="clean the trees, but keep function tags, without their indices")
    add(
        "--split",
        metavar="PATH.py:NAME",
        help="after cleaning, split labels by your Python function, which takes a node and its ancestors and returns "
        "an annotation for the label, or None",
    )
    return add


def add_transforms_section(command: argparse.ArgumentParser) -> None:
    add = section(command, "transforms", "They apply in this order, after cleaning and --split.")
    add("--fold", action="store_true", help="lower-case words; replace names and numbers by <NNP>, <NNPS> and <CD>")
    add(
        "--vertical",
        type=at_least_one,
        default=1,
        metavar="V",
        help="vertical Markov order: annotate each phrase with V - 1 ancestors, as in NP^S (default: 1)",
    )
    add("--binarize", choices=("left", "right", "head"), help="binarize, branching left, right or out from the head")
    add(
        "--horizontal",
        type=whole_number,
        metavar="H",
        help="horizontal Markov order: how many siblings a binarized node remembers (default: all); without "
        "--binarize, it binarizes to the right",
    )


class Treebank:
    """The trees that a command's options name, read and transformed as those options say.

    Args:
        options: The command's options. `sweep` has none for cleaning or transforms, and only calls `trees`.
        cleans: Whether to remove empty elements and function tags even if no option asks for that.
        skips_faults: Whether to report a malformed tree and continue, even without `--skip-bad`.

    Attributes:
        faults: How many malformed trees have been skipped.
        heads: The head rules of `--heads`, or None for the default ones.
    """

    def __init__(self, options: argparse.Namespace, cleans: bool, skips_faults: bool) -> None:
        from deductive.treebank.heads import HeadRules

        self._options, self._cleans = options, cleans
        self._skips_faults = skips_faults or options.skip_bad
        self.faults = 0
        path = vars(options).get("heads")
        self.heads: HeadRules | None = HeadRules.read(path, options.encoding) if path else None

    def _report(self, fault: InputError) -> None:
        self.faults += 1
        report(str(fault))

    def _preparations(self) -> list[Transform]:
        """List the transforms that come first, as the options ask: debinarizing, cleaning and splitting labels."""
        from deductive._util.plugins import load_plugin
        from deductive.treebank import cleaning, refining

        options = self._options
        keep_empty = getattr(options, "keep_empty", False)
        keep_functions = getattr(options, "keep_functions", False)
        transforms: list[Transform] = []
        if getattr(options, "debinarize", False):
            transforms.append(refining.debinarize)
        if self._cleans or keep_empty or keep_functions:
            transforms.append(
                partial(cleaning.clean, dialect=options.dialect, keep_empty=keep_empty, keep_functions=keep_functions)
            )
        if getattr(options, "split", None):
            transforms.append(partial(refining.split_labels, split=load_plugin(options.split, FunctionType)))
        return transforms

    def _refinements(self) -> list[Transform]:
        """List the transforms that follow, as the options ask: folding words, annotating ancestors and binarizing."""
        from deductive.treebank import cleaning, refining

        options = self._options
        if options.fold and options.tags_as_leaves:
            raise OptionError("--fold changes words, and --tags-as-leaves drops them: choose one")
        transforms: list[Transform] = []
        if options.fold:
            transforms.append(cleaning.fold)
        if options.vertical > 1:
            transforms.append(partial(refining.annotate, vertical=options.vertical))
        if options.binarize or options.horizontal is not None:
            direction: Any = options.binarize or "right"
            transforms.append(
                partial(refining.binarize, direction=direction, horizontal=options.horizontal, heads=self.heads)
            )
        return transforms

    def entries(self) -> Iterator[Entry]:
        """Yield each tree in the command's files, fully transformed, with its place. A failed parse has no tree."""
        return self._read(self._options.files, self._preparations() + self._refinements())

    def trees(self, files: Sequence[str]) -> list[Tree]:
        """Read and prepare the trees in these files, without the refinements that a model applies by itself."""
        return [entry.tree for entry in self._read(files, self._preparations()) if entry.tree]

    def _read(self, files: Sequence[str], transforms: list[Transform]) -> Iterator[Entry]:
        """Yield these files' entries with their trees transformed. Skip a tree of which cleaning leaves nothing."""
        from deductive._util.wording import counted
        from deductive.treebank.cleaning import have_words, tags_as_leaves
        from deductive.treebank.reading import read_treebank

        options, earlier_faults = self._options, self.faults
        settings = {"dialect": options.dialect, "encoding": options.encoding, "leaves": options.leaves}
        on_fault = self._report if self._skips_faults else _refuse
        entries = read_treebank(*files or [STANDARD_INPUT], on_fault=on_fault, **settings)
        if options.tags_as_leaves:
            # Whether the leaves are words or already tags is decided for the treebank as a whole.
            all_entries = list(entries)
            entries = iter(all_entries)
            if have_words(entry.tree for entry in all_entries if entry.tree):
                transforms = [*transforms, tags_as_leaves]
        for entry in entries:
            tree = entry.tree
            for transform in transforms:
                if tree is not None:
                    tree = transform(tree)
            if tree is not None or entry.tree is None:
                yield entry._replace(tree=tree)
        if self.faults > earlier_faults:
            report(f"skipped {counted(self.faults - earlier_faults, 'faulty tree')}")


def _refuse(fault: InputError) -> None:
    raise InputError(f"{fault} (--skip-bad goes on past such trees)")
