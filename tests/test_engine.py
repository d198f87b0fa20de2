"""Systems that are no grammar, each using other parts of the planner, against the interpreter."""

import itertools
import math
import operator
import random

import numpy as np
import pytest

from deductive import Facts, Labels, LogWeights, Position, Positions, Semiring, Solver, Symbol, System, variables
from deductive.engine.plan.plan import make_plan
from deductive.errors import DivergenceError, InputError, OptionError
from tests.support import SEMIRINGS, check_proof, same

A, B, C, D, w, h, i, j, k, m, n = variables("A B C D w h i j k m n")


def automaton():
    """Silent moves go round through two item types."""
    system = System("automaton")
    silent, back = system.input("silent", Symbol, Symbol), system.input("back", Symbol, Symbol)
    step = system.input("step", Symbol, Symbol, Symbol)
    word, length = system.input("word", Symbol, Position), system.input("length", Position)
    at, aside = system.item("at", Symbol, Position), system.item("aside", Position, Symbol)
    at["x", 0] += 1
    at[B, i + 1] += at[A, i] * step[A, w, B] * word[w, i]
    aside[i, B] += 0.5 * at[A, i] * silent[A, B]
    at[B, i] += aside[i, A] * back[A, B] * (A != B)
    system.goal += at[A, n] * length[n]
    return system


def ternary():
    """Folded into a temporary, with a fixed item among the premises."""
    system = System("ternary")
    rule, seed = system.input("rule", Symbol, Symbol, Symbol, Symbol), system.input("seed", Symbol)
    word = system.input("word", Symbol, Position, Position)
    span, bonus = system.item("span", Symbol, Position, Position), system.item("bonus", Symbol)
    bonus[A] += seed[A] + seed[A] * seed[B]
    span[A, i, j] += word[A, i, j] * (i < j)
    span[A, h, k] += span[B, h, i] * bonus[A] * span[D, j, k] * rule[A, B, C, D] * span[C, i, j]
    system.goal += span[A, 0, j]
    return system


def heads():
    """Three positions, and labels that only a problem knows."""
    system = System("heads")
    word, arc = system.input("word", Symbol, Position), system.input("arc", Position, Position)
    span = system.item("span", Position, Position, Position)
    span[i, i + 1, i] += word[A, i]
    span[i, k, h] += span[i, j, h] * span[j, k, m] * arc[h, m]
    span[i, k, h] += span[i, j, m] * span[j, k, h] * arc[h, m] * word[A, h] * word[A, m]
    system.goal += span[0, j, h] * (j != h + 1)
    return system


def arithmetic():
    """Multiples, equations, a backward order, and rows written from an offset."""
    system = System("arithmetic")
    mark, link = system.input("mark", Position), system.input("link", Position, Position)
    down, grid = system.item("down", Position), system.item("grid", Position, Position)
    down[i] += mark[i]
    down[i] += down[2 * i + 1] * mark[j] * (j == i + 1)
    grid[i, j] += down[i] * link[i, j]
    grid[i, j + 2] += 0.25 * grid[i, j] * mark[j - 1] * (i >= 3)
    system.goal += grid[i, j] * link[j, j] * (2 * i <= 3 * j)
    return system


def offset_writes():
    """A row written from its second lane on, whose closure must not run into the next row."""
    system = System("offset_writes")
    table, mark = system.input("table", Symbol, Symbol), system.input("mark", Position)
    pair = system.item("pair", Symbol, Symbol, Position)
    pair[A, B, i + 1] += table[A, B] * mark[i]
    pair[A, A, i] += 0.3 * pair[A, B, i] * table[B, A]
    system.goal += pair[A, B, i]
    return system


def random_facts(rng, relation, size):
    domains = [range(size + 1) if sort == Position else "xyz" for sort in relation.sorts]
    return {fields: rng.uniform(0.1, 0.5) for fields in itertools.product(*domains) if rng.random() < 0.6}


def random_inputs(rng, system, size, with_positions):
    inputs = (relation for relation in system.relations.values() if relation.is_input)
    return {r.name: random_facts(rng, r, size) for r in inputs if bool(r.position_fields) == with_positions}


@pytest.mark.parametrize(
    ("make", "size", "semiring"),
    [
        *((automaton, 9, semiring) for semiring in SEMIRINGS),
        (offset_writes, 7, "inside"),
        *((make, size, s) for make, size in [(ternary, 5), (heads, 5), (arithmetic, 19)] for s in SEMIRINGS[:2]),
    ],
)
def test_kernels_equal_the_interpreter(make, size, semiring):
    system, rng, proved = make(), random.Random(0), 0
    for _ in range(6):
        fixed = random_inputs(rng, system, 0, with_positions=False)
        problems = [random_inputs(rng, system, n, with_positions=True) for n in (0, 1, 3, size, size, size)]
        dense, reference = (
            Solver(system, fixed, semiring=semiring, backend=backend).run_all(problems)
            for backend in ("dense", "interpreter")
        )
        for chart, expected in zip(dense, reference, strict=True):
            assert chart.value == same(expected.value)
            assert chart.items() == {item: same(value) for item, value in expected.items().items()}
            proved += chart.proved
            if semiring == "viterbi" and chart.proved:
                check_proof(chart)
                check_proof(expected)
    assert proved >= 12


def test_a_cyclic_automaton_against_linear_algebra_and_its_paths():
    rng = np.random.default_rng(0)
    silent, back, step = rng.random((3, 3)) / 2, rng.random((3, 3)) / 2, rng.random((3, 3, 3))
    inputs, tokens = {"silent": silent, "back": back, "step": step}, "yzzx"
    loop = 0.5 * silent[:, :, None] * (back * (1 - np.eye(3)))
    total = np.eye(3)[0] @ np.linalg.inv(np.eye(3) - loop.sum(axis=1))
    best_loop = np.maximum(np.eye(3), loop.max(axis=1))
    best_loop = (best_loop[:, :, None] * best_loop).max(axis=1)
    for token in map("xyz".index, tokens):
        total = total @ step[:, token] @ np.linalg.inv(np.eye(3) - loop.sum(axis=1))
    best = max(
        best_loop[0, path[0]]
        * math.prod(
            step[path[2 * t], "xyz".index(token), path[2 * t + 1]] * best_loop[path[2 * t + 1], path[2 * t + 2]]
            for t, token in enumerate(tokens)
        )
        for path in itertools.product(range(3), repeat=9)
    )
    values = [
        Solver(automaton(), inputs, semiring=semiring, labels={Symbol: "xyz"}).run(word=tokens, length=4).value
        for semiring in SEMIRINGS
    ]
    assert values == [same(math.log(best)), same(math.log(total.sum())), math.inf, True]


def test_three_children_take_cubic_time():
    plan = make_plan(ternary().freeze())
    assert max(len(step.position_sorts) for step in plan.steps) == 3
    assert all(nest.vectorized for step, nest in zip(plan.steps, plan.nests, strict=True) if step.head.positions)


def spans(with_empty_spans=False):
    system = System("spans")
    word, length = system.input("word", Symbol, Position, Position), system.input("length", Position)
    span = system.item("span", Symbol, Position, Position)
    span[A, i, j] += word[A, i, j]
    span["x", i, k] += 0.5 * span[B, i, j] * span[C, j, k]
    system.goal += span[A, 0, n] * length[n]
    system.cell(span[A, i, j])
    if with_empty_spans:
        span["x", i, i] += 0.25 * system.input("gap", Position)[i]
    return system, span


def test_a_system_without_an_order_runs_on_the_agenda():
    system, _ = spans(with_empty_spans=True)
    solver = Solver(system, semiring="inside")
    assert (solver.backend, solver.reason) == (
        "agenda",
        "no sum of positions puts each item of span after its premises",
    )
    assert solver.run(word="", length=0, gap=0).value == same(math.log(1 - math.sqrt(0.5)))
    with pytest.raises(OptionError, match="no sum of positions"):
        Solver(system, backend="dense")


def test_facts_that_break_the_planned_order_still_get_the_right_answer():
    solver = Solver(spans()[0])
    backward = {("y", 0, 2): 0.5, ("y", 2, 1): 0.5, ("y", 1, 3): 0.5}
    values = [chart.value for chart in solver.run_all({"word": word, "length": 3} for word in (backward, "yyy"))]
    assert values == [same(5 * math.log(0.5)), same(2 * math.log(0.5))]


@pytest.mark.parametrize("backend", ["dense", "agenda", "interpreter"])
def test_a_mask_and_weighted_alternatives(backend):
    system, span = spans()
    solver, word = Solver(system, backend=backend), ["y", {"y": 0.5, "z": 0.25}, "y"]
    assert solver.run(word=word, length=3).value == same(math.log(1 / 8))
    allowed = [span["y", 0, 1], span["z", 1, 2], span["y", 2, 3], span["x", 0, 2], span["x", 0, 3]]
    chart = solver.run([*allowed, span["unheard of", 0, 1], span["x", 2, 9]], word=word, length=3)
    assert chart.value == same(math.log(1 / 16))
    assert set(chart.items(span)) == {atom.ground({}) for atom in allowed}


def test_a_system_without_positions():
    graph = System("paths")
    edge, reach = graph.input("edge", Symbol, Symbol), graph.item("reach", Symbol)
    reach["a"] += 1
    reach[B] += reach[A] * edge[A, B]
    graph.goal += reach["c"]
    edges = {("a", "b"): 0.5, ("b", "a"): 0.5, ("b", "c"): 0.5}
    assert Solver(graph, {"edge": edges}).run().proof().uses(edge) == [("a", "b"), ("b", "c")]
    with pytest.raises(DivergenceError, match=r"reach\['a'\]"):
        Solver(graph, {"edge": set(edges)}, semiring="inside").run()


def test_premises_multiply_in_the_order_written():
    def concatenate(left, right):
        return frozenset(a + b for a in left for b in right)

    strings = Semiring("strings", frozenset(), frozenset({""}), frozenset.union, concatenate, idempotent=True)
    system = System("reverse")
    letter, text = system.input("letter", Position), system.item("text", Position)
    text[0] += 1
    text[i + 1] += letter[i + 1] * text[i]
    system.goal += text[3]
    letters = {1: frozenset("a"), 2: frozenset("bB"), 3: frozenset("c")}
    assert Solver(system, semiring=strings).run(letter=letters).value == {"cba", "cBa"}


def test_users_text_does_not_become_code():
    system = System('x"""\nraise SystemExit\n')
    level, größe, size0 = variables("level größe size0")
    where = system.item("where", Labels("a\nb"), Position)
    where["'\nraise SystemExit #", 2] += 1
    where[größe, level - 1] += 0.5 * where[größe, level]
    system.goal += where[größe, size0] * (size0 < 1)
    solver = Solver(system)
    assert "\nraise" not in solver.source
    assert solver.run().value == same(math.log(0.25))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"word": "x"}, "needs the input length"),
        ({"word": "x", "length": 1, "lenght": 1}, "lenght is no input"),
        ({"word": {("x", 0): 1}, "length": 1}, "needs 3 fields"),
        ({"word": {("x", 0, 1.5): 1}, "length": 1}, "no integer"),
        ({"word": [["x"]], "length": 1}, "hashable"),
        ({"word": "x", "length": -1}, "start at 0"),
        ({"word": {("x", 0, 1): -2}, "length": 1}, "LogWeights"),
        ({"word": LogWeights({("x", 0, 1): math.nan}), "length": 1}, "nan"),
        ({"word": {("x", 0, 1): "heavy"}, "length": 1}, "no number"),
        ({"word": np.ones((2, 2)), "length": 1}, "3 axes"),
        ({"word": Facts(np.array([[7, 0, 1]]), np.ones(1)), "length": 1}, "beyond"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(InputError, match=message):
        Solver(spans()[0]).run(**inputs)


def test_indices_and_names_of_one_sort_do_not_mix():
    tables = {"silent": np.eye(2), "back": np.eye(2), "step": np.ones((2, 2, 2))}
    with pytest.raises(InputError, match=r"also 'x'.*labels=\{Symbol"):
        Solver(automaton(), tables)
    with pytest.raises(InputError, match="'Symbol'"):
        Solver(automaton(), tables, labels={"Symbol": "xy"})
    with pytest.raises(InputError, match="also 'x'"):
        Solver(spans()[0]).run(word=np.ones((2, 2, 2)), length=1)


def test_the_forms_of_an_input_agree():
    system, _ = spans()
    solver = Solver(system, labels={Symbol: "xy"})
    dense = np.zeros((2, 3, 3))
    dense[1, 0, 1] = dense[0, 1, 2] = 1
    rows = [(1, 0, 1), (0, 1, 2)]
    logs = LogWeights(np.where(dense, 0, -math.inf).tolist())
    for word in ("yx", np.array(["y", "x"]), {("y", 0, 1), ("x", 1, 2)}, dense, logs, Facts(rows, [1, 1])):
        assert solver.run(word=word, length=2).proof().uses(system.relations["word"]) == [("y", 0, 1), ("x", 1, 2)]


def test_spans_over_two_strings_have_an_order():
    Other, system = Positions("Other"), System("inversions")
    source, target = system.input("source", Symbol, Position, Position), system.input("target", Symbol, Other, Other)
    ends, pair = system.input("ends", Position, Other), system.item("pair", Position, Position, Other, Other)
    pair[i, j, h, m] += source[A, i, j] * target[B, h, m]
    pair[i, k, h, n] += pair[i, j, h, m] * pair[j, k, m, n] + pair[i, j, m, n] * pair[j, k, h, m]
    system.goal += pair[0, j, 0, m] * ends[j, m]
    chart = Solver(system, semiring="count", backend="dense").run(source="abcdef", target="uvwxyz", ends=(6, 6))
    assert chart.value == 42 * 2**5


def test_pruning_needs_a_cell():
    with pytest.raises(OptionError, match=r"cell\(…\) on the system heads"):
        Solver(heads(), strategy="topk:2")


def test_a_generator_may_reuse_its_dict_and_its_arrays():
    def problems():
        inputs = {"word": np.zeros((2, 2, 2)), "length": 1}
        for weight in (0.25, 0.5):
            inputs["word"][1, 0, 1] = weight
            yield inputs

    charts = Solver(spans()[0], labels={Symbol: "xy"}).run_all(problems())
    assert [chart.value for chart in charts] == [same(math.log(0.25)), same(math.log(0.5))]


def test_exact_and_array_values_in_the_interpreter():
    system, _ = spans(with_empty_spans=True)
    integers = Semiring("integers", 0, 1, operator.add, operator.mul, lift=lambda weight: 1)
    with pytest.raises(DivergenceError, match="only a star"):
        Solver(system, semiring=integers).run(word="", length=0, gap=0)
    arrays = Semiring("arrays", np.zeros(2), np.ones(2), np.add, np.multiply, lift=lambda w: np.array([w, 1]))
    assert Solver(spans()[0], semiring=arrays).run(word="yyy", length=3).value.tolist() == [0.5, 2]


def test_a_sum_that_is_measured_from_the_lane_has_room_for_its_ways():
    system = System("pairs")
    mark, seen = system.input("mark", Position), system.item("seen", Position)
    seen[i] += mark[i] * mark[j]
    system.goal += seen[i]
    assert make_plan(system.freeze()).nests[0].ragged
    assert Solver(system, semiring="count").run(mark=range(300)).value == 300**2
