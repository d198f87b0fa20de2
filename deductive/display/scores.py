"""An evaluation as lines of text, and a sentence's two trees side by side."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from rich.text import Text

from deductive.display.trees import draw_tree
from deductive.treebank.evaluation import Compared, Evaluation
from deductive.treebank.scoring import Scores
from deductive.treebank.tree import Tree

MARK = "✗"
_GAP = 4


def summary_lines(scores: Scores) -> list[str]:
    figures = scores.figures()
    rows = {
        name: [f"{figures[f'{prefix}{key}']:.2f}" for key in ("precision", "recall", "f1")] + [str(matched)]
        for name, prefix, matched in (
            ("labeled", "", scores.matched),
            ("unlabeled", "unlabeled_", scores.matched_unlabeled),
        )
    }
    return [
        f"sentences: {scores.sentences}, failed: {scores.failed}; brackets: {scores.gold} gold, {scores.test} test",
        *_table(["", "precision", "recall", "F1", "matched"], [[name, *row] for name, row in rows.items()]),
        ", ".join(f"{key.replace('_', ' ')}: {figures[key]:.2f}" for key in ("exact", "tagging", "no_crossing"))
        + f", mean crossing: {figures['crossing']:.2f}",
    ]


def group_lines(heading: str, groups: Mapping[str, Scores]) -> list[str]:
    rows = [
        [
            name,
            *map(str, (own.gold, own.test, own.matched)),
            *(f"{own.figures()[k]:.2f}" for k in ("precision", "recall", "f1")),
        ]
        for name, own in groups.items()
    ]
    return _table([heading, "gold", "test", "matched", "precision", "recall", "F1"], rows)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in (headings, *rows)]


def side_by_side(evaluation: Evaluation, sentence: Compared, width: int | None) -> Iterator[Text]:
    """With a mark on each bracket that the other tree lacks. Trees that are too wide become outlines."""

    def drawn(title: str, tree: Tree | None) -> list[Text]:
        if tree is None:
            return [Text(title, "bold"), Text("no parse!")]
        nodes = zip(
            (node for node in tree.walk() if isinstance(node, Tree)), evaluation.errors(sentence, tree), strict=True
        )
        labels = [MARK + node.label if is_error else node.label for node, is_error in nodes]
        drawing = draw_tree(tree.with_labels(labels), width=width and (width - _GAP) // 2)
        drawing.highlight_regex(rf"{MARK}\S+", "bold red")
        return [Text(title, "bold"), *drawing.split()]

    left, right = drawn("gold", sentence.gold), drawn("test", sentence.test)
    column = max(line.cell_len for line in left) + _GAP
    for a, b in zip_longest(left, right, fillvalue=Text()):
        line = Text.assemble(a, " " * (column - a.cell_len), b, no_wrap=True)
        line.rstrip()
        yield line
