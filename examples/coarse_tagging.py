"""A tagger whose states know the tag before them too, made quick in two ways.

Coarse-to-fine prunes the pairs of tags by a pass over single tags. Or the earlier tag becomes a subsymbol, so that the
chart has single tags and their values are vectors.
"""

import numpy as np

from deductive import Labels, Position, Refinement, Solver, System, variables
from deductive.strategies import CoarseToFine

State, Word = Labels("State"), Labels("Word")
R, S, w, i, n = variables("R S w i n")

chain = System("chain")
first, last = chain.input("first", State), chain.input("last", State)
move, emits = chain.input("move", State, State), chain.input("emits", State, Word)
word, length = chain.input("word", Word, Position), chain.input("length", Position)
state = chain.item("state", State, Position)

state[S, 0] += first[S]
state[S, i + 1] += state[R, i] * move[R, S] * emits[S, w] * word[w, i]
chain.goal += state[S, n] * last[S] * length[n]
chain.cell(state[S, i])

TAGS = ["start", "Det", "Noun", "Verb"]
EMITS = {
    "Det": {"the": 0.9, "that": 0.1},
    "Noun": {"fish": 0.5, "swim": 0.1, "can": 0.3, "that": 0.1},
    "Verb": {"fish": 0.2, "swim": 0.4, "can": 0.4},
}
# The chance of a tag, by the two before it.
MOVES = np.full((4, 4, 4), 0.02)
MOVES[:, 0, 1] = MOVES[:, 1, 2] = MOVES[:, 2, 3] = MOVES[:, 3, 1] = MOVES[2, 3, 3] = 1
MOVES[..., 0] = 0
MOVES /= MOVES.sum(axis=2, keepdims=True)


def over_pairs(**settings) -> Solver:
    pairs = [(a, b) for a in TAGS for b in TAGS]
    inputs = {
        "first": {(("start", "start"),): 1},
        "last": {(pair,): 1 for pair in pairs},
        "move": {((TAGS[a], TAGS[b]), (TAGS[b], TAGS[c])): MOVES[a, b, c] for a, b, c in np.argwhere(MOVES)},
        "emits": {(pair, own): chance for pair in pairs for own, chance in EMITS.get(pair[1], {}).items()},
    }
    return Solver(chain, inputs, **settings)


def coarse_to_fine(threshold: float = 0.01, **settings) -> Solver:
    return over_pairs(strategy=CoarseToFine(threshold, projection={State: lambda pair: pair[1]}), **settings)


def with_subsymbols(**settings) -> Solver:
    """A block's axes are the conclusion's subsymbols and the premise's, and it multiplies the plain weight."""
    plain, blocks = MOVES.mean(axis=0), {}
    for b, c in np.argwhere(plain):
        blocks[TAGS[b], TAGS[c]] = np.outer(np.eye(4)[b], MOVES[:, b, c] / plain[b, c])
    inputs = {
        "first": {"start": 1},
        "last": dict.fromkeys(TAGS, 1),
        "move": {(TAGS[b], TAGS[c]): plain[b, c] for b, c in np.argwhere(plain)},
        "emits": {(tag, own): chance for tag, words in EMITS.items() for own, chance in words.items()},
    }
    factors = {"first": {"start": np.eye(4)[0]}, "move": blocks, "last": dict.fromkeys(TAGS, np.ones((1, 4)))}
    return Solver(chain, inputs, refinements=[Refinement(State, dict.fromkeys(TAGS, 4), factors)], **settings)


def run(solver: Solver, words: list[str]):
    return solver.run(word=words, length=len(words))


if __name__ == "__main__":
    for solver in (over_pairs(), coarse_to_fine(), with_subsymbols()):
        chart = run(solver, ["the", "fish", "can", "swim"])
        states = [label if isinstance(label, str) else label[1] for label, _ in chart.proof().uses(state)]
        print(f"{chart.value:.4f}", *states[-2::-1], f"({chart.pruned} pruned)")
