"""Reads `Proof`s from a hypergraph: the k best, samples, or the one of minimum Bayes risk."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random

from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.kbest import ranked
from deductive.engine.forest.listed import Choice, ListedDerivation
from deductive.engine.forest.minimum_risk import Part, least_risky
from deductive.engine.forest.proofs import Proof, Prover
from deductive.engine.forest.sampling import samples
from deductive.semirings import VITERBI


def proofs_from_choices(graph: Hypergraph, scored: Iterable[tuple[float, Sequence[Choice]]]) -> Iterator[Proof]:
    """A `Proof` for each list of choices, which is in preorder and comes with its score."""
    prover, reader = Prover(graph.program, graph.problem, VITERBI), graph.reader
    return (
        Proof(None, ListedDerivation(reader, choices), prover, graph.log_weight(score, choices))
        for score, choices in scored
    )


def best_proofs(graph: Hypergraph) -> Iterator[Proof]:
    """Yields all the proofs of the goal, best first."""
    return proofs_from_choices(graph, ranked(graph))


def sampled_proofs(graph: Hypergraph, seed: int | None, first: int = 0) -> Iterator[Proof]:
    """Yields proofs without end, each drawn in proportion to its weight.

    The generator is seeded by `seed` and the problem's number plus `first`, so the samples depend on neither batches
    nor threads.
    """
    return proofs_from_choices(
        graph, samples(graph, Random(None if seed is None else f"{seed} {first + graph.problem.number}"))
    )


def minimum_risk_proof(graph: Hypergraph, part: Part | None) -> Proof | None:
    """Returns the proof of minimum Bayes risk, or None if there is no proof. By default each item is its own part."""
    scored = least_risky(graph, part or (lambda item: item))
    return next(proofs_from_choices(graph, [scored])) if scored else None
