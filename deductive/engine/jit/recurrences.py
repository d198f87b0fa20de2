"""Approximate solutions of sparse linear systems `x = base + matrix @ x`, where `x` has a row for each unknown.

The outside estimates that pruning ranks by are made from these, and need only be right to a few percent.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive.engine.jit.compiling import can_compile, entry_point
from deductive.engine.jit.internals import config

Rows = NDArray[np.float32]

# Sweeps stop when no number has grown by more than TOLERANCE, relatively, or after MOST_SWEEPS.
MOST_SWEEPS = 60
TOLERANCE = 0.02
# Values are capped here, since expected counts are infinite in a grammar whose derivations need not end.
CEILING = 1e15
# Values are raised to FLOOR and smaller weights are dropped, so that products are never subnormal, which is slow.
FLOOR, LEAST_WEIGHT = 1e-20, 1e-16


class Edges:
    """The structure of a sparse square matrix, as edges from a source (column) to a target (row).

    Each call gives a weight for each edge. The weights of edges between the same pair add up.
    """

    def __init__(self, targets: NDArray[np.int64], sources: NDArray[np.int64], size: int) -> None:
        pairs, self._pair_of_edge = np.unique(targets * size + sources, return_inverse=True)
        self._sources = (pairs % size).astype(np.uint32)
        self._starts = pairs.searchsorted(np.arange(size + 1) * size).astype(np.uint32)

    def add(self, weights: NDArray[Any], rows: Rows, base: Rows) -> Rows:
        """Return `base + matrix @ rows`."""
        return self._run(weights, base, rows, base.copy(), 1)

    def solve(self, weights: NDArray[Any], base: Rows) -> Rows:
        """Return an approximation of the `x` that equals `base + matrix @ x`."""
        solution = base.copy()
        return self._run(weights, base, solution, solution, MOST_SWEEPS)

    def _run(self, weights: NDArray[Any], base: Rows, rows: Rows, result: Rows, sweeps: int) -> Rows:
        merged = np.bincount(self._pair_of_edge, weights, len(self._sources)).astype(np.float32)
        merged[merged < LEAST_WEIGHT] = 0
        _compiled()(self._starts, self._sources, merged, base, rows, result, np.empty_like(base[0]), sweeps)
        return result


def _sweep(starts: Any, sources: Any, weights: Any, base: Any, rows: Any, result: Any, row: Any, sweeps: int) -> None:
    """Set `result` to `base + matrix @ rows`, up to `sweeps` times. `row` is scratch space.

    When `rows` is `result`, these are Gauss-Seidel sweeps. They go up and down in turn, so that long chains settle in
    either direction.
    """
    for sweep in range(sweeps):
        unsettled = 0
        for step in range(len(base)):
            target = np.uint32(len(base) - 1 - step if sweep % 2 else step)
            for column in range(len(row)):
                row[column] = base[target, column]
            for edge in range(starts[target], starts[target + 1]):
                source, weight = sources[edge], weights[edge]
                for column in range(len(row) if weight else 0):
                    row[column] += weight * rows[source, column]
            for column in range(len(row)):
                value = max(min(row[column], np.float32(CEILING)), np.float32(FLOOR))
                unsettled |= value > result[target, column] * np.float32(1 + TOLERANCE) + np.float32(1e-8)
                result[target, column] = value
        if not unsettled:
            break


@cache
def _compiled() -> Callable[..., None]:
    if not can_compile():
        return _sweep
    rows = "float32[:, ::1]"
    signature = f"(uint32[::1], uint32[::1], float32[::1], {rows}, {rows}, {rows}, float32[::1], int64)"
    try:
        # numba's cache does not tell code with bounds checks from code without.
        return entry_point(_sweep, signature, cache=not config.BOUNDSCHECK)
    except Exception:  # numba has nowhere to write, or its cache is damaged
        return entry_point(_sweep, signature, cache=False)
