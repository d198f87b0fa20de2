"""CKY with unary and empty rules. It goes through the same compiler as any other system."""

from deductive.logic import Position, Symbol, System, variables
from deductive.systems.shared import Word, prune_by_boundaries, sentence

A, B, C, w, i, j, k, n = variables("A B C w i j k n")


def declare_cky(name: str) -> System:
    """Declare a new copy of the CKY system, to which a variant can add rules.

    `span[A, i, j]` says that A derives the words from i to j, and `null[A]` that A derives the empty string.
    """
    cky = System(name)

    # The grammar, with at most two children in a rule.
    start = cky.input("start", label=Symbol)
    empty = cky.input("empty", parent=Symbol)
    lexical = cky.input("lexical", parent=Symbol, word=Word)
    unary = cky.input("unary", parent=Symbol, child=Symbol)
    binary = cky.input("binary", parent=Symbol, left=Symbol, right=Symbol)
    word, length = sentence(cky)

    # A symbol derives the empty string alike at every position, so `null` has none and is solved only once.
    null = cky.item("null", label=Symbol)
    null[A] += empty[A]
    null[A] += unary[A, B] * null[B]
    null[A] += binary[A, B, C] * null[B] * null[C]

    span = cky.item("span", label=Symbol, start=Position, end=Position)
    span[A, i, j] += lexical[A, w] * word[w, i, j]
    span[A, i, k] += binary[A, B, C] * span[B, i, j] * span[C, j, k]
    span[A, i, j] += unary[A, B] * span[B, i, j]
    span[A, i, j] += binary[A, B, C] * null[B] * span[C, i, j]
    span[A, i, j] += binary[A, B, C] * span[B, i, j] * null[C]

    cky.goal += start[A] * span[A, 0, n] * length[n]
    cky.goal += start[A] * null[A] * length[0]
    prune_by_boundaries(cky, span[A, i, j])
    return cky


cky = declare_cky("cky")
span = cky.relations["span"]
