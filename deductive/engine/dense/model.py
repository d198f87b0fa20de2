"""A plan with its fixed inputs in one semiring: all that is shared by the problems that it runs on."""

from collections.abc import Hashable, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from deductive.engine.backend.encodings import Encoding
from deductive.engine.dense.axioms import Axioms
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.kernel.axioms import GRAIN
from deductive.engine.dense.merit import Merit
from deductive.engine.dense.source import kernel_source
from deductive.engine.dense.tables import Entries, LabelTables
from deductive.engine.dense.weights import WeightedTables
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.arithmetic import Arithmetic
from deductive.engine.jit.cache import EntryPoint, load_kernel
from deductive.engine.jit.header import Memory
from deductive.engine.plan.layouts import LANE
from deductive.engine.plan.plan import Plan
from deductive.engine.plan.steps import NO_SLOT, Step
from deductive.engine.reference.graph import InterpretedGraph
from deductive.engine.reference.interpreter import interpret
from deductive.logic.linear import Linear
from deductive.logic.rules import Relation
from deductive.logic.sorts import Sort
from deductive.semirings import VITERBI, Semiring, is_builtin

MIXED, PIECE = -1, -2


class DenseModel:
    def __init__(self, plan: Plan, inputs: Problem, semiring: Semiring[Any]) -> None:
        self.plan, self.semiring, self.inputs = plan, semiring, inputs
        program = plan.program
        fixed_rules = [k for k, rule in enumerate(program.rules) if rule.head.relation in program.static]
        self.fixed = interpret(program, inputs, semiring, fixed_rules)
        self.tables = LabelTables(plan, inputs, list(self.fixed.values), None if is_builtin(semiring) else semiring)
        self.weighted = WeightedTables(self.tables, semiring, self.fixed.values)
        self.axioms = Axioms(self.tables, semiring)
        self.blueprints: dict[Any, Memory] = {}
        self._memories: dict[Encoding, Memory] = {}
        self.field_forms = cache(self._field_forms)
        self._geometry = lru_cache(maxsize=512)(lambda sizes: Geometry(self.tables, dict(sizes)))

    @cached_property
    def merit(self) -> Merit:
        return Merit(self.tables, self.inputs)

    @cached_property
    def plain_rules(self) -> Integers:
        """The rule of each way; PIECE for a temporary; or MIXED, if the premises are not the rule's items in order."""
        steps, rules = self.plan.steps, []
        slots: dict[Relation, list[int]] = {}
        for step, entries in zip(steps, self.tables.entries, strict=True):
            own = slots[step.head.relation] = [
                each
                for slot, atom in step.operands
                for each in (slots[atom.relation] if slot == NO_SLOT else [slot] * atom.relation.is_declared)
            ]
            is_plain = own == sorted(own) and not entries.fixed_items
            rules.append(MIXED if not is_plain else step.rule if step.head.relation.is_declared else PIECE)
        # The last is for facts, whose way is -1.
        return np.append(np.array(rules)[self.weighted.hyperedge_steps], PIECE)

    @cached_property
    def hyperedge_outlines(self) -> dict[object, tuple[int, tuple[Hashable, ...]]]:
        """For each way that is no piece, `plain_rules` and the labels of its head."""
        heads = np.concatenate([entries.rows[:, 0] for entries in self.tables.entries])
        pairs = zip(self.plain_rules.tolist(), map(self.tables.row_labels.__getitem__, heads.tolist()), strict=False)
        return {hyperedge: pair for hyperedge, pair in enumerate(pairs) if pair[0] != PIECE}

    @cached_property
    def hyperedge_ends(self) -> list[int]:
        """For each way, one more than the number of its operands; negated if it has static items too."""
        pairs = zip(self.plan.steps, self.tables.entries, strict=True)
        ends = np.array([(len(step.operands) + 1) * (-1 if entries.fixed_items else 1) for step, entries in pairs])
        found: list[int] = ends[self.weighted.hyperedge_steps].tolist()
        return found

    def entry_of(self, hyperedge: int) -> tuple[Step, Entries, int]:
        step = self.weighted.hyperedge_steps.item(hyperedge)
        return self.plan.steps[step], self.tables.entries[step], hyperedge - self.weighted.step_starts.item(step)

    @cached_property
    def fixed_graph(self) -> InterpretedGraph:
        return InterpretedGraph(self.plan.program, self.inputs, self.fixed)

    def _field_forms(self, relation: Relation) -> tuple[Integers, Integers, Integers] | None:
        """How a node's row and place give the fields of its item or fact; None if they may not, or not in order.

        By row: which form it has, or -1, and its labels and constants. By form and field: the coefficients of the
        slab's coordinates and the lane.
        """
        plan, arity = self.plan, len(relation.sorts)
        holders = [(a.relation, a.source.labels, a.label_names) for a in plan.axioms if a.source.relation is relation]
        if relation in plan.store_of:
            holders = [
                (
                    relation,
                    tuple(map(Linear.of, relation.field_names))[: len(relation.label_fields)],
                    relation.field_names,
                )
            ]
        elif any(slot == NO_SLOT for step in plan.steps for slot, _ in step.operands):
            return None
        width = max(len(store.layout.slab) for store in plan.stores)
        kinds, labels = np.full(self.tables.row_count, -1), np.zeros((self.tables.row_count, arity), np.int64)
        forms = np.zeros((len(holders), arity, width + 1), np.int64)
        for kind, (holder, written, kept) in enumerate(holders):
            rows, store = self.tables.rows[holder], plan.store_of[holder]
            own = slice(rows.first, rows.first + len(rows))
            kinds[own] = kind
            for field, label in zip(relation.label_fields, written, strict=True):
                if label.variable not in kept:
                    return None
                labels[own, field] = rows.labels[:, kept.index(str(label.variable))]
            for field, position in zip(relation.position_fields, store.positions, strict=True):
                labels[own, field], forms[kind, field, -1] = position.constant, position.coefficient(LANE)
                forms[kind, field, : len(store.layout.slab)] = [*map(position.coefficient, store.layout.slab_names)]
        return (kinds, labels, forms) if holders else None

    def memory(self, encoding: Encoding) -> Memory:
        """With every field that depends on neither the problems nor their size."""
        if encoding not in self._memories:
            with np.errstate(over="ignore"):
                memory = self.weighted.memory(encoding)
                memory.set(**self.axioms.table_fields(encoding))
            if self.semiring is VITERBI:
                logs = np.concatenate([self.weighted.log_weights, self.axioms.log_weights])
                rough = (logs % GRAIN).any()
                memory.set(lowest_log=logs.min(initial=0), highest_log=logs.max(initial=0), rough=rough)
            self._memories[encoding] = memory
        return self._memories[encoding]

    def geometry(self, sizes: Mapping[Sort, int]) -> Geometry:
        return self._geometry(tuple(sizes.items()))

    def kernel(self, arithmetic: Arithmetic, pruning: bool, entry: str) -> EntryPoint:
        return _kernel(self.plan, arithmetic, pruning, entry)


@lru_cache(maxsize=256)
def _kernel(plan: Plan, arithmetic: Arithmetic, pruning: bool, entry: str) -> EntryPoint:
    part = {
        "backward": "the outside values of ",
        "list_hyperedges": "the forest of ",
        "extract": "the likely hyperedges of ",
    }.get(entry, "")
    purpose = f"{part}{plan.program.name} ({arithmetic.name}{', with pruning' if pruning else ''})"
    return load_kernel(kernel_source(plan, arithmetic, pruning, entry), entry, purpose)
