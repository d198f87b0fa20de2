"""Turns a batch's facts into the chart's first rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from deductive.engine.columns import MISSING, Table, matching
from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.dense.tables import Tables
from deductive.engine.facts import Floats, Integers, gathered
from deductive.engine.planning.steps import Axiom
from deductive.engine.problem import Problem
from deductive.logic.rules import Item


class AxiomReader:
    def __init__(self, axiom: Axiom, tables: Tables) -> None:
        self._axiom, self._vocabularies = axiom, tables.vocabularies
        self.store = tables.plan.store_of[axiom.relation]
        table = tables.axiom_tables[axiom]
        rows = tables.rows[axiom.relation].find([table.columns[name] for name in axiom.label_names], len(table))
        self._shared = [name for name in dict.fromkeys(axiom.source.label_names) if name in table.columns]
        self._index = table.index(self._shared)
        self._rows, self._log_weights = rows, table.log_weights

    def read(self, problems: Sequence[Problem], geometry: Geometry) -> tuple[Places, Integers, Floats]:
        """Where each fact goes, its problem, and its log weight."""
        source = self._axiom.source
        columns, log_weights, owners = gathered([problem.facts[source.relation] for problem in problems])
        labels = [columns[:, field] for field in source.relation.label_fields]
        if len(self._shared) == len(labels):
            chosen, theirs = self._index.pairs(labels, len(columns))
        else:
            facts = matching(source, labels, Table({"#": np.arange(len(columns))}, log_weights), self._vocabularies)
            mine, theirs = self._index.pairs([facts.columns[name] for name in self._shared], len(facts))
            chosen = facts.columns["#"][mine]
        positions = [columns[:, field][chosen] for field in source.relation.position_fields]
        places = geometry.places(self.store, self._rows[theirs], positions)
        return places, owners[chosen], log_weights[chosen] + self._log_weights[theirs]


def places_of(items: Iterable[Item], geometry: Geometry) -> Places:
    """Where those of the items lie that are of the cell's type and that the chart has room for."""
    tables, store = geometry.tables, geometry.tables.plan.cell_store
    assert tables.plan.program.cell is not None
    relation = tables.plan.program.cell.item.relation
    rows = {key: row for row, key in enumerate(zip(tables.row_relations, tables.row_labels, strict=True))}
    found = [
        (rows.get((relation, item.labels), MISSING), *item.positions) for item in items if item.relation is relation
    ]
    row, *positions = np.array(found, np.int64).reshape(-1, 1 + len(relation.position_fields)).T
    known = {f"p{k}": position for k, position in enumerate(positions)}
    coordinates = geometry.sizes | {name: form.evaluate(known) for name, form in store.layout.definitions}
    fits = row != MISSING
    for constraint in store.domain:
        fits &= constraint.evaluate(coordinates) >= 0
    return geometry.places(store, row[fits], [position[fits] for position in positions])
