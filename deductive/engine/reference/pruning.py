"""Pruning for the reference interpreter, written from its definition in the manual.

An item's *merit* is its log value plus the log of its estimate. The kernels' pruning is tested against this module, so
it shares no code with theirs.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from deductive.engine.inputs.problem import Problem
from deductive.engine.inputs.vocabulary import decoded
from deductive.engine.plan.order import find_order
from deductive.engine.plan.schedule import NoOrder, candidate_levels
from deductive.errors import OptionError
from deductive.logic.cells import EstimateFactor
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Item, Relation
from deductive.logic.sorts import Labels
from deductive.logic.system import Program
from deductive.semirings import INSIDE, Semiring
from deductive.strategies import CellFilter
from deductive.strategies.item_function import ItemFunction

# A factor of zero counts as this, so that the items which have it are still ranked by their values.
LEAST_FACTOR = 1e-37
# A log merit that misses the edge of a beam by this share of the best was put outside by rounding alone.
BEAM_TOLERANCE = 5e-7
# Log merits that agree to so many decimals are tied.
TIE_DECIMALS = 10


class CellPruner:
    """Says in what order the cells are pruned, and which items each loses.

    Attributes:
        ranked_by: the semiring, Viterbi or inside, whose values the merits are made from.
        family: the cell's type of item, and the types that it forms cycles with inside a cell.
    """

    def __init__(self, program: Program, fixed: Problem, ranked_by: Semiring[Any]) -> None:
        assert program.cell is not None
        self._cell, self._fixed, self.ranked_by = program.cell, fixed, ranked_by
        self._relation = program.cell.item.relation
        self.family, self._level = _family_and_level(program, self._relation)
        self._factors: list[_Factor] | None = None
        exempt = program.cell.exempt
        self._exempt = set(_weights(exempt.relation, fixed)) if exempt else set()

    def level(self, item: Item) -> int:
        """Returns the level of the item's cell, such as its width. The cells of a lower level are pruned first."""
        return int(self._level.evaluate({f"p{k}": position for k, position in enumerate(item.positions)}))

    def competes(self, item: Item, problem: Problem) -> bool:
        """Says whether the item may be pruned: not if its label is exempt, nor in a last cell (the sentence's)."""
        if item.relation is not self._relation:
            return False
        fields = dict(zip(self._cell.item.names, item.fields, strict=True))
        if self._cell.exempt and tuple(fields[name] for name in self._cell.exempt.names) in self._exempt:
            return False
        sorts = enumerate(self._relation.position_sorts)
        last_level = sum(problem.sizes[sort] for k, sort in sorts if self._level.coefficient(f"p{k}") > 0)
        return not self._level.terms or self.level(item) < last_level

    def losers(self, scores: Mapping[Item, float], problem: Problem, keep: CellFilter) -> list[Item]:
        """Returns the items that the filter drops, given the log values of all that compete in their cells."""
        merits = dict(scores)
        if keep.use_estimate:
            for factor in self._estimate():
                words = factor.heaviest_words(problem)
                for item in merits:
                    merits[item] += factor.log_weight(item, words)
        cells = defaultdict(list)
        for item in sorted(merits, key=lambda item: (-round(merits[item], TIE_DECIMALS), _label_order(item, problem))):
            cells[item.positions].append(item)
        return [
            item
            for ranked in cells.values()
            for rank, item in enumerate(ranked)
            if not _is_kept(item, merits[item], merits[ranked[0]], rank, problem, keep)
        ]

    def _estimate(self) -> list["_Factor"]:
        """Returns the estimate's factors whose inputs were given. Their large tables are read on first use."""
        if self._factors is None:
            given = self._fixed.facts.keys() | self._fixed.arrays.keys()
            self._factors = [
                _Factor(factor, self._cell.item, self._fixed)
                for factor in self._cell.estimate
                if factor.table.relation in given and (factor.link is None or factor.link.relation in given)
            ]
        return self._factors


def _family_and_level(program: Program, relation: Relation) -> tuple[tuple[Relation, ...], Linear]:
    """Returns the item types that are pruned together, and their level as a function of their positions.

    The level is zero if no cell depends on another. If the rules have no order, it is the width, or the only position.
    """
    try:
        stages = find_order(program, False).stages
    except NoOrder:
        stages = []
    for stage in stages:
        for family in stage.families:
            if relation in family:
                return family, stage.levels.get(family, Linear())
    return (relation,), candidate_levels(relation)[0]


def _label_order(item: Item, problem: Problem) -> list[tuple[float, str]]:
    """Returns the sort key that breaks ties: labels in the solver's order, then the terms that the rules built."""
    order: list[tuple[float, str]] = []
    for sort, field in zip(item.relation.sorts, item.fields, strict=True):
        number = problem.vocabularies[sort].find(field) if isinstance(sort, Labels) else field
        order.append((math.inf, repr(field)) if number is None else (number, ""))
    return order


def _is_kept(item: Item, merit: float, best: float, rank: int, problem: Problem, keep: CellFilter) -> bool:
    """Applies the filter to an item, given its merit, the best merit in its cell and its rank there from zero."""
    if keep.test:
        size = max(problem.sizes.values(), default=0)
        return _passes(keep.test, item, {"score": merit, "size": size, "best": best, "rank": rank})
    if keep.keep:
        return rank < keep.keep
    return merit >= best + math.log(keep.ratio) - BEAM_TOLERANCE * (1 + abs(best))


def _passes(test: ItemFunction, item: Item, measures: Mapping[str, float]) -> bool:
    """Calls a user's filter. An item with a label that has no number passes."""
    relation, arguments = item.relation, []
    for name in test.parameters:
        if name in relation.field_names:
            place = relation.field_names.index(name)
            field = item.fields[place]
            arguments.append(_label_numbers(test, name, field) if isinstance(relation.sorts[place], Labels) else field)
        elif name in measures:
            arguments.append(measures[name])
        else:
            raise OptionError(
                f"the strategy's function names {name}, which is no field of the cell's items: "
                f"it can take {', '.join(measures)} and the fields of {relation!r}"
            )
    return None in arguments or bool(test.function(*arguments))


def _label_numbers(test: ItemFunction, name: str, label: Any) -> float | tuple[float, ...] | None:
    """Returns the number or numbers that stand for a label in a user's function, or None if it has none."""
    feature, numbers = test.features.get(name), label
    if feature is not None:
        numbers = feature.get(label) if isinstance(feature, Mapping) else feature(label)
    if numbers is None:
        return None
    if isinstance(numbers, Real | np.bool_):
        return float(numbers)
    if isinstance(numbers, tuple | list | np.ndarray) and all(
        isinstance(number, Real | np.bool_) for number in numbers
    ):
        return tuple(map(float, numbers))
    raise OptionError(
        f"the strategy's function takes numbers, and {numbers!r} is not a number: "
        f"give the strategy {name}=a dict or a function from each label to a number or a tuple of them"
    )


def _weights(relation: Relation, problem: Problem) -> dict[tuple[Any, ...], float]:
    """Returns the weight of each fact of an input, by its fields. An input that was left out has no facts."""
    if relation in problem.arrays:
        array = problem.arrays[relation]
        rows = decoded(relation.sorts, np.argwhere(array), problem.vocabularies)
        return dict(zip(rows, array[array != 0].tolist(), strict=True))
    if relation not in problem.facts:
        return {}
    return {fact.fields: math.exp(log) for fact, log in problem.weighted(relation, INSIDE).items()}


class _Factor:
    """One factor of a cell's estimate: `table[labels…, c] * link[c, w] * context[w, position]`, summed over `c`."""

    def __init__(self, factor: EstimateFactor, cell_item: Atom, fixed: Problem) -> None:
        self._factor, self._names = factor, cell_item.names
        self._table = _weights(factor.table.relation, fixed)
        self._word_classes: defaultdict[Any, dict[Any, float]] = defaultdict(dict)
        if factor.context is None:
            return
        (summed,) = (k for k, name in enumerate(factor.table.names) if name not in cell_item.names)
        classes = {fields[summed] for fields in self._table}
        if factor.link is None:
            self._word_classes.update({word: {word: 1.0} for word in classes})
            return
        word_place = factor.link.names.index(factor.context.label_names[0])
        for fields, weight in _weights(factor.link.relation, fixed).items():
            if fields[1 - word_place] in classes:
                self._word_classes[fields[word_place]][fields[1 - word_place]] = weight

    def heaviest_words(self, problem: Problem) -> dict[int, Any]:
        """Returns the word at each position: where there are weighted alternatives, the heaviest."""
        if self._factor.context is None:
            return {}
        relation = self._factor.context.relation
        weights = _weights(relation, problem)
        facts = [Item(relation, fields) for fields in sorted(weights, key=weights.__getitem__)]
        return {fact.positions[0]: fact.labels[0] for fact in facts}

    def log_weight(self, item: Item, words: Mapping[int, Any]) -> float:
        """Returns the log of the factor for an item. It is zero if the neighbouring word is missing or unknown."""
        table, context = self._factor.table, self._factor.context
        fields = dict(zip(self._names, item.fields, strict=True))

        def fit(word_class: Any) -> float:
            return self._table.get(tuple(fields.get(name, word_class) for name in table.names), 0.0)

        if context is None:
            return math.log(max(fit(None), LEAST_FACTOR))
        position = int(context.positions[0].evaluate(fields))
        if position not in words or words[position] not in self._word_classes:
            return 0.0
        classes = self._word_classes[words[position]]
        total = sum(fit(word_class) * weight for word_class, weight in classes.items())
        return math.log(max(total / max(classes.values()), LEAST_FACTOR))
