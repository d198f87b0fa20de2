"""One rule of a grammar."""

from collections.abc import Iterable

from attrs import field, frozen

from deductive.errors import GrammarError
from deductive.grammar.spelling import quote


@frozen
class Terminal:
    """A word among a rule's children, where a plain string is a nonterminal."""

    word: str

    def __str__(self) -> str:
        return quote(self.word)


def _as_children(children: Iterable[str | Terminal]) -> tuple[str | Terminal, ...]:
    if isinstance(children, str):
        raise GrammarError(f"a production's children are a tuple of symbols, not the string {children!r}")
    return tuple(children)


@frozen
class Production:
    """One weighted rule of a grammar. Its `str` is its line in a `.gr` file.

    Attributes:
        parent: the nonterminal on the left-hand side.
        children: the right-hand side, with a string for a nonterminal and a `Terminal` for a word. It may be empty.
        weight: a finite number, zero or more.
    """

    parent: str
    children: tuple[str | Terminal, ...] = field(converter=_as_children)
    weight: float = 1.0

    def __str__(self) -> str:
        return " ".join(map(str, (self.weight, self.parent, *self.children)))
