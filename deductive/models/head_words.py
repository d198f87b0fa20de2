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

# For each parent, the function words that leave the head to the phrase after them: what tells `with tofu` from
# `with chopsticks` is the noun.
_MARKERS = {"PP": ("IN", "TO"), "SBAR": ("IN", "WHNP", "WHADVP", "WHPP")}
_Class = tuple[str, bool, str]


def _class_of(symbol: Symbol) -> _Class:
    """Return a symbol without most of its annotation: its label, whether it is a part, and a PP's preposition."""
    kind = symbol.kind
    return plain_name(kind.label), bool(symbol.part), kind.head if not kind.is_tag and kind.label == "PP" else ""


def count_head_words(
    nodes: Nodes, annotation: Annotation, heads: HeadRules, rules: Rules, symbols: Mapping[str, Symbol], folds: bool
) -> HeadWords:
    """Count each binarized rule of the trees with the tag and word of its head and of its dependent.

    `symbols` has the symbol that each nonterminal of `rules` names, and `folds` says whether words are in lower case.
    """
    if not annotation.phrases:
        raise InputError("these trees have no phrases, so there are no heads to learn")
    classes: dict[_Class, int] = {}
    numbers = [classes.setdefault(_class_of(symbols[name]), len(classes)) for name in rules.nonterminals]
    rows: list[tuple[int, int, int, int]] = []

    @cache
    def event(parent: _Class, left: _Class, right: _Class | None = None) -> tuple[int, int]:
        """Number a rule over classes. Returns its number, and 1 if its right child has the head word."""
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
    head_of_node, uses = [(0, 0)] * len(nodes.tags), Counter[tuple[int, ...]]()
    local_trees, first_children = annotation.local_trees.tolist(), nodes.first_children.tolist()
    # From the leaves up, pass each phrase's head tag and word through its binarized rules.
    for node in reversed(range(len(head_of_node))):
        if local_trees[node] < len(tags):
            head_of_node[node] = tags[local_trees[node]]
            continue
        first, steps = plans[local_trees[node] - len(tags)]
        head = head_of_node[first_children[node] + first]
        for number, side, added in steps:
            dependent = head_of_node[first_children[node] + added] if added != first else (NO_CHILD, NO_WORD)
            if added != first and side == (added > first):
                head, dependent = dependent, head
            uses[number, *head, *dependent] += 1
        head_of_node[node] = head
    table = np.array([(*row, count) for row, count in sorted(uses.items())], np.int64).reshape(-1, 6)
    return HeadWords(np.array(numbers), np.array(rows, np.int64).reshape(-1, 4), table)
