"""Writes a plan as the Python source of a numba kernel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deductive.engine.dense.step_source import StepWriter, nested, store_field
from deductive.engine.jit.arithmetic import Arithmetic
from deductive.engine.jit.writing import comment
from deductive.engine.plan.plan import Plan, Store
from deductive.engine.plan.steps import Step

_IMPORTS = """\
import math

from deductive.engine.jit.compiling import helper, keep_rolled
from deductive.engine.jit.header import open_memory
from deductive.engine.dense.kernel.memory import (
    CELL_ORIGIN, HIGHEST_LEVEL, LEVEL_ORIGIN, LOWEST_LEVEL, ROWS, SLAB_ORIGIN, STORE_FIELDS,
)"""

_FORWARD_IMPORTS = """\
from deductive.engine.dense.kernel.best_proof import (
    add_edge, address_of, begin_node, node_for, plant_roots, solve_forest, survived,
)
from deductive.engine.dense.kernel.gathering import NO_OPERAND, gather, pick
from deductive.engine.dense.kernel.axioms import ONE_HOT, SOURCE_FIELDS, place_facts
from deductive.engine.dense.kernel.pruning import prune_level
from deductive.engine.dense.kernel.rows import (
    WORK_PER_CALL, apply_rules, begin_level, finish_level, is_needed, sum_products, sum_ragged,
)
from deductive.engine.dense.kernel.scaling import bound_scale, measure_level, rescaling"""

_BACKWARD_IMPORTS = """\
from deductive.engine.dense.kernel.outside import (
    count_cyclic, count_entries, count_facts, list_counts, pass_down, passes_down, pull, reverse_closure, settle_level,
)
from deductive.engine.dense.kernel.rows import WORK_PER_CALL, sum_products, sum_ragged
from deductive.engine.dense.kernel.scaling import rescaling"""

_LISTING_IMPORTS = """\
from deductive.engine.dense.kernel.best_proof import address_of, survived
from deductive.engine.dense.kernel.listing import add_hyperedge, begin_listing, key_of, list_facts
from deductive.engine.dense.kernel.scaling import rescaling"""

_EXTRACT_IMPORTS = """\
from deductive.engine.dense.kernel.extraction import REST_SHARE, keep_hyperedges, needs_another_look, next_node, plant_goal
from deductive.engine.dense.kernel.rows import WORK_PER_CALL"""


def kernel_source(plan: Plan, arithmetic: Arithmetic, pruning: bool, entry: str = "advance") -> str:
    """A module that has this function of a header, which is True when done.

    `advance` fills the chart, and for a maximum `read_back` finds its best proofs. For a sum, `backward` finds the
    outside values. `list_hyperedges` lists the ways of one item, and `extract` all the likely ones.
    """
    writer = _Writer(plan, arithmetic, pruning)
    {"backward": writer.backward, "list_hyperedges": writer.listing, "extract": writer.extract}.get(
        entry, writer.forward
    )()
    return writer.text()


class _Writer(StepWriter):
    def __init__(self, plan: Plan, arithmetic: Arithmetic, pruning: bool) -> None:
        super().__init__(plan, arithmetic)
        self._pruned = plan.cell_store if pruning else None
        self._write(comment(f"The system {plan.program.name} in {arithmetic.name} arithmetic."), _IMPORTS)

    def _each_step(self) -> Iterator[tuple[int, Step]]:
        for number, step in enumerate(self._plan.steps):
            self._write("", "", comment(step))
            yield number, step

    @contextmanager
    def _entry(self, name: str) -> Iterator[None]:
        self._write("", "")
        with self._block(f"def {name}(header)"):
            self._write(f"m = open_memory(header, 'chart', {self._arithmetic.name!r})", "m.work = 0")
            yield
            self._write("return True")

    def forward(self) -> None:
        self._write(_FORWARD_IMPORTS)
        for number, step in self._each_step():
            if not step.cyclic:
                self._prove(number)
                if self._arithmetic.scaled:
                    self._bound_scale(number)
            if self._arithmetic.reads_back:
                self._hyperedges(number, "add_edge(m, hyperedge)", "m.edges[{}] = node_for(m, {})")
        with self._entry("advance"):
            with self._block("if m.stage == 0"):
                self._write("place_facts(m)", "m.stage = 1")
            self._each_level(self._fill_level, 1)
        if self._arithmetic.reads_back:
            self._read_back()

    def backward(self) -> None:
        self._write(_BACKWARD_IMPORTS)
        for number, step in self._each_step():
            if not step.cyclic:
                self._pass_down(number)
        with self._entry("backward"):
            with self._block("if m.stage == 0"):
                self._write("list_counts(m)", "return True")
            self._each_level(self._empty_level, -1)
            self._write("count_facts(m)", "m.stage = 0")

    def listing(self) -> None:
        self._list_hyperedges(stops=False)
        with self._entry("list_hyperedges"):
            self._write("slab, row, lane = begin_listing(m)", "find_hyperedges(m, slab, row, lane)")

    def extract(self) -> None:
        self._write(_EXTRACT_IMPORTS)
        self._list_hyperedges(stops=True)
        with self._entry("extract"):
            with self._block("if m.node_count == 0"):
                self._write("plant_goal(m)")
            with self._block("while m.next_node < m.node_count and not m.overflow"):
                with self._block("if m.work > WORK_PER_CALL"):
                    self._write("return False")
                self._write("slab, row, lane = next_node(m)", "find_hyperedges(m, slab, row, lane)")
                with self._block("if needs_another_look(m)"):
                    self._write("find_hyperedges(m, slab, row, lane)")
                self._write("keep_hyperedges(m, slab)")

    def _list_hyperedges(self, stops: bool) -> None:
        self._write(_LISTING_IMPORTS)
        for number, _ in self._each_step():
            self._hyperedges(
                number, "add_hyperedge(m, hyperedge, score)", "m.found_hyperedges[{}] = key_of(m, {})", stops
            )
        self._write("", "", "@helper")
        with self._block("def find_hyperedges(m, slab, row, lane)"):
            with self._block("if m.slab_store[slab] < m.axiom_count"):
                self._write("list_facts(m, slab, row, lane)")
            self._find_hyperedges(cyclic_first=stops)

    def _steps_into(self, store: Store, cyclic: bool) -> list[int]:
        steps = enumerate(self._plan.steps)
        return [k for k, step in steps if step.head.relation in store.relations and step.cyclic == cyclic]

    def _each_level(self, visit: Callable[[Store], None], direction: int) -> None:
        """Goes through the stages and their levels, up or down, from where the last call left off."""
        for number, stage in enumerate(self._plan.stages[::direction], 1):
            with self._block(f"if m.stage == {number}"):
                lowest = nested("min", [store_field(store, "LOWEST_LEVEL") for store in stage])
                highest = nested("max", [store_field(store, "HIGHEST_LEVEL") for store in stage])
                up, down = f"{lowest} + m.levels_done, {highest} + 1", f"{highest} - m.levels_done, {lowest} - 1, -1"
                with self._block(f"for level in range({up if direction > 0 else down})"):
                    with self._block("if m.work > WORK_PER_CALL or m.unreliable"):
                        self._write("return m.unreliable != 0")
                    for store in stage[::direction]:
                        self._write(comment(", ".join(relation.name for relation in store.relations)))
                        limits = store_field(store, "LOWEST_LEVEL"), store_field(store, "HIGHEST_LEVEL")
                        with self._block("if {} <= level <= {}".format(*limits)):
                            visit(store)
                    self._write("m.levels_done += 1")
                self._write(f"m.stage, m.levels_done = {number + 1}, 0")

    def _fill_level(self, store: Store) -> None:
        steps = self._steps_into(store, cyclic=False)
        self._write(f"begin_level(m, {store.number}, level)", "start = m.top")
        if self._arithmetic.scaled:
            self._write(*(self._calls["bound_scale", k] for k in steps))
        if store is self._pruned:
            self._write("m.top = m.scratch_at")
        self._write(*(self._calls["prove", k] for k in steps))
        if store is self._pruned:
            is_root = f"level == {store_field(store, 'HIGHEST_LEVEL')}" if store.is_recursive else "False"
            self._write("m.top = start", f"prune_level(m, {store.number}, level, {is_root})")
        self._write(f"finish_level(m, {store.number}, level)")
        if self._arithmetic.scaled:
            self._write(f"measure_level(m, {store.number}, level, start)")

    def _empty_level(self, store: Store) -> None:
        self._write(f"reverse_closure(m, {store.number}, level)")
        self._write(f"settle_level(m, {store.number}, level, {'m.kept_offset' if store is self._pruned else 0})")
        self._write(*(f"count_cyclic(m, {k}, {store.number}, level)" for k in self._steps_into(store, cyclic=True)))
        self._write(*(self._calls["pass_down", k] for k in self._steps_into(store, cyclic=False)))

    def _read_back(self) -> None:
        with self._entry("read_back"):
            with self._block("if m.next_node == 0"):
                self._write("plant_roots(m)")
            with self._block("while m.next_node < m.node_count"):
                with self._block("if m.work > WORK_PER_CALL or m.overflow"):
                    self._write("return m.overflow != 0")
                self._write("slab, row, lane = begin_node(m)")
                self._find_hyperedges()
            with self._block("if not m.overflow"):
                self._write("solve_forest(m)")

    def _find_hyperedges(self, cyclic_first: bool = False) -> None:
        for store in (store for stage in self._plan.stages for store in stage):
            with self._block(f"if m.slab_store[slab] == {store.number}"):
                for cyclic in (cyclic_first, not cyclic_first):
                    calls = [self._calls["hyperedges", k] for k in self._steps_into(store, cyclic)]
                    if calls and store is self._pruned and not cyclic:
                        calls = ["if survived(m, slab, row, lane):", *(f"    {call}" for call in calls)]
                    self._write(*calls)
