"""The subsymbols of a latent-variable model, such as the split `NP^0` … `NP^7` of `NP`.

The model's rules are a plain grammar. Each rule also has a block of factors, one for each choice of subsymbols for its
parent and children. The weight of the rule with those subsymbols is its plain weight times that factor.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive.grammar.rules import Ids, Rules

# The first blocks are not trained. Each nonterminal has three, numbered `kind * nonterminals + nonterminal`: two for a
# rule whose parent has no subsymbols and has the nonterminal as its first or its second child, and one for a word that
# gives no evidence about the nonterminal's subsymbols.
AS_FIRST, AS_SECOND, UNINFORMED = range(3)


class Subsymbols(NamedTuple):
    """One version of a model's subsymbols, with the factors of all its blocks laid end to end.

    A block is a list of rows. A row is for one subsymbol of each child, and has a factor for each of the parent's.

    Attributes:
        widths: the number of subsymbols of each nonterminal.
        rows: the number of rows in each block.
        left, right: for each row, the subsymbol of the first child and of the second.
        factors: the factors of each row in turn.
    """

    widths: Ids
    rows: Ids
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    factors: NDArray[np.float32]


@frozen(eq=False)
class Latent:
    """What a latent model has beyond its plain rules: several versions of its subsymbols, over the same blocks.

    A sentence's forest is weighed with the projections and then with the grammars. Each prunes it for the next, and
    contributes to the choice of the best tree.

    Attributes:
        blocks: the number of each rule's block. The rules for several words may share one.
        parents: for each block, a nonterminal with as many subsymbols as the block's parent.
        projections: coarser versions of a grammar, with fewer subsymbols.
        grammars: the full versions. The last one gives the model's probabilities.
    """

    blocks: Ids
    parents: Ids
    projections: tuple[Subsymbols, ...]
    grammars: tuple[Subsymbols, ...]

    def blocks_by_kind(self, rules: Rules, start: int) -> dict[str, Ids]:
        """For each of CKY's inputs, the block of each of its facts. The facts are sorted by parent and children."""
        first, last = rules.children[rules.offsets], rules.children[rules.offsets + rules.lengths - 1]
        count = len(rules.nonterminals)
        order = np.argsort((rules.parents * (count + len(rules.terminals)) + first) * count + last * (first < count))
        kinds = np.where(first >= count, 0, rules.lengths)[order]
        blocks = {name: self.blocks[order[kinds == k]] for k, name in enumerate(("lexical", "unary", "binary"))}
        return blocks | {"start": np.array([AS_FIRST * count + start])}

    def flattened(self, rules: Rules) -> tuple[Rules, Ids]:
        """Expand the last grammar into ordinary rules whose nonterminals are the subsymbols, such as `NP^3`.

        Returns those rules, and for each of their nonterminals the number of the plain one that it is a subsymbol of.
        """
        widths, rows, left, right, factors = self.grammars[-1]
        strides, firsts = widths[self.parents], np.cumsum(widths) - widths
        sizes = (rows * strides)[self.blocks]
        # Each factor in a rule's block makes one new rule, unless it is zero. `place` is its index in the block.
        rule = np.repeat(np.arange(len(sizes)), sizes)
        place, block = np.arange(len(rule)) - np.repeat(np.cumsum(sizes) - sizes, sizes), self.blocks[rule]
        chosen = factors[(np.cumsum(rows * strides) - rows * strides)[block] + place]
        rule, place, block, chosen = (column[chosen > 0] for column in (rule, place, block, chosen))
        row, subsymbol = np.divmod(place, strides[block])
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
            first_of[rules.children[offsets + k * (lengths - 1)]] + side[row] for k, side in enumerate((left, right))
        ]
        children = np.column_stack(pairs)[np.arange(2) < lengths[:, None]]
        weights, parents = rules.weights[rule] * chosen, firsts[rules.parents[rule]] + subsymbol
        return Rules(tuple(names), rules.terminals, parents, lengths, children, weights, np.log(weights)), plain
