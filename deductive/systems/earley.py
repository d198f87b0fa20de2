"""Earley's algorithm on rules of any length, and with Stolcke's (1995) prefix probabilities.

A state is a dotted rule of A that has forgotten what lies before the dot, so that rules which end alike share it.
"""

from deductive.logic import Labels, Position, Symbol, System, needed, variables
from deductive.systems.shared import Word, prune_by_boundaries, sentence

State, Extent = Labels("State"), Labels("Extent")
A, B, S, T, w, i, j, k, n = variables("A B S T w i j k n")


def declare_earley(name: str) -> System:
    """Declare a new copy of the Earley system.

    Its items are `wanted[A, i]`, an A predicted at i; `dotted[S, i, j]`, a rule that has reached state S over the words
    from i to j; and `span[A, i, j]`, a complete A. `null` and `blank` are `span` and `dotted` over no words.
    """
    earley = System(name)
    start = earley.input("start", label=Symbol)
    empty = earley.input("empty", parent=Symbol)
    lexical = earley.input("lexical", parent=Symbol, word=Word)
    initial = earley.input("initial", parent=Symbol, state=State)
    final = earley.input("final", parent=Symbol, state=State)
    # The dot moves over a child; a rule's weight is on its first step. `expects` sums over where the dot goes.
    step = earley.input("step", parent=Symbol, before=State, child=Symbol, after=State)
    expects = earley.input("expects", parent=Symbol, state=State, child=Symbol)
    word, length = sentence(earley)

    # What has read no word is the same at every position.
    null, blank = earley.item("null", label=Symbol), earley.item("blank", state=State)
    blank[S] += initial[A, S]
    blank[T] += blank[S] * step[A, S, B, T] * null[B]
    null[A] += empty[A] + blank[S] * final[A, S]

    span = earley.item("span", label=Symbol, start=Position, end=Position)
    dotted = earley.item("dotted", label=State, start=Position, end=Position)
    wanted = earley.item("wanted", label=Symbol, start=Position)

    # Predict.
    wanted[A, 0] += start[A]
    wanted[B, i] += wanted[A, i] * blank[S] * expects[A, S, B]
    wanted[B, j] += wanted[A, i] * dotted[S, i, j] * expects[A, S, B]
    # Scan.
    span[A, i, j] += lexical[A, w] * word[w, i, j] * needed(wanted[A, i])
    # Complete.
    dotted[T, i, j] += blank[S] * step[A, S, B, T] * span[B, i, j] * needed(wanted[A, i])
    dotted[T, i, k] += dotted[S, i, j] * step[A, S, B, T] * span[B, j, k]
    dotted[T, i, j] += dotted[S, i, j] * step[A, S, B, T] * null[B]
    span[A, i, j] += dotted[S, i, j] * final[A, S]

    earley.goal += start[A] * span[A, 0, n] * length[n]
    earley.goal += start[A] * null[A] * length[0]
    prune_by_boundaries(earley, dotted[S, i, j])
    return earley


def declare_prefixes(system: System) -> None:
    """Add the item `prefix` to a system that has `wanted` items.

    `prefix["begun", j]` is the probability that a sentence begins with the first j words, and `prefix["whole", j]` that
    it is just those. The grammar's derivations must end with probability one: then the value of `wanted` is Stolcke's
    forward probability.
    """
    names = ("start", "lexical", "word", "null", "span", "wanted")
    start, lexical, word, null, span, wanted = map(system.relations.__getitem__, names)
    prefix = system.item("prefix", extent=Extent, end=Position)
    prefix["begun", j] += wanted[A, i] * lexical[A, w] * word[w, i, j]
    prefix["whole", j] += start[A] * span[A, 0, j]
    prefix["whole", 0] += start[A] * null[A]


earley, prefixes = declare_earley("earley"), declare_earley("prefixes")
declare_prefixes(prefixes)
