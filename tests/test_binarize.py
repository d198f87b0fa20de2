import math
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from deductive.grammar import Grammar, Production, Terminal
from deductive.grammar.binarize import INTERMEDIATE, PHRASE, TOKEN, binarize

SHARED = Path(__file__).parents[2] / "shared"
TABLES = ("lexical", "unary", "binary", "empty")


def binarized(text):
    return binarize(Grammar.from_text(text.replace(";", "\n")))


def rows(table):
    return list(zip(map(tuple, table.columns.tolist()), np.exp(table.log_weights).tolist(), strict=True))


def unfactored(grammar):
    """The rules as written, recovered by expanding each token and intermediate by its only rule."""
    rules = [(parent, [Terminal(grammar.words[word])], p) for (parent, word), p in rows(grammar.lexical)]
    for table in (grammar.unary, grammar.binary, grammar.empty):
        rules += [(parent, children, p) for (parent, *children), p in rows(table)]
    expansions = {}
    written = {}
    for parent, children, weight in sorted(
        rules, key=lambda rule: (grammar.kinds[rule[0]] == PHRASE, rule[0])
    ):
        symbols = ()
        for child in children:
            if isinstance(child, Terminal):
                symbols += (child,)
            else:
                symbols += (grammar.names[child],) if grammar.kinds[child] == PHRASE else expansions[child]
        if grammar.kinds[parent] == PHRASE:
            assert (grammar.names[parent], symbols) not in written
            written[grammar.names[parent], symbols] = weight
        else:
            assert parent not in expansions
            assert weight == 1
            expansions[parent] = symbols
    assert len(set(expansions.values())) == len(expansions)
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


def count_parses(grammar, sentence):
    """CKY, for a grammar without empty rules or unary cycles."""
    words = sentence.split()
    chart = defaultdict(Counter)
    for length in range(1, len(words) + 1):
        for i in range(len(words) - length + 1):
            k = i + length
            new = Counter()
            for parent, word in grammar.lexical.columns.tolist() if length == 1 else ():
                new[parent] += grammar.words[word] == words[i]
            for parent, left, right in grammar.binary.columns.tolist():
                new[parent] += sum(chart[i, j][left] * chart[j, k][right] for j in range(i + 1, k))
            while +new:
                chart[i, k] += new
                below, new = new, Counter()
                for parent, child in grammar.unary.columns.tolist():
                    new[parent] += below[child]
    return chart[0, len(words)][grammar.start]


def test_labels_and_tables():
    grammar = binarized("3 S A b A;1 S A;1 A a;1 A")
    assert grammar.names == grammar.tree_names == ["A", "S", "b", "S -> A b • A"]
    assert grammar.kinds.tolist() == [PHRASE, PHRASE, TOKEN, INTERMEDIATE]
    assert (grammar.words, grammar.start) == (["a", "b"], 1)
    assert dict(rows(grammar.lexical)) == pytest.approx({(0, 0): 0.5, (2, 1): 1})
    assert dict(rows(grammar.unary)) == pytest.approx({(1, 0): 0.25})
    assert dict(rows(grammar.binary)) == pytest.approx({(1, 3, 0): 0.75, (3, 0, 2): 1})
    assert dict(rows(grammar.empty)) == pytest.approx({(0,): 0.5})


def test_a_table_without_rules_keeps_its_shape():
    grammar = binarized("1 S")
    assert [getattr(grammar, name).columns.shape for name in TABLES] == [(0, 2), (0, 2), (0, 3), (1, 1)]
    assert {getattr(grammar, name).columns.dtype for name in TABLES} == {np.dtype(np.int64)}


def test_shared_prefixes_are_named_by_what_their_rules_agree_on():
    grammar = binarized("1 S a b c d;1 S a b c e;1 T a b d;1 T b c d e")
    assert [name for name in grammar.names if "•" in name] == [
        "… -> a b • …",
        "T -> b c • d e",
        "S -> a b c • …",
        "T -> b c d • e",
    ]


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
    assert grammar.tree_names == ["N", "N", "N", "S", "V", "v"]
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


@pytest.mark.parametrize(
    ("sentence", "fewest"),
    [
        ("the dog saw a man with a telescope .", 2),
        ("The dog chased the cat .", 1),
        ("time flies like an arrow", 2),
        ("she eats noodles with chopsticks", 2),
        ("Mary thinks that the old dog does not bark", 1),
        ("The cat that chased a mouse sleeps and Bob laughs loudly .", 1),
        ("Did you see the book which I wrote ?", 1),
        ("Who is n't happy ?", 1),
    ],
)
def test_english_coverage(sentence, fewest):
    assert count_parses(binarize(Grammar.english()), sentence) >= fewest


def test_english_is_not_a_bag_of_words():
    assert count_parses(binarize(Grammar.english()), "dog the with") == 0


@pytest.mark.skipif(not SHARED.is_dir(), reason="no shared data beside the checkout")
def test_a_treebank_grammar():
    assert_one_to_one(Grammar.read(SHARED / "workload/nary.gr"))
