"""An input relation as the engine holds it: columns of integers, and weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike, NDArray

from deductive.engine.inputs.arrays import as_array
from deductive.semirings import Semiring

# The columns of an array of up to so many weights are kept for the next of its shape.
MOST_REMEMBERED = 1 << 17

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Form(NamedTuple):
    """How an input was given.

    Attributes:
        places, zeros: if some weights were zero, where each of the other facts was, and the columns of those.
    """

    shape: tuple[int, ...]
    logarithmic: bool
    places: Integers | None = None
    zeros: Integers | None = None

    def arranged(self, by_fact: Floats) -> Floats:
        if self.places is None:
            return by_fact.reshape(self.shape)
        whole = np.zeros(self.shape)
        whole.reshape(-1)[self.places] = by_fact
        return whole


@frozen(eq=False, slots=False, init=False)
class Facts:
    """An input relation in bulk: a row of integers for each fact, and its weight.

    Args:
        rows: an array with a column for each field. A label is given as its index in the solver's `labels`.
        weights: one for each row. Without them, each fact is worth the semiring's one.
        logarithmic: whether the weights are natural logarithms.
    """

    columns: Integers
    weights: NDArray[Any]
    logarithmic: bool
    _form: Form | None = field(repr=False)

    def __init__(
        self, rows: ArrayLike, weights: ArrayLike | None = None, logarithmic: bool = False, *, form: Form | None = None
    ) -> None:
        columns = np.asarray(as_array(rows))
        if weights is None:
            weights, logarithmic = np.ones(columns.shape[:1], bool), False
        self.__attrs_init__(columns, np.asarray(as_array(weights)), logarithmic, form)

    @property
    def form(self) -> Form:
        return self._form or Form((len(self.columns),), self.logarithmic)

    @cached_property
    def log_weights(self) -> Floats:
        return self.weights if self.logarithmic else np.log(self.weights.astype(np.float64))

    @cached_property
    def is_unweighted(self) -> bool:
        return self.weights.dtype.kind == "b"

    @cached_property
    def highest(self) -> float:
        """The greatest weight that was given as a logarithm, or 0."""
        return float(self.weights.max(initial=0)) if self.logarithmic else 0.0


class Grid:
    """An array of weights. The dense back end takes it whole; only others pay for finding those that are not zero."""

    logarithmic, is_unweighted = True, False

    def __init__(self, logs: NDArray[np.floating[Any]], given_as_logs: bool) -> None:
        self.shape, self.logs, self.given_as_logs = logs.shape, logs, given_as_logs
        # This is quicker than `max` on a small array, and finds a NaN as well.
        self.highest: float = logs.item(logs.argmax())

    @property
    def all_logs(self) -> Floats:
        return self.logs.astype(np.float64, copy=False).ravel()

    @cached_property
    def form(self) -> Form:
        if (live := self.logs.ravel() > -np.inf).all():
            return Form(self.shape, self.given_as_logs)
        return Form(self.shape, self.given_as_logs, np.flatnonzero(live), self.all_columns[~live])

    @property
    def all_columns(self) -> Integers:
        return (_indices if self.logs.size <= MOST_REMEMBERED else _indices.__wrapped__)(self.shape)

    @cached_property
    def columns(self) -> Integers:
        return np.argwhere(self.logs > -np.inf)

    @cached_property
    def weights(self) -> Floats:
        return self.logs[self.logs > -np.inf].astype(np.float64, copy=False)

    @property
    def log_weights(self) -> Floats:
        return self.weights


@lru_cache(maxsize=64)
def _indices(shape: tuple[int, ...]) -> Integers:
    return np.indices(shape, np.int64).reshape(len(shape), -1).T.copy()


@lru_cache(maxsize=512)
def token_columns(count: int, arity: int) -> Integers:
    """Their positions, after a column that stands in for their labels."""
    columns: Integers = np.add.outer(np.arange(count), [0, 0, 1][:arity])
    return columns


class Tokens(NamedTuple):
    """The facts of a token sequence. They stay a list, as one array for a batch costs less than one for each."""

    ids: list[int]
    arity: int

    @property
    def columns(self) -> Integers:
        return np.column_stack([np.array(self.ids, np.int64), token_columns(len(self.ids), self.arity)[:, 1:]])

    @property
    def weights(self) -> Integers:
        return np.ones(len(self.ids), np.int64)

    @property
    def log_weights(self) -> Floats:
        return np.zeros(len(self.ids))

    @property
    def logarithmic(self) -> bool:
        return False

    @property
    def form(self) -> Form:
        return Form((len(self.ids),), False)

    @property
    def is_unweighted(self) -> bool:
        return True

    @property
    def highest(self) -> float:
        return 0.0


AnyFacts = Facts | Grid | Tokens


def lifted(facts: AnyFacts, semiring: Semiring[Any]) -> list[Any]:
    """Each fact's value. One without a weight of its own is worth one."""
    if facts.is_unweighted:
        return [semiring.one] * len(facts.weights)
    lift = semiring.lift_log if facts.logarithmic else semiring.lift
    return [semiring.one if weight is True else lift(weight) for weight in facts.weights.tolist()]


def gathered(facts: Sequence[AnyFacts], weighed: bool = True) -> tuple[Integers, Floats, Integers]:
    """The columns and log weights of several problems' facts, and the problem of each."""
    parts = [each.columns for each in facts]
    owners = np.arange(len(facts)).repeat([len(part) for part in parts])
    logs = np.concatenate([each.log_weights for each in facts]) if weighed else np.zeros(len(owners))
    return np.concatenate(parts), logs, owners
