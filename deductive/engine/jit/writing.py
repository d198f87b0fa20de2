"""Indented lines of a kernel's source."""

from collections.abc import Iterator
from contextlib import contextmanager


def comment(text: object) -> str:
    """Users' names and labels reach the source only here, on one line of plain ASCII."""
    return f"# {str(text).encode('unicode_escape').decode()}"


class SourceWriter:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0

    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def _write(self, *lines: str) -> None:
        self._lines += [("    " * self._depth + line).rstrip() for line in lines]

    @contextmanager
    def _block(self, opening: str) -> Iterator[None]:
        self._write(f"{opening}:")
        self._depth += 1
        yield
        self._depth -= 1
