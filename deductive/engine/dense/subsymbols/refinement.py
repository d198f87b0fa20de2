"""`Refinement`, with which a user splits a solver's labels into subsymbols, and the packed form of its factors."""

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
    """Returns the compiled kernel of kernel/blocks.py, which is the same for all rules."""
    return load_kernel(_SOURCE, "refine", "subsymbols")


def padded(widths: Any) -> Any:
    """Rounds numbers of subsymbols up to whole machine vectors."""
    return -(-widths // PLAIN32.width) * PLAIN32.width


@frozen(eq=False, slots=False)
class Blocks:
    """Sparse arrays of factors, by the subsymbols of a head and two premises, laid end to end.

    A block is stored as rows, which run along its first axis: one for each pair of premises' subsymbols that it has.

    Attributes:
        strides: for each block, how many numbers each of its rows takes.
        rows: for each block, how many rows it has.
        left, right: for each row, its index on the second axis and on the third.
        factors: all the rows, and then one vector of zeros, since the kernel loads whole vectors.
    """

    strides: Integers
    rows: Integers
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    factors: NDArray[np.float32]

    @staticmethod
    def of(arrays: Sequence[NDArray[Any]]) -> Blocks:
        """Packs arrays of three axes, leaving out the rows that are all zero."""
        used = [np.nonzero(array.any(axis=0)) for array in arrays]
        factors = [array[:, left, right].T.ravel() for array, (left, right) in zip(arrays, used, strict=True)]
        left, right = (np.concatenate([[], *(indices[side] for indices in used)]).astype(np.uint8) for side in (0, 1))
        sizes = np.array([(len(array), len(indices[0])) for array, indices in zip(arrays, used, strict=True)], np.int64)
        strides, rows = sizes.reshape(-1, 2).T
        return Blocks.packed(strides, rows, left, right, np.concatenate([[], *factors]))

    @staticmethod
    def packed(
        strides: Integers, rows: Integers, left: NDArray[np.uint8], right: NDArray[np.uint8], factors: Any
    ) -> Blocks:
        """Makes blocks from rows that are already end to end, adding the zeros after them."""
        return Blocks(strides, rows, left, right, np.concatenate([factors, np.zeros(PLAIN32.width)], dtype=np.float32))

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The fields of the block kernel's memory that hold these blocks."""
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
        """For each block, the least shape that holds all its rows."""
        firsts = self.fields["block_rows"][:-1]
        extents = [self.strides]
        for indices in (self.left, self.right):
            largest = np.maximum.reduceat(np.append(indices, 0), firsts).astype(np.int64)
            extents.append(np.where(self.rows > 0, largest, 0) + 1)
        return np.column_stack(extents)


@frozen(eq=False)
class Refinement:
    """A split of each label of one sort into subsymbols, which are summed over and which proofs do not show.

    Pass a list of them to `Solver` as `refinements`. Under coarse-to-fine, each prunes the forest for the next.

    Args:
        sort: the sort whose labels are split.
        widths: how many subsymbols each label has. A label that is left out has one.
        factors: for some fixed inputs, by name, a mapping from each fact to an array that multiplies its weight. The
            array's first axis goes over the subsymbols of the conclusion, and has length one if that has none. Further
            axes go over those of up to two premises, in the order of the rule.
        packed: all those arrays, already packed. Each value of `factors` is then an array that gives the number of each
            fact's block.

    Raises:
        InputError: if a label has fewer than 1 or more than 256 subsymbols.
    """

    sort: Labels
    widths: Mapping[Hashable, int]
    factors: Mapping[str, Mapping[Any, ArrayLike] | Integers]
    packed: Blocks | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not all(1 <= width <= MOST_SUBSYMBOLS for width in self.widths.values()):
            raise InputError(f"a label has between 1 and {MOST_SUBSYMBOLS} subsymbols")
