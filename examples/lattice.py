"""Parsing a speech recogniser's word lattice. The rules are CKY's, and a position is a node of the lattice.

python examples/lattice.py
"""

from deductive import Labels, LogWeights, Position, Solver, Symbol, System, Tree, variables

Word = Labels("Word")
A, B, C, w, i, j, k, n = variables("A B C w i j k n")

lattice = System("lattice")
lexical, binary = lattice.input("lexical", Symbol, Word), lattice.input("binary", Symbol, Symbol, Symbol)
arc, final = lattice.input("arc", Word, Position, Position), lattice.input("final", Position)
span = lattice.item("span", label=Symbol, start=Position, end=Position)

span[A, i, j] += lexical[A, w] * arc[w, i, j]
span[A, i, k] += binary[A, B, C] * span[B, i, j] * span[C, j, k]
lattice.goal += span["S", 0, n] * final[n]

BINARY = {
    ("S", "NP", "VP"): 1, ("PP", "P", "NP"): 1, ("NP", "Det", "N"): 0.3, ("NP", "NP", "PP"): 0.1,
    ("N", "Adj", "N"): 0.2, ("VP", "V", "NP"): 0.5, ("VP", "Aux", "VP"): 0.3, ("VP", "VP", "PP"): 0.2,
}  # fmt: skip
WORDS = {
    "NP": {"we": 0.3, "speech": 0.15, "noise": 0.15},
    "N": {"beach": 0.2, "peach": 0.1, "room": 0.2, "rheum": 0.01, "can": 0.09, "speech": 0.2},
    "V": {"recognise": 0.6, "wreck": 0.3, "can": 0.1},
    "Adj": {"nice": 0.5, "noisy": 0.4, "wee": 0.1},
    "Det": {"a": 0.4, "an": 0.1, "the": 0.5},
    "P": {"in": 0.6, "with": 0.4},
    "Aux": {"can": 1},
}
LEXICAL = {(tag, token): weight for tag, tokens in WORDS.items() for token, weight in tokens.items()}

# Each arc's acoustic log score. Nodes are numbered in order of time, so that every arc leads to a higher one.
ARCS = {
    ("we", 0, 1): -0.9, ("wee", 0, 1): -0.7, ("can", 1, 2): -0.3, ("weaken", 0, 2): -1.1,
    ("wreck", 2, 3): -0.5, ("a", 3, 4): -0.4, ("an", 3, 4): -0.9, ("nice", 4, 5): -0.4, ("ice", 4, 5): -0.6,
    ("recognise", 2, 5): -1.9, ("beach", 5, 6): -0.6, ("peach", 5, 6): -1.0, ("speech", 5, 6): -1.2,
    ("in", 6, 7): -0.8, ("inn", 6, 7): -0.7, ("a", 7, 8): -0.3, ("the", 7, 8): -1.4, ("inner", 6, 8): -0.9,
    ("noisy", 8, 10): -0.8, ("noise", 8, 9): -0.5, ("he", 9, 10): -0.6, ("room", 10, 11): -0.6,
    ("rheum", 10, 11): -0.5,
}  # fmt: skip


def make_solver(**options):
    return Solver(lattice, {"lexical": LEXICAL, "binary": BINARY}, **options)


def run(solver, arcs):
    return solver.run(arc=LogWeights(arcs), final=max(end for _, _, end in arcs))


def tree(proof):
    rule, *children = proof.premises
    if rule.item.relation is lexical:
        return Tree(rule.item.fields[0], rule.item.fields[1:])
    return Tree(rule.item.fields[0], tuple(map(tree, children)))


if __name__ == "__main__":
    best = run(make_solver(), ARCS)
    parse = tree(best.proof().premises[0])
    print(lattice, "", " ".join(parse.leaves()), parse.pretty(), sep="\n")
    acoustic = sum(ARCS[used] for used in best.proof().uses(arc))
    print(f"log score {best.value:.2f}: {acoustic:.2f} from the recogniser, and the rest from the grammar")
