import math
import random
from operator import add, mul, sub

import numpy as np
import pytest
from attrs import evolve

from deductive import Semiring
from deductive._util.graphs import components
from deductive.errors import DivergenceError
from deductive.semirings import BOOLEAN, COUNT, INSIDE, VITERBI, broken_laws
from deductive.semirings.equations import closure, solve

LOGS = [math.log(weight) for weight in (1e-9, 0.1, 0.37, 0.999, 2.5)] + [math.inf]


@pytest.mark.parametrize(
    ("semiring", "samples"), [(VITERBI, LOGS), (INSIDE, LOGS), (COUNT, [2, 7, 10**400, math.inf]), (BOOLEAN, [])]
)
def test_the_built_in_semirings_keep_their_laws(semiring, samples):
    assert broken_laws(semiring, samples) == []


@pytest.mark.parametrize(
    ("semiring", "law"),
    [
        (evolve(COUNT, idempotent=True), "idempotent"),
        (evolve(COUNT, selective=True), "selective"),
        (evolve(COUNT, star=lambda _: 1), "star"),
        (Semiring("minus", 0, 1, sub, mul), "a + b = b + a"),
        (Semiring("sums", 0, 0, add, add), "a × 0 = 0"),
    ],
)
def test_a_false_claim_is_caught(semiring, law):
    assert any(broken.startswith(law) for broken in broken_laws(semiring, [2, 3]))


@pytest.mark.parametrize("seed", range(10))
def test_linear_equations_against_matrix_inversion(seed):
    rng = np.random.default_rng(seed)
    matrix, base = rng.random((12, 12)) * (rng.random((12, 12)) < 0.25) / 5, rng.random(12)
    known = {cell: math.log(weight) for cell, weight in [*np.ndenumerate(matrix), *np.ndenumerate(base)] if weight}
    equations = {a: [[(a,)], *([(a, b), b] for b in range(12) if matrix[a, b])] for a in range(12)}
    values = solve(equations, known, INSIDE)
    assert np.exp([values[a] for a in range(12)]) == pytest.approx(np.linalg.solve(np.eye(12) - matrix, base))


def test_without_a_star_a_cycle_is_iterated_and_checked():
    real = Semiring("real", 0.0, 1.0, add, mul)
    equations = {"x": [["one"], ["weight", "x"]]}
    assert solve(equations, {"one": 1.0, "weight": 0.5}, real)["x"] == 2
    with pytest.raises(DivergenceError, match="through x"):
        solve(equations, {"one": 1.0, "weight": 1.0}, real)


@pytest.mark.parametrize("seed", range(20))
def test_components_against_reachability(seed):
    rng = random.Random(seed)
    needs = {node: rng.sample(range(10), rng.randint(0, 2)) for node in range(10)}
    reach = np.linalg.matrix_power(np.array([[a == b or b in needs[a] for b in needs] for a in needs]), 10)
    place = {node: number for number, members in enumerate(components(needs)) for node in members}
    for a, b in zip(*np.nonzero(reach), strict=True):
        assert place[a] == place[b] if reach[b, a] else place[a] > place[b]


@pytest.mark.parametrize("seed", range(5))
def test_reachability_takes_linear_updates(seed):
    draw = random.Random(seed)
    matrix = {node: dict.fromkeys(draw.sample(range(300), draw.randrange(6)), True) for node in range(300)}
    updates, source = closure(matrix, BOOLEAN), draw.randrange(300)
    found, wanted = {source}, {source}
    for target, premise, _ in updates:
        found |= {target} if premise in found else set()
    while more := {node for node, row in matrix.items() if wanted & row.keys()} - wanted:
        wanted |= more
    assert found == wanted and len(updates) <= sum(map(len, matrix.values())) + 600
