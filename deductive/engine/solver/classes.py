"""Projects a problem's facts onto classes of labels, for the coarse pass of A* or of coarse-to-fine."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from deductive.engine.inputs.columns import Index
from deductive.engine.inputs.facts import AnyFacts, Facts, Integers
from deductive.engine.inputs.problem import Problem, label_sorts
from deductive.engine.inputs.vocabulary import Vocabulary
from deductive.errors import OptionError
from deductive.logic.rules import Relation, placed_arguments
from deductive.logic.sorts import Labels
from deductive.logic.system import Program
from deductive.logic.terms import Constant
from deductive.logic.transforms import ClassOf, coarsened
from deductive.strategies.item_function import Feature

# For each sort, the number of each label's class.
Numbers = Mapping[Any, Integers]


def _values(function: Feature, labels: Sequence[Hashable], default: Callable[[Hashable], Any]) -> list[Any]:
    """Apply a function or a dict to each label. `default` serves for the labels that a dict lacks."""
    if isinstance(function, Mapping):
        return [function[label] if label in function else default(label) for label in labels]
    return [*map(function, labels)]


class Classes:
    """Turns a system's problems into those of its projection onto classes of labels.

    A label that the projection lacks is a class by itself. If `projection` is None, items lose their labels altogether.

    Without `priors`, a coarse fact has the greatest weight of those that it stands for, which gives A* its upper bound.
    With `priors` it has their sum; for a fixed input, that is a weighted mean over the labels of its first projected
    field.

    Attributes:
        coarsening: the coarse rules.
        inputs: the coarse problem that has only the fixed inputs.
    """

    def __init__(
        self,
        program: Program,
        fixed: Problem,
        projection: Mapping[Labels, Feature] | None,
        priors: Feature | None = None,
    ) -> None:
        if unknown := [sort for sort in projection or () if sort not in label_sorts(program)]:
            raise OptionError(f"the projection has {unknown[0]!r}, which is no sort of labels in {program.name}")
        in_items = (sort for relation in program.relations if not relation.is_input for sort in relation.label_sorts)
        self.coarsening = coarsened(
            program, frozenset(projection or ()), frozenset(in_items if projection is None else ())
        )
        self._functions = {sort: f for sort, f in (projection or {}).items() if sort not in self.coarsening.dropped}
        self._vocabularies, self._sums = {sort: Vocabulary(()) for sort in self._functions}, priors is not None
        labels = {sort: fixed.vocabularies[sort].own for sort in self._functions}
        self._numbers = {sort: self._numbered(sort, labels[sort], self._vocabularies[sort]) for sort in self._functions}
        self._log_shares: dict[Any, Any] = {}
        if priors is not None:
            for sort, numbers in self._numbers.items():
                weights = np.array(_values(priors, labels[sort], lambda _: 1), float).clip(1e-100)
                self._log_shares[sort] = np.log(weights / np.bincount(numbers, weights)[numbers])
        for rule in program.rules:
            for argument, field_sort, _ in placed_arguments(rule.atoms, rule.definitions):
                if isinstance(argument, Constant) and isinstance(field_sort, Labels) and field_sort in self._numbers:
                    number = self._numbers[field_sort][fixed.vocabularies[field_sort].find(argument.value)]
                    self._vocabularies[field_sort].alias(ClassOf(argument.value), int(number))
        self._used = {premise.relation for rule in program.rules for premise in rule.premises}
        self.inputs = self._coarse(fixed, True, self._numbers, self._vocabularies)

    def _numbered(self, sort: Labels, labels: Sequence[Hashable], vocabulary: Vocabulary) -> Integers:
        """The number of each label's class. New classes are added to `vocabulary`."""
        return np.array(vocabulary.ids(_values(self._functions[sort], labels, lambda label: label)), np.int64)

    def _facts(self, relation: Relation, facts: AnyFacts, numbers: Numbers) -> AnyFacts:
        """An input's coarse facts: labels become classes, and facts that are then equal are merged."""
        sorts, dropped = relation.sorts, self.coarsening.dropped
        if not any(sort in numbers or sort in dropped for sort in sorts):
            return facts
        fields = [*zip(sorts, facts.columns.T, strict=True)]
        columns = [
            numbers[sort][column] if sort in numbers else column for sort, column in fields if sort not in dropped
        ]
        index, logs = Index(columns, len(facts.weights)), facts.log_weights
        if relation.is_fixed:
            logs = logs + next((self._log_shares[sort][ids] for sort, ids in fields if sort in self._log_shares), 0)
        rows = np.array(columns, np.int64).reshape(len(columns), len(logs)).T[index.firsts]
        merge = np.logaddexp if self._sums else np.maximum
        return Facts(rows, merge.reduceat(logs[index.order], index.starts) if len(logs) else logs, True)

    def _coarse(
        self, problem: Problem, is_fixed: bool, numbers: Numbers, vocabularies: Mapping[Any, Vocabulary]
    ) -> Problem:
        facts = {
            self.coarsening.relations[relation]: self._facts(relation, fine_facts, numbers)
            for relation, fine_facts in problem.facts.items()
            if relation in self._used and relation.is_fixed == is_fixed
        }
        if not is_fixed:
            facts |= self.inputs.facts
        return problem._replace(
            facts=facts, vocabularies={**problem.vocabularies, **vocabularies}, arrays={}, mask=None
        )

    def of(self, problem: Problem) -> tuple[Problem, Numbers]:
        """Return the coarse problem, and the class number of each label, including those that the problem added."""
        vocabularies = {sort: Vocabulary((), base) for sort, base in self._vocabularies.items()}
        numbers = {
            sort: np.append(known, self._numbered(sort, labels, vocabularies[sort]))
            if (labels := problem.vocabularies[sort].own)
            else known
            for sort, known in self._numbers.items()
        }
        return self._coarse(problem, False, numbers, vocabularies), numbers
