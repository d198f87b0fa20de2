"""Which of a folder's files belong to a treebank. This imports none of the readers."""

import os
from collections.abc import Iterator

Path = str | os.PathLike[str]
_NOT_TREES = ("readme", "license", "licence", "copying", "source.md")
# What `rules` and `train` write.
_OUTPUT_SUFFIXES = (".gr", ".model", ".checkpoint")


def files_in(path: Path) -> Iterator[Path]:
    """A folder's files and its folders' in the order of their names.

    Hidden files, documentation, grammars, models and checkpoints are passed over.
    """
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib is slow to import)
        yield path
        return
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        name = entry.name.lower()
        is_output = name.removesuffix(".gz").endswith(_OUTPUT_SUFFIXES) and not entry.is_dir()
        if not is_output and not name.startswith((".", *_NOT_TREES)):
            yield from files_in(entry.path)
