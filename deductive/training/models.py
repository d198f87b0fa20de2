"""A model from a treebank."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

import numpy as np
from attrs import evolve

from deductive.errors import OptionError
from deductive.grammar import Grammar
from deductive.grammar.rules import Rules
from deductive.grammar.trained import GLUE, GLUE_CHANCE, MODELS, START, Trained
from deductive.grammar.weights import settle_weights
from deductive.training.head_words import count_head_words
from deductive.training.lexicon import Lexicon, estimate_lexicon
from deductive.training.nodes import Nodes
from deductive.training.symbols import Annotation, Kind, Refinement, Symbol
from deductive.treebank import Tree
from deductive.treebank.heads import HeadRules
from deductive.treebank.labels import BARE, plain_name
from deductive.treebank.refining import Direction

ModelName = Literal["plain", "markov", "lexicalized"]
Counts = dict[Symbol, Counter[tuple[Symbol, ...]]]
STRATEGIES = {"plain": "exhaustive", "markov": "beam:0.005", "lexicalized": "exhaustive"}
# How many sightings the rules under all ancestors are worth, and the least share with which such a rule is kept.
ANCESTOR_PRIOR, LEAST_SHARE = 10.0, 0.003
# In a tree of the last resort, the chance of a lone word beside that of a phrase.
LONE_WORD = 1e-3


def train(
    trees: Iterable[Tree],
    model: ModelName = "markov",
    *,
    vertical: int | None = None,
    horizontal: int | None = None,
    binarize: Direction | None = None,
    heads: HeadRules | None = None,
    fold: bool = False,
) -> Grammar:
    """A grammar that has a tree for any sentence, in these trees' labels. They are taken as they are: `clean` them.

    By default "plain" has one ancestor (the node itself), all siblings and branches right. The others have two
    ancestors and one sibling, and grow from the head.
    """
    if model not in MODELS:
        raise OptionError(f"unknown model {model!r}: choose {', '.join(MODELS)}")
    if (vertical is not None and vertical < 1) or (horizontal or 0) < 0:
        raise OptionError("the vertical order is 1 or more, and the horizontal order 0 or more")
    if model == "lexicalized" and binarize not in (None, "head"):
        raise OptionError("a lexicalized model grows its phrases from the head, so it cannot be binarized otherwise")
    smooths, heads = model != "plain", evolve(heads or HeadRules.collins(), prefers_first_conjunct=False)
    horizontal = 1 if horizontal is None and smooths else horizontal
    refinement = Refinement(
        smooths, vertical or 1 + smooths, horizontal, binarize or ("head" if smooths else "right"), heads
    )
    nodes = Nodes(trees)
    annotation = Annotation(nodes, refinement)
    counts: Counts = {}
    for steps, count in annotation.phrases:
        for parent, children, _, _ in steps:
            if parent not in counts:
                counts[parent] = Counter()
            counts[parent][children] += count
    lexicon = estimate_lexicon(annotation.tags, smooths, fold)
    glue = _glue(counts, annotation.roots, lexicon)
    rules, symbols = _numbered(_smoothed(counts, refinement.vertical) if smooths else counts, glue, lexicon)
    shown = {name: plain_name(own.kind.label) for name, own in symbols.items() if _is_shown(own)}
    head_words = count_head_words(nodes, annotation, heads, rules, symbols, fold) if model == "lexicalized" else None
    trained = Trained(
        model=model,
        shown=shown,
        usual_tags=lexicon.usual_tags,
        folds=fold,
        strategy=STRATEGIES[model],
        head_words=head_words,
    )
    return Grammar(rules, START, False, trained)


_START, _GLUE = (Symbol(Kind(name, False), ()) for name in (START, GLUE))


def _is_shown(symbol: Symbol) -> bool:
    return not (symbol.part or symbol in (_START, _GLUE) or symbol.kind.label.startswith(BARE))


def _lone(tag: str) -> Symbol:
    return Symbol(Kind(tag, True), (GLUE,))


def _smoothed(counts: Counts, vertical: int) -> Counts:
    """A symbol may also do what it does under another farthest ancestor, of which its children know nothing."""
    pooled: Counts = {}
    for symbol in (symbol for symbol in counts if len(symbol.ancestors) == vertical - 1 > 0):
        own = pooled.setdefault(symbol._replace(ancestors=symbol.ancestors[:-1]), Counter())
        for children, count in counts[symbol].items():
            own[tuple(Symbol(child.kind, (), child.part) if child.part else child for child in children)] += count
    ranked = {symbol: (own.most_common(), own.total()) for symbol, own in pooled.items()}
    for symbol, own in counts.items():
        if len(symbol.ancestors) == vertical - 1 > 0:
            others, total = ranked[symbol._replace(ancestors=symbol.ancestors[:-1])]
            least = LEAST_SHARE * (own.total() + ANCESTOR_PRIOR)
            for children, count in others:
                if (added := ANCESTOR_PRIOR * count / total) < least:
                    break
                children = tuple(Symbol(c.kind, symbol.ancestors, c.part) if c.part else c for c in children)
                if all(child in counts for child in children if child.part):
                    own[children] += added  # type: ignore[assignment]
    return counts


def _glue(counts: Counts, roots: Counter[Symbol], lexicon: Lexicon) -> Counts:
    """The start symbol's rules. As a last resort, the commonest root is over any words, and phrases that it has had."""
    labels = Counter[str]()
    for root, count in roots.items():
        labels[root.kind.label] += count * (not root.kind.is_tag)
    label, pieces = labels.most_common(1)[0][0], Counter[Symbol]()
    for parent in (parent for parent in counts if parent.kind.label == label and not parent.ancestors):
        for children, count in counts[parent].items():
            pieces.update({child: count for child in children if not child.part and not child.kind.is_tag})
    tags = Counter(dict.fromkeys(map(_lone, lexicon.best_tags), LONE_WORD * max(1, pieces.total())))
    pieces, top = pieces + tags, Symbol(Kind(label, False), (GLUE,))
    rows = Counter({(_GLUE, piece): count for piece, count in pieces.items()})
    return {
        _START: Counter({(root,): count for root, count in roots.items()} | {(top,): GLUE_CHANCE * roots.total()}),
        top: rows + Counter({(tag,): count for tag, count in tags.items()}),
        _GLUE: rows + Counter({(piece,): count for piece, count in pieces.items()}),
    }


def _numbered(counts: Counts, glue: Counts, lexicon: Lexicon) -> tuple[Rules, dict[str, Symbol]]:
    """With the symbol that each nonterminal names."""
    counts, lone = counts | glue, {tag: _lone(tag) for tag in lexicon.best_tags}
    names = {symbol: symbol.name for symbol in (*counts, *lexicon.symbols, *lone.values())}
    symbols, terminals = {name: symbol for symbol, name in names.items()}, sorted(set(lexicon.words))
    places = {name: k for k, name in enumerate(sorted(symbols))}
    number = {symbol: places[name] for symbol, name in names.items()}
    word_places = {word: k for k, word in enumerate(terminals, len(places))}
    words = np.array([word_places[word] for word in lexicon.words])
    sides = [children for own in counts.values() for children in own]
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
    weights = np.concatenate([[count for own in counts.values() for count in own.values()], lexicon.counts, sizes])
    rules = Rules(tuple(places), tuple(terminals), parents, lengths, children, weights, np.log(weights))
    return settle_weights(rules, normalize=True), symbols
