"""CKY that applies rules of three children as they are written. The planner makes that cubic."""

from deductive.logic import Symbol, variables
from deductive.systems.cky import declare_cky

A, B, C, D, h, i, j, k = variables("A B C D h i j k")

ternary = declare_cky("ternary")
span, null = ternary.relations["span"], ternary.relations["null"]
three = ternary.input("ternary", parent=Symbol, left=Symbol, middle=Symbol, right=Symbol)[A, B, C, D]

span[A, h, k] += three * span[B, h, i] * span[C, i, j] * span[D, j, k]

# The same, where one, two or all of the children are empty.
span[A, i, k] += three * null[B] * span[C, i, j] * span[D, j, k]
span[A, i, k] += three * span[B, i, j] * null[C] * span[D, j, k]
span[A, i, k] += three * span[B, i, j] * span[C, j, k] * null[D]
span[A, i, j] += three * span[B, i, j] * null[C] * null[D]
span[A, i, j] += three * null[B] * span[C, i, j] * null[D]
span[A, i, j] += three * null[B] * null[C] * span[D, i, j]
null[A] += three * null[B] * null[C] * null[D]
