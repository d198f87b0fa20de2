"""A sentence's surprisals as lines of text, of TSV or of JSON."""

import csv
import io
import json
import math
from collections.abc import Iterator
from typing import Any

from deductive.parser.prefixes import END, Surprisals

COLUMNS = ("sentence", "index", "start", "end", "token", "bits", "unknown")


def surprisal_text(found: Surprisals, sentence: int, form: str, by_word: bool = False) -> str | None:
    """None if there is nothing to write. A blank line is no sentence, unless the grammar derives the empty one."""
    is_blank = not found.tokens and found.bits == (math.inf,)
    rows = [] if found.refusal or is_blank else list(_rows(found, sentence, by_word))
    if form == "text":
        lines = [f"{row['token']}\t{row['bits']:.4f}\n" for row in rows]
        return "refused!\n" if found.refusal else "".join(lines)
    if form == "json":
        # JSON has no infinity and no NaN.
        records = [row | {"bits": row["bits"] if math.isfinite(row["bits"]) else str(row["bits"])} for row in rows]
        records += [{"sentence": sentence, "reason": found.refusal}] * bool(found.refusal)
        return "\n".join(json.dumps(record, ensure_ascii=False) for record in records) or None
    cells = (row | {"bits": f"{row['bits']:.4f}", "unknown": str(row["unknown"]).lower()} for row in rows)
    # Readers of tables take a bare quotation mark for the start of a quoted field, and lose the rows that follow it.
    table = io.StringIO()
    csv.writer(table, "excel-tab", lineterminator="\n").writerows(row.values() for row in cells)
    return table.getvalue().removesuffix("\n") or None


def _rows(found: Surprisals, sentence: int, by_word: bool) -> Iterator[dict[str, Any]]:
    passage = found.passage
    assert passage is not None
    pieces: list[tuple[int, int, float, bool]] = []
    for (start, end), bits, unknown in zip(passage.offsets, found.bits, found.unknown, strict=False):
        if by_word and pieces and pieces[-1][1] == start:
            start, _, before, was_unknown = pieces.pop()
            bits, unknown = before if before == math.inf else before + bits, unknown or was_unknown
        pieces.append((start, end, bits, unknown))
    rows = [(start, end, passage.at((start, end)), bits, unknown) for start, end, bits, unknown in pieces]
    end = pieces[-1][1] if pieces else 0
    for index, row in enumerate([*rows, (end, end, END, found.bits[-1], False)], 1):
        yield dict(zip(COLUMNS, (sentence, index, *row), strict=True))
