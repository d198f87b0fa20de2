"""How often the parses of some sentences use each of a grammar's rules."""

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

_KINDS = ("empty", "lexical", "unary", "binary")


class Expectation(NamedTuple):
    """Attributes:
    counts: for each of the grammar's rules.
    lengths, log_probabilities: for each sentence.
    faults: by its place, why a sentence has no parse.
    refused: the places of those that are past a limit.
    """

    counts: Floats
    lengths: list[int]
    log_probabilities: list[float]
    faults: dict[int, str]
    refused: set[int]


@frozen(eq=False, slots=False)
class EStep:
    """Call it with sentences of plain words. It can be sent to another process until then."""

    grammar: Grammar
    strategy: Strategy | str = "exhaustive"
    max_length: int = DEFAULT_MAX_LENGTH
    backend: BackendName | None = None
    jobs: int | None = None

    @cached_property
    def _parts(self) -> tuple[Solver, Lookup, Ids]:
        """With the rule that each fact has the weight of, counted from one."""
        grammar, strategy, compiled = self.grammar, as_strategy(self.strategy), CompiledGrammar(self.grammar, cky)
        inputs, labels = compiled.fixed(strategy.prunes, strategy.uses_estimate)
        with in_the_grammars_terms():
            projected = compiled.projected(strategy, labels)
            solver = Solver(cky, inputs, semiring="inside", strategy=projected, labels=labels, backend=self.backend)
        # Binarizing puts each rule's weight on just one fact. With its number as its weight, that fact is known.
        numbers = np.arange(1.0, len(grammar.rules.parents) + 1)
        numbered = CompiledGrammar(evolve(grammar, rules=evolve(grammar.rules, log_weights=numbers)), cky)
        owners = np.concatenate([numbered.tables[kind].log_weights for kind in _KINDS]).astype(np.int64)
        return solver, Lookup(grammar, compiled, cky, self.max_length, strategy.uses_estimate), owners

    def __call__(self, given: Iterable[Sentence]) -> Expectation:
        """A line counts as the product of its sentences: if one has no parse, none of them adds to the counts."""
        lines = [[*map(_comparable, sentences_in(tokenized(own, self.grammar, self.max_length)))] for own in given]
        (solver, lookup, owners), times = self._parts, Counter(sentence for line in lines for sentence in line)
        readings = {sentence: lookup.read(sentence) for sentence in times}
        usable = [sentence for sentence, own in readings.items() if not (own.refusal or own.fault)]

        def summed(sentences: list[Constrained]) -> Any:
            problems = (lookup.inputs(readings[sentence]) for sentence in sentences)
            return solver.expected_counts(problems, [times[sentence] for sentence in sentences], self.jobs)

        sums = summed(usable)
        totals = dict.fromkeys(readings, -math.inf) | dict(zip(usable, sums.log_totals.tolist(), strict=True))
        logs = [sum(totals[sentence] for sentence in line) for line in lines]
        faults, refused = {}, set()
        for number in (number for number, log in enumerate(logs) if log == -math.inf):
            line = lines[number]
            place = next(place for place, sentence in enumerate(line) if totals[sentence] == -math.inf)
            reading = readings[line[place]]
            fault = reading.refusal or reading.fault or reading.failure(self.grammar.start)
            faults[number] = reason_for_line(fault, place, len(line))
            if reading.refusal:
                refused.add(number)
        if left_out := [sentence for number in faults for sentence in lines[number] if totals[sentence] > -math.inf]:
            times.subtract(left_out)
            sums = summed([sentence for sentence in usable if times[sentence]])
        by_fact = np.concatenate([sums.counts(cky.relations[kind]) for kind in _KINDS])
        return Expectation(
            np.bincount(owners, by_fact, len(self.grammar.rules.parents) + 1)[1:].astype(np.float64),
            [sum(len(sentence.tokens) for sentence in line) for line in lines],
            logs,
            faults,
            refused,
        )


def _comparable(sentence: Tokenized) -> Constrained:
    """The sentence without its place in a text, so that one that recurs is parsed once."""
    constrained = sentence if isinstance(sentence, Constrained) else Constrained(sentence)
    if not all(isinstance(token, str) for token in constrained.tokens):
        raise InputError("rules are counted in plain words, without tags or alternatives")
    passage = passage_of(constrained)
    return constrained if passage is None or passage.refusal else evolve(constrained, tokens=passage.tokens)
