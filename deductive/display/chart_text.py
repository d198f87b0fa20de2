"""A chart and its statistics as plain lines of text, for a file or a pipe."""

import math

from deductive.chart_filter import EVERYTHING, ChartFilter
from deductive.display.values import as_text
from deductive.parser.span_chart import SpanChart, Statistics


def chart_lines(chart: SpanChart, bits: bool = False, only: ChartFilter = EVERYTHING) -> list[str]:
    """Write a line for each item: its start, end, label, value, children and split points, separated by tabs.

    An X stands for a field that does not apply.
    """
    return [
        f"{entry.start}\t{entry.end}\t{entry.label}\t{as_text(entry.value, chart.items.semiring, bits)}\t"
        f"{' '.join(entry.children) or 'X'}\t{' '.join(map(str, entry.splits)) or 'X'}"
        for entry in chart.entries(only)
    ]


def statistics_lines(statistics: Statistics, bits: bool = False) -> list[str]:
    """Write the comment lines of `parse --stats`. The counts of pushes and pops appear only if an agenda ran."""
    sizes, ratios = statistics.items_per_cell, statistics.log_ratios
    unit = math.log(2) if bits else 1
    lines = [
        f"# Items/cell mean: {sizes.mean:.1f} max: {sizes.most} min: {sizes.least} "
        f"Total items: {statistics.items} cells: {statistics.cells}",
        f"# Log Max:min probability log-ratios mean: {ratios.mean / unit:.1f} "
        f"max: {ratios.most / unit:.1f} min: {ratios.least / unit:.1f}",
        f"# Items pruned total: {statistics.pruned} mean per cell: {statistics.pruned / max(1, statistics.cells):.1f}",
    ]
    if statistics.pushed is not None:
        estimated = f" for the estimate: {statistics.estimated}" if statistics.estimated else ""
        lines.append(f"# Items pushed: {statistics.pushed} popped: {statistics.popped}{estimated}")
    return lines
