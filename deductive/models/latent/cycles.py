"""One cycle: split each subsymbol in two, fit, merge back the half that gain least, and fit again."""

from concurrent.futures import CancelledError, Executor
from threading import Event

import numpy as np
from attrs import evolve

from deductive.engine.dense.subsymbols.counting import Proofs
from deductive.engine.dense.subsymbols.refinement import Blocks, padded
from deductive.engine.jit.arenas import aligned_zeros
from deductive.grammar.rules import Floats
from deductive.models.latent.estimation import TINY, Estimator
from deductive.models.latent.tables import SubsymbolCounts

# Far more noise than Petrov's 1% parts the halves in fewer rounds, and scores no worse.
NOISE, SPLIT_ROUNDS, MERGED_ROUNDS = 0.2, 25, 10
# Every THINNING_ROUNDS rounds of EM, the rows whose expected count is below LEAST_COUNT are dropped.
THINNING_ROUNDS, LEAST_COUNT = 5, 1e-3


class Fitter:
    """Runs split-merge cycles over a treebank's derivations, on a pool of threads, until `stopped` is set."""

    def __init__(self, proofs: Proofs, estimator: Estimator, pool: Executor, stopped: Event) -> None:
        self._proofs, self._estimator, self._pool, self._stopped = proofs, estimator, pool, stopped

    def cycle(self, tables: SubsymbolCounts, random: np.random.Generator) -> SubsymbolCounts:
        """Return the expected counts after one more cycle."""
        # The start symbol stays whole.
        chosen = np.arange(len(tables.widths)) > 0
        tables = self._fit(tables.split(chosen, NOISE, random), SPLIT_ROUNDS)
        totals = tables.totals + TINY
        # The first half of each subsymbol that was just split, and each half's share of their count.
        firsts = np.flatnonzero(np.diff(tables.lineage[-2]) == 0)
        shares = totals / np.bincount(tables.lineage[-2], totals)[tables.lineage[-2]]
        tables, losses = self._step(tables, shares)
        # Merge the half of the pairs that lose the least likelihood by it.
        is_new = np.ones(len(totals), np.int64)
        is_new[firsts[np.argsort(losses[firsts], kind="stable")[: len(firsts) // 2]] + 1] = 0
        return self._fit(tables.merged(is_new.cumsum()), MERGED_ROUNDS)

    def _fit(self, tables: SubsymbolCounts, rounds: int) -> SubsymbolCounts:
        """Run this many rounds of EM."""
        for number in range(1, rounds + 1):
            tables, _ = self._step(tables)
            if number % THINNING_ROUNDS == 0:
                tables = tables.thinned(LEAST_COUNT)
        return tables

    def _step(self, tables: SubsymbolCounts, kin_shares: Floats | None = None) -> tuple[SubsymbolCounts, Floats]:
        """Run an M step and then an E step.

        Returns:
            The new expected counts; and if `kin_shares` gives each subsymbol's share of its pair, the loss in
                likelihood from merging each pair.
        """
        if self._stopped.is_set():
            raise CancelledError
        strides = padded(tables.widths)
        ends = np.cumsum(strides * np.diff(tables.row_firsts))

        def by_symbol(numbers: np.typing.NDArray[np.float32]) -> list[np.typing.NDArray[np.float32]]:
            """View the kernel's flat, padded array as a matrix for each symbol."""
            parts = zip(np.split(numbers, ends[:-1]), strides.tolist(), tables.widths.tolist(), strict=True)
            return [matrix.reshape(-1, stride)[:, :width] for matrix, stride, width in parts]

        factors = aligned_zeros((ends[-1],))
        for place, matrix in zip(by_symbol(factors), self._estimator.factors(tables), strict=True):
            place[:] = matrix
        left, right = tables.rows[:, 1:].T.astype(np.uint8)
        blocks = Blocks(strides[tables.rules[:, 0]], np.bincount(tables.rows[:, 0]), left, right, factors)
        _, counts, losses = self._proofs.expect(tables.widths, blocks, self._pool, kin_shares)
        return evolve(tables, counts=by_symbol(counts)), losses
