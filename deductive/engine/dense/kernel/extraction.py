"""Extracts the likely part of a chart of sums as a packed forest, from the goal down.

An edge's posterior probability is its share of its node's inside value, times the node's probability. A node's is the
sum over the kept edges that use it, all of which are found before it is expanded. So no backward pass is needed. A node
whose hyperedges are all too unlikely keeps its best one, so the forest always has a proof.

For each node the generated kernel calls `next_node`, lists the hyperedges (listing.py), lists again if
`needs_another_look`, and calls `keep_hyperedges`.
"""

import math

from deductive.engine.dense.kernel.best_proof import address_of
from deductive.engine.dense.kernel.listing import begin_listing, raise_threshold
from deductive.engine.dense.kernel.memory import LEVEL_ORIGIN, STORE_FIELDS, Extraction
from deductive.engine.dense.kernel.packed import CHILDREN, HYPEREDGE, NO_NODE, USE
from deductive.engine.jit.compiling import helper, inline

# Through rounding, a node's hyperedges may add up to this many times its value.
ROUNDING = 1 + 1e-9
# A node's search ends when its unseen hyperedges add up to less than this many times the threshold, since it is then
# rare for one of them alone to reach it.
REST_SHARE = 4.0


@helper
def _node_for(m: Extraction, key: int) -> int:
    """Returns the node of the item with this key, adding one to its bucket if need be. It may set `overflow`."""
    cell = key // m.choice_stride
    slab, row = cell // m.row_count, cell % m.row_count
    address = address_of(m, m.slab_cells[slab] + row, key % m.choice_stride)
    node = m.node_at[address]
    if 0 <= node < m.node_count and m.node_address[node] == address:
        return node
    new = m.node_count
    bucket = m.slab_rank[slab] + m.row_rank[row]
    if new == m.node_capacity:
        m.overflow = 1
        return 0
    m.node_count, m.node_at[address], m.node_address[new], m.node_probability[new] = new + 1, new, address, 0.0
    m.node_key[new], m.node_label[new] = key, row
    m.next_waiting[new], m.buckets[bucket] = m.buckets[bucket], new
    return new


@inline
def plant_goal(m: Extraction) -> None:
    """Starts a forest with one node of probability one: the goal, whose key is `wanted`."""
    for bucket in range(m.bucket_count):
        m.buckets[bucket] = NO_NODE
    m.bucket, m.edge_count, m.next_node, m.overflow = m.bucket_count - 1, 0, 0, 0
    m.node_probability[_node_for(m, m.wanted)], m.first_edge[0] = 1.0, 0


@inline
def _log_value(m: Extraction, node: int) -> float:
    """Returns the log of a node's value as it is stored, without its level's power of two."""
    value = m.values[m.node_address[node]]
    return math.log(value) if m.scaled else value


@inline
def next_node(m: Extraction) -> tuple[int, int, int]:
    """Takes the next node from the highest bucket, and sets up the listing of its likely hyperedges.

    For a node of less than twice `least_probability`, only the best is listed. Returns the slab, row and lane.
    """
    while m.buckets[m.bucket] == NO_NODE:
        m.bucket -= 1
    node = m.node_order[m.next_node] = m.buckets[m.bucket]
    m.buckets[m.bucket], m.wanted, m.sorting, m.found_capacity = m.next_waiting[node], m.node_key[node], 0, m.capacity
    slab, row, lane = begin_listing(m)
    m.unseen = m.values[m.node_address[node]] * ROUNDING
    if m.least_probability > 0 and m.slab_store[slab] >= m.axiom_count:
        if m.node_probability[node] < 2 * m.least_probability:
            m.sorting, m.found_capacity = 1, 1
        else:
            raise_threshold(m, _log_value(m, node) + math.log(m.least_probability / m.node_probability[node]))
    return slab, row, lane


@inline
def needs_another_look(m: Extraction) -> bool:
    """Whether no hyperedge was likely enough. If so, it sets up a second listing, of the best one alone."""
    if m.found_count or m.sorting:
        return False
    m.sorting, m.found_capacity, m.threshold, m.least = 1, 1, -math.inf, 0.0
    m.unseen = m.values[m.node_address[m.node_order[m.next_node]]] * ROUNDING
    return True


@helper
def keep_hyperedges(m: Extraction, slab: int) -> None:
    """Makes the listed hyperedges the current node's edges, and passes its probability down to their premises."""
    node, count, stride = m.node_order[m.next_node], min(m.found_count, m.found_capacity), CHILDREN + m.arity
    if m.edge_count + count >= m.capacity:
        m.overflow = 1
        return
    total = m.node_log[node] = _log_value(m, node)
    if m.scaled:
        level = m.stores[m.slab_store[slab] * STORE_FIELDS + LEVEL_ORIGIN] + m.slab_coordinates[slab * m.coordinates]
        m.node_log[node] += m.level_exponent[level] * math.log(2)
    is_axiom = m.slab_store[slab] < m.axiom_count
    for found in range(count):
        edge, at = m.edge_count + found, found * (m.arity + 1)
        hyperedge = m.found_hyperedges[at]
        # An axiom's scores are true log weights, while a step's lack the level's power of two.
        share = math.exp(m.found_scores[found] - (m.node_log[node] if is_axiom else total))
        m.edge_share[edge], m.edge_fields[edge * stride + HYPEREDGE] = share, hyperedge
        m.edge_fields[edge * stride + USE] = m.found_hyperedges[at + 1] if is_axiom else 0
        for operand in range(m.arity):
            child = NO_NODE
            if not is_axiom and operand < m.hyperedge_operands[hyperedge]:
                child = _node_for(m, m.found_hyperedges[at + 1 + operand])
                m.node_probability[child] += share * m.node_probability[node]
            m.edge_fields[edge * stride + CHILDREN + operand] = child
    m.work += 64 * count
    m.edge_count, m.next_node = m.edge_count + count, m.next_node + 1
    m.first_edge[m.next_node] = m.edge_count
