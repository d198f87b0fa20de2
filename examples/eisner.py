"""Projective dependency parsing: Eisner's algorithm, on a matrix of arc scores such as a model gives.

python examples/eisner.py
"""

import numpy as np

from deductive import LogWeights, Position, Solver, System, variables

i, j, k, n = variables("i j k n")

eisner = System("eisner")
arc = eisner.input("arc", head=Position, dependent=Position)
word = eisner.input("word", Position)
last = eisner.input("last", Position)

# Triangles are a head with all its dependents on one side; trapezoids are an arc and what lies under it.
right = eisner.item("right", head=Position, end=Position)
left = eisner.item("left", start=Position, head=Position)
right_arc = eisner.item("right_arc", head=Position, dependent=Position)
left_arc = eisner.item("left_arc", dependent=Position, head=Position)
facing = eisner.item("facing", start=Position, end=Position)

right[i, i] += word[i]
left[i, i] += word[i]
facing[i, j] += right[i, k] * left[k + 1, j]
right_arc[i, j] += facing[i, j] * arc[i, j]
left_arc[i, j] += facing[i, j] * arc[j, i]
right[i, j] += right_arc[i, k] * right[k, j]
left[i, j] += left[i, k] * left_arc[k, j]
eisner.goal += right[0, n] * last[n]


def run(solver, scores):
    """`scores[head, dependent]` is a log weight. Position 0 is the root."""
    return solver.run(arc=LogWeights(scores), word=range(len(scores)), last=len(scores) - 1)


def heads(chart):
    return {dependent: head for head, dependent in chart.proof().uses(arc)}


if __name__ == "__main__":
    words = ["ROOT", "the", "dog", "chased", "a", "cat", "with", "stripes"]
    tags = ["ROOT", "DET", "NOUN", "VERB", "DET", "NOUN", "ADP", "NOUN"]
    affinity = {"ROOT VERB": 6, "VERB NOUN": 4, "NOUN DET": 4, "NOUN ADP": 3, "VERB ADP": 3, "ADP NOUN": 5}
    places = np.arange(len(words))
    scores = np.array([[affinity.get(f"{head} {dependent}", -3) for dependent in tags] for head in tags])
    scores = scores - 0.4 * abs(places[:, None] - places) - 4 * (np.tril(scores, -1) == 5)

    best, total = run(Solver(eisner), scores), run(Solver(eisner, semiring="inside"), scores)
    print(eisner, end="\n\n")
    for dependent, head in sorted(heads(best).items()):
        print(f"{words[dependent]:>8} <- {words[head]}")
    print(f"this tree has probability {np.exp(best.value - total.value):.3f}")
