"""Prefix probabilities by CKY (Jelinek and Lafferty 1991), for a consistent binary grammar with very many rules.

Earley's states would multiply those. The closure of the left corners is a dense matrix, so NumPy finds it.
"""

import numpy as np

from deductive.engine.inputs.facts import Facts
from deductive.grammar.rules import Rules
from deductive.logic import Position, Symbol, variables
from deductive.systems.cky import declare_cky
from deductive.systems.earley import declare_prefixes

DOUBLINGS = 30
A, B, C, i, j = variables("A B C i j")

corners = declare_cky("corners")
start, binary, span = map(corners.relations.__getitem__, ("start", "binary", "span"))
corner = corners.input("corner", above=Symbol, below=Symbol)
# `due[A, i]`: a rule whose earlier children end at i needs an A next. `wanted` adds the left corners of those.
due = corners.item("due", label=Symbol, start=Position)
wanted = corners.item("wanted", label=Symbol, start=Position)

due[A, 0] += start[A]
due[C, j] += wanted[A, i] * span[B, i, j] * binary[A, B, C]
wanted[B, i] += due[A, i] * corner[A, B]
declare_prefixes(corners)


def left_corners(rules: Rules) -> Facts:
    """Return the input `corner`: the expected number of times that B is on the left spine of A's derivations.

    That is the reflexive and transitive closure of the left-corner probabilities, found by repeated squaring.
    """
    count, first = len(rules.nonterminals), rules.children[rules.offsets]
    is_phrase = first < count
    steps = np.bincount(
        rules.parents[is_phrase] * count + first[is_phrase], rules.weights[is_phrase], count**2
    ).reshape(count, count)
    closure, power = np.eye(count) + steps, steps @ steps
    # Doubling adds only what is positive, where an inverse would leave noise in place of zeros.
    for _ in range(DOUBLINGS):
        if power.max() < 1e-18:
            break
        closure, power = closure + closure @ power, power @ power
    return Facts(np.argwhere(closure > 0), closure[closure > 0])
