"""An input relation as the engine holds it: columns of integers, and weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def _as_array(values: ArrayLike) -> NDArray[Any]:
    return np.asarray(values)


@frozen(eq=False)
class Facts:
    """An input relation in bulk: a row of integers for each fact, and its weight.

    A label is given by its index in the `labels` that the solver was made with.
    """

    columns: Integers = field(converter=_as_array, alias="rows")
    weights: NDArray[Any] = field(converter=_as_array)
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
            columns, log_weights = (np.concatenate([columns] * len(facts)), np.concatenate([log_weights] * len(facts)))
        return columns, log_weights, np.arange(len(facts)).repeat(len(facts[0].columns))
    parts = [each.columns for each in facts]
    owners = np.arange(len(facts)).repeat([len(part) for part in parts])
    return np.concatenate(parts), np.concatenate([each.log_weights for each in facts]), owners
