"""How often the parses of some sentences use each of a grammar's rules."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from deductive.engine.choice import BackendName
from deductive.engine.solver import Solver
from deductive.grammar import Grammar
from deductive.grammar.rules import Floats
from deductive.parsing.lookup import Lookup
from deductive.parsing.sentences import Constrained
from deductive.strategies import Strategy
from deductive.systems.cky import cky
from deductive.systems.feeds import Feed
from deductive.systems.trees import in_the_grammars_terms

_KINDS = ("empty", "lexical", "unary", "binary")


class Expectation(NamedTuple):
    """Attributes:
    counts: for each of the grammar's rules.
    log_probabilities: for each sentence.
    faults: by its place, why a sentence has no parse.
    refused: the places of those that are past a limit.
    """

    counts: Floats
    log_probabilities: list[float]
    faults: dict[int, str]
    refused: set[int]


def expect(
    grammar: Grammar,
    sentences: Sequence[Constrained],
    strategy: Strategy,
    max_length: int,
    backend: BackendName | None,
    jobs: int | None,
) -> Expectation:
    feed, times = Feed(grammar, cky), Counter(sentences)
    inputs, labels = feed.fixed(strategy.prunes, strategy.uses_estimate)
    with in_the_grammars_terms():
        solver = Solver(cky, inputs, semiring="inside", strategy=strategy, labels=labels, backend=backend)
    lookup = Lookup(grammar, feed, cky, max_length, strategy.uses_estimate)
    readings = {sentence: lookup.read(sentence) for sentence in times}
    usable = [sentence for sentence, own in readings.items() if not (own.refusal or own.fault)]
    problems = (lookup.inputs(readings[sentence]) for sentence in usable)
    sums = solver.expected_counts(problems, [times[sentence] for sentence in usable], jobs)
    totals = dict(zip(usable, sums.log_totals.tolist(), strict=True))
    logs = [totals.get(sentence, -math.inf) for sentence in sentences]
    failed = {place: readings[sentences[place]] for place, log in enumerate(logs) if log == -math.inf}

    # Binarizing puts each rule's weight on just one fact. With its number as its weight, that fact is known.
    count = len(grammar.rules.parents)
    numbered = Feed(evolve(grammar, rules=evolve(grammar.rules, log_weights=np.arange(1.0, count + 1))), cky)
    owners = np.concatenate([numbered.tables[kind].log_weights for kind in _KINDS]).astype(np.int64)
    by_fact = np.concatenate([sums.counts(cky.relations[kind]) for kind in _KINDS])
    return Expectation(
        np.bincount(owners, by_fact, count + 1)[1:].astype(np.float64),
        logs,
        {place: own.refusal or own.fault or own.failure(grammar.start) for place, own in failed.items()},
        {place for place, own in failed.items() if own.refusal},
    )
