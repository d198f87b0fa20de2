"""A function of an item that the user gives to a strategy: a priority, an estimate or a filter."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from attrs import field, frozen

from deductive.errors import OptionError

# For a field of labels: the number, or the tuple of numbers, that stands for each.
Feature = Mapping[Any, Any] | Callable[[Any], Any]


@frozen(eq=False)
class ItemFunction:
    """A user's function of an item. The names of its parameters say which fields and scores it is given.

    Attributes:
        features: by parameter, the numbers that stand for a field's labels, since compiled code takes only numbers.
    """

    function: Callable[..., Any] = field()
    features: Mapping[str, Feature]

    @function.validator
    def _check(self, _: object, function: object) -> None:
        if not callable(function):
            raise OptionError(f"a strategy takes a function of an item's fields, not {function!r}")
        if unused := [name for name in self.features if name not in self.parameters]:
            raise OptionError(f"the strategy has numbers for {unused[0]}, but its function has no such parameter")

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    def relabeled(self, original: Callable[[Any], Any]) -> "ItemFunction":
        """The same function for labels that stand for others. `original` gives the label that each stands for."""

        def composed(feature: Feature) -> Feature:
            numbers_of = feature.get if isinstance(feature, Mapping) else feature
            return lambda label: numbers_of(original(label))

        return ItemFunction(self.function, {name: composed(feature) for name, feature in self.features.items()})
