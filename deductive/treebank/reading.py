"""The trees in files and folders."""

import os
from collections.abc import Callable, Iterator
from typing import Literal

from deductive._util.files import display_name, read_lines
from deductive.errors import InputError, OptionError
from deductive.treebank.brackets import read_entries
from deductive.treebank.entries import Entry
from deductive.treebank.folders import Path, files_in
from deductive.treebank.leaves import Leaves
from deductive.treebank.tree import Tree

Dialect = Literal["penn", "corpussearch"]


def read_treebank(
    *paths: Path,
    dialect: Dialect = "penn",
    encoding: str = "utf-8",
    leaves: Leaves = "auto",
    blank_lines: bool = False,
    on_fault: Callable[[InputError], object] | None = None,
) -> Iterator[Entry]:
    """Each tree or failed parse in some files and folders, with its file and line.

    Args:
        paths: `-` is standard input.
        dialect: `corpussearch` for treebanks whose outer brackets hold an `ID`.
        encoding: of the files.
        leaves: `plain` for `(NN owls)`, `lemma` for `(NN owls owl)` or `bracketed` for `(NN (owls))`. By default, each
            file's first trees decide.
        blank_lines: whether blank lines among one-line trees are entries too. `evaluate` may count them as failures.
        on_fault: gets the error for each faulty tree, which is then skipped.

    Raises:
        InputError: for a file that cannot be read or is ambiguous, and without `on_fault` for a faulty tree.
    """
    if dialect not in ("penn", "corpussearch"):
        raise OptionError(f"unknown dialect {dialect!r}: choose penn or corpussearch")
    for path in (file for named in paths for file in files_in(named)):
        if os.fspath(path).lower().endswith((".tar", ".tar.gz", ".tgz", ".zip")):
            raise InputError(f"{display_name(path)}: this is an archive; unpack it, and name the folder")
        lines, name = read_lines(path, encoding), display_name(path)
        for entry in read_entries(lines, name, dialect == "corpussearch", leaves=leaves, blank_lines=blank_lines):
            if not isinstance(entry, InputError):
                yield entry
            elif on_fault is None:
                raise entry
            else:
                on_fault(entry)


def read_trees(
    *paths: Path, dialect: Dialect = "penn", encoding: str = "utf-8", leaves: Leaves = "auto"
) -> Iterator[Tree]:
    """Yield the trees in some files and folders, lazily. Failed parses are skipped.

    The arguments are those of `read_treebank`, which also gives each tree's file and line.

    Raises:
        InputError: for a faulty tree, or a file that cannot be read or is ambiguous.
    """
    entries = read_treebank(*paths, dialect=dialect, encoding=encoding, leaves=leaves)
    return (entry.tree for entry in entries if entry.tree)
