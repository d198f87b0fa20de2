"""The findings of `check`, and the map from a grammar's rules and symbols to the lines of its files."""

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
    """A file and a line in it. The line is None for a grammar that was not read from text."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@frozen
class Finding:
    """One fault in a grammar, or one remark on it.

    Attributes:
        place: The file and line that it concerns.
        kind: A short name for findings like it, such as "unreachable".
        message: What is wrong, and what to do about it.
        is_fault: True for a fault. False for a remark, which is about something odd that may be intended.
    """

    place: Place
    kind: str
    message: str
    is_fault: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {'fault' if self.is_fault else 'remark'}: {self.message}"


@frozen(eq=False, slots=False)
class LocatedGrammar:
    """A grammar that knows where in its files each of its rules is written.

    A rule is given by its index in `grammar.rules`, and a symbol by its number there: nonterminals first, then
    terminals.

    Attributes:
        name: What a message calls the grammar as a whole.
        listings: The rules as each text file lists them. There are none for a model or a `Grammar` object.
        listed: For each listed rule whose weight is above zero, its index in the grammar, where duplicates are merged.
    """

    grammar: Grammar
    name: str
    listings: Sequence[Listing] = ()
    listed: Sequence[int] = ()

    @staticmethod
    def read(
        paths: Sequence[str | os.PathLike[str]], start: str | None, raw_weights: bool, encoding: str
    ) -> LocatedGrammar:
        """Read grammar files or a model, as `Grammar.read` does, but keep the line of each rule."""
        if not paths or any(map(is_model, paths)):
            return LocatedGrammar(Grammar.read(*paths, start=start), os.fspath(paths[0]))
        listings = list_files(paths, encoding)
        grammar, rules = Grammar.from_listings(listings, start, raw_weights)
        _, listed = np.unique(first_listings(rules), return_inverse=True)
        return LocatedGrammar(grammar, listings[0].name, listings, listed.tolist())

    @cached_property
    def places(self) -> list[list[Place]]:
        """For each rule, the places where it is listed. A duplicate has several."""
        places: list[list[Place]] = [[] if self.listings else [Place(self.name)] for _ in self.grammar.rules.parents]
        listed = (
            Place(listing.name, line)
            for listing in self.listings
            for line in compress(listing.line_numbers, listing.weights)
        )
        for rule, place in zip(self.listed, listed, strict=True):
            places[rule].append(place)
        return places

    @cached_property
    def first_uses(self) -> dict[int, int]:
        """For each symbol that occurs on a right-hand side, the first rule in which it does."""
        rules = self.grammar.rules
        symbols, firsts = np.unique(rules.children, return_index=True)
        return dict(zip(symbols.tolist(), rules.owners[firsts].tolist(), strict=True))

    @cached_property
    def _first_rules(self) -> dict[int, int]:
        parents, firsts = np.unique(self.grammar.rules.parents, return_index=True)
        return dict(zip(parents.tolist(), firsts.tolist(), strict=True))

    def place_of(self, symbol: int) -> Place:
        """The place of the symbol's first rule or, if it has none, of its first use."""
        rule = self._first_rules.get(symbol, self.first_uses.get(symbol))
        return Place(self.name) if rule is None else self.places[rule][0]

    @cached_property
    def unquoted(self) -> set[str]:
        """The symbols that are written without quotes on a right-hand side in a `.gr` file."""
        gr_listings = (listing for listing in self.listings if listing.notation == "gr")
        return {child for listing in gr_listings for children in listing.right_sides for child in children}

    def rule_text(self, rule: int) -> str:
        """The rule as a message quotes it."""
        production = self.grammar.productions[rule]
        children = (child.word if isinstance(child, Terminal) else child for child in production.children)
        return f"`{' '.join([production.parent, '->', *children])}`"
