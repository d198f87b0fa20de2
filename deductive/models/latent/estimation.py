"""The M step: from expected counts to smoothed factors."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from deductive.grammar.rules import Floats, Ids
from deductive.grammar.signatures import ANY_WORD, signatures
from deductive.models.latent.skeleton import NO_CHILD, Skeleton
from deductive.models.latent.tables import Matrix, SubsymbolCounts
from deductive.models.lexicon import Lexicon

# The words that a tag has at most this often are used to estimate its classes of unknown words.
RARE = 10
# The pseudo-counts of the back-off distributions: for a class's subsymbols, for a word's, and for a subsymbol's rules.
CLASS_PRIOR, WORD_PRIOR, RULE_PRIOR = 8.0, 2.0, 3.0
# A subsymbol is smoothed towards its kin, those that were split from the same one. These are the kin's shares in rules
# and in words, and the factor on both shares during EM.
RULE_SMOOTHING, WORD_SMOOTHING, WHILE_TRAINING = 0.06, 0.3, 0.33
# How much more the kin of each earlier cycle count. All these were chosen on GUM's development set.
EARLIER_KIN = 1.5
TINY = 1e-20


class WordClasses:
    """The classes of unknown words that one tag's rare words are in, as a tree whose root, class 0, is any word."""

    def __init__(self, chains: Sequence[Sequence[str]], uses: Ids) -> None:
        """For each of the tag's words, `chains` has its classes from the broadest on, and `uses` its count."""
        self.numbers, broader, depths = {ANY_WORD: 0}, [0], [0]
        rare = np.flatnonzero(uses <= RARE)
        for chain in (chains[word] for word in rare.tolist()):
            for depth, name in enumerate(chain):
                if self.numbers.setdefault(name, len(broader)) == len(broader):
                    broader.append(self.numbers[chain[depth - 1]])
                    depths.append(depth)
        self._broader = np.array(broader)
        self._levels = [np.flatnonzero(np.array(depths) == depth) for depth in range(1, max(depths) + 1)]
        memberships = sorted((self.numbers[name], word) for word in rare.tolist() for name in chains[word])
        pairs = np.array(memberships).reshape(-1, 2)
        self._members, self._begins = pairs[:, 1].astype(np.int64), np.flatnonzero(np.diff(pairs[:, 0], prepend=-1))
        self._sizes = np.diff(self._begins, append=len(pairs)).astype(np.float32)[:, None]
        self.of_words = np.array([*map(self.narrowest, chains)])
        self.uses = uses.astype(np.float32)[:, None]

    def narrowest(self, chain: Sequence[str]) -> int:
        """Return the number of the narrowest class in a word's chain that this tag has."""
        return next(self.numbers[name] for name in reversed(chain) if name in self.numbers)

    def probabilities(self, counts: Matrix, overall: Matrix) -> Matrix:
        """Return p(subsymbol | class), with a row for each class. Each rare word counts once.

        `counts` has a row for each word. A class is smoothed towards the broader one, and the root towards `overall`.
        """
        if not len(self._members):
            return overall[None]
        by_class: Matrix = np.add.reduceat((counts / self.uses)[self._members], self._begins)
        by_class[0] = (by_class[0] + overall) / (self._sizes[0] + 1)
        for level in self._levels:
            by_class[level] = (by_class[level] + CLASS_PRIOR * by_class[self._broader[level]]) / (
                self._sizes[level] + CLASS_PRIOR
            )
        return by_class


class Estimator:
    """Turns expected counts into factors.

    A word's factor is p(subsymbol | tag, word) / p(subsymbol | tag). A phrasal rule's is the probability of the rule
    with a row's child subsymbols, given the parent's subsymbol.

    Attributes:
        firsts: where each symbol's blocks begin, and where the last end.
        classes: the classes of unknown words of each symbol that is a tag.
    """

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
        of_words = {
            word: [n for n in signatures(word, lexicon.usual_tags) if n in lexicon.classes] for word in lexicon.words
        }
        return of_words | lexicon.classes

    def factors(self, tables: SubsymbolCounts, is_final: bool = False) -> list[Matrix]:
        """Return a matrix of smoothed factors for each symbol, shaped like its counts.

        If `is_final`, a tag's matrix has rows for its classes after those for its words. During EM, one occurrence of
        each word is left out of its counts, so that a rare word does not merely confirm itself.
        """
        factors, strength = [], 1 if is_final else WHILE_TRAINING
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
                unsmoothed = (np.vstack([probabilities, by_class]) if is_final else probabilities) / overall
                share = np.full(len(totals), WORD_SMOOTHING * strength)
            else:
                unsmoothed, share = counts / totals, RULE_SMOOTHING * strength + RULE_PRIOR / (totals + RULE_PRIOR)
            share = np.minimum(share, 1)
            factors.append(unsmoothed @ (np.diag(1 - share) + kin * share).astype(np.float32))
        return factors


def _kinship(lineage: Ids, totals: Matrix) -> Floats:
    """Return the matrix whose column for a subsymbol has the weights of the mean towards which it is smoothed.

    For each earlier cycle, those with the same ancestor then are weighted by the square roots of their counts.
    """
    is_kin = lineage[:, :, None] == lineage[:, None, :]
    weights = is_kin[:-1] if len(lineage) > 1 else is_kin
    weights = weights * np.sqrt(totals)[:, None]
    weights = weights / weights.sum(axis=1, keepdims=True)
    by_cycle = EARLIER_KIN ** np.arange(len(weights))[::-1]
    mean: Floats = np.tensordot(by_cycle / by_cycle.sum(), weights, 1)
    return mean
