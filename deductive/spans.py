"""A sentence's chart in the grammar's terms: its entries, and statistics of its cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from deductive.engine.backend import Columns
from deductive.engine.chart import Chart
from deductive.engine.problem import as_item
from deductive.logic import Atom, Item
from deductive.semirings import VITERBI, is_log_probability
from deductive.systems.feeds import HiddenLabel
from deductive.systems.trees import children_as_written, label_text

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable


@frozen
class Entry:
    """One item. Under Viterbi, `children` is its best rule's right side and `splits` is where they meet."""

    start: int
    end: int
    label: str
    value: Any
    children: tuple[str, ...] = ()
    splits: tuple[int, ...] = ()
    is_token: bool = False


@frozen
class Spread:
    mean: float
    most: float
    least: float


@frozen
class Statistics:
    """Over the cells that are not empty, after pruning and unary rules, tokens included.

    Attributes:
        log_ratios: in each cell, the natural logarithm of its best item's probability over its worst's.
        pushed, popped: if an agenda ran, how many items of any type it was given, and how many turns it gave out.
        estimated: how many more items it took to find A*'s estimate.
    """

    cells: int
    items: int
    pruned: int
    items_per_cell: Spread
    log_ratios: Spread
    pushed: int | None = None
    popped: int | None = None
    estimated: int | None = None


def _is_token(label: object) -> bool:
    return isinstance(label, HiddenLabel) and label.is_token


def _shown(labels: tuple[object, ...]) -> object:
    return labels[0] if len(labels) == 1 else label_text(labels)


def _spans(chart: Chart) -> Columns:
    """The items of each type that has a label and two positions."""
    relations = [r for r in chart.relations if r.label_fields and len(r.position_fields) == 2]
    parts = [*map(chart.columns, relations)]
    positions = [np.concatenate([np.zeros(0, np.int64), *(part.positions[end] for part in parts)]) for end in (0, 1)]
    return Columns(
        [own for part in parts for own in part.labels], positions, [v for part in parts for v in part.values]
    )


class SpanChart:
    """`rich.print` draws it as a triangle.

    Attributes:
        items: the engine's chart, with each item's proof.
    """

    def __init__(self, tokens: Sequence[str], items: Chart, under_viterbi: Callable[[], Chart]) -> None:
        self.tokens, self.items, self._under_viterbi = tokens, items, under_viterbi

    @property
    def value(self) -> Any:
        return self.items.value

    def __getitem__(self, item: Atom | Item | tuple[str, int, int]) -> Any:
        """The value of a span, as in `chart["NP", 0, 2]`."""
        if isinstance(item, Atom | Item):
            if item.relation.name != "span" or item.relation in self.items.relations:
                return self.items[item]
            item = as_item(item).fields
        return self._values.get(item, self.items.semiring.zero)

    @cached_property
    def _items(self) -> dict[Item, Any]:
        return {item: value for item, value in self.items.items().items() if item.labels and len(item.positions) == 2}

    @cached_property
    def _values(self) -> dict[tuple[Any, ...], Any]:
        shown = ((item, value) for item, value in self._items.items() if not _is_token(item.labels[0]))
        return {(label_text(item.labels), *item.positions): value for item, value in shown}

    def entries(self) -> list[Entry]:
        """Sorted by start, end and label."""
        semiring = self.items.semiring
        found = [Entry(k, k + 1, token, semiring.one, is_token=True) for k, token in enumerate(self.tokens)]
        ways = self.items.best_ways if semiring is VITERBI else None
        for item, value in self._items.items():
            start, end = item.positions
            if not _is_token(item.labels[0]):
                children = list(children_as_written(item, ways)) or [(self.tokens[start], 1)] if ways else []
                splits = tuple(accumulate((width for _, width in children[:-1]), initial=start))[1:]
                found.append(
                    Entry(start, end, label_text(item.labels), value, tuple(name for name, _ in children), splits)
                )
        return sorted(found, key=lambda entry: (entry.start, entry.end, entry.label))

    def cells(self) -> dict[tuple[int, int], list[tuple[Any, object]]]:
        """The value and label of each item but the tokens, by start and end. Much faster than `entries`."""
        labels, (starts, ends), values = _spans(self.items)
        cells: dict[tuple[int, int], list[tuple[Any, object]]] = {}
        for own, start, end, value in zip(labels, starts.tolist(), ends.tolist(), values, strict=True):
            if not _is_token(own[0]):
                cells.setdefault((start, end), []).append((value, _shown(own)))
        return cells

    def best_spans(self) -> set[tuple[object, ...]]:
        """The label, as `cells` has it, the start and the end of each item of the best parse."""
        items = self.items.derivation.items if self.items.derivation else ()
        return {(_shown(item.labels), *item.positions) for item in items if item.labels}

    def statistics(self) -> Statistics:
        weighted = self.items if is_log_probability(self.items.semiring) else self._under_viterbi()
        labels, (starts, ends), values = _spans(weighted)
        tokens = {label for label in set(labels) if _is_token(label[0])}
        shown = np.array([label not in tokens for label in labels], bool)
        count = len(self.tokens)
        cells = np.concatenate([(starts * (count + 1) + ends)[shown], np.arange(count) * (count + 2) + 1])
        order = np.argsort(cells)
        scores = np.concatenate([np.array(values)[shown], np.zeros(count)])[order]
        _, firsts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
        ratios = np.maximum.reduceat(scores, firsts) - np.minimum.reduceat(scores, firsts)
        work = (*self.items.work, self.items.estimate_items) if self.items.work else ()
        return Statistics(len(sizes), len(cells), self.items.pruned, _spread(sizes), _spread(ratios), *work)

    def __rich__(self) -> ConsoleRenderable:
        from deductive.display.charts import Triangle

        return Triangle(self)


def _spread(values: np.typing.NDArray[Any]) -> Spread:
    return Spread(float(values.mean()), values.max().item(), values.min().item()) if len(values) else Spread(0, 0, 0)
