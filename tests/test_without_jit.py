"""Under NUMBA_DISABLE_JIT the interpreter answers, and what it cannot do is refused."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT, command

WITHOUT_JIT = os.environ | {"NUMBA_DISABLE_JIT": "1"}


@pytest.fixture
def owls(tmp_path):
    (tmp_path / "owls.gr").write_text("1 S NP VP\n3 NP owls\n1 NP moths\n1 VP hoot\n1 VP chase NP\n")
    return tmp_path / "owls.gr"


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--backend", "dense"],
        ["--kbest", 2],
        *(["--strategy", strategy] for strategy in ("astar", "topk:2", "beam:0.5", "coarse-to-fine")),
    ],
)
def test_the_interpreter_answers_with_one_notice(owls, options):
    done = command("parse", owls, *options, stdin="owls hoot\nowls hoot\n", env=WITHOUT_JIT)
    assert (done.returncode, done.stdout.count("-0.9808\t(S (NP owls) (VP hoot))\n")) == (0, 2)
    assert done.stderr.count("\n") == done.stderr.count("NUMBA_DISABLE_JIT is set") == 1


def test_a_trace_needs_a_kernel_and_is_refused(owls):
    done = command("parse", owls, "--trace", stdin="owls hoot\n", env=WITHOUT_JIT)
    assert (done.returncode, "unset that variable" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_program_gives_the_same_answers():
    program = [sys.executable, ROOT / "examples" / "eisner.py"]
    plain, compiled = (subprocess.check_output(program, env=env, text=True) for env in (WITHOUT_JIT, os.environ))
    assert plain == compiled
