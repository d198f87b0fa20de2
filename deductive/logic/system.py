"""A deduction system: its relations, its rules and its goal."""

from __future__ import annotations

import math
import re
from functools import cached_property

from attrs import evolve, frozen

from deductive._util.graphs import components
from deductive.errors import RuleError
from deductive.logic.cells import Cell, declare_cell
from deductive.logic.checks import checked, refuse
from deductive.logic.functions import Constructor
from deductive.logic.rules import Addition, Atom, Item, Needed, Relation, Rule
from deductive.logic.sorts import Position, Positions, Sort
from deductive.logic.terms import Condition


class System:
    """Collects relations and rules, and refuses a faulty rule on the line that declares it.

    >>> from deductive import Position, System, variables
    >>> stairs = System("stairs")
    >>> i, n = variables("i n")
    >>> reach, top = stairs.item("reach", Position), stairs.input("top", Position)
    >>> reach[0] += 1
    >>> reach[i] += reach[i - 1] + reach[i - 2]
    >>> stairs.goal += reach[n] * top[n]
    >>> stairs.rules[2]
    reach[i] += reach[i - 2]
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.rules: list[Rule] = []
        self.relations: dict[str, Relation] = {}
        self._cell: Cell | None = None
        self._goal = self.item("goal")

    def item(self, name: str, /, *sorts: Sort, **named: Sort) -> Relation:
        """Declare a type of item, which rules derive. Fields may be named or not."""
        return self._relation(name, sorts, named, is_input=False)

    def input(self, name: str, /, *sorts: Sort, per_run: bool = False, **named: Sort) -> Relation:
        """Declare an input. A solver is made with its facts, unless it has positions or is `per_run`."""
        return self._relation(name, sorts, named, is_input=True, per_run=per_run)

    def positions(self, sort: Positions = Position) -> Relation:
        """An input that nobody gives: each position of the sort, with weight one."""
        if not isinstance(sort, Positions):
            raise RuleError(f"{sort!r} is no sort of positions")
        name = re.sub(r"\W", "_", f"every_{sort.name.lower()}")
        return self.relations.get(name) or self._relation(name, (sort,), {}, is_input=True, is_range=True)

    @property
    def goal(self) -> Atom:
        """The item whose value is the answer. Give it rules with `system.goal += …`."""
        return self._goal[()]

    @goal.setter
    def goal(self, addition: object) -> None:
        self._add(self.goal, addition)

    def cell(self, item: Atom, *, estimate: object = None, exempt: Atom | None = None) -> None:
        """Say what pruning works on: items like `item` compete with those at the same positions.

        An item's merit is its value times `estimate`. Items whose labels are in `exempt` are never pruned.
        """
        if self._cell is not None:
            raise RuleError(f"{self.name} already has the cell {self._cell.item}")
        self._cell = declare_cell(item, estimate, exempt)

    def freeze(self) -> Program:
        """The system as it stands, once it is known to be complete."""
        derived = {rule.head.relation for rule in self.rules}
        if self._goal not in derived:
            raise RuleError(f"{self.name} has no goal: add a rule `system.goal += …`")
        for rule in self.rules:
            for relation in (premise.relation for premise in rule.atoms[1:]):
                if not relation.is_input and relation not in derived:
                    refuse(f"no rule derives {relation.name}; if it is given, declare it as an input", rule)
        provable = {relation for relation in self.relations.values() if relation.is_input}
        for _ in self.relations:
            provable |= {r.head.relation for r in self.rules if all(p.relation in provable for p in r.atoms[1:])}
        for rule in self.rules:
            if rule.head.relation not in provable and rule.head.relation is not self._goal:
                refuse(f"{rule.head.relation.name} can never be proved: its rules have no base case", rule)
        return Program(self.name, tuple(self.relations.values()), tuple(self.rules), self._goal, self._cell)

    def __str__(self) -> str:
        return "\n\n".join([self.name, *map(as_inference, self.rules)])

    def __repr__(self) -> str:
        return f"<System {self.name}: {len(self.rules)} rules>"

    def _relation(
        self, name: str, sorts: tuple[Sort, ...], named: dict[str, Sort], is_input: bool, **kind: bool
    ) -> Relation:
        if not isinstance(name, str) or not name.isidentifier():
            raise RuleError(f'{name!r} cannot name a relation: begin with a name, as in item("span", Symbol)')
        if name in self.relations:
            raise RuleError(f"{self.name} already has a relation named {name}")
        fields = {f"field{k + 1}": sort for k, sort in enumerate(sorts)} | named
        for sort in fields.values():
            if not isinstance(sort, Sort):
                raise RuleError(
                    f"{sort!r} in {name} is no sort: use Symbol, Position, Number, Labels(…) or Positions(…)"
                )
        self.relations[name] = Relation(name, tuple(fields), tuple(fields.values()), is_input, self._add, **kind)
        return self.relations[name]

    def _add(self, head: Atom, addition: object) -> None:
        if not isinstance(addition, Addition):
            raise RuleError(f"write `{head} += …`, not `=`: each rule adds to its conclusion")
        rules = []
        for factors in addition.body.products:
            premises = tuple(factor for factor in factors if isinstance(factor, Atom))
            conditions = tuple(factor for factor in factors if isinstance(factor, Condition))
            weight = math.prod(factor for factor in factors if not isinstance(factor, Atom | Needed | Condition))
            filters = tuple(factor.atom for factor in factors if isinstance(factor, Needed))
            rule = Rule(head, premises, conditions, weight, filters)
            for relation in (premise.relation for premise in rule.atoms[1:]):
                if self.relations.get(relation.name) is not relation:
                    refuse(f"{relation.name} belongs to another system than {self.name}", rule)
            rules.append(checked(rule))
        self.rules += rules


@frozen(slots=False)
class Program:
    """A complete system, which no longer changes.

    Attributes:
        written: the system that constraints made this one from. Its relations, its rules, their premises and their
            items' fields all come first here, in their order.
    """

    name: str
    relations: tuple[Relation, ...]
    rules: tuple[Rule, ...]
    goal: Relation
    cell: Cell | None
    written: Program | None = None

    @cached_property
    def _versions(self) -> tuple[dict[Relation, Relation], dict[Relation, Relation]]:
        pairs = list(zip((self.written or self).relations, self.relations, strict=False))
        return dict(pairs), {own: written for written, own in pairs}

    def version_of(self, written: Relation) -> Relation:
        return self._versions[0].get(written, written)

    def as_written(self, item: Item) -> Item:
        relation = self._versions[1].get(item.relation, item.relation)
        return Item(relation, item.fields[: len(relation.sorts)])

    @cached_property
    def goal_item(self) -> Item:
        return Item(self.goal, ())

    @cached_property
    def static(self) -> frozenset[Relation]:
        """The relations that are the same for each problem: no position is in them or behind them."""
        static = {r for r in self.relations if not r.position_fields and not r.per_run and r is not self.goal}
        while varying := static & {
            rule.head.relation for rule in self.rules if any(p.relation not in static for p in rule.atoms[1:])
        }:
            static -= varying
        return frozenset(static)

    @cached_property
    def unweighted(self) -> frozenset[Relation]:
        """The relations that serve only as filters. Each of their items is worth one."""
        found = {atom.relation for rule in self.rules for atom in rule.filters} - {self.goal}
        while weighed := found & {
            premise.relation for rule in self.rules if rule.head.relation not in found for premise in rule.premises
        }:
            found -= weighed
        return frozenset(found)

    @cached_property
    def without_filters(self) -> Program:
        """For pruning. A prediction can come after its cell's turn, so filters would decide what competes."""
        rules = tuple(evolve(rule, filters=()) for rule in self.rules if rule.head.relation not in self.unweighted)
        return evolve(self, rules=rules) if any(rule.filters for rule in self.rules) else self

    @cached_property
    def demands(self) -> frozenset[Relation]:
        """The filters, and what serves only them. No score says when these are due."""
        filters = {atom.relation for rule in self.rules for atom in rule.filters}
        behind = {source for relation in filters for source in self.sources(relation)}
        return frozenset(filters | behind - self.without_filters.sources(self.goal))

    def sources(self, relation: Relation) -> set[Relation]:
        """The relation, and all that its rules need, however indirectly."""
        found, count = {relation}, 0
        while count < (count := len(found)):
            found |= {atom.relation for rule in self.rules if rule.head.relation in found for atom in rule.atoms}
        return found

    @cached_property
    def constructors(self) -> tuple[Constructor, ...]:
        makers = (definition.maker for rule in self.rules for definition in rule.definitions)
        return tuple(dict.fromkeys(maker for maker in makers if isinstance(maker, Constructor)))

    @cached_property
    def cell_cycles(self) -> frozenset[int]:
        """The numbers of the rules that go round within a cell, as a grammar's unary rules do."""
        sources: dict[int, Relation] = {}
        needs: dict[Relation, list[Relation]] = {relation: [] for relation in self.relations}
        for number, rule in enumerate(self.rules):
            varying = [premise for premise in rule.premises if premise.relation not in self.static]
            names = rule.head.position_names
            if (
                [premise.positions for premise in varying] == [rule.head.positions]
                and [position.variable for position in rule.head.positions] == list(dict.fromkeys(names))
                and not any(name in names for condition in rule.conditions for name in condition.names)
            ):
                sources[number] = varying[0].relation
                needs[rule.head.relation].append(varying[0].relation)
        group = {relation: k for k, members in enumerate(components(needs)) for relation in members}
        return frozenset(n for n, source in sources.items() if group[source] == group[self.rules[n].head.relation])


def as_inference(rule: Rule, note: str = "") -> str:
    above, below = "   ".join(map(str, rule.premises)), str(rule.head)
    beside = [*(f"needs {atom}" for atom in rule.filters), *map(str, rule.conditions)]
    beside += [f"weight {rule.weight}"] if rule.weight != 1 else []
    width = max(len(above), len(below))
    lines = [above.center(width), f"{'─' * width}  {', '.join(beside)}", f"{below.center(width)}  {note}"]
    return "\n".join(f"  {line}".rstrip() for line in lines if line.strip())
