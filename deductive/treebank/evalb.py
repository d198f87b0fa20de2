"""Scores as EVALB does, for comparing with published figures: a tree on each line, and bad sentences set aside."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from deductive.errors import InputError
from deductive.treebank.labels import without_features
from deductive.treebank.parameters import Parameters
from deductive.treebank.scoring import Flat, Scores, compare, percent, scored_label, total

VALID, ERROR, SKIPPED = range(3)
# To EVALB, `(NN )` is a tag over an empty word, and `(NN)` is a phrase.
_TOKEN = re.compile(
    r"\((?P<tag>[^ \t()]*)[ \t]+(?:(?P<word>[^ \t()]+)[ \t]*)?\)|\((?P<label>[^ \t()]*)|(?P<close>\))|[^ \t()]+"
)
_QUOTES = ("'", '"', "/")
_UNBALANCED = "Bracketing is unbalanced (--evalb needs each tree on a line of its own)"
_RULE = "=" * 76


class Row(NamedTuple):
    """One sentence's line in the report, and the errors for which it was set aside."""

    length: int
    status: int
    scores: Scores
    errors: Sequence[str] = ()


def _read_line(line: str, keep_functions: bool) -> tuple[Flat, list[str]]:
    """A line as EVALB reads it, and what is wrong with it.

    An outer bracket without a label is a bracket like any other, and a line need not be one tree.
    """
    words, tags, errors = list[str](), list[str](), list[str]()
    brackets, unclosed = list[tuple[str, int, int]](), list[int]()
    for token in _TOKEN.finditer(line):
        if token["tag"] is not None:
            tags.append(without_features(token["tag"]))
            words.append(token["word"] or "")
        elif token["label"] is not None:
            # EVALB cuts a label at its first hyphen, even if that leaves nothing.
            label = "" if token["label"].startswith(("-", "=")) else without_features(token["label"])
            unclosed.append(len(brackets))
            brackets.append((scored_label(label, keep_functions), len(words), len(words)))
        elif token["close"] and unclosed:
            index = unclosed.pop()
            brackets[index] = (*brackets[index][:2], len(words))
        elif token["close"]:
            errors.append(_UNBALANCED)
        elif unclosed:
            errors.append("More than two elements in a bracket")
    return Flat(words, tags, brackets), [_UNBALANCED] if unclosed else errors[:1]


def _deleted_words(gold: Flat, test: Flat, parameters: Parameters) -> tuple[list[bool], list[bool]]:
    """For each word of the two trees, whether it is deleted.

    If that would leave them with different lengths, a quote is put back where the other tree keeps one, as with `POS`.
    """
    gold_gone, test_gone = ([tag in parameters.deleted for tag in flat.tags] for flat in (gold, test))
    if gold_gone.count(False) == test_gone.count(False) or all(test_gone):
        return gold_gone, test_gone
    gold_quotes, test_quotes = _quotes(gold, gold_gone, parameters), _quotes(test, test_gone, parameters)
    for test_position in test_quotes:
        place = test_quotes[test_position]
        for gold_position in gold_quotes:
            deletes_gold = gold.tags[gold_position] in parameters.deleted
            deletes_test = test.tags[test_position] in parameters.deleted
            if gold_quotes[gold_position] != place or deletes_gold == deletes_test:
                continue
            if deletes_gold:
                _put_back(gold_position, gold_gone, gold_quotes)
            else:
                _put_back(test_position, test_gone, test_quotes)
    return gold_gone, test_gone


def _quotes(flat: Flat, gone: list[bool], parameters: Parameters) -> dict[int, int]:
    """For the position of each quote under a `QUOTE_LABEL`, how many of the words before it are kept."""
    kept_before = [0, *accumulate(not is_gone for is_gone in gone)]
    return {
        position: kept_before[position]
        for position, (word, tag) in enumerate(zip(flat.words, flat.tags, strict=True))
        if word in _QUOTES and tag in parameters.quotes
    }


def _put_back(position: int, gone: list[bool], quotes: dict[int, int]) -> None:
    gone[position] = False
    for later in quotes:
        if later >= position:
            quotes[later] += 1


def _score_line(gold_line: str, test_line: str, parameters: Parameters, keep_functions: bool) -> Row:
    gold, gold_errors = _read_line(gold_line, keep_functions)
    test, test_errors = _read_line(test_line, keep_functions)
    errors = gold_errors + test_errors
    length = sum(tag not in parameters.not_in_length for tag in gold.tags)
    gold_gone, test_gone = _deleted_words(gold, test, parameters)
    gold, test = gold.without(gold_gone, parameters), test.without(test_gone, parameters)
    if not test.words:
        return Row(length, SKIPPED, Scores(), errors)
    if len(gold.words) != len(test.words):
        errors.append(f"Length unmatch ({len(gold.words)}|{len(test.words)})")
    else:
        pairs = zip(gold.words, test.words, strict=True)
        errors += [f"Words unmatch ({a}|{b})" for a, b in pairs if not parameters.same_word(a, b)][:1]
    return Row(length, ERROR, Scores(), errors) if errors else Row(length, VALID, compare(gold, test, parameters))


def score_lines(
    gold: Iterable[str],
    test: Iterable[str],
    names: tuple[str, str],
    parameters: Parameters,
    keep_functions: bool = False,
) -> list[Row]:
    """A row for each pair of lines. `names` are what messages call the two files.

    Raises `InputError` if one file ends before the other's last tree, or there are more errors than EVALB allows.
    """
    rows: list[Row] = []
    error_count = 0
    for number, (gold_line, test_line) in enumerate(zip_longest(gold, test), 1):
        if gold_line is None or test_line is None:
            if (gold_line or test_line or "").strip():
                shorter = names[0] if gold_line is None else names[1]
                raise InputError(f"{shorter} ends before line {number}, and the other file does not")
            continue
        rows.append(_score_line(gold_line, test_line, parameters, keep_functions))
        error_count += len(rows[-1].errors)
        # EVALB tests its count before it adds to it, and so allows one error more than the setting says.
        if rows[-1].errors and error_count > parameters.most_errors + 1:
            raise InputError(f"{names[1]}:{number}: more errors than MAX_ERROR allows; the last: {rows[-1].errors[-1]}")
    return rows


def summary(rows: list[Row]) -> dict[str, float]:
    """Return the figures of one of EVALB's summaries, under the names that it prints."""
    valid = [row.scores for row in rows if row.status == VALID]
    figures = total(valid).figures()
    recall, precision = figures["recall"], figures["precision"]
    return {
        "Number of sentence": len(rows),
        "Number of Error sentence": sum(row.status == ERROR for row in rows),
        "Number of Skip  sentence": sum(row.status == SKIPPED for row in rows),
        "Number of Valid sentence": len(valid),
        "Bracketing Recall": recall,
        "Bracketing Precision": precision,
        # By EVALB's formula, so that a figure such as 90.625 is rounded the same way.
        "Bracketing FMeasure": 2 * precision * recall / (precision + recall) if recall else 0.0,
        "Complete match": figures["exact"],
        "Average crossing": figures["crossing"],
        "No crossing": figures["no_crossing"],
        "2 or less crossing": percent(sum(scores.crossing <= 2 for scores in valid), len(valid)),
        "Tagging accuracy": figures["tagging"],
    }


def report(rows: list[Row], cutoff: int) -> Iterator[str]:
    """The lines that EVALB prints, in its columns."""
    yield "  Sent.                        Matched  Bracket   Cross        Correct Tag"
    yield " ID  Len.  Stat. Recal  Prec.  Bracket gold test Bracket Words  Tags Accracy"
    yield _RULE
    for number, (length, status, scores, _) in enumerate(rows, 1):
        figures = scores.figures()
        yield (
            f"{number:4d}  {length:3d}    {status}  {figures['recall']:6.2f} {figures['precision']:6.2f}   "
            f"{scores.matched:3d}    {scores.gold:3d}  {scores.test:3d}    {scores.crossing:3d}   "
            f"{scores.words:4d}  {scores.matched_tags:4d}   {figures['tagging']:6.2f}"
        )
    yield _RULE
    scores = total(row.scores for row in rows)
    figures = scores.figures()
    yield (
        f"{'':16}{figures['recall']:6.2f} {figures['precision']:6.2f} "
        f"{scores.matched:6d} {scores.gold:5d} {scores.test:5d}  {scores.crossing:5d}  "
        f"{scores.words:5d} {scores.matched_tags:5d}   {figures['tagging']:6.2f}"
    )
    yield "=== Summary ==="
    for title, chosen in (("All", rows), (f"len<={cutoff}", [row for row in rows if row.length <= cutoff])):
        yield from ("", f"-- {title} --")
        yield from (
            f"{name:26}= {value:{'6d' if isinstance(value, int) else '6.2f'}}"
            for name, value in summary(chosen).items()
        )
