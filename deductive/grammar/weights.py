"""Summing repeated rules and normalising.

Sums are held as a fraction and a power of two. That scaling is exact, and no finite weights overflow it.
"""

import numpy as np
from attrs import evolve

from deductive.grammar.rules import Floats, Ids, Rules

_FLOAT = np.finfo(np.float64)
_HASH_BASE = np.int64(1_000_003)


def settle_weights(rules: Rules, *, normalize: bool) -> Rules:
    """Make one rule of each that is listed more than once, and divide by the parent's total if asked."""
    first_listing = first_listings(rules)
    is_first = first_listing == np.arange(len(first_listing))
    fractions, powers = np.frexp(rules.weights)
    fractions, exponents = _group_totals(fractions, powers.astype(np.int64), first_listing)
    rules, fractions, exponents = rules.select(is_first), fractions[is_first], exponents[is_first]
    if normalize:
        total_fractions, total_exponents = _group_totals(fractions, exponents, rules.parents)
        fractions, exponents = fractions / total_fractions, exponents - total_exponents
    with np.errstate(over="ignore", under="ignore"):
        weights = np.ldexp(fractions, exponents).clip(_FLOAT.smallest_subnormal, _FLOAT.max)
    in_range = (weights >= _FLOAT.smallest_normal) & (weights < _FLOAT.max)
    log_weights = np.where(in_range, np.log(weights), np.log(fractions) + exponents * np.log(2))
    return evolve(rules, weights=weights, log_weights=log_weights)


def first_listings(rules: Rules) -> Ids:
    """For each rule, the position of the first with the same parent and children."""
    symbols = np.insert(rules.children, rules.offsets, rules.parents)
    ends = np.cumsum(rules.lengths + 1)
    begins = ends - rules.lengths - 1
    # A polynomial hash clears most rules at once, and only those that share one are compared.
    positions = np.arange(len(symbols)) - np.repeat(begins, rules.lengths + 1)
    hashes = np.add.reduceat((symbols + 1) * _HASH_BASE**positions, begins)
    _, hash_ids, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    first_listing = np.arange(len(begins))
    seen: dict[bytes, int] = {}
    for rule in np.flatnonzero(counts[hash_ids] > 1).tolist():
        first_listing[rule] = seen.setdefault(symbols[begins[rule] : ends[rule]].tobytes(), rule)
    return first_listing


def _group_totals(fractions: Floats, exponents: Ids, groups: Ids) -> tuple[Floats, Ids]:
    """For each number, return the sum over its group, as a fraction and an exponent of two."""
    largest = np.full(groups.max() + 1, exponents.min())
    np.maximum.at(largest, groups, exponents)
    with np.errstate(under="ignore"):
        scaled = np.ldexp(fractions, exponents - largest[groups])
    # Added from the smallest up, so that rounding does not depend on the order of the lines.
    order = np.argsort(scaled)
    totals = np.bincount(groups[order], scaled[order]).astype(np.float64)
    return totals[groups], largest[groups]
