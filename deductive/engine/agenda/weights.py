"""Input facts with their values in a semiring, and the weights that a strategy cannot take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from deductive.engine.inputs.facts import AnyFacts, Facts, Floats, Integers, lifted
from deductive.errors import InputError, OptionError
from deductive.semirings import Semiring, is_builtin
from deductive.semirings.builtin import ROUNDING


@frozen(eq=False)
class Given:
    """The facts of one input whose values are not zero, or the weights of the clauses as facts with no fields.

    Attributes:
        columns: the fields of each fact, with labels as their numbers.
        values: each fact's value in a user's semiring. It is empty for a built-in one, which needs only log weights.
    """

    columns: Integers
    facts: AnyFacts
    values: list[Any]

    @staticmethod
    def of(facts: AnyFacts, semiring: Semiring[Any]) -> "Given":
        if is_builtin(semiring):
            return Given(facts.columns, facts, [])
        values = lifted(facts, semiring)
        kept = [k for k, value in enumerate(values) if not semiring.is_zero(value)]
        facts = Facts(facts.columns[kept], facts.weights[kept], facts.logarithmic)
        return Given(facts.columns, facts, [values[k] for k in kept])

    @staticmethod
    def of_rules(weights: Sequence[Any], semiring: Semiring[Any]) -> "Given":
        facts = Facts(np.empty((len(weights), 0), np.int64), np.array(weights, np.float64))
        return Given(facts.columns, facts, [] if is_builtin(semiring) else [*map(semiring.of_rule, weights)])

    @property
    def log_weights(self) -> Floats:
        try:
            with np.errstate(divide="ignore", invalid="raise"):
                return self.facts.log_weights
        except (TypeError, ValueError, FloatingPointError):
            raise InputError("pruning ranks items by their weights, so those must be numbers of at least 0") from None

    def first_above_one(self, semiring: Semiring[Any]) -> int | None:
        """Returns the index of a fact that would make a conclusion better than its other premises, or None."""
        if is_builtin(semiring):
            above = np.flatnonzero(self.log_weights > ROUNDING).tolist()
        else:
            above = [k for k, value in enumerate(self.values) if semiring.plus(value, semiring.one) != semiring.one]
        return above[0] if above else None

    def shown_weight(self, fact: int) -> str:
        """Formats a fact's weight for a message."""
        if self.values:
            return repr(self.values[fact])
        log = float(self.log_weights[fact])
        return f"{math.exp(log):.6g}" if log < 700 else f"exp({log:.6g})"


def weight_above_one(strategy: str, what: object, weight: str) -> OptionError:
    return OptionError(
        f"{strategy} needs weights of at most 1, or it could stop before the best proof, but {what} has the weight "
        f"{weight}: normalise the weights, or use exhaustive"
    )
