"""Runs a job on one chunk after another, in order: in forked processes, or through any executor."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import Queue
from typing import Any

from deductive.errors import LimitError

_forked_job: Any = None


def in_turn(submit: Callable[[Any], Any], chunks: Iterable[Any], ahead: int) -> Iterator[Any]:
    """The futures' results, with about so many under way. None waits for a later chunk, which may be slow to come."""
    futures: Queue[Any] = Queue(ahead)

    def submit_all() -> None:
        try:
            for chunk in chunks:
                futures.put(submit(chunk))
            futures.put(None)
        except Exception as error:
            futures.put(error)

    threading.Thread(target=submit_all, daemon=True).start()
    while (future := futures.get()) is not None:
        if isinstance(future, Exception):
            raise future
        yield future.result()


def _begin(share: int) -> None:
    from multiprocessing import parent_process

    from deductive.engine.arenas import GIB, chart_budget

    def end_with_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    os.environ["DEDUCTIVE_CHART_GIB"] = repr(chart_budget() / GIB / share)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_forked(chunk: Any) -> Any:
    return _forked_job(chunk)


@contextmanager
def forked(job: Callable[[Any], Any], count: int) -> Iterator[Callable[[Any], Any]]:
    """What submits a chunk to processes that inherit the job and its kernels. They share the charts' memory."""
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    global _forked_job
    _forked_job = job
    pool = ProcessPoolExecutor(count, get_context("fork"), _begin, (count,))
    try:
        # They are forked now, by this thread, which holds no lock.
        pool.submit(int).result()
        yield lambda chunk: pool.submit(_run_forked, chunk)
    except BrokenProcessPool:
        raise LimitError("a worker process was killed, perhaps for want of memory; try fewer --jobs") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
