"""Under a model, `count` is the number of distinct trees. The oracle is the list of all parses."""

import math
import random
from itertools import product

import pytest

from deductive import Constrained, Grammar, Parser, Tagged, Tree, train
from deductive.treebank import tree_from_text
from tests.support import ROOT, command

pytestmark = pytest.mark.slow

KINDS = [
    {"model": "plain"},
    {"model": "plain", "binarize": "head", "horizontal": 1, "vertical": 2},
    {"model": "markov"},
    {"model": "markov", "vertical": 3, "horizontal": 2, "binarize": "left"},
    {"model": "lexicalized"},
    {"model": "latent", "cycles": 1},
]
HARBOUR = [
    tree_from_text(text)
    for text in (
        "(S (NP (DT the) (NN crew)) (VP (VBD saw) (NP (DT the) (NN saw))))",
        "(S (NP (NN crew)) (VP (VBD rowed) (PP (IN with) (NP (DT the) (NN tide)))))",
        "(S (NP (NP (NN gulls)) (PP (IN with) (NP (NN fish)))) (VP (VBD rowed)))",
    )
]


def treebank(seed):
    """Labels that trees show alike, a label that is a tag too, words without tags, and no cycle of unary rules."""
    source = random.Random(seed)

    def phrase(depth):
        if not depth or source.random() < 0.4:
            return Tree(source.choice(["NN", "POS", "VBD", "VP"]), (source.choice("abc"),))
        children = [phrase(depth - 1) for _ in range(source.randint(2, 3))]
        if seed % 2 and source.random() < 0.3:
            children[0] = "a"
        return Tree(source.choice(["S", "NP", "NP^x", "VP"]), tuple(children))

    return [Tree("S", (Tree("NP", (phrase(0), phrase(0))), phrase(2))) for _ in range(7)]


def assert_counts_are_listed(grammar, sentences, **settings):
    settings.setdefault("strategy", "exhaustive")
    lists = Parser(grammar, **settings).kbest_all(sentences, None, 1)
    listed = [len({parse.tree for parse in parses if parse.tree}) for parses in lists]
    assert [parse.value for parse in Parser(grammar, semiring="count", **settings).parse_all(sentences, 1)] == listed
    assert max(listed) > 1


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_random_treebanks(tmp_path, kind, seed):
    train(treebank(seed), **kind).write(tmp_path / "m.model")
    sentences = ["a", "zz", "a b", "c zz", *map(" ".join, product("ab", "bc", "ac")), "a b c a"]
    for start in (None, "NP"):
        assert_counts_are_listed(Grammar.read(tmp_path / "m.model", start=start), sentences)


# A latent model's lists are pruned by its subsymbols too.
@pytest.mark.parametrize(("kind", "strategy"), [*product(KINDS, ["exhaustive"]), *product(KINDS[:-1], ["topk:2"])])
def test_tags_alternatives_and_constraints(kind, strategy):
    words = ["crew", "saw", "the", "saw"]
    sentences = [
        [Tagged("crew", "NN"), Tagged("saw", "VBD"), "the", Tagged("saw", "NN")],
        [Tagged("with", "NN"), Tagged("the", "VBD")],
        [Tagged("crew", "NN^NP"), "rowed"],
        [{"crew": 1, "gulls": 2}, {Tagged("saw", "VBD"): 1, Tagged("rowed", "NN"): 1}],
        ["crew", {"saw": 1, Tagged("saw", "VBD"): 1}],
        Constrained(words, require=[(2, 4, "NP")]),
        Constrained(words, require=[(0, 1, "NP"), (1, 4, None)]),
        Constrained(words, forbid=[(0, 1, "NP"), (2, 4, "PP")]),
    ]
    assert_counts_are_listed(train(HARBOUR, **kind), sentences, strategy=strategy)


@pytest.mark.parametrize("rules", ["ternary", "parent", "earley"])
@pytest.mark.parametrize("strategy", ["exhaustive", "topk:3"])
def test_other_rule_sets(rules, strategy):
    sentences = ["crew saw the saw", "gulls with fish rowed"]
    assert_counts_are_listed(train(treebank(0) + HARBOUR, "markov"), sentences, rules=rules, strategy=strategy)


def test_the_last_resort_does_not_repeat_a_tree(tmp_path):
    """Each word stands alone or in its phrase, and the tree with both phrases is the treebank's own."""
    train([tree_from_text("(S (NP (N owls)) (VP (V hoot)))")] * 5, "plain").write(tmp_path / "m.model")
    assert command("parse", tmp_path / "m.model", "--semiring", "count", stdin="owls hoot").stdout == "4\n"


def test_stored_models():
    assert_counts_are_listed(Grammar.english(), ["Yes", "it"])
    assert_counts_are_listed(Grammar.read(ROOT / "tests/data/version1.model"), ["we eat noodles", "the"])


def test_all_the_parses_of_a_latent_model():
    parser = Parser()
    short, long = parser.kbest_all(["Yes", "I saw the man " + "with a telescope " * 12], None)
    assert short == [*parser.kbest("Yes")]
    assert "more than 1,000,000" in long[0].reason


def test_a_cycle_gives_infinitely_many_trees():
    grammar = train([tree_from_text("(S (NP (NP (N owls))) (V hoot))")], "plain")
    assert Parser(grammar, semiring="count").parse("owls hoot").value == math.inf
