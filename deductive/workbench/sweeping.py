"""Parses a treebank's sentences under several strategies, and measures the time and the accuracy of each."""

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
    """The speed and the accuracy of one strategy in a `sweep`.

    Attributes:
        strategy: The strategy's name, as it was given.
        seconds: The wall-clock time to parse all the sentences, without loading and compiling.
        scores: The parses' scores against the gold trees.
        by_length: For each band of similar sentence lengths, a map from its mean length to its seconds per sentence.
    """

    strategy: str
    seconds: float
    scores: Scores
    by_length: Mapping[float, float]


def _expanded(strategy: Strategy | str | None) -> Sequence[Strategy | str | None]:
    """List the strategies in a range such as `topk:1..10`. Any other strategy stands only for itself."""
    match = re.fullmatch(r"topk:(\d{1,9})\.\.(\d{1,9})(,.*)?", strategy) if isinstance(strategy, str) else None
    if not match:
        return [strategy]
    counts = range(int(match[1]), int(match[2]) + 1)
    if not 0 < len(counts) <= MOST_IN_RANGE:
        raise OptionError(f"{strategy} is no range of 1 to {MOST_IN_RANGE} strategies, such as topk:1..10")
    return [f"topk:{count}{match[3] or ''}" for count in counts]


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
    """Parse the sentences of gold trees under each strategy in turn, and measure the time and the scores.

    Args:
        grammar: The grammar or model.
        gold: The correct trees, already cleaned of empty elements and function tags. Their leaves are parsed.
        strategies: Strategies or their names. A range such as `"topk:1..10"` stands for each strategy in it, and None
            for the grammar's default.
        tags_as_leaves: Whether to score every node as a phrase, as in `evaluate`. Use it if the leaves are tags.
        parameters: The EVALB settings for scoring. The default is as in `evaluate`.
        jobs: How many threads to use, or None for one on each core. One thread gives the steadiest times.
        **settings: Arguments for `Parser`, such as `rules` or `max_length`.

    Yields:
        A `Trial` for each strategy, as soon as it is done.

    Raises:
        OptionError: A strategy or a range is not valid.
        InputError: There are no gold trees.
    """
    strategies = [strategies] if isinstance(strategies, str) else strategies
    names = [name for strategy in strategies for name in _expanded(strategy)]
    # Resolve them all now, so that a misspelled one is reported before any long work.
    resolved = [as_strategy(name) if name else None for name in names]
    trees = sorted(map(as_tree, gold), key=lambda tree: len(tree.leaves()))
    if not trees:
        raise InputError("there are no gold trees to parse")
    sentences = (tree.leaves() for tree in trees)
    bands = [list(band) for _, band in groupby(sentences, lambda words: (len(words) - 1) // (LENGTH_BAND // 2))]
    for name, strategy in zip(names, resolved, strict=True):
        parser = Parser(grammar, strategy=strategy, **settings)
        # Load the kernels before the clock starts. A sentence with an unknown word might fail without loading them.
        known = (words for band in bands for words in band if None not in map(grammar.terminal_for, words))
        parser.parse(next(known, []))
        parsed: list[Tree | None] = []
        total_seconds, by_length = 0.0, {}
        for band in bands:
            start = time.perf_counter()
            parsed += (parse.tree for parse in parser.parse_all(band, jobs))
            seconds = time.perf_counter() - start
            total_seconds += seconds
            mean_length = sum(map(len, band)) / len(band)
            by_length[mean_length] = seconds / len(band)
        if not grammar.trained:  # a model undoes its own binarization
            parsed = [debinarize(tree) if tree else None for tree in parsed]
        scores = evaluate(trees, parsed, parameters=parameters, tags_as_leaves=tags_as_leaves).scores
        yield Trial(str(name or "default"), total_seconds, scores, by_length)
