"""Runs the cycles of one or several grammars, on threads, and chooses how many."""

import hashlib
import logging
import math
import os
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from threading import Event

import numpy as np
from attrs import field, frozen

from deductive.engine.solver.batching import thread_count
from deductive.errors import OptionError
from deductive.grammar import Grammar
from deductive.models.latent.checkpoints import Checkpoint
from deductive.models.latent.cycles import Fitter
from deductive.models.latent.plain import Plain
from deductive.models.latent.tables import SubsymbolCounts
from deductive.parser.parser import Parser
from deductive.treebank import Tree
from deductive.treebank.evaluation import evaluate

MOST_CYCLES, MOST_GRAMMARS = 7, 32
# Without a development set, there is a cycle for each doubling of the treebank's words beyond this number.
WORDS_FOR_A_CYCLE, MOST_UNTESTED_CYCLES = 4000, 6
logger = logging.getLogger("deductive")


@frozen(kw_only=True)
class Settings:
    """The arguments of `train` that concern a latent model."""

    cycles: int | None = field()
    grammars: int
    seed: int
    dev: Sequence[Tree]
    tags_as_leaves: bool
    jobs: int | None
    checkpoint: str | os.PathLike[str] | None

    @cycles.validator
    def _check(self, *_: object) -> None:
        has_valid_cycles = self.cycles is None or 1 <= self.cycles <= MOST_CYCLES
        if not has_valid_cycles or not 1 <= self.grammars <= MOST_GRAMMARS:
            raise OptionError(f"a latent model has 1 to {MOST_CYCLES} cycles, and 1 to {MOST_GRAMMARS} grammars")
        if self.seed < 0:
            raise OptionError(f"the seed for training is 0 or more, not {self.seed}")


class Trainer:
    """Trains a latent model, and saves its progress in the checkpoint if there is one."""

    def __init__(self, plain: Plain, settings: Settings) -> None:
        self._plain, self._settings, self._stopped = plain, settings, Event()
        skeleton = plain.skeleton
        self._unsplit = SubsymbolCounts.unsplit(skeleton.rules, skeleton.uses)
        identity = skeleton.symbols, skeleton.words, settings.seed, settings.cycles, [*map(str, settings.dev)]
        fingerprint = hashlib.sha256(repr(identity).encode() + skeleton.premises_as_bytes()).hexdigest()
        self._kept = Checkpoint(settings.checkpoint, fingerprint, self._unsplit)
        words = sum(count for _, _, count in skeleton.tags)
        self._usual = min(max(1, math.floor(math.log2(words / WORDS_FOR_A_CYCLE))), MOST_UNTESTED_CYCLES)

    def model(self) -> Grammar:
        """Train all the grammars side by side, and return the model. They share the threads for their E steps."""
        settings, jobs = self._settings, thread_count(self._settings.jobs)
        if self._kept.tables:
            logger.info("going on from %s", settings.checkpoint)
        with ThreadPoolExecutor(jobs) as shards, ThreadPoolExecutor(jobs) as grammars:
            try:
                cycles = settings.cycles or (self._choose_cycles(shards) if settings.dev else self._usual)
                trained = [*grammars.map(lambda number: self._grow(number, cycles, shards), range(settings.grammars))]
            finally:
                self._stopped.set()
        return self._plain.model(trained)

    def _grow(self, number: int, cycles: int, pool: Executor, name: str | None = None) -> SubsymbolCounts:
        """Train grammar `number` until it has had this many cycles, saving it under `name` or else its number.

        Each cycle has random numbers of its own, so resuming from a checkpoint changes nothing.
        """
        tables = self._kept.tables.get(name or str(number)) or self._kept.tables.get(str(number), self._unsplit)
        fitter = Fitter(self._plain.skeleton.proofs(), self._plain.estimator, pool, self._stopped)
        while tables.cycles < cycles:
            tables = fitter.cycle(tables, np.random.default_rng([self._settings.seed, number, tables.cycles]))
            self._kept.keep(name or str(number), tables)
            which = f"grammar {number + 1}, " if self._settings.grammars > 1 else ""
            logger.info("%scycle %d: %d subsymbols", which, tables.cycles, tables.widths.sum())
        return tables

    def _choose_cycles(self, pool: Executor) -> int:
        """Pick the number of cycles by the first grammar's F1 on the development trees.

        It starts at one fewer than the treebank's size suggests, and stops at the first cycle that does not improve F1.
        """
        settings, scores = self._settings, self._kept.scores
        best = first = max(1, self._usual - 1)
        for cycles in range(first, MOST_CYCLES + 1):
            if cycles not in scores:
                tables = self._grow(0, cycles, pool, "tried")
                model = self._plain.model([tables])
                parses = Parser(model).parse_all([tree.leaves() for tree in settings.dev], settings.jobs)
                parsed = [parse.tree for parse in parses]
                scores[cycles] = evaluate(settings.dev, parsed, tags_as_leaves=settings.tags_as_leaves).scores.f1
                logger.info("cycle %d: F1 %.2f", cycles, scores[cycles])
                is_best = cycles == first or scores[cycles] > scores[best]
                self._kept.keep("0" if is_best else "tried", tables)
            if cycles > first and scores[cycles] <= scores[best]:
                break
            best = cycles
        return best
