"""Parses a treebank's sentences under several strategies, and takes the time and the scores of each."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from attrs import frozen

from deductive.errors import InputError, OptionError
from deductive.grammar import Grammar
from deductive.parser.parser import Parser
from deductive.strategies import Strategy, as_strategy
from deductive.treebank import Tree
from deductive.treebank.evaluation import LENGTH_BAND, evaluate
from deductive.treebank.parameters import Parameters
from deductive.treebank.refining import debinarize
from deductive.treebank.scoring import Scores
from deductive.treebank.tree import as_tree

MOST_IN_RANGE = 1000


@frozen
class Trial:
    """Attributes:
    seconds: by the wall clock, without loading and compiling.
    by_length: for each band of lengths, its mean length and its seconds a sentence.
    """

    strategy: str
    seconds: float
    scores: Scores
    by_length: Mapping[float, float]


def _expanded(strategy: Strategy | str | None) -> Sequence[Strategy | str | None]:
    if not isinstance(strategy, str) or not (found := re.fullmatch(r"(topk:)(\d{1,9})\.\.(\d{1,9})(,.*)?", strategy)):
        return [strategy]
    if not 0 < len(counts := range(int(found[2]), int(found[3]) + 1)) <= MOST_IN_RANGE:
        raise OptionError(f"{strategy} is no range of 1 to {MOST_IN_RANGE} strategies, such as topk:1..10")
    return [f"{found[1]}{count}{found[4] or ''}" for count in counts]


def sweep(
    grammar: Grammar,
    gold: Iterable[Tree],
    strategies: Iterable[Strategy | str | None],
    *,
    tags_as_leaves: bool = False,
    parameters: Parameters | None = None,
    jobs: int | None = 1,
    **settings: Any,
) -> Iterator[Trial]:
    """The trees must be clean. `topk:1..10` is a range, None is the default, and `settings` go to `Parser`."""
    strategies = [strategies] if isinstance(strategies, str) else strategies
    named = [(own, own and as_strategy(own)) for strategy in strategies for own in _expanded(strategy)]
    if not (trees := sorted(map(as_tree, gold), key=lambda tree: len(tree.leaves()))):
        raise InputError("there are no gold trees to parse")
    sentences = (tree.leaves() for tree in trees)
    bands = [list(own) for _, own in groupby(sentences, lambda words: (len(words) - 1) // (LENGTH_BAND // 2))]
    for name, strategy in named:
        parser, found, seconds = Parser(grammar, strategy=strategy or None, **settings), list[Tree | None](), []
        # Kernels are loaded for the first sentence that has only known words.
        known = (words for band in bands for words in band if None not in map(grammar.terminal_for, words))
        parser.parse(next(known, []))
        for band in bands:
            start = time.perf_counter()
            found += (parse.tree for parse in parser.parse_all(band, jobs))
            seconds.append(time.perf_counter() - start)
        found = found if grammar.trained else [tree and debinarize(tree) for tree in found]
        scores = evaluate(trees, found, parameters=parameters, tags_as_leaves=tags_as_leaves).scores
        by_length = {sum(map(len, band)) / len(band): own / len(band) for band, own in zip(bands, seconds, strict=True)}
        yield Trial(str(name or "default"), sum(seconds), scores, by_length)
