"""The agenda's plan: for each premise that a new item can fill, the order in which the others are looked up."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod

from attrs import evolve, frozen

from deductive.engine.plan.steps import Step, folded
from deductive.logic.checks import determined
from deductive.logic.functions import Constructor
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Relation, Rule
from deductive.logic.sorts import Positions, Sort
from deductive.logic.system import Program
from deductive.logic.terms import Argument, Condition

# Guesses at how many values an unbound field has: a fixed input's label, an item's label, and a position.
FIXED_LABELS, ITEM_LABELS, POSITIONS = 5, 50, 20

# Leads to a value within an item: a field's number, then a constructor and a part's number for each nested term.
Path = tuple[int, tuple[tuple[Constructor, int], ...]]


@frozen
class Clause:
    """A rule, or one of the pieces that it is folded into.

    Attributes:
        number: the number of the rule as written.
        rule: the premises, conditions and head of this piece.
        slots: each premise's place in that rule; NO_SLOT for a temporary.
        guards: fixed inputs that must have some fact with the clause's labels, whatever its other fields are.
    """

    number: int
    rule: Rule
    slots: tuple[int, ...]
    guards: tuple[Atom, ...] = ()


@frozen
class JoinIndex:
    """An index that finds a relation's items by the values at `paths`.

    A guard's index holds only the `kept` fields, and each combination of them once.
    """

    relation: Relation
    paths: tuple[Path, ...]
    kept: tuple[int, ...] | None = None


@frozen
class IndexLookup:
    """Finds the items that match one atom of a clause, by looking up `key` in an index.

    `place` is the atom's number among the clause's premises, filters and guards, in that order.
    """

    place: int
    atom: Atom
    index: JoinIndex
    key: tuple[Argument, ...]


@frozen
class Join:
    """The lookups that complete a clause when an item fills one of its places.

    A clause with fixed premises only has a join whose place is None, which runs once.
    """

    clause: int
    place: int | None
    lookups: tuple[IndexLookup, ...]


@frozen(eq=False)
class Joins:
    """The agenda's plan for a whole program.

    Attributes:
        tags: the kinds of record that the agenda keeps: each relation that is not a fixed input, and each constructor.
    """

    program: Program
    clauses: tuple[Clause, ...]
    joins: tuple[Join, ...]
    indexes: tuple[JoinIndex, ...]
    tags: tuple[Relation | Constructor, ...]


@lru_cache(maxsize=64)
def plan_joins(program: Program, fold: bool, incremental: bool) -> Joins:
    """Plans a join for each place of each clause that a new item can fill.

    If `incremental`, facts may arrive after items, so they start joins too. Otherwise they are all known first, and
    start joins only in clauses that have no item among their premises.
    """
    clauses = [clause for number in range(len(program.rules)) for clause in _clauses(program, number, fold)]
    joins = []
    for number, clause in enumerate(clauses):
        varying = [k for k, atom in enumerate(clause.rule.atoms[1:]) if not atom.relation.is_fixed]
        items = [k for k in varying if not clause.rule.atoms[1 + k].relation.is_input]
        places: Sequence[int | None] = items if items and not incremental else varying
        for place in places or [None]:
            joins.append(Join(number, place, tuple(_lookups(clause, place))))
    indexes = dict.fromkeys(lookup.index for join in joins for lookup in join.lookups)
    relations = dict.fromkeys(atom.relation for clause in clauses for atom in clause.rule.atoms)
    tags: tuple[Relation | Constructor, ...] = (
        *(relation for relation in relations if not relation.is_fixed),
        *program.constructors,
    )
    return Joins(program, tuple(clauses), tuple(joins), tuple(indexes), tags)


def _clauses(program: Program, number: int, fold: bool) -> list[Clause]:
    """The pieces that a rule is folded into; or the whole rule, if folding gains nothing or cannot be used."""
    rule = program.rules[number]
    steps = folded(program, number) if fold and rule.is_plain and not rule.filters else []
    pieces = [] if all(step.head is rule.head for step in steps) else [*map(_as_clause, steps)]
    # A piece may know only the sum of two positions. Loops could go through them, but a join cannot.
    if pieces and all(piece.rule.sorts.keys() <= determined(piece.rule) for piece in pieces):
        return pieces
    return [Clause(number, rule, tuple(range(len(rule.premises))))]


def _as_clause(step: Step) -> Clause:
    slots, premises = zip(*step.operands, *step.fixed, strict=True)
    conditions = [
        *step.label_conditions,
        *(Condition(constraint, ">=", Linear()) for constraint in step.constraints),
        *(Condition(equation, "==", Linear()) for equation in step.equations),
    ]
    guards = tuple(guard for guard in step.guards if guard.relation.is_input)
    return Clause(step.rule, Rule(step.head, premises, tuple(conditions), step.weight), slots, guards)


def _lookups(clause: Clause, start: int | None) -> Iterator[IndexLookup]:
    """Orders the lookups that follow from filling place `start`. The atom likely to have fewest matches is next."""
    rule = clause.rule
    atoms = (*rule.atoms[1:], *clause.guards)
    used = set(rule.sorts)
    done = [] if start is None else [start]
    while left := [place for place in range(len(atoms)) if place not in done]:
        # The unmatched premises are kept as filters, so that the rule still has the definitions of their nested terms.
        matched = evolve(rule, premises=tuple(atoms[k] for k in done), filters=rule.atoms[1:])
        bound = determined(matched) & used
        place = min(left, key=lambda k: _matches(atoms[k], bound, used))
        atom, is_guard = atoms[place], place >= len(rule.atoms) - 1
        keyed = [
            part
            for field, argument in enumerate(atom.arguments)
            for part in _known_parts(atom, argument, (field, ()), bound)
        ]
        kept = tuple(k for k, argument in enumerate(atom.arguments) if set(argument.names) <= used)
        index = JoinIndex(atom.relation, tuple(path for path, _ in keyed), kept if is_guard else None)
        yield IndexLookup(place, atom, index, tuple(argument for _, argument in keyed))
        done.append(place)


def _known_parts(atom: Atom, argument: Argument, path: Path, bound: set[str]) -> Iterator[tuple[Path, Argument]]:
    """The parts of an argument whose variables are all bound, each with its path.

    An item's index reaches into nested terms. A fixed input's index has whole fields only.
    """
    term = next((d for d in atom.definitions if d.name == argument.variable), None)
    if term and isinstance(term.maker, Constructor) and not atom.relation.is_fixed:
        for part, inner in enumerate(term.arguments):
            yield from _known_parts(atom, inner, (path[0], (*path[1], (term.maker, part))), bound)
    elif set(argument.names) <= bound:
        yield path, argument


def _matches(atom: Atom, bound: set[str], used: set[str]) -> float:
    """Estimates how many items match an atom, given the bound variables and those that the rule uses."""
    relation = atom.relation
    known = {path[0] for field, a in enumerate(atom.arguments) for path, _ in _known_parts(atom, a, (field, ()), bound)}
    open_sorts: Sequence[Sort] = [
        sort
        for field, (sort, argument) in enumerate(zip(relation.sorts, atom.arguments, strict=True))
        if field not in known and set(argument.names) <= used
    ]
    if relation.is_fixed:
        return prod(FIXED_LABELS if known else ITEM_LABELS for _ in open_sorts)
    if relation.is_input and known & set(relation.position_fields):
        return 1 + len(open_sorts)
    return prod(POSITIONS if isinstance(sort, Positions) else ITEM_LABELS for sort in open_sorts)
