"""The reference interpreter: finds every way to prove every item, then solves the equations that they make.

It runs any system in any semiring, and is what the kernels are tested against.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from attrs import evolve, frozen

from deductive.engine.matching import Database, Matcher
from deductive.engine.problem import Problem
from deductive.errors import LimitError
from deductive.limits import LARGEST_NUMBER, too_large_a_number, too_many_items
from deductive.logic.rules import Item, Relation
from deductive.logic.sorts import Number
from deductive.logic.system import Program
from deductive.semirings import Semiring
from deductive.semirings.equations import best_terms, solve

MOST_WAYS = 10_000_000


class Way(NamedTuple):
    """One application of a rule, by its number, to these premises."""

    rule: int
    premises: tuple[Item, ...]

    @property
    def factors(self) -> tuple[Item | int, ...]:
        return (self.rule, *self.premises)

    def without_facts(self) -> "Way":
        return Way(self.rule, tuple(premise for premise in self.premises if not premise.relation.is_input))


@frozen
class Solution:
    """Each item's value and, in a selective semiring, its best way, with the premises that are items.

    Attributes:
        ways, factors: from the interpreter, all the ways of each item; and the value of each item, fact and rule.
    """

    values: Mapping[Item, Any]
    best: Mapping[Item, Way]
    ways: Mapping[Item, Iterable[Way]] = {}
    factors: Mapping[Item | int, Any] = {}


def interpret(program: Program, problem: Problem, semiring: Semiring[Any], rules: Iterable[int]) -> Solution:
    """Runs the rules that have these numbers."""
    known: dict[Item | int, Any] = {}

    @cache
    def read(relation: Relation) -> list[Item]:
        facts = problem.weighted(relation, semiring)
        known.update(facts.items())
        return list(facts)

    matchers = {
        number: Matcher(evolve(rule, premises=rule.atoms[1:], filters=()), problem.sizes)
        for number in rules
        for rule in [program.rules[number]]
    }
    ways = _find_ways(program, problem, matchers, Database(read))
    for number in matchers:
        known[number] = semiring.of_rule(program.rules[number].weight)
    equations: dict[Item | int, list[tuple[Item | int, ...]]] = {
        item: [()] if item.relation in program.unweighted else [way.factors for way in found]
        for item, found in ways.items()
    }
    values = solve(equations, known, semiring)
    best = {}
    for item, term in best_terms(equations, values, semiring).items() if semiring.selective else ():
        if isinstance(item, Item) and item.relation not in program.unweighted:
            best[item] = list(ways[item])[term].without_facts()
    return Solution({item: values[item] for item in ways if not semiring.is_zero(values[item])}, best, ways, values)


def _find_ways(
    program: Program, problem: Problem, matchers: Mapping[int, Matcher], database: Database
) -> dict[Item, dict[Way, None]]:
    ways: dict[Item, dict[Way, None]] = {}
    agenda: list[Item] = []
    applied = 0

    def apply(number: int, given: dict[int, Item]) -> None:
        nonlocal applied
        for item, premises in matchers[number].matches(given, database):
            if _is_masked(item, number, program, problem):
                continue
            if item not in ways:
                _check_limits(item, len(ways), problem)
                ways[item] = {}
                agenda.append(item)
            ways[item][Way(number, premises[: len(program.rules[number].premises)])] = None
            if (applied := applied + 1) > MOST_WAYS:
                raise LimitError(f"the interpreter stops at {MOST_WAYS:,} rule applications")

    users: dict[Relation, list[tuple[int, int]]] = {}
    for number in matchers:
        premises = program.rules[number].atoms[1:]
        for slot, premise in enumerate(premises):
            users.setdefault(premise.relation, []).append((number, slot))
        if all(premise.relation.is_input for premise in premises):
            apply(number, {})
    for item in agenda:
        database.add(item)
        for number, slot in users.get(item.relation, ()):
            apply(number, {slot: item})
    return ways


def _check_limits(item: Item, count: int, problem: Problem) -> None:
    if count >= problem.max_items:
        raise too_many_items(item.relation.name, problem.max_items)
    if any(
        sort == Number and abs(n) > LARGEST_NUMBER for sort, n in zip(item.relation.sorts, item.fields, strict=True)
    ):
        raise too_large_a_number(item.relation.name)


def _is_masked(item: Item, rule: int, program: Program, problem: Problem) -> bool:
    if problem.mask is None or program.cell is None or rule in program.cell_cycles:
        return False
    return item.relation is program.cell.item.relation and item not in problem.mask
