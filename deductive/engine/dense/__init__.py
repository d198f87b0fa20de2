"""The dense back end: the chart is an array, and the plan becomes one vectorized kernel.

A problem passes through these modules:

- backend.py takes it from the solver, and evaluation.py chooses the arithmetic for its semiring.
- model.py holds what all problems share: the label tables (tables.py), their weights (weights.py), the axioms' tables
  (axioms.py), pruning's estimates (merit.py), and the kernels, whose source comes from source.py.
- geometry.py shapes the chart for a size of problem, blueprint.py lays it out in memory, and run.py fills it.
- reading.py, solution.py, outside.py and graph.py read proofs, items, expected counts and hyperedges from it.

kernel/memory.py defines the chart's terms: store, slab, level, lane, row, step and group.
"""
