"""Small random deduction systems, and random inputs for them."""

import itertools

from deductive import Constructor, Number, Position, Positions, Symbol, System, computed, variables
from deductive.errors import RuleError

Other = Positions("Other")
pair = Constructor("pair", Symbol, Symbol, result=Symbol)
halved = computed(lambda a, b: (a + b) // 2)
VARIABLES = {
    Symbol: variables("A B C"),
    Position: variables("i j k"),
    Other: variables("u v"),
    Number: variables("x y"),
}


def random_system(rng, plain):
    """Unless `plain`, it has nested terms, numbers and a computed field. It derives finitely many items."""
    system = System("random")

    def sorts(least, most):
        found = [Symbol] * rng.choice([0, 1, 1, 2]) + [Number] * (not plain and rng.random() < 0.3)
        found += rng.choices([Position, Other], [3, 1], k=rng.randint(least, most))
        return rng.sample(found, len(found))

    inputs = [system.input(f"given{k}", *sorts(1, 2)) for k in range(2)] + [system.input("table", Symbol, Symbol)]
    items = [system.item(f"item{k}", *sorts(rng.choice([0, 1, 1, 2]), 2)) for k in range(rng.randint(1, 3))]

    def argument(sort, may_nest):
        first, second = rng.choices(VARIABLES[sort], k=2)
        if sort == Symbol:
            return rng.choices([first, "x", pair(first, second)], [8, 1, 2 * (may_nest and not plain)])[0]
        if sort == Number:
            return rng.choices([first, 1 - first, VARIABLES[Position][0]], [4, 1, 1])[0]
        forms = [first, first + 1, first - 1, rng.randint(0, 1), 2 * first, first + second, halved(first, second)]
        return rng.choices(forms, [36, 5, 3, 3, 1, 2, 3 * (not plain)])[0]

    def atom(relation, may_nest=True):
        return relation[tuple(argument(sort, may_nest) for sort in relation.sorts)]

    def add_rule(head, pool):
        for _ in range(1000):
            premises = [rng.choice(pool), *rng.choices(pool + inputs, k=rng.choice([0, 1, 1, 2]))]
            body = 0.3 * atom(premises[0])
            for relation in premises[1:]:
                body *= atom(relation)
            if rng.random() < 0.3:
                (a, b), labels = rng.sample(VARIABLES[Position], 2), VARIABLES[Symbol]
                body *= rng.choice([a < b, a <= b + 1, a != b, a == b + 1, a > 1, labels[0] != labels[1]])
            # Terms are built from inputs alone, or they would grow without end.
            conclusion = atom(head, may_nest=all(relation.is_input for relation in premises))
            try:
                head.declare(conclusion, conclusion.__iadd__(body))
                return
            except RuleError:
                continue

    for number, head in enumerate(items):
        add_rule(head, inputs + items[:number])
        for _ in range(rng.randint(0, 2)):
            add_rule(head, items)
    add_rule(system.goal.relation, items[-1:])
    if items[-1].position_fields:
        names = (f"field{k}" for k in range(len(items[-1].sorts)))
        system.cell(items[-1][variables(" ".join(names))])
    return system


def random_inputs(rng, system, sizes, plain):
    """With sizes, the inputs that have positions; without, the others."""

    def values(sort):
        labels = ["x", "y"] if plain else ["x", "y", pair("x", "y")]
        return labels if sort == Symbol else range(-1, 2) if sort == Number else range(sizes[sort] + 1)

    return {
        relation.name: {
            fields: rng.uniform(0.05, 0.3)
            for fields in itertools.product(*map(values, relation.sorts))
            if rng.random() < 0.6
        }
        for relation in system.relations.values()
        if relation.is_input and relation.is_fixed != bool(sizes)
    }
