"""Two strategies of your own: an order for the agenda, and a rule for pruning. Each can miss the best parse.

python examples/custom_agenda.py [SENTENCE]
deductive parse --strategy examples/custom_agenda.py:hurried
deductive parse --strategy examples/custom_agenda.py:funnel
"""

import sys
from pathlib import Path

from deductive import Grammar, Parser
from deductive.strategies import Filter, Priority

WORD_COST = 5.0
WIDEST_BEAM, NARROWEST_BEAM, MOST_KEPT = 12.0, 4.0, 20


@Priority
def hurried(score, start, end, size):
    """Charges an item for each word that it leaves out. By score alone, short spans would nearly all go first."""
    return score - WORD_COST * (size - (end - start))


@Filter
def funnel(score, best, rank, start, end, size):
    """A beam that narrows as spans widen, since a wide span's merit rests on more of the sentence."""
    beam = WIDEST_BEAM + (NARROWEST_BEAM - WIDEST_BEAM) * (end - start) / size
    return rank < MOST_KEPT and score >= best - beam


SENTENCE = "the old man who saw a dog in the park said that she can read the book with a telescope ."

if __name__ == "__main__":
    grammar = Grammar.read(Path(__file__).with_name("small_english.gr"))
    sentence = " ".join(sys.argv[1:]) or SENTENCE
    print(sentence)
    for name, strategy in {"bestfirst": "bestfirst", "hurried": hurried, "funnel": funnel}.items():
        parser = Parser(grammar, strategy=strategy)
        parse = parser.parse(sentence)
        if parse.tree is None:
            sys.exit(parse.reason)
        popped = parser.chart(sentence).statistics().popped
        print(f"\n{name}: log probability {parse.value:.4f}, {popped} items popped\n{parse.tree}")
