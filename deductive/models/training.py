"""A model from a treebank."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from attrs import evolve

from deductive.errors import OptionError
from deductive.grammar import Grammar
from deductive.grammar.trained import MODELS, START, Trained
from deductive.models.assembly import Counts, glue_counts, numbered, shown_labels
from deductive.models.head_words import count_head_words
from deductive.models.lexicon import estimate_lexicon
from deductive.models.nodes import Nodes
from deductive.models.symbols import Annotation, Markovization, Symbol
from deductive.treebank import Tree
from deductive.treebank.heads import HeadRules
from deductive.treebank.refining import Direction

ModelName = Literal["plain", "markov", "lexicalized", "latent"]
STRATEGIES = {"plain": "exhaustive", "markov": "beam:0.005", "lexicalized": "exhaustive"}
# How many sightings the rules under all ancestors are worth, and the least share with which such a rule is kept.
ANCESTOR_PRIOR, LEAST_SHARE = 10.0, 0.003


def train(
    trees: Iterable[Tree],
    model: ModelName | None = None,
    *,
    vertical: int | None = None,
    horizontal: int | None = None,
    binarize: Direction | None = None,
    heads: HeadRules | None = None,
    fold: bool = False,
    cycles: int | None = None,
    grammars: int = 1,
    seed: int = 0,
    dev: Iterable[Tree] = (),
    tags_as_leaves: bool = False,
    jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Grammar:
    """A grammar that has a tree for any sentence, in these trees' labels. They are taken as they are: `clean` them.

    Args:
        model: by default "latent"; or "markov", with a setting that a latent model has not.
        vertical, horizontal, binarize: by default "plain" has one ancestor (the node itself), all siblings and branches
            right. "markov" and "lexicalized" have two ancestors and one sibling, and grow from the head.
        cycles: how often a latent model splits its symbols. By default the `dev` trees decide, or else the size of
            the treebank. `tags_as_leaves` says how to score them.
        grammars: how many it has, each from other random numbers.
        checkpoint: a file in which each cycle is kept, and from which the same call goes on.
    """
    is_marked = vertical is not None or horizontal is not None or binarize == "head" or heads is not None
    model = model or ("markov" if is_marked else "latent")
    if model not in MODELS:
        raise OptionError(f"unknown model {model!r}: choose {', '.join(MODELS)}")
    if model != "latent":
        if cycles is not None or grammars != 1:
            raise OptionError(f"only a latent model has cycles and several grammars, and this one is {model}")
        return _counted(trees, model, vertical, horizontal, binarize, heads, fold)
    if is_marked:
        raise OptionError(
            "a latent model learns its own marks: it branches left or right, and has no orders and no heads"
        )
    from deductive.models.latent.plain import Plain
    from deductive.models.latent.training import Settings, Trainer

    settings = Settings(
        cycles=cycles,
        grammars=grammars,
        seed=seed,
        dev=[*dev],
        tags_as_leaves=tags_as_leaves,
        jobs=jobs,
        checkpoint=checkpoint,
    )
    return Trainer(Plain(Nodes(trees), binarize or "right", fold), settings).model()


def _counted(
    trees: Iterable[Tree],
    model: ModelName,
    vertical: int | None,
    horizontal: int | None,
    binarize: Direction | None,
    heads: HeadRules | None,
    fold: bool,
) -> Grammar:
    if (vertical is not None and vertical < 1) or (horizontal or 0) < 0:
        raise OptionError("the vertical order is 1 or more, and the horizontal order 0 or more")
    if model == "lexicalized" and binarize not in (None, "head"):
        raise OptionError("a lexicalized model grows its phrases from the head, so it cannot be binarized otherwise")
    smooths, heads = model != "plain", evolve(heads or HeadRules.collins(), prefers_first_conjunct=False)
    horizontal = 1 if horizontal is None and smooths else horizontal
    refinement = Markovization(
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
    glue = glue_counts(counts, annotation.roots, lexicon)
    rules, symbols = numbered(_smoothed(counts, refinement.vertical) if smooths else counts, glue, lexicon)
    head_words = count_head_words(nodes, annotation, heads, rules, symbols, fold) if model == "lexicalized" else None
    trained = Trained(
        model=model,
        shown=shown_labels(symbols),
        usual_tags=lexicon.usual_tags,
        folds=fold,
        strategy=STRATEGIES[model],
        head_words=head_words,
    )
    return Grammar(rules, START, False, trained)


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
