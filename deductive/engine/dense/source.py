"""Writes a plan as the Python source of a numba kernel."""

from deductive.engine.dense.step_source import StepWriter, nested, store_field
from deductive.engine.kernel.arithmetic import Arithmetic
from deductive.engine.planning.plan import Plan, Store
from deductive.engine.writing import comment

_IMPORTS = """\
from deductive.engine.kernel.compiling import helper, keep_rolled
from deductive.engine.kernel.forest import (
    add_edge, address_of, begin_node, node_for, plant_roots, solve_forest, survived,
)
from deductive.engine.kernel.gathering import NO_OPERAND, gather, pick
from deductive.engine.kernel.header import open_memory
from deductive.engine.kernel.memory import (
    CELL_ORIGIN, HIGHEST_LEVEL, LEVEL_ORIGIN, LOWEST_LEVEL, ROWS, SLAB_ORIGIN, STORE_FIELDS,
)
from deductive.engine.kernel.placing import ONE_HOT, SOURCE_FIELDS, place_facts
from deductive.engine.kernel.pruning import prune_level
from deductive.engine.kernel.rows import (
    WORK_PER_CALL, apply_rules, begin_level, finish_level, is_needed, sum_products, sum_ragged,
)
from deductive.engine.kernel.scaling import foresee, measure_level, rescaling
"""


def kernel_source(plan: Plan, arithmetic: Arithmetic, pruning: bool) -> str:
    """A module with `advance(header)` and, for a maximum, `read_back(header)`. Each is True when done."""
    return _Writer(plan, arithmetic, pruning).module()


class _Writer(StepWriter):
    def __init__(self, plan: Plan, arithmetic: Arithmetic, pruning: bool) -> None:
        super().__init__(plan, arithmetic)
        self._pruned = plan.cell_store if pruning else None

    def module(self) -> str:
        self._write(comment(f"The system {self._plan.program.name} in {self._arithmetic.name} arithmetic."))
        self._write(_IMPORTS.rstrip())
        for number in range(len(self._plan.steps)):
            self._step(number)
        self._advance()
        if self._arithmetic.reads_back:
            self._read_back()
        return self.text()

    def _steps_into(self, store: Store, cyclic: bool) -> list[int]:
        steps = enumerate(self._plan.steps)
        return [k for k, step in steps if step.head.relation in store.relations and step.cyclic == cyclic]

    def _advance(self) -> None:
        self._write("")
        with self._block("def advance(header)"):
            self._write(f"m = open_memory(header, 'chart', {self._arithmetic.name!r})", "m.work = 0")
            with self._block("if m.stage == 0"):
                self._write("place_facts(m)", "m.stage = 1")
            for number, stage in enumerate(self._plan.stages, 1):
                with self._block(f"if m.stage == {number}"):
                    lowest = nested("min", [store_field(store, "LOWEST_LEVEL") for store in stage])
                    highest = nested("max", [store_field(store, "HIGHEST_LEVEL") for store in stage])
                    with self._block(f"for level in range({lowest} + m.levels_done, {highest} + 1)"):
                        with self._block("if m.work > WORK_PER_CALL or m.unreliable"):
                            self._write("return m.unreliable != 0")
                        for store in stage:
                            self._fill_level(store)
                        self._write("m.levels_done += 1")
                    self._write(f"m.stage, m.levels_done = {number + 1}, 0")
            self._write("return True")

    def _fill_level(self, store: Store) -> None:
        steps, highest = self._steps_into(store, cyclic=False), store_field(store, "HIGHEST_LEVEL")
        self._write(comment(", ".join(relation.name for relation in store.relations)))
        with self._block(f"if {store_field(store, 'LOWEST_LEVEL')} <= level <= {highest}"):
            self._write(f"begin_level(m, {store.number}, level)", "start = m.top")
            if self._arithmetic.scaled:
                self._write(*(self._calls["foresee", k] for k in steps))
            if store is self._pruned:
                self._write("m.top = m.scratch_at")
            self._write(*(self._calls["prove", k] for k in steps))
            if store is self._pruned:
                is_root = f"level == {highest}" if store.is_recursive else "False"
                self._write("m.top = start", f"prune_level(m, {store.number}, level, {is_root})")
            self._write(f"finish_level(m, {store.number}, level)")
            if self._arithmetic.scaled:
                self._write(f"measure_level(m, {store.number}, level, start)")

    def _read_back(self) -> None:
        self._write("", "")
        with self._block("def read_back(header)"):
            self._write(f"m = open_memory(header, 'chart', {self._arithmetic.name!r})", "m.work = 0")
            with self._block("if m.next_node == 0"):
                self._write("plant_roots(m)")
            with self._block("while m.next_node < m.node_count"):
                with self._block("if m.work > WORK_PER_CALL or m.overflow"):
                    self._write("return m.overflow != 0")
                self._write("slab, row, lane = begin_node(m)")
                for store in (store for stage in self._plan.stages for store in stage):
                    with self._block(f"if m.slab_store[slab] == {store.number}"):
                        for cyclic in (False, True):
                            calls = [self._calls["ways", k] for k in self._steps_into(store, cyclic)]
                            if calls and store is self._pruned and not cyclic:
                                calls = ["if survived(m, slab, row, lane):", *(f"    {call}" for call in calls)]
                            self._write(*calls)
            with self._block("if not m.overflow"):
                self._write("solve_forest(m)")
            self._write("return True")
