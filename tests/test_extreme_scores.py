"""Masks and huge scores: each answer is that of exact arithmetic over all proofs, or is refused."""

import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product
from operator import add, mul

import numpy as np
import pytest

from deductive import Facts, Labels, LogWeights, Position, Semiring, Solver, System, variables
from deductive.errors import InputError, LimitError
from deductive.semirings import expectation

pytestmark = pytest.mark.slow

State = Labels("State")
S, T, i, n = variables("S T i n")
chain = System("chain")
move, fits = chain.input("move", State, State), chain.input("fits", Position, State)
last, at = chain.input("last", Position), chain.item("at", Position, State)
at[0, T] += fits[0, T]
at[i + 1, T] += at[i, S] * move[S, T] * fits[i + 1, T]
chain.goal += at[n, S] * last[n]
chain.cell(at[i, S])

LENGTH, STATES = 4, 3
BACKENDS = ["dense", "agenda", "interpreter"]
LEAST = [float(np.finfo(kind).min) for kind in (np.float16, np.float32, np.float64)]
MASKS = [-1e4, -1e9, -1e19, -1e30, -3.3895313892515355e38, -1e300, *LEAST, -math.inf]
HUGE = [1e3, 1e5, 1e7, 1e9, 1e12, 1e19, 1e30, 1e39, 1e299]
COUNTING_FACTS = expectation(lambda log_weight: float(0 < log_weight < 10))


def ordinary():
    """Scores of moves, and of states at each position. The last row is padding."""
    random = np.random.default_rng(0)
    return random.normal(size=(STATES, STATES)), random.normal(size=(LENGTH + 1, STATES))


class Exact:
    """All paths, with their scores as fractions."""

    def __init__(self, moves, scores):
        self.terms = {}
        for path in product(range(STATES), repeat=LENGTH):
            terms = [*scores[range(LENGTH), path].tolist(), *moves[path[:-1], path[1:]].tolist()]
            if -math.inf not in terms:
                self.terms[path] = terms
        sums = {path: sum(map(Fraction, terms)) for path, terms in self.terms.items()}
        self.ranked = sorted(sums, key=sums.get, reverse=True)
        best = sums[self.ranked[0]]
        weights = {path: math.exp(max(total - best, -1000)) for path, total in sums.items()}
        self.best = float(best) if best > LEAST[-1] else -math.inf
        self.total = self.best + math.log(sum(weights.values()))
        self.probabilities = {path: weight / sum(weights.values()) for path, weight in weights.items()}
        self.entropy = -sum(p * math.log(p) for p in self.probabilities.values() if p)
        self.mean = sum(p * sum(0 < term < 10 for term in self.terms[path]) for path, p in self.probabilities.items())
        self.states, self.moves = np.zeros(scores.shape), np.zeros(moves.shape)
        for path, probability in self.probabilities.items():
            self.states[range(LENGTH), path] += probability
            np.add.at(self.moves, (path[:-1], path[1:]), probability)


def path_of(proof):
    return tuple(state for _, state in sorted(proof.uses(fits)))


def close(value):
    return pytest.approx(value, rel=1e-12, abs=1e-6)


def refused_questions(moves, scores, **settings):
    """Checks each answer that is given, and names the questions that raise `LimitError`."""
    exact, given = Exact(moves, scores), {"fits": LogWeights(scores), "last": LENGTH - 1}

    @cache
    def solver(semiring):
        labels = {State: range(STATES)}
        return Solver(chain, {"move": LogWeights(moves)}, semiring=semiring, labels=labels, **settings)

    def run(semiring):
        return solver(semiring).run(**given)

    def samples_fit():
        drawn = Counter(map(path_of, run("inside").sample(400, seed=1)))
        assert all(exact.probabilities[path] > 0 for path in drawn)
        return [drawn[path] / 400 for path in exact.ranked]

    def best_of_all_items():
        chart = run("viterbi")
        return max(value for item, value in chart.items(at).items() if item.fields[0] == LENGTH - 1)

    questions = {
        "viterbi": (lambda: run("viterbi").value, close(exact.best)),
        "items": (best_of_all_items, close(exact.best)),
        "inside": (lambda: run("inside").value, close(exact.total)),
        "count": (lambda: run("count").value, len(exact.ranked)),
        "boolean": (lambda: run("boolean").value, True),
        "proof": (lambda: path_of(run("viterbi").proof()), exact.ranked[0]),
        "kbest": (lambda: [*map(path_of, run("viterbi").kbest(3))], exact.ranked[:3]),
        "marginals": (lambda: solver("inside").posterior(**given).counts(at), close(exact.states)),
        "gradient": (lambda: solver("inside").posterior(**given).gradient(fits), close(exact.states)),
        "counts": (lambda: solver("inside").expected_counts([given]).counts(move), close(exact.moves)),
        "samples": (samples_fit, pytest.approx([exact.probabilities[path] for path in exact.ranked], abs=0.08)),
        "risk": (lambda: exact.probabilities[path_of(run("inside").minimum_risk())] > 0, True),
        "entropy": (lambda: run("entropy").value, close((exact.total, exact.entropy))),
        "mean": (lambda: run(COUNTING_FACTS).value, close((exact.total, exact.mean))),
    }
    refused = set()
    for name, (ask, wanted) in questions.items():
        try:
            assert ask() == wanted, name
        except LimitError as error:
            assert "scores" in str(error)
            refused.add(name)
    return refused


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mask", MASKS)
def test_masks_that_leave_a_proof_give_every_answer(backend, mask):
    moves, scores = ordinary()
    scores[0, 1] = scores[1, 1] = scores[2, 0] = scores[3, 2] = scores[LENGTH] = mask
    assert not refused_questions(moves, scores, backend=backend)
    moves[0, 0] = moves[1, 1] = mask
    assert not refused_questions(moves, scores, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mask", MASKS[:-1])
def test_a_masked_row_is_right_or_refused(backend, mask):
    moves, scores = ordinary()
    scores[1] = mask - np.arange(STATES) / 3
    refused_questions(moves, scores, backend=backend)
    scores[1] = [mask, -math.inf, -math.inf]
    refused = refused_questions(moves, scores, backend=backend)
    assert ("marginals" in refused, "proof" in refused) == (mask <= -1e9, mask <= -1e9)
    assert ("viterbi" in refused) == ("inside" in refused) == (mask <= -1e300)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("huge", HUGE)
def test_a_huge_score_is_right_or_refused(backend, huge):
    moves, scores = ordinary()
    scores[LENGTH] = huge
    assert not refused_questions(moves, scores, backend=backend)
    scores[1, 1] = huge
    refused = refused_questions(moves, scores, backend=backend)
    assert ("marginals" in refused, "proof" in refused, "viterbi" in refused) == (huge > 1e8, huge > 1e8, False)
    scores[2] = [-huge, -math.inf, -math.inf]
    assert ("inside" in refused_questions(moves, scores, backend=backend)) == (huge > 1e9 / 2)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("scale", [1e4, 1e9, 1e19, 1e39, 1e290])
def test_scores_of_one_large_scale_have_their_best_proofs(backend, scale):
    moves, scores = ordinary()
    assert not refused_questions(moves * scale, scores * scale, backend=backend) & {"viterbi", "proof", "kbest"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_large_whole_costs_keep_their_best_proofs(backend):
    moves, scores = -np.array([[0.0, 1, 9], [3, 27, 81], [5, 2, 17]]), -(2.0 ** np.arange(15).reshape(-1, STATES))
    scores[1] -= 1e11
    assert not refused_questions(moves, scores, backend=backend) & {"viterbi", "proof", "kbest"}


@pytest.mark.parametrize("strategy", ["bestfirst", "astar", "topk:3", "beam:1e-9"])
@pytest.mark.parametrize("mask", MASKS[:-1])
def test_masks_under_other_strategies(strategy, mask):
    moves, scores = (-abs(own) for own in ordinary())
    solver = Solver(chain, {"move": LogWeights(moves)}, strategy=strategy, labels={State: range(STATES)})
    scores[0, 1] = scores[1, 1] = scores[2, 0] = scores[LENGTH] = mask
    chart = solver.run(fits=LogWeights(scores), last=LENGTH - 1)
    assert (chart.value, path_of(chart.proof())) == (close(Exact(moves, scores).best), Exact(moves, scores).ranked[0])
    scores[1] = scores[2] = mask
    if mask <= -1e300:
        with pytest.raises(LimitError, match="mask with -inf"):
            solver.run(fits=LogWeights(scores), last=LENGTH - 1)
    else:
        found = solver.run(fits=LogWeights(scores), last=LENGTH - 1).value
        assert found == pytest.approx(Exact(moves, scores).best)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.longdouble])
def test_the_least_number_of_each_float_type_is_a_mask(kind):
    moves, scores = ordinary()
    scores = scores.astype(np.float16).astype(kind)
    solver, masked = Solver(chain, {"move": LogWeights(moves)}), scores.copy()
    scores[1, 1] = scores[2, 0] = -np.inf
    masked[1, 1] = masked[2, 0] = np.finfo(kind).min
    wanted = Exact(moves, scores.astype(float))
    for given in (LogWeights(masked), Facts(np.argwhere(masked), masked.ravel(), logarithmic=True)):
        solver = Solver(chain, {"move": LogWeights(moves)}, labels={State: range(STATES)})
        assert solver.posterior(fits=given, last=LENGTH - 1).counts(at) == close(wanted.states)


@pytest.mark.parametrize("score", [math.nan, math.inf, 1e308])
def test_what_is_no_score_is_refused(score):
    moves, scores = ordinary()
    scores[1, 1] = score
    for given in (scores, dict(np.ndenumerate(scores))):
        with pytest.raises(InputError, match=r"fits.* has the log weight"):
            Solver(chain, {"move": LogWeights(moves)}).run(fits=LogWeights(given), last=LENGTH - 1)


def test_one_problem_of_a_batch_is_refused_alone():
    moves, scores = ordinary()
    batch = np.stack([scores] * 3)
    batch[0, LENGTH], batch[1, 1] = 1e19, -1e30
    solver = Solver(chain, {"move": LogWeights(moves)}, semiring="entropy")
    first, second, third = solver.attempt_all({"fits": LogWeights(own), "last": LENGTH - 1} for own in batch)
    assert first.value == close(third.value) and "rule out every proof" in str(second)


def test_a_score_too_large_for_a_semiring_of_plain_numbers():
    moves, scores = ordinary()
    scores[1, 1] = 1e19
    solver = Solver(chain, {"move": LogWeights(moves)}, semiring=Semiring("plain", 0, 1, add, mul))
    with pytest.raises(InputError, match="lift_log"):
        solver.run(fits=LogWeights(scores), last=LENGTH - 1)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mask", [-1e15, -1e30, LEAST[-1]])
def test_a_cycle_among_masked_items(backend, mask):
    """State 0 is reached with weight 1 and loops with weight 1/2. The others are masked, and loop too."""
    loops = System("loops")
    begin, step, state = loops.input("begin", State), loops.input("step", State, State), loops.item("state", State)
    state[S] += begin[S]
    state[T] += state[S] * step[S, T]
    state[T] += 0.1 * state[T] * state[T] * (T != 0)
    loops.goal += state[S]
    steps = np.where(np.eye(3), math.log(0.5), mask)
    steps[1, 2] = steps[2, 1] = math.log(0.25)
    inputs = {"begin": LogWeights([0, mask, mask]), "step": LogWeights(steps)}
    assert Solver(loops, inputs, backend=backend).posterior().counts(state) == close([2, 0, 0])
    assert Solver(loops, inputs, semiring="entropy", backend=backend).run().value == close([math.log(2), math.log(4)])
    mean = Solver(loops, inputs, semiring=expectation(lambda log: max(log, -9.0)), backend=backend).run()
    assert mean.value == close([math.log(2), -math.log(2)])


@pytest.mark.parametrize("other", [1.0, 1e-120, 1e-250])
def test_the_gradient_of_a_zero_beside_tiny_weights(other):
    solver = Solver(chain, {"move": np.ones((2, 2))}, backend="interpreter")
    gradient = solver.posterior(fits=np.array([[other, 0]]), last=0).gradient(fits)
    assert gradient[0] == pytest.approx([1 / other] * 2)
