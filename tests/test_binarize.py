import math
import random
from collections import defaultdict

import numpy as np
import pytest

from deductive.grammar import Grammar, Production, Terminal
from deductive.grammar.binarize import INTERMEDIATE, PHRASE, TOKEN, binarize
from tests.support import SHARED, needs_shared

TABLES = ("lexical", "unary", "binary", "empty")


def binarized(text):
    return binarize(Grammar.from_text(text.replace(";", "\n")))


def rows(table):
    return list(zip(map(tuple, table.columns.tolist()), np.exp(table.log_weights).tolist(), strict=True))


def unfactored(grammar):
    """The rules as written, recovered by expanding each token and intermediate in every way."""
    ways = defaultdict(list)
    for (parent, word), weight in rows(grammar.lexical):
        ways[parent].append(([Terminal(grammar.words[word])], weight))
    for table in (grammar.unary, grammar.binary, grammar.empty):
        for (parent, *children), weight in rows(table):
            ways[parent].append((children, weight))
    pending = [(parent, *way) for parent in list(ways) if grammar.kinds[parent] == PHRASE for way in ways[parent]]
    written = {}
    while pending:
        parent, children, weight = pending.pop()
        hidden = (k for k, c in enumerate(children) if isinstance(c, int) and grammar.kinds[c] != PHRASE)
        if (k := next(hidden, None)) is not None:
            pending += [(parent, children[:k] + part + children[k + 1 :], weight * w) for part, w in ways[children[k]]]
        else:
            rule = (grammar.names[parent], tuple(grammar.names[c] if isinstance(c, int) else c for c in children))
            assert rule not in written
            written[rule] = weight
    return written


def assert_one_to_one(grammar):
    expected = {(rule.parent, rule.children): rule.weight for rule in grammar.productions}
    assert unfactored(binarize(grammar)) == pytest.approx(expected)


def random_productions(rng):
    symbols = ["S", "A", "B", Terminal("a"), Terminal("A")]
    return [
        Production(rng.choice("SAB"), rng.choices(symbols, k=rng.randint(0, 5)), rng.random())
        for _ in range(rng.randint(1, 60))
    ]


def test_labels_and_tables():
    grammar = binarized("3 S A b A;1 S A;1 A a;1 A")
    assert grammar.names == ["A", "S", "b", "S -> A b • A"]
    assert grammar.kinds.tolist() == [PHRASE, PHRASE, TOKEN, INTERMEDIATE]
    assert (grammar.words, grammar.start) == (["a", "b"], 1)
    assert dict(rows(grammar.lexical)) == pytest.approx({(0, 0): 0.5, (2, 1): 1})
    assert dict(rows(grammar.unary)) == pytest.approx({(1, 0): 0.25})
    assert dict(rows(grammar.binary)) == pytest.approx({(1, 3, 0): 1, (3, 0, 2): 0.75})
    assert dict(rows(grammar.empty)) == pytest.approx({(0,): 0.5})


def test_a_table_without_rules_keeps_its_shape():
    grammar = binarized("1 S")
    assert [getattr(grammar, name).columns.shape for name in TABLES] == [(0, 2), (0, 2), (0, 3), (1, 1)]
    assert {getattr(grammar, name).columns.dtype for name in TABLES} == {np.dtype(np.int64)}


def test_intermediates_are_named_by_what_their_rules_agree_on():
    grammar = binarized("1 S a b c d;1 S a b c e;1 T a b d;1 T b c d e;1 T c c d e;1 T e e e")
    assert {name for name in grammar.names if "•" in name} == {
        "… -> a b • …",
        "… -> a b c • …",
        "T -> … • d e",
        "T -> … • e",
    }
    assert "S -> a b • c" in binarized("1 S a b c").names


@pytest.mark.parametrize("seed", range(40))
def test_rules_map_one_to_one_whatever_their_order(seed):
    rng = random.Random(seed)
    productions = random_productions(rng)
    start = productions[0].parent
    grammar = Grammar.from_productions(productions, start=start)
    assert_one_to_one(grammar)
    rng.shuffle(productions)
    first, second = binarize(grammar), binarize(Grammar.from_productions(productions, start=start))
    assert first.names == second.names
    for name in TABLES:
        assert rows(getattr(first, name)) == rows(getattr(second, name))


def test_a_very_long_rule():
    grammar = Grammar.from_text("1 S " + "a " * 2000)
    assert_one_to_one(grammar)
    names = binarize(grammar).names
    assert len(set(names)) == 2000
    assert max(map(len, names)) < 200


def test_a_probability_below_the_range_of_floats():
    grammar = binarized("1e300 S a;1e-300 S b")
    assert grammar.lexical.log_weights.tolist() == pytest.approx([0, -600 * math.log(10)])


def test_parent_form_is_annotated():
    grammar = binarized("1 S N V;1 V^S v N;3 N^S i;1 N^S N N;1 N me;1 N^V me;0 N^N x;1 N^P us;1 P N")
    assert grammar.names == ["N", "N^S", "N^V", "S", "V^S", "v"]
    assert grammar.words == ["i", "me", "us", "v"]
    assert grammar.names[grammar.start] == "S"
    assert unfactored(grammar) == pytest.approx(
        {
            ("S", ("N^S", "V^S")): 1,
            ("V^S", (Terminal("v"), "N^V")): 1,
            ("N^S", (Terminal("i"),)): 0.75,
            ("N^S", ("N", "N")): 0.25,
            ("N^V", (Terminal("me"),)): 1,
            ("N", (Terminal("me"),)): 1,
        }
    )


@needs_shared
def test_a_treebank_grammar():
    assert_one_to_one(Grammar.read(SHARED / "workload/nary.gr"))
