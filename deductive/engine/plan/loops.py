"""Turns a step's position variables into nested loops with exact bounds. One of the loops is over the head's lanes."""

from collections.abc import Mapping, Sequence
from itertools import islice, product

from attrs import evolve, frozen

from deductive.engine.plan.inequalities import implies, project_out, solve_for, tightened
from deductive.engine.plan.layouts import LANE, Layout, layout_along
from deductive.engine.plan.schedule import Invariants, at, known_in
from deductive.engine.plan.steps import Step
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Relation
from deductive.logic.sorts import Sort

# How many choices of shifts are tried to vectorize a step. This is all of them for up to four summed positions.
MOST_SHIFTS = 81


@frozen
class Loop:
    """A loop variable, and the constraints `expression >= 0` that bound it in terms of the loops around it."""

    name: str
    bounds: tuple[Linear, ...]


@frozen
class Nest:
    """The loops that apply a step to one level of its head.

    Attributes:
        guard: what the level and the problem's size must satisfy.
        outer: the loops over the head's slab coordinates, other than the level.
        lane: the loop over the head's lanes.
        inner: the loops over the positions that are summed over, such as a split point.
        vectorized: whether all lanes are proved at once. If not, `lane` is a loop like the others.
        operands: the step's operands, with their positions in terms of the loop variables.
        filter: the step's filter, likewise.
        ragged: empty unless the lanes are proved at once although the inner loops' bounds depend on the lane. Then it
            has the same loops with the lane innermost: the summed positions of any lane, then the lanes that have them.
    """

    guard: tuple[Linear, ...]
    outer: tuple[Loop, ...]
    lane: Loop
    inner: tuple[Loop, ...]
    vectorized: bool
    operands: tuple[Atom, ...]
    filter: Atom | None = None
    ragged: tuple[Loop, ...] = ()


def in_range(positions: Sequence[Linear], sorts: Sequence[Sort], sizes: Mapping[Sort, str]) -> list[Linear]:
    """The constraints that put each position between 0 and the size of its sort."""
    return [c for p, sort in zip(positions, sorts, strict=True) for c in (p, Linear.of(sizes[sort]) - p)]


def make_nest(step: Step, layouts: dict[Relation, Layout], invariants: Invariants, sizes: Mapping[Sort, str]) -> Nest:
    """Finds a step's loops. For an operand with no layout yet, adds to `layouts` one that vectorizes them, if any."""
    head, step = layouts[step.head.relation], _renamed(step)
    unknowns = list(step.position_sorts)
    equations = [Linear.of(name) - at(step.head, form) for name, form in head.definitions]
    solved, left = solve_for([*equations, *step.equations], unknowns)
    inner = [name for name in unknowns if name not in solved]

    constraints = known_in(step, invariants)
    constraints += in_range([*map(Linear.of, unknowns)], [*step.position_sorts.values()], sizes)
    for atom in (step.head, *step.atoms):
        constraints += in_range(atom.positions, atom.relation.position_sorts, sizes)
    constraints += [at(step.head, holds) for holds in invariants.get(step.head.relation, ())]
    constraints = tightened([constraint.substitute(solved) for constraint in constraints] + left)
    operands = [_substituted(atom, solved) for atom in step.atoms]
    needed = step.filter and _substituted(step.filter, solved)
    order = [*head.slab_names, LANE, *inner]
    given = [Linear.of(size) for size in sizes.values()]

    ragged = None
    # A split point moves with its span, so it is measured from the lane. Each summed position may move with the lane,
    # stay, or move against it. A head that has only one lane cannot be vectorized.
    choices = product((1, 0, -1), repeat=len(inner)) if head.lane.terms else ()
    for shifts in islice(choices, MOST_SHIFTS):
        shift = {name: Linear.of(name) + Linear.of(LANE) * k for name, k in zip(inner, shifts, strict=True)}
        shifted = [_substituted(atom, shift) for atom in operands]
        chosen = _contiguous(shifted, layouts)
        if chosen is not None:
            loops = _loops([c.substitute(shift) for c in constraints], order, given)
            if not any(b.coefficient(LANE) for loop in loops[len(head.slab) + 1 :] for b in loop.bounds):
                layouts.update(chosen)
                return _nest(loops, len(head.slab), True, shifted, needed)
            ragged = ragged or (chosen, shift, _nest(loops, len(head.slab), True, shifted, needed))
    if ragged:
        chosen, shift, nest = ragged
        layouts.update(chosen)
        loops = _loops([c.substitute(shift) for c in constraints], [*head.slab_names, *inner, LANE], given)
        return evolve(nest, ragged=tuple(loops[len(head.slab) :]))
    return _nest(_loops(constraints, order, given), len(head.slab), False, operands, needed)


def _renamed(step: Step) -> Step:
    """Renames the step's position variables, so that they cannot clash with other names in generated source."""
    new = {
        name: Linear.of(f"{name}_" if name.isascii() and name.isidentifier() else f"variable{k}")
        for k, name in enumerate(step.position_sorts)
    }
    return evolve(
        step,
        head=_substituted(step.head, new),
        operands=tuple((slot, _substituted(atom, new)) for slot, atom in step.operands),
        filter=step.filter and _substituted(step.filter, new),
        constraints=tuple(constraint.substitute(new) for constraint in step.constraints),
        equations=tuple(equation.substitute(new) for equation in step.equations),
    )


def _nest(loops: list[Loop], lane: int, vectorized: bool, operands: list[Atom], needed: Atom | None) -> Nest:
    """Divides the loops, of which the first is the level's and `loops[lane]` is the lane's, into a nest's parts."""
    outer, inner = tuple(loops[1:lane]), tuple(loops[lane + 1 :])
    return Nest(loops[0].bounds, outer, loops[lane], inner, vectorized, tuple(operands), needed)


def _substituted(atom: Atom, values: Mapping[str, Linear]) -> Atom:
    arguments = (a.substitute(values) if isinstance(a, Linear) else a for a in atom.arguments)
    return Atom(atom.relation, tuple(arguments))


def _contiguous(operands: list[Atom], layouts: dict[Relation, Layout]) -> dict[Relation, Layout] | None:
    """Layouts in which the head's next lane needs each operand's next lane, in the same slab; or None."""
    chosen: dict[Relation, Layout] = {}
    for atom in operands:
        layout = layouts.get(atom.relation) or chosen.get(atom.relation)
        layout = layout or layout_along([position.coefficient(LANE) for position in atom.positions])
        if layout is None or at(atom, layout.lane).coefficient(LANE) != 1:
            return None
        if any(at(atom, coordinate).coefficient(LANE) for coordinate in layout.slab):
            return None
        chosen[atom.relation] = layout
    return chosen


def _loops(constraints: list[Linear], order: list[str], given: list[Linear]) -> list[Loop]:
    """A loop for each variable in `order`, outermost first, without bounds that `given` and other bounds imply."""
    bounds: dict[str, list[Linear]] = {}
    for name in reversed(order[1:]):
        bounds[name] = [constraint for constraint in constraints if constraint.coefficient(name)]
        constraints = project_out(constraints, name)
    bounds[order[0]] = constraints
    known, loops = list(given), []
    for name in order:
        # Bounds that mention the lane are tried for redundancy first, as they can prevent vectorizing.
        needed = sorted(bounds[name], key=lambda bound: not bound.coefficient(LANE))
        for bound in list(needed):
            others = [other for other in needed if other != bound]
            if implies(known + others, bound):
                needed = others
        known += needed
        loops.append(Loop(name, tuple(needed)))
    return loops
