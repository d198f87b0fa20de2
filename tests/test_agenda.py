"""The agenda back end on the traps of weighted deduction, at its limits, and beside the dense one."""

import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

from deductive import (
    Constructor,
    Labels,
    LogWeights,
    Number,
    Parser,
    Position,
    Semiring,
    Solver,
    Symbol,
    System,
    computed,
    needed,
    variables,
)
from deductive.errors import DeductiveWarning, DivergenceError, LimitError, OptionError, RuleError
from deductive.strategies import AStar, Filter, Priority
from examples import shortest_paths
from examples.custom_semiring import expectation
from tests.brute_force import all_trees, random_grammar
from tests.support import ENGLISH, SEMIRINGS, grammar, same

A, B, i, j, k, x = variables("A B i j k x")
TROPICAL = Semiring("tropical", math.inf, 0.0, min, operator.add, idempotent=True, selective=True, commutative=True)
REAL = Semiring("real", 0.0, 1.0, operator.add, operator.mul)


def route(roads, origin=0, destination=1, **options):
    return Solver(shortest_paths.routes, {"road": roads}, **options).run(origin=origin, destination=destination)


@pytest.mark.parametrize(
    ("text", "sentence", "semiring", "expected"),
    [
        ("1 S S; 1 S a", "a", "inside", 0.0),
        ("1 S S; 1 S a", "a", "count", math.inf),
        ("6 S S S; 4 S", "", "inside", math.log(2 / 3)),
        ("1 S A A A; 1 A a; 1 A", "a", "count", 3),
        ("1 S A A A; 1 A a; 1 A", "a", "inside", math.log(3 / 8)),
        ("1 S A A; 1 A B; 1 A C; 2 A x; 1 B; 1 C", "", "inside", math.log(1 / 4)),
        ("9999 S S; 1 S a", "a", "inside", 0.0),
        ("1 S S S; 1 S a", "a " * 40, "count", 680425371729975800390),
    ],
)
def test_sums(text, sentence, semiring, expected):
    assert Parser(grammar(text), semiring=semiring, backend="agenda").parse(sentence).value == same(expected)


def test_a_system_on_the_edge_of_diverging():
    assert abs(Parser(grammar("1 S S S; 1 S"), semiring="inside", backend="agenda").parse("").value) < 1e-6


@pytest.mark.parametrize("size", [3, 3000])
@pytest.mark.parametrize(("semiring", "weight"), [("inside", 1), ("inside", 1.01), ("viterbi", 1.01)])
def test_a_cycle_that_diverges_is_named(size, semiring, weight):
    ring = {(city, (city + 1) % size): 1 for city in range(size)} | {(0, 1): weight}
    with pytest.raises(DivergenceError, match=r"reach\[0\]"):
        route(ring, semiring=semiring)


def test_a_large_random_walk_equals_linear_algebra():
    steps = np.random.default_rng(0).random((1200, 1200)) ** 400
    steps[steps < 0.01] = 0
    steps *= 0.98 / (steps.sum(axis=1, keepdims=True) + 1e-9)
    visits = np.linalg.inv(np.eye(len(steps)) - steps)[0]
    assert route(steps, 0, int(visits[1:].argmax()) + 1, semiring="inside").value == same(math.log(visits[1:].max()))


def test_negative_costs_and_a_cycle_of_weight_one():
    costs = {(0, 2): 5, (2, 3): -4, (3, 2): 4, (3, 1): 1, (0, 1): 3}
    chart = route(LogWeights({road: -cost for road, cost in costs.items()}))
    assert (chart.value, shortest_paths.path(chart)) == (-2, [0, 2, 3, 1])
    chart = route(costs, semiring=TROPICAL)
    assert (chart.value, shortest_paths.path(chart)) == (2, [0, 2, 3, 1])


def test_bestfirst_in_a_users_semiring():
    costs = {(0, 2): 1, (2, 1): 0, (0, 1): 3, (0, 3): 9, (3, 4): 1}
    chart = route(costs, semiring=TROPICAL, strategy="bestfirst")
    assert (chart.value, shortest_paths.path(chart), chart.work) == (1, [0, 2, 1], (5, 4))
    with pytest.raises(OptionError, match=r"road\[0, 1\] has the weight -3"):
        route({(0, 1): -3}, semiring=TROPICAL, strategy="bestfirst")


@pytest.mark.parametrize("strategy", ["bestfirst", "astar", Priority(lambda score: score)])
@pytest.mark.parametrize("semiring", ["inside", "count", REAL])
def test_stopping_early_needs_a_selective_semiring(strategy, semiring):
    with pytest.raises(OptionError, match="needs them all"):
        Parser(ENGLISH, semiring=semiring, strategy=strategy)


def test_weights_above_one():
    heavy = grammar("0.5 S a; 4 S A; 0.25 A a", raw_weights=True)
    for strategy in ("bestfirst", AStar(lambda start: 0.0)):
        with pytest.raises(OptionError, match=r"unary\['S', 'A'\] has the weight 4"):
            Parser(heavy, strategy=strategy)
    for options in ({"strategy": "astar"}, {"backend": "agenda"}):
        assert Parser(heavy, **options).parse("a").value == same(0.0)
    with pytest.raises(OptionError, match=r"origin\[0\] has the weight 2"):
        route({(0, 1): 1}, origin={0: 2}, strategy="bestfirst")


def test_an_inconsistent_estimate_reopens_items():
    trap = grammar("0.25 S A; 0.25 A a; 1 A B; 0.5 B a", raw_weights=True)
    strategy = AStar(lambda label: label, label={"A": 0, "B": math.log(1 / 4), "S": 0})
    parse = Parser(trap, strategy=strategy).parse("a")
    assert (parse.value, str(parse.tree)) == (same(math.log(1 / 8)), "(S (A (B a)))")


@pytest.mark.parametrize("seed", range(12))
def test_astar_with_any_projection(seed):
    rng = random.Random(seed)
    own, sentences = random_grammar(rng, cyclic=True), [rng.choices("ab", k=length) for length in (0, 1, 4, 4, 9)]
    expected = [same(parse.value) for parse in Parser(own).parse_all(sentences)]
    for strategy in ("astar", AStar(projection={Symbol: lambda label: len(str(label)) % 2})):
        assert [parse.value for parse in Parser(own, strategy=strategy).parse_all(sentences)] == expected


def test_astar_pops_less_than_bestfirst():
    sentence = "the old man saw a dog in the park with a telescope ."
    best_first, astar = (Parser(ENGLISH, strategy=name).chart(sentence).statistics() for name in ("bestfirst", "astar"))
    assert astar.popped < best_first.popped / 2 < best_first.pushed
    assert astar.estimated > 0 == best_first.estimated


@pytest.mark.parametrize("strategy", ["bestfirst", "astar"])
def test_ties_go_as_on_the_dense_back_end(strategy):
    ambiguous = grammar("1 S S S; 1 S A; 1 S B; 1 A a; 1 B a")
    assert Parser(ambiguous, strategy=strategy).parse("a a a a").tree == Parser(ambiguous).parse("a a a a").tree


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("strategy", ["topk:2", "beam:0.3,merit=inside,retry=no", "topk:1,merit=inside"])
def test_pruning_keeps_what_the_dense_back_end_keeps(strategy, semiring):
    pruned = 0
    for seed in range(6):
        rng = random.Random(seed)
        own, tokens = random_grammar(rng, cyclic=True), rng.choices("ab", k=7)
        dense, agenda = (
            Parser(own, semiring=semiring, strategy=strategy, backend=backend).chart(tokens).items
            for backend in ("dense", "agenda")
        )
        assert (agenda.value, agenda.pruned) == (same(dense.value), dense.pruned)
        assert set(map(repr, agenda.items())) == set(map(repr, dense.items()))
        pruned += agenda.pruned
    assert pruned > 50


def test_a_filter_can_be_top_k():
    sentence = "the old man saw a dog in the park with a telescope ."
    own, built_in = (
        Parser(ENGLISH, strategy=s).chart(sentence).items for s in (Filter(lambda rank: rank < 2), "topk:2")
    )
    assert (own.value, own.pruned) == (same(built_in.value), built_in.pruned)
    nothing = Filter(lambda start, end, size: end - start == size, retry=False)
    assert "pruning" in Parser(ENGLISH, strategy=nothing).parse(sentence).reason


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (lambda: Priority(lambda width: width), "no type of item has the fields width"),
        (lambda: Priority(lambda label: label), "label=a dict or a function"),
        (lambda: Priority(lambda start: start, label={}), "no such parameter"),
        (lambda: Priority(lambda start: Fraction(start)), "numba cannot compile"),
        (lambda: Priority(lambda start: 1 / start), "raised an error"),
        (lambda: AStar(projection={Labels("Nothing"): str}), "no sort of labels"),
    ],
)
def test_faulty_strategies(strategy, message):
    with pytest.raises(OptionError, match=message):
        Parser(ENGLISH, strategy=strategy()).parse("the dog saw a man .")


@pytest.mark.parametrize("backend", ["dense", "agenda"])
def test_a_compiled_semiring_of_pairs(backend):
    for seed in range(8):
        rng = random.Random(seed)
        own, sentences = random_grammar(rng, cyclic=False), [rng.choices("ab", k=length) for length in (0, 1, 3, 3, 4)]
        parser = Parser(own, semiring=expectation, backend=backend)
        for tokens, parse in zip(sentences, parser.parse_all(sentences), strict=True):
            logs = [log for _, log in all_trees(own, tokens)]
            assert parse.value == pytest.approx((sum(map(math.exp, logs)), sum(-log * math.exp(log) for log in logs)))
        own, tokens = random_grammar(rng, cyclic=True), rng.choices("ab", k=6)
        found, expected = (Parser(own, semiring=expectation, backend=b).chart(tokens) for b in (backend, "interpreter"))
        assert {(e.start, e.end, e.label): e.value for e in found.entries()} == {
            (e.start, e.end, e.label): pytest.approx(e.value, rel=1e-9, abs=0) for e in expected.entries()
        }


def test_which_semirings_compile():
    pairs = Semiring("pairs", (0, 0), (1, 0), expectation.plus, expectation.times)
    boxed = Semiring("boxed", 0.0, 1.0, lambda a, b: float(Fraction(a) + Fraction(b)), operator.mul)
    backends = [Parser(ENGLISH, semiring=semiring).backend for semiring in (expectation, REAL, TROPICAL, pairs, boxed)]
    assert backends == ["dense", "agenda", "agenda", "interpreter", "interpreter"]


def test_any_semiring_runs_on_the_agenda_in_the_order_written():
    words = Semiring(
        "words",
        frozenset(),
        frozenset({""}),
        frozenset.union,
        lambda a, b: frozenset(map("".join, itertools.product(a, b))),
        idempotent=True,
    )
    roads = {(0, 2): frozenset("a"), (2, 1): frozenset("bc"), (0, 1): frozenset("d")}
    assert route(roads, semiring=words, backend="agenda").value == {"ab", "ac", "d"}


def counting():
    system = System("counting")
    successor = Constructor("s", Symbol, result=Symbol)
    numeral, doubled = system.item("numeral", Symbol, Number), system.item("doubled", Number)
    until, seed = system.input("until", Number), system.input("seed", Number)
    numeral["zero", 0] += 1
    numeral[successor(A), x + 1] += numeral[A, x] * until[j] * (x != j)
    doubled[x] += seed[x]
    doubled[2 * x] += doubled[x]
    system.goal += numeral[A, x] * until[x]
    return system, numeral


@pytest.mark.parametrize("backend", ["agenda", "interpreter"])
def test_items_without_end(backend):
    system, numeral = counting()
    term, _ = Solver(system, {"until": 3000, "seed": ()}, backend=backend).run().proof().uses(numeral)[0]
    assert str(term) == "s(" * 3000 + "zero" + ")" * 3000
    with pytest.raises(LimitError, match=r"more than 5,000 items.*max_items"):
        Solver(system, {"until": -1, "seed": ()}, backend=backend, max_items=5000).run()
    with pytest.raises(LimitError, match="a number in doubled"):
        Solver(system, {"until": 1, "seed": 1}, backend=backend).run()


def test_a_search_that_outgrows_its_first_memory():
    chart = Solver(counting()[0], {"until": 300_000, "seed": ()}, semiring="count").run()
    assert (chart.value, chart.work.popped) == (1, 300_002)


def test_a_sentence_with_too_many_items_is_refused():
    parses = Parser(ENGLISH, strategy="bestfirst", max_items=60).parse_all(
        ["the dog saw a man with a telescope .", "the"]
    )
    assert [parse.refused for parse in parses] == [True, False]


def test_faulty_terms_and_functions():
    system = System("faulty")
    given, item = system.input("given", Position), system.item("item", Position)
    one, other = computed(lambda a: 6 // a), computed(lambda a: a)
    with pytest.raises(RuleError, match="written alike"):
        item[one(i)] += given[i] * given[other(i)]
    with pytest.raises(RuleError, match="the variable j is unbound"):
        item[j] += given[one(j)]
    with pytest.raises(RuleError, match="mixed sorts"):
        item[Constructor("f", Number, result=Symbol)(i)] += given[i]
    with pytest.raises(RuleError, match="needed takes an item"):
        needed(given[i])
    item[one(i)] += given[i]
    system.goal += item[i]
    assert set(Solver(system).run(given={2, 6}).items(item)) == {item[3].ground({}), item[1].ground({})}
    with pytest.raises(RuleError, match=r"lambda\(0\) raised an error"):
        Solver(system).run(given=0)
    with pytest.warns(DeductiveWarning, match="astar is bestfirst here"):
        assert Solver(system, strategy="astar").run(given={2, 6}).proved


def test_a_growing_chart_equals_a_whole_one():
    system = System("growing")
    mark, reach = system.input("mark", Position), system.item("reach", Position)
    reach[i] += mark[i]
    reach[i + 1] += 0.5 * reach[i] * system.positions()[i]
    system.goal += reach[i] * mark[i]
    solver, marks = Solver(system, semiring="inside", backend="interpreter"), {}
    growing = solver.start()
    for position in (2, 7, 0, 5):
        growing.add(mark={position: 0.25})
        marks[position] = 0.25
        whole = solver.run(mark=marks)
        assert growing.value == same(whole.value)
        assert growing.items(reach) == {item: same(value) for item, value in whole.items(reach).items()}


def test_a_semiring_that_does_not_select_by_size():
    nearest = Semiring(
        "nearest",
        math.inf,
        0.0,
        lambda a, b: a if abs(a) <= abs(b) else b,
        lambda a, b: a if abs(a) > abs(b) else b,
        selective=True,
    )
    roads = {(0, 1): -5, (0, 2): 3, (2, 1): -2}
    assert route(roads, semiring=nearest).value == 3
    with pytest.raises(OptionError, match="does not select by the size"):
        route(roads, semiring=nearest, strategy="bestfirst")


def test_a_filter_with_low_weights_does_not_delay_the_best_proof():
    system = System("hinted")
    good, bad = (system.input(name, Position) for name in ("good", "bad"))
    hint, wanted, found = (system.item(name, Position) for name in ("hint", "wanted", "found"))
    hint[i] += 1e-9 * good[i]
    wanted[i] += hint[i]
    found[i] += good[i] * needed(wanted[i]) + bad[i]
    system.goal += found[i]
    assert Solver(system, strategy="bestfirst").run(good={0: 0.9}, bad={1: 0.1}).value == same(math.log(0.9))


def test_a_functions_name_does_not_become_code():
    def shift(position):
        return position + 1

    shift.__name__ = "x\nraise SystemExit"
    system, later = System("named"), computed(shift)
    mark, seen = system.input("mark", Position), system.item("seen", Position)
    seen[i] += mark[i] * mark[later(i)]
    system.goal += seen[i]
    assert Solver(system, strategy="astar").run(mark={0: 0.9, 2: 0.5, 3: 0.5}).value == same(math.log(0.25))


@pytest.mark.parametrize("backend", ["agenda", "interpreter"])
def test_a_computed_function_is_the_same_on_each_back_end(backend):
    step = 1
    system, odd = System("stepping"), computed(lambda number: number % 2 == 1)
    given, seen = system.input("given", Number), system.item("seen", Number)
    seen[computed(lambda number: number * 1000003 % (2**55 - 55) + step)(x)] += odd(x + 1) * given[x]
    system.goal += seen[x]
    for step in (0, 100):
        chart = Solver(system, {"given": {2**50, 3}}, backend=backend).run()
        assert [item.fields for item in chart.items(seen)] == [(3377699720528862 + step,)]


def test_a_projection_takes_every_label_for_a_string():
    assert (
        Parser(ENGLISH, strategy=AStar(projection={Symbol: lambda label: label[0]})).parse("the dog saw a man .").tree
    )


@pytest.mark.parametrize("backend", ["dense", "agenda"])
def test_an_unreachable_label_does_not_crowd_out_a_useful_one(backend):
    parser = Parser(grammar("1 S b B; 1 S a; 1 B a a; 1 A S S"), strategy="topk:1,retry=no", backend=backend)
    assert parser.parse("b a a").value == same(math.log(0.5))


@pytest.mark.parametrize("options", [{"strategy": "astar"}, {"semiring": "inside", "backend": "agenda"}])
def test_an_answer_depends_on_neither_its_batch_nor_the_threads(options):
    rng = random.Random(1)
    parser = Parser(random_grammar(rng, cyclic=True), **options)
    sentences = [rng.choices("ab", k=rng.choice([1, 5, 9, 30])) for _ in range(60)]
    assert list(parser.parse_all(sentences, jobs=3)) == [parser.parse(tokens) for tokens in sentences]


def test_a_rule_is_not_folded_into_a_piece_that_knows_only_a_sum():
    system = System("sums")
    pair, mark = system.input("pair", Position, Position), system.input("mark", Position)
    system.goal += pair[j, i + k] * pair[j, j] * mark[k]
    chart = Solver(system, semiring="count", backend="agenda").run(pair={(1, 1), (1, 3)}, mark={0, 2})
    assert chart.value == 3
