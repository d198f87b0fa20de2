"""Writes a sentence's surprisals as text, TSV or JSON lines."""

import csv
import io
import json
import math
from collections.abc import Iterator
from typing import Any

from deductive.parser.prefixes import END, Surprisals

COLUMNS = ("sentence", "index", "start", "end", "token", "bits", "unknown")


def surprisal_text(surprisals: Surprisals, sentence: int, form: str, by_word: bool = False) -> str | None:
    """Write the surprisals of the sentence with this number in the format `form`, or return None if there are none.

    A blank line has no rows, unless the grammar derives the empty sentence.
    """
    is_blank = not surprisals.tokens and surprisals.bits == (math.inf,)
    rows = [] if surprisals.refusal or is_blank else list(_rows(surprisals, sentence, by_word))
    if form == "text":
        lines = [f"{row['token']}\t{row['bits']:.4f}\n" for row in rows]
        return "refused!\n" if surprisals.refusal else "".join(lines)
    if form == "json":
        # JSON has no infinity and no NaN.
        records = [row | {"bits": row["bits"] if math.isfinite(row["bits"]) else str(row["bits"])} for row in rows]
        if surprisals.refusal:
            records.append({"sentence": sentence, "reason": surprisals.refusal})
        return "\n".join(json.dumps(record, ensure_ascii=False) for record in records) or None
    cells = (row | {"bits": f"{row['bits']:.4f}", "unknown": str(row["unknown"]).lower()} for row in rows)
    # The csv module quotes a token that is a quotation mark. Left bare, it would start a quoted field for programs
    # that read the table, and they would lose the rows after it.
    table = io.StringIO()
    csv.writer(table, "excel-tab", lineterminator="\n").writerows(row.values() for row in cells)
    return table.getvalue().removesuffix("\n") or None


def _rows(surprisals: Surprisals, sentence: int, by_word: bool) -> Iterator[dict[str, Any]]:
    """Yield a row for each token, and one for the end of the sentence.

    With `by_word`, tokens that have no space between them share a row, with the sum of their surprisals.
    """
    passage = surprisals.passage
    assert passage is not None
    pieces: list[tuple[int, int, float, bool]] = []
    for (start, end), bits, unknown in zip(passage.offsets, surprisals.bits, surprisals.unknown, strict=False):
        if by_word and pieces and pieces[-1][1] == start:
            start, _, before, was_unknown = pieces.pop()
            # After an impossible token, the next one's surprisal is not defined.
            bits = math.inf if before == math.inf else before + bits
            unknown = unknown or was_unknown
        pieces.append((start, end, bits, unknown))
    rows = [(start, end, passage.at((start, end)), bits, unknown) for start, end, bits, unknown in pieces]
    end = pieces[-1][1] if pieces else 0
    for index, row in enumerate([*rows, (end, end, END, surprisals.bits[-1], False)], 1):
        yield dict(zip(COLUMNS, (sentence, index, *row), strict=True))
