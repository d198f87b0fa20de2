"""The data that CKY is lowered to, and the source that is written from it. Nothing here is compiled."""

import ast

import pytest

from deductive.engine.dense.emitter import emit
from deductive.engine.plan.loops import Loop
from deductive.engine.plan.lowering.kernels import Lowering
from deductive.engine.plan.lowering.passes import StepPasses
from deductive.engine.plan.lowering.tree import (
    Access,
    AllLanes,
    Assign,
    For,
    Function,
    If,
    Locate,
    Return,
    Row,
    RunStep,
    StepFunction,
    apply,
    call,
    limits,
    m,
    v,
)
from deductive.engine.plan.plan import make_plan
from deductive.logic.linear import Linear
from deductive.systems.cky import cky, span

PLAN = make_plan(cky.freeze())
BINARY = [str(step) for step in PLAN.steps].index("span[A, i, k] += binary[A, B, C] * span[B, i, j] * span[C, j, k]")
SPANS = PLAN.store_of[span]
# A span's level is its width and its lane is its start. The split point is measured from the start.
width, start, split, length = map(Linear.of, ["level", "lane", "j_", "size0"])
PARENT = Access(SPANS, slab=(width,), lane=start)
LEFT = Access(SPANS, slab=(split,), lane=start)
RIGHT = Access(SPANS, slab=(width - split,), lane=start + split)


def statements(block, kind):
    """The statements of one kind, at any depth."""
    for statement in block:
        if isinstance(statement, kind):
            yield statement
        yield from statements(getattr(statement, "body", []), kind)


def test_the_binary_rule_sums_over_splits_for_all_starts_at_once():
    body = StepPasses(PLAN, BINARY, scaled=False).forward().body
    assert body[0].condition == apply("and", apply(">=", width - 2, 0), apply(">=", length - width, 0))

    (starts,) = statements(body, AllLanes)
    assert limits(starts.loop) == (apply("max", Linear()), apply("min", length - width + 1))

    (splits,) = statements(starts.body, For)
    assert {split - 1, width - split - 1} <= set(splits.loops[0].bounds)
    assert splits.body[0] == Assign(v.at0, Row(LEFT, v.row0))
    assert splits.body[2] == Assign(v.at1, Row(RIGHT, v.row1))

    *_, reduction = statements(starts.body, If)
    assert reduction == If(
        apply("and", v.hyperedges, call("sum_products", v.hyperedges, 2, v.count)),
        [call("apply_rules", v.group, Locate("slab", PARENT), Locate("offset", PARENT) * m.batch, v.count)],
    )


def test_the_backward_pass_has_the_forward_passes_loops_and_accesses():
    passes = StepPasses(PLAN, BINARY, scaled=True)
    forward, backward = ([*statements(function.body, For)][1:] for function in (passes.forward(), passes.backward()))
    assert len(forward) == 2  # the table of rescalings, and the splits
    assert backward == forward


def test_a_kernel_runs_each_function_that_it_defines():
    kernel = Lowering(PLAN, scaled=False, pruning=True).forward(reads_back=True)
    defined = {(function.name, function.step) for function in statements(kernel, StepFunction)}
    assert ("prove", BINARY) in defined
    assert {(run.name, run.step) for run in statements(kernel, RunStep)} == defined


@pytest.mark.parametrize(
    ("statement", "source"),
    [
        (Return(v.a - (v.b - v.c) * 2), "return a - (b - c) * 2"),
        (Return(v.a - (width - split)), "return a - (level - j_)"),
        (Return(apply("not", apply("or", v.a, v.b < 1))), "return not (a or b < 1)"),
        (Return(Row(RIGHT, v.row)), f"return where[cells{SPANS.number} + (level - j_) * rows{SPANS.number} + row]"),
        (
            For((Loop("j_", (split * 2 - width, split, length - split)),), [call("visit", split)]),
            "for j_ in range(max((level + 1) // 2, 0), size0 + 1): visit(m, j_)",
        ),
    ],
)
def test_the_emitter_keeps_the_meaning_of_a_tree(statement, source):
    (function,) = ast.parse(emit([Function("f", ("a",), [statement])], "max32")).body
    assert ast.unparse(function.body) == ast.unparse(ast.parse(source))
