"""Grammars in parent form, where the rules of `N^G` expand a child written `N` whose parent is `G`."""

from collections.abc import Set

import numpy as np
from attrs import evolve

from deductive.grammar.rules import Ids, Rules
from deductive.grammar.spelling import is_quoted
from deductive.treebank.labels import plain_name, split_annotation


def is_parent_form(parents: Set[str], children: Set[str]) -> bool:
    """Whether some parent is `N^G` with `N` as a child, and no child has a `^`. Quoted words do not count."""
    if any("^" in child and not is_quoted(child) for child in children):
        return False
    return any(context and name in children for name, context in map(split_annotation, parents))


def plain_ids(rules: Rules) -> Ids:
    """For each nonterminal, the id of its plain name."""
    ids = {name: i for i, name in enumerate(rules.nonterminals)}
    return np.array([ids[plain_name(name)] for name in rules.nonterminals], dtype=np.int64)


def annotate(rules: Rules, start: str) -> Rules:
    """Return the equivalent ordinary rules: a child `N` of `G` becomes `N^G` if that has rules.

    Rules that the start symbol cannot reach are dropped.
    """
    ids = {name: i for i, name in enumerate(rules.nonterminals)}
    annotated = {}
    for parent in np.flatnonzero(rules.has_rules).tolist():
        name, context = split_annotation(rules.nonterminals[parent])
        if context and context in ids:
            annotated[ids[name], ids[context]] = parent
    contexts = plain_ids(rules)[rules.parents_of_children]
    pairs = zip(rules.children.tolist(), contexts.tolist(), strict=True)
    rules = evolve(rules, children=np.array([annotated.get(pair, pair[0]) for pair in pairs], dtype=np.int64))
    kept = rules.reachable_from(ids[start])
    kept[len(ids) :] = True  # Word ids stay those of the grammar.
    return rules.select(kept[rules.parents]).with_symbols(kept)
