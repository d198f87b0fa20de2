"""A chart as the CKY triangle: a row for each start, a column for each end, the words on the diagonal."""

from collections.abc import Iterator

from attrs import frozen
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from deductive.display.values import as_text, is_log_probability
from deductive.semirings import VITERBI
from deductive.spans import Entry, SpanChart
from deductive.systems.cky import span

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
        items = self.chart.items
        derivation = items.derivation if items.semiring is VITERBI else None
        spans = [item.fields for item in derivation.items if item.relation is span] if derivation else []
        in_best = {(str(label), start, end) for label, start, end in spans}
        by_cell: dict[tuple[int, int], list[Entry]] = {}
        for entry in self.chart.entries():
            if not entry.is_token:
                by_cell.setdefault((entry.start, entry.end), []).append(entry)
        cells = {}
        for cell, entries in by_cell.items():
            if is_log_probability(items.semiring):
                entries.sort(key=lambda entry: -entry.value)
            entries.sort(key=lambda entry: (entry.label, *cell) not in in_best)
            cells[cell] = [self._line(entry, (entry.label, *cell) in in_best) for entry in entries[:MOST_SHOWN]]
            if len(entries) > MOST_SHOWN:
                cells[cell].append(Text(f"{len(entries) - MOST_SHOWN} more", "dim italic"))
        return cells

    def _line(self, entry: Entry, is_best: bool) -> Text:
        value = as_text(entry.value, self.chart.items.semiring, self.bits, decimals=2)
        label = Text(entry.label, "bold green" if is_best else "")
        label.truncate(max(8, WIDEST_CELL - len(value) - 1), overflow="ellipsis")
        return Text.assemble(label, " ", (value, "dim"))


def _panels(widths: dict[int, int], room: int) -> Iterator[list[int]]:
    ends: list[int] = []
    for end in widths:
        if ends and sum(widths[each] + 3 for each in (*ends, end)) > room:
            yield ends
            ends = []
        ends.append(end)
    if ends:
        yield ends
