"""Which back end runs a system, and why."""

from typing import Any, Literal, NamedTuple

from deductive.engine.dense.evaluation import method_for
from deductive.engine.jit.arithmetic import MOST_WORDS
from deductive.engine.jit.cache import warn_once
from deductive.engine.jit.compiling import can_compile, check_compiling
from deductive.engine.jit.user_functions import NotCompiled, compiled_semiring, number_kinds
from deductive.engine.plan.plan import Plan, make_plan
from deductive.engine.plan.schedule import NoOrder
from deductive.errors import OptionError
from deductive.logic.system import Program
from deductive.semirings import ENTROPY, INSIDE, Semiring, is_builtin
from deductive.strategies import CoarseToFine
from deductive.strategies.strategy import Ordering, Strategy

BackendName = Literal["dense", "agenda", "interpreter"]
# Python allows twenty nested loops, and an agenda has one for each premise.
MOST_PREMISES = 16
# Loops over more positions than this visit mostly empty places, unless they run on vectors.
MOST_SCALAR_POSITIONS = 4
# Items with more positions in one input are discontinuous, and such items are sparse.
MOST_DENSE_POSITIONS = 3


class BackendChoice(NamedTuple):
    backend: BackendName
    reason: str


def choose_backend(
    program: Program, semiring: Semiring[Any], strategy: Strategy, wanted: str | None = None, is_refined: bool = False
) -> BackendChoice:
    """Raises `OptionError` if the semiring, the strategy and the wanted back end do not go together."""
    if wanted not in (None, "dense", "agenda", "interpreter"):
        raise OptionError(f"unknown back end {wanted!r}: choose dense, agenda or interpreter")
    strategy.check(semiring)
    semiring = INSIDE if semiring is ENTROPY else semiring
    if strategy.prunes and program.cell is None and not (is_refined and isinstance(strategy, CoarseToFine)):
        raise OptionError(f"pruning needs to know which items compete: call cell(…) on the system {program.name}")
    needs_agenda = isinstance(strategy, Ordering) and not strategy.is_exact
    if is_refined:
        check_compiling("a latent model, such as the English one,")
        if wanted not in (None, "dense"):
            raise OptionError(f"subsymbols, as a latent model has them, need the dense back end and not the {wanted}")
        return BackendChoice("dense", "its sums give the forest in which subsymbols are weighed")
    if wanted == "interpreter":
        if needs_agenda:
            raise OptionError("the interpreter does not take items in the order of a Priority: use the agenda back end")
        return BackendChoice("interpreter", "it was asked for")
    if needs_agenda:
        check_compiling("a Priority strategy")
    if not can_compile():
        warn_once("NUMBA_DISABLE_JIT is set, so the interpreter does all the work, which is far slower")
        return BackendChoice("interpreter", "NUMBA_DISABLE_JIT is set")
    obstacle = _against_dense(program, semiring, strategy)
    if wanted == "dense":
        if obstacle:
            raise OptionError(f"the dense back end cannot run {program.name}: {obstacle}")
        return BackendChoice("dense", "it was asked for")
    if wanted is None and not (obstacle := obstacle or _agenda_is_faster(program)):
        return BackendChoice("dense", "the items can be proved level by level, many at once")
    if any(len(rule.atoms) > MOST_PREMISES + 1 for rule in program.rules):
        if wanted or needs_agenda:
            raise OptionError(f"the agenda takes at most {MOST_PREMISES} premises in a rule: split the longer ones")
        return BackendChoice("interpreter", f"a rule has more than {MOST_PREMISES} premises")
    if wanted is None and not is_builtin(semiring) and not strategy.prunes and not isinstance(strategy, Ordering):
        try:
            compiled_semiring(semiring)
        except NotCompiled as error:
            return BackendChoice("interpreter", f"the {semiring.name} semiring does not compile: {error}")
    return BackendChoice("agenda", "it was asked for" if wanted else str(obstacle))


def _against_dense(program: Program, semiring: Semiring[Any], strategy: Strategy) -> str | None:
    if isinstance(strategy, Ordering):
        return f"{strategy.name} takes items one at a time"
    if any(keep.test for keep in strategy.passes()):
        return "a user's filter judges items one at a time"
    try:
        plan = make_plan(program)
    except NoOrder as error:
        return str(error)
    return None if is_builtin(semiring) else _against_vectors(plan, semiring, strategy)


def _against_vectors(plan: Plan, semiring: Semiring[Any], strategy: Strategy) -> str | None:
    """What keeps a user's semiring from the dense back end."""
    try:
        faults = {
            "is not declared commutative": not semiring.commutative,
            "is selective, and only an agenda keeps its best proofs": semiring.selective,
            "has no star, for the rules that stay in a cell": semiring.star is None
            and any(s.cyclic for s in plan.steps),
            f"has more than {MOST_WORDS} numbers in a value": len(number_kinds(semiring)) > MOST_WORDS,
            "can be pruned only on an agenda": strategy.prunes,
        }
        if fault := next((fault for fault, holds in faults.items() if holds), None):
            return f"the {semiring.name} semiring {fault}"
        method_for(semiring)
    except NotCompiled as error:
        return f"the {semiring.name} semiring does not compile: {error}"
    return None


def _agenda_is_faster(program: Program) -> str | None:
    plan = make_plan(program)
    if not any(relation.position_fields for relation in program.relations):
        return "there are no positions to lay a chart out by"
    for relation in program.relations:
        if max(map(relation.position_sorts.count, relation.position_sorts), default=0) > MOST_DENSE_POSITIONS:
            return f"few of the combinations of positions are likely to occur in {relation}"
    for step, nest in zip(plan.steps, plan.nests, strict=True):
        if len(step.position_sorts) > MOST_SCALAR_POSITIONS and (nest.ragged or not nest.vectorized):
            return f"few of the combinations of positions are likely to occur in {program.rules[step.rule]}"
    return None
