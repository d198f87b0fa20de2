"""A treebank as derivations of an X-bar grammar: it is binary, and its intermediate symbols remember no siblings."""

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
    """Keeps unary rules free of cycles: where a rule would close one, its parent is a marked copy of the label."""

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
        """Return the symbol for a phrase with this label whose only child is `child`."""
        if (label, child) not in self._parents:
            parent, copies = Symbol(Kind(label, False), ()), 0
            while self._reaches(child, parent):
                copies += 1
                parent = Symbol(parent.kind, (f"U{copies}",))
            self._below.setdefault(parent, set()).add(child)
            self._parents[label, child] = parent
        return self._parents[label, child]


class Skeleton:
    """The trees as derivations, in arrays over which the E step runs. Each distinct rule is a block.

    Attributes:
        symbols: the symbols, which go by their indexes here. The start symbol is the first.
        tags: each tag's symbol, a word under it, and their count.
        rules: for each block, its parent and both children, or `NO_CHILD`. Those of one parent lie together.
        words: for each block, its word if it has one.
        uses: for each block, its count in the trees.
    """

    def __init__(self, nodes: Nodes, direction: Direction, folded: dict[tuple[str, str], str]) -> None:
        """`folded` has the terminal for each tag and word."""
        self._numbers, self._blocks = {START_SYMBOL: 0}, dict[tuple[int, int, int, str], int]()
        self._rows: list[tuple[int, int, int, int]] = []  # for each node: its block, its two children, its tree
        phrases = {label for _, label, _ in nodes.phrases}
        # A tag that is also a phrase's label is marked, so that no symbol has both words and phrases under it.
        tags = [Symbol(Kind(tag, True), ("T",) if tag in phrases else ()) for tag, _ in nodes.words]
        self.tags = [
            (tag_symbol, word, count) for tag_symbol, ((_, word), count) in zip(tags, nodes.words.items(), strict=True)
        ]
        lexical = [
            (self._number(tag_symbol), NO_CHILD, NO_CHILD, folded[key])
            for tag_symbol, key in zip(tags, nodes.words, strict=True)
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
        """Add a node of a tree's derivation, which uses this rule over these nodes. Returns its number."""
        self._rows.append((self._blocks.setdefault(rule, len(self._blocks)), left, right, tree))
        return len(self._rows) - 1

    def _add_phrases(self, nodes: Nodes, built: list[tuple[int, int]], trees: list[int], direction: Direction) -> None:
        """Binarize each phrase, from the leaves up. `built` gets each treebank node's symbol and derivation node."""
        chains, firsts = _Chains(), nodes.first_children.tolist()
        labels = {place: label for place, label, _ in nodes.phrases}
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
                if children[0][0] >= len(symbols):
                    symbols = list(self._numbers)
                parent = self._number(chains.parent(label, symbols[children[0][0]]))
                built[place] = parent, self._add((parent, children[0][0], NO_CHILD, ""), children[0][1], NO_NODE, tree)
                continue
            if width > 2 or label not in pairs:
                whole = self._number(Symbol(Kind(label, False), ()))
                part = self._number(Symbol(Kind(label, False), (), ("",))) if width > 2 else whole
                pairs[label] = whole, part
            whole, part = pairs[label]
            grown, *others = children if direction == "left" else children[::-1]
            for count, other in enumerate(others, 2):
                (a, left), (b, right) = (grown, other) if direction == "left" else (other, grown)
                parent = part if count < width else whole
                grown = parent, self._add((parent, a, b, ""), left, right, tree)
            built[place] = grown

    def _arrange(self) -> None:
        """Sort the blocks by parent, and the nodes by tree, each tree's from its root down."""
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
        """Return the derivations as bytes. With the symbols and the words, they identify a treebank."""
        return b"".join(array.tobytes() for array in (self.rules, *self._derivations))

    def proofs(self) -> Proofs:
        return Proofs(*self._derivations)
