"""Edit distance with a cost for each substitution. It has two sorts of positions, one for each string.

python examples/edit_distance.py [SOURCE TARGET]
"""

import math
import sys
from itertools import pairwise

from deductive import Labels, LogWeights, Positions, Solver, System, variables

GAP_COST = 1

Letter, Source, Target = Labels("Letter"), Positions("Source"), Positions("Target")
a, b, i, j, m, n = variables("a b i j m n")

edits = System("edits")
replace = edits.input("replace", Letter, Letter)
source = edits.input("source", Letter, Source)
target = edits.input("target", Letter, Target)
lengths = edits.input("lengths", Source, Target)
aligned = edits.item("aligned", Source, Target)

aligned[0, 0] += 1
aligned[i + 1, j + 1] += aligned[i, j] * replace[a, b] * source[a, i] * target[b, j]
aligned[i + 1, j] += math.exp(-GAP_COST) * aligned[i, j]
aligned[i, j + 1] += math.exp(-GAP_COST) * aligned[i, j]
edits.goal += aligned[m, n] * lengths[m, n]


def make_solver(alphabet, cost=lambda old, new: old != new, **options):
    # Viterbi finds the greatest weight, so a cost is a negated log weight.
    costs = LogWeights({(old, new): -float(cost(old, new)) for old in alphabet for new in alphabet})
    return Solver(edits, {"replace": costs}, **options)


def run(solver, old, new):
    return solver.run(source=old, target=new, lengths={(len(old), len(new))})


def alignment(chart, old, new):
    """The two strings, with dashes where one has a letter that the other lacks."""
    path = chart.proof().uses(aligned)[::-1]
    steps = list(pairwise(path))
    return tuple(
        "".join(text[before[side]] if after[side] > before[side] else "-" for before, after in steps)
        for side, text in enumerate((old, new))
    )


if __name__ == "__main__":
    old, new = sys.argv[1:3] if len(sys.argv) == 3 else ("intention", "execution")
    best = run(make_solver(set(old + new)), old, new)
    print(edits, "", *alignment(best, old, new), f"distance {abs(best.value):.0f}", sep="\n")
