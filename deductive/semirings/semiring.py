"""The description of a semiring."""

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from attrs import field, frozen

from deductive.errors import InputError

Value = TypeVar("Value")


def equal(a: Any, b: Any) -> bool:
    """Also for arrays, which compare number by number."""
    if type(a) is tuple is type(b):
        return len(a) == len(b) and all(map(equal, a, b))
    same = a == b
    return same if isinstance(same, bool) else bool(same.all())


def _plain_weight(log_weight: float, semiring: str) -> float:
    try:
        return math.exp(log_weight)
    except OverflowError:
        raise InputError(
            f"the log weight {log_weight:.6g} is too large to be turned into a float for the {semiring} semiring: "
            "scale the scores down, or give the semiring a `lift_log`"
        ) from None


@frozen(eq=False, repr=False)
class Semiring(Generic[Value]):
    """`plus` combines an item's proofs, and `times` the premises of one.

    Attributes:
        star: `1 + w + w² + …`. Without it, cycles are iterated, and must settle.
        lift: turns an input's weight into a value; by default weights are values already.
        lift_log: the same for a weight given as its logarithm.
        idempotent: `a + a = a`.
        selective: `a + b` is `a` or `b`, so each item has a best proof.
        commutative: `a × b = b × a`.
        close: whether two values are equal but for rounding.
        diverged: whether a value stands for a sum that does not exist.
    """

    name: str
    zero: Value
    one: Value
    plus: Callable[[Value, Value], Value]
    times: Callable[[Value, Value], Value]
    star: Callable[[Value], Value] | None = field(default=None, kw_only=True)
    lift: Callable[[Any], Value] = field(default=lambda weight: weight, kw_only=True)
    lift_log: Callable[[float], Value] = field(kw_only=True)
    idempotent: bool = field(default=False, kw_only=True)
    selective: bool = field(default=False, kw_only=True)
    commutative: bool = field(default=False, kw_only=True)
    close: Callable[[Value, Value], bool] = field(default=equal, kw_only=True)
    diverged: Callable[[Value], bool] = field(default=lambda _: False, kw_only=True)

    @lift_log.default
    def _through_exp(self) -> Callable[[float], Value]:
        return lambda log_weight: self.lift(_plain_weight(log_weight, self.name))

    def of_rule(self, weight: Any) -> Value:
        """The value of a rule's weight. A rule that has none adds nothing, whatever `lift` makes of 1."""
        return self.one if weight == 1 else self.lift(weight)

    def is_zero(self, value: Value) -> bool:
        return equal(value, self.zero)

    def __repr__(self) -> str:
        return f"<Semiring {self.name}>"
