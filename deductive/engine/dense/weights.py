"""Gives the tables' hyperedges their weights in a semiring, solves their cycles, and packs them for a kernel."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from deductive.engine.backend.encodings import Encoding, Residues, lowest_exponent
from deductive.engine.dense.kernel.memory import CHART
from deductive.engine.dense.tables import Entries, LabelTables
from deductive.engine.inputs.columns import Index
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.jit.header import Memory
from deductive.engine.plan.plan import Store
from deductive.engine.plan.steps import Step
from deductive.errors import DivergenceError
from deductive.logic.rules import Item
from deductive.semirings import Semiring
from deductive.semirings.equations import closure


def _offsets(sizes: Sequence[int] | Integers) -> Integers:
    """Returns where each of some parts begins when they are laid end to end, and then where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


class WeightedTables:
    """The hyperedges of all steps, numbered in one sequence, with their weights; and each store's closure.

    Attributes:
        arity: the most operands that a step has.
        step_starts: each step's first hyperedge, and then the number of hyperedges.
        hyperedge_steps: each hyperedge's step.
    """

    def __init__(self, tables: LabelTables, semiring: Semiring[Any], fixed_values: Mapping[Item, Any]) -> None:
        self.tables, self.semiring = tables, semiring
        plan = tables.plan
        self.arity = max(1, *(len(step.operands) for step in plan.steps))
        self.step_starts = _offsets([len(entries.rows) for entries in tables.entries])
        self.hyperedge_steps = np.repeat(np.arange(len(plan.steps)), np.diff(self.step_starts))
        self._rows = np.concatenate(
            [np.pad(entries.rows, ((0, 0), (0, self.arity + 1 - entries.rows.shape[1]))) for entries in tables.entries]
        )
        item_values = [fixed_values[item] for item in tables.fixed_items]
        self._values = [
            value for pair in zip(plan.steps, tables.entries, strict=True) for value in self._weigh(*pair, item_values)
        ]
        self._updates = [self._closure(store) for store in plan.stores]

    def _weigh(self, step: Step, entries: Entries, item_values: Sequence[Any]) -> list[Any]:
        """Returns the value of each of a step's hyperedges: its rule's weight times its fixed premises."""
        semiring, premises = self.semiring, dict(step.fixed)
        if self.tables.users:
            values = [semiring.of_rule(step.weight)] * len(entries.rows)
            for slot, column in entries.facts.items():
                values = list(map(semiring.times, values, self.tables.values_of(premises[slot].relation, column)))
        else:
            values = list(map(semiring.lift_log, entries.log_weights.tolist()))
        for column in entries.fixed_items.values():
            values = list(map(semiring.times, values, (item_values[k] for k in column.tolist())))
        return values

    def _closure(self, store: Store) -> list[tuple[int, int, Any]]:
        """Solves the steps that stay within a cell, such as unary rules, into updates (target, source, weight)."""
        matrix: dict[int, dict[int, Any]] = {}
        for number, step in enumerate(self.tables.plan.steps):
            if step.cyclic and step.head.relation in store.relations:
                for hyperedge, (head, source) in enumerate(self.tables.entries[number].rows.tolist()):
                    row, value = matrix.setdefault(head, {}), self._values[self.step_starts[number] + hyperedge]
                    row[source] = self.semiring.plus(row[source], value) if source in row else value
        try:
            return closure(matrix, self.semiring)
        except DivergenceError as error:
            rows = sorted(row for row in error.items if isinstance(row, int))
            items = [Item(self.tables.row_relations[row], self.tables.row_labels[row]) for row in rows]
            raise DivergenceError(items, error.semiring) from None

    @property
    def log_weights(self) -> Floats:
        """Under Viterbi: the log weights of all hyperedges and updates."""
        update_weights = [weight for updates in self._updates for _, _, weight in updates]
        return np.array([*self._values, *update_weights], np.float64)

    def memory(self, encoding: Encoding) -> Memory:
        """Returns a new memory with the steps' tables and the closures, their weights written in an encoding."""
        structure, forward = self._structure
        weights = encoding.weights(self._values)
        updates = [encoding.weights([weight for _, _, weight in of_store]) for of_store in self._updates]
        memory = Memory(CHART, encoding.arithmetic.dtype)
        memory.set(**structure, hyperedge_weight=weights, hyperedge_exact=weights)
        memory.set(entry_weight=weights.reshape(-1, encoding.arithmetic.words)[forward])
        memory.set(update_weight=np.concatenate(updates))
        if encoding.arithmetic.scaled:
            by_step = np.split(weights, self.step_starts[1:-1])
            memory.set(step_lowest=[*map(lowest_exponent, by_step)], update_lowest=[*map(lowest_exponent, updates)])
        if isinstance(encoding, Residues):
            memory.set(modulus=encoding.modulus)
        return memory

    @property
    def entry_hyperedges(self) -> Integers:
        """For each of the kernel's entries, which go group by group, the hyperedge that it is."""
        return self._structure[1]

    @cached_property
    def _structure(self) -> tuple[dict[str, Any], Integers]:
        """The kernel's tables that do not depend on weights, by field; and `entry_hyperedges`."""
        plan, rows = self.tables.plan, self._rows
        leads = np.zeros(len(rows), np.int64)
        step_hyperedges, row_counts = [], [np.zeros(0, np.int64)]
        for number, (step, entries) in enumerate(zip(plan.steps, self.tables.entries, strict=True)):
            # Sorting by the operand with most distinct rows reads each of those once, and keeps the rest cached.
            if step.operands:
                lead = max(entries.rows.T[1:], key=lambda column: np.count_nonzero(np.bincount(column)))
                leads[self.step_starts[number] : self.step_starts[number + 1]] = lead
            first, count = self.tables.store_rows[plan.store_of[step.head.relation].number]
            step_hyperedges.append(sum(map(len, row_counts)) - first)
            row_counts.append(np.bincount(entries.rows[:, 0] - first, minlength=count))
        groups = Index([self.hyperedge_steps * (self.tables.row_count + 1) + leads, *rows.T[1:]], len(rows))
        firsts = groups.firsts
        runs = self.hyperedge_steps[firsts] * (self.tables.row_count + 1) + leads[firsts]
        updates = np.array([update[:2] for of_store in self._updates for update in of_store], np.int32).reshape(-1, 2)
        filters = np.concatenate([entries.filter_rows for entries in self.tables.entries])
        structure = {
            "arity": self.arity,
            "hyperedge_count": len(rows),
            "step_groups": self.hyperedge_steps[firsts].searchsorted(np.arange(len(plan.steps) + 1)),
            "group_rows": rows[firsts, 1:],
            "group_lead": leads[firsts],
            "group_skip": runs.searchsorted(runs, side="right"),
            "group_entries": _offsets(groups.counts),
            "entry_head": rows[groups.order, 0],
            "entry_filter": filters[groups.order],
            "hyperedge_filter": filters,
            "hyperedge_head": rows[:, 0],
            "step_first_hyperedge": self.step_starts,
            "step_hyperedges": step_hyperedges,
            "row_hyperedges": _offsets(np.concatenate(row_counts)),
            "hyperedge_rows": rows[:, 1:],
            "hyperedge_cyclic": np.array([step.cyclic for step in plan.steps])[self.hyperedge_steps],
            "store_updates": _offsets([len(of_store) for of_store in self._updates]),
            "update_target": updates[:, 0],
            "update_source": updates[:, 1],
        }
        return structure, groups.order
