"""Where an item lies: its positions pick a *slab* and a *lane*, and its labels pick a row of that slab.

A row's lanes are next to each other in memory, so one vector instruction proves several items.
"""

from collections.abc import Sequence

from attrs import frozen

from deductive.engine.plan.inequalities import solve_for
from deductive.engine.plan.schedule import place
from deductive.logic.linear import Linear
from deductive.logic.rules import Relation

LANE = "lane"
LEVEL = "level"


@frozen
class Layout:
    """A change of variables from positions. The first of the slab's coordinates is the level."""

    slab: tuple[Linear, ...]
    lane: Linear

    @property
    def slab_names(self) -> list[str]:
        return [LEVEL, *(f"extra{k}" for k in range(1, len(self.slab)))]

    @property
    def definitions(self) -> list[tuple[str, Linear]]:
        return [*zip(self.slab_names, self.slab, strict=True), (LANE, self.lane)]

    def positions(self, count: int) -> tuple[list[Linear], list[Linear]]:
        """The way back: each position from the coordinates, and what the coordinates must satisfy."""
        names = [f"p{k}" for k in range(count)]
        solved, left = solve_for([Linear.of(name) - form for name, form in self.definitions], names)
        return [solved[name] for name in names], left


def layout_by_level(relation: Relation, level: Linear) -> Layout:
    """The layout with this level. Its lanes shift a whole sort of positions where the level allows that."""
    sorts = relation.position_sorts
    free = list(range(len(sorts)))
    if level.terms:
        free.remove(max(k for k in free if level.coefficient(f"p{k}")))
    if not free:
        return Layout((level,), Linear())
    lane, *extras = free
    together = [k for k, sort in enumerate(sorts) if sort == sorts[lane]]
    if sum(level.coefficient(f"p{k}") for k in together):
        together = []
    return Layout((level, *(place(k) - place(lane) * (k in together) for k in extras)), place(lane))


def layout_along(direction: Sequence[int]) -> Layout | None:
    """The layout in which the next lane holds the item whose positions are further by `direction`."""
    lead = next((k for k, step in enumerate(direction) if abs(step) == 1), None)
    if lead is None:
        return None
    lane = place(lead) * direction[lead]
    slab = tuple(place(k) - lane * step for k, step in enumerate(direction) if k != lead)
    return Layout(slab or (Linear(),), lane)


def default_layout(relation: Relation) -> Layout:
    sorts = relation.position_sorts
    return layout_along([int(sort == sorts[0]) for sort in sorts]) or Layout((Linear(),), Linear())
