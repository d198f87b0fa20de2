"""Parsing, perplexity and EM on Dask: over a bag of sentences, or on the cluster that `--scheduler` names.

A job is a function from a chunk of sentences to a result. It is pickled once, and each worker unpickles it once and
keeps it for later chunks. This is the only module that needs Dask.
"""

from __future__ import annotations

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from deductive.errors import InputError, OptionError

try:
    import cloudpickle
    import dask
    from dask.distributed import Client, KilledWorker, get_client
    from distributed.client import ClosedClientError
except ImportError:
    raise OptionError("--scheduler and deductive.dask need Dask: pip install 'dask[distributed]'") from None

from deductive._util.version import release
from deductive.engine.solver.parallel import ordered_results, sigpipe_blocked
from deductive.grammar import Grammar
from deductive.models.reestimation import Round, reestimate_by
from deductive.parser.parser import Parse, Parser
from deductive.workbench.perplexity import Perplexity

__all__ = ["parse", "perplexity", "reestimate"]

Job = Callable[[Any], Any]
CONNECTING_SECONDS = 10
# A worker keeps its latest jobs, by their digests, since building a parser takes longer than parsing a chunk.
MOST_KEPT = 2
_kept_jobs: dict[bytes, Job] = {}
_unpacking = threading.Lock()


def _packed(job: Job) -> tuple[bytes, bytes]:
    """Pickle a job, and return its digest and its bytes."""
    data = cloudpickle.dumps(job)
    return hashlib.sha256(data).digest(), data


def _run(chunk: Any, packed: tuple[bytes, bytes]) -> Any:
    """Run a packed job on one chunk, in a worker. The job is unpickled only if the worker has not kept it."""
    digest, data = packed
    with _unpacking:
        if digest not in _kept_jobs:
            if len(_kept_jobs) == MOST_KEPT:
                oldest = next(iter(_kept_jobs))
                del _kept_jobs[oldest]
            _kept_jobs[digest] = cloudpickle.loads(data)
        job = _kept_jobs[digest]
    return job(chunk)


def _worker_task() -> Callable[..., Any]:
    """Make the function that workers run. It raises `ImportError` on one without the client's version of deductive.

    A worker that cannot unpickle a task never answers. So the task is a local function, which is pickled by value, and
    it uses nothing from this module until it has imported it. Called without arguments, it only checks the worker.
    """
    version, digest = release()

    def deductive_task(chunk: Any = None, packed: tuple[bytes, bytes] | None = None) -> Any:
        import socket

        try:
            import deductive  # noqa: F401 (so that the error names the package itself, if that is what is missing)
            from deductive._util.version import release
            from deductive.dask import _run
        except ImportError as error:
            is_older = error.name in ("deductive._util", "deductive._util.version")
            installed = "an older deductive" if is_older else f"no deductive that it can import ({error})"
        else:
            worker_version, worker_digest = release()
            if worker_digest == digest and (worker_version == version or None in (worker_version, version)):
                return _run(chunk, packed) if packed else None
            installed = f"deductive {worker_version or 'without a version'} (source {worker_digest})"
        raise ImportError(
            f"a Dask worker on {socket.gethostname()} has {installed}, and the client has deductive "
            f"{version or 'without a version'} (source {digest}): install the same one on each worker, and restart it",
            name="deductive",
        )

    return deductive_task


@contextmanager
def _reporting_unfit_workers() -> Iterator[None]:
    """Turn the `ImportError` of `_worker_task` into an `InputError`, which a worker without deductive cannot raise."""
    try:
        yield
    except ImportError as error:
        if not str(error).startswith("a Dask worker on "):
            raise
        raise InputError(str(error)) from None


def _check_workers(client: Any, task: Callable[..., Any]) -> None:
    """Check that the present workers have the client's version. Any other failure is left to the scheduler."""
    for answer in client.run(task, on_error="return").values():
        if isinstance(answer, ImportError):
            raise InputError(str(answer))


def _map_partitions(bag: Any, job: Job) -> Any:
    """Apply a job lazily to each partition of a bag. A worker that joins later is checked by each task that it runs."""
    task = _worker_task()
    try:
        client = get_client()
    except ValueError:
        pass  # there is no cluster, so Dask will run the tasks on this machine
    else:
        _check_workers(client, task)
    return bag.map_partitions(task, dask.delayed(_packed(job), traverse=False))


def _with_pickles(job: Job, chunk: bytes) -> Any:
    """Run a job on a chunk that was sent as bytes."""
    return job(cloudpickle.loads(chunk))


def _computed(bag: Any, job: Job) -> list[Any]:
    """Compute the job's result for each partition of a bag.

    The results travel as bytes, so that a worker that only passes them on need not be able to unpickle them.
    """
    results = _map_partitions(bag, lambda partition: [cloudpickle.dumps(job(list(partition)))])
    with _reporting_unfit_workers():
        return [cloudpickle.loads(result) for result in results.compute()]


def _parsed(parser: Parser, settings: dict[str, Any], sentences: Iterable[Any]) -> list[Parse]:
    return list(parser.parse_all(sentences, 1, **settings))


def parse(parser: Parser, sentences: Any, **settings: Any) -> Any:
    """Parse a Dask bag of sentences, lazily.

    Args:
        parser: The parser, of which each worker gets a copy.
        sentences: A `dask.bag.Bag` of sentences, in any form that `Parser.parse` takes.
        **settings: Keyword arguments for `Parser.parse_all`, such as `decode` or `confidence`.

    Returns:
        A bag with a `Parse` for each sentence, in the same order.

    Raises:
        InputError: A worker of the current Dask client lacks this version of deductive.
    """
    return _map_partitions(sentences, partial(_parsed, parser, settings))


def perplexity(grammar: Grammar, sentences: Any, **settings: Any) -> Perplexity:
    """Measure the perplexity of a Dask bag of sentences, as `deductive.perplexity` does for a list.

    Args:
        grammar: The grammar or model.
        sentences: A `dask.bag.Bag` of sentences. Blank ones are skipped.
        **settings: Arguments for `Parser`, such as `strategy` or `max_length`.

    Returns:
        The totals for all the sentences, which are computed at once.

    Raises:
        InputError: A worker lacks this version of deductive.
    """
    parser, total = Parser(grammar, semiring="inside", **settings), Perplexity()

    def lengths_and_values(partition: list[Any]) -> list[tuple[int, float]]:
        return [(len(result.tokens), result.value) for result in parser.parse_all(partition, 1) if result.tokens]

    for partition in _computed(sentences, lengths_and_values):
        for words, value in partition:
            total.add(words, value)
    return total


def reestimate(grammar: Grammar, sentences: Any, iterations: int = 10, **settings: Any) -> Iterator[Round]:
    """Fit a grammar's weights to a Dask bag of sentences by EM, as `deductive.reestimate` does for a list.

    Expected counts are summed within each partition first, so the last digits may differ from that function's.

    Args:
        grammar: The grammar to start from.
        sentences: A `dask.bag.Bag` of sentences, which is computed again in each round.
        iterations: How many times to update the weights.
        **settings: Keyword arguments of `deductive.reestimate`, such as `prior` or `strategy`, but not `jobs`.

    Returns:
        A lazy iterator with a `Round` for the given grammar, and one for the grammar after each update.

    Raises:
        OptionError: A setting is not valid.
        InputError: While iterating, a worker lacks this version of deductive.
    """
    return reestimate_by(partial(_computed, sentences), grammar, iterations, jobs=1, **settings)


@contextmanager
def scheduled(address: str) -> Iterator[Callable[[Job, Iterable[Any]], Iterator[Any]]]:
    """Connect to a Dask scheduler, and give a function like `map` that runs a job on chunks, lazily and in order.

    If a worker is lost, the scheduler gives its chunks to the others.

    Raises:
        InputError: No scheduler answers, the scheduler is lost, a worker lacks this version of deductive, or one chunk
            kills several workers.
    """
    try:
        with sigpipe_blocked():
            client = Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None

    task = _worker_task()

    def spread(job: Job, chunks: Iterable[Any]) -> Iterator[Any]:
        # The job goes to the cluster as a task's result, which unlike scattered data survives the loss of its worker.
        packed = client.submit(tuple, _packed(partial(_with_pickles, job)), pure=False)
        threads = sum(client.nthreads().values())
        return ordered_results(
            lambda chunk: client.submit(task, cloudpickle.dumps(chunk), packed, key=f"deductive-{uuid4()}"),
            chunks,
            2 * threads + 2,
        )

    with client:
        if not client.nthreads():
            logging.getLogger("deductive").info("%s has no workers yet; waiting for one", address)
            client.wait_for_workers(1)
        try:
            _check_workers(client, task)
            with _reporting_unfit_workers():
                yield spread
        except (CancelledError, ClosedClientError):
            raise InputError(f"{address}: the scheduler was lost; with -o, parse can --resume") from None
        except KilledWorker:
            raise InputError(f"{address}: one chunk killed several workers, perhaps for want of memory") from None
