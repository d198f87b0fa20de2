"""An input's facts as the engine holds them: a row of integers for each fact, and its weight.

`Facts` is the general form. `Grid` and `Tokens` have the same attributes, and are cheaper for arrays and sentences.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike, NDArray

from deductive.engine.inputs.arrays import as_array
from deductive.semirings import Semiring

# For an array of up to this many weights, the list of all its indices is cached for the next of the same shape.
MOST_REMEMBERED = 1 << 17

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


class Form(NamedTuple):
    """The layout in which the user gave an input, so that counts and gradients can be returned in the same one.

    Attributes:
        shape: that of the array, or the number of facts.
        logarithmic: whether the weights were given as logarithms.
        places: if facts of weight zero were dropped, the flat index of each fact that was kept.
        zeros: the rows of the facts that were dropped.
    """

    shape: tuple[int, ...]
    logarithmic: bool
    places: Integers | None = None
    zeros: Integers | None = None

    def arranged(self, by_fact: Floats) -> Floats:
        """Lay out one number for each fact in the user's shape, with 0 for the facts that were dropped."""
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
        """Whether the facts came without weights, so that each is worth the semiring's one."""
        return self.weights.dtype.kind == "b"

    @cached_property
    def highest(self) -> float:
        """The greatest log weight, or 0 if that is greater or the weights were not given as logarithms."""
        return float(self.weights.max(initial=0)) if self.logarithmic else 0.0


class Grid:
    """An input that was given as an array, with a log weight for every combination of its fields.

    The dense back end takes the array whole. The list of facts that are not zero is made only if another asks for it.
    """

    logarithmic, is_unweighted = True, False

    def __init__(self, logs: NDArray[np.floating[Any]], given_as_logs: bool) -> None:
        self.shape, self.logs, self.given_as_logs = logs.shape, logs, given_as_logs
        # This is quicker than `max` on a small array, and finds a NaN as well.
        self.highest: float = logs.item(logs.argmax())

    @property
    def all_logs(self) -> Floats:
        """Every log weight in one flat array, with -inf where there is no fact."""
        return self.logs.astype(np.float64, copy=False).ravel()

    @cached_property
    def form(self) -> Form:
        if (live := self.logs.ravel() > -np.inf).all():
            return Form(self.shape, self.given_as_logs)
        return Form(self.shape, self.given_as_logs, np.flatnonzero(live), self.all_columns[~live])

    @property
    def all_columns(self) -> Integers:
        """The fields for each entry of `all_logs`."""
        return _remembered_indices(self.shape) if self.logs.size <= MOST_REMEMBERED else _indices(self.shape)

    @cached_property
    def columns(self) -> Integers:
        return np.argwhere(self.logs > -np.inf)

    @cached_property
    def weights(self) -> Floats:
        return self.logs[self.logs > -np.inf].astype(np.float64, copy=False)

    @property
    def log_weights(self) -> Floats:
        return self.weights


def _indices(shape: tuple[int, ...]) -> Integers:
    return np.indices(shape, np.int64).reshape(len(shape), -1).T.copy()


_remembered_indices = lru_cache(maxsize=64)(_indices)


@lru_cache(maxsize=512)
def token_columns(count: int, arity: int) -> Integers:
    """The rows for a sequence of `count` tokens: a placeholder for the label, the start, and perhaps the end."""
    columns: Integers = np.add.outer(np.arange(count), [0, 0, 1][:arity])
    return columns


class Tokens(NamedTuple):
    """A token sequence as an input. Token k is the fact `(label, k)`, or with three fields `(label, k, k + 1)`.

    The ids stay in a list, since making one array for a batch costs less than making one for each problem.
    """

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
    """Each fact's value in the semiring. A fact that came without a weight is worth the semiring's one."""
    if facts.is_unweighted:
        return [semiring.one] * len(facts.weights)
    lift = semiring.lift_log if facts.logarithmic else semiring.lift
    return [semiring.one if weight is True else lift(weight) for weight in facts.weights.tolist()]


def gathered(facts: Sequence[AnyFacts], weighed: bool = True) -> tuple[Integers, Floats, Integers]:
    """Concatenate several problems' facts. Return their rows, their log weights, and each one's problem index.

    Unless `weighed`, the log weights are all 0.
    """
    parts = [of_problem.columns for of_problem in facts]
    owners = np.arange(len(facts)).repeat([len(part) for part in parts])
    logs = np.concatenate([of_problem.log_weights for of_problem in facts]) if weighed else np.zeros(len(owners))
    return np.concatenate(parts), logs, owners
