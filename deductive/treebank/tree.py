"""The tree of a sentence. Nothing here recurses, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from deductive._util.views import view
from deductive.errors import InputError

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable
    from rich.text import Text

# A tree in preorder: a word as itself, a node as its label and its number of children.
_Flat = tuple[str | tuple[str, int], ...]

_draw_tree: Callable[..., Text] = view("draw_tree")
_tree_svg: Callable[..., str] = view("tree_svg")
_fitted_tree: Callable[..., ConsoleRenderable] = view("FittedTree")


def escape_brackets(text: str) -> str:
    """Spell round brackets as treebanks do, so that they cannot be taken for the tree's own."""
    return text.replace("(", "-LRB-").replace(")", "-RRB-")


class Tree:
    """A constituency tree: a label over subtrees and words.

    Treat it as immutable: trees are compared and hashed by value, and subtrees are shared. Its `str` is its brackets on
    one line, which `tree_from_text` reads.

    Attributes:
        label: the root's label.
        children: the root's children from left to right, each a `Tree` or a word.

    >>> tree = Tree("NP", (Tree("DT", ("the",)), Tree("NN", ("owl",))))
    >>> print(tree)
    (NP (DT the) (NN owl))
    >>> tree.leaves()
    ['the', 'owl']
    """

    # The methods are written by hand because generated comparisons recurse, and a frozen class is slower to build.
    __slots__ = ("children", "label")
    __match_args__ = ("label", "children")

    def __init__(self, label: str, children: tuple[Tree | str, ...]) -> None:
        self.label = label
        self.children = children

    def walk(self) -> Iterator[Tree | str]:
        """Every node and word, each parent before its children, from left to right."""
        pending: list[Tree | str] = [self]
        while pending:
            node = pending.pop()
            yield node
            if not isinstance(node, str):
                pending += node.children[::-1]

    def nodes(self) -> list[Tree]:
        """Every node that is not a word, in the order of `walk`."""
        return [node for node in self.walk() if isinstance(node, Tree)]

    def leaves(self) -> list[str]:
        """The words, from left to right."""
        return [node for node in self.walk() if isinstance(node, str)]

    @property
    def is_tag(self) -> bool:
        """Whether its only child is a word."""
        return len(self.children) == 1 and isinstance(self.children[0], str)

    def tagged(self) -> list[tuple[str, str | None]]:
        """Each word with its tag, or with None if it has a sibling."""
        pairs: list[tuple[str, str | None]] = []
        pending: list[Tree | str] = [self]
        while pending:
            if isinstance(node := pending.pop(), str):
                pairs.append((node, None))
            elif len(node.children) == 1 and isinstance(word := node.children[0], str):
                pairs.append((word, node.label))
            else:
                pending += node.children[::-1]
        return pairs

    def spans(self) -> list[tuple[int, int]]:
        """Return the start and end among the words of each node that is not a word, in the order of `walk`."""
        starts, ends, position = list[int](), dict[int, int](), 0
        pending: list[Tree | str | int] = [self]
        while pending:
            if isinstance(node := pending.pop(), Tree):
                pending += (len(starts), *node.children[::-1])
                starts.append(position)
            elif isinstance(node, str):
                position += 1
            else:
                ends[node] = position
        return [(start, ends[number]) for number, start in enumerate(starts)]

    def rebuilt(
        self, phrase: Callable[[Tree, Children], Children], tag: Callable[[Tree, str], Children] | None = None
    ) -> Children:
        """Transform the tree from the words up.

        Args:
            phrase: gets a node that is no tag and its new children, and returns the nodes that take its place: any
                number.
            tag: likewise, gets a tag's node and its word. By default tags stay as they are.

        Returns:
            The nodes that take the root's place.
        """
        built: list[Tree | str] = []
        unfinished: list[tuple[Tree | None, Iterator[Tree | str], int]] = [(None, iter([self]), 0)]
        while True:
            parent, rest, first = unfinished[-1]
            for child in rest:
                if isinstance(child, str):
                    built.append(child)
                elif len(child.children) == 1 and isinstance(word := child.children[0], str):
                    built += tag(child, word) if tag else (child,)
                else:
                    unfinished.append((child, iter(child.children), len(built)))
                    break
            else:
                if parent is None:
                    return tuple(built)
                built[first:] = phrase(parent, tuple(built[first:]))
                unfinished.pop()

    def with_leaves(self, leaves: Sequence[str]) -> Tree:
        """Return the same tree over other words, which are given from left to right."""
        words = iter(leaves)
        return _unflatten(tuple(next(words) if isinstance(entry, str) else entry for entry in self._flatten()))

    def with_labels(self, labels: Sequence[str]) -> Tree:
        """Return the same tree with other labels, which are given in the order of `walk`."""
        names = iter(labels)
        return _unflatten(
            tuple(entry if isinstance(entry, str) else (next(names), entry[1]) for entry in self._flatten())
        )

    def pretty(self, width: int | None = None, confidences: Sequence[float | None] | None = None) -> str:
        """Draw the tree as text, from the top down.

        Args:
            width: if the drawing would have more columns than this, an indented outline is returned instead.
            confidences: a probability to show for each node that is not a word, in the order of `walk`.
        """
        return _draw_tree(self, width=width, confidences=confidences).plain

    def svg(self, confidences: Sequence[float | None] | None = None) -> str:
        """A standalone SVG document, on one line. `confidences` is as for `pretty`."""
        return _tree_svg(self, confidences)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __rich__(self) -> ConsoleRenderable:
        return _fitted_tree(self)

    def __str__(self) -> str:
        # Brackets in words are rare, so one count over the result replaces a check of every word.
        parts = [" (", self.label]
        nodes = 1
        unfinished = [iter(self.children)]
        while unfinished:
            for child in unfinished[-1]:
                if isinstance(child, str):
                    parts += (" ", child)
                else:
                    parts += (" (", child.label)
                    nodes += 1
                    unfinished.append(iter(child.children))
                    break
            else:
                parts += (")", "")
                unfinished.pop()
        text = "".join(parts)
        if text.count("(") + text.count(")") != 2 * nodes:
            parts[1::2] = map(escape_brackets, parts[1::2])
            text = "".join(parts)
        return text[1:]

    def __repr__(self) -> str:
        parts = []
        pending: list[Tree | str] = [self]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                parts.append(node)
                continue
            parts.append(f"Tree({node.label!r}, (")
            pending.append(",))" if len(node.children) == 1 else "))")
            for position, child in enumerate(reversed(node.children)):
                if position:
                    pending.append(", ")
                pending.append(repr(child) if isinstance(child, str) else child)
        return "".join(parts)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return self is other or self._flatten() == other._flatten()

    def __hash__(self) -> int:
        return hash(self._flatten())

    def __reduce__(self) -> tuple[Callable[[_Flat], Tree], tuple[_Flat]]:
        return _unflatten, (self._flatten(),)

    def _flatten(self) -> _Flat:
        return tuple(node if isinstance(node, str) else (node.label, len(node.children)) for node in self.walk())


Children = tuple[Tree | str, ...]


def as_tree(given: object) -> Tree:
    """Return the argument if it is a `Tree`. Otherwise raise `InputError`, lest a file's name pass for its trees."""
    if not isinstance(given, Tree):
        raise InputError(f"this takes trees, not {type(given).__name__}; for those in a file, call read_trees(path)")
    return given


def _unflatten(flat: _Flat) -> Tree:
    built: list[Tree | str] = []
    for entry in reversed(flat):
        if isinstance(entry, str):
            built.append(entry)
        else:
            label, child_count = entry
            built.append(Tree(label, tuple(built.pop() for _ in range(child_count))))
    (tree,) = built
    assert isinstance(tree, Tree)
    return tree
