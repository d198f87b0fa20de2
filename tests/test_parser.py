"""Known values: cycles, empty rules, the limits of machine numbers, and the parser's interface."""

import itertools
import math
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from operator import add, mul

import numpy as np
import pytest

from deductive import Grammar, Parser, Semiring
from deductive.errors import DivergenceError, InputError, LimitError, OptionError
from tests.brute_force import log_weight
from tests.support import ENGLISH, SEMIRINGS, SHARED, grammar, needs_shared, same

BACKENDS = ("dense", "interpreter")


def value(text, sentence, semiring, backend=None, **options):
    return Parser(grammar(text, **options), semiring=semiring, backend=backend).parse(sentence).value


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("text", "sentence", "best", "total", "count"),
    [
        ("1 S S;1 S a", "a", 1 / 2, 1, math.inf),
        ("6 S S S;4 S", "", 0.4, 2 / 3, math.inf),
        ("1 S A A A;1 A a;1 A", "a", 1 / 8, 3 / 8, 3),
        ("1 S a;2 S a;1 S b", "a", 3 / 4, 3 / 4, 1),
        ("1 S a b c;1 S d", "a b c", 1 / 2, 1 / 2, 1),
        ("1 S S S;1 S a", "a a a", 1 / 32, 1 / 16, 2),
        ("1 S go .;1 . .", "go .", 1, 1, 1),
        ("1 S A A;1 A B;1 A;1 B", "", 1 / 4, 1, 4),
        ("1 S a;1 S B;1 B B", "a", 1 / 2, 1 / 2, 1),
    ],
)
def test_closed_forms(text, sentence, best, total, count, backend):
    expected = [same(math.log(best)), same(math.log(total)), count, True]
    assert [value(text, sentence, semiring, backend) for semiring in SEMIRINGS] == expected


def test_a_double_root():
    assert value("1 S S S;1 S", "", "inside") == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "semiring"),
    [
        ("1 S Ring;1 Ring Echo;1 Echo Ring;1 Ring a", "inside"),
        ("1 S Ring;2 Ring Echo;1 Echo Ring;1 Ring a", "viterbi"),
        ("1 S a Ring;1 Ring Ring Ring;1 Ring", "inside"),
        ("1 S a Ring;2 Ring Ring Ring;1 Ring", "viterbi"),
        ("1 S Ring;1 Ring Ring Gap Gap;2 Gap;1 Ring a", "viterbi"),
    ],
)
def test_a_diverging_cycle_is_named(text, semiring):
    with pytest.raises(DivergenceError, match=f"Ring.* diverges in the {semiring} semiring"):
        Parser(grammar(text, raw_weights=True), semiring=semiring)
    assert value(text, "a", "count", raw_weights=True) == math.inf


@pytest.mark.parametrize("backend", BACKENDS)
def test_cycles_of_weight_one_are_not_read_back(backend):
    text = "1 S A;10 A B;0.1 B A;1 B C;1 C B;1 C A;0.1 A C;1 C C;0.5 C a"
    rules = grammar(text.replace("1 C A", "0.1 C A"), raw_weights=True)
    parse = Parser(rules, backend=backend).parse("a")
    assert (str(parse.tree), parse.value) == ("(S (A (B (C a))))", same(math.log(5)))


@pytest.mark.parametrize("length", [31, 32, 37, 150, 530])
def test_counts_are_exact_at_any_size(length):
    catalan = math.comb(2 * length - 2, length - 1) // length
    parser = Parser(grammar("1 S S S;1 S a"), semiring="count", max_length=600)
    assert parser.parse(["a"] * length).value == catalan


def test_a_large_count_beside_an_infinite_one_that_takes_no_part():
    text = "1 S S S;1 S a;1 S Loop b;1 Loop Loop;1 Loop a"
    assert value(text, "a " * 45, "count") == math.comb(88, 44) // 45
    assert value(text, "a " * 45 + "b", "count") == math.inf


def test_a_count_whose_empty_parts_are_past_float64():
    text = "1 S a N12;1 N0;1 N0 M;1 M;" + ";".join(f"1 N{k + 1} N{k} N{k}" for k in range(12))
    assert value(text, "a", "count") == 2**4096


@pytest.mark.parametrize("weight", [1e-4, 1e-60, 1e-300, 1e60, 1e300])
@pytest.mark.parametrize("semiring", ["viterbi", "inside"])
def test_no_underflow_or_overflow(weight, semiring):
    text = f"{weight} S a S;1 S b"
    assert value(text, "a " * 300 + "b", semiring, raw_weights=True) == same(300 * math.log(weight))


@pytest.mark.parametrize("seed", range(30))
def test_sums_of_weights_of_any_size_equal_the_interpreters(seed):
    rng = random.Random(seed)
    size = rng.choice([20, 60, 150, 300])
    rules = ["S A B", "S B A", "A A B", "A B B", "B B A", "A a", "B a", "B b", "S C", "C A", "C C B"]
    rules = grammar(";".join(f"1e{rng.randint(-size, size // 2)} {rule}" for rule in rules), raw_weights=True)
    tokens = rng.choices("ab", k=9)
    dense, reference = (
        Parser(rules, semiring="inside", backend=backend).chart(tokens).items.items() for backend in BACKENDS
    )
    assert dense == {item: same(value) for item, value in reference.items()}


def test_the_weakest_label_of_a_cell_may_be_the_only_useful_one():
    text = "1 S A c;1 S B d;1 A a A;1 A a;1e-30 B a B;1 B a"
    assert value(text, "a " * 41 + "d", "inside", raw_weights=True) == same(40 * math.log(1e-30))
    assert value(text, "a " * 41 + "c", "inside", raw_weights=True) == same(0.0)


@pytest.mark.parametrize("winner", ["A", "B"])
def test_proofs_that_float32_cannot_tell_apart(winner):
    weights = {"A": 1e-130, "B": 1e-130} | {winner: 1.00000001e-130}
    rules = grammar(f"1 S A x;1 S B x;{weights['A']} A a b;{weights['B']} B a b", raw_weights=True)
    assert str(Parser(rules).parse("a b x").tree) == f"(S ({winner} a b) x)"


@pytest.mark.parametrize("length", [3, 250])
def test_ties_go_to_the_leftmost_split_however_many_there_are(length):
    parse = Parser(grammar("1 S S S;1 S a")).parse(["a"] * length)
    assert str(parse.tree) == "(S (S a) " * (length - 1) + "(S a)" + ")" * (length - 1)
    assert parse.value == same((2 * length - 1) * math.log(0.5))


def test_a_tree_deeper_than_the_recursion_limit():
    parse = Parser(grammar(";".join(f"1 N{k} N{k + 1}" for k in range(1500)) + ";1 N1500 a")).parse("a")
    assert str(parse.tree).count("(") == 1501


def test_a_proof_that_is_too_large_to_write_is_refused():
    parse = Parser(grammar("1 S a N40;1 N0;" + ";".join(f"1 N{k + 1} N{k} N{k}" for k in range(40)))).parse("a")
    assert parse.refused
    assert "steps" in parse.reason


def test_parent_form():
    rules = grammar("1 ROOT S;1 S^ROOT NP VP;9 NP^S she;1 NP^S fish;2 NP^VP she;8 NP^VP fish;1 VP eats NP")
    parse = Parser(rules).parse("she eats fish")
    assert (str(parse.tree), parse.value) == ("(ROOT (S (NP she) (VP eats (NP fish))))", same(math.log(0.72)))


@pytest.mark.parametrize("strategy", ["exhaustive", "topk:1"])
@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("text", ["1 S S", "1 S", "1 S A B;1 A a;1 B B"])
def test_a_grammar_that_derives_no_words(text, semiring, strategy):
    parser = Parser(grammar(text), semiring=semiring, strategy=strategy)
    for parse in parser.parse_all(["a", "a a"]):
        assert parse.value == parser.semiring.zero
        assert parse.reason


def test_any_python_semiring_is_interpreted():
    exact = Semiring("exact", Fraction(0), Fraction(1), add, mul, lift=lambda w: Fraction(w).limit_denominator(99))
    parser = Parser(grammar("1 S S S;2 S a"), semiring=exact)
    assert (parser.solver.backend, parser.parse("a a a").value) == ("interpreter", Fraction(16, 243))


def test_each_failure_costs_its_own_sentence():
    parser = Parser(grammar("1 S a S;1 S a"), max_length=3)
    good, unknown, long, empty = parser.parse_all(["a a", "a b", "a a a a", ""])
    assert (good.reason, str(good.tree)) == (None, "(S a (S a))")
    assert (unknown.reason, unknown.refused, unknown.value) == ("unknown word 'b'", False, -math.inf)
    assert (long.refused, long.tree) == (True, None)
    assert "empty sentence" in empty.reason
    with pytest.raises(LimitError, match="4 tokens"):
        parser.chart("a a a a")


def test_a_chart_past_the_budget_is_refused(monkeypatch):
    monkeypatch.setenv("DEDUCTIVE_CHART_GIB", "0.0001")
    parses = list(Parser(grammar("1 S a S;1 S a")).parse_all(["a"] * 300 + ["a " * 400]))
    assert [parse.refused for parse in parses] == [False] * 300 + [True]
    assert "DEDUCTIVE_CHART_GIB" in parses[-1].reason


def test_parse_all_is_lazy_and_leaves_no_threads():
    before = set(threading.enumerate())
    parses = Parser(ENGLISH).parse_all(itertools.cycle(["she eats noodles", "the dog chased the cat ."]), jobs=2)
    assert next(parses).tree.leaves() == ["she", "eats", "noodles"]
    parses.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_one_parser_serves_many_threads():
    parser, sentences = (
        Parser(ENGLISH, strategy="topk:5"),
        ["she eats noodles" + " with chopsticks" * k for k in range(24)],
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(parser.parse, sentences)) == list(map(parser.parse, sentences))


def test_bad_calls():
    with pytest.raises(OptionError, match="viterbi, inside"):
        Parser(ENGLISH, semiring="best")
    with pytest.raises(OptionError, match=r"Grammar\.read"):
        Parser("english.gr")
    with pytest.raises(InputError, match="many sentences"):
        list(Parser(ENGLISH).parse_all("she eats"))


@pytest.mark.parametrize(
    ("sentence", "fewest"),
    [
        ("the dog saw a man with a telescope .", 2),
        ("time flies like an arrow", 2),
        ("Mary thinks that the old dog does not bark", 1),
        ("The cat that chased a mouse sleeps and Bob laughs loudly .", 1),
        ("Did you see the book which I wrote ?", 1),
        ("Who is n't happy ?", 1),
    ],
)
def test_english(sentence, fewest):
    parser = Parser(ENGLISH, semiring="count")
    assert parser.parse(sentence).value >= fewest
    assert parser.parse(sentence.split()[::-1]).value == 0


@needs_shared
@pytest.mark.parametrize("name", ["small", "markov", "nary"])
def test_the_workload(name):
    workload = SHARED / "workload"
    rules = Grammar.read(workload / f"{name}.gr")
    for semiring, part in itertools.product(("viterbi", "inside"), ("usual", "long")):
        parses = list(Parser(rules, semiring=semiring).parse_all((workload / f"{part}.txt").read_text().splitlines()))
        expected = np.loadtxt(workload / "expected" / f"{name}.{part}.{semiring}")
        assert [parse.value for parse in parses] == pytest.approx(expected.tolist(), abs=1e-6)
        for parse in parses if semiring == "viterbi" else ():
            assert log_weight(rules, parse.tree) == same(parse.value)


def test_a_warm_start_does_not_import_numbas_compiler():
    parse = "from deductive import Grammar, Parser; Parser(Grammar.from_text('1 S a')).parse('a')"
    program = [sys.executable, "-c", f"import sys; {parse}; print('numba.np.arraymath' in sys.modules)"]
    subprocess.run(program, check=True, capture_output=True)
    assert subprocess.run(program, check=True, capture_output=True, text=True).stdout == "False\n"
