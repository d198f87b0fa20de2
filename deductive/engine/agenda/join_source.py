"""Writes one join of an agenda kernel: the loops that find the other premises of a clause, given one of them."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from deductive._util.limits import LARGEST_NUMBER
from deductive.engine.inputs.problem import label_sorts
from deductive.engine.jit.writing import SourceWriter
from deductive.engine.plan.joins import IndexLookup, Join, Joins
from deductive.logic.checks import position_equations
from deductive.logic.functions import Computed, Constructor
from deductive.logic.linear import Linear
from deductive.logic.rules import Atom
from deductive.logic.sorts import Number, Positions, Sort
from deductive.logic.terms import Argument, Condition, Constant, Definition


def _numbered(listed: list[Any], value: object) -> int:
    """Returns the value's index in the list, to which it is appended if it is new."""
    if value not in listed:
        listed.append(value)
    return listed.index(value)


def hashed(values: Iterable[str]) -> str:
    """Returns the source of the hash code of these expressions."""
    code = "0"
    for value in values:
        code = f"mix({code}, {value})"
    return code


class ModuleWriter(SourceWriter):
    """Writes a kernel's module, and numbers the constants, functions and sizes that its joins read from memory."""

    def __init__(self, joins: Joins) -> None:
        super().__init__()
        self.joins, self.label_sorts = joins, label_sorts(joins.program)
        self.constants: list[Any] = []
        self.functions: list[Any] = []
        self.sizes: list[Any] = []

    def term_at(self, constructor: Constructor, label: str) -> str:
        """Returns the source of the place in `records` at which a label's constructor and parts are."""
        return f"term_at(m, {self.label_sorts.index(constructor.result)}, {label})"


class JoinWriter:
    """Writes one join as nested loops, one for each lookup. Each test is made as soon as its variables are known."""

    def __init__(self, module: ModuleWriter, join: Join, loops: ExitStack) -> None:
        self._module, self._join, self._loops, self._write = module, join, loops, module._write
        self._clause = module.joins.clauses[join.clause]
        rule = self._rule = self._clause.rule
        self._sorts = rule.sorts
        # The name in the source of each of the rule's variables that is bound so far.
        self._names: dict[str, str] = {}
        # The arguments yet to be matched, with the source of the value that each must have and the sort of that value.
        self._unmatched: list[tuple[Argument, str, Sort]] = [(e, "0", Number) for e in position_equations(rule)]
        self._definitions = {definition.name: definition for definition in rule.definitions}
        self._conditions = list(rule.conditions)
        # The name in the source of the node that fills each place of the clause.
        self._nodes: dict[int, str] = {}
        # The statement that abandons the current combination of premises.
        self._skip = "return"

    def write(self) -> None:
        self._write("records, values, key, drafts, stride = m.records, m.values, m.key, m.drafts, m.stride")
        if (place := self._join.place) is not None:
            self._nodes[place] = "item"
            self._write("at = item * stride + KEY")
            self._expect(self._rule.atoms[1 + place], "records", "at")
        self._bind_and_test()
        for lookup in self._join.lookups:
            self._look_up(lookup)
            self._bind_and_test()
        self._conclude()

    def _require(self, test: str) -> None:
        self._write(f"if not {test}:", f"    {self._skip}")

    def _expect(self, atom: Atom, array: str, at: str, fields: Sequence[int] | None = None) -> None:
        """Notes that the atom's arguments must match the integers after `array[at]`: all, or just these fields."""
        for place, field in enumerate(range(len(atom.arguments)) if fields is None else fields, 1):
            self._unmatched.append((atom.arguments[field], f"{array}[{at} + {place}]", atom.relation.sorts[field]))

    def _look_up(self, lookup: IndexLookup) -> None:
        """Opens a loop over the facts or items whose hash code fits the key. Their fields are yet to be matched."""
        atom, place, number = lookup.atom, lookup.place, self._module.joins.indexes.index(lookup.index)
        sorts = [
            nesting[-1][0].parts[nesting[-1][1]] if nesting else atom.relation.sorts[f]
            for f, nesting in lookup.index.paths
        ]
        code = hashed([*map(self._value, lookup.key, sorts)])
        node, at = f"node{place}", f"at{place}"
        self._nodes[place], self._skip = node, "continue"
        if atom.relation.is_fixed:
            kept = lookup.index.kept
            self._write(f"first{place}, end{place} = table_range(m, {number}, {code})")
            width = 1 + len(atom.arguments if kept is None else kept)
            self._loops.enter_context(self._module._block(f"for {at} in range(first{place}, end{place}, {width})"))
            self._write(f"{node} = m.table_rows[{at}]")
            self._expect(atom, "m.table_rows", at, kept)
            return
        self._write(f"code{place} = index_code({number}, {code})", f"entry{place} = first_entry(m, code{place})")
        self._loops.enter_context(self._module._block(f"while entry{place} != NONE"))
        self._write(f"{node}, entry{place} = read_entry(m, entry{place}, code{place})")
        # An item that fills two places triggers a join for each. Only that for the first place may use it twice.
        trigger = self._join.place
        again = trigger is not None and place < trigger and atom.relation is self._rule.atoms[1 + trigger].relation
        self._require(f"({node} != NONE and {node} != item)" if again else node)
        self._write(f"{at} = {node} * stride + KEY")
        self._expect(atom, "records", at)

    def _value(self, argument: Argument, sort: Sort) -> str:
        """Returns the source of an argument's value. A nested term is built only here, when its label is needed."""
        if isinstance(argument, Constant):
            return f"m.constants[{_numbered(self._module.constants, (sort, argument.value))}]"
        for name in argument.names:
            if name not in self._names:
                self._bind(name, self._build(self._definitions.pop(name)), Number)
        renamed = Linear(tuple((self._names[name], k) for name, k in argument.terms), argument.constant)
        return str(renamed)

    def _build(self, definition: Definition) -> str:
        """Writes a term's parts or a function's arguments into `key`, and returns the call that gives the result."""
        maker = definition.maker
        if isinstance(maker, Constructor):
            fields = self._key(self._module.joins.tags.index(maker), definition.arguments, maker.parts)
            self._write(*(f"key[{place}] = {field}" for place, field in enumerate(fields)))
            return "build_term(m)"
        numbers = [self._value(argument, Number) for argument in definition.arguments]
        self._write(*(f"key[{place}] = {number}" for place, number in enumerate(numbers, 1)))
        return f"compute(m, {_numbered(self._module.functions, (maker, len(numbers)))})"

    def _bind(self, name: str, value: str, sort: Sort) -> None:
        """Assigns a value to a variable. A position that comes from another sort is checked to be in range."""
        plain = name.isascii() and name.isidentifier()
        variable = self._names[name] = f"{name}_" if plain else f"variable{len(self._names)}"
        self._write(f"{variable} = {value}")
        if isinstance(self._sorts[name], Positions) and sort != self._sorts[name]:
            self._require_in_range(variable, self._sorts[name])

    def _require_in_range(self, value: str, sort: Sort) -> None:
        """Skips a position outside the input. `clipped` notes one beyond the end, which a growing chart may reach."""
        size = f"m.sizes[{_numbered(self._module.sizes, sort)}]"
        self._write(f"if not 0 <= {value} <= {size}:", f"    m.clipped |= {value} > 0", f"    {self._skip}")

    def _bind_and_test(self) -> None:
        """Binds all that can be bound, and tests all that can be tested."""
        while self._match_one() or self._open_one():
            for condition in list(self._conditions):
                if all(name in self._names for name in condition.names):
                    self._test(condition)

    def _test(self, condition: Condition) -> None:
        self._conditions.remove(condition)
        left, right = (self._value(side, self._sorts[condition.names[0]]) for side in (condition.left, condition.right))
        self._require(f"{left} {condition.comparison} {right}")

    def _match_one(self) -> bool:
        """Matches one argument that has at most one unbound variable, by solving for it. False if there is none."""
        for number, (argument, value, sort) in enumerate(self._unmatched):
            unknown = [name for name in argument.names if name not in self._names]
            if len(unknown) > 1:
                continue
            del self._unmatched[number]
            if argument.variable and unknown:
                self._bind(unknown[0], value, sort)
                return True
            if unknown and isinstance(argument, Linear):
                rest, factor = self._value(argument.without(unknown[0]), sort), argument.coefficient(unknown[0])
                difference = f"({value} - ({rest}))"
                self._bind(unknown[0], difference if factor == 1 else f"{difference} // {factor}", Number)
                if abs(factor) == 1:
                    return True
            self._require(f"{self._value(argument, sort)} == {value}")
            return True
        return False

    def _open_one(self) -> bool:
        """Takes apart one term whose label is known, or calls one function whose arguments are. False if none is."""
        for name, definition in self._definitions.items():
            maker = definition.maker
            if isinstance(maker, Constructor) and name in self._names:
                at = f"term{len(self._definitions)}"
                self._write(f"{at} = {self._module.term_at(maker, self._names[name])}")
                self._require(f"records[{at}] == {self._module.joins.tags.index(maker)}")
                for place, (argument, sort) in enumerate(zip(definition.arguments, maker.parts, strict=True), 1):
                    self._unmatched.append((argument, f"records[{at} + {place}]", sort))
            elif isinstance(maker, Computed) and all(part in self._names for part in definition.names):
                self._write(f"result{len(self._definitions)} = {self._build(definition)}")
                self._unmatched.append((Linear.of(name), f"result{len(self._definitions)}", Number))
            else:
                continue
            del self._definitions[name]
            return True
        return False

    def _key(self, tag: int, arguments: Sequence[Argument], sorts: Sequence[Sort]) -> list[str]:
        """Returns the source of each integer of a record's key, and writes the checks that they are in range."""
        values = [*map(self._value, arguments, sorts)]
        for argument, value, sort in zip(arguments, values, sorts, strict=True):
            if isinstance(sort, Positions) and not argument.variable:
                self._require_in_range(value, sort)
        for value in (value for value, sort in zip(values, sorts, strict=True) if sort == Number):
            self._write(f"if not -{LARGEST_NUMBER} <= {value} <= {LARGEST_NUMBER}:")
            self._write(f"    m.status, m.culprit = TOO_LARGE, {tag}")
        return [str(tag), *values]

    def _conclude(self) -> None:
        """Writes the innermost step, which drafts the conclusion's key and hyperedge for `derive`."""
        for condition in list(self._conditions):
            self._test(condition)
        head, count = self._rule.head, len(self._rule.premises)
        key = self._key(self._module.joins.tags.index(head.relation), head.arguments, head.relation.sorts)
        hyperedge = [str(self._join.clause), *(self._nodes[place] for place in range(count))]
        self._write("draft = m.draft_count * (stride + m.hyperedge_length)")
        self._write(*(f"drafts[draft + {place}] = {field}" for place, field in enumerate(key)))
        self._write(*(f"drafts[draft + stride + {place}] = {node}" for place, node in enumerate(hyperedge)))
        self._write(f"derive(m, {' + '.join(f'values[{node}]' for node in hyperedge)})")
