"""Treebanks with very many tags, as those of languages with a rich morphology."""

import numpy as np
import pytest

from deductive import Parser, train
from deductive.treebank import tree_from_text

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]


def clauses(subject_tags, verb_tags):
    pairs = enumerate(zip(subject_tags, verb_tags, strict=True))
    return [tree_from_text(f"(S (NP ({noun} n{k}a)) (VP ({verb} v{k}i)))") for k, (noun, verb) in pairs]


@pytest.mark.parametrize("model", ["plain", "markov", "lexicalized", "latent"])
def test_an_unknown_word_gets_one_of_many_equally_rare_tags(model):
    grammar = train(clauses((f"N{k}" for k in range(600)), (f"V{k}" for k in range(600))), model)
    assert np.bincount(grammar.rules.parents, grammar.rules.weights) == pytest.approx(1)
    for word in ("zork", "v9999i", "Ω"):
        subject, predicate = Parser(grammar).parse(["n7a", word]).tree.children
        assert (str(subject), predicate.label, predicate.children[0].label[0]) == ("(NP (N7 n7a))", "VP", "V")


def test_one_common_tag_does_not_crowd_out_the_rare_ones():
    grammar = train(clauses(["N"] * 600, (f"V{k}" for k in range(600))), "markov")
    assert [child.label for child in Parser(grammar).parse("blip zork").tree.children] == ["NP", "VP"]


def test_a_tag_under_very_many_parents():
    trees = [tree_from_text(f"(S (P{k} (N n{k}a)) (Q{k} (N v{k}i)))") for k in range(600)]
    first, second = Parser(train(trees, "markov")).parse("n7a zork").tree.children
    assert (first.label, second.label) == ("P7", "Q7")
