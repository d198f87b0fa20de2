"""A treebank as derivations of a plain binary grammar, whose parts of phrases remember nothing."""

from collections import Counter

import numpy as np

from deductive.engine.dense.kernel.packed import NO_NODE
from deductive.engine.dense.subsymbols.counting import Proofs
from deductive.grammar.rules import Ids
from deductive.models.nodes import Nodes
from deductive.models.symbols import START_SYMBOL, Kind, Symbol
from deductive.treebank.refining import Direction

NO_CHILD = -1


class _Chains:
    """Unary rules make no cycle: where one would close it, its parent is a marked copy of the label."""

    def __init__(self) -> None:
        self._below: dict[Symbol, set[Symbol]] = {}
        self._parents: dict[tuple[str, Symbol], Symbol] = {}

    def _reaches(self, symbol: Symbol, other: Symbol) -> bool:
        reached, pending = {symbol}, [symbol]
        while pending:
            pending += (new := self._below.get(pending.pop(), set()) - reached)
            reached |= new
        return other in reached

    def parent(self, label: str, child: Symbol) -> Symbol:
        if (label, child) not in self._parents:
            own, copies = Symbol(Kind(label, False), ()), 0
            while self._reaches(child, own):
                own = Symbol(own.kind, (f"U{(copies := copies + 1)}",))
            self._below.setdefault(own, set()).add(child)
            self._parents[label, child] = own
        return self._parents[label, child]


class Skeleton:
    """Symbols go by their places in `symbols`, and the start symbol is the first.

    Attributes:
        rules: for each block, its parent and both children. Those of one parent lie together.
        words: for each block, its word if it has one.
        uses: how often the trees have each block.
    """

    def __init__(self, nodes: Nodes, direction: Direction, folded: dict[tuple[str, str], str]) -> None:
        """`folded` has the terminal for each tag and word."""
        self._numbers, self._blocks = {START_SYMBOL: 0}, dict[tuple[int, int, int, str], int]()
        self._rows: list[tuple[int, int, int, int]] = []  # block, premises, tree
        phrases = {label for _, label, _ in nodes.phrases}
        tags = [Symbol(Kind(tag, True), ("T",) * (tag in phrases)) for tag, _ in nodes.words]
        self.tags = [(own, word, count) for own, ((_, word), count) in zip(tags, nodes.words.items(), strict=True)]
        lexical = [
            (self._number(own), NO_CHILD, NO_CHILD, folded[key]) for own, key in zip(tags, nodes.words, strict=True)
        ]
        trees = list(range(nodes.root_count))
        for parent in nodes.parents[nodes.root_count :].tolist():
            trees.append(trees[parent])
        built = [
            (lexical[tag][0], self._add(lexical[tag], NO_NODE, NO_NODE, tree)) if tag >= 0 else (0, 0)
            for tag, tree in zip(nodes.tags.tolist(), trees, strict=True)
        ]
        self._add_phrases(nodes, built, trees, direction)
        for tree, (symbol, node) in enumerate(built[: nodes.root_count]):
            self._add((0, symbol, NO_CHILD, ""), node, NO_NODE, tree)
        self.symbols = list(self._numbers)
        self._arrange()

    def _number(self, symbol: Symbol) -> int:
        return self._numbers.setdefault(symbol, len(self._numbers))

    def _add(self, rule: tuple[int, int, int, str], left: int, right: int, tree: int) -> int:
        self._rows.append((self._blocks.setdefault(rule, len(self._blocks)), left, right, tree))
        return len(self._rows) - 1

    def _add_phrases(self, nodes: Nodes, built: list[tuple[int, int]], trees: list[int], direction: Direction) -> None:
        chains, firsts, labels = (
            _Chains(),
            nodes.first_children.tolist(),
            {place: label for place, label, _ in nodes.phrases},
        )
        only = Counter(
            (label, labels[firsts[k]]) for k, label, width in nodes.phrases if width == 1 and firsts[k] in labels
        )
        # The commonest chains get the plain labels.
        for (label, below), _ in only.most_common():
            chains.parent(label, Symbol(Kind(below, False), ()))
        symbols, pairs = list(self._numbers), dict[str, tuple[int, int]]()
        for place, label, width in reversed(nodes.phrases):
            children, tree = built[firsts[place] : firsts[place] + width], trees[place]
            if width == 1:
                symbols += list(self._numbers)[len(symbols) :] if children[0][0] >= len(symbols) else []
                parent = self._number(chains.parent(label, symbols[children[0][0]]))
                built[place] = parent, self._add((parent, children[0][0], NO_CHILD, ""), children[0][1], NO_NODE, tree)
                continue
            if width > 2 or label not in pairs:
                whole = self._number(Symbol(Kind(label, False), ()))
                pairs[label] = whole, self._number(Symbol(Kind(label, False), (), ("",))) if width > 2 else whole
            grown, *others = children if direction == "left" else children[::-1]
            for count, other in enumerate(others, 2):
                (a, left), (b, right) = (grown, other) if direction == "left" else (other, grown)
                parent = pairs[label][count < width]
                grown = parent, self._add((parent, a, b, ""), left, right, tree)
            built[place] = grown

    def _arrange(self) -> None:
        """Each tree's nodes go together, from its root down."""
        keys = sorted(self._blocks)
        renumbered = np.argsort([self._blocks[key] for key in keys])
        self.rules: Ids = np.array([key[:3] for key in keys])
        self.words = [key[3] for key in keys]
        rows = np.array(self._rows)
        order = np.lexsort((-np.arange(len(rows)), rows[:, 3]))
        blocks, places = renumbered[rows[order, 0]], np.append(np.argsort(order), NO_NODE)
        self.uses: Ids = np.bincount(blocks)
        firsts = np.append(0, np.bincount(rows[:, 3]).cumsum())
        self._derivations = firsts, self.rules[blocks, 0], blocks, places[rows[order, 1:3]]

    def premises_as_bytes(self) -> bytes:
        """With the symbols and the words, these tell one treebank from another."""
        return b"".join(own.tobytes() for own in (self.rules, *self._derivations))

    def proofs(self) -> Proofs:
        return Proofs(*self._derivations)
