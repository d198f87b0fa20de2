"""Reads the best proof back from a chart that has no back pointers.

From the roots down, it collects each way whose score is within rounding of its item's value. That small
forest is then solved in float64, so a float32 chart cannot choose the wrong one of two close proofs.
"""

import math
from typing import Any

from deductive.engine.jit.compiling import helper, inline
from deductive.engine.jit.tolerances import TIE

# A node is an item. Once solved, it has its best way and, from CHILDREN on, that way's nodes.
SLAB, ROW, LANE, PROBLEM, ADDRESS, FIRST_EDGE, HYPEREDGE, CHILDREN = range(8)
NONE = -1


@inline
def address_of(m: Any, cell: int, lane: int) -> int:
    """Where an item of the problem at hand is, by its lane's place in the row; or 0 if its row is empty."""
    row: int = m.where[cell]
    return row + lane * m.batch + m.problem if row else 0


@helper
def node_for(m: Any, slab: int, row: int, lane: int) -> int:
    nodes, table, stride = m.nodes, m.node_table, m.node_stride
    address, mask = address_of(m, m.slab_cells[slab] + row, lane - m.slab_start[slab]), 2 * m.capacity - 1
    slot = (address * 0x9E3779B1 >> 16) & mask
    while table[slot] != NONE:
        if nodes[table[slot] * stride + ADDRESS] == address:
            found: int = table[slot]
            return found
        slot = (slot + 1) & mask
    node: int = m.node_count
    if node == m.capacity - 1:
        m.overflow = 1
        return 0
    table[slot], m.node_count, at = node, node + 1, node * stride
    nodes[at + SLAB], nodes[at + ROW], nodes[at + LANE], nodes[at + ADDRESS] = slab, row, lane, address
    nodes[at + PROBLEM] = m.problem
    return node


@inline
def plant_roots(m: Any) -> None:
    """Python has written the roots into the first nodes."""
    table = m.node_table
    for slot in range(2 * m.capacity):
        table[slot] = NONE
    for at in range(0, m.roots * m.node_stride, m.node_stride):
        m.problem = m.nodes[at + PROBLEM]
        node_for(m, m.nodes[at + SLAB], m.nodes[at + ROW], m.nodes[at + LANE])


@inline
def begin_node(m: Any) -> tuple[int, int, int]:
    """The next item to find ways for: its slab, row and lane."""
    at = m.next_node * m.node_stride
    value, m.problem = m.values[m.nodes[at + ADDRESS]], m.nodes[at + PROBLEM]
    m.nodes[at + FIRST_EDGE], m.next_node = m.edge_count, m.next_node + 1
    m.threshold = value - m.slack * (abs(value) + m.magnitude)
    return m.nodes[at + SLAB], m.nodes[at + ROW], m.nodes[at + LANE]


@inline
def survived(m: Any, slab: int, row: int, lane: int) -> bool:
    address = address_of(m, m.slab_cells[slab] + row + m.kept_offset, lane - m.slab_start[slab])
    return address != 0 and m.values[address] != m.zero


@helper
def add_edge(m: Any, hyperedge: int) -> int:
    """Returns where the edge's children go."""
    if m.edge_count == m.capacity - 1:
        m.overflow = 1
    else:
        m.edge_count += 1
    at: int = (m.edge_count - 1) * (m.arity + 1)
    m.edges[at] = hyperedge
    for operand in range(m.arity):
        m.edges[at + 1 + operand] = NONE
    if m.overflow or (m.greedy and not m.hyperedge_cyclic[hyperedge]):
        m.threshold = math.inf
    return at + 1


@inline
def _score(m: Any, edge: int) -> float:
    at = edge * (m.arity + 1)
    score: float = m.hyperedge_exact[m.edges[at]]
    for operand in range(m.arity):
        if m.edges[at + 1 + operand] != NONE:
            score += m.node_value[m.edges[at + 1 + operand]]
    return score


@inline
def _choose(m: Any, node: int, edge: int) -> None:
    for field in range(m.arity + 1):
        m.nodes[node * m.node_stride + HYPEREDGE + field] = m.edges[edge * (m.arity + 1) + field]


@helper
def solve_forest(m: Any) -> None:
    nodes, value, stride = m.nodes, m.node_value, m.node_stride
    nodes[m.node_count * stride + FIRST_EDGE] = m.edge_count
    for node in range(m.node_count):
        at = node * stride
        nodes[at + HYPEREDGE] = NONE
        is_fact = nodes[at + FIRST_EDGE] == nodes[at + stride + FIRST_EDGE]
        value[node] = m.exact_facts[nodes[at + ADDRESS] - m.rows_at] if is_fact else -math.inf
    # Only a clear gain is taken, so no choice goes round a cycle of weight one. The last sweep changes
    # no value, and gives each tie to the first way that leaves the cell.
    changed = True
    for _ in range(m.node_count + 1):
        settled, changed = not changed, False
        for node in range(m.node_count - 1, -1, -1):
            for edge in range(nodes[node * stride + FIRST_EDGE], nodes[(node + 1) * stride + FIRST_EDGE]):
                score = _score(m, edge)
                margin = TIE * (10 + abs(score))
                if settled:
                    if score + margin >= value[node] and not m.hyperedge_cyclic[m.edges[edge * (m.arity + 1)]]:
                        _choose(m, node, edge)
                        break
                elif score - margin > value[node]:
                    value[node], changed = score, True
                    _choose(m, node, edge)
        if settled:
            break
    m.order_starts[0] = 0
    for root in range(m.listed_roots):
        m.order_starts[root + 1] = _list_in_order(m, root, m.order_starts[root])


@inline
def _list_in_order(m: Any, root: int, start: int) -> int:
    """Lists a root's proof, conclusions first; or nothing, if it is too long."""
    count, depth = start, 1
    m.pending[0] = root
    while depth:
        if max(count, depth + m.arity) >= m.capacity:
            return start
        depth -= 1
        node = m.pending[depth]
        m.order[count] = node
        count += 1
        if m.nodes[node * m.node_stride + HYPEREDGE] != NONE:
            for operand in range(m.arity - 1, -1, -1):
                m.pending[depth] = m.nodes[node * m.node_stride + CHILDREN + operand]
                depth += m.pending[depth] != NONE
    return count
