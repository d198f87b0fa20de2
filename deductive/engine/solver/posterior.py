"""Marginals, expected counts and gradients, under the distribution over a problem's proofs."""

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

# The derivative at a weight of zero is the limit of count / weight, so a tiny weight stands in for zero. The first of
# these that gives a negligible count is used, since with a smaller one the count could underflow.
ALMOST_ZERO, NEGLIGIBLE_COUNT = (1e-100, 1e-200, 1e-300), 1e-16


def check_relation(program: Program, relation: Relation) -> None:
    """Raise `OptionError` unless the relation belongs to the system that the user wrote."""
    if relation not in (program.written or program).relations:
        raise OptionError(f"{relation!r} is none of the inputs and types of item of {program.name}")


def _counts_in(graph: Hypergraph, relation: Relation) -> Marginals | Floats:
    """The expected counts of a type of item, as marginals; or of an input, as an array of its shape."""
    if relation.is_input:
        return graph.fact_counts(relation)
    marginals = graph.item_counts(version := graph.program.version_of(relation))
    return marginals if version is relation else marginals.as_items_of(relation)


class Posterior:
    """The distribution over one problem's proofs, in which a proof's probability is in proportion to its weight.

    `Solver.posterior` and `Chart.posterior` make one. `posterior[x]` is the expected number of times that a proof uses
    the item, fact or rule `x`. If no proof can use it twice, that is its marginal probability. If the goal has no
    proof, every count is zero.

    The counts of rules and fixed inputs, and of relations that `Solver.posterior_all` was not asked for, are found by
    solving the problem again when they are first needed.

    Attributes:
        log_total: the natural logarithm of the sum of the proofs' weights.
        pruned: how many items the strategy dropped.
    """

    def __init__(self, runner: Runner, graph: Hypergraph, relations: Iterable[Relation]) -> None:
        self._runner, self._problem, self._program = runner, graph.problem, graph.program
        self.log_total, self.pruned = graph.value, graph.pruned
        self._varying = {relation: _counts_in(graph, relation) for relation in relations if self._varies(relation)}

    def _restore_labels(self, summed: SummedLabels) -> None:
        """Turn the posterior of a problem whose labels were summed out into that of the whole problem."""
        self._problem = summed.whole
        for relation, counts in self._varying.items():
            if not isinstance(counts, Marginals):
                self._varying[relation] = summed.shared_out(relation, counts)

    @property
    def proved(self) -> bool:
        """Whether the goal has a proof."""
        return self.log_total > -np.inf

    def _varies(self, relation: Relation) -> bool:
        """Whether the relation's items or facts belong to this problem, and are not the same in every one."""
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
        """List the items of a type, or the facts of an input, that are in some proof, with their counts.

        Args:
            relation: a type of item, or an input.

        Raises:
            OptionError: if the relation is not the system's, or is an input that was left out.
        """
        if isinstance(counts := self._counts(relation), Marginals):
            return counts
        facts = self._problem.facts[relation]
        by_fact = counts.ravel()[slice(None) if facts.form.places is None else facts.form.places]
        return Marginals(relation, self._problem, by_fact[by_fact > 0], lambda: list(facts.columns[by_fact > 0].T))

    def counts(self, relation: Relation) -> Floats:
        """Return a relation's expected counts as an array.

        Args:
            relation: a type of item, or an input.

        Returns:
            For a type of item, an array with an axis for each field. For an input that was given as an array, one of
            the same shape; for any other, a count for each fact, in the order given.

        Raises:
            OptionError: if the relation is not the system's, or is an input that was left out.
        """
        counts = self._counts(relation)
        return counts.array() if isinstance(counts, Marginals) else counts

    def __getitem__(self, part: Atom | Item | Rule) -> float:
        """The expected count of an item, a fact or a rule."""
        if isinstance(part, Rule):
            return _rule_count(self._fixed, self._program, part)
        item = as_item(part)
        return self.marginals(item.relation)[item.fields]

    def gradient(self, relation: Relation) -> Floats:
        """Return the gradient of `log_total` with respect to the numbers that were given for an input.

        For `LogWeights` this equals `counts`. For plain weights it is each count divided by its weight, or the limit of
        that where the weight is zero.

        Args:
            relation: an input.

        Returns:
            An array of the same shape as `counts(relation)`.

        Raises:
            OptionError: if the relation is not one of the system's inputs.
        """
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
        """The gradient at an input's weights of zero. Their facts were dropped, so this solves the problem again."""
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
    """The posterior of each problem in a batch, with the counts of `relations` worked out at once.

    Where it is safe, labels that no rule looks at are summed out first, and their counts are restored afterwards.
    """
    may_sum = not runner.strategy.prunes and runner.backend.name != "interpreter"
    inputs = summed_inputs(runner.program) if may_sum else {}
    summed = []
    if inputs:
        summed = [SummedLabels(inputs, problem) for problem in problems]
        problems = [labels.summed for labels in summed]
    results = runner.explore(problems, cancelled, lambda graph: Posterior(runner, graph, relations))
    for posterior, labels in zip(results, summed, strict=False):
        posterior._restore_labels(labels)
    return results


@frozen(eq=False, repr=False)
class ExpectedCounts:
    """The expected counts of rules and fixed inputs, summed over many problems: the E step of EM.

    `Solver.expected_counts` makes one. `counts[rule]` is the count of one of the system's rules.

    Attributes:
        log_totals: the log of each problem's total weight. It is -inf for a problem without a proof, which adds nothing
            to the counts.
    """

    log_totals: Floats
    _sums: FixedCounts
    _runner: Runner

    def counts(self, relation: Relation) -> Floats:
        """Return the expected counts of a fixed input's facts, in the shape in which the input was given.

        Args:
            relation: an input that the solver was made with.

        Raises:
            OptionError: if it is any other relation.
        """
        if relation not in self._sums.facts:
            raise OptionError(f"{relation!r} is no input that the solver was made with: use posterior_all for it")
        return _arranged(self._sums, self._runner.fixed, relation)

    def __getitem__(self, rule: Rule) -> float:
        return _rule_count(self._sums, self._runner.program, rule)


def _arranged(counts: FixedCounts, problem: Problem, relation: Relation) -> Floats:
    """A fixed input's counts, in the shape in which the user gave the input."""
    facts = problem.facts[relation]
    return facts.form.arranged(counts.facts.get(relation, np.zeros(len(facts.columns))).copy())


def _rule_count(counts: FixedCounts, program: Program, rule: Rule) -> float:
    """The expected count of one of the user's rules; 0 for one that was left out as serving only filters."""
    # Rules are compared without their filters, since pruning and constraints remove those.
    rules = [
        (known.head, known.premises, known.conditions, known.weight) for known in (program.written or program).rules
    ]
    if (wanted := (rule.head, rule.premises, rule.conditions, rule.weight)) in rules:
        return float(counts.rules[rules.index(wanted)])
    check_relation(program, rule.head.relation)
    return 0.0
