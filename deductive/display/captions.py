"""What a drawing writes at each node of a tree: its label or word, and how sure the parser is of it."""

from collections.abc import Sequence
from typing import NamedTuple

from deductive._util.wording import visible
from deductive.errors import OptionError
from deductive.treebank.tree import Tree

DOUBTFUL_BELOW = 0.8
# A probability that was summed in float32 can pass one by this much.
_ROUNDING = 1e-3
EMPTY = "ε"


class Caption(NamedTuple):
    """`children` is None for a word. `confidence` is empty if there is none."""

    text: str
    children: int | None
    confidence: str = ""
    is_doubtful: bool = False


def captions(tree: Tree, confidences: Sequence[float | None] | None = None) -> list[Caption]:
    """One for each node and word, in the order of `walk`."""
    nodes = list(tree.walk())
    phrases = sum(not isinstance(node, str) for node in nodes)
    if confidences is not None and len(confidences) != phrases:
        raise OptionError(f"give a confidence for each of the tree's {phrases} nodes, not {len(confidences)}")
    notes = iter([("", False)] * phrases) if confidences is None else map(_note, confidences)
    return [
        Caption(visible(node), None)
        if isinstance(node, str)
        else Caption(visible(node.label), len(node.children), *next(notes))
        for node in nodes
    ]


def _note(confidence: float | None) -> tuple[str, bool]:
    if confidence is None:
        return "", False
    if not -_ROUNDING <= confidence <= 1 + _ROUNDING:
        raise OptionError(f"a confidence is a probability from 0 to 1, not {confidence}")
    # Judged as it is shown, so that 0.80 is never both doubtful and not.
    shown = f"{confidence:z.2f}"
    return (f"{shown}?", True) if float(shown) < DOUBTFUL_BELOW else (shown, False)
