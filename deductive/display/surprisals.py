"""A sentence's surprisals as lines of text, of TSV or of JSON."""

import json
import math
from collections.abc import Iterator
from typing import Any

from deductive.prefixes import END, Surprisals

COLUMNS = ("sentence", "index", "start", "end", "token", "bits", "unknown")


def surprisal_text(found: Surprisals, line: str, sentence: int, form: str, by_word: bool = False) -> str | None:
    """None if there is nothing to write. A blank line is no sentence, unless the grammar derives the empty one."""
    is_blank = not found.tokens and found.bits == (math.inf,)
    rows = [] if found.refusal or is_blank else list(_rows(found, line, sentence, by_word))
    if form == "text":
        lines = [f"{row['token']}\t{row['bits']:.4f}\n" for row in rows]
        return "refused!\n" if found.refusal else "".join(lines)
    if form == "json":
        # JSON has no infinity and no NaN.
        records = [row | {"bits": row["bits"] if math.isfinite(row["bits"]) else str(row["bits"])} for row in rows]
        records += [{"sentence": sentence, "reason": found.refusal}] * bool(found.refusal)
        return "\n".join(json.dumps(record, ensure_ascii=False) for record in records) or None
    cells = (row | {"bits": f"{row['bits']:.4f}", "unknown": str(row["unknown"]).lower()} for row in rows)
    return "\n".join("\t".join(map(str, row.values())) for row in cells) or None


def _rows(found: Surprisals, line: str, sentence: int, by_word: bool) -> Iterator[dict[str, Any]]:
    pieces: list[tuple[int, int, float, bool]] = []
    end = 0
    for token, bits, unknown in zip(found.tokens, found.bits, found.unknown, strict=False):
        start = line.index(token, end)
        is_joined, end = by_word and pieces and start == end, start + len(token)
        if is_joined:
            start, _, before, was_unknown = pieces.pop()
            bits, unknown = before if before == math.inf else before + bits, unknown or was_unknown
        pieces.append((start, end, bits, unknown))
    rows = [(start, stop, line[start:stop], bits, unknown) for start, stop, bits, unknown in pieces]
    for index, row in enumerate([*rows, (end, end, END, found.bits[-1], False)], 1):
        yield dict(zip(COLUMNS, (sentence, index, *row), strict=True))
