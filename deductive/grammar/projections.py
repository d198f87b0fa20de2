"""Projections of a grammar's labels onto coarser classes, for A* bounds and for coarse-to-fine pruning."""

import re
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from deductive.grammar.binarize import Binarized
from deductive.grammar.rules import expected_visits

# Labels are merged only if their numbers of rules are in the same power of this.
RULE_BAND = 3
Classes = dict[Hashable, Hashable]


def _classes(
    rules: Binarized, labels: Sequence[Hashable], coarse: Callable[[str], str], bands: Sequence[float]
) -> Classes:
    """Map each label to its class: for a nonterminal, its `coarse` name and its band.

    Intermediates share a class if they agree in their band, in how many children they remember, and in the classes of
    their parent and of the child beside their dot.
    """
    classes: list[Hashable] = [
        (coarse(label), band) if type(label) is str else label for label, band in zip(labels, bands, strict=True)
    ]
    first = len(classes) - len(rules.kin)
    classes[first:] = [
        (classes[parent] if parent >= 0 else parent, classes[child] if child >= 0 else child, known, band)
        for (parent, child, known), band in zip(rules.kin.tolist(), bands[first:], strict=True)
    ]
    return dict(zip(labels, classes, strict=True))


def _nearest_marks(name: str) -> str:
    """`@NP^S|DT|JJ` becomes `@NP^S|JJ`, and `NP^S^VP` becomes `NP^S`."""
    return re.sub(r"(\^[^^|]+)(\^[^^|]+)+", r"\1", re.sub(r"\|.*\|", "|", name))


def for_bounds(rules: Binarized, labels: Sequence[Hashable]) -> Classes:
    """Return the projection for A* bounds.

    Labels with few rules are kept apart from those with many. Their rules have weights near one, which would loosen the
    bound for the whole class.
    """
    counts = np.bincount(np.concatenate([table.columns[:, 0] for table in rules.tables]), minlength=len(labels))
    return _classes(rules, labels, _nearest_marks, (np.log(counts + 0.5) // np.log(RULE_BAND)).tolist())


def _unmarked(name: str) -> str:
    """Strip a label's annotation. An intermediate keeps a `|`, so that it stays apart from the whole phrase."""
    bare = re.sub(r"(?<=.)[\^|].*", "", name)
    return f"{bare}|" if "|" in name[1:] else bare


def for_pruning(rules: Binarized, labels: Sequence[Hashable]) -> tuple[Classes, dict[Hashable, float]]:
    """Return the projection for coarse-to-fine pruning, and each label's expected count in a sentence."""
    binary = rules.as_binary()
    tables = (binary.lexical, binary.unary, binary.binary, binary.empty)
    totals = np.full(len(binary.names), -np.inf)
    for table in tables:
        np.logaddexp.at(totals, table.columns[:, 0], table.log_weights)
    links = [
        (table.columns[:, 0], table.columns[:, k], table.log_weights)
        for table in tables[1:3]
        for k in range(1, table.columns.shape[1])
    ]
    parents, children, logs = map(np.concatenate, zip(*links, strict=True))
    visits = expected_visits(parents, children, np.exp(logs - totals[parents]), rules.start, len(totals))
    return _classes(rules, labels, _unmarked, [0] * len(labels)), dict(zip(labels, visits.tolist(), strict=False))
