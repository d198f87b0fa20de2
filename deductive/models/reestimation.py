"""Inside-outside EM, which re-estimates a grammar's weights to make some unparsed sentences more likely."""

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
    """The grammar after some iterations of EM, and how well it fits the sentences.

    Attributes:
        iteration: how many times the weights have been re-estimated. The given grammar has 0.
        grammar: the grammar with those weights.
        log_likelihood: the sum of the natural log probabilities of the sentences that have a parse.
        tokens: the number of tokens in those sentences.
        left_out: for the index of each other sentence, why it has no parse.
        refused: whether any sentence was left out for being past a limit.
    """

    iteration: int
    grammar: Grammar
    log_likelihood: float
    tokens: int
    left_out: dict[int, str]
    refused: bool

    @property
    def bits_per_token(self) -> float:
        """The cross-entropy of the sentences that have a parse, in bits for each token."""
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
    """Re-estimate a grammar's weights from unparsed sentences, by inside-outside EM.

    A rule's new weight is its share of the expected counts of its parent's rules, after `prior` is added to each. A
    rule whose count is zero is dropped, unless its parent is never used at all; then its weight stays.

    Args:
        grammar: a grammar, or a `plain` or `markov` model.
        sentences: each a list of words, a line of text or `Constrained`. Those that have no parse are left out.
        iterations: how many times to re-estimate the weights.
        prior: a count that is added to each rule. A model needs one above zero, and shares the total for a parent's
            rules among them in proportion to their trained weights.
        strategy: "exhaustive", or one that prunes, such as "topk:5".
        max_length: sentences with more tokens are left out.
        backend: "dense", "agenda" or "interpreter". By default the fastest.
        jobs: the number of threads. By default, one for each core.

    Returns:
        A lazy iterator of `iterations + 1` rounds: first the given grammar, and then each new one.

    Raises:
        OptionError: for another kind of model, a model without a prior, or a negative `iterations` or `prior`.
        InputError: if `sentences` is one string. While iterating, if no sentence has a parse, or if a token has a tag
            or alternatives.
    """
    if isinstance(sentences, str):
        raise InputError("reestimate takes many sentences, not one string")
    parts = in_parts(list(sentences))
    settings: dict[str, Any] = {"strategy": strategy, "max_length": max_length, "backend": backend, "jobs": jobs}
    return reestimate_by(lambda job: map(job, parts), grammar, iterations, prior=prior, **settings)


def in_parts(sentences: Sequence[Sentence]) -> list[Sequence[Sentence]]:
    """Split the sentences into parts of a fixed size, so that counts round alike however many processes sum them."""
    return [sentences[first : first + WINDOW] for first in range(0, len(sentences), WINDOW)]


def reestimate_by(
    spread: Callable[[EStep], Iterable[Expectation]],
    grammar: Grammar,
    iterations: int,
    *,
    prior: float = 0.0,
    **settings: Any,
) -> Iterator[Round]:
    """Do as `reestimate` does, but let the caller say where each E step runs, such as on other processes.

    Args:
        spread: calls the given `EStep` on each part of the sentences, and returns the results in order.
        settings: the arguments of `EStep` after its grammar.
    """
    if grammar.trained and grammar.trained.model not in ("plain", "markov"):
        conditions = "subsymbols" if grammar.trained.latent else "head words"
        raise OptionError(
            f"reestimate learns one weight for each rule, but a {grammar.trained.model} model's weights also depend on "
            f"{conditions}, which it learns from trees. Reestimate a model from `train --model markov` or "
            "`--model plain`, or train this kind again on more trees"
        )
    if grammar.trained and not prior:
        raise OptionError("without a prior, a model would lose the words that these sentences lack: try --prior 1")
    if iterations < 0 or not 0 <= prior < math.inf:
        raise OptionError(f"the iterations and the prior must be 0 or more, not {iterations} and {prior}")
    as_strategy(settings.get("strategy", "exhaustive"))  # refuses a misspelling now, and not in the first round
    rules = grammar.rules
    added = prior * np.bincount(rules.parents)[rules.parents] * rules.weights if grammar.trained else prior

    def rounds(grammar: Grammar) -> Iterator[Round]:
        for iteration in range(iterations + 1):
            latest, counts = _gathered(spread(EStep(grammar, **settings)), grammar, iteration)
            yield latest
            if iteration < iterations:
                grammar = _maximize(grammar, counts + added)

    return rounds(grammar)


def _gathered(parts: Iterable[Expectation], grammar: Grammar, iteration: int) -> tuple[Round, Floats]:
    """Sum the parts' expectations into the round and each rule's expected count."""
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
    """The M step: the grammar whose weights are these counts, normalized for each parent."""
    rules = grammar.rules
    is_used = np.bincount(rules.parents, counts)[rules.parents] > 0
    weights = np.where(is_used, counts, rules.weights)
    rules = evolve(rules, weights=weights).select(weights > 0).without_unused_words()
    return evolve(grammar, rules=settle_weights(rules, normalize=True))
