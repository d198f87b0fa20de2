"""The trees in files and folders."""

import os
from collections.abc import Callable, Iterator
from typing import Literal

from deductive.errors import InputError, OptionError
from deductive.files import display_name, read_lines
from deductive.treebank.brackets import Entry, read_entries
from deductive.treebank.tree import Tree

Dialect = Literal["penn", "corpussearch"]
Path = str | os.PathLike[str]
_NOT_TREES = ("readme", "license", "licence", "copying", "source.md")


def files_in(path: Path) -> Iterator[Path]:
    """A folder's files and its folders' in the order of their names, but for hidden ones and its documentation."""
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib is slow to import)
        yield path
        return
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if not entry.name.lower().startswith((".", *_NOT_TREES)):
            yield from files_in(entry.path)


def read_treebank(
    *paths: Path,
    dialect: Dialect = "penn",
    encoding: str = "utf-8",
    on_fault: Callable[[InputError], object] | None = None,
) -> Iterator[Entry]:
    """Each tree or failed parse, with its place. A faulty tree raises `InputError`, unless `on_fault` takes that."""
    if dialect not in ("penn", "corpussearch"):
        raise OptionError(f"unknown dialect {dialect!r}: choose penn or corpussearch")
    for path in (file for named in paths for file in files_in(named)):
        if os.fspath(path).lower().endswith((".tar", ".tar.gz", ".tgz", ".zip")):
            raise InputError(f"{display_name(path)}: this is an archive; unpack it, and name the folder")
        for entry in read_entries(read_lines(path, encoding), display_name(path), dialect == "corpussearch"):
            if not isinstance(entry, InputError):
                yield entry
            elif on_fault is None:
                raise entry
            else:
                on_fault(entry)


def read_trees(*paths: Path, dialect: Dialect = "penn", encoding: str = "utf-8") -> Iterator[Tree]:
    """The trees alone, as they are written."""
    return (entry.tree for entry in read_treebank(*paths, dialect=dialect, encoding=encoding) if entry.tree)
