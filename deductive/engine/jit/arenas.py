"""Arenas: the blocks of memory that charts live in.

All threads share one budget. An arena is reused after its chart is done, so that its pages stay mapped.
"""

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
    """The most bytes that charts may take at one time. DEDUCTIVE_CHART_GIB overrides the default."""
    written = os.environ.get("DEDUCTIVE_CHART_GIB")
    if written is None:
        return DEFAULT_BUDGET
    try:
        return int(float(written) * GIB)
    except (ValueError, OverflowError):
        raise OptionError(f"DEDUCTIVE_CHART_GIB must be a number of GiB, not {written!r}") from None


def _check_budget(size: int) -> int:
    """Return the budget, or raise `LimitError` if a chart of `size` bytes alone would exceed it."""
    budget = chart_budget()
    if size > budget:
        raise LimitError(
            f"the chart could take {size / GIB:.3g} GiB, and the limit is {budget / GIB:.3g} "
            "(set DEDUCTIVE_CHART_GIB to raise it)"
        )
    return budget


def private_arena(size: int) -> NDArray[np.uint8]:
    """Allocate an arena outside the pool, for a chart that lives as long as its owner.

    Other threads could wait for ever for such an arena to come back, so it is not counted as lent.
    """
    _check_budget(size)
    return _aligned(_allocate(size + ALIGNMENT), size)


def _aligned(arena: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    start = -arena.ctypes.data % ALIGNMENT
    return arena[start : start + size]


class Arenas:
    """A pool that lends arenas to threads, and keeps the bytes on loan within the budget."""

    def __init__(self) -> None:
        self._free: list[NDArray[np.uint8]] = []
        self._lent = 0
        self._changed = threading.Condition()

    @contextmanager
    def lend(self, size: int, nested: bool = False) -> Iterator[NDArray[np.uint8]]:
        """Lend an arena of `size` bytes for the `with` block, waiting until the budget has room for it.

        Pages that a chart never writes to cost no real memory. A thread that already holds an arena passes `nested` and
        does not wait: if all threads waited while holding one, none would go on.
        """
        budget = _check_budget(size)
        with self._changed:
            self._changed.wait_for(lambda: nested or self._lent + size <= budget)
            self._lent += size
            arena = self._free.pop() if self._free else None
        try:
            if arena is None or len(arena) < size + ALIGNMENT:
                arena = None  # release the small one before allocating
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
    """An array of zeros that starts on a cache line. NumPy's start anywhere, which slows each vector load."""
    spare = np.zeros(math.prod(shape) + ALIGNMENT, np.float32)
    return spare[-spare.ctypes.data % ALIGNMENT // spare.itemsize :][: math.prod(shape)].reshape(shape)


ARENAS = Arenas()


def arena_for(size: int, lasting: bool, nested: bool = False) -> AbstractContextManager[NDArray[np.uint8]]:
    """A context with an arena of `size` bytes: a private one if it must outlast the block, else a pooled one."""
    return nullcontext(private_arena(size)) if lasting else ARENAS.lend(size, nested)
