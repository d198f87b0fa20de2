"""Two semirings of your own: one of pairs of floats, which is compiled, and one of fractions, which is interpreted.

python examples/custom_semiring.py [SENTENCE]
deductive parse --semiring examples/custom_semiring.py:expectation
deductive parse --semiring examples/custom_semiring.py:fractions
"""

import math
import operator
import sys
from fractions import Fraction
from pathlib import Path

from deductive import Grammar, Parser, Semiring

# The expectation semiring (Eisner, 2002). A set of parses is worth (Σ p, Σ -p log p).
expectation = Semiring(
    "expectation",
    zero=(0.0, 0.0),
    one=(1.0, 0.0),
    plus=lambda x, y: (x[0] + y[0], x[1] + y[1]),
    times=lambda x, y: (x[0] * y[0], x[0] * y[1] + x[1] * y[0]),
    star=lambda x: (1 / (1 - x[0]), x[1] / (1 - x[0]) ** 2) if x[0] < 1 else (math.inf, math.inf),
    lift=lambda weight: (weight, -weight * math.log(weight) if weight else 0.0),
    diverged=lambda x: x[0] == math.inf,
    commutative=True,
)


def entropy(value):
    """Of the distribution over a sentence's parses, in bits."""
    total, surprise = value
    return (surprise / total + math.log(total)) / math.log(2)


# A weight arrives as a float, so `lift` finds the ratio of counts that it stands for.
fractions = Semiring(
    "fractions",
    zero=Fraction(0),
    one=Fraction(1),
    plus=operator.add,
    times=operator.mul,
    star=lambda x: 1 / (1 - x) if x < 1 else math.inf,
    lift=lambda weight: Fraction(weight).limit_denominator(10**6),
    diverged=lambda x: x == math.inf,
    commutative=True,
)

SENTENCES = (
    "the dog saw a man .",
    "the dog saw a man with a telescope .",
    "the old man who saw a dog in the park said that she can read the book with a telescope .",
)

if __name__ == "__main__":
    grammar = Grammar.read(Path(__file__).with_name("small_english.gr"))
    expecting, counting, exact = (Parser(grammar, semiring=semiring) for semiring in (expectation, "count", fractions))
    for sentence in [" ".join(sys.argv[1:])] if sys.argv[1:] else SENTENCES:
        parse = expecting.parse(sentence)
        if parse.reason:
            sys.exit(parse.reason)
        print(sentence)
        print(f"  parses: {counting.parse(sentence).value:,}, with an entropy of {entropy(parse.value):.3f} bits")
        print(f"  probability: {parse.value[0]:.6g}, or exactly {exact.parse(sentence).value}")
