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
    """One item of a `SpanChart`, or one token.

    Attributes:
        start: the position before its first token, counted from 0.
        end: the position after its last token.
        label: its label, or a token's text.
        value: its value in the parser's semiring.
        children: under Viterbi, the right side of its best rule, as the grammar has it. Otherwise empty.
        splits: under Viterbi, the positions at which those children meet.
        is_token: whether it is a token of the sentence.
    """

    start: int
    end: int
    label: str
    value: Any
    children: tuple[str, ...] = ()
    splits: tuple[int, ...] = ()
    is_token: bool = False


@frozen
class Spread:
    """The mean, the maximum and the minimum of some number over a chart's cells."""

    mean: float
    most: float
    least: float


@frozen
class Statistics:
    """How full a chart is, after pruning and unary rules. Tokens count as items, and empty cells are left out.

    Attributes:
        cells: the number of cells that have an item.
        items: the number of items in those cells.
        pruned: the number of items that pruning dropped.
        items_per_cell: the number of items in a cell.
        log_ratios: the natural logarithm of the probability of a cell's best item over that of its worst.
        pushed: if an agenda ran, how many items of any type were pushed onto it.
        popped: if an agenda ran, how many were popped.
        estimated: if an agenda ran, how many more items it took to find A*'s estimate.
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
    """All the items that have a label and two positions, of whatever type, as one set of columns."""
    parts = [*map(chart.columns, span_relations(chart))]
    positions = [np.concatenate([np.zeros(0, np.int64), *(part.positions[end] for part in parts)]) for end in (0, 1)]
    return Columns(
        [label for part in parts for label in part.labels], positions, [v for part in parts for v in part.values]
    )


class SpanChart:
    """One sentence's chart, as labelled spans with their values. `Parser.chart` makes one.

    `chart["NP", 0, 2]` is the value of one span. `rich.print` draws the chart as a triangle, and a notebook draws one
    whose cells can be clicked.

    Attributes:
        tokens: the sentence.
        items: the engine's `Chart`, which has the items of every type and their proofs.
    """

    def __init__(self, tokens: Sequence[str], items: Chart, under_viterbi: Callable[[], Chart]) -> None:
        self.tokens, self.items, self._under_viterbi = tokens, items, under_viterbi

    @property
    def value(self) -> Any:
        """The sentence's value in the parser's semiring."""
        return self.items.value

    def __getitem__(self, item: Atom | Item | tuple[str, int, int]) -> Any:
        """The value of a span, as in `chart["NP", 0, 2]`, or of an item. It is the semiring's zero if unproved."""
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
        """An engine's chart of this sentence that has best proofs.

        That is `items` if its semiring selects proofs, and otherwise the chart under Viterbi, or None if that diverges.
        """
        try:
            return self.items if shows_best_proof(self.items.semiring) else self._under_viterbi()
        except DivergenceError:
            return None

    def proof(self, label: str | None = None, start: int = 0, end: int | None = None) -> Proof | None:
        """Find the best proof of a labelled span. If the semiring selects no proofs, it is the best under Viterbi.

        Args:
            label: the span's label. If no item there has just that label, the best of its annotated forms is taken, as
                `NP^S` for `NP`. Without a label, the proof is that of the whole sentence.
            start: the position before the span's first token.
            end: the position after its last token. By default, the end of the sentence.

        Returns:
            The proof, or None if the span has none.
        """
        if (chart := self.with_proofs) is None:
            return None
        if label is None:
            return chart.proof()
        span = start, len(self.tokens) if end is None else end
        if (cell := read_cells(chart, ChartFilter(labels=label, span=span)).get(span)) is None:
            return None
        ranked = [candidate for _, candidate in cell.ranked(cell.kept)]
        matches = [candidate for candidate in ranked if candidate.text == label]
        matches += [candidate for candidate in ranked if plain_name(candidate.text) == label]
        return chart.proof(matches[0].item(*span)) if matches else None

    def entries(self, only: ChartFilter = EVERYTHING) -> list[ChartEntry]:
        """List the chart's items and the sentence's tokens.

        Args:
            only: which labels and cells to list, and how many items in a cell. Tokens do not count towards that number.

        Returns:
            The entries, sorted by start, end and label. A token's label is its text.
        """
        semiring = self.items.semiring
        entries = [ChartEntry(k, k + 1, token, semiring.one, is_token=True) for k, token in enumerate(self.tokens)]
        entries = [entry for entry in entries if only.has_cell(entry.start, entry.end) and only.has_label(entry.label)]
        best_hyperedges = self.items.best_hyperedges if semiring is VITERBI else None
        for item, value in (self._items if only == EVERYTHING else self._filtered(only)).items():
            start, end = item.positions
            if not is_token(item.labels[0]):
                children = []
                if best_hyperedges:
                    children = list(children_as_written(item, best_hyperedges)) or [(self.tokens[start], 1)]
                splits = tuple(accumulate((width for _, width in children[:-1]), initial=start))[1:]
                entries.append(
                    ChartEntry(start, end, label_text(item.labels), value, tuple(name for name, _ in children), splits)
                )
        return sorted(entries, key=lambda entry: (entry.start, entry.end, entry.label))

    def _filtered(self, only: ChartFilter) -> dict[Item, Any]:
        """The value of each item that passes the filter."""
        cells = read_cells(self.items, only, best_items(self.with_proofs) if only.best else ())
        chosen = [
            label.item(*span)
            for span, cell in cells.items()
            for _, label in cell.best_kept(only.best or len(cell.kept))
        ]
        return {item: self.items[item] for item in chosen}

    def cells(self) -> dict[tuple[int, int], list[tuple[Any, object]]]:
        """Group the items by cell. This is much faster than `entries`.

        Returns:
            For the start and end of each cell that has any, the value and the label of each item. Tokens are left out.
        """
        cells = read_cells(self.items).items()
        return {span: [(value, shown_label(label.parts)) for value, label in cell.kept] for span, cell in cells}

    def best_spans(self) -> set[tuple[object, ...]]:
        """The best parse's items, each as its label (as `cells` gives it), its start and its end."""
        return {(shown_label(item.labels), *item.positions) for item in best_items(self.with_proofs)}

    def statistics(self) -> Statistics:
        """Count the chart's cells and items, and measure how far apart the probabilities in a cell are.

        If the semiring's values are not log probabilities, the figures are those of the chart under Viterbi.

        Raises:
            DivergenceError: if that chart is needed, and a cycle of the grammar has no finite value under Viterbi.
        """
        weighted = self.items if is_log_probability(self.items.semiring) else self._under_viterbi()
        labels, (starts, ends), values = _spans(weighted)
        tokens = {label for label in set(labels) if is_token(label[0])}
        shown = np.array([label not in tokens for label in labels], bool)
        count = len(self.tokens)
        # Number each item's cell as start * (count + 1) + end, and add an item of log probability 0 for each token.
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
        """Draw the chart, or a part of it, as a triangle.

        Args:
            labels: show only the labels that match one of these shell-style patterns, such as "NP*".
            span: show only the cells inside this span, such as `(2, 7)` or "2:7".
            best: show at most so many items in a cell, unless the best parse has more there.
            bits: whether to show probabilities in bits.

        Returns:
            An object that `rich.print` or a notebook displays.

        Raises:
            OptionError: if a filter is malformed, or the span is not within the sentence.
        """
        only, length = ChartFilter(labels=labels, span=span, best=best), len(self.tokens)
        if span is not None and (only.span[1] or only.span[0] + 1) > length:
            raise OptionError(f"the span {span!r} is not within the sentence, which is 0:{length}")
        return _triangle(self, bits, only)

    def html(self, bits: bool = False, only: ChartFilter = EVERYTHING) -> str:
        """Draw the chart as a web page, with each cell's items and their proofs.

        Args:
            bits: whether to show probabilities in bits.
            only: which part of the chart to show.

        Returns:
            The page's HTML, which needs no other file.
        """
        return _chart_page([self], bits, only)

    def __rich__(self) -> Any:
        return self.view()

    def _repr_html_(self) -> str:
        return _chart_fragment(self)


def _spread(values: np.typing.NDArray[Any]) -> Spread:
    return Spread(float(values.mean()), values.max().item(), values.min().item()) if len(values) else Spread(0, 0, 0)
