"""Vocabularies, which give each label of a sort an integer id."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from numbers import Integral
from typing import Any

from deductive.engine.inputs.facts import Integers
from deductive.logic.functions import Compound
from deductive.logic.sorts import Labels, Sort


class Vocabulary:
    """Gives ids to the labels of one sort.

    A problem's vocabulary is made on top of a `base`, that of the fixed inputs. It numbers its new labels after the
    base's, and leaves the base unchanged.

    Attributes:
        listed: how many labels the user listed in the solver's `labels`. They have the first ids.
        is_indexed: whether an array's indices have been taken as labels.
    """

    __slots__ = ("_base_ids", "_base_labels", "_ids", "_labels", "is_indexed", "listed")

    def __init__(self, listed: Sequence[Hashable], base: Vocabulary | None = None) -> None:
        self._labels = list(listed)
        self._ids = dict(zip(listed, range(len(listed)), strict=True)) if listed else {}
        self.is_indexed: bool = base is not None and base.is_indexed
        self.listed: int
        self._base_labels: list[Hashable]
        self._base_ids: dict[Hashable, int]
        self.listed, self._base_labels, self._base_ids = (
            (len(listed), [], {}) if base is None else (base.listed, base._labels, base._ids)
        )

    def __len__(self) -> int:
        return len(self._base_labels) + len(self._labels)

    def copy(self) -> Vocabulary:
        """A copy to which labels can be added without changing this vocabulary."""
        twin = copy(self)
        twin._labels, twin._ids = self._labels.copy(), self._ids.copy()
        return twin

    def known_ids(self, labels: Sequence[Hashable]) -> list[int]:
        """The labels' ids in the base. Raises `KeyError` for a label that the base lacks."""
        return list(map(self._base_ids.__getitem__, labels))

    def ids(self, labels: Sequence[Hashable]) -> list[int]:
        """The labels' ids. New labels are added, in sorted order."""
        base_ids = list(map(self._base_ids.get, labels))
        new = [label for label, known in zip(labels, base_ids, strict=True) if known is None]
        for label in _in_order(dict.fromkeys(label for label in new if label not in self._ids)):
            self._ids[label] = len(self)
            self._labels.append(label)
        return [self._ids[label] if n is None else n for label, n in zip(labels, base_ids, strict=True)]

    def find(self, label: Hashable) -> int | None:
        """The label's id, or None if it has none."""
        return self._base_ids.get(label, self._ids.get(label))

    def alias(self, other: Hashable, number: int) -> None:
        """Make `other` a second name for the label with this id."""
        self._ids[other] = number

    @property
    def own(self) -> list[Hashable]:
        """The labels that this vocabulary adds to its base, in the order of their ids."""
        return self._labels

    def mixes_indices_with(self) -> list[Hashable]:
        """If array indices serve as labels, the labels that are not integers: no array could match them."""
        labels = (*self._base_labels, *self._labels) if self.is_indexed and self._labels else ()
        return [label for label in labels if not isinstance(label, Integral)]

    def labels(self, ids: Iterable[int]) -> list[Hashable]:
        """The label for each id."""
        base, added, split = self._base_labels, self._labels, len(self._base_labels)
        if not added or not base:
            return list(map((base or added).__getitem__, ids))
        return [base[number] if number < split else added[number - split] for number in ids]


Vocabularies = Mapping[Sort, Vocabulary]


def add_subterms(vocabularies: Vocabularies) -> None:
    """Give ids to the parts of nested labels too, since a rule can take a label apart."""
    terms = [label for vocabulary in vocabularies.values() for label in vocabulary.own if isinstance(label, Compound)]
    for term in terms:
        for sort, part in zip(term.constructor.parts, term.parts, strict=True):
            if sort in vocabularies and vocabularies[sort].find(part) is None:
                vocabularies[sort].ids([part])
                if isinstance(part, Compound):
                    terms.append(part)


def _in_order(labels: Iterable[Any]) -> list[Any]:
    """Sorted, so that ties between labels do not depend on the order of a set."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)


def decoded(sorts: Sequence[Sort], columns: Integers, vocabularies: Vocabularies) -> list[tuple[Any, ...]]:
    """Turn rows of integers back into tuples of fields, with labels in place of their ids."""
    fields = [
        vocabularies[sort].labels(column) if isinstance(sort, Labels) else column
        for sort, column in zip(sorts, columns.T.tolist(), strict=True)
    ]
    return list(zip(*fields, strict=True)) if fields else [()] * len(columns)
