"""The E step of inside-outside EM: the expected count of each grammar rule in the parses of some sentences."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.engine.solver.choice import BackendName
from deductive.engine.solver.solver import Solver
from deductive.errors import InputError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.grammar.rules import Floats, Ids
from deductive.parser.joining import reason_for_line
from deductive.parser.lookup import Lookup, tokenized
from deductive.parser.trees import in_the_grammars_terms
from deductive.strategies import Strategy, as_strategy
from deductive.systems.cky import cky
from deductive.text.sentences import Constrained, Sentence, Tokenized, passage_of, sentences_in

# The inputs of CKY that hold the binarized grammar's rules.
_KINDS = ("empty", "lexical", "unary", "binary")


class Expectation(NamedTuple):
    """The result of an E step over some sentences. A line of several sentences counts as one.

    Attributes:
        counts: the expected count of each of the grammar's rules.
        lengths: the number of tokens in each sentence.
        log_probabilities: each sentence's inside log probability, which is -inf if it has no parse.
        faults: for the index of each sentence that has no parse, the reason.
        refused: the indexes of the sentences that are past a limit.
    """

    counts: Floats
    lengths: list[int]
    log_probabilities: list[float]
    faults: dict[int, str]
    refused: set[int]


@frozen(eq=False, slots=False)
class EStep:
    """One grammar's E step. Call it with sentences of plain words, to get their `Expectation`.

    It can be pickled, and so sent to another process, until its first call builds the solver.
    """

    grammar: Grammar
    strategy: Strategy | str = "exhaustive"
    max_length: int = DEFAULT_MAX_LENGTH
    backend: BackendName | None = None
    jobs: int | None = None

    @cached_property
    def _parts(self) -> tuple[Solver, Lookup, Ids]:
        """The solver, the lookup, and for each of CKY's facts the number of its grammar rule, from 1, or else 0."""
        grammar, strategy, compiled = self.grammar, as_strategy(self.strategy), CompiledGrammar(self.grammar, cky)
        inputs, labels = compiled.fixed(strategy.prunes, strategy.uses_estimate)
        with in_the_grammars_terms():
            projected = compiled.projected(strategy, labels)
            solver = Solver(cky, inputs, semiring="inside", strategy=projected, labels=labels, backend=self.backend)
        # Binarizing puts each rule's log weight on just one fact. So binarize again with each rule's number as its
        # log weight, and read the numbers off the facts.
        numbers = np.arange(1.0, len(grammar.rules.parents) + 1)
        numbered = CompiledGrammar(evolve(grammar, rules=evolve(grammar.rules, log_weights=numbers)), cky)
        owners = np.concatenate([numbered.tables[kind].log_weights for kind in _KINDS]).astype(np.int64)
        return solver, Lookup(grammar, compiled, cky, self.max_length, strategy.uses_estimate), owners

    def __call__(self, given: Iterable[Sentence]) -> Expectation:
        """Sum the rules' expected counts over the given lines. A sentence that recurs is parsed once.

        A line's probability is the product of its sentences'. If one has no parse, none of them adds to the counts.
        """
        lines = [[*map(_comparable, sentences_in(tokenized(line, self.grammar, self.max_length)))] for line in given]
        (solver, lookup, owners), frequencies = self._parts, Counter(sentence for line in lines for sentence in line)
        readings = {sentence: lookup.read(sentence) for sentence in frequencies}
        usable = [sentence for sentence, reading in readings.items() if not (reading.refusal or reading.fault)]

        def summed(sentences: list[Constrained]) -> Any:
            problems = (lookup.inputs(readings[sentence]) for sentence in sentences)
            return solver.expected_counts(problems, [frequencies[sentence] for sentence in sentences], self.jobs)

        sums = summed(usable)
        totals = dict.fromkeys(readings, -math.inf) | dict(zip(usable, sums.log_totals.tolist(), strict=True))
        log_probabilities = [sum(totals[sentence] for sentence in line) for line in lines]
        faults, refused = {}, set()
        for number, line in enumerate(lines):
            if log_probabilities[number] != -math.inf:
                continue
            place = next(place for place, sentence in enumerate(line) if totals[sentence] == -math.inf)
            reading = readings[line[place]]
            fault = reading.refusal or reading.fault or reading.failure(self.grammar.start)
            faults[number] = reason_for_line(fault, place, len(line))
            if reading.refusal:
                refused.add(number)
        # Count again without the sentences that have a parse but share a line with one that has none.
        if left_out := [sentence for number in faults for sentence in lines[number] if totals[sentence] > -math.inf]:
            frequencies.subtract(left_out)
            sums = summed([sentence for sentence in usable if frequencies[sentence]])
        by_fact = np.concatenate([sums.counts(cky.relations[kind]) for kind in _KINDS])
        return Expectation(
            np.bincount(owners, by_fact, len(self.grammar.rules.parents) + 1)[1:].astype(np.float64),
            [sum(len(sentence.tokens) for sentence in line) for line in lines],
            log_probabilities,
            faults,
            refused,
        )


def _comparable(sentence: Tokenized) -> Constrained:
    """The sentence without its offsets in a text, so that it equals its other occurrences."""
    constrained = sentence if isinstance(sentence, Constrained) else Constrained(sentence)
    if not all(isinstance(token, str) for token in constrained.tokens):
        raise InputError("a sentence has tags or alternatives, but reestimate learns from plain words: remove them")
    passage = passage_of(constrained)
    return constrained if passage is None or passage.refusal else evolve(constrained, tokens=passage.tokens)
