import random
import re
from itertools import product

import pytest

from deductive import Labels, Position, Positions, Symbol, System, variables
from deductive.engine.plan.inequalities import implies
from deductive.errors import RuleError
from deductive.logic.linear import Linear


def declare(statement):
    system, other = System("test"), System("other")
    names = dict(zip(["A", "B", "w", "i", "j", "k"], variables("A B w i j k"), strict=True))
    names |= {
        "system": system,
        "span": system.item("span", Symbol, Position, Position),
        "unproved": system.item("unproved", Position),
        "word": system.input("word", Labels("Word"), Position),
        "target": system.input("target", Positions("Target")),
        "unary": system.input("unary", Symbol, Symbol),
        "foreign": other.input("foreign", Position),
    }
    exec(statement, names)
    return system


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("span[A, i, k] += span[A, i, j]", "k is unbound"),
        ("span[A, i, j] += span[B, i, j]", "A is unbound"),
        ("span[A, i, j] += span[A, 0, i + j]", "i is unbound"),
        ("span[A, i, j] += span[A, i, j] * (k < j)", "k is unbound"),
        ("span[A, i] += span[A, i, j]", "wrong arity"),
        ("span[A, i, j] += unary[A, B, A] * span[B, i, j]", "wrong arity"),
        ("span[w, i, i] += word[w, i]", "w is both a Symbol and a Word"),
        ("span[A, i, j] += span[A, i, j] * target[i]", "i is both a Position and a Target"),
        ("span[A + 1, i, j] += span[A, i, j]", "arithmetic on a Symbol"),
        ("span[A, 'x', j] += span[A, i, j]", "'x' in span[A, 'x', j] is no Position"),
        ("span[A, i, j] += unary[A, B] * span[B, i, j] * (A < B)", "only == and !="),
        ("span[A, i, j] += span[A, i, j] * (A == i)", "compares Position with Symbol"),
        ("word[w, i] += word[w, i + 1]", "word is an input"),
        ("span[A, i, i] += span[A, i, i] * foreign[i]", "another system"),
        ("span[A, i, j] += -1 * span[A, i, j]", "above zero"),
    ],
)
def test_a_faulty_rule_is_refused_where_it_is_declared_and_shown(rule, fault):
    with pytest.raises(RuleError, match=f"{re.escape(fault)}.*\n +{re.escape(rule)}$"):
        declare(rule)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("span[A, i, j] = span[A, j, i]", "not `=`"),
        ("system.goal = span[A, i, j]", "not `=`"),
        ("span[A, i, k] += span[A, i, j] * span[A, j, k] * (i < j < k)", "own factor"),
        ("span[A, i * j, j] += span[A, i, j]", "multiplied by integers"),
        ("system.goal += span", "lacks its fields"),
        ("system.goal += span[A, i, j] * i", "cannot be a premise"),
        ("system.item('span')", "already has"),
        ("system.item('other', int)", "no sort"),
        ("system.freeze()", "no goal"),
        ("system.goal += unproved[i]; system.freeze()", "no rule derives unproved"),
        ("unproved[i + 1] += unproved[i]; system.goal += unproved[i]; system.freeze()", "no base case"),
        ("system.cell(span[A, i, i])", "variable of its own"),
        ("system.cell(span[A, i, j], estimate=unary[A, B])", "B is unbound"),
        ("system.cell(span[A, i, j], estimate=word[w, i])", "needs a table"),
    ],
)
def test_other_mistakes(statement, fault):
    with pytest.raises(RuleError, match=re.escape(fault)):
        declare(statement)


def test_an_equation_binds_a_variable():
    (rule,) = declare("span[A, i, k] += span[A, i, j] * (k == 2 * j - i)").rules
    assert str(rule) == "span[A, i, k] += span[A, i, j] * (k == 2 * j - i)"


def test_a_system_prints_as_inference_rules():
    system = declare("span[A, i, j + 1] += 0.5 * span[A, i, j] * word['the', j] * (i < j); span['S', 0, 0] += 1")
    assert str(system).splitlines() == [
        "test",
        "",
        "  span[A, i, j]   word['the', j]",
        "  ──────────────────────────────  i < j, weight 0.5",
        "        span[A, i, j + 1]",
        "",
        "  ───────────────",
        "  span['S', 0, 0]",
    ]


def test_what_elimination_proves_is_true():
    rng, proved = random.Random(0), 0
    points = [dict(zip("xyz", point, strict=True)) for point in product(range(-4, 5), repeat=3)]
    for _ in range(150):
        *given, claim = (
            sum((Linear.of(name) * rng.randint(-2, 2) for name in "xyz"), Linear((), rng.randint(-2, 3)))
            for _ in range(6)
        )
        if implies(given, claim):
            proved += 1
            assert all(claim.evaluate(p) >= 0 for p in points if all(each.evaluate(p) >= 0 for each in given))
    assert proved > 20
