"""Transforms of a system: its projection onto classes of labels, and its extension with outside values."""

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
    """A coarse version of a system.

    Attributes:
        program: the coarse rules.
        dropped: the sorts whose fields are gone.
        relations: for each of the original relations, the coarse one.
    """

    program: Program
    dropped: frozenset[Sort]
    relations: Mapping[Relation, Relation]


@lru_cache(maxsize=64)
def coarsened(program: Program, merged: frozenset[Sort], dropped: frozenset[Sort]) -> Coarsening:
    """Project a system: labels of the `merged` sorts become classes, and fields of the `dropped` sorts go.

    Each proof in the original has a counterpart in the result. For that, filters are left out, as are conditions on
    what was merged or dropped. Numbers and nested terms are always dropped.

    Raises:
        RuleError: if no premise then determines some position.
    """
    dropped |= {Number, *(sort for maker in program.constructors for sort in (maker.result, *maker.parts))}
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
        coarse_rule = Rule(coarse(rule.head), tuple(map(coarse, rule.premises)), (), rule.weight)
        exact = {name for name, sort in coarse_rule.sorts.items() if sort not in merged}
        conditions = tuple(evolve(c, definitions=()) for c in rule.conditions if set(c.names) <= exact)
        rules.append(checked(evolve(coarse_rule, conditions=conditions)))
    kept = tuple(relations[relation] for relation in program.relations if relation not in program.unweighted)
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
    """Add rules that compute outside values. Return the new program, and each relation's outside relation.

    An item's outside value is the derivative of the goal's value by the item's, so `times` must be commutative. Only
    the types of item that the goal depends on get an outside relation, and of those not the static ones.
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
        if head.relation not in outside and head.relation is not program.goal:
            continue
        above = (Atom(outside[head.relation], head.arguments),) if head.relation in outside else ()
        for place, premise in enumerate(rule.premises):
            if premise.relation in outside:
                others = (*above, *rule.premises[:place], *rule.premises[place + 1 :])
                conclusion = Atom(outside[premise.relation], premise.arguments)
                rules.append(Rule(conclusion, others, rule.conditions, rule.weight, (premise,)))
    return evolve(program, relations=(*program.relations, *outside.values()), rules=tuple(rules)), outside
