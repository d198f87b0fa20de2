"""What the agenda's searches share: a system's joins, its fixed inputs and its semiring, laid out for the kernel."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from deductive.engine.agenda.kernel.queue import EAGER, FACT, LOOKED_UP, ORDERED, UNWEIGHTED, WAITS
from deductive.engine.agenda.kernel.records import AGENDA, KEY
from deductive.engine.agenda.source import SUMS_SOURCE, Source, search_source
from deductive.engine.agenda.weights import Given
from deductive.engine.inputs.columns import Index as RowIndex
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.problem import Problem, label_sorts
from deductive.engine.jit.cache import EntryPoint, load_kernel
from deductive.engine.jit.header import Memory
from deductive.engine.jit.scalars import HASH_FACTOR
from deductive.engine.jit.user_functions import CompiledSemiring, NotCompiled, compiled_field, compiled_semiring
from deductive.engine.plan.joins import JoinIndex, Joins
from deductive.engine.plan.order import Order, find_order
from deductive.engine.plan.schedule import NoOrder, candidate_levels
from deductive.logic.functions import Constructor
from deductive.logic.rules import Relation
from deductive.logic.sorts import Labels, Sort
from deductive.semirings import Semiring, is_builtin


def sorts_of(tag: Relation | Constructor) -> Sequence[Sort]:
    """Returns the sorts of a relation's fields, or of a constructor's parts."""
    return tag.sorts if isinstance(tag, Relation) else tag.parts


class AgendaModel:
    """A system prepared for the agenda, once for all problems.

    Attributes:
        tags: the number of each relation and constructor that has records.
        mask_tag: one more tag, for the records that list the items which a problem's mask allows.
        varying: the inputs that each problem gives.
        given: the facts of each fixed input that a join looks up; under None, the weights of the clauses.
        first_nodes: the node at which each entry of `given` begins.
        first_record: the first node after all those.
        stride: how many integers a record takes.
        hyperedge_length: how many integers the longest hyperedge takes: its clause and its premises.
        memory: the fields of the kernel's memory that are the same for all problems.
        blueprints: a cache of the layouts of a search's memory, by their sizes.
        fixed_terms: a cache of the nested terms among the fixed inputs' labels, by constructor.
    """

    def __init__(self, joins: Joins, inputs: Problem, semiring: Semiring[Any]) -> None:
        self.joins, self.program, self.inputs, self.semiring = joins, joins.program, inputs, semiring
        self.source, self.label_sorts = _source(joins), label_sorts(joins.program)
        self.tags = {kind: tag for tag, kind in enumerate(joins.tags)}
        self.varying = [kind for kind in joins.tags if isinstance(kind, Relation) and kind.is_input]
        self.fixed_terms: dict[Constructor, tuple[Integers, Integers]] = {}
        self.blueprints: dict[tuple[int, ...], Memory] = {}
        self.mask_tag = len(joins.tags)
        arities = [len(sorts_of(kind)) for kind in joins.tags] + [arity for _, arity in self.source.functions]
        self.stride = KEY + 1 + max(arities)
        self.hyperedge_length = 1 + max(len(clause.slots) for clause in joins.clauses)

        self.given: dict[Relation | None, Given] = {
            None: Given.of_rules([c.rule.weight for c in joins.clauses], semiring)
        }
        for index in joins.indexes:
            if index.relation.is_fixed and index.relation not in self.given:
                self.given[index.relation] = Given.of(inputs.facts[index.relation], semiring)
        starts = np.cumsum([0, *(len(given.columns) for given in self.given.values())]).tolist()
        self.first_nodes, self.first_record = dict(zip(self.given, starts, strict=False)), starts[-1]
        self.memory = self._pack()

    @cached_property
    def compiled(self) -> CompiledSemiring | None:
        """The compiled form of a user's semiring; None for a built-in one, or one that numba cannot compile."""
        with suppress(NotCompiled):
            return None if is_builtin(self.semiring) else compiled_semiring(self.semiring)
        return None

    @cached_property
    def log_weights(self) -> Floats:
        """The log weight of each fixed node: the clauses, and then the fixed facts."""
        return np.concatenate([given.log_weights for given in self.given.values()])

    @cached_property
    def values(self) -> list[Any]:
        """The value of each fixed node in a user's semiring. It is empty for a built-in semiring."""
        return [value for given in self.given.values() for value in given.values]

    @cached_property
    def numbers(self) -> Floats:
        """`values`, encoded as floats for the compiled semiring."""
        assert self.compiled is not None
        return self.compiled.encode(self.values)

    @cached_property
    def order(self) -> Order | None:
        """An order in which the items can be computed bottom up, or None if the rules have none."""
        with suppress(NoOrder):
            return find_order(self.program, False)
        return None

    def kernel(self, entry: str) -> EntryPoint:
        """Returns the compiled entry point "search", "evaluate" or "judge"."""
        return _kernel(self.joins, entry)

    def roles(self, ordered: Sequence[Relation | Constructor] = (), waiting: Sequence[Relation] = ()) -> list[int]:
        """Returns the role of each tag and then of the mask's, as `kernel/queue.py` defines roles.

        Items of the `ordered` types are popped in the strategy's order. Those of the `waiting` types wait for their
        cell to be pruned. All others are popped first.
        """

        def role(kind: Relation | Constructor) -> int:
            if isinstance(kind, Constructor):
                return LOOKED_UP
            if kind.is_input:
                return FACT
            if kind in self.program.unweighted:
                return UNWEIGHTED
            if kind in waiting:
                return WAITS
            return ORDERED if kind in ordered and kind not in self.program.demands else EAGER

        return [*map(role, self.joins.tags), LOOKED_UP]

    @cached_property
    def cell_levels(self) -> tuple[tuple[Relation, ...], Integers, bool]:
        """Says in what order cells are pruned: a level at a time, where the level is, for example, the width.

        Returns:
            The item types that are pruned together; for each tag, the coefficients that give an item's level from its
                key; and whether cells depend on other cells.
        """
        assert self.program.cell is not None
        relation = self.program.cell.item.relation
        family: tuple[Relation, ...] = (relation,)
        level, is_recursive = candidate_levels(relation)[0], True
        for stage in self.order.stages if self.order else ():
            for members in stage.families:
                if relation in members:
                    family, is_recursive = members, members in stage.levels
                    level = stage.levels.get(members, level * 0)
        levels = np.zeros((len(self.tags), self.stride), np.int64)
        for member in family:
            for k, field in enumerate(member.position_fields):
                levels[self.tags[member], 1 + field] = level.coefficient(f"p{k}")
        return family, levels, is_recursive and bool(level.terms)

    def _pack(self) -> Memory:
        """Builds the part of the kernel's memory that all problems share."""
        program, clauses, cell = self.program, self.joins.clauses, self.program.cell
        # The mask's records have the fields of the cell's items.
        kinds = [*self.joins.tags, cell.item.relation if cell else program.goal]
        cyclic = np.array([clause.number in program.cell_cycles for clause in clauses])
        heads = [clause.rule.head.relation for clause in clauses]
        self._acyclic_if_ordered = ~cyclic & [head not in program.static for head in heads]
        self._functions = [compiled_field(*function) for function in self.source.functions]
        memory = Memory(AGENDA)
        memory.set(
            tag_length=[1 + len(sorts_of(kind)) for kind in kinds],
            tag_labels=[
                sum(2 << k for k, s in enumerate(sorts_of(kind)[:60]) if isinstance(s, Labels)) for kind in kinds
            ],
            clause_length=[1 + len(clause.slots) for clause in clauses],
            clause_masked=~cyclic & [head is kinds[-1] for head in heads],
            clause_rank=np.arange(len(clauses)) + len(clauses) * cyclic,
            constants=[self.inputs.vocabularies[sort].find(label) for sort, label in self.source.constants],
            functions=[function.address for function in self._functions],
            stride=self.stride,
            hyperedge_length=self.hyperedge_length,
            first_record=self.first_record,
            mask_tag=self.mask_tag,
            goal_tag=self.tags[program.goal],
            **self._tables(),
        )
        return memory

    def acyclic_clauses(self, problem: Problem) -> Any:
        """Says for each clause whether it is known to be on no cycle in this problem."""
        return self._acyclic_if_ordered & (self.order is not None and self.order.suits([problem]))

    def _tables(self) -> dict[str, Any]:
        """Builds a hash table for each index of a fixed input, and returns them as fields of the memory."""
        headers = np.zeros((len(self.joins.indexes), 2), np.int64)
        buckets, rows = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for number, index in enumerate(self.joins.indexes):
            if index.relation.is_fixed:
                shift, starts, table_rows = self._table(index)
                headers[number] = sum(map(len, buckets)), shift
                buckets.append(sum(map(len, rows)) + starts)
                rows.append(table_rows)
        return {"tables": headers, "table_buckets": np.concatenate(buckets), "table_rows": np.concatenate(rows)}

    def _table(self, index: JoinIndex) -> tuple[int, Integers, Integers]:
        """Builds the hash table of one index of a fixed input.

        Returns:
            The shift that turns a hash code into a bucket, where each bucket starts among the rows, and the rows,
                sorted by bucket and flattened. A row is a fact's node and then its fields.
        """
        columns = self.given[index.relation].columns
        nodes = self.first_nodes[index.relation] + np.arange(len(columns))
        kept = range(columns.shape[1]) if index.kept is None else index.kept
        if index.kept is not None:
            firsts = RowIndex(
                [columns[:, field] - columns[:, field].min(initial=0) for field in kept], len(columns)
            ).firsts
            columns, nodes = columns[firsts], nodes[firsts]
        codes = np.zeros(len(columns), np.int64)
        for field, _ in index.paths:
            codes = (codes + columns[:, field]) * HASH_FACTOR
        bits = len(np.unique(codes)).bit_length() + 2
        buckets = (codes >> 64 - bits) & (1 << bits) - 1
        rows = np.column_stack([nodes, columns[:, list(kept)]])[np.argsort(buckets, kind="stable")]
        starts = np.concatenate([[0], np.bincount(buckets, minlength=1 << bits).cumsum()])
        return 64 - bits, starts * rows.shape[1], rows.ravel()


@lru_cache(maxsize=64)
def _source(joins: Joins) -> Source:
    return search_source(joins)


@lru_cache(maxsize=256)
def _kernel(joins: Joins, entry: str) -> EntryPoint:
    if entry == "search":
        return load_kernel(_source(joins).text, entry, f"{joins.program.name} (agenda)")
    return load_kernel(SUMS_SOURCE, entry, "the agenda's sums")
