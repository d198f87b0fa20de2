"""Systems whose proofs are those of another that meet constraints. Items get one more field, for what is still due.

The constraints themselves come as inputs, so that new ones compile nothing.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from itertools import combinations

from attrs import evolve, frozen

from deductive.logic.functions import computed
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Relation, Rule
from deductive.logic.sorts import Labels, Number, Sort
from deductive.logic.system import Program
from deductive.logic.terms import Term

State = Labels("Constraint")
Span = tuple[Linear, Linear]
either = computed(lambda a, b: a | b)


def _input(name: str, *sorts: Sort, per_run: bool = False) -> Relation:
    return Relation(name, tuple(f"field{k + 1}" for k in range(len(sorts))), sorts, True, per_run=per_run)


def _variable(name: str) -> Linear:
    # No variable of a user's has a prime.
    return Linear.of(f"{name}'")


def _with_field(relation: Relation, sort: Sort) -> Relation:
    return Relation(relation.name, (*relation.field_names, "due"), (*relation.sorts, sort), False, relation.declare)


def _extended(atom: Atom, relation: Relation, last: Linear | Term) -> Atom:
    own = last if isinstance(last, Term) else Term(last)
    return Atom(relation, (*atom.arguments, own.linear), (*atom.definitions, *own.definitions))


def _derived(
    program: Program, versions: Mapping[Relation, Relation], inputs: Sequence[Relation], rules: Sequence[Rule]
) -> Program:
    cell = program.cell
    if cell and cell.item.relation in versions:
        cell = evolve(cell, item=_extended(cell.item, versions[cell.item.relation], _variable("q")))
    relations = (*(versions.get(relation, relation) for relation in program.relations), *inputs)
    return Program(f"{program.name} under constraints", relations, tuple(rules), program.goal, cell, program)


@frozen(eq=False)
class ByBits:
    """For any system: the field has a bit for each requirement that the item's proof meets.

    Attributes:
        marks: for a relation, those of its items that are allowed, each with its own bits.
        complete: has the number with all the bits.
    """

    program: Program
    marks: Mapping[Relation, Relation]
    complete: Relation


@lru_cache(maxsize=64)
def by_bits(program: Program, marked: frozenset[Relation]) -> ByBits:
    versions = {r: _with_field(r, Number) for r in program.relations if not r.is_input and r is not program.goal}
    marks = {r: _input(f"{r.name}.marks", *r.sorts, Number, per_run=True) for r in program.relations if r in marked}
    complete, rules = _input("complete.bits", Number, per_run=True), []
    for rule in program.rules:
        premises, more, bits = list(rule.premises), list[Atom](), []
        for slot, premise in enumerate(rule.premises):
            if premise.relation in versions:
                bits.append(_variable(f"q{slot}"))
                premises[slot] = _extended(premise, versions[premise.relation], bits[-1])
        for atom in (rule.head, *(premise for premise in rule.premises if premise.relation.is_input)):
            if atom.relation in marks:
                bits.append(_variable(f"m{len(more)}"))
                more.append(_extended(atom, marks[atom.relation], bits[-1]))
        met = reduce(either, map(Term, bits)) if bits else Term(Linear())
        if rule.head.relation is program.goal:
            rules.append(evolve(rule, premises=(*premises, *more, complete[met])))
        else:
            head = _extended(rule.head, versions[rule.head.relation], met)
            rules.append(evolve(rule, head=head, premises=(*premises, *more)))
    return ByBits(_derived(program, versions, [*marks.values(), complete], rules), marks, complete)


@frozen
class ConstraintTables:
    """How an item of one type goes with a state, by its first label if the tables have a field for that.

    Attributes:
        admits: whether it may be there.
        moves: the state that it leaves to the next item in its cell.
        accepts: whether it may be the cell's last.
    """

    admits: Relation
    moves: Relation
    accepts: Relation


@frozen(eq=False)
class ByCells:
    """For a system whose proofs nest spans. The field is the state of the item's cell, and is forgotten outside it.

    No item crosses a required span, and no rule has one made up of several premises; so each proof has items for it.

    Attributes:
        kind: each cell's first state. A cell that crosses a required span has none.
        loose: the spans that are not required.
        covers, is_empty: the spans that hold all the required ones; and whether there are none.
        tokens: the inputs whose facts must be one position wide.
    """

    program: Program
    tables: Mapping[Relation, ConstraintTables]
    kind: Relation
    loose: Relation
    covers: Relation
    is_empty: Relation
    tokens: frozenset[Relation]


def _pieces(rule: Rule, spans: Sequence[Relation]) -> list[tuple[Span, Atom | None]] | None:
    """How the premises divide the head's span from left to right, with None for a bare position; if they do."""
    (at, end), pieces = rule.head.positions, list[tuple[Span, Atom | None]]()

    def reach(position: Linear) -> bool:
        if position - at == Linear((), 1):
            pieces.append(((at, position), None))
        return position - at in (Linear(), Linear((), 1))

    for premise in rule.premises:
        if premise.relation in spans:
            if not reach(premise.positions[0]):
                return None
        elif len(premise.positions) != 2 or premise.positions[0] != at or at == end or not premise.labels:
            continue
        elif premise.positions[1] == end and any(p.relation in spans and p.positions[0] == at for p in rule.premises):
            continue  # a score for the span
        at = premise.positions[1]
        pieces.append(((premise.positions[0], at), premise))
    return pieces if reach(end) and pieces else None


@lru_cache(maxsize=64)
def by_cells(program: Program, labelled: frozenset[Relation]) -> ByCells | None:
    """None if the system's proofs do not plainly nest spans."""
    heads = {rule.head.relation for rule in program.rules} - program.static - {program.goal}
    spans = [relation for relation in program.relations if relation in heads]
    sorts = {relation.position_sorts for relation in spans}
    if len(sorts) != 1 or len(span_sorts := sorts.pop()) != 2 or span_sorts[0] != span_sorts[1]:
        return None
    versions = {relation: _with_field(relation, State) for relation in spans}
    tables = {
        relation: ConstraintTables(
            *(_input(f"{relation.name}.{name}", State, *label, *after) for name, after in _TABLES)
        )
        for relation in spans
        for label in [relation.label_sorts[: relation in labelled]]
    }
    kind, is_empty = _input("cell.kind", State, *span_sorts), _input("none.required", per_run=True)
    loose, covers = _input("cell.loose", *span_sorts), _input("cell.covers", *span_sorts)
    state, rules, tokens = _variable("q"), [], set()

    def table(name: str, atom: Atom, *states: Linear) -> Atom:
        label = atom.labels[: atom.relation in labelled]
        return Atom(getattr(tables[atom.relation], name), (states[0], *label, *states[1:]))

    for rule in program.rules:
        items = {slot: _variable(f"q{slot}") for slot, p in enumerate(rule.premises) if p.relation in versions}
        premises = [
            _extended(p, versions[p.relation], items[k]) if k in items else p for k, p in enumerate(rule.premises)
        ]
        more = [table("accepts", rule.premises[slot], own) for slot, own in items.items()]
        head = rule.head
        if head.relation is program.goal:
            if len(items) > 1:
                return None
            more += [Atom(covers, rule.premises[slot].positions) for slot in items] or [Atom(is_empty, ())]
        elif head.relation in versions:
            if (pieces := _pieces(rule, spans)) is None:
                return None
            tokens |= {atom.relation for _, atom in pieces if atom and atom.relation.is_input}
            if len(pieces) == len(items) == 1:
                more = [table("moves", rule.premises[slot], own, state) for slot, own in items.items()]
            else:
                runs = [
                    (first[0], last[1])
                    for (first, _), (last, _) in combinations(pieces, 2)
                    if (first[0], last[1]) != head.positions
                ]
                runs += [span for span, atom in pieces if len(pieces) > 1 and not (atom and atom.relation in versions)]
                more += [Atom(kind, (state, *head.positions)), *(Atom(loose, run) for run in runs)]
            more.append(table("admits", head, state))
            head = _extended(head, versions[head.relation], state)
        rules.append(evolve(rule, head=head, premises=(*premises, *more)))
    inputs = [each for own in tables.values() for each in (own.admits, own.moves, own.accepts)]
    derived = _derived(program, versions, [*inputs, kind, loose, covers, is_empty], rules)
    return ByCells(derived, tables, kind, loose, covers, is_empty, frozenset(tokens))


_TABLES = (("admits", ()), ("moves", (State,)), ("accepts", ()))
