"""Part-of-speech tagging with a hidden Markov model, whose tables are NumPy arrays.

python examples/hmm_tagging.py [WORD…]
"""

import sys
from itertools import pairwise

import numpy as np

from deductive import Labels, Position, Solver, System, variables

TAGGED = """
the/DET old/ADJ man/NOUN can/AUX fish/VERB ./PUNCT
the/DET old/NOUN man/VERB the/DET boats/NOUN ./PUNCT
they/PRON can/VERB fish/NOUN in/ADP the/DET north/NOUN ./PUNCT
a/DET can/NOUN of/ADP fish/NOUN fell/VERB from/ADP the/DET old/ADJ boats/NOUN ./PUNCT
we/PRON will/AUX man/VERB the/DET north/ADJ gate/NOUN ./PUNCT
time/NOUN flies/VERB like/ADP an/DET arrow/NOUN ./PUNCT
fruit/NOUN flies/NOUN like/VERB a/DET banana/NOUN ./PUNCT
they/PRON will/AUX time/VERB the/DET boats/NOUN from/ADP the/DET gate/NOUN ./PUNCT
we/PRON can/AUX like/VERB old/ADJ fruit/NOUN ./PUNCT
"""
UNKNOWN = "<unknown>"

Tag, Word = Labels("Tag"), Labels("Word")
S, T, w, i, n = variables("S T w i n")

hmm = System("hmm")
first, move, emit = hmm.input("first", Tag), hmm.input("move", Tag, Tag), hmm.input("emit", Tag, Word)
word, last = hmm.input("word", Word, Position), hmm.input("last", Position)
tagged = hmm.item("tagged", tag=Tag, position=Position)

tagged[T, 0] += first[T] * emit[T, w] * word[w, 0]
tagged[T, i + 1] += tagged[S, i] * move[S, T] * emit[T, w] * word[w, i + 1]
hmm.goal += tagged[T, n] * last[n]


def train(text, smoothing=0.05):
    """The tables, by smoothed relative frequency, and what their indices stand for."""
    sentences = [[token.split("/") for token in line.split()] for line in text.strip().splitlines()]
    words, tags = (sorted({token[part] for tokens in sentences for token in tokens}) for part in (0, 1))
    words.append(UNKNOWN)
    counts = {
        "first": np.zeros(len(tags)),
        "move": np.zeros((len(tags),) * 2),
        "emit": np.zeros((len(tags), len(words))),
    }
    for tokens in sentences:
        path = [tags.index(tag) for _, tag in tokens]
        counts["first"][path[0]] += 1
        np.add.at(counts["move"], tuple(zip(*pairwise(path), strict=True)), 1)
        np.add.at(counts["emit"], (path, [words.index(own) for own, _ in tokens]), 1)
    tables = {name: (own + smoothing) / (own + smoothing).sum(axis=-1, keepdims=True) for name, own in counts.items()}
    return tables, {Tag: tags, Word: words}


def inputs(tokens):
    return {"word": tokens, "last": len(tokens) - 1}


def best_tags(chart):
    return [tag for tag, _ in reversed(chart.proof().uses(tagged))]


if __name__ == "__main__":
    tables, labels = train(TAGGED)
    sentence = sys.argv[1:] or "the old man will can the fruit from a distant orchard .".split()  # noqa: SIM905
    known = inputs([token if token in labels[Word] else UNKNOWN for token in sentence])
    best, total = (Solver(hmm, tables, semiring=name, labels=labels).run(**known) for name in ("viterbi", "inside"))
    print(hmm, "", " ".join(map("/".join, zip(sentence, best_tags(best), strict=True))), sep="\n")
    print(f"these tags have probability {np.exp(best.value - total.value):.3f}")
