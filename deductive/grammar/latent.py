"""A latent model's subsymbols. Its rules are a plain grammar, and each has a block of factors for its weight."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive.grammar.rules import Ids, Rules

# Each nonterminal has three blocks that no treebank gave, and those come first. They serve for a parent without
# subsymbols, which has the nonterminal as its first child or as its second; and for a word that says nothing.
AS_FIRST, AS_SECOND, UNINFORMED = range(3)


class Subsymbols(NamedTuple):
    """A block's row has a factor for each subsymbol of its parent, given one of each child.

    Attributes:
        widths: how many each nonterminal has.
        rows: how many each block has.
        left, right: the children's subsymbols in each row.
    """

    widths: Ids
    rows: Ids
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    factors: NDArray[np.float32]


@frozen(eq=False)
class Latent:
    """Attributes:
    blocks: the number of each rule's block, which several words may share.
    parents: for each block, a nonterminal with as many subsymbols as its parent.
    projections: coarser versions of a grammar.
    grammars: the last gives the probabilities. Each of all these prunes for the next, and has a say in the best tree.
    """

    blocks: Ids
    parents: Ids
    projections: tuple[Subsymbols, ...]
    grammars: tuple[Subsymbols, ...]

    def blocks_by_kind(self, rules: Rules, start: int) -> dict[str, Ids]:
        """For the facts of each of CKY's inputs, which are sorted."""
        first, last = rules.children[rules.offsets], rules.children[rules.offsets + rules.lengths - 1]
        count = len(rules.nonterminals)
        order = np.argsort((rules.parents * (count + len(rules.terminals)) + first) * count + last * (first < count))
        kinds = np.where(first >= count, 0, rules.lengths)[order]
        found = {name: self.blocks[order[kinds == k]] for k, name in enumerate(("lexical", "unary", "binary"))}
        return found | {"start": np.array([AS_FIRST * count + start])}

    def flattened(self, rules: Rules) -> tuple[Rules, Ids]:
        """An ordinary grammar whose nonterminals are the subsymbols, such as `NP^3`; and what each is one of."""
        widths, rows, left, right, factors = self.grammars[-1]
        strides, firsts = widths[self.parents], np.cumsum(widths) - widths
        sizes = (rows * strides)[self.blocks]
        rule = np.repeat(np.arange(len(sizes)), sizes)
        place, block = np.arange(len(rule)) - np.repeat(np.cumsum(sizes) - sizes, sizes), self.blocks[rule]
        chosen = factors[(np.cumsum(rows * strides) - rows * strides)[block] + place]
        rule, place, block, chosen = (own[chosen > 0] for own in (rule, place, block, chosen))
        row, state = np.divmod(place, strides[block])
        row += (np.cumsum(rows) - rows)[block]

        plain = np.repeat(np.arange(len(widths)), widths)
        names = [
            name if width == 1 else f"{name}^{number}"
            for name, width in zip(rules.nonterminals, widths.tolist(), strict=True)
            for number in range(width)
        ]
        first_of = np.append(firsts, len(names) + np.arange(len(rules.terminals)))
        lengths, offsets = rules.lengths[rule], rules.offsets[rule]
        pairs = [
            first_of[rules.children[offsets + k * (lengths - 1)]] + own[row] for k, own in enumerate((left, right))
        ]
        children = np.column_stack(pairs)[np.arange(2) < lengths[:, None]]
        weights, parents = rules.weights[rule] * chosen, firsts[rules.parents[rule]] + state
        return Rules(tuple(names), rules.terminals, parents, lengths, children, weights, np.log(weights)), plain
