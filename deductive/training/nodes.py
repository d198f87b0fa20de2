"""A whole treebank as one table of nodes, so that whatever recurs in it is worked out once."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from deductive.errors import InputError
from deductive.grammar.rules import Ids
from deductive.treebank import Tree
from deductive.treebank.labels import BARE


class Nodes:
    """The roots come first, and then each node's children, side by side and in the order of their parents.

    Attributes:
        keys: for a tag, it and its word; for a phrase, its label and its number of children.
        parents: -1 for a root.
        words: how often each tag is over each word.
    """

    def __init__(self, trees: Iterable[Tree]) -> None:
        nodes: list[Tree | str] = list(trees)
        if not nodes:
            raise InputError("there are no trees to train on")
        self.root_count = len(nodes)
        self.keys: list[tuple[str, str | int]] = []
        for node in nodes:
            if isinstance(node, str):
                self.keys.append((BARE + node, node))
            elif len(children := node.children) == 1 and isinstance(children[0], str):
                self.keys.append((node.label, children[0]))
            else:
                self.keys.append((node.label, len(children)))
                nodes += children
        counts = Counter(self.keys)
        for label in (label for label, below in counts if below == 0):
            raise InputError(f"a model cannot have the empty constituent ({label}): clean the trees first")
        self.words = Counter({(tag, word): count for (tag, word), count in counts.items() if isinstance(word, str)})
        widths = np.array([0 if isinstance(below, str) else below for _, below in self.keys])
        self.parents: Ids = np.append(np.full(self.root_count, -1), np.repeat(np.arange(len(nodes)), widths))
        self.first_children: Ids = np.cumsum(widths) - widths + self.root_count
