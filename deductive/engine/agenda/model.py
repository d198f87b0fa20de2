"""A system's joins with its fixed inputs, semiring and strategy: all that the problems which it runs on share."""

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
    return tag.sorts if isinstance(tag, Relation) else tag.parts


class AgendaModel:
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
        """A user's semiring, if it compiles."""
        with suppress(NotCompiled):
            return None if is_builtin(self.semiring) else compiled_semiring(self.semiring)
        return None

    @cached_property
    def log_weights(self) -> Floats:
        return np.concatenate([given.log_weights for given in self.given.values()])

    @cached_property
    def values(self) -> list[Any]:
        return [value for given in self.given.values() for value in given.values]

    @cached_property
    def numbers(self) -> Floats:
        assert self.compiled is not None
        return self.compiled.encode(self.values)

    @cached_property
    def order(self) -> Order | None:
        with suppress(NoOrder):
            return find_order(self.program, False)
        return None

    def kernel(self, entry: str) -> EntryPoint:
        return _kernel(self.joins, entry)

    def roles(self, ordered: Sequence[Relation | Constructor] = (), waiting: Sequence[Relation] = ()) -> list[int]:
        """For each tag, and the mask's."""

        def role(kind: Relation | Constructor) -> int:
            if isinstance(kind, Constructor):
                return LOOKED_UP
            if kind.is_input or kind in self.program.unweighted:
                return FACT if kind.is_input else UNWEIGHTED
            return (
                WAITS if kind in waiting else ORDERED if kind in ordered and kind not in self.program.demands else EAGER
            )

        return [*map(role, self.joins.tags), LOOKED_UP]

    @cached_property
    def cell_levels(self) -> tuple[tuple[Relation, ...], Integers, bool]:
        """The item types of a cell, the coefficients of their levels, and whether the cells depend on each other."""
        assert self.program.cell is not None
        relation = self.program.cell.item.relation
        family: tuple[Relation, ...] = (relation,)
        level, is_recursive = candidate_levels(relation)[0], True
        for stage in self.order.stages if self.order else ():
            for own in (each for each in stage.families if relation in each):
                family, level, is_recursive = own, stage.levels.get(own, level * 0), own in stage.levels
        levels = np.zeros((len(self.tags), self.stride), np.int64)
        for member in family:
            for k, field in enumerate(member.position_fields):
                levels[self.tags[member], 1 + field] = level.coefficient(f"p{k}")
        return family, levels, is_recursive and bool(level.terms)

    def _pack(self) -> Memory:
        program, clauses, cell = self.program, self.joins.clauses, self.program.cell
        kinds = [*self.joins.tags, cell.item.relation if cell else program.goal]
        cyclic = np.array([clause.number in program.cell_cycles for clause in clauses])
        heads = [clause.rule.head.relation for clause in clauses]
        self._advancing = ~cyclic & [head not in program.static for head in heads]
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

    def advancing(self, problem: Problem) -> Any:
        """For each clause, whether it is known to be on no cycle."""
        return self._advancing & (self.order is not None and self.order.suits([problem]))

    def _tables(self) -> dict[str, Any]:
        headers = np.zeros((len(self.joins.indexes), 2), np.int64)
        buckets, rows = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for number, index in enumerate(self.joins.indexes):
            if index.relation.is_fixed:
                shift, starts, own = self._table(index)
                headers[number] = sum(map(len, buckets)), shift
                buckets.append(sum(map(len, rows)) + starts)
                rows.append(own)
        return {"tables": headers, "table_buckets": np.concatenate(buckets), "table_rows": np.concatenate(rows)}

    def _table(self, index: JoinIndex) -> tuple[int, Integers, Integers]:
        """The shift of a hash code, where each bucket starts, and the rows."""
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
        chosen = (codes >> 64 - bits) & (1 << bits) - 1
        rows = np.column_stack([nodes, columns[:, list(kept)]])[np.argsort(chosen, kind="stable")]
        starts = np.concatenate([[0], np.bincount(chosen, minlength=1 << bits).cumsum()])
        return 64 - bits, starts * rows.shape[1], rows.ravel()


@lru_cache(maxsize=64)
def _source(joins: Joins) -> Source:
    return search_source(joins)


@lru_cache(maxsize=256)
def _kernel(joins: Joins, entry: str) -> EntryPoint:
    if entry == "search":
        return load_kernel(_source(joins).text, entry, f"{joins.program.name} (agenda)")
    return load_kernel(SUMS_SOURCE, entry, "the agenda's sums")
