"""Transforms that `debinarize` undoes: binarization, markovization and splits of labels.

`NP^S` is an NP with the mark S. `@NP|DT|JJ` is a part of an NP, whose nearest siblings outside it are DT and JJ.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from deductive.errors import OptionError
from deductive.treebank.heads import HeadRules
from deductive.treebank.labels import is_intermediate, plain_name
from deductive.treebank.tree import Children, Tree

Direction = Literal["left", "right", "head"]
# From a node and its ancestors, the nearest last, to a mark or None.
Split = Callable[[Tree, Sequence[Tree]], str | None]


def split_labels(tree: Tree, split: Split) -> Tree:
    """Refine a tree's labels with marks, as in `NP^mark`. The root's label stays as it is.

    Args:
        tree: the tree.
        split: gets a node and its ancestors, the nearest last, and returns a mark or None.

    Raises:
        OptionError: if a mark is no string, or has a space or a round bracket.
    """
    ancestors: list[Tree] = []
    built: list[list[Tree | str]] = [[]]
    pending: list[Tree | str | None] = [tree]
    while pending:
        if isinstance(node := pending.pop(), str):
            built[-1].append(node)
        elif node is not None:
            ancestors.append(node)
            built.append([])
            pending += (None, *node.children[::-1])
        else:
            node, children = ancestors.pop(), tuple(built.pop())
            mark = split(node, ancestors) if ancestors else None
            if mark is not None and (not isinstance(mark, str) or any(char in mark for char in " \t\n()")):
                raise OptionError(f"a split gives None, or a mark without spaces and brackets, not {mark!r}")
            built[-1].append(Tree(f"{node.label}^{mark}" if mark else node.label, children))
    return built[0][0]  # type: ignore[return-value]


def annotate(tree: Tree, vertical: int = 2, *, tags: bool = False) -> Tree:
    """Mark each phrase with its ancestors' labels (vertical markovization), as in `NP^S`.

    Args:
        tree: the tree.
        vertical: how many labels a node has, counting its own. 2 is parent annotation, and 1 changes nothing.
        tags: mark the tags too.
    """
    if vertical < 1:
        raise OptionError(f"the vertical order counts the node itself, so it is 1 or more, not {vertical}")

    def ancestry(node: Tree, ancestors: Sequence[Tree]) -> str | None:
        nearest = ancestors[:-vertical:-1] if tags or not node.is_tag else ()
        return "^".join(plain_name(ancestor.label) for ancestor in nearest)

    return split_labels(tree, ancestry) if vertical > 1 else tree


def attachment_order(count: int, direction: Direction, head: int) -> list[int]:
    """Return the indexes of a phrase's `count` children, in the order in which binarization attaches them."""
    if direction not in ("left", "right", "head"):
        raise OptionError(f"binarize left, right or head, not {direction!r}")
    first = {"left": 0, "right": count - 1, "head": head}[direction]
    return [*range(first, count), *range(first - 1, -1, -1)]


def binarize(
    tree: Tree, direction: Direction = "right", horizontal: int | None = None, heads: HeadRules | None = None
) -> Tree:
    """Return the tree with at most two children under each node. `debinarize` undoes this.

    Args:
        tree: the tree.
        direction: branch to the "left" or "right"; or grow from the "head", which takes its right siblings first.
        horizontal: how many siblings a new node's label remembers (horizontal markovization), by default all.
        heads: the head rules, by default Collins's.

    Raises:
        OptionError: if the direction is unknown, or `horizontal` is negative.
    """
    if (horizontal or 0) < 0:
        raise OptionError(f"the horizontal order is 0 or more, not {horizontal}")

    def phrase(node: Tree, children: Children) -> Children:
        count = len(children)
        if count < 3:
            return (Tree(node.label, children),)
        first, *order = attachment_order(count, direction, (heads or HeadRules.collins()).head(node))
        names = [plain_name(getattr(children[place], "label", None) or str(children[place])) for place in order]
        if direction == "head":
            names = [f"{'>' if place > first else '<'}{name}" for place, name in zip(order, names, strict=True)]
        part = children[first]
        for step, place in enumerate(order, 1):
            outer = names[step:][:horizontal][::-1]
            label = "|".join([f"@{node.label}", *outer]) if step < count - 1 else node.label
            part = Tree(label, (part, children[place]) if place > first else (children[place], part))
        return (part,)

    return tree.rebuilt(phrase)[0]  # type: ignore[return-value]


def debinarize(tree: Tree) -> Tree:
    """Undo `binarize`, `annotate` and `split_labels`: remove the intermediate nodes and the marks.

    NLTK's intermediate nodes go too, as does one like `VP_PP`, whose label spells out its children.
    """

    def phrase(node: Tree, children: Children) -> Children:
        names = [getattr(child, "label", child) for child in node.children]
        is_spelled_out = len(names) > 1 and node.label in ("_".join(map(str, names)), "__".join(map(str, names)))
        if node is not tree and (is_intermediate(node.label) or is_spelled_out):
            return children
        return (Tree(plain_name(node.label), children),)

    return tree.rebuilt(phrase, lambda node, _: (Tree(plain_name(node.label), node.children),))[0]  # type: ignore[return-value]
