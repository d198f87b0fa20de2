"""k-best, samples, forests, counts and constraints for random systems, against plain enumeration."""

import os
import random
from collections import Counter

import numpy as np
import pytest

from deductive import Constraints, Solver
from tests.support import same
from tests.test_random_systems import useful_system

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("DEDUCTIVE_TEST_SEEDS", "0:2").split(":")))
NUDGE = 1e-6


def shape(proof):
    return tuple((depth, step.item, id(step.rule)) for depth, step in proof.walk())


def weight_of(proof):
    return sum(step.own_value for _, step in proof.walk())


@pytest.fixture(scope="module", params=SEEDS)
def case(request):
    return useful_system(request.param)


@pytest.mark.parametrize("backend", [None, "agenda"])
def test_against_the_interpreter(case, backend):
    system, fixed, problems = case
    solver, reference = (Solver(system, fixed, semiring="inside", backend=own) for own in (backend, "interpreter"))
    sums = solver.expected_counts(problems, weights=[1, 2, 3, 4, 5], jobs=1)
    expected = [reference.posterior(**problem) for problem in problems]
    for relation in (relation for relation in system.relations.values() if relation.is_fixed):
        assert sums.counts(relation) == pytest.approx(sum(n * p.counts(relation) for n, p in enumerate(expected, 1)))
    batches = zip(solver.posterior_all(problems, jobs=1), solver.kbest_all(problems, 30, jobs=1), strict=True)
    for problem, (posterior, best), wanted in zip(problems, batches, expected, strict=True):
        assert posterior.log_total == same(wanted.log_total)
        for relation in system.relations.values():
            assert posterior.marginals(relation).items() == pytest.approx(wanted.marginals(relation).items())
            if relation.is_input:
                assert posterior.counts(relation) == pytest.approx(wanted.counts(relation))
        assert [posterior[rule] for rule in system.rules] == pytest.approx([wanted[rule] for rule in system.rules])
        chart, other = solver.run(**problem), reference.run(**problem)
        assert [proof.value for proof in best] == pytest.approx([proof.value for proof in other.kbest(30)])
        assert len({*map(shape, best)}) == len(best)
        for proof in [*best, *chart.sample(5, seed=1), *filter(None, [chart.minimum_risk()])]:
            assert weight_of(proof) == same(proof.value)
        ways, wanted_ways = (
            {item: Counter((id(way.rule), way.premises) for way in own) for item, own in each.forest().ways.items()}
            for each in (chart, other)
        )
        assert ways == wanted_ways


def test_the_interpreters_gradients_are_finite_differences(case):
    system, fixed, problems = case

    def total(inputs, problem):
        return Solver(system, inputs, semiring="inside", backend="interpreter").run(**problem).value

    rng = random.Random(0)
    for problem in problems[1:3]:
        posterior = Solver(system, fixed, backend="interpreter").posterior(**problem)
        for name, facts in (fixed | problem).items() if posterior.proved else ():
            gradient = posterior.gradient(system.relations[name])
            for place in rng.sample(range(len(facts)), min(2, len(facts))):
                key = list(facts)[place]
                up, down = (
                    total(
                        *(
                            {n: facts | {key: facts[key] + step} if n == name else own for n, own in given.items()}
                            for given in (fixed, problem)
                        )
                    )
                    for step in (NUDGE, -NUDGE)
                )
                assert gradient[place] == pytest.approx((up - down) / (2 * NUDGE), abs=1e-6)


def test_constraints_split_the_total(case):
    """Each proof has an item or lacks it."""
    system, fixed, problems = case
    solver, rng = Solver(system, fixed, semiring="inside"), random.Random(0)
    for problem in problems[-2:]:
        chart = solver.run(**problem)
        if not chart.proved:
            continue
        relation = system.relations["item0"]
        items = list(chart.posterior().marginals(relation).items()) or list(chart.items(relation))
        for item in rng.sample(items, min(2, len(items))):
            having, lacking = (
                solver.run(**problem, constraints=Constraints(**{kind: [item]})) for kind in ("require", "forbid")
            )
            assert np.logaddexp(having.value, lacking.value) == same(chart.value)
            assert all(item.fields in proof.uses(relation) for proof in having.kbest(5))
            assert not any(item.fields in proof.uses(relation) for proof in lacking.kbest(5))
            assert lacking.posterior()[item] == 0
