"""The text at each node of a drawn tree: its label or word, and the parser's confidence in it."""

from collections.abc import Sequence
from typing import NamedTuple

from deductive._util.wording import visible
from deductive.errors import OptionError
from deductive.treebank.tree import Tree

# A node whose confidence is lower than this is highlighted.
DOUBTFUL_BELOW = 0.8
# A probability that was summed in float32 can exceed 1 by this much.
_ROUNDING = 1e-3
EMPTY = "ε"


class Caption(NamedTuple):
    """What a drawing shows for one node or word.

    Attributes:
        text: The label or the word, with control characters made visible.
        children: A node's number of children. None for a word.
        confidence: The node's probability as text, or "" if none is shown.
        is_doubtful: Whether that probability is low enough to be highlighted.
    """

    text: str
    children: int | None
    confidence: str = ""
    is_doubtful: bool = False


def captions(tree: Tree, confidences: Sequence[float | None] | None = None) -> list[Caption]:
    """Make a caption for each node and word, in preorder. `confidences` has one element for each node, in preorder."""
    nodes = list(tree.walk())
    phrases = sum(not isinstance(node, str) for node in nodes)
    if confidences is None:
        confidences = [None] * phrases
    if len(confidences) != phrases:
        raise OptionError(f"give a confidence for each of the tree's {phrases} nodes, not {len(confidences)}")
    notes = map(_note, confidences)
    result = []
    for node in nodes:
        if isinstance(node, str):
            result.append(Caption(visible(node), None))
        else:
            result.append(Caption(visible(node.label), len(node.children), *next(notes)))
    return result


def _note(confidence: float | None) -> tuple[str, bool]:
    """Return a confidence as text, and whether it is doubtful."""
    if confidence is None:
        return "", False
    if not -_ROUNDING <= confidence <= 1 + _ROUNDING:
        raise OptionError(f"a confidence is a probability from 0 to 1, not {confidence}")
    # Compare the rounded number, so that all the nodes that show 0.80 look alike.
    shown = f"{confidence:z.2f}"
    return (f"{shown}?", True) if float(shown) < DOUBTFUL_BELOW else (shown, False)
