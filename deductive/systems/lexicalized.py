"""CKY whose items know their head word. A coarser pass says which spans are worth having."""

from deductive.logic import Labels, Position, Symbol, System, variables
from deductive.systems.shared import Word, sentence

# One of the sentence's words under one tag; and a rule without its marks.
Head, Event = Labels("Head"), Labels("Event")
A, B, C, E, H, D, w, i, j, k, n = variables("A B C E H D w i j k n")


def _declare(name: str, weighs_heads: bool) -> System:
    """Without weights, it finds which attachments are `asked` for, as a table of them all would be far too large."""
    system = System(name)
    start = system.input("start", label=Symbol)
    lexical = system.input("lexical", parent=Symbol, word=Word)
    only = system.input("only", parent=Symbol, child=Symbol, event=Event)
    left_headed = system.input("left_headed", parent=Symbol, left=Symbol, right=Symbol, event=Event)
    right_headed = system.input("right_headed", parent=Symbol, left=Symbol, right=Symbol, event=Event)
    word, length = sentence(system)
    tagged = system.input("tagged", label=Symbol, head=Head, word=Word, start=Position, end=Position)
    kept = system.input("kept", label=Symbol, start=Position, end=Position)

    span = system.item("span", label=Symbol, head=Head, start=Position, end=Position)
    span[A, H, i, j] += lexical[A, w] * word[w, i, j] * tagged[A, H, w, i, j]
    ways = (
        (H, only[A, B, E] * span[B, H, i, k] * kept[A, i, k]),
        (D, left_headed[A, B, C, E] * span[B, H, i, j] * span[C, D, j, k] * kept[A, i, k]),
        (D, right_headed[A, B, C, E] * span[B, D, i, j] * span[C, H, j, k] * kept[A, i, k]),
    )
    if weighs_heads:
        attaches = system.input("attaches", event=Event, head=Head, dependent=Head, per_run=True)
        for dependent, way in ways:
            span[A, H, i, k] += way * attaches[E, H, dependent]
    else:
        asked = system.item("asked", event=Event, head=Head, dependent=Head)
        for dependent, way in ways:
            span[A, H, i, k] += way
            asked[E, H, dependent] += way
    system.goal += start[A] * span[A, H, 0, n] * length[n]
    return system


lexicalized, asking = _declare("lexicalized", True), _declare("asking", False)
