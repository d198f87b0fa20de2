"""The memory that charts live in: one budget for all threads, reused so that its pages stay mapped."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
from numpy.typing import NDArray

from deductive.engine.jit.header import ALIGNMENT
from deductive.errors import LimitError, OptionError

GIB = 1 << 30
_PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
DEFAULT_BUDGET = int(min(12 * GIB, _PHYSICAL / 2))
# Larger arenas go back to the system after use.
MOST_KEPT = GIB // 2


def chart_budget() -> int:
    written = os.environ.get("DEDUCTIVE_CHART_GIB")
    if written is None:
        return DEFAULT_BUDGET
    try:
        return int(float(written) * GIB)
    except (ValueError, OverflowError):
        raise OptionError(f"DEDUCTIVE_CHART_GIB must be a number of GiB, not {written!r}") from None


def _check_budget(size: int) -> int:
    budget = chart_budget()
    if size > budget:
        raise LimitError(
            f"the chart could take {size / GIB:.3g} GiB, and the limit is {budget / GIB:.3g} "
            "(set DEDUCTIVE_CHART_GIB to raise it)"
        )
    return budget


def private_arena(size: int) -> NDArray[np.uint8]:
    """For a chart that lives as long as its owner, and so cannot be waited for."""
    _check_budget(size)
    return _aligned(_allocate(size + ALIGNMENT), size)


def _aligned(arena: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    start = -arena.ctypes.data % ALIGNMENT
    return arena[start : start + size]


class Arenas:
    def __init__(self) -> None:
        self._free: list[NDArray[np.uint8]] = []
        self._lent = 0
        self._changed = threading.Condition()

    @contextmanager
    def lend(self, size: int, nested: bool = False) -> Iterator[NDArray[np.uint8]]:
        """Waits until the budget has room. What a chart never writes to costs no real memory.

        A thread that holds another arena does not wait, since all threads might be in that state.
        """
        budget = _check_budget(size)
        with self._changed:
            self._changed.wait_for(lambda: nested or self._lent + size <= budget)
            self._lent += size
            arena = self._free.pop() if self._free else None
        try:
            if arena is None or len(arena) < size + ALIGNMENT:
                arena = None
                arena = _allocate(size + size // 4 + ALIGNMENT)
            yield _aligned(arena, size)
        finally:
            with self._changed:
                self._lent -= size
                if arena is not None and len(arena) <= MOST_KEPT:
                    self._free.append(arena)
                self._changed.notify_all()


def _allocate(size: int) -> NDArray[np.uint8]:
    try:
        return np.empty(size, np.uint8)
    except MemoryError:
        raise LimitError(f"the system refuses the {size / GIB:.2f} GiB that the chart could take") from None


def aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """NumPy's own arrays start anywhere in a cache line, which slows each vector load."""
    spare = np.zeros(math.prod(shape) + ALIGNMENT, np.float32)
    return spare[-spare.ctypes.data % ALIGNMENT // spare.itemsize :][: math.prod(shape)].reshape(shape)


ARENAS = Arenas()


def arena_for(size: int, lasting: bool, nested: bool = False) -> AbstractContextManager[NDArray[np.uint8]]:
    return nullcontext(private_arena(size)) if lasting else ARENAS.lend(size, nested)
