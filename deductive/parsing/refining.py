"""Finds a tree's derivation in a model, whose symbols have marks that the tree lacks."""

from collections.abc import Sequence
from itertools import accumulate, combinations

from deductive.parsing.sentences import Constrained, Span
from deductive.treebank import Tree

# Only unary rules can tell apart the trees that `only_like` allows.
MOST_TRIED = 200


def only_like(tree: Tree, tokens: Sequence[str]) -> Constrained:
    """The sentence whose trees have all of this one's constituents, and none over other words."""
    nodes = [*zip((node for node in tree.walk() if isinstance(node, Tree)), tree.spans(), strict=True)]
    own, forbidden = {span for _, span in nodes}, []
    for node, (start, _) in nodes:
        widths = (1 if isinstance(child, str) else len(child.leaves()) for child in node.children)
        forbidden += [Span(*span) for span in combinations(accumulate(widths, initial=start), 2) if span not in own]
    required = [Span(*span, node.label) for node, span in nodes if span[0] < span[1]]
    return Constrained(tokens, require=required, forbid=forbidden)
