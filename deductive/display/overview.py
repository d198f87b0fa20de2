"""Draws a chart that is too wide for a table: a count or a shade for each cell, and each word before its own cell."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from deductive.display.cell_text import BEST, BEST_STYLE, PRUNED, PRUNED_STYLE, WORD_STYLE, clipped, shade_bounds
from deductive.parser.cells import CellItems, Span

_SHADES = "░▒▓"
_EMPTY = "·"
_WIDEST_MARGIN = 12
_RULER_STEP = 5


def overview(cells: Mapping[Span, CellItems], tokens: Sequence[str], words: range, width: int) -> Iterator[Text]:
    """Yield the triangle over the positions in `words`, in lines of at most `width` columns, and then a key.

    A cell shows its number of items if there is room, and a shade otherwise. If there are more words than columns, each
    mark stands for a square block of cells.
    """
    digits = len(str(words.stop))
    margin = min(_WIDEST_MARGIN, max(cell_len(tokens[word]) - (word - words.start) for word in words))
    room = max(1, width - digits - margin - 2)
    block_side = math.ceil(len(words) / room)
    starts = words[::block_side]
    blocks: dict[Span, list[CellItems]] = {}
    for (start, end), cell in cells.items():
        blocks.setdefault(((start - words.start) // block_side, (end - 1 - words.start) // block_side), []).append(cell)
    fullest = max(len(cell.kept) for cell in cells.values())
    mark_width = max(digits, len(str(fullest)) + 1) + 1
    bounds: list[int] = []  # it stays empty if the marks are counts
    if block_side > 1 or mark_width * len(starts) > room:
        mark_width = min(2, room // len(starts))
        bounds = shade_bounds(cells.values(), len(_SHADES))

    ends = [min(start + block_side, words.stop) for start in starts]
    ruler_step = 1 if mark_width > digits else _RULER_STEP
    numbers = [str(end) if (words.start + column) % ruler_step == 0 else "" for column, end in enumerate(ends, 1)]
    yield Text(" " * (digits + margin + 2) + _ruler(numbers, mark_width), "dim")
    for row, start in enumerate(starts):
        word = clipped(tokens[start], margin + row * mark_width)
        indent = " " * (margin + row * mark_width - cell_len(word))
        marks = (_mark(blocks.get((row, column), []), mark_width, bounds) for column in range(row, len(starts)))
        yield Text.assemble((f"{start:>{digits}} ", "dim"), indent, (word, WORD_STYLE), " ", *marks)
    yield Text(_key(bounds, block_side), "dim")


def _ruler(numbers: list[str], mark_width: int) -> str:
    """Write the numbers above the columns, each flush right in its own, and skip any that has no room."""
    line = ""
    for column, number in enumerate(numbers, 1):
        if number and len(line) + len(number) <= column * mark_width:
            line += number.rjust(column * mark_width - len(line))
    return line


def _mark(block: list[CellItems], mark_width: int, bounds: list[int]) -> tuple[str, str]:
    """Return the text and the style for a block of cells: a count or, if there are `bounds`, a shade."""
    if not block:
        return _EMPTY.rjust(mark_width), "dim"
    count = max(len(cell.kept) for cell in block)
    if count == 0:
        return PRUNED.rjust(mark_width), PRUNED_STYLE
    in_best = any(cell.in_best for cell in block)
    if bounds and in_best:
        return BEST * mark_width, f"{BEST_STYLE} reverse"
    if bounds:
        return _SHADES[bisect_left(bounds, count)] * mark_width, "dim"
    if in_best:
        return f"{BEST}{count}".rjust(mark_width), BEST_STYLE
    return str(count).rjust(mark_width), ""


def _key(bounds: list[int], block_side: int) -> str:
    """Write the lines that explain the overview's marks."""
    shades = "  ".join(f"{shade} ≤{bound:,}" for shade, bound in zip(_SHADES, bounds, strict=False))
    merged = f"\nA mark stands for {block_side}×{block_side} cells." if block_side > 1 else ""
    return f"Rows are starts, columns ends. {f'Items: {shades}' if shades else 'Numbers count items.'}{merged}"
