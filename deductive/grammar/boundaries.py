"""An outside estimate from the grammar alone: how well each label fits the tags around it.

It extends Caraballo and Charniak's boundary figure of merit, which has one tag on either side. That cannot
tell apart the intermediates of a markovized grammar that differ in an earlier sibling, and they crowd a cell.
So on the side where the grammar remembers more, tags further out count too, each for what it adds to the
one before it. A tag is a label with lexical rules.
"""

from __future__ import annotations

import numpy as np
from attrs import frozen

from deductive.engine.jit.recurrences import MOST_SWEEPS, Edges, Rows
from deductive.grammar.binarize import Binarized, RuleTable
from deductive.grammar.rules import Floats, Ids

# Each tag is a class of its own, up to this number. Beyond it, the rarest tags share one class.
MOST_TAGS = 63
# The share of a label's neighbours that is taken from all labels', so that no neighbour is impossible.
NEAR_SMOOTHING, FAR_SMOOTHING = 0.01, 0.05
# A word's less likely tags cost time and change no ranking.
LEAST_POSTERIOR = 0.03
# How many words on each side of a span an estimate can look at.
REACH = 6
# How many it looks at on the side where the grammar remembers less.
SHORT_REACH = 1
# The frequency given to a label or a class that never occurs, to avoid dividing by zero.
UNREACHED = 1e-12


@frozen(eq=False)
class Side:
    """How well labels fit the words on one side of a span: p(tag class | label) / p(tag class), as matrices.

    Attributes:
        neighbours: for the nearest word, the next nearest, and so on.
        far_end: for the word at that end of the sentence, if it is further than those.
    """

    neighbours: list[Rows]
    far_end: Rows | None


@frozen(eq=False)
class Boundaries:
    """The tables of the outside estimate.

    The last tag class is the edge of the sentence. It emits a special word, numbered after the grammar's last.

    Attributes:
        classes: the number of tag classes.
        prior: the expected count of each label in a sentence.
        left, right: the fit of each label to the words before and after its span.
        emits: rows of a class and a word, with the log probability of the class given the word.
    """

    classes: int
    prior: Floats
    left: Side
    right: Side
    emits: RuleTable


def estimate_boundaries(grammar: Binarized, reach: int) -> Boundaries:
    """Compute the estimate. It looks `reach` words out on the side where a second tag tells more."""
    model = _TagModel(grammar, reach)
    _, left, right = grammar.binary.columns.T
    sides = _Context(model, left, right), _Context(model, right, left)
    deeper = max(sides, key=_Context.gain_of_second)
    left_side, right_side = (side.side(reach if side is deeper else SHORT_REACH, side is deeper) for side in sides)
    return Boundaries(len(model.frequency), model.counts, left_side, right_side, model.emits())


class _TagModel:
    """The grammar as a PCFG over tag classes, with the statistics that both sides' estimates need.

    Empty constituents do not count in distances, but a child beside an empty one counts as a unary child.

    Attributes:
        above, below, p_single: the parent, child and probability of each such unary rule.
        parent, p_binary: the parent and probability of each binary rule.
        inherit, p_inherit: an edge from each parent to each child, and its probability.
        counts: the expected count of each label in a sentence.
        as_tag: by label and class, the probability that the label is itself a tag of that class.
        frequency: the probability of each class.
    """

    def __init__(self, grammar: Binarized, reach: int) -> None:
        self.grammar, self.labels = grammar, len(grammar.names)
        tables = (grammar.lexical, grammar.unary, grammar.binary, grammar.empty)
        totals = np.full(self.labels, -np.inf)
        for table in tables:
            np.logaddexp.at(totals, table.columns[:, 0], table.log_weights)
        self._p_lexical, p_unary, p_binary, p_empty = (
            np.exp(table.log_weights - totals[table.columns[:, 0]]) for table in tables
        )
        (above, below), (self.parent, left, right) = grammar.unary.columns.T, grammar.binary.columns.T
        null = np.zeros(self.labels)  # the probability that each label derives the empty string
        for _ in range(MOST_SWEEPS if len(p_empty) else 0):
            null = self._sums(self.parent, p_binary * null[left] * null[right]) + self._sums(
                above, p_unary * null[below]
            )
            null += self._sums(grammar.empty.columns[:, 0], p_empty)
        p_single = np.concatenate([p_unary, p_binary * null[right], p_binary * null[left]])
        single = np.flatnonzero(p_single)
        self.above = np.concatenate([above, self.parent, self.parent])[single]
        self.below = np.concatenate([below, left, right])[single]
        self.p_single, self.p_binary = p_single[single], p_binary * (1 - null[left]) * (1 - null[right])

        self.inherit = Edges(
            np.concatenate([self.below, left, right]),
            np.concatenate([self.above, self.parent, self.parent]),
            self.labels,
        )
        self.p_inherit = np.concatenate([self.p_single, self.p_binary, self.p_binary])
        root = (np.arange(self.labels) == grammar.start).astype(np.float32)[:, None]
        self.counts: Floats = self.inherit.solve(self.p_inherit, root)[:, 0].astype(np.float64).clip(UNREACHED)

        tags = grammar.lexical.columns[:, 0]
        lexical = self._sums(tags, self._p_lexical)
        by_frequency = np.argsort(-self.counts * lexical, kind="stable")[: np.count_nonzero(lexical)]
        self.class_of = np.zeros(self.labels, np.int64)
        self.class_of[by_frequency] = np.minimum(np.arange(len(by_frequency)), MOST_TAGS - 1)
        # Padding the classes to a whole number of SIMD vectors is much faster. The spare ones never occur.
        classes = (min(len(by_frequency), MOST_TAGS) // 16 + 1) * 16
        self.as_tag = np.zeros((self.labels, classes), np.float32)
        self.as_tag[np.arange(self.labels), self.class_of] = lexical
        frequency = np.append(np.bincount(self.class_of, self.counts * lexical, classes - 1), 1) + UNREACHED
        self.frequency: Rows = (frequency / frequency.sum()).astype(np.float32)

        chains = Edges(self.above, self.below, self.labels)
        self.lengths: list[Floats] = [np.zeros(self.labels)]  # the probability of each length, by label
        for length in range(1, reach):
            split = sum(self.lengths[k][left] * self.lengths[length - k][right] for k in range(1, length))
            base = self._sums(self.parent, p_binary * split) if length > 1 else lexical
            self.lengths.append(chains.solve(self.p_single, base.astype(np.float32)[:, None])[:, 0].astype(np.float64))

    def _sums(self, targets: Ids, weights: Floats) -> Floats:
        return np.bincount(targets, weights, self.labels).astype(np.float64)

    def emits(self) -> RuleTable:
        """Tabulate p(class | word) for each word's likely classes, and for the edge of the sentence."""
        (tags, words), vocabulary = self.grammar.lexical.columns.T, len(self.grammar.words)
        pairs, which = np.unique(self.class_of[tags] * vocabulary + words, return_inverse=True)
        classes, words = np.divmod(pairs, max(1, vocabulary))
        joint = np.bincount(which, self.counts[tags] * self._p_lexical) + 1e-300
        posterior = joint / np.bincount(words, joint)[words]
        likely = posterior >= LEAST_POSTERIOR
        columns = [np.append(classes[likely], len(self.frequency) - 1), np.append(words[likely], vocabulary)]
        return RuleTable(np.column_stack(columns), np.log(np.append(posterior[likely], 1)))


class _Context:
    """The distribution of tag classes on one side of each label, computed for one distance after another.

    In a binary rule, the `outer` child is on that side of the `inner` one: for the left context it is the left child.
    """

    def __init__(self, model: _TagModel, outer: Ids, inner: Ids) -> None:
        self._model, self._outer, self._inner = model, outer, inner
        parent, above, below, labels = model.parent, model.above, model.below, model.labels
        self._p_spine = np.concatenate([model.p_single, model.p_binary])
        self._up_inner = Edges(np.concatenate([above, parent]), np.concatenate([below, inner]), labels)
        self._down_outer = Edges(np.concatenate([below, outer]), np.concatenate([above, parent]), labels)
        self._parent_of_outer, self._inner_of_parent = (Edges(parent, outer, labels), Edges(inner, parent, labels))
        self._inner_of_outer = Edges(inner, outer, labels)
        # By distance less one: the class that far in from a label's other end, and that far outside this end.
        self._inside: list[Rows] = []
        self._outside: list[Rows] = []
        self._fits: list[Rows] = []
        self._bigrams: Rows

    def _extend(self) -> None:
        """Compute the tables for the next distance. Past the first, a fit is relative to a bigram model of tags."""
        model, known = self._model, len(self._fits)
        inside = np.zeros_like(model.as_tag) if known else model.as_tag
        outside = np.zeros_like(model.as_tag)
        outside[model.grammar.start, -1] = 1
        for length in range(1, known + 1):
            short = model.lengths[length]
            inside = self._parent_of_outer.add(model.p_binary * short[self._inner], self._inside[-length], inside)
            outside = self._inner_of_parent.add(model.p_binary * short[self._outer], self._outside[-length], outside)
        self._inside.append(self._up_inner.solve(self._p_spine, inside))
        outside = self._inner_of_outer.add(model.counts[model.parent] * model.p_binary, self._inside[-1], outside)
        self._outside.append(self._down_outer.solve(self._p_spine, outside))
        if known:
            expected = _smoothed(self._outside[-2] @ self._bigrams, model.frequency, FAR_SMOOTHING)
            self._fits.append(_smoothed(self._outside[-1], model.frequency, FAR_SMOOTHING) / expected)
        else:
            self._bigrams = _normalized(model.as_tag.T @ self._outside[0])
            self._bigrams[-1] = np.arange(len(model.frequency)) == len(model.frequency) - 1
            self._fits.append(_smoothed(self._outside[0], model.frequency, NEAR_SMOOTHING) / model.frequency)

    def gain_of_second(self) -> float:
        """Measure how much the second tag says about a label, beyond what the first does."""
        while len(self._fits) < 2:
            self._extend()
        return float(np.vdot(self._outside[1], np.log(self._fits[1])))

    def side(self, reach: int, with_far_end: bool) -> Side:
        while len(self._fits) < reach:
            self._extend()
        # Fits to classes that never occur are noise, and can be so large as to push the rest out of float32's range.
        occurs = self._model.frequency > 1000 * UNREACHED
        fits = [np.where(occurs, fit, 1) for fit in self._fits[:reach] + ([self._far_end()] if with_far_end else [])]
        return Side(fits[:reach], fits[reach] if with_far_end else None)

    def _far_end(self) -> Rows:
        """Compute each label's fit to the class of the sentence's outermost word on this side."""
        model = self._model
        up_outer = Edges(
            np.concatenate([model.above, model.parent]), np.concatenate([model.below, self._outer]), model.labels
        )
        at_the_end = self._outside[0][model.parent, -1] * model.p_binary
        base = self._inner_of_outer.add(
            at_the_end, up_outer.solve(self._p_spine, model.as_tag), np.zeros_like(model.as_tag)
        )
        return _smoothed(model.inherit.solve(model.p_inherit, base), model.frequency, FAR_SMOOTHING) / model.frequency


def _normalized(rows: Rows, total: float = 1) -> Rows:
    scaled: Rows = rows * (total / (rows @ np.ones(rows.shape[1], np.float32) + 1e-30))[:, None]
    return scaled


def _smoothed(rows: Rows, frequency: Rows, share: float) -> Rows:
    """Normalize each row, and interpolate it with the overall frequencies, which get this share."""
    smoothed: Rows = _normalized(rows, 1 - share) + share * frequency
    return smoothed
