"""Turns a problem with constraints into a plain problem of a restricted system."""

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
# Types of item, each with the first labels that count, or None for all.
Choice = frozenset[tuple[Relation, frozenset[Hashable] | None]]


class Due(NamedTuple):
    """The state of a cell: what must yet be in it, and what must not."""

    required: frozenset[Choice] = frozenset()
    forbidden: Choice = frozenset()


def _unweighted(columns: Any, arity: int) -> Facts:
    rows = np.array(columns, np.int64).reshape(len(columns), arity)
    return Facts(rows, np.ones(len(rows), bool))


def _cell_of(pattern: Pattern) -> tuple[int, ...] | None:
    """Its span, if it names one and at most first labels."""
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
    def __init__(self, runner: Runner) -> None:
        self._runner, self._program = runner, runner.program.without_filters
        self._for_cells = lru_cache(maxsize=32)(self._make_for_cells)
        self._for_bits = lru_cache(maxsize=8)(lambda program: runner.of(program, runner.fixed))

    def task(self, problem: Problem, constraints: Constraints) -> Task:
        for relation in (pattern.relation for pattern in constraints.patterns):
            if relation not in self._program.relations or relation is self._program.goal:
                raise InputError(
                    f"a constraint has {relation!r}, which no proof in {self._program.name} can lack or have"
                )
        return self._by_cells(problem, constraints) or self._by_bits(problem, constraints)

    def _by_cells(self, problem: Problem, constraints: Constraints) -> Task | None:
        """None where that way cannot serve."""
        labelled = frozenset(relation for relation, labels in _choice(constraints.patterns) if labels is not None)
        form, built = by_cells(self._program, labelled), {each.result for each in self._program.constructors}
        if form is None or any(_cell_of(p) is None or p.relation not in form.tables for p in constraints.patterns):
            return None
        if any(sort in built or problem.vocabularies[sort].own for r in labelled for sort in r.label_sorts[:1]):
            return None
        if any(len({*map(_cell_of, each)}) != 1 for each in constraints.require) or not _are_tokens(problem, form):
            return None
        cells: dict[Any, Due] = {}
        for each in constraints.require:
            cell = _cell_of(next(iter(each)))
            cells[cell] = Due(cells.get(cell, Due()).required | {_choice(each)})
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
        own = {
            form.kind: _unweighted(np.column_stack([kinds, spans])[~crosses], 3),
            form.loose: _unweighted(spans[~((i == start) & (j == end)).any(axis=1)], 2),
            form.covers: _unweighted(spans[((i <= start) & (start < end) & (end <= j)).all(axis=1)], 2),
            form.is_empty: _unweighted([()] * (not len(required)), 0),
        }
        vocabularies = {**problem.vocabularies, State: Vocabulary((), runner.fixed.vocabularies[State])}
        return runner, problem._replace(facts={**runner.fixed.facts, **problem.facts, **own}, vocabularies=vocabularies)

    def _make_for_cells(self, form: ByCells, kinds: frozenset[Due]) -> tuple[Runner, list[Due]]:
        fixed, states = self._runner.fixed, [Due(), *sorted(kinds - {Due()}, key=_in_fixed_order)]
        parts: dict[Relation, list[Integers]] = {
            t: [] for own in form.tables.values() for t in astuple(own, recurse=False)
        }
        for number, due in enumerate(states):
            for relation, tables in form.tables.items():
                is_labelled = len(tables.admits.sorts) > 1
                vocabulary = fixed.vocabularies[tables.admits.sorts[1]] if is_labelled else Vocabulary([None])
                groups: dict[frozenset[Choice], list[int]] = {}
                for code, label in enumerate(vocabulary.labels(range(len(vocabulary)))):
                    if not _has(due.forbidden, relation, label):
                        left = frozenset(each for each in due.required if not _has(each, relation, label))
                        groups.setdefault(left, []).append(code)
                for left, codes in groups.items():
                    if (after := Due(left, due.forbidden)) not in states:
                        states.append(after)
                    rows = np.column_stack([np.full(len(codes), number), codes])[:, : 1 + is_labelled]
                    parts[tables.admits].append(rows)
                    parts[tables.moves].append(np.column_stack([rows, np.full(len(codes), states.index(after))]))
                    parts[tables.accepts].append(rows[: 0 if left else None])
        facts = {table: _unweighted(np.concatenate(own), len(table.sorts)) for table, own in parts.items()}
        vocabularies = {**fixed.vocabularies, State: Vocabulary(range(len(states)))}
        fixed = fixed._replace(facts={**fixed.facts, **facts}, vocabularies=vocabularies)
        return self._runner.of(form.program, fixed), states

    @cached_property
    def _unconstrained(self) -> Runner:
        return self._runner.exhaustive(self._program)

    def _by_bits(self, problem: Problem, constraints: Constraints) -> Task:
        """The marks must list all that is allowed, so the problem is first solved as it is."""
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
                met = (any(pattern.matches(item) for pattern in each) for each in constraints.require)
                marks[item.relation].add((*item.fields, sum(bit << place for place, bit in enumerate(met))))
        vocabularies = {sort: vocabulary.copy() for sort, vocabulary in problem.vocabularies.items()}
        facts = {form.marks[r]: read_input(form.marks[r], own, vocabularies, True)[0] for r, own in marks.items()}
        facts[form.complete] = _unweighted([(1 << len(constraints.require)) - 1], 1)
        add_subterms(vocabularies)
        return self._for_bits(form.program), problem._replace(
            facts={**problem.facts, **facts}, vocabularies=vocabularies
        )


def _has(choice: Choice, relation: Relation, label: Hashable) -> bool:
    return any(own is relation and (labels is None or label in labels) for own, labels in choice)


def _in_fixed_order(due: Due) -> list[list[tuple[str, list[str]]]]:
    """States break ties, so their order must not hang on that of a set."""
    choices = (
        sorted((r.name, sorted(map(repr, labels or ()))) for r, labels in own) for own in (due.forbidden, *due.required)
    )
    return [next(choices), *sorted(choices)]


def _are_tokens(problem: Problem, form: ByCells) -> bool:
    ends = (problem.facts[relation].columns[:, list(relation.position_fields)] for relation in form.tokens)
    return all((np.diff(own) == 1).all() for own in ends)
