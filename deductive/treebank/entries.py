"""What reading a file of trees gives."""

from typing import NamedTuple

from deductive.errors import InputError
from deductive.treebank.tree import Tree

NO_PARSE = "no parse!"


class Entry(NamedTuple):
    """One sentence of a file of trees.

    Attributes:
        tree: None for a failed parse, and for a blank line.
        file: the file's name, as messages give it.
        line: the line on which the tree begins.
        number: the score or identifier before the tree, as it was written.
        failure: what to print in place of a missing tree. It is empty for a blank line.
    """

    tree: Tree | None
    file: str
    line: int
    number: str = ""
    failure: str = NO_PARSE

    @property
    def is_blank(self) -> bool:
        return self.tree is None and not self.failure


class NotationError(InputError):
    """A file that takes an option to read. Skipping one tree would not help, so this always stops the reading."""
