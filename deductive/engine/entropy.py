"""The goal's entropy from expected counts, which is far quicker than arithmetic on pairs."""

import numpy as np

from deductive.engine.backend import Outcome
from deductive.engine.hypergraph import Hypergraph
from deductive.semirings import ENTROPY


def entropy_outcome(graph: Hypergraph) -> Outcome:
    """It is the log total less the mean log weight of a proof. The graph must have been solved by itself."""
    if graph.root is None:
        return Outcome(ENTROPY.zero, None, graph.pruned)
    fixed = graph.fixed_counts()
    assert fixed is not None
    mean = fixed.rules @ np.log([float(rule.weight) for rule in graph.program.rules])
    for relation, facts in graph.problem.facts.items():
        if relation in fixed.facts:
            mean += fixed.facts[relation] @ facts.log_weights
        elif not relation.is_fixed and not facts.is_unweighted:
            mean += np.vdot(graph.fact_counts(relation), facts.form.arranged(facts.log_weights))
    return Outcome((graph.value, max(0.0, graph.value - float(mean))), None, graph.pruned)
