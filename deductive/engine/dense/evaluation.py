"""For each built-in semiring: the fastest arithmetic first, and a surer one where that cannot be trusted."""

import math
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import count
from typing import Any

import numpy as np
from attrs import define

from deductive.engine.dense.encodings import LOG_2, Counts, Encoding, LogCounts, Residues, Scaled, Truth
from deductive.engine.dense.geometry import Places
from deductive.engine.dense.model import Model
from deductive.engine.dense.reading import Forest, ForestReader
from deductive.engine.dense.run import Batch, Run, running
from deductive.engine.kernel.arithmetic import LOG_SUM, MAX32, MAX64, Arithmetic
from deductive.semirings import BOOLEAN, COUNT, INSIDE, VITERBI, Semiring

EXACT_FLOATS = 2**53
# A product of two remainders must be an exact float64.
LARGEST_MODULUS = (1 << 26) - 1


class Detail(Enum):
    GOAL = "the goal's value and best proof"
    VALUES = "every item's value, as the kernel has it"
    PROOFS = "every item's best proof, and its value in float64"


@define
class Reading:
    """Values from one problem's chart: the goal's first, then every other item's if they were asked for."""

    places: Places
    values: list[Any]
    pruned: int
    forest: Forest | None = None


def _read(run: Run, detail: Detail) -> list[Reading]:
    geometry, problems = run.geometry, np.arange(len(run.batch.problems))
    if detail is Detail.GOAL:
        values = run.values(geometry.goal, problems)
        return [Reading(geometry.goal, [value], pruned) for value, pruned in zip(values, run.pruned, strict=True)]
    plan = run.model.plan
    others = [store for store in plan.stores if store.relations[0].declare and plan.program.goal not in store.relations]
    readings = []
    for problem, pruned in enumerate(run.pruned):
        parts = [geometry.goal, *(run.live(geometry.slab_ranges[store.number], problem) for store in others)]
        places = Places(*map(np.concatenate, zip(*parts, strict=True)))
        readings.append(Reading(places, run.values(places, problem), pruned))
    return readings


def _with_forests(run: Run, detail: Detail, first_of_ties: bool) -> list[Reading]:
    readings, reader = _read(run, detail), ForestReader(run, first_of_ties)
    for problem, reading in enumerate(readings if detail is not Detail.VALUES else ()):
        skipped = int(reading.values[0] == run.model.semiring.zero)
        if len(reading.values) > skipped:
            roots = Places(*(column[skipped:] for column in reading.places)) if skipped else reading.places
            reading.forest = reader.read(roots, problem)
            if run.model.semiring is VITERBI:
                reading.values[skipped:] = reading.forest.scores.tolist() if reading.forest else [math.nan]
    return readings


def _best(model: Model, batch: Batch, detail: Detail, precise: bool = False) -> list[Reading]:
    """Searches in float32, and again in float64 if too many proofs are within its rounding of the best."""
    with running(model, Encoding(MAX64 if precise else MAX32), batch) as run:
        if precise or run.fits_float32:
            readings = _with_forests(run, detail, first_of_ties=precise)
        else:
            readings = [Reading(run.geometry.goal, [math.nan], 0) for _ in batch.problems]
    for problem, reading in enumerate(readings):
        if math.isnan(reading.values[-1]):
            (readings[problem],) = _best(model, batch.only([problem]), detail, precise=True)
    return readings


def _truth(model: Model, batch: Batch, detail: Detail) -> list[Reading]:
    with running(model, Truth(), batch) as run:
        return _with_forests(run, detail, first_of_ties=True) if detail is Detail.PROOFS else _read(run, detail)


def _sum(model: Model, batch: Batch, detail: Detail) -> list[Reading]:
    """Sums plain products, and logarithms for a problem whose values are too far apart for that."""
    with running(model, Scaled(), batch) as run:
        if run.reliable:
            return _read(run, detail)
    if len(batch.problems) > 1:
        return [_sum(model, batch.only([problem]), detail)[0] for problem in range(len(batch.problems))]
    with running(model, Encoding(LOG_SUM), batch) as run:
        return _read(run, detail)


def _count(model: Model, batch: Batch, detail: Detail) -> list[Reading]:
    """Counts in float64, and puts a larger count together from its remainders."""
    with running(model, Counts(), batch) as run:
        readings = _read(run, detail)
    large = [k for k, reading in enumerate(readings) if any(value >= EXACT_FLOATS for value in reading.values)]
    exact = _exact_counts(model, batch.only(large), [readings[k] for k in large]) if large else []
    digits = dict(zip(large, exact, strict=True))
    for problem, reading in enumerate(readings):
        pairs = zip(reading.values, digits.get(problem, reading.values), strict=True)
        reading.values = [math.inf if math.isnan(rough) else int(value) for rough, value in pairs]
    return readings


def _exact_counts(model: Model, batch: Batch, readings: list[Reading]) -> list[list[int]]:
    def measure(encoding: Encoding) -> list[list[float]]:
        with running(model, encoding, batch) as run:
            return [run.values(reading.places, problem) for problem, reading in enumerate(readings)]

    largest = math.log(max(value for reading in readings for value in reading.values if value >= EXACT_FLOATS))
    if largest == math.inf:
        largest = max(map(max, measure(LogCounts())))
    known, counts = 1, [[0] * len(reading.values) for reading in readings]
    for modulus in _coprime_moduli():
        inverse = pow(known, -1, modulus)
        counts = [
            [n + known * ((int(rest) - n) * inverse % modulus) for n, rest in zip(own, remainders, strict=True)]
            for own, remainders in zip(counts, measure(Residues(modulus=modulus)), strict=True)
        ]
        known *= modulus
        if known.bit_length() > largest / LOG_2 + 2:
            break
    return counts


def _coprime_moduli() -> Iterator[int]:
    used = 1
    for modulus in count(LARGEST_MODULUS, -2):
        if math.gcd(modulus, used) == 1:
            used *= modulus
            yield modulus


def survivors(guide: Model, batch: Batch) -> tuple[list[Places], list[int]]:
    """What the batch's filter keeps by Viterbi merit, and how many items it drops."""
    with running(guide, Encoding(MAX32), batch) as run:
        slabs, offset = run.geometry.slab_ranges[guide.plan.cell_store.number], run.memory.integer("kept_offset")
        return [run.live(slabs, problem, offset) for problem in range(len(batch.problems))], run.pruned


@define(frozen=True)
class Method:
    """How a semiring is evaluated.

    Attributes:
        arithmetic: the one that usually suffices.
        has_merit: whether its values can rank a cell's items.
    """

    evaluate: Callable[[Model, Batch, Detail], list[Reading]]
    arithmetic: Arithmetic
    has_merit: bool


METHODS: dict[Semiring[Any], Method] = {
    VITERBI: Method(_best, MAX32, has_merit=True),
    INSIDE: Method(_sum, Scaled().arithmetic, has_merit=True),
    COUNT: Method(_count, Counts().arithmetic, has_merit=False),
    BOOLEAN: Method(_truth, MAX32, has_merit=False),
}
