"""From trained tables to a model's blocks, whose factors turn the plain rules' weights into the subsymbols'."""

from collections.abc import Mapping, Sequence

import numpy as np

from deductive.grammar.latent import AS_FIRST, AS_SECOND, UNINFORMED, Latent, Subsymbols
from deductive.grammar.rules import Ids, Rules
from deductive.grammar.trained import START
from deductive.models.latent.estimation import Estimator
from deductive.models.latent.skeleton import NO_CHILD, Skeleton
from deductive.models.latent.tables import SubsymbolCounts

# A projection onto this cycle's subsymbols prunes for the whole grammar. It also guards against overfitting.
PROJECTED_CYCLE = 2
# Rows whose expected count is below this are left out of the model.
LEAST_COUNT = 0.1


class Packer:
    """Lays out a model's blocks, and fills them from trained counts.

    First come the three blocks of each nonterminal that `grammar.latent` describes. Then come each trained symbol's
    own: those of its rules, or of a tag's words and then its classes of unknown words.
    """

    def __init__(self, skeleton: Skeleton, estimator: Estimator, rules: Rules) -> None:
        self._estimator, self._rules, count = estimator, rules, len(rules.nonterminals)
        numbers = {name: k for k, name in enumerate(rules.nonterminals)}
        self._nonterminals = np.array([numbers[symbol.name] for symbol in skeleton.symbols])
        classes = [
            len(estimator.classes[k].numbers) if k in estimator.classes else 0 for k in range(len(skeleton.symbols))
        ]
        sizes = np.diff(estimator.firsts).astype(np.int64) + np.array(classes, np.int64)
        self._firsts = 3 * count + np.append(0, sizes.cumsum())
        self._parents = np.concatenate(
            [[numbers[START]] * 2 * count, range(count), np.repeat(self._nonterminals, sizes)]
        )
        self._blocks = self._blocks_of_rules(skeleton)
        self._weights = np.bincount(self._blocks, rules.weights, len(self._parents))

    def _blocks_of_rules(self, skeleton: Skeleton) -> Ids:
        """Return the block of each of the model's rules.

        A rule that the trees lack takes the block of its word's class, or else one of the three default blocks.
        """
        rules, estimator, count = self._rules, self._estimator, len(self._rules.nonterminals)
        symbols = dict(zip(self._nonterminals.tolist(), range(len(self._nonterminals)), strict=True))
        places = np.arange(len(skeleton.rules)) + (self._firsts - estimator.firsts)[skeleton.rules[:, 0]]
        named = np.append(self._nonterminals, NO_CHILD)[skeleton.rules].tolist()
        seen: Mapping[tuple[object, ...], int] = {
            (parent, word) if left == NO_CHILD else (parent, left, right): place
            for (parent, left, right), word, place in zip(named, skeleton.words, places.tolist(), strict=True)
        }
        last = np.where(rules.lengths == 2, rules.children[rules.offsets + rules.lengths - 1], NO_CHILD)
        blocks = []
        for parent, left, right in zip(
            *(column.tolist() for column in (rules.parents, rules.children[rules.offsets], last)), strict=True
        ):
            if left < count:
                unseen = AS_FIRST * count + left if right == NO_CHILD else AS_SECOND * count + right
                blocks.append(seen.get((parent, left, right), unseen))
            elif (tag := symbols.get(parent)) is None:
                blocks.append(UNINFORMED * count + parent)
            elif (block := seen.get((parent, word := rules.terminals[left - count]))) is None:
                classes = estimator.classes[tag]
                blocks.append(self._firsts[tag + 1] - len(classes.numbers) + classes.narrowest(estimator.chains[word]))
            else:
                blocks.append(block)
        return np.array(blocks)

    def latent(self, trained: Sequence[SubsymbolCounts]) -> Latent:
        """Return the subsymbols of these grammars, with a projection of the first if it has had enough cycles."""
        first = trained[0]
        coarse = [first.merged(first.lineage[PROJECTED_CYCLE])] if first.cycles > PROJECTED_CYCLE else []
        return Latent(
            self._blocks, self._parents, (*map(self._subsymbols, coarse),), (*map(self._subsymbols, trained),)
        )

    def _subsymbols(self, tables: SubsymbolCounts) -> Subsymbols:
        """Pack one grammar. Its factors are scaled so that, times the plain weights, each subsymbol's sum to one."""
        tables, count = tables.thinned(LEAST_COUNT), len(self._rules.nonterminals)
        widths, priors = np.ones(count, np.int64), [np.ones(1)] * count
        widths[self._nonterminals] = tables.widths
        for nonterminal, totals in zip(
            self._nonterminals.tolist(), np.split(tables.totals, tables.firsts[1:-1]), strict=True
        ):
            priors[nonterminal] = totals / totals.sum()
        states, zeros = np.concatenate([np.arange(width) for width in widths]), np.zeros(widths.sum(), np.int64)
        rows, factors = [widths, widths, np.ones(count, np.int64)], [*priors, *priors, np.ones(widths.sum())]
        sides = [np.column_stack([states, zeros]), np.column_stack([zeros, states]), np.zeros((count, 2), np.int64)]
        for symbol, matrix in enumerate(self._estimator.factors(tables, is_final=True)):
            listed = tables.rows[tables.row_firsts[symbol] : tables.row_firsts[symbol + 1]]
            weights = self._weights[self._firsts[symbol] : self._firsts[symbol + 1]]
            is_tag = symbol in self._estimator.classes
            rows.append(np.ones(len(matrix), np.int64) if is_tag else np.bincount(listed[:, 0] - listed[0, 0]))
            sides.append(np.zeros((len(matrix), 2), np.int64) if is_tag else listed[:, 1:])
            weights = np.repeat(weights, rows[-1])
            scaled = matrix if is_tag else matrix / weights[:, None]
            factors.append((scaled / (weights @ scaled)).ravel())
        left, right = np.concatenate(sides).T.astype(np.uint8, order="C")
        return Subsymbols(widths, np.concatenate(rows), left, right, np.concatenate(factors, dtype=np.float32))
