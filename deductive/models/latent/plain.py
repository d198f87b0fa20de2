"""The unsplit grammar that a latent model refines."""

from collections import Counter
from collections.abc import Sequence

from attrs import evolve

from deductive.grammar import Grammar
from deductive.grammar.trained import START, Trained
from deductive.models.assembly import Counts, glue_counts, numbered, shown_labels
from deductive.models.latent.estimation import Estimator
from deductive.models.latent.packing import Packer
from deductive.models.latent.skeleton import NO_CHILD, Skeleton
from deductive.models.latent.tables import SubsymbolCounts
from deductive.models.lexicon import estimate_lexicon
from deductive.models.nodes import Nodes
from deductive.treebank.cleaning import folded_word
from deductive.treebank.refining import Direction


class Plain:
    """A treebank's unsplit binary grammar and lexicon, with what training needs to refine them.

    Attributes:
        skeleton: the trees as derivations of this grammar.
        estimator: the M step for its subsymbols.
    """

    def __init__(self, nodes: Nodes, direction: Direction, fold: bool) -> None:
        terminals = {(tag, word): folded_word(word, tag) if fold else word for tag, word in nodes.words}
        self.skeleton = skeleton = Skeleton(nodes, direction, terminals)
        lexicon, symbols = estimate_lexicon(skeleton.tags, True, fold), skeleton.symbols
        counts: Counts = {}
        for (parent, *children), uses in zip(skeleton.rules.tolist(), skeleton.uses.tolist(), strict=True):
            if children[0] != NO_CHILD:
                counts.setdefault(symbols[parent], Counter())[*(symbols[k] for k in children if k != NO_CHILD),] = uses
        roots = Counter({root: uses for (root,), uses in counts.pop(symbols[0]).items()})
        self._rules, named = numbered(counts, glue_counts(counts, roots, lexicon), lexicon)
        self._trained = Trained(
            model="latent",
            shown=shown_labels(named),
            usual_tags=lexicon.usual_tags,
            folds=fold,
            strategy="coarse-to-fine",
        )
        self.estimator = Estimator(skeleton, lexicon)
        self._packer = Packer(skeleton, self.estimator, self._rules)

    def model(self, trained: Sequence[SubsymbolCounts]) -> Grammar:
        """Return the latent model that has a grammar for each of these trained counts."""
        return Grammar(self._rules, START, False, evolve(self._trained, latent=self._packer.latent(trained)))
