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
    from dask.distributed import Client, KilledWorker
    from distributed.client import ClosedClientError
except ImportError:
    raise OptionError("this needs Dask: pip install 'dask[distributed]'") from None

from deductive.grammar import Grammar
from deductive.parser import Parse, Parser
from deductive.spreading import in_turn
from deductive.training.reestimation import Round, reestimate_by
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


def _over(bag: Any, job: Job) -> Any:
    return bag.map_partitions(_run, dask.delayed(_packed(job), traverse=False))


def _parsed(parser: Parser, settings: dict[str, Any], sentences: Iterable[Any]) -> list[Parse]:
    return list(parser.parse_all(sentences, 1, **settings))


def parse(parser: Parser, sentences: Any, **settings: Any) -> Any:
    """A lazy bag with a `Parse` for each of the bag's sentences. The `settings` are those of `parse_all`."""
    return _over(sentences, partial(_parsed, parser, settings))


def perplexity(grammar: Grammar, sentences: Any, **settings: Any) -> Perplexity:
    """As `deductive.perplexity`, for a bag."""
    parses, total = parse(Parser(grammar, semiring="inside", **settings), sentences), Perplexity()
    for words, value in parses.map(lambda own: (len(own.tokens), own.value)).filter(lambda own: own[0]).compute():
        total.add(words, value)
    return total


def reestimate(grammar: Grammar, sentences: Any, iterations: int = 10, **settings: Any) -> Iterator[Round]:
    """As `deductive.reestimate`, for a bag. Its sums go by partition, so their last digits may differ."""
    return reestimate_by(
        lambda job: _over(sentences, lambda own: [job(list(own))]).compute(), grammar, iterations, jobs=1, **settings
    )


@contextmanager
def scheduled(address: str) -> Iterator[Callable[[Job, Iterable[Any]], Iterator[Any]]]:
    """What runs a job on chunks, lazily and in order. The scheduler gives a lost worker's chunks to the others."""
    try:
        client = Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None

    def spread(job: Job, chunks: Iterable[Any]) -> Iterator[Any]:
        # Unlike scattered data, a task's result can be made again when its worker is gone.
        packed = client.submit(tuple, _packed(job), pure=False)
        threads = sum(client.nthreads().values())
        return in_turn(
            lambda chunk: client.submit(partial(_run, chunk), packed, key=f"deductive-{uuid4()}"),
            chunks,
            2 * threads + 2,
        )

    with client:
        if not client.nthreads():
            logging.getLogger("deductive").info("%s has no workers yet; waiting for one", address)
            client.wait_for_workers(1)
        try:
            yield spread
        except (CancelledError, ClosedClientError):
            raise InputError(f"{address}: the scheduler was lost; with -o, parse can --resume") from None
        except KilledWorker:
            raise InputError(f"{address}: one chunk killed several workers, perhaps for want of memory") from None
