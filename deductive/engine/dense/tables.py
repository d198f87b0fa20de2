"""Grounds a plan's labels in the fixed inputs: which rows the chart has, and which hyperedges join them."""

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
    """The hyperedges of one step: each choice of labels for which it applies, sorted by head and then by operands.

    Attributes:
        rows: for each, its head's row and then its operands' rows.
        log_weights: for each, the log of the product of its fixed inputs and its rule's weight.
        fixed_items: by a premise's place in the rule, if it is a fixed item: its index in `LabelTables.fixed_items`.
        facts: by a premise's place in the rule, if it is a fixed input: the number of its fact.
        filter_rows: for each, the row of its step's filter; or, if there is none, the goal's row.
    """

    rows: Integers
    log_weights: Floats
    fixed_items: Mapping[int, Integers]
    facts: Mapping[int, Integers]
    filter_rows: Integers

    def take(self, chosen: Integers) -> Entries:
        """Returns the entries that have these indices, in that order."""
        items = {slot: column[chosen] for slot, column in self.fixed_items.items()}
        facts = {slot: column[chosen] for slot, column in self.facts.items()}
        return Entries(self.rows[chosen], self.log_weights[chosen], items, facts, self.filter_rows[chosen])


class Rows:
    """The rows of one relation: its distinct combinations of labels, sorted and numbered from `first` on."""

    def __init__(self, labels: Integers, first: int = 0) -> None:
        self._index = Index(list(labels.T), len(labels))
        self.labels, self.first = labels[self._index.firsts], first

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, columns: Sequence[Integers], size: int) -> Integers:
        """Returns the row of each of `size` combinations of labels, or MISSING."""
        numbers = self._index.find(columns, size)
        return np.where(numbers == MISSING, MISSING, numbers + self.first)


def _stacked(columns: Sequence[Integers], size: int) -> Integers:
    return np.stack(columns, axis=1) if columns else np.empty((size, 0), np.int64)


def is_open(axiom: Axiom) -> bool:
    """Whether the labels that matter to an axiom are known only once a problem is."""
    return bool(axiom.label_names) and axiom.domain is None


class LabelTables:
    """A plan's rows and entries. Rows that no input could ever prove are left out.

    `problem` supplies the fixed inputs and, for open axioms, its own facts. `users` is the semiring if it is a user's.
    Weights there need not multiply as numbers do, so the entries' log weights are left at zero.

    Attributes:
        rows: each relation's rows, numbered in one sequence.
        entries: each step's hyperedges.
        axiom_tables: for each axiom, the join of the fixed inputs that go with its facts.
        store_rows: for each store, its first row and how many it has.
    """

    def __init__(
        self, plan: Plan, problem: Problem, fixed_items: Sequence[Item], users: Semiring[Any] | None = None
    ) -> None:
        self.plan, self.fixed_items, self.vocabularies = plan, fixed_items, problem.vocabularies
        self._problem, self.users = problem, users
        self.axiom_tables = {axiom: self._axiom_table(axiom) for axiom in plan.axioms}
        possible = {
            axiom.relation: Rows(_stacked([table.columns[name] for name in axiom.label_names], len(table)))
            for axiom, table in self.axiom_tables.items()
        }
        tables = self._ground(possible)
        first = 0
        for relation in plan.store_of:
            possible[relation].first, first = first, first + len(possible[relation])
        entries = [self._entries(step, table, possible) for step, table in zip(plan.steps, tables, strict=True)]
        provable = np.arange(first) < sum(len(possible[axiom.relation]) for axiom in plan.axioms)
        _mark_provable(entries, provable)
        provable[possible[plan.program.goal].first] = True

        renumbered: Integers = np.cumsum(provable) - provable
        self.row_count = int(provable.sum())
        self.rows: dict[Relation, Rows] = {}
        for relation in plan.store_of:
            old, before = possible[relation], int(provable[: possible[relation].first].sum())
            self.rows[relation] = Rows(old.labels[provable[old.first : old.first + len(old)]], before)
        self.entries = []
        for step_entries in entries:
            usable = step_entries.take(
                np.flatnonzero(provable[step_entries.rows].all(axis=1) & provable[step_entries.filter_rows])
            )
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
        """Returns the facts or fixed items that match an atom. The column `#slot` has the number of each."""
        relation = atom.relation
        if relation.is_input:
            facts = self._problem.facts[relation]
            labels = [facts.columns[:, field] for field in relation.label_fields]
            count = len(facts.columns)
            numbers = {} if slot is None else {f"#{slot}": np.arange(count)}
            carried = Table(numbers, np.zeros(count) if self.users else facts.log_weights)
            return matching(atom, labels, carried, self.vocabularies)
        matches = [k for k, item in enumerate(self.fixed_items) if item.relation is relation]
        labels = [
            np.array(self.vocabularies[sort].ids([self.fixed_items[k].fields[field] for k in matches]), np.int64)
            for field, sort in enumerate(relation.sorts)
        ]
        carried = Table({f"#{slot}": np.array(matches, np.int64)}, np.zeros(len(matches)))
        return matching(atom, labels, carried, self.vocabularies)

    def values_of(self, relation: Relation, facts: Integers) -> list[Any]:
        """Returns the values of some facts of a fixed input in the user's semiring."""
        assert self.users is not None
        return list(map(lifted(self._problem.facts[relation], self.users).__getitem__, facts.tolist()))

    def _axiom_table(self, axiom: Axiom) -> Table:
        """Returns the table to which an axiom's facts are joined by their labels, to find their rows and weights."""
        parts = [self.fixed(atom, slot) for slot, atom in enumerate(axiom.tables)]
        if is_open(axiom):
            parts.append(self.fixed(axiom.source).distinct(axiom.source.label_names))
        elif axiom.domain is not None and axiom.domain not in axiom.tables:
            parts.append(self.fixed(axiom.domain).distinct(axiom.label_names))
        return join_all(parts)

    def _ground(self, possible: dict[Relation, Rows]) -> list[Table]:
        """Returns each step's combinations of labels, and adds the rows that they could prove to `possible`.

        A step is joined again whenever one of its operands gains rows, until none does.
        """
        steps = self.plan.steps
        for relation in (step.head.relation for step in steps):
            rows = int(relation is self.plan.program.goal)
            possible[relation] = Rows(np.empty((rows, len(relation.label_fields)), np.int64))
        parts = [self._fixed_parts(step) for step in steps]
        # An operand needs joining only if it brings a variable that the fixed premises lack.
        joined = [
            [atom for atom in step.needed if set(atom.label_names) - {n for part in fixed for n in part.columns}]
            for step, fixed in zip(steps, parts, strict=True)
        ]
        tables: dict[int, Table] = {}
        pending = list(range(len(steps)))
        while pending:
            number = pending.pop(0)
            step, head = steps[number], steps[number].head.relation
            operands = []
            for atom in joined[number]:
                labels = possible[atom.relation].labels
                operands.append(matching(atom, list(labels.T), Table({}, np.zeros(len(labels))), self.vocabularies))
            table = tables[number] = self._filtered(step, join_all(parts[number] + operands))
            proved = _stacked(table.labels(step.head, self.vocabularies), len(table))
            before, possible[head] = len(possible[head]), Rows(np.concatenate([possible[head].labels, proved]))
            if len(possible[head]) > before:
                users = (k for k, atoms in enumerate(joined) if any(atom.relation is head for atom in atoms))
                pending += [user for user in users if user not in pending]
        return [tables[number] for number in range(len(steps))]

    def _fixed_parts(self, step: Step) -> list[Table]:
        """Returns the tables of a step's fixed premises and guards."""
        labels = dict.fromkeys(name for atom in step.atoms for name in atom.label_names)
        guards = [self.fixed(atom).distinct(labels) for atom in step.guards]
        return [self.fixed(atom, slot) for slot, atom in step.fixed] + guards

    def _filtered(self, step: Step, table: Table) -> Table:
        """Returns the part of a table that meets the step's side conditions on labels."""
        for condition in step.label_conditions:
            sort = self.plan.program.rules[step.rule].sorts[condition.names[0]]
            sides = (table.column(side, sort, self.vocabularies) for side in (condition.left, condition.right))
            table = table.take(np.flatnonzero(COMPARISONS[condition.comparison](*sides)))
        return table

    def _entries(self, step: Step, table: Table, possible: Mapping[Relation, Rows]) -> Entries:
        """Turns a step's combinations of labels into rows, leaving out those that name a row which does not exist."""
        atoms = (step.head, *step.atoms, step.filter or Atom(self.plan.program.goal, ()))
        rows = np.stack([possible[a.relation].find(table.labels(a, self.vocabularies), len(table)) for a in atoms], 1)
        items, facts = (
            {slot: table.columns[f"#{slot}"] for slot, atom in step.fixed if atom.relation.is_input == is_input}
            for is_input in (False, True)
        )
        log_weights = table.log_weights + (0 if self.users else math.log(step.weight))
        entries = Entries(rows[:, :-1], log_weights, items, facts, rows[:, -1])
        return entries.take(np.flatnonzero((rows != MISSING).all(axis=1)))


def _mark_provable(entries: Sequence[Entries], provable: np.typing.NDArray[np.bool_]) -> None:
    """Marks in `provable` every row that the entries can prove from the rows that are marked already."""
    waiting = [list(step_entries.rows.T) for step_entries in entries]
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
