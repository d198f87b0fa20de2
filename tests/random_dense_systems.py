"""Random deduction systems that have an order, so that the dense back end can run them; and their inputs.

Most of the time of compiling a kernel goes into the library that it calls, so several systems share one: each is a
*part* with relations of its own, and a problem has facts for just one part.
"""

import itertools
import random

from deductive import Position, Positions, Solver, Symbol, System, variables
from deductive.engine.dense.tables import is_open
from deductive.engine.plan.plan import make_plan
from deductive.engine.plan.schedule import NoOrder
from deductive.errors import DivergenceError, RuleError

Target = Positions("Target")
LABELS = ("x", "y", "z")
A, B, C, D, W = variables("A B C D W")
i, j, k, m, n, u, v = variables("i j k m n u v")
POSITION_SORTS = {
    "chain": (Position,),
    "backward chain": (Position,),
    "span": (Position, Position),
    "alignment": (Position, Target),
    "span and target": (Position, Position, Target),
}
# The largest position of each sort. Equal sizes share a batch; the longest rows take more than one vector.
SIZES = [(0, 0), (1, 2), (4, 2), (4, 2), (4, 2), (5, 1)]
LONG_SIZES = {"chain": (19, 0), "backward chain": (19, 0), "span": (7, 0), "alignment": (10, 9)}


def recursive_forms(shape, rng):
    """The positions of a rule's head, of its premises that are items, and of those that are inputs."""
    gap = rng.choice([1, 1, 2])
    forms = {
        "chain": [
            ((i + gap,), [(i,)], [(i,)]),
            ((i,), [(i - gap,)], [(i,), (i - 1,)]),
            ((j,), [(i,)], [(i, j)]),
            ((i + 2,), [(i,), (i + 1,)], []),
            ((k,), [(i,)], [(i, j), (j, k)]),
            ((i + j + 1,), [(i,), (j,)], []),
        ],
        "backward chain": [
            ((i,), [(i + gap,)], [(i,)]),
            ((i,), [(j,)], [(i, j)]),
            ((i - 1,), [(i,)], []),
            ((i,), [(i + 1,), (i + 2,)], []),
        ],
        "span": [
            ((i, k), [(i, j), (j, k)], []),
            ((i, k), [(i, j), (j, k)], [rng.choice([(i,), (j,), (i, k)])]),
            ((i, k), [(i, j), (j + 1, k)], [(j,)]),
            ((i, m), [(i, j), (j, k), (k, m)], []),
            ((i, m), [(i, j), (k, m)], [(j, k)]),
            ((i, j + gap), [(i, j)], [(j,)]),
            ((i - 1, j + 1), [(i, j)], [(i - 1,), (j,)]),
            ((i, k), [(j, k)], [(i, j)]),
        ],
        "alignment": [
            ((i + gap, u), [(i, u)], [(i,)]),
            ((i, u + gap), [(i, u)], [(u,)]),
            ((i + 1, u + 1), [(i, u)], [(i,), (u,)]),
            ((i, u), [(i - gap, u - 1)], [(i, u)]),
            ((j, u), [(i, u)], [(i, j)]),
            ((i + 1, v), [(i, u)], [(u, v)]),
        ],
        "span and target": [
            ((i, k, u), [(i, j, u), (j, k, u)], []),
            ((i, k, u), [(i, j, u), (j, k, v)], [(u, v)]),
            ((i, j + 1, u), [(i, j, u)], [(j, u)]),
            ((i, j + 1, u + 1), [(i, j, u)], [(j,), (u,)]),
        ],
    }
    return forms[shape]


# The positions of a head and of its inputs, in the rules that need no item.
BASE_FORMS = {
    "chain": [((0,), []), ((i,), [(i,)]), ((j,), [(0, j)])],
    "backward chain": [((i,), [(i,)]), ((j,), [(i, j)])],
    "span": [((i, j), [(i, j)]), ((i, i + 1), [(i,)]), ((i - 1, i), [(i,)])],
    "alignment": [((0, 0), []), ((i, u), [(i, u)]), ((0, u), [(u,)])],
    "span and target": [((i, i + 1, u), [(i, u)]), ((i, j, u), [(i, j), (u,)])],
}
CELL_POSITIONS = {
    "chain": (i,),
    "backward chain": (i,),
    "span": (i, j),
    "alignment": (i, u),
    "span and target": (i, j, u),
}
GOAL_POSITIONS = {
    "chain": [(n,), (n - 1,)],
    "backward chain": [(0,), (1,)],
    "span": [(0, n), (i, n)],
    "alignment": [(n, v), (n, u)],
    "span and target": [(0, n, u), (0, n, v)],
}


def names_in(position):
    return set() if isinstance(position, int) else {name for name in "ijkmnuv" if name in str(position)}


class Part:
    """The random rules of one seed, added to a system, and their random inputs.

    With `has_cell`, its first type of item is the system's cell, with an estimate and an exempt label.
    """

    def __init__(self, system, shape, seed, has_cell=False):
        self.system, self.shape, self.seed = system, shape, seed
        self._rng = rng = random.Random(seed)
        self.inputs, self.items, self._statics = [], [], []
        for number in range(rng.choice([1, 1, 2])):
            label_count = rng.choice([1, 1, 2] if has_cell else [0, 1, 1, 2])
            sorts = [*POSITION_SORTS[shape]]
            for _ in range(label_count):
                sorts.insert(rng.randint(0, len(sorts)), Symbol)
            self.items.append(system.item(f"item{number}_{seed}", *sorts))
        if rng.random() < 0.3:
            self._add_item_without_positions()
        head, inputs = rng.choice(BASE_FORMS[shape])
        self._add_rule(self.items[0], head, [], inputs)
        for relation in [*self.items[1:], self.items[0], *rng.sample(self.items, rng.choice([0, 0, 1]))]:
            head, premises, inputs = rng.choice(recursive_forms(shape, rng))
            self._add_rule(relation, head, [(rng.choice(self.items), own) for own in premises], inputs)
        if rng.random() < 0.5:
            self._add_cycle_within_a_cell()
        self.end = system.input(f"end_{seed}", Position, Target)
        last = self._atom(self.items[-1], rng.choice(GOAL_POSITIONS[shape]), [A, B])
        system.goal += last * self.end[n, v]
        self._estimate_inputs = []
        if has_cell:
            self._add_cell()

    def _input(self, *sorts):
        relation = self.system.input(f"given{len(self.inputs)}_{self.seed}", *sorts)
        self.inputs.append(relation)
        return relation

    def _table(self, *labels):
        return self._input(*[Symbol] * len(labels))[labels]

    def _atom(self, relation, positions, labels):
        positions, labels = iter(positions), iter(labels)
        return relation[tuple(next(labels if sort == Symbol else positions) for sort in relation.sorts)]

    def _add_item_without_positions(self):
        """It is recursive and not linear, like the weight of an empty phrase."""
        static = self.system.item(f"static_{self.seed}", Symbol)
        static[A] += 0.5 * self._table(A)
        static[A] += 0.1 * static[B] * static[A] * self._table(A, B)
        self._statics.append(static)

    def _add_rule(self, relation, head, premises, inputs):
        rng, body, used = self._rng, self._rng.choice([1, 0.5, 1.5]), []
        for premise, positions in premises:
            labels = rng.choices([A, B, C, "x"], [4, 4, 2, 1], k=len(premise.label_fields))
            body *= self._atom(premise, positions, labels)
            used += labels
        for positions in inputs:
            sorts = [Target if names_in(position) & {"u", "v"} else Position for position in positions]
            if rng.random() < 0.3:
                body *= self._input(*sorts)[positions]
                continue
            label = rng.choice([A, B, C, W])
            body *= self._input(Symbol, *sorts)[(label, *positions)]
            used.append(label)
        bound = list({str(label): label for label in used if not isinstance(label, str)}.values())
        if rng.random() < 0.7 or not bound:
            body *= self._table(D, *rng.sample(bound, min(len(bound), rng.choice([1, 2, 3]))))
            choices = [D, D, D, *bound]
        else:
            choices = [*bound, *bound, "y"]
        if self._statics and rng.random() < 0.5:
            body *= self._statics[0][rng.choice([*bound, "x"])]
        if rng.random() < 0.4:
            written = [*(own for _, own in premises), *inputs]
            names = sorted({name for positions in written for own in positions for name in names_in(own)})
            for condition in self._conditions(names, bound):
                body *= condition
        conclusion = self._atom(relation, head, rng.choices(choices, k=2))
        relation.declare(conclusion, conclusion.__iadd__(body))

    def _conditions(self, names, labels):
        """At most one side condition."""
        rng, options = self._rng, []
        positions = variables(" ".join(names)) if names else ()
        for first in positions:
            options += [first > 0, first != 2, first <= 3]
        for first, second in itertools.combinations(positions, 2):
            if (str(first) in "uv") == (str(second) in "uv"):
                options += [second <= first + 2, second != first + 2, second > first + 1, second == first + 1]
        for first, second in itertools.permutations(labels, 2):
            options += [first != second, first != "z"]
        return rng.sample(options, min(1, len(options)))

    def _add_cycle_within_a_cell(self):
        positions = CELL_POSITIONS[self.shape]
        cycle = self._rng.sample(self.items, self._rng.randint(1, len(self.items)))
        for relation, source in zip(cycle, cycle[1:] + cycle[:1], strict=True):
            head = self._atom(relation, positions, [A, D])
            body = 0.1 * self._atom(source, positions, [B, C]) * self._table(A, B)
            if len(relation.label_fields) == 2:
                body *= self._table(D)
            relation.declare(head, head.__iadd__(body))

    def _add_cell(self):
        rng, positions, first = self._rng, CELL_POSITIONS[self.shape], len(self.inputs)
        self.word = self._input(Symbol, Position)
        estimate = self._table(A) * self._table(A, C) * self._table(C, W) * self.word[W, i + rng.choice([-1, 0, 1])]
        if self.shape == "span":
            estimate *= self._table(D, A) * self.word[D, j]
        self._estimate_inputs = self.inputs[first:]
        self.exempt = self.system.input(f"exempt_{self.seed}", Symbol)
        self.system.cell(self._atom(self.items[0], positions, [A, B]), estimate=estimate, exempt=self.exempt[A])

    def _facts(self, relation, sizes, rng):
        """Positions of one sort ascend, as the planner assumes of tokens. No two weights are tied."""
        facts = {}
        for fields in itertools.product(*(LABELS if s == Symbol else range(sizes[s] + 1) for s in relation.sorts)):
            positions, sorts = [fields[place] for place in relation.position_fields], relation.position_sorts
            if len(sorts) == 2 and sorts[0] == sorts[1] and not 0 < positions[1] - positions[0] <= 3:
                continue
            if rng.random() < 0.7 or (relation.is_fixed and relation in self._estimate_inputs):
                facts[fields] = rng.uniform(0.1, 1.2)
        return facts

    def fixed_inputs(self):
        rng = random.Random(self.seed)
        return {relation.name: self._facts(relation, {}, rng) for relation in self.inputs if relation.is_fixed}

    def problems(self):
        """With no facts for the system's other parts."""
        rng, problems = random.Random(self.seed), []
        empty = {name: {} for name, own in self.system.relations.items() if own.is_input and not own.is_fixed}
        for largest in [*SIZES, LONG_SIZES.get(self.shape, (3, 3))]:
            sizes = dict(zip((Position, Target), largest, strict=True))
            facts = {own.name: self._facts(own, sizes, rng) for own in self.inputs if not own.is_fixed}
            problems.append(empty | facts | {self.end.name: {largest: 1.0}})
        return problems


def is_useful(shape, seed, has_cell, batched):
    """Whether the part has an order, converges and proves its goal; and, if asked, can be pruned and batched."""
    system = System("trial")
    try:
        part = Part(system, shape, seed, has_cell)
        plan = make_plan(system.freeze())
        if batched and any(map(is_open, plan.axioms)):
            return False
        fixed = part.fixed_inputs()
        if has_cell and Solver(system, fixed, strategy="topk:1").backend != "dense":
            return False
        strategy = "topk:1" if has_cell else "exhaustive"
        solver = Solver(system, fixed, semiring="inside", strategy=strategy, backend="interpreter")
        charts = [solver.run(**problem) for problem in part.problems()[2:4]]
    except (RuleError, NoOrder, DivergenceError):
        return False
    return all(chart.proved for chart in charts) and (not has_cell or any(chart.pruned for chart in charts))


def random_dense_system(seed, part_count, has_cell=False, batched=True):
    """A system, its fixed inputs and its parts, which take the shapes in turn."""
    system, parts, shapes = System(f"random{seed}"), [], list(POSITION_SORTS)
    part_seeds = itertools.count(seed * 100_000)
    for number in range(part_count):
        shape = shapes[(seed + number) % len(shapes)]
        part_seed = next(own for own in part_seeds if is_useful(shape, own, has_cell, batched))
        parts.append(Part(system, shape, part_seed, has_cell))
    return system, {name: facts for part in parts for name, facts in part.fixed_inputs().items()}, parts
