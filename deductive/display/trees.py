"""Trees as text: a top-down drawing, or an outline where that does not fit."""

from __future__ import annotations

from attrs import define, frozen
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from deductive.treebank.tree import Tree

_LABEL_STYLE = "bold cyan"
_WORD_STYLE = "green"
_EMPTY_STYLE = "dim"
_EMPTY = "ε"
_GAP = 2
_JOINED_UPWARD = {"─": "┴", "┬": "┼", "│": "│"}


def draw_tree(tree: Tree, *, width: int | None = None) -> Text:
    """A top-down drawing with the words along the bottom, or an outline if that is wider than `width`."""
    root = _lay_out(tree)
    if width is not None and root.width > width:
        return _outline(tree)
    return _draw(root)


@frozen
class FittedTree:
    """Draws a tree once rich knows how much room there is."""

    tree: Tree

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield draw_tree(self.tree, width=options.max_width)


@define(eq=False)
class _Box:
    """The columns that a subtree has to itself, measured in terminal cells from its own left edge."""

    text: str
    style: str
    width: int
    stem: int
    height: int
    children: list[tuple[int, _Box]]  # each with its left edge


def _overhang(text: str) -> int:
    """How far a text that is centred on a stem reaches to the left of it."""
    return max(cell_len(text) - 1, 0) // 2


def _word_box(word: str, style: str) -> _Box:
    return _Box(word, style, max(cell_len(word), 1), _overhang(word), 0, [])


def _phrase_box(label: str, children: list[_Box]) -> _Box:
    edges = [0]
    for child in children[:-1]:
        edges.append(edges[-1] + child.width + _GAP)
    stem = (children[0].stem + edges[-1] + children[-1].stem) // 2
    shift = max(_overhang(label) - stem, 0)
    width = shift + max(edges[-1] + children[-1].width, stem - _overhang(label) + cell_len(label))
    height = 1 + max(child.height for child in children)
    placed = [(edge + shift, child) for edge, child in zip(edges, children, strict=True)]
    return _Box(label, _LABEL_STYLE, width, stem + shift, height, placed)


def _lay_out(tree: Tree) -> _Box:
    boxes: list[_Box] = []
    for node in reversed(list(tree.walk())):
        if isinstance(node, str):
            boxes.append(_word_box(node, _WORD_STYLE))
        else:
            children = [boxes.pop() for _ in node.children] or [_word_box(_EMPTY, _EMPTY_STYLE)]
            boxes.append(_phrase_box(node.label, children))
    return boxes.pop()


def _draw(root: _Box) -> Text:
    """Each height has a row of labels and a row of branches. A box lower down shows as a line in both."""
    rows = []
    frontier = [(0, root)]
    for height in range(root.height, -1, -1):
        labels, branches, below = [], [], []
        for edge, box in frontier:
            if box.height < height:
                line = (edge + box.stem, "│", "")
                labels.append(line)
                branches.append(line)
                below.append((edge, box))
                continue
            labels.append((edge + box.stem - _overhang(box.text), box.text, box.style))
            if box.children:
                stems = [offset + child.stem for offset, child in box.children]
                branches.append((edge + stems[0], _branch(box.stem, stems), ""))
                below += [(edge + offset, child) for offset, child in box.children]
        rows.append(_row(labels))
        if branches:
            rows.append(_row(branches))
        frontier = below
    return Text("\n", no_wrap=True).join(rows)


def _branch(parent_stem: int, child_stems: list[int]) -> str:
    first, last = child_stems[0], child_stems[-1]
    cells = ["─"] * (last - first + 1)
    for stem in child_stems:
        cells[stem - first] = "┬"
    cells[0], cells[-1] = ("┌", "┐") if first < last else ("│", "│")
    cells[parent_stem - first] = _JOINED_UPWARD[cells[parent_stem - first]]
    return "".join(cells)


def _row(pieces: list[tuple[int, str, str]]) -> Text:
    """Set each (column, text, style) at its column."""
    row = Text()
    filled = 0
    for column, text, style in pieces:
        row.append(" " * (column - filled))
        row.append(text, style)
        filled = column + cell_len(text)
    return row


def _outline(tree: Tree) -> Text:
    rows = []
    # A node, what stands before it on its own row, and what stands before its descendants.
    pending: list[tuple[Tree | str, str, str]] = [(tree, "", "")]
    while pending:
        node, lead, indent = pending.pop()
        if isinstance(node, str):
            rows.append(Text.assemble(lead, (node, _WORD_STYLE)))
            continue
        row = Text.assemble(lead, (node.label, _LABEL_STYLE))
        rows.append(row)
        match node.children:
            case ():
                row.append(f" {_EMPTY}", _EMPTY_STYLE)
            case (str(word),):
                row.append(f" {word}", _WORD_STYLE)
            case (*others, last):
                pending.append((last, indent + "└─ ", indent + "   "))
                pending += [(child, indent + "├─ ", indent + "│  ") for child in reversed(others)]
    return Text("\n").join(rows)
