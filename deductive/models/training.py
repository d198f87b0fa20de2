"""`train`, which makes a model from a treebank, and the estimation of the models that need only counting."""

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
# In `_smoothed`: the pseudo-count of the back-off distribution, and the least probability of a rule that it adds.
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
    """Train a model on a treebank.

    The model has a tree for any sentence, in the labels of these trees.

    Args:
        trees: the training trees. They are taken as they are, so `clean` them first.
        model: "plain" has the rules' relative frequencies; "markov" annotates and smooths them; "lexicalized" adds head
            words to that; "latent" learns subsymbols by split-merge EM. The default is "latent", or "markov" if
            `vertical`, `horizontal`, `heads` or `binarize="head"` is given.
        vertical: how many labels a symbol has: its own and its nearest ancestors'. By default 1 for "plain", and 2 for
            "markov" and "lexicalized".
        horizontal: how many siblings an intermediate symbol remembers. By default all for "plain", and otherwise 1.
        binarize: "left", "right" or "head". By default "plain" and "latent" branch right, and the others grow from the
            head.
        heads: the head rules, by default Collins's.
        fold: ignore case, in training and in parsing, and treat names and numbers by their shape alone.
        cycles: a latent model's number of split-merge cycles. By default `dev` decides, or else the treebank's size.
        grammars: how many latent grammars to train, each from other random numbers, and to combine in parsing.
        seed: the seed of a latent model's random numbers.
        dev: trees on which to pick the number of cycles by F1. Training stops at the first cycle that does not improve
            it.
        tags_as_leaves: score `dev` as `evaluate` does with this argument.
        jobs: the number of threads for training a latent model.
        checkpoint: a file in which a latent model is saved after each cycle, and from which the same call resumes.

    Returns:
        A grammar whose `trained` is set. Store it with `write`, and parse with it as with any other.

    Raises:
        OptionError: if a setting is out of range, or does not apply to the model.
        InputError: if there are no trees, one has an empty constituent, or the checkpoint is damaged or from another
            call.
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
    """Train a plain, markov or lexicalized model. The arguments are those of `train`."""
    if (vertical is not None and vertical < 1) or (horizontal or 0) < 0:
        raise OptionError("the vertical order is 1 or more, and the horizontal order 0 or more")
    if model == "lexicalized" and binarize not in (None, "head"):
        raise OptionError("a lexicalized model grows its phrases from the head, so it cannot be binarized otherwise")
    smooths, heads = model != "plain", evolve(heads or HeadRules.collins(), prefers_first_conjunct=False)
    if smooths:
        horizontal = 1 if horizontal is None else horizontal
        refinement = Markovization(True, vertical or 2, horizontal, binarize or "head", heads)
    else:
        refinement = Markovization(False, vertical or 1, horizontal, binarize or "right", heads)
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
    """Smooth each symbol's rules, in place, towards those of all symbols that differ only in the farthest ancestor.

    Whole children are too far below that ancestor to be marked with it. Parts are, so they are marked anew.
    """
    pooled: Counts = {}
    for symbol in (symbol for symbol in counts if len(symbol.ancestors) == vertical - 1 > 0):
        row = pooled.setdefault(symbol._replace(ancestors=symbol.ancestors[:-1]), Counter())
        for children, count in counts[symbol].items():
            row[tuple(Symbol(child.kind, (), child.part) if child.part else child for child in children)] += count
    ranked = {symbol: (row.most_common(), row.total()) for symbol, row in pooled.items()}
    for symbol, row in counts.items():
        if len(symbol.ancestors) == vertical - 1 > 0:
            others, total = ranked[symbol._replace(ancestors=symbol.ancestors[:-1])]
            least = LEAST_SHARE * (row.total() + ANCESTOR_PRIOR)
            for children, count in others:
                if (added := ANCESTOR_PRIOR * count / total) < least:
                    break
                children = tuple(Symbol(c.kind, symbol.ancestors, c.part) if c.part else c for c in children)
                if all(child in counts for child in children if child.part):
                    row[children] += added  # type: ignore[assignment]
    return counts
