"""The dense back end against the interpreter, on two hundred random systems.

Each kernel takes seconds to compile, so a seed's systems share one, and the seeds take the questions in turn.
DEDUCTIVE_TEST_SEEDS=FIRST:END tries other seeds; with those, pruning may meet a near tie that rounding decides.
"""

import os

import pytest

from deductive import Solver
from deductive.engine.agenda.backend import Agenda
from tests.random_dense_systems import random_dense_system
from tests.support import check_proof, same

pytestmark = pytest.mark.slow

SYSTEMS_IN_A_KERNEL = 5
PRUNING_STRATEGIES = ["topk:1", "beam:0.4,retry=no", "topk:2,merit=inside,retry=no", "beam:0.5,merit=inside"]


def seeds(count):
    return range(*map(int, os.environ.get("DEDUCTIVE_TEST_SEEDS", f"0:{count}").split(":")))


@pytest.fixture
def no_agenda(monkeypatch):
    """The dense back end hands the problems that do not suit it to the agenda, which would hide it from a test."""
    monkeypatch.setattr(Agenda, "_search_each", lambda *_: pytest.fail("a problem went to the agenda"))


def solver_and_reference(system, fixed, backend="dense", **options):
    solvers = [Solver(system, fixed, backend=name, **options) for name in (backend, "interpreter")]
    assert [solver.backend for solver in solvers] == [backend, "interpreter"]
    return solvers


def chart_pairs(solvers, problems):
    return zip(*(solver.run_all(problems, jobs=1) for solver in solvers), strict=True)


def approximately(values):
    return {key: same(value) for key, value in values.items()}


def check_chart(chart, reference):
    assert (chart.value, chart.pruned, chart.exact) == (same(reference.value), reference.pruned, reference.exact)
    assert chart.items() == approximately(reference.items())


def check_values(system, fixed, problems, semiring):
    for chart, reference in chart_pairs(solver_and_reference(system, fixed, semiring=semiring), problems):
        check_chart(chart, reference)


def ask_best_proofs(system, fixed, problems):
    for chart, reference in chart_pairs(solver_and_reference(system, fixed), problems):
        check_chart(chart, reference)
        if chart.proved:
            check_proof(chart)
        for item, value in list(reference.items().items())[::7]:
            assert weight_of(chart.proof(item)) == same(value)


def ask_booleans(system, fixed, problems):
    check_values(system, fixed, problems, "boolean")


def ask_counts(system, fixed, problems):
    check_values(system, fixed, problems, "count")


def ask_inside(system, fixed, problems):
    check_values(system, fixed, problems, "inside")


def ask_marginals(system, fixed, problems, **options):
    solvers = solver_and_reference(system, fixed, semiring="inside", **options)
    relations = dict.fromkeys(atom.relation for rule in system.rules for atom in rule.atoms)
    for found, expected in zip(*(solver.posterior_all(problems, jobs=1) for solver in solvers), strict=True):
        assert (found.log_total, found.pruned) == (same(expected.log_total), expected.pruned)
        for relation in relations:
            assert found.marginals(relation).items() == pytest.approx(expected.marginals(relation).items()), relation
        assert [found[rule] for rule in system.rules] == pytest.approx([expected[rule] for rule in system.rules])


def ask_kbest(system, fixed, problems, **options):
    solvers = solver_and_reference(system, fixed, **options)
    for found, expected in zip(*(solver.kbest_all(problems, 12, jobs=1) for solver in solvers), strict=True):
        assert [proof.value for proof in found] == [same(proof.value) for proof in expected]
        assert [weight_of(proof) for proof in found] == [same(proof.value) for proof in found]
        assert len({tuple((step.item, id(step.rule)) for _, step in proof.walk()) for proof in found}) == len(found)


def weight_of(proof):
    return sum(step.own_value for _, step in proof.walk())


# Those in one list share a kernel.
QUESTIONS = [
    [ask_best_proofs],
    [ask_inside, ask_marginals],
    [ask_booleans],
    [ask_counts],
    [ask_inside],
    [ask_best_proofs, ask_kbest],
]


@pytest.mark.parametrize("seed", seeds(36))
def test_exhaustive(seed, no_agenda):
    # Every fifth kernel may have labels that only a problem knows, which rule out batches.
    system, fixed, parts = random_dense_system(seed, SYSTEMS_IN_A_KERNEL, batched=seed % 5 != 4)
    for part in parts:
        for ask in QUESTIONS[seed % len(QUESTIONS)]:
            ask(system, fixed, part.problems())


def dropped_items(chart, relation):
    labels, positions, values = chart.dropped(relation)
    return dict(zip(zip(labels, *(own.tolist() for own in positions), strict=True), values, strict=True))


def check_pruning(seed, backend):
    """A system has one cell, so here each has a kernel of its own."""
    system, fixed, (part,) = random_dense_system(1000 + seed, 1, has_cell=True)
    semiring = ("viterbi", "inside", "viterbi", "count", "inside", "boolean")[seed % 6]
    problems, pruned = part.problems(), 0
    for number, strategy in enumerate(PRUNING_STRATEGIES):
        inputs = fixed | {part.exempt.name: {"y"}} if number == seed % len(PRUNING_STRATEGIES) else fixed
        solvers = solver_and_reference(system, inputs, backend, semiring=semiring, strategy=strategy)
        for chart, reference in chart_pairs(solvers, problems):
            check_chart(chart, reference)
            dropped = dropped_items(reference, part.items[0])
            assert dropped_items(chart, part.items[0]) == pytest.approx(dropped, abs=1e-4)
            assert len(dropped) == chart.pruned
            if semiring == "viterbi" and chart.proved:
                check_proof(chart)
            pruned += chart.pruned
    assert pruned > 0
    options = {"backend": backend, "strategy": "topk:2,merit=inside"}
    if seed % 6 == 0:
        ask_kbest(system, fixed, problems, **options)
    elif seed % 6 == 1:
        ask_marginals(system, fixed, problems, **options)


@pytest.mark.parametrize("seed", seeds(20))
def test_pruning(seed, no_agenda):
    check_pruning(seed, "dense")


@pytest.mark.parametrize("seed", seeds(5))
def test_pruning_on_the_agenda(seed):
    check_pruning(seed, "agenda")
