"""Inside-outside EM: weights under which raw sentences are more likely."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from deductive._util.limits import DEFAULT_MAX_LENGTH, WINDOW
from deductive.engine.solver.choice import BackendName
from deductive.errors import InputError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.rules import Floats
from deductive.grammar.weights import settle_weights
from deductive.parser.e_step import EStep, Expectation
from deductive.strategies import Strategy, as_strategy
from deductive.text.sentences import Sentence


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
    count is zero is dropped, unless its parent is never used at all; then its weight stays. In a model, the prior
    of a parent's rules is shared out by their trained weights.
    """
    if isinstance(sentences, str):
        raise InputError("reestimate takes many sentences, not one string")
    parts = in_parts(list(sentences))
    settings: dict[str, Any] = {"strategy": strategy, "max_length": max_length, "backend": backend, "jobs": jobs}
    return reestimate_by(lambda job: map(job, parts), grammar, iterations, prior=prior, **settings)


def in_parts(sentences: Sequence[Sentence]) -> list[Sequence[Sentence]]:
    """Counts are summed by these, wherever they are found, so that rounding is always the same."""
    return [sentences[first : first + WINDOW] for first in range(0, len(sentences), WINDOW)]


def reestimate_by(
    spread: Callable[[EStep], Iterable[Expectation]],
    grammar: Grammar,
    iterations: int,
    *,
    prior: float = 0.0,
    **settings: Any,
) -> Iterator[Round]:
    """`spread` applies its argument to each part of the sentences. The `settings` are those of `EStep`."""
    if grammar.trained and grammar.trained.model not in ("plain", "markov"):
        raise OptionError(f"reestimate takes plain and markov models, and this one is {grammar.trained.model}")
    if grammar.trained and not prior:
        raise OptionError("without a prior, a model would lose the words that these sentences lack: try --prior 1")
    if iterations < 0 or not 0 <= prior < math.inf:
        raise OptionError(f"the iterations and the prior must be 0 or more, not {iterations} and {prior}")
    as_strategy(settings.get("strategy", "exhaustive"))
    rules = grammar.rules
    added = prior * np.bincount(rules.parents)[rules.parents] * rules.weights if grammar.trained else prior

    def rounds(grammar: Grammar) -> Iterator[Round]:
        for iteration in range(iterations + 1):
            found, counts = _gathered(spread(EStep(grammar, **settings)), grammar, iteration)
            yield found
            if iteration < iterations:
                grammar = _maximize(grammar, counts + added)

    return rounds(grammar)


def _gathered(parts: Iterable[Expectation], grammar: Grammar, iteration: int) -> tuple[Round, Floats]:
    counts, logs, faults = np.zeros(len(grammar.rules.parents)), list[float](), dict[int, str]()
    tokens, first, refused = 0, 0, False
    for part in parts:
        parsed = [place for place in range(len(part.lengths)) if place not in part.faults]
        counts += part.counts
        logs.append(math.fsum(part.log_probabilities[place] for place in parsed))
        tokens += sum(part.lengths[place] for place in parsed)
        faults |= {first + place: fault for place, fault in part.faults.items()}
        refused, first = refused or bool(part.refused), first + len(part.lengths)
    if len(faults) == first:
        cause = f"none has a parse; for the first: {faults[0]}" if faults else "there are none"
        raise InputError(f"there is nothing to learn from the sentences, as {cause}")
    return Round(iteration, grammar, math.fsum(logs), tokens, faults, refused), counts


def _maximize(grammar: Grammar, counts: Floats) -> Grammar:
    rules = grammar.rules
    is_used = np.bincount(rules.parents, counts)[rules.parents] > 0
    weights = np.where(is_used, counts, rules.weights)
    rules = evolve(rules, weights=weights).select(weights > 0).without_unused_words()
    return evolve(grammar, rules=settle_weights(rules, normalize=True))
