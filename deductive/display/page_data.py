"""Chooses the items and proofs of a chart that its HTML page lists, and puts them in the form that `page.js` reads."""

from typing import Any

from deductive._util.wording import visible
from deductive.chart_filter import ChartFilter
from deductive.display.page_proofs import ProofTable, ShownStep
from deductive.display.values import as_text
from deductive.parser.cells import CellItems, Label, Scored, Span, best_items, read_cells
from deductive.parser.span_chart import SpanChart
from deductive.parser.trees import label_text

# The most items that a cell lists, and the most pruned ones, besides those that listed proofs need.
MOST_LISTED = 30


class PageData:
    """The part of one chart that its page shows.

    Attributes:
        bound: How many of its best items a cell lists, and how many pruned ones.
        cells: All the items of each cell that pass the filter, by span.
        listed: The items that each cell lists: its best, those that listed proofs need, and then its pruned ones.
    """

    def __init__(self, chart: SpanChart, bits: bool, only: ChartFilter) -> None:
        self.chart, self.bits, self.only, self.bound = chart, bits, only, only.best or MOST_LISTED
        cells = read_cells(chart.items, only, best_items(chart.with_proofs), with_pruned=True)
        self.cells = {span: cell for span, cell in cells.items() if span[0] < span[1] <= len(chart.tokens)}
        chosen = {span: cell.best_kept(self.bound) for span, cell in self.cells.items()}
        self._steps = self._proofs_of(chosen)
        # For each cell, the number of the step that proves each label.
        self._proved: dict[tuple[int, ...], dict[object, int]] = {}
        for number, (item, *_) in enumerate(self._steps):
            self._proved.setdefault(item.positions, {})[item.relation, item.labels] = number
        self.listed = {span: self._listed(span, cell, chosen[span]) for span, cell in self.cells.items()}

    def _proofs_of(self, chosen: dict[Span, list[Scored]]) -> list[ShownStep]:
        """Collect the steps of the chosen items' best proofs. There are none if the chart has no proofs."""
        if self.chart.with_proofs is None:
            return []
        table = ProofTable(self.chart.with_proofs)
        for span, items in chosen.items():
            for _, label in items:
                table.add(label.item(*span))
        return table.steps()

    def _listed(self, span: Span, cell: CellItems, chosen: list[Scored]) -> list[Scored]:
        """List a cell's chosen items, any others that a listed proof uses, and its best pruned ones."""
        labels, proved = {label for _, label in chosen}, self._proved.get(span, {})
        needed = [item for item in cell.kept if (item[1].relation, item[1].parts) in proved and item[1] not in labels]
        return cell.ranked(chosen + needed) + cell.ranked(cell.pruned, self.bound)

    @property
    def left_out(self) -> int:
        """How many of the cells' items the page does not list."""
        return sum(len(cell.kept) + len(cell.pruned) - len(self.listed[span]) for span, cell in self.cells.items())

    def as_json(self) -> dict[str, Any]:
        """Return the tokens, labels, cells and proof steps in JSON's types.

        A label is given as its index in `labels`, and a step as its index in `steps`.

        A cell's item is `[label, value, step or null, state]`. The state is "pruned", "best" for an item of the best
        parse, "again" for one that a unary rule proved after pruning dropped it, "best again", or empty. A cell's `top`
        is the index of the best parse's topmost item in it.

        A step is `[label, start, end, value, weight, children, the cells of its pieces]`, as in `ShownStep`. Its start
        and end are null if its item has no span.
        """
        labels: dict[str, int] = {}
        cells = {f"{start}:{end}": self._cell((start, end), labels) for start, end in self.cells}
        steps = [self._step(step, labels) for step in self._steps]
        return {
            "tokens": [*map(visible, self.chart.tokens)],
            "labels": [*map(visible, labels)],
            "cells": cells,
            "steps": steps,
        }

    def _cell(self, span: Span, labels: dict[str, int]) -> dict[str, Any]:
        cell, proved = self.cells[span], self._proved.get(span, {})
        states: dict[Label, str] = {label: "pruned" for _, label in cell.pruned}
        states |= dict.fromkeys(cell.proved_again, "again")
        states |= {label: f"best {states.get(label, '')}".strip() for label in cell.in_best}
        items = [
            [
                labels.setdefault(label.text, len(labels)),
                visible(as_text(value, cell.semiring, self.bits)),
                None if states.get(label) == "pruned" else proved.get((label.relation, label.parts)),
                states.get(label, ""),
            ]
            for value, label in self.listed[span]
        ]
        order = [label for _, label in self.listed[span]]
        top = next((order.index(label) for label in cell.in_best if label in order), None)
        return {"kept": len(cell.kept), "pruned": len(cell.pruned), "top": top, "items": items}

    def _step(self, step: ShownStep, labels: dict[str, int]) -> list[Any]:
        proofs, positions = self.chart.with_proofs, step.item.positions
        assert proofs is not None
        return [
            labels.setdefault(label_text(step.item.labels), len(labels)),
            *(positions if len(positions) == 2 else (None, None)),
            *(visible(as_text(value, proofs.semiring, self.bits)) for value in (proofs[step.item], step.weight)),
            step.children,
            [":".join(map(str, piece.positions)) for piece in step.pieces],
        ]
