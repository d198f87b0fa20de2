"""Trees from their brackets, and the spans of their nodes."""

import re
from collections.abc import Iterable, Iterator

from deductive.errors import InputError
from deductive.treebank.tree import Tree

_PIECES = re.compile(r"\([ \t]*[^ \t()]*|\)|[^ \t()]+")
_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?")


def read_trees(lines: Iterable[str], name: str) -> Iterator[tuple[int, Tree]]:
    """Each tree with the number of its first line. It may go over many, and have an outer `( … )` or a number first."""
    unfinished: list[tuple[str, list[Tree | str]]] = []
    first = 0
    for number, line in enumerate(lines, 1):
        for piece in () if not unfinished and line.lstrip().startswith("#") else _PIECES.findall(line):
            if piece[0] == "(":
                first = first if unfinished else number
                unfinished.append((piece[1:].strip(" \t"), []))
            elif not unfinished:
                if not _NUMBER.fullmatch(piece):
                    fault = "this ) closes nothing" if piece == ")" else f"{piece!r} is outside any brackets"
                    raise InputError(f"{name}:{number}: {fault}; write a tree as (S (NP owls) (VP hoot))")
            elif piece != ")":
                unfinished[-1][1].append(piece)
            elif len(unfinished) > 1:
                label, children = unfinished.pop()
                if not label:
                    raise InputError(f"{name}:{number}: a bracket has no label")
                unfinished[-1][1].append(Tree(label, tuple(children)))
            else:
                label, children = unfinished.pop()
                if not label and (len(children) != 1 or not isinstance(children[0], Tree)):
                    raise InputError(f"{name}:{first}: an outer bracket without a label must hold one tree")
                yield first, Tree(label, tuple(children)) if label or isinstance(children[0], str) else children[0]
    if unfinished:
        raise InputError(
            f"{name}:{first}: this tree lacks {len(unfinished)} closing bracket{'s' * (len(unfinished) > 1)}"
        )


def tree_from_text(text: str) -> Tree:
    trees = [tree for _, tree in read_trees(text.splitlines(), "<text>")]
    if len(trees) != 1:
        raise InputError(f"the text has {len(trees)} trees, not one")
    return trees[0]


def spans_of(tree: Tree) -> list[tuple[int, int]]:
    """Where each node starts and ends among the words, in the order of `walk`."""
    starts, ends, position = list[int](), dict[int, int](), 0
    pending: list[Tree | str | int] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, Tree):
            pending += (len(starts), *node.children[::-1])
            starts.append(position)
        elif isinstance(node, str):
            position += 1
        else:
            ends[node] = position
    return [(start, ends[number]) for number, start in enumerate(starts)]
