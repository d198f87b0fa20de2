"""Counts each use of a rule with the head words of its children."""

from collections import Counter
from collections.abc import Mapping
from functools import cache

import numpy as np

from deductive.errors import InputError
from deductive.grammar.head_words import NO_CHILD, NO_WORD, HeadWords, folded_numbers
from deductive.grammar.rules import Rules
from deductive.models.nodes import Nodes
from deductive.models.symbols import Annotation, BinarizedRule, Symbol
from deductive.treebank.cleaning import folded_word
from deductive.treebank.heads import HeadRules
from deductive.treebank.labels import plain_name

# These hand the head on to the phrase that follows them: `with tofu` and `with chopsticks` differ in their nouns.
_MARKERS = {"PP": ("IN", "TO"), "SBAR": ("IN", "WHNP", "WHADVP", "WHPP")}
_Class = tuple[str, bool, str]


def _class_of(symbol: Symbol) -> _Class:
    kind = symbol.kind
    return plain_name(kind.label), bool(symbol.part), kind.head if not kind.is_tag and kind.label == "PP" else ""


def count_head_words(
    nodes: Nodes, annotation: Annotation, heads: HeadRules, rules: Rules, symbols: Mapping[str, Symbol], folds: bool
) -> HeadWords:
    if not annotation.phrases:
        raise InputError("these trees have no phrases, so there are no heads to learn")
    classes: dict[_Class, int] = {}
    numbers = [classes.setdefault(_class_of(symbols[name]), len(classes)) for name in rules.nonterminals]
    rows: list[tuple[int, int, int, int]] = []

    @cache
    def event(parent: _Class, left: _Class, right: _Class | None = None) -> tuple[int, int]:
        """Its number, and the side of its head word."""
        if right is None or left[1] or right[1]:
            side = bool(right and right[1])
        elif left[0] in _MARKERS.get(parent[0], ()) or parent[0] == "VP" == right[0] != left[0]:
            side = right[0][0].isalpha()
        else:
            side = bool(heads.head_of(parent[0], (left[0], right[0])))
        rows.append((classes[parent], classes[left], classes[right] if right else NO_CHILD, side))
        return len(rows) - 1, side

    def described(step: BinarizedRule) -> tuple[int, int, int]:
        return *event(*map(_class_of, (step.parent, *step.children))), step.added

    words = folded_numbers(rules.terminals)
    tags = [
        (classes[_class_of(tag)], words[(folded_word(word, tag.kind.label) if folds else word).lower()])
        for tag, word, _ in annotation.tags
    ]
    plans = [(steps[0].first, [*map(described, steps)]) for steps, _ in annotation.phrases]
    found, uses = [(0, 0)] * len(nodes.tags), Counter[tuple[int, ...]]()
    local_trees, first_children = annotation.local_trees.tolist(), nodes.first_children.tolist()
    for node in reversed(range(len(found))):
        if local_trees[node] < len(tags):
            found[node] = tags[local_trees[node]]
            continue
        first, steps = plans[local_trees[node] - len(tags)]
        head = found[first_children[node] + first]
        for number, side, added in steps:
            other = found[first_children[node] + added] if added != first else (NO_CHILD, NO_WORD)
            if added != first and side == (added > first):
                head, other = other, head
            uses[number, *head, *other] += 1
        found[node] = head
    table = np.array([(*row, count) for row, count in sorted(uses.items())], np.int64).reshape(-1, 6)
    return HeadWords(np.array(numbers), np.array(rows, np.int64).reshape(-1, 4), table)
