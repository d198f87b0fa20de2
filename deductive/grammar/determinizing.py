"""The subset construction for trees: rules that derive each tree of some other rules exactly once.

A model may have several derivations of one tree. Its symbols have marks that trees do not show, and its fallback
(glue) rules binarize a root's children in another order. To count trees, each node is given the *set* of all the
symbols that derive it, and its children are read from the left by a deterministic automaton. A *part* is an
intermediate symbol of binarization, which trees do not show.

Only the symbols that can stand in a node's place are in its set. They are the node's *context*, which follows from the
labels above it. Without contexts, the sets would range over every combination of parent annotations.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from attrs import Factory, define

from deductive.errors import GrammarError

Symbols = frozenset[Any]


@define
class Determinized:
    """An unambiguous grammar over new symbols, which are numbers.

    A symbol that is in neither `nodes` nor `words` is a prefix: it stands for a phrase's first children.

    Attributes:
        start: the start symbol, or None if there is no tree.
        rules: a parent, and then one or two children.
        nodes: for each symbol that is a node of trees, the old symbols that derive the same subtrees.
        words: for each symbol that is a leaf, the words that it stands for.
    """

    start: int | None = None
    rules: list[tuple[int, ...]] = Factory(list)
    nodes: dict[int, Symbols] = Factory(dict)
    words: dict[int, list[Any]] = Factory(dict)


def determinize(
    phrases: Mapping[Any, Sequence[tuple[Any, ...]]],
    tags: Mapping[Any, Iterable[Any]],
    labels: Mapping[Any, Hashable],
    start: Hashable,
) -> Determinized:
    """Give each tree that `start` derives exactly one derivation. Weights play no part.

    Args:
        phrases: for each symbol, the children of its rules: one or two symbols. As in a model, the hidden parts of a
            phrase take its right children first, and then its left ones.
        tags: for each word, the symbols that have a rule for it.
        labels: what trees call each symbol that they show.
        start: a hidden symbol.
    """
    return _Construction(phrases, tags, labels).run(start)


class _WordUnder(NamedTuple):
    """The only child of a tag that trees show. A hidden tag is a leaf itself."""

    tag: Any


class _Item(NamedTuple):
    """A state of the nondeterministic automaton that reads a node's children from the left.

    Attributes:
        node: the symbol whose children are being read.
        goal: the node, or its part that has all the remaining children; None once they have been read.
        corner: the left corner of the goal that has been read, or None.
    """

    node: Any
    goal: Any
    corner: Any = None


class _ChildReader:
    """The nondeterministic automaton. It follows left-branching parts upwards, as a left-corner parser does."""

    def __init__(self, phrases: Mapping[Any, Sequence[tuple[Any, ...]]], labels: Mapping[Any, Hashable]) -> None:
        self._phrases, self._parts = phrases, phrases.keys() - labels.keys()
        self._rules_by_corner, self.moves = cache(self._find_rules_by_corner), cache(self._find_moves)

    def children_of(self, nodes: Iterable[Any]) -> set[Any]:
        """Every symbol that can be a child of one of these, once the hidden parts are taken out."""
        reached, pending = set[Any](), list(nodes)
        while pending:
            new = {child for children in self._phrases.get(pending.pop(), ()) for child in children} - reached
            reached |= new
            pending += new & self._parts
        return reached - self._parts

    def _find_rules_by_corner(self, goal: Any) -> dict[Any, list[tuple[Any, ...]]]:
        """The rules of the goal and of the parts at its left edge: by first child, the parent and any second child."""
        by_corner: dict[Any, list[tuple[Any, ...]]] = {}
        parents = [goal]
        for parent in parents:
            for first, *rest in self._rules_of(parent):
                if first in self._parts and first not in by_corner and first != goal:
                    parents.append(first)
                by_corner.setdefault(first, []).append((parent, *rest))
        return by_corner

    def _rules_of(self, parent: Any) -> Iterator[tuple[Any, ...]]:
        """Yield the children of each of a parent's rules. A part that is an only child is expanded in place."""
        for children in self._phrases.get(parent, ()):
            if len(children) == 1 and children[0] in self._parts:
                yield from self._rules_of(children[0])
            else:
                yield children

    def _find_moves(self, item: _Item) -> dict[Any, set[_Item]]:
        """For each symbol that can be the next child, the states after it."""
        node, goal, corner = item
        moves: dict[Any, set[_Item]] = defaultdict(set)
        if corner is not None:
            for parent, *rest in self._rules_by_corner(goal)[corner]:
                if rest and rest[0] not in self._parts:
                    moves[rest[0]].update(self._after_rule(node, goal, parent))
        elif goal is not None:
            for first in self._rules_by_corner(goal).keys() - self._parts:
                moves[first].update(self._after_corner(node, goal, first))
        return moves

    def _after_rule(self, node: Any, goal: Any, parent: Any) -> Iterator[_Item]:
        """Yield the states that follow once a rule of `parent` has been read to its end."""
        if parent == goal:
            yield _Item(node, None)
        if parent in self._parts:
            yield from self._after_corner(node, goal, parent)

    def _after_corner(self, node: Any, goal: Any, corner: Any) -> Iterator[_Item]:
        """Yield the states that follow once `corner`, a left corner of the goal, has been read."""
        for parent, *rest in self._rules_by_corner(goal).get(corner, ()):
            if not rest:
                yield from self._after_rule(node, goal, parent)
            elif rest[0] not in self._parts:
                yield _Item(node, goal, corner)
            elif parent == goal:
                yield _Item(node, rest[0])
            else:
                raise GrammarError("this model's trees cannot be counted: its phrases are not binarized as by `train`")


@define(eq=False)
class _Context:
    """The deterministic automaton for the nodes of one context, as far as it has been built.

    Attributes:
        parents: the contexts in which these nodes are children.
        nodes, prefixes: the new symbol for each set of old symbols, and for each set of items.
        expecting: for each old symbol, the prefixes that it can follow.
        children: for each old symbol, the new symbols of the children that it derives.
    """

    parents: list["_Context"] = Factory(list)
    nodes: dict[Symbols, int] = Factory(dict)
    prefixes: dict[frozenset[_Item], int] = Factory(dict)
    expecting: dict[Any, list[int]] = Factory(dict)
    children: dict[Any, list[int]] = Factory(dict)


class _Construction:
    """The subset construction, driven by an agenda of new prefixes and new children.

    When one is popped, it is combined with those of the other kind in its context that were popped before it.
    """

    def __init__(
        self,
        phrases: Mapping[Any, Sequence[tuple[Any, ...]]],
        tags: Mapping[Any, Iterable[Any]],
        labels: Mapping[Any, Hashable],
    ) -> None:
        self._labels, self._result = labels, Determinized()
        # Words that have the same tags go together.
        self._words: dict[Symbols, list[Any]] = defaultdict(list)
        for word, word_tags in tags.items():
            self._words[frozenset(word_tags)].append(word)
        self._word_groups: dict[Any, list[Symbols]] = defaultdict(list)
        for group in self._words:
            for tag in group:
                self._word_groups[tag].append(group)
        over_words = {tag: [*phrases.get(tag, ()), (_WordUnder(tag),)] for tag in self._word_groups if tag in labels}
        self._reader = _ChildReader({**phrases, **over_words}, labels)
        self._members: list[Symbols] = []  # by new symbol
        self._moves: dict[int, dict[Any, set[_Item]]] = {}
        self._new_prefixes: list[tuple[_Context, int]] = []
        self._new_children: list[tuple[_Context, int]] = []
        self._first_prefixes: set[int] = set()

    def run(self, start: Hashable) -> Determinized:
        root = self._find_contexts(frozenset([start]))
        while self._new_prefixes or self._new_children:
            if self._new_prefixes:
                self._pop_prefix(*self._new_prefixes.pop())
            else:
                self._pop_child(*self._new_children.pop())
        self._result.start = next(iter(root.nodes.values()), None)
        return self._result

    def _new_symbol(self, members: Symbols) -> int:
        self._members.append(members)
        return len(self._members) - 1

    def _find_contexts(self, roots: Symbols) -> _Context:
        """Create every context from the root down, each with its empty prefix and its leaves. Returns the root's."""
        contexts, pending = {roots: _Context()}, [roots]
        for nodes in pending:
            context, children = contexts[nodes], self._reader.children_of(nodes)
            self._first_prefixes.add(self._prefix(context, frozenset(_Item(node, node) for node in nodes)))
            self._add_leaves(context, children - self._labels.keys())
            by_label = defaultdict(set)
            for child in children & self._labels.keys():
                by_label[self._labels[child]].add(child)
            for below in map(frozenset, by_label.values()):
                if below not in contexts:
                    contexts[below] = _Context()
                    pending.append(below)
                contexts[below].parents.append(context)
        return contexts[roots]

    def _add_leaves(self, context: _Context, leaves: Iterable[Any]) -> None:
        """Make a new symbol for each set of leaves that derive the same words."""
        leaves_by_group, words_by_leaves = defaultdict(set), defaultdict[Symbols, list[Any]](list)
        for leaf in leaves:
            for group in self._word_groups[leaf.tag if isinstance(leaf, _WordUnder) else leaf]:
                leaves_by_group[group].add(leaf)
        for group, group_leaves in leaves_by_group.items():
            words_by_leaves[frozenset(group_leaves)] += self._words[group]
        for members, words in words_by_leaves.items():
            symbol = self._new_symbol(members)
            self._result.words[symbol] = words
            self._new_children.append((context, symbol))

    def _prefix(self, context: _Context, items: frozenset[_Item]) -> int:
        if items not in context.prefixes:
            context.prefixes[items] = self._new_symbol(items)
            self._new_prefixes.append((context, context.prefixes[items]))
        return context.prefixes[items]

    def _node(self, context: _Context, members: Symbols) -> int:
        if members not in context.nodes:
            symbol = context.nodes[members] = self._new_symbol(members)
            self._result.nodes[symbol] = members
            self._new_children += [(parent, symbol) for parent in context.parents]
        return context.nodes[members]

    def _pop_prefix(self, context: _Context, prefix: int) -> None:
        moves = self._moves[prefix] = defaultdict(set)
        for item in self._members[prefix]:
            for symbol, targets in self._reader.moves(item).items():
                moves[symbol] |= targets
        for symbol in moves:
            context.expecting.setdefault(symbol, []).append(prefix)
        for child in {child for symbol in moves for child in context.children.get(symbol, ())}:
            self._combine(context, prefix, child)

    def _pop_child(self, context: _Context, child: int) -> None:
        for symbol in self._members[child]:
            context.children.setdefault(symbol, []).append(child)
        for prefix in {prefix for symbol in self._members[child] for prefix in context.expecting.get(symbol, ())}:
            self._combine(context, prefix, child)

    def _combine(self, context: _Context, prefix: int, child: int) -> None:
        """Add the rules for reading `child` after `prefix`: one that ends a node, and one for a longer prefix."""
        moves = self._moves[prefix]
        items = {item for symbol in self._members[child] for item in moves.get(symbol, ())}
        children = (child,) if prefix in self._first_prefixes else (prefix, child)
        if complete := frozenset(item.node for item in items if item.goal is None):
            self._result.rules.append((self._node(context, complete), *children))
        if unfinished := frozenset(item for item in items if item.goal is not None):
            self._result.rules.append((self._prefix(context, unfinished), *children))
