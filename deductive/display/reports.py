"""Perplexities and a grammar's check, in words and in JSON's types."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from deductive._util.wording import counted, visible
from deductive.workbench.checking import Report
from deductive.workbench.perplexity import Perplexity

# Between saves, no more new findings than this are listed.
MOST_NEW = 12
_FIGURES = ("perplexity", "cross_entropy", "sentences", "words", "unparsed", "perplexity_parsed")


def _plain(number: float) -> float | str | None:
    return None if math.isnan(number) else "infinite" if math.isinf(number) else number


def figure(number: float, decimals: int = 4) -> str:
    return str(_plain(number) or "-") if not math.isfinite(number) else f"{number:z.{decimals}f}"


def perplexity_record(found: Perplexity, figures: Sequence[str] = _FIGURES) -> dict[str, Any]:
    return {name: _plain(getattr(found, name)) for name in figures}


def table_lines(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """The last column is text, and the others are aligned to the right."""
    widths = [max(len(str(row[k])) for row in rows) for k in range(len(rows[0]) - 1)]
    for *cells, text in rows:
        yield "  ".join(
            [*(str(cell).rjust(width) for cell, width in zip(cells, widths, strict=True)), visible(str(text))]
        )


def report_record(report: Report) -> dict[str, Any]:
    findings = [
        {
            "file": own.place.file,
            "line": own.place.line,
            "kind": own.kind,
            "fault": own.is_fault,
            "message": own.message,
        }
        for own in report.findings
    ]
    figures = {"total": _plain(report.total), "expected_length": _plain(report.expected_length)}
    return {"findings": findings, **figures, **(perplexity_record(report.perplexity) if report.perplexity else {})}


def report_lines(report: Report, before: Report | None = None, is_watched: bool = False) -> Iterator[str]:
    """While watching, only a few findings are listed: those that the report before did not have."""
    earlier = Counter(own.message for own in before.findings) if before else Counter[str]()
    new = [own for own in report.findings if not earlier[own.message] or own.kind in ("barren", "inconsistent")]
    yield from (visible(str(own)) for own in new[: MOST_NEW if is_watched else None])
    if is_watched and len(new) > MOST_NEW:
        yield f"… and {len(new) - MOST_NEW:,} more, which are listed without --watch"
    old = _figures(before) if before else {}
    grammar = report.grammar
    sizes = counted(len(grammar.rules.parents), "rule"), counted(len(grammar.nonterminals), "nonterminal")
    yield visible(f"from {grammar.start}: {', '.join(sizes)}, {counted(len(grammar.terminals), 'word')}")
    for name, value in _figures(report).items():
        yield f"{name}: {value}{f' (was {old[name]})' if old.get(name, value) != value else ''}"


def _figures(report: Report) -> dict[str, str]:
    is_normalized = report.grammar.rules.is_normalized
    found = {"probability that a derivation ends" if is_normalized else "weight of all sentences": figure(report.total)}
    found["expected words in a sentence"] = figure(report.expected_length, 2)
    if own := report.perplexity:
        found["sentences covered"] = f"{own.sentences - own.unparsed:,} of {own.sentences:,}"
        found["perplexity of those"] = figure(own.perplexity_parsed)
    faults = len(report.faults)
    return found | {"findings": f"{counted(faults, 'fault')}, {counted(len(report.findings) - faults, 'remark')}"}
