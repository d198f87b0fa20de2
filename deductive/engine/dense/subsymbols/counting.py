"""The E step of training: expected counts of subsymbols' rules, over proofs whose unsplit labels are given."""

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
    """The result of an E step.

    Attributes:
        log_total: the log likelihood of the proofs, each summed over its subsymbols.
        counts: the expected count of each factor, laid out as the factors are.
        merge_losses: at the first of each pair of subsymbols, what the log total would lose if the two were one.
    """

    log_total: float
    counts: NDArray[np.float32]
    merge_losses: Floats


class Proofs:
    """Many proofs, such as a treebank's trees, laid out as forests for the block kernel."""

    def __init__(self, firsts: Integers, labels: Integers, blocks: Integers, premises: Integers) -> None:
        """Lays out the proofs. Each one's nodes must lie together, each before its premises.

        Args:
            firsts: each proof's first node, and then the number of nodes.
            labels: each node's label.
            blocks: the block of each node's rule.
            premises: each node's two premises, with NO_NODE for any that it lacks.
        """
        count, self._longest = len(labels), int(np.diff(firsts).max())
        sides = np.full((blocks.max() + 1, 2), NO_NODE)
        sides[blocks] = np.where(premises == NO_NODE, NO_NODE, [0, 1])
        self._shards = [shard for shard in np.array_split(np.arange(len(firsts) - 1), SHARDS) if len(shard)]
        self._firsts, self._memory = firsts, Memory(BLOCKS)
        self._memory.set(task=COUNT, arity=2, node_label=labels, node_order=np.arange(count))
        self._memory.set(first_edge=np.arange(count + 1), edge_share=np.ones(count))
        self._memory.set(edge_fields=np.column_stack([blocks, blocks, premises]))
        self._memory.set(hyperedge_block=np.arange(len(sides)), hyperedge_left=sides[:, 0], hyperedge_right=sides[:, 1])
        names = "node_exponent node_scale alive live live_end edge_factor edge_exponent edge_probability edge_score"
        self._memory.set(**{name: np.zeros(count, BLOCKS.arrays[name]) for name in names.split()})
        self._counts: list[NDArray[np.float32]] = []

    def expect(self, widths: Integers, blocks: Blocks, pool: Executor, kin_shares: Floats | None = None) -> Expected:
        """Runs an E step on the threads of `pool`.

        Args:
            widths: how many subsymbols each label has.
            blocks: the rules' factors. Their strides must be whole vectors.
            pool: runs the shards.
            kin_shares: each subsymbol's share of its pair's frequency. Only with these are merge losses found.
        """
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
        for other in others:
            total += other
        losses = np.sum([shard.array("merge_loss") for shard in done], axis=0)
        return Expected(sum(shard.real("log_total") for shard in done), total * blocks.factors, losses)
