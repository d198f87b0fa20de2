"""A whole treebank as one table of nodes, so that training can count over arrays instead of walking trees."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from deductive.errors import InputError
from deductive.grammar.rules import Ids
from deductive.text.spelling import model_spelling
from deductive.treebank import Tree
from deductive.treebank.labels import BARE
from deductive.treebank.tree import as_tree


class Nodes:
    """The nodes of all the trees, numbered breadth first. A tag with its word is one node.

    The roots come first, and then each node's children, side by side and in the order of their parents. A word that has
    a sibling gets a tag of its own, which begins with `BARE`.

    Attributes:
        root_count: the number of trees.
        phrases: for each node that is no tag, its number, its label and its number of children.
        words: the count of each pair of a tag and a word.
        tags: for each node, the index of its pair in `words`, or -1 for a phrase.
        parents: for each node, its parent, or -1 for a root.
        first_children: for each phrase's node, its first child.
    """

    def __init__(self, trees: Iterable[Tree]) -> None:
        nodes: list[Any] = list(map(as_tree, trees))
        if not nodes:
            raise InputError("there are no trees to train on")
        self.root_count = len(nodes)
        tags: dict[tuple[str, str], int] = {}
        self.phrases: list[tuple[int, str, int]] = []
        numbers: list[int] = []
        for node in nodes:
            if type(node) is str:
                key = BARE + node, node
            elif len(children := node.children) == 1 and type(children[0]) is str:
                key = node.label, children[0]
            elif not children:
                raise InputError(f"a model cannot have the empty constituent ({node.label}): clean the trees first")
            else:
                self.phrases.append((len(numbers), node.label, len(children)))
                numbers.append(-1)
                nodes += children
                continue
            numbers.append(tags.setdefault(key, len(tags)))
        spelled: dict[tuple[str, str], int] = {}
        places = [spelled.setdefault((tag, model_spelling(word)), len(spelled)) for tag, word in tags]
        self.tags: Ids = np.array([*places, -1])[numbers]
        self.words = Counter(dict(zip(spelled, np.bincount(self.tags + 1)[1:].tolist(), strict=True)))
        widths = np.zeros(len(nodes), np.int64)
        widths[self.tags < 0] = [width for _, _, width in self.phrases]
        self.parents: Ids = np.append(np.full(self.root_count, -1), np.repeat(np.arange(len(nodes)), widths))
        self.first_children: Ids = np.cumsum(widths) - widths + self.root_count
