"""Reads the best proof back from a chart of maxima, which has no back pointers.

From the roots down, the generated kernel collects each hyperedge whose score is within rounding of its item's value.
That small forest is then solved in float64, so a float32 chart cannot choose the wrong one of two close proofs.
"""

import math

from deductive.engine.dense.kernel.memory import BestProof, Query
from deductive.engine.jit.compiling import helper, inline
from deductive.engine.jit.tolerances import TIE

# The record of a node, which is an item, in `nodes`. Once the forest is solved, HYPEREDGE is its best hyperedge (NONE
# for an axiom), and the nodes of that hyperedge's operands follow from CHILDREN on.
SLAB, ROW, LANE, PROBLEM, ADDRESS, FIRST_EDGE, HYPEREDGE, CHILDREN = range(8)
NONE = -1


@inline
def address_of(m: Query, cell: int, lane: int) -> int:
    """Returns the address of an item of the current `problem`, or 0 if its row is empty.

    `cell` is the row's index into `where`, and `lane` is counted from the slab's first.
    """
    row = m.where[cell]
    return row + lane * m.batch + m.problem if row else 0


@helper
def node_for(m: BestProof, slab: int, row: int, lane: int) -> int:
    """Returns an item's node, adding one if it has none. If there is no room, it sets `overflow`."""
    nodes, table, stride = m.nodes, m.node_table, m.node_stride
    address, mask = address_of(m, m.slab_cells[slab] + row, lane - m.slab_start[slab]), 2 * m.capacity - 1
    slot = (address * 0x9E3779B1 >> 16) & mask
    while table[slot] != NONE:
        if nodes[table[slot] * stride + ADDRESS] == address:
            return table[slot]
        slot = (slot + 1) & mask
    node = m.node_count
    if node == m.capacity - 1:
        m.overflow = 1
        return 0
    table[slot], m.node_count, at = node, node + 1, node * stride
    nodes[at + SLAB], nodes[at + ROW], nodes[at + LANE], nodes[at + ADDRESS] = slab, row, lane, address
    nodes[at + PROBLEM] = m.problem
    return node


@inline
def plant_roots(m: BestProof) -> None:
    """Clears the hash table and enters the roots, whose places Python has written into the first nodes."""
    table = m.node_table
    for slot in range(2 * m.capacity):
        table[slot] = NONE
    for at in range(0, m.roots * m.node_stride, m.node_stride):
        m.problem = m.nodes[at + PROBLEM]
        node_for(m, m.nodes[at + SLAB], m.nodes[at + ROW], m.nodes[at + LANE])


@inline
def begin_node(m: BestProof) -> tuple[int, int, int]:
    """Moves on to the next node, and sets the `threshold` for its hyperedges. Returns its slab, row and lane."""
    at = m.next_node * m.node_stride
    value, m.problem = m.values[m.nodes[at + ADDRESS]], m.nodes[at + PROBLEM]
    m.nodes[at + FIRST_EDGE], m.next_node = m.edge_count, m.next_node + 1
    m.threshold = value - m.slack * (abs(value) + m.magnitude)
    return m.nodes[at + SLAB], m.nodes[at + ROW], m.nodes[at + LANE]


@inline
def survived(m: Query, slab: int, row: int, lane: int) -> bool:
    """Whether an item survived pruning. If not, only the closure within its cell can have proved it."""
    address = address_of(m, m.slab_cells[slab] + row + m.kept_offset, lane - m.slab_start[slab])
    return address != 0 and m.values[address] != m.zero


@helper
def add_edge(m: BestProof, hyperedge: int) -> int:
    """Adds an edge to the current node. Returns the index in `edges` at which the caller writes its children.

    It ends the node's search, by an infinite `threshold`, if there is no room or if one hyperedge is enough.
    """
    if m.edge_count == m.capacity - 1:
        m.overflow = 1
    else:
        m.edge_count += 1
    at = (m.edge_count - 1) * (m.arity + 1)
    m.edges[at] = hyperedge
    for operand in range(m.arity):
        m.edges[at + 1 + operand] = NONE
    if m.overflow or (m.greedy and not m.hyperedge_cyclic[hyperedge]):
        m.threshold = math.inf
    return at + 1


@inline
def _score(m: BestProof, edge: int) -> float:
    """Returns an edge's log weight plus the values that its children have so far."""
    at = edge * (m.arity + 1)
    score = m.hyperedge_exact[m.edges[at]]
    for operand in range(m.arity):
        if m.edges[at + 1 + operand] != NONE:
            score += m.node_value[m.edges[at + 1 + operand]]
    return score


@inline
def _choose(m: BestProof, node: int, edge: int) -> None:
    """Records an edge as its node's best."""
    for field in range(m.arity + 1):
        m.nodes[node * m.node_stride + HYPEREDGE + field] = m.edges[edge * (m.arity + 1) + field]


@helper
def solve_forest(m: BestProof) -> None:
    """Finds each node's best edge in float64, by sweeps until no value changes, and lists the roots' proofs."""
    nodes, value, stride = m.nodes, m.node_value, m.node_stride
    nodes[m.node_count * stride + FIRST_EDGE] = m.edge_count
    for node in range(m.node_count):
        at = node * stride
        nodes[at + HYPEREDGE] = NONE
        is_fact = nodes[at + FIRST_EDGE] == nodes[at + stride + FIRST_EDGE]
        value[node] = m.exact_facts[nodes[at + ADDRESS] - m.rows_at] if is_fact else -math.inf
    # Only a clear gain is taken, so no choice goes round a cycle of weight one. The last sweep changes
    # no value, and gives each tie to the first hyperedge that leaves the cell.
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
def _list_in_order(m: BestProof, root: int, start: int) -> int:
    """Lists a root's proof in preorder in `order`, from `start` on. Returns the end, or `start` if it does not fit."""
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
