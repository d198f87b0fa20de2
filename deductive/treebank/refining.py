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
    """Adds to each label but the root's the mark that `split` gives it, if any."""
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
    """Marks each phrase with its nearest `vertical - 1` ancestors; with `tags`, each tag too."""
    if vertical < 1:
        raise OptionError(f"the vertical order counts the node itself, so it is 1 or more, not {vertical}")

    def ancestry(node: Tree, ancestors: Sequence[Tree]) -> str | None:
        nearest = ancestors[:-vertical:-1] if tags or not node.is_tag else ()
        return "^".join(plain_name(ancestor.label) for ancestor in nearest)

    return split_labels(tree, ancestry) if vertical > 1 else tree


def attachment_order(count: int, direction: Direction, head: int) -> list[int]:
    """The child from which a phrase grows, and then the others as it takes them."""
    if direction not in ("left", "right", "head"):
        raise OptionError(f"binarize left, right or head, not {direction!r}")
    first = {"left": 0, "right": count - 1, "head": head}[direction]
    return [*range(first, count), *range(first - 1, -1, -1)]


def binarize(
    tree: Tree, direction: Direction = "right", horizontal: int | None = None, heads: HeadRules | None = None
) -> Tree:
    """New nodes remember `horizontal` siblings, by default all.

    They branch to the `left` or `right`; or they grow from the `head`, which takes its right siblings first.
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
    """Takes out marks and intermediates, also NLTK's, and one like `VP_PP` whose name spells out its children."""

    def phrase(node: Tree, children: Children) -> Children:
        names = [getattr(child, "label", child) for child in node.children]
        is_spelled_out = len(names) > 1 and node.label in ("_".join(map(str, names)), "__".join(map(str, names)))
        if node is not tree and (is_intermediate(node.label) or is_spelled_out):
            return children
        return (Tree(plain_name(node.label), children),)

    return tree.rebuilt(phrase, lambda node, _: (Tree(plain_name(node.label), node.children),))[0]  # type: ignore[return-value]
