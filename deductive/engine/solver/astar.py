"""A*'s default estimate: the best outside scores in a coarser problem, which the dense back end finds.

Each proof maps, step by step, to a coarse proof of at least its weight. So the estimate is consistent.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from threading import Event
from typing import Any

import numpy as np

from deductive.engine.agenda.kernel.priorities import ESTIMATE_FIELDS
from deductive.engine.agenda.model import AgendaModel
from deductive.engine.backend.encodings import LARGEST_SINGLE_LOG, Estimates
from deductive.engine.backend.interface import NEVER_CANCELLED
from deductive.engine.dense.backend import batch_size
from deductive.engine.dense.model import DenseModel
from deductive.engine.dense.reading import ERROR_PER_LEVEL
from deductive.engine.dense.run import Batch, Run, running
from deductive.engine.dense.tables import is_open
from deductive.engine.inputs.columns import MOST_ENTRIES
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.problem import Problem
from deductive.engine.jit.arithmetic import MAX32
from deductive.engine.plan.plan import make_plan
from deductive.engine.solver.classes import Classes, Numbers
from deductive.errors import DivergenceError, LimitError, OptionError
from deductive.logic.rules import Relation
from deductive.logic.sorts import Labels
from deductive.logic.transforms import with_outside
from deductive.semirings import VITERBI
from deductive.strategies.item_function import Feature


class Projection:
    """Solves each problem over classes of labels, and hands its outside scores to the agenda's kernel.

    Making one raises `NoOrder` or `RuleError` if the dense back end cannot run the system's coarse rules.

    Attributes:
        relations: the types of item that get an estimate.
    """

    def __init__(self, model: AgendaModel, classes: Mapping[Labels, Feature] | None) -> None:
        self._model, self._classes = model, Classes(model.program, model.inputs, classes)
        self._coarsening = self._classes.coarsening
        coarse, self._outside = with_outside(self._coarsening.program)
        self._plan = make_plan(coarse)
        # One dense model serves all problems, unless its tables depend on a problem's own labels.
        self._shared = None if any(map(is_open, self._plan.axioms)) else self._dense_model(self._classes.inputs)
        self.relations = [fine for fine, projected in self._coarsening.relations.items() if projected in self._outside]
        self._shared_rows = self._shared and self._rows(self._shared)

    def _dense_model(self, inputs: Problem) -> DenseModel:
        try:
            return DenseModel(self._plan, inputs, VITERBI)
        except DivergenceError as error:
            raise OptionError(
                f"astar has no estimate, as a cycle through the class of {error.items[0]} has a weight above 1: "
                "normalise the weights, or use exhaustive"
            ) from None

    def batch_size(self, problem: Problem) -> int:
        return batch_size(self._shared, problem, MAX32)

    @contextmanager
    def estimates(self, problems: Sequence[Problem], cancelled: Event) -> Iterator[list[dict[str, Any]] | None]:
        """Solve the coarse problems, and yield for each the fields to set in its search's memory.

        The fields point into the coarse chart, which lasts for the `with` block. None is yielded if the facts do not
        suit the dense back end's order, or their log weights are too large for float32.
        """
        with self._coarse_run(problems, cancelled) as (run, classes):
            yield [self._fields(run, k, problem, classes[k]) for k, problem in enumerate(problems)] if run else None

    @contextmanager
    def _coarse_run(
        self, problems: Sequence[Problem], cancelled: Event
    ) -> Iterator[tuple[Run | None, Sequence[Numbers]]]:
        coarse, classes = zip(*map(self._classes.of, problems), strict=True)
        if not self._plan.order.suits(coarse) or any(problem.highest > LARGEST_SINGLE_LOG for problem in problems):
            yield None, classes
            return
        dense = self._shared or self._dense_model(coarse[0])
        with running(dense, Estimates(), Batch(coarse, None, None, cancelled)) as run:
            yield run, classes

    def item_count(self, problem: Problem) -> int:
        """How many items the coarse chart has, inside and outside."""
        with self._coarse_run([problem], NEVER_CANCELLED) as (run, _):
            stores = self._plan.stores[len(self._plan.axioms) :]
            return sum(len(run.live(run.geometry.slab_ranges[store.number], 0).row) for store in stores) if run else 0

    def _rows(self, dense: DenseModel) -> tuple[Integers, dict[Relation, tuple[int, list[int]]]]:
        """Make a table from an item's classes to the row of its outside score in the coarse chart, or -1.

        Return the tables of all relations in one flat array, and for each relation its table's offset and shape.
        """
        parts, places = [np.zeros(0, np.int32)], {}
        for fine in self.relations:
            rows = dense.tables.rows[self._outside[self._coarsening.relations[fine]]]
            # One more class stands for all that have no row.
            shape = (rows.labels.max(axis=0, initial=-1) + 2).tolist()
            if prod(shape) > MOST_ENTRIES:
                raise LimitError(f"{fine.name} has more than {MOST_ENTRIES:,} combinations of classes: project further")
            table = np.full(shape, -1, np.int32)
            if shape:
                table[tuple(rows.labels.T)] = rows.first + np.arange(len(rows))
            elif len(rows):
                table[()] = rows.first
            places[fine] = sum(map(len, parts)), shape
            parts.append(table.ravel())
        return np.concatenate(parts), places

    def _fields(self, run: Run, number: int, problem: Problem, classes: Mapping[Any, Integers]) -> dict[str, Any]:
        """What the agenda's kernel needs to look up an item's estimate in the coarse chart of problem `number`.

        `estimate_forms` has a row for each type of item. After the first ESTIMATE_FIELDS numbers come three for each
        field. A position has -1 and its coefficients in the chart's slab and lane. A label has the offset of its table
        in `estimate_classes`, and its stride in `estimate_rows`.
        """
        model, geometry = self._model, run.geometry
        rows, places = self._shared_rows or self._rows(run.model)
        forms = np.zeros((len(model.tags), ESTIMATE_FIELDS + 3 * model.stride), np.int64)
        by_field, tables = forms[:, ESTIMATE_FIELDS:].reshape(len(forms), -1, 3), [np.zeros(0, np.int64)]
        by_field[:, :, 0] = -1
        for fine, (first, shape) in places.items():
            store, tag = self._plan.store_of[self._outside[self._coarsening.relations[fine]]], model.tags[fine]
            slab, lane, slabs = geometry.slab_forms[store.number], store.layout.lane, geometry.slab_ranges[store.number]
            forms[tag, :ESTIMATE_FIELDS] = first, slabs.start, slabs.stop, slab.constant, lane.constant
            for k, field in enumerate(fine.position_fields):
                by_field[tag, 1 + field] = -1, slab.coefficient(f"p{k}"), lane.coefficient(f"p{k}")
            kept = [field for field in fine.label_fields if fine.sorts[field] not in self._coarsening.dropped]
            for k, field in enumerate(kept):
                sort: Any = fine.sorts[field]
                by_field[tag, 1 + field] = sum(map(len, tables)), prod(shape[k + 1 :]), 0
                class_of_label = classes[sort] if sort in classes else np.arange(len(problem.vocabularies[sort]))
                tables.append(np.minimum(class_of_label, shape[k] - 1))
        levels = 16 + 2 * sum(geometry.sizes.values())
        return {
            "estimate_forms": forms,
            "estimate_classes": np.concatenate(tables),
            "estimate_rows": rows,
            "estimate_cells": geometry.slab_cells,
            "estimate_start": geometry.memory.array("slab_start"),
            "estimate_lanes": geometry.memory.array("slab_lanes"),
            "estimate_where": run.memory.array("where"),
            "estimate_values": run.memory.array("values"),
            "estimate_batch": len(run.batch.problems),
            "estimate_problem": number,
            "slack": ERROR_PER_LEVEL[False] * levels,
            "magnitude": run.log_range[1] * levels,
        }
