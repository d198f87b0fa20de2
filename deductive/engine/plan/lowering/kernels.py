"""Lowers a plan to whole kernels: the steps' functions, and the entry functions that call them in order.

An entry function returns after a bounded amount of work, so that Ctrl-C is heard. The memory notes where it stopped.
"""

from collections.abc import Callable

from deductive.engine.plan.lowering.passes import ITEM, StepPasses
from deductive.engine.plan.lowering.tree import (
    Assign,
    Block,
    Comment,
    EntryFunction,
    Function,
    If,
    Kernel,
    Range,
    Return,
    RunStep,
    Update,
    Variable,
    While,
    apply,
    call,
    m,
    store_field,
    v,
)
from deductive.engine.plan.plan import Plan, Store

_ITEM = tuple(map(Variable, ITEM))
_TIME_IS_UP = m.work > v.WORK_PER_CALL


class Lowering:
    """The kernels of a plan.

    Args:
        scaled: whether each level's values are stored without a power of two.
        pruning: whether the system's cells are pruned.
    """

    def __init__(self, plan: Plan, *, scaled: bool, pruning: bool) -> None:
        self._plan, self._scaled = plan, scaled
        self._pruned = plan.cell_store if pruning else None
        self._steps = [(step, StepPasses(plan, number, scaled)) for number, step in enumerate(plan.steps)]

    def forward(self, reads_back: bool) -> Kernel:
        """`advance` fills the chart. If asked for, `read_back` then finds its best proofs."""
        kernel: Kernel = []
        for step, passes in self._steps:
            kernel.append(Comment(str(step)))
            if not step.cyclic:
                kernel.append(passes.forward())
                if self._scaled:
                    kernel.append(passes.scale())
            if reads_back:
                kernel.append(passes.best_hyperedges())
        begin = If(apply("==", m.stage, 0), [call("place_facts"), Assign(m.stage, 1)])
        kernel.append(EntryFunction("advance", [begin, *self._each_level(self._forward_level, 1)]))
        if reads_back:
            kernel.append(self._read_back())
        return kernel

    def backward(self) -> Kernel:
        """`backward` finds the outside values of a chart of sums. Once it has, it lists the items' expected counts."""
        kernel: Kernel = []
        for step, passes in self._steps:
            kernel.append(Comment(str(step)))
            if not step.cyclic:
                kernel.append(passes.backward())
        body: Block = [
            If(apply("==", m.stage, 0), [call("list_counts"), Return(True)]),
            *self._each_level(self._backward_level, -1),
            call("count_facts"),
            Assign(m.stage, 0),
        ]
        return [*kernel, EntryFunction("backward", body)]

    def listing(self) -> Kernel:
        """`list_hyperedges` lists the hyperedges of one item."""
        body: Block = [Assign(_ITEM, call("begin_listing")), call("find_hyperedges", *_ITEM)]
        return [*self._listing_functions(likely_only=False), EntryFunction("list_hyperedges", body)]

    def extraction(self) -> Kernel:
        """`extract` takes the likely hyperedges of a chart of sums as a forest, from the goal down."""
        find = call("find_hyperedges", *_ITEM)
        visit: Block = [
            If(_TIME_IS_UP, [Return(False)]),
            Assign(_ITEM, call("next_node")),
            find,
            If(call("needs_another_look"), [find]),
            call("keep_hyperedges", v.slab),
        ]
        body: Block = [
            If(apply("==", m.node_count, 0), [call("plant_goal")]),
            While(apply("and", m.next_node < m.node_count, apply("not", m.overflow)), visit),
        ]
        return [*self._listing_functions(likely_only=True), EntryFunction("extract", body)]

    def _each_level(self, visit: Callable[[Store], Block], direction: int) -> Block:
        """Visits each store at each level of each stage, forwards (1) or backwards (-1), from where it last stopped."""
        stop = If(apply("or", _TIME_IS_UP, m.unreliable), [Return(apply("!=", m.unreliable, 0))])
        block: Block = []
        for number, stage in enumerate(self._plan.stages[::direction], 1):
            body: Block = [stop]
            for store in stage[::direction]:
                names = ", ".join(relation.name for relation in store.relations)
                has_level = apply(
                    "<=", store_field(store, "LOWEST_LEVEL"), v.level, store_field(store, "HIGHEST_LEVEL")
                )
                body += [Comment(names), If(has_level, visit(store))]
            body.append(Update(m.levels_done, "+", 1))
            lowest = apply("min", *(store_field(store, "LOWEST_LEVEL") for store in stage))
            highest = apply("max", *(store_field(store, "HIGHEST_LEVEL") for store in stage))
            if direction > 0:
                levels = Range(v.level, lowest + m.levels_done, highest + 1, body)
            else:
                levels = Range(v.level, highest - m.levels_done, lowest - 1, body, step=-1)
            block.append(If(apply("==", m.stage, number), [levels, Assign((m.stage, m.levels_done), (number + 1, 0))]))
        return block

    def _forward_level(self, store: Store) -> Block:
        steps = self._steps_into(store, cyclic=False)
        block: Block = [call("begin_level", store.number, v.level), Assign(v.start, m.top)]
        if self._scaled:
            block += [RunStep("bound_scale", step) for step in steps]
        prove = [RunStep("prove", step) for step in steps]
        if store is self._pruned:
            # The level is proved in scratch memory, and only the items that survive are copied to the chart.
            is_root = apply("==", v.level, store_field(store, "HIGHEST_LEVEL")) if store.is_recursive else False
            block += [Assign(m.top, m.scratch_at), *prove, Assign(m.top, v.start)]
            block.append(call("prune_level", store.number, v.level, is_root))
        else:
            block += prove
        block.append(call("finish_level", store.number, v.level))
        if self._scaled:
            block.append(call("measure_level", store.number, v.level, v.start))
        return block

    def _backward_level(self, store: Store) -> Block:
        return [
            call("reverse_closure", store.number, v.level),
            call("settle_level", store.number, v.level, m.kept_offset if store is self._pruned else 0),
            *(call("count_cyclic", step, store.number, v.level) for step in self._steps_into(store, cyclic=True)),
            *(RunStep("pass_down", step) for step in self._steps_into(store, cyclic=False)),
        ]

    def _read_back(self) -> EntryFunction:
        visit: Block = [
            If(apply("or", _TIME_IS_UP, m.overflow), [Return(apply("!=", m.overflow, 0))]),
            Assign(_ITEM, call("begin_node")),
            *self._find_hyperedges(cyclic_first=False),
        ]
        body: Block = [
            If(apply("==", m.next_node, 0), [call("plant_roots")]),
            While(m.next_node < m.node_count, visit),
            If(apply("not", m.overflow), [call("solve_forest")]),
        ]
        return EntryFunction("read_back", body)

    def _listing_functions(self, likely_only: bool) -> Kernel:
        kernel: Kernel = []
        for step, passes in self._steps:
            kernel += [Comment(str(step)), passes.listing(likely_only)]
        facts = If(m.slab_store[v.slab] < m.axiom_count, [call("list_facts", *_ITEM)])
        return [*kernel, Function("find_hyperedges", ITEM, [facts, *self._find_hyperedges(cyclic_first=likely_only)])]

    def _find_hyperedges(self, cyclic_first: bool) -> Block:
        """Runs the steps that can prove the item at hand. One that was pruned has only hyperedges within its cell."""
        block: Block = []
        for stage in self._plan.stages:
            for store in stage:
                cyclic: Block = [RunStep("hyperedges", step) for step in self._steps_into(store, cyclic=True)]
                acyclic: Block = [RunStep("hyperedges", step) for step in self._steps_into(store, cyclic=False)]
                if acyclic and store is self._pruned:
                    acyclic = [If(call("survived", *_ITEM), acyclic)]
                steps = cyclic + acyclic if cyclic_first else acyclic + cyclic
                block.append(If(apply("==", m.slab_store[v.slab], store.number), steps))
        return block

    def _steps_into(self, store: Store, cyclic: bool) -> list[int]:
        steps = enumerate(self._plan.steps)
        return [number for number, step in steps if step.head.relation in store.relations and step.cyclic == cyclic]
