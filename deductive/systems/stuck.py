"""CKY that also finds what could come next at each position: for saying where a parse got stuck.

Each symbol of the grammar must derive something, so that whatever is wanted can be completed.
"""

from deductive.logic import Position, Symbol, variables
from deductive.systems.cky import declare_cky

A, B, C, w, i, j = variables("A B C w i j")

stuck = declare_cky("stuck")
start, unary, binary, null, span = map(stuck.relations.__getitem__, ("start", "unary", "binary", "null", "span"))

# `wanted[A, i]`: some sentence that begins with the first i words has an A that starts at i.
wanted = stuck.item("wanted", label=Symbol, start=Position)
wanted[A, 0] += start[A]
wanted[B, i] += wanted[A, i] * unary[A, B] + wanted[A, i] * binary[A, B, C]
wanted[C, i] += wanted[A, i] * binary[A, B, C] * null[B]
wanted[C, j] += wanted[A, i] * span[B, i, j] * binary[A, B, C]

# What is read from the chart: the constituents, and as empty spans the wanted symbols that derive a word at once.
found = stuck.item("found", label=Symbol, start=Position, end=Position)
found[A, i, j] += span[A, i, j] * stuck.input("shown", Symbol)[A]
found[A, i, i] += wanted[A, i] * stuck.input("has_word", Symbol)[A]
