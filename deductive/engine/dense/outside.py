"""Runs the backward pass over a batch's chart, and reads expected counts from it."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from deductive.engine.dense.kernel import memory as fields
from deductive.engine.dense.kernel.axioms import ABSENT, COPIES, OWNERS_AT, PERIOD, SOURCE_FIELDS
from deductive.engine.dense.kernel.memory import CHART
from deductive.engine.dense.run import Run
from deductive.engine.forest.hypergraph import FixedCounts
from deductive.engine.forest.marginals import Marginals
from deductive.engine.inputs.facts import Floats, Grid, Integers
from deductive.engine.jit.arenas import arena_for
from deductive.engine.jit.header import Memory
from deductive.logic.rules import Relation


class OutOfRange(Exception):
    """A derivative was too large for plain numbers."""


class Uses:
    """Whose fact each number in a kernel's notes stands for. They go by axiom, and then by problem."""

    def __init__(self, run: Run) -> None:
        self._problems, self._axioms = run.batch.problems, run.model.plan.axioms
        self._sources = run.memory.array("fact_sources").reshape(-1, SOURCE_FIELDS).tolist()
        self.starts = [0]
        for source in self._sources:
            self.starts.append(self.starts[-1] + source[PERIOD] * source[COPIES])

    def of(self, axiom: int, problem: int) -> tuple[slice, bool]:
        """Their numbers, and whether they go through a whole array, its zeros included."""
        source, relation, first = self._sources[axiom], self._axioms[axiom].source.relation, self.starts[axiom]
        facts = self._problems[problem].facts[relation]
        if source[OWNERS_AT] == ABSENT:
            first += problem * source[PERIOD]
            return slice(first, first + source[PERIOD]), isinstance(facts, Grid)
        first += sum(len(earlier.facts[relation].columns) for earlier in self._problems[:problem])
        return slice(first, first + len(facts.columns)), False

    def arranged(self, counts: Floats, relation: Relation, problem: int) -> Floats:
        """From a count for each use, those of one problem's input, in the shape in which it came."""
        facts: Any = self._problems[problem].facts[relation]
        parts = [self.of(k, problem) for k, axiom in enumerate(self._axioms) if axiom.source.relation is relation]
        if not parts:
            return np.zeros(facts.form.shape)
        total = counts[parts[0][0]].copy()
        for own, _ in parts[1:]:
            total += counts[own]
        arranged: Floats = total.reshape(facts.shape) if parts[0][1] else facts.form.arranged(total)
        return arranged


class Outside:
    """Raises `OutOfRange`. If `counting`, it also counts the rules and the fixed facts, over the whole batch."""

    def __init__(self, run: Run, uses: Uses, counting: bool, stack: ExitStack) -> None:
        self._run, self._uses, self.counting = run, uses, counting
        model, arithmetic, chart = run.model, run.encoding.arithmetic, run.memory
        self._is_scaled, elements = arithmetic.scaled, chart.integer("top") + 2 * chart.integer("choice_stride")
        cleared = {
            "outside": elements,
            "entry_counts": len(model.weighted.hyperedge_steps) * arithmetic.width * counting,
            "table_counts": len(chart.array("table_rows")) * counting,
            "fact_counts": uses.starts[-1],
        }
        most_found = elements // len(run.batch.problems) + 1
        layout = Memory(CHART)
        layout.reserve(
            cleared
            | dict.fromkeys(("entering", "needed"), run.geometry.cell_count)
            | {"found_scores": most_found, "found_places": 3 * most_found}
        )
        self._memory = memory = layout.placed(stack.enter_context(arena_for(layout.size, run.batch.lasting, True)))
        memory.include(chart)
        for name in cleared:
            memory.array(name).fill(arithmetic.zero)
        self._seed()
        memory.set(stage=1, levels_done=0, counting=counting)
        run.finish("backward", memory)
        self._fact_counts = self._counts(memory.array("fact_counts"))

    def _seed(self) -> None:
        """The derivative of the log total by the goal's number, times the problem's weight."""
        problems, address = self._run.batch.problems, self._memory.array("where").item(self._run.geometry.goal_cell)
        goals = self._memory.array("values")[address : address + len(problems)]
        seeds, weights = self._memory.array("outside")[address:], np.array([problem.weight for problem in problems])
        if self._is_scaled:
            np.divide(weights, goals, out=seeds[: len(problems)], where=goals > 0)
        else:
            np.subtract(np.log(weights), goals, out=seeds[: len(problems)], where=goals > -np.inf)

    def _counts(self, numbers: Any) -> Floats:
        """They may be the same array."""
        if self._is_scaled and not numbers.max(initial=0) < np.inf:
            raise OutOfRange
        counts: Floats = numbers if self._is_scaled else np.exp(numbers)
        return counts

    def item_counts(self, relation: Relation, problem: int) -> Marginals:
        memory, geometry, tables = self._memory, self._run.geometry, self._run.model.tables
        store, rows = tables.plan.store_of[relation], tables.rows[relation]
        lowest, highest = geometry.stores[store.number, [fields.LOWEST_LEVEL, fields.HIGHEST_LEVEL]].tolist()
        memory.set(wanted=store.number, wanted_levels=highest - lowest + 1, problem=problem)
        self._run.finish("backward", memory)
        found = memory.integer("found_count")
        counts = self._counts(memory.array("found_scores")[:found].copy())
        places = memory.array("found_places")[: 3 * found].reshape(-1, 3).copy()
        if len(store.relations) > 1:
            own = (places[:, 1] >= rows.first) & (places[:, 1] < rows.first + len(rows))
            counts, places = counts[own], places[own]

        def columns() -> list[Integers]:
            slab, row, lane = places.T.astype(np.int64)
            row -= rows.first
            found = [*(labels.take(row) for labels in rows.labels.T), *geometry.positions(store, slab, lane)]
            return [found[k] for k in np.argsort(relation.label_fields + relation.position_fields)]

        return Marginals(relation, self._run.batch.problems[problem], counts, columns, has_repeats=False)

    def fact_counts(self, relation: Relation, problem: int) -> Floats:
        return self._uses.arranged(self._fact_counts, relation, problem)

    @cached_property
    def fixed_counts(self) -> FixedCounts:
        model, memory = self._run.model, self._memory
        plan, weighted, found = model.plan, model.weighted, FixedCounts.none(model.plan.program, model.inputs)
        by_hyperedge, item_uses = np.empty(len(weighted.hyperedge_steps)), np.zeros(len(model.tables.fixed_items))
        width = self._run.encoding.arithmetic.width
        by_hyperedge[weighted.entry_hyperedges] = self._counts(memory.array("entry_counts")).reshape(
            -1, width
        ) @ np.ones(width)

        def add(totals: Floats, numbers: Integers, counts: Floats) -> None:
            totals += np.bincount(numbers, counts, len(totals))

        by_step = np.split(by_hyperedge, weighted.step_starts[1:-1])
        for step, entries, counts in zip(plan.steps, model.tables.entries, by_step, strict=True):
            found.rules[step.rule] += counts.sum() * step.head.relation.is_declared
            for slot, atom in step.fixed:
                if atom.relation.is_input:
                    add(found.facts[atom.relation], entries.facts[slot], counts)
                else:
                    add(item_uses, entries.fixed_items[slot], counts)
        by_axiom = np.split(self._counts(memory.array("table_counts")), model.axioms.table_starts[1:-1])
        for axiom, table, counts in zip(plan.axioms, model.axioms.joined, by_axiom, strict=False):
            for number, atom in enumerate(axiom.tables):
                add(found.facts[atom.relation], table.columns[f"#{number}"], counts)
        if uses := {item: n for item, n in zip(model.tables.fixed_items, item_uses.tolist(), strict=True) if n}:
            found.add(model.fixed_graph.fixed_part(model.fixed_graph.counts(uses)))
        return found
