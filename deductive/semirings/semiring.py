"""The `Semiring` class: a semiring's operations, and the properties that the engine may rely on."""

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from attrs import field, frozen

from deductive.errors import InputError

Value = TypeVar("Value")


def equal(a: Any, b: Any) -> bool:
    """Whether two values are exactly equal. They may be numbers, arrays, or tuples of those."""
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
    """Says what is computed about an item's proofs: `times` combines the premises of one, and `plus` the proofs.

    The engine trusts the properties that are declared here; `broken_laws` tests them. If the values are floats or truth
    values, or tuples of those, numba compiles `plus` and `times`. Other semirings are interpreted.

    >>> cost = Semiring("cost", math.inf, 0.0, min, lambda a, b: a + b, selective=True, idempotent=True)
    >>> cost.plus(cost.times(1.0, 2.0), 4.0)
    3.0

    Attributes:
        name: what messages call it.
        zero: the value of an item that has no proof.
        one: the value of a proof that has no premises.
        plus: combines the values of alternative proofs.
        times: combines the values of a rule's premises, from left to right.
        star: returns `1 + w + w² + …`, the value of a cycle of weight `w`. Without it, a cycle is iterated until its
            values stop changing, and it is an error if they do not.
        lift: turns an input's weight into a value. By default, weights are values already.
        lift_log: does the same for a weight that is given as its natural logarithm. By default it is `lift` of `exp`.
        idempotent: whether `a + a = a`.
        selective: whether `a + b` is always `a` or `b`, so that each item has a best proof.
        commutative: whether `a × b = b × a`.
        close: tests whether two values are equal but for rounding. By default they must be exactly equal.
        diverged: tests whether a value stands for a sum that does not exist, such as infinity.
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
        """The value of a rule's constant weight. The default weight, 1, gives `one`, whatever `lift` makes of 1."""
        return self.one if weight == 1 else self.lift(weight)

    def is_zero(self, value: Value) -> bool:
        return equal(value, self.zero)

    def __repr__(self) -> str:
        return f"<Semiring {self.name}>"
