"""Four dynamic programs as one would write them for numba. Each keeps its table, and returns its derivation."""

import numpy as np
from numba import njit


@njit
def eisner(scores):
    """The best score, and each word's head."""
    n = len(scores)
    # Each triangle is stored both ways round, so that every inner loop reads along rows.
    right, left = np.full((n, n), -np.inf), np.full((n, n), -np.inf)
    right_by_end, left_by_head, right_arc, left_arc = right.copy(), right.copy(), right.copy(), right.copy()
    splits = np.zeros((3, n, n), np.int32)
    for i in range(n):
        right[i, i] = left[i, i] = right_by_end[i, i] = left_by_head[i, i] = 0
    for width in range(1, n):
        for i in range(n - width):
            j = i + width
            best, split = _best_sum(right[i, i:j], left_by_head[j, i + 1 : j + 1])
            right_arc[i, j], left_arc[j, i], splits[0, i, j] = best + scores[i, j], best + scores[j, i], i + split
            best, split = _best_sum(right_arc[i, i + 1 : j + 1], right_by_end[j, i + 1 : j + 1])
            right[i, j] = right_by_end[j, i] = best
            splits[1, i, j] = i + 1 + split
            best, split = _best_sum(left[i, i:j], left_arc[j, i:j])
            left[i, j] = left_by_head[j, i] = best
            splits[2, i, j] = i + split
    heads, pending = np.full(n, -1), [(1, 0, n - 1)]
    while pending:
        kind, i, j = pending.pop()
        k = splits[kind, i, j]
        if kind == 0:
            pending += [(1, i, k), (2, k + 1, j)]
        elif i < j and kind == 1:
            heads[k] = i
            pending += [(0, i, k), (1, k, j)]
        elif i < j:
            heads[k] = j
            pending += [(2, i, k), (0, k, j)]
    return right[0, n - 1], heads


@njit(inline="always")
def _best_sum(first, second):
    best, place = -np.inf, 0
    for k in range(len(first)):
        if first[k] + second[k] > best:
            best, place = first[k] + second[k], k
    return best, place


@njit
def fold_rna(bases, pair_scores, shortest_loop):
    """The best score, and each base's partner."""
    n = len(bases)
    fold, stems, opened = np.zeros((n + 1, n + 1)), np.empty(n), np.full((n + 1, n + 1), -1, np.int32)
    for j in range(n):
        for i in range(j, -1, -1):
            stems[i] = pair_scores[bases[i], bases[j]] + fold[i + 1, j] if j - i > shortest_loop else -np.inf
            best, split = _best_sum(fold[i, i : j + 1], stems[i : j + 1])
            fold[i, j + 1] = max(best, fold[i, j])
            if best > fold[i, j]:
                opened[i, j + 1] = i + split
    partners, pending = np.full(n, -1), [(0, n)]
    while pending:
        i, end = pending.pop()
        k = opened[i, end]
        if k >= 0:
            partners[k], partners[end - 1] = end - 1, k
            pending += [(i, np.int64(k)), (k + 1, end - 1)]
        elif i < end:
            pending.append((i, end - 1))
    return fold[0, n], partners


@njit
def edit_distance(source, target, costs, gap):
    """The least cost, and the cells of its path."""
    m, n = len(source), len(target)
    table = np.empty((m + 1, n + 1), np.float32)
    table[0] = np.arange(n + 1) * gap
    for i in range(m):
        above, row, own = table[i], table[i + 1], costs[source[i]]
        best = row[0] = np.float32(i + 1) * gap
        for j in range(n):
            best = row[j + 1] = min(min(above[j] + own[target[j]], above[j + 1] + gap), best + gap)
    path, count, i, j = np.empty((m + n + 1, 2), np.int64), 0, m, n
    while i >= 0 and j >= 0:
        path[count, 0], path[count, 1], count = i, j, count + 1
        if i and j and table[i, j] == table[i - 1, j - 1] + costs[source[i - 1], target[j - 1]]:
            i, j = i - 1, j - 1
        elif j == 0 or (i and table[i, j] == table[i - 1, j] + gap):
            i -= 1
        else:
            j -= 1
    return table[m, n], path[:count]


@njit
def tag(words, first, into, emit_by_word):
    """The best score and tags. The tables are logarithms, and `into` is by tag and previous tag."""
    n, tags = len(words), len(first)
    table, previous = np.empty((n, tags)), np.zeros((n, tags), np.int32)
    table[0] = first + emit_by_word[words[0]]
    for i in range(1, n):
        for own in range(tags):
            best, previous[i, own] = _best_sum(table[i - 1], into[own])
            table[i, own] = best + emit_by_word[words[i], own]
    path = np.full(n, table[n - 1].argmax())
    for i in range(n - 1, 0, -1):
        path[i - 1] = previous[i, path[i]]
    return table[n - 1].max(), path
