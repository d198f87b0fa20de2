"""A grammar in the `.gr` format."""

from collections.abc import Iterator

import numpy as np

from deductive.grammar.rules import Rules
from deductive.grammar.spelling import quote


def gr_lines(rules: Rules, start: str) -> Iterator[str]:
    """Words are quoted. A nonterminal that has no rules gets one of weight zero, or it would be read as a word."""
    symbols = [*rules.nonterminals, *map(quote, rules.terminals)]
    children = [*map(symbols.__getitem__, rules.children.tolist())]
    yield f"%start {start}"
    rows = (column.tolist() for column in (rules.weights, rules.parents, rules.offsets, rules.lengths))
    for weight, parent, first, length in zip(*rows, strict=True):
        fields = repr(weight).removesuffix(".0"), symbols[parent], " ".join(children[first : first + length])
        yield "\t".join(fields).rstrip("\t")
    yield from (f"0\t{symbols[symbol]}" for symbol in np.flatnonzero(~rules.has_rules).tolist())
