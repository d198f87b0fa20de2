"""Compiles a strategy's function of an item (a priority, an estimate or a cell filter) for the kernels to call.

The kernel calls an adapter with two arrays: `a` is the item's key, and `b` is the memory's `numbers`. That holds the
result, the *measures* (score, size, best and rank), and tables of the numbers that stand for labels.
"""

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
    """A user's function, whose parameters name fields of an item or measures of it.

    It is not called for an item whose type lacks one of those fields, or whose label has no numbers.

    Attributes:
        relations: the types of item that it applies to. With `in_cell` it is a filter, for the cell's type alone.
    """

    def __init__(self, function: ItemFunction, model: AgendaModel, in_cell: bool) -> None:
        self._function, self._model, program = function, model, model.program
        self._measures = _CELL_MEASURES if in_cell else _MEASURES
        items = [r for r in program.relations if not r.is_input and r in model.tags and r is not program.goal]
        items = [program.cell.item.relation] if in_cell and program.cell else items
        fields = {name for relation in items for name in relation.field_names}
        self._fields = [name for name in function.parameters if name not in self._measures or name in fields]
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
        """Returns the number or numbers that stand for each label in this parameter; None for a label with none."""
        feature = self._function.features.get(name)
        given = labels if feature is None else map(feature.get if isinstance(feature, Mapping) else feature, labels)
        features: list[Floats | None] = []
        for numbers in given:
            array = np.asarray(numbers)
            if numbers is not None and (array.dtype.kind not in "biuf" or array.ndim > 1):
                raise OptionError(
                    f"the strategy's function is compiled, so it takes numbers, and {numbers!r} is not a number: "
                    f"give the strategy {name}=a dict or a function from each label to a number or a tuple of them"
                )
            features.append(None if numbers is None else array.astype(np.float64))
        return features

    def fields(self, problem: Problem) -> dict[str, Any]:
        """Returns the fields of a search's memory that let the kernel call the function on this problem's items."""
        parts, shapes = [np.zeros(TABLES + 2 * len(self._tables))], []
        parts[0][SIZE] = max(problem.sizes.values(), default=0)
        for number, (name, sort) in enumerate(self._tables):
            of_new_labels = self._features(name, problem.vocabularies[sort].own)
            if of_new_labels or number not in self._packed:
                table = _packed(name, self._fixed[number] + of_new_labels)
                if not of_new_labels:
                    self._packed[number] = table
            else:
                table = self._packed[number]
            parts[0][TABLES + 2 * number : TABLES + 2 * number + 2] = sum(map(len, parts)), len(table)
            parts.append(table.ravel())
            shapes.append(table.shape[1:])
        if tuple(shapes) not in self._compiled:
            self._compiled[tuple(shapes)] = self._compile(shapes)
        return {"numbers": np.concatenate(parts), "user_priority": self._compiled[tuple(shapes)].address}

    def _compile(self, shapes: Sequence[tuple[int, ...]]) -> Any:
        """Compiles the adapter. `shapes` has the shape of one label's numbers in each table."""
        lines = []
        for relation in self.relations:
            tests, arguments = [f"a[0] == {self._model.tags[relation]}"], []
            for name in self._function.parameters:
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
                # The label must be in the table, and its numbers must not be NaN.
                tests += [f"{field} < b[{TABLES + 2 * number + 1}]", f"{parts[0]} == {parts[0]}"]
                arguments.append(f"({', '.join(parts)},)" if shapes[number] else parts[0])
            lines += [f"if {' and '.join(tests)}:", f"    b[{RESULT}] = function({', '.join(arguments)})"]
        try:
            return adapter(lines, self._function.function, "int64", "float64")
        except NotCompiled as error:
            raise OptionError(f"{error}\nA strategy's function takes numbers and returns a number.") from None


def _sort(relation: Relation, field: str) -> Sort:
    return relation.sorts[relation.field_names.index(field)]


def _packed(name: str, features: Sequence[Floats | None]) -> Floats:
    """Stacks the labels' numbers into one table, with NaN for a label that has none."""
    shapes = {numbers.shape for numbers in features if numbers is not None} or {()}
    if len(shapes) > 1:
        raise OptionError(f"the labels of {name} must all have the same count of numbers")
    missing = np.full(shapes.pop(), np.nan)
    return np.array([missing if numbers is None else numbers for numbers in features]).reshape(
        len(features), *missing.shape
    )
