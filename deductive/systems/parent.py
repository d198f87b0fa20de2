"""CKY over p(children | A, G), where G is the parent of A."""

from deductive.logic import Labels, Position, Symbol, System, variables
from deductive.systems.shared import Word, prune_by_boundaries, sentence

# A parent's name; or None, for the rules that serve at the root and under a parent that has none of its own.
Context = Labels("Context")
A, B, C, G, H, J, w, i, j, k, n = variables("A B C G H J w i j k n")

parent = System("parent")
start = parent.input("start", label=Symbol, context=Context)
empty = parent.input("empty", parent=Symbol, context=Context)
lexical = parent.input("lexical", parent=Symbol, context=Context, word=Word)
unary = parent.input("unary", parent=Symbol, context=Context, child=Symbol)
binary = parent.input("binary", parent=Symbol, context=Context, left=Symbol, right=Symbol)
# Which of a child's rules serve it under a parent. So the chart has each fallback once, and not for each parent.
under = parent.input("under", parent=Symbol, child=Symbol, context=Context)
word, length = sentence(parent)

# A unary and a binary rule of A under G, with the contexts H and J of its children.
one = unary[A, G, B] * under[A, B, H]
two = binary[A, G, B, C] * under[A, B, H] * under[A, C, J]

null = parent.item("null", label=Symbol, context=Context)
null[A, G] += empty[A, G]
null[A, G] += one * null[B, H]
null[A, G] += two * null[B, H] * null[C, J]

span = parent.item("span", label=Symbol, context=Context, start=Position, end=Position)
span[A, G, i, j] += lexical[A, G, w] * word[w, i, j]
span[A, G, i, k] += two * span[B, H, i, j] * span[C, J, j, k]
span[A, G, i, j] += one * span[B, H, i, j]
span[A, G, i, j] += two * null[B, H] * span[C, J, i, j]
span[A, G, i, j] += two * span[B, H, i, j] * null[C, J]

parent.goal += start[A, G] * span[A, G, 0, n] * length[n]
parent.goal += start[A, G] * null[A, G] * length[0]
prune_by_boundaries(parent, span[A, G, i, j])
