"""A weighted context-free grammar, and the ways to make one."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from attrs import frozen

from deductive.errors import GrammarError, InputError
from deductive.files import split_fields, split_lines, write_bytes, write_text
from deductive.grammar.listing import Listing, list_rules
from deductive.grammar.model_file import is_model, model_bytes, read_model
from deductive.grammar.parent_form import is_parent_form
from deductive.grammar.production import Production, Terminal
from deductive.grammar.reader import list_file, merge_listings
from deductive.grammar.rules import Rules, number_rules
from deductive.grammar.spelling import other_spellings
from deductive.grammar.start import StartLine, choose_start
from deductive.grammar.trained import START, Trained
from deductive.grammar.weights import settle_weights
from deductive.grammar.writer import gr_lines
from deductive.treebank.labels import plain_name


@frozen(eq=False, repr=False, slots=False)
class Grammar:
    """Make one with `read`, `from_text`, `from_productions` or `english`.

    Each of them sums repeated rules, drops those of weight zero, and normalises the weights of each parent
    unless `raw_weights` is set. `parent_form` says that the rules of `N^G` serve a plain `N` under `G`.
    A model, which `train` makes, is a grammar that has `trained`.
    """

    rules: Rules
    start: str
    parent_form: bool
    trained: Trained | None = None
    tokenizes: bool = False

    @classmethod
    def read(
        cls,
        *paths: str | os.PathLike[str],
        start: str | None = None,
        raw_weights: bool = False,
        encoding: str = "utf-8",
    ) -> Grammar:
        """Merge `.gr` files into one grammar, or load one model. `-` is standard input, and `.gz` is decompressed."""
        if not paths:
            raise GrammarError("no grammar file was given; name at least one, or use Grammar.english()")
        for path in filter(is_model, paths):
            if len(paths) > 1:
                raise GrammarError(f"{os.fspath(path)}: a model cannot be merged with another file; name it alone")
            rules, trained, tokenizes = read_model(path)
            return cls(trained.starting_from(rules, start) if start else rules, START, False, trained, tokenizes)
        return cls._from_listings([list_file(path, encoding) for path in paths], start, raw_weights)

    @classmethod
    def from_text(cls, text: str, *, start: str | None = None, raw_weights: bool = False) -> Grammar:
        """Read a string in the `.gr` format."""
        return cls._from_listings([list_rules("<text>", split_lines(text, "<text>"))], start, raw_weights)

    @classmethod
    def from_productions(
        cls, productions: Iterable[Production], *, start: str | None = None, raw_weights: bool = False
    ) -> Grammar:
        """Here a string is always a nonterminal, even one without rules, and a word is a `Terminal`."""
        productions = list(productions)
        for production in productions:
            if not 0 <= production.weight < math.inf:
                raise GrammarError(f"the weight in `{production}` must be a finite number ≥ 0")
        parents = [production.parent for production in productions]
        right_sides = [production.children for production in productions]
        children = {child for right_side in right_sides for child in right_side}
        words: dict[str | Terminal, str] = {child: child.word for child in children if isinstance(child, Terminal)}
        phrases = {child for child in children if isinstance(child, str)}
        parent_form = is_parent_form(set(parents), phrases)
        nonterminals = phrases.union(parents, map(plain_name, parents) if parent_form else ())
        weights = [production.weight for production in productions]
        rules = number_rules(parents, right_sides, weights, nonterminals, words)
        return cls._settle(rules, parent_form, [("<productions>", parents)], [], start, raw_weights)

    @classmethod
    def english(cls, *, start: str | None = None, raw_weights: bool = False) -> Grammar:
        """The model that comes with the package. Its `trained.credit` names the treebanks."""
        path = os.path.join(os.path.dirname(__file__), "english.model")  # noqa: PTH118, PTH120 (pathlib is slow)
        return cls.read(path, start=start, raw_weights=raw_weights)

    @classmethod
    def _from_listings(cls, listings: Sequence[Listing], start: str | None, raw_weights: bool) -> Grammar:
        rules, parent_form = merge_listings(listings)
        parents_by_file = [(listing.name, listing.parents) for listing in listings]
        start_lines = [line for listing in listings for line in listing.start_lines]
        return cls._settle(rules, parent_form, parents_by_file, start_lines, start, raw_weights)

    @classmethod
    def _settle(
        cls,
        rules: Rules,
        parent_form: bool,
        parents_by_file: Sequence[tuple[str, Sequence[str]]],
        start_lines: Sequence[StartLine],
        start: str | None,
        raw_weights: bool,
    ) -> Grammar:
        if not len(rules.parents):
            raise GrammarError(
                f"{', '.join(name for name, _ in parents_by_file)}: the grammar is empty; "
                "it needs a rule with a weight above zero, such as `1 S hello`"
            )
        rules = settle_weights(rules, normalize=not raw_weights)
        start = choose_start(
            rules, parent_form=parent_form, requested=start, start_lines=start_lines, parents_by_file=parents_by_file
        )
        return cls(rules, start, parent_form)

    @property
    def nonterminals(self) -> tuple[str, ...]:
        """Sorted. In parent form they include both `N^G` and `N`."""
        return self.rules.nonterminals

    @property
    def terminals(self) -> tuple[str, ...]:
        """The words, sorted and without quotes."""
        return self.rules.terminals

    @cached_property
    def productions(self) -> tuple[Production, ...]:
        """The rules in the order of their first listing."""
        rules = self.rules
        symbols: list[str | Terminal] = [*self.nonterminals, *map(Terminal, self.terminals)]
        children = map(symbols.__getitem__, rules.children.tolist())
        return tuple(
            Production(self.nonterminals[parent], islice(children, length), weight)
            for parent, length, weight in zip(
                rules.parents.tolist(), rules.lengths.tolist(), rules.weights.tolist(), strict=True
            )
        )

    def to_text(self) -> str:
        """In the `.gr` format. Raises `GrammarError` if that would be read as another grammar."""
        text = "".join(f"{line}\n" for line in gr_lines(self.rules, self.start))
        with suppress(InputError):
            twin = Grammar.from_text(text, raw_weights=True)
            if twin.productions == self.productions and twin.parent_form == self.parent_form:
                return text
        raise GrammarError("the .gr format cannot hold this grammar: rename symbols that have spaces, quotes or a #")

    def write(self, path: str | os.PathLike[str]) -> None:
        """As a model or a `.gr` file, gzipped if the name says so. An earlier file stays whole until this one is."""
        if self.trained:
            write_bytes(path, model_bytes(self.rules, self.trained, self.tokenizes))
        else:
            write_text(path, self.to_text())

    def tokens_of(self, sentence: str) -> list[str]:
        """Those of running text if it `tokenizes`, and otherwise what stands between spaces and tabs."""
        if not self.tokenizes:
            return split_fields(sentence)
        from deductive.grammar.tokenizing import tokenize

        return tokenize(sentence)

    def tree_name(self, nonterminal: str) -> str | None:
        """What trees call it; None if they leave it out."""
        if self.trained:
            return self.trained.shown.get(nonterminal)
        return plain_name(nonterminal) if self.parent_form else nonterminal

    def terminal_for(self, token: str) -> str | None:
        """The terminal that a token matches: as typed, else unquoted, else as a treebank spells it.

        A model has a class of unknown words for any other token.
        """
        if token in self._vocabulary:
            return token
        if self.trained:
            return self.trained.terminal_for(token, self._vocabulary)
        return next((word for word in other_spellings(token) if word in self._vocabulary), None)

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(self.terminals)

    def __repr__(self) -> str:
        return (
            f"<Grammar from {self.start}: {len(self.rules.parents)} rules, "
            f"{len(self.nonterminals)} nonterminals, {len(self.terminals)} terminals>"
        )
