"""The reference interpreter: finds every hyperedge of every item, then solves the equations that they make.

It runs any system in any semiring, and is what the kernels are tested against.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import evolve

from deductive._util.limits import LARGEST_NUMBER, too_large_a_number, too_many_items
from deductive.engine.forest.solution import Inference, Solution
from deductive.engine.inputs.problem import Problem
from deductive.engine.plan.matching import Database, Matcher
from deductive.engine.reference.pruning import CellPruner
from deductive.errors import DivergenceError, LimitError
from deductive.logic.rules import Item, Relation
from deductive.logic.sorts import Number
from deductive.logic.system import Program
from deductive.semirings import Semiring
from deductive.semirings.equations import best_terms, solve
from deductive.strategies.strategy import KEEP_ALL, CellFilter

MOST_HYPEREDGES = 10_000_000
# An item, a fact, or the number of a rule.
Factor = Item | int


def interpret(
    program: Program,
    problem: Problem,
    semiring: Semiring[Any],
    rules: Iterable[int],
    pruner: CellPruner | None = None,
    keep: CellFilter = KEEP_ALL,
) -> Solution:
    """Solves a problem with the rules that have the given numbers. With a pruner, each cell keeps what `keep` says."""
    search = _Search(program, problem, semiring, rules)
    dropped = {}
    if pruner is None:
        search.draw_conclusions()
    else:
        dropped = _search_with_pruning(search, pruner, keep)
    hyperedges = search.hyperedges
    equations: dict[Factor, list[tuple[Factor, ...]]] = {item: search.terms(item) for item in hyperedges}
    values = solve(equations, search.weights(semiring), semiring)
    best = {}
    if semiring.selective:
        for item, term in best_terms(equations, values, semiring).items():
            if isinstance(item, Item) and item.relation not in program.unweighted:
                best[item] = list(hyperedges[item])[term].without_facts()
    proved = {item: values[item] for item in hyperedges if not semiring.is_zero(values[item])}
    return Solution(proved, best, hyperedges, values, dropped)


class _Search:
    """Finds one problem's items and their hyperedges by forward chaining. It computes no values.

    Attributes:
        hyperedges: each item's hyperedges, as a set that keeps the order in which they were found.
        agenda: the items whose conclusions are yet to be drawn.
        extended: the items that have gained a hyperedge since the caller last cleared this set.
    """

    def __init__(self, program: Program, problem: Problem, semiring: Semiring[Any], rules: Iterable[int]) -> None:
        self.program, self.problem = program, problem
        self.hyperedges: dict[Item, dict[Inference, None]] = {}
        self.agenda: deque[Item] = deque()
        self.extended: set[Item] = set()
        self._applied = 0
        self._mask = None if problem.mask is None else frozenset(problem.mask)
        self._database = Database(lambda relation: problem.weighted(relation, semiring))
        self._matchers: dict[int, Matcher] = {}
        self._premise_places: dict[Relation, list[tuple[int, int]]] = {}
        for number in rules:
            rule = program.rules[number]
            premises = rule.atoms[1:]
            self._matchers[number] = Matcher(evolve(rule, premises=premises, filters=()), problem.sizes)
            for slot, premise in enumerate(premises):
                self._premise_places.setdefault(premise.relation, []).append((number, slot))
            if all(premise.relation.is_input for premise in premises):
                self._apply(number, {})

    def draw_conclusions(self, must_wait: Callable[[Item], bool] = lambda _: False) -> list[Item]:
        """Empties the agenda. Returns the items that must wait, from which nothing has been concluded."""
        waiting = []
        while self.agenda:
            item = self.agenda.popleft()
            if must_wait(item):
                waiting.append(item)
                continue
            self._database.add(item)
            for number, slot in self._premise_places.get(item.relation, ()):
                self._apply(number, {slot: item})
        return waiting

    def _apply(self, number: int, given: dict[int, Item]) -> None:
        """Adds every hyperedge of a rule that has the given items in the given places among its premises."""
        for item, premises in self._matchers[number].matches(given, self._database):
            if self._is_masked(item, number):
                continue
            if item not in self.hyperedges:
                _check_limits(item, len(self.hyperedges), self.problem)
                self.hyperedges[item] = {}
                self.agenda.append(item)
            self.hyperedges[item][Inference(number, premises[: len(self.program.rules[number].premises)])] = None
            self.extended.add(item)
            self._applied += 1
            if self._applied > MOST_HYPEREDGES:
                raise LimitError(f"the interpreter stops at {MOST_HYPEREDGES:,} rule applications")

    def _is_masked(self, item: Item, rule: int) -> bool:
        """Says whether the problem's mask forbids the item. Rules that stay within a cell are not masked."""
        cell = self.program.cell
        if self._mask is None or cell is None or rule in self.program.cell_cycles:
            return False
        return item.relation is cell.item.relation and item not in self._mask

    def terms(self, item: Item) -> list[tuple[Factor, ...]]:
        """Returns the products whose sum is the item's value. An unweighted item has one, the empty product."""
        if item.relation in self.program.unweighted:
            return [()]
        return [hyperedge.factors for hyperedge in self.hyperedges[item]]

    def weights(self, semiring: Semiring[Any]) -> dict[Factor, Any]:
        """Returns the value of each rule, and of each fact of the inputs that the rules mention."""
        weights: dict[Factor, Any] = {n: semiring.of_rule(self.program.rules[n].weight) for n in self._matchers}
        for relation in self._premise_places:
            if relation.is_input:
                weights.update(self.problem.weighted(relation, semiring).items())
        return weights


def _search_with_pruning(search: _Search, pruner: CellPruner, keep: CellFilter) -> dict[Item, float]:
    """Prunes the lowest cells whenever nothing else can be concluded. Returns the items dropped, with their scores.

    A cell's items wait until then, so the rules that stay within the cell apply to the survivors alone.
    """
    waiting: dict[int, list[Item]] = {}
    dropped: dict[Item, float] = {}
    pruned_level = -math.inf
    weights = search.weights(pruner.ranked_by)
    scores: dict[Factor, float] = {}

    def must_wait(item: Item) -> bool:
        return item.relation in pruner.family and pruner.level(item) > pruned_level

    while True:
        for item in search.draw_conclusions(must_wait):
            waiting.setdefault(pruner.level(item), []).append(item)
        if not waiting:
            return dropped
        pruned_level = min(waiting)
        items = waiting.pop(pruned_level)
        rivals = [item for item in items if pruner.competes(item, search.problem)]
        # Only in a system without an order can an item of an earlier level gain a hyperedge, and so a new score.
        if not scores or not search.extended.isdisjoint(scores):
            scores = dict(weights)
        search.extended.clear()
        scores = _with_scores(rivals, scores, search, pruner.ranked_by)
        # The rules within the cell may yet add to the rivals' scores, so those are not kept.
        rival_scores = {item: scores.pop(item) for item in rivals}
        for item in pruner.losers(rival_scores, search.problem, keep):
            dropped[item] = rival_scores[item]
            del search.hyperedges[item]
        search.agenda.extend(item for item in items if item in search.hyperedges)


def _with_scores(
    items: Iterable[Item], known: Mapping[Factor, float], search: _Search, semiring: Semiring[Any]
) -> dict[Factor, float]:
    """Returns the known values, and those of these items and all below them, by the hyperedges found so far."""
    equations: dict[Factor, list[tuple[Factor, ...]]] = {}
    needed: list[Factor] = list(items)
    while needed:
        item = needed.pop()
        if isinstance(item, Item) and item not in known and item not in equations:
            equations[item] = search.terms(item)
            needed += (factor for term in equations[item] for factor in term)
    try:
        return solve(equations, known, semiring)
    except DivergenceError as error:
        raise DivergenceError(error.items, error.semiring, ", by which pruning ranks items") from None


def _check_limits(item: Item, count: int, problem: Problem) -> None:
    if count >= problem.max_items:
        raise too_many_items(item.relation.name, problem.max_items)
    if any(
        sort == Number and abs(n) > LARGEST_NUMBER for sort, n in zip(item.relation.sorts, item.fields, strict=True)
    ):
        raise too_large_a_number(item.relation.name)
