"""Writes the joins as the Python source of a numba kernel. It depends on no semiring, strategy or input."""

from collections.abc import Hashable
from contextlib import ExitStack
from typing import NamedTuple

from deductive.engine.agenda.join_source import JoinWriter, ModuleWriter, hashed
from deductive.engine.jit.writing import comment
from deductive.engine.plan.joins import JoinIndex, Joins
from deductive.logic.functions import Computed, Constructor
from deductive.logic.rules import Relation
from deductive.logic.sorts import Sort

_IMPORTS = """\
from deductive.engine.jit.compiling import helper
from deductive.engine.agenda.kernel.conclusions import compute, derive, list_proof, take_drafts
from deductive.engine.jit.header import open_memory
from deductive.engine.agenda.kernel.queue import HYPEREDGES_PER_CALL, enter_given, pop
from deductive.engine.agenda.kernel.records import (
    KEY, NONE, TOO_LARGE, add_entry, build_term, first_entry, index_code, read_entry, table_range, term_at,
)
from deductive.engine.jit.scalars import mix"""

# The entry points that are the same for every system.
SUMS_SOURCE = """\
from deductive.engine.jit.header import open_memory
from deductive.engine.agenda.kernel.priorities import judge_listed
from deductive.engine.agenda.kernel.sums import add_up


def evaluate(header):
    return add_up(open_memory(header, "agenda", "max64"))


def judge(header):
    return judge_listed(open_memory(header, "agenda", "max64"))
"""


class Source(NamedTuple):
    """The source of a module that defines `search(header)`, and what it expects in three arrays of its memory.

    Attributes:
        constants: the labels that the rules mention, each after its sort.
        functions: the user's functions that the rules call, each with its number of arguments.
        sizes: the sorts of positions whose last position it needs.
    """

    text: str
    constants: list[tuple[Sort, Hashable]]
    functions: list[tuple[Computed, int]]
    sizes: list[Sort]


def search_source(joins: Joins) -> Source:
    writer = _Writer(joins)
    return Source(writer.module(), writer.constants, writer.functions, writer.sizes)


class _Writer(ModuleWriter):
    def module(self) -> str:
        """Writes the functions that index items, a function for each join, and the loop that pops and calls them.

        The loop returns False to be called again, and True once it has set a status.
        """
        joins = self.joins
        self._write(comment(f"The system {joins.program.name} on an agenda."), _IMPORTS)
        indexed = dict.fromkeys(index.relation for index in joins.indexes if not index.relation.is_fixed)
        for relation in indexed:
            self._enter(relation)
        triggers: dict[Relation | None, list[str]] = {None: [], **{relation: [] for relation in indexed}}
        for number, join in enumerate(joins.joins):
            rule = joins.clauses[join.clause].rule
            trigger = None if join.place is None else rule.atoms[1 + join.place]
            self._write("", "", comment(rule), comment(f"for a new {trigger}" if trigger else "once"), "@helper")
            with self._block(f"def join_{number}(m, item)"), ExitStack() as loops:
                JoinWriter(self, join, loops).write()
            triggers.setdefault(trigger.relation if trigger else None, []).append(f"join_{number}(m, item)")
        self._write("", "")
        with self._block("def search(header)"):
            self._write("m = open_memory(header, 'agenda', 'max64')")
            with self._block("if m.lists_proof"):
                self._write("list_proof(m)", "return True")
            self._write("enter_given(m)", "m.work = item = 0")
            with self._block("while m.work < HYPEREDGES_PER_CALL and not m.status"):
                self._write("m.work += 1")
                with self._block("if not m.seeded"):
                    self._write("m.seeded = 1", *triggers.pop(None), "take_drafts(m)", "continue")
                self._write("popped = pop(m)", "item = abs(popped)", "tag = m.records[item * m.stride + KEY]")
                for kind, calls in triggers.items():
                    assert kind is not None
                    with self._block(f"if tag == {joins.tags.index(kind)}"):
                        if kind in indexed:
                            self._write("if popped > 0:", f"    enter_{joins.tags.index(kind)}(m, item)")
                        self._write(*calls)
                self._write("take_drafts(m)")
            self._write("return m.status != 0")
        return self.text()

    def _enter(self, relation: Relation) -> None:
        """Writes the function that adds a popped item or a fact of this relation to each of its indexes."""
        self._write("", "", comment(f"The indexes of {relation.name}."), "@helper")
        with self._block(f"def enter_{self.joins.tags.index(relation)}(m, item)"):
            self._write("records, at = m.records, item * m.stride + KEY")
            for number, index in enumerate(self.joins.indexes):
                if index.relation is relation:
                    with ExitStack() as tests:
                        code = hashed(self._parts(index, tests))
                        self._write(f"add_entry(m, index_code({number}, {code}), item)")

    def _parts(self, index: JoinIndex, tests: ExitStack) -> list[str]:
        """Returns the source of each value in an item's key for this index.

        Where the index reaches into a nested term, it opens an `if` in `tests` that leaves out items without such a
        term.
        """
        values, terms = [], dict[tuple[str, Constructor], str]()
        for field, nesting in index.paths:
            value = f"records[at + {1 + field}]"
            for constructor, part in nesting:
                if (value, constructor) not in terms:
                    term = terms[value, constructor] = f"term{len(terms)}"
                    self._write(f"{term} = {self.term_at(constructor, value)}")
                    tests.enter_context(self._block(f"if records[{term}] == {self.joins.tags.index(constructor)}"))
                value = f"records[{terms[value, constructor]} + {1 + part}]"
            values.append(value)
        return values
