"""Reads a rule set's proofs as the grammar's own trees.

An item whose first label is a nonterminal is a node. Its children are what its premises give, in the order in
which they are written: a node, a word, or the children of an item that is no node.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from deductive.engine.forest.proofs import Outline, Proof
from deductive.engine.forest.solution import Inference
from deductive.errors import DivergenceError, RuleError
from deductive.grammar.compiled import HiddenLabel
from deductive.logic import Item, Rule
from deductive.text.sentences import Span
from deductive.treebank import Tree
from deductive.treebank.tree import escape_brackets

# Marks a word in an outline, where any other entry has its number of children.
_WORD = -1


class _Unbuilt(Tree):
    """A tree that makes its nodes when they are first needed. Most of a long list of trees is only printed."""

    __slots__ = ("_parts", "_reader")

    def __init__(self, reader: "TreeReader", proof: Proof, tokens: Sequence[str]) -> None:
        self._reader, self._parts = reader, (proof, tokens)

    def __getattr__(self, name: str) -> Any:
        if name not in ("label", "children"):
            raise AttributeError(name)
        tree = self._reader.tree(*self._parts)
        self.label, self.children = tree.label, tree.children
        return getattr(tree, name)

    def __str__(self) -> str:
        return self._reader.text(*self._parts)


class TreeReader:
    """Turns proofs into trees, or straight into bracketed text.

    Args:
        tree_names: the name in trees of each chart label that is a node. An item with another label is spliced out.
    """

    def __init__(self, tree_names: Mapping[Hashable, str]) -> None:
        self._names = tree_names
        # Caches `_child_counts` by the identity of the rules, which are slow to hash. Holding them keeps it unique.
        self._shapes: dict[int, tuple[Sequence[Rule], list[int] | None]] = {}

    def _outline(self, proof: Proof) -> Outline:
        """The proof's items in preorder, as two lists: each one's number of children, and its labels."""
        rules = proof.rules
        if id(rules) not in self._shapes:
            self._shapes[id(rules)] = rules, _child_counts(rules)
        if (by_rule := self._shapes[id(rules)][1]) is None:
            return _spelled_out(proof)
        numbers, labels = proof.outline()
        return list(map(by_rule.__getitem__, numbers)), labels

    def unbuilt(self, proof: Proof, tokens: Sequence[str]) -> Tree:
        """The proof's tree, whose nodes are built only when they are first used."""
        return _Unbuilt(self, proof, tokens)

    @cached_property
    def _openings(self) -> dict[Hashable, str]:
        """For each label that is a node, the text that opens its bracket."""
        return {label: f" ({escape_brackets(name)}" for label, name in self._names.items()}

    def text(self, proof: Proof, tokens: Sequence[str]) -> str:
        """The same text as `str(self.tree(proof, tokens))`, but much faster, as it builds no nodes."""
        counts, labels = self._outline(proof)
        sentence = "".join(tokens)
        unread = [*map(escape_brackets, tokens)] if "(" in sentence or ")" in sentence else list(tokens)
        built: list[str] = []
        opening_of, take, put, inside = self._openings.get, built.pop, built.append, ""
        # `built` is a stack of the subtrees' texts. Its top is held in `inside`, as the next item usually takes that.
        for count, item_labels in zip(reversed(counts), reversed(labels), strict=True):
            if count == 2:
                inside += take()
            elif count == _WORD:
                put(inside)
                inside = f" {unread.pop()}"
            elif count != 1:
                put(inside)
                inside = "".join([take() for _ in range(count)])
            if item_labels and (opening := opening_of(item_labels[0])):
                inside = f"{opening}{inside})"
        return inside[1:]

    def tree(self, proof: Proof, tokens: Sequence[str]) -> Tree:
        """The proof's tree, with these tokens as its leaves. Raises `RuleError` if it is not one tree over them."""
        counts, labels = self._outline(proof)
        unread, name_of = list(tokens), self._names.get
        built: list[tuple[Any, ...]] = []
        # From the last item back to the goal, so that children are built first.
        for count, item_labels in zip(reversed(counts), reversed(labels), strict=True):
            if count == 2:
                children = built.pop() + built.pop()
            elif count == 1:
                children = built.pop()
            elif count == _WORD:
                children = (unread.pop() if unread else None,)
            else:
                children = sum((built.pop() for _ in range(count)), ())
            name = name_of(item_labels[0]) if item_labels else None
            built.append(children if name is None else (Tree(name, children),))
        if len(built[0]) != 1 or not isinstance(built[0][0], Tree) or counts.count(_WORD) != len(tokens):
            raise RuleError("the proof does not read as one tree over the words: use RuleSet(system, tree=a function)")
        return built[0][0]


def _child_counts(rules: Sequence[Rule]) -> list[int] | None:
    """For each rule, how many derived premises it has, or `_WORD` if it reads a word and has none.

    It is None if some rule has a word beside another child, since one number cannot say that.
    """
    counts = []
    for rule in rules:
        items = sum(not premise.relation.is_input for premise in rule.premises)
        words = sum(premise.relation.name == "word" for premise in rule.premises)
        if words and items + words > 1:
            return None
        counts.append(_WORD if words else items)
    return counts


def _spelled_out(proof: Proof) -> Outline:
    """The outline of a proof, with a separate entry for each word. This is slower, but suits any rules."""

    def shows(item: Item) -> bool:
        return not item.relation.is_input or item.relation.name == "word"

    steps = [step for _, step in proof.walk() if shows(step.item)]
    counts = [sum(shows(premise.item) for premise in step.premises) if step.rule else _WORD for step in steps]
    return counts, [step.item.labels if step.rule else () for step in steps]


def nodes_with_spans(tree: Tree) -> list[tuple[Tree, Span]]:
    """Each of a tree's nodes with its labelled span, parents first."""
    return [(node, Span(*span, node.label)) for node, span in zip(tree.nodes(), tree.spans(), strict=True)]


def child_widths(node: Tree) -> list[int]:
    """The number of words that each of a node's children covers."""
    return [1 if isinstance(child, str) else len(child.leaves()) for child in node.children]


def label_text(labels: Sequence[Hashable]) -> str:
    """An item's labels as they are shown: joined by `^`, as a label and its parent are in `N^G`."""
    return "^".join(str(label) for label in labels if label is not None)


@contextmanager
def in_the_grammars_terms() -> Iterator[None]:
    """Within this block, a `DivergenceError` names the cycle's nonterminals instead of its items."""
    try:
        yield
    except DivergenceError as error:
        labelled = [item.labels for item in error.items if isinstance(item, Item) and item.labels]
        names = dict.fromkeys(label_text(labels) for labels in labelled if type(labels[0]) is str)
        raise DivergenceError(list(names) or error.items, error.semiring, error.context) from None


def children_as_written(item: Item, best_hyperedges: Mapping[Item, Inference]) -> Iterator[tuple[str, int]]:
    """The label and the number of tokens of each child in an item's best rule, with binarization undone."""
    pending = list(reversed(best_hyperedges[item].premises))
    while pending:
        child = pending.pop()
        if not child.labels or (isinstance(child.labels[0], HiddenLabel) and not child.labels[0].is_token):
            pending += reversed(best_hyperedges[child].premises)
        else:
            yield label_text(child.labels), child.positions[-1] - child.positions[0] if child.positions else 0
