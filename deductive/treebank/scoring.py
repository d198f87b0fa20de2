"""PARSEVAL: how many of a parser's brackets are the gold tree's, by EVALB's conventions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from attrs import frozen

from deductive.treebank.labels import without_indices
from deductive.treebank.parameters import Parameters
from deductive.treebank.tree import Tree, escape_brackets

Bracket = tuple[str, int, int]


class Flat(NamedTuple):
    """A tree as EVALB sees it: its words, their tags, and a bracket for each phrase, in preorder."""

    words: Sequence[str]
    tags: Sequence[str | None]
    brackets: Sequence[Bracket]

    @staticmethod
    def of(tree: Tree, leaves_are_tags: bool = False, keep_functions: bool = False) -> Flat:
        tagged = [(word, word) for word in tree.leaves()] if leaves_are_tags else tree.tagged()
        nodes = zip(tree.nodes(), tree.spans(), strict=True)
        brackets = [
            (scored_label(node.label, keep_functions), *span)
            for node, span in nodes
            if leaves_are_tags or not node.is_tag
        ]
        return Flat([escape_brackets(word) for word, _ in tagged], [tag for _, tag in tagged], brackets)

    def without(self, gone: Sequence[bool], parameters: Parameters) -> Flat:
        """Less the words that `gone` marks, and the brackets that are deleted or are left empty."""
        at, deleted = [0, *accumulate(not is_gone for is_gone in gone)], parameters.deleted_phrases()
        kept = [position for position, is_gone in enumerate(gone) if not is_gone]
        brackets = [
            (label, at[i], at[j])
            for label, i, j in self.brackets
            if at[i] < at[j] and _split_label(label)[0] not in deleted
        ]
        return Flat([self.words[k] for k in kept], [self.tags[k] for k in kept], brackets)


@lru_cache(maxsize=1 << 16)
def _split_label(label: str) -> tuple[str, str]:
    """A phrase's category, which EVALB ends at the first `-` or `=`, and the rest. `-LRB-` is all category."""
    end = None if label.startswith("-") else re.search("(?<=.)[-=]", label)
    return (label[: end.start()], label[end.start() :]) if end else (label, "")


def scored_label(label: str, keep_functions: bool) -> str:
    """What counts of a phrase's label: `NP-SBJ-1` is `NP`, or with `keep_functions` it is `NP-SBJ`."""
    return without_indices(label) if keep_functions and label else _split_label(label)[0]


def matches(gold: Sequence[Bracket], test: Sequence[Bracket], parameters: Parameters) -> dict[int, int]:
    """For each gold bracket that is matched, its index and that of its test bracket.

    As in EVALB, each gold bracket in turn takes the first free one that fits. The order matters where equal labels
    form a chain.
    """
    free: dict[tuple[int, int], list[int]] = {}
    for index, (_, start, end) in enumerate(test):
        free.setdefault((start, end), []).append(index)
    partners = {}
    for index, (label, start, end) in enumerate(gold):
        for candidate in free.get((start, end), ()):
            if not parameters.labeled or _labels_match(label, test[candidate][0], parameters):
                partners[index] = candidate
                free[start, end].remove(candidate)
                break
    return partners


def _labels_match(gold: str, test: str, parameters: Parameters) -> bool:
    if parameters.same_label(gold, test):
        return True
    (gold_category, gold_functions), (test_category, test_functions) = _split_label(gold), _split_label(test)
    return gold_functions == test_functions and parameters.same_label(gold_category, test_category)


@frozen
class Scores:
    """Counts over any number of sentences, and the percentages that follow from them. `+` pools them.

    Attributes:
        sentences, failed: the number of sentences, and of those without a test tree.
        gold, test: the number of brackets in the gold trees and in the test trees.
        matched, matched_unlabeled: the number of brackets in both, with and without regard to labels.
        exact_sentences: the number of sentences in which all brackets match.
        crossing: the number of test brackets that cross a gold one.
        no_crossing_sentences: the number of parsed sentences without such a bracket.
        words, matched_tags: the number of words that are scored, and of those with the right tag.
    """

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
        """Return the main counts and the percentages by name. `crossing` is here the mean for a parsed sentence."""
        counts = ("sentences", "failed", "gold", "test", "matched", "matched_unlabeled")
        figures: dict[str, float] = {name: getattr(self, name) for name in counts}
        for prefix, matched in (("", self.matched), ("unlabeled_", self.matched_unlabeled)):
            figures[f"{prefix}precision"], figures[f"{prefix}recall"] = (
                percent(matched, self.test),
                percent(matched, self.gold),
            )
            figures[f"{prefix}f1"] = percent(2 * matched, self.gold + self.test)
        return figures | {
            "exact": percent(self.exact_sentences, self.sentences),
            "tagging": percent(self.matched_tags, self.words),
            "crossing": self.crossing / max(1, self.sentences - self.failed),
            "no_crossing": percent(self.no_crossing_sentences, self.sentences),
        }

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall, as a percentage."""
        return self.figures()["f1"]


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def compare(gold: Flat, test: Flat | None, parameters: Parameters) -> Scores:
    """Score one sentence. Both trees must have the same words, and deleted words and brackets must be gone."""
    if test is None:
        return Scores(sentences=1, failed=1, gold=len(gold.brackets), words=len(gold.words))
    spans = [Counter(bracket[1:] for bracket in tree.brackets) for tree in (gold, test)]
    unlabeled = (spans[0] & spans[1]).total()
    matched = len(matches(gold.brackets, test.brackets, parameters))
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
        matched_tags=sum(parameters.same_label(a or "", b or "") for a, b in pairs),
    )


def total(scores: Iterable[Scores]) -> Scores:
    return sum(scores, Scores())
