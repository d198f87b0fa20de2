"""Hands a batch's facts to the kernel, with the tables that turn them into rows."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from deductive.engine.backend.encodings import Encoding, Scaled, Users, lowest_exponent
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.kernel.axioms import ABSENT, AXIOM_FIELDS, FAR_LEVEL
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
    """Its table is sorted by key: a fact's one label, or else the number of its combination of labels."""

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
        labels = [columns[:, field] for field in self.source.relation.label_fields]
        if self.is_keyless or self.is_direct:
            return None if self.is_keyless else labels[0]
        numbered = Table({"#": np.arange(len(columns))}, np.zeros(len(columns)))
        facts, keys = matching(self.source, labels, numbered, self._vocabularies), np.full(len(columns), MISSING)
        keys[facts.columns["#"]] = self._index.find([facts.columns[name] for name in self._shared], len(facts))
        return keys


class Axioms:
    def __init__(self, tables: LabelTables, semiring: Semiring[Any]) -> None:
        self._tables, self._semiring = tables, semiring
        self._axioms = [_Axiom(axiom, tables) for axiom in tables.plan.axioms]
        self._selectors = {step.selector.relation for step in tables.plan.steps if step.selector}
        self.joined = [axiom.table for axiom in self._axioms]
        self.table_starts: list[int] = np.cumsum([0, *map(len, self.joined)]).tolist()

    def rows_of(self, number: int) -> Integers:
        """The row that each entry of an axiom's table proves."""
        return self._axioms[number].rows

    @cached_property
    def _scales(self) -> list[tuple[int, int]]:
        """For each table in plain numbers: the exponent that they lack, and that of the least."""
        encoded = (Scaled().facts(axiom.table.log_weights) for axiom in self._axioms)
        return [(exponent, lowest_exponent(numbers)) for numbers, exponent in encoded]

    def table_fields(self, encoding: Encoding) -> dict[str, Any]:
        """The part of a kernel's memory that is the same for all problems."""
        own, nothing = self._axioms, [np.zeros(0, np.int64)]
        if isinstance(encoding, Users):
            values = [encoding.weights(self._users_values(axiom)) for axiom in own]
        else:
            values = [encoding.facts(axiom.table.log_weights)[0] for axiom in own]
        return {
            "axiom_count": len(own),
            "table_starts": np.concatenate(
                nothing + [axiom.starts + first for axiom, first in zip(own, self.table_starts, strict=False)]
            ),
            "table_rows": np.concatenate(nothing + [axiom.rows for axiom in own]),
            "table_logs": self.log_weights,
            "table_values": np.concatenate(nothing + values),
        }

    def _users_values(self, axiom: _Axiom) -> list[Any]:
        factors = [
            self._tables.values_of(atom.relation, axiom.table.columns[f"#{k}"])
            for k, atom in enumerate(axiom.axiom.tables)
        ]
        return [product((own[row] for own in factors), self._semiring) for row in range(len(axiom.table))]

    def form_fields(self, geometry: Geometry) -> dict[str, Any]:
        """The part that is the same for all problems of a size."""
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
        """The batch's own part, and how many rows each axiom can have at most."""
        packer, sources, most = _Packer(encoding, self._semiring), [], []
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
            most.append(source[1] * source[2] * axiom.most_rows)
        return {"fact_sources": sources, **packer.fields()}, tuple(most)


@lru_cache(maxsize=256)
def _useful_levels(plan: Plan, axiom: int) -> tuple[int, int]:
    """An array of spans' scores has every pair of positions, but its rule may need only those with `i < j`."""
    store = plan.stores[axiom]
    step, atom = next((step, atom) for step in plan.steps for atom in step.atoms if atom.relation in store.relations)
    known, level = known_in(step, plan.order.invariants), at(atom, store.layout.slab[0])
    first = next((least for least in (1, 0, -1) if implies(known, level - least)), -FAR_LEVEL)
    return first, next((most for most in (-1, 0, 1) if implies(known, -level + most)), FAR_LEVEL)


class _Packer:
    """Lays the facts of several inputs end to end."""

    def __init__(self, encoding: Encoding, semiring: Semiring[Any]) -> None:
        self._encoding, self._semiring = encoding, semiring
        self._numbers: list[Any] = []
        self._logs: list[Any] = []
        self._values: list[Any] = []
        self._number_count = self._log_count = 0

    def add(self, axiom: _Axiom, facts: Sequence[AnyFacts]) -> tuple[int, ...]:
        """Returns the kernel's description of them, the last number saying whether they are tokens."""
        first, count = facts[0], len(facts)
        if isinstance(first, Tokens) and axiom.is_direct:
            ids = [each.ids for each in facts if isinstance(each, Tokens) and len(each.ids) == len(first.ids)]
            if len(ids) == count:
                period = len(first.ids)
                columns_at, keys_at = self._put(token_columns(period, first.arity)), self._put(np.array(ids, np.int64))
                return columns_at, period, count, ABSENT, keys_at, period, ABSENT, 0, 0, True
        owners_at, logs = ABSENT, None
        grids = [each.logs for each in facts if isinstance(each, Grid) and each.shape == getattr(first, "shape", 0)]
        if isinstance(first, Grid) and len(grids) == count:
            columns, logs = (
                first.all_columns,
                np.concatenate(grids, None, dtype=np.float64) if count > 1 else first.all_logs,
            )
        elif all(each is first for each in facts) and first.is_unweighted:
            columns = first.columns
        else:
            columns, logs, owners = gathered(facts, weighed=not isinstance(self._encoding, Users))
            owners_at, count = self._put(owners), 1
        keys = axiom.keys(columns)
        where = self._put(columns), len(columns), count, owners_at, ABSENT if keys is None else self._put(keys), 0
        return (*where, ABSENT, 0, 0, False) if logs is None else (*where, *self._put_weights(logs, facts), False)

    def _put(self, numbers: Integers) -> int:
        self._numbers.append(numbers)
        self._number_count += numbers.size
        return self._number_count - numbers.size

    def _put_weights(self, logs: Any, facts: Sequence[AnyFacts]) -> tuple[int, int, int]:
        encoding, lowest = self._encoding, 0
        if isinstance(encoding, Users):
            values, exponent = encoding.weights([value for each in facts for value in lifted(each, self._semiring)]), 0
        else:
            values, exponent = encoding.facts(logs)
            lowest = (
                lowest_exponent(values if logs.min(initial=0) > -np.inf else values[logs > -np.inf])
                if isinstance(encoding, Scaled)
                else 0
            )
        self._logs.append(logs)
        self._values.append(values)
        self._log_count += len(logs)
        return self._log_count - len(logs), exponent, lowest

    def fields(self) -> dict[str, Any]:
        parts = {"fact_numbers": self._numbers, "fact_logs": self._logs, "fact_values": self._values}
        return {name: own[0] if len(own) == 1 else np.concatenate(own, None) for name, own in parts.items() if own}
