"""A grammar's rules as flat arrays. An object for each rule would take most of the start-up time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, count
from typing import TypeVar

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from deductive.errors import GrammarError
from deductive.grammar.production import Production, Terminal

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
DEEPEST_VISIT = 200
_Child = TypeVar("_Child", str, str | Terminal)


@frozen(eq=False)
class Rules:
    """A grammar's rules as parallel arrays, with an entry for each rule in all but `children`.

    Symbols are numbered through the sorted nonterminals, and on through the sorted terminals.
    """

    nonterminals: tuple[str, ...]
    terminals: tuple[str, ...]
    parents: Ids
    lengths: Ids
    children: Ids  # of all the rules, end to end
    weights: Floats
    log_weights: Floats  # right even where a weight is past the range of floats

    @property
    def offsets(self) -> Ids:
        """Where each rule's children begin."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def parents_of_children(self) -> Ids:
        """For each child, its rule's parent."""
        return np.repeat(self.parents, self.lengths)

    @property
    def has_rules(self) -> NDArray[np.bool_]:
        """For each nonterminal, whether it is some rule's parent."""
        return np.bincount(self.parents, minlength=len(self.nonterminals)) > 0

    @property
    def owners(self) -> Ids:
        """For each child, its rule."""
        return np.repeat(np.arange(len(self.parents)), self.lengths)

    @property
    def productive(self) -> NDArray[np.bool_]:
        """For each rule, whether all its children derive something."""
        return self._deriving(words=True)

    @property
    def nullable(self) -> NDArray[np.bool_]:
        """For each rule, whether all its children derive the empty string."""
        return self._deriving(words=False)

    @property
    def is_normalized(self) -> bool:
        """Whether the weights of each parent's rules sum to one."""
        return bool(np.allclose(np.bincount(self.parents, self.weights)[self.parents], 1, rtol=0, atol=1e-9))

    def _deriving(self, words: bool) -> NDArray[np.bool_]:
        """For each rule, whether all its children derive some string or, without `words`, the empty string."""
        derives = (np.arange(len(self.nonterminals) + len(self.terminals)) >= len(self.nonterminals)) & words
        owners = self.owners
        while True:
            ready: NDArray[np.bool_] = np.bincount(owners, ~derives[self.children], len(self.parents)) == 0
            if derives[self.parents[ready]].all():
                return ready
            derives[self.parents[ready]] = True

    def without_unused_words(self) -> Rules:
        in_use = np.arange(len(self.nonterminals) + len(self.terminals)) < len(self.nonterminals)
        in_use[self.children] = True
        return self.with_symbols(in_use)

    def select(self, kept: NDArray[np.bool_]) -> Rules:
        """Some of the rules, over the same symbols."""
        return evolve(
            self,
            parents=self.parents[kept],
            lengths=self.lengths[kept],
            children=self.children[np.repeat(kept, self.lengths)],
            weights=self.weights[kept],
            log_weights=self.log_weights[kept],
        )

    def with_symbols(self, kept: NDArray[np.bool_]) -> Rules:
        """The same rules over fewer symbols, which must include all that they use."""
        new_ids = np.cumsum(kept) - 1
        first_terminal = len(self.nonterminals)
        return evolve(
            self,
            nonterminals=tuple(self.nonterminals[i] for i in np.flatnonzero(kept[:first_terminal])),
            terminals=tuple(self.terminals[i] for i in np.flatnonzero(kept[first_terminal:])),
            parents=new_ids[self.parents],
            children=new_ids[self.children],
        )

    def frequencies(self, start: int) -> Floats:
        """Return the expected count of each nonterminal in a derivation from `start`."""
        is_phrase = self.children < len(self.nonterminals)
        owners = self.owners[is_phrase]
        links = self.parents[owners], self.children[is_phrase], self.weights[owners]
        return expected_visits(*links, start, len(self.nonterminals))

    def reachable_from(self, start: int) -> NDArray[np.bool_]:
        """For each symbol, whether it occurs in some derivation from `start`."""
        below: list[list[int]] = [[] for _ in self.nonterminals + self.terminals]
        for parent, child in zip(self.parents_of_children.tolist(), self.children.tolist(), strict=True):
            below[parent].append(child)
        reached = [False] * len(below)
        pending = [start]
        while pending:
            symbol = pending.pop()
            if not reached[symbol]:
                reached[symbol] = True
                pending += below[symbol]
        return np.array(reached)


def expected_visits(parents: Ids, children: Ids, weights: Floats, start: int, count: int) -> Floats:
    """Return how often each of `count` symbols is expected below `start`, given weighted parent-child links.

    The sum stops at a depth that real trees do not reach, so it is finite even for an inconsistent grammar.
    """
    total: Floats = (np.arange(count) == start).astype(np.float64)
    latest = total
    for _ in range(DEEPEST_VISIT):
        latest = np.bincount(children, latest[parents] * weights, count).astype(np.float64)
        total = total + latest
    return total


def number_rules(
    parents: Sequence[str],
    right_sides: Sequence[tuple[_Child, ...]],
    weights: Sequence[float],
    nonterminals: Iterable[str],
    words: Mapping[_Child, str],
) -> Rules:
    """Put rules into arrays, less those of weight zero. `words` gives the word of each terminal child."""
    sorted_nonterminals = tuple(sorted(nonterminals))
    terminals = tuple(sorted(set(words.values())))
    word_ids = dict(zip(terminals, count(len(sorted_nonterminals))))
    ids: dict[str | Terminal, int] = dict(zip(sorted_nonterminals, count()))
    ids.update(zip(words, map(word_ids.__getitem__, words.values()), strict=True))
    weight_array = np.array(weights, dtype=np.float64)
    positive = weight_array > 0
    rules = Rules(
        sorted_nonterminals,
        terminals,
        parents=np.fromiter(map(ids.__getitem__, parents), np.int64),
        lengths=np.fromiter(map(len, right_sides), np.int64),
        children=np.fromiter(map(ids.__getitem__, chain.from_iterable(right_sides)), np.int64),
        weights=weight_array,
        log_weights=np.log(weight_array, where=positive, out=np.full(len(weights), -np.inf)),
    )
    return rules if positive.all() else rules.select(positive).without_unused_words()


def number_productions(productions: Sequence[Production], more_nonterminals: Iterable[str]) -> Rules:
    """Put productions into arrays. `more_nonterminals` get numbers even if no production has them."""
    for production in productions:
        if not 0 <= production.weight < math.inf:
            raise GrammarError(f"the weight in `{production}` must be a finite number ≥ 0")
    parents, right_sides = [rule.parent for rule in productions], [rule.children for rule in productions]
    children = set(chain.from_iterable(right_sides))
    words: dict[str | Terminal, str] = {child: child.word for child in children if isinstance(child, Terminal)}
    nonterminals = {*parents, *more_nonterminals, *(child for child in children if isinstance(child, str))}
    return number_rules(parents, right_sides, [rule.weight for rule in productions], nonterminals, words)
