"""Input relations: from what users give (dicts, sets, arrays, token lists) to columns of integers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive.errors import InputError
from deductive.logic.rules import Relation
from deductive.logic.terms import Labels, Positions, Sort

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@frozen
class LogWeights:
    """Marks a dict or an array as holding natural logarithms of weights, such as a model's scores."""

    weights: object


@frozen(eq=False)
class Facts:
    """An input relation in bulk: a row of integers for each fact, and its weight.

    A label is given by its index in the `labels` that the solver was made with.
    """

    columns: Integers
    weights: NDArray[Any]
    logarithmic: bool = False

    @property
    def log_weights(self) -> Floats:
        return self.weights if self.logarithmic else np.log(self.weights.astype(np.float64))


class Tokens(NamedTuple):
    """The facts of a token sequence. They stay a list, as one array for a batch costs less than one for each."""

    ids: list[int]
    arity: int

    @property
    def columns(self) -> Integers:
        return gathered([self])[0]

    @property
    def weights(self) -> Integers:
        return np.ones(len(self.ids), np.int64)

    @property
    def log_weights(self) -> Floats:
        return np.zeros(len(self.ids))

    @property
    def logarithmic(self) -> bool:
        return False


def gathered(facts: Sequence[Facts | Tokens]) -> tuple[Integers, Floats, Integers]:
    """The columns and log weights of several problems' facts, and the problem of each."""
    sequences = [each for each in facts if isinstance(each, Tokens)]
    if len(sequences) == len(facts) and len({len(each.ids) for each in sequences}) == 1:
        count, arity = len(sequences[0].ids), sequences[0].arity
        columns = np.empty((len(facts), count, arity), np.int64)
        columns[:, :, 0] = [each.ids for each in sequences]
        columns[:, :, 1:] = np.arange(count)[:, None] + np.arange(arity - 1)
        return columns.reshape(-1, arity), np.zeros(len(facts) * count), np.arange(len(facts)).repeat(count)
    if all(each is facts[0] for each in facts):
        columns, log_weights = facts[0].columns, facts[0].log_weights
        if len(facts) > 1:
            columns, log_weights = (
                np.concatenate([columns] * len(facts)),
                np.concatenate([log_weights] * len(facts)),
            )
        return columns, log_weights, np.arange(len(facts)).repeat(len(facts[0].columns))
    parts = [each.columns for each in facts]
    owners = np.arange(len(facts)).repeat([len(part) for part in parts])
    return np.concatenate(parts), np.concatenate([each.log_weights for each in facts]), owners


class Vocabulary:
    """Numbers the labels of one sort. One made on top of another leaves that one as it is."""

    __slots__ = ("_base_ids", "_base_labels", "_ids", "_labels", "listed")

    def __init__(self, listed: Sequence[Hashable], base: Vocabulary | None = None) -> None:
        self._labels = list(listed)
        self._ids = dict(zip(listed, range(len(listed)), strict=True)) if listed else {}
        self.listed: int
        self._base_labels: list[Hashable]
        self._base_ids: dict[Hashable, int]
        self.listed, self._base_labels, self._base_ids = (
            (len(listed), [], {}) if base is None else (base.listed, base._labels, base._ids)
        )

    def __len__(self) -> int:
        return len(self._base_labels) + len(self._labels)

    def ids(self, labels: Sequence[Hashable]) -> list[int]:
        found = list(map(self._base_ids.get, labels))
        if None not in found:
            return found  # type: ignore[return-value]
        new = [label for label, known in zip(labels, found, strict=True) if known is None]
        for label in _in_order(dict.fromkeys(label for label in new if label not in self._ids)):
            self._ids[label] = len(self)
            self._labels.append(label)
        return [self._ids[label] if n is None else n for label, n in zip(labels, found, strict=True)]

    def labels(self, ids: Iterable[int]) -> list[Hashable]:
        base, own, split = self._base_labels, self._labels, len(self._base_labels)
        return [base[number] if number < split else own[number - split] for number in ids]


Vocabularies = Mapping[Sort, Vocabulary]


def _in_order(labels: Iterable[Any]) -> list[Any]:
    """Sorted, so that ties between labels do not depend on the order of a set."""
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)


def fields_of(relation: Relation, columns: Integers, vocabularies: Vocabularies) -> list[tuple[Any, ...]]:
    """Rows of integers as the users' own labels and positions."""
    return decoded(relation.sorts, columns, vocabularies)


def decoded(sorts: Sequence[Sort], columns: Integers, vocabularies: Vocabularies) -> list[tuple[Any, ...]]:
    fields = [
        vocabularies[sort].labels(column) if isinstance(sort, Labels) else column
        for sort, column in zip(sorts, columns.T.tolist(), strict=True)
    ]
    return list(zip(*fields, strict=True)) if fields else [()] * len(columns)


def read_input(
    relation: Relation, given: object, vocabularies: Vocabularies, numeric: bool
) -> tuple[Facts | Tokens, dict[Sort, int]]:
    """The facts of nonzero weight, and the largest position of each sort that the input mentions.

    If `numeric`, weights must be finite numbers of at least zero; otherwise they are the semiring's affair.
    """
    if isinstance(given, int) and given >= 0 and len(relation.sorts) == len(relation.position_fields) == 1:
        return _one_position(given), {relation.sorts[0]: given}
    if isinstance(given, (list, tuple, str)) and _takes_tokens(relation):
        try:
            ids = vocabularies[relation.sorts[0]].ids(given)
            return Tokens(ids, len(relation.sorts)), {relation.sorts[1]: len(given)}
        except TypeError:  # a token with alternatives is a dict, which cannot be looked up
            pass
    logarithmic = isinstance(given, LogWeights)
    given = given.weights if isinstance(given, LogWeights) else given
    sizes: dict[Sort, int] = {}
    if isinstance(given, Facts):
        facts = _checked_columns(relation, given, vocabularies)
    elif isinstance(given, np.ndarray):
        facts = _from_array(relation, given, vocabularies, logarithmic)
        for field in relation.position_fields:
            sizes[relation.sorts[field]] = max(given.shape[field] - 1, sizes.get(relation.sorts[field], 0))
    elif isinstance(given, (list, tuple, str)) and _takes_tokens(relation):
        sizes[relation.sorts[1]] = len(given)
        facts = _from_mapping(relation, _alternatives(given, len(relation.sorts)), vocabularies, logarithmic)
    elif isinstance(given, Mapping):
        facts = _from_mapping(relation, given, vocabularies, logarithmic)
    else:
        rows = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        facts = _from_mapping(relation, dict.fromkeys(map(_as_key, rows), 1), vocabularies, False)
    for field in relation.position_fields if len(facts.columns) else ():
        sort, positions = relation.sorts[field], facts.columns[:, field]
        if positions.min() < 0:
            raise InputError(f"the input {relation} has the position {positions.min()}: positions start at 0")
        sizes[sort] = max(int(positions.max()), sizes.get(sort, 0))
    return _nonzero(relation, facts, numeric), sizes


@lru_cache(maxsize=1024)
def _one_position(position: int) -> Facts:
    return Facts(np.array([[position]]), np.ones(1, np.int64))


@cache
def _takes_tokens(relation: Relation) -> bool:
    return relation.label_fields == (0,) and len(relation.sorts) in (2, 3) and len(set(relation.sorts)) == 2


def _alternatives(tokens: Sequence[Any], arity: int) -> dict[tuple[Any, ...], Any]:
    if wrong := [token for token in tokens if not isinstance(token, Hashable | Mapping)]:
        raise InputError(f"the token {wrong[0]!r} is neither a hashable label nor a dict of alternatives")
    return {
        (label, start, start + 1)[:arity]: weight
        for start, token in enumerate(tokens)
        for label, weight in (token.items() if isinstance(token, Mapping) else [(token, 1)])
    }


def _as_key(row: object) -> Any:
    return tuple(row) if isinstance(row, list) else row


def _from_mapping(relation: Relation, given: Mapping[Any, Any], vocabularies: Vocabularies, logarithmic: bool) -> Facts:
    arity = len(relation.sorts)
    rows = [key if isinstance(key, tuple) and (arity != 1 or len(key) == 1) else (key,) for key in given]
    columns = np.empty((len(rows), arity), np.int64)
    if wrong := [row for row in rows if len(row) != arity]:
        raise InputError(f"the fact {wrong[0]!r} does not fit the input {relation}: it needs {arity} fields")
    for field, sort in enumerate(relation.sorts):
        values = [row[field] for row in rows]
        if isinstance(sort, Positions) and (wrong := [v for v in values if not isinstance(v, Integral)]):
            raise InputError(f"the input {relation} has {wrong[0]!r} as a position, which is no integer")
        columns[:, field] = values if isinstance(sort, Positions) else vocabularies[sort].ids(values)
    return Facts(columns, np.fromiter(given.values(), object, len(rows)), logarithmic)


def _from_array(relation: Relation, given: NDArray[Any], vocabularies: Vocabularies, logarithmic: bool) -> Facts:
    if given.ndim != len(relation.sorts):
        raise InputError(f"the input {relation} needs an array of {len(relation.sorts)} axes, not {given.ndim}")
    columns = np.indices(given.shape, np.int64).reshape(given.ndim, given.size).T
    for field in relation.label_fields:
        vocabulary, length = vocabularies[relation.sorts[field]], given.shape[field]
        if not vocabulary.listed:
            columns[:, field] = np.array(vocabulary.ids(range(length)), np.int64)[columns[:, field]]
        elif length != vocabulary.listed:
            raise InputError(f"axis {field} of {relation} has {length} entries for {vocabulary.listed} labels")
    return Facts(columns, given.ravel(), logarithmic)


def read_table(relation: Relation, given: object, vocabularies: Vocabularies) -> NDArray[Any] | None:
    """An array of plain weights as it stands, if its axes are the labels that the solver was given."""
    shape = tuple(vocabularies[sort].listed for sort in relation.sorts)
    if not isinstance(given, np.ndarray) or given.dtype.kind != "f" or given.shape != shape or not given.size:
        return None
    return given if given.min() >= 0 and given.max() < np.inf else None


def _checked_columns(relation: Relation, facts: Facts, vocabularies: Vocabularies) -> Facts:
    if facts.columns.shape != (len(facts.weights), len(relation.sorts)) or facts.columns.dtype.kind != "i":
        raise InputError(f"the input {relation} needs a row of {len(relation.sorts)} integers for each weight")
    for field in relation.label_fields if len(facts.columns) else ():
        ids = facts.columns[:, field]
        if ids.min() < 0 or ids.max() >= vocabularies[relation.sorts[field]].listed:
            raise InputError(f"column {field} of {relation} has an index beyond the solver's `labels`")
    return Facts(facts.columns.astype(np.int64, copy=False), facts.weights, facts.logarithmic)


def _nonzero(relation: Relation, facts: Facts, numeric: bool) -> Facts:
    if not numeric and not facts.logarithmic:
        return facts
    try:
        weights = facts.weights.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the input {relation} has a weight that is no number: {error}") from None
    zero = -np.inf if facts.logarithmic else 0
    if not (valid := (weights >= zero) & (weights < np.inf)).all():
        raise InputError(
            f"the input {relation} has the weight {weights[~valid][0]}: weights are finite and at least 0; "
            "give scores and negated costs as LogWeights(…)"
        )
    keep = weights > zero
    if keep.all():
        return Facts(facts.columns, weights, facts.logarithmic)
    return Facts(facts.columns[keep], weights[keep], facts.logarithmic)
