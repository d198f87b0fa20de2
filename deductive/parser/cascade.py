"""The stages that a sentence goes through, from its tokens to its answers.

An ordinary grammar has one stage: the rule set, semiring and strategy that the user chose. Each kind of trained model
has a subclass, which adds its own stages. `Parser` talks to a cascade without knowing its kind.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

from attrs import evolve, frozen

from deductive.engine.jit.compiling import can_compile
from deductive.engine.solver.chart import Chart
from deductive.engine.solver.choice import BackendName
from deductive.engine.solver.solver import Solver
from deductive.errors import DivergenceError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.logic import System
from deductive.parser.answers import Answers
from deductive.parser.decoding import Decoding, ModelDecoding
from deductive.parser.lookup import Lookup, Reading
from deductive.parser.span_chart import SpanChart
from deductive.parser.trees import in_the_grammars_terms
from deductive.semirings import COUNT, VITERBI, Semiring
from deductive.strategies import Exhaustive, Strategy, as_strategy
from deductive.systems.rule_set import RULE_SETS, RuleSet, as_rule_set


@frozen(kw_only=True)
class Choices:
    """What the user asked of a parser. None leaves the choice to the grammar or the engine."""

    rules: RuleSet | System | str | None
    semiring: Semiring[Any]
    strategy: Strategy | None
    backend: BackendName | None
    max_length: int
    max_items: int | None


class Cascade:
    """One stage, which parses with a grammar as it is written.

    Attributes:
        rules, strategy, backend: those of `solver`.
        compiled: the grammar as the inputs of those rules.
        lookup: finds a sentence's tokens among the grammar's terminals.
        answers: makes a `Parse` from a chart or a proof.
    """

    def __init__(self, grammar: Grammar, choices: Choices) -> None:
        self.grammar, self.choices, self.semiring = grammar, choices, choices.semiring
        self.rules = as_rule_set(choices.rules or ("parent" if grammar.parent_form else "cky"))
        self.strategy, self.backend = choices.strategy or self._default_strategy(), choices.backend
        self.compiled, self.lookup = self._prepare()
        self.solver = self.make_solver(self.semiring, self.backend)
        self.answers = self._make_answers()

    def _default_strategy(self) -> Strategy:
        return Exhaustive()

    def _prepare(self) -> tuple[CompiledGrammar, Lookup]:
        """Compile the grammar. A subclass whose earlier stages come before the solver's sets them up here."""
        compiled = CompiledGrammar(self.grammar, self.rules.system, takes_tags=True)
        return compiled, self._lookup_in(compiled)

    def _lookup_in(self, compiled: CompiledGrammar) -> Lookup:
        return Lookup(self.grammar, compiled, self.rules.system, self.choices.max_length, self.strategy.uses_estimate)

    def _make_answers(self) -> Answers:
        return Answers(self.lookup, self.compiled, self.rules, self.grammar.start, self.semiring.zero)

    def make_solver(
        self, semiring: Semiring[Any], backend: BackendName | None, strategy: Strategy | None = None
    ) -> Solver:
        """A solver for the same rules and grammar, by default with the same strategy."""
        strategy = strategy or self.strategy
        further_inputs = self.rules.inputs(self.grammar) if self.rules.inputs else {}
        inputs, labels = self.compiled.fixed(strategy.prunes, strategy.uses_estimate, complete=not further_inputs)
        with in_the_grammars_terms():
            return Solver(
                self.rules.system,
                {**inputs, **further_inputs},
                semiring=semiring,
                strategy=self.compiled.projected(strategy, labels),
                labels=labels,
                backend=backend,
                max_items=self.choices.max_items,
                refinements=self.compiled.refinements(),
            )

    @cached_property
    def decoding(self) -> Decoding:
        """What finds the best tree, the k best, samples and the tree of least risk."""
        return Decoding(self.solver, self.lookup, self.compiled, self.answers)

    @property
    def for_many_trees(self) -> Cascade:
        """The cascade that answers questions about more than the best tree."""
        return self

    @cached_property
    def unpruned_solver(self) -> Solver:
        """The solver without its pruning."""
        return self.make_solver(self.semiring, self.backend, Exhaustive()) if self.strategy.prunes else self.solver

    def run(self, reading: Reading, solver: Solver | None = None) -> Chart:
        """The chart of one sentence, by default from this cascade's own solver."""
        return (solver or self.solver).run(None, **self.lookup.inputs(reading))

    def chart(self, reading: Reading) -> SpanChart:
        """The chart of the last stage, in the grammar's terms."""
        return SpanChart(reading.tokens, self.run(reading), lambda: self.run(reading, self._viterbi_solver))

    @cached_property
    def _viterbi_solver(self) -> Solver:
        try:
            return self.make_solver(VITERBI, None if self.backend == "dense" else self.backend)
        except DivergenceError as error:
            raise DivergenceError(error.items, error.semiring, ", from which statistics take their ratios") from None


class ModelCascade(Cascade):
    """One stage, for a trained model. A model names its own pruning, and may have several derivations of one tree."""

    def _default_strategy(self) -> Strategy:
        assert self.grammar.trained is not None
        # The interpreter takes longer to find the estimates for pruning than it would save.
        if self.semiring is VITERBI and can_compile():
            return as_strategy(self.grammar.trained.strategy)
        return Exhaustive()

    def _make_answers(self) -> Answers:
        answers = super()._make_answers()
        if self.semiring is COUNT and self.choices.rules in (None, *RULE_SETS):
            from deductive.parser.tree_counts import TreeCounter

            settings = {"backend": self.choices.backend, "max_items": self.choices.max_items}
            counter = TreeCounter(self.grammar, self.compiled, self.lookup, lambda: self.unpruned_solver, **settings)
            answers.total = counter.count
        return answers

    @cached_property
    def decoding(self) -> Decoding:
        return ModelDecoding(self.solver, self.lookup, self.compiled, self.answers)

    @cached_property
    def for_many_trees(self) -> Cascade:
        """A model's own pruning is tuned for the best tree, so other questions go without it."""
        if self.choices.strategy is None and self._default_strategy().prunes:
            return type(self)(self.grammar, evolve(self.choices, strategy=Exhaustive()))
        return self
