"""Extracts one problem's forest from a batch's chart, and weighs it under each refinement in turn."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from deductive.engine.dense.kernel.blocks import BLOCKS, DECODE, REFINE, WEIGH_PROOF
from deductive.engine.dense.kernel.memory import CHART
from deductive.engine.dense.kernel.packed import CHILDREN, FOREST_ARRAYS
from deductive.engine.dense.run import Run
from deductive.engine.dense.subsymbols.binding import Binding
from deductive.engine.dense.subsymbols.refinement import block_kernel
from deductive.engine.jit.arenas import arena_for
from deductive.engine.jit.header import Memory
from deductive.errors import LimitError

# The room for edges at first, and how many edges there is room for with each node.
FIRST_CAPACITY, EDGES_PER_NODE = 1 << 16, 8


def _with_length(length: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), length)


class RefinedForest:
    """The memory in which the forests of a batch are extracted and weighed. It holds one problem's at a time.

    Attributes:
        last: the block kernel's memory for the last refinement, which has the final vectors and scores.
        node_count, edge_count: the size of the current forest.
    """

    def __init__(self, binding: Binding, run: Run, least_probability: float, stack: ExitStack) -> None:
        self.binding, self._run, self._least, self._kernel = binding, run, least_probability, block_kernel()
        self._room = stack.enter_context(ExitStack())
        self._make_room(min(FIRST_CAPACITY, run.batch.problems[0].max_items + EDGES_PER_NODE))

    def _make_room(self, capacity: int) -> None:
        """Lays out the arrays for a forest of `capacity` edges.

        A proof is weighed as a copy after the forest, so there is room for twice the nodes.
        """
        binding, run, arity = self.binding, self._run, self._run.model.weighted.arity
        self._capacity, self._proof_room = capacity, capacity // EDGES_PER_NODE
        nodes, edges = 2 * self._proof_room + 2, capacity + self._proof_room + 1
        slab_ranks, buckets = binding.slab_ranks(run.geometry)
        extracting, weighing = Memory(CHART), Memory(BLOCKS)
        by_node, by_edge = (partial(_with_length, size) for size in (nodes, edges))
        extracting.reserve(
            by_node("node_label node_order first_edge node_key node_address node_probability node_log next_waiting")
            | by_edge("edge_share found_scores")
            | {"edge_fields": edges * (CHILDREN + arity), "found_hyperedges": edges * (arity + 1)}
            | {"buckets": buckets, "node_at": run.memory.integer("top")}
        )
        weighing.reserve(
            by_node("node_exponent node_scale alive live_end node_score best_edge proof")
            | by_edge("live edge_factor edge_exponent edge_probability edge_score")
            | {"inside": nodes * binding.stride, "outside": nodes * binding.stride, "pending": nodes * arity}
        )
        self._room.close()
        arena = self._room.enter_context(arena_for(extracting.size + weighing.size, run.batch.lasting, True))
        self._extracting, weighing = extracting.placed(arena), weighing.placed(arena[extracting.size :])
        self._extracting.include(run.memory)
        self._extracting.set(
            slab_rank=slab_ranks, row_rank=binding.row_ranks, hyperedge_operands=binding.hyperedge_operands
        )
        self._extracting.set(heaviest_hyperedges=binding.heaviest_hyperedges)
        self._extracting.set(
            bucket_count=buckets, capacity=capacity, node_capacity=self._proof_room, least_probability=self._least
        )
        weighing.set(proof_room=self._proof_room, **{name: self._extracting.array(name) for name in FOREST_ARRAYS})
        self._passes = [weighing.copy() for _ in binding.passes]
        self.last = self._passes[-1]
        for memory, fixed in zip(self._passes, binding.passes, strict=True):
            memory.include(fixed)
            memory.set(is_first=memory is self._passes[0], least_probability=0 if memory is self.last else self._least)

    def array(self, name: str) -> Any:
        """Returns an array of the block kernel's memory, or else of extraction's."""
        return (self.last if name in BLOCKS.arrays else self._extracting).array(name)

    def take(self, problem: int, goal: int) -> float:
        """Extracts and weighs a problem's forest, below the key `goal`. Returns log(refined total / coarse total)."""
        while True:
            self._extracting.set(problem=problem, wanted=goal, node_count=0)
            self._run.finish("extract", self._extracting)
            if not self._extracting.integer("overflow"):
                break
            if self._capacity >= (most := self._run.batch.problems[problem].max_items):
                raise LimitError(
                    f"the forest has more than {most:,} hyperedges: "
                    "use coarse-to-fine, or raise max_items (--max-items)"
                )
            self._make_room(min(4 * self._capacity, most))
        self.node_count, self.edge_count = (
            self._extracting.integer("node_count"),
            self._extracting.integer("edge_count"),
        )
        for memory in self._passes:
            memory.set(task=REFINE, node_count=self.node_count)
            self._kernel(memory.header)
            if memory.real("log_total") == -np.inf:
                break
        return memory.real("log_total")

    def decode(self) -> tuple[float, Any, Any]:
        """Finds the proof whose rules' posterior probabilities have the greatest product (max-rule decoding).

        Returns its log weight as `weigh` would, and its edges and nodes in preorder.
        """
        self.last.set(task=DECODE)
        self._kernel(self.last.header)
        size, proof = self._checked(self.last.integer("proof_size")), self.array("proof")
        return self.last.real("log_total"), proof[:size], proof[self._proof_room :][:size]

    def weigh(self, edges: Sequence[int], nodes: Sequence[int]) -> float:
        """Returns the log of a proof's weight, summed over its subsymbols, divided by the coarse total.

        The proof is given as its edges and their nodes, in preorder.
        """
        size, proof = self._checked(len(edges)), self.array("proof")
        proof[:size], proof[self._proof_room :][:size] = edges, nodes
        self.last.set(task=WEIGH_PROOF, proof_size=size)
        self._kernel(self.last.header)
        return self.last.real("log_total")

    def _checked(self, size: int) -> int:
        if size >= self._proof_room:
            raise LimitError(f"with subsymbols, this proof may have at most {self._proof_room:,} steps")
        return size
