"""How often each tag would be over each word, and over each class of unknown words."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deductive.grammar.rules import Floats, Ids
from deductive.grammar.signatures import ANY_WORD, signatures
from deductive.training.symbols import Symbol
from deductive.treebank.cleaning import folded_word

# Words that are seen at most so often stand for the unknown ones.
RARE = 2
# A class of unknown words needs so many of them.
CLASS_LEAST = 4
# How many sightings a broader estimate is worth: for a class's tags, for a word's tags, and for a tag's parents.
CLASS_PRIOR, WORD_PRIOR, PARENT_PRIOR = 6.0, 0.6, 5.0
# A rule that was not seen is kept if it is this likely, given its word.
LEAST_CHANCE = 0.002
# Without smoothing, unknown words get so little that the others keep their relative frequencies.
UNSMOOTHED_SHARE = 1e-9


class Lexicon(NamedTuple):
    """Rules as columns, over `symbols` and `words`; and the likeliest tag of each word, without marks."""

    symbols: list[Symbol]
    words: list[str]
    parents: Ids
    children: Ids
    counts: Floats
    best_tags: list[str]
    usual_tags: dict[str, str]
    classes: dict[str, list[str]]  # each with the broader ones that it is in, and itself last


def estimate_lexicon(seen: Sequence[tuple[Symbol, str, int]], smooths: bool, folds: bool) -> Lexicon:
    symbols = {symbol: k for k, symbol in enumerate(dict.fromkeys(symbol for symbol, _, _ in seen))}
    kinds = {kind: k for k, kind in enumerate(dict.fromkeys(symbol.kind for symbol in symbols))}
    kind_of = np.array([kinds[symbol.kind] for symbol in symbols])
    terminals = [folded_word(word, symbol.kind.label) if folds else word for symbol, word, _ in seen]
    words = {word: k for k, word in enumerate(dict.fromkeys(terminals))}
    parents, children = np.array([symbols[own[0]] for own in seen]), np.array([*map(words.__getitem__, terminals)])
    counts = np.array([count for _, _, count in seen], float)
    by_kind = np.zeros((len(words), len(kinds)), np.float32)
    np.add.at(by_kind, (children, kind_of[parents]), counts)
    totals, labels = by_kind.sum(axis=1), [kind.label for kind in kinds]
    best = by_kind.argmax(axis=1).tolist()
    usual_tags = {word: labels[kind] for word, kind in zip(words, best, strict=True) if word.islower()}

    # A word that has a tag of its own, as `of` does, says nothing about unknown ones.
    is_open = np.array([not kind.head for kind in kinds])
    is_open |= not is_open.any()
    as_typed = Counter[str]()
    for _, word, count in seen:
        as_typed[word] += count
    usable = [(word, kinds[symbol.kind], count) for symbol, word, count in seen if is_open[kinds[symbol.kind]]]
    rare = [own for own in usable if as_typed[own[0]] <= RARE] or usable
    classes, chains, class_counts, class_chances = _classes(rare, usual_tags, len(kinds))

    def class_of(word: str) -> int:
        return next(classes[name] for name in reversed(signatures(word, usual_tags)) if name in classes)

    prior = WORD_PRIOR * smooths * (by_kind @ is_open > 0) * (totals < WORD_PRIOR / LEAST_CHANCE)
    by_kind += prior[:, None].astype(np.float32) * class_chances.astype(np.float32)[[*map(class_of, words)]]
    by_kind /= by_kind.sum(axis=1, keepdims=True)
    chances = np.concatenate([by_kind, class_chances])
    sizes = np.append(totals, class_counts * (1 / RARE if smooths else UNSMOOTHED_SHARE))
    columns = [
        _by_parent(
            np.flatnonzero(kind_of == kind), chances[:, kind], sizes, parents, children, counts, len(words), smooths
        )
        for kind in range(len(kinds))
    ]
    best_tags = [labels[kind] for kind in chances.argmax(axis=1).tolist()]
    parents, children, counts = map(np.concatenate, zip(*columns, strict=True))
    return Lexicon(list(symbols), [*words, *classes], parents, children, counts, best_tags, usual_tags, chains)


def _classes(
    rare: Sequence[tuple[str, int, int]], usual_tags: dict[str, str], width: int
) -> tuple[dict[str, int], dict[str, list[str]], Floats, Floats]:
    """Each class's number and chain, how often it is a word's narrowest, and its tags' smoothed chances."""
    chains = {word: signatures(word, usual_tags) for word, _, _ in rare}
    members = Counter(name for chain in chains.values() for name in chain)
    classes, broader = {ANY_WORD: 0}, [0]
    for chain in chains.values():
        chain[1:] = [name for name in chain[1:] if members[name] >= CLASS_LEAST]
        for wide, name in pairwise(chain):
            if classes.setdefault(name, len(classes)) == len(broader):
                broader.append(classes[wide])
    chances, sizes = np.zeros((len(classes), width)), np.ones(len(classes))
    for word, kind, count in rare:
        for name in chains[word]:
            chances[classes[name], kind] += count
        sizes[classes[name]] += count
    for number, wider in enumerate(broader):
        chances[number] += CLASS_PRIOR * chances[wider] * (number > 0)
        chances[number] /= chances[number].sum()
    own = {ANY_WORD: [ANY_WORD]} | {name: chain[: k + 1] for chain in chains.values() for k, name in enumerate(chain)}
    return classes, own, sizes, chances


def _by_parent(
    forms: Ids, chances: Floats, sizes: Floats, parents: Ids, children: Ids, counts: Floats, known: int, smooths: bool
) -> tuple[Ids, Ids, Floats]:
    """Shares out each word's count under one tag among that tag's annotated forms."""
    own = np.isin(parents, forms)
    words = np.union1d(np.flatnonzero(chances >= LEAST_CHANCE), children[own])
    seen = np.zeros((len(words), len(forms)))
    np.add.at(seen, (np.searchsorted(words, children[own]), np.searchsorted(forms, parents[own])), counts[own])
    # Each word has one vote, so that common words do not speak for the rare ones.
    votes = (seen / seen.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
    shares = seen + PARENT_PRIOR * votes / votes.sum()
    shares *= (chances[words] / shares.sum(axis=1))[:, None]
    estimate = shares * sizes[words, None]
    if not smooths:
        estimate[words < known] = seen[words < known]
    rows, columns = np.nonzero(((seen > 0) | (shares >= LEAST_CHANCE)) & (estimate > 0))
    return forms[columns], words[rows], estimate[rows, columns]
