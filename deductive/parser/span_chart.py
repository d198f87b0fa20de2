"""A sentence's chart in the grammar's terms: its entries, and statistics of its cells."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import frozen

from deductive._util.views import view
from deductive.chart_filter import EVERYTHING, ChartFilter
from deductive.engine.backend.interface import Columns
from deductive.engine.forest.proofs import Proof
from deductive.engine.inputs.problem import as_item
from deductive.engine.solver.chart import Chart
from deductive.errors import DivergenceError, OptionError
from deductive.logic import Atom, Item
from deductive.parser.cells import best_items, is_token, read_cells, shown_label, span_relations
from deductive.parser.trees import children_as_written, label_text
from deductive.semirings import VITERBI, is_log_probability, shows_best_proof
from deductive.treebank.labels import plain_name

_triangle: Callable[..., Any] = view("Triangle")
_chart_page: Callable[..., str] = view("chart_page")
_chart_fragment: Callable[..., str] = view("chart_fragment")


@frozen
class ChartEntry:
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


def _spans(chart: Chart) -> Columns:
    """The items of each type that has a label and two positions."""
    parts = [*map(chart.columns, span_relations(chart))]
    positions = [np.concatenate([np.zeros(0, np.int64), *(part.positions[end] for part in parts)]) for end in (0, 1)]
    return Columns(
        [own for part in parts for own in part.labels], positions, [v for part in parts for v in part.values]
    )


class SpanChart:
    """`rich.print` draws it as a triangle, and a notebook as one that can be clicked.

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
        shown = ((item, value) for item, value in self._items.items() if not is_token(item.labels[0]))
        return {(label_text(item.labels), *item.positions): value for item, value in shown}

    @cached_property
    def with_proofs(self) -> Chart | None:
        """`items` if its semiring has best proofs, and otherwise Viterbi's chart; None if that diverges."""
        try:
            return self.items if shows_best_proof(self.items.semiring) else self._under_viterbi()
        except DivergenceError:
            return None

    def proof(self, label: str | None = None, start: int = 0, end: int | None = None) -> Proof | None:
        """The best proof of a span, by default of the sentence; under a semiring that has none, Viterbi's."""
        if (chart := self.with_proofs) is None or label is None:
            return chart.proof() if chart else None
        span = start, len(self.tokens) if end is None else end
        cell = read_cells(chart, ChartFilter(labels=label, span=span)).get(span)
        ranked = [own for _, own in cell.ranked(cell.kept)] if cell else []
        named = [own for own in ranked if own.text == label] or [own for own in ranked if plain_name(own.text) == label]
        return chart.proof(named[0].item(*span)) if named else None

    def entries(self, only: ChartFilter = EVERYTHING) -> list[ChartEntry]:
        """Sorted by start, end and label. A token's label is its text, and it does not count towards `only.best`."""
        semiring = self.items.semiring
        found = [ChartEntry(k, k + 1, token, semiring.one, is_token=True) for k, token in enumerate(self.tokens)]
        found = [entry for entry in found if only.has_cell(entry.start, entry.end) and only.has_label(entry.label)]
        ways = self.items.best_hyperedges if semiring is VITERBI else None
        for item, value in (self._items if only == EVERYTHING else self._filtered(only)).items():
            start, end = item.positions
            if not is_token(item.labels[0]):
                children = list(children_as_written(item, ways)) or [(self.tokens[start], 1)] if ways else []
                splits = tuple(accumulate((width for _, width in children[:-1]), initial=start))[1:]
                found.append(
                    ChartEntry(start, end, label_text(item.labels), value, tuple(name for name, _ in children), splits)
                )
        return sorted(found, key=lambda entry: (entry.start, entry.end, entry.label))

    def _filtered(self, only: ChartFilter) -> dict[Item, Any]:
        cells = read_cells(self.items, only, best_items(self.with_proofs) if only.best else ())
        chosen = [
            label.item(*span)
            for span, cell in cells.items()
            for _, label in cell.best_kept(only.best or len(cell.kept))
        ]
        return {item: self.items[item] for item in chosen}

    def cells(self) -> dict[tuple[int, int], list[tuple[Any, object]]]:
        """The value and label of each item but the tokens, by start and end. Much faster than `entries`."""
        cells = read_cells(self.items).items()
        return {span: [(value, shown_label(label.parts)) for value, label in cell.kept] for span, cell in cells}

    def best_spans(self) -> set[tuple[object, ...]]:
        """The label, as `cells` has it, the start and the end of each item of the best parse in `with_proofs`."""
        return {(shown_label(item.labels), *item.positions) for item in best_items(self.with_proofs)}

    def statistics(self) -> Statistics:
        weighted = self.items if is_log_probability(self.items.semiring) else self._under_viterbi()
        labels, (starts, ends), values = _spans(weighted)
        tokens = {label for label in set(labels) if is_token(label[0])}
        shown = np.array([label not in tokens for label in labels], bool)
        count = len(self.tokens)
        cells = np.concatenate([(starts * (count + 1) + ends)[shown], np.arange(count) * (count + 2) + 1])
        order = np.argsort(cells)
        scores = np.concatenate([np.array(values)[shown], np.zeros(count)])[order]
        _, firsts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
        ratios = np.maximum.reduceat(scores, firsts) - np.minimum.reduceat(scores, firsts)
        work = (*self.items.work, self.items.estimate_items) if self.items.work else ()
        return Statistics(len(sizes), len(cells), self.items.pruned, _spread(sizes), _spread(ratios), *work)

    def view(
        self,
        *,
        labels: Iterable[str] | str | None = None,
        span: tuple[int, int | None] | str | None = None,
        best: int | None = None,
        bits: bool = False,
    ) -> Any:
        """The triangle, for `rich.print` or a notebook. The filters are those of `ChartFilter`."""
        only, length = ChartFilter(labels=labels, span=span, best=best), len(self.tokens)
        if span is not None and (only.span[1] or only.span[0] + 1) > length:
            raise OptionError(f"the span {span!r} is not within the sentence, which is 0:{length}")
        return _triangle(self, bits, only)

    def html(self, bits: bool = False, only: ChartFilter = EVERYTHING) -> str:
        """A page that needs no other file, with each cell's items and their proofs."""
        return _chart_page([self], bits, only)

    def __rich__(self) -> Any:
        return self.view()

    def _repr_html_(self) -> str:
        return _chart_fragment(self)


def _spread(values: np.typing.NDArray[Any]) -> Spread:
    return Spread(float(values.mean()), values.max().item(), values.min().item()) if len(values) else Spread(0, 0, 0)
