"""Runs many problems lazily and in order: those of one size in batches, and the batches on threads."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

from deductive._util.limits import WINDOW
from deductive.engine.backend.interface import Answer
from deductive.engine.inputs.problem import Problem
from deductive.engine.solver.runner import Runner
from deductive.errors import LimitError, OptionError

# A problem, and the runner that is to solve it.
Task = tuple[Runner, Problem]
# Answers a batch of problems, and gives up if the event is set.
Solve = Callable[[Runner, Sequence[Problem], Event], list[Answer]]
# For large answers: the share of the memory for working ahead that a problem's answer will take.
Bulk = Callable[[Problem], float]


def in_order(
    tasks: Iterator[Task | LimitError | None], jobs: int | None, solve: Solve[Answer], bulk: Bulk | None = None
) -> Iterator[Answer | LimitError | None]:
    """Yield the answer to each task, in order. A window of tasks is read ahead and solved in batches.

    A problem that exceeds a limit yields its `LimitError`. An error or None in place of a task is passed through.
    """
    jobs, cancelled = thread_count(jobs), Event()
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        stack.callback(cancelled.set)
        while given := _window(tasks, jobs, bulk):
            window = {k: task for k, task in enumerate(given) if isinstance(task, tuple)}
            batches = _batches(window)
            running: dict[int, Future[list[Answer | LimitError]]] = {}
            if jobs > 1 and len(batches) > 1:
                running = {
                    first: pool.submit(_attempt, solve, [window[k] for k in numbers], cancelled)
                    for first, numbers in batches.items()
                }
            answers: dict[int, Answer | LimitError] = {}
            for number, task in enumerate(given):
                if numbers := batches.get(number):
                    batch = [window[k] for k in numbers]
                    solved = running.pop(number).result() if running else _attempt(solve, batch, cancelled)
                    answers.update(zip(numbers, solved, strict=True))
                yield answers.pop(number) if isinstance(task, tuple) else task


def _window(tasks: Iterator[Task | LimitError | None], jobs: int, bulk: Bulk | None) -> list[Task | LimitError | None]:
    """Take the next WINDOW tasks, or fewer if their answers are bulky, though then at least one for each thread."""
    window, filled = [], 0.0
    for task in tasks:
        window.append(task)
        filled += bulk(task[1]) if bulk and isinstance(task, tuple) else 0
        if len(window) == WINDOW or (filled >= 1 and len(window) >= jobs):
            break
    return window


def _batches(tasks: Mapping[int, Task]) -> dict[int, list[int]]:
    """Split the tasks into even batches that share a runner and sizes.

    A batch is a list of the tasks' numbers. The result maps each batch's first number to it, in ascending order.
    """
    alike: dict[tuple[object, ...], list[int]] = {}
    for number, (runner, problem) in tasks.items():
        alike.setdefault((runner, *problem.sizes.values()), []).append(number)
    batches = []
    for numbers in alike.values():
        runner, problem = tasks[numbers[0]]
        try:
            most = runner.batch_size(problem)
        except LimitError:
            most = 1
        count = -(-len(numbers) // most)
        batches += [numbers[len(numbers) * k // count : len(numbers) * (k + 1) // count] for k in range(count)]
    return {numbers[0]: numbers for numbers in sorted(batches)}


def _attempt(solve: Solve[Answer], tasks: Sequence[Task], cancelled: Event) -> list[Answer | LimitError]:
    """Solve a batch. If it exceeds a limit, solve its problems one by one, so that only those at fault fail."""
    try:
        return list(solve(tasks[0][0], [problem for _, problem in tasks], cancelled))
    except LimitError as error:
        if len(tasks) == 1:
            return [error.with_traceback(None)]
    return [_attempt(solve, [task], cancelled)[0] for task in tasks]


def thread_count(jobs: int | None) -> int:
    """The number of threads for `jobs`. None means one for each CPU that this process may use."""
    if jobs is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs < 1:
        raise OptionError(f"the number of jobs must be 1 or more, not {jobs}")
    return jobs
