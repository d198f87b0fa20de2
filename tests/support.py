"""What several test files share."""

import math
import subprocess
import sys
from pathlib import Path

import pytest

from deductive import Grammar

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="no shared data beside the checkout")
SMALL_ENGLISH = ROOT / "examples" / "small_english.gr"
ENGLISH = Grammar.read(SMALL_ENGLISH)
SEMIRINGS = ("viterbi", "inside", "count", "boolean")


def grammar(text, **options):
    return Grammar.from_text(text.replace(";", "\n"), **options)


def same(value):
    """Floats up to rounding; counts and truth values exactly."""
    return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value


def totals(log_weights):
    """What each semiring makes of a list of proofs."""
    best = max(log_weights, default=-math.inf)
    inside = best + math.log(sum(math.exp(w - best) for w in log_weights)) if log_weights else best
    return {"viterbi": float(best), "inside": inside, "count": len(log_weights), "boolean": bool(log_weights)}


def command(*arguments, stdin="", **options):
    return subprocess.run(
        [sys.executable, "-m", "deductive", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        check=False,
        **options,
    )


def check_proof(chart):
    """The best proof earns the chart's value, by the rules as written."""
    proof = chart.proof()
    steps = [step for _, step in proof.walk()]
    assert sum(math.log(s.rule.weight) if s.rule else chart[s.item] for s in steps) == same(chart.value)
    for relation in {step.item.relation for step in steps if step.rule or not step.item.labels}:
        assert proof.uses(relation) == [step.item.fields for step in steps if step.item.relation is relation]
    for step in steps:
        assert [p.item.relation for p in step.premises] == [
            p.relation for p in (step.rule.premises if step.rule else ())
        ]
