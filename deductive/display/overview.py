"""The triangle in little room: a number or a shade for each cell, and each word before its own cell."""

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
    """Lines of at most `width` columns, and then a key. With more words than columns, cells are merged."""
    digits = len(str(words.stop))
    margin = min(_WIDEST_MARGIN, max(cell_len(tokens[word]) - (word - words.start) for word in words))
    room = max(1, width - digits - margin - 2)
    step = math.ceil(len(words) / room)
    starts = words[::step]
    blocks: dict[Span, list[CellItems]] = {}
    for (start, end), cell in cells.items():
        blocks.setdefault(((start - words.start) // step, (end - 1 - words.start) // step), []).append(cell)
    fullest = max(len(cell.kept) for cell in cells.values())
    size = max(digits, len(str(fullest)) + 1) + 1
    bounds: list[int] = []
    if step > 1 or size * len(starts) > room:
        size = min(2, room // len(starts))
        bounds = shade_bounds(cells.values(), len(_SHADES))

    ends = [min(start + step, words.stop) for start in starts]
    every = 1 if size > digits else _RULER_STEP
    numbers = [str(end) * ((words.start + column) % every == 0) for column, end in enumerate(ends, 1)]
    yield Text(" " * (digits + margin + 2) + _ruler(numbers, size), "dim")
    for row, start in enumerate(starts):
        word = clipped(tokens[start], margin + row * size)
        indent = " " * (margin + row * size - cell_len(word))
        marks = (_mark(blocks.get((row, column), []), size, bounds) for column in range(row, len(starts)))
        yield Text.assemble((f"{start:>{digits}} ", "dim"), indent, (word, WORD_STYLE), " ", *marks)
    yield Text(_key(bounds, step), "dim")


def _ruler(numbers: list[str], size: int) -> str:
    """Each number ends above its column."""
    line = ""
    for column, number in enumerate(numbers, 1):
        if number and len(line) + len(number) <= column * size:
            line += number.rjust(column * size - len(line))
    return line


def _mark(block: list[CellItems], size: int, bounds: list[int]) -> tuple[str, str]:
    count, in_best = max((len(cell.kept) for cell in block), default=0), any(cell.in_best for cell in block)
    if not count:
        return (PRUNED.rjust(size), PRUNED_STYLE) if block else (_EMPTY.rjust(size), "dim")
    if not bounds:
        return (f"{BEST}{count}".rjust(size), BEST_STYLE) if in_best else (str(count).rjust(size), "")
    return (BEST * size, f"{BEST_STYLE} reverse") if in_best else (_SHADES[bisect_left(bounds, count)] * size, "dim")


def _key(bounds: list[int], step: int) -> str:
    shades = "  ".join(f"{shade} ≤{bound:,}" for shade, bound in zip(_SHADES, bounds, strict=False))
    merged = f"\nA mark stands for {step}×{step} cells." if step > 1 else ""
    return f"Rows are starts, columns ends. {f'Items: {shades}' if shades else 'Numbers count items.'}{merged}"
