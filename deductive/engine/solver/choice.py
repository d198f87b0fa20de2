"""Chooses the back end that runs a system, and refuses the choices that cannot go together.

The dense back end is preferred. The agenda takes what that cannot run or would run slowly, and the interpreter takes
what cannot be compiled.
"""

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
# The agenda's generated code nests one loop for each premise of a rule, and Python allows only twenty nested loops.
MOST_PREMISES = 16
# Dense loops over more positions than this visit mostly unproved items, so the agenda wins unless they are vectorized.
MOST_SCALAR_POSITIONS = 4
# An item with more positions of one sort than this is discontinuous, and few such items are usually proved.
MOST_DENSE_POSITIONS = 3


class BackendChoice(NamedTuple):
    """A back end's name, and the reason for choosing it as a clause that can be shown to the user."""

    backend: BackendName
    reason: str


def choose_backend(
    program: Program, semiring: Semiring[Any], strategy: Strategy, wanted: str | None = None, is_refined: bool = False
) -> BackendChoice:
    """Choose the back end for a program, a semiring and a strategy.

    Args:
        wanted: the back end that the user asked for, if any.
        is_refined: whether labels have subsymbols, as in a latent model.

    Raises:
        OptionError: if the semiring, the strategy and the wanted back end do not go together.
    """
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
            raise OptionError(
                f"only the dense back end sums over subsymbols, and the {wanted} was asked for: leave out `backend`"
            )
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
    """Why the dense back end cannot run this, as a clause for a message, or None if it can."""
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
    """Why the dense back end cannot run a user's semiring, as a clause for a message, or None if it can."""
    subject = f"the {semiring.name} semiring"
    try:
        numbers_in_value = len(number_kinds(semiring))
        if not semiring.commutative:
            return f"{subject} is not declared commutative"
        if semiring.selective:
            return f"{subject} is selective, and only an agenda keeps its best proofs"
        if semiring.star is None and any(step.cyclic for step in plan.steps):
            return f"{subject} has no star, for the rules that stay in a cell"
        if numbers_in_value > MOST_WORDS:
            return f"{subject} has more than {MOST_WORDS} numbers in a value"
        if strategy.prunes:
            return f"{subject} can be pruned only on an agenda"
        method_for(semiring)
    except NotCompiled as error:
        return f"{subject} does not compile: {error}"
    return None


def _agenda_is_faster(program: Program) -> str | None:
    """Why the agenda is likely to beat the dense back end on a program that both can run, or None if it is not."""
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
