"""Runs a job on chunks of input in parallel, in forked processes or through any executor, keeping their order."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import Queue
from typing import TYPE_CHECKING, Any, NamedTuple

from deductive.errors import LimitError

if TYPE_CHECKING:
    from concurrent.futures import Future

_forked_job: Any = None


@contextmanager
def sigpipe_blocked() -> Iterator[None]:
    """Threads that start within the block get an error, and no SIGPIPE, when they write to a process that has died.

    The command line lets SIGPIPE end it without a word. That is right only when its own output has been closed.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # A thread inherits the mask of the one that starts it.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def ordered_results(submit: Callable[[Any], Any], chunks: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Submit each chunk and yield the results in order, with about `ahead` chunks under way at a time.

    `submit` returns a future. A thread reads the chunks, so that a finished result never waits for a later chunk, which
    may be slow to arrive, as from a terminal.
    """
    futures: Queue[Any] = Queue(ahead)

    def submit_all() -> None:
        try:
            for chunk in chunks:
                futures.put(submit(chunk))
            futures.put(None)
        except Exception as error:
            futures.put(error)

    with sigpipe_blocked():
        threading.Thread(target=submit_all, daemon=True).start()
    while (future := futures.get()) is not None:
        if isinstance(future, Exception):
            raise future
        yield future.result()


def _begin(share: int) -> None:
    """Set a worker up: it gets one in `share` of the charts' memory budget, and it exits if its parent dies."""
    from multiprocessing import parent_process

    from deductive.engine.jit.arenas import GIB, chart_budget

    def end_with_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    os.environ["DEDUCTIVE_CHART_GIB"] = repr(chart_budget() / GIB / share)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_forked(chunk: Any) -> Any:
    return _forked_job(chunk)


class _Pending(NamedTuple):
    """A future for a chunk's result, which raises `BrokenProcessPool` if a worker dies first.

    The pool itself does not notice a worker that is killed halfway through sending a result, and would wait for ever.
    """

    future: "Future[Any]"
    death: "Future[Any]"

    def result(self) -> Any:
        from concurrent.futures import FIRST_COMPLETED, wait
        from concurrent.futures.process import BrokenProcessPool

        if self.future not in wait(self, return_when=FIRST_COMPLETED).done:
            raise BrokenProcessPool
        return self.future.result()


def _first_death(workers: Iterable[Any]) -> "Future[Any]":
    """A future that is done once any of the processes has ended."""
    from concurrent.futures import Future
    from multiprocessing.connection import wait

    death: Future[Any] = Future()
    threading.Thread(
        target=lambda: death.set_result(wait([worker.sentinel for worker in workers])), daemon=True
    ).start()
    return death


@contextmanager
def forked(job: Callable[[Any], Any], count: int) -> Iterator[Callable[[Any], Any]]:
    """Fork `count` workers, and yield a function that submits a chunk to them and returns a future.

    The workers inherit `job` and its loaded kernels, and divide the charts' memory budget among them.

    Raises:
        LimitError: if a worker is killed.
    """
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    global _forked_job
    _forked_job = job
    pool = ProcessPoolExecutor(count, get_context("fork"), _begin, (count,))
    others = set(active_children())
    try:
        # A first task makes this thread, which holds no lock, fork the workers. The pool's own threads start too.
        with sigpipe_blocked():
            pool.submit(int).result()
        death = _first_death(set(active_children()) - others)
        yield lambda chunk: _Pending(pool.submit(_run_forked, chunk), death)
    except BrokenProcessPool:
        for worker in set(active_children()) - others:
            worker.kill()
        raise LimitError("a worker process was killed, perhaps for want of memory; try fewer --jobs") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
