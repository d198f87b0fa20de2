"""Finds the items of problems' masks in the chart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.inputs.columns import MISSING, Index
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.problem import ClassMask


def locate_masks(masks: Sequence[Any], geometry: Geometry) -> tuple[list[Places], Integers | None]:
    """With the row whose mask serves each row, if a mask has classes: the first row of each stands for them all."""
    tables = geometry.tables
    assert tables.plan.program.cell is not None
    relation, found = tables.plan.program.cell.item.relation, []
    if not isinstance(masks[0], ClassMask):
        for mask in masks:
            own = [
                (tables.row_of.get((relation, i.labels), MISSING), *i.positions) for i in mask if i.relation is relation
            ]
            row, *positions = np.array(own, np.int64).reshape(-1, 1 + len(relation.position_fields)).T
            found.append(_with_room(row, positions, geometry))
        return found, None
    rows, numbers, served = tables.rows[relation], masks[0].numbers, np.arange(tables.row_count)
    labels = zip(relation.label_sorts, rows.labels.T, strict=True)
    index = Index([numbers[sort][own] if sort in numbers else own for sort, own in labels], len(rows))
    served[rows.first : rows.first + len(rows)] = rows.first + index.firsts[index.numbers]
    for mask in masks:
        classes = index.find([mask.columns[:, field] for field in relation.label_fields], len(mask.columns))
        row = np.append(rows.first + index.firsts, MISSING)[np.where(classes == MISSING, -1, classes)]
        found.append(_with_room(row, [mask.columns[:, field] for field in relation.position_fields], geometry))
    return found, served


def _with_room(row: Integers, positions: Sequence[Integers], geometry: Geometry) -> Places:
    store = geometry.tables.plan.cell_store
    known = {f"p{k}": position for k, position in enumerate(positions)}
    coordinates = geometry.sizes | {name: form.evaluate(known) for name, form in store.layout.definitions}
    fits = row != MISSING
    for constraint in store.domain:
        fits &= constraint.evaluate(coordinates) >= 0
    return geometry.places(store, row[fits], [position[fits] for position in positions])
