"""An outside estimate from the grammar alone: how often each label stands next to each tag.

It follows Caraballo and Charniak's boundary figure of merit. A tag is a label with lexical rules.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from attrs import frozen

from deductive.grammar.binarize import Binarized, RuleTable
from deductive.grammar.rules import Floats, Ids

# The rarer tags of a grammar that has more share the last class.
MOST_TAGS = 63
# The share of each label's neighbours that is taken from all labels', so that no neighbour is impossible.
SMOOTHING = 0.01
UNREACHED = 1e-20
MOST_SWEEPS = 60


@frozen(eq=False)
class Boundaries:
    """The last class is the edge of the sentence, and it emits the word after the grammar's last.

    Attributes:
        follows: by label and class, how often the label comes just after that class.
        precedes: by label and class, the probability that that class comes next.
        emits: class and word, with the log probability of the word.
    """

    follows: Floats
    precedes: Floats
    emits: RuleTable


def estimate_boundaries(grammar: Binarized) -> Boundaries:
    labels = len(grammar.names)
    tables = (grammar.lexical, grammar.unary, grammar.binary, grammar.empty)
    p_lexical, p_unary, p_binary, p_empty = _normalized(tables, labels)
    tag, word = grammar.lexical.columns.T
    (above, below), (parent, left, right) = grammar.unary.columns.T, grammar.binary.columns.T

    def sums(targets: Ids, weights: Floats) -> Floats:
        return np.bincount(targets, weights, labels).astype(np.float64)

    null = np.zeros(labels)
    for _ in range(MOST_SWEEPS if len(p_empty) else 0):
        null = sums(parent, p_binary * null[left] * null[right]) + sums(above, p_unary * null[below])
        null += sums(grammar.empty.columns[:, 0], p_empty)
    parents = np.concatenate([above, parent, parent])
    children = np.concatenate([below, left, right])
    root = (np.arange(labels) == grammar.start).astype(np.float64)
    counts = _series(children, parents, np.concatenate([p_unary, p_binary, p_binary]), root[:, None])[:, 0]
    counts = np.clip(counts, UNREACHED, 1 / UNREACHED)

    tag_counts = sums(tag, counts[tag] * p_lexical)
    by_frequency = np.argsort(-tag_counts, kind="stable")[: len(set(tag.tolist()))]
    class_of = np.zeros(labels, np.int64)
    class_of[by_frequency] = np.minimum(np.arange(len(by_frequency)), MOST_TAGS - 1)
    edge = min(len(by_frequency), MOST_TAGS)
    own, outside = np.zeros((2, labels, edge + 1))
    own[np.arange(labels), class_of], outside[grammar.start, edge] = sums(tag, p_lexical), 1

    # The weight with which a child's left end, or its right end, is its parent's.
    shares_left = np.concatenate([p_unary, p_binary, p_binary * null[left]])
    shares_right = np.concatenate([p_unary, p_binary * null[right], p_binary])
    first, last = (_series(parents, children, shares, own) for shares in (shares_left, shares_right))
    siblings = counts[parent] * p_binary
    before = _series(children, parents, shares_left, _series(right, left, siblings, outside, last))
    after = _series(children, parents, shares_right, _series(left, right, siblings, outside, first))

    pairs, which = np.unique(class_of[tag] * len(grammar.words) + word, return_inverse=True)
    classes, words = np.divmod(pairs, max(1, len(grammar.words)))
    emitted = np.bincount(which, counts[tag] * p_lexical) / np.bincount(class_of, tag_counts)[classes].clip(
        1e-300
    )
    columns = np.column_stack([np.append(classes, edge), np.append(words, len(grammar.words))])
    emits = RuleTable(columns, np.log(np.append(emitted, 1).clip(UNREACHED)))
    return Boundaries(counts[:, None] * _smoothed(before), _smoothed(after), emits)


def _normalized(tables: tuple[RuleTable, ...], labels: int) -> list[Floats]:
    """Each rule's probability given its parent, which raw weights are not."""
    totals = np.full(labels, -np.inf)
    for table in tables:
        np.logaddexp.at(totals, table.columns[:, 0], table.log_weights)
    return [np.exp(table.log_weights - totals[table.columns[:, 0]]) for table in tables]


def _smoothed(neighbours: Floats) -> Floats:
    neighbours = neighbours + 1e-300
    overall = 0.99 * neighbours.sum(axis=0) / neighbours.sum() + 0.01 / neighbours.shape[1]
    smoothed: Floats = (1 - SMOOTHING) * neighbours / neighbours.sum(
        axis=1, keepdims=True
    ) + SMOOTHING * overall
    return smoothed


def _series(targets: Ids, sources: Ids, weights: Floats, base: Floats, given: Floats | None = None) -> Floats:
    """Roughly solves `x[target] = base[target] + Σ weight * x[source]`, or takes the sources from `given`."""
    order = np.flatnonzero(weights)
    order = order[np.argsort(targets[order], kind="stable")]
    starts = targets[order].searchsorted(np.arange(len(base) + 1))
    solution, sources, weights = base.copy(), sources[order], weights[order]
    for sweep in range(MOST_SWEEPS if given is None else 1):
        source_rows = solution if given is None else given
        if _compiled_sweep()(
            starts, sources, weights, np.ascontiguousarray(base), source_rows, solution, sweep % 2
        ):
            break
    return solution


def _sweep(
    starts: Any, sources: Any, weights: Any, base: Any, rows: Any, solution: Any, downward: int
) -> bool:
    """One Gauss-Seidel sweep; True if it changed little. A grammar that need not end is held at a ceiling."""
    settled, row = True, np.empty(base.shape[1])
    for step in range(len(base)):
        target = len(base) - 1 - step if downward else step
        for column in range(len(row)):
            row[column] = base[target, column]
        for edge in range(starts[target], starts[target + 1]):
            source, weight = sources[edge], weights[edge]
            for column in range(len(row)):
                row[column] += weight * rows[source, column]
        old = new = 0.0
        for column in range(len(row)):
            old, solution[target, column] = old + solution[target, column], min(row[column], 1e100)
            new += solution[target, column]
        settled &= new <= old * 1.003
    return settled


@cache
def _compiled_sweep() -> Callable[..., bool]:
    compiled: Callable[..., bool]
    try:
        compiled = numba.njit(cache=True)(_sweep)
    except RuntimeError:  # numba has nowhere to write
        compiled = numba.njit(_sweep)
    return compiled
