"""CKY with unary and empty rules. It goes through the same compiler as any other system."""

from deductive.logic import Labels, Position, Symbol, System, variables

Word, Tag = Labels("Word"), Labels("Tag")
A, B, C, s, t, v, w, i, j, k, n = variables("A B C s t v w i j k n")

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

# Pruning ranks a span by how well its label fits the tags just outside it.
token = cky.input("token", label=Symbol)
follows = cky.input("follows", label=Symbol, tag=Tag)
precedes = cky.input("precedes", label=Symbol, tag=Tag)
emits = cky.input("emits", tag=Tag, word=Word)
before = cky.input("before", word=Word, position=Position)
after = cky.input("after", word=Word, position=Position)
cky.cell(
    span[A, i, j],
    estimate=follows[A, s] * emits[s, v] * before[v, i] * precedes[A, t] * emits[t, w] * after[w, j],
    exempt=token[A],
)
