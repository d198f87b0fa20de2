"""The dense back end's plan for a system: the chart's stores, the steps that fill each, and their order."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from attrs import frozen

from deductive.engine.plan.inequalities import implies, tightened
from deductive.engine.plan.layouts import LANE, Layout, default_layout, layout_by_level
from deductive.engine.plan.loops import Nest, in_range, make_nest
from deductive.engine.plan.order import Order, find_order
from deductive.engine.plan.schedule import Family, Invariants, NoOrder, Stage, place
from deductive.engine.plan.steps import Axiom, Step
from deductive.logic.linear import Linear
from deductive.logic.rules import Relation
from deductive.logic.sorts import Positions, Sort
from deductive.logic.system import Program


@frozen(eq=False)
class Store:
    """The part of the chart that holds one family of items, or one axiom.

    Attributes:
        number: its index in `Plan.stores`, where the axioms come first.
        positions: each position of an item, in terms of its slab's coordinates and its lane.
        domain: the constraints that those coordinates satisfy for an item that can exist.
        is_recursive: whether its items depend on items of their own stage, so that the order of its levels matters.
    """

    number: int
    relations: Family
    layout: Layout
    positions: tuple[Linear, ...]
    domain: tuple[Linear, ...]
    is_recursive: bool

    @property
    def sorts(self) -> tuple[Sort, ...]:
        """The sorts of its items' positions."""
        return self.relations[0].position_sorts

    @property
    def starts_at_zero(self) -> bool:
        """Whether the first lane of every row is lane 0."""
        lane, others = Linear.of(LANE), [holds for holds in self.domain if not holds.coefficient(LANE)]
        return implies(self.domain, lane) and all(
            implies([lane, *others], holds) for holds in self.domain if holds.coefficient(LANE) > 0
        )


@frozen(eq=False)
class Plan:
    """Everything about a system that does not depend on the semiring or on any input.

    Attributes:
        sizes: the name that loops give to the largest position of each sort.
        nests: the loops of each step.
        stages: the stores that rules fill, in order; those of a stage advance together, level by level.
    """

    program: Program
    sizes: Mapping[Sort, str]
    axioms: tuple[Axiom, ...]
    steps: tuple[Step, ...]
    nests: tuple[Nest, ...]
    stores: tuple[Store, ...]
    stages: tuple[tuple[Store, ...], ...]
    store_of: Mapping[Relation, Store]
    order: Order

    @property
    def cell_store(self) -> Store:
        """The store of the items that pruning compares. The system must have declared a cell."""
        assert self.program.cell is not None
        return self.store_of[self.program.cell.item.relation]


@lru_cache(maxsize=64)
def make_plan(program: Program, fold: bool = True) -> Plan:
    """Plans a program for the dense back end. If `fold`, its rules are folded, unless that leaves no order.

    Raises:
        NoOrder: if the dense back end cannot run the program. The message says why.
    """
    for rule in program.rules:
        if not rule.is_plain:
            raise NoOrder(f"its items cannot be listed in advance, as a rule has nested terms or numbers: {rule}")
    try:
        order = find_order(program, fold)
    except NoOrder:
        order = find_order(program, fold=False)
    steps, axioms, invariants, stages = order.steps, order.axioms, order.invariants, order.stages
    sorts = (sort for relation in program.relations for sort in relation.sorts if isinstance(sort, Positions))
    sizes: dict[Sort, str] = {sort: f"size{k}" for k, sort in enumerate(dict.fromkeys(sorts))}
    layouts, nests = _lay_out(stages, steps, invariants, sizes)

    families = [(axiom.relation,) for axiom in axioms] + [f for stage in stages for f in stage.families]
    recursive = {family for stage in stages for family in stage.levels}
    stores = {}
    for number, family in enumerate(families):
        layout, position_sorts = layouts[family[0]], family[0].position_sorts
        positions, domain = layout.positions(len(position_sorts))
        places = {f"p{k}": position for k, position in enumerate(positions)}
        domain += [holds.substitute(places) for holds in invariants.get(family[0], ())]
        domain += in_range(positions, position_sorts, sizes)
        stores[family] = Store(number, family, layout, (*positions,), (*tightened(domain),), family in recursive)
    return Plan(
        program,
        sizes,
        tuple(axioms),
        tuple(steps),
        tuple(nests[step] for step in steps),
        tuple(stores.values()),
        tuple(tuple(stores[family] for family in stage.families) for stage in stages),
        {relation: store for family, store in stores.items() for relation in family},
        order,
    )


def _lay_out(
    stages: Sequence[Stage], steps: Sequence[Step], invariants: Invariants, sizes: Mapping[Sort, str]
) -> tuple[dict[Relation, Layout], dict[Step, Nest]]:
    """Chooses each relation's layout, and finds each step's loops.

    It goes from the goal down, so that a relation whose level is free is laid out to suit the step that reads it.
    """
    layouts = {
        relation: layout_by_level(relation, level)
        for stage in stages
        for family, level in stage.levels.items()
        for relation in family
    }
    nests = {}
    for family in (family for stage in reversed(stages) for family in stage.families):
        layout = next((layouts[r] for r in family if r in layouts), None) or default_layout(family[0])
        layouts |= dict.fromkeys(family, layout)
        for step in steps:
            if step.head.relation in family:
                nests[step] = make_nest(step, layouts, invariants, sizes)
    for relation in (atom.relation for step in steps for atom in step.atoms):
        # An operand that still has no layout is read one item at a time, as `length[n]` is. If it has one position,
        # that becomes its level, so that loops can skip the positions that have no item.
        by_position = len(relation.position_fields) == 1
        layouts.setdefault(relation, layout_by_level(relation, place(0)) if by_position else default_layout(relation))
    return layouts, nests
