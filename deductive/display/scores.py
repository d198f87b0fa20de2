"""Writes an evaluation's scores as tables, and a sentence's gold and test trees side by side."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from rich.text import Text

from deductive.display.trees import draw_tree
from deductive.treebank.evaluation import Compared, Evaluation
from deductive.treebank.scoring import Scores
from deductive.treebank.tree import Tree

MARK = "✗"
_GAP = 4
_MEASURES = ("precision", "recall", "f1")


def summary_lines(scores: Scores) -> list[str]:
    """Write the overall scores: the counts, a table of labeled and unlabeled brackets, and the other measures."""
    figures = scores.figures()
    labeled = [f"{figures[measure]:.2f}" for measure in _MEASURES]
    unlabeled = [f"{figures['unlabeled_' + measure]:.2f}" for measure in _MEASURES]
    rows = [["labeled", *labeled, str(scores.matched)], ["unlabeled", *unlabeled, str(scores.matched_unlabeled)]]
    return [
        f"sentences: {scores.sentences}, failed: {scores.failed}; brackets: {scores.gold} gold, {scores.test} test",
        *_table(["", "precision", "recall", "F1", "matched"], rows),
        f"exact: {figures['exact']:.2f}, tagging: {figures['tagging']:.2f}, "
        f"no crossing: {figures['no_crossing']:.2f}, mean crossing: {figures['crossing']:.2f}",
    ]


def group_lines(heading: str, groups: Mapping[str, Scores]) -> list[str]:
    """Write a table with a row of scores for each group, such as each label."""
    rows = []
    for name, scores in groups.items():
        figures = scores.figures()
        counts = [str(count) for count in (scores.gold, scores.test, scores.matched)]
        rows.append([name, *counts, *(f"{figures[measure]:.2f}" for measure in _MEASURES)])
    return _table([heading, "gold", "test", "matched", "precision", "recall", "F1"], rows)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Align rows under their headings, with the first column flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in (headings, *rows)]


def side_by_side(evaluation: Evaluation, sentence: Compared, width: int | None) -> Iterator[Text]:
    """Draw a sentence's gold and test trees side by side, with a mark on each bracket that the other lacks.

    A tree that is too wide for its half of `width` is drawn as an outline.
    """

    def drawn(title: str, tree: Tree | None) -> list[Text]:
        if tree is None:
            return [Text(title, "bold"), Text("no parse!")]
        nodes = zip(tree.nodes(), evaluation.errors(sentence, tree), strict=True)
        labels = [MARK + node.label if is_error else node.label for node, is_error in nodes]
        drawing = draw_tree(tree.with_labels(labels), width=width and (width - _GAP) // 2)
        drawing.highlight_regex(rf"{MARK}\S+", "bold red")
        return [Text(title, "bold"), *drawing.split()]

    left, right = drawn("gold", sentence.gold), drawn("test", sentence.test)
    column = max(line.cell_len for line in left) + _GAP
    for gold_line, test_line in zip_longest(left, right, fillvalue=Text()):
        line = Text.assemble(gold_line, " " * (column - gold_line.cell_len), test_line, no_wrap=True)
        line.rstrip()
        yield line
