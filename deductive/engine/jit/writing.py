"""Helpers for writing the Python source of a kernel: comments and indented blocks."""

from collections.abc import Iterator
from contextlib import contextmanager


def comment(text: object) -> str:
    """A comment on one line of ASCII.

    Users' names and labels go into generated source through here. The escaping keeps them from ending the comment.
    """
    return f"# {str(text).encode('unicode_escape').decode()}"


class SourceWriter:
    """Collects lines of source, each indented by the number of blocks that are open."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0

    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def _write(self, *lines: str) -> None:
        self._lines += [("    " * self._depth + line).rstrip() for line in lines]

    @contextmanager
    def _block(self, opening: str) -> Iterator[None]:
        """Writes a line such as `if x`, with its colon, and indents what is written inside the `with`."""
        self._write(f"{opening}:")
        self._depth += 1
        yield
        self._depth -= 1
