"""The lexicon of a model: smoothed counts of each tag over each word, and over each class of unknown words.

A *kind* is a tag without its ancestors' labels, and a *form* is a kind with them. Words' distributions are smoothed
over kinds, towards those of their classes, and each kind's probability is then shared among its forms.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deductive.grammar.rules import Floats, Ids
from deductive.grammar.signatures import ANY_WORD, signatures
from deductive.models.symbols import Symbol
from deductive.treebank.cleaning import folded_word

# Words with at most this count are rare. Unknown words are expected to behave as they do.
RARE = 2
# The fewest rare words that a class of unknown words needs.
CLASS_LEAST = 4
# The pseudo-counts of the back-off distributions: for a class's tags, for a word's tags, and for a tag's parents.
CLASS_PRIOR, WORD_PRIOR, PARENT_PRIOR = 6.0, 0.6, 5.0
# A rule that was not seen is kept if it is this likely, given its word.
LEAST_PROBABILITY = 0.002
# A class whose likely rules have less than this share of its probability also keeps each tag that its words had.
# That is the case where it is spread over hundreds of tags.
LEAST_COVERAGE = 0.9
# Without smoothing, unknown words get so little that the others keep their relative frequencies.
UNSMOOTHED_SHARE = 1e-9


class Lexicon(NamedTuple):
    """A model's lexical rules, with what is needed to classify unknown words.

    Attributes:
        symbols: the annotated tags.
        words: the words, and then the classes of unknown words.
        parents, children, counts: for each rule, its index in `symbols`, its index in `words`, and its smoothed count.
        best_tags: the likeliest tag of each of `words`, without annotation.
        usual_tags: the commonest tag of each word that is in lower case.
        classes: for each class, the broader ones that it is in, and itself last.
    """

    symbols: list[Symbol]
    words: list[str]
    parents: Ids
    children: Ids
    counts: Floats
    best_tags: list[str]
    usual_tags: dict[str, str]
    classes: dict[str, list[str]]


def estimate_lexicon(seen: Sequence[tuple[Symbol, str, int]], smooths: bool, folds: bool) -> Lexicon:
    """Estimate the lexicon. Tags are taken one at a time, as there may be thousands.

    Args:
        seen: each annotated tag, a word, and how often the one was over the other.
        smooths: whether words get tags that they were not seen with. Otherwise they keep their relative frequencies.
        folds: whether to fold words as `treebank.fold` does.
    """
    symbols = {symbol: k for k, symbol in enumerate(dict.fromkeys(symbol for symbol, _, _ in seen))}
    kinds = {kind: k for k, kind in enumerate(dict.fromkeys(symbol.kind for symbol in symbols))}
    kind_of, labels = np.array([kinds[symbol.kind] for symbol in symbols]), [kind.label for kind in kinds]
    terminals = [folded_word(word, symbol.kind.label) if folds else word for symbol, word, _ in seen]
    words = {word: k for k, word in enumerate(dict.fromkeys(terminals))}
    sightings = _Entries(
        np.array([symbols[symbol] for symbol, _, _ in seen]),
        np.array([words[word] for word in terminals]),
        np.array([count for _, _, count in seen], float),
    )
    by_kind = sightings.grouped(kind_of)
    commonest = _Likeliest(len(words))
    for kind, in_words in enumerate(by_kind):
        commonest.add(kind, in_words.by_word(len(words)))
    usual_tags = {
        word: labels[kind] for word, kind in zip(words, commonest.kinds.tolist(), strict=True) if word.islower()
    }

    # A word that has a tag of its own, as `of` does, says nothing about unknown ones.
    is_open = np.array([not kind.head for kind in kinds])
    is_open |= not is_open.any()
    as_typed = Counter[str]()
    for _, word, count in seen:
        as_typed[word] += count
    usable = [(word, symbols[symbol], count) for symbol, word, count in seen if is_open[kinds[symbol.kind]]]
    classes = _Classes([entry for entry in usable if as_typed[entry[0]] <= RARE] or usable, usual_tags)
    class_of_word = np.array([classes.narrowest(signatures(word, usual_tags)) for word in words])

    totals = sightings.by_word(len(words))
    has_open_tag = np.bincount(sightings.words, is_open[kind_of[sightings.tags]]) > 0
    prior = np.where(has_open_tag & (totals < WORD_PRIOR / LEAST_PROBABILITY), WORD_PRIOR if smooths else 0.0, 0.0)
    # From here on the classes are numbered after the words.
    sizes = np.append(totals, classes.sizes * (1 / RARE if smooths else UNSMOOTHED_SHARE))
    likeliest, columns = _Likeliest(len(sizes)), []
    for kind, (in_words, in_classes) in enumerate(zip(by_kind, classes.sightings.grouped(kind_of), strict=True)):
        class_probabilities = classes.probabilities(in_classes)
        word_probabilities = (in_words.by_word(len(words)) + prior * class_probabilities[class_of_word]) / (
            totals + prior
        )
        probabilities = np.concatenate([word_probabilities, class_probabilities])
        likeliest.add(kind, probabilities)
        columns.append(_by_form(in_words, in_classes._replace(words=in_classes.words + len(words)), probabilities))
    tags, children, shares, counts = map(np.concatenate, zip(*columns, strict=True))

    is_likely = shares >= LEAST_PROBABILITY
    is_spread = np.bincount(children, shares * is_likely) < LEAST_COVERAGE
    is_class, estimates = children >= len(words), shares * sizes[children]
    if not smooths:
        estimates = np.where(is_class, estimates, counts)
    kept = (is_likely | ~is_class | is_spread[children]) & (estimates > 0)
    return Lexicon(
        symbols=list(symbols),
        words=[*words, *classes.numbers],
        parents=tags[kept],
        children=children[kept],
        counts=estimates[kept],
        best_tags=[labels[kind] for kind in likeliest.kinds.tolist()],
        usual_tags=usual_tags,
        classes=classes.chains,
    )


class _Entries(NamedTuple):
    """How often annotated tags were over words, or over classes of words. A pair may be listed more than once."""

    tags: Ids
    words: Ids
    counts: Floats

    def grouped(self, kind_of: Ids) -> list["_Entries"]:
        """The entries of each tag, with all its annotated forms. `kind_of` gives the tag of each form."""
        kinds = kind_of[self.tags]
        ends = np.bincount(kinds, minlength=kind_of.max() + 1).cumsum()
        groups = np.split(np.argsort(kinds, kind="stable"), ends[:-1])
        return [_Entries(self.tags[group], self.words[group], self.counts[group]) for group in groups]

    def by_word(self, words: int) -> Floats:
        return np.bincount(self.words, self.counts, words).astype(np.float64, copy=False)


class _Likeliest:
    """For each word, the first of the tags so far that has the highest score."""

    def __init__(self, words: int) -> None:
        self.kinds, self._scores = np.zeros(words, np.int64), np.zeros(words)

    def add(self, kind: int, scores: Floats) -> None:
        better = np.flatnonzero(scores > self._scores)
        self.kinds[better], self._scores[better] = kind, scores[better]


class _Classes:
    """The classes of unknown words that enough rare words are in. They form a tree, whose root is any word.

    Attributes:
        chains: for each class, the broader ones that it is in, and itself last.
        sizes: one more than how often each is a rare word's narrowest class.
        sightings: how often each annotated tag was over a rare word of each class.
    """

    def __init__(self, rare: Sequence[tuple[str, int, int]], usual_tags: dict[str, str]) -> None:
        """`rare` has a word, the number of an annotated tag, and a count."""
        chains = {word: signatures(word, usual_tags) for word, _, _ in rare}
        members = Counter(name for chain in chains.values() for name in chain)
        self.numbers, self.chains, broader = {ANY_WORD: 0}, {ANY_WORD: [ANY_WORD]}, [0]
        for chain in chains.values():
            chain[1:] = [name for name in chain[1:] if members[name] >= CLASS_LEAST]
            for wide, name in pairwise(chain):
                if name not in self.numbers:
                    self.numbers[name], self.chains[name] = len(broader), [*self.chains[wide], name]
                    broader.append(self.numbers[wide])
        rows = np.array([(tag, self.numbers[name], count) for word, tag, count in rare for name in chains[word]])
        self.sightings = _Entries(rows[:, 0], rows[:, 1], rows[:, 2].astype(np.float64))
        narrowest = [self.numbers[chains[word][-1]] for word, _, _ in rare]
        self.sizes = 1 + np.bincount(narrowest, [count for _, _, count in rare], len(broader))
        depths = np.array([len(chain) for chain in self.chains.values()])
        self._levels = [np.flatnonzero(depths == depth) for depth in range(2, depths.max() + 1)]
        self._broader, self._totals = np.array(broader), self.sightings.by_word(len(broader))

    def narrowest(self, chain: Sequence[str]) -> int:
        """Return the number of the narrowest of a word's signatures that is a class."""
        return next(self.numbers[name] for name in reversed(chain) if name in self.numbers)

    def probabilities(self, of_tag: _Entries) -> Floats:
        """One tag's probability given each class, smoothed towards that given the broader class."""
        by_class = of_tag.by_word(len(self.numbers))
        by_class[0] /= self._totals[0]
        for level in self._levels:
            smoothed = by_class[level] + CLASS_PRIOR * by_class[self._broader[level]]
            by_class[level] = smoothed / (self._totals[level] + CLASS_PRIOR)
        return by_class


def _by_form(in_words: _Entries, in_classes: _Entries, probabilities: Floats) -> tuple[Ids, Ids, Floats, Floats]:
    """Shares out one tag's probability, given each word or class, among the tag's annotated forms.

    Returns:
        For each pair that is likely or was seen: the form, the word or class, the probability, and a word's count.
    """
    forms = np.unique(in_words.tags)
    words = np.unique(
        np.concatenate([np.flatnonzero(probabilities >= LEAST_PROBABILITY), in_words.words, in_classes.words])
    )
    counts = np.zeros((len(words), len(forms)))
    np.add.at(counts, (words.searchsorted(in_words.words), forms.searchsorted(in_words.tags)), in_words.counts)
    # Each word has one vote, so that common words do not speak for the rare ones.
    votes = (counts / counts.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
    shares = counts + PARENT_PRIOR * votes / votes.sum()
    shares *= (probabilities[words] / shares.sum(axis=1))[:, None]
    is_listed = (counts > 0) | (shares >= LEAST_PROBABILITY)
    is_listed[words.searchsorted(in_classes.words), forms.searchsorted(in_classes.tags)] = True
    rows, columns = np.nonzero(is_listed)
    return forms[columns], words[rows], shares[rows, columns], counts[rows, columns]
