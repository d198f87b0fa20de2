"""Rewrites a system so that its proofs are just those of the original that meet some constraints.

Each item gets one more field, which tracks the requirements. There are two rewritings: `by_cells` is the fast one, for
constraints on spans, and `by_bits` works for any system. The constraints themselves are inputs of the new system
(`engine.solver.constraining` makes them), so new constraints need no new kernel.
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
    """A variable that cannot clash with the user's, whose names have no prime."""
    return Linear.of(f"{name}'")


def _with_field(relation: Relation, sort: Sort) -> Relation:
    """A version of the relation with one more field."""
    return Relation(relation.name, (*relation.field_names, "due"), (*relation.sorts, sort), False, relation.declare)


def _extended(atom: Atom, relation: Relation, last: Linear | Term) -> Atom:
    """The atom's arguments and one more, `last`, as an atom of `relation`."""
    term = last if isinstance(last, Term) else Term(last)
    return Atom(relation, (*atom.arguments, term.linear), (*atom.definitions, *term.definitions))


def _derived(
    program: Program, versions: Mapping[Relation, Relation], inputs: Sequence[Relation], rules: Sequence[Rule]
) -> Program:
    """The rewritten program: `versions` replace the original relations, and `inputs` are added to them."""
    cell = program.cell
    if cell and cell.item.relation in versions:
        cell = evolve(cell, item=_extended(cell.item, versions[cell.item.relation], _variable("q")))
    relations = (*(versions.get(relation, relation) for relation in program.relations), *inputs)
    return Program(f"{program.name} under constraints", relations, tuple(rules), program.goal, cell, program)


@frozen(eq=False)
class ByBits:
    """A rewritten system in which an item's extra field has a bit set for each requirement that its proof meets.

    Attributes:
        marks: for each constrained relation, an input that lists its items that are not forbidden, each with the bits
            of the requirements that it meets by itself.
        complete: an input whose one fact is the number with every requirement's bit set. The goal needs that number.
    """

    program: Program
    marks: Mapping[Relation, Relation]
    complete: Relation


@lru_cache(maxsize=64)
def by_bits(program: Program, marked: frozenset[Relation]) -> ByBits:
    """Rewrite any system for constraints on the `marked` relations. A conclusion has all its premises' bits."""
    versions = {r: _with_field(r, Number) for r in program.relations if not r.is_input and r is not program.goal}
    marks = {r: _input(f"{r.name}.marks", *r.sorts, Number, per_run=True) for r in program.relations if r in marked}
    complete, rules = _input("complete.bits", Number, per_run=True), []
    for rule in program.rules:
        premises, added, bits = list(rule.premises), list[Atom](), []
        for slot, premise in enumerate(rule.premises):
            if premise.relation in versions:
                bits.append(_variable(f"q{slot}"))
                premises[slot] = _extended(premise, versions[premise.relation], bits[-1])
        for atom in (rule.head, *(premise for premise in rule.premises if premise.relation.is_input)):
            if atom.relation in marks:
                bits.append(_variable(f"m{len(added)}"))
                added.append(_extended(atom, marks[atom.relation], bits[-1]))
        met = reduce(either, map(Term, bits)) if bits else Term(Linear())
        if rule.head.relation is program.goal:
            rules.append(evolve(rule, premises=(*premises, *added, complete[met])))
        else:
            head = _extended(rule.head, versions[rule.head.relation], met)
            rules.append(evolve(rule, head=head, premises=(*premises, *added)))
    return ByBits(_derived(program, versions, [*marks.values(), complete], rules), marks, complete)


@frozen
class ConstraintTables:
    """The inputs that say what an item of one type does in each state of its cell.

    Each has a field for the state, and then one for the item's first label, if any constraint names a label.

    Attributes:
        admits: the item is allowed in this state.
        moves: the state that follows, for an item that is derived from this one in the same cell.
        accepts: the item leaves no requirement unmet, so larger spans may use it.
    """

    admits: Relation
    moves: Relation
    accepts: Relation


@frozen(eq=False)
class ByCells:
    """A rewritten system whose proofs nest spans, and in which an item's extra field is the state of its cell.

    The state says what is still required in the cell and what is forbidden there, and is forgotten outside the cell. No
    item may cross a required span, and no rule may cover one with several of its premises. So each proof has items for
    exactly that span, and the states see to their labels.

    Attributes:
        tables: those of each type of item.
        kind: an input with the first state of each cell. A cell that crosses a required span has none.
        loose: an input with the spans that are not required.
        covers: an input with the spans that contain all the required ones.
        is_empty: an input whose one fact holds if no span is required.
        tokens: the user's inputs whose facts must be one position wide for this rewriting to be right.
    """

    program: Program
    tables: Mapping[Relation, ConstraintTables]
    kind: Relation
    loose: Relation
    covers: Relation
    is_empty: Relation
    tokens: frozenset[Relation]


def _pieces(rule: Rule, spans: Sequence[Relation]) -> list[tuple[Span, Atom | None]] | None:
    """Return the pieces into which the premises divide the head's span, from left to right; None if they do not.

    A piece is a span with its premise, or with None for a step of one position that no premise covers.
    """
    (at, end), pieces = rule.head.positions, list[tuple[Span, Atom | None]]()

    def reach(position: Linear) -> bool:
        """Whether the position is where the last piece ended, or one further; that step then becomes a piece."""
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
    """Rewrite a system for constraints on spans, or return None if its proofs do not plainly nest spans.

    `labelled` has the relations whose first label some constraint names.
    """
    heads = {rule.head.relation for rule in program.rules} - program.static - {program.goal}
    spans = [relation for relation in program.relations if relation in heads]
    sorts = {relation.position_sorts for relation in spans}
    if len(sorts) != 1 or len(span_sorts := sorts.pop()) != 2 or span_sorts[0] != span_sorts[1]:
        return None
    versions = {relation: _with_field(relation, State) for relation in spans}
    tables = {}
    for relation in spans:
        first_label = relation.label_sorts[:1] if relation in labelled else ()
        tables[relation] = ConstraintTables(
            admits=_input(f"{relation.name}.admits", State, *first_label),
            moves=_input(f"{relation.name}.moves", State, *first_label, State),
            accepts=_input(f"{relation.name}.accepts", State, *first_label),
        )
    kind, is_empty = _input("cell.kind", State, *span_sorts), _input("none.required", per_run=True)
    loose, covers = _input("cell.loose", *span_sorts), _input("cell.covers", *span_sorts)
    state, rules, tokens = _variable("q"), [], set()

    def table(name: str, atom: Atom, *states: Linear) -> Atom:
        label = atom.labels[:1] if atom.relation in labelled else ()
        return Atom(getattr(tables[atom.relation], name), (states[0], *label, *states[1:]))

    for rule in program.rules:
        item_states = {slot: _variable(f"q{slot}") for slot, p in enumerate(rule.premises) if p.relation in versions}
        premises = [
            _extended(p, versions[p.relation], item_states[k]) if k in item_states else p
            for k, p in enumerate(rule.premises)
        ]
        added = [table("accepts", rule.premises[slot], before) for slot, before in item_states.items()]
        head = rule.head
        if head.relation is program.goal:
            if len(item_states) > 1:
                return None
            added += [Atom(covers, rule.premises[slot].positions) for slot in item_states] or [Atom(is_empty, ())]
        elif head.relation in versions:
            if (pieces := _pieces(rule, spans)) is None:
                return None
            tokens |= {atom.relation for _, atom in pieces if atom and atom.relation.is_input}
            if len(pieces) == len(item_states) == 1:  # a unary rule, which stays in its cell
                added = [table("moves", rule.premises[slot], before, state) for slot, before in item_states.items()]
            else:
                # These spans get no item from this rule, so none of them may be required.
                runs = [
                    (first[0], last[1])
                    for (first, _), (last, _) in combinations(pieces, 2)
                    if (first[0], last[1]) != head.positions
                ]
                runs += [span for span, atom in pieces if len(pieces) > 1 and not (atom and atom.relation in versions)]
                added += [Atom(kind, (state, *head.positions)), *(Atom(loose, run) for run in runs)]
            added.append(table("admits", head, state))
            head = _extended(head, versions[head.relation], state)
        rules.append(evolve(rule, head=head, premises=(*premises, *added)))
    inputs = [relation for three in tables.values() for relation in (three.admits, three.moves, three.accepts)]
    derived = _derived(program, versions, [*inputs, kind, loose, covers, is_empty], rules)
    return ByCells(derived, tables, kind, loose, covers, is_empty, frozenset(tokens))
