"""CKY with unary and empty rules. It goes through the same compiler as any other system."""

from typing import Any

from deductive.logic import Labels, Position, Symbol, System, variables

Word, Tag = Labels("Word"), Labels("Tag")
A, B, C, w, i, j, k, n = variables("A B C w i j k n")

cky = System("cky")

# The grammar, with at most two children in a rule.
start = cky.input("start", label=Symbol)
empty = cky.input("empty", parent=Symbol)
lexical = cky.input("lexical", parent=Symbol, word=Word)
unary = cky.input("unary", parent=Symbol, child=Symbol)
binary = cky.input("binary", parent=Symbol, left=Symbol, right=Symbol)

# The sentence.
word = cky.input("word", word=Word, start=Position, end=Position)
length = cky.input("length", Position)

# A symbol derives the empty string alike at every position, so `null` has none and is solved only once.
null = cky.item("null", label=Symbol)
null[A] += empty[A]
null[A] += unary[A, B] * null[B]
null[A] += binary[A, B, C] * null[B] * null[C]

span = cky.item("span", label=Symbol, start=Position, end=Position)
span[A, i, j] += lexical[A, w] * word[w, i, j]
span[A, i, k] += binary[A, B, C] * span[B, i, j] * span[C, j, k]
span[A, i, j] += unary[A, B] * span[B, i, j]
span[A, i, j] += binary[A, B, C] * null[B] * span[C, i, j]
span[A, i, j] += binary[A, B, C] * span[B, i, j] * null[C]

cky.goal += start[A] * span[A, 0, n] * length[n]
cky.goal += start[A] * null[A] * length[0]

# Pruning ranks a span by its label's prior, and by how well the label fits the tags of the words around it.
# `padded` is the sentence with REACH marks at either end; `opening` and `closing` repeat its first and last word.
REACH = 6
token = cky.input("token", label=Symbol)
emits = cky.input("emits", tag=Tag, word=Word)
padded, opening, closing = (cky.input(name, Word, Position) for name in ("padded", "opening", "closing"))
contexts = {"fits_opening": (opening, i), "fits_closing": (closing, j)}
for distance in range(1, REACH + 1):
    contexts[f"fits_before{distance}"] = padded, i + REACH - distance
    contexts[f"fits_after{distance}"] = padded, j + REACH + distance - 1

estimate: Any = cky.input("prior", label=Symbol)[A]
for name, (words, position) in contexts.items():
    tag, neighbour = variables(f"tag_{name} word_{name}")
    estimate *= cky.input(name, Symbol, Tag)[A, tag] * emits[tag, neighbour] * words[neighbour, position]
cky.cell(span[A, i, j], estimate=estimate, exempt=token[A])
