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
    """A deduction system: relations, the rules that derive items from inputs, and a goal.

    Declare relations with `item` and `input`, and rules with `+=`. A faulty rule raises `RuleError` on the line that
    declares it. A `Solver` runs the system.

    >>> from deductive import Position, System, variables
    >>> stairs = System("stairs")
    >>> i, n = variables("i n")
    >>> reach, top = stairs.item("reach", Position), stairs.input("top", Position)
    >>> reach[0] += 1
    >>> reach[i] += reach[i - 1] + reach[i - 2]
    >>> stairs.goal += reach[n] * top[n]
    >>> stairs.rules[2]
    reach[i] += reach[i - 2]

    Args:
        name: what messages call the system.

    Attributes:
        rules: the rules, in the order of their declaration. A sum on the right of `+=` makes a rule of each term.
        relations: the types of item and the inputs, by name.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.rules: list[Rule] = []
        self.relations: dict[str, Relation] = {}
        self._cell: Cell | None = None
        self._goal = self.item("goal")

    def item(self, name: str, /, *sorts: Sort, **named: Sort) -> Relation:
        """Declare a type of item, which rules derive.

        Args:
            name: a Python identifier that no other relation of the system has.
            *sorts: the sorts of its first fields, which have no names.
            **named: its further fields, each with a name and a sort.

        Returns:
            The relation, to subscript in rules.

        Raises:
            RuleError: if the name is not valid or is taken, or a field has no sort.
        """
        return self._relation(name, sorts, named, is_input=False)

    def input(self, name: str, /, *sorts: Sort, per_run: bool = False, **named: Sort) -> Relation:
        """Declare an input, whose weighted facts are the axioms.

        An input with positions is given to each run. One without is given once, when the `Solver` is made.

        Args:
            name: the keyword that its facts are given by. No other relation of the system may have it.
            *sorts: the sorts of its first fields, which have no names.
            per_run: give it to each run, although it has no positions.
            **named: its further fields, each with a name and a sort.

        Returns:
            The relation, to subscript in rules.

        Raises:
            RuleError: if the name is not valid or is taken, or a field has no sort.
        """
        return self._relation(name, sorts, named, is_input=True, per_run=per_run)

    def positions(self, sort: Positions = Position) -> Relation:
        """Return an input that holds every position of a sort, with weight one. The solver fills it in.

        Use it as a premise to bind a position that nothing else binds, as in a rule for empty spans.

        Args:
            sort: a sort of positions.

        Raises:
            RuleError: if `sort` is of another kind.
        """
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
        """Declare which items compete under pruning: those of one type that have the same positions.

        Pruning strategies and masks need this. They rank an item by its merit, which is its value times `estimate`.

        Args:
            item: the type of item, with a variable of its own in each field, as in `span[A, i, j]`.
            estimate: a product of inputs over those variables, which estimates an item's outside score.
            exempt: an input over the item's labels. Items whose labels it lists are never pruned.

        Raises:
            RuleError: if the system has a cell already, or an argument is not of that form.
        """
        if self._cell is not None:
            raise RuleError(f"{self.name} already has the cell {self._cell.item}")
        self._cell = declare_cell(item, estimate, exempt)

    def freeze(self) -> Program:
        """Check that the system is complete, and return a `Program` that later changes do not affect.

        Raises:
            RuleError: if there is no rule for the goal, or a type of item has no rule or no base case.
        """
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
    """A complete system that no longer changes. The engine works on this, and not on a `System`.

    Attributes:
        written: if this program was rewritten to enforce constraints, the one that the user wrote. That one's
            relations, rules, premises and fields keep their indices here, and what was added comes after them.
    """

    name: str
    relations: tuple[Relation, ...]
    rules: tuple[Rule, ...]
    goal: Relation
    cell: Cell | None
    written: Program | None = None

    @cached_property
    def _versions(self) -> tuple[dict[Relation, Relation], dict[Relation, Relation]]:
        """The map from the user's relations to this program's, and its inverse."""
        pairs = list(zip((self.written or self).relations, self.relations, strict=False))
        return dict(pairs), {version: written for written, version in pairs}

    def version_of(self, written: Relation) -> Relation:
        """The relation that stands for the user's here. Unless constraints rewrote it, that is the same one."""
        return self._versions[0].get(written, written)

    def as_written(self, item: Item) -> Item:
        """The item in the user's terms, without the field that constraints added."""
        relation = self._versions[1].get(item.relation, item.relation)
        return Item(relation, item.fields[: len(relation.sorts)])

    @cached_property
    def goal_item(self) -> Item:
        return Item(self.goal, ())

    @cached_property
    def static(self) -> frozenset[Relation]:
        """The relations that are the same in every problem: they depend on no position and no per-run input."""
        static = {r for r in self.relations if not r.position_fields and not r.per_run and r is not self.goal}
        while varying := static & {
            rule.head.relation for rule in self.rules if any(p.relation not in static for p in rule.atoms[1:])
        }:
            static -= varying
        return frozenset(static)

    @cached_property
    def unweighted(self) -> frozenset[Relation]:
        """The relations that serve only as `needed` filters. Each of their items has the value one."""
        unweighted = {atom.relation for rule in self.rules for atom in rule.filters} - {self.goal}
        while weighed := unweighted & {
            premise.relation for rule in self.rules if rule.head.relation not in unweighted for premise in rule.premises
        }:
            unweighted -= weighed
        return frozenset(unweighted)

    @cached_property
    def without_filters(self) -> Program:
        """The program without its `needed` filters and the rules that serve only them.

        Pruning uses this. A prediction may be proved after its cell has been pruned, so with filters, the order of the
        work would decide which items compete.
        """
        rules = tuple(evolve(rule, filters=()) for rule in self.rules if rule.head.relation not in self.unweighted)
        return evolve(self, rules=rules) if any(rule.filters for rule in self.rules) else self

    @cached_property
    def demands(self) -> frozenset[Relation]:
        """The relations that are filters, or serve only to prove filters.

        An agenda cannot order their items by score, since a score does not say when a filter is needed.
        """
        filters = {atom.relation for rule in self.rules for atom in rule.filters}
        behind = {source for relation in filters for source in self.sources(relation)}
        return frozenset(filters | behind - self.without_filters.sources(self.goal))

    def sources(self, relation: Relation) -> set[Relation]:
        """The relation itself, and all that its rules depend on, directly or not."""
        sources, new = set[Relation](), {relation}
        while new:
            sources |= new
            new = {atom.relation for rule in self.rules if rule.head.relation in new for atom in rule.atoms} - sources
        return sources

    @cached_property
    def constructors(self) -> tuple[Constructor, ...]:
        makers = (definition.maker for rule in self.rules for definition in rule.definitions)
        return tuple(dict.fromkeys(maker for maker in makers if isinstance(maker, Constructor)))

    @cached_property
    def cell_cycles(self) -> frozenset[int]:
        """The indices of the rules that form cycles within one cell, as a grammar's unary rules do."""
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
    """Lay a rule out as in a paper, with its premises above a line. `note` goes beside the conclusion."""
    above, below = "   ".join(map(str, rule.premises)), str(rule.head)
    beside = [*(f"needs {atom}" for atom in rule.filters), *map(str, rule.conditions)]
    if rule.weight != 1:
        beside.append(f"weight {rule.weight}")
    width = max(len(above), len(below))
    lines = [above.center(width), f"{'─' * width}  {', '.join(beside)}", f"{below.center(width)}  {note}"]
    return "\n".join(f"  {line}".rstrip() for line in lines if line.strip())
