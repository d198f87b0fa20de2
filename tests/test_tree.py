import copy
import io
import pickle
import random

import pytest
from rich.cells import cell_len
from rich.console import Console

from deductive.display.trees import draw_tree
from deductive.treebank import Tree

SAMPLE = Tree("S", (Tree("NP", (Tree("Det", ()), Tree("N", ("猫",)))), Tree("VP", ("[red]",)), "."))


def chain(depth, word="a"):
    tree = Tree("S", (word,))
    for _ in range(depth - 1):
        tree = Tree("S", (tree,))
    return tree


def random_tree(rng, depth):
    children = (
        random_tree(rng, depth - 1) if depth and rng.random() < 0.7 else rng.choice(["a", "東京", "lengthy"])
        for _ in range(rng.randint(1, 3))
    )
    return Tree(rng.choice(["X", "名詞句", "LONG-LABEL"]), tuple(children))


def test_brackets_and_leaves():
    assert str(SAMPLE) == "(S (NP (Det) (N 猫)) (VP [red]) .)"
    assert SAMPLE.leaves() == ["猫", "[red]", "."]


def test_brackets_in_words_and_labels_are_escaped():
    tree = Tree("S", (Tree("(", ("(",)), "f(x)", ":-)"))
    assert str(tree) == "(S (-LRB- -LRB-) f-LRB-x-RRB- :--RRB-)"
    assert tree.leaves() == ["(", "f(x)", ":-)"]


def test_repr_builds_an_equal_tree():
    assert eval(repr(SAMPLE)) == SAMPLE


def test_equality_sees_shape():
    trees = [
        Tree("S", ("A", "b")),
        Tree("S", (Tree("A", ()), "b")),
        Tree("S", (Tree("A", ("b",)),)),
        Tree("T", ("A", "b")),
    ]
    assert len({*trees, *copy.deepcopy(trees)}) == len(trees)
    assert str(SAMPLE) != SAMPLE


def test_depth_is_no_limit():
    tree = chain(5000)
    assert str(tree) == "(S " * 5000 + "a" + ")" * 5000
    assert repr(tree) == "Tree('S', (" * 5000 + "'a'" + ",))" * 5000
    assert tree.leaves() == ["a"]
    assert tree == pickle.loads(pickle.dumps(tree)) == copy.deepcopy(tree) != chain(5000, "b")
    assert hash(tree) == hash(chain(5000))
    assert tree.pretty() == "S\n│\n" * 5000 + "a"
    assert chain(1200).pretty(width=0).count("\n") == 1199


def test_drawing():
    assert SAMPLE.pretty().splitlines() == [
        "         S",
        "   ┌─────┴─┬────┐",
        "   NP      │    │",
        " ┌─┴─┐     │    │",
        "Det  N     VP   │",
        " │   │     │    │",
        " ε   猫  [red]  .",
    ]


def test_outline_where_the_drawing_is_too_wide():
    assert draw_tree(SAMPLE, width=17).plain == SAMPLE.pretty()
    assert draw_tree(SAMPLE, width=16).plain.splitlines() == [
        "S",
        "├─ NP",
        "│  ├─ Det ε",
        "│  └─ N 猫",
        "├─ VP [red]",
        "└─ .",
    ]


@pytest.mark.parametrize("width", [16, 80])
def test_rich_fits_the_tree_and_reads_no_markup(width):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(SAMPLE)
    assert console.file.getvalue() == SAMPLE.pretty(width) + "\n"


@pytest.mark.parametrize("seed", range(20))
def test_every_line_of_a_drawing_meets_something(seed):
    tree = random_tree(random.Random(seed), 3)
    lines = tree.pretty().splitlines()
    assert lines[-1].split() == tree.leaves()
    rows = [[character for character in line for _ in range(cell_len(character))] for line in lines]
    for number, row in enumerate(rows):
        for column, character in enumerate(row):
            if character in "│┌┐┬┼":
                assert rows[number + 1][column] not in " ─"
            if character in "│┴┼":
                assert rows[number - 1][column] not in " ─"
