"""Kernels check no bounds. Here some other tests run again with the checks on, and reach every kind of kernel."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow

# For each run, the tests, and the entry points of the kernels that they must compile.
RUNS = {
    "dense": (
        [
            "test_dense_compiler.py::test_pruning[0]",
            "test_dense_compiler.py::test_pruning[1]",
            "test_dense_compiler.py::test_pruning[2]",
            "test_dense_compiler.py::test_pruning[3]",
            "test_agenda.py::test_a_compiled_semiring_of_pairs[dense]",
            "test_gradients.py::test_labels_that_are_summed_beforehand",
        ],
        {"advance", "read_back", "backward", "list_hyperedges", "run"},
    ),
    "agenda and subsymbols": (
        [
            "test_agenda.py::test_a_filter_can_be_top_k",
            "test_agenda.py::test_astar_pops_less_than_bestfirst",
            "test_agenda.py::test_a_search_that_outgrows_its_first_memory",
            "test_latent.py::test_a_users_system_has_subsymbols_and_coarse_to_fine",
        ],
        {"search", "evaluate", "judge", "extract", "refine"},
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_kernels_stay_in_bounds(name, tmp_path):
    tests, entry_points = RUNS[name]
    # The cache begins empty, so what it holds afterwards is what these tests reached.
    settings = {"NUMBA_BOUNDSCHECK": "1", "DEDUCTIVE_CACHE_DIR": str(tmp_path)}
    environment = {key: value for key, value in os.environ.items() if key != "DEDUCTIVE_TEST_SEEDS"} | settings
    command = [sys.executable, "-m", "pytest", "-q", "-n0", "-m", "", *(f"tests/{test}" for test in tests)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    # numba names the index of a cached function MODULE.FUNCTION-LINE.PYTHON.nbi.
    compiled = {path.name.split(".")[1].split("-")[0] for path in tmp_path.rglob("*.nbi")}
    assert entry_points <= compiled
