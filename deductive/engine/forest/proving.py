"""The answers that are proofs."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random

from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.kbest import ranked
from deductive.engine.forest.listed import Choice, Listed
from deductive.engine.forest.minimum_risk import Part, least_risky
from deductive.engine.forest.proofs import Proof, Prover
from deductive.engine.forest.sampling import samples
from deductive.semirings import VITERBI


def _as_proofs(graph: Hypergraph, found: Iterable[tuple[float, Sequence[Choice]]]) -> Iterator[Proof]:
    prover, reader = Prover(graph.program, graph.problem, VITERBI), graph.reader
    return (Proof(None, Listed(reader, choices), prover, graph.log_weight(score, choices)) for score, choices in found)


def best_proofs(graph: Hypergraph) -> Iterator[Proof]:
    return _as_proofs(graph, ranked(graph))


def sampled_proofs(graph: Hypergraph, seed: int | None, first: int = 0) -> Iterator[Proof]:
    """Each problem of a run has random numbers of its own, so they depend on neither batches nor threads."""
    return _as_proofs(graph, samples(graph, Random(None if seed is None else f"{seed} {first + graph.problem.number}")))


def least_risky_proof(graph: Hypergraph, part: Part | None) -> Proof | None:
    found = least_risky(graph, part or (lambda item: item))
    return next(_as_proofs(graph, [found])) if found else None
