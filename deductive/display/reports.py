"""Writes perplexities and the report of `check`, as text and in JSON's types."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from deductive._util.wording import counted, visible
from deductive.workbench.checking import Report
from deductive.workbench.perplexity import Perplexity

# `check --watch` lists at most this many findings after each save.
MOST_NEW = 12
_FIGURES = ("perplexity", "cross_entropy", "sentences", "words", "unparsed", "perplexity_parsed")


def _plain(number: float) -> float | str | None:
    """Convert a number for JSON, which has neither NaN nor infinity."""
    if math.isnan(number):
        return None
    return "infinite" if math.isinf(number) else number


def figure(number: float, decimals: int = 4) -> str:
    """Write a number for a report, with a dash for NaN."""
    if math.isnan(number):
        return "-"
    return "infinite" if math.isinf(number) else f"{number:z.{decimals}f}"


def perplexity_record(perplexity: Perplexity, figures: Sequence[str] = _FIGURES) -> dict[str, Any]:
    """Convert the named figures of a `Perplexity` to JSON's types."""
    return {name: _plain(getattr(perplexity, name)) for name in figures}


def table_lines(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Align rows as a table. The last column is text, and the others are numbers, which are set flush right."""
    widths = [max(len(str(row[k])) for row in rows) for k in range(len(rows[0]) - 1)]
    for *cells, text in rows:
        yield "  ".join(
            [*(str(cell).rjust(width) for cell, width in zip(cells, widths, strict=True)), visible(str(text))]
        )


def report_record(report: Report) -> dict[str, Any]:
    """Convert the report of `check` to JSON's types."""
    findings = [
        {
            "file": finding.place.file,
            "line": finding.place.line,
            "kind": finding.kind,
            "fault": finding.is_fault,
            "message": finding.message,
        }
        for finding in report.findings
    ]
    figures = {"total": _plain(report.total), "expected_length": _plain(report.expected_length)}
    return {"findings": findings, **figures, **(perplexity_record(report.perplexity) if report.perplexity else {})}


def report_lines(report: Report, before: Report | None = None, is_watched: bool = False) -> Iterator[str]:
    """Yield the report of `check` as text: its findings, the grammar's size, and its figures.

    Given the report `before` the last save, repeat only the findings about symbols that derive nothing and about lost
    probability, and show the old value of each figure that has changed. With `is_watched`, list only the first few
    findings.
    """
    earlier = Counter(finding.message for finding in before.findings) if before else Counter[str]()
    new = [
        finding
        for finding in report.findings
        if not earlier[finding.message] or finding.kind in ("barren", "inconsistent")
    ]
    yield from (visible(str(finding)) for finding in new[: MOST_NEW if is_watched else None])
    if is_watched and len(new) > MOST_NEW:
        yield f"… and {len(new) - MOST_NEW:,} more, which are listed without --watch"
    old = _figures(before) if before else {}
    grammar = report.grammar
    sizes = counted(len(grammar.rules.parents), "rule"), counted(len(grammar.nonterminals), "nonterminal")
    yield visible(f"from {grammar.start}: {', '.join(sizes)}, {counted(len(grammar.terminals), 'word')}")
    for name, value in _figures(report).items():
        change = f" (was {old[name]})" if name in old and old[name] != value else ""
        yield f"{name}: {value}{change}"


def _figures(report: Report) -> dict[str, str]:
    """Write a report's figures as text, each under the name that is printed before it."""
    is_normalized = report.grammar.rules.is_normalized
    figures = {
        "probability that a derivation ends" if is_normalized else "weight of all sentences": figure(report.total)
    }
    figures["expected words in a sentence"] = figure(report.expected_length, 2)
    if perplexity := report.perplexity:
        figures["sentences covered"] = f"{perplexity.sentences - perplexity.unparsed:,} of {perplexity.sentences:,}"
        figures["perplexity of those"] = figure(perplexity.perplexity_parsed)
    faults = len(report.faults)
    return figures | {"findings": f"{counted(faults, 'fault')}, {counted(len(report.findings) - faults, 'remark')}"}
