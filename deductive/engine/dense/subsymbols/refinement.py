"""What a user gives a solver to split its labels."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike, NDArray

from deductive.engine.inputs.facts import Integers
from deductive.engine.jit.arithmetic import PLAIN32
from deductive.engine.jit.cache import EntryPoint, load_kernel
from deductive.errors import InputError
from deductive.logic.sorts import Labels

MOST_SUBSYMBOLS = 256
_SOURCE = """\
from deductive.engine.dense.kernel.blocks import weigh
from deductive.engine.jit.header import open_memory


def refine(header):
    weigh(open_memory(header, "blocks", "plain32"))
    return True
"""


@cache
def block_kernel() -> EntryPoint:
    return load_kernel(_SOURCE, "refine", "subsymbols")


def padded(widths: Any) -> Any:
    """Up to whole vectors."""
    return -(-widths // PLAIN32.width) * PLAIN32.width


@frozen(eq=False, slots=False)
class Blocks:
    """Sparse arrays of three axes, end to end. Each has rows, which run along its first axis.

    Attributes:
        strides: for each block, how many numbers each of its rows takes.
        rows: for each block, how many it has.
        left, right: for each row, its place on the second axis and on the third.
        factors: with a vector's room after the last row.
    """

    strides: Integers
    rows: Integers
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    factors: NDArray[np.float32]

    @staticmethod
    def of(arrays: Sequence[NDArray[Any]]) -> Blocks:
        used = [np.nonzero(array.any(axis=0)) for array in arrays]
        factors = [array[:, left, right].T.ravel() for array, (left, right) in zip(arrays, used, strict=True)]
        left, right = (np.concatenate([[], *(own[side] for own in used)]).astype(np.uint8) for side in (0, 1))
        sizes = np.array([(len(array), len(own[0])) for array, own in zip(arrays, used, strict=True)], np.int64)
        strides, rows = sizes.reshape(-1, 2).T
        return Blocks.packed(strides, rows, left, right, np.concatenate([[], *factors]))

    @staticmethod
    def packed(
        strides: Integers, rows: Integers, left: NDArray[np.uint8], right: NDArray[np.uint8], factors: Any
    ) -> Blocks:
        """From factors that have no room after them."""
        return Blocks(strides, rows, left, right, np.concatenate([factors, np.zeros(PLAIN32.width)], dtype=np.float32))

    @cached_property
    def fields(self) -> dict[str, Any]:
        sizes = self.strides * self.rows
        return {
            "block_rows": np.append(0, np.cumsum(self.rows)),
            "block_first": np.cumsum(sizes) - sizes,
            "block_stride": self.strides,
            "row_left": self.left,
            "row_right": self.right,
            "factors": self.factors,
        }

    @cached_property
    def extents(self) -> Integers:
        """For each block, the least shape that it could have."""
        firsts = self.fields["block_rows"][:-1]
        last = (np.maximum.reduceat(np.append(own, 0), firsts) * (self.rows > 0) for own in (self.left, self.right))
        return np.column_stack([self.strides, *(own.astype(np.int64) + 1 for own in last)])


@frozen(eq=False)
class Refinement:
    """Splits each label of one sort into subsymbols, which proofs do not show and sums go over.

    Attributes:
        widths: how many subsymbols each label has; by default one.
        factors: for some fixed inputs, by name: for each fact, an array that multiplies its weight. The axes go over
            the subsymbols of the conclusion (one, if it has none), and then those of up to two premises, in the
            order of the rule. With `packed`, an array of the facts' numbers among those blocks.
    """

    sort: Labels
    widths: Mapping[Hashable, int]
    factors: Mapping[str, Mapping[Any, ArrayLike] | Integers]
    packed: Blocks | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not all(1 <= width <= MOST_SUBSYMBOLS for width in self.widths.values()):
            raise InputError(f"a label has between 1 and {MOST_SUBSYMBOLS} subsymbols")
