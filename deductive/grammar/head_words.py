"""The bilexical part of a lexicalized model: factors by which head words multiply the probabilities of rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from deductive._util.graphs import components
from deductive.grammar.rules import Floats, Ids, Rules

NO_CHILD = NO_EVENT = NO_WORD = -1
# Witten-Bell smoothing: the pseudo-count of unseen outcomes for each distinct outcome that a context has had.
DIVERSITY = 3.0
# The pieces of evidence overlap with each other and with the grammar's marks, so each has an exponent.
# They were fitted on a third of CRAFT's development set.
EXPONENTS = (-0.3, 0.2, 1.2, 0.5, 0.9, 0.7, 0.8, 0.8, 0.4)
_MIXER = np.int64(0x1E3779B97F4A7C15)


@frozen(eq=False)
class HeadWords:
    """A lexicalized model's counts of rules with their head words.

    Attributes:
        classes: for each nonterminal, the number of its class, which is the symbol without most of its annotation.
        events: a row for each rule over classes: the parent, both children, and 1 if the right one has the head word.
        uses: a row for each event with each pair of words: the event's number, the tag and the word of the head, those
            of the dependent, and the count. Tags are classes, and words are numbered by `folded_numbers`.
    """

    classes: Ids
    events: Ids
    uses: Ids

    def events_of(self, rules: Rules, chosen: Ids) -> Ids:
        """Return the event of each chosen rule, or `NO_EVENT`.

        Unary rules on a cycle get none, so that no factor can raise a cycle's weight above one.
        """
        first, is_unary = rules.offsets[chosen], rules.lengths[chosen] == 1
        parents, left, right = rules.parents[chosen], rules.children[first], rules.children[first + ~is_unary]
        rows = self.classes[parents], self.classes[left], np.where(is_unary, NO_CHILD, self.classes[right])
        numbers = {tuple(row): k for k, row in enumerate(self.events[:, :3].tolist())}
        events = np.array(
            [numbers.get(row, NO_EVENT) for row in zip(*(column.tolist() for column in rows), strict=True)]
        )
        below: dict[int, list[int]] = {}
        for parent, child in zip(parents[is_unary].tolist(), left[is_unary].tolist(), strict=True):
            below.setdefault(parent, []).append(child)
        cycle = np.arange(len(self.classes))
        for members in components(below):
            cycle[members] = members[0]
        return np.where(is_unary & (cycle[parents] == cycle[left]), NO_EVENT, events)


def folded_numbers(terminals: Sequence[str]) -> dict[str, int]:
    """Map each word in lower case to the index of a terminal that spells it in some case."""
    return {word.lower(): number for number, word in enumerate(terminals)}


def _hashed(columns: Sequence[Ids]) -> Ids:
    """Hash each row to 64 bits, with which it is unlikely that any two of a treebank's keys collide."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        keys = (keys + column + 2) * _MIXER
        keys ^= keys >> 29
    return keys


class _Sums:
    """The total weight of each distinct key. `places` has the index in `sums` of each key that was given."""

    def __init__(self, keys: Ids, weights: Floats) -> None:
        self._keys, self.places = np.unique(keys, return_inverse=True)
        self.sums: Floats = np.bincount(self.places, weights, len(self._keys)).astype(float)

    def find(self, keys: Ids, sums: Floats) -> Floats:
        """Look keys up in `sums`, which has a number for each distinct key. An unseen key gives zero."""
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == keys, sums[places], 0.0)


class _Conditional:
    """The probability of an outcome, which is the last column, given the others."""

    def __init__(self, columns: Sequence[Ids], counts: Floats) -> None:
        self._pairs, self._contexts = _Sums(_hashed(columns), counts), _Sums(_hashed(columns[:-1]), counts)
        context_of = np.zeros(len(self._pairs.sums), np.int64)
        context_of[self._pairs.places] = self._contexts.places
        self._unseen: Any = DIVERSITY * np.bincount(context_of).astype(np.float64)

    def __call__(self, columns: Sequence[Ids], broader: Floats) -> Floats:
        """Return each row's probability, smoothed towards its `broader` (back-off) probability."""
        context = _hashed(columns[:-1])
        unseen = self._contexts.find(context, self._unseen).clip(1)
        seen = self._pairs.find(_hashed(columns), self._pairs.sums)
        probabilities: Floats = (seen + unseen * broader) / (self._contexts.find(context, self._contexts.sums) + unseen)
        return probabilities


class Affinities:
    """Scores rules by their head words, with back-off chains of Witten-Bell estimates.

    Each factor is a smoothed probability divided by the same probability with one condition fewer.
    """

    def __init__(self, head_words: HeadWords) -> None:
        self._events = head_words.events
        *columns, counts = head_words.uses.T
        self._tables = [
            [_Conditional(step, counts.astype(float)) for step in chain] for chain in self._chains(*columns)
        ]

    def _chains(self, event: Ids, tag: Ids, word: Ids, other_tag: Ids, other_word: Ids) -> list[list[list[Ids]]]:
        """Return the columns of four back-off chains, each from the fewest conditions to the most.

        They predict the rule, the rule given its head child, the dependent's tag, and the dependent's word.
        """
        parent, left, right, side = self._events[event].T
        head, dependent = np.where(side, right, left), np.where(side, left, right) * 2 + side
        return [
            [[parent, event], [parent, tag, event], [parent, tag, word, event]],
            [[parent, head, event], [parent, head, tag, event], [parent, head, tag, word, event]],
            [[event, other_tag], [event, tag, other_tag], [event, tag, word, other_tag]],
            [
                [other_tag, other_word],
                [other_tag, dependent, other_word],
                [other_tag, event, other_word],
                [other_tag, event, word, other_word],
            ],
        ]

    def log_factors(self, event: Ids, tag: Ids, word: Ids, other_tag: Ids, other_word: Ids) -> Floats:
        """Return the log factor of each event, given the tag and word of its head and of its dependent (`other`)."""
        has_dependent = self._events[event, 2] != NO_CHILD
        total, exponents = np.zeros(len(event)), iter(EXPONENTS)
        chains = self._chains(event, tag, word, other_tag, other_word)
        applies = (True, True, has_dependent, has_dependent & (other_word != NO_WORD))
        for tables, chain, holds in zip(self._tables, chains, applies, strict=True):
            probability = tables[0](chain[0], np.full(len(event), 1e-5))
            for table, columns in zip(tables[1:], chain[1:], strict=True):
                narrower = table(columns, probability)
                total += next(exponents) * np.log(narrower / probability) * holds
                probability = narrower
        return np.where(event == NO_EVENT, 0.0, total)
