"""CKY whose items know their head word, over the spans that a coarser pass has `kept`."""

from deductive.logic import Labels, Position, Symbol, System, variables
from deductive.systems.shared import Word, sentence

# A `Head` is one of the sentence's words under one tag. An `Event` is a rule without most of its annotation.
Head, Event = Labels("Head"), Labels("Event")
A, B, C, E, H, D, w, i, j, k, n = variables("A B C E H D w i j k n")


def _declare(name: str, weighs_heads: bool) -> System:
    """Declare the system, in which `attaches` weighs each rule by its head and its dependent.

    A table of all attachments would be far too large. So the version without `weighs_heads` runs first, and lists as
    `asked` those that the sentence can use.
    """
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
    bodies = (
        (H, only[A, B, E] * span[B, H, i, k] * kept[A, i, k]),
        (D, left_headed[A, B, C, E] * span[B, H, i, j] * span[C, D, j, k] * kept[A, i, k]),
        (D, right_headed[A, B, C, E] * span[B, D, i, j] * span[C, H, j, k] * kept[A, i, k]),
    )
    if weighs_heads:
        attaches = system.input("attaches", event=Event, head=Head, dependent=Head, per_run=True)
        for dependent, body in bodies:
            span[A, H, i, k] += body * attaches[E, H, dependent]
    else:
        asked = system.item("asked", event=Event, head=Head, dependent=Head)
        for dependent, body in bodies:
            span[A, H, i, k] += body
            asked[E, H, dependent] += body
    system.goal += start[A] * span[A, H, 0, n] * length[n]
    return system


lexicalized, asking = _declare("lexicalized", True), _declare("asking", False)
