"""The fields of a dense kernel's memory: a class for the chart, and one for what each pass adds to it.

All passes share one header, which `CHART` lays out. A kernel function takes the memory as `m`, annotated with the
narrowest of these classes that serves it, so mypy checks that a pass touches only its own fields.

The chart's terms, with CKY as the example:

- A *store* holds the items of one relation, or of several that are proved together. The axioms' stores come first.
- An item's positions give its *slab* and its *lane*; in CKY, the span's width and its start. A slab's first
  coordinate is its *level*, and levels are filled in rising order.
- An item's labels give its *row*. In one slab, a row's values lie side by side in `values`: lane after lane, and in
  each lane the problems of the batch. An *address* is an index into `values`.
- A variable called `cells` is a slab's `slab_cells`, and `cell` is that plus a row: an index into `where`. In
  pruning, a *cell* is the parser's: the items of one problem that differ only in their labels.
- A *step* is a rule, or a piece of a folded rule. Its *operands* are the premises that it reads from the chart.
- A *hyperedge*, in the tables, is a step with its labels chosen, such as NP -> DT NN. Each choice of positions makes
  a hyperedge of the chart from it. A *group* is the hyperedges of a step that have the same operand rows; listed
  group by group, they are called *entries*.
"""

from deductive.engine.dense.kernel.packed import PackedForest
from deductive.engine.jit.header import (
    Float32s,
    Float64s,
    Int8s,
    Int32s,
    Int64s,
    KernelMemory,
    Plain32s,
    Schema,
    UInt32s,
    Values,
)

# The record of a store in `Chart.stores`. First, where its rows, levels and slabs begin and how many there are.
FIRST_ROW, ROWS, LOWEST_LEVEL, HIGHEST_LEVEL, FIRST_SLAB, LEVEL_SLABS = range(6)
# Then the constant terms that turn coordinates into a slab, an index into `where` and an index into `level_exponent`.
SLAB_ORIGIN, CELL_ORIGIN, LEVEL_ORIGIN, STORE_FIELDS = range(6, 10)


class Chart(KernelMemory):
    """What all passes share: the chart's shape, its values, and the hyperedges by step and head row."""

    sizes: Int64s  # the problems' size in each sort of position
    batch: int  # the numbers in one lane of a row: the problems, times the `words` of a value
    stores: Int64s  # STORE_FIELDS numbers for each store
    axiom_count: int  # how many of the stores hold axioms
    coordinates: int  # the most coordinates that a slab has
    strides: Int64s  # by store and coordinate: how many slabs one step in the coordinate skips
    slab_store: Int32s  # by slab: its store
    slab_cells: Int64s  # by slab: add a row to get that row's index into `where`
    slab_coordinates: Int32s  # by slab and coordinate
    slab_start: Int32s  # by slab: its first lane
    slab_lanes: Int32s  # by slab: how many lanes it has
    row_count: int  # the rows of all stores
    choice_stride: int  # more than any row's length; the stride of `choices`, and of the rows in an item's key

    values: Values  # the rows; the one at address 0 is all zeros
    where: Int32s  # by slab and row: the row's address, or 0 if it has no items
    rows_at: int  # the address of the first row that holds items
    kept_offset: int  # add it to an index into `where` to get the row's twin, which holds what survived pruning
    first_level: Int32s  # by row: the lowest level at which it has items
    last_level: Int32s  # by row: the highest such level
    level_exponent: Int64s  # by level, in a scaled arithmetic: the power of two that its stored values lack
    level_high: Int64s  # by level: the exponent of its largest true value
    level_low: Int64s  # by level: a lower bound on the exponent of its smallest
    users: Float64s  # the zero, one and operations of a user's semiring; `modulus` holds this array's address

    arity: int  # the most operands that a step has
    step_first_hyperedge: Int32s  # by step: its first hyperedge
    step_hyperedges: Int32s  # by step: add a head row to get its index into `row_hyperedges`
    row_hyperedges: Int32s  # by step and head row: the first hyperedge
    hyperedge_head: Int32s  # by hyperedge: its head's row
    hyperedge_rows: Int32s  # by hyperedge: `arity` operand rows
    hyperedge_weight: Values  # by hyperedge: the product of its rule's weight and its fixed premises

    work: int  # about how many lane operations this call of the kernel has done


class Facts(Chart):
    """The weights from which the axioms were made, and the notes that say which of them went where."""

    table_logs: Float64s  # by entry of the axioms' tables: its log weight
    table_values: Values  # the same weights in the arithmetic
    fact_logs: Float64s  # by weighted fact: its log weight
    fact_values: Values  # the same weights in the arithmetic
    exact_facts: Float64s  # by address less `rows_at`, under a maximum: an axiom's log weight in float64
    notes: Int64s  # NOTE_FIELDS numbers for each pair of a fact and a table entry that was placed
    note_count: int  # how many notes there are
    latest_note: Int64s  # by address less `rows_at`: the last note about that axiom


class Sweep(Chart):
    """What the forward and the backward pass share. Both go level by level, and within a step group by group."""

    stage: int  # the stage of the plan at which the next call resumes
    levels_done: int  # how many levels of that stage are finished
    unreliable: int  # set if a scaled sum may have underflowed or overflowed

    step_groups: Int32s  # by step: its first group
    group_rows: Int32s  # by group: `arity` operand rows
    group_lead: Int32s  # by group: the one of those rows by which the step's groups are sorted
    group_skip: Int32s  # by group: the next group that has another lead
    group_entries: Int32s  # by group: its first entry
    entry_head: Int32s  # by entry: its head's row
    entry_weight: Values  # by entry: its weight

    # The closure of the rules that stay within a cell (unary rules), as updates `target += weight * source`.
    store_updates: Int32s  # by store: its first update
    update_target: Int32s  # by update: the row that is added to
    update_source: Int32s  # by update: the row that is read
    update_weight: Values  # by update: its weight

    # Scratch space for the group at hand, by hyperedge: one for each split point at which all operands have items.
    addresses: Int64s  # the address of each operand's first lane
    hyperedge_lanes: Int64s  # the lanes at which the hyperedge begins and ends, if hyperedges differ in that
    factors: Values  # in a scaled arithmetic: the power of two from the operands' scales to the head's
    shared_factors: Values  # the same by split point, worked out once for all groups
    product_at: int  # the address of the product row, a scratch row that holds the sum over the split points


class Forward(Sweep, Facts):
    """The forward pass, which places the axioms and fills the chart with inside values."""

    top: int  # the address at which the next new row goes
    slab_count: int  # the slabs of all stores
    level_count: int  # the levels of all stores
    fact_cells: int  # where the axioms' part of `where` ends
    item_cells: int  # where the proved items' part ends, and that of pruning's copies begins
    all_cells: int  # the length of `where`

    entry_filter: Int32s  # by entry: the row without which its head is not needed
    hyperedge_filter: Int32s  # the same by hyperedge
    step_lowest: Int64s  # by step, in a scaled arithmetic: the exponent of its smallest weight
    update_lowest: Int64s  # by store: the same for its closure

    axioms: Int64s  # by axiom: the record that kernel/axioms.py describes
    axiom_stride: int  # the length of that record
    table_starts: Int64s  # by axiom and key: the first entry of the axiom's table that has the key
    table_rows: Int32s  # by table entry: the row that it proves
    fact_sources: Int64s  # by axiom: SOURCE_FIELDS numbers that say where its facts are
    fact_numbers: Int64s  # the facts' fields, keys and owners, end to end
    noting: int  # whether to write `notes`
    use_count: int  # how many facts have been gone through, over all axioms and problems
    lowest_log: float  # the least log weight of any rule, table entry or fact, and at most 0
    highest_log: float  # the greatest, and at least 0
    rough: int  # set if some log weight is no multiple of GRAIN, so that float32 sums may be rounded

    masks: Int64s  # the slab, row and offset in the row of each item that the problems' masks allow
    mask_count: int  # how many such items there are
    choices: UInt32s  # by token axiom, lane and problem: the one row that has an item there, or `row_count`
    picks: Int64s  # scratch space, by a token axiom's row: the address of the operand that goes with it


class OutsideEstimates(KernelMemory):
    """The outside estimates by which pruning ranks items. A *place* is a position in one problem of the batch."""

    estimate_places: int  # how many places there are, rounded up to whole vectors
    estimate_prior: Float32s  # by label: the log of the part of its estimate that depends on no position
    estimate_tables: Plain32s  # by tile, factor, context and label in the tile: how well the label fits the context
    context_count: int  # the contexts in each of those tables
    estimates: Plain32s  # by label, end of the item and place: the log fit
    estimate_ready: Int8s  # by tile: whether its part of `estimates` is filled
    estimate_block: Plain32s  # scratch space: one tile's fits, by place and label
    estimate_shift: Int32s  # by slab and end: the place of that end of the item in the first lane
    end_factors: Int32s  # by end: its first factor
    context_words: Int32s  # the words that factors look at, by input and place
    factor_words: Int64s  # by factor: add a place to get the index of its word in `context_words`
    factor_link: Int64s  # by factor: add a word to get an index into `link_starts`
    link_starts: Int32s  # by link table and word: its first link to a context
    link_contexts: Int32s  # by link: its context
    link_weights: Float32s  # by link: its weight


class Pruning(Forward, OutsideEstimates):
    """The forward pass when it prunes. The `cell_` arrays go by the cells of the slab at hand."""

    ranking: int  # whether there is a beam or a top k, and not only masks
    keep: int  # the k of top k, or 0 for a beam
    log_ratio: float  # the log of the least share of its cell's best merit with which an item stays in the beam
    estimating: int  # whether an item's merit includes its outside estimate
    masked: int  # whether the problems have masks
    mask_rows: Int32s  # by row: the row whose mask applies to it
    row_role: Int8s  # by row: COMPETES, EXEMPT or FOREIGN
    scratch_at: int  # the address of the scratch rows into which a level is proved before it is pruned
    candidate_offset: int  # as `kept_offset`, for a copy of each row before pruning; 0 if none is wanted

    candidates: Int32s  # the rows of the slab that have items
    passed: Int64s  # the vectors of one row in which some item passed the sieve: first lane << 16 | a bit for each
    contenders: Int32s  # CONTENDER_FIELDS numbers for each item that passed the sieve
    contender_merit: Float64s  # by contender: its log merit
    cell_items: Plain32s  # how many items compete in the cell; later, how many ties at the threshold may stay
    cell_ranks: Float64s  # the cell's `keep` best log merits so far, best first; for a beam, its one best
    cell_threshold: Float64s  # the least log merit that survives, so far
    cell_sieve: Plain32s  # that threshold, lowered by the error of a vectorized merit
    pruned: Int64s  # by problem: how many items were dropped


class Query(Chart):
    """What the passes share that look at one problem of a finished chart."""

    problem: int  # the problem's number in the batch


class Results(Query):
    """A list that a kernel makes on request: of expected counts, or of hyperedges."""

    wanted: int  # what to list: the number of a store, or the key of an item
    found_scores: Float64s  # by result: its count or log score
    found_count: int  # how many results there are


class Backward(Sweep, Facts, Results):
    """The backward pass, which finds outside values and expected counts."""

    outside: Values  # by address: the derivative of the log total by that number of `values`
    entering: Int32s  # as `where`, but 0 for a row that has nothing to pass down to its premises
    needed: Int8s  # by slab and row: whether some item of the row is in a proof of the goal
    fact_counts: Values  # by a fact's number over all axioms and problems: its expected count
    counting: int  # whether to fill the next two, which are summed over the batch
    entry_counts: Values  # by entry: a vector whose lanes add up to its expected count
    table_counts: Values  # by entry of the axioms' tables: its expected count
    wanted_levels: int  # how many levels the store `wanted` has
    found_places: Int32s  # by result: the item's slab, row and lane


class HyperedgeSearch(Query):
    """What the passes share that find an item's hyperedges again, by going through its rules and split points."""

    threshold: float  # the least log score of a hyperedge that is wanted


class Traversal(HyperedgeSearch):
    """What the passes share that build a forest from the top down."""

    capacity: int  # the room for edges; when the best proof is read, also for nodes
    overflow: int  # set if the room ran out, so that Python must try again with more
    node_count: int  # how many nodes have been reached
    edge_count: int  # how many edges have been kept
    next_node: int  # how many nodes have been expanded


class BestProof(Traversal, Facts):
    """Reading the best proof back from a chart of maxima."""

    hyperedge_exact: Float64s  # by hyperedge: its log weight in float64
    hyperedge_cyclic: Int8s  # by hyperedge: whether its premise is in its head's own cell
    slack: float  # the relative rounding error that a value in the chart may have
    magnitude: float  # how large partial sums may have been, however small the value is
    greedy: int  # whether an item's search ends at the first good hyperedge that leaves its cell
    roots: int  # how many items' proofs are wanted; they are the first nodes
    listed_roots: int  # how many of those proofs to list in `order`

    nodes: Int32s  # by node: the record that kernel/best_proof.py describes
    node_stride: int  # the length of that record
    node_table: Int32s  # a hash table from an item's address to its node
    node_value: Float64s  # by node: the log weight of its best proof
    edges: Int32s  # by edge: its hyperedge, and then `arity` nodes or NONE
    order: Int32s  # the nodes of the listed proofs, in preorder
    order_starts: Int32s  # by listed root: where its proof begins in `order`
    pending: Int32s  # the stack of that preorder walk


class Listing(HyperedgeSearch, Results, Facts):
    """Listing the hyperedges of one item, for k-best lists, samples and forests."""

    hyperedge_count: int  # how many hyperedges the steps have; the entries of axioms' tables are numbered after them
    found_hyperedges: Int64s  # by result: its hyperedge, and then the keys of `arity` operands
    found_capacity: int  # the room for results, apart from one spare place
    sorting: int  # whether to keep only the best `found_capacity` results, best first
    least: float  # in a scaled arithmetic: a plain number just below the `threshold`


class Extraction(Listing, Traversal, PackedForest):
    """Extracting the likely part of a chart of sums as a packed forest."""

    least_probability: float  # a hyperedge whose posterior probability is less than this is left out
    unseen: float  # the part of the item's value that the hyperedges seen so far do not account for
    hyperedge_operands: Int8s  # by hyperedge: how many operands it has
    heaviest_hyperedges: Int32s  # the hyperedges of each step and head row, by falling weight

    node_capacity: int  # the room for nodes
    node_key: Int64s  # by node: its item's key
    node_address: Int32s  # by node: its item's address
    node_at: Int32s  # by address: its node; this need not be cleared, since `node_address` confirms it
    node_probability: Float64s  # by node: its posterior probability, summed over the edges kept so far
    node_log: Float64s  # by node: the log of its inside value

    # A node waits in the bucket `slab_rank + row_rank`, which is higher than the buckets of its premises.
    slab_rank: Int32s  # by slab
    row_rank: Int32s  # by row
    buckets: Int32s  # by bucket: its first waiting node, or NO_NODE
    next_waiting: Int32s  # by node: the next in its bucket
    bucket_count: int  # how many buckets there are
    bucket: int  # the highest bucket that may still have a node


CHART = Schema.of("chart", Pruning, BestProof, Backward, Extraction)
