"""How a latent model parses.

1. CKY sums over the plain labels, and leaves a forest of the likely rule applications.
2. Each version of the subsymbols weighs that forest, and prunes it for the next.
3. The last stage searches what is left for the tree whose rules' probabilities have the greatest product.

The engine does all three for CKY on the dense back end. For any other rule set, strategy or back end, the last stage
is an ordinary parse with the forest as its grammar.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from attrs import evolve

from deductive._util.limits import MOST_LISTED, check_count
from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.proofs import Proof
from deductive.engine.solver.solver import Solver
from deductive.errors import LimitError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.parser.anchored_grammar import AnchoredGrammar, without_anchors
from deductive.parser.answers import Parse
from deductive.parser.cascade import Cascade, Choices, ModelCascade
from deductive.parser.decoding import Decoded, Decoding, ModelDecoding, distinct
from deductive.parser.lookup import Lookup, Reading
from deductive.parser.span_chart import SpanChart
from deductive.semirings import BOOLEAN, COUNT, ENTROPY, INSIDE, VITERBI
from deductive.strategies import CoarseToFine, Exhaustive, Strategy, as_strategy
from deductive.strategies.strategy import Ordering
from deductive.systems.rule_set import as_rule_set

# If a pruned forest has too few trees for a k-best list, these strategies give larger ones, in turn.
WIDER = (CoarseToFine(1e-8), CoarseToFine(1e-14), Exhaustive())
# A list that has no stated length is put in order within a window of so many trees.
LOOKAHEAD = 1000


def latent_cascade(model: Grammar, choices: Choices) -> Cascade:
    """The cascade that answers these choices with a latent model."""
    semiring, strategy = choices.semiring, choices.strategy
    if semiring in (COUNT, BOOLEAN):
        return ModelCascade(model, choices)  # the trees are those of the plain rules
    if not (semiring in (VITERBI, ENTROPY) or (semiring is INSIDE and strategy and strategy.prunes)):
        return _Flattened(model, choices)
    if _suits_the_engine(choices):
        return _Refining(model, choices)
    if semiring is VITERBI:
        return _Searching(model, choices)
    # A sum has no last stage, so the rule set and the back end have no say in it.
    native = evolve(choices, rules=None, backend=None)
    return _Refining(model, native) if _suits_the_engine(native) else _Flattened(model, choices)


def _suits_the_engine(choices: Choices) -> bool:
    """Whether the engine's passes over subsymbols can follow the user's rule set, strategy and back end."""
    inputs = as_rule_set(choices.rules or "cky").system.relations.keys()
    if not {"start", "lexical", "unary", "binary"} <= inputs or "under" in inputs or "step" in inputs:
        return False
    strategy = choices.strategy
    if isinstance(strategy, Ordering) or (strategy and any(keep.test for keep in strategy.passes())):
        return False
    return choices.backend in (None, "dense")


class _Flattened(ModelCascade):
    """Exact sums, in one stage, with each subsymbol as a nonterminal."""

    def _prepare(self) -> tuple[CompiledGrammar, Lookup]:
        compiled = CompiledGrammar(self.grammar.flattened(), self.rules.system, takes_tags=True)
        return compiled, self._lookup_in(compiled)


class _Refining(Cascade):
    """All three stages in the engine. A beam or top-K prunes the first."""

    def _default_strategy(self) -> Strategy:
        assert self.grammar.trained is not None
        return as_strategy(self.grammar.trained.strategy)

    def _prepare(self) -> tuple[CompiledGrammar, Lookup]:
        compiled = CompiledGrammar(self.grammar, self.rules.system, takes_tags=True, is_refined=True)
        return compiled, self._lookup_in(compiled)

    def decoding_with(self, solver: Solver) -> _LatentDecoding:
        """What finds trees with a solver of this cascade's."""
        return _LatentDecoding(solver, self)

    @cached_property
    def decoding(self) -> Decoding:
        return self.decoding_with(self.solver)

    @cached_property
    def _wider_decodings(self) -> dict[int, _LatentDecoding]:
        return {}

    def wider_decodings(self) -> Iterator[_LatentDecoding]:
        """Those over ever larger forests. There are none if the forest is whole, or if the user chose its pruning."""
        if not self.strategy.prunes or (self.choices.strategy and self.choices.strategy.prunes):
            return
        for step, strategy in enumerate(WIDER):
            if step not in self._wider_decodings:
                self._wider_decodings[step] = self.decoding_with(self.make_solver(VITERBI, None, strategy))
            yield self._wider_decodings[step]


class _Searching(_Refining):
    """The first two stages as the model would run them, and then the user's rule set, strategy and back end."""

    def __init__(self, model: Grammar, choices: Choices) -> None:
        own_pruning = choices.strategy if isinstance(choices.strategy, CoarseToFine) else None
        super().__init__(model, evolve(choices, rules=None, strategy=own_pruning, backend=None))
        last_strategy = None if own_pruning else choices.strategy
        self._last_choices = evolve(choices, strategy=last_strategy and last_strategy.relabeled(without_anchors))
        # Choices that cannot go together are refused now, and not at the first sentence.
        Cascade(Grammar.from_text("1 S a"), self._last_choices)

    def last_stage(self, graph: Hypergraph, reading: Reading) -> tuple[AnchoredGrammar, Cascade]:
        """The forest that the earlier stages left as a grammar, and what parses with that."""
        anchored = AnchoredGrammar(graph, reading)
        return anchored, Cascade(anchored.grammar, self._last_choices)

    def decoding_with(self, solver: Solver) -> _LatentDecoding:
        return _SearchDecoding(solver, self)

    def chart(self, reading: Reading) -> SpanChart:
        forest = self.run(reading)
        if not forest.proved:
            return super().chart(reading)
        anchored, stage = forest.ask(VITERBI, lambda graph: self.last_stage(graph, reading))
        chart = stage.chart(anchored.reading)
        chart.items.pruned += forest.pruned
        return chart


class _LatentDecoding(ModelDecoding):
    """Lists are in the order of the trees' probabilities, and the last stage chooses which trees they have.

    The most probable tree of a latent model cannot be found exactly. So the k candidates are the first k by the product
    of their rules' probabilities, and the best tree is always among them.
    """

    def __init__(self, solver: Solver, cascade: _Refining) -> None:
        super().__init__(solver, cascade.lookup, cascade.compiled, cascade.answers)
        self._cascade = cascade

    def k_best_of_one(self, reading: Reading, k: int | None) -> Iterator[Parse]:
        if k is None or check_count(k, "parses", bounded=False) > MOST_LISTED:
            return _nearly_sorted(super().k_best_of_one(reading, k))
        return iter(self._completed(reading, [*super().k_best_of_one(reading, k)], k))

    def k_best(self, readings: Iterator[Reading], k: int | None, jobs: int | None) -> Decoded:
        found = super().k_best(readings, k, jobs)
        return ((reading, self._completed(reading, parses, k)) for reading, parses in found)

    def _completed(self, reading: Reading, parses: list[Parse], k: int | None) -> list[Parse]:
        """The candidates in order, with more from larger forests if there are fewer than `k`."""
        if not parses or parses[0].reason:
            return parses
        wider = self._cascade.wider_decodings()
        while k is not None and len(parses) < k and (decoding := next(wider, None)):
            try:
                parses = [*islice(distinct(chain(parses, ModelDecoding.k_best_of_one(decoding, reading, None))), k)]
            except LimitError:
                break
        return sorted(parses, key=attrgetter("value"), reverse=True)

    def _proof_counts(self, readings: Iterator[Reading], jobs: int | None) -> Iterator[Any]:
        from deductive.parser.tree_counts import count_proofs

        return self._solver.ask_all(self._problems(readings), count_proofs, jobs, None)


class _SearchDecoding(_LatentDecoding):
    """The best tree, and the candidates for a list, come from parsing with the anchored grammar."""

    def __init__(self, solver: Solver, cascade: _Searching) -> None:
        super().__init__(solver, cascade)
        self._last_stage = cascade.last_stage

    def best_of_one(self, reading: Reading) -> Parse:
        return next(self.best(iter([reading]), 1))[1][0]

    def best(self, readings: Iterator[Reading], jobs: int | None) -> Decoded:
        def decode(graph: Hypergraph, reading: Reading) -> Iterator[Parse]:
            return self._searched(graph, reading, lambda decoding, own: iter([decoding.best_of_one(own)]))

        return self._decode(readings, VITERBI, decode, jobs, None)

    def _ranked(self, graph: Hypergraph, reading: Reading) -> Iterator[Parse]:
        return distinct(self._searched(graph, reading, lambda decoding, own: decoding.k_best_of_one(own, None)))

    def _searched(
        self, graph: Hypergraph, reading: Reading, search: Callable[[Decoding, Reading], Iterator[Parse]]
    ) -> Iterator[Parse]:
        """The model's parses for those that `search` finds with the anchored grammar."""
        if graph.root is None:
            return iter(())
        anchored, stage = self._last_stage(graph, reading)

        def proofs() -> Iterator[Proof]:
            for parse in search(stage.decoding, anchored.reading):
                if parse.refused:
                    raise LimitError(parse.reason)
                if parse.tree:
                    yield anchored.proof_of(parse.tree)

        return self._parses(graph, reading, proofs())


def _nearly_sorted(parses: Iterator[Parse]) -> Iterator[Parse]:
    """Each time, the most probable of the next `LOOKAHEAD` parses."""
    window: list[tuple[float, int, Parse]] = []
    for rank, parse in enumerate(parses):
        heapq.heappush(window, (-parse.value, rank, parse))
        if len(window) == LOOKAHEAD:
            yield heapq.heappop(window)[2]
    for _, _, parse in sorted(window):
        yield parse
