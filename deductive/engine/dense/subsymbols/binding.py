"""Ties refinements to a dense model: finds each hyperedge's block, and the premises that go with the block's axes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deductive._util.graphs import components
from deductive.engine.dense.geometry import Geometry
from deductive.engine.dense.kernel.blocks import BLOCKS, SAME
from deductive.engine.dense.model import DenseModel
from deductive.engine.dense.subsymbols.refinement import Blocks, Refinement, padded
from deductive.engine.inputs.facts import Integers
from deductive.engine.inputs.vocabulary import decoded
from deductive.engine.jit.header import Memory
from deductive.errors import InputError, OptionError
from deductive.logic.rules import Relation

NO_PREMISE = -1


class Binding:
    """The tables with which a model's forests are extracted, and weighed under some refinements.

    Attributes:
        passes: for each refinement, its part of the block kernel's memory.
        stride: the room for a node's vector.
        row_ranks, slab_ranks: the order in which extraction expands items; the second is a function of a geometry.
        hyperedge_operands, heaviest_hyperedges: the fields of `kernel.memory.Extraction` that have those names.
    """

    def __init__(self, model: DenseModel, refinements: Sequence[Refinement]) -> None:
        self.model, self.refinements, plan = model, refinements, model.plan
        sort, names = refinements[0].sort, refinements[0].factors.keys()
        if any(other.sort != sort or other.factors.keys() != names for other in refinements):
            raise OptionError("refinements must all split the same sort, and have factors for the same inputs")
        self._inputs = {relation for relation in model.inputs.facts if relation.name in names}
        if unknown := names - {relation.name for relation in self._inputs}:
            raise OptionError(f"{min(unknown)} has factors, but is no fixed input of {plan.program.name}")
        plain = {
            axiom.relation for axiom in plan.axioms if self._inputs.isdisjoint(atom.relation for atom in axiom.tables)
        }
        # For each relation whose items have subsymbols, which of its labels is split.
        self._fields = {r: r.label_sorts.index(sort) for r in plan.store_of if sort in r.label_sorts and r not in plain}
        for relation in self._fields:
            if relation.label_sorts.count(sort) > 1:
                raise OptionError(f"{relation.name} has two labels of the sort {sort.name}, and only one can be split")
        self._hyperedges = [
            *map(self._hyperedges_of_step, range(len(plan.steps))),
            *map(self._hyperedges_of_axiom, range(len(plan.axioms))),
        ]
        self.row_ranks = self._row_ranks()
        self.slab_ranks = lru_cache(maxsize=512)(self._slab_ranks)
        step_operands = np.array([len(step.operands) for step in plan.steps], np.int8)
        self.hyperedge_operands = step_operands[model.weighted.hyperedge_steps]
        heads = np.concatenate([entries.rows[:, 0] for entries in model.tables.entries])
        weights = np.concatenate([entries.log_weights for entries in model.tables.entries])
        self.heaviest_hyperedges = np.lexsort((-weights, heads, model.weighted.hyperedge_steps)).astype(np.int32)
        self.passes = [*map(self._memory, refinements)]
        self.stride = max(memory.integer("stride") for memory in self.passes)

    def _hyperedges_of_step(self, number: int) -> tuple[Any, ...]:
        """Returns three things about a step's hyperedges, or refuses a rule that cannot have subsymbols.

        They are: a list that has the input with factors and each hyperedge's fact in it, or is empty; each hyperedge's
        rows on the block's axes; and which operands those premises are.
        """
        step, entries = self.model.plan.steps[number], self.model.tables.entries[number]
        sources = [(atom.relation, entries.facts[slot]) for slot, atom in step.fixed if atom.relation in self._inputs]
        premises = [k for k, atom in enumerate(step.atoms) if atom.relation in self._fields]
        # Without factors, the head's subsymbols must be those of its one premise, or neither may have any.
        passes_on = len(premises) == (1 if step.head.relation in self._fields else 0)
        if len(entries.rows) and (
            entries.fixed_items or len(premises) > 2 or len(sources) > 1 or not (sources or passes_on)
        ):
            raise OptionError(
                "with subsymbols, a rule has at most two premises that have them, none without positions, and one "
                f"input with factors unless it only hands a label on; see {self.model.plan.program.rules[step.rule]}"
            )
        return sources[:1], entries.rows[:, [0, *(k + 1 for k in premises[:2])]], premises[:2]

    def _hyperedges_of_axiom(self, number: int) -> tuple[Any, ...]:
        """Returns the same as `_hyperedges_of_step`, for the entries of an axiom's table."""
        axiom, axioms = self.model.plan.axioms[number], self.model.axioms
        tables = [(atom.relation, axioms.joined[number].columns[f"#{k}"]) for k, atom in enumerate(axiom.tables)]
        if len(sources := [table for table in tables if table[0] in self._inputs]) > 1:
            raise OptionError(f"with subsymbols, only one input with factors can go with {axiom.source.relation.name}")
        return sources, axioms.rows_of(number)[:, None], []

    def _memory(self, refinement: Refinement) -> Memory:
        """Returns the block kernel's fields for one refinement, after checking the shapes of its blocks."""
        tables, vocabulary = self.model.tables, self.model.inputs.vocabularies[refinement.sort]
        by_label = np.array([refinement.widths.get(label, 1) for label in vocabulary.labels(range(len(vocabulary)))])
        widths = np.ones(tables.row_count, np.int64)
        for relation, field in self._fields.items():
            rows = tables.rows[relation]
            widths[rows.first : rows.first + len(rows)] = by_label[rows.labels[:, field]]
        blocks, numbers = self._packed(refinement)
        hyperedge_blocks, sides = [], []
        for sources, rows, premises in self._hyperedges:
            shapes = np.pad(widths[rows], ((0, 0), (0, 3 - rows.shape[1])), constant_values=1)
            chosen = numbers[sources[0][0]][sources[0][1]] if sources else np.full(len(rows), SAME)
            if sources:
                fits = (blocks.extents[chosen] <= shapes).all(axis=1) & (blocks.strides[chosen] == shapes[:, 0])
            else:
                fits = shapes[:, 0] == shapes[:, 1]
            if not fits.all():
                what = f"the factors of a fact of {sources[0][0].name}" if sources else "a rule without factors"
                raise InputError(f"{what} must suit subsymbols of the shape {tuple(shapes[fits.argmin()].tolist())}")
            hyperedge_blocks.append(chosen)
            sides.append(np.tile([*premises, NO_PREMISE, NO_PREMISE][:2], (len(rows), 1)).astype(np.int8))
        memory, (left, right) = Memory(BLOCKS), np.concatenate(sides).T
        memory.set(
            **blocks.fields,
            hyperedge_block=np.concatenate(hyperedge_blocks),
            hyperedge_left=left,
            hyperedge_right=right,
        )
        memory.set(
            hyperedge_is_rule=np.arange(len(left)) < len(self.hyperedge_operands),
            label_first=np.append(0, widths.cumsum()),
        )
        memory.set(arity=self.model.weighted.arity, stride=padded(widths.max()))
        return memory

    def _packed(self, refinement: Refinement) -> tuple[Blocks, dict[Relation, Integers]]:
        """Returns a refinement's factors as blocks, and for each input with factors, the block of each of its facts."""
        given: Any = refinement.factors
        if refinement.packed:
            return refinement.packed, {relation: given[relation.name] for relation in self._inputs}
        arrays, numbers, inputs = list[Any](), {}, self.model.inputs
        for relation in self._inputs:
            facts = decoded(relation.sorts, inputs.facts[relation].columns, inputs.vocabularies)
            numbers[relation] = len(arrays) + np.arange(len(facts))
            for fact in facts:
                array = np.asarray(given[relation.name].get(fact if len(fact) > 1 else fact[0], np.nan), np.float32)
                if array.ndim > 3 or not (np.isfinite(array) & (array >= 0)).all():
                    raise InputError(
                        f"{relation.name}{list(fact)} needs finite factors of 0 or more, on up to three axes"
                    )
                arrays.append(array.reshape(array.shape + (1,) * (3 - array.ndim)))
        return Blocks.of(arrays), numbers

    def _row_ranks(self) -> NDArray[np.int32]:
        """Ranks the rows so that each is above those from which it is proved within a cell. Refuses a cycle."""
        tables, needs = self.model.tables, dict[int, list[int]]()
        for step, entries in zip(self.model.plan.steps, tables.entries, strict=True):
            if step.cyclic:
                for head, source in entries.rows.tolist():
                    needs.setdefault(head, []).append(source)
        ranks = np.zeros(tables.row_count, np.int32)
        for row, *others in components(needs):
            if others or row in needs[row]:
                raise OptionError(f"with subsymbols there can be no cycle, and {tables.row_labels[row]} is on one")
            ranks[row] = ranks[needs[row]].max() + 1
        return ranks

    def _slab_ranks(self, geometry: Geometry) -> tuple[NDArray[np.int32], int]:
        """Ranks the slabs in the order of the forward pass, with gaps for the rows' ranks. Also returns the total."""
        stages = np.zeros(len(self.model.plan.stores), np.int64)
        for number, stage in enumerate(self.model.plan.stages, 1):
            stages[[store.number for store in stage]] = number
        keys = np.column_stack([stages[geometry.slab_store], geometry.slab_coordinates[:, 0], geometry.slab_store])
        distinct, ranks = np.unique(keys, axis=0, return_inverse=True)
        tiers = int(self.row_ranks.max()) + 1
        return (ranks.ravel() * tiers).astype(np.int32), len(distinct) * tiers
