"""Lets the kernels call a user's function of an item."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from deductive.engine.agenda.kernel.priorities import BEST, RANK, RESULT, SCORE, SIZE, TABLES
from deductive.engine.agenda.model import AgendaModel
from deductive.engine.inputs.facts import Floats
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.user_functions import NotCompiled, adapter
from deductive.errors import OptionError
from deductive.logic.rules import Relation
from deductive.logic.sorts import Labels, Sort
from deductive.strategies.item_function import ItemFunction

_MEASURES = {"score": f"b[{SCORE}]", "size": f"int(b[{SIZE}])"}
_CELL_MEASURES = _MEASURES | {"best": f"b[{BEST}]", "rank": f"int(b[{RANK}])"}


class UserFunction:
    """An item is passed over if its type lacks a field that the function names, or its label has no numbers."""

    def __init__(self, asked: ItemFunction, model: AgendaModel, in_cell: bool) -> None:
        self._asked, self._model, program = asked, model, model.program
        self._measures = _CELL_MEASURES if in_cell else _MEASURES
        items = [r for r in program.relations if not r.is_input and r in model.tags and r is not program.goal]
        items = [program.cell.item.relation] if in_cell and program.cell else items
        fields = {name for relation in items for name in relation.field_names}
        self._fields = [name for name in asked.parameters if name not in self._measures or name in fields]
        self.relations = [relation for relation in items if set(self._fields) <= set(relation.field_names)]
        if not self.relations:
            raise OptionError(
                f"no type of item has the fields {', '.join(self._fields)}, which the strategy's function names: "
                f"it can take {', '.join(self._measures)} and the fields of one of {', '.join(map(repr, items))}"
            )
        pairs = ((name, _sort(relation, name)) for relation in self.relations for name in self._fields)
        self._tables = [(name, sort) for name, sort in dict.fromkeys(pairs) if isinstance(sort, Labels)]
        self._fixed = [self._features(name, model.inputs.vocabularies[sort].own) for name, sort in self._tables]
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._packed: dict[int, Floats] = {}

    def _features(self, name: str, labels: Sequence[Hashable]) -> list[Floats | None]:
        feature = self._asked.features.get(name)
        given = labels if feature is None else map(feature.get if isinstance(feature, Mapping) else feature, labels)
        found: list[Floats | None] = []
        for numbers in given:
            own = np.asarray(numbers)
            if numbers is not None and (own.dtype.kind not in "biuf" or own.ndim > 1):
                raise OptionError(
                    f"the strategy's function is compiled, so it takes numbers, and {numbers!r} is none: "
                    f"give the strategy {name}=a dict or a function from each label to a number or a tuple of them"
                )
            found.append(None if numbers is None else own.astype(np.float64))
        return found

    def fields(self, problem: Problem) -> dict[str, Any]:
        """For a search's memory."""
        parts, shapes = [np.zeros(TABLES + 2 * len(self._tables))], []
        parts[0][SIZE] = max(problem.sizes.values(), default=0)
        for number, (name, sort) in enumerate(self._tables):
            own = self._features(name, problem.vocabularies[sort].own)
            if own or number not in self._packed:
                table = _packed(name, self._fixed[number] + own)
                self._packed |= {} if own else {number: table}
            else:
                table = self._packed[number]
            parts[0][TABLES + 2 * number : TABLES + 2 * number + 2] = sum(map(len, parts)), len(table)
            parts.append(table.ravel())
            shapes.append(table.shape[1:])
        if tuple(shapes) not in self._compiled:
            self._compiled[tuple(shapes)] = self._compile(shapes)
        return {"numbers": np.concatenate(parts), "user_priority": self._compiled[tuple(shapes)].address}

    def _compile(self, shapes: Sequence[tuple[int, ...]]) -> Any:
        lines = []
        for relation in self.relations:
            tests, arguments = [f"a[0] == {self._model.tags[relation]}"], []
            for name in self._asked.parameters:
                if name not in self._fields:
                    arguments.append(self._measures[name])
                    continue
                field, table = f"a[{1 + relation.field_names.index(name)}]", (name, _sort(relation, name))
                if table not in self._tables:
                    arguments.append(field)
                    continue
                number = self._tables.index(table)
                width = shapes[number][0] if shapes[number] else 1
                parts = [f"b[int(b[{TABLES + 2 * number}]) + {field} * {width} + {k}]" for k in range(width)]
                tests += [f"{field} < b[{TABLES + 2 * number + 1}]", f"{parts[0]} == {parts[0]}"]
                arguments.append(f"({', '.join(parts)},)" if shapes[number] else parts[0])
            lines += [f"if {' and '.join(tests)}:", f"    b[{RESULT}] = function({', '.join(arguments)})"]
        try:
            return adapter(lines, self._asked.function, "int64", "float64")
        except NotCompiled as error:
            raise OptionError(f"{error}\nA strategy's function takes numbers and returns a number.") from None


def _sort(relation: Relation, field: str) -> Sort:
    return relation.sorts[relation.field_names.index(field)]


def _packed(name: str, features: Sequence[Floats | None]) -> Floats:
    """NaN stands for a label that has no numbers."""
    shapes = {own.shape for own in features if own is not None} or {()}
    if len(shapes) > 1:
        raise OptionError(f"the labels of {name} must all have the same count of numbers")
    missing = np.full(shapes.pop(), np.nan)
    return np.array([missing if own is None else own for own in features]).reshape(len(features), *missing.shape)
