"""For each built-in semiring: the fastest arithmetic first, and a surer one where that cannot be trusted."""

from collections.abc import Callable
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from attrs import define, evolve

from deductive.engine.backend.counting import exact_counts
from deductive.engine.backend.encodings import LARGEST_SINGLE_LOG, Counts, Encoding, Estimates, Scaled, Truth, Users
from deductive.engine.dense.geometry import Places
from deductive.engine.dense.model import DenseModel
from deductive.engine.dense.reading import ForestProof, is_exact, read_forest
from deductive.engine.dense.run import Batch, Run, running
from deductive.engine.jit.arithmetic import LOG_SUM, MAX32, MAX64, MOST_WORDS, USERS, Arithmetic
from deductive.engine.jit.user_functions import compiled_semiring, number_kinds
from deductive.logic.rules import Relation
from deductive.semirings import BOOLEAN, COUNT, ENTROPY, INSIDE, VITERBI, Semiring
from deductive.strategies.strategy import KEEP_ALL


class Detail(Enum):
    """What to read. In its place, a relation asks for its items' values, as the kernel has them."""

    GOAL = "the goal's value and best proof"
    PROOFS = "every item's best proof, and its value in float64"


@define
class DenseAnswer:
    """Values from one problem's chart: the goal's first, then every other item's if they were asked for."""

    places: Places
    values: list[Any]
    pruned: int
    derivation: ForestProof | None = None


Evaluate = Callable[[DenseModel, Batch, Detail | Relation], list[DenseAnswer]]


def _read(run: Run, detail: Detail | Relation) -> list[DenseAnswer]:
    geometry = run.geometry
    if detail is Detail.GOAL:
        values = run.goal_values()
        return [DenseAnswer(geometry.goal, [value], pruned) for value, pruned in zip(values, run.pruned, strict=True)]
    plan = run.model.plan
    others = [
        store for store in plan.stores if store.relations[0].is_declared and plan.program.goal not in store.relations
    ]
    if isinstance(detail, Relation):
        others = [store for store in others if detail in store.relations]
    readings = []
    for problem, pruned in enumerate(run.pruned):
        parts = [geometry.goal, *(run.live(geometry.slab_ranges[store.number], problem) for store in others)]
        places = Places(*map(np.concatenate, zip(*parts, strict=True)))
        readings.append(DenseAnswer(places, run.values(places, problem), pruned))
    return readings


def _add_proofs(run: Run, readings: list[DenseAnswer], first_of_ties: bool) -> bool:
    """False if there are too many near ties. A Viterbi value becomes its proof's, in float64."""
    semiring = run.model.semiring
    owners = [k for k, reading in enumerate(readings) for value in reading.values if value != semiring.zero]
    if not owners:
        return True
    # A batch is read for its goals alone, and only a single problem for all of its items.
    skipped = len(readings[0].values) - len(owners) if len(readings) == 1 else 0
    roots = Places(*(column[skipped:] for column in readings[0].places))
    if semiring is VITERBI and not first_of_ties:
        first_of_ties = is_exact(run, max(abs(value) for r in readings for value in r.values if value != semiring.zero))
    forest = read_forest(run, roots, owners, first_of_ties, listed=len(readings[0].values) == 1)
    if forest is None:
        return False
    for root, problem in enumerate(dict.fromkeys(owners)):
        reading = readings[problem]
        reading.derivation = ForestProof(forest, problem, root)
        if semiring is VITERBI:
            reading.values[skipped:] = forest.scores[root : root + len(reading.values) - skipped]
    return True


def _best(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Searches in float32, and in float64 for a problem with too many proofs within its rounding of the best."""
    with running(model, Encoding(MAX32), batch) as run:
        readings = _read(run, detail)
        in_range = max(map(abs, run.log_range)) < LARGEST_SINGLE_LOG
        if in_range and (isinstance(detail, Relation) or _add_proofs(run, readings, first_of_ties=False)):
            return readings
    if len(batch.problems) > 1:
        return _one_by_one(_best, model, batch, detail)
    with running(model, Encoding(MAX64), batch) as run:
        readings = _read(run, detail)
        _add_proofs(run, readings, first_of_ties=True)
        return readings


def _one_by_one(evaluate: Evaluate, model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """So that which arithmetic a problem gets does not depend on the others in its batch."""
    return [evaluate(model, batch.only([problem]), detail)[0] for problem in range(len(batch.problems))]


def _truth(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    with running(model, Truth(), batch) as run:
        readings = _read(run, detail)
        if detail is Detail.PROOFS:
            _add_proofs(run, readings, first_of_ties=True)
        return readings


def _sum(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Sums plain products, and logarithms for a problem whose values are too far apart for that."""
    with running(model, Scaled(), batch) as run:
        if run.reliable:
            return _read(run, detail)
    if len(batch.problems) > 1:
        return _one_by_one(_sum, model, batch, detail)
    with running(model, Encoding(LOG_SUM), batch) as run:
        return _read(run, detail)


def _count(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Counts in float64, and puts a larger count together from its remainders."""
    with running(model, Counts(), batch) as run:
        readings = _read(run, detail)

    def measure(encoding: Encoding) -> list[float]:
        with running(model, encoding, batch) as run:
            return [value for k, reading in enumerate(readings) for value in run.values(reading.places, k)]

    counts = iter(exact_counts([value for reading in readings for value in reading.values], measure))
    for reading in readings:
        reading.values = list(islice(counts, len(reading.values)))
    return readings


def _users(encoding: Users, model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    with running(model, encoding, batch) as run:
        return _read(run, detail)


def survivors(guide: DenseModel, batch: Batch) -> Batch:
    """A batch that keeps, by masks, what this one's filter keeps by Viterbi merit."""
    with running(guide, Estimates(), batch) as run:
        slabs, offset = (run.geometry.slab_ranges[guide.plan.cell_store.number], run.memory.integer("kept_offset"))
        masks = [run.live(slabs, problem, offset) for problem in range(len(batch.problems))]
        return evolve(batch, filter=KEEP_ALL, masks=masks, mask_rows=None, dropped=run.pruned)


def dropped(model: DenseModel, batch: Batch) -> DenseAnswer:
    """What the filter drops of the one problem's cells, under Viterbi or inside."""
    for encoding in [Estimates()] if model.semiring is VITERBI else [Scaled(), Encoding(LOG_SUM)]:
        with running(model, encoding, evolve(batch, keeps_candidates=True)) as run:
            if run.reliable:
                before, after = map(run.memory.integer, ("candidate_offset", "kept_offset"))
                places = run.live(run.geometry.slab_ranges[model.plan.cell_store.number], 0, before)
                lost = run.stored(places, 0, after) == encoding.arithmetic.zero
                places = Places(*(column[lost] for column in places))
                return DenseAnswer(places, run.values(places, 0, before), run.pruned[0])
    raise AssertionError("logarithms are reliable")


@define(frozen=True)
class Method:
    """How a semiring is evaluated, and the arithmetic that usually suffices."""

    evaluate: Evaluate
    arithmetic: Arithmetic


def arithmetic_for(semiring: Semiring[Any]) -> Arithmetic:
    if (own := INSIDE if semiring is ENTROPY else semiring) in METHODS:
        return METHODS[own].arithmetic
    return USERS[min(words for words in USERS if words >= len(number_kinds(semiring)))]


def method_for(semiring: Semiring[Any]) -> Method:
    """Raises `NotCompiled` for a user's semiring that numba refuses."""
    if semiring in METHODS:
        return METHODS[semiring]
    arithmetic = arithmetic_for(semiring)
    encoding = Users(
        arithmetic=arithmetic, compiled=compiled_semiring(semiring, range(0, MOST_WORDS, arithmetic.words))
    )
    return Method(partial(_users, encoding), arithmetic)


METHODS: dict[Semiring[Any], Method] = {
    VITERBI: Method(_best, MAX32),
    INSIDE: Method(_sum, Scaled().arithmetic),
    COUNT: Method(_count, Counts().arithmetic),
    BOOLEAN: Method(_truth, MAX32),
}
