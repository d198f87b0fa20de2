"""What the distribution over a problem's proofs expects of each item, fact and rule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from threading import Event

import numpy as np
from attrs import frozen

from deductive.engine.forest.hypergraph import FixedCounts, Hypergraph
from deductive.engine.forest.marginals import Marginals
from deductive.engine.inputs.facts import Facts, Floats, Grid
from deductive.engine.inputs.problem import Problem, as_item
from deductive.engine.solver.runner import Runner
from deductive.engine.solver.summed_labels import SummedLabels, summed_inputs
from deductive.errors import OptionError
from deductive.logic.rules import Atom, Item, Relation, Rule
from deductive.logic.system import Program
from deductive.semirings import INSIDE

# These stand in for a weight of zero, whose derivative is a limit. The first whose count is negligible is taken, since
# that of a lesser one could underflow.
ALMOST_ZERO, NEGLIGIBLE_COUNT = (1e-100, 1e-200, 1e-300), 1e-16


def check_relation(program: Program, relation: Relation) -> None:
    if relation not in (program.written or program).relations:
        raise OptionError(f"{relation!r} is none of the inputs and types of item of {program.name}")


def _counts_in(graph: Hypergraph, relation: Relation) -> Marginals | Floats:
    if relation.is_input:
        return graph.fact_counts(relation)
    marginals = graph.item_counts(own := graph.program.version_of(relation))
    return marginals if own is relation else marginals.as_items_of(relation)


class Posterior:
    """Each proof has a probability in proportion to its weight. Without a proof, every count is zero.

    What was not worked out at once is worked out again when it is first asked for.

    Attributes:
        log_total: the natural logarithm of the sum of the proofs' weights.
        pruned: how many items the strategy dropped.
    """

    def __init__(self, runner: Runner, graph: Hypergraph, relations: Iterable[Relation]) -> None:
        self._runner, self._problem, self._program = runner, graph.problem, graph.program
        self.log_total, self.pruned = graph.value, graph.pruned
        self._varying = {relation: _counts_in(graph, relation) for relation in relations if self._varies(relation)}

    def _restore_labels(self, summed: SummedLabels) -> None:
        self._problem = summed.whole
        for relation, counts in self._varying.items():
            if not isinstance(counts, Marginals):
                self._varying[relation] = summed.shared_out(relation, counts)

    @property
    def proved(self) -> bool:
        return self.log_total > -np.inf

    def _varies(self, relation: Relation) -> bool:
        if relation.is_input:
            return not relation.is_fixed and relation in self._problem.facts
        return self._program.version_of(relation) not in self._program.static

    @cached_property
    def _fixed(self) -> FixedCounts:
        counts = self._runner.ask(self._problem, INSIDE, lambda graph: graph.fixed_counts())
        assert counts is not None
        return counts

    def _counts(self, relation: Relation) -> Marginals | Floats:
        check_relation(self._program, relation)
        if relation.is_input and relation not in self._problem.facts:
            raise OptionError(f"no rule uses the input {relation.name}")
        if relation.is_fixed:
            return _arranged(self._fixed, self._problem, relation)
        if not self._varies(relation):
            return Marginals.of(relation, self._problem, self._fixed.items)
        if relation not in self._varying:
            self._varying[relation] = self._runner.ask(self._problem, INSIDE, lambda graph: _counts_in(graph, relation))
        return self._varying[relation]

    def marginals(self, relation: Relation) -> Marginals:
        """The items of a type, or an input's facts, that are in some proof."""
        if isinstance(counts := self._counts(relation), Marginals):
            return counts
        facts = self._problem.facts[relation]
        by_fact = counts.ravel()[slice(None) if facts.form.places is None else facts.form.places]
        return Marginals(relation, self._problem, by_fact[by_fact > 0], lambda: list(facts.columns[by_fact > 0].T))

    def counts(self, relation: Relation) -> Floats:
        """For a type of item, an array with an axis for each field. For an input, one that is shaped like it."""
        counts = self._counts(relation)
        return counts.array() if isinstance(counts, Marginals) else counts

    def __getitem__(self, part: Atom | Item | Rule) -> float:
        """The expected count of an item, a fact or a rule."""
        if isinstance(part, Rule):
            return _rule_count(self._fixed, self._program, part)
        item = as_item(part)
        return self.marginals(item.relation)[item.fields]

    def gradient(self, relation: Relation) -> Floats:
        """Of `log_total`, by the numbers that were given for an input: its log weights, or its weights."""
        counts = self.counts(relation)
        if not relation.is_input:
            raise OptionError(f"{relation.name} is no input, so it has no weights: use counts({relation.name})")
        facts = self._problem.facts[relation]
        if not (facts.given_as_logs if isinstance(facts, Grid) else facts.logarithmic):
            form = facts.form
            gradient = np.asarray(counts / np.exp(form.arranged(facts.log_weights)))
            if form.places is not None and self.proved:
                np.put(gradient, np.delete(np.arange(counts.size), form.places), self._gradient_at_zeros(relation))
            return gradient
        return counts

    def _gradient_at_zeros(self, relation: Relation) -> Floats:
        """A weight of zero is no fact, so the problem is solved once more with those facts in it."""
        for weight in ALMOST_ZERO:
            counts = self._counts_at_zeros(relation, weight)
            if counts.sum() < NEGLIGIBLE_COUNT:
                break
        return counts / weight

    def _counts_at_zeros(self, relation: Relation, weight: float) -> Floats:
        """The counts of an input's facts of weight zero, if they had this weight instead."""
        facts, runner = self._problem.facts[relation], self._runner
        zeros = facts.form.zeros
        assert zeros is not None
        logs = np.concatenate([facts.log_weights, np.full(len(zeros), np.log(weight))])
        filled = {relation: Facts(np.concatenate([facts.columns, zeros]), logs, True)}
        if relation.is_fixed:
            runner = runner.of(self._program, runner.fixed._replace(facts={**runner.fixed.facts, **filled}))
        problem = self._problem._replace(facts={**self._problem.facts, **filled})
        posterior = runner.ask(problem, INSIDE, lambda graph: Posterior(runner, graph, [relation]))
        return posterior.counts(relation)[-len(zeros) :]

    def __repr__(self) -> str:
        return f"<Posterior of {self._program.name}: log total {self.log_total}>"


def posteriors(
    runner: Runner, problems: Sequence[Problem], cancelled: Event, relations: Sequence[Relation]
) -> list[Posterior]:
    may_sum = not runner.strategy.prunes and runner.backend.name != "interpreter"
    inputs = summed_inputs(runner.program) if may_sum else {}
    summed = [SummedLabels(inputs, problem) for problem in problems if inputs]
    problems = [own.summed for own in summed] or problems
    found = runner.explore(problems, cancelled, lambda graph: Posterior(runner, graph, relations))
    for posterior, own in zip(found, summed, strict=False):
        posterior._restore_labels(own)
    return found


@frozen(eq=False, repr=False)
class ExpectedCounts:
    """Of the rules and the fixed inputs, summed over many problems: the E step of EM.

    Attributes:
        log_totals: each problem's; -inf for one without a proof, which adds nothing.
    """

    log_totals: Floats
    _sums: FixedCounts
    _runner: Runner

    def counts(self, relation: Relation) -> Floats:
        """Shaped like the input."""
        if relation not in self._sums.facts:
            raise OptionError(f"{relation!r} is no input that the solver was made with: use posterior_all for it")
        return _arranged(self._sums, self._runner.fixed, relation)

    def __getitem__(self, rule: Rule) -> float:
        return _rule_count(self._sums, self._runner.program, rule)


def _arranged(counts: FixedCounts, problem: Problem, relation: Relation) -> Floats:
    facts = problem.facts[relation]
    return facts.form.arranged(counts.facts.get(relation, np.zeros(len(facts.columns))).copy())


def _rule_count(counts: FixedCounts, program: Program, rule: Rule) -> float:
    # Pruning and constraints do without filters.
    rules = [(own.head, own.premises, own.conditions, own.weight) for own in (program.written or program).rules]
    if (wanted := (rule.head, rule.premises, rule.conditions, rule.weight)) in rules:
        return float(counts.rules[rules.index(wanted)])
    check_relation(program, rule.head.relation)
    return 0.0
