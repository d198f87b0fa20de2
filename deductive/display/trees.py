"""Draws trees as text: top-down, or as an indented outline where that does not fit."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import define, frozen
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from deductive.display.captions import EMPTY, Caption, captions
from deductive.treebank.tree import Tree

_LABEL_STYLE = "bold cyan"
_WORD_STYLE = "green"
_EMPTY_STYLE = "dim"
_CONFIDENCE_STYLE = "dim"
_DOUBTFUL_STYLE = "bold red"
_GAP = 2
_JOINED_UPWARD = {"─": "┴", "┬": "┼", "│": "│"}


def draw_tree(tree: Tree, *, width: int | None = None, confidences: Sequence[float | None] | None = None) -> Text:
    """Draw a tree top-down with its words along the bottom, or as an outline if it would be wider than `width`."""
    nodes = captions(tree, confidences)
    root = _lay_out(nodes)
    if width is not None and root.width > width:
        return _outline(nodes)
    return _draw(root)


@frozen
class FittedTree:
    """A tree for rich to draw, in the form that fits the width that rich then has."""

    tree: Tree
    confidences: Sequence[float | None] | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield draw_tree(self.tree, width=options.max_width, confidences=self.confidences)


@define(eq=False)
class _Box:
    """The terminal columns that a subtree takes.

    Attributes:
        text: The root's label or word.
        stem: The column of the line above the root, counted from the box's left edge.
        height: The number of levels from the root down to its deepest word.
    """

    text: Text
    width: int
    stem: int
    height: int
    children: list[tuple[int, _Box]]  # each with its left edge


def _styled(node: Caption) -> Text:
    if node.children is None:
        return Text(node.text, _WORD_STYLE)
    if node.is_doubtful:
        return Text(f"{node.text} {node.confidence}", _DOUBTFUL_STYLE)
    label = Text.assemble((node.text, _LABEL_STYLE))
    return label.append(f" {node.confidence}", _CONFIDENCE_STYLE) if node.confidence else label


def _overhang(text: Text) -> int:
    """How far a text that is centred on a stem reaches to the left of it."""
    return max(text.cell_len - 1, 0) // 2


def _word_box(word: Text) -> _Box:
    return _Box(word, max(word.cell_len, 1), _overhang(word), 0, [])


def _phrase_box(label: Text, children: list[_Box]) -> _Box:
    """Set the children's boxes side by side, and centre the label between the outermost ones' stems."""
    edges = [0]
    for child in children[:-1]:
        edges.append(edges[-1] + child.width + _GAP)
    stem = (children[0].stem + edges[-1] + children[-1].stem) // 2
    shift = max(_overhang(label) - stem, 0)
    width = shift + max(edges[-1] + children[-1].width, stem - _overhang(label) + label.cell_len)
    height = 1 + max(child.height for child in children)
    placed = [(edge + shift, child) for edge, child in zip(edges, children, strict=True)]
    return _Box(label, width, stem + shift, height, placed)


def _lay_out(nodes: list[Caption]) -> _Box:
    """Build the boxes of a tree bottom-up, given its captions in preorder."""
    boxes: list[_Box] = []
    for node in reversed(nodes):
        if node.children is None:
            boxes.append(_word_box(_styled(node)))
        else:
            children = [boxes.pop() for _ in range(node.children)] or [_word_box(Text(EMPTY, _EMPTY_STYLE))]
            boxes.append(_phrase_box(_styled(node), children))
    return boxes.pop()


def _draw(root: _Box) -> Text:
    """Draw the boxes from the top down, with a row of labels and a row of branches for each height.

    A box whose height has not been reached yet shows as a vertical line in both rows.
    """
    rows = []
    frontier = [(0, root)]
    for height in range(root.height, -1, -1):
        labels, branches, below = [], [], []
        for edge, box in frontier:
            if box.height < height:
                line = (edge + box.stem, Text("│"))
                labels.append(line)
                branches.append(line)
                below.append((edge, box))
                continue
            labels.append((edge + box.stem - _overhang(box.text), box.text))
            if box.children:
                stems = [offset + child.stem for offset, child in box.children]
                branches.append((edge + stems[0], Text(_branch(box.stem, stems))))
                below += [(edge + offset, child) for offset, child in box.children]
        rows.append(_row(labels))
        if branches:
            rows.append(_row(branches))
        frontier = below
    return Text("\n", no_wrap=True).join(rows)


def _branch(parent_stem: int, child_stems: list[int]) -> str:
    """Draw the horizontal line that joins a parent's stem to its children's."""
    first, last = child_stems[0], child_stems[-1]
    cells = ["─"] * (last - first + 1)
    for stem in child_stems:
        cells[stem - first] = "┬"
    cells[0], cells[-1] = ("┌", "┐") if first < last else ("│", "│")
    cells[parent_stem - first] = _JOINED_UPWARD[cells[parent_stem - first]]
    return "".join(cells)


def _row(pieces: list[tuple[int, Text]]) -> Text:
    """Join texts into one row, with each starting at its given column."""
    row = Text()
    filled = 0
    for column, text in pieces:
        row.append(" " * (column - filled))
        row.append(text)
        filled = column + text.cell_len
    return row


def _outline(nodes: list[Caption]) -> Text:
    """Draw a tree with a row for each node, indented by its depth."""
    rows: list[Text] = []
    # For each node to come, what stands before it on its own row and before its descendants.
    # A word that is an only child has None, and joins its parent's row.
    pending: list[tuple[str, str] | None] = [("", "")]
    for number, node in enumerate(nodes):
        if (place := pending.pop()) is None:
            rows[-1].append(" ").append(_styled(node))
            continue
        lead, indent = place
        rows.append(Text.assemble(lead, _styled(node)))
        if node.children == 0:
            rows[-1].append(f" {EMPTY}", _EMPTY_STYLE)
        elif node.children == 1 and nodes[number + 1].children is None:
            pending.append(None)
        elif node.children:
            pending.append((indent + "└─ ", indent + "   "))
            pending += [(indent + "├─ ", indent + "│  ")] * (node.children - 1)
    return Text("\n").join(rows)
