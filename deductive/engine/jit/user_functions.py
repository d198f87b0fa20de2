"""Compiles users' functions, so that a kernel can call them by their address.

Each takes two pointers and returns whether it raised an error. They are compiled anew in each process, since
numba's cache does not notice a change in what a function refers to.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache
from numbers import Real
from types import FunctionType
from typing import Any

import numba
import numpy as np
from attrs import frozen

from deductive.engine.inputs.facts import Floats
from deductive.engine.jit.compiling import check_compiling
from deductive.engine.jit.internals import NumbaError
from deductive.errors import OptionError, RuleError
from deductive.logic.functions import Computed
from deductive.semirings import Semiring


class NotCompiled(Exception):
    """A user's function or semiring cannot be compiled. The message says why."""


def failure_in(semiring: Semiring[Any]) -> OptionError:
    """The error to raise when a user's compiled `plus` or `times` has failed inside a kernel."""
    return OptionError(f'plus or times of the {semiring.name} semiring raised an error; backend="interpreter" shows it')


def jitted(function: Callable[..., Any]) -> Any:
    """Wrap a Python function for numba, with bounds checks. A builtin such as `max` needs no wrapping."""
    return numba.njit(function, boundscheck=True) if isinstance(function, FunctionType) else function


def adapter(lines: Sequence[str], function: Callable[..., Any], first: str, second: str, **constants: Any) -> Any:
    """Compile a C function `call(a, b)` that wraps a user's function. It returns 1 if that raised an error, else 0.

    Args:
        lines: the body's source. It refers to the user's function as `function`, and to `constants` by their names.
        first, second: the names of the types that `a` and `b` point to, such as "float64".

    Raises:
        NotCompiled: if numba cannot compile the function.
    """
    check_compiling(f"a kernel that calls {getattr(function, '__name__', function)}")
    return _adapter(tuple(lines), function, first, second, _what_it_sees(function), tuple(constants.items()))


def _what_it_sees(function: Callable[..., Any]) -> tuple[object, ...]:
    """A cache key made of the global and enclosing variables that a function refers to.

    numba freezes their values, so the function must be compiled again when they have changed.
    """
    seen = inspect.getclosurevars(function) if isinstance(function, FunctionType) else None
    values = [*seen.nonlocals.values(), *seen.globals.values()] if seen else []
    return tuple(hash(value.tobytes()) if isinstance(value, np.ndarray) else repr(value) for value in values)


@lru_cache(maxsize=256)
def _adapter(
    lines: tuple[str, ...], function: Callable[..., Any], first: str, second: str, _: object, constants: Any
) -> Any:
    scope: dict[str, Any] = {"function": jitted(function), **dict(constants)}
    body = "".join(f"        {line}\n" for line in lines)
    exec(f"def call(a, b):\n    try:\n{body}    except Exception:\n        return 1\n    return 0", scope)
    try:
        return numba.cfunc(f"int64(CPointer({first}), CPointer({second}))")(scope["call"])
    except (NumbaError, TypeError) as error:
        name = getattr(function, "__name__", function)
        if compiled := getattr(scope["function"], "nopython_signatures", None):
            raise NotCompiled(f"{name} returns the wrong type: {compiled[0].return_type}") from None
        causes = [line.strip() for line in str(error).splitlines() if line.strip() and "Failed in" not in line]
        raise NotCompiled(f"numba cannot compile {name}: {causes[0]}") from None


def compiled_field(computed: Computed, arity: int) -> Any:
    """Compile a `computed` function of `arity` integers. It reads them from `a[1:]`, and writes to `b[0]`."""
    call = f"function({', '.join(f'a[{k + 1}]' for k in range(arity))})"
    try:
        # The bitwise or refuses a float, which the assignment would round.
        return adapter([f"b[0] = {call} | 0"], computed.function, "int64", "int64")
    except NotCompiled as error:
        raise RuleError(f"{error}\nA computed field takes integers and returns an integer or a truth value.") from None


@frozen(eq=False)
class CompiledSemiring:
    """A user's semiring with compiled operations. Kernels hold each of its values as `words` floats.

    Attributes:
        is_tuple: whether a value is a tuple in Python, and not a single number.
        kinds: the Python type, float or bool, of each number in a value.
        plus, times: the compiled operations. Each puts its result in place of its first argument.
    """

    semiring: Semiring[Any]
    is_tuple: bool
    kinds: tuple[type, ...]
    plus: Any
    times: Any

    @property
    def words(self) -> int:
        return len(self.kinds)

    def encode(self, values: Sequence[Any]) -> Floats:
        """Turn values of the semiring into an array with a row of floats for each."""
        try:
            return np.array(values, np.float64).reshape(len(values), self.words)
        except (TypeError, ValueError, OverflowError):
            odd = next((value for value in values if np.shape(value) != np.shape(self.semiring.one)), values[-1])
            raise OptionError(
                f"the weight {odd!r} is not like the semiring's zero and one: "
                'give it a `lift`, or use backend="interpreter"'
            ) from None

    def decode(self, numbers: Floats) -> list[Any]:
        """Turn a kernel's floats back into values of the semiring."""
        columns = [numbers.reshape(-1, self.words)[:, k].astype(kind).tolist() for k, kind in enumerate(self.kinds)]
        return list(zip(*columns, strict=True)) if self.is_tuple else columns[0]


def number_kinds(semiring: Semiring[Any]) -> tuple[type, ...]:
    """The Python type of each number in the semiring's values, judging by its zero and one.

    Raises:
        NotCompiled: unless the values are floats or truth values, or tuples of them.
    """
    zeros, ones = (value if type(value) is tuple else (value,) for value in (semiring.zero, semiring.one))
    kinds: list[type] = []
    for pair in zip(zeros, ones, strict=False):
        if all(isinstance(number, bool) for number in pair):
            kinds.append(bool)
        elif all(isinstance(number, int | float) for number in pair) and any(isinstance(n, float) for n in pair):
            kinds.append(float)
    if not len(kinds) == len(zeros) == len(ones) > 0:
        exact = all(isinstance(number, Real) for number in (*zeros, *ones))
        raise NotCompiled(f"its zero and one are {'exact numbers, not floats' if exact else 'no numbers'}")
    return tuple(kinds)


def compiled_semiring(semiring: Semiring[Any], starts: range = range(1)) -> CompiledSemiring:
    """Compile a user's semiring. One call of an operation handles a value at each offset in `starts`.

    The wrappers deal with the semiring's zero themselves, and never pass it to the user's functions. A kernel adds and
    multiplies many zeros, which a function such as log-sum-exp would turn into NaN.
    """
    kinds, is_tuple = number_kinds(semiring), type(semiring.one) is tuple
    zero = tuple(np.array(semiring.zero, np.float64).ravel().tolist())

    def value(name: str, typed: bool = False) -> str:
        """Source for the value at `name[at]`: a tuple of floats, or if `typed`, as the user's functions take it."""
        parts = [
            f"{name}[at + {k}] != 0" if typed and kind is bool else f"{name}[at + {k}]" for k, kind in enumerate(kinds)
        ]
        return parts[0] if typed and not is_tuple else f"({', '.join(parts)},)"

    def operation(function: Callable[..., Any], keeps: str, takes: str) -> Any:
        """The result is `b` if the operand named by `takes` is zero, and stays `a` if that named by `keeps` is."""
        lines = [
            f"for at in range({starts.start}, {starts.stop}, {starts.step}):",
            f"    if {value(takes)} == zero:",
            f"        {value('a')} = {value('b')}",
            f"    elif {value(keeps)} != zero:",
            f"        {value('a') if is_tuple else 'a[at]'} = function({value('a', True)}, {value('b', True)})",
        ]
        return adapter(lines, function, "float64", "float64", zero=zero)

    return CompiledSemiring(
        semiring, is_tuple, kinds, operation(semiring.plus, "b", "a"), operation(semiring.times, "a", "b")
    )
