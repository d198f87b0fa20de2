"""The options of the commands that read trees, and the trees that they name."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

from deductive._util.files import STANDARD_INPUT
from deductive.cli.options import add_encoding_option, at_least_one, whole_number
from deductive.cli.terminal import report
from deductive.errors import InputError, OptionError

if TYPE_CHECKING:
    from deductive.treebank import Tree
    from deductive.treebank.entries import Entry
    from deductive.treebank.heads import HeadRules

    Transform = Callable[[Tree], Tree | None]


def add_leaves_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--leaves",
        choices=("auto", "plain", "lemma", "bracketed"),
        default="auto",
        help="a leaf is (NN owls), (NN owls owl) or (NN (owls)) (default: each file's first trees decide)",
    )


def add_dialect_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--dialect", choices=("penn", "corpussearch"), default="penn", help="corpussearch has ID nodes, and no -NONE-")
    add_leaves_option(command)
    add("--tags-as-leaves", action="store_true", help="drop the words, if the trees have them")
    add_encoding_option(command)


def add_reading_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="*", metavar="FILE", help="files or folders of trees (default: standard input)")
    add_dialect_options(command)
    add("--skip-bad", action="store_true", help="go on past faulty trees, and say how many there were")
    add("--debinarize", action="store_true", help="first take out intermediate nodes and ^ marks")
    add("--keep-empty", action="store_true", help="in cleaning, keep empty elements")
    add("--keep-functions", action="store_true", help="in cleaning, keep function tags, without indices")
    add("--split", metavar="PATH.py:NAME", help="a function from a node and its ancestors to a mark for its label")
    add("--heads", metavar="FILE", help="head rules (default: Collins's)")


def add_treebank_options(command: argparse.ArgumentParser) -> None:
    add_reading_options(command)
    add = command.add_argument_group("transforms", "They apply in this order, after cleaning and --split.").add_argument
    add("--fold", action="store_true", help="lower case, and <NNP>, <NNPS> and <CD> for names and numbers")
    add("--vertical", type=at_least_one, default=1, metavar="V", help="mark phrases with V - 1 ancestors")
    add("--binarize", choices=("left", "right", "head"), help="which way the new nodes branch")
    add("--horizontal", type=whole_number, metavar="H", help="how many siblings they remember (default: all)")


class Treebank:
    """The trees that a command's options name, read and transformed as those options say.

    Attributes:
        faults: how many faulty trees have been met.
    """

    def __init__(self, options: argparse.Namespace, cleans: bool, goes_on: bool) -> None:
        from deductive.treebank.heads import HeadRules

        self._options, self._cleans, self._goes_on, self.faults = options, cleans, goes_on or options.skip_bad, 0
        path = vars(options).get("heads")
        self.heads: HeadRules | None = HeadRules.read(path, options.encoding) if path else None

    def _report(self, fault: InputError) -> None:
        self.faults += 1
        report(str(fault))

    def _preparations(self) -> list[Transform]:
        from deductive._util.plugins import load_plugin
        from deductive.treebank import cleaning, refining

        option = vars(self._options).get
        keeping: dict[str, Any] = {name: bool(option(name)) for name in ("keep_empty", "keep_functions")}
        split: Any = option("split") and load_plugin(self._options.split, FunctionType)
        transforms: dict[Any, object] = {
            refining.debinarize: option("debinarize"),
            partial(cleaning.clean, dialect=self._options.dialect, **keeping): self._cleans or any(keeping.values()),
            partial(refining.split_labels, split=split): split,
        }
        return [transform for transform, wanted in transforms.items() if wanted]

    def _refinements(self) -> list[Transform]:
        from deductive.treebank import cleaning, refining

        options = self._options
        if options.fold and options.tags_as_leaves:
            raise OptionError("--fold changes words, and --tags-as-leaves drops them: choose one")
        direction: Any = options.binarize or ("right" if options.horizontal is not None else None)
        transforms: dict[Any, object] = {
            cleaning.fold: options.fold,
            partial(refining.annotate, vertical=options.vertical): options.vertical > 1,
            partial(refining.binarize, direction=direction, horizontal=options.horizontal, heads=self.heads): direction,
        }
        return [transform for transform, wanted in transforms.items() if wanted]

    def entries(self) -> Iterator[Entry]:
        """With all the transforms."""
        return self._read(self._options.files, self._preparations() + self._refinements())

    def trees(self, files: Sequence[str]) -> list[Tree]:
        """Without the transforms that a model does itself."""
        return [entry.tree for entry in self._read(files, self._preparations()) if entry.tree]

    def _read(self, files: Sequence[str], transforms: list[Transform]) -> Iterator[Entry]:
        """A tree of which cleaning leaves nothing is skipped."""
        from deductive._util.wording import counted
        from deductive.treebank.cleaning import have_words, tags_as_leaves
        from deductive.treebank.reading import read_treebank

        options, earlier = self._options, self.faults
        settings = {"dialect": options.dialect, "encoding": options.encoding, "leaves": options.leaves}
        on_fault = self._report if self._goes_on else _refuse
        entries = read_treebank(*files or [STANDARD_INPUT], on_fault=on_fault, **settings)
        if options.tags_as_leaves:
            entries = iter(every := list(entries))
            if have_words(entry.tree for entry in every if entry.tree):
                transforms = [*transforms, tags_as_leaves]
        for entry in entries:
            tree = entry.tree
            for transform in transforms:
                tree = tree and transform(tree)
            if tree or not entry.tree:
                yield entry._replace(tree=tree)
        if self.faults > earlier:
            report(f"skipped {counted(self.faults - earlier, 'faulty tree')}")


def _refuse(fault: InputError) -> None:
    raise InputError(f"{fault} (--skip-bad goes on past such trees)")
