"""A chart as the CKY triangle: a row for each start, a column for each end, the words on the diagonal."""

import heapq
from collections.abc import Iterator
from operator import itemgetter

from attrs import frozen
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from deductive.display.values import as_text
from deductive.semirings import is_builtin
from deductive.spans import SpanChart

MOST_SHOWN = 4
WIDEST_CELL = 28


@frozen
class Triangle:
    """Shows each cell's best items, with those of the best parse marked. A wide chart comes in panels."""

    chart: SpanChart
    bits: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        tokens, cells = self.chart.tokens, self._cells()
        for end, token in enumerate(tokens, 1):
            cells[end, end] = [Text(token, "bold cyan")]
        widths = dict.fromkeys(range(1, len(tokens) + 1), len(str(len(tokens))))
        for (_, end), lines in cells.items():
            widths[end] = min(WIDEST_CELL, max(widths[end], *(line.cell_len for line in lines)))
        for ends in _panels(widths, options.max_width - len(str(len(tokens))) - 4):
            table = Table(box=box.SQUARE, show_lines=True, border_style="dim")
            table.add_column(justify="right", style="bold")
            for end in ends:
                table.add_column(str(end), width=widths[end], no_wrap=True)
            for start in range(ends[-1] + 1):
                if any((start, end) in cells for end in ends):
                    row = (Text("\n").join(cells.get((start, end), [])) for end in ends)
                    table.add_row(str(start) if start < len(tokens) else "", *row)
            yield table

    def _cells(self) -> dict[tuple[int, int], list[Text]]:
        in_best, cells = self.chart.best_spans(), {}
        # A user's values need have no order.
        rank = itemgetter(0, 1) if is_builtin(self.chart.items.semiring) else itemgetter(0)
        for cell, found in self.chart.cells().items():
            marked = (((label, *cell) in in_best, value, label) for value, label in found)
            ranked = heapq.nlargest(MOST_SHOWN, marked, key=rank)
            cells[cell] = [self._line(str(label), value, is_best) for is_best, value, label in ranked]
            if len(found) > MOST_SHOWN:
                cells[cell].append(Text(f"{len(found) - MOST_SHOWN} more", "dim italic"))
        return cells

    def _line(self, name: str, value: object, is_best: bool) -> Text:
        number = as_text(value, self.chart.items.semiring, self.bits, decimals=2)
        label = Text(name, "bold green" if is_best else "")
        label.truncate(max(8, WIDEST_CELL - len(number) - 1), overflow="ellipsis")
        return Text.assemble(label, " ", (number, "dim"))


def _panels(widths: dict[int, int], room: int) -> Iterator[list[int]]:
    ends: list[int] = []
    for end in widths:
        if ends and sum(widths[each] + 3 for each in (*ends, end)) > room:
            yield ends
            ends = []
        ends.append(end)
    if ends:
        yield ends
