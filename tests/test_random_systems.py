"""Random systems, in each semiring and on each sound agenda, against the interpreter.

Each system is compiled, so there are few. DEDUCTIVE_TEST_SEEDS=FIRST:END tries others.
"""

import os
import random
import warnings

import pytest

from deductive import Position, Solver
from deductive.errors import DeductiveWarning, DivergenceError, RuleError
from tests.random_systems import Other, random_inputs, random_system
from tests.support import SEMIRINGS, check_proof, same

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("DEDUCTIVE_TEST_SEEDS", "0:6").split(":")))
SIZES = [{Position: 0, Other: 0}, {Position: 1, Other: 3}, *[{Position: 3, Other: 2}] * 3]


def useful_system(seed):
    """One that has a recursive rule and proves its goal, and whose sums converge; with inputs."""
    rng, plain = random.Random(seed), seed % 2 == 0
    while True:
        system = random_system(rng, plain)
        fixed = random_inputs(rng, system, {}, plain)
        problems = [random_inputs(rng, system, sizes, plain) for sizes in SIZES]
        recursive = any(p.relation is rule.head.relation for rule in system.rules for p in rule.premises)
        try:
            charts = list(Solver(system, fixed, semiring="inside", backend="interpreter").run_all(problems, jobs=1))
            if recursive and sum(chart.proved for chart in charts) >= 2:
                return system, fixed, problems
        except (RuleError, DivergenceError):
            continue


def compare(system, fixed, problems, semiring, **options):
    found, expected = (
        Solver(system, fixed, semiring=semiring, **own).run_all(problems, jobs=1)
        for own in (options, {"backend": "interpreter"})
    )
    for chart, reference in zip(found, expected, strict=True):
        assert chart.value == same(reference.value)
        every = {item: same(value) for item, value in reference.items().items()}
        if "strategy" not in options:
            assert chart.items() == every
        elif options["strategy"] == "bestfirst":
            assert chart.items() == {item: every[item] for item in chart.items()}
        if semiring == "viterbi" and chart.proved:
            check_proof(chart)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_agenda(seed):
    system, fixed, problems = useful_system(seed)
    for semiring in SEMIRINGS:
        compare(system, fixed, problems, semiring, backend="agenda")
    for semiring in ("viterbi", "boolean"):
        compare(system, fixed, problems, semiring, strategy="bestfirst")
    heavy = {name: {fields: 3.3 * weight for fields, weight in facts.items()} for name, facts in problems[-1].items()}
    heavy["given0"] = {fields: 1.1 * weight for fields, weight in heavy["given0"].items()}
    compare(system, fixed, [heavy], "viterbi", backend="agenda")


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_astar(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeductiveWarning)
        compare(*useful_system(seed), "viterbi", strategy="astar")


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_the_chosen_back_end(seed):
    compare(*useful_system(seed), ("viterbi", "inside")[seed // 4 % 2])
