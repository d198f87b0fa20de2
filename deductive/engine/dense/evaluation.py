"""Evaluates a batch in each semiring: with the fastest arithmetic first, and a surer one where that is in doubt."""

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
from deductive.engine.dense.reading import ForestProof, is_exact, read_best_proofs
from deductive.engine.dense.run import Batch, Run, running
from deductive.engine.jit.arithmetic import LOG_SUM, MAX32, MAX64, MOST_WORDS, USERS, Arithmetic
from deductive.engine.jit.user_functions import compiled_semiring, number_kinds
from deductive.logic.rules import Relation
from deductive.semirings import BOOLEAN, COUNT, ENTROPY, INSIDE, VITERBI, Semiring
from deductive.strategies.strategy import KEEP_ALL


class Detail(Enum):
    """How much to read from a chart. A relation in its place asks for that relation's values, without proofs."""

    GOAL = "the goal's value and best proof"
    PROOFS = "every item's best proof, and its value in float64"


@define
class DenseAnswer:
    """What was read from one problem's chart.

    Attributes:
        places: where the items lie: the goal first, and then any others that were asked for.
        values: their values in the semiring.
        pruned: how many items pruning dropped.
        derivation: their best proofs, if the semiring has any and they were asked for.
    """

    places: Places
    values: list[Any]
    pruned: int
    derivation: ForestProof | None = None


Evaluate = Callable[[DenseModel, Batch, Detail | Relation], list[DenseAnswer]]


def _read(run: Run, detail: Detail | Relation) -> list[DenseAnswer]:
    """Reads each problem's values from a finished chart, without proofs."""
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
    answers = []
    for problem, pruned in enumerate(run.pruned):
        parts = [geometry.goal, *(run.live(geometry.slab_ranges[store.number], problem) for store in others)]
        places = Places(*map(np.concatenate, zip(*parts, strict=True)))
        answers.append(DenseAnswer(places, run.values(places, problem), pruned))
    return answers


def _add_proofs(run: Run, answers: list[DenseAnswer], first_of_ties: bool) -> bool:
    """Gives the answers their best proofs, and under Viterbi those proofs' values in float64.

    Returns False if there are too many near ties to settle. `first_of_ties` is as for `read_best_proofs`.
    """
    semiring = run.model.semiring
    owners = [k for k, answer in enumerate(answers) for value in answer.values if value != semiring.zero]
    if not owners:
        return True
    # A batch is read for its goals alone, and only a single problem for all of its items. Then the goal is
    # skipped if it has no proof.
    skipped = len(answers[0].values) - len(owners) if len(answers) == 1 else 0
    roots = Places(*(column[skipped:] for column in answers[0].places))
    if semiring is VITERBI and not first_of_ties:
        first_of_ties = is_exact(run, max(abs(value) for r in answers for value in r.values if value != semiring.zero))
    forest = read_best_proofs(run, roots, owners, first_of_ties, listed=len(answers[0].values) == 1)
    if forest is None:
        return False
    for root, problem in enumerate(dict.fromkeys(owners)):
        answer = answers[problem]
        answer.derivation = ForestProof(forest, problem, root)
        if semiring is VITERBI:
            answer.values[skipped:] = forest.scores[root : root + len(answer.values) - skipped]
    return True


def _best(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Viterbi: searches in float32, and again in float64 if a problem has huge weights or too many near ties."""
    with running(model, Encoding(MAX32), batch) as run:
        answers = _read(run, detail)
        in_range = max(map(abs, run.log_range)) < LARGEST_SINGLE_LOG
        if in_range and (isinstance(detail, Relation) or _add_proofs(run, answers, first_of_ties=False)):
            return answers
    if len(batch.problems) > 1:
        return _one_by_one(_best, model, batch, detail)
    with running(model, Encoding(MAX64), batch) as run:
        answers = _read(run, detail)
        _add_proofs(run, answers, first_of_ties=True)
        return answers


def _one_by_one(evaluate: Evaluate, model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Evaluates each problem alone, so that its arithmetic does not depend on the others in its batch."""
    return [evaluate(model, batch.only([problem]), detail)[0] for problem in range(len(batch.problems))]


def _truth(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Boolean: runs as a maximum in which every weight is one."""
    with running(model, Truth(), batch) as run:
        answers = _read(run, detail)
        if detail is Detail.PROOFS:
            _add_proofs(run, answers, first_of_ties=True)
        return answers


def _sum(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Inside: sums scaled plain numbers, or logarithms if a problem's values are too far apart for that."""
    with running(model, Scaled(), batch) as run:
        if run.reliable:
            return _read(run, detail)
    if len(batch.problems) > 1:
        return _one_by_one(_sum, model, batch, detail)
    with running(model, Encoding(LOG_SUM), batch) as run:
        return _read(run, detail)


def _count(model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """Counting: counts in float64, and puts a count that is too large for that together from its remainders."""
    with running(model, Counts(), batch) as run:
        answers = _read(run, detail)

    def measure(encoding: Encoding) -> list[float]:
        with running(model, encoding, batch) as run:
            return [value for k, answer in enumerate(answers) for value in run.values(answer.places, k)]

    counts = iter(exact_counts([value for answer in answers for value in answer.values], measure))
    for answer in answers:
        answer.values = list(islice(counts, len(answer.values)))
    return answers


def _users(encoding: Users, model: DenseModel, batch: Batch, detail: Detail | Relation) -> list[DenseAnswer]:
    """A user's semiring: runs the kernel that calls its compiled operations."""
    with running(model, encoding, batch) as run:
        return _read(run, detail)


def survivors(guide: DenseModel, batch: Batch) -> Batch:
    """Prunes a batch under the Viterbi model `guide`, and returns a batch whose masks allow just the survivors.

    That is how a semiring whose values cannot be ranked, such as counting, is pruned.
    """
    with running(guide, Estimates(), batch) as run:
        slabs, offset = (run.geometry.slab_ranges[guide.plan.cell_store.number], run.memory.integer("kept_offset"))
        masks = [run.live(slabs, problem, offset) for problem in range(len(batch.problems))]
        return evolve(batch, filter=KEEP_ALL, masks=masks, mask_rows=None, dropped=run.pruned)


def dropped(model: DenseModel, batch: Batch) -> DenseAnswer:
    """Returns the items that pruning drops from a batch of one problem, with their values under Viterbi or inside."""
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
    """The function that evaluates a batch in a semiring, and the arithmetic that it tries first."""

    evaluate: Evaluate
    arithmetic: Arithmetic


def arithmetic_for(semiring: Semiring[Any]) -> Arithmetic:
    """Returns the arithmetic that a semiring tries first, without compiling anything."""
    if (evaluated := INSIDE if semiring is ENTROPY else semiring) in METHODS:
        return METHODS[evaluated].arithmetic
    return USERS[min(words for words in USERS if words >= len(number_kinds(semiring)))]


def method_for(semiring: Semiring[Any]) -> Method:
    """Returns how a semiring is evaluated. Raises `NotCompiled` for a user's semiring that numba cannot compile."""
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
