"""Writes the functions of a step: to prove a level, bound its scale, pass outside values down, and find ways."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from deductive.engine.jit.arithmetic import Arithmetic
from deductive.engine.jit.writing import SourceWriter
from deductive.engine.plan.layouts import LANE, LEVEL
from deductive.engine.plan.loops import Loop, Nest
from deductive.engine.plan.plan import Plan, Store
from deductive.engine.plan.schedule import at
from deductive.engine.plan.steps import Step
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom


def _limits(loop: Loop) -> tuple[str, str]:
    """The first value of a variable, and the one after its last."""
    lows, ends = [], []
    for bound in loop.bounds:
        k, rest = bound.coefficient(loop.name), bound.without(loop.name)
        if k > 0:
            lows.append(str(-rest) if k == 1 else f"({-rest + (k - 1)}) // {k}")
        else:
            ends.append(str(rest + 1) if k == -1 else f"({rest - k}) // {-k}")
    return nested("max", lows), nested("min", ends)


def nested(function: str, values: list[str]) -> str:
    if len(values) < 2:
        return values[0] if values else "0"
    return f"{function}({values[0]}, {nested(function, values[1:])})"


def _all_hold(constraints: Sequence[Linear]) -> str:
    return " and ".join(f"{constraint} >= 0" for constraint in constraints) or "True"


def _factor(expression: Linear) -> str:
    return f"({expression})" if " " in str(expression) else str(expression)


def _lane_count(nest: Nest) -> str:
    return "(end - lane) * batch" if nest.vectorized else "batch"


def _summing(nest: Nest) -> str:
    return f"sum_{'ragged' if nest.ragged else 'products'}(m, hyperedges, {len(nest.operands)}, count)"


def store_field(store: Store, name: str) -> str:
    return f"m.stores[{store.number} * STORE_FIELDS + {name}]"


class _Access:
    """Expressions for where an item lies, given its coordinates."""

    def __init__(self, store: Store, coordinates: Sequence[Linear], lane: Linear) -> None:
        self.store, self.level, self.lane = store, coordinates[0], lane
        own = store.number
        if len(coordinates) == 1:
            local = _factor(self.level)
        else:
            local = f"({' + '.join(f'{_factor(c)} * stride{own}_{k}' for k, c in enumerate(coordinates))})"
        self.slab = f"slabs{own} + {local}"
        self.offset = _factor(lane) if store.starts_at_zero else f"({lane} - m.slab_start[{self.slab}])"
        self.cells = f"cells{own} + {local} * rows{own}"
        self.level_index = f"levels{own} + {_factor(self.level)}"


class StepWriter(SourceWriter):
    def __init__(self, plan: Plan, arithmetic: Arithmetic) -> None:
        super().__init__()
        self._plan, self._arithmetic = plan, arithmetic
        # Steps that differ only in their tables share their functions.
        self._functions: dict[tuple[str, ...], str] = {}
        self._calls: dict[tuple[str, int], str] = {}

    @contextmanager
    def _loops(self, loops: Sequence[Loop]) -> Iterator[None]:
        with ExitStack() as stack:
            for loop in loops:
                stack.enter_context(self._block("for {} in range({}, {})".format(loop.name, *_limits(loop))))
            yield

    def _access(self, atom: Atom) -> _Access:
        store = self._plan.store_of[atom.relation]
        return _Access(store, [at(atom, c) for c in store.layout.slab], at(atom, store.layout.lane))

    @contextmanager
    def _step_function(self, name: str, number: int, parameters: str) -> Iterator[tuple[Nest, _Access, list[_Access]]]:
        """Opens a function of a step, with the numbers that its addresses need in local variables."""
        step, nest = self._plan.steps[number], self._plan.nests[number]
        own = self._plan.store_of[step.head.relation]
        head = _Access(own, [*map(Linear.of, own.layout.slab_names)], Linear.of(LANE))
        operands = [*map(self._access, nest.operands)]
        numbers = {size: f"m.sizes[{k}]" for k, size in enumerate(self._plan.sizes.values())}
        numbers |= {name: f"m.{name}" for name in ("batch", "where", "first_level", "last_level", "addresses")}
        for store in (access.store for access in (head, *operands, *map(self._access, filter(None, [nest.filter])))):
            fields = {"slabs": "SLAB_ORIGIN", "cells": "CELL_ORIGIN", "rows": "ROWS", "levels": "LEVEL_ORIGIN"}
            numbers |= {f"{local}{store.number}": store_field(store, field) for local, field in fields.items()}
            for k in range(len(store.layout.slab)):
                numbers[f"stride{store.number}_{k}"] = f"m.strides[{store.number} * m.coordinates + {k}]"
        for k, extra in enumerate(own.layout.slab_names if "slab" in parameters else ()):
            numbers[extra] = f"m.slab_coordinates[slab * m.coordinates + {k}]"
        self._write("@helper")
        with self._block(f"def {name}_{number}(m, step, {parameters})"):
            start = len(self._lines)
            yield nest, head, operands
            words = set(re.findall(r"(?<![.\w])\w+", "\n".join(self._lines[start:])))
            self._lines[start:start] = [f"    {name} = {value}" for name, value in numbers.items() if name in words]
        function = self._functions.setdefault((name, *self._lines[start:]), f"{name}_{number}")
        self._calls[name, number] = f"{function}(m, {number}, {parameters})"
        if function != f"{name}_{number}":
            self._lines[start - 2 :] = [f"# {function} serves this too."]
        self._write("")

    @contextmanager
    def _heads(self, nest: Nest) -> Iterator[None]:
        """Loops over a level's slabs and, unless they go at once, their lanes."""
        with self._block(f"if {_all_hold(nest.guard)}"), self._loops(nest.outer):
            if nest.vectorized:
                self._write("{}, end = {}, {}".format(LANE, *_limits(nest.lane)))
            with self._block("if lane < end") if nest.vectorized else self._loops([nest.lane]):
                yield

    @contextmanager
    def _live_hyperedges(
        self, inner: Sequence[Loop], operands: list[_Access], table: str, index: str
    ) -> Iterator[None]:
        """Loops over the summed positions, but only between the levels at which each operand's row is live."""
        for k in range(len(operands)):
            self._write(f"row{k} = m.{table}[{index} * m.arity + {k}]")
        loops = list(inner)
        for k, operand in enumerate(operands):
            moving = [depth for depth, loop in enumerate(loops) if operand.level.coefficient(loop.name)]
            if moving:
                loop = loops[moving[-1]]
                first, last = Linear.of(f"first_level[row{k}]"), Linear.of(f"last_level[row{k}]")
                loops[moving[-1]] = Loop(loop.name, (*loop.bounds, operand.level - first, last - operand.level))
        with self._loops(loops):
            self._write("keep_rolled()")
            yield

    def _prove(self, number: int) -> None:
        step = self._plan.steps[number]
        with self._step_function("prove", number, LEVEL) as (nest, head, operands), self._heads(nest):
            self._write(f"count = {_lane_count(nest)}")
            selects = step.selector and self._plan.store_of[step.selector.relation].layout.slab == (Linear(),)
            if not nest.inner and (len(step.summed) < 2 or selects):
                self._by_head(step, nest, head, operands)
            else:
                self._by_operands(nest, head, operands)

    def _filter_cells(self, nest: Nest) -> str | None:
        """Where a filter's rows are, if all the lanes have them in one slab."""
        if nest.filter is None:
            return None
        slab = self._plan.store_of[nest.filter.relation].layout.slab
        return None if any(at(nest.filter, c).coefficient(LANE) for c in slab) else self._access(nest.filter).cells

    def _shared_rescaling(self, loops: Sequence[Loop], head: _Access, operands: list[_Access]) -> str:
        """A way's factor. It depends on levels alone, so over one loop it is found once for all groups."""
        if not self._arithmetic.scaled or len(loops) != 1:
            return _rescaling(head, operands)
        self._write(f"lowest, shared_factors = {_limits(loops[0])[0]}, m.shared_factors")
        factor = f"shared_factors[{loops[0].name} - lowest]"
        with self._loops(loops):
            self._write("keep_rolled()", f"{factor} = {_rescaling(head, operands)}")
        return factor

    def _by_head(self, step: Step, nest: Nest, head: _Access, operands: list[_Access]) -> None:
        shared = [k for k in range(len(operands)) if k not in step.summed]
        target = f"{head.slab}, {head.offset} * batch, count"

        def address(place: int, k: int, hyperedge: str) -> None:
            self._write(f"at{k} = where[{operands[k].cells} + m.hyperedge_rows[{hyperedge} * m.arity + {k}]]")
            self._write(f"addresses[{place}] = at{k} + {operands[k].offset} * batch")

        def operand(k: int) -> str:
            return f"{k}, {operands[k].cells}, {operands[k].offset} * batch"

        if self._arithmetic.scaled:
            self._write(f"m.factors[0] = {_rescaling(head, operands)}")
        self._write("last = m.step_first_hyperedge[step]")
        with self._block("while last < m.step_first_hyperedge[step + 1]"):
            self._write("first, last = last, m.row_hyperedges[m.step_hyperedges[step] + m.hyperedge_head[last] + 1]")
            for place, k in enumerate(shared):
                address(place, k, "first")
            tests = [f"at{k}" for k in shared]
            if cells := self._filter_cells(nest):
                tests.append(f"where[{cells} + m.hyperedge_filter[first]]")
            with self._block(f"if {' and '.join(tests) or True}"):
                if step.selector is None:
                    summed = operand(step.summed[0]) if step.summed else "NO_OPERAND, 0, 0"
                    self._write(f"gather(m, first, last, {summed}, {len(shared)}, {target})")
                    return
                selector = step.atoms.index(step.selector)
                (picked,), tokens = set(step.summed) - {selector}, operands[selector]
                with self._block(f"if m.fact_sources[{tokens.store.number} * SOURCE_FIELDS + ONE_HOT]"):
                    chosen = f"{selector}, {tokens.store.number}, {tokens.offset} * batch"
                    self._write(f"pick(m, first, last, {operand(picked)}, {chosen}, count)")
                    self._write(f"addresses[{len(shared)}] = m.product_at")
                    self._write(
                        f"gather(m, first, first + 1, NO_OPERAND, 0, 0, {len(shared) + 1}, {target})", "continue"
                    )
                with self._block("for hyperedge in range(first, last)"):
                    address(len(shared), picked, "hyperedge")
                    address(len(shared) + 1, selector, "hyperedge")
                    with self._block(f"if at{picked} and at{selector}"):
                        self._write(
                            f"gather(m, hyperedge, hyperedge + 1, NO_OPERAND, 0, 0, {len(shared) + 2}, {target})"
                        )

    def _by_operands(self, nest: Nest, head: _Access, operands: list[_Access]) -> None:
        """The sum over positions is taken once for each group, and then goes to all of its heads."""
        test = (cells := self._filter_cells(nest)) and f"is_needed(m, group, {cells})"
        with self._groups(nest, head, operands, test), self._block(f"if hyperedges and {_summing(nest)}"):
            self._write(f"apply_rules(m, group, {head.slab}, {head.offset} * batch, count)")

    def _pass_down(self, number: int) -> None:
        with self._step_function("pass_down", number, LEVEL) as (nest, head, operands), self._heads(nest):
            self._write(f"count = {_lane_count(nest)}")
            heads = f"{head.cells}, {head.offset} * batch"
            groups = self._groups(nest, head, operands, f"passes_down(m, group, {head.cells})")
            with groups, self._block(f"if hyperedges and pull(m, group, {heads}, count)"):
                self._write(f"pass_down(m, hyperedges, {len(operands)}, count, {bool(nest.ragged)})")
                with self._block(f"if m.counting and {_summing(nest)}"):
                    self._write(f"count_entries(m, group, m.entering, {heads}, m.product_at, count)")

    @contextmanager
    def _groups(self, nest: Nest, head: _Access, operands: list[_Access], test: str | None) -> Iterator[None]:
        """Loops over the groups that pass the test, with the addresses of each one's live ways."""
        arity, loops = len(operands), nest.ragged[:-1] or nest.inner
        factor = self._shared_rescaling(loops, head, operands)
        self._write("group = m.step_groups[step]")
        with self._block("while group < m.step_groups[step + 1]"):
            if operands:
                with self._block("if first_level[m.group_lead[group]] > last_level[m.group_lead[group]]"):
                    self._write("group = m.group_skip[group]", "continue")
            if test:
                with self._block(f"if not {test}"):
                    self._write("group += 1", "continue")
            self._write("hyperedges = 0")
            with self._live_hyperedges(loops, operands, "group_rows", "group"):
                for k, operand in enumerate(operands):
                    self._write(f"at{k} = where[{operand.cells} + row{k}]")
                    self._write(f"addresses[{arity} * hyperedges + {k}] = at{k} + {operand.offset} * batch")
                if self._arithmetic.scaled:
                    self._write(f"m.factors[hyperedges] = {factor}")
                for side, limit in enumerate(_limits(nest.ragged[-1])) if nest.ragged else ():
                    self._write(f"m.hyperedge_lanes[2 * hyperedges + {side}] = ({limit} - lane) * batch")
                self._write(f"hyperedges += {' & '.join(f'(at{k} != 0)' for k in range(arity)) or 1}")
            yield
            self._write("group += 1")

    def _bound_scale(self, number: int) -> None:
        function = self._step_function("bound_scale", number, LEVEL)
        with function as (nest, head, operands), self._heads(nest), self._loops(nest.ragged[:-1] or nest.inner):
            totals = ", ".join(_total(bound, operands) for bound in ("high", "low"))
            self._write(f"bound_scale(m, {head.level_index}, step, {totals})")

    def _hyperedges(self, number: int, add_hyperedge: str, name_operand: str, stops: bool = False) -> None:
        """Hands each way that reaches the threshold to the first function, and its operands to the second.

        If it `stops`, the heaviest ways come first, and it ends when the rest are too light together.
        """
        stops &= self._arithmetic.scaled
        with self._step_function("hyperedges", number, "slab, row, lane") as (nest, head, operands):
            applies = [*nest.guard, *(bound for loop in (*nest.outer, nest.lane) for bound in loop.bounds)]
            self._write("own, work = m.step_hyperedges[step] + row, 0", *["unseen = m.unseen"] * stops)
            with (
                self._block(f"if {_all_hold(applies)}"),
                self._each_hyperedge(stops),
                self._live_hyperedges(nest.inner, operands, "hyperedge_rows", "hyperedge"),
            ):
                for k, operand in enumerate(operands):
                    self._write(f"at{k} = address_of(m, {operand.cells} + row{k}, {operand.offset})")
                values = [f"m.values[at{k}]" for k in range(len(operands))]
                self._write("work += 16")
                with self._block(f"if {' and '.join(f'at{k}' for k in range(len(operands))) or True}"):
                    if self._arithmetic.scaled:
                        # In the order of the forward pass, which keeps the product in range.
                        factors = [_rescaling(head, operands), *values, "m.hyperedge_weight[hyperedge]"]
                        self._write(f"score = {' * '.join(factors)}", *["unseen -= score"] * stops)
                        self._write("if score <= m.least:", "    continue", "score = math.log(score)")
                    else:
                        self._write(f"score = {' + '.join(['m.hyperedge_weight[hyperedge]', *values])}")
                    with self._block("if score >= m.threshold and score > -math.inf"):
                        self._write(f"children = {add_hyperedge}")
                        for k, operand in enumerate(operands):
                            self._write(
                                name_operand.format(f"children + {k}", f"{operand.slab}, row{k}, {operand.lane}")
                            )
            self._write("m.work += work", *["m.unseen = unseen"] * stops)

    @contextmanager
    def _each_hyperedge(self, stops: bool) -> Iterator[None]:
        with self._block(
            f"for {'place' if stops else 'hyperedge'} in range(m.row_hyperedges[own], m.row_hyperedges[own + 1])"
        ):
            self._write(
                *["if unseen < m.least * REST_SHARE:", "    break", "hyperedge = m.heaviest_hyperedges[place]"] * stops
            )
            yield


def _rescaling(head: _Access, operands: Sequence[_Access]) -> str:
    exponent = f"{_total('exponent', operands)} - m.level_exponent[{head.level_index}]"
    return f"rescaling({exponent}, {_total('high', operands)})"


def _total(bound: str, operands: Sequence[_Access]) -> str:
    return " + ".join(f"m.level_{bound}[{operand.level_index}]" for operand in operands) or "0"
