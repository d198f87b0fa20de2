"""Groups a chart's items by cell, for the chart's views. A cell holds the items that have one start and one end.

The items are read as columns, without an `Item` object for each, which is fast enough for millions.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cmp_to_key
from operator import itemgetter
from typing import Any

from attrs import Factory, define, frozen

from deductive.chart_filter import EVERYTHING, ChartFilter
from deductive.engine.backend.interface import Columns
from deductive.engine.solver.chart import Chart
from deductive.grammar.compiled import HiddenLabel
from deductive.logic import Item, Relation
from deductive.parser.trees import label_text
from deductive.semirings import Semiring, is_builtin
from deductive.semirings.semiring import equal

Span = tuple[int, int]


def is_token(label: object) -> bool:
    """Whether a chart label stands for a token, and not for a nonterminal or a part of a long rule."""
    return isinstance(label, HiddenLabel) and label.is_token


def shown_label(labels: tuple[Hashable, ...]) -> object:
    """An item's label if it has just one, and otherwise its labels joined as in `N^G`."""
    return labels[0] if len(labels) == 1 else label_text(labels)


def span_relations(chart: Chart) -> list[Relation]:
    """The types of item that have a label and two positions."""
    return [relation for relation in chart.relations if relation.label_fields and len(relation.position_fields) == 2]


def best_items(chart: Chart | None) -> list[Item]:
    """The items with a label and a span that the best proof uses, parents first. Empty if there is no proof."""
    if chart is None or (proof := chart.proof()) is None:
        return []
    return [Item(relation, fields) for relation in span_relations(chart) for fields in proof.uses(relation)]


@frozen(eq=False)
class Label:
    """An item without its start and end. Within one call of `read_cells`, equal labels are the same object.

    Attributes:
        parts: the item's label fields.
        text: those fields as they are shown.
    """

    relation: Relation
    parts: tuple[Hashable, ...]
    text: str

    def item(self, start: int, end: int) -> Item:
        """The item that has this label over the given span."""
        places = self.relation.label_fields + self.relation.position_fields
        fields = dict(zip(places, (*self.parts, start, end), strict=True))
        return Item(self.relation, tuple(fields.get(place) for place in range(len(self.relation.sorts))))


Scored = tuple[Any, Label]


@define
class CellItems:
    """The items of one cell, each as its value and its label.

    Attributes:
        kept: the items that are in the chart.
        in_best: the labels that the best parse has in this cell, parents first.
        pruned: the items that pruning dropped and that were not proved again.
        proved_again: the labels in `kept` that pruning dropped and that a unary rule then proved again.
    """

    semiring: Semiring[Any]
    kept: list[Scored] = Factory(list)
    in_best: list[Label] = Factory(list)
    pruned: list[Scored] = Factory(list)
    proved_again: set[Label] = Factory(set)

    def ranked(self, items: list[Scored], count: int | None = None) -> list[Scored]:
        """The `count` best of these items, or all of them, best first.

        The values of a user's semiring have an order only if it is selective. Otherwise the items stay as they are.
        """
        count, plus = len(items) if count is None else count, self.semiring.plus
        if is_builtin(self.semiring):
            return heapq.nlargest(count, items, key=itemgetter(0))

        def compare(a: Scored, b: Scored) -> int:
            return equal(plus(a[0], b[0]), a[0]) - equal(plus(a[0], b[0]), b[0])

        return heapq.nlargest(count, items, key=cmp_to_key(compare)) if self.semiring.selective else items[:count]

    def best_kept(self, count: int) -> list[Scored]:
        """The best parse's items in this cell, and then the best others up to `count` in all, best first."""
        chosen = [item for item in self.kept if item[1] in self.in_best] if self.in_best else []
        others = [item for item in self.ranked(self.kept, count) if item[1] not in self.in_best]
        return self.ranked(chosen + others[: max(0, count - len(chosen))])


def read_cells(
    chart: Chart, only: ChartFilter = EVERYTHING, best: Iterable[Item] = (), *, with_pruned: bool = False
) -> dict[Span, CellItems]:
    """Group a chart's items by their start and end. Tokens, and cells that have no item to show, are left out.

    Args:
        only: its label patterns and its span choose the items. Its `best` is not applied here.
        best: the items of the best parse, which fill each cell's `in_best`.
        with_pruned: whether to fill `pruned` and `proved_again` too.
    """
    cells: dict[Span, CellItems] = {}
    labels = {relation: _Labels(relation, only.has_label) for relation in span_relations(chart)}

    def grouped(columns: Columns, known: _Labels) -> Iterator[tuple[CellItems, list[Scored]]]:
        groups: dict[Span, list[Scored]] = {}
        spans = zip(*(column.tolist() for column in columns.positions), strict=True)
        for label, span, value in zip(map(known.__getitem__, columns.labels), spans, columns.values, strict=True):
            if label:
                groups.setdefault(span, []).append((value, label))
        for span, items in groups.items():
            if only.has_cell(*span):
                yield cells.setdefault(span, CellItems(chart.semiring)), items

    for relation, known in labels.items():
        for cell, items in grouped(chart.columns(relation), known):
            cell.kept += items
        if with_pruned and chart.pruned:
            for cell, items in grouped(chart.dropped(relation), known):
                kept = {label for _, label in cell.kept}
                cell.pruned += [item for item in items if item[1] not in kept]
                cell.proved_again |= {label for _, label in items if label in kept}
    for item in best:
        start, end = item.positions
        if (start, end) in cells and (label := labels[item.relation][item.labels]):
            cells[start, end].in_best.append(label)
    return cells


class _Labels(dict[tuple[Hashable, ...], Label | None]):
    """A cache from an item's label fields to its `Label`, or to None for a token or a label that is filtered out."""

    def __init__(self, relation: Relation, passes: Callable[[str], bool]) -> None:
        self._relation, self._passes = relation, passes

    def __missing__(self, parts: tuple[Hashable, ...]) -> Label | None:
        text = label_text(parts)
        self[parts] = Label(self._relation, parts, text) if not is_token(parts[0]) and self._passes(text) else None
        return self[parts]
