"""What the built-in rule sets have in common: the sentence, and the estimate by which pruning ranks spans."""

from typing import Any

from deductive.grammar.boundaries import REACH
from deductive.logic import Atom, Labels, Position, Relation, System, variables
from deductive.logic.terms import Term

Word, Tag = Labels("Word"), Labels("Tag")


def sentence(system: System) -> tuple[Relation, Relation]:
    """Declare the inputs `word` and `length` in a system, and return them."""
    return system.input("word", word=Word, start=Position, end=Position), system.input("length", Position)


def prune_by_boundaries(system: System, item: Atom) -> None:
    """Declare the outside estimate for pruning `item`: its label's prior, times its fit to the tags around it.

    `padded` is the sentence with REACH marks at either end; `opening` and `closing` repeat its first and last word.
    """
    labels, sorts = variables(" ".join(item.label_names)), item.relation.label_sorts
    start, end = map(Term, item.positions)
    token = system.input("token", *sorts)
    emits = system.input("emits", tag=Tag, word=Word)
    padded, opening, closing = (system.input(name, Word, Position) for name in ("padded", "opening", "closing"))
    contexts = {"fits_opening": (opening, start), "fits_closing": (closing, end)}
    for distance in range(1, REACH + 1):
        contexts[f"fits_before{distance}"] = padded, start + REACH - distance
        contexts[f"fits_after{distance}"] = padded, end + REACH + distance - 1

    estimate: Any = system.input("prior", *sorts)[labels]
    for name, (words, position) in contexts.items():
        tag, neighbour = variables(f"tag_{name} word_{name}")
        estimate *= system.input(name, *sorts, Tag)[*labels, tag] * emits[tag, neighbour] * words[neighbour, position]
    system.cell(item, estimate=estimate, exempt=token[labels])
