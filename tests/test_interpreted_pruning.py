"""The interpreter's pruning where CKY written by hand does not reach: filters, coarse passes, and no order."""

import math

import pytest

from deductive import Parser, Position, Solver, Symbol, System, variables
from deductive.engine.dense.backend import Dense
from deductive.errors import OptionError
from deductive.strategies import CoarseToFine, Filter, Priority
from tests.support import ENGLISH, grammar, same

SENTENCE = "the old man saw a dog in the park with a telescope ."
A, B, i, j, n = variables("A B i j n")


def chain(strategy, semiring="inside"):
    """At time 1, the states a, b, c and d have the weights 0.4, 0.3, 0.2 and 0.1. Each leads on to one last state."""
    system = System("chain")
    first, length = system.input("first", Symbol), system.input("length", Position)
    state = system.item("state", label=Symbol, time=Position)
    state[A, 1] += first[A]
    state["last", i + 1] += state[A, i]
    system.goal += state[A, n] * length[n]
    system.cell(state[A, i])
    inputs = {"first": {"a": 0.4, "b": 0.3, "c": 0.2, "d": 0.1}}
    return Solver(system, inputs, semiring=semiring, strategy=strategy, backend="interpreter").run(length=2), state


@pytest.mark.parametrize(
    ("strategy", "total", "dropped"),
    [
        (Filter(lambda rank: rank % 2 == 1), 0.4, "ac"),
        (Filter(lambda score, best: score - best > math.log(0.4)), 0.9, "d"),
        (Filter(lambda label: label > 0, label={"a": -1, "b": 1}), 0.6, "a"),
        (Filter(lambda label: label[1] > 0, label=lambda name: (0, name == "c")), 0.2, "abd"),
        (Filter(lambda time, size: time == size, retry=False), 0, "abcd"),
        (Filter(lambda time, size: time == size), 1, ""),
    ],
)
def test_a_filter(strategy, total, dropped):
    chart, state = chain(strategy)
    assert (math.exp(chart.value), chart.pruned, chart.exact) == (same(float(total)), len(dropped), not dropped)
    assert sorted(label for (label,) in chart.dropped(state).labels) == list(dropped)
    assert chart.posterior().pruned == len(dropped)


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (Filter(lambda width: width), "names width, which is no field"),
        (Filter(lambda label: label), "label=a dict or a function"),
        (Priority(lambda score: score), "use the agenda"),
    ],
)
def test_what_it_refuses(strategy, message):
    with pytest.raises(OptionError, match=message):
        chain(strategy, "viterbi")


@pytest.mark.parametrize("semiring", ["inside", "entropy"])
def test_coarse_to_fine_drops_whole_classes_and_makes_no_dense_pass(semiring, monkeypatch):
    monkeypatch.setattr(Dense, "__init__", lambda *_: pytest.fail("the coarse pass was compiled"))
    classes = {"a": "likely", "b": "likely", "c": "rare", "d": "rare", "last": "last"}
    chart, state = chain(CoarseToFine(0.4, projection={Symbol: classes}), semiring)
    assert {item.fields[0] for item in chart.items(state)} == {"a", "b", "last"}
    assert chart.pruned == 1


def test_without_an_order_an_item_that_comes_after_its_cell_was_pruned_is_kept():
    system = System("walk")
    edge = system.input("edge", Symbol, Position, Symbol, Position)
    at = system.item("at", Symbol, Position)
    at["a", 0] += 1
    at[B, j] += at[A, i] * edge[A, i, B, j]
    at[A, i] += 1e-9 * at[A, i + 1] * (A == "never")
    system.goal += at["a", 3]
    system.cell(at[A, i])
    edges = {("a", 0, "a", 1): 0.5, ("a", 0, "b", 1): 0.1, ("a", 1, "a", 2): 1, ("a", 2, "c", 1): 0.1}
    edges |= {("c", 1, "a", 2): 1, ("a", 2, "a", 3): 1}
    solver = Solver(system, semiring="inside", strategy="topk:1", backend="interpreter")
    chart = solver.run(edge=edges)
    assert (chart.value, chart.dropped(at).labels) == (same(math.log(0.5 / 0.9)), [("b",)])


@pytest.mark.parametrize("strategy", ["topk:2", "beam:0.05", "topk:1,retry=no"])
def test_a_grammars_estimate_ranks_as_on_the_dense_back_end(strategy):
    found, expected = (
        Parser(ENGLISH, strategy=strategy, backend=backend).chart(SENTENCE).items
        for backend in ("interpreter", "dense")
    )
    assert (found.value, found.pruned) == (same(expected.value), expected.pruned)
    assert set(map(repr, found.items())) == set(map(repr, expected.items()))
    assert found.pruned > 0


def test_k_best_lists_only_the_parses_that_survive():
    rules = grammar("5 S A c;3 S B c;2 S C c;1 A a;1 B a;1 C a")
    parses = Parser(rules, strategy="topk:2", backend="interpreter").kbest("a c", 5)
    assert [str(parse.tree) for parse in parses] == ["(S (A a) c)", "(S (B a) c)"]
