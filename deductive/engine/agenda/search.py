"""One problem on the agenda: its memory, its facts, and the runs of its kernels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from deductive._util.limits import too_large_a_number, too_many_items
from deductive.engine.agenda.kernel import records as status
from deductive.engine.agenda.kernel.conclusions import MOST_DRAFTS
from deductive.engine.agenda.kernel.records import ENTRY_FIELDS, KEY
from deductive.engine.agenda.kernel.sums import FRAME_FIELDS
from deductive.engine.agenda.model import AgendaModel
from deductive.engine.agenda.weights import Given
from deductive.engine.inputs.facts import Floats, Integers
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.header import Memory
from deductive.engine.jit.user_functions import failure_in
from deductive.errors import LimitError, OptionError, RuleError
from deductive.logic.functions import Compound, Constructor
from deductive.logic.rules import Relation
from deductive.logic.sorts import Labels, Sort

# A hash table starts with 2^FIRST_BITS buckets.
FIRST_BITS = 8
# A search that runs out of room starts again with this many times as much.
GROWTH = 8
# How many layouts of memory a model keeps.
MOST_REMEMBERED = 64
# Edges are numbered in 32 bits.
MOST_EDGE_WORDS = (1 << 31) - 1
# Below the level of any cell: nothing has been pruned yet.
LOWEST_LEVEL = -(1 << 39)


class Room(NamedTuple):
    """A search's capacity: how many records it can add to the problem's own, and how many integers of edges."""

    records: int = 1 << 15
    edges: int = 1 << 20


class OutOfRoom(Exception):
    """The search has filled its memory, which cannot grow, and must start again with `room`."""

    def __init__(self, room: Room) -> None:
        self.room = room


def _blueprint(model: AgendaModel, records: int, edges: int, label_base: int) -> Memory:
    """Lays out the memory of a search with room for so many records and edges, without allocating it."""
    memory, nodes, first = model.memory.copy(), model.first_record + records, model.first_record
    entries = records * max(1, sum(index.relation in model.tags for index in model.joins.indexes))
    words, draft = model.compiled.words if model.compiled else 1, model.stride + model.hyperedge_length
    memory.set(capacity=nodes, entry_capacity=entries, heap_capacity=2 * records, edge_capacity=edges)
    memory.set(shift=64 - FIRST_BITS, index_shift=64 - FIRST_BITS, edge_top=1, level=LOWEST_LEVEL)
    memory.set(value_words=words, label_base=label_base, count=first, entered=first, given=first, adopted=first)
    memory.reserve(
        {
            "key": draft,
            "drafts": draft * MOST_DRAFTS,
            **dict.fromkeys(("draft_scores", "draft_estimates", "draft_codes", "draft_numbers"), MOST_DRAFTS),
            "failure": model.stride,
            "scratch": 4 * words,
            **dict.fromkeys(("bonus", "state", "first_edge", "best_edge", "low"), nodes),
            "records": nodes * model.stride,
            "values": nodes * words,
            "edges": edges,
            "buckets": max(1 << FIRST_BITS, 8 * records),
            "index_buckets": max(1 << FIRST_BITS, 8 * entries),
            "entries": entries * ENTRY_FIELDS,
            "term_of": label_base * len(model.label_sorts),
            **dict.fromkeys(("heap_priority", "heap_item"), 2 * records + 1),
            "frames": records * FRAME_FIELDS,
            **dict.fromkeys(("pending", "listed"), records),
        }
    )
    return memory


class Search:
    """The state of one problem's search. Call `start`, then `add_facts`, and then run the kernel "search".

    Attributes:
        size: how many bytes of arena `start` needs.
        given: for each input that has been added, its first record and its facts.
        records: the memory's records, a row for each node.
    """

    def __init__(self, model: AgendaModel, problem: Problem, room: Room, cancelled: Event) -> None:
        self.model, self.problem, self._cancelled = model, problem, cancelled
        self.room = room = Room(min(room.records, problem.max_items), room.edges)
        self.given: list[tuple[int, Given]] = []
        self._label_base = max(map(len, problem.vocabularies.values()), default=0) if model.program.constructors else 0
        known = sum(len(problem.facts[relation].weights) for relation in model.varying) + len(problem.mask or ())
        # Rounded, so that few layouts serve all problems.
        records = room.records + (1 << (known + self._label_base * len(model.label_sorts)).bit_length())
        self._capacity, shape = model.first_record + records, (records, room.edges, self._label_base)
        if (blueprint := model.blueprints.get(shape)) is None:
            if len(model.blueprints) >= MOST_REMEMBERED:
                model.blueprints.clear()
            blueprint = model.blueprints[shape] = _blueprint(model, *shape)
        self._blueprint, self.size = blueprint, blueprint.size

    def start(self, arena: Any) -> None:
        """Places the memory in an arena, and adds the records of the problem's nested labels and of its mask."""
        self.memory = memory = self._blueprint.placed(arena)
        model = self.model
        self.records: Integers = memory.array("records").reshape(-1, model.stride)
        self.records[0] = -1
        memory.array("buckets")[: 1 << FIRST_BITS] = memory.array("index_buckets")[: 1 << FIRST_BITS] = 0
        memory.set(clause_acyclic=model.acyclic_clauses(self.problem))
        if model.program.constructors:
            self._add_terms()
        if self.problem.mask is not None and (cell := model.program.cell):
            items = [item.fields for item in self.problem.mask if item.relation is cell.item.relation]
            self._add(model.mask_tag, self._encoded(items, cell.item.relation.sorts))
            memory.set(masked=True)

    def add_facts(self, problem: Problem) -> None:
        """Adds a problem's facts. It must have the labels of the one that the search began with, or more."""
        if self.given:
            self.memory.set(entered=self.count, adopted=self.count)
        for relation in self.model.varying:
            given = Given.of(problem.facts[relation], self.model.semiring)
            self.given.append((self._add(self.model.tags[relation], given.columns), given))
        self.memory.set(sizes=[problem.sizes[sort] for sort in self.model.source.sizes])

    @property
    def count(self) -> int:
        """How many nodes there are so far."""
        return self.memory.integer("count")

    def _add(self, tag: int, columns: Integers) -> int:
        """Writes a record for each row of fields, and returns the first. The kernel completes them when it runs."""
        first, end = self.count, self.count + len(columns)
        if end > self._capacity:
            raise OutOfRoom(self._more_records(tag))
        self.records[first:end, KEY], self.records[first:end, KEY + 1 : KEY + 1 + columns.shape[1]] = tag, columns
        self.memory.set(count=end, given=end)
        return first

    def _encoded(self, rows: Sequence[Sequence[Any]], sorts: Sequence[Sort]) -> Integers:
        """Turns rows of fields into integers, and leaves out the rows that have an unknown label."""
        finders = [self.problem.vocabularies[s].find if isinstance(s, Labels) else int for s in sorts]
        numbered = ([find(field) for find, field in zip(finders, row, strict=True)] for row in rows)
        known = [row for row in numbered if None not in row]
        return np.array(known, np.int64).reshape(len(known), len(sorts))

    def _add_terms(self) -> None:
        """Adds a record for each of the inputs' labels that is a nested term, so that rules can take it apart."""
        term_of = self.memory.array("term_of")
        term_of.fill(0)
        for constructor in self.model.program.constructors:
            labels, columns = self._terms(constructor)
            first = self._add(self.model.tags[constructor], columns)
            self.memory.array("best_edge")[first : self.count] = labels
            term_of[self.model.label_sorts.index(constructor.result) * self._label_base + labels] = range(
                first, self.count
            )

    def _terms(self, constructor: Constructor) -> tuple[Integers, Integers]:
        """Returns the numbers of the inputs' labels that this constructor makes, and the parts of each."""

        def among(labels: Sequence[Any], first: int) -> tuple[Integers, Integers]:
            parts = {
                first + k: label.parts
                for k, label in enumerate(labels)
                if isinstance(label, Compound) and label.constructor == constructor
            }
            return np.fromiter(parts, np.int64, len(parts)), self._encoded([*parts.values()], constructor.parts)

        fixed, added = (problem.vocabularies[constructor.result].own for problem in (self.model.inputs, self.problem))
        if constructor not in self.model.fixed_terms:
            self.model.fixed_terms[constructor] = among(fixed, 0)
        if not added:
            return self.model.fixed_terms[constructor]
        (labels, columns), (more, rows) = self.model.fixed_terms[constructor], among(added, len(fixed))
        return np.concatenate([labels, more]), np.concatenate([columns, rows])

    def write_values(self, fixed: Floats, varying: Sequence[Floats]) -> None:
        """Writes the values of the fixed nodes into the memory, and those of each entry of `given`."""
        values, words = self.memory.array("values"), fixed.size // len(fixed)
        values[: fixed.size] = fixed.ravel()
        for (first, _), numbers in zip(self.given, varying, strict=True):
            values[first * words : first * words + numbers.size] = numbers.ravel()

    def pauses(self, entry: str) -> Iterator[None]:
        """Runs a kernel to its end, and yields whenever it pauses for Python to prune a level or solve a cycle."""
        step, memory = self.model.kernel(entry), self.memory
        while True:
            memory.set(status=status.WORKING)
            while not step(memory.header):
                if self._cancelled.is_set():
                    raise CancelledError
            if memory.integer("status") == status.FINISHED:
                return
            self._raise_failure()
            yield

    def finish(self, entry: str) -> None:
        """Runs a kernel that never pauses."""
        next(self.pauses(entry), None)

    def _raise_failure(self) -> None:
        """Raises the error that the kernel's status stands for. It does nothing if the kernel has only paused."""
        state, culprit = self.memory.integer("status"), self.memory.integer("culprit")
        if state == status.NO_RECORDS:
            raise OutOfRoom(self._more_records(culprit))
        if state == status.NO_EDGES:
            if self.room.edges >= MOST_EDGE_WORDS:
                raise LimitError(
                    f"the chart's hyperedges take more than {4 * MOST_EDGE_WORDS >> 30} GiB: "
                    "prune it, or give a shorter input"
                )
            raise OutOfRoom(Room(self.room.records, min(GROWTH * self.room.edges, MOST_EDGE_WORDS)))
        if state == status.TOO_LARGE:
            raise too_large_a_number(self.model.joins.tags[culprit].name)
        failure = self.memory.array("failure").tolist()
        if state == status.PRIORITY_FAILED:
            name = self.model.joins.tags[failure[0]].name
            raise OptionError(f"the strategy's function raised an error, or gave NaN, for an item of type {name}")
        if state == status.FUNCTION_FAILED and culprit < 0:
            raise failure_in(self.model.semiring)
        if state == status.FUNCTION_FAILED:
            function, arity = self.model.source.functions[culprit]
            raise RuleError(f"{function.name}({', '.join(map(str, failure[1 : 1 + arity]))}) raised an error")

    def _more_records(self, tag: int) -> Room:
        """Returns the room for the next attempt, or raises `LimitError` if `max_items` has been reached."""
        if self.room.records >= self.problem.max_items:
            raise too_many_items(self.model.joins.tags[tag].name, self.problem.max_items)
        # Records and edges grow at about one rate, and each new start costs as much as the search so far.
        edges = min(max(self.room.edges, GROWTH * self.memory.integer("edge_top")), MOST_EDGE_WORDS)
        return Room(GROWTH * self.room.records, edges)

    def set_listed(self, records: Integers | Sequence[int]) -> None:
        """Puts records into `listed`, the array by which Python and the kernels hand each other a set of records."""
        self.memory.array("listed")[: len(records)] = records
        self.memory.set(listed_count=len(records))

    @property
    def listed(self) -> Integers:
        """A copy of the records that are in the memory's `listed`."""
        return self.memory.array("listed")[: self.memory.integer("listed_count")].astype(np.int64)

    def records_of(self, relations: Sequence[Relation | Constructor], since: int = 0) -> Integers:
        """Returns the records of these relations or constructors, from the record `since` on."""
        first = max(since, self.model.first_record)
        wanted = np.zeros(self.model.mask_tag + 1, bool)
        wanted[[self.model.tags[relation] for relation in relations if relation in self.model.tags]] = True
        return first + np.flatnonzero(wanted[self.records[first : self.count, KEY]])
