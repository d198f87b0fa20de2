"""The text of one cell of a chart: its few best items, each with a mark, and a count of the rest."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from deductive._util.wording import visible
from deductive.display.values import as_text
from deductive.parser.cells import CellItems
from deductive.semirings import COUNT, Semiring

BEST, PRUNED = "*", "✗"
BEST_STYLE, PRUNED_STYLE, WORD_STYLE = "bold green", "red", "bold cyan"
# From here on, a count of parses is written with an exponent.
_LONGEST_COUNT = 10**9


class CellLine(NamedTuple):
    """One line of a cell: an item or, if `value` is empty, a count of the items that are not shown.

    `mark` is `BEST` for an item of the best parse, `PRUNED` for a pruned one, and otherwise a space.
    """

    mark: str
    label: str
    value: str
    style: str

    @property
    def width(self) -> int:
        """The number of terminal columns that the line needs."""
        return 1 + cell_len(self.label) + (1 + cell_len(self.value) if self.value else 0)

    def inline(self) -> Text:
        """Render the line with the value right after the label."""
        return Text.assemble((self.mark + self.label, self.style), (self.value and f" {self.value}", "dim"))

    def in_column(self, width: int) -> Text:
        """Render the line with the value at the right edge of a column, on a second line if both do not fit on one."""
        label, value = clipped(self.mark + self.label, width), clipped(self.value, width)
        gap = width - cell_len(label) - cell_len(value)
        if not value:
            between = ""
        elif gap > 0:
            between = " " * gap
        else:
            between = "\n" + " " * (width - cell_len(value))
        return Text.assemble((label, self.style), between, (value, "dim"))


def shade_bounds(cells: Iterable[CellItems], shades: int) -> list[int]:
    """Return the largest number of items for each shade, chosen so that the shades have about equally many cells."""
    sizes = sorted(len(cell.kept) for cell in cells if cell.kept) or [1]
    return sorted({sizes[(len(sizes) * share - 1) // shades] for share in range(1, shades + 1)})


def clipped(text: str, width: int) -> str:
    """Cut text to at most `width` terminal columns, ending it with an ellipsis if it was longer."""
    return text if cell_len(text) <= width else set_cell_size(text, max(0, width - 1)).rstrip() + "…"


def short_value(value: Any, semiring: Semiring[Any], bits: bool) -> str:
    """Write a value briefly enough for a cell."""
    if semiring is COUNT and isinstance(value, int) and value >= _LONGEST_COUNT:
        return f"{Decimal(value):.2e}"
    return visible(as_text(value, semiring, bits, decimals=2))


def cell_lines(cell: CellItems, best: int, bits: bool) -> list[CellLine]:
    """List a cell's `best` best items, and a count of the rest.

    Pruned items come last. If `best` is above 1, they get one line even where the kept items could fill them all.
    """
    kept = cell.best_kept(max(1, best - 1) if cell.pruned else best)
    pruned = cell.ranked(cell.pruned, max(0, best - len(kept)))
    marked = [(item, BEST, BEST_STYLE) if item[1] in cell.in_best else (item, " ", "") for item in kept]
    marked += [(item, PRUNED, PRUNED_STYLE) for item in pruned]
    lines = [
        CellLine(mark, visible(label.text), short_value(value, cell.semiring, bits), style)
        for (value, label), mark, style in marked
    ]
    rest = {"": len(cell.kept) - len(kept), PRUNED: len(cell.pruned) - len(pruned)}
    more = " ".join(f"+{count}{mark}" for mark, count in rest.items() if count)
    if more:
        lines.append(CellLine(" ", more, "", "dim italic"))
    return lines
