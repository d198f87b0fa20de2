"""Inside and outside values over a forest whose labels have subsymbols, so that a node's value is a vector.

An edge has a block: for each pair of its premises' subsymbols that matters, a row of factors over its own node's.
A node's vector is scaled by a power of two of its own. It and its outside vector multiply to probabilities.
"""

import math
from typing import Any

import numpy as np

from deductive.engine.dense.kernel.packed import CHILDREN, FOREST_ARRAYS, HYPEREDGE, NO_NODE
from deductive.engine.dense.kernel.scaling import EMPTY
from deductive.engine.jit.arithmetic import PLAIN32
from deductive.engine.jit.compiling import helper, inline, keep_rolled
from deductive.engine.jit.header import Schema
from deductive.engine.jit.lanes import first_lanes, lane_sum, load, spread, store, zeros
from deductive.engine.jit.scalars import exponent_of, power_of_two

# In place of a block: the one premise's vector is passed on as it is.
SAME = -1
REFINE, DECODE, WEIGH_PROOF, COUNT = range(4)
# What is smaller than this beside a vector's largest is dropped, as float32 would be slow on it and then lose it.
NEGLIGIBLE, LEAST_EXPONENT = 1e-14, -60
LEAST_PROBABILITY = 1e-30

BLOCKS = Schema(
    "blocks",
    {
        **FOREST_ARRAYS,
        # By way: its block, which of its children have the block's second and third axes, and whether it is a rule's.
        "hyperedge_block": np.int32,
        "hyperedge_left": np.int8,
        "hyperedge_right": np.int8,
        "hyperedge_is_rule": np.int8,
        "label_first": np.int32,  # where each label's subsymbols begin
        "block_rows": np.int32,
        "block_first": np.int64,
        "block_stride": np.int32,
        "row_left": np.uint8,
        "row_right": np.uint8,
        "factors": PLAIN32,
        # The first vector has a one, and stands for a premise that is not there.
        "inside": PLAIN32,
        "outside": PLAIN32,
        "node_exponent": np.int64,
        "node_scale": np.float64,
        "alive": np.int8,
        "live": np.int32,  # the edges that are left, from each node's `first_edge` to its `live_end`
        "live_end": np.int32,
        "edge_factor": np.float64,
        "edge_exponent": np.int64,
        "edge_probability": np.float64,
        "edge_score": np.float64,
        "node_score": np.float64,
        "best_edge": np.int32,
        "proof": np.int32,
        "pending": np.int32,
        # For counting, over many forests side by side.
        "forest_first": np.int32,
        "counts": PLAIN32,
        "kin_share": np.float64,
        "merge_loss": np.float64,
    },
    "task arity stride base node_count is_first proof_room proof_size forest_count merging",
    "least_probability log_total",
)


@inline
def _vector(m: Any, node: int) -> int:
    at: int = 0 if node == NO_NODE else (node - m.base + 1) * m.stride
    return at


@inline
def _width(m: Any, node: int) -> int:
    width: int = m.label_first[m.node_label[node] + 1] - m.label_first[m.node_label[node]]
    return width


@inline
def _parts(m: Any, edge: int) -> tuple[int, int, int]:
    """Its block, and where the vectors of its premises are."""
    at = edge * (CHILDREN + m.arity)
    hyperedge = m.edge_fields[at + HYPEREDGE]
    left, right = m.hyperedge_left[hyperedge], m.hyperedge_right[hyperedge]
    return (
        m.hyperedge_block[hyperedge],
        _vector(m, m.edge_fields[at + CHILDREN + left]) if left >= 0 else 0,
        _vector(m, m.edge_fields[at + CHILDREN + right]) if right >= 0 else 0,
    )


@inline
def _weigh_edge(m: Any, edge: int) -> int:
    """Takes in the premises that have no subsymbols. Returns about the exponent of the edge's value."""
    at, factor, exponent = edge * (CHILDREN + m.arity), m.edge_share[edge], 0
    hyperedge = m.edge_fields[at + HYPEREDGE]
    for operand in range(m.arity):
        keep_rolled()
        child = m.edge_fields[at + CHILDREN + operand]
        if child != NO_NODE:
            exponent += m.node_exponent[child]
            if operand != m.hyperedge_left[hyperedge] and operand != m.hyperedge_right[hyperedge]:
                factor *= m.inside[_vector(m, child)]
    own = exponent_of(factor)
    m.edge_factor[edge], m.edge_exponent[edge] = factor * power_of_two(max(-1022, -own)), exponent + own
    total: int = exponent + own
    return total


@inline
def _add_block(m: Any, edge: int, own: int, width: int) -> None:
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
        store(inside, own + lane, load(inside, own + lane, zero) + added)


@helper
def _find_inside(m: Any, first: int, end: int) -> float:
    """For the nodes at these places. Returns the logarithm of the first one's value."""
    inside, zero = m.inside, zeros(m.inside, 1)
    for lane in range(m.stride):
        inside[lane] = 0.0 if lane else 1.0
    for place in range(end - 1, first - 1, -1):
        node = m.node_order[place]
        if not m.alive[node]:
            continue
        own, width, top = _vector(m, node), _width(m, node), EMPTY
        for lane in range(0, width, m.width):
            keep_rolled()
            store(inside, own + lane, zero)
            store(m.outside, own + lane, zero)
        for at in range(m.first_edge[place], m.live_end[place]):
            keep_rolled()
            top = max(top, _weigh_edge(m, m.live[at]))
        for at in range(m.first_edge[place], m.live_end[place]):
            edge = m.live[at]
            gap = m.edge_exponent[edge] - top
            m.edge_factor[edge] *= power_of_two(gap) if gap > LEAST_EXPONENT else 0.0
            _add_block(m, edge, own, width)
        largest = 0.0
        for lane in range(width):
            keep_rolled()
            largest = max(largest, inside[own + lane])
        exponent = exponent_of(largest) if largest > 0 else 0
        m.node_exponent[node] = top + exponent if largest > 0 else EMPTY
        scale = m.node_scale[node] = power_of_two(-exponent)
        for lane in range(width):
            keep_rolled()
            value = inside[own + lane] * scale
            inside[own + lane] = value if value > NEGLIGIBLE else 0.0
    root = m.node_order[first]
    if inside[_vector(m, root)] == 0:
        return -math.inf
    log_value: float = math.log(inside[_vector(m, root)]) + m.node_exponent[root] * math.log(2)
    return log_value


@inline
def _pass_down(m: Any, edge: int, own: int, width: int, scale: float) -> float:
    """Returns the edge's probability."""
    inside, outside, factors, zero = m.inside, m.outside, m.factors, zeros(m.inside, 1)
    lefts, rights, probability = m.row_left, m.row_right, np.float32(0)
    block, left, right = _parts(m, edge)
    for lane in range(0, width, m.width):
        keep_rolled()
        above = load(outside, own + lane, zero) * spread(np.float32(m.edge_factor[edge] * scale), zero)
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
def _find_outside(m: Any, first: int, end: int) -> None:
    """Also drops the edges that are less likely than `least_probability`, but for each node's best."""
    inside, outside, root = m.inside, m.outside, m.node_order[first]
    outside[_vector(m, root)] = 1 / inside[_vector(m, root)]
    for place in range(first, end):
        m.alive[m.node_order[place]] = int(place == first)
    for place in range(first, end):
        node = m.node_order[place]
        if not m.alive[node]:
            continue
        own, width, total, best = _vector(m, node), _width(m, node), 0.0, 0.0
        for lane in range(own, own + width):
            keep_rolled()
            outside[lane] = outside[lane] if inside[lane] > 0 else 0.0
        for at in range(m.first_edge[place], m.live_end[place]):
            probability = m.edge_probability[m.live[at]] = _pass_down(m, m.live[at], own, width, m.node_scale[node])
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
                # An axiom is no rule, and only chooses among its facts.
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
def _revive(m: Any, first: int, end: int) -> None:
    for place in range(first, end):
        m.alive[m.node_order[place]], m.live_end[place] = 1, m.first_edge[place + 1]
    for edge in range(m.first_edge[first], m.first_edge[end]):
        m.live[edge], m.edge_score[edge] = edge, 0.0


@helper
def _decode(m: Any) -> None:
    """Lists, in preorder, the edges of the proof whose rules' probabilities have the greatest product."""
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
    # A proof that has a node many times may not fit. Python knows by its size.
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
def _copy_proof(m: Any, size: int) -> None:
    """As a forest of its own, after the nodes and edges that there are."""
    stride, first, waiting = CHILDREN + m.arity, m.first_edge[m.node_count], 0
    m.first_edge[m.node_count + size] = first + size
    for step in range(size - 1, -1, -1):
        edge, node, copy = m.proof[step], m.node_count + step, first + step
        m.node_label[node] = m.node_label[m.proof[m.proof_room + step]]
        m.node_order[node], m.first_edge[node], m.edge_share[copy] = node, copy, m.edge_share[edge]
        for field in range(stride):
            keep_rolled()
            own = m.edge_fields[edge * stride + field]
            if field >= CHILDREN and own != NO_NODE:
                waiting -= 1
                own = m.pending[waiting]
            m.edge_fields[copy * stride + field] = own
        m.pending[waiting], waiting = node, waiting + 1


@helper
def _weigh_merges(m: Any, first: int, end: int) -> None:
    """For each pair of neighbouring subsymbols, about what the log total would lose if they were one."""
    for node in range(first, end):
        own, states = _vector(m, node), m.label_first[m.node_label[node]]
        for lane in range(0, _width(m, node) - 1, 2):
            keep_rolled()
            a, b, above_a, above_b = (
                m.inside[own + lane],
                m.inside[own + lane + 1],
                m.outside[own + lane],
                m.outside[own + lane + 1],
            )
            merged = (m.kin_share[states + lane] * a + m.kin_share[states + lane + 1] * b) * (above_a + above_b)
            m.merge_loss[states + lane] -= math.log(max(1 - a * above_a - b * above_b + merged, NEGLIGIBLE))


@helper
def weigh(m: Any) -> None:
    """Does the `task`."""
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
