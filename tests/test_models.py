"""Training, model files, the bundled model and sweeps."""

import json
import math
import random
import zipfile
from collections import Counter

import numpy as np
import pytest

from deductive import Constrained, Grammar, Parser, PrefixParser, Tagged, Tree, count_rules, reestimate, sweep, train
from deductive.errors import GrammarError, InputError, OptionError
from deductive.treebank import clean, evaluate, read_trees, tree_from_text
from tests.brute_force import log_weight
from tests.support import ROOT, SHARED, command, needs_shared, same
from tests.test_treebank import random_tree

WITH = "(PP (IN with) (NP (NNS {})))"
NOODLES = [
    tree_from_text(f"(S (NP (PRP we)) (VP (VBP eat) {rest}))")
    for rest in (f"(NP (NP (NNS noodles)) {WITH.format('tofu')})", f"(NP (NNS noodles)) {WITH.format('chopsticks')}")
]
MODELS = ("plain", "markov", "lexicalized")


def treebank(seed):
    rng = random.Random(seed)
    return [tree for tree in (random_tree(rng, 2) for _ in range(60)) if len(tree.leaves()) < 7]


@pytest.mark.parametrize("seed", range(3))
def test_plain_is_relative_frequency(seed):
    trees = [Tree("TOP", (tree,)) for tree in treebank(seed)]
    parser, counted = Parser(train(trees, "plain")), count_rules(trees).grammar()
    for tree in trees[:8]:
        assert parser.explain_tree(tree).value == pytest.approx(log_weight(counted, tree), abs=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"binarize": "left"},
        {"binarize": "right", "vertical": 3},
        {"horizontal": 0, "vertical": 1},
        {"horizontal": 2},
    ],
)
def test_each_tree_has_one_derivation_in_the_treebanks_labels(settings):
    trees = [Tree("TOP", (tree,)) for tree in treebank(1)]
    grammar = train(trees, **settings)
    labels = {node.label for tree in trees for node in tree.walk() if isinstance(node, Tree)}
    assert np.bincount(grammar.rules.parents, grammar.rules.weights) == pytest.approx(1)
    for tree, parses in zip(trees, Parser(grammar).kbest_all([tree.leaves() for tree in trees], 30), strict=True):
        assert len({parse.tree for parse in parses}) == len(parses)
        assert {node.label for node in parses[0].tree.walk() if isinstance(node, Tree)} <= labels
        assert parses[0].tree.leaves() == tree.leaves()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("trees", [NOODLES, treebank(0), [tree_from_text("(S (NP DT NN) VBD)")]])
def test_any_sentence_has_a_tree_also_from_the_file(tmp_path, model, trees):
    grammar = train(trees, model, fold=trees is NOODLES)
    grammar.write(tmp_path / "m.gz")
    sentences = ["a", "with with we", "Zzz 12 日本 ( <unknown> @start", "DT NN VBD"]
    parses = [
        list(Parser(own, strategy="exhaustive").parse_all(sentences))
        for own in (grammar, Grammar.read(tmp_path / "m.gz"))
    ]
    assert [parse.tree.leaves() for parse in parses[0]] == [sentence.split() for sentence in sentences]
    assert [parse.value for parse in parses[0]] == [same(parse.value) for parse in parses[1]]


def test_unknown_words_go_by_their_suffix():
    stems = ["".join(random.Random(seed).choices("bcdfg", k=5)) for seed in range(12)]
    trees = [tree_from_text(f"(S ({tag} {stem}{end}))") for stem in stems for tag, end in (("V", "ði"), ("N", "inn"))]
    parser = Parser(train(trees, "markov"), strategy="exhaustive")
    assert [parser.parse(word).tree.children[0].label for word in ("hoppaði", "hesturinn")] == ["V", "N"]
    found = PrefixParser(parser.grammar).surprisals("hoppaði")
    assert found.unknown == (True,) and sum(found.bits) < math.inf


def test_head_words_tell_the_noodles_apart():
    sentences = [tree.leaves() for tree in NOODLES]
    assert [parse.tree for parse in Parser(train(NOODLES, "plain")).parse_all(sentences)] != NOODLES
    grammar = train(NOODLES, "lexicalized")
    parser, reference = Parser(grammar), Parser(grammar, backend="interpreter")
    assert [parse.tree for parse in parser.parse_all(sentences)] == NOODLES
    assert [parse.value for parse in parser.parse_all(sentences)] == [same(reference.parse(s).value) for s in sentences]
    assert [parse.tree for parse in reference.kbest(sentences[0], 2)][1].leaves() == sentences[0]
    forced = reference.parse(Constrained([Tagged("we", "PRP"), *sentences[1][1:]], require=[(2, 5, "NP")]))
    assert forced.tree == NOODLES[0].with_leaves(sentences[1]) and not forced.exact
    either = reference.parse([*sentences[0][:4], {"tofu": 1.0, "zzz": 1.5}])
    assert either.tree == NOODLES[0] and either.value == same(reference.parse(sentences[0]).value)
    assert reference.diagnose("eat we").is_derived
    assert reference.explain_tree(forced.tree).value == same(forced.value)


def test_damaged_and_foreign_files(tmp_path):
    path = tmp_path / "m"
    train(NOODLES, "lexicalized").write(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(parts["model.json"])
    with pytest.raises(GrammarError, match="cannot be merged"):
        Grammar.read(path, path)
    for name in ("own.model", "own.bin"):
        (tmp_path / name).write_bytes(b"\x80\x04\x00")
        with pytest.raises(InputError, match="no model"):
            Grammar.read(tmp_path / name)
    for length in range(4, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(GrammarError, match="truncated or damaged"):
            Grammar.read(path)
    for changed, message in [
        ({"model.json": "[]"}, "no model"),
        ({"model.json": json.dumps(header | {"version": 3})}, "version 3; upgrade"),
        ({"model.json": json.dumps(header | {"strategy": "own.py:strategy"})}, "damaged"),
        *(({name: b"\xff\xff\xff\x7f" * (len(parts[name]) // 4)}, "damaged") for name in parts.keys() - {"model.json"}),
    ]:
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in (parts | changed).items():
                archive.writestr(name, data)
        with pytest.raises(GrammarError, match=message):
            Grammar.read(path)


def test_a_failed_training_leaves_the_earlier_model(tmp_path, monkeypatch):
    path = tmp_path / "m"
    assert command("train", "-o", path, stdin=str(NOODLES[0])).returncode == 0
    earlier = path.read_bytes()
    assert command("train", "-o", path, stdin="(S (NP").returncode == 2
    assert "would write over" in command("train", path, "-o", path).stderr

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(NOODLES, "markov").write(path)
    assert path.read_bytes() == earlier and list(tmp_path.iterdir()) == [path]


def test_the_bundled_model():
    run = command("parse", "--strategy", "topk:5", "--format", "tree", stdin="My dog didn't eat the homework.")
    verb_phrase = "(VP (VBD did) (RB n't) (VP (VB eat) (NP (DT the) (NN homework))))"
    assert run.stdout == f"(ROOT (S (NP (PRP$ My) (NN dog)) {verb_phrase} (. .)))\n"
    parser = Parser(Grammar.english(start="NP"), tokenize=False)
    assert str(parser.parse("the U.S.-made dog").tree).startswith("(NP (DT the) (JJ U.S.-made)")
    assert "CC BY" in parser.grammar.trained.credit


def test_a_path_is_no_treebank():
    for call in (train, count_rules, lambda path: evaluate(path, path), lambda path: next(sweep(None, path, "topk:1"))):
        with pytest.raises(InputError, match="call read_trees"):
            call("train.mrg")


def test_sweep():
    grammar = train(NOODLES, "plain")
    trials = list(sweep(grammar, NOODLES, ["exhaustive", "topk:1..2"]))
    assert [trial.strategy for trial in trials] == ["exhaustive", "topk:1", "topk:2"]
    assert Counter(trial.scores.gold for trial in trials) == {13: 3} and 90 < trials[0].scores.f1 < 100
    with pytest.raises(OptionError, match="no range"):
        next(sweep(grammar, NOODLES, ["topk:3..1"]))


@needs_shared
def test_markov_on_gum():
    trees, dev = ([*map(clean, read_trees(SHARED / f"data/gum/{name}.mrg.gz"))] for name in ("train", "dev"))
    (trial,) = sweep(train(trees, "markov"), dev, [None])
    assert trial.scores.f1 >= 78 and not trial.scores.failed


def test_any_phrase_of_a_model_can_be_its_root(tmp_path):
    train(map(clean, read_trees(ROOT / "examples/treebank/train.mrg")), "markov").write(tmp_path / "toy.model")
    for label, sentence in (("NP", "the kettle"), ("PP", "in the kitchen"), ("VP", "the the the"), ("NN", "kettle")):
        tree = Parser(Grammar.read(tmp_path / "toy.model", start=label)).parse(sentence).tree
        assert (tree.label, tree.leaves()) == (label, sentence.split())
    chart = Parser(Grammar.read(tmp_path / "toy.model", start="NP")).chart("the kettle")
    assert chart.proof("DT", 0, 1).item.labels[0].startswith("DT^")


def test_a_models_prior_is_its_trained_weights():
    model = train(map(clean, read_trees(ROOT / "examples/treebank/train.mrg")), "markov")
    *_, last = reestimate(model, ["The tide turned ."], 1, prior=1e9)
    assert last.grammar.rules.weights == pytest.approx(model.rules.weights, abs=1e-8)
