"""Works out the label part of a plan from the fixed inputs: which rows exist, and which prove which."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen

from deductive.engine.inputs.columns import MISSING, Index, Table, join_all, matching
from deductive.engine.inputs.facts import Floats, Integers, lifted
from deductive.engine.inputs.problem import Problem
from deductive.engine.inputs.vocabulary import decoded
from deductive.engine.plan.plan import Plan
from deductive.engine.plan.steps import Axiom, Step
from deductive.logic.rules import Atom, Item, Relation
from deductive.logic.terms import COMPARISONS
from deductive.semirings import Semiring


@frozen(eq=False)
class Entries:
    """The ways in which a step applies to rows, sorted by head and then by operands.

    Attributes:
        rows: for each, its head's row and then its operands'.
        log_weights: the product of its fixed inputs and its rule's weight.
        fixed_items: for each place of the rule that holds a fixed item, its index among them.
        facts: for each place that holds a fixed input, the number of its fact.
        filter_rows: the row of its step's filter; or, if there is none, the goal's.
    """

    rows: Integers
    log_weights: Floats
    fixed_items: Mapping[int, Integers]
    facts: Mapping[int, Integers]
    filter_rows: Integers

    def take(self, chosen: Integers) -> Entries:
        items, facts = (
            {slot: column[chosen] for slot, column in own.items()} for own in (self.fixed_items, self.facts)
        )
        return Entries(self.rows[chosen], self.log_weights[chosen], items, facts, self.filter_rows[chosen])


class Rows:
    """The label combinations of one relation, in order, numbered from `first` on."""

    def __init__(self, labels: Integers, first: int = 0) -> None:
        self._index = Index(list(labels.T), len(labels))
        self.labels, self.first = labels[self._index.firsts], first

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, columns: Sequence[Integers], size: int) -> Integers:
        numbers = self._index.find(columns, size)
        return np.where(numbers == MISSING, MISSING, numbers + self.first)


def _stacked(columns: Sequence[Integers], size: int) -> Integers:
    return np.stack(columns, axis=1) if columns else np.empty((size, 0), np.int64)


def is_open(axiom: Axiom) -> bool:
    """Whether the labels that matter to an axiom are known only once a problem is."""
    return bool(axiom.label_names) and axiom.domain is None


class LabelTables:
    """A plan's rows and entries. Rows that no input could ever prove are left out.

    `problem` supplies the fixed inputs and, for open axioms, its own facts. In a `users` semiring, weights need
    not multiply as numbers do, so the entries have no log weights.
    """

    def __init__(
        self, plan: Plan, problem: Problem, fixed_items: Sequence[Item], users: Semiring[Any] | None = None
    ) -> None:
        self.plan, self.fixed_items, self.vocabularies = plan, fixed_items, problem.vocabularies
        self._problem, self.users = problem, users
        self.axiom_tables = {axiom: self._axiom_table(axiom) for axiom in plan.axioms}
        found = {
            axiom.relation: Rows(_stacked([table.columns[name] for name in axiom.label_names], len(table)))
            for axiom, table in self.axiom_tables.items()
        }
        tables = self._ground(found)
        first = 0
        for relation in plan.store_of:
            found[relation].first, first = first, first + len(found[relation])
        entries = [self._entries(step, table, found) for step, table in zip(plan.steps, tables, strict=True)]
        provable = np.arange(first) < sum(len(found[axiom.relation]) for axiom in plan.axioms)
        _mark_provable(entries, provable)
        provable[found[plan.program.goal].first] = True

        renumbered: Integers = np.cumsum(provable) - provable
        self.row_count = int(provable.sum())
        self.rows: dict[Relation, Rows] = {}
        for relation in plan.store_of:
            old, before = found[relation], int(provable[: found[relation].first].sum())
            self.rows[relation] = Rows(old.labels[provable[old.first : old.first + len(old)]], before)
        self.entries = []
        for each in entries:
            usable = each.take(np.flatnonzero(provable[each.rows].all(axis=1) & provable[each.filter_rows]))
            usable = usable.take(np.lexsort(usable.rows.T[::-1]))
            self.entries.append(
                evolve(usable, rows=renumbered[usable.rows], filter_rows=renumbered[usable.filter_rows])
            )
        self.store_rows = [
            (self.rows[store.relations[0]].first, sum(len(self.rows[relation]) for relation in store.relations))
            for store in plan.stores
        ]

    @cached_property
    def row_relations(self) -> list[Relation]:
        return [relation for relation, rows in self.rows.items() for _ in range(len(rows))]

    @cached_property
    def row_labels(self) -> list[tuple[Hashable, ...]]:
        return [
            labels
            for relation, rows in self.rows.items()
            for labels in decoded(relation.label_sorts, rows.labels, self.vocabularies)
        ]

    @cached_property
    def row_of(self) -> dict[tuple[Relation, tuple[Hashable, ...]], int]:
        return {key: row for row, key in enumerate(zip(self.row_relations, self.row_labels, strict=True))}

    def fixed(self, atom: Atom, slot: int | None = None) -> Table:
        """The facts or fixed items that match an atom. The number of each goes in the column of its slot."""
        relation = atom.relation
        if relation.is_input:
            facts = self._problem.facts[relation]
            labels = [facts.columns[:, field] for field in relation.label_fields]
            count = len(facts.columns)
            numbers = {} if slot is None else {f"#{slot}": np.arange(count)}
            carried = Table(numbers, np.zeros(count) if self.users else facts.log_weights)
            return matching(atom, labels, carried, self.vocabularies)
        own = [k for k, item in enumerate(self.fixed_items) if item.relation is relation]
        labels = [
            np.array(self.vocabularies[sort].ids([self.fixed_items[k].fields[field] for k in own]), np.int64)
            for field, sort in enumerate(relation.sorts)
        ]
        carried = Table({f"#{slot}": np.array(own, np.int64)}, np.zeros(len(own)))
        return matching(atom, labels, carried, self.vocabularies)

    def values_of(self, relation: Relation, facts: Integers) -> list[Any]:
        assert self.users is not None
        return list(map(lifted(self._problem.facts[relation], self.users).__getitem__, facts.tolist()))

    def _axiom_table(self, axiom: Axiom) -> Table:
        """What a fact's labels are joined to, to find its rows and their weights."""
        parts = [self.fixed(atom, slot) for slot, atom in enumerate(axiom.tables)]
        if is_open(axiom):
            parts.append(self.fixed(axiom.source).distinct(axiom.source.label_names))
        elif axiom.domain is not None and axiom.domain not in axiom.tables:
            parts.append(self.fixed(axiom.domain).distinct(axiom.label_names))
        return join_all(parts)

    def _ground(self, found: dict[Relation, Rows]) -> list[Table]:
        """Each step's combinations of labels. Adds to `found` the rows that they could prove."""
        steps = self.plan.steps
        for relation in (step.head.relation for step in steps):
            rows = int(relation is self.plan.program.goal)
            found[relation] = Rows(np.empty((rows, len(relation.label_fields)), np.int64))
        parts = [self._fixed_parts(step) for step in steps]
        # An operand needs joining only if it brings a variable that the fixed premises lack.
        joined = [
            [atom for atom in step.needed if set(atom.label_names) - {n for part in own for n in part.columns}]
            for step, own in zip(steps, parts, strict=True)
        ]
        tables: dict[int, Table] = {}
        pending = list(range(len(steps)))
        while pending:
            number = pending.pop(0)
            step, head = steps[number], steps[number].head.relation
            operands = [
                matching(atom, list(labels.T), Table({}, np.zeros(len(labels))), self.vocabularies)
                for atom in joined[number]
                for labels in [found[atom.relation].labels]
            ]
            table = tables[number] = self._filtered(step, join_all(parts[number] + operands))
            proved = _stacked(table.labels(step.head, self.vocabularies), len(table))
            before, found[head] = len(found[head]), Rows(np.concatenate([found[head].labels, proved]))
            if len(found[head]) > before:
                users = (k for k, atoms in enumerate(joined) if any(atom.relation is head for atom in atoms))
                pending += [user for user in users if user not in pending]
        return [tables[number] for number in range(len(steps))]

    def _fixed_parts(self, step: Step) -> list[Table]:
        labels = dict.fromkeys(name for atom in step.atoms for name in atom.label_names)
        guards = [self.fixed(atom).distinct(labels) for atom in step.guards]
        return [self.fixed(atom, slot) for slot, atom in step.fixed] + guards

    def _filtered(self, step: Step, table: Table) -> Table:
        for condition in step.label_conditions:
            sort = self.plan.program.rules[step.rule].sorts[condition.names[0]]
            sides = (table.column(side, sort, self.vocabularies) for side in (condition.left, condition.right))
            table = table.take(np.flatnonzero(COMPARISONS[condition.comparison](*sides)))
        return table

    def _entries(self, step: Step, table: Table, found: Mapping[Relation, Rows]) -> Entries:
        atoms = (step.head, *step.atoms, step.filter or Atom(self.plan.program.goal, ()))
        rows = np.stack([found[a.relation].find(table.labels(a, self.vocabularies), len(table)) for a in atoms], 1)
        items, facts = (
            {slot: table.columns[f"#{slot}"] for slot, atom in step.fixed if atom.relation.is_input == is_input}
            for is_input in (False, True)
        )
        log_weights = table.log_weights + (0 if self.users else math.log(step.weight))
        entries = Entries(rows[:, :-1], log_weights, items, facts, rows[:, -1])
        return entries.take(np.flatnonzero((rows != MISSING).all(axis=1)))


def _mark_provable(entries: Sequence[Entries], provable: np.typing.NDArray[np.bool_]) -> None:
    waiting = [list(each.rows.T) for each in entries]
    changed = True
    while changed:
        changed = False
        for number, (heads, *operands) in enumerate(waiting):
            ready = np.ones(len(heads), bool)
            for rows in operands:
                ready &= provable[rows]
            if ready.any():
                provable[heads[ready]] = changed = True
                rest = np.flatnonzero(~provable[heads])
                waiting[number] = [rows[rest] for rows in (heads, *operands)]
