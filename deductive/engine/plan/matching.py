"""Matches a rule's premises against known items in plain Python, for the interpreter and for rebuilding proofs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from deductive.logic.checks import position_equations
from deductive.logic.functions import Compound, Constructor
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Item, Relation, Rule
from deductive.logic.sorts import Positions, Sort
from deductive.logic.terms import Argument, Definition, value_of

# The value of each variable that is known so far.
Binding = dict[str, Any]


class Database:
    """Items by relation, indexed on whichever fields are asked for. An input is read on first use."""

    def __init__(self, read: Callable[[Relation], Iterable[Item]]) -> None:
        self._read = read
        self._items: dict[Relation, list[Item]] = {}
        self._indexes: dict[Relation, dict[tuple[int, ...], dict[tuple[Any, ...], list[Item]]]] = {}

    def add(self, item: Item) -> None:
        self._all(item.relation).append(item)
        for fields, index in self._indexes.get(item.relation, {}).items():
            index.setdefault(tuple(item.fields[k] for k in fields), []).append(item)

    def has(self, relation: Relation) -> bool:
        """Whether the relation may have items. An input is assumed to, so that it need not be read yet."""
        return relation.is_input or bool(self._all(relation))

    def candidates(self, atom: Atom, binding: Binding) -> list[Item]:
        """The items that agree with the atom in each field whose variables are all bound."""
        fields = tuple(k for k, a in enumerate(atom.arguments) if all(name in binding for name in a.names))
        indexes = self._indexes.setdefault(atom.relation, {})
        if fields not in indexes:
            indexes[fields] = {}
            for item in self._all(atom.relation):
                indexes[fields].setdefault(tuple(item.fields[k] for k in fields), []).append(item)
        return indexes[fields].get(tuple(value_of(atom.arguments[k], binding) for k in fields), [])

    def _all(self, relation: Relation) -> list[Item]:
        if relation not in self._items:
            self._items[relation] = list(self._read(relation)) if relation.is_input else []
        return self._items[relation]


class Matcher:
    """Finds the instances of one rule in which every position lies between 0 and its sort's size."""

    def __init__(self, rule: Rule, sizes: Mapping[Sort, int]) -> None:
        self._rule = rule
        self._atoms = (*rule.premises, rule.head)
        self._definitions: Sequence[Definition] = rule.definitions
        self._equations = [(equation, 0) for equation in position_equations(rule)]
        self._ranges = [(Linear.of(n), sizes[s]) for n, s in rule.sorts.items() if isinstance(s, Positions)]
        self._ranges += [
            (position, sizes[sort])
            for sort, position in zip(rule.head.relation.position_sorts, rule.head.positions, strict=True)
        ]

    def matches(self, given: Mapping[int, Item], database: Database) -> Iterator[tuple[Item, tuple[Item, ...]]]:
        """Yields the conclusion and the premises of each instance of the rule that has the given items.

        `given` is keyed by a premise's place in the rule. The place after the last premise stands for the head.
        """
        binding = self.bind(given)
        if binding is None:
            return
        premises = self._rule.premises
        if open_slots := [slot for slot in range(len(premises)) if slot not in given]:
            if not all(database.has(premises[slot].relation) for slot in open_slots):
                return
            slot = min(open_slots, key=lambda k: _cost(premises[k], binding))
            for item in database.candidates(premises[slot], binding):
                yield from self.matches({**given, slot: item}, database)
        elif all(condition.holds(binding) for condition in self._rule.conditions) and all(
            0 <= position.evaluate(binding) <= size for position, size in self._ranges
        ):
            yield self._rule.head.ground(binding), tuple(given[slot] for slot in range(len(premises)))

    def bind(self, given: Mapping[int, Item]) -> Binding | None:
        """The values of the variables that these items determine, or None if the items cannot fit the rule."""
        binding: Binding = {}
        wanted: list[tuple[Argument, Any]] = [*self._equations]
        for slot, item in given.items():
            wanted += zip(self._atoms[slot].arguments, item.fields, strict=True)
        definitions = self._definitions
        while True:
            known = len(binding)
            wanted, pending = [], wanted
            for argument, value in pending:
                if name := argument.variable:
                    if binding.setdefault(name, value) != value:
                        return None
                elif len(unknown := [name for name in argument.names if name not in binding]) > 1:
                    wanted.append((argument, value))
                else:
                    if unknown and isinstance(argument, Linear):
                        rest = argument.without(unknown[0]).evaluate(binding)
                        binding[unknown[0]] = (value - rest) // argument.coefficient(unknown[0])
                    if value_of(argument, binding) != value:
                        return None
            waiting = []
            for definition in definitions:
                if isinstance(definition.maker, Constructor) and definition.name in binding:
                    term = binding[definition.name]
                    if not isinstance(term, Compound) or term.constructor != definition.maker:
                        return None
                    wanted += zip(definition.arguments, term.parts, strict=True)
                elif all(name in binding for name in definition.names):
                    made = definition.maker.make(tuple(value_of(part, binding) for part in definition.arguments))
                    wanted.append((Linear.of(definition.name), made))
                else:
                    waiting.append(definition)
            if not wanted or (len(binding) == known and len(waiting) == len(definitions)):
                return binding
            definitions = waiting


def _cost(premise: Atom, binding: Binding) -> tuple[bool, int]:
    """Ranks premises for lookup: those with no bound variable go last, and otherwise fewer unbound ones go first."""
    unbound = [name for name in premise.names if name not in binding]
    return bool(unbound) and len(unbound) == len(premise.names), len(unbound)
