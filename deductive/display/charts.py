"""Draws a chart in the terminal as the CKY triangle: a row for each start and a column for each end.

The words stand on the diagonal. In rich's names, such as `cell_len`, a cell is one column of the terminal.
"""

from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen
from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.jupyter import JupyterMixin
from rich.table import Table
from rich.text import Text

from deductive._util.wording import counted, visible
from deductive.chart_filter import EVERYTHING, ChartFilter
from deductive.display.cell_text import (
    BEST,
    BEST_STYLE,
    PRUNED,
    PRUNED_STYLE,
    WORD_STYLE,
    CellLine,
    cell_lines,
    clipped,
)
from deductive.display.overview import overview
from deductive.parser.cells import CellItems, Span, best_items, read_cells
from deductive.parser.span_chart import SpanChart

# How many items a cell shows, unless the filter says otherwise.
DEFAULT_BEST = 4
# Under an overview, every cell is listed if there are at most this many, as there are for ten words.
MOST_LISTED = 55
WIDEST_CELL, NARROWEST_CELL = 36, 10
# The overview replaces the table if more than this share of the table's items would need a second line.
MOST_FOLDED = 1 / 3


@frozen
class Triangle(JupyterMixin):
    """A chart for rich to draw: a table of each cell's best items or, if that is too wide, an overview and a list.

    Attributes:
        chart: The chart of one sentence.
        bits: Whether to show probabilities as -log2, instead of as natural logarithms.
        only: Which labels and spans to show, and how many items in a cell.
        hint: Tells the user how to filter. It is shown when the list leaves cells out.
    """

    chart: SpanChart
    bits: bool = False
    only: ChartFilter = EVERYTHING
    hint: str = 'Try chart.view(span=(2, 7), labels=["NP*"]).'

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        tokens, width = [*map(visible, self.chart.tokens)], options.max_width
        words = self.only.words(len(tokens))
        cells = read_cells(self.chart.items, self.only, best_items(self.chart.with_proofs), with_pruned=True)
        # An item with no width has no place in the triangle.
        cells = {span: cell for span, cell in cells.items() if span[0] < span[1] <= len(tokens)}
        if not cells:
            yield Text("The chart has no items." if self.only == EVERYTHING else "No item passes the filters.", "dim")
            return
        lines = {span: cell_lines(cell, self.only.best or DEFAULT_BEST, self.bits) for span, cell in cells.items()}
        if table := _table(lines, tokens, words, width):
            yield table
            yield self._summary(cells)
            return
        yield from overview(cells, tokens, words, width)
        title, listed = _worth_listing(cells)
        yield Text(f"\n{title}", "bold")
        yield from _listing({span: lines[span] for span in listed}, tokens, width)
        yield self._summary(cells)
        if len(listed) < len(cells):
            yield Text(f"{counted(len(cells) - len(listed), 'cell')} not listed. {self.hint}", "dim")

    def _summary(self, cells: Mapping[Span, CellItems]) -> Text:
        """Write the line under the chart, with the numbers of items and cells, and a key to the marks."""
        kept = sum(len(cell.kept) for cell in cells.values())
        parts = [Text(f"{counted(kept, 'item')} in {counted(len(cells), 'cell')}", "dim")]
        if any(cell.in_best for cell in cells.values()):
            whose = "best parse" if self.chart.with_proofs is self.chart.items else "Viterbi's best parse"
            parts.append(Text.assemble((BEST, BEST_STYLE), (f" {whose}", "dim")))
        if pruned := sum(len(cell.pruned) for cell in cells.values()):
            parts.append(Text.assemble((PRUNED, PRUNED_STYLE), (f" pruned ({pruned:,})", "dim")))
        if not self.chart.items.proved:
            parts.append(Text("no parse", "bold"))
        return Text("   ").join(parts)


def _column_widths(
    lines: Mapping[Span, list[CellLine]], tokens: Sequence[str], words: range, width: int
) -> dict[int, int] | None:
    """Choose the width of each end position's column. Return None if no readable table fits in `width`."""
    digits = len(str(words.stop))
    wanted = {word + 1: max(digits, 1 + cell_len(tokens[word])) for word in words}
    for (_, end), cell in lines.items():
        wanted[end] = max(wanted[end], *(line.width for line in cell))
    # A line's mark serves as the left padding, so a column needs only a border and a space more.
    room = width - digits - 3 - 2 * len(words)
    for limit in range(WIDEST_CELL, NARROWEST_CELL - 1, -1):
        widths = {end: min(limit, wanted_width) for end, wanted_width in wanted.items()}
        if sum(widths.values()) <= room:
            line_widths = [line.width for cell in lines.values() for line in cell]
            folded = sum(line_width > limit for line_width in line_widths)
            return widths if folded <= MOST_FOLDED * len(line_widths) else None
    return None


def _table(lines: Mapping[Span, list[CellLine]], tokens: Sequence[str], words: range, width: int) -> Table | None:
    """Lay the cells out as a table over the positions in `words`. Return None if that would not be readable."""
    widths = _column_widths(lines, tokens, words, width)
    if widths is None:
        return None
    digits = len(str(words.stop))
    table = Table(box=box.SQUARE, show_lines=True, border_style="dim", padding=0)
    table.add_column(style="bold", width=digits + 1, no_wrap=True)
    for end, column_width in widths.items():
        table.add_column(f" {end}", width=column_width + 1, no_wrap=True)
    for start in range(words.start, words.stop + 1):
        row = {
            end: Text("\n").join(line.in_column(column_width) for line in lines.get((start, end), ()))
            for end, column_width in widths.items()
        }
        if start in row:  # the diagonal has the word that ends here
            row[start] = Text(clipped(f" {tokens[start - 1]}", widths[start]), WORD_STYLE)
        table.add_row(f"{start:>{digits}}" if start < words.stop else "", *row.values())
    return table


def _worth_listing(cells: Mapping[Span, CellItems]) -> tuple[str, list[Span]]:
    """Choose the cells to list under an overview, and a title. They go left to right, each before those inside it."""
    spans = sorted(cells, key=lambda span: (span[0], -span[1]))
    if len(spans) <= MOST_LISTED:
        return "Every cell", spans
    if best := [span for span in spans if cells[span].in_best]:
        return "The best parse's cells", best
    # With no parse to show, take the widest cells greedily. The grammar probably lacks a rule where two of them meet.
    pieces: list[Span] = []
    for start, end in sorted(spans, key=lambda span: (not cells[span].kept, span[0] - span[1])):
        if all(end <= first or last <= start for first, last in pieces):
            pieces.append((start, end))
    return "The widest cells that do not overlap", sorted(pieces)


def _listing(lines: Mapping[Span, list[CellLine]], tokens: Sequence[str], width: int) -> Iterator[Text]:
    """Yield each cell's span, words and items, wrapped to `width`."""
    digits = len(str(len(tokens)))
    phrases = {(start, end): _phrase(tokens[start:end], max(8, width // 5)) for start, end in lines}
    phrase_width = max(map(cell_len, phrases.values()))
    for (start, end), cell in lines.items():
        phrase = phrases[start, end]
        padding = " " * (phrase_width - cell_len(phrase))
        row = Text.assemble((f"{start:>{digits}}:{end:<{digits}} ", "bold"), (phrase, "cyan"), padding)
        indent = row.cell_len
        for line in cell:
            if row.cell_len > indent and row.cell_len + 2 + line.width > width:
                yield row
                row = Text(" " * indent)
            excess = max(0, indent + 2 + line.width - width)
            row.append("  ").append(line._replace(label=clipped(line.label, cell_len(line.label) - excess)).inline())
        yield row


def _phrase(words: Sequence[str], width: int) -> str:
    """Fit a phrase into `width`: keep its last word and as many of its first as fit, with an ellipsis between."""
    shorter = (" ".join([*words[:count], "…", words[-1]]) for count in range(min(width, len(words) - 2), 0, -1))
    whole = " ".join(words)
    return next((text for text in (whole, *shorter) if cell_len(text) <= width), clipped(whole, width))
