"""Rewrites rules as steps, the units that a kernel runs.

A step's labels are joined once, into a table, and its positions become loops. A rule with many premises is *folded*
where that is cheaper: some premises are joined first into a temporary item, which the rest of the rule then uses.
"""

from collections.abc import Iterator
from itertools import combinations, product

from attrs import evolve, frozen

from deductive.logic.checks import position_equations
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom, Relation, Rule
from deductive.logic.sorts import Numeric, Positions, Sort
from deductive.logic.system import Program
from deductive.logic.terms import Condition

# Join orders are compared at a typical sentence length.
TYPICAL_LENGTH = 30
# A premise's slot is its place in the rule as written. A temporary has none.
NO_SLOT = -1


@frozen(eq=False)
class Axiom:
    """One use of a problem's input, joined beforehand to the fixed inputs that alone share its labels.

    `lexical[A, w] * word[w, i, j]` becomes an axiom over `A, i, j`, so the chart has no row for each word.

    Attributes:
        relation: the new relation, which steps use in place of the input.
        source: the input's atom.
        tables: the fixed inputs that are joined to it.
        label_names: the label variables that the rest of the rule needs. They are the relation's first fields.
        domain: a fixed input of the rule that has all those variables, if any. It lists every label that matters.
        slots: the places of the source and of the tables in their rule.
    """

    relation: Relation
    source: Atom
    tables: tuple[Atom, ...]
    label_names: tuple[str, ...]
    domain: Atom | None
    slots: tuple[int, ...]


@frozen(eq=False)
class Step:
    """A rule, or a piece of a folded one, in the form `head += weight * fixed premises * operands`.

    Attributes:
        rule: the number of the rule that it comes from.
        operands: the premises that differ from problem to problem, each with its place in that rule.
        fixed: the premises that are the same for all problems, each with its place.
        guards: for a temporary, the rule's other fixed premises that share its labels. They add no weight, and only
            rule out labels that the rest of the rule could not use.
        label_conditions: side conditions on labels.
        constraints: side conditions on positions, as expressions that are at least zero.
        equations: side conditions on positions, as expressions that are zero.
        cyclic: whether it is part of a cycle within a cell, as a unary rule is. A closure applies such steps.
        filter: an item with the head's fields, from an earlier stage, without which the head is not needed.
        selector: an input of tokens, joined to no table, whose label is summed over and only picks the row of one
            other operand.
    """

    rule: int
    head: Atom
    operands: tuple[tuple[int, Atom], ...]
    fixed: tuple[tuple[int, Atom], ...]
    guards: tuple[Atom, ...]
    label_conditions: tuple[Condition, ...]
    constraints: tuple[Linear, ...]
    equations: tuple[Linear, ...]
    weight: float
    cyclic: bool
    filter: Atom | None = None
    selector: Atom | None = None

    @property
    def atoms(self) -> list[Atom]:
        """The operands, without their places."""
        return [atom for _, atom in self.operands]

    @property
    def summed(self) -> list[int]:
        """The indexes of the operands that have a label variable which the head lacks."""
        return [k for k, atom in enumerate(self.atoms) if not set(atom.label_names) <= set(self.head.label_names)]

    @property
    def needed(self) -> list[Atom]:
        """The atoms that must be proved before the step runs: its operands and its filter."""
        return self.atoms + ([self.filter] if self.filter else [])

    @property
    def position_sorts(self) -> dict[str, Sort]:
        """The sort of each position variable."""
        return {
            name: atom.relation.sorts[field]
            for atom in (self.head, *self.atoms)
            for field in atom.relation.position_fields
            for name in atom.arguments[field].names
        }

    def __str__(self) -> str:
        premises = [str(atom) for _, atom in (*self.fixed, *self.operands)]
        return f"{self.head} += {' * '.join(premises) or self.weight}"


def lower(program: Program, fold: bool) -> tuple[list[Step], list[Axiom]]:
    """The steps and axioms of a program. Rules for items that are static or serve only as filters have none."""
    steps: list[Step] = []
    axioms: list[Axiom] = []
    for number, written in enumerate(program.rules):
        if written.head.relation in program.static | program.unweighted:
            continue
        for rule in _without_position_inequality(written):
            step = _with_axioms(_as_step(number, rule, program), rule.sorts, axioms)
            pieces = _folded(step, rule.sorts, len(steps)) if fold else [step]
            steps += [_with_selector(piece, axioms) for piece in pieces]
    return steps, axioms


def folded(program: Program, number: int) -> list[Step]:
    """Folds the rule that has this number into steps, without turning its inputs into axioms."""
    rules = _without_position_inequality(program.rules[number])
    return [step for rule in rules for step in _folded(_as_step(number, rule, program), rule.sorts, number)]


def _folded(step: Step, sorts: dict[str, Sort], serial: int) -> list[Step]:
    """Folds a step for as long as that is cheaper. The temporaries come first, and are numbered from `serial`."""
    temporaries: list[Step] = []
    while subset := _best_fold(step):
        temporary, step = _fold(step, subset, f"{step.head.relation.name}.part{serial + len(temporaries)}", sorts)
        temporaries.append(temporary)
    return [*temporaries, step]


def _without_position_inequality(rule: Rule) -> Iterator[Rule]:
    """Splits a rule with `i != j` into one with `i < j` and one with `i > j`, since only those can bound a loop."""
    sorts = rule.sorts
    choices = [
        (evolve(condition, comparison="<"), evolve(condition, comparison=">"))
        if condition.comparison == "!=" and isinstance(sorts[condition.names[0]], Positions)
        else (condition,)
        for condition in rule.conditions
    ]
    return (evolve(rule, conditions=conditions) for conditions in product(*choices))


def _as_step(number: int, rule: Rule, program: Program) -> Step:
    sorts = rule.sorts
    on_labels, constraints = [], []
    for condition in rule.conditions:
        left, comparison, right = condition.left, condition.comparison, condition.right
        if not isinstance(sorts[condition.names[0]], Numeric):
            on_labels.append(condition)
        elif comparison != "==":
            assert isinstance(left, Linear) and isinstance(right, Linear)
            gap = right - left if "<" in comparison else left - right
            constraints.append(gap if "=" in comparison else gap - 1)
    return Step(
        rule=number,
        head=rule.head,
        operands=tuple((slot, atom) for slot, atom in enumerate(rule.premises) if atom.relation not in program.static),
        fixed=tuple((slot, atom) for slot, atom in enumerate(rule.premises) if atom.relation in program.static),
        guards=(),
        label_conditions=tuple(on_labels),
        constraints=tuple(constraints),
        equations=tuple(position_equations(rule)),
        weight=rule.weight,
        cyclic=number in program.cell_cycles,
        filter=next((atom for atom in rule.filters if _comes_first(atom, rule.head, program)), None),
    )


def _comes_first(needed: Atom, head: Atom, program: Program) -> bool:
    """Whether a filter has the head's fields and can be proved in an earlier stage.

    Any other filter is ignored, since waiting for it could leave the items with no order.
    """
    skipped = program.static | program.unweighted
    return (
        needed.arguments == head.arguments
        and needed.relation not in skipped
        and head.relation not in program.sources(needed.relation)
    )


def _with_axioms(step: Step, sorts: dict[str, Sort], axioms: list[Axiom]) -> Step:
    """Replaces each input among the step's operands by a new axiom, which is appended to `axioms`."""
    tables = [atom for _, atom in step.fixed if atom.relation.is_input]
    for operand in step.operands:
        slot, source = operand
        if not source.relation.is_input:
            continue
        others = [other for other in step.operands if other != operand]
        beyond = _names(step.head, *(atom for _, atom in others), *step.label_conditions)
        fused = [
            (place, atom)
            for place, atom in step.fixed
            if atom.relation.is_input and set(atom.names) & set(source.names) - beyond
        ]
        fixed = tuple(premise for premise in step.fixed if premise not in fused)
        beyond |= _names(*(atom for _, atom in fixed))
        joined = dict.fromkeys(name for atom in (source, *(a for _, a in fused)) for name in atom.label_names)
        kept = tuple(name for name in joined if name in beyond)
        name = "_".join(atom.relation.name for atom in (*(a for _, a in fused), source))
        relation = _relation(
            f"{name}.use{len(axioms)}", tuple(sorts[name] for name in kept) + source.relation.position_sorts
        )
        domain = next((atom for atom in tables if set(kept) <= set(atom.names)), None)
        axioms.append(Axiom(relation, source, tuple(atom for _, atom in fused), kept, domain, (slot, *dict(fused))))
        use = (slot, Atom(relation, (*map(Linear.of, kept), *source.positions)))
        step = evolve(step, fixed=fixed, operands=tuple(use if o == operand else o for o in step.operands))
    return step


def _with_selector(step: Step, axioms: list[Axiom]) -> Step:
    """Sets the step's `selector`, if one of its operands can serve as one."""
    summed, kept = [step.atoms[k] for k in step.summed], set(step.head.label_names)
    bare = {axiom.relation for axiom in axioms if not axiom.tables and len(axiom.source.arguments) == 2}
    if len(summed) == 2 and _names(*(atom for _, atom in step.fixed)) <= kept:
        for atom, other in (summed, summed[::-1]):
            if (
                atom.relation in bare
                and len(atom.positions) == 1
                and set(other.label_names) - kept == set(atom.label_names)
            ):
                return evolve(step, selector=atom)
    return step


def _best_fold(step: Step) -> tuple[int, ...] | None:
    """The operands to join first, if that takes fewer multiplications than joining all at once."""
    count = len(step.operands)
    every = set(step.position_sorts)
    best, least = None, count * TYPICAL_LENGTH ** len(every)
    for size in range(2, min(count, 5)):
        for subset in combinations(range(count), size):
            inside, shared = _split_positions(step, subset)
            outside = every - inside | shared
            cost = size * TYPICAL_LENGTH ** len(inside) + (count - size + 1) * TYPICAL_LENGTH ** len(outside)
            if cost < least:
                best, least = subset, cost
    return best


def _split_positions(step: Step, subset: tuple[int, ...]) -> tuple[set[str], set[str]]:
    """The position variables of these operands, and those of them that the rest of the step needs."""
    inside = {name for k in subset for name in step.atoms[k].position_names}
    straddling = [c for c in (*step.constraints, *step.equations) if not set(c.names) <= inside]
    rest = (atom for k, atom in enumerate(step.atoms) if k not in subset)
    return inside, inside & _names(step.head, *rest, *straddling)


def _fold(step: Step, subset: tuple[int, ...], name: str, sorts: dict[str, Sort]) -> tuple[Step, Step]:
    """Splits a step in two: one that joins these operands into a temporary called `name`, and one that uses it."""
    inner = tuple(step.operands[k] for k in subset)
    outer = [operand for k, operand in enumerate(step.operands) if k not in subset]
    inside, shared = _split_positions(step, subset)
    labels = dict.fromkeys(name for _, atom in inner for name in atom.label_names)
    moved = tuple(p for p in step.fixed if p[1].relation.is_input and set(p[1].names) <= set(labels))
    fixed = tuple(premise for premise in step.fixed if premise not in moved)
    beyond = _names(step.head, *(atom for _, atom in (*outer, *fixed)), *step.label_conditions)
    positions = dict.fromkeys(name for _, atom in inner for name in atom.position_names)
    fields = [name for name in labels if name in beyond] + [name for name in positions if name in shared]
    part = Atom(_relation(name, tuple(sorts[field] for field in fields)), tuple(map(Linear.of, fields)))
    temporary = Step(
        rule=step.rule,
        head=part,
        operands=inner,
        fixed=moved,
        guards=tuple(atom for _, atom in fixed if set(atom.names) & set(labels)),
        label_conditions=(),
        constraints=tuple(c for c in step.constraints if set(c.names) <= inside),
        equations=tuple(c for c in step.equations if set(c.names) <= inside),
        weight=1,
        cyclic=False,
    )
    return temporary, evolve(
        step,
        operands=((NO_SLOT, part), *outer),
        fixed=fixed,
        constraints=tuple(c for c in step.constraints if c not in temporary.constraints),
        equations=tuple(c for c in step.equations if c not in temporary.equations),
    )


def _names(*parts: Atom | Condition | Linear) -> set[str]:
    return {name for part in parts for name in part.names}


def _relation(name: str, sorts: tuple[Sort, ...]) -> Relation:
    return Relation(name, tuple(f"field{k + 1}" for k in range(len(sorts))), sorts)
