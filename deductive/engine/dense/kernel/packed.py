"""The fields of a packed forest, which extraction.py takes out of a chart and blocks.py weighs with subsymbols."""

from deductive.engine.jit.header import Float64s, Int32s, KernelMemory

# The record of an edge in `edge_fields`: its hyperedge in the tables; if it proves an axiom, the number of its fact;
# and from CHILDREN on, `arity` nodes or NO_NODE.
HYPEREDGE, USE, CHILDREN = range(3)
NO_NODE = -1


class PackedForest(KernelMemory):
    """A forest in arrays. Its nodes are items, and its edges are hyperedges with their positions chosen."""

    node_label: Int32s  # by node: its row in the chart
    node_order: Int32s  # the nodes, each before its premises
    first_edge: Int32s  # by place in that order: the node's first edge
    edge_fields: Int32s  # by edge: the record above
    edge_share: Float64s  # by edge: its share of its node's inside value in the chart


FOREST_ARRAYS = tuple(PackedForest.__annotations__)
