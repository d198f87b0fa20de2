"""Finds where in the chart the items lie that problems' masks allow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deductive.engine.dense.geometry import Geometry, Places
from deductive.engine.inputs.columns import MISSING, Index
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.problem import ClassMask


def locate_masks(masks: Sequence[Any], geometry: Geometry) -> tuple[list[Places], Integers | None]:
    """Returns the places that each problem's mask allows, and for each row the row whose mask applies to it.

    The second is None for masks of items. A mask of classes of labels is placed only in the first row of each class.
    """
    tables = geometry.tables
    assert tables.plan.program.cell is not None
    relation, located = tables.plan.program.cell.item.relation, []
    if not isinstance(masks[0], ClassMask):
        for mask in masks:
            items = (item for item in mask if item.relation is relation)
            allowed = [(tables.row_of.get((relation, item.labels), MISSING), *item.positions) for item in items]
            row, *positions = np.array(allowed, np.int64).reshape(-1, 1 + len(relation.position_fields)).T
            located.append(_places_in_chart(row, positions, geometry))
        return located, None
    rows, numbers, served = tables.rows[relation], masks[0].numbers, np.arange(tables.row_count)
    labels = zip(relation.label_sorts, rows.labels.T, strict=True)
    index = Index([numbers[sort][ids] if sort in numbers else ids for sort, ids in labels], len(rows))
    served[rows.first : rows.first + len(rows)] = rows.first + index.firsts[index.numbers]
    for mask in masks:
        classes = index.find([mask.columns[:, field] for field in relation.label_fields], len(mask.columns))
        row = np.append(rows.first + index.firsts, MISSING)[np.where(classes == MISSING, -1, classes)]
        located.append(_places_in_chart(row, [mask.columns[:, field] for field in relation.position_fields], geometry))
    return located, served


def _places_in_chart(row: Integers, positions: Sequence[Integers], geometry: Geometry) -> Places:
    """Returns the places of these items of the cell, leaving out those whose row or positions the chart lacks."""
    store = geometry.tables.plan.cell_store
    known = {f"p{k}": position for k, position in enumerate(positions)}
    coordinates = geometry.sizes | {name: form.evaluate(known) for name, form in store.layout.definitions}
    fits = row != MISSING
    for constraint in store.domain:
        fits &= constraint.evaluate(coordinates) >= 0
    return geometry.places(store, row[fits], [position[fits] for position in positions])
