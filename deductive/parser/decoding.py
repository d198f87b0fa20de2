"""Parses many sentences at once: for the best tree, the k best, samples, or the safest tree."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, tee
from math import inf
from typing import Any

from deductive._util.limits import MOST_LISTED, check_count
from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.proofs import Proof
from deductive.engine.forest.proving import best_proofs, least_risky_proof, sampled_proofs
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

Decoded = Iterator[tuple[Reading, list[Parse]]]
MORE_THAN_ANY_LINE = 1 << 48


def distinct(parses: Iterable[Parse]) -> Iterator[Parse]:
    """Each tree once, with its best derivation. A model may have several for one tree, as by its last resort."""
    seen: set[str] = set()
    for parse in parses:
        if (text := str(parse.tree)) not in seen:
            seen.add(text)
            yield parse


class Decoding:
    """Each method gives a sentence's parses, or else the one answer that says why it has none."""

    def __init__(
        self, solver: Solver, lookup: Lookup, compiled: CompiledGrammar, answers: Answers, may_repeat: bool
    ) -> None:
        self._may_repeat, self._is_refined = may_repeat, compiled.is_refined
        self._solver, self._lookup, self._names, self._answers = solver, lookup, compiled.tree_names, answers

    def best(self, readings: Iterator[Reading], jobs: int | None) -> Decoded:
        mine, ahead = tee(readings)
        for reading, chart in zip(mine, self._solver.attempt_all(self._problems(ahead), jobs), strict=True):
            try:
                if isinstance(chart, LimitError):
                    raise chart
                answer = self._answers.answer(reading, chart) if chart else self._answers.rejection(reading)
            except LimitError as error:
                answer = self._answers.refusal(reading, error)
            assert answer is not None
            yield reading, [answer]

    def k_best(self, readings: Iterator[Reading], k: int | None, jobs: int | None) -> Decoded:
        bulk = proofs_bulk(check_count(k, "parses")) if k is not None else None
        if bulk is None:
            counts: dict[int, int] = {}
            readings, bulk = self._few_enough(readings, counts, jobs), lambda own: counts.pop(own.number) / PROOFS_AHEAD
        found = self._decode(readings, VITERBI, lambda graph: [*islice(best_proofs(graph), k)], jobs, bulk)
        return ((reading, [*distinct(parses)]) for reading, parses in found) if self._may_repeat else found

    def samples(
        self, readings: Iterator[Reading], count: int, seed: int | None, first: int, jobs: int | None
    ) -> Decoded:
        """A sentence's draws depend on the seed, its line's number (counted from `first`) and its place there."""
        shifts: dict[int, int] = {}

        def noted() -> Iterator[Reading]:
            line = first - 1
            for number, reading in enumerate(readings):
                line += reading.place_in_line == 0
                if not (reading.fault or reading.refusal):
                    shifts[number] = line + reading.place_in_line * MORE_THAN_ANY_LINE - number
                yield reading

        def draw(graph: Hypergraph) -> list[Proof]:
            return [*islice(sampled_proofs(graph, seed, shifts[graph.problem.number]), count)]

        decoded = self._decode(noted(), INSIDE, draw, jobs, proofs_bulk(check_count(count, "samples")))

        def forgetting() -> Decoded:
            for number, found in enumerate(decoded):
                shifts.pop(number, None)
                yield found

        return forgetting()

    def minimum_risk(self, readings: Iterator[Reading], jobs: int | None) -> Decoded:
        return self._decode(readings, INSIDE, lambda graph: [least_risky_proof(graph, self._part)], jobs, None)

    def _problems(self, readings: Iterable[Reading]) -> Iterator[dict[str, object] | None]:
        return (None if own.fault or own.refusal else self._lookup.inputs(own) for own in readings)

    def _decode(
        self,
        readings: Iterator[Reading],
        semiring: Semiring[Any],
        decode: Callable[[Hypergraph], Sequence[Proof | None]],
        jobs: int | None,
        bulk: Bulk | None,
    ) -> Decoded:
        with in_the_grammars_terms():
            solver = self._solver.under(semiring)
        (mine, ahead), answers = tee(readings), self._answers
        found = solver.ask_all(self._problems(ahead), lambda graph: (decode(graph), not graph.pruned), jobs, bulk)
        for reading, answer in zip(mine, found, strict=True):
            if isinstance(answer, tuple):
                proofs, exact = answer
                parses = [answers.parse_of(reading, proof, exact, not k) for k, proof in enumerate(proofs) if proof]
                yield reading, parses or [answers.failure(reading, exact)]
            else:
                yield reading, [answers.rejection(reading) or answers.refusal(reading, answer)]

    def _few_enough(self, readings: Iterator[Reading], counts: dict[int, int], jobs: int | None) -> Iterator[Reading]:
        """Refuses the sentences with too many parses to list, and notes by its place how many each other has."""
        mine, ahead = tee(readings)
        for number, (reading, count) in enumerate(zip(mine, self._proof_counts(ahead, jobs), strict=True)):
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
        if self._is_refined:
            from deductive.parser.tree_counts import count_proofs

            return self._solver.ask_all(self._problems(readings), count_proofs, jobs, None)
        charts = self._solver.under(COUNT).attempt_all(self._problems(readings), jobs)
        return (chart.value if isinstance(chart, Chart) else chart for chart in charts)

    @cached_property
    def _scored_names(self) -> dict[Hashable, str]:
        return {label: plain_name(name) for label, name in self._names.items() if not is_intermediate(name)}

    def _part(self, item: Item) -> Hashable:
        """A constituent counts as a scorer would count it, without a treebank's annotations."""
        name = self._scored_names.get(item.labels[0]) if item.relation in self._lookup.span_relations else None
        return name and (name, item.positions)
