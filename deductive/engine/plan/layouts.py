"""Where the dense chart stores an item: its positions pick a *slab* and a *lane*, and its labels a row of that slab.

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
    """An item's slab coordinates and lane, each as a sum of its positions. The first coordinate is the level."""

    slab: tuple[Linear, ...]
    lane: Linear

    @property
    def slab_names(self) -> list[str]:
        """The loop variable of each of the slab's coordinates."""
        return [LEVEL, *(f"extra{k}" for k in range(1, len(self.slab)))]

    @property
    def definitions(self) -> list[tuple[str, Linear]]:
        """Each coordinate's variable and then the lane's, with its value in terms of the positions."""
        return [*zip(self.slab_names, self.slab, strict=True), (LANE, self.lane)]

    def positions(self, count: int) -> tuple[list[Linear], list[Linear]]:
        """Inverts the layout: gives each position in terms of the coordinates, and the constraints on those."""
        names = [f"p{k}" for k in range(count)]
        solved, left = solve_for([Linear.of(name) - form for name, form in self.definitions], names)
        return [solved[name] for name in names], left


def layout_by_level(relation: Relation, level: Linear) -> Layout:
    """The layout that has this level.

    The next lane has all the positions of one sort further by one, as when a span moves right, if that keeps the
    level the same.
    """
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
    coordinates = [place(k) - place(lane) if k in together else place(k) for k in extras]
    return Layout((level, *coordinates), place(lane))


def layout_along(direction: Sequence[int]) -> Layout | None:
    """The layout in which the next lane holds the item whose positions are further by `direction`.

    There is none unless some position moves by exactly one.
    """
    lead = next((k for k, step in enumerate(direction) if abs(step) == 1), None)
    if lead is None:
        return None
    lane = place(lead) * direction[lead]
    slab = tuple(place(k) - lane * step for k, step in enumerate(direction) if k != lead)
    return Layout(slab or (Linear(),), lane)


def default_layout(relation: Relation) -> Layout:
    """The layout whose lanes shift all the positions of the relation's first sort, or one lane if it has none."""
    sorts = relation.position_sorts
    return layout_along([int(sort == sorts[0]) for sort in sorts]) or Layout((Linear(),), Linear())
