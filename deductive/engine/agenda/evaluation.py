"""Finds the values of a search's items in a semiring, from the hyperedges that the search recorded.

The kernel in `kernel/sums.py` does the work, and pauses at a cycle that is slow to settle. This module then reports
that the cycle diverges, or solves it by Newton's method. A semiring that does not compile is evaluated in Python.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from deductive._util.graphs import components, is_cycle
from deductive.engine.agenda.kernel import sums
from deductive.engine.agenda.reading import Records
from deductive.engine.agenda.search import Search
from deductive.engine.backend.counting import exact_counts
from deductive.engine.backend.encodings import Counts, Encoding, LogCounts, Residues, Truth
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.jit.arithmetic import LOG_SUM, MAX64
from deductive.errors import DivergenceError, LimitError
from deductive.semirings import BOOLEAN, COUNT, INSIDE, VITERBI, Semiring
from deductive.semirings.equations import best_terms, solve

ENCODINGS: dict[Semiring[Any], Encoding] = {
    VITERBI: Encoding(MAX64),
    INSIDE: Encoding(LOG_SUM),
    COUNT: Counts(),
    BOOLEAN: Truth(MAX64),
}
_KINDS = {"max64": sums.MAXIMUM, "log_sum": sums.LOG_SUM, "counts": sums.COUNTS, "residues": sums.RESIDUES}
# A cycle that has not settled after so many sweeps goes to Newton's method, if it is small enough for that.
SWEEPS_BEFORE_NEWTON, MOST_FOR_NEWTON = 512, 1000
MOST_SWEEPS = 1 << 17


class Evaluator:
    """Evaluates items on demand. It remembers values until the search gives an evaluated item another hyperedge."""

    def __init__(self, search: Search, first_item: int = 0) -> None:
        """`first_item` is to be subtracted from a node to get its record. It is zero except in the backward pass."""
        self._first_item = first_item
        self._search, self._memory, self._model = search, search.memory, search.model
        self._current: object = None
        self._inputs_written = 0

    def values(self, records: Integers) -> list[Any]:
        """Returns the values of these records in the model's semiring."""
        semiring, compiled = self._model.semiring, self._model.compiled
        if semiring is COUNT:
            return exact_counts(self.numbers(records, Counts()).tolist(), lambda e: self.numbers(records, e).tolist())
        if semiring in ENCODINGS:
            return ENCODINGS[semiring].decode(self.numbers(records, ENCODINGS[semiring]), records)
        if compiled is None:
            return self._in_python(records)
        self._use_compiled()
        self.settle(records, semiring)
        values = compiled.decode(self._memory.array("values").reshape(-1, compiled.words)[records])
        if diverged := [record for record, value in zip(records, values, strict=True) if semiring.diverged(value)]:
            raise self._divergence(diverged, semiring)
        return values

    def numbers(self, records: Integers, encoding: Encoding) -> Floats:
        """Returns the values of these records as the floats of a built-in encoding, whatever the semiring."""
        arithmetic, search = encoding.arithmetic, self._search
        if self._switch_to(encoding):
            varying = [encoding.facts(given.log_weights)[0] for _, given in search.given]
            search.write_values(encoding.facts(self._model.log_weights)[0], varying)
            self._memory.array("scratch")[0] = arithmetic.zero
            counting = isinstance(encoding, Counts | LogCounts | Residues)
            self._memory.set(
                kind=_KINDS[arithmetic.name], selective=arithmetic is MAX64, value_words=1, counting=counting
            )
            self._memory.set(modulus=getattr(encoding, "modulus", 0))
            self._memory.set(cycle_value=math.nan if isinstance(encoding, Counts) else arithmetic.zero)
        self.settle(records, VITERBI if arithmetic is MAX64 else INSIDE)
        numbers: Floats = self._memory.array("values")[records]
        return numbers

    def _use_compiled(self) -> None:
        """Sets the memory up for the user's compiled semiring."""
        compiled, semiring = self._model.compiled, self._model.semiring
        assert compiled is not None
        if self._switch_to(compiled):
            self._search.write_values(self._model.numbers, [compiled.encode(g.values) for _, g in self._search.given])
            self._memory.array("scratch")[: compiled.words] = compiled.encode([semiring.zero])
            self._memory.set(kind=sums.USERS, selective=semiring.selective, value_words=compiled.words, counting=False)
            self._memory.set(user_plus=compiled.plus.address, user_times=compiled.times.address)

    def _switch_to(self, wanted: object) -> bool:
        """Makes this encoding the current one, and forgets stale values. True if the facts' must be written again."""
        changed, grown = wanted != self._current, self._inputs_written < len(self._search.given)
        if changed or self._memory.integer("stale"):
            self._memory.array("low")[self._model.first_record : self._search.count] = 0
        self._memory.set(stale=0)
        self._current, self._inputs_written = wanted, len(self._search.given)
        return changed or grown

    def forget(self, records: Integers | None = None) -> None:
        """Has these records, or by default all, evaluated again when they are next needed."""
        if records is None:
            self._current = None
        else:
            self._memory.array("low")[records] = 0

    def settle(self, records: Integers, semiring: Semiring[Any]) -> None:
        """Evaluates these records and all below them, in the arithmetic that the memory is set for."""
        self._search.set_listed(records)
        self._memory.set(is_evaluated=True, next_root=0, depth=0, pending_count=0, cycle_start=0)
        history: list[Floats] = []
        for _ in self._search.pauses("evaluate"):
            members = self._memory.array("pending")[
                self._memory.integer("cycle_start") - 1 : self._memory.integer("pending_count")
            ]
            sweeps = self._memory.integer("sweeps")
            if sweeps <= sums.FIRST_PAUSE:  # this is a new cycle
                history = []
            history = [*history[-2:], self._memory.array("values")[members]]
            if self._grows(members.tolist(), history, semiring):
                raise self._divergence(members.tolist(), semiring)
            if sweeps >= SWEEPS_BEFORE_NEWTON and len(members) <= MOST_FOR_NEWTON:
                self._solve_cycle(members.tolist(), semiring)
            elif sweeps >= MOST_SWEEPS:
                raise LimitError(f"a cycle of {len(members):,} items has not settled after {sweeps:,} rounds")

    def _grows(self, members: list[int], history: list[Floats], semiring: Semiring[Any]) -> bool:
        """Says whether a cycle is sure to diverge: the best hyperedges go round it, or no item's growth is slowing.

        `history` has the members' values at the last three pauses.
        """
        if semiring.selective:
            best = self._memory.array("best_edge")
            needs = {member: self.hyperedge(int(best[member]))[1:] if best[member] else () for member in members}
            return any(is_cycle(component, needs) for component in components(needs))
        if semiring is not INSIDE or len(history) < 3 or not np.isfinite(history[0]).all():
            return False
        # The later stretch has twice the sweeps of the earlier.
        first, second = np.exp(history[0] - history[2]), np.exp(history[1] - history[2])
        return bool(((1 - second >= (2 - 1e-9) * (second - first)) & (second < 1 - 1e-9)).all())

    def hyperedge(self, edge: int) -> tuple[int, ...]:
        """Returns the nodes whose product is an edge's value: its clause, and then its premises."""
        edges = self._memory.array("edges")
        return tuple(edges[edge + 1 : edge + 1 + self._memory.array("clause_length")[edges[edge + 1]]].tolist())

    def edges(self, record: int) -> list[int]:
        """Returns the record's edges, in the order in which they were recorded."""
        edges, chain = self._memory.array("edges"), [int(self._memory.array("first_edge")[record])]
        while chain[-1]:
            chain.append(int(edges[chain[-1]]))
        return chain[-2::-1]

    def _solved(self, edges: dict[int, list[int]], known: dict[int, Any], semiring: Semiring[Any]) -> dict[int, Any]:
        """Solves in Python for the records that have these edges and, if plus selects, notes their best edges."""
        equations = {record: [*map(self.hyperedge, incoming)] for record, incoming in edges.items()}
        try:
            values = solve(equations, known, semiring)
        except DivergenceError as error:
            raise DivergenceError(self._divergence(error.items, semiring).items, semiring.name, error.context) from None
        if semiring.selective:
            for record, term in best_terms(equations, values, semiring).items():
                self._memory.array("best_edge")[record] = edges[record][term]
        return values

    def _solve_cycle(self, members: list[int], semiring: Semiring[Any]) -> None:
        """Solves the cycle at which the kernel has paused, and tells the kernel to go on past it."""
        compiled = None if semiring in ENCODINGS else self._model.compiled
        stored = self._memory.array("values").reshape(-1, compiled.words if compiled else 1)
        edges = {member: self.edges(member) for member in members}
        others = list(
            {node for incoming in edges.values() for edge in incoming for node in self.hyperedge(edge)} - edges.keys()
        )
        known = compiled.decode(stored[others]) if compiled else stored[others, 0].tolist()
        values = self._solved(edges, dict(zip(others, known, strict=True)), semiring)
        stored[members] = np.array([values[member] for member in members], np.float64).reshape(len(members), -1)
        self._memory.set(sweeps=-1)

    def _in_python(self, records: Integers) -> list[Any]:
        """Evaluates the records without the kernel, for a semiring that does not compile."""
        known = dict(enumerate(self._model.values))
        for first, given in self._search.given:
            known.update(enumerate(given.values, first))
        edges: dict[int, list[int]] = {}
        pending = records.tolist()
        for record in pending:
            if record not in edges and record not in known:
                edges[record] = self.edges(record)
                pending += {node for edge in edges[record] for node in self.hyperedge(edge)}
        values = self._solved(edges, known, self._model.semiring)
        return [values[record] for record in records.tolist()]

    def _divergence(self, records: Iterable[Any], semiring: Semiring[Any]) -> DivergenceError:
        items = Records(self._search, np.array(sorted(records)) - self._first_item).items()
        return DivergenceError([item for item in items if item.relation.is_declared], semiring.name)
