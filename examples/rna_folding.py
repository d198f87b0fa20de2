"""RNA secondary structure: Nussinov's algorithm, with a score for each kind of base pair.

python examples/rna_folding.py [SEQUENCE]
"""

import sys

from deductive import Labels, LogWeights, Position, Solver, System, variables

SHORTEST_LOOP = 3
PAIR_SCORES = {"GC": 3, "CG": 3, "AU": 2, "UA": 2, "GU": 1, "UG": 1}
YEAST_TRNA = "GCGGAUUUAGCUCAGUUGGGAGAGCGCCAGACUGAAGAUCUGGAGGUCCUGUGUUCGAUCCACAGAAUUCGCACCA"

Base = Labels("Base")
a, b, i, j, k, n = variables("a b i j k n")

rna = System("rna")
pairs = rna.input("pairs", Base, Base)
base = rna.input("base", Base, Position)
gap = rna.input("gap", Position)
length = rna.input("length", Position)
fold = rna.item("fold", start=Position, end=Position)
stem = rna.item("stem", first=Position, last=Position)

# A stretch's last base is unpaired, or closes a stem. So each structure has just one proof.
fold[i, i] += gap[i]
fold[i, j + 1] += fold[i, j]
fold[i, j + 1] += fold[i, k] * stem[k, j]
stem[k, j] += pairs[a, b] * base[a, k] * fold[k + 1, j] * base[b, j] * (j - k > SHORTEST_LOOP)
rna.goal += fold[0, n] * length[n]


def make_solver(semiring="viterbi", **options):
    scores = LogWeights({tuple(pair): score for pair, score in PAIR_SCORES.items()})
    return Solver(rna, {"pairs": scores}, semiring=semiring, **options)


def run(solver, sequence):
    return solver.run(base=sequence, gap=range(len(sequence) + 1), length=len(sequence))


def dot_bracket(chart, sequence):
    marks = ["."] * len(sequence)
    for first, last in chart.proof().uses(stem):
        marks[first], marks[last] = "(", ")"
    return "".join(marks)


if __name__ == "__main__":
    sequence = sys.argv[1].upper() if len(sys.argv) > 1 else YEAST_TRNA
    best = run(make_solver(), sequence)
    print(rna, "", sequence, dot_bracket(best, sequence), sep="\n")
    print(f"score {best.value:.0f}, the best of {run(make_solver('count'), sequence).value:,} structures")
