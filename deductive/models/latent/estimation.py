"""The M step: from expected counts to smoothed factors."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from deductive.grammar.rules import Floats, Ids
from deductive.grammar.signatures import ANY_WORD, signatures
from deductive.models.latent.skeleton import NO_CHILD, Skeleton
from deductive.models.latent.tables import Matrix, SubsymbolCounts
from deductive.models.lexicon import Lexicon

# Words that a tag has at most so often speak for their classes.
RARE = 10
# How many sightings a broader estimate is worth: for a class's subsymbols, for a word's, and for a subsymbol's rules.
CLASS_PRIOR, WORD_PRIOR, RULE_PRIOR = 8.0, 2.0, 3.0
# What share of a subsymbol's factors comes from its kin, in rules and in words; and how much of that holds in training.
RULE_SMOOTHING, WORD_SMOOTHING, WHILE_TRAINING = 0.06, 0.3, 0.33
# How much more the kin of each earlier cycle count. All these were chosen on GUM's development set.
EARLIER_KIN = 1.5
TINY = 1e-20


class WordClasses:
    """The classes of unknown words that one tag's rare words are in, as a tree. The first is any word."""

    def __init__(self, chains: Sequence[Sequence[str]], uses: Ids) -> None:
        self.numbers, broader, depths = {ANY_WORD: 0}, [0], [0]
        rare = np.flatnonzero(uses <= RARE)
        for chain in (chains[word] for word in rare.tolist()):
            for depth, name in enumerate(chain):
                if self.numbers.setdefault(name, len(broader)) == len(broader):
                    broader.append(self.numbers[chain[depth - 1]])
                    depths.append(depth)
        self._broader, self._levels = (
            np.array(broader),
            [np.flatnonzero(np.array(depths) == k) for k in range(1, max(depths) + 1)],
        )
        pairs = np.array(sorted((self.numbers[name], word) for word in rare.tolist() for name in chains[word])).reshape(
            -1, 2
        )
        self._members, self._begins = pairs[:, 1].astype(np.int64), np.flatnonzero(np.diff(pairs[:, 0], prepend=-1))
        self._sizes = np.diff(self._begins, append=len(pairs)).astype(np.float32)[:, None]
        self.of_words = np.array([*map(self.narrowest, chains)])
        self.uses = uses.astype(np.float32)[:, None]

    def narrowest(self, chain: Sequence[str]) -> int:
        return next(self.numbers[name] for name in reversed(chain) if name in self.numbers)

    def probabilities(self, counts: Matrix, overall: Matrix) -> Matrix:
        """Of each subsymbol, given each class. Each rare word has one vote."""
        if not len(self._members):
            return overall[None]
        found: Matrix = np.add.reduceat((counts / self.uses)[self._members], self._begins)
        found[0] = (found[0] + overall) / (self._sizes[0] + 1)
        for own in self._levels:
            found[own] = (found[own] + CLASS_PRIOR * found[self._broader[own]]) / (self._sizes[own] + CLASS_PRIOR)
        return found


class Estimator:
    """A word's factor is how much likelier it makes a subsymbol. A rule's is a subsymbol's probability of the row."""

    def __init__(self, skeleton: Skeleton, lexicon: Lexicon) -> None:
        self._skeleton, self._lexicon = skeleton, lexicon
        self.firsts = skeleton.rules[:, 0].searchsorted(np.arange(len(skeleton.symbols) + 1))
        self.classes: Mapping[int, WordClasses] = {
            tag: WordClasses([self.chains[word] for word in skeleton.words[first:end]], skeleton.uses[first:end])
            for tag, (first, end) in enumerate(zip(self.firsts, self.firsts[1:], strict=False))
            if skeleton.rules[first, 1] == NO_CHILD
        }

    @cached_property
    def chains(self) -> dict[str, list[str]]:
        """For each of the lexicon's words and classes, the classes that it is in, from the broadest on."""
        lexicon = self._lexicon
        found = {
            word: [n for n in signatures(word, lexicon.usual_tags) if n in lexicon.classes] for word in lexicon.words
        }
        return found | lexicon.classes

    def factors(self, tables: SubsymbolCounts, is_final: bool = False) -> list[Matrix]:
        """If `is_final`, a tag's classes follow its words. Until then a word does not vouch for itself."""
        found, smooth = [], 1 if is_final else WHILE_TRAINING
        for symbol, counts in enumerate(tables.counts):
            totals = counts.sum(axis=0) + np.float32(TINY)
            kin = _kinship(tables.lineage[:, tables.firsts[symbol] : tables.firsts[symbol + 1]], totals)
            if classes := self.classes.get(symbol):
                overall = totals / totals.sum()
                by_class = classes.probabilities(counts, overall)
                others = classes.uses - (0 if is_final else 1)
                probabilities = (counts * (others / classes.uses) + WORD_PRIOR * by_class[classes.of_words]) / (
                    others + WORD_PRIOR
                )
                own = (np.vstack([probabilities, by_class]) if is_final else probabilities) / overall
                share = np.full(len(totals), WORD_SMOOTHING * smooth)
            else:
                own, share = counts / totals, RULE_SMOOTHING * smooth + RULE_PRIOR / (totals + RULE_PRIOR)
            share = np.minimum(share, 1)
            found.append(own @ (np.diag(1 - share) + kin * share).astype(np.float32))
        return found


def _kinship(lineage: Ids, totals: Matrix) -> Floats:
    """Each column has the weights of the mean towards which a subsymbol is smoothed."""
    is_kin = lineage[:, :, None] == lineage[:, None, :]
    weights = is_kin[:-1] if len(lineage) > 1 else is_kin
    weights = weights * np.sqrt(totals)[:, None]
    weights = weights / weights.sum(axis=1, keepdims=True)
    by_cycle = EARLIER_KIN ** np.arange(len(weights))[::-1]
    mean: Floats = np.tensordot(by_cycle / by_cycle.sum(), weights, 1)
    return mean
