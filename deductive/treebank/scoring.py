"""PARSEVAL: how many of a parser's brackets are the gold tree's, by EVALB's conventions."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from attrs import Factory, frozen

from deductive.errors import InputError
from deductive.files import display_name, read_lines, split_fields
from deductive.treebank.tree import Tree, escape_brackets

Bracket = tuple[str, int, int]


@frozen(kw_only=True)
class Parameters:
    """What a `.prm` file of EVALB's says. By default, COLLINS.prm's settings with `ROOT` ignored too."""

    labeled: bool = True
    cutoff: int = 40
    most_errors: int = 10
    deleted: frozenset[str] = frozenset({"TOP", "ROOT", "-NONE-", ",", ":", "``", "''", "."})
    not_in_length: frozenset[str] = frozenset({"-NONE-"})
    quotes: frozenset[str] = frozenset()
    equal_labels: Mapping[str, str] = Factory(lambda: {"PRT": "ADVP"})
    equal_words: Mapping[str, str] = Factory(dict)

    @staticmethod
    def read(path: str | os.PathLike[str], encoding: str = "utf-8") -> Parameters:
        numbers = {"LABELED": "labeled", "CUTOFF_LEN": "cutoff", "MAX_ERROR": "most_errors", "DEBUG": None}
        sets = {"DELETE_LABEL": "deleted", "DELETE_LABEL_FOR_LENGTH": "not_in_length", "QUOTE_LABEL": "quotes"}
        pairs = {"EQ_LABEL": "equal_labels", "EQ_WORD": "equal_words"}
        found: dict[Any, Any] = dict.fromkeys(sets.values(), frozenset()) | {name: {} for name in pairs.values()}
        for number, fields in enumerate(map(split_fields, read_lines(path, encoding)), 1):
            key, *values = fields or ["#"]
            if key in numbers and len(values) == 1 and values[0].isdecimal():
                found[numbers[key]] = int(values[0])
            elif key in sets and len(values) == 1:
                found[sets[key]] |= {values[0]}
            elif key in pairs and len(values) == 2:
                equal = found[pairs[key]]
                kept, gone = (equal.get(value, value) for value in values)
                equal |= {name: kept for name in (gone, *equal) if equal.get(name, name) == gone}
            elif not key.startswith("#"):
                raise InputError(
                    f"{display_name(path)}:{number}: {' '.join(fields)[:60]!r} is no setting of EVALB's, such as "
                    "`CUTOFF_LEN 40`, `DELETE_LABEL TOP` or `EQ_LABEL ADVP PRT`"
                )
        return Parameters(**{name: value for name, value in found.items() if name})

    def word(self, word: str) -> str:
        return self.equal_words.get(word, word)

    def label(self, label: str) -> str:
        return self.equal_labels.get(label, label)


class Flat(NamedTuple):
    """A tree as EVALB sees it. A phrase's label is cut at `-` or `=`."""

    words: Sequence[str]
    tags: Sequence[str | None]
    brackets: Sequence[Bracket]

    @staticmethod
    def of(tree: Tree, leaves_are_tags: bool = False) -> Flat:
        tagged = [(word, word) for word in tree.leaves()] if leaves_are_tags else tree.tagged()
        nodes = zip((node for node in tree.walk() if isinstance(node, Tree)), tree.spans(), strict=True)
        brackets = [(cut(node.label), *span) for node, span in nodes if leaves_are_tags or not node.is_tag]
        return Flat([escape_brackets(word) for word, _ in tagged], [tag for _, tag in tagged], brackets)

    def without(self, gone: Sequence[bool], parameters: Parameters) -> Flat:
        """Less these words, and the brackets that are deleted or are left empty."""
        at = [0, *accumulate(not own for own in gone)]
        words, tags = (
            [each for each, own in zip(part, gone, strict=True) if not own] for part in (self.words, self.tags)
        )
        brackets = [
            (label, at[i], at[j]) for label, i, j in self.brackets if at[i] < at[j] and label not in parameters.deleted
        ]
        return Flat(words, tags, [(parameters.label(label), i, j) for label, i, j in brackets])  # type: ignore[arg-type]


def cut(label: str) -> str:
    return label[:1] + re.split("[-=]", label[1:], maxsplit=1)[0] if label[:1] != "-" else label


@frozen
class Scores:
    """Counts over any number of sentences, and the percentages that follow from them. `+` pools them."""

    sentences: int = 0
    failed: int = 0
    gold: int = 0
    test: int = 0
    matched: int = 0
    matched_unlabeled: int = 0
    exact_sentences: int = 0
    crossing: int = 0
    no_crossing_sentences: int = 0
    words: int = 0
    matched_tags: int = 0

    def __add__(self, other: Scores) -> Scores:
        return Scores(*(getattr(self, name) + getattr(other, name) for name in self.__match_args__))

    def figures(self) -> dict[str, float]:
        counts = ("sentences", "failed", "gold", "test", "matched", "matched_unlabeled")
        found: dict[str, float] = {name: getattr(self, name) for name in counts}
        for prefix, matched in (("", self.matched), ("unlabeled_", self.matched_unlabeled)):
            found[f"{prefix}precision"], found[f"{prefix}recall"] = (
                percent(matched, self.test),
                percent(matched, self.gold),
            )
            found[f"{prefix}f1"] = percent(2 * matched, self.gold + self.test)
        return found | {
            "exact": percent(self.exact_sentences, self.sentences),
            "tagging": percent(self.matched_tags, self.words),
            "crossing": self.crossing / max(1, self.sentences - self.failed),
            "no_crossing": percent(self.no_crossing_sentences, self.sentences),
        }

    @property
    def f1(self) -> float:
        return self.figures()["f1"]


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def compare(gold: Flat, test: Flat | None, parameters: Parameters) -> Scores:
    """For trees with the same words, from which all that is to be deleted is gone."""
    if test is None:
        return Scores(sentences=1, failed=1, gold=len(gold.brackets), words=len(gold.words))
    spans = [Counter(bracket[1:] for bracket in own.brackets) for own in (gold, test)]
    unlabeled = (spans[0] & spans[1]).total()
    matched = (Counter(gold.brackets) & Counter(test.brackets)).total() if parameters.labeled else unlabeled
    crossing = sum(
        count
        for (i, j), count in spans[1].items()
        if (i, j) not in spans[0] and any(i < k < j < end or k < i < end < j for k, end in spans[0])
    )
    pairs = zip(gold.tags, test.tags, strict=True)
    return Scores(
        sentences=1,
        gold=len(gold.brackets),
        test=len(test.brackets),
        matched=matched,
        matched_unlabeled=unlabeled,
        exact_sentences=int(matched == len(gold.brackets) == len(test.brackets)),
        crossing=crossing,
        no_crossing_sentences=int(not crossing),
        words=len(gold.words),
        matched_tags=sum(parameters.label(a or "") == parameters.label(b or "") for a, b in pairs),
    )


def total(scores: Iterable[Scores]) -> Scores:
    return sum(scores, Scores())
