"""Packs a batch's facts for the kernel, with the tables that turn them into rows of the chart.

kernel/axioms.py describes the records that are written here, and reads them.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from deductive.engine.backend.encodings import Encoding, Scaled, Users, lowest_exponent
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.kernel.axioms import ABSENT, AXIOM_FIELDS, COPIES, FAR_LEVEL, PERIOD
from deductive.engine.dense.tables import LabelTables
from deductive.engine.inputs.columns import MISSING, Table, matching
from deductive.engine.inputs.facts import AnyFacts, Floats, Grid, Integers, Tokens, gathered, lifted, token_columns
from deductive.engine.inputs.problem import Problem
from deductive.engine.plan.inequalities import implies
from deductive.engine.plan.plan import Plan
from deductive.engine.plan.schedule import at, known_in
from deductive.engine.plan.steps import Axiom
from deductive.semirings import Semiring
from deductive.semirings.equations import product


class _Axiom:
    """One axiom's table, sorted by key. A key is a fact's one label, or else a number for its combination of labels.

    Attributes:
        rows: for each entry of the table, the row that it proves.
        starts: for each key, its first entry.
        is_direct: whether a fact has at most one label, which is then its key.
        is_keyless: whether all facts meet the same entries.
        most_rows: the most entries that one key has.
    """

    def __init__(self, axiom: Axiom, tables: LabelTables) -> None:
        self.axiom, self.source, self._vocabularies = axiom, axiom.source, tables.vocabularies
        table = tables.axiom_tables[axiom]
        self._shared = [name for name in dict.fromkeys(axiom.source.label_names) if name in table.columns]
        self._index = index = table.index(self._shared)
        self.table = table = table.take(index.order)
        self.rows = tables.rows[axiom.relation].find([table.columns[name] for name in axiom.label_names], len(table))
        self.is_direct = len(self._shared) == len(self.source.labels) <= 1
        # Labels that are variables of their own, and meet no table, make no difference to where a fact goes.
        self.is_keyless = not self._shared and len(set(self.source.label_names)) == len(self.source.labels)
        keys = table.columns[self._shared[0]] if self.is_direct and self._shared else index.numbers[index.order]
        self.starts = keys.searchsorted(np.arange(keys.max(initial=0) + 2))
        self.most_rows = int(index.counts.max(initial=0))

    def keys(self, columns: Integers) -> Integers | None:
        """Returns each fact's key, or MISSING if it meets no entry. Returns None if the axiom needs no keys."""
        labels = [columns[:, field] for field in self.source.relation.label_fields]
        if self.is_keyless:
            return None
        if self.is_direct:
            return labels[0]
        numbered = Table({"#": np.arange(len(columns))}, np.zeros(len(columns)))
        facts, keys = matching(self.source, labels, numbered, self._vocabularies), np.full(len(columns), MISSING)
        keys[facts.columns["#"]] = self._index.find([facts.columns[name] for name in self._shared], len(facts))
        return keys


class Axioms:
    """The tables of a plan's axioms, and the fields of a kernel's memory that describe them and their facts.

    Attributes:
        joined: each axiom's table, in the kernel's order.
        table_starts: where each begins when their entries are numbered in one sequence.
    """

    def __init__(self, tables: LabelTables, semiring: Semiring[Any]) -> None:
        self._tables, self._semiring = tables, semiring
        self._axioms = [_Axiom(axiom, tables) for axiom in tables.plan.axioms]
        self._selectors = {step.selector.relation for step in tables.plan.steps if step.selector}
        self.joined = [axiom.table for axiom in self._axioms]
        self.table_starts: list[int] = np.cumsum([0, *map(len, self.joined)]).tolist()

    def rows_of(self, number: int) -> Integers:
        """Returns the row that each entry of an axiom's table proves."""
        return self._axioms[number].rows

    @cached_property
    def _scales(self) -> list[tuple[int, int]]:
        """For each table as scaled plain numbers: the power of two that they lack, and the exponent of the least."""
        encoded = (Scaled().facts(axiom.table.log_weights) for axiom in self._axioms)
        return [(exponent, lowest_exponent(numbers)) for numbers, exponent in encoded]

    def table_fields(self, encoding: Encoding) -> dict[str, Any]:
        """Returns the fields that hold the tables, which are the same for all problems."""
        axioms, nothing = self._axioms, [np.zeros(0, np.int64)]
        if isinstance(encoding, Users):
            values = [encoding.weights(self._users_values(axiom)) for axiom in axioms]
        else:
            values = [encoding.facts(axiom.table.log_weights)[0] for axiom in axioms]
        return {
            "axiom_count": len(axioms),
            "table_starts": np.concatenate(
                nothing + [axiom.starts + first for axiom, first in zip(axioms, self.table_starts, strict=False)]
            ),
            "table_rows": np.concatenate(nothing + [axiom.rows for axiom in axioms]),
            "table_logs": self.log_weights,
            "table_values": np.concatenate(nothing + values),
        }

    def _users_values(self, axiom: _Axiom) -> list[Any]:
        """Returns the value of each entry of an axiom's table in a user's semiring."""
        factors = [
            self._tables.values_of(atom.relation, axiom.table.columns[f"#{k}"])
            for k, atom in enumerate(axiom.axiom.tables)
        ]
        return [product((factor[row] for factor in factors), self._semiring) for row in range(len(axiom.table))]

    def form_fields(self, geometry: Geometry) -> dict[str, Any]:
        """Returns the fields that map a fact's positions to a slab and a lane, for all problems of one size."""
        stride = AXIOM_FIELDS + 3 * max((len(axiom.source.arguments) for axiom in self._axioms), default=0)
        forms, table = np.zeros((len(self._axioms), stride), np.int64), 0
        for number, axiom in enumerate(self._axioms):
            slab, lane = geometry.slab_forms[number], self._tables.plan.stores[number].layout.lane
            forms[number, :AXIOM_FIELDS] = (
                table,
                len(axiom.starts) - 1,
                len(axiom.source.arguments),
                slab.constant,
                lane.constant,
            )
            by_field = forms[number, AXIOM_FIELDS:].reshape(-1, 3)
            by_field[:, 2] = ABSENT
            for k, (field, written) in enumerate(
                zip(axiom.source.relation.position_fields, axiom.source.positions, strict=True)
            ):
                by_field[field] = (
                    slab.coefficient(f"p{k}"),
                    lane.coefficient(f"p{k}"),
                    ABSENT if written.terms else written.constant,
                )
            table += len(axiom.starts)
        return {"axioms": forms, "axiom_stride": stride}

    @property
    def log_weights(self) -> Floats:
        return np.concatenate([np.zeros(0), *(axiom.table.log_weights for axiom in self._axioms)])

    def fact_fields(self, problems: Sequence[Problem], encoding: Encoding) -> tuple[dict[str, Any], tuple[int, ...]]:
        """Returns the fields that hold a batch's facts, and the most rows that each axiom can come to have."""
        packer, sources, most = _Packer(encoding, self._semiring), [], []
        # Axioms that read one input by the same keys share its packed facts.
        known: dict[object, tuple[int, ...]] = {}
        for number, axiom in enumerate(self._axioms):
            relation = axiom.source.relation
            key = (relation, axiom.is_keyless) if axiom.is_direct or axiom.is_keyless else axiom
            if key not in known:
                known[key] = packer.add(axiom, [problem.facts[relation] for problem in problems])
            *source, exponent, lowest, are_tokens = known[key]
            if isinstance(encoding, Scaled):
                exponent, lowest = exponent + self._scales[number][0], lowest + self._scales[number][1]
            sources += [*source, exponent, lowest, are_tokens and axiom.axiom.relation in self._selectors]
            is_array = isinstance(problems[0].facts[relation], Grid)
            sources += _useful_levels(self._tables.plan, number) if is_array else (-FAR_LEVEL, FAR_LEVEL)
            most.append(source[PERIOD] * source[COPIES] * axiom.most_rows)
        return {"fact_sources": sources, **packer.fields()}, tuple(most)


@lru_cache(maxsize=256)
def _useful_levels(plan: Plan, axiom: int) -> tuple[int, int]:
    """Returns the first and last level at which an axiom's rule can use its facts.

    An array of span scores has a number for every pair of positions, but the rule may need only those with `i < j`.
    """
    store = plan.stores[axiom]
    step, atom = next((step, atom) for step in plan.steps for atom in step.atoms if atom.relation in store.relations)
    known, level = known_in(step, plan.order.invariants), at(atom, store.layout.slab[0])
    first = next((least for least in (1, 0, -1) if implies(known, level - least)), -FAR_LEVEL)
    return first, next((most for most in (-1, 0, 1) if implies(known, -level + most)), FAR_LEVEL)


class _Packer:
    """Lays the facts of several inputs end to end, as `fact_numbers`, `fact_logs` and `fact_values`."""

    def __init__(self, encoding: Encoding, semiring: Semiring[Any]) -> None:
        self._encoding, self._semiring = encoding, semiring
        self._numbers: list[Any] = []
        self._logs: list[Any] = []
        self._values: list[Any] = []
        self._number_count = self._log_count = 0

    def add(self, axiom: _Axiom, facts: Sequence[AnyFacts]) -> tuple[int, ...]:
        """Packs one input, given its facts in each problem. Returns their record, from COLUMNS_AT to ONE_HOT.

        Tokens of one length, arrays of one shape, and unweighted facts that all problems share have their positions
        stored once. Other facts are stored each with the problem that owns it.
        """
        first, count = facts[0], len(facts)
        if isinstance(first, Tokens) and axiom.is_direct:
            ids = [given.ids for given in facts if isinstance(given, Tokens) and len(given.ids) == len(first.ids)]
            if len(ids) == count:
                period = len(first.ids)
                columns_at, keys_at = self._put(token_columns(period, first.arity)), self._put(np.array(ids, np.int64))
                return columns_at, period, count, ABSENT, keys_at, period, ABSENT, 0, 0, True
        owners_at, logs = ABSENT, None
        grids = [given.logs for given in facts if isinstance(given, Grid) and given.shape == getattr(first, "shape", 0)]
        if isinstance(first, Grid) and len(grids) == count:
            columns = first.all_columns
            logs = np.concatenate(grids, None, dtype=np.float64) if count > 1 else first.all_logs
        elif all(given is first for given in facts) and first.is_unweighted:
            columns = first.columns
        else:
            columns, logs, owners = gathered(facts, weighed=not isinstance(self._encoding, Users))
            owners_at, count = self._put(owners), 1
        keys = axiom.keys(columns)
        where = self._put(columns), len(columns), count, owners_at, ABSENT if keys is None else self._put(keys), 0
        return (*where, ABSENT, 0, 0, False) if logs is None else (*where, *self._put_weights(logs, facts), False)

    def _put(self, numbers: Integers) -> int:
        """Appends to `fact_numbers`, and returns where the new numbers begin."""
        self._numbers.append(numbers)
        self._number_count += numbers.size
        return self._number_count - numbers.size

    def _put_weights(self, logs: Any, facts: Sequence[AnyFacts]) -> tuple[int, int, int]:
        """Appends weights, and returns the LOGS_AT, EXPONENT and LOWEST of their record."""
        encoding, lowest = self._encoding, 0
        if isinstance(encoding, Users):
            values, exponent = (
                encoding.weights([value for given in facts for value in lifted(given, self._semiring)]),
                0,
            )
        else:
            values, exponent = encoding.facts(logs)
            if isinstance(encoding, Scaled):
                lowest = lowest_exponent(values if logs.min(initial=0) > -np.inf else values[logs > -np.inf])
        self._logs.append(logs)
        self._values.append(values)
        self._log_count += len(logs)
        return self._log_count - len(logs), exponent, lowest

    def fields(self) -> dict[str, Any]:
        parts = {"fact_numbers": self._numbers, "fact_logs": self._logs, "fact_values": self._values}
        return {
            name: arrays[0] if len(arrays) == 1 else np.concatenate(arrays, None)
            for name, arrays in parts.items()
            if arrays
        }
