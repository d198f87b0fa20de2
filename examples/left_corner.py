"""Left-corner parsing: a rule is tried once its first child is found, if its parent could begin what is wanted there.

python examples/left_corner.py [SENTENCE]
deductive parse --rules examples/left_corner.py:left_corner
"""

import sys
from pathlib import Path

from deductive import Constructor, Grammar, Labels, Parser, Position, Symbol, System, needed, variables

Word, Incomplete = Labels("Word"), Labels("Incomplete")
# A/C is an A that lacks a C. Being no nonterminal, it makes no node in the tree.
lacks = Constructor("lacks", Symbol, Symbol, result=Incomplete, show="{}/{}")
A, B, C, G, w, i, j, k, n = variables("A B C G w i j k n")

left_corner = System("left corner")
start, empty = left_corner.input("start", Symbol), left_corner.input("empty", Symbol)
lexical = left_corner.input("lexical", Symbol, Word)
unary, binary = left_corner.input("unary", Symbol, Symbol), left_corner.input("binary", Symbol, Symbol, Symbol)
word, length = left_corner.input("word", Word, Position, Position), left_corner.input("length", Position)
null = left_corner.item("null", label=Symbol)
wanted = left_corner.item("wanted", label=Symbol, start=Position)
span = left_corner.item("span", label=Symbol, start=Position, end=Position)
begun = left_corner.item("begun", label=Incomplete, start=Position, end=Position)

null[A] += empty[A] + unary[A, B] * null[B] + binary[A, B, C] * null[B] * null[C]

# Predict what an incomplete phrase lacks, and the left corners of that.
wanted[A, 0] += start[A]
wanted[C, j] += begun[lacks(A, C), i, j]
wanted[B, i] += wanted[A, i] * unary[A, B] + wanted[A, i] * binary[A, B, C]
wanted[C, i] += wanted[A, i] * binary[A, B, C] * null[B]
# Shift.
span[A, i, j] += lexical[A, w] * word[w, i, j] * needed(wanted[A, i])
# Project from a left corner.
span[A, i, j] += unary[A, B] * span[B, i, j] * needed(wanted[A, i])
span[A, i, j] += binary[A, B, C] * null[B] * span[C, i, j] * needed(wanted[A, i])
begun[lacks(A, C), i, j] += binary[A, B, C] * span[B, i, j] * needed(wanted[A, i])
# Attach.
span[A, i, k] += begun[lacks(A, C), i, j] * span[C, j, k]
span[A, i, j] += begun[lacks(A, C), i, j] * null[C]

left_corner.goal += start[A] * span[A, 0, n] * length[n] + start[A] * null[A] * length[0]

if __name__ == "__main__":
    grammar = Grammar.read(Path(__file__).with_name("small_english.gr"))
    sentence = " ".join(sys.argv[1:]) or "the old man who saw a dog in the park said that she can read the book ."
    parser = Parser(grammar, rules=left_corner)
    parse = parser.parse(sentence)
    if parse.tree is None:
        sys.exit(parse.reason)
    print(left_corner, "", parse.tree.pretty(), f"log probability {parse.value:.4f}", sep="\n")
    chart = parser.chart(sentence).items
    print(f"{len(chart.items(span))} spans and {len(chart.items(begun))} incomplete phrases")
