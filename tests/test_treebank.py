"""Reading, transforming and scoring trees."""

import json
import random
import tarfile

import conllu
import pytest

from deductive import Tree, count_rules
from deductive.errors import InputError
from deductive.treebank import (
    HeadRules,
    Parameters,
    annotate,
    binarize,
    clean,
    debinarize,
    dependencies,
    evaluate,
    fold,
    read_treebank,
    read_trees,
    split_labels,
    tags_as_leaves,
    tree_from_text,
)
from tests.support import SHARED, command, needs_shared

OWLS = "(S (NP (DT the) (JJ old) (NNS owls)) (VP (VBD chased) (NP (NNS moths)) (PP (IN at) (NP (NN night)))) (. .))"


def read(tmp_path, text, **options):
    (tmp_path / "t.mrg").write_bytes(text.encode())
    return [str(tree) for tree in read_trees(tmp_path / "t.mrg", **options)]


def random_tree(rng, depth=0):
    if depth > 3 or (depth and rng.random() < 0.4):
        return Tree(rng.choice(["NN", "VBD", "CC", ",", "IN"]), (rng.choice(["a", "b", "a\u2009b"]),))
    label = rng.choice(["S", "NP", "VP", "ADVP|PRT", "A_B"])
    return Tree(label, tuple(random_tree(rng, depth + 1) for _ in range(rng.randint(1, 5))))


@pytest.mark.parametrize(
    "text",
    [
        "(S (NP owls) (VP hoot))",
        "\ufeff( (S (NP owls)\r\n\t(VP hoot)) )\r\n\r\n",
        "# a remark\n-1.25\t(S (NP owls) (VP hoot))\nno parse!\n(())\nrefused!\n",
        '7 (S (NP "owls") (VP "hoot"))',
        "((S\n\u00a0\u00a0(NP\nowls\n)(VP hoot)\n))",
    ],
)
def test_trees_as_they_are_found(tmp_path, text):
    assert read(tmp_path, text) == ["(S (NP owls) (VP hoot))"]


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_reads_back(tmp_path, seed):
    rng = random.Random(seed)
    trees = [str(random_tree(rng)) for _ in range(5)]
    spread = ("".join(rng.choice([" ", "\n  ", "\t"]) if char == " " else char for char in tree) for tree in trees)
    assert read(tmp_path, "\n".join(spread)) == trees


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("(S (NP owls)", "t.mrg:2: this tree lacks 1 closing bracket"),
        ("(S (NP owls) ((VP hoot)))", "t.mrg:2: a bracket within the tree has no label"),
        ("owls hoot", "t.mrg:2: 'owls' is outside any brackets"),
        (")", r"t.mrg:2: this \) closes nothing"),
    ],
)
def test_a_faulty_tree_has_its_line_and_takes_no_other_with_it(tmp_path, bad, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"(A a)\n{bad}\n(B b)\n")
    faults = []
    assert [entry.tree.label for entry in read_treebank(tmp_path, on_fault=faults.append)] == ["A", "B"]
    assert len(faults) == 1
    runs = [command(*arguments, tmp_path) for arguments in (["trees"], ["trees", "--skip-bad"], ["rules"])]
    assert [run.returncode for run in runs] == [1, 0, 2] and "skipped 1 faulty tree" in runs[1].stderr


def test_corpussearch(tmp_path):
    text = "( (IP-MAT (NP-SBJ *pro*) (CODE {COM:x}) (C 0) (NP-OB1 (N-A hann) (NUM 0)))\n  (ID text,.1))"
    with pytest.raises(InputError, match="--dialect corpussearch"):
        read(tmp_path, text)
    (tree,) = read(tmp_path, text, dialect="corpussearch")
    assert str(clean(tree_from_text(tree), dialect="corpussearch")) == "(IP (NP (N-A hann) (NUM 0)))"


def test_what_loses_something():
    tree = tree_from_text("(S (NP-SBJ-1 (NNP Ada) (CD 2)) (VP=2 (VBZ Naps) (S (NP (-NONE- *-1))) (-LRB- -LRB-)))")
    assert str(fold(clean(tree))) == "(S (NP (NNP <NNP>) (CD <CD>)) (VP (VBZ naps) (-LRB- -LRB-)))"
    assert str(tags_as_leaves(clean(tree, keep_functions=True))) == "(S (NP-SBJ NNP CD) (VP VBZ -LRB-))"
    assert "*-1" in clean(tree, keep_empty=True).leaves() and clean(tree_from_text("(X (-NONE- *))")) is None


def undone(tree, rng):
    marked = annotate(split_labels(tree, lambda node, _: "u" * (len(node.children) == 1)), rng.randint(1, 3))
    binary = binarize(marked, rng.choice(["left", "right", "head"]), rng.choice([None, 0, 1, 2]))
    assert all(len(node.children) < 3 for node in binary.walk() if isinstance(node, Tree))
    return debinarize(tree_from_text(str(binary)))


def test_refinements_are_undone():
    rng = random.Random(0)
    for tree in (random_tree(rng) for _ in range(100)):
        assert undone(tree, rng) == tree


@needs_shared
def test_the_five_treebanks(tmp_path):
    data, rng, faults = SHARED / "data", random.Random(0), []
    with tarfile.open(data / "masc/masc.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for path, dialect, count in [
        (data / "gum/dev.mrg.gz", "penn", 1575),
        (data / "craft/dev.mrg.gz", "penn", 2780),
        (tmp_path, "penn", 5857),
        (data / "icepahc", "corpussearch", 1845),
        (data / "keyaki", "corpussearch", 1434),
    ]:
        trees = [entry.tree for entry in read_treebank(path, dialect=dialect, on_fault=faults.append)]
        assert len(trees) == count and all(undone(tree, rng) == tree for tree in trees[::10])
    assert len(faults) == 2


def test_heads(tmp_path):
    assert dependencies(tree_from_text(OWLS)) == [3, 3, 4, 0, 4, 4, 6, 4]
    (tmp_path / "heads").write_text("# nouns first\nS left NP\n* right\n")
    assert dependencies(tree_from_text(OWLS), HeadRules.read(tmp_path / "heads")) == [3, 3, 0, 7, 7, 7, 3, 3]
    (tmp_path / "heads").write_text("\nS NP\n")
    with pytest.raises(InputError, match="heads:2: a head rule"):
        HeadRules.read(tmp_path / "heads")
    (tmp_path / "heads").write_text("# none yet\n")
    with pytest.raises(InputError, match="no head rules"):
        HeadRules.read(tmp_path / "heads")
    trees = [random_tree(random.Random(seed)) for seed in range(20)]
    sentences = conllu.parse(command("trees", "--format", "conllu", stdin="\n".join(map(str, trees))).stdout)
    for tree, sentence in zip(trees, sentences, strict=True):
        assert [token["form"] for token in sentence] == tree.leaves()
        assert [token["head"] for token in sentence].count(0) == 1
        assert sentence.to_tree().serialize().count("\n") == len(sentence) + 3


def test_counted_rules():
    trees = [tree_from_text(text) for text in ("(S (N a) (N b))", "(S (N a))", "(N a)")]
    weights = {str(rule): rule.weight for rule in count_rules(trees).productions}
    assert sorted(weights.values()) == [1, 1, 1, 1, 2, 3] and count_rules(trees).start == "ROOT"
    assert count_rules(trees, parent=True).grammar().parent_form


def test_scores():
    gold = tree_from_text(OWLS)
    test = tree_from_text(OWLS.replace("(NP (NNS moths)) (PP (IN at)", "(X (NNS moths) (RB at)) (PP"))
    found = evaluate([gold, gold], [test, None])
    figures = found.scores.figures()
    assert [figures[key] for key in ("gold", "test", "matched", "failed", "crossing")] == [12, 6, 4, 1, 1]
    assert figures["tagging"] == pytest.approx(100 * 6 / 14)
    assert found.by_label()["NP"].matched == 2 and list(found.by_length()) == [(1, 10)]
    with pytest.raises(InputError, match="sentence 1 has 'bats' as word 5"):
        evaluate([gold], [tree_from_text(OWLS.replace("moths", "bats"))])


@needs_shared
def test_evalbs_sample():
    folder = SHARED / "data/evalb"
    report = command("evaluate", "--evalb", "--params", *(folder / f"sample.{end}" for end in ("prm", "gld", "tst")))
    published = [line.split() for line in (folder / "sample.rsl").read_text().splitlines() if " = " in line]
    assert [line.split() for line in report.stdout.splitlines() if " = " in line and "FM" not in line] == published
    assert Parameters.read(folder / "COLLINS.prm") == Parameters(deleted=Parameters().deleted - {"ROOT"})


def test_evaluate_as_json(tmp_path):
    (tmp_path / "gold").write_text(OWLS)
    found = json.loads(
        command("evaluate", tmp_path / "gold", "-", "--format", "json", "--by", "label", stdin=OWLS).stdout
    )
    assert found["f1"] == 100 and found["by_label"]["NP"]["gold"] == 3
