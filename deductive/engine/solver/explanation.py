"""`explain`: a system's time and space complexity, and how the engine would run it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

from deductive.engine.agenda.source import search_source
from deductive.engine.dense.evaluation import arithmetic_for
from deductive.engine.dense.source import kernel_source
from deductive.engine.plan.inequalities import solve_for
from deductive.engine.plan.joins import Joins, plan_joins
from deductive.engine.plan.plan import Plan, make_plan
from deductive.engine.solver.choice import choose_backend
from deductive.logic import Position, Relation, Rule, System
from deductive.logic.checks import position_equations
from deductive.logic.linear import Linear
from deductive.logic.sorts import Positions, Sort
from deductive.logic.system import as_inference
from deductive.semirings import Semiring, as_semiring
from deductive.strategies import Strategy, as_strategy

# A product of the sizes of sorts, as the exponent of each.
Cost = Counter[Sort]
_POWERS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


@frozen
class Costs:
    """Upper bounds on time and space, such as `O(n³·Symbol² + n²·Symbol³)`.

    n is the length of the input, and a sort's name stands for how many values it has.
    """

    time: str
    space: str


@frozen(repr=False)
class Explanation:
    """What `explain` found. Printing it shows everything but `source`.

    Attributes:
        name: the system's name.
        rules: each rule, with its time complexity as it is written.
        written: the costs if the rules are run just as they are written.
        planned: the costs of the engine's plan, which may split long rules.
        steps: the plan, as lines of text.
        backend: "dense", "agenda" or "interpreter".
        reason: why that back end is chosen.
        source: the Python source of the kernel, or None for the interpreter.
    """

    name: str
    rules: Sequence[tuple[Rule, str]]
    written: Costs
    planned: Costs
    steps: Sequence[str]
    backend: str
    reason: str
    source: str | None

    def __str__(self) -> str:
        sections = [self.name, *(as_inference(rule, time) for rule, time in self.rules)]
        costs = (("As written", self.written), ("As planned", self.planned))
        lines = [f"{how}: time {cost.time}, space {cost.space}" for how, cost in costs]
        legend = "n is the length of the input, and a sort's name is how many values it has. Sparse inputs cost less."
        sections += ["\n".join([*lines, legend]), f"Back end: {self.backend}, since {self.reason}."]
        if self.steps:
            sections.append("\n  ".join(["Plan:", *self.steps]))
        return "\n\n".join(sections)

    __repr__ = __str__


def explain(
    system: System, *, semiring: Semiring[Any] | str = "viterbi", strategy: Strategy | str = "exhaustive"
) -> Explanation:
    """Work out a system's complexity and the engine's plan for it. This needs no inputs, and compiles nothing.

    Args:
        system: the rules.
        semiring: a semiring or its name, as for `Solver`.
        strategy: a strategy or its spelling, as for `Solver`.

    Returns:
        An explanation, which is meant to be printed.

    Raises:
        RuleError: if the system is incomplete.
        OptionError: if the system, the semiring and the strategy do not go together.
    """
    whole, semiring, strategy = system.freeze(), as_semiring(semiring), as_strategy(strategy)
    program = whole.without_filters if strategy.prunes else whole
    backend, reason = choose_backend(program, semiring, strategy)
    written = planned = _costs(map(_rule_cost, whole.rules), whole.relations)
    steps: list[str] = []
    source = None
    if backend == "dense":
        plan = make_plan(program)
        planned = _costs(_dense_costs(plan), (r for store in plan.stores for r in store.relations))
        steps, source = list(_dense_steps(plan)), kernel_source(plan, arithmetic_for(semiring), strategy.prunes)
    elif backend == "agenda":
        joins = plan_joins(program, strategy.allows_folding and semiring.commutative, False)
        rules = [clause.rule for clause in joins.clauses]
        planned = _costs(map(_rule_cost, rules), (rule.head.relation for rule in rules))
        steps, source = list(_agenda_steps(joins)), search_source(joins).text
    rule_costs = [(rule, _shown([_rule_cost(rule)])) for rule in whole.rules]
    return Explanation(whole.name, rule_costs, written, planned, steps, backend, reason, source)


def _cost(sorts: Mapping[str, Sort], equations: Iterable[Linear] = ()) -> Cost:
    """The cost of a loop over these variables, less those that the equations determine."""
    solved, _ = solve_for(equations, list(sorts))
    return Counter(sort for name, sort in sorts.items() if name not in solved)


def _rule_cost(rule: Rule) -> Cost:
    """The cost of a rule as written. Nested terms and computed fields are free, as other variables fix them."""
    defined = {definition.name for definition in rule.definitions}
    return _cost({name: sort for name, sort in rule.sorts.items() if name not in defined}, position_equations(rule))


def _dense_costs(plan: Plan) -> Iterator[Cost]:
    """Yield the costs of the static rules, and two for each step of a dense plan.

    A step first sums over its inner positions, once for each combination of its operands' labels. Then it applies its
    fixed inputs to those sums, for each item of its head.
    """
    yield from (_rule_cost(rule) for rule in plan.program.rules if rule.head.relation in plan.program.static)
    for step in plan.steps:
        sorts = plan.program.rules[step.rule].sorts
        operands = [name for atom in step.atoms for name in atom.label_names]
        fixed = [] if step.cyclic else [name for _, atom in step.fixed for name in atom.label_names]
        yield _cost(step.position_sorts | {name: sorts[name] for name in operands}, step.equations)
        yield _cost({name: sorts[name] for name in (*step.head.names, *operands, *fixed)})


def _costs(times: Iterable[Cost], relations: Iterable[Relation]) -> Costs:
    return Costs(_shown(times), _shown(Counter(relation.sorts) for relation in relations if not relation.is_input))


def _shown(costs: Iterable[Cost]) -> str:
    """Write a sum of costs in O notation, leaving out each term that another dominates."""

    def positions(cost: Cost) -> int:
        return sum(power for sort, power in cost.items() if isinstance(sort, Positions))

    def text(cost: Cost) -> str:
        factors = sorted(cost.items(), key=lambda pair: (not isinstance(pair[0], Positions), pair[0].name))
        names = (("n" if sort == Position else sort.name, power) for sort, power in factors)
        return "·".join(name + (str(power).translate(_POWERS) if power > 1 else "") for name, power in names) or "1"

    every = list(costs)
    largest = sorted((cost for cost in every if not any(cost < other for other in every)), key=positions, reverse=True)
    return f"O({' + '.join(dict.fromkeys(map(text, largest)))})"


def _dense_steps(plan: Plan) -> Iterator[str]:
    """Describe a dense plan, line by line."""
    if fixed := [r.name for r in plan.program.relations if r in plan.program.static and not r.is_input]:
        yield f"{', '.join(fixed)}: solved once, before any problem"
    if skipped := [relation.name for relation in plan.program.relations if relation in plan.program.unweighted]:
        yield f"{', '.join(skipped)}: skipped, as vectors gain nothing from such a filter"
    for store in (store for stage in plan.stages for store in stage):
        relation = store.relations[0]
        fields = {f"p{k}": Linear.of(relation.field_names[field]) for k, field in enumerate(relation.position_fields)}
        order = f", by {store.layout.slab[0].substitute(fields)}" if store.is_recursive else ""
        yield f"{', '.join(stored.name for stored in store.relations)}{order}:"
        for step, nest in zip(plan.steps, plan.nests, strict=True):
            if step.head.relation in store.relations:
                if step.cyclic:
                    how = "in the cell's closure"
                elif nest.vectorized:
                    how = "on vectors"
                else:
                    how = "item by item"
                yield f"  {step}   ({how})"


def _agenda_steps(joins: Joins) -> Iterator[str]:
    """Describe each of an agenda's rules, and the lookups that a newly popped premise sets off."""
    for number, clause in enumerate(joins.clauses):
        yield str(clause.rule)
        for join in (join for join in joins.joins if join.clause == number):
            start = "once" if join.place is None else f"a new {clause.rule.atoms[1 + join.place]}"
            lookups = (f"{lookup.atom} by {', '.join(map(str, lookup.key)) or 'nothing'}" for lookup in join.lookups)
            yield f"  {', then '.join([start, *lookups])}"
