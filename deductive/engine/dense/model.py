"""What all problems share on the dense back end: a plan with its fixed inputs, in one semiring."""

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

# In `plain_rules`, in place of a rule's number. MIXED: the kernel's listing of a proof does not give this hyperedge's
# premises as the rule has them. PIECE: it proves a temporary or an axiom, so it is no rule of its own.
MIXED, PIECE = -1, -2
# For the message that a kernel is being compiled, by entry point.
_PURPOSES = {
    "backward": "the outside values of ",
    "list_hyperedges": "the forest of ",
    "extract": "the likely hyperedges of ",
}


class DenseModel:
    """A plan's tables and kernels for one semiring and one set of fixed inputs.

    Attributes:
        fixed: the items that follow from the fixed inputs alone, as the interpreter proves them.
        tables: which rows exist, and which hyperedges join them.
        weighted: those hyperedges' weights, and the closures of the rules that stay within a cell.
        axioms: the tables that turn a problem's facts into rows.
        blueprints: the cache of `blueprint.blueprint`.
    """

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
        """For each hyperedge, the number of its rule, or MIXED or PIECE.

        A proof with no MIXED hyperedge can be outlined straight from the kernel's preorder listing.
        """
        steps, rules = self.plan.steps, []
        slots: dict[Relation, list[int]] = {}
        for step, entries in zip(steps, self.tables.entries, strict=True):
            # The places in the rule of the items that the step reaches, through any temporaries.
            reached = []
            for slot, atom in step.operands:
                if slot == NO_SLOT:
                    reached += slots[atom.relation]
                elif atom.relation.is_declared:
                    reached.append(slot)
            slots[step.head.relation] = reached
            if reached != sorted(reached) or entries.fixed_items:
                rules.append(MIXED)
            else:
                rules.append(step.rule if step.head.relation.is_declared else PIECE)
        # The extra last element is for axioms, whose hyperedge is -1.
        return np.append(np.array(rules)[self.weighted.hyperedge_steps], PIECE)

    @cached_property
    def hyperedge_outlines(self) -> dict[object, tuple[int, tuple[Hashable, ...]]]:
        """For each hyperedge that is no PIECE, its entry in `plain_rules` and the labels of its head."""
        heads = np.concatenate([entries.rows[:, 0] for entries in self.tables.entries])
        pairs = zip(self.plain_rules.tolist(), map(self.tables.row_labels.__getitem__, heads.tolist()), strict=False)
        return {hyperedge: pair for hyperedge, pair in enumerate(pairs) if pair[0] != PIECE}

    @cached_property
    def hyperedge_ends(self) -> list[int]:
        """For each hyperedge, one more than the number of its operands; negated if fixed items are premises too."""
        pairs = zip(self.plan.steps, self.tables.entries, strict=True)
        ends = np.array([(len(step.operands) + 1) * (-1 if entries.fixed_items else 1) for step, entries in pairs])
        by_hyperedge: list[int] = ends[self.weighted.hyperedge_steps].tolist()
        return by_hyperedge

    def entry_of(self, hyperedge: int) -> tuple[Step, Entries, int]:
        """Returns a hyperedge's step, that step's entries, and its index among them."""
        step = self.weighted.hyperedge_steps.item(hyperedge)
        return self.plan.steps[step], self.tables.entries[step], hyperedge - self.weighted.step_starts.item(step)

    @cached_property
    def fixed_graph(self) -> InterpretedGraph:
        """The hypergraph of the fixed items."""
        return InterpretedGraph(self.plan.program, self.inputs, self.fixed)

    def _field_forms(self, relation: Relation) -> tuple[Integers, Integers, Integers] | None:
        """Returns the tables that turn a place in the chart into the fields of an item or a fact of `relation`.

        They are: by row, which form applies, or -1 for a row of another relation; by row and field, the label or the
        constant term of the position; and by form and field, the coefficients of the slab's coordinates and of the
        lane.

        Returns None if the chart does not keep all those fields, or if folding may have changed the order of the facts.
        """
        plan, arity = self.plan, len(relation.sorts)
        holders = [(a.relation, a.source.labels, a.label_names) for a in plan.axioms if a.source.relation is relation]
        if relation in plan.store_of:
            variables = tuple(map(Linear.of, relation.field_names))[: len(relation.label_fields)]
            holders = [(relation, variables, relation.field_names)]
        elif any(slot == NO_SLOT for step in plan.steps for slot, _ in step.operands):
            return None
        width = max(len(store.layout.slab) for store in plan.stores)
        kinds, labels = np.full(self.tables.row_count, -1), np.zeros((self.tables.row_count, arity), np.int64)
        forms = np.zeros((len(holders), arity, width + 1), np.int64)
        for kind, (holder, written, kept) in enumerate(holders):
            rows, store = self.tables.rows[holder], plan.store_of[holder]
            span = slice(rows.first, rows.first + len(rows))
            kinds[span] = kind
            for field, label in zip(relation.label_fields, written, strict=True):
                if label.variable not in kept:
                    return None
                labels[span, field] = rows.labels[:, kept.index(str(label.variable))]
            for field, position in zip(relation.position_fields, store.positions, strict=True):
                labels[span, field], forms[kind, field, -1] = position.constant, position.coefficient(LANE)
                forms[kind, field, : len(store.layout.slab)] = [*map(position.coefficient, store.layout.slab_names)]
        return (kinds, labels, forms) if holders else None

    def memory(self, encoding: Encoding) -> Memory:
        """Returns a kernel's memory with the fields that depend on neither the problems nor their size."""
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
        """Returns the chart's shape for problems of these sizes. It is cached."""
        return self._geometry(tuple(sizes.items()))

    def kernel(self, arithmetic: Arithmetic, pruning: bool, entry: str) -> EntryPoint:
        """Returns the compiled function for an entry point that `kernel_source` describes."""
        return _kernel(self.plan, arithmetic, pruning, entry)


@lru_cache(maxsize=256)
def _kernel(plan: Plan, arithmetic: Arithmetic, pruning: bool, entry: str) -> EntryPoint:
    purpose = f"{_PURPOSES.get(entry, '')}{plan.program.name} ({arithmetic.name}{', with pruning' if pruning else ''})"
    return load_kernel(kernel_source(plan, arithmetic, pruning, entry), entry, purpose)
