"""Parsing, perplexity and EM on Dask: over a bag of sentences, or through a scheduler. Only this module needs Dask."""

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
    raise OptionError("this needs Dask: pip install 'dask[distributed]'") from None

from deductive._util.version import release
from deductive.engine.solver.parallel import in_turn, sigpipe_blocked
from deductive.grammar import Grammar
from deductive.models.reestimation import Round, reestimate_by
from deductive.parser.parser import Parse, Parser
from deductive.workbench.perplexity import Perplexity

__all__ = ["parse", "perplexity", "reestimate"]

Job = Callable[[Any], Any]
CONNECTING_SECONDS = 10
# A worker keeps so many jobs, since making a parser takes longer than a chunk does.
MOST_KEPT = 2
_kept: dict[bytes, Job] = {}
_unpacking = threading.Lock()


def _packed(job: Job) -> tuple[bytes, bytes]:
    data = cloudpickle.dumps(job)
    return hashlib.sha256(data).digest(), data


def _run(chunk: Any, packed: tuple[bytes, bytes]) -> Any:
    with _unpacking:
        if packed[0] not in _kept:
            if len(_kept) == MOST_KEPT:
                del _kept[next(iter(_kept))]
            _kept[packed[0]] = cloudpickle.loads(packed[1])
        job = _kept[packed[0]]
    return job(chunk)


def _worker_task() -> Callable[..., Any]:
    """The function that workers run. It raises `ImportError` on one that lacks the client's copy of deductive.

    A worker that cannot unpickle a task never answers. So this is a local function, which is pickled by value, and it
    names nothing of this module's until it has imported it. Without arguments it only checks the worker.
    """
    version, digest = release()

    def deductive_task(chunk: Any = None, packed: tuple[bytes, bytes] | None = None) -> Any:
        import socket

        try:
            from deductive._util.version import release
            from deductive.dask import _run
        except ImportError as error:
            is_older = error.name == "deductive._util.version"
            found = "an older deductive" if is_older else f"no deductive that it can import ({error})"
        else:
            own_version, own_digest = release()
            if own_digest == digest and (own_version == version or None in (own_version, version)):
                return _run(chunk, packed) if packed else None
            found = f"deductive {own_version or 'without a version'} (source {own_digest})"
        raise ImportError(
            f"a Dask worker on {socket.gethostname()} has {found}, and the client has deductive "
            f"{version or 'without a version'} (source {digest}): install the same one on each worker, and restart it",
            name="deductive",
        )

    return deductive_task


@contextmanager
def _reporting_unfit_workers() -> Iterator[None]:
    """Turns the error of `_worker_task` into one of ours, which such a worker could not raise."""
    try:
        yield
    except ImportError as error:
        if not str(error).startswith("a Dask worker on "):
            raise
        raise InputError(str(error)) from None


def _check_workers(client: Any, task: Callable[..., Any]) -> None:
    """Checks those that the cluster has now. One that is lost meanwhile is the scheduler's affair."""
    for answer in client.run(task, on_error="return").values():
        if isinstance(answer, ImportError):
            raise InputError(str(answer))


def _over(bag: Any, job: Job) -> Any:
    """A lazy bag of the job's results. A worker that joins the cluster later is checked by its tasks."""
    task = _worker_task()
    try:
        client = get_client()
    except ValueError:
        pass
    else:
        _check_workers(client, task)
    return bag.map_partitions(task, dask.delayed(_packed(job), traverse=False))


def _with_pickles(job: Job, chunk: bytes) -> Any:
    return job(cloudpickle.loads(chunk))


def _computed(bag: Any, job: Job) -> list[Any]:
    """The job's result for each partition. They travel as bytes, which a worker that only passes them on can read."""
    results = _over(bag, lambda partition: [cloudpickle.dumps(job(list(partition)))])
    with _reporting_unfit_workers():
        return [cloudpickle.loads(result) for result in results.compute()]


def _parsed(parser: Parser, settings: dict[str, Any], sentences: Iterable[Any]) -> list[Parse]:
    return list(parser.parse_all(sentences, 1, **settings))


def parse(parser: Parser, sentences: Any, **settings: Any) -> Any:
    """A lazy bag with a `Parse` for each of the bag's sentences. The `settings` are those of `parse_all`."""
    return _over(sentences, partial(_parsed, parser, settings))


def perplexity(grammar: Grammar, sentences: Any, **settings: Any) -> Perplexity:
    """As `deductive.perplexity`, for a bag."""
    parser, total = Parser(grammar, semiring="inside", **settings), Perplexity()

    def lengths_and_values(partition: list[Any]) -> list[tuple[int, float]]:
        return [(len(own.tokens), own.value) for own in parser.parse_all(partition, 1) if own.tokens]

    for partition in _computed(sentences, lengths_and_values):
        for words, value in partition:
            total.add(words, value)
    return total


def reestimate(grammar: Grammar, sentences: Any, iterations: int = 10, **settings: Any) -> Iterator[Round]:
    """As `deductive.reestimate`, for a bag. Its sums go by partition, so their last digits may differ."""
    return reestimate_by(partial(_computed, sentences), grammar, iterations, jobs=1, **settings)


@contextmanager
def scheduled(address: str) -> Iterator[Callable[[Job, Iterable[Any]], Iterator[Any]]]:
    """What runs a job on chunks, lazily and in order. The scheduler gives a lost worker's chunks to the others."""
    try:
        with sigpipe_blocked():
            client = Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None

    task = _worker_task()

    def spread(job: Job, chunks: Iterable[Any]) -> Iterator[Any]:
        # Unlike scattered data, a task's result can be made again when its worker is gone.
        packed = client.submit(tuple, _packed(partial(_with_pickles, job)), pure=False)
        threads = sum(client.nthreads().values())
        return in_turn(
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
