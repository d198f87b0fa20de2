"""Kernels work without the shortcuts through numba's internals, which a new numba may break."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import json, logging, math
from deductive import Position, Solver, Symbol, System, variables
from deductive.engine.jit.internals import TAKES_SHORTCUTS

logging.basicConfig(level=logging.WARNING)
logging.getLogger("deductive").setLevel(logging.INFO)
cky = System("cky")
A, B, C, i, j, k = variables("A B C i j k")
span, word = cky.item("span", Symbol, Position, Position), cky.input("word", Symbol, Position, Position)
rule, length = cky.input("rule", Symbol, Symbol, Symbol), cky.input("length", Position)
span[A, i, j] += word[A, i, j]
span[A, i, k] += rule[A, B, C] * span[B, i, j] * span[C, j, k]
cky.goal += span["S", 0, j] * length[j]
rules = {("S", "a", "S"): 0.5, ("S", "S", "a"): 0.25, ("S", "a", "a"): 0.125}

answers = {"shortcuts": TAKES_SHORTCUTS}
for backend in ("dense", "agenda"):
    solver = Solver(cky, {"rule": rules}, backend=backend)
    answers[solver.backend] = math.exp(solver.run(word=["a"] * 4, length=4).value)
print(json.dumps(answers))
"""


def test_kernels_compile_and_load_again_without_the_shortcuts(tmp_path):
    cache = tmp_path / "cache"
    environment = os.environ | {"DEDUCTIVE_PLAIN_NUMBA": "1", "DEDUCTIVE_CACHE_DIR": str(cache)}
    best = pytest.approx(0.5 * 0.5 * 0.125)

    def run():
        """The messages of a new process, and when each file of machine code in the cache was written."""
        done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout) == {"shortcuts": False, "dense": best, "agenda": best}
        return done.stderr, {path.name: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}

    messages, compiled = run()
    assert messages.count("compiling") == 2
    assert len(compiled) >= 2
    assert run() == ("", compiled)
