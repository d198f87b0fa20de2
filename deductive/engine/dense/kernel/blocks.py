"""The inside-outside algorithm over a packed forest whose labels have subsymbols, so that a node's value is a vector.

Each edge has a *block*, a sparse array of factors by the subsymbols of its head and of up to two premises. A block is
stored as rows: one for each pair of the premises' subsymbols that matters, running over the head's subsymbols.

Each node's inside vector is scaled by a power of two of its own, which keeps float32 in range. Its outside vector is
scaled inversely, so that their product is each subsymbol's posterior probability.
"""

import math
from typing import Any

import numpy as np

from deductive.engine.dense.kernel.packed import CHILDREN, HYPEREDGE, NO_NODE, PackedForest
from deductive.engine.dense.kernel.scaling import EMPTY
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.header import Float64s, Int8s, Int32s, Int64s, Plain32s, Schema, UInt8s
from deductive.engine.jit.lanes import first_lanes, lane_sum, load, spread, store, zeros
from deductive.engine.jit.scalars import exponent_of, power_of_two

# In place of a block: the vector of the one premise is passed on unchanged.
SAME = -1
# The tasks that `weigh` describes.
REFINE, DECODE, WEIGH_PROOF, COUNT = range(4)
# What is this much smaller than a vector's largest value, or this many powers of two below a node's heaviest edge,
# is dropped: float32 would be slow on it, and then lose it.
NEGLIGIBLE, LEAST_EXPONENT = 1e-14, -60
# A floor on an edge's probability, which keeps its logarithm finite.
LEAST_PROBABILITY = 1e-30


class BlockForest(PackedForest):
    """The memory of this kernel: a packed forest, the blocks of one refinement, and the nodes' vectors."""

    task: int  # REFINE, DECODE, WEIGH_PROOF or COUNT
    arity: int  # the most premises that an edge has
    node_count: int  # the nodes of the forest
    is_first: int  # whether this is the first refinement, so that nothing has been pruned yet
    least_probability: float  # an edge whose posterior probability is less than this is pruned
    log_total: float  # the result: the log of the root's inside value, summed over the forests

    hyperedge_block: Int32s  # by hyperedge: its block, or SAME
    hyperedge_left: Int8s  # by hyperedge: which premise goes with the block's second axis; negative for none
    hyperedge_right: Int8s  # the same for the third axis
    hyperedge_is_rule: Int8s  # by hyperedge: false if it proves an axiom
    label_first: Int32s  # by label: the number of its first subsymbol
    block_rows: Int32s  # by block: its first row
    block_first: Int64s  # by block: where its first row is in `factors`
    block_stride: Int32s  # by block: how far apart its rows are there
    row_left: UInt8s  # by row of a block: the left premise's subsymbol
    row_right: UInt8s  # by row of a block: the right premise's subsymbol
    factors: Plain32s  # the rows, each with a factor for each subsymbol of the head

    stride: int  # the room for one node's vector
    base: int  # the node that has the second vector; the first is (1, 0, ...) and stands for an absent premise
    inside: Plain32s  # the nodes' inside vectors
    outside: Plain32s  # their outside vectors, divided by the total
    node_exponent: Int64s  # by node: the power of two that its inside vector lacks
    node_scale: Float64s  # by node: the factor by which the sum of its edges was normalized
    alive: Int8s  # by node: whether it has survived pruning
    live: Int32s  # the edges that have survived, from each node's `first_edge` to its `live_end`
    live_end: Int32s  # by place in `node_order`
    edge_factor: Float64s  # by edge: the number by which its block is multiplied
    edge_exponent: Int64s  # by edge: the exponent of that number, before it is put on its node's scale
    edge_probability: Float64s  # by edge: its posterior probability
    edge_score: Float64s  # by edge: the log of that, summed over the refinements so far

    node_score: Float64s  # by node: the greatest sum of `edge_score` over a proof of it
    best_edge: Int32s  # by node: the last edge of that proof
    proof: Int32s  # one proof's edges in preorder; from `proof_room` on, their nodes
    proof_room: int  # the most edges that fit there
    proof_size: int  # how many are there
    pending: Int32s  # the stack for walking a proof

    forest_count: int  # for COUNT: how many forests lie end to end
    forest_first: Int32s  # by forest: its first node
    counts: Plain32s  # laid out as `factors`: the derivative of `log_total` by each factor
    merging: int  # whether to fill `merge_loss`
    kin_share: Float64s  # by subsymbol: its share of the frequency of the pair that one split made
    merge_loss: Float64s  # at the first subsymbol of each pair: about what merging the pair takes from `log_total`


BLOCKS = Schema.of("blocks", BlockForest)


@inline
def _vector(m: BlockForest, node: int) -> int:
    """Returns where a node's vector begins in `inside` and `outside`."""
    return 0 if node == NO_NODE else (node - m.base + 1) * m.stride


@inline
def _width(m: BlockForest, node: int) -> int:
    """Returns how many subsymbols a node's label has."""
    return m.label_first[m.node_label[node] + 1] - m.label_first[m.node_label[node]]


@inline
def _parts(m: BlockForest, edge: int) -> tuple[int, int, int]:
    """Returns an edge's block, and where the vectors of its left and right premises begin."""
    at = edge * (CHILDREN + m.arity)
    hyperedge = m.edge_fields[at + HYPEREDGE]
    left, right = m.hyperedge_left[hyperedge], m.hyperedge_right[hyperedge]
    return (
        m.hyperedge_block[hyperedge],
        _vector(m, m.edge_fields[at + CHILDREN + left]) if left >= 0 else 0,
        _vector(m, m.edge_fields[at + CHILDREN + right]) if right >= 0 else 0,
    )


@inline
def _weigh_edge(m: BlockForest, edge: int) -> int:
    """Sets an edge's factor: its share, times the values of the premises that have no subsymbols.

    The factor is split into a mantissa and an exponent, to which all premises' exponents are added. That exponent is
    returned, as a rough size of the edge's value.
    """
    at, factor, exponent = edge * (CHILDREN + m.arity), m.edge_share[edge], 0
    hyperedge = m.edge_fields[at + HYPEREDGE]
    for operand in range(m.arity):
        keep_rolled()
        child = m.edge_fields[at + CHILDREN + operand]
        if child != NO_NODE:
            exponent += m.node_exponent[child]
            if operand != m.hyperedge_left[hyperedge] and operand != m.hyperedge_right[hyperedge]:
                factor *= m.inside[_vector(m, child)]
    factor_exponent = exponent_of(factor)
    m.edge_factor[edge], m.edge_exponent[edge] = (
        factor * power_of_two(max(-1022, -factor_exponent)),
        exponent + factor_exponent,
    )
    total: int = exponent + factor_exponent
    return total


@inline
def _add_block(m: BlockForest, edge: int, head: int, width: int) -> None:
    """Adds an edge's part to the inside vector that begins at `head` and has `width` subsymbols."""
    inside, factors, lefts, rights, zero = m.inside, m.factors, m.row_left, m.row_right, zeros(m.inside, 1)
    block, left, right = _parts(m, edge)
    for lane in range(0, width, m.width):
        keep_rolled()
        total, other = zero, zero
        if block == SAME:
            total = load(inside, left + lane, zero)
        else:
            row, end, stride = m.block_rows[block], m.block_rows[block + 1], m.block_stride[block]
            at = m.block_first[block] + lane
            # Two sums hide each other's latency.
            while row < end:
                keep_rolled()
                total += spread(inside[left + lefts[row]] * inside[right + rights[row]], zero) * load(factors, at, zero)
                if row + 1 < end:
                    both = inside[left + lefts[row + 1]] * inside[right + rights[row + 1]]
                    other += spread(both, zero) * load(factors, at + stride, zero)
                row, at = row + 2, at + 2 * stride
        added = first_lanes(total + other, width - lane) * spread(np.float32(m.edge_factor[edge]), zero)
        store(inside, head + lane, load(inside, head + lane, zero) + added)


@helper
def _find_inside(m: BlockForest, first: int, end: int) -> float:
    """Finds the inside vectors of the live nodes from place `first` to `end` of `node_order`, premises first.

    It also clears their outside vectors. Returns the log inside value of the root, which is at place `first`.
    """
    inside, zero = m.inside, zeros(m.inside, 1)
    for lane in range(m.stride):
        inside[lane] = 0.0 if lane else 1.0
    for place in range(end - 1, first - 1, -1):
        node = m.node_order[place]
        if not m.alive[node]:
            continue
        head, width, top = _vector(m, node), _width(m, node), EMPTY
        for lane in range(0, width, m.width):
            keep_rolled()
            store(inside, head + lane, zero)
            store(m.outside, head + lane, zero)
        for at in range(m.first_edge[place], m.live_end[place]):
            keep_rolled()
            top = max(top, _weigh_edge(m, m.live[at]))
        for at in range(m.first_edge[place], m.live_end[place]):
            edge = m.live[at]
            gap = m.edge_exponent[edge] - top
            m.edge_factor[edge] *= power_of_two(gap) if gap > LEAST_EXPONENT else 0.0
            _add_block(m, edge, head, width)
        largest = 0.0
        for lane in range(width):
            keep_rolled()
            largest = max(largest, inside[head + lane])
        exponent = exponent_of(largest) if largest > 0 else 0
        m.node_exponent[node] = top + exponent if largest > 0 else EMPTY
        scale = m.node_scale[node] = power_of_two(-exponent)
        for lane in range(width):
            keep_rolled()
            value = inside[head + lane] * scale
            inside[head + lane] = value if value > NEGLIGIBLE else 0.0
    root = m.node_order[first]
    if inside[_vector(m, root)] == 0:
        return -math.inf
    return math.log(inside[_vector(m, root)]) + m.node_exponent[root] * math.log(2)


@inline
def _pass_down(m: BlockForest, edge: int, head: int, width: int, scale: float) -> float:
    """Passes the outside vector at `head` through an edge to its premises. Returns the edge's posterior probability."""
    inside, outside, factors, zero = m.inside, m.outside, m.factors, zeros(m.inside, 1)
    lefts, rights = m.row_left, m.row_right
    probability: Any = np.float32(0)
    block, left, right = _parts(m, edge)
    for lane in range(0, width, m.width):
        keep_rolled()
        above = load(outside, head + lane, zero) * spread(np.float32(m.edge_factor[edge] * scale), zero)
        if block == SAME:
            store(outside, left + lane, load(outside, left + lane, zero) + above)
            probability += lane_sum(above * load(inside, left + lane, zero))
            continue
        at, stride = m.block_first[block] + lane, m.block_stride[block]
        for row in range(m.block_rows[block], m.block_rows[block + 1]):
            keep_rolled()
            first, second = left + lefts[row], right + rights[row]
            share, a, b = lane_sum(above * load(factors, at, zero)), inside[first], inside[second]
            outside[first] += share * b
            outside[second] += share * a
            probability += share * (a * b)
            if m.task == COUNT:
                store(m.counts, at, load(m.counts, at, zero) + above * spread(a * b, zero))
            at += stride
    at = edge * (CHILDREN + m.arity)
    hyperedge = m.edge_fields[at + HYPEREDGE]
    for operand in range(m.arity):
        keep_rolled()
        child = m.edge_fields[at + CHILDREN + operand]
        if (
            child != NO_NODE
            and operand != m.hyperedge_left[hyperedge]
            and operand != m.hyperedge_right[hyperedge]
            and probability > 0
        ):
            outside[_vector(m, child)] += probability / inside[_vector(m, child)]
    return float(probability)


@helper
def _find_outside(m: BlockForest, first: int, end: int) -> None:
    """Finds the outside vectors and the edges' probabilities from the root down, and prunes as it goes.

    An edge below `least_probability` is dropped unless it is its node's best. A node that no edge needs any more dies.
    """
    inside, outside, root = m.inside, m.outside, m.node_order[first]
    outside[_vector(m, root)] = 1 / inside[_vector(m, root)]
    for place in range(first, end):
        m.alive[m.node_order[place]] = int(place == first)
    for place in range(first, end):
        node = m.node_order[place]
        if not m.alive[node]:
            continue
        head, width, total, best = _vector(m, node), _width(m, node), 0.0, 0.0
        for lane in range(head, head + width):
            keep_rolled()
            outside[lane] = outside[lane] if inside[lane] > 0 else 0.0
        for at in range(m.first_edge[place], m.live_end[place]):
            probability = m.edge_probability[m.live[at]] = _pass_down(m, m.live[at], head, width, m.node_scale[node])
            total, best = total + probability, max(best, probability)
        kept = m.first_edge[place]
        for at in range(m.first_edge[place], m.live_end[place]):
            keep_rolled()
            edge = m.live[at]
            fields, probability = edge * (CHILDREN + m.arity), m.edge_probability[edge]
            if probability < min(best, m.least_probability):
                continue
            m.live[kept], kept = edge, kept + 1
            if m.task == REFINE:
                # An axiom is no rule, so its edge is scored by its probability given the node.
                share = (
                    probability
                    if m.hyperedge_is_rule[m.edge_fields[fields + HYPEREDGE]] or total == 0
                    else probability / total
                )
                m.edge_score[edge] += math.log(max(share, LEAST_PROBABILITY))
            for operand in range(m.arity):
                keep_rolled()
                child = m.edge_fields[fields + CHILDREN + operand]
                if child != NO_NODE:
                    m.alive[child] = 1
        m.live_end[place] = kept


@helper
def _revive(m: BlockForest, first: int, end: int) -> None:
    """Undoes all pruning of the nodes from place `first` to `end`, and clears their edges' scores."""
    for place in range(first, end):
        m.alive[m.node_order[place]], m.live_end[place] = 1, m.first_edge[place + 1]
    for edge in range(m.first_edge[first], m.first_edge[end]):
        m.live[edge], m.edge_score[edge] = edge, 0.0


@helper
def _decode(m: BlockForest) -> None:
    """Max-rule decoding: lists in `proof` the proof whose rules' posterior probabilities have the greatest product."""
    stride = CHILDREN + m.arity
    for place in range(m.node_count - 1, -1, -1):
        node = m.node_order[place]
        m.node_score[node] = -math.inf
        for at in range(m.first_edge[place], m.live_end[place] if m.alive[node] else 0):
            edge = m.live[at]
            score = m.edge_score[edge]
            for field in range(edge * stride + CHILDREN, (edge + 1) * stride):
                keep_rolled()
                score += 0.0 if m.edge_fields[field] == NO_NODE else m.node_score[m.edge_fields[field]]
            if score > m.node_score[node]:
                m.node_score[node], m.best_edge[node] = score, edge
    waiting, m.pending[0], size = 1, 0, 0
    # A proof that uses a node many times may not fit. Python sees that from `proof_size`.
    while waiting and size < m.proof_room:
        edge = m.proof[size] = m.best_edge[m.pending[waiting - 1]]
        m.proof[m.proof_room + size] = m.pending[waiting - 1]
        waiting, size = waiting - 1, size + 1
        for field in range((edge + 1) * stride - 1, edge * stride + CHILDREN - 1, -1):
            keep_rolled()
            if m.edge_fields[field] != NO_NODE:
                m.pending[waiting], waiting = m.edge_fields[field], waiting + 1
    m.proof_size = size


@helper
def _copy_proof(m: BlockForest, size: int) -> None:
    """Appends the proof in `proof` to the forest's arrays as a forest of its own, so that it can be weighed alone."""
    stride, first, waiting = CHILDREN + m.arity, m.first_edge[m.node_count], 0
    m.first_edge[m.node_count + size] = first + size
    for step in range(size - 1, -1, -1):
        edge, node, copy = m.proof[step], m.node_count + step, first + step
        m.node_label[node] = m.node_label[m.proof[m.proof_room + step]]
        m.node_order[node], m.first_edge[node], m.edge_share[copy] = node, copy, m.edge_share[edge]
        for field in range(stride):
            keep_rolled()
            content = m.edge_fields[edge * stride + field]
            if field >= CHILDREN and content != NO_NODE:
                waiting -= 1
                content = m.pending[waiting]
            m.edge_fields[copy * stride + field] = content
        m.pending[waiting], waiting = node, waiting + 1


@helper
def _weigh_merges(m: BlockForest, first: int, end: int) -> None:
    """Adds to `merge_loss`, for each pair of subsymbols, about what the log total would lose if the two were one.

    The loss is taken at each node separately, as if the pair were merged only there.
    """
    for node in range(first, end):
        at, first_subsymbol = _vector(m, node), m.label_first[m.node_label[node]]
        for lane in range(0, _width(m, node) - 1, 2):
            keep_rolled()
            a, b = m.inside[at + lane], m.inside[at + lane + 1]
            above_a, above_b = m.outside[at + lane], m.outside[at + lane + 1]
            pair = first_subsymbol + lane
            merged = (m.kin_share[pair] * a + m.kin_share[pair + 1] * b) * (above_a + above_b)
            m.merge_loss[pair] -= math.log(max(1 - a * above_a - b * above_b + merged, NEGLIGIBLE))


@helper
def weigh(m: BlockForest) -> None:
    """The kernel's entry: does `m.task`, and leaves the log of the total weight in `log_total`.

    - REFINE finds inside and outside vectors, adds to the edges' scores, and prunes the forest for the next refinement.
    - DECODE finds the max-rule proof, and weighs it.
    - WEIGH_PROOF sums the weight of the proof in `proof` over its subsymbols.
    - COUNT adds up expected counts over many forests, for training.
    """
    first, end = 0, m.node_count
    if m.task == DECODE:
        _decode(m)
    if m.task == DECODE or m.task == WEIGH_PROOF:
        _copy_proof(m, m.proof_size)
        first, end = end, end + m.proof_size
    m.log_total = 0.0
    for forest in range(m.forest_count if m.task == COUNT else 1):
        if m.task == COUNT:
            first, end = m.forest_first[forest], m.forest_first[forest + 1]
            m.base = first
        if m.task != REFINE or m.is_first:
            _revive(m, first, end)
        log_value = _find_inside(m, first, end)
        m.log_total += log_value
        if (m.task == REFINE or m.task == COUNT) and log_value > -math.inf:
            _find_outside(m, first, end)
            if m.merging:
                _weigh_merges(m, first, end)
