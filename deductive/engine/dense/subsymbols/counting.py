"""Expected counts of subsymbols' rules over many proofs that are given whole: the E step of training."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deductive.engine.dense.kernel.blocks import BLOCKS, COUNT
from deductive.engine.dense.kernel.packed import NO_NODE
from deductive.engine.dense.subsymbols.refinement import Blocks, block_kernel, padded
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.jit.arenas import aligned_zeros
from deductive.engine.jit.header import Memory

# The sums are taken in so many parts, whatever the number of threads, so that their rounding is always the same.
SHARDS = 4


class Expected(NamedTuple):
    """Attributes:
    counts: laid out as the factors are.
    merge_losses: at the first of each pair of subsymbols, what the log total would lose if the two were one.
    """

    log_total: float
    counts: NDArray[np.float32]
    merge_losses: Floats


class Proofs:
    """Each proof's nodes lie together, each before its premises. A node has a label, a block and up to two premises."""

    def __init__(self, firsts: Integers, labels: Integers, blocks: Integers, premises: Integers) -> None:
        """`firsts` has where each proof begins, and where the last ends."""
        count, self._longest = len(labels), int(np.diff(firsts).max())
        sides = np.full((blocks.max() + 1, 2), NO_NODE)
        sides[blocks] = np.where(premises == NO_NODE, NO_NODE, [0, 1])
        self._shards = [own for own in np.array_split(np.arange(len(firsts) - 1), SHARDS) if len(own)]
        self._firsts, self._memory = firsts, Memory(BLOCKS)
        self._memory.set(task=COUNT, arity=2, node_label=labels, node_order=np.arange(count))
        self._memory.set(first_edge=np.arange(count + 1), edge_share=np.ones(count))
        self._memory.set(edge_fields=np.column_stack([blocks, blocks, premises]))
        self._memory.set(hyperedge_block=np.arange(len(sides)), hyperedge_left=sides[:, 0], hyperedge_right=sides[:, 1])
        names = "node_exponent node_scale alive live live_end edge_factor edge_exponent edge_probability edge_score"
        self._memory.set(**{name: np.zeros(count, BLOCKS.arrays[name]) for name in names.split()})
        self._counts: list[NDArray[np.float32]] = []

    def expect(self, widths: Integers, blocks: Blocks, pool: Executor, kin_shares: Floats | None = None) -> Expected:
        """The blocks' strides must be whole vectors. With each subsymbol's share of its pair, it weighs merges too."""
        stride, kernel = int(padded(widths.max())), block_kernel()
        if not self._counts or len(self._counts[0]) != len(blocks.factors):
            self._counts = [aligned_zeros((len(blocks.factors),)) for _ in self._shards]
        shared = self._memory.copy()
        shared.set(**blocks.fields, label_first=np.append(0, widths.cumsum()), stride=stride)
        if kin_shares is not None:
            shared.set(merging=True, kin_share=kin_shares)

        def count(proofs: Integers, counts: Any) -> Memory:
            memory, vectors = shared.copy(), aligned_zeros((2, (self._longest + 1) * stride))
            counts.fill(0)
            memory.set(forest_first=self._firsts[proofs[0] :], forest_count=len(proofs), counts=counts)
            memory.set(inside=vectors[0], outside=vectors[1], merge_loss=np.zeros(widths.sum()))
            kernel(memory.header)
            return memory

        done: Sequence[Memory] = [*pool.map(count, self._shards, self._counts)]
        total, *others = self._counts
        for own in others:
            total += own
        losses = np.sum([own.array("merge_loss") for own in done], axis=0)
        return Expected(sum(own.real("log_total") for own in done), total * blocks.factors, losses)
