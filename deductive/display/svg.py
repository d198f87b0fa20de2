"""Draws trees as SVG. A drawing has its own background, since an image cannot know the colour of the page around it."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from attrs import Factory, define, frozen

from deductive._util.wording import visible
from deductive.display.captions import EMPTY, Caption, captions
from deductive.treebank.tree import Tree

# Sizes, in pixels.
_FONT, _SMALL_FONT = 14, 11
_LEVEL = 44  # from a node's baseline to its children's
_GAP = 14  # between sibling subtrees
_MARGIN = 16  # around a figure
_LINE = 22  # the height of a caption
# Colours.
_PAPER, _BORDER, _INK, _FAINT, _BRANCH = "#ffffff", "#d0d7de", "#1f2328", "#656d76", "#8c959f"
_LABEL, _DOUBT, _DOUBT_PAPER = "#0b5cad", "#b42318", "#ffe4de"


@frozen
class Figure:
    """A tree under a caption, for `trees_svg`.

    Attributes:
        tree: The tree, or None for a caption alone.
        caption: A line of text above the tree, or None.
        confidences: A probability or None for each of the tree's nodes, in preorder, as in `Parse.confidences`.
    """

    tree: Tree | None
    caption: str | None = None
    confidences: Sequence[float | None] | None = None


class _Drawing(NamedTuple):
    """A piece of SVG, and the room that it takes."""

    markup: str
    width: float
    height: float


def tree_svg(tree: Tree, confidences: Sequence[float | None] | None = None) -> str:
    """Draw one tree as a standalone SVG document."""
    return trees_svg([Figure(tree, confidences=confidences)])


def trees_svg(figures: Iterable[Figure]) -> str:
    """Draw several trees, one below another, as a standalone SVG document.

    Args:
        figures: The trees, with their captions and confidences.

    Returns:
        The text of the document, on one line.

    Raises:
        OptionError: A figure's confidences are not probabilities, or are not as many as its tree's nodes.
    """
    parts, tops = [], []
    width, top = 0.0, 0.0
    for figure in figures:
        tops.append(top)
        top += _MARGIN
        drawings = [_heading(figure.caption)] if figure.caption else []
        if figure.tree:
            drawings.append(_tree(captions(figure.tree, figure.confidences)))
        for drawing in drawings:
            parts.append(f'<g transform="translate({_MARGIN} {top:.0f})">{drawing.markup}</g>')
            width, top = max(width, drawing.width), top + drawing.height
        top += _MARGIN
    width, height = round(width + 2 * _MARGIN), round(max(top, 2 * _MARGIN))
    dividers = "".join(f"M0 {top:.0f}H{width}" for top in tops[1:])
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="{_FONT}" text-anchor="middle" fill="{_INK}">'
        f'<rect x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="6" fill="{_PAPER}" stroke="{_BORDER}"/>'
        f"{_lines(dividers, _BORDER)}{''.join(parts)}</svg>"
    )


def _heading(caption: str) -> _Drawing:
    text = visible(caption)
    markup = f'<text y="{_FONT - 2}" text-anchor="start" fill="{_FAINT}">{escape(text)}</text>'
    return _Drawing(markup, _text_width(text, _FONT), _LINE)


@define(eq=False)
class _Box:
    """The vertical strip that a subtree takes. `stem` is the distance from its left edge to the centre of its root."""

    node: Caption
    width: float
    stem: float
    children: list[tuple[float, "_Box"]] = Factory(list)  # each with its left edge


_NOTHING = Caption(EMPTY, None)


def _lay_out(nodes: list[Caption]) -> _Box:
    """Place a tree bottom-up, given its captions in preorder. A node is centred between its outermost children."""
    boxes: list[_Box] = []
    for node in reversed(nodes):
        if node.children is None:
            boxes.append(_word_box(node))
            continue
        children = [boxes.pop() for _ in range(node.children)] or [_word_box(_NOTHING)]
        edges = [0.0]
        for child in children[:-1]:
            edges.append(edges[-1] + child.width + _GAP)
        stem, reach = (children[0].stem + edges[-1] + children[-1].stem) / 2, _label_width(node) / 2
        shift = max(reach - stem, 0)
        placed = [(edge + shift, child) for edge, child in zip(edges, children, strict=True)]
        boxes.append(_Box(node, shift + max(edges[-1] + children[-1].width, stem + reach), stem + shift, placed))
    return boxes.pop()


def _word_box(word: Caption) -> _Box:
    width = _text_width(word.text, _FONT)
    return _Box(word, width, width / 2)


def _placed(root: _Box) -> Iterator[tuple[_Box, float, int]]:
    """Yield each box in preorder, with its left edge in the whole drawing and its depth."""
    pending = [(root, 0.0, 0)]
    while pending:
        box, left, depth = pending.pop()
        yield box, left, depth
        pending += [(child, left + edge, depth + 1) for edge, child in reversed(box.children)]


def _tree(nodes: list[Caption]) -> _Drawing:
    """Draw a tree with all its words on the bottom line, each joined to its parent by a dotted leader."""
    root = _lay_out(nodes)
    placed = list(_placed(root))
    bottom = _FONT + _LEVEL * max(depth for _, _, depth in placed)
    branches, leaders, texts = [], [], []
    for box, left, depth in placed:
        x, baseline = left + box.stem, _FONT + _LEVEL * depth
        below = baseline + _LEVEL - _FONT - 1
        for edge, child in box.children:
            line = f"M{x:.1f} {baseline + 6}L{left + edge + child.stem:.1f} {below}"
            if child.children:
                branches.append(line)
            else:
                leaders.append(f"{line}V{bottom - _FONT - 1}")
        if box.children:
            texts.append(_label(box.node, x, baseline))
            continue
        fill = f' fill="{_FAINT}"' if box.node is _NOTHING else ""
        texts.append(f'<text x="{x:.1f}" y="{bottom}"{fill}>{escape(box.node.text)}</text>')
    lines = _lines("".join(branches), _BRANCH) + _lines("".join(leaders), _BRANCH, ' stroke-dasharray="2 3"')
    return _Drawing(lines + "".join(texts), root.width, bottom + 4)


def _lines(path: str, colour: str, more: str = "") -> str:
    """Write an SVG path element, or nothing for an empty path. `more` has further attributes."""
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-linecap="round"{more}/>' if path else ""


def _label(node: Caption, x: float, baseline: int) -> str:
    """Draw a node's label and confidence. A doubtful node is red, on a tinted background."""
    colour, faint = (_DOUBT, _DOUBT) if node.is_doubtful else (_LABEL, _FAINT)
    note = f'<tspan font-size="{_SMALL_FONT}" font-weight="normal" fill="{faint}"> {node.confidence}</tspan>'
    text = (
        f'<text x="{x:.1f}" y="{baseline}" font-weight="bold" fill="{colour}">'
        f"{escape(node.text)}{note if node.confidence else ''}</text>"
    )
    if not node.is_doubtful:
        return text
    width = _label_width(node)
    return (
        f'<rect x="{x - width / 2:.1f}" y="{baseline - _FONT}" width="{width:.1f}" height="{_FONT + 5}" rx="5" '
        f'fill="{_DOUBT_PAPER}"/>{text}'
    )


def _label_width(node: Caption) -> float:
    note = _text_width(f" {node.confidence}", _SMALL_FONT) + 4 if node.confidence else 0
    return 1.05 * _text_width(node.text, _FONT) + note


def _text_width(text: str, size: int) -> float:
    """Estimate a text's width in pixels, generously, since the reader's font is not known."""
    return size * sum(map(_ems, text))


def _ems(character: str) -> float:
    """Estimate a character's width as a multiple of the font size."""
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1.3 if unicodedata.category(character) == "So" else 1.05  # emoji are the widest
    if character in "mwMW@%…—":
        return 1
    if character in " fijlrtI.,:;'!|()[]-":
        return 0.38
    if character.isascii():
        return 0.76 if character.isupper() else 0.6
    return 0.95 if character.isupper() else 0.75
