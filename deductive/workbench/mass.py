"""Checks that a grammar is consistent, which means that its finite derivations have a total probability of 1."""

import math
from typing import NamedTuple

import numpy as np

from deductive._util.graphs import components
from deductive._util.wording import some
from deductive.errors import DivergenceError
from deductive.grammar.rules import Floats
from deductive.parser.totals import expected_length, log_totals
from deductive.workbench.findings import Finding, LocatedGrammar
from deductive.workbench.structure import children_by_parent, symbol_numbers

# For a grammar on the edge of inconsistency, the total is known only to about the square root of a float's precision.
TOLERANCE = 1e-6


class Mass(NamedTuple):
    """The total weight of a grammar's finite derivations, their expected length, and a fault if the total is not 1."""

    total: float
    expected_length: float
    findings: list[Finding]


def total_mass(located: LocatedGrammar) -> Mass:
    """Sum the weights of all the grammar's finite derivations. If the sum is not 1, find what is to blame."""
    grammar = located.grammar
    start = grammar.ordinary_rules.nonterminals.index(grammar.start)
    try:
        logs = log_totals(grammar)
    except DivergenceError as error:
        culprit = next(iter(error.items), grammar.start)
        place = located.place_of(grammar.nonterminals.index(str(culprit)))
        return Mass(math.inf, math.nan, [Finding(place, "inconsistent", f"{error}, or drop --raw-weights", True)])
    total = math.exp(min(logs[start], 700))  # a larger exponent would overflow
    findings = [_blame(located, logs, total)] if abs(total - 1) > TOLERANCE else []
    return Mass(total, expected_length(grammar) if logs[start] > -math.inf else math.nan, findings)


def _blame(located: LocatedGrammar, logs: Floats, total: float) -> Finding:
    """Name the symbol or rule that most likely keeps the total from being 1. `logs` has each symbol's log total."""
    grammar, rules, numbers = located.grammar, located.grammar.ordinary_rules, symbol_numbers(located.grammar)
    names, start = rules.nonterminals, grammar.nonterminals.index(grammar.start)
    if not rules.is_normalized:
        sums = np.bincount(rules.parents, rules.weights)
        worst_parent = rules.parents[np.abs(sums[rules.parents] - 1).argmax()]
        message = (
            f"the rules of {names[worst_parent]} weigh {sums[worst_parent]:.4f} in all, "
            f"and so the sentences weigh {total:.4f}; for probabilities, drop --raw-weights"
        )
        return Finding(located.place_of(numbers[worst_parent]), "inconsistent", message, True)
    loss = f"the grammar is inconsistent: a derivation ends with probability {total:.4f}"
    if total > 0.9999:
        loss += f" (1 - {1 - total:.1e})"
    loses_mass = (logs < math.log1p(-TOLERANCE / 10)) & rules.reachable_from(names.index(grammar.start))
    below = children_by_parent(rules, loses_mass[rules.children] & loses_mass[rules.parents_of_children])
    # Among the symbols that lose mass, the lowest strongly connected component cannot have its loss from any other.
    members = next(iter(components({k: below.get(k, {}) for k in np.flatnonzero(loses_mass).tolist()})))
    if logs[members[0]] == -math.inf:
        message = f"{loss}, as {some([names[k] for k in members], ' and ')} never can; see what derives nothing"
        return Finding(located.place_of(start), "inconsistent", message, True)
    # Blame the rule of that component that adds most to the expected number of its symbols in a derivation.
    growth = np.bincount(rules.owners, np.isin(rules.children, members), len(rules.parents))
    rule = int(((growth - 0.99) * rules.weights * np.isin(rules.parents, members)).argmax())
    if grammar.parent_form:
        place, culprit = located.place_of(numbers[rules.parents[rule]]), "its recursive rules"
    else:
        place, culprit = located.places[rule][0], located.rule_text(rule)
    message = f"{loss}, as {names[rules.parents[rule]]} multiplies faster than it ends; lower the weight of {culprit}"
    return Finding(place, "inconsistent", message, True)
