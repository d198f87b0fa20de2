"""Writes charts as self-contained HTML. The triangle is plain markup, and `page.js` adds the items and proofs."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from html import escape
from importlib.resources import files

from deductive._util.wording import counted, visible
from deductive.chart_filter import EVERYTHING, ChartFilter
from deductive.display.cell_text import BEST, PRUNED, cell_lines, shade_bounds, short_value
from deductive.display.page_data import PageData
from deductive.display.values import as_text
from deductive.parser.cells import CellItems, Span
from deductive.parser.span_chart import SpanChart
from deductive.semirings import is_log_probability

# In a chart of more words than this, a cell is a small square with no label.
MOST_LABELLED = 14
_SHADES = 4
_IN_TOOLTIP = 4
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def chart_page(charts: Iterable[SpanChart], bits: bool = False, only: ChartFilter = EVERYTHING) -> str:
    """Write charts as one HTML page that needs no other file, on which each item's proof can be opened.

    Args:
        charts: Charts from `Parser.chart`. They are read one at a time, so a generator need not hold them all.
        bits: Whether to show probabilities as -log2, instead of as natural logarithms.
        only: Which labels and spans to show, and how many items in a cell.

    Returns:
        The text of the HTML document.
    """
    return page_of(list(map(partial(chart_section, bits=bits, only=only), charts)))


def page_of(sections: Sequence[str]) -> str:
    """Wrap sections from `chart_section` in a whole HTML document, with its styles and its script."""
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f"<title>{'Chart' if len(sections) == 1 else counted(len(sections), 'chart')}</title>"
        f'<style>{_asset("page.css")}</style></head>\n<body class="deductive-page">\n'
        f"{''.join(sections) or '<p>No sentences.</p>'}<script>{_asset('page.js')}</script></body></html>\n"
    )


def chart_fragment(chart: SpanChart) -> str:
    """Write a chart as HTML for a notebook. It has no ids or globals, and its styles affect nothing outside it."""
    section = chart_section(chart, False, EVERYTHING)
    return f"<div><style>{_asset('page.css')}</style>{section}<script>{_asset('page.js')}</script></div>"


@cache
def _asset(name: str) -> str:
    """Read the page's style sheet or script from the package."""
    return files("deductive.display").joinpath(name).read_text("utf-8")


def _text(text: str) -> str:
    """Escape a user's text for HTML, and make its control characters visible."""
    return escape(visible(text))


def chart_section(chart: SpanChart, bits: bool, only: ChartFilter) -> str:
    """Write one chart as an HTML section: its sentence, a summary, the triangle, and the data for `page.js`."""
    data = PageData(chart, bits, only)
    # With every "<" escaped, no word or label can close the script element that holds the data.
    payload = json.dumps(data.as_json(), ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    caption = "Best proof" if chart.with_proofs is chart.items else "Best proof under Viterbi"
    # The last two classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<section class="deductive-chart tex2jax_ignore mathjax_ignore" data-caption="{caption}">'
        f"<h2>{_text(' '.join(chart.tokens)) or 'The empty sentence'}</h2>"
        f'<p class="dc-summary">{" · ".join(_summary(data))}</p>'
        f'<div class="dc-body"><div class="dc-left">{_triangle(data)}</div></div>'
        f'<script type="application/json">{payload}</script></section>\n'
    )


def _summary(data: PageData) -> Iterator[str]:
    """Yield the parts of the line under the sentence: its value, and how many items there are and are left out."""
    chart, cells = data.chart.items, data.cells.values()
    unit = ""
    if is_log_probability(chart.semiring):
        unit = " bits" if data.bits else " (log probability)"
    value = f"<b>{_text(as_text(chart.value, chart.semiring, data.bits))}</b>{unit}"
    yield f"{_text(chart.semiring.name)}: {value if chart.proved else '<b>no parse!</b>'}"
    yield f"{counted(sum(len(cell.kept) for cell in cells), 'item')} in {counted(len(cells), 'cell')}"
    if data.only.labels:
        yield f"only {_text(', '.join(data.only.labels))}"
    if pruned := sum(len(cell.pruned) for cell in cells):
        yield f"{pruned:,} pruned"
    if data.left_out:
        also_pruned = ", as many pruned ones," if pruned else ""
        yield (
            f"{data.left_out:,} left out of this page: a cell lists its best {data.bound}"
            f"{also_pruned} and what listed proofs need"
        )


def _triangle(data: PageData) -> str:
    """Write the triangle as an HTML table, with a key under it."""
    words = data.only.words(len(data.chart.tokens))
    if not words:
        return ""
    labelled = len(words) <= MOST_LABELLED
    bounds = shade_bounds(data.cells.values(), _SHADES)
    rows = ["<tr><th></th><th></th>" + "".join(f'<th scope="col">{word + 1}</th>' for word in words) + "</tr>"]
    for row, start in enumerate(words):
        cells = "".join(_cell(data, (start, word + 1), bounds, labelled) for word in words[row:])
        word = f'<th class="dc-word" colspan="{row + 1}">{_text(data.chart.tokens[start])}</th>'
        rows.append(f'<tr><th scope="row">{start}</th>{word}{cells}</tr>')
    classes = "dc-triangle" if labelled else "dc-triangle dc-small"
    whose = "best parse" if data.chart.with_proofs is data.chart.items else "Viterbi's best parse"
    return (
        f'<div class="dc-scroll"><table class="{classes}">{"".join(rows)}</table></div>'
        '<p class="dc-key">Rows are starts and columns are ends. A stronger shade has more items. '
        f'<span class="dc-best">{BEST} {whose}</span> <span class="dc-pruned">{PRUNED} pruned</span></p>'
    )


def _cell(data: PageData, span: Span, bounds: list[int], labelled: bool) -> str:
    """Write one cell of the triangle, shaded by its number of items, with its best few in a tooltip."""
    name = f"{span[0]}:{span[1]}"
    if (cell := data.cells.get(span)) is None:
        return f'<td data-span="{name}"></td>'
    lines = (f"{line.mark}{line.label} {line.value}".strip() for line in cell_lines(cell, _IN_TOOLTIP, data.bits))
    tooltip = "&#10;".join(map(escape, [name, *lines]))
    if not cell.kept:
        kind, content = "dc-pruned", PRUNED
    else:
        kind = "dc-best" if cell.in_best else f"dc-shade{1 + bisect_left(bounds, len(cell.kept))}"
        mark = BEST if cell.in_best else ""
        content = _headline(cell, data.bits) if labelled else mark
    return f'<td data-span="{name}" class="{kind}" title="{tooltip}">{content}</td>'


def _headline(cell: CellItems, bits: bool) -> str:
    """Write the item that labels a cell: the best parse's topmost one there, or else the cell's best.

    Its markup reads well even where the styles are stripped.
    """
    highest = [item for item in cell.kept if item[1] in cell.in_best[:1]]
    value, label = (highest or cell.ranked(cell.kept, 1))[0]
    name = f"<b>{BEST}{_text(label.text)}</b>" if highest else _text(label.text)
    more = f" +{len(cell.kept) - 1}" if len(cell.kept) > 1 else ""
    if cell.pruned:
        more += f" {PRUNED}"
    return f"<div>{name}</div><small>{escape(short_value(value, cell.semiring, bits))}{more}</small>"
