"""The built-in rule sets against brute force and each other, and users' own."""

import math
import random

import pytest

from deductive import Grammar, Labels, Parser, Position, RuleSet, Symbol, System, Tree, explain, variables
from deductive.errors import DivergenceError, OptionError, RuleError
from deductive.systems.cky import cky, span
from tests.brute_force import log_weight, random_grammar, totals_by_height
from tests.support import ENGLISH, SHARED, grammar, needs_shared, same

pytestmark = pytest.mark.slow

OTHERS = ["ternary", "parent", "earley"]
PARENT_FORM = (
    "1 ROOT S; 1 S^ROOT NP VP; 9 NP^S she; 1 NP^S fish; 2 NP^VP she; 8 NP^VP NP and NP; 1 NP fish; 1 VP eats NP"
)


@pytest.mark.parametrize("rules", OTHERS)
def test_random_grammars(rules):
    ways = [{}, {"strategy": "bestfirst"}, *({"semiring": name, "backend": "agenda"} for name in ("inside", "count"))]
    for seed in range(15):
        rng = random.Random(seed)
        own, sentences = random_grammar(rng, cyclic=seed % 2), [rng.choices("ab", k=n) for n in (0, 1, 2, 3, 3, 4)]
        expected = [totals_by_height(own, tokens) for tokens in sentences]
        for options in ways + [{"semiring": "inside"}, {"strategy": "astar"}] * (rules == "earley"):
            parser = Parser(own, rules=rules, **options)
            for tokens, parse, wanted in zip(sentences, parser.parse_all(sentences), expected, strict=True):
                assert parse.value == same(wanted[parser.semiring.name]), (seed, options, tokens)
                assert not parse.tree or (parse.tree.leaves(), log_weight(own, parse.tree)) == (
                    tokens,
                    same(parse.value),
                )


@needs_shared
@pytest.mark.parametrize("name", ["small", "nary"])
@pytest.mark.parametrize("rules", ["cky", *OTHERS])
def test_the_workload(rules, name):
    own, lines = (
        Grammar.read(SHARED / f"workload/{name}.gr"),
        (SHARED / "workload/usual.txt").read_text("utf-8").splitlines(),
    )
    expected = list(map(float, (SHARED / f"workload/expected/{name}.usual.viterbi").read_text("utf-8").split()))
    for strategy, longest in (("exhaustive", 20), ("bestfirst", 4)):
        chosen = [k for k, line in enumerate(lines) if len(line.split()) <= longest][:40]
        parses = Parser(own, rules=rules, strategy=strategy).parse_all(lines[k] for k in chosen)
        assert [parse.value for parse in parses] == pytest.approx([expected[k] for k in chosen], abs=1e-6)


def labels(chart):
    return {(entry.label, entry.start, entry.end) for entry in chart.entries() if not entry.is_token}


def test_ternary_has_no_intermediates_for_three_children():
    own = grammar("1 S S and S; 3 S x; 1 S x x x x")
    chart = Parser(own, rules="ternary").chart("x and x")
    assert labels(chart) == {("S", 0, 1), ("S", 2, 3), ("S", 0, 3)}
    assert [(e.children, e.splits) for e in chart.entries() if e.end - e.start == 3] == [(("S", "and", "S"), (1, 2))]
    assert any("•" in label for label, _, _ in labels(Parser(own, rules="ternary").chart("x x x x")))


def test_a_grammar_in_parent_form():
    own, sentence = grammar(PARENT_FORM), "she eats fish and fish"
    parser = Parser(own)
    assert parser.rules.system.name == "parent"
    assert parser.parse(sentence).value == same(math.log(0.9 * 0.8))
    for rules in ("cky", "earley"):
        assert Parser(own, rules=rules).parse(sentence).tree == parser.parse(sentence).tree
    chart = parser.chart(sentence)
    assert chart.entries() == Parser(own, rules="cky").chart(sentence).entries()
    assert ("NP^VP", 2, 5) in chart.best_spans() and "NP^VP" in {label for _, label in chart.cells()[2, 5]}
    assert chart["NP^VP", 2, 5] == chart[span["NP^VP", 2, 5]] == same(math.log(0.8))


def test_earley_has_only_what_was_predicted():
    own = grammar("1 S A B; 1 A x; 1 B x")
    spans = {each for each in labels(Parser(own, rules="earley").chart("x x")) if "•" not in each[0]}
    assert spans == {("A", 0, 1), ("B", 1, 2), ("S", 0, 2)}


@pytest.mark.parametrize("backend", ["dense", "agenda", "interpreter"])
def test_predictions_do_not_make_a_sum_diverge(backend):
    own = grammar("2 S S a; 1 S b", raw_weights=True)
    chart = Parser(own, rules="earley", semiring="inside", backend=backend).chart("b a")
    assert chart.value == chart["S", 0, 2] == same(math.log(2))


@pytest.mark.parametrize("rules", OTHERS)
def test_pruning_and_divergence(rules):
    sentence = "the old man saw a dog in the park with a telescope ."
    assert Parser(ENGLISH, rules=rules, strategy="topk:1,retry=no", backend="agenda").chart(sentence).items.pruned
    parse = Parser(ENGLISH, rules=rules, strategy="topk:2", backend="agenda").parse(sentence)
    assert parse.value == same(log_weight(ENGLISH, parse.tree))
    assert Parser(ENGLISH).parse(sentence).value - 3 < parse.value
    with pytest.raises(DivergenceError, match=r"through [AS], [AS] diverges"):
        Parser(grammar("2 S A; 1 A S; 1 A a", raw_weights=True), rules=rules)


def scanning():
    """Reads words beside items, which the built-in rules never do."""
    A, B, C, w, _i, j, n = variables("A B C w i j n")
    Token, system = Labels("Token"), System("scanning")
    lexical, binary = system.input("lexical", Symbol, Token), system.input("binary", Symbol, Symbol, Symbol)
    word, start = system.input("word", Token, Position), system.item("start_of", Symbol, Position)
    start[A, 1] += lexical[A, w] * word[w, 0]
    start[A, j + 1] += start[B, j] * binary[A, B, C] * lexical[C, w] * word[w, j]
    system.goal += start["S", n] * system.input("length", Position)[n]
    return system


def test_a_users_rule_set():
    own = grammar("1 S S b; 1 S S c; 1 S a")
    assert str(Parser(own, rules=scanning(), backend="interpreter").parse("a b c").tree) == "(S (S (S a) b) c)"
    flat = RuleSet(scanning(), tree=lambda proof, tokens: Tree("flat", tuple(tokens)))
    assert str(Parser(own, rules=flat, backend="interpreter").parse("a b").tree) == "(flat a b)"
    with pytest.raises(RuleError, match="has unary rules, but scanning has no input named unary"):
        Parser(grammar("1 S A; 1 A a"), rules=scanning())
    with pytest.raises(OptionError, match="choose cky, ternary"):
        Parser(ENGLISH, rules="cyk")


def test_explain():
    explanation = explain(cky)
    assert explanation.planned.time == "O(n³·Symbol² + n²·Symbol³)"
    assert explanation.source == Parser(ENGLISH).solver.source
    assert "span, by end - start" in str(explanation)
    on_agenda = explain(cky, strategy="bestfirst")
    assert on_agenda.source == Parser(ENGLISH, strategy="bestfirst").solver.source
    assert "a new span[B, i, j], then binary[A, B, C] by B, then span[C, j, k] by C, j" in str(on_agenda)
