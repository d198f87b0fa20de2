"""The fields of a packed forest. One kernel takes it out of a chart, and another weighs it."""

from typing import Any

import numpy as np

# An edge has its way, the fact that an axiom's way has, and then `arity` nodes or NO_NODE.
HYPEREDGE, USE, CHILDREN = range(3)
NO_NODE = -1

FOREST_ARRAYS: dict[str, Any] = {
    "node_label": np.int32,
    "node_order": np.int32,  # each node comes before those that it needs
    "first_edge": np.int32,  # by place in that order
    "edge_fields": np.int32,
    "edge_share": np.float64,  # of its node's value
}
