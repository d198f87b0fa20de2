"""Systems made from systems: a coarser one, and one that also has outside values."""

from collections.abc import Mapping
from functools import lru_cache

from attrs import evolve, frozen

from deductive.logic.checks import checked
from deductive.logic.rules import Atom, Relation, Rule
from deductive.logic.sorts import Number, Sort
from deductive.logic.system import Program
from deductive.logic.terms import Argument, Constant


@frozen(eq=False)
class Coarsening:
    """Attributes:
    dropped: the sorts whose fields are gone.
    relations: what each relation has become.
    """

    program: Program
    dropped: frozenset[Sort]
    relations: Mapping[Relation, Relation]


@lru_cache(maxsize=64)
def coarsened(program: Program, merged: frozenset[Sort], dropped: frozenset[Sort]) -> Coarsening:
    """Rules that prove all that these do, when labels of the `merged` sorts are replaced by their classes.

    Numbers and nested terms are dropped too. Raises `RuleError` if a position is then left undetermined.
    """
    dropped |= {Number, *(sort for each in program.constructors for sort in (each.result, *each.parts))}
    relations = {}
    for relation in program.relations:
        fields = {n: sort for n, sort in zip(relation.field_names, relation.sorts, strict=True) if sort not in dropped}
        relations[relation] = evolve(relation, field_names=(*fields,), sorts=(*fields.values(),))

    def coarse(atom: Atom) -> Atom:
        pairs = zip(atom.relation.sorts, atom.arguments, strict=True)
        return Atom(
            relations[atom.relation], tuple(_class_of(a, sort in merged) for sort, a in pairs if sort not in dropped)
        )

    rules = []
    for rule in (rule for rule in program.rules if rule.head.relation not in program.unweighted):
        own = Rule(coarse(rule.head), tuple(map(coarse, rule.premises)), (), rule.weight)
        exact = {name for name, sort in own.sorts.items() if sort not in merged}
        conditions = tuple(evolve(c, definitions=()) for c in rule.conditions if set(c.names) <= exact)
        rules.append(checked(evolve(own, conditions=conditions)))
    kept = tuple(own for relation, own in relations.items() if relation not in program.unweighted)
    return Coarsening(
        Program(f"{program.name}'s projection", kept, tuple(rules), relations[program.goal], None), dropped, relations
    )


@frozen
class ClassOf:
    """Stands in a coarse rule for the class of a label that the rule names."""

    label: object


def _class_of(argument: Argument, is_merged: bool) -> Argument:
    return Constant(ClassOf(argument.value)) if is_merged and isinstance(argument, Constant) else argument


@lru_cache(maxsize=64)
def with_outside(program: Program) -> tuple[Program, Mapping[Relation, Relation]]:
    """Adds, for each type of item that the goal needs, one whose values are the rest of the proofs through it.

    That is the derivative of the goal's value, so the product must be commutative. Types that are the same for
    every problem get none.
    """
    needed = program.sources(program.goal) - program.static - {program.goal}
    outside = {
        relation: Relation(f"{relation.name}.outside", relation.field_names, relation.sorts)
        for relation in program.relations
        if relation in needed and not relation.is_input
    }
    rules = list(program.rules)
    for rule in program.rules:
        head = rule.head
        above = (Atom(outside[head.relation], head.arguments),) if head.relation in outside else ()
        for place, premise in enumerate(rule.premises if above or head.relation is program.goal else ()):
            if premise.relation in outside:
                others = (*above, *rule.premises[:place], *rule.premises[place + 1 :])
                own = Atom(outside[premise.relation], premise.arguments)
                rules.append(Rule(own, others, rule.conditions, rule.weight, (premise,)))
    return evolve(program, relations=(*program.relations, *outside.values()), rules=tuple(rules)), outside
