"""Writes a lowered kernel as Python source for numba. Accesses to the chart become address arithmetic here."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from math import inf
from typing import assert_never

from deductive.engine.jit.writing import SourceWriter, comment
from deductive.engine.plan.loops import Loop
from deductive.engine.plan.lowering import tree
from deductive.engine.plan.lowering.tree import Value, Variable, apply, limits, m, store_field, v
from deductive.logic.linear import Linear

# A step's function reads these fields of the memory, and these of each store, into local variables as it begins.
_LOCAL_FIELDS = ("batch", "where", "first_level", "last_level", "addresses")
_LOCAL_STORE_FIELDS = {"slabs": "SLAB_ORIGIN", "cells": "CELL_ORIGIN", "rows": "ROWS", "levels": "LEVEL_ORIGIN"}

_PRECEDENCE = {"or": 1, "and": 2, "not": 3, "&": 5, "+": 6, "-": 6, "*": 7, "//": 7}
_PRECEDENCE |= dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), 4)
_WITHOUT_OPERANDS = {"and": "True", "&": "1", "+": "0", "max": "0", "min": "0"}
_FUNCTIONS = {"log": "math.log", "rescaling": "rescaling"}


def emit(kernel: tree.Kernel, arithmetic: str) -> str:
    """The source of a kernel's functions, without imports. Its memory has values of the arithmetic of this name."""
    emitter = _Emitter(arithmetic)
    for definition in kernel:
        emitter.define(definition)
    return emitter.text()


class _Emitter(SourceWriter):
    def __init__(self, arithmetic: str) -> None:
        super().__init__()
        self._arithmetic = arithmetic
        # The first function that was written with each pass's name and lines, and the call for each pass and step.
        self._functions: dict[tuple[str, ...], str] = {}
        self._calls: dict[tuple[str, int], str] = {}

    def define(self, definition: tree.StepFunction | tree.Function | tree.EntryFunction | tree.Comment) -> None:
        match definition:
            case tree.Comment(text):
                self._write("", "", comment(text))
            case tree.StepFunction():
                self._step_function(definition)
            case tree.Function(name, parameters, body):
                self._write("", "", "@helper")
                self._suite(f"def {name}(m, {', '.join(parameters)})", body)
            case tree.EntryFunction(name, body):
                self._write("", "")
                with self._block(f"def {name}(header)"):
                    self._write(f"m = open_memory(header, 'chart', {self._arithmetic!r})", "m.work = 0")
                    self._statements([*body, tree.Return(True)])

    def _step_function(self, function: tree.StepFunction) -> None:
        """Writes the function, unless an earlier step that differs only in its table has the same one."""
        name, parameters = f"{function.name}_{function.step}", ", ".join(function.parameters)
        beginning = len(self._lines)
        self._write("@helper")
        self._suite(f"def {name}(m, step, {parameters})", function.body)
        top = beginning + 2
        used = set(re.findall(r"(?<![.\w])\w+", "\n".join(self._lines[top:])))
        self._lines[top:top] = [f"    {local} = {value}" for local, value in _locals(function).items() if local in used]
        shared = self._functions.setdefault((function.name, *self._lines[top:]), name)
        if shared != name:
            self._lines[beginning:] = [f"# {shared} serves this too."]
        self._calls[function.name, function.step] = f"{shared}(m, {function.step}, {parameters})"
        self._write("")

    def _suite(self, opening: str, body: tree.Block) -> None:
        with self._block(opening):
            self._statements(body)

    def _statements(self, block: tree.Block) -> None:
        for statement in block:
            match statement:
                case tree.Assign(target, value):
                    self._write(f"{_listed(target)} = {_listed(value)}")
                case tree.Update(target, operator, value):
                    self._write(f"{_text(target)} {operator}= {_text(value)}")
                case tree.If(condition, body):
                    self._suite(f"if {_text(condition)}", body)
                case tree.While(condition, body):
                    self._suite(f"while {_text(condition)}", body)
                case tree.Range(variable, start, stop, body, step):
                    arguments = (start, stop) if step == 1 else (start, stop, step)
                    self._suite(f"for {_text(variable)} in range({_listed(arguments)})", body)
                case tree.For():
                    self._nest(statement)
                case tree.AllLanes(loop, body):
                    self._statements([tree.Assign((v.lane, v.end), limits(loop)), tree.If(v.lane < v.end, body)])
                case tree.Jump(kind):
                    self._write(kind)
                case tree.Return(value):
                    self._write(f"return {_text(value)}")
                case tree.Call():
                    self._write(_text(statement))
                case tree.RunStep(name, step):
                    self._write(self._calls[name, step])
                case tree.Comment(text):
                    self._write(comment(text))
                case _:
                    assert_never(statement)

    def _nest(self, nest: tree.For) -> None:
        symbols = {name: Linear.of(_text(value)) for name, value in nest.symbols}
        with ExitStack() as blocks:
            for loop in nest.loops:
                start, stop = limits(Loop(loop.name, tuple(bound.substitute(symbols) for bound in loop.bounds)))
                blocks.enter_context(self._block(f"for {loop.name} in range({_text(start)}, {_text(stop)})"))
            if nest.rolled:
                self._write("keep_rolled()")
            self._statements(nest.body)


def _locals(function: tree.StepFunction) -> dict[str, str]:
    """The source of each local variable that a step's function may use without assigning it."""
    values = {size: f"m.sizes[{k}]" for k, size in enumerate(function.sizes)}
    values |= {name: f"m.{name}" for name in _LOCAL_FIELDS}
    for store in function.stores:
        for local, field in _LOCAL_STORE_FIELDS.items():
            values[f"{local}{store.number}"] = _text(store_field(store, field))
        for k in range(len(store.layout.slab)):
            values[f"stride{store.number}_{k}"] = f"m.strides[{store.number} * m.coordinates + {k}]"
    if "slab" in function.parameters:
        for k, coordinate in enumerate(function.stores[0].layout.slab_names):
            values[coordinate] = f"m.slab_coordinates[slab * m.coordinates + {k}]"
    return values


def _located(part: str, access: tree.Access) -> Value:
    """The arithmetic for one part of an access's address, over the function's local variables."""
    store = access.store.number
    if part == "level":
        return Variable(f"levels{store}") + access.level
    if part == "offset":
        if access.store.starts_at_zero:
            return access.lane
        return apply("-", access.lane, m.slab_start[tree.Locate("slab", access)])
    slab: Value = access.level
    if len(access.slab) > 1:
        slab = apply("+", *(apply("*", c, Variable(f"stride{store}_{k}")) for k, c in enumerate(access.slab)))
    if part == "slab":
        return Variable(f"slabs{store}") + slab
    return Variable(f"cells{store}") + apply("*", slab, Variable(f"rows{store}"))


def _text(value: Value, precedence: int = 0) -> str:
    """An expression's source, in parentheses if it binds less tightly than `precedence`."""
    match value:
        case tree.Variable(name):
            return name
        case tree.Field(name):
            return name if name in _LOCAL_FIELDS else f"m.{name}"
        case tree.Element(array, index):
            return f"{_text(array)}[{_text(index)}]"
        case tree.Call(name, arguments):
            return f"{name}({_listed((v.m, *arguments))})"
        case tree.Apply(operator, operands):
            return _applied(operator, operands, precedence)
        case tree.Locate(part, access):
            return _text(_located(part, access), precedence)
        case tree.Row(access, row):
            return _text(m.where[tree.Locate("cells", access) + row])
        case Linear():
            return f"({value})" if " " in str(value) and precedence > _PRECEDENCE["+"] else str(value)
        case _:
            return "-math.inf" if value == -inf else repr(value)


def _applied(operator: str, operands: Sequence[Value], precedence: int) -> str:
    if operator in _FUNCTIONS:
        return f"{_FUNCTIONS[operator]}({_listed(tuple(operands))})"
    if not operands:
        return _WITHOUT_OPERANDS[operator]
    first, *rest = operands
    if not rest and operator != "not":
        return _text(first, precedence)
    if operator in ("max", "min"):
        return f"{operator}({_text(first)}, {_applied(operator, rest, 0)})"
    binding = _PRECEDENCE[operator]
    if operator == "not":
        text = f"not {_text(first, binding)}"
    else:
        text = f" {operator} ".join([_text(first, binding), *(_text(operand, binding + 1) for operand in rest)])
    return f"({text})" if binding < precedence else text


def _listed(values: Value | tuple[Value, ...]) -> str:
    return ", ".join(map(_text, values)) if isinstance(values, tuple) else _text(values)
