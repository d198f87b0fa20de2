"""Annotates and binarizes a treebank for the counted models, in the manner of Klein and Manning (2003).

A *mark* is an annotation of a label, and a *part* is an intermediate node of binarization. Each mark follows from a
node's children or from its ancestors, and parts have theirs too. So a tree has just one derivation, and its probability
is that derivation's.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from deductive.grammar.rules import Ids
from deductive.grammar.trained import GLUE, START
from deductive.models.nodes import Nodes
from deductive.treebank.heads import HeadRules
from deductive.treebank.labels import plain_name
from deductive.treebank.refining import Direction, attachment_order

# A word gets a tag of its own if it has this share of the tokens and this count, and its tag is a closed class: at
# most this share of the tag's tokens are words that were seen once.
SPLIT_SHARE, SPLIT_LEAST, CLOSED_SHARE = 0.003, 2, 0.01
# A part remembers more than one sibling only if that history has at least this count.
HISTORY_LEAST = 20
_FINITE = frozenset({"VBZ", "VBP", "VBD", "MD"})
_AUXILIARIES = {
    **dict.fromkeys(("be", "is", "are", "was", "were", "been", "being", "am", "'re", "'m", "'s", "’s"), "be"),
    **dict.fromkeys(("have", "has", "had", "having", "'ve"), "have"),
    **dict.fromkeys(("do", "does", "did"), "do"),
}


@frozen
class Markovization:
    """How to annotate and binarize trees.

    Attributes:
        marks: whether labels get marks from their children and words. Without them, there is only markovization.
        vertical: how many labels a symbol has: its own and its nearest ancestors'.
        horizontal: how many siblings a part remembers; None for all.
        direction: the child from which binarization starts.
        heads: the rules that find a phrase's head child.
    """

    marks: bool
    vertical: int
    horizontal: int | None
    direction: Direction
    heads: HeadRules


class Kind(NamedTuple):
    """A node's label, with the marks that follow from what is below it.

    Attributes:
        head: a tag's word if it is split off, or what a phrase keeps of its head child.
        flags: B for an NP of tags alone, and V for a verb anywhere inside.
    """

    label: str
    is_tag: bool
    head: str = ""
    flags: str = ""


class Symbol(NamedTuple):
    """A nonterminal of a model.

    Attributes:
        kind: its label, with the marks from below.
        ancestors: the marks from above, which are mostly its ancestors' labels, the nearest first.
        part: empty for a whole phrase or a tag. For a part, the label of its head child, and then the siblings that a
            top-down derivation generated just before it.
    """

    kind: Kind
    ancestors: tuple[str, ...]
    part: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The nonterminal's name, such as `NP^S^+B`, or `@VP^S^'VBF^+V|VBD|>PP` for a part."""
        kind = self.kind
        marks = list(self.ancestors)
        if kind.head:
            marks.append(f"'{kind.head}")
        if kind.flags:
            marks.append(f"+{kind.flags}")
        label = f"@{kind.label}" if self.part else kind.label
        return "|".join(["^".join([label, *marks]), *self.part])


START_SYMBOL, GLUE_SYMBOL = (Symbol(Kind(name, False), ()) for name in (START, GLUE))


class BinarizedRule(NamedTuple):
    """A rule with one or two children, as one step in building a phrase.

    Among the phrase's children, `first` is the index of the one from which it grows, and `added` of the one that this
    step adds. They are equal for a unary rule.
    """

    parent: Symbol
    children: tuple[Symbol, ...]
    first: int
    added: int


class Annotation:
    """A treebank's distinct local trees, annotated, binarized and counted.

    A node's *shape* is its tag and word, or its label and its children's kinds. Its *context* is what is above it. Each
    distinct pair of the two is annotated only once.

    Attributes:
        tags: each annotated tag, a word under it, and their count.
        phrases: the binarized rules of each distinct phrase in each context, innermost first, and its count.
        local_trees: for each node, its index among `tags` and then `phrases`.
        roots: the count of each symbol as a root.
    """

    def __init__(self, nodes: Nodes, refinement: Markovization) -> None:
        self._refinement, self._split = refinement, _split_words(nodes.words) if refinement.marks else {}
        self._head, self._kind = cache(refinement.heads.head_of), cache(self._kind_of)
        self._symbol = cache(self._symbol_of)
        shapes, kinds, numbers = self._shapes(nodes)
        contexts, context_numbers = self._contexts(nodes, kinds, numbers)
        keys, self.local_trees, counts = np.unique(
            numbers * len(contexts) + context_numbers, return_inverse=True, return_counts=True
        )
        annotated = [
            (shapes[shape], self._symbol(kinds[shape], contexts[context]), count)
            for shape, context, count in zip(
                *(column.tolist() for column in (*divmod(keys, len(contexts)), counts)), strict=True
            )
        ]
        self.tags = [(symbol, shape[1], count) for shape, symbol, count in annotated if symbol.kind.is_tag]
        phrases = [(symbol, shape[1:], count) for shape, symbol, count in annotated[len(self.tags) :]]
        self._plan, self._histories = cache(self._plan_of), Counter[tuple[str, ...]]()
        for symbol, children, count in phrases:
            for _, _, part in self._plan(symbol.kind.label, children)[1]:
                self._histories[symbol.kind.label, *part] += count
        self.phrases = [(self._steps(symbol, children), count) for symbol, children, count in phrases]
        self.roots = Counter(annotated[number][1] for number in self.local_trees[: nodes.root_count].tolist())

    def _shapes(self, nodes: Nodes) -> tuple[list[Any], list[Kind], Ids]:
        """Return the distinct shapes, those of tags first; the kind of each; and the index of each node's shape."""
        shapes: list[Any] = list(nodes.words)
        kinds = [self._tag(tag, word) for tag, word in shapes]
        # Numbers are quicker to hash than kinds.
        distinct: dict[Kind, int] = {}
        below = np.array([distinct.setdefault(kind, len(distinct)) for kind in kinds])[nodes.tags].tolist()
        by_number, numbers, end = list(distinct), nodes.tags.tolist(), len(nodes.tags)
        known: dict[tuple[Any, ...], tuple[int, int]] = {}
        for place, label, width in reversed(nodes.phrases):
            key: tuple[Any, ...] = (label, *below[end - width : end])
            end -= width
            if (shape_and_kind := known.get(key)) is None:
                children = tuple([by_number[child] for child in key[1:]])
                if (kind := self._kind(label, children)) not in distinct:
                    distinct[kind] = len(by_number)
                    by_number.append(kind)
                shape_and_kind = known[key] = len(shapes), distinct[kind]
                shapes.append((label, *children))
                kinds.append(kind)
            numbers[place], below[place] = shape_and_kind
        return shapes, kinds, np.array(numbers)

    def _contexts(self, nodes: Nodes, kinds: Sequence[Kind], shapes: Ids) -> tuple[list[tuple[str, ...]], Ids]:
        """Return the distinct contexts, and the index of each node's.

        A context is "U" for an only child or else "", and then the ancestors' labels, the nearest first.
        """
        distinct: dict[str, int] = {}
        labels = np.array([distinct.setdefault(plain_name(kind.label), len(distinct)) for kind in kinds])
        names = [*distinct, ""]
        labels, parents = np.append(labels[shapes], len(names) - 1), np.append(nodes.parents, -1)
        numbers = (np.bincount(nodes.parents + 1)[nodes.parents + 1] == 1) & (nodes.parents >= 0)
        contexts, above = list[tuple[str, ...]]([("",), ("U",)]), nodes.parents
        for _ in range(self._refinement.vertical - 1):
            keys, numbers = np.unique(numbers * len(names) + labels[above], return_inverse=True)
            contexts = [(*contexts[key // len(names)], names[key % len(names)]) for key in keys.tolist()]
            if (above < 0).all():
                break
            above = parents[above]
        return contexts, numbers

    def _symbol_of(self, kind: Kind, context: tuple[str, ...]) -> Symbol:
        return Symbol(kind, self._visible(kind, context))

    def _visible(self, kind: Kind, context: Sequence[str]) -> tuple[str, ...]:
        """Return the marks that a node takes from its context.

        A phrase takes its ancestors' labels. A tag takes its parent's, and DT and RB also note being an only child.
        """
        if not kind.is_tag:
            return tuple(label for label in context[1 : self._refinement.vertical] if label)
        if not self._refinement.marks or len(context) < 2 or not context[1] or self._refinement.vertical < 2:
            return ()
        return (context[1], "U") if context[0] and kind.label in ("DT", "RB") else (context[1],)

    def _tag(self, tag: str, word: str) -> Kind:
        if not self._refinement.marks:
            return Kind(tag, True)
        return Kind(tag, True, self._split.get((tag, word.lower()), ""), "V" if tag.startswith(("VB", "MD")) else "")

    def _kind_of(self, label: str, children: tuple[Kind, ...]) -> Kind:
        """Return a phrase's kind. VP and S keep the verb's form, PP its preposition, and NP a possessive."""
        if not self._refinement.marks:
            return Kind(label, False)
        name, head = plain_name(label), children[self._head(label, tuple(child.label for child in children))]
        is_base = name == "NP" and all(child.is_tag for child in children)
        flags = "B" if is_base else ""
        if any("V" in child.flags for child in children):
            flags += "V"
        if name == "VP" and head.is_tag:
            kept = "VBF" if head.label in _FINITE else head.label
        elif (name in ("VP", "S") and head.label == "VP") or (name == "PP" and head.is_tag):
            kept = head.head
        elif name == "NP" and head.label == "POS":
            kept = "POS"
        else:
            kept = ""
        return Kind(label, False, kept, flags)

    def _plan_of(
        self, label: str, children: tuple[Kind, ...]
    ) -> tuple[list[int], list[tuple[int, Kind, tuple[str, ...]]]]:
        """Plan the binarization of a phrase.

        Returns:
            The order in which its children are attached; and for each part the index of the child attached last, the
                part's kind, and its `Symbol.part`.
        """
        settings, labels = self._refinement, tuple(child.label for child in children)
        order = attachment_order(len(children), settings.direction, self._head(label, labels))
        sides = [">" if place > order[0] else "<" for place in order]
        names = [side + plain_name(labels[place]) for side, place in zip(sides, order, strict=True)]
        parts = []
        for taken in range(2, len(order)):
            inside = slice(min(order[:taken]), max(order[:taken]) + 1)
            knows_head = settings.marks or settings.direction == "head"
            head = labels[inside][self._head(label, labels[inside])] if knows_head else ""
            history = names[taken:][: settings.horizontal] or [sides[taken]]
            parts.append((order[taken - 1], self._kind(label, children[inside]), (head, *history)))
        return order, parts

    def _steps(self, symbol: Symbol, kinds: tuple[Kind, ...]) -> list[BinarizedRule]:
        """Return the binarized rules of a phrase whose children have these kinds, innermost first."""
        label = symbol.kind.label
        context = ("U" if len(kinds) == 1 else "", plain_name(label), *symbol.ancestors)
        children = [self._symbol(kind, context) for kind in kinds]
        order, parts = self._plan(label, kinds)
        built, steps = children[order[0]], []
        for place, kind, part in (*parts, (order[-1], symbol.kind, ())):
            if self._refinement.marks and self._histories[label, *part] < HISTORY_LEAST:
                part = part[:2]
            pair = (built, children[place]) if place > order[0] else (children[place], built)
            built = Symbol(kind, symbol.ancestors, part)
            steps.append(BinarizedRule(built, pair[: len(kinds)], order[0], place))
        return steps


def _split_words(words: Counter[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return the mark of each tag and word that gets a tag of its own: common closed-class words and auxiliaries."""
    folded, totals, singles = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
    for (tag, word), count in words.items():
        folded[tag, word.lower()] += count
    for (tag, _), count in folded.items():
        totals[tag] += count
        singles[tag] += count == 1
    least = max(SPLIT_LEAST, SPLIT_SHARE * words.total())
    split = {
        (tag, word): word
        for (tag, word), count in folded.items()
        if count >= least and singles[tag] <= CLOSED_SHARE * totals[tag] and not tag.startswith("VB")
    }
    return split | {(tag, word): _AUXILIARIES[word] for tag, word in folded if word in _AUXILIARIES and tag[:2] == "VB"}
