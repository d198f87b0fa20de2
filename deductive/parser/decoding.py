"""Finds the trees of many sentences at once: the best, the k best, samples, or the one of minimum Bayes risk."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import islice, tee
from math import inf
from typing import Any

from deductive._util.limits import MOST_LISTED, check_count
from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.proofs import Proof
from deductive.engine.forest.proving import best_proofs, minimum_risk_proof, sampled_proofs
from deductive.engine.solver.batching import Bulk
from deductive.engine.solver.chart import Chart
from deductive.engine.solver.solver import PROOFS_AHEAD, Solver, proofs_bulk
from deductive.errors import LimitError
from deductive.grammar.compiled import CompiledGrammar
from deductive.logic import Item
from deductive.parser.answers import Answers, Parse
from deductive.parser.lookup import Lookup, Reading
from deductive.parser.trees import in_the_grammars_terms
from deductive.semirings import COUNT, INSIDE, VITERBI, Semiring
from deductive.treebank.labels import is_intermediate, plain_name

# Each sentence with its parses, or else with the one answer that says why it has none.
Decoded = Iterator[tuple[Reading, list[Parse]]]
# Reads some parses from a sentence's finished chart.
Decode = Callable[[Hypergraph, Reading], Iterable[Parse]]
# A sentence's random numbers go by one integer, which holds its line's number and its place in the line.
_MORE_THAN_ANY_LINE = 1 << 48


class Decoding:
    """Asks one solver for trees. The methods that take many readings are lazy, and keep their order."""

    def __init__(self, solver: Solver, lookup: Lookup, compiled: CompiledGrammar, answers: Answers) -> None:
        self._solver, self._lookup, self._names, self._answers = solver, lookup, compiled.tree_names, answers

    def best_of_one(self, reading: Reading) -> Parse:
        """As `best` for one sentence, without the cost of setting up a batch."""
        try:
            return self._answers.rejection(reading) or self._answers.answer(reading, self._run(reading))
        except LimitError as error:
            return self._answers.refusal(reading, error)

    def best(self, readings: Iterator[Reading], jobs: int | None) -> Decoded:
        """Each sentence's value in the solver's semiring, with its best tree if the semiring selects one."""
        readings, ahead = tee(readings)
        for reading, chart in zip(readings, self._solver.attempt_all(self._problems(ahead), jobs), strict=True):
            try:
                if isinstance(chart, LimitError):
                    raise chart
                answer = self._answers.answer(reading, chart) if chart else self._answers.rejection(reading)
            except LimitError as error:
                answer = self._answers.refusal(reading, error)
            assert answer is not None
            yield reading, [answer]

    def k_best_of_one(self, reading: Reading, k: int | None) -> Iterator[Parse]:
        """One sentence's parses from the best down, each found when it is asked for."""
        k = None if k is None else check_count(k, "parses", bounded=False)
        return islice(self._run(reading).ask(VITERBI, lambda graph: self._ranked(graph, reading)), k)

    def k_best(self, readings: Iterator[Reading], k: int | None, jobs: int | None) -> Decoded:
        """Each sentence's `k` best parses. Without `k` it is all of them, and too many are refused."""

        def decode(graph: Hypergraph, reading: Reading) -> Iterable[Parse]:
            return islice(self._ranked(graph, reading), k)

        if k is not None:
            return self._decode(readings, VITERBI, decode, jobs, proofs_bulk(check_count(k, "parses")))
        counts: dict[int, int] = {}
        readings = self._few_enough(readings, counts, jobs)
        return self._decode(readings, VITERBI, decode, jobs, lambda problem: counts.pop(problem.number) / PROOFS_AHEAD)

    def samples(
        self, readings: Iterator[Reading], count: int, seed: int | None, first: int, jobs: int | None
    ) -> Decoded:
        """Independent draws. They depend on the seed, the line's number counted from `first`, and the place in it."""

        def decode(graph: Hypergraph, reading: Reading) -> Iterable[Parse]:
            stream = first + reading.line + reading.place_in_line * _MORE_THAN_ANY_LINE
            proofs = sampled_proofs(graph, seed, stream - graph.problem.number)
            return self._parses(graph, reading, islice(proofs, count))

        return self._decode(readings, INSIDE, decode, jobs, proofs_bulk(check_count(count, "samples")))

    def minimum_risk(self, readings: Iterator[Reading], jobs: int | None) -> Decoded:
        """Each sentence's tree with the fewest wrong and missing constituents to be expected."""

        def decode(graph: Hypergraph, reading: Reading) -> Iterable[Parse]:
            proof = minimum_risk_proof(graph, self._scored_constituent)
            return self._parses(graph, reading, [proof] if proof else [])

        return self._decode(readings, INSIDE, decode, jobs, None)

    def _ranked(self, graph: Hypergraph, reading: Reading) -> Iterator[Parse]:
        """The parses in a chart, from the best down."""
        return self._parses(graph, reading, best_proofs(graph))

    def _parses(self, graph: Hypergraph, reading: Reading, proofs: Iterable[Proof]) -> Iterator[Parse]:
        for rank, proof in enumerate(proofs):
            yield self._answers.parse_of(reading, proof, not graph.pruned, is_first=rank == 0)

    def _run(self, reading: Reading) -> Chart:
        return self._solver.run(None, **self._lookup.inputs(reading))

    def _problems(self, readings: Iterable[Reading]) -> Iterator[dict[str, object] | None]:
        """Each sentence's inputs, or None for one that is known to have no answer."""
        return (None if reading.fault or reading.refusal else self._lookup.inputs(reading) for reading in readings)

    def _decode(
        self, readings: Iterator[Reading], semiring: Semiring[Any], decode: Decode, jobs: int | None, bulk: Bulk | None
    ) -> Decoded:
        """Solve the sentences in batches under this semiring, and `decode` each chart before it is gone."""
        with in_the_grammars_terms():
            solver = self._solver.under(semiring)
        # The solver reads ahead, and knows a sentence by its number.
        under_way: dict[int, Reading] = {}

        def noted() -> Iterator[Reading]:
            for number, reading in enumerate(readings):
                under_way[number] = reading
                yield reading

        def read(graph: Hypergraph) -> list[Parse]:
            reading = under_way[graph.problem.number]
            return [*decode(graph, reading)] or [self._answers.failure(reading, exact=not graph.pruned)]

        for number, answer in enumerate(solver.ask_all(self._problems(noted()), read, jobs, bulk)):
            reading = under_way.pop(number)
            if isinstance(answer, list):
                yield reading, answer
            else:
                yield reading, [self._answers.rejection(reading) or self._answers.refusal(reading, answer)]

    def _few_enough(self, readings: Iterator[Reading], counts: dict[int, int], jobs: int | None) -> Iterator[Reading]:
        """Refuse the sentences with too many parses to list. For each other, put their number in `counts`."""
        readings, ahead = tee(readings)
        for number, (reading, count) in enumerate(zip(readings, self._proof_counts(ahead, jobs), strict=True)):
            if isinstance(count, LimitError):
                reading = reading._replace(refusal=str(count))
            elif count is not None and count > MOST_LISTED:
                many = "infinitely many" if count == inf else f"more than {MOST_LISTED:,}"
                reading = reading._replace(refusal=f"there are {many} parses: ask for the best few, as with --kbest 10")
            elif count is not None:
                counts[number] = count
            yield reading

    def _proof_counts(self, readings: Iterator[Reading], jobs: int | None) -> Iterator[Any]:
        """For each sentence the number of its proofs, or a `LimitError`, or None if it is not parsed."""
        charts = self._solver.under(COUNT).attempt_all(self._problems(readings), jobs)
        return (chart.value if isinstance(chart, Chart) else chart for chart in charts)

    @cached_property
    def _scored_names(self) -> dict[Hashable, str]:
        return {label: plain_name(name) for label, name in self._names.items() if not is_intermediate(name)}

    def _scored_constituent(self, item: Item) -> Hashable:
        """What a scorer would count the item as, without a treebank's annotations; None if it is no constituent."""
        name = self._scored_names.get(item.labels[0]) if item.relation in self._lookup.span_relations else None
        return name and (name, item.positions)


class ModelDecoding(Decoding):
    """For a trained model, which may have several derivations of one tree, as by its last resort."""

    def _ranked(self, graph: Hypergraph, reading: Reading) -> Iterator[Parse]:
        return distinct(super()._ranked(graph, reading))


def distinct(parses: Iterable[Parse]) -> Iterator[Parse]:
    """The first parse that has each tree."""
    seen: set[str] = set()
    for parse in parses:
        if (text := str(parse.tree)) not in seen:
            seen.add(text)
            yield parse
