"""Turns a problem with constraints into a plain problem of a rewritten system.

`logic.restricting` rewrites the rules. This module makes the facts of the inputs that the rewriting adds.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from attrs import astuple

from deductive.engine.inputs.facts import Facts, Integers
from deductive.engine.inputs.forms import read_input
from deductive.engine.inputs.problem import Problem
from deductive.engine.inputs.vocabulary import Vocabulary, add_subterms, decoded
from deductive.engine.solver.batching import Task
from deductive.engine.solver.runner import Runner
from deductive.errors import InputError, LimitError
from deductive.logic.constraints import Constraints, Pattern
from deductive.logic.restricting import ByCells, State, by_bits, by_cells
from deductive.logic.rules import Item, Relation
from deductive.strategies.strategy import KEEP_ALL

MOST_REQUIRED = 32
# Each requirement in a cell doubles its states.
MOST_IN_A_CELL = 6
# Alternatives within one cell: types of item, each with the first labels that match, or None if all do.
Choice = frozenset[tuple[Relation, frozenset[Hashable] | None]]


class Due(NamedTuple):
    """The state of a cell: the requirements that its items have yet to meet, and the items that are forbidden in it."""

    required: frozenset[Choice] = frozenset()
    forbidden: Choice = frozenset()


def _unweighted(columns: Any, arity: int) -> Facts:
    rows = np.array(columns, np.int64).reshape(len(columns), arity)
    return Facts(rows, np.ones(len(rows), bool))


def _cell_of(pattern: Pattern) -> tuple[int, ...] | None:
    """The one span that a pattern of items names; None if it names none or several, or any label but the first."""
    relation, named = pattern.relation, {k for k, allowed in enumerate(pattern.fields) if allowed is not None}
    if relation.is_input or named - {*relation.label_fields[:1]} != {*relation.position_fields}:
        return None
    cell = tuple(position for field in relation.position_fields for position in pattern.fields[field] or ())
    return cell if len(cell) == len(relation.position_fields) == 2 else None


def _choice(patterns: Sequence[Pattern] | frozenset[Pattern]) -> Choice:
    return frozenset(
        (p.relation, p.fields[p.relation.label_fields[0]] if p.relation.label_fields else None) for p in patterns
    )


class Constrainer:
    """Makes, for a problem with constraints, a runner of the rewritten system and a problem for it."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._program = runner, runner.program.without_filters
        self._for_cells = lru_cache(maxsize=32)(self._make_for_cells)
        self._for_bits = lru_cache(maxsize=8)(lambda program: runner.of(program, runner.fixed))

    def task(self, problem: Problem, constraints: Constraints) -> Task:
        """Enforce the constraints by the states of cells where that is possible, and otherwise by bits."""
        for relation in (pattern.relation for pattern in constraints.patterns):
            if relation not in self._program.relations or relation is self._program.goal:
                raise InputError(
                    f"a constraint has {relation!r}, which no proof in {self._program.name} can lack or have"
                )
        return self._by_cells(problem, constraints) or self._by_bits(problem, constraints)

    def _by_cells(self, problem: Problem, constraints: Constraints) -> Task | None:
        """The task for the `ByCells` rewriting, or None if the system or the constraints do not suit it."""
        labelled = frozenset(relation for relation, labels in _choice(constraints.patterns) if labels is not None)
        form, built = by_cells(self._program, labelled), {maker.result for maker in self._program.constructors}
        if form is None or any(_cell_of(p) is None or p.relation not in form.tables for p in constraints.patterns):
            return None
        if any(sort in built or problem.vocabularies[sort].own for r in labelled for sort in r.label_sorts[:1]):
            return None
        if any(len({*map(_cell_of, alternatives)}) != 1 for alternatives in constraints.require) or not _are_tokens(
            problem, form
        ):
            return None
        cells: dict[Any, Due] = {}
        for alternatives in constraints.require:
            cell = _cell_of(next(iter(alternatives)))
            cells[cell] = Due(cells.get(cell, Due()).required | {_choice(alternatives)})
        required = np.array(list(cells), np.int64).reshape(-1, 2)
        for pattern in constraints.forbid:
            due = cells.get(cell := _cell_of(pattern), Due())
            cells[cell] = Due(due.required, due.forbidden | _choice([pattern]))
        if max(len(due.required) for due in cells.values()) > MOST_IN_A_CELL:
            raise LimitError(f"more than {MOST_IN_A_CELL} things are required of one span")
        runner, states = self._for_cells(form, frozenset(cells.values()))

        spans = np.column_stack(np.triu_indices(problem.sizes[form.loose.sorts[0]] + 1, 1))
        (i, j), (start, end) = spans.T[:, :, None], required.T
        crosses = (((i < start) & (start < j) & (j < end)) | ((start < i) & (i < end) & (end < j))).any(axis=1)
        kinds = np.zeros(len(spans), np.int64)
        for cell, due in cells.items():
            kinds[(spans == cell).all(axis=1)] = states.index(due)
        span_facts = {
            form.kind: _unweighted(np.column_stack([kinds, spans])[~crosses], 3),
            form.loose: _unweighted(spans[~((i == start) & (j == end)).any(axis=1)], 2),
            form.covers: _unweighted(spans[((i <= start) & (start < end) & (end <= j)).all(axis=1)], 2),
            form.is_empty: _unweighted([] if len(required) else [()], 0),
        }
        vocabularies = {**problem.vocabularies, State: Vocabulary((), runner.fixed.vocabularies[State])}
        return runner, problem._replace(
            facts={**runner.fixed.facts, **problem.facts, **span_facts}, vocabularies=vocabularies
        )

    def _make_for_cells(self, form: ByCells, kinds: frozenset[Due]) -> tuple[Runner, list[Due]]:
        """Tabulate the states that can follow from these first states of cells, and make a runner with them.

        Return the runner, and the states in the order of their ids.
        """
        fixed, states = self._runner.fixed, [Due(), *sorted(kinds - {Due()}, key=_in_fixed_order)]
        parts: dict[Relation, list[Integers]] = {
            table: [] for tables in form.tables.values() for table in astuple(tables, recurse=False)
        }
        # The list of states grows during this loop.
        for number, due in enumerate(states):
            for relation, tables in form.tables.items():
                is_labelled = len(tables.admits.sorts) > 1
                vocabulary = fixed.vocabularies[tables.admits.sorts[1]] if is_labelled else Vocabulary([None])
                groups: dict[frozenset[Choice], list[int]] = {}
                for code, label in enumerate(vocabulary.labels(range(len(vocabulary)))):
                    if not _has(due.forbidden, relation, label):
                        left = frozenset(choice for choice in due.required if not _has(choice, relation, label))
                        groups.setdefault(left, []).append(code)
                for left, codes in groups.items():
                    if (after := Due(left, due.forbidden)) not in states:
                        states.append(after)
                    state_column = np.full(len(codes), number)
                    rows = np.column_stack([state_column, codes] if is_labelled else [state_column])
                    parts[tables.admits].append(rows)
                    parts[tables.moves].append(np.column_stack([rows, np.full(len(codes), states.index(after))]))
                    parts[tables.accepts].append(rows[:0] if left else rows)
        facts = {table: _unweighted(np.concatenate(blocks), len(table.sorts)) for table, blocks in parts.items()}
        vocabularies = {**fixed.vocabularies, State: Vocabulary(range(len(states)))}
        fixed = fixed._replace(facts={**fixed.facts, **facts}, vocabularies=vocabularies)
        return self._runner.of(form.program, fixed), states

    @cached_property
    def _unconstrained(self) -> Runner:
        return self._runner.exhaustive(self._program)

    def _by_bits(self, problem: Problem, constraints: Constraints) -> Task:
        """The task for the `ByBits` rewriting.

        Its inputs must list every item that is allowed, so the problem is first solved without constraints.
        """
        if len(constraints.require) > MOST_REQUIRED:
            raise LimitError(f"in {self._program.name}, at most {MOST_REQUIRED} things can be required")
        form = by_bits(self._program, frozenset(pattern.relation for pattern in constraints.patterns))
        items: list[Item] = []
        if not all(relation.is_input for relation in form.marks):
            items += self._unconstrained.item_backend.solve_every_item(problem, KEEP_ALL).values
        for relation in (relation for relation in form.marks if relation.is_input):
            rows = decoded(relation.sorts, problem.facts[relation].columns, problem.vocabularies)
            items += (Item(relation, row) for row in rows)
        marks: Mapping[Relation, set[tuple[Any, ...]]] = {relation: set() for relation in form.marks}
        for item in items:
            if item.relation in marks and not any(pattern.matches(item) for pattern in constraints.forbid):
                met = (any(pattern.matches(item) for pattern in alternatives) for alternatives in constraints.require)
                marks[item.relation].add((*item.fields, sum(bit << place for place, bit in enumerate(met))))
        vocabularies = {sort: vocabulary.copy() for sort, vocabulary in problem.vocabularies.items()}
        facts = {form.marks[r]: read_input(form.marks[r], marked, vocabularies, True)[0] for r, marked in marks.items()}
        facts[form.complete] = _unweighted([(1 << len(constraints.require)) - 1], 1)
        add_subterms(vocabularies)
        return self._for_bits(form.program), problem._replace(
            facts={**problem.facts, **facts}, vocabularies=vocabularies
        )


def _has(choice: Choice, relation: Relation, label: Hashable) -> bool:
    """Whether an item of this type and first label is among the choice's alternatives."""
    return any(chosen is relation and (labels is None or label in labels) for chosen, labels in choice)


def _in_fixed_order(due: Due) -> list[list[tuple[str, list[str]]]]:
    """A sort key for states. Their ids break ties between proofs, so they must not depend on a set's order."""
    choices = (
        sorted((r.name, sorted(map(repr, labels or ()))) for r, labels in choice)
        for choice in (due.forbidden, *due.required)
    )
    return [next(choices), *sorted(choices)]


def _are_tokens(problem: Problem, form: ByCells) -> bool:
    """Whether each fact of the inputs that the rewriting takes for tokens is one position wide."""
    ends = (problem.facts[relation].columns[:, list(relation.position_fields)] for relation in form.tokens)
    return all((np.diff(spans) == 1).all() for spans in ends)
