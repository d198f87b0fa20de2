"""Whether a grammar's sentences have all the probability, and how long they are."""

import math
from typing import NamedTuple

import numpy as np

from deductive._util.graphs import components
from deductive._util.wording import some
from deductive.errors import DivergenceError
from deductive.grammar.rules import Floats
from deductive.parser.totals import expected_length, log_totals
from deductive.workbench.findings import Finding, Located
from deductive.workbench.structure import children_by_parent, numbers_in

# Where derivations only just end, the total is known to about the square root of a float's precision.
TOLERANCE = 1e-6


class Mass(NamedTuple):
    total: float
    expected_length: float
    findings: list[Finding]


def weigh(located: Located) -> Mass:
    grammar = located.grammar
    start = grammar.ordinary_rules.nonterminals.index(grammar.start)
    try:
        logs = log_totals(grammar)
    except DivergenceError as error:
        place = located.place_of(grammar.nonterminals.index(str([*error.items, grammar.start][0])))
        return Mass(math.inf, math.nan, [Finding(place, "inconsistent", f"{error}, or drop --raw-weights", True)])
    total = math.exp(min(logs[start], 700))
    findings = [_blame(located, logs, total)] if abs(total - 1) > TOLERANCE else []
    return Mass(total, expected_length(grammar) if logs[start] > -math.inf else math.nan, findings)


def _blame(located: Located, logs: Floats, total: float) -> Finding:
    grammar, rules, numbers = located.grammar, located.grammar.ordinary_rules, numbers_in(located.grammar)
    names, start = rules.nonterminals, grammar.nonterminals.index(grammar.start)
    if not rules.is_normalized:
        sums = np.bincount(rules.parents, rules.weights)
        odd = rules.parents[np.abs(sums[rules.parents] - 1).argmax()]
        message = (
            f"the rules of {names[odd]} weigh {sums[odd]:.4f} in all, and so the sentences weigh {total:.4f}; "
            "for probabilities, drop --raw-weights"
        )
        return Finding(located.place_of(numbers[odd]), "inconsistent", message, True)
    loss = f"the grammar is inconsistent: a derivation ends with probability {total:.4f}"
    loss += f" (1 - {1 - total:.1e})" * (total > 0.9999)
    is_short = (logs < math.log1p(-TOLERANCE / 10)) & rules.reachable_from(names.index(grammar.start))
    below = children_by_parent(rules, is_short[rules.children] & is_short[rules.parents_of_children])
    # The lowest symbols that lose any mass cannot blame others for it.
    members = next(iter(components({k: below.get(k, {}) for k in np.flatnonzero(is_short).tolist()})))
    if logs[members[0]] == -math.inf:
        message = f"{loss}, as {some([names[k] for k in members], ' and ')} never can; see what derives nothing"
        return Finding(located.place_of(start), "inconsistent", message, True)
    growth = np.bincount(rules.owners, np.isin(rules.children, members), len(rules.parents))
    rule = int(((growth - 0.99) * rules.weights * np.isin(rules.parents, members)).argmax())
    if grammar.parent_form:
        place, culprit = located.place_of(numbers[rules.parents[rule]]), "its recursive rules"
    else:
        place, culprit = located.places[rule][0], located.rule_text(rule)
    message = f"{loss}, as {names[rules.parents[rule]]} multiplies faster than it ends; lower the weight of {culprit}"
    return Finding(place, "inconsistent", message, True)
