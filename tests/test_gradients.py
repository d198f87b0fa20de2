"""Gradients equal finite differences, for each example system and each form of input.

Only two systems are compiled for it; with DEDUCTIVE_TEST_SEEDS set, all are.
"""

import math
import os
import runpy

import numpy as np
import pytest

from deductive import Constraints, Facts, Grammar, LogWeights, Parser, Solver, variables
from deductive.errors import OptionError
from deductive.semirings import ENTROPY, broken_laws, expectation
from examples import (
    ccg,
    edit_distance,
    eisner,
    hmm_tagging,
    lattice,
    lcfrs,
    left_corner,
    neural_scores,
    rna_folding,
    shortest_paths,
)
from examples import inversion_transduction as itg
from tests.support import ROOT, same

NUDGE = 1e-5
RNG = np.random.default_rng(0)


class Recorder:
    """Stands in for `Solver` in an example, to get at its inputs."""

    def __init__(self, system, fixed=None, labels=None, **_):
        self.system, self.fixed, self.labels = system, fixed or {}, labels

    def run(self, **inputs):
        self.inputs = inputs
        return self


def hmm():
    tables, labels = hmm_tagging.train(hmm_tagging.TAGGED)
    return Recorder(hmm_tagging.hmm, tables, labels).run(**hmm_tagging.inputs(["the", "old", "man", "can", "fish"]))


def span_scores():
    (inputs,) = neural_scores.problems(RNG.normal(size=(1, 7, 7, 30)), [5])
    return Recorder(neural_scores.spans).run(**inputs)


def left_corners():
    fixed = {"start": {"S": 1.0}, "empty": {"E": 0.5}, "lexical": {("S", "a"): 0.3, ("T", "a"): 0.2}}
    fixed |= {"unary": {("S", "T"): 0.2, ("T", "S"): 0.4}, "binary": {("S", "S", "T"): 0.3, ("T", "E", "S"): 0.2}}
    return Recorder(left_corner.left_corner, fixed).run(word=["a"] * 4, length=4)


EXAMPLES = {
    "ccg": lambda: ccg.run(ccg.make_solver(), ["Bob", "saw", "the", "man", "with", "a", "telescope"]),
    "edit_distance": lambda: edit_distance.run(edit_distance.make_solver("abc"), "abca", "bcb"),
    "eisner": lambda: eisner.run(Recorder(eisner.eisner), RNG.normal(size=(6, 6))),
    "hmm_tagging": hmm,
    "inversion_transduction": lambda: itg.run(itg.make_solver(), itg.ENGLISH.split()[:3], itg.FRENCH.split()[:3]),
    "lattice": lambda: lattice.run(lattice.make_solver(), lattice.ARCS),
    "lcfrs": lambda: lcfrs.run(lcfrs.make_solver(), lcfrs.sentence(1)),
    "left_corner": left_corners,
    "neural_scores": span_scores,
    "rna_folding": lambda: rna_folding.run(rna_folding.make_solver(), "GGGAUACCCU"),
    "shortest_paths": lambda: shortest_paths.make_solver({"A B": 1, "B C": 2, "A C": 2.5}).run(
        origin="A", destination="C"
    ),
}


def moved(given, direction):
    """An input whose numbers have gone in a direction."""
    if isinstance(given, LogWeights):
        return LogWeights(moved(given.weights, direction))
    if isinstance(given, dict):
        return {key: weight + step for (key, weight), step in zip(given.items(), direction, strict=True)}
    if isinstance(given, np.ndarray):
        return given + direction
    return [{token: 1 + step} for token, step in zip(given, direction, strict=True)]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example(name, monkeypatch):
    for module in (ccg, edit_distance, itg, lattice, lcfrs, rna_folding, shortest_paths):
        monkeypatch.setattr(module, "Solver", Recorder)
    case, checked = EXAMPLES[name](), 0
    compiled = name in ("eisner", "neural_scores") or "DEDUCTIVE_TEST_SEEDS" in os.environ
    posterior = Solver(
        case.system, case.fixed, labels=case.labels, backend=None if compiled else "interpreter"
    ).posterior(**case.inputs)

    def total(changed):
        fixed, inputs = (
            {key: changed.get(key, value) for key, value in own.items()} for own in (case.fixed, case.inputs)
        )
        return (
            Solver(case.system, fixed, labels=case.labels, semiring="inside", backend="interpreter").run(**inputs).value
        )

    assert posterior.log_total == same(total({})) and posterior.proved
    for key, given in (case.fixed | case.inputs).items():
        relation = case.system.relations[key]
        if isinstance(given, LogWeights | dict | np.ndarray) or (
            isinstance(given, list | str) and relation.position_fields
        ):
            gradient = posterior.gradient(relation)
            direction = NUDGE * RNG.normal(size=gradient.shape)
            if not isinstance(given, LogWeights | list | str):
                direction *= np.array([*given.values()]) if isinstance(given, dict) else given
            slope = (total({key: moved(given, direction)}) - total({key: moved(given, -direction)})) / 2
            assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-5, abs=1e-13)
            checked += bool(gradient.any())
    assert checked


def arcs(weights):
    return {"arc": weights, "word": range(4), "last": 3}


@pytest.mark.parametrize("backend", ["dense", "interpreter"])
def test_each_form_of_input_gives_its_own_shape(backend):
    solver, weights = Solver(eisner.eisner, semiring="inside", backend=backend), RNG.uniform(0.1, 2, (4, 4))
    weights[0, 2] = weights[3, 1] = 0
    pairs = [(a, b) for b in range(4) for a in range(4)]
    with np.errstate(divide="ignore"):
        forms = [weights, LogWeights(np.log(weights)), {pair: weights[pair] for pair in pairs}]
    forms.append(Facts(pairs, weights.T.ravel()))
    # In one batch, so that they share a chart.
    plain, logs, by_key, by_row = solver.posterior_all(map(arcs, forms), jobs=1)
    assert plain.counts(eisner.arc).sum(axis=0) == pytest.approx([0, 1, 1, 1])
    assert logs.gradient(eisner.arc) == pytest.approx(plain.counts(eisner.arc))
    for each in (by_key, by_row):
        assert each.gradient(eisner.arc) == pytest.approx(plain.gradient(eisner.arc).T.ravel())
    for pair in ((0, 2), (3, 1), (1, 2)):
        nudged = weights.copy()
        nudged[pair] += 1e-8
        slope = (solver.run(**arcs(nudged)).value - plain.log_total) / 1e-8
        assert plain.gradient(eisner.arc)[pair] == pytest.approx(slope, rel=1e-5) and slope > 0
    assert plain[eisner.arc[1, 2]] == same(plain[eisner.right_arc[1, 2]]) == plain.counts(eisner.right_arc)[1, 2]
    with pytest.raises(OptionError, match="none of the inputs"):
        plain.counts(ccg.word)


def test_the_gradient_at_a_fixed_weight_of_zero():
    case = hmm()
    case.fixed["move"][:, 0] = 0

    def solver(move):
        return Solver(
            case.system, case.fixed | {"move": move}, labels=case.labels, semiring="inside", backend="interpreter"
        )

    nudged = case.fixed["move"].copy()
    nudged[:, 0] = 1e-9
    posterior = solver(case.fixed["move"]).posterior(**case.inputs)
    slope = (solver(nudged).run(**case.inputs).value - posterior.log_total) / 1e-9
    assert posterior.gradient(hmm_tagging.move)[:, 0].sum() == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 80, 3000])
def test_labels_that_are_summed_beforehand(dtype, scale):
    scores = (scale * RNG.normal(size=(3, 7, 7, 30))).astype(dtype)
    scores[0, 1, 3], scores[1, :, :, 5] = -np.inf, -np.inf
    problems = neural_scores.problems(scores, [6, 6, 4])
    found, expected = (
        Solver(neural_scores.spans, backend=own).posterior_all(problems, jobs=1) for own in ("dense", "interpreter")
    )
    for posterior, reference in zip(found, expected, strict=True):
        assert posterior.log_total == pytest.approx(reference.log_total, rel=1e-13)
        for relation in (neural_scores.score, neural_scores.span):
            assert posterior.counts(relation) == pytest.approx(reference.counts(relation), rel=1e-9, abs=1e-12)


def test_proofs_name_the_labels_of_an_arrays_axis():
    solver = Solver(neural_scores.spans, labels={neural_scores.Label: ["X", "Y"]}, semiring="inside")
    (proof,) = solver.run(score=np.array([[[0, 0], [0, 3.0]], [[0, 0], [0, 0]]]), length=1).sample()
    assert proof.uses(neural_scores.score) == [(0, 1, "Y")]


def test_constraints_on_facts_and_on_any_system():
    solver, (head,) = Solver(eisner.eisner, semiring="inside", backend="interpreter"), variables("head")
    weights = RNG.uniform(0.1, 2, (4, 4))
    free = solver.posterior(**arcs(weights))
    having = solver.posterior(**arcs(weights), constraints=Constraints(require=[eisner.arc[3, 1]]))
    assert math.exp(having.log_total - free.log_total) == same(free[eisner.arc[3, 1]])
    assert having.counts(eisner.arc)[:, 1] == pytest.approx([0, 0, 0, 1])
    assert not solver.run(**arcs(weights), constraints=Constraints(forbid=[eisner.arc[head, 2]])).proved


@pytest.mark.parametrize("size", [None, 2])
def test_the_expectation_semiring(size):
    weights, lengths = RNG.uniform(0.1, 2, (4, 4)), abs(np.subtract.outer(range(4), range(4)))
    features = lengths if size is None else np.stack([lengths, lengths == 1], -1)
    given = {pair: (weights[pair], features[pair]) for pair in np.ndindex(4, 4)}
    log_total, mean = (
        Solver(eisner.eisner, semiring=expectation(size=size), backend="interpreter").run(**arcs(given)).value
    )
    posterior = Solver(eisner.eisner, backend="interpreter").posterior(**arcs(weights))
    assert log_total == same(posterior.log_total)
    assert mean == pytest.approx(np.tensordot(posterior.counts(eisner.arc), features, 2))


def test_semirings_of_means_keep_the_laws_and_go_round_cycles():
    for semiring in (ENTROPY, expectation()):
        assert broken_laws(semiring, [(-0.5, 0.3), (-2.0, 1.5), (-800.0, 4.0)]) == []
    # The mean number of rules in a tree: 1/2 + 2/4 + 3/8 + …
    parser = Parser(
        Grammar.from_text("1 S S\n1 S a"), semiring=expectation(lambda log: float(log < 0)), backend="agenda"
    )
    assert parser.parse("a").value == pytest.approx((0, 2))


def test_the_structured_layer_learns(capsys, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples/neural_scores.py"), run_name="__main__")
    assert "step 30: loss  0.374, 2 of 2 trees right" in capsys.readouterr().out
