"""Combinatory categorial grammar: application, composition and type raising, on categories that nest.

python examples/ccg.py [SENTENCE]
"""

import re
import sys

from deductive import Constructor, Labels, Position, Solver, System, variables

Category, Word = Labels("Category"), Labels("Word")
over = Constructor("over", Category, Category, result=Category, show="{}/{}")
under = Constructor("under", Category, Category, result=Category, show="{}\\{}")
X, Y, Z, T, w, i, j, k, n = variables("X Y Z T w i j k n")

ccg = System("ccg")
lexicon = ccg.input("lexicon", Word, Category)
raise_forward = ccg.input("raise_forward", Category, Category)
raise_backward = ccg.input("raise_backward", Category, Category)
word, length = ccg.input("word", Word, Position, Position), ccg.input("length", Position)
span = ccg.item("span", category=Category, start=Position, end=Position)

span[X, i, j] += lexicon[w, X] * word[w, i, j]
span[X, i, k] += span[over(X, Y), i, j] * span[Y, j, k]
span[X, i, k] += span[Y, i, j] * span[under(X, Y), j, k]
# Composition costs something, so that the best derivation uses it only where it must.
span[over(X, Z), i, k] += 0.5 * span[over(X, Y), i, j] * span[over(Y, Z), j, k]
span[under(X, Z), i, k] += 0.5 * span[under(Y, Z), i, j] * span[under(X, Y), j, k]
span[over(T, under(T, X)), i, j] += raise_forward[X, T] * span[X, i, j]
span[under(T, over(T, X)), i, j] += raise_backward[X, T] * span[X, i, j]
ccg.goal += span["S", 0, n] * length[n]


def category(text):
    r"""Reads `(S\NP)/NP`. Slashes group to the left."""
    tokens = iter(re.findall(r"\w+|\S", text))

    def operand():
        token = next(tokens)
        return group() if token == "(" else token

    def group():
        result = operand()
        while (slash := next(tokens, ")")) != ")":
            result = {"/": over, "\\": under}[slash](result, operand())
        return result

    return group()


ENTRIES = {
    "the a every": {"NP/N": 1},
    "Alice Bob Paris": {"NP": 1},
    "dog cat man woman report telescope park garden": {"N": 1},
    "old young small": {"N/N": 0.9, "N": 0.1},
    "slept laughed": {r"S\NP": 1},
    "chased liked wrote": {r"(S\NP)/NP": 1},
    "read watched": {r"(S\NP)/NP": 0.8, r"S\NP": 0.2},
    "saw": {r"(S\NP)/NP": 0.8, r"(S\NP)/S": 0.15, "N": 0.05},
    "gave": {r"((S\NP)/NP)/NP": 1},
    "said thought": {r"(S\NP)/S": 1},
    "with in near": {r"(N\N)/NP": 0.4, r"((S\NP)\(S\NP))/NP": 0.6},
    "that who": {r"(N\N)/(S\NP)": 0.5, r"(N\N)/(S/NP)": 0.4, "S/S": 0.1},
    "quickly yesterday": {r"(S\NP)\(S\NP)": 1},
    "and or": {rf"(({kind})\({kind}))/({kind})": 0.2 for kind in ("NP", "S", r"S\NP", "S/NP", r"(S\NP)/NP")},
}
LEXICON = {
    (token, category(text)): weight
    for tokens, readings in ENTRIES.items()
    for token in tokens.split()
    for text, weight in readings.items()
}
RAISING = {"raise_forward": {("NP", "S"): 0.3}, "raise_backward": {("NP", category(r"S\NP")): 0.1}}


def make_solver(**options):
    return Solver(ccg, {"lexicon": LEXICON, **RAISING}, **options)


def run(solver, tokens):
    return solver.run(word=tokens, length=len(tokens))


def outline(chart, tokens):
    for depth, step in chart.proof().walk():
        if step.item.relation is span:
            label, start, end = step.item.fields
            yield f"{'  ' * depth}{label}  {' '.join(tokens[start:end])}"


if __name__ == "__main__":
    default = "the old man saw the report that Alice wrote and Bob said the woman liked in the park with a telescope"
    tokens = " ".join(sys.argv[1:]).split() or default.split()
    best = run(make_solver(), tokens)
    if not best.proved:
        sys.exit("no parse!")
    print(ccg, "", *outline(best, tokens), sep="\n")
    print(f"log weight {best.value:.2f}, the best of {run(make_solver(semiring='count'), tokens).value:,} derivations")
