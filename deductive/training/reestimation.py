"""Inside-outside EM: weights under which raw sentences are more likely."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from attrs import evolve, frozen

from deductive.engine.choice import BackendName
from deductive.engine.solver import Solver
from deductive.errors import InputError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.rules import Floats
from deductive.grammar.weights import settle_weights
from deductive.limits import DEFAULT_MAX_LENGTH
from deductive.parsing.lookup import Lookup
from deductive.parsing.sentences import Constrained, Sentence
from deductive.strategies import Strategy, as_strategy
from deductive.systems.cky import cky
from deductive.systems.feeds import Feed
from deductive.systems.trees import in_the_grammars_terms

_KINDS = ("empty", "lexical", "unary", "binary")


@frozen
class Round:
    """A grammar, and how well it fits the sentences.

    Attributes:
        log_likelihood, tokens: of the sentences that have a parse.
        left_out: by its place among the sentences, why each of the others has none.
        refused: whether any of those is past a limit.
    """

    iteration: int
    grammar: Grammar
    log_likelihood: float
    tokens: int
    left_out: dict[int, str]
    refused: bool

    @property
    def bits_per_token(self) -> float:
        return -self.log_likelihood / math.log(2) / max(1, self.tokens)


def reestimate(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    iterations: int = 10,
    *,
    prior: float = 0.0,
    strategy: Strategy | str = "exhaustive",
    max_length: int = DEFAULT_MAX_LENGTH,
    backend: BackendName | None = None,
    jobs: int | None = None,
) -> Iterator[Round]:
    """The given grammar as round 0, and then each new one.

    A rule's new weight is its share of its parent's expected counts, after `prior` is added to each. A rule whose
    count is zero is dropped, unless its parent is never used at all; then its weight stays.
    """
    if isinstance(sentences, str):
        raise InputError("reestimate takes many sentences, not one string")
    if grammar.trained and (grammar.trained.head_words or not prior):
        raise OptionError(
            "of models, reestimate takes plain and markov ones, and needs a prior to keep all their words"
        )
    if iterations < 0 or not 0 <= prior < math.inf:
        raise OptionError(f"the iterations and the prior must be 0 or more, not {iterations} and {prior}")
    split = (grammar.tokens_of(each) if isinstance(each, str) else each for each in sentences)
    given = [each if isinstance(each, Constrained) else Constrained(each) for each in split]
    if not all(isinstance(token, str) for sentence in given for token in sentence.tokens):
        raise InputError("reestimate takes plain words, without tags or alternatives")
    corpus = _Corpus(given, as_strategy(strategy), max_length, backend, jobs)

    def rounds(grammar: Grammar) -> Iterator[Round]:
        for iteration in range(iterations + 1):
            found, counts = corpus.expect(grammar, iteration)
            yield found
            if iteration < iterations:
                grammar = _maximize(grammar, counts + prior)

    return rounds(grammar)


class _Corpus:
    def __init__(
        self,
        sentences: list[Constrained],
        strategy: Strategy,
        max_length: int,
        backend: BackendName | None,
        jobs: int | None,
    ) -> None:
        self._sentences, self._times = sentences, Counter(sentences)
        self._strategy, self._max_length, self._backend, self._jobs = strategy, max_length, backend, jobs

    def expect(self, grammar: Grammar, iteration: int) -> tuple[Round, Floats]:
        """With the expected count of each of the grammar's rules."""
        feed, strategy = Feed(grammar, cky), self._strategy
        inputs, labels = feed.fixed(strategy.prunes, strategy.uses_estimate)
        with in_the_grammars_terms():
            solver = Solver(cky, inputs, semiring="inside", strategy=strategy, labels=labels, backend=self._backend)
        lookup = Lookup(grammar, feed, cky, self._max_length, strategy.uses_estimate)
        readings = {sentence: lookup.read(sentence) for sentence in self._times}
        faults = {sentence: fault for sentence, own in readings.items() if (fault := own.refusal or own.fault)}
        usable = [sentence for sentence in readings if sentence not in faults]
        problems = (lookup.inputs(readings[sentence]) for sentence in usable)
        sums = solver.expected_counts(problems, [self._times[sentence] for sentence in usable], self._jobs)
        likelihood, tokens = 0.0, 0
        for sentence, log_total in zip(usable, sums.log_totals.tolist(), strict=True):
            if log_total == -math.inf:
                faults[sentence] = readings[sentence].failure(grammar.start)
            else:
                likelihood += self._times[sentence] * log_total
                tokens += self._times[sentence] * len(sentence.tokens)
        if len(faults) == len(readings):
            cause = f"none has a parse; for the first: {faults[self._sentences[0]]}" if faults else "there are none"
            raise InputError(f"there is nothing to learn from the sentences, as {cause}")

        # Binarizing puts each rule's weight on just one fact. With its number as its weight, that fact is known.
        count = len(grammar.rules.parents)
        numbered = Feed(evolve(grammar, rules=evolve(grammar.rules, log_weights=np.arange(1.0, count + 1))), cky)
        owners = np.concatenate([numbered.tables[kind].log_weights for kind in _KINDS]).astype(np.int64)
        by_fact = np.concatenate([sums.counts(cky.relations[kind]) for kind in _KINDS])
        left_out = {place: faults[sentence] for place, sentence in enumerate(self._sentences) if sentence in faults}
        counts = np.bincount(owners, by_fact, count + 1)[1:].astype(np.float64)
        return Round(
            iteration, grammar, likelihood, tokens, left_out, any(own.refusal for own in readings.values())
        ), counts


def _maximize(grammar: Grammar, counts: Floats) -> Grammar:
    rules = grammar.rules
    is_used = np.bincount(rules.parents, counts)[rules.parents] > 0
    weights = np.where(is_used, counts, rules.weights)
    rules = evolve(rules, weights=weights).select(weights > 0).without_unused_words()
    return evolve(grammar, rules=settle_weights(rules, normalize=True))
