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
    """A value or a derivative was beyond the range of scaled plain numbers, so logarithms must be used."""


class Uses:
    """Maps the numbers that a kernel gives to facts (its *uses*) back to axioms, problems and inputs.

    Facts are numbered by axiom, and then by problem. `starts` has each axiom's first number, and then the total.
    """

    def __init__(self, run: Run) -> None:
        self._problems, self._axioms = run.batch.problems, run.model.plan.axioms
        self._sources = run.memory.array("fact_sources").reshape(-1, SOURCE_FIELDS).tolist()
        self.starts = [0]
        for source in self._sources:
            self.starts.append(self.starts[-1] + source[PERIOD] * source[COPIES])

    def of(self, axiom: int, problem: int) -> tuple[slice, bool]:
        """Returns the uses of one axiom in one problem, and whether they go through a whole array, zeros included."""
        source, relation, first = self._sources[axiom], self._axioms[axiom].source.relation, self.starts[axiom]
        facts = self._problems[problem].facts[relation]
        if source[OWNERS_AT] == ABSENT:
            first += problem * source[PERIOD]
            return slice(first, first + source[PERIOD]), isinstance(facts, Grid)
        first += sum(len(earlier.facts[relation].columns) for earlier in self._problems[:problem])
        return slice(first, first + len(facts.columns)), False

    def arranged(self, counts: Floats, relation: Relation, problem: int) -> Floats:
        """Returns the counts of one problem's input in the shape in which it was given, from a count for each use."""
        facts: Any = self._problems[problem].facts[relation]
        parts = [self.of(k, problem) for k, axiom in enumerate(self._axioms) if axiom.source.relation is relation]
        if not parts:
            return np.zeros(facts.form.shape)
        total = counts[parts[0][0]].copy()
        for uses, _ in parts[1:]:
            total += counts[uses]
        is_whole_array = parts[0][1]
        arranged: Floats = total.reshape(facts.shape) if is_whole_array else facts.form.arranged(total)
        return arranged


class Outside:
    """The outside values of a batch's chart. Making one runs the backward pass, which may raise `OutOfRange`.

    If `counting`, it also counts the uses of the rules and the fixed facts, summed over the batch. Its memory is given
    back when `stack` closes.
    """

    def __init__(self, run: Run, uses: Uses, counting: bool, stack: ExitStack) -> None:
        self._run, self._uses, self.counting = run, uses, counting
        model, arithmetic, chart = run.model, run.encoding.arithmetic, run.memory
        self._is_scaled, elements = arithmetic.scaled, chart.integer("top") + 2 * chart.integer("choice_stride")
        cleared = {
            "outside": elements,
            "entry_counts": len(model.weighted.hyperedge_steps) * arithmetic.width if counting else 0,
            "table_counts": len(chart.array("table_rows")) if counting else 0,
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
        """Starts the pass: sets the derivative of the log total by each goal's value, times the problem's weight."""
        problems, address = self._run.batch.problems, self._memory.array("where").item(self._run.geometry.goal_cell)
        goals = self._memory.array("values")[address : address + len(problems)]
        seeds, weights = self._memory.array("outside")[address:], np.array([problem.weight for problem in problems])
        if self._is_scaled:
            np.divide(weights, goals, out=seeds[: len(problems)], where=goals > 0)
        else:
            np.subtract(np.log(weights), goals, out=seeds[: len(problems)], where=goals > -np.inf)

    def _counts(self, numbers: Any) -> Floats:
        """Returns the kernel's counts as plain numbers, in the same array if they already are."""
        if self._is_scaled and not numbers.max(initial=0) < np.inf:
            raise OutOfRange
        counts: Floats = numbers if self._is_scaled else np.exp(numbers)
        return counts

    def item_counts(self, relation: Relation, problem: int) -> Marginals:
        """Returns the expected count of each item of a relation in one problem."""
        memory, geometry, tables = self._memory, self._run.geometry, self._run.model.tables
        store, rows = tables.plan.store_of[relation], tables.rows[relation]
        lowest, highest = geometry.stores[store.number, [fields.LOWEST_LEVEL, fields.HIGHEST_LEVEL]].tolist()
        memory.set(wanted=store.number, wanted_levels=highest - lowest + 1, problem=problem)
        self._run.finish("backward", memory)
        count = memory.integer("found_count")
        counts = self._counts(memory.array("found_scores")[:count].copy())
        places = memory.array("found_places")[: 3 * count].reshape(-1, 3).copy()
        if len(store.relations) > 1:
            of_relation = (places[:, 1] >= rows.first) & (places[:, 1] < rows.first + len(rows))
            counts, places = counts[of_relation], places[of_relation]

        def columns() -> list[Integers]:
            slab, row, lane = places.T.astype(np.int64)
            row -= rows.first
            by_kind = [*(labels.take(row) for labels in rows.labels.T), *geometry.positions(store, slab, lane)]
            return [by_kind[k] for k in np.argsort(relation.label_fields + relation.position_fields)]

        return Marginals(relation, self._run.batch.problems[problem], counts, columns, has_repeats=False)

    def fact_counts(self, relation: Relation, problem: int) -> Floats:
        """Returns the expected count of each fact of one problem's input, in the shape in which it was given."""
        return self._uses.arranged(self._fact_counts, relation, problem)

    @cached_property
    def fixed_counts(self) -> FixedCounts:
        """The expected counts of the rules and of the fixed inputs' facts, summed over the batch."""
        model, memory = self._run.model, self._memory
        plan, weighted, result = model.plan, model.weighted, FixedCounts.none(model.plan.program, model.inputs)
        by_hyperedge, item_uses = np.empty(len(weighted.hyperedge_steps)), np.zeros(len(model.tables.fixed_items))
        width = self._run.encoding.arithmetic.width
        by_entry = self._counts(memory.array("entry_counts")).reshape(-1, width)
        by_hyperedge[weighted.entry_hyperedges] = by_entry @ np.ones(width)

        def add(totals: Floats, numbers: Integers, counts: Floats) -> None:
            totals += np.bincount(numbers, counts, len(totals))

        by_step = np.split(by_hyperedge, weighted.step_starts[1:-1])
        for step, entries, counts in zip(plan.steps, model.tables.entries, by_step, strict=True):
            if step.head.relation.is_declared:
                result.rules[step.rule] += counts.sum()
            for slot, atom in step.fixed:
                if atom.relation.is_input:
                    add(result.facts[atom.relation], entries.facts[slot], counts)
                else:
                    add(item_uses, entries.fixed_items[slot], counts)
        by_axiom = np.split(self._counts(memory.array("table_counts")), model.axioms.table_starts[1:-1])
        for axiom, table, counts in zip(plan.axioms, model.axioms.joined, by_axiom, strict=False):
            for number, atom in enumerate(axiom.tables):
                add(result.facts[atom.relation], table.columns[f"#{number}"], counts)
        if uses := {item: n for item, n in zip(model.tables.fixed_items, item_uses.tolist(), strict=True) if n}:
            result.add(model.fixed_graph.fixed_part(model.fixed_graph.counts(uses)))
        return result
