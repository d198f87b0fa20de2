"""A linear context-free rewriting system of fan-out two, for the crossing dependencies of Dutch.

python examples/lcfrs.py [DEPTH]
"""

import sys
from itertools import cycle, islice

from deductive import Labels, Position, Solver, Symbol, System, variables

Word = Labels("Word")
A, B, C, w, i, j, k, p, q, r, n = variables("A B C w i j k p q r n")

lcfrs = System("lcfrs")
lexical = lcfrs.input("lexical", Symbol, Word)
join, pair, cross, wrap, prefix, infix = (
    lcfrs.input(name, Symbol, Symbol, Symbol) for name in ("join", "pair", "cross", "wrap", "prefix", "infix")
)
close = lcfrs.input("close", Symbol, Symbol)
word, length = lcfrs.input("word", Word, Position, Position), lcfrs.input("length", Position)
one = lcfrs.item("one", Symbol, Position, Position)
two = lcfrs.item("two", Symbol, Position, Position, Position, Position)

one[A, i, j] += lexical[A, w] * word[w, i, j]
one[A, i, k] += join[A, B, C] * one[B, i, j] * one[C, j, k]  # A(xy) <- B(x) C(y)
one[A, i, k] += close[A, B] * two[B, i, j, j, k]  # A(xy) <- B(x, y)
one[A, i, q] += wrap[A, B, C] * two[B, i, j, p, q] * one[C, j, p]  # A(xyz) <- B(x, z) C(y)
two[A, i, j, p, q] += pair[A, B, C] * one[B, i, j] * one[C, p, q] * (j <= p)  # A(x, y) <- B(x) C(y)
two[A, i, k, p, q] += prefix[A, B, C] * one[B, i, j] * two[C, j, k, p, q]  # A(xy, z) <- B(x) C(y, z)
two[A, i, j, p, r] += infix[A, B, C] * two[B, i, j, q, r] * one[C, p, q] * (j <= p)  # A(x, yz) <- B(x, z) C(y)
# A(xy, uv) <- B(x, u) C(y, v)
two[A, i, k, p, r] += cross[A, B, C] * two[B, i, j, p, q] * two[C, j, k, q, r] * (k <= p)
lcfrs.goal += one["CP", 0, n] * length[n]

WORDS = {
    "C": "dat", "Det": "de het", "N": "kinderen buren leraar park tuin school", "NP": "Jan Piet Marie Anna",
    "P": "in bij", "Pro": "die", "Vfin": "zag liet", "Vinf": "helpen laten leren", "Vlast": "zwemmen dansen",
    "Vrel": "lachen zingen",
}  # fmt: skip
# A clause's first part has the subjects and its second the verbs, in the same order. NP+Rel is a noun phrase and
# its relative clause, which has moved to behind the verbs.
GRAMMAR = {
    "lexical": {(tag, token): 1 / len(tokens.split()) for tag, tokens in WORDS.items() for token in tokens.split()},
    "join": {
        ("CP", "C", "S"): 1, ("NP", "Det", "N"): 0.5, ("NP", "NP", "PP"): 0.1, ("PP", "P", "NP"): 1,
        ("Rel", "Pro", "Vrel"): 1,
    },
    "close": {("S", "Fin"): 0.9},
    "wrap": {("S", "NP+Rel", "Vfin"): 0.1},
    "pair": {
        ("Top", "NP", "Vfin"): 1, ("Link", "NP", "Vinf"): 1, ("Inf", "NP", "Vlast"): 0.4, ("NP+Rel", "NP", "Rel"): 1,
    },
    "prefix": {("Inf", "PP", "Inf"): 0.2},
    "infix": {("Inf", "NP+Rel", "Vlast"): 0.1},
    "cross": {("Fin", "Top", "Inf"): 1, ("Inf", "Link", "Inf"): 0.3},
}  # fmt: skip


def make_solver(**options):
    return Solver(lcfrs, GRAMMAR, **options)


def run(solver, tokens):
    return solver.run(word=tokens, length=len(tokens))


def sentence(depth):
    """That Jan saw Piet help Marie let … the children who laugh swim. Each place can go with a noun or a verb."""
    subjects = islice(cycle(["Piet in het park", "Marie bij de school", "Anna in de tuin"]), depth)
    verbs = islice(cycle(["helpen", "laten", "leren"]), depth)
    return " ".join(["dat Jan bij de buren", *subjects, "de kinderen zag", *verbs, "zwemmen die lachen"]).split()


def outline(chart, tokens):
    for depth, step in chart.proof().walk():
        if step.item.relation in (one, two):
            label, *ends = step.item.fields
            parts = (" ".join(tokens[start:end]) for start, end in zip(ends[::2], ends[1::2], strict=True))
            yield f"{'  ' * depth}{label}  {' … '.join(parts)}"


if __name__ == "__main__":
    tokens = sentence(int(sys.argv[1]) if len(sys.argv) > 1 else 2)
    best = run(make_solver(), tokens)
    print(lcfrs, "", *outline(best, tokens), sep="\n")
    print(f"log weight {best.value:.2f}")
