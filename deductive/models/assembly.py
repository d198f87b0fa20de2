"""A model's rules, from the counts of its phrases and its lexicon."""

from collections import Counter

import numpy as np

from deductive.grammar.rules import Rules
from deductive.grammar.trained import GLUE, GLUE_PROBABILITY
from deductive.grammar.weights import settle_weights
from deductive.models.lexicon import Lexicon
from deductive.models.symbols import GLUE_SYMBOL, START_SYMBOL, Kind, Symbol
from deductive.treebank.labels import BARE, plain_name

# The count of each rule, by its parent and then its children.
Counts = dict[Symbol, Counter[tuple[Symbol, ...]]]
# In the glue rules, the weight of each lone tag, as a share of the weight of all the phrases.
LONE_WORD = 1e-3


def shown_labels(symbols: dict[str, Symbol]) -> dict[str, str]:
    """Map the name of each nonterminal that trees show to its label there."""
    return {name: plain_name(symbol.kind.label) for name, symbol in symbols.items() if _is_shown(symbol)}


def _is_shown(symbol: Symbol) -> bool:
    return not (symbol.part or symbol in (START_SYMBOL, GLUE_SYMBOL) or symbol.kind.label.startswith(BARE))


def _lone(tag: str) -> Symbol:
    """Return the copy of a tag that the glue rules use. It derives each word whose likeliest tag it is."""
    return Symbol(Kind(tag, True), (GLUE,))


def glue_counts(counts: Counts, roots: Counter[Symbol], lexicon: Lexicon) -> Counts:
    """Return the counts of the start symbol's rules, and of the glue rules, which give every sentence a tree.

    With a tiny probability, the root has the commonest root's label and is over any sequence of pieces. A piece is a
    word under its likeliest tag, or a phrase that has been a child of that label.
    """
    labels = Counter[str]()
    for root, count in roots.items():
        labels[root.kind.label] += 0 if root.kind.is_tag else count
    label, pieces = labels.most_common(1)[0][0], Counter[Symbol]()
    for parent in (parent for parent in counts if parent.kind.label == label and not parent.ancestors):
        for children, count in counts[parent].items():
            pieces.update({child: count for child in children if not child.part and not child.kind.is_tag})
    tags = Counter(dict.fromkeys(map(_lone, lexicon.best_tags), LONE_WORD * max(1, pieces.total())))
    pieces, top = pieces + tags, Symbol(Kind(label, False), ("top", GLUE))
    rows = Counter({(GLUE_SYMBOL, piece): count for piece, count in pieces.items()})
    return {
        START_SYMBOL: Counter(
            {(root,): count for root, count in roots.items()} | {(top,): GLUE_PROBABILITY * roots.total()}
        ),
        top: rows + Counter({(tag,): count for tag, count in tags.items()}),
        GLUE_SYMBOL: rows + Counter({(piece,): count for piece, count in pieces.items()}),
    }


def numbered(counts: Counts, glue: Counts, lexicon: Lexicon) -> tuple[Rules, dict[str, Symbol]]:
    """Put phrasal, glue and lexical counts into normalized `Rules`. Also returns each nonterminal's `Symbol`."""
    counts, lone = counts | glue, {tag: _lone(tag) for tag in lexicon.best_tags}
    names = {symbol: symbol.name for symbol in (*counts, *lexicon.symbols, *lone.values())}
    symbols, terminals = {name: symbol for symbol, name in names.items()}, sorted(set(lexicon.words))
    places = {name: k for k, name in enumerate(sorted(symbols))}
    number = {symbol: places[name] for symbol, name in names.items()}
    word_places = {word: k for k, word in enumerate(terminals, len(places))}
    words = np.array([word_places[word] for word in lexicon.words])
    sides = [children for row in counts.values() for children in row]
    parents = np.concatenate(
        [
            np.repeat([number[symbol] for symbol in counts], [*map(len, counts.values())]),
            np.array([number[symbol] for symbol in lexicon.symbols])[lexicon.parents],
            [number[lone[tag]] for tag in lexicon.best_tags],
        ]
    )
    lengths = np.append([*map(len, sides)], np.ones(len(parents) - len(sides), np.int64))
    children = np.concatenate([[number[child] for side in sides for child in side], words[lexicon.children], words])
    sizes = np.bincount(lexicon.children, lexicon.counts, len(words))
    weights = np.concatenate([[count for row in counts.values() for count in row.values()], lexicon.counts, sizes])
    rules = Rules(tuple(places), tuple(terminals), parents, lengths, children, weights, np.log(weights))
    return settle_weights(rules, normalize=True), symbols
