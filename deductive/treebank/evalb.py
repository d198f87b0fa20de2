"""Scores as EVALB does, for comparing with published figures: a tree on each line, and bad sentences set aside."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from deductive.errors import InputError
from deductive.treebank.scoring import Bracket, Flat, Parameters, Scores, compare, cut, percent, total

VALID, ERROR, SKIPPED = range(3)
_PARTS = re.compile(r"\(([^ \t()]*)[ \t]+([^ \t()]+)[ \t]*\)|\(([^ \t()]*)|\)")
_RULE = "=" * 76


class Row(NamedTuple):
    length: int
    status: int
    scores: Scores
    message: str = ""


def _flat(line: str, where: str) -> Flat:
    """An outer bracket without a label is a bracket like any other, and a line need not be one tree."""
    words, tags, brackets, opened = list[str](), list[str](), list[Bracket](), list[tuple[str, int]]()
    for part in _PARTS.finditer(line):
        if part[2]:
            tags.append(part[1])
            words.append(part[2])
        elif part[0] != ")":
            opened.append((cut(part[3]), len(words)))
        elif opened:
            brackets.append((*opened.pop(), len(words)))
        else:
            raise InputError(f"{where}: a ) closes nothing; --evalb needs each tree on a line of its own")
    if opened:
        raise InputError(f"{where}: a bracket is never closed; --evalb needs each tree on a line of its own")
    return Flat(words, tags, brackets)


def _deleted(own: Flat, other: Flat, parameters: Parameters) -> list[bool]:
    """A quote stays if the other tree has it under a tag that stays, such as POS."""
    gone = [tag in parameters.deleted for tag in own.tags]
    mine, theirs = (
        [k for k, tag in enumerate(each.tags) if tag not in parameters.not_in_length] for each in (own, other)
    )
    for a, b in zip(mine, theirs, strict=False):
        if own.words[a] in ("'", '"', "/") and {own.tags[a], other.tags[b]} <= parameters.quotes:
            gone[a] &= other.tags[b] in parameters.deleted
    return gone


def score_lines(gold: Iterable[str], test: Iterable[str], names: tuple[str, str], parameters: Parameters) -> list[Row]:
    rows: list[Row] = []
    errors = 0
    for number, lines in enumerate(zip_longest(gold, test), 1):
        if None in lines:
            raise InputError(f"{names[lines.index(None)]} ends before line {number}, and the other file does not")
        a, b = (_flat(line, f"{name}:{number}") for line, name in zip(lines, names, strict=True))
        length = sum(tag not in parameters.not_in_length for tag in a.tags)
        a, b = a.without(_deleted(a, b, parameters), parameters), b.without(_deleted(b, a, parameters), parameters)
        differing = (
            f"Words unmatch ({x}|{y})"
            for x, y in zip(a.words, b.words, strict=False)
            if parameters.word(x) != parameters.word(y)
        )
        fault = (
            f"Length unmatch ({len(a.words)}|{len(b.words)})" if len(a.words) != len(b.words) else next(differing, "")
        )
        if not b.words:
            rows.append(Row(length, SKIPPED, Scores()))
        elif fault:
            rows.append(Row(length, ERROR, Scores(), f"{number} : {fault}"))
            if (errors := errors + 1) > parameters.most_errors + 1:
                raise InputError(f"{names[1]}:{number}: more sentences differ in their words than MAX_ERROR allows")
        else:
            rows.append(Row(length, VALID, compare(a, b, parameters)))
    return rows


def summary(rows: list[Row]) -> dict[str, float]:
    valid = [row.scores for row in rows if row.status == VALID]
    figures = total(valid).figures()
    return {
        "Number of sentence": len(rows),
        "Number of Error sentence": sum(row.status == ERROR for row in rows),
        "Number of Skip  sentence": sum(row.status == SKIPPED for row in rows),
        "Number of Valid sentence": len(valid),
        "Bracketing Recall": figures["recall"],
        "Bracketing Precision": figures["precision"],
        "Bracketing FMeasure": figures["f1"],
        "Complete match": figures["exact"],
        "Average crossing": figures["crossing"],
        "No crossing": figures["no_crossing"],
        "2 or less crossing": percent(sum(scores.crossing <= 2 for scores in valid), len(valid)),
        "Tagging accuracy": figures["tagging"],
    }


def report(rows: list[Row], cutoff: int) -> Iterator[str]:
    def columns(own: Scores) -> str:
        figures = own.figures()
        return (
            f"{figures['recall']:6.2f} {figures['precision']:6.2f} {own.matched:5d}  {own.gold:5d} {own.test:4d}  "
            f"{own.crossing:5d}  {own.words:5d} {own.matched_tags:5d}   {figures['tagging']:6.2f}"
        )

    yield "  Sent.                        Matched  Bracket   Cross        Correct Tag"
    yield " ID  Len.  Stat. Recal  Prec.  Bracket gold test Bracket Words  Tags Accracy"
    yield _RULE
    yield from (f"{k:4d}  {row.length:3d}    {row.status}  {columns(row.scores)}" for k, row in enumerate(rows, 1))
    yield from (_RULE, f"{'':16}{columns(total(row.scores for row in rows))}", "=== Summary ===")
    for title, own in (("All", rows), (f"len<={cutoff}", [row for row in rows if row.length <= cutoff])):
        yield from ("", f"-- {title} --")
        yield from (
            f"{name:26}= {value:{'6d' if isinstance(value, int) else '6.2f'}}" for name, value in summary(own).items()
        )
