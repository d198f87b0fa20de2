"""Lowers one step to a function for each pass. All of them are built from the step's one nest and its accesses.

The step's table has an *entry* for each combination of labels: a head row, a row for each operand, and a weight.
Entries with the same operand rows form a *group*. An entry at particular positions is a hyperedge.
"""

from collections.abc import Sequence
from math import inf

from deductive.engine.plan.layouts import LANE, LEVEL
from deductive.engine.plan.loops import Loop
from deductive.engine.plan.lowering.tree import (
    Access,
    AllLanes,
    Assign,
    Block,
    Call,
    Expression,
    For,
    If,
    Jump,
    Locate,
    Range,
    Row,
    StepFunction,
    Update,
    Value,
    Variable,
    While,
    apply,
    call,
    limits,
    m,
    v,
)
from deductive.engine.plan.plan import Plan
from deductive.engine.plan.schedule import at
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom

# The parameters that pick out one item.
ITEM = ("slab", "row", LANE)


class StepPasses:
    """The passes over one step of a plan. If `scaled`, each level's values are stored without a power of two."""

    def __init__(self, plan: Plan, number: int, scaled: bool) -> None:
        self._plan, self._number, self._scaled = plan, number, scaled
        self._step, self._nest = plan.steps[number], plan.nests[number]
        store = plan.store_of[self._step.head.relation]
        self._head = Access(store, tuple(map(Linear.of, store.layout.slab_names)), Linear.of(LANE))
        self._operands = [_access(plan, atom) for atom in self._nest.operands]
        self._filter = self._nest.filter and _access(plan, self._nest.filter)
        # The loops over the summed positions, for all the lanes that are proved at once.
        self._splits = self._nest.ragged[:-1] or self._nest.inner
        # Where results go: the head's slab, the first place in its row, and the number of places.
        self._target = (Locate("slab", self._head), _start(self._head), v.count)

    def forward(self) -> StepFunction:
        """Adds the step's hyperedges to the items of one level."""
        step = self._step
        can_pick = step.selector and self._plan.store_of[step.selector.relation].layout.slab == (Linear(),)
        if not self._nest.inner and (len(step.summed) < 2 or can_pick):
            body = self._forward_by_head()
        else:
            body = self._forward_by_group()
        return self._level_function("prove", [self._count_places(), *body])

    def scale(self) -> StepFunction:
        """Bounds the values that the step can give to one level, so that the level's scale can be chosen first."""
        high, low = self._total(m.level_high), self._total(m.level_low)
        bound = call("bound_scale", Locate("level", self._head), v.step, high, low)
        return self._level_function("bound_scale", [For(self._splits, [bound])])

    def backward(self) -> StepFunction:
        """Passes the outside values of one level's items down to their operands, and counts each entry's uses."""
        cells, start = Locate("cells", self._head), _start(self._head)
        count_entries = call("count_entries", v.group, m.entering, cells, start, m.product_at, v.count)
        pass_down: Block = [
            call("pass_down", v.hyperedges, len(self._operands), v.count, bool(self._nest.ragged)),
            If(apply("and", m.counting, self._sum_products()), [count_entries]),
        ]
        pull = If(apply("and", v.hyperedges, call("pull", v.group, cells, start, v.count)), pass_down)
        groups = self._each_group(call("passes_down", v.group, cells), pull)
        return self._level_function("pass_down", [self._count_places(), *groups])

    def best_hyperedges(self) -> StepFunction:
        """Adds to the forest of best proofs each of one item's hyperedges whose score reaches the threshold."""
        record = self._record(call("add_edge", v.hyperedge), m.edges, "node_for")
        return self._item_function(record, stops_early=False)

    def listing(self, likely_only: bool) -> StepFunction:
        """Lists each of one item's hyperedges whose score reaches the threshold.

        With `likely_only`, a scaled sum tries the heaviest entries first, and stops when the rest weigh too little.
        """
        record = self._record(call("add_hyperedge", v.hyperedge, v.score), m.found_hyperedges, "key_of")
        return self._item_function(record, stops_early=likely_only and self._scaled)

    # What the passes share.

    def _function(self, name: str, parameters: tuple[str, ...], body: Block) -> StepFunction:
        stores = tuple(access.store for access in (self._head, *self._operands, self._filter) if access)
        return StepFunction(name, self._number, parameters, body, tuple(self._plan.sizes.values()), stores)

    def _level_function(self, name: str, body: Block) -> StepFunction:
        """A function that runs the body for each slab of a level, and for its lanes at once or one by one."""
        nest = self._nest
        lanes = AllLanes(nest.lane, body) if nest.vectorized else For((nest.lane,), body)
        return self._function(name, (LEVEL,), [If(_all_hold(nest.guard), [For(nest.outer, [lanes])])])

    def _count_places(self) -> Assign:
        """Each lane has one place in a row for each problem of the batch."""
        return Assign(v.count, (v.end - v.lane) * m.batch if self._nest.vectorized else m.batch)

    def _each_live_split(self, loops: Sequence[Loop], rows: Expression, index: Expression, body: Block) -> Block:
        """Reads the operands' rows from a table, then loops only between the levels at which each row has items."""
        narrowed = list(loops)
        block: Block = []
        symbols: list[tuple[str, Expression]] = []
        for k, operand in enumerate(self._operands):
            block.append(Assign(_row(k), rows[index * m.arity + k]))
            depths = [depth for depth, loop in enumerate(loops) if operand.level.coefficient(loop.name)]
            if depths:
                first, last = f"first_level{k}", f"last_level{k}"
                symbols += [(first, m.first_level[_row(k)]), (last, m.last_level[_row(k)])]
                loop = narrowed[depths[-1]]
                live = (operand.level - Linear.of(first), Linear.of(last) - operand.level)
                narrowed[depths[-1]] = Loop(loop.name, loop.bounds + live)
        return [*block, For(tuple(narrowed), body, rolled=True, symbols=tuple(symbols))]

    def _total(self, by_level: Expression) -> Expression:
        return apply("+", *(by_level[Locate("level", operand)] for operand in self._operands))

    def _rescaling(self) -> Expression:
        """The power of two that brings a product of the operands' stored values to the scale of the head's level."""
        exponent = self._total(m.level_exponent) - m.level_exponent[Locate("level", self._head)]
        return apply("rescaling", exponent, self._total(m.level_high))

    def _slab_filter(self) -> Access | None:
        """The step's filter, if one slab has its items for all the lanes. Otherwise it is not used."""
        if self._filter and not any(coordinate.coefficient(LANE) for coordinate in self._filter.slab):
            return self._filter
        return None

    # By group: the sum over positions is taken once for each group, and serves all of its entries.

    def _forward_by_group(self) -> Block:
        needed = self._slab_filter()
        wanted = call("is_needed", v.group, Locate("cells", needed)) if needed else None
        add = If(apply("and", v.hyperedges, self._sum_products()), [call("apply_rules", v.group, *self._target)])
        return self._each_group(wanted, add)

    def _sum_products(self) -> Call:
        return call("sum_ragged" if self._nest.ragged else "sum_products", v.hyperedges, len(self._operands), v.count)

    def _each_group(self, wanted: Call | None, reduction: If) -> Block:
        """For each group that is wanted, collects the hyperedges whose operands all have items, and reduces them."""
        setup, factor = self._shared_rescaling()
        next_group = Update(v.group, "+", 1)
        body: Block = []
        if self._operands:
            # Groups are sorted by one operand's row, their lead. If that row is empty, all its groups are skipped.
            lead = m.group_lead[v.group]
            skip = Assign(v.group, m.group_skip[v.group])
            body.append(If(m.first_level[lead] > m.last_level[lead], [skip, Jump("continue")]))
        if wanted:
            body.append(If(apply("not", wanted), [next_group, Jump("continue")]))
        body += [
            Assign(v.hyperedges, 0),
            *self._each_live_split(self._splits, m.group_rows, v.group, self._collect(factor)),
            reduction,
            next_group,
        ]
        return [*setup, Assign(v.group, m.step_groups[v.step]), While(v.group < m.step_groups[v.step + 1], body)]

    def _shared_rescaling(self) -> tuple[Block, Expression]:
        """A hyperedge's rescaling, and what prepares it. Over a single loop, it is tabulated once for all groups."""
        if not self._scaled or len(self._splits) != 1:
            return [], self._rescaling()
        (loop,) = self._splits
        factor = v.shared_factors[Variable(loop.name) - v.lowest]
        start = Assign((v.lowest, v.shared_factors), (limits(loop)[0], m.shared_factors))
        return [start, For((loop,), [Assign(factor, self._rescaling())], rolled=True)], factor

    def _collect(self, factor: Expression) -> Block:
        """Notes a hyperedge. To avoid a branch, one with an empty operand is noted too, and then overwritten."""
        arity = len(self._operands)
        block: Block = []
        for k in range(arity):
            block += self._note_operand(k, _row(k), arity * v.hyperedges + k)
        if self._scaled:
            block.append(Assign(m.factors[v.hyperedges], factor))
        if self._nest.ragged:
            for side, limit in enumerate(limits(self._nest.ragged[-1])):
                block.append(Assign(m.hyperedge_lanes[2 * v.hyperedges + side], (limit - v.lane) * m.batch))
        is_live = apply("&", *(apply("!=", _address(k), 0) for k in range(arity)))
        return [*block, Update(v.hyperedges, "+", is_live)]

    def _note_operand(self, k: int, row: Expression, place: Value) -> Block:
        """Looks up a row of operand `k`, and puts the address of its first lane at a place in `addresses`."""
        operand = self._operands[k]
        return [Assign(_address(k), Row(operand, row)), Assign(m.addresses[place], _address(k) + _start(operand))]

    # By head: with no position to sum over, each head row gathers its entries, `first` to `last`, and is written once.

    def _forward_by_head(self) -> Block:
        step = self._step
        # These operands have no label that the head lacks, so all the entries of a head have the same rows of them.
        shared = [k for k in range(len(self._operands)) if k not in step.summed]
        end_of_head = m.row_hyperedges[m.step_hyperedges[v.step] + m.hyperedge_head[v.last] + 1]
        body: Block = [Assign((v.first, v.last), (v.last, end_of_head))]
        for place, k in enumerate(shared):
            body += self._note_operand(k, _entry_row(v.first, k), place)
        required = [_address(k) for k in shared]
        if needed := self._slab_filter():
            required.append(Row(needed, m.hyperedge_filter[v.first]))
        if step.selector:
            gather = self._gather_selected(step.atoms.index(step.selector), len(shared))
        else:
            gather = [self._gather(v.first, v.last, len(shared), step.summed[0] if step.summed else None)]
        body.append(If(apply("and", *required), gather))

        setup: Block = [Assign(m.factors[0], self._rescaling())] if self._scaled else []
        setup.append(Assign(v.last, m.step_first_hyperedge[v.step]))
        return [*setup, While(v.last < m.step_first_hyperedge[v.step + 1], body)]

    def _gather(self, first: Expression, end: Expression, noted: int, summed: int | None = None) -> Call:
        """Sums a range of entries into their head, times their rows of operand `summed` and the `noted` addresses."""
        operand = (v.NO_OPERAND, 0, 0) if summed is None else self._operand_arguments(summed)
        return call("gather", first, end, *operand, noted, *self._target)

    def _operand_arguments(self, k: int) -> tuple[Value, ...]:
        return k, Locate("cells", self._operands[k]), _start(self._operands[k])

    def _gather_selected(self, selector: int, noted: int) -> Block:
        """With one token at each position, the token picks the other operand's row. Otherwise all entries are tried."""
        (picked,) = set(self._step.summed) - {selector}
        tokens = self._operands[selector]
        axiom = tokens.store.number
        pick: Block = [
            call("pick", v.first, v.last, *self._operand_arguments(picked), selector, axiom, _start(tokens), v.count),
            Assign(m.addresses[noted], m.product_at),
            self._gather(v.first, v.first + 1, noted + 1),
            Jump("continue"),
        ]
        gather_one = self._gather(v.hyperedge, v.hyperedge + 1, noted + 2)
        try_entry: Block = [
            *self._note_operand(picked, _entry_row(v.hyperedge, picked), noted),
            *self._note_operand(selector, _entry_row(v.hyperedge, selector), noted + 1),
            If(apply("and", _address(picked), _address(selector)), [gather_one]),
        ]
        is_one_hot = m.fact_sources[axiom * v.SOURCE_FIELDS + v.ONE_HOT]
        return [If(is_one_hot, pick), Range(v.hyperedge, v.first, v.last, try_entry)]

    # By item: the head's slab, row and lane are given, so the loops over them become conditions.

    def _item_function(self, record: Block, stops_early: bool) -> StepFunction:
        """A function that scores each hyperedge of one item, and records those that reach the threshold."""
        nest = self._nest
        applies = _all_hold([*nest.guard, *(bound for loop in (*nest.outer, nest.lane) for bound in loop.bounds)])
        splits = self._each_live_split(nest.inner, m.hyperedge_rows, v.hyperedge, self._score(record, stops_early))
        first, end = m.row_hyperedges[v.own], m.row_hyperedges[v.own + 1]
        begin = Assign((v.own, v.work), (m.step_hyperedges[v.step] + v.row, 0))
        finish = Update(m.work, "+", v.work)
        if not stops_early:
            entries = Range(v.hyperedge, first, end, splits)
            return self._function("hyperedges", ITEM, [begin, If(applies, [entries]), finish])
        # `unseen` is the part of the item's value that the hyperedges scored so far do not account for.
        stop = If(v.unseen < m.least * v.REST_SHARE, [Jump("break")])
        entries = Range(v.place, first, end, [stop, Assign(v.hyperedge, m.heaviest_hyperedges[v.place]), *splits])
        body: Block = [begin, Assign(v.unseen, m.unseen), If(applies, [entries]), finish, Assign(m.unseen, v.unseen)]
        return self._function("hyperedges", ITEM, body)

    def _score(self, record: Block, stops_early: bool) -> Block:
        """Finds a hyperedge's operands and its log score, and records it if that reaches the threshold."""
        addresses = [_address(k) for k in range(len(self._operands))]
        values, weight = [m.values[address] for address in addresses], m.hyperedge_weight[v.hyperedge]
        score: Block
        if self._scaled:
            # This is the forward pass's order, which keeps the partial products in range.
            score = [Assign(v.score, apply("*", self._rescaling(), *values, weight))]
            if stops_early:
                score.append(Update(v.unseen, "-", v.score))
            score += [If(v.score <= m.least, [Jump("continue")]), Assign(v.score, apply("log", v.score))]
        else:
            score = [Assign(v.score, apply("+", weight, *values))]
        score.append(If(apply("and", v.score >= m.threshold, v.score > -inf), record))
        find = [
            Assign(_address(k), call("address_of", Locate("cells", operand) + _row(k), Locate("offset", operand)))
            for k, operand in enumerate(self._operands)
        ]
        return [*find, Update(v.work, "+", 16), If(apply("and", *addresses), score)]

    def _record(self, add: Call, children: Expression, identify: str) -> Block:
        """Adds a hyperedge, and writes into `children` what the operation `identify` gives for each operand."""
        block: Block = [Assign(v.children, add)]
        for k, operand in enumerate(self._operands):
            item = call(identify, Locate("slab", operand), _row(k), operand.lane)
            block.append(Assign(children[v.children + k], item))
        return block


def _access(plan: Plan, atom: Atom) -> Access:
    store = plan.store_of[atom.relation]
    return Access(store, tuple(at(atom, coordinate) for coordinate in store.layout.slab), at(atom, store.layout.lane))


def _start(access: Access) -> Expression:
    """How far into its row an access begins."""
    return Locate("offset", access) * m.batch


def _all_hold(constraints: Sequence[Linear]) -> Expression:
    return apply("and", *(apply(">=", constraint, 0) for constraint in constraints))


def _entry_row(entry: Expression, operand: int) -> Expression:
    return m.hyperedge_rows[entry * m.arity + operand]


def _row(operand: int) -> Expression:
    """The variable that holds an operand's row number."""
    return Variable(f"row{operand}")


def _address(operand: int) -> Expression:
    """The variable that holds an operand's address, or 0 if it is empty."""
    return Variable(f"at{operand}")
