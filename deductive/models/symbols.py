"""A treebank's nodes as a model's symbols, in the manner of Klein and Manning (2003).

Each mark follows from a node's children or from its ancestors, and parts of phrases have theirs too. So a tree has
just one derivation, and its probability is that derivation's.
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

# A word gets a tag of its own if it is this share of the tokens, and its tag takes few new words.
SPLIT_SHARE, SPLIT_LEAST, CLOSED_SHARE = 0.003, 2, 0.01
# A part remembers more than one sibling only if that is seen so often.
HISTORY_LEAST = 20
_FINITE = frozenset({"VBZ", "VBP", "VBD", "MD"})
_AUXILIARIES = {
    **dict.fromkeys(("be", "is", "are", "was", "were", "been", "being", "am", "'re", "'m", "'s", "’s"), "be"),
    **dict.fromkeys(("have", "has", "had", "having", "'ve"), "have"),
    **dict.fromkeys(("do", "does", "did"), "do"),
}


@frozen
class Markovization:
    """`marks` are those from a node's children and words; without them, there is only markovization."""

    marks: bool
    vertical: int
    horizontal: int | None
    direction: Direction
    heads: HeadRules


class Kind(NamedTuple):
    """What a node is, from below.

    Attributes:
        head: a tag's word if it is split off, or what a phrase keeps of its head child.
        flags: B for an NP of tags alone, and V for a verb anywhere inside.
    """

    label: str
    is_tag: bool
    head: str = ""
    flags: str = ""


class Symbol(NamedTuple):
    """A part of a phrase has the label of its head child, and the siblings that were made just before it."""

    kind: Kind
    ancestors: tuple[str, ...]
    part: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        kind = self.kind
        marks = [*self.ancestors, *[f"'{kind.head}"] * bool(kind.head), *[f"+{kind.flags}"] * bool(kind.flags)]
        return "|".join(["^".join(["@" * bool(self.part) + kind.label, *marks]), *self.part])


START_SYMBOL, GLUE_SYMBOL = (Symbol(Kind(name, False), ()) for name in (START, GLUE))


class BinarizedRule(NamedTuple):
    """A rule with one or two children; the child from which its phrase grows, and the child that it adds."""

    parent: Symbol
    children: tuple[Symbol, ...]
    first: int
    added: int


class Annotation:
    """Attributes:
    local_trees: for each node, its number among `tags` and then `phrases`.
    tags: each symbol over each word, and how often.
    phrases: the rules of each distinct phrase in each context, innermost first, and how often.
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
        found = [
            (shapes[shape], self._symbol(kinds[shape], contexts[context]), count)
            for shape, context, count in zip(
                *(own.tolist() for own in (*divmod(keys, len(contexts)), counts)), strict=True
            )
        ]
        self.tags = [(symbol, shape[1], count) for shape, symbol, count in found if symbol.kind.is_tag]
        phrases = [(symbol, shape[1:], count) for shape, symbol, count in found[len(self.tags) :]]
        self._plan, self._histories = cache(self._plan_of), Counter[tuple[str, ...]]()
        for symbol, children, count in phrases:
            for _, _, part in self._plan(symbol.kind.label, children)[1]:
                self._histories[symbol.kind.label, *part] += count
        self.phrases = [(self._steps(symbol, children), count) for symbol, children, count in phrases]
        self.roots = Counter(found[number][1] for number in self.local_trees[: nodes.root_count].tolist())

    def _shapes(self, nodes: Nodes) -> tuple[list[Any], list[Kind], Ids]:
        """Each distinct tag over a word, and then each distinct label over kinds; their kinds; and each node's."""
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
            if (found := known.get(key)) is None:
                children = tuple([by_number[child] for child in key[1:]])
                if (kind := self._kind(label, children)) not in distinct:
                    distinct[kind] = len(by_number)
                    by_number.append(kind)
                found = known[key] = len(shapes), distinct[kind]
                shapes.append((label, *children))
                kinds.append(kind)
            numbers[place], below[place] = found
        return shapes, kinds, np.array(numbers)

    def _contexts(self, nodes: Nodes, kinds: Sequence[Kind], shapes: Ids) -> tuple[list[tuple[str, ...]], Ids]:
        """Each distinct context, and each node's: U for an only child, and its ancestors' labels, the nearest first."""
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
        if not kind.is_tag:
            return tuple(label for label in context[1 : self._refinement.vertical] if label)
        if not self._refinement.marks or len(context) < 2 or not context[1] or self._refinement.vertical < 2:
            return ()
        return (context[1], "U") if context[0] and kind.label in ("DT", "RB") else (context[1],)

    def _tag(self, tag: str, word: str) -> Kind:
        if not self._refinement.marks:
            return Kind(tag, True)
        return Kind(tag, True, self._split.get((tag, word.lower()), ""), "V" * tag.startswith(("VB", "MD")))

    def _kind_of(self, label: str, children: tuple[Kind, ...]) -> Kind:
        if not self._refinement.marks:
            return Kind(label, False)
        name, head = plain_name(label), children[self._head(label, tuple(child.label for child in children))]
        is_base = name == "NP" and all(child.is_tag for child in children)
        flags = "B" * is_base + "V" * any("V" in child.flags for child in children)
        if name == "VP" and head.is_tag:
            kept = "VBF" if head.label in _FINITE else head.label
        elif (name in ("VP", "S") and head.label == "VP") or (name == "PP" and head.is_tag):
            kept = head.head
        else:
            kept = "POS" * (name == "NP" and head.label == "POS")
        return Kind(label, False, kept, flags)

    def _plan_of(
        self, label: str, children: tuple[Kind, ...]
    ) -> tuple[list[int], list[tuple[int, Kind, tuple[str, ...]]]]:
        """The order in which the children are taken; and for each part its last child, its kind and what it knows."""
        own, labels = self._refinement, tuple(child.label for child in children)
        order = attachment_order(len(children), own.direction, self._head(label, labels))
        sides = [">" if place > order[0] else "<" for place in order]
        names = [side + plain_name(labels[place]) for side, place in zip(sides, order, strict=True)]
        parts = []
        for taken in range(2, len(order)):
            inside = slice(min(order[:taken]), max(order[:taken]) + 1)
            knows_head = own.marks or own.direction == "head"
            head = labels[inside][self._head(label, labels[inside])] if knows_head else ""
            history = names[taken:][: own.horizontal] or [sides[taken]]
            parts.append((order[taken - 1], self._kind(label, children[inside]), (head, *history)))
        return order, parts

    def _steps(self, symbol: Symbol, kinds: tuple[Kind, ...]) -> list[BinarizedRule]:
        label = symbol.kind.label
        context = ("U" * (len(kinds) == 1), plain_name(label), *symbol.ancestors)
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
    """The common words of closed classes, and English auxiliaries."""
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
