"""Expected counts of a skeleton's blocks over subsymbols, and how splitting and merging change them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from deductive.engine.inputs.columns import ranges
from deductive.grammar.rules import Floats, Ids

Matrix = NDArray[np.float32]


@frozen(eq=False, slots=False)
class SubsymbolCounts:
    """The state of training: each block's expected counts, by the subsymbols of its parent and children.

    Attributes:
        rules: for each block, its parent and both children, or -1.
        lineage: a column for each subsymbol, numbered through all the symbols. Row c has its ancestor after cycle c,
            so row 0 has its symbol, and the last row itself.
        rows: a block, and a subsymbol of each of its children, counted within the child. They are sorted.
        counts: for each symbol, a row for each of its `rows` and a column for each of its subsymbols.
    """

    rules: Ids
    lineage: Ids
    rows: Ids
    counts: Sequence[Matrix]

    @staticmethod
    def unsplit(rules: Ids, uses: Ids) -> SubsymbolCounts:
        """Return the counts before the first cycle: one subsymbol for each symbol, and the treebank's counts."""
        rows = np.column_stack([np.arange(len(rules)), np.zeros((len(rules), 2), np.int64)])
        counts = np.split(uses.astype(np.float32)[:, None], np.bincount(rules[:, 0]).cumsum()[:-1])
        return SubsymbolCounts(rules, np.arange(len(counts))[None], rows, counts)

    @cached_property
    def widths(self) -> Ids:
        """The number of subsymbols of each symbol."""
        return np.bincount(self.lineage[0])

    @cached_property
    def firsts(self) -> Ids:
        """Where each symbol's subsymbols begin, and where the last end."""
        return np.append(0, self.widths.cumsum())

    @cached_property
    def row_firsts(self) -> Ids:
        """Where each symbol's rows begin, and where the last end."""
        return np.searchsorted(self.rules[self.rows[:, 0], 0], np.arange(len(self.widths) + 1))

    @property
    def cycles(self) -> int:
        return len(self.lineage) - 1

    @property
    def is_sound(self) -> bool:
        """Whether all shapes and indexes fit. Kernels check no bounds, so counts from a file must pass this."""
        widths = np.append(self.widths, 1)[self.rules[self.rows[:, 0], 1:]]
        shapes = [*zip(np.diff(self.row_firsts).tolist(), self.widths.tolist(), strict=True)]
        in_order = (
            np.array_equal(np.unique(self.rows[:, 0]), range(len(self.rules))) and (np.diff(self.rows[:, 0]) >= 0).all()
        )
        fits = ((self.rows[:, 1:] >= 0) & (self.rows[:, 1:] < widths)).all()
        return bool(in_order and fits and shapes == [matrix.shape for matrix in self.counts])

    @property
    def totals(self) -> Floats:
        """How often the trees have each subsymbol."""
        return np.concatenate([matrix.sum(axis=0, dtype=np.float64) for matrix in self.counts])

    def split(self, chosen: NDArray[np.bool_], noise: float, random: np.random.Generator) -> SubsymbolCounts:
        """Split each subsymbol of the chosen symbols in two. The halves share its counts, with random noise."""
        parts = np.append(1 + chosen, 1)
        left, right = parts[self.rules[self.rows[:, 0], 1:]].T
        copy, old = ranges(np.zeros_like(left), left * right)
        rows = self.rows[old] * np.column_stack([np.ones_like(old), left[old], right[old]])
        rows[:, 1:] += np.column_stack(np.divmod(copy, right[old]))
        order = np.lexsort(rows.T[::-1])
        rows, old, counts = rows[order], old[order], []
        for symbol, sources in enumerate(
            np.split(old, old.searchsorted(self.row_firsts[1:-1], sorter=np.argsort(old)))
        ):
            shares = (parts[symbol] * left[sources] * right[sources]).astype(np.float32)[:, None]
            halves = np.repeat(self.counts[symbol][sources - self.row_firsts[symbol]] / shares, parts[symbol], axis=1)
            counts.append(halves * (1 + noise * random.uniform(-1, 1, halves.shape)).astype(np.float32))
        lineage = np.repeat(self.lineage, parts[self.lineage[0]], axis=1)
        return SubsymbolCounts(self.rules, np.vstack([lineage, np.arange(lineage.shape[1])]), rows, counts)

    def merged(self, targets: Ids) -> SubsymbolCounts:
        """Merge each run of subsymbols that have the same number in `targets`, and add up their counts."""
        is_first = np.diff(targets, prepend=-1) > 0
        numbers = np.cumsum(is_first) - 1
        within = np.append(numbers - numbers[self.firsts[self.lineage[0]]], 0)
        children = self.rules[self.rows[:, 0], 1:]
        rows = np.column_stack(
            [self.rows[:, 0], within[np.where(children < 0, -1, self.firsts[children] + self.rows[:, 1:])]]
        )
        keys = rows @ [1 << 16, 1 << 8, 1]
        order = np.argsort(keys, kind="stable")
        begins, counts = np.diff(keys[order], prepend=-1) > 0, []
        for symbol, matrix in enumerate(self.counts):
            first, end = self.row_firsts[symbol : symbol + 2]
            columns = np.flatnonzero(is_first[self.firsts[symbol] : self.firsts[symbol + 1]])
            matrix = np.add.reduceat(matrix, columns, axis=1)[order[first:end] - first]
            counts.append(np.add.reduceat(matrix, np.flatnonzero(begins[first:end])))
        lineage = self.lineage[:, is_first]
        lineage[-1] = np.arange(lineage.shape[1])
        return SubsymbolCounts(self.rules, lineage, rows[order[begins]], counts)

    def thinned(self, least: float) -> SubsymbolCounts:
        """Drop the rows whose total count is below `least`, except those within 1/16 of their block's best."""
        sums = np.concatenate([matrix.sum(axis=1) for matrix in self.counts])
        best = np.maximum.reduceat(sums, np.flatnonzero(np.diff(self.rows[:, 0], prepend=-1)))
        kept = sums >= np.minimum(least, best[self.rows[:, 0]] / 16)
        counts = [
            matrix[chosen] for matrix, chosen in zip(self.counts, np.split(kept, self.row_firsts[1:-1]), strict=True)
        ]
        return evolve(self, rows=self.rows[kept], counts=counts)
