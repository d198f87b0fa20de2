"""The source of a dense kernel: its plan is lowered to a tree, which is then written out for numba."""

from deductive.engine.dense.emitter import emit
from deductive.engine.jit.arithmetic import Arithmetic
from deductive.engine.jit.writing import comment
from deductive.engine.plan.lowering.kernels import Lowering
from deductive.engine.plan.plan import Plan

_IMPORTS = """\
import math

from deductive.engine.jit.compiling import helper, keep_rolled
from deductive.engine.jit.header import open_memory
from deductive.engine.dense.kernel.memory import (
    CELL_ORIGIN, HIGHEST_LEVEL, LEVEL_ORIGIN, LOWEST_LEVEL, ROWS, SLAB_ORIGIN, STORE_FIELDS,
)"""

_FORWARD_IMPORTS = """\
from deductive.engine.dense.kernel.best_proof import (
    add_edge, address_of, begin_node, node_for, plant_roots, solve_forest, survived,
)
from deductive.engine.dense.kernel.gathering import NO_OPERAND, gather, pick
from deductive.engine.dense.kernel.axioms import ONE_HOT, SOURCE_FIELDS, place_facts
from deductive.engine.dense.kernel.pruning import prune_level
from deductive.engine.dense.kernel.rows import (
    WORK_PER_CALL, apply_rules, begin_level, finish_level, is_needed, sum_products, sum_ragged,
)
from deductive.engine.dense.kernel.scaling import bound_scale, measure_level, rescaling"""

_BACKWARD_IMPORTS = """\
from deductive.engine.dense.kernel.outside import (
    count_cyclic, count_entries, count_facts, list_counts, pass_down, passes_down, pull, reverse_closure, settle_level,
)
from deductive.engine.dense.kernel.rows import WORK_PER_CALL, sum_products, sum_ragged
from deductive.engine.dense.kernel.scaling import rescaling"""

_LISTING_IMPORTS = """\
from deductive.engine.dense.kernel.best_proof import address_of, survived
from deductive.engine.dense.kernel.listing import add_hyperedge, begin_listing, key_of, list_facts
from deductive.engine.dense.kernel.scaling import rescaling"""

_EXTRACT_IMPORTS = """\
from deductive.engine.dense.kernel.extraction import (
    REST_SHARE, keep_hyperedges, needs_another_look, next_node, plant_goal,
)
from deductive.engine.dense.kernel.rows import WORK_PER_CALL"""


def kernel_source(plan: Plan, arithmetic: Arithmetic, pruning: bool, entry: str = "advance") -> str:
    """The source of a module that defines the function `entry`, which takes a memory's header and is True when done.

    `advance` fills the chart, and for a maximum `read_back` finds its best proofs. For a sum, `backward` finds the
    outside values. `list_hyperedges` lists the hyperedges of one item, and `extract` all the likely ones.
    """
    lowering = Lowering(plan, scaled=arithmetic.scaled, pruning=pruning)
    if entry == "backward":
        imports, kernel = [_BACKWARD_IMPORTS], lowering.backward()
    elif entry == "list_hyperedges":
        imports, kernel = [_LISTING_IMPORTS], lowering.listing()
    elif entry == "extract":
        imports, kernel = [_EXTRACT_IMPORTS, _LISTING_IMPORTS], lowering.extraction()
    else:
        imports, kernel = [_FORWARD_IMPORTS], lowering.forward(arithmetic.reads_back)
    title = comment(f"The system {plan.program.name} in {arithmetic.name} arithmetic.")
    return "\n".join([title, _IMPORTS, *imports, emit(kernel, arithmetic.name)])
