"""Refuses the answers that rounding would spoil when log weights are huge.

A float64 has 16 digits, so -1e30 + 2.5 is -1e30. That does no harm while a proof without the huge score exists, as with
a mask. But if the proofs that matter all have one, their other scores are lost, and nothing tells those proofs apart.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deductive._util.limits import LARGEST_LOG_WEIGHT
from deductive.engine.inputs.facts import Floats
from deductive.engine.inputs.problem import Problem
from deductive.errors import LimitError
from deductive.semirings import INSIDE, VITERBI, Semiring
from deductive.semirings.expectations import MeanSemiring

# A problem with no log weight further from zero than this is never refused, however many of them a proof has.
LARGE_SCORE = 1e6
# Up to this log total, probabilities keep about seven digits.
LARGEST_FOR_PROBABILITIES = 1e8
# Proofs whose scores agree to 12 digits count as tied. So they are ranked only if the size of the best score is at most
# the first limit times that of the smallest weight's score (taken as at least 1). If all scores are whole numbers, two
# proofs differ by at least 1, and the second limit is enough.
LARGEST_FOR_RANKING, LARGEST_FOR_RANKING_WHOLE_NUMBERS = 1e8, 9e11
# Entropy is the difference of two numbers of the log total's size, and its error grows as the square of that size.
LARGEST_FOR_ENTROPY_FROM_COUNTS = 1e3


def check_value(semiring: Semiring[Any], value: Any, problems: Sequence[Problem]) -> None:
    """Raises `LimitError` if rounding may have spoilt the goal's value.

    `problems` is one problem, or the successive additions to a growing chart. The last one's `highest` covers them all.
    """
    if isinstance(semiring, MeanSemiring):
        check_probabilities(value[0], problems)
    elif (semiring is VITERBI or semiring is INSIDE) and _needs_checking(value, problems):
        scores = _scores(problems)
        _check_range(value)
        if (cancelled := _cancelled(scores)) > LARGEST_FOR_PROBABILITIES * max(1.0, abs(value)):
            raise _cancelling(cancelled)


def check_probabilities(log_total: float, problems: Sequence[Problem]) -> None:
    """Raises `LimitError` if rounding may have spoilt the proofs' probabilities, and so counts, samples and means."""
    if _needs_checking(log_total, problems):
        _check(log_total, _scores(problems), LARGEST_FOR_PROBABILITIES, "the proofs' probabilities")


def check_ranking(best: float, problems: Sequence[Problem]) -> None:
    """Raises `LimitError` if rounding may hide which proof is best. `best` is the goal's Viterbi value."""
    if _needs_checking(best, problems):
        scores = _scores(problems)
        sizes = np.abs(scores[scores != 0])
        limit = LARGEST_FOR_RANKING * max(1.0, sizes.min().item() if len(sizes) else 0.0)
        if (scores == scores.round()).all():
            limit = max(limit, LARGEST_FOR_RANKING_WHOLE_NUMBERS)
        _check(best, scores, limit, "the order of the proofs")


def counts_give_entropy(log_total: float, problem: Problem) -> bool:
    """Says whether the log total less the expected log weight is precise enough to serve as the entropy."""
    limit = LARGEST_FOR_ENTROPY_FROM_COUNTS
    if log_total == -np.inf or (abs(log_total) <= limit and problem.highest <= limit):
        return True
    return bool(np.abs(_scores([problem])).max(initial=0) <= limit)


def _needs_checking(value: float, problems: Sequence[Problem]) -> bool:
    """Says whether the value or a weight is large enough for rounding to matter. It reads no facts, so is quick."""
    return (abs(value) > LARGEST_FOR_PROBABILITIES or problems[-1].highest > LARGE_SCORE) and value > -np.inf


def _scores(problems: Sequence[Problem]) -> Floats:
    """Collects the weights that were given as logarithms. No others can be huge: a float's log is within ±745."""
    logs = [facts.log_weights for problem in problems for facts in problem.facts.values() if facts.logarithmic]
    return np.concatenate([np.zeros(0), *logs])


def _cancelled(scores: Floats) -> float:
    """Returns the size of the largest pair of scores that could cancel in a proof, and so not show in its value."""
    return float(min(scores.max(initial=0), -scores.min(initial=0)))


def _check(value: float, scores: Floats, limit: float, lost: str) -> None:
    """Raises `LimitError` if the value or cancelling scores exceed `limit`. `lost` names what rounding would spoil."""
    _check_range(value)
    if (cancelled := _cancelled(scores)) > limit:
        raise _cancelling(cancelled)
    if abs(value) > limit and np.abs(scores).max(initial=0) > LARGE_SCORE:
        remedy = (
            "If the negative ones are masks, then they rule out every proof: unmask one, or mask with -inf to be told "
            "that there is no proof"
            if value < 0
            else "Scale the scores down; to force a choice, mask its alternatives with -inf"
        )
        raise LimitError(
            f"the scores are so large that the goal's log weight is {value:.6g}, and at that size float64 loses {lost} "
            f"to rounding. {remedy}"
        )


def _check_range(value: float) -> None:
    if value <= -LARGEST_LOG_WEIGHT:
        raise LimitError(
            f"the scores give every proof a log weight of {-LARGEST_LOG_WEIGHT:g} or less, which is out of range. If "
            "they are masks, unmask a proof, or mask with -inf to be told that there is no proof"
        )


def _cancelling(size: float) -> LimitError:
    return LimitError(
        f"there are scores as large as both {size:.6g} and {-size:.6g}; where they cancel, float64 loses the smaller "
        "scores to rounding. Scale the scores down, and mask with -inf"
    )
