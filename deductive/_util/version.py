"""Identifies this copy of deductive, by its version and a digest of its source."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import metadata, resources
from importlib.resources.abc import Traversable


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _sources(entry)
        elif entry.name.endswith(".py"):
            yield entry.read_bytes().replace(b"\r\n", b"\n")


@cache
def release() -> tuple[str | None, str]:
    """Return the version (None if the package is not installed) and a source digest that tells commits apart."""
    digest = hashlib.sha256(b"".join(_sources(resources.files("deductive")))).hexdigest()[:8]
    try:
        return metadata.version("deductive"), digest
    except metadata.PackageNotFoundError:
        return None, digest
