"""Long inputs: processes, files of answers, going on after a kill, and Dask."""

import gzip
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask.bag
import psutil
import pytest
from dask.distributed import Client, LocalCluster

import deductive.dask
from deductive import Grammar, Parser, generate, perplexity, reestimate
from tests.support import ROOT, command

pytestmark = pytest.mark.slow

FILES = sorted((ROOT / "examples/harbour").glob("*.gr"))
HARBOUR = Grammar.read(*FILES)
LINES = [" ".join(own.tokens) for own in generate(HARBOUR, 12_000, seed=0, max_length=12)]
LINES[5], LINES[7000], LINES[9000], LINES[-1] = "", "walrus", "boat " * 501, ""
PARSE = ("parse", *FILES)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "sentences.txt"
    path.write_text("".join(f"{line}\n" for line in LINES))
    return path


@pytest.fixture(scope="module")
def alone(corpus):
    return outcome(command(*PARSE, corpus, "--jobs", 1))


def outcome(done):
    return done.returncode, done.stdout, [line for line in done.stderr.splitlines() if "compiling" not in line]


def started(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "deductive", *map(str, arguments)], **options)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def lines_in(path):
    try:
        return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).count(b"\n")
    except (OSError, EOFError):
        return 0


def test_processes_give_what_one_thread_does(corpus, alone):
    assert (alone[0], alone[1].count("\n"), len(alone[2])) == (1, len(LINES), 2)
    assert outcome(command(*PARSE, corpus, "--jobs", 3)) == alone
    one, many = (command(*PARSE, corpus, "--format", "conllu", "--jobs", jobs).stdout for jobs in (1, 3))
    assert one == many and "sent_id = 11999" in one


@pytest.mark.parametrize("name", ["out.txt", "out.txt.gz"])
def test_a_killed_run_goes_on(corpus, alone, tmp_path, name):
    path = tmp_path / name
    path.write_text("precious")
    with started(*PARSE, "-o", path, "--jobs", 3, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        child.stdin.write("".join(f"{line}\n" for line in LINES[:8000]).encode())
        child.stdin.flush()
        until(lambda: (tmp_path / f"{name}.~1~").exists() and lines_in(path) == 8000)
        workers = psutil.Process(child.pid).children()
        child.kill()
    until(lambda: all(not own.is_running() or own.status() == psutil.STATUS_ZOMBIE for own in workers))
    assert (tmp_path / f"{name}.~1~").read_text() == "precious"
    os.truncate(path, path.stat().st_size - 7)
    assert command(*PARSE, corpus, "-o", path, "--resume").returncode == 1
    assert (gzip.decompress if name.endswith("gz") else bytes)(path.read_bytes()).decode() == alone[1]


@pytest.mark.parametrize("options", [("--kbest", 3), ("--samples", 2, "--seed", 1), ("--format", "json", "--chart")])
def test_any_cut_is_mended(tmp_path, options):
    path, text = tmp_path / "out", "".join(f"{line}\n" for line in LINES[:9])
    path.write_text("earlier")
    command(*PARSE, *options, "-o", path, stdin=text)
    whole = path.read_bytes()
    assert [*tmp_path.iterdir()] == [path]
    for size in (len(whole) // 2, whole.index(b"\n") + 1):
        path.write_bytes(whole[:size])
        assert command(*PARSE, *options, "-o", path, "--resume", stdin=text).returncode == 0
        assert path.read_bytes() == whole


def test_another_jobs_file_is_left_alone(tmp_path):
    path = tmp_path / "out"
    command(*PARSE, "-o", path, stdin="Ada waits .\nFinn waits .\n")
    whole = path.read_text()
    for options, text, message in (
        (["--resume"], "Ada waits .\nAda sinks .\nFinn waits .\n", "answer 2 in it is not"),
        (["--resume"], "Ada waits .\n", "goes on after the answers for the 1 sentence"),
        (["--resume", "--format", "svg"], "Ada waits .\n", "nothing to --resume"),
        (["--start", "Nobody"], "Ada waits .\n", "has no rules"),
    ):
        done = command(*PARSE, "-o", path, *options, stdin=text)
        assert (done.returncode, message in done.stderr, path.read_text()) == (2, True, whole)


def test_one_parser_serves_many_threads_and_other_processes():
    parser = Parser(HARBOUR, strategy="topk:3")
    wanted = list(parser.parse_all(LINES[:300], 1))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(parser.parse, LINES[:300])) == wanted
    assert list(pickle.loads(pickle.dumps(parser)).parse_all(LINES[:300])) == wanted


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own,
        Client(own) as client,
    ):
        yield client


def test_bags(cluster):
    bag, parser = dask.bag.from_sequence(LINES[:500], npartitions=4), Parser(HARBOUR)
    assert deductive.dask.parse(parser, bag).compute() == list(parser.parse_all(LINES[:500]))
    assert deductive.dask.perplexity(HARBOUR, bag) == perplexity(HARBOUR, LINES[:500])
    (*_, theirs), (*_, ours) = deductive.dask.reestimate(HARBOUR, bag, 2), reestimate(HARBOUR, LINES[:500], 2)
    assert theirs.grammar.rules.weights == pytest.approx(ours.grammar.rules.weights)
    assert theirs.left_out == ours.left_out != {}


@pytest.mark.parametrize("job", [("perplexity", "--format", "json"), ("reestimate", "-o", "-", "--iterations", 2)])
def test_a_cluster_gives_the_same_digits(cluster, corpus, job):
    local = outcome(command(*job, *FILES, corpus))
    assert local[1] and outcome(command(*job, *FILES, corpus, "--scheduler", cluster.scheduler.address)) == local


def test_a_worker_is_killed_midway(cluster, corpus, alone, tmp_path):
    path, victim = tmp_path / "out", next(iter(cluster.run(os.getpid).values()))
    arguments = (*PARSE, corpus, corpus, corpus, "-o", path, "--scheduler", cluster.scheduler.address)
    with started(*arguments, stderr=subprocess.DEVNULL) as child:
        until(lambda: path.exists() or child.poll() is not None)
        os.kill(victim, signal.SIGKILL)
        assert path.read_text().count("\n") < 3 * len(LINES)
    assert (child.returncode, path.read_text()) == (1, 3 * alone[1])


def test_a_lost_scheduler_is_an_error(corpus, tmp_path):
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as own:
        arguments = (*PARSE, *[corpus] * 20, "-o", tmp_path / "out", "--scheduler", own.scheduler.address)
        with (tmp_path / "err").open("w") as errors, started(*arguments, stderr=errors) as child:
            until(lambda: (tmp_path / "out").exists() or child.poll() is not None)
            own.close()
    message = (tmp_path / "err").read_text()
    assert (child.returncode, "scheduler was lost" in message, "Traceback" in message) == (2, True, False)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_lines_end_is_no_part_of_its_last_word(end):
    lines, parser = [line for line in LINES[:20] if line], Parser(HARBOUR)
    assert list(parser.parse_all(line + end for line in lines)) == list(parser.parse_all(lines))
