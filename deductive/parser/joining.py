"""Joins the answers for the sentences on one line into one answer for the line."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from math import prod
from typing import Any

from deductive._util.limits import MOST_LISTED
from deductive.errors import LimitError
from deductive.parser.answers import Parse
from deductive.semirings import Semiring
from deductive.text.sentences import WRAPPERS, Tokenized, passage_of
from deductive.treebank import Tree

# Takes a list of parses for each sentence. Yields, for each parse of the line, the parse that it has for each sentence.
Combine = Callable[[Sequence[Sequence[Parse]]], Iterable[Sequence[Parse]]]


def reason_for_line(reason: str, place: int, count: int) -> str:
    """The reason, prefixed with which sentence it is about if the line has several. `place` counts from 0."""
    return reason if count == 1 else f"sentence {place + 1} of {count}: {reason}"


def answers_for_line(
    line: Tokenized, lists: Sequence[Sequence[Parse]], combine: Combine, semiring: Semiring[Any]
) -> list[Parse]:
    """The line's parses from each sentence's list of parses, or else the one answer that says why it has none."""
    firsts = [parses[0] for parses in lists]
    if any(parse.reason for parse in firsts):
        return [joined(line, firsts, semiring)]
    try:
        return [joined(line, parses, semiring) for parses in combine(lists)]
    except LimitError as error:
        tokens = tuple(token for parse in firsts for token in parse.tokens)
        return [Parse(tokens, semiring.zero, exact=False, reason=str(error), refused=True, passage=passage_of(line))]


def joined(line: Tokenized, parses: Sequence[Parse], semiring: Semiring[Any]) -> Parse:
    """Join one answer for each sentence into the line's answer. If a sentence has no parse, neither has the line.

    The values are multiplied. Trees that all have one wrapper label at the root, such as `ROOT`, share that root.
    Other trees become the children of a new one.
    """
    tokens = tuple(token for parse in parses for token in parse.tokens)
    common: dict[str, Any] = {
        "exact": all(parse.exact for parse in parses),
        "passage": passage_of(line),
        "sentences": tuple(parses),
    }
    for place, parse in enumerate(parses):
        if parse.reason:
            reason = reason_for_line(parse.reason, place, len(parses))
            return Parse(tokens, semiring.zero, reason=reason, refused=parse.refused, **common)
    value = reduce(semiring.times, (parse.value for parse in parses))
    trees = [parse.tree for parse in parses if parse.tree]
    if not trees:
        return Parse(tokens, value, **common)
    shares_root = all(tree.label == trees[0].label and tree.label in WRAPPERS for tree in trees)
    if shares_root:
        tree = Tree(trees[0].label, tuple(child for tree in trees for child in tree.children))
    else:
        tree = Tree(WRAPPERS[0], tuple(trees))
    confidences = None
    if parses[0].confidences is not None:
        skipped = 1 if shares_root else 0
        confidences = (1.0, *(confidence for parse in parses for confidence in (parse.confidences or ())[skipped:]))
    return Parse(tokens, value, tree, confidences=confidences, **common)


def in_step(lists: Sequence[Sequence[Parse]]) -> Iterable[Sequence[Parse]]:
    """Combine the first parse of each sentence, then the second of each, and so on, as suits independent samples."""
    return zip(*lists, strict=True)


def k_best_combinations(lists: Sequence[Sequence[Parse]], k: int | None) -> Iterable[Sequence[Parse]]:
    """The `k` best combinations of one parse from each list, or all of them if `k` is None.

    Raises:
        LimitError: if all are asked for, and they are too many to list.
    """
    if k is None and prod(map(len, lists)) > MOST_LISTED:
        raise LimitError(f"there are more than {MOST_LISTED:,} parses: ask for the best few, as with --kbest 10")
    return islice(best_combinations([iter(parses) for parses in lists]), k)


def best_combinations(lists: Sequence[Iterator[Parse]]) -> Iterator[list[Parse]]:
    """Yield each combination of one parse from each list, from the best sum of log probabilities down.

    The lists are best first, and are read no further than needed. A combination is written as the lists in which it
    does not take the first parse, each with the rank that it takes. Its successors go one rank further down in the
    last of those lists or in a later one, so each combination is reached once.
    """
    known = [[*islice(parses, 1)] for parses in lists]
    if not all(known):
        return
    # Each entry has a combination's loss of log probability against the best one, and its (list, rank) pairs.
    queue: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0.0, ())]
    while queue:
        loss, changes = heapq.heappop(queue)
        ranks = dict(changes)
        yield [parses[ranks.get(place, 0)] for place, parses in enumerate(known)]
        for place in range(changes[-1][0] if changes else 0, len(lists)):
            parses, rank = known[place], ranks.get(place, 0) + 1
            if rank == len(parses):
                parses += islice(lists[place], 1)
            if rank < len(parses):
                step = parses[rank - 1].value - parses[rank].value
                heapq.heappush(queue, (loss + step, tuple((ranks | {place: rank}).items())))
