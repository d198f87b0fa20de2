"""Turns other libraries' tensors into NumPy arrays, without importing those libraries."""

from collections.abc import Collection
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive.errors import InputError


def is_array(given: object) -> bool:
    """Whether it is an array or a tensor, of NumPy or of another library. A NumPy scalar is not."""
    return hasattr(given, "__array__") and not isinstance(given, np.generic)


def as_array(given: Any) -> NDArray[Any]:
    """The numbers of an array, a tensor or nested lists of them, in a type that NumPy can compute with.

    A tensor may be on any device and may need a gradient. Floats that NumPy lacks, such as bfloat16, become float32.
    """
    if type(given) is np.ndarray and given.dtype.char in "?ilqfd":
        return given
    try:
        array = _converted(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"this {type(given).__name__} cannot be read as an array: {error}") from None
    if array.dtype.kind == "O" and array.size and all(isinstance(number, Integral) for number in array.flat):
        with suppress(OverflowError):  # larger ones are exact counts
            return array.astype(np.int64)
    if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # JAX's bfloat16
        return array.astype(np.float32)
    if array.dtype.kind == "f" and array.dtype.itemsize > 8:
        # A finite long double must not become infinite.
        largest = np.finfo(np.float64).max
        return np.where(np.isfinite(array), array.clip(-largest, largest), array).astype(np.float64)
    return array


def _converted(given: Any) -> NDArray[Any]:
    if isinstance(given, np.ndarray):
        return np.asarray(given) if isinstance(given, np.matrix) else given
    if isinstance(given, list | tuple) and given and is_array(given[0]):
        return np.array([as_array(part) for part in given])
    for method in ("detach", "cpu", "to_dense"):
        if callable(getattr(given, method, None)):
            given = getattr(given, method)()
    try:
        return np.asarray(given)
    except TypeError:
        if not hasattr(given, "float"):
            raise
        return np.asarray(given.float())


def without_arrays(given: Any) -> Any:
    """Replace each array within nested lists and tuples by Python's own lists and numbers.

    Iterating over a tensor gives tensors, which would be hashed by their identity and so match no label.
    """
    if is_array(given):
        return as_array(given).tolist()
    if type(given) in (list, tuple) and holds_arrays(given):
        return type(given)(map(without_arrays, given))
    return given


def holds_arrays(values: Collection[Any]) -> bool:
    """Whether any value is an array, or a list or tuple that holds one. For speed, each type is tested once."""
    kinds = set(map(type, values)) - {int, float, str}
    if any(hasattr(kind, "__array__") and not issubclass(kind, np.generic) for kind in kinds):
        return True
    if list not in kinds and tuple not in kinds:
        return False
    return holds_arrays([part for value in values if type(value) in (list, tuple) for part in value])
