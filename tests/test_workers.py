"""Workers that die, that lack the package, or that have another version of it."""

import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import dask.bag
import pytest
from dask.distributed import Client, LocalCluster

import deductive.dask
from deductive import Parser
from deductive.errors import InputError
from tests.support import ROOT, command, grammar

OWLS = grammar("1 S owls hoot")
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
pytestmark = pytest.mark.slow

# What a worker runs before it starts, and what the client must then say of it.
UNFIT = {
    "missing": ("sys.modules['deductive'] = None", "has no deductive"),
    "older": ("import deductive.dask; del deductive._util.version.release", "has an older deductive"),
    "other version": (
        "import deductive._util.version as own, types; own.metadata = types.SimpleNamespace(version=lambda _: '0.0.1')",
        "has deductive 0.0.1",
    ),
}


@pytest.fixture
def client():
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as own,
    ):
        yield own


@contextmanager
def worker(client, prelude, folder=ROOT):
    program = f"import sys; {prelude}; from distributed.cli.dask_worker import main; main()"
    arguments = [sys.executable, "-c", program, client.scheduler.address, "--no-nanny", "--nthreads", "1", *LOCAL]
    with subprocess.Popen(arguments, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            client.wait_for_workers(1, timeout=120)
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("kind", UNFIT)
def test_an_unfit_worker_is_named(client, tmp_path, kind):
    prelude, message = UNFIT[kind]
    bag = dask.bag.from_sequence(["owls hoot"] * 4, npartitions=2)
    (tmp_path / "owls.gr").write_text("1 S owls hoot\n")
    made_before_it_joined = deductive.dask.parse(Parser(OWLS), bag)
    with worker(client, prelude):
        with pytest.raises(ImportError, match=message):
            made_before_it_joined.compute()
        with pytest.raises(InputError, match=message):
            deductive.dask.perplexity(OWLS, bag)
        address = client.scheduler.address
        done = command("parse", tmp_path / "owls.gr", "--scheduler", address, stdin="owls hoot\n", timeout=120)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_worker_with_other_source_is_named(client, tmp_path):
    shutil.copytree(ROOT / "deductive", tmp_path / "deductive", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "deductive" / "limits.py").open("a") as file:
        file.write("WINDOW = 7\n")
    with worker(client, "pass", tmp_path), pytest.raises(InputError, match="install the same one"):
        deductive.dask.parse(Parser(OWLS), dask.bag.from_sequence(["owls hoot"]))


def test_a_worker_that_joins_a_running_job_is_checked(client):
    prelude, message = UNFIT["missing"]
    with pytest.raises(InputError, match=message), ExitStack() as later, ExitStack() as job:
        with worker(client, "pass"):
            spread = job.enter_context(deductive.dask.scheduled(client.scheduler.address))
            assert list(spread(len, ["owls", [OWLS]])) == [4, 1]
        while client.nthreads():
            time.sleep(0.01)
        later.enter_context(worker(client, prelude))
        list(spread(len, [[OWLS]]))


# As the command line does, it lets SIGPIPE end it. Its chunks are too large for a pipe's buffer.
FORKING = """
import os, signal, struct, sys, time
from multiprocessing.connection import Connection
from deductive.errors import LimitError
from deductive.engine.solver.parallel import forked, ordered_results

def die(*_):
    time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGKILL)

def die_while_answering(_):
    Connection.send_bytes = lambda own, data: (os.write(own.fileno(), struct.pack("!i", len(data))), die())

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    with forked(globals()[sys.argv[1]], 2) as submit:
        list(ordered_results(submit, [bytes(1 << 20)] * 20, 4))
except LimitError as error:
    time.sleep(0.5)
    print(error, flush=True)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("job", ["die", "die_while_answering"])
def test_a_killed_forked_worker_is_reported(job):
    done = subprocess.run([sys.executable, "-c", FORKING, job], capture_output=True, text=True, timeout=120, check=True)
    assert ("a worker process was killed" in done.stdout, done.stderr) == (True, "")
