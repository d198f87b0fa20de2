"""What `check` finds, and where in the files each rule and symbol is."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from attrs import frozen

from deductive.grammar import Grammar, Terminal
from deductive.grammar.formats.detection import list_files
from deductive.grammar.formats.listing import Listing
from deductive.grammar.model_file import is_model
from deductive.grammar.weights import first_listings


class Place(NamedTuple):
    """A grammar that was not read from text has no lines."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@frozen
class Finding:
    """Attributes:
    kind: a short name for findings like it, such as "unreachable".
    message: what is wrong, and what to do about it.
    is_fault: otherwise it is a remark.
    """

    place: Place
    kind: str
    message: str
    is_fault: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {'fault' if self.is_fault else 'remark'}: {self.message}"


@frozen(eq=False, slots=False)
class Located:
    """A grammar and its files. Rules go by their places in `grammar.rules`, and symbols by their numbers there.

    Attributes:
        listed: for each rule of the listings whose weight is above zero, which rule of the grammar it is.
    """

    grammar: Grammar
    name: str
    listings: Sequence[Listing] = ()
    listed: Sequence[int] = ()

    @staticmethod
    def read(paths: Sequence[str | os.PathLike[str]], start: str | None, raw_weights: bool, encoding: str) -> Located:
        if not paths or any(map(is_model, paths)):
            return Located(Grammar.read(*paths, start=start), os.fspath(paths[0]))
        listings = list_files(paths, encoding)
        grammar, rules = Grammar.from_listings(listings, start, raw_weights)
        return Located(
            grammar, listings[0].name, listings, np.unique(first_listings(rules), return_inverse=True)[1].tolist()
        )

    @cached_property
    def places(self) -> list[list[Place]]:
        """For each rule, where it is listed."""
        found: list[list[Place]] = [[] if self.listings else [Place(self.name)] for _ in self.grammar.rules.parents]
        listed = (Place(own.name, line) for own in self.listings for line in compress(own.line_numbers, own.weights))
        for rule, place in zip(self.listed, listed, strict=True):
            found[rule].append(place)
        return found

    @cached_property
    def first_uses(self) -> dict[int, int]:
        """For each symbol that is a child, the first rule that has it."""
        rules = self.grammar.rules
        symbols, firsts = np.unique(rules.children, return_index=True)
        return dict(zip(symbols.tolist(), rules.owners[firsts].tolist(), strict=True))

    @cached_property
    def _first_rules(self) -> dict[int, int]:
        parents, firsts = np.unique(self.grammar.rules.parents, return_index=True)
        return dict(zip(parents.tolist(), firsts.tolist(), strict=True))

    def place_of(self, symbol: int) -> Place:
        """Its first rule, or else its first use."""
        rule = self._first_rules.get(symbol, self.first_uses.get(symbol))
        return Place(self.name) if rule is None else self.places[rule][0]

    @cached_property
    def unquoted(self) -> set[str]:
        """The fields that stand without quotes in a `.gr` file."""
        own = (listing for listing in self.listings if listing.notation == "gr")
        return {child for listing in own for children in listing.right_sides for child in children}

    def rule_text(self, rule: int) -> str:
        production = self.grammar.productions[rule]
        children = (own.word if isinstance(own, Terminal) else own for own in production.children)
        return f"`{' '.join([production.parent, '->', *children])}`"
