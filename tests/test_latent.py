"""Subsymbols in the engine, coarse-to-fine, and latent models. The flattened grammar is the oracle."""

import logging
import math
import zipfile
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from attrs import evolve

from deductive import Constrained, Grammar, Parser, PrefixParser, Refinement, Solver, Tagged, generate, train
from deductive.errors import GrammarError, InputError, LimitError, OptionError
from deductive.models.latent.cycles import Fitter
from deductive.strategies import CoarseToFine
from deductive.treebank import Tree, clean, read_trees, tree_from_text
from examples import coarse_tagging as tagging
from tests.support import ENGLISH, ROOT, command, grammar

TREES = [*map(clean, read_trees(ROOT / "examples/treebank/train.mrg"))]
SENTENCES = [tree.leaves() for tree in map(clean, read_trees(ROOT / "examples/treebank/dev.mrg"))]
SHORT = ["The", "tide", "turned", "."]


@pytest.fixture(scope="module")
def model():
    return train(TREES, cycles=3, grammars=2)


def close(value):
    """Subsymbols are weighed in float32."""
    return pytest.approx(value, abs=1e-4)


def log_probability(flat, tree):
    """By a plain recursion over the flattened grammar's rules. It is slow, and shares nothing with the kernels."""
    by_parent = {}
    for rule in flat.productions:
        by_parent.setdefault(rule.parent, []).append(rule)

    def derive(symbol, nodes):
        if (name := flat.tree_name(symbol)) is not None:
            if len(nodes) != 1 or getattr(nodes[0], "label", None) != name:
                return 0.0
            nodes = nodes[0].children
        if (symbol, nodes) not in known:
            known[symbol, nodes] = sum(rule.weight * share(rule.children, nodes) for rule in by_parent[symbol])
        return known[symbol, nodes]

    def share(children, nodes):
        if not isinstance(children[0], str):
            return (
                len(nodes) == 1 and not isinstance(nodes[0], Tree) and flat.terminal_for(nodes[0]) == children[0].word
            )
        if len(children) == 1:
            return derive(children[0], nodes)
        splits = ((derive(children[0], nodes[:k]), k) for k in range(1, len(nodes)))
        return sum(left * derive(children[1], nodes[k:]) for left, k in splits if left)

    known = {}
    return math.log(derive(flat.start, (tree,)))


def test_a_trees_value_is_summed_over_its_subsymbols(model):
    flat, parses = model.flattened(), list(Parser(model).kbest(SHORT, 6))
    assert flat.rules.weights.sum() == pytest.approx(len(flat.nonterminals))
    assert len({parse.tree for parse in parses}) == len(parses) > 1
    assert parses[0] == Parser(model).parse(SHORT)
    assert [parse.value for parse in parses[:3]] == close([log_probability(flat, parse.tree) for parse in parses[:3]])


def test_the_whole_forest_has_the_exact_sum(model):
    exact = [parse.value for parse in Parser(model, semiring="inside").parse_all(SENTENCES)]
    whole = Parser(model, strategy="exhaustive")
    assert [own.log_total for own in whole.posterior_all(SENTENCES)] == close(exact)
    assert whole.parse(SHORT).exact and not Parser(model).parse(SHORT).exact
    pruned = [own.value for own in Parser(model, semiring="inside", strategy="coarse-to-fine").parse_all(SENTENCES)]
    assert all(total - 0.5 < own <= total + 1e-4 for own, total in zip(pruned, exact, strict=True))


def test_samples_and_confidences_follow_the_trees_probabilities(model):
    parser, words = Parser(model), ["tide", "the", "turned"]
    total = Parser(model, semiring="inside", strategy="coarse-to-fine").parse(words).value
    drawn = Counter((parse.tree, round(parse.value, 3)) for parse in parser.sample(words, 3000, seed=0))
    assert len(drawn) > 2
    for (_, value), count in drawn.most_common(5):
        assert abs(count - (expected := 3000 * math.exp(value - total))) < 4.5 * math.sqrt(expected) + 10
    for span, confidence in parser.parse(words, confidence=True).constituents():
        having = sum(
            n for (tree, _), n in drawn.items() if span in dict(evolve(parser.parse(words), tree=tree).constituents())
        )
        assert confidence == pytest.approx(having / 3000, abs=0.04)


def test_the_best_tree_has_the_greatest_product_of_its_rules_chances():
    solver = tagging.with_subsymbols(strategy="exhaustive")
    words, chances = ["that", "can", "fish", "can"], Counter()
    proofs = {tuple(proof.uses(tagging.state)): proof.value for proof in tagging.run(solver, words).kbest()}
    for states, value in proofs.items():
        chances.update(dict.fromkeys(zip(((), *states), (*states, ()), strict=True), math.exp(value)))
    products = [math.prod(chances[pair] for pair in zip(((), *own), (*own, ()), strict=True)) for own in proofs]
    assert len(products) == 16 and products == pytest.approx(sorted(products, reverse=True), rel=1e-4)


def test_a_users_system_has_subsymbols_and_coarse_to_fine():
    words = ["the", "fish", "can", "swim", "that", "fish"]
    exact, best = (tagging.run(tagging.over_pairs(semiring=name), words) for name in ("inside", "viterbi"))
    assert tagging.run(tagging.with_subsymbols(semiring="inside"), words).value == close(exact.value)
    assert tagging.run(tagging.with_subsymbols(), words).value == close(best.value)
    for backend in ("dense", "agenda"):
        chart = tagging.run(tagging.coarse_to_fine(backend=backend), words)
        assert (chart.value, chart.exact) == (pytest.approx(best.value), False)
        assert len(chart.items(tagging.state)) < len(best.items(tagging.state))


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({"first": {"a": [1, 1]}, "move": {("a", "a"): np.ones((2, 3))}, "last": {"a": [[1, 1]]}}, "shape"),
        ({"first": {"a": [1, 1]}, "move": {}, "last": {"a": [[1, 1]]}}, "needs finite factors"),
        ({"move": {("a", "a"): np.ones((2, 2))}}, "only hands a label on"),
        ({"moves": {}}, "no fixed input"),
    ],
)
def test_factors_that_do_not_fit_are_refused(factors, message):
    inputs = {"first": {"a": 1}, "last": {"a": 1}, "move": {("a", "a"): 1}, "emits": {("a", "x"): 1}}
    with pytest.raises((InputError, OptionError), match=message):
        Solver(tagging.chain, inputs, refinements=[Refinement(tagging.State, {"a": 2}, factors)])


@pytest.mark.parametrize("kind", ["markov", "lexicalized"])
def test_coarse_to_fine_serves_the_other_models(kind):
    own = train(TREES, kind)
    exact, pruned = (list(Parser(own, strategy=name).parse_all(SENTENCES)) for name in ("exhaustive", "coarse-to-fine"))
    assert [parse.tree for parse in pruned] == [parse.tree for parse in exact]
    assert not any(parse.exact for parse in pruned)


def test_coarse_to_fine_widens_when_it_loses_every_parse():
    own = grammar("99 S A^1 d;99 S A^2 e;1 S B d;1 A^1 x;1 A^2 a;1 B a")
    assert Parser(own, strategy="coarse-to-fine:0.5").parse("a d").value == Parser(own).parse("a d").value
    assert "pruning" in Parser(own, strategy=CoarseToFine(0.5, retry=False)).parse("a d").reason
    sentences = [drawn.tokens for drawn in generate(ENGLISH, 20, seed=0, max_length=12)]
    for semiring in ("inside", "count"):
        exact, loose = (Parser(ENGLISH, semiring=semiring, strategy=s) for s in ("exhaustive", "coarse-to-fine:1e-300"))
        assert [p.value for p in loose.parse_all(sentences)] == pytest.approx(
            [p.value for p in exact.parse_all(sentences)]
        )


def test_surprisals_add_up_to_the_sentences_probability(model):
    parser, total = PrefixParser(model), Parser(model, semiring="inside").parse(SHORT).value
    bits, prefix = parser.surprisals(SHORT).bits, parser.start()
    assert sum(bits) * math.log(2) == close(-total)
    assert [prefix.feed(token) for token in SHORT[:2]] == close(bits[:2])
    assert sum(prefix.next_tokens().values()) == close(1)


def test_tags_constraints_and_charts(model):
    parser = Parser(model)
    best = parser.parse(SHORT)
    tagged = parser.parse([Tagged(*pair) for pair in best.tree.tagged()])
    assert (tagged.tree, tagged.value) == (best.tree, close(best.value))
    assert (1, 3) in parser.parse(Constrained(SHORT, require=[(1, 3)])).tree.spans()
    assert {(e.start, e.end, e.label) for e in parser.chart(SHORT).entries()} >= {(0, 2, "NP"), (0, 4, "S")}
    assert parser.parse(SHORT, decode="mbr").tree == Parser(model, strategy="topk:5").parse(SHORT).tree == best.tree
    assert 0 < Parser(model, semiring="entropy").parse(SHORT[::-1]).value[1] < 20
    assert all(own.tree.label == "ROOT" for own in generate(model, 5, seed=0))


def test_a_whole_forest_has_a_limit(model):
    with pytest.raises(LimitError, match="use coarse-to-fine"):
        next(Parser(model, strategy="exhaustive", max_items=100).kbest(SENTENCES[0]))


@pytest.mark.parametrize("direction", ["left", "right"])
def test_odd_trees_come_back_in_their_own_shape(direction):
    texts = [
        "(X (X (X (A a))) (B b))",
        "(X (Y (X (A a) (A a))) c (X x))",
        "(Y (X (Y (B b) (B b) (B b) (B b))))",
        "(A a)",
    ]
    trees = [*map(tree_from_text, texts)]
    parser = Parser(train(trees * 5, cycles=2, binarize=direction), strategy="exhaustive")
    for tree in trees:
        assert tree in [parse.tree for parse in islice(parser.kbest(tree.leaves()), 50)]


def test_training_is_the_same_on_any_threads_and_after_an_interruption(tmp_path, monkeypatch, caplog):
    def written(name, **settings):
        train(TREES, grammars=2, dev=TREES[:5], **settings).write(tmp_path / name)
        return (tmp_path / name).read_bytes()

    whole, cycle, done = written("whole", jobs=1), Fitter.cycle, []

    def interrupted(*arguments):
        if len(done) == 2:
            raise KeyboardInterrupt
        done.append(None)
        return cycle(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Fitter, "cycle", interrupted)
        written("broken", checkpoint=tmp_path / "checkpoint")
    with caplog.at_level(logging.INFO, "deductive"):
        assert written("resumed", jobs=2, checkpoint=tmp_path / "checkpoint") == whole
    assert "going on" in caplog.text and "grammar 1, cycle 1:" not in caplog.text
    with pytest.raises(InputError, match="other trees or settings"):
        written("other", seed=1, checkpoint=tmp_path / "checkpoint")
    assert written("fresh", seed=1) != whole


def test_the_file(model, tmp_path):
    model.write(tmp_path / "m.model")
    assert Parser(Grammar.read(tmp_path / "m.model")).parse(SHORT) == Parser(model).parse(SHORT)
    assert Parser(Grammar.read(tmp_path / "m.model", start="NP")).parse("the tide").tree.label == "NP"
    with zipfile.ZipFile(tmp_path / "m.model") as good, zipfile.ZipFile(tmp_path / "bad.model", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, b"\x7f" * len(good.read(name)) if name == "left1" else good.read(name))
    with pytest.raises(GrammarError, match="damaged"):
        Grammar.read(tmp_path / "bad.model")


def test_a_model_of_the_first_format_still_loads():
    parse = Parser(Grammar.read(ROOT / "tests/data/version1.model")).parse("The cook polished the kettle .")
    assert (parse.value, parse.tree.leaves()[1]) == (pytest.approx(-12.8, abs=5e-5), "cook")


def test_the_command_leaves_no_checkpoint(tmp_path):
    done = command("train", ROOT / "examples/treebank/train.mrg", "-o", tmp_path / "m.model", "--cycles", 2)
    assert "cycle 2" in done.stderr and [path.name for path in tmp_path.iterdir()] == ["m.model"]


@pytest.mark.parametrize("kind", ["markov", "latent"])
def test_a_trace_under_coarse_to_fine(kind):
    grammar = train(map(clean, read_trees(ROOT / "examples/treebank/train.mrg")), kind)
    pruned, whole = (
        len(Parser(grammar, strategy=name).chart("The cook polished the kettle .").items.trace(10_000).steps)
        for name in ("coarse-to-fine", "exhaustive")
    )
    assert 0 < pruned < whole if kind == "markov" else 0 < pruned == whole
