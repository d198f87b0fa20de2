"""Binarization: the grammar as CKY takes it, with at most two (or three) children in a rule.

Derivations of the binarized grammar and of the original correspond one to one, and have the same weights.
"""

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from deductive.grammar.grammar import Grammar
from deductive.grammar.rules import Floats, Ids, Rules

# The kinds of label: a nonterminal, a stand-in for a word that has siblings in a rule, and a part of a long rule.
PHRASE, TOKEN, INTERMEDIATE = range(3)

# The most symbols shown on either side of a dot. With no limit, a rule's names are quadratic in its length.
MOST_SHOWN = 24


@frozen(eq=False)
class RuleTable:
    """Rules of one shape: `columns` has a row of symbol ids for each. `merged` sorts them and drops repeats."""

    columns: Ids
    log_weights: Floats


@frozen(eq=False)
class Binarized:
    """A binarized grammar, as one table for each shape of rule.

    Labels are numbered through the nonterminals, the tokens and the intermediates, in that order. No id or row depends
    on the order of the grammar's lines.
    """

    names: list[str]
    kinds: NDArray[np.int8]
    # For each intermediate, what projections group it by: its parent or -1, the child beside its dot, and how many
    # children it remembers.
    kin: Ids
    covering: Ids  # for each child of each rule: the label that covers the rule up to and including it, or -1
    words: list[str]
    start: int
    lexical: RuleTable  # parent, word
    unary: RuleTable  # parent, child
    binary: RuleTable  # parent, left, right
    ternary: RuleTable  # parent and three children, if those were kept
    empty: RuleTable  # parent

    @property
    def tables(self) -> tuple[RuleTable, ...]:
        return self.lexical, self.unary, self.binary, self.ternary, self.empty

    def as_binary(self) -> "Binarized":
        """Factor the ternary rules too, with a new unnamed label for each pair of first two children."""
        (parents, _, _, lasts), pairs = self.ternary.columns.T, self.ternary.columns[:, 1:3]
        pairs, which = np.unique(pairs, axis=0, return_inverse=True)
        rest = RuleTable(np.column_stack([parents, len(self.names) + which.ravel(), lasts]), self.ternary.log_weights)
        begun = of_weight_one(len(self.names) + np.arange(len(pairs)), *pairs.T)
        return evolve(self, names=self.names + [""] * len(pairs), binary=merged(self.binary, rest, begun))


class Children:
    """Every child of every rule, in one array. Each also stands for the dotted rule whose dot is just after it.

    A terminal that has a sibling is replaced by a token label, which derives just that word.

    Attributes:
        names: the names of the nonterminals and then of the token labels.
        labels: for each child, its index in `names`.
        rule_of: for each child, its rule.
        before_dot, after_dot: for each child, how many children lie on either side of the dot after it.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self.rules = rules = grammar.ordinary_rules
        self._phrases = phrases = len(rules.nonterminals)
        has_label = np.arange(phrases + len(rules.terminals)) < phrases
        has_label[rules.children[np.repeat(rules.lengths > 1, rules.lengths)]] = True
        self.labels = (np.cumsum(has_label) - 1)[rules.children]
        self._token_words = np.flatnonzero(has_label[phrases:])
        self.names = [*rules.nonterminals, *(rules.terminals[word] for word in self._token_words.tolist())]
        self.rule_of = np.repeat(np.arange(len(rules.parents)), rules.lengths)
        self.before_dot = np.arange(len(self.rule_of)) - rules.offsets[self.rule_of] + 1
        self.after_dot = rules.lengths[self.rule_of] - self.before_dot

    def suffixes(self, dots: Ids) -> Ids:
        """Number the dots, so that two share a number if they have the same parent and children after them."""
        return _number_runs(self.labels, dots, self.after_dot[dots], self.rules.parents[self.rule_of], 1)

    def written(self, chosen: NDArray[np.bool_], length: int, children: Ids | None = None) -> RuleTable:
        """Tabulate the chosen rules that have this length, unfactored. `children` replaces the children's labels."""
        which = np.flatnonzero(chosen & (self.rules.lengths == length))
        columns = (self.labels if children is None else children)[self.rules.offsets[which, None] + np.arange(length)]
        return RuleTable(np.column_stack([self.rules.parents[which], columns]), self.rules.log_weights[which])

    @property
    def has_word(self) -> NDArray[np.bool_]:
        """For each rule, whether some child is a terminal."""
        return np.bincount(self.rule_of, self.rules.children >= self._phrases, len(self.rules.parents)) > 0

    def binarized(
        self,
        intermediates: list[str],
        kin: Ids,
        covering: Ids,
        unary: RuleTable,
        binary: RuleTable,
        three: bool = False,
    ) -> Binarized:
        """Complete a `Binarized` with the lexical and empty rules, and with `three` the ternary ones."""
        rules, names, words = self.rules, self.names + intermediates, self._token_words
        counts, every = [self._phrases, len(words), len(intermediates)], np.ones(len(rules.parents), bool)
        tokens = of_weight_one(self._phrases + np.arange(len(words)), words)
        return Binarized(
            names=names,
            kinds=np.repeat(np.array([PHRASE, TOKEN, INTERMEDIATE], dtype=np.int8), counts),
            kin=kin,
            covering=covering,
            words=list(rules.terminals),
            start=rules.nonterminals.index(self._grammar.start),
            lexical=merged(self.written(self.has_word, 1, rules.children - self._phrases), tokens),
            unary=unary,
            binary=binary,
            ternary=merged(self.written(np.full(len(every), three), 3)),
            empty=merged(self.written(every, 0)),
        )


def binarize(grammar: Grammar, keep_three: bool = False) -> Binarized:
    """Factor long rules from the left, through intermediate labels that as many rules as possible share.

    An intermediate stands for a dot in a rule. It remembers the children before the dot while more rules share
    those than share the parent and the children after it; from then on it remembers the latter. The rule's
    weight is paid at that change. On a treebank grammar this makes a third as many intermediates as prefixes
    alone. With `keep_three`, rules of three children stay as they are.
    """
    children = Children(grammar)
    rules, rule_of, child_labels = children.rules, children.rule_of, children.labels
    before_dot, after_dot = children.before_dot, children.after_dot
    is_factored = (before_dot + after_dot != 3) | (not keep_three)
    dots = np.flatnonzero((before_dot > 1) & (after_dot > 0) & is_factored)
    prefixes, suffixes = (
        _number_runs(child_labels, dots, before_dot[dots] - 1, child_labels, 0),
        children.suffixes(dots),
    )
    is_prefix = np.bincount(prefixes)[prefixes] > np.bincount(suffixes)[suffixes]
    _, examples, intermediates, uses = np.unique(
        np.where(is_prefix, prefixes, suffixes + len(dots)), return_index=True, return_inverse=True, return_counts=True
    )
    # For each child of each rule: the label that covers the rule up to and including that child.
    covering = np.where(after_dot == 0, rules.parents[rule_of], child_labels)
    covering[dots] = len(children.names) + intermediates
    shown, by_prefix = dots[examples], is_prefix[examples]
    names = _dotted_rules(rules, rule_of, shown, by_prefix, uses > 1, child_labels, children.names)
    kin = np.column_stack(
        [
            np.where(by_prefix, -1, rules.parents[rule_of[shown]]),
            child_labels[np.where(by_prefix, shown, shown + 1)],
            np.where(by_prefix, before_dot[shown], after_dot[shown]),
        ]
    )

    # One binary rule moves the dot over each child but the first. The weight goes where the prefixes end.
    unpaid = before_dot == 1
    unpaid[dots] = is_prefix
    steps = np.flatnonzero((before_dot > 1) & is_factored)
    binary = RuleTable(
        np.column_stack([covering[steps], covering[steps - 1], child_labels[steps]]),
        np.where(unpaid[steps - 1] & ~unpaid[steps], rules.log_weights[rule_of[steps]], 0),
    )
    return children.binarized(
        names,
        kin,
        np.where((before_dot > 1) & is_factored, covering, -1),
        merged(children.written(~children.has_word, 1)),
        merged(binary),
        keep_three,
    )


def _number_runs(children: Ids, dots: Ids, lengths: Ids, first: Ids, ahead: int) -> Ids:
    """Number the dots by the run of children before them or, with `ahead`, after them. Equal runs share a number.

    A run's number comes from that of the run one shorter, which is the neighbouring dot's, or else from `first`.
    """
    radix, towards = int(children.max(initial=0)) + 1, 1 if ahead else -1
    numbers, taken = first.copy(), 0
    by_length = dots[np.argsort(lengths, kind="stable")]
    for same_length in np.split(by_length, np.cumsum(np.bincount(lengths))[1:-1]):
        distinct, which = np.unique(
            numbers[same_length + towards] * radix + children[same_length + ahead], return_inverse=True
        )
        numbers[same_length], taken = taken + which, taken + len(distinct)
    return numbers[dots]


def _dotted_rules(
    rules: Rules,
    rule_of: Ids,
    dots: Ids,
    is_prefix: NDArray[np.bool_],
    is_shared: NDArray[np.bool_],
    child_labels: Ids,
    names: list[str],
) -> list[str]:
    """The names of the intermediates, with `…` for what may differ among the rules that share one."""
    if not len(dots):
        return []
    children, rule = list(map(names.__getitem__, child_labels.tolist())), rule_of[dots]
    starts = rules.offsets[rule]
    dotted = []
    columns = (rules.parents[rule], starts, dots + 1, starts + rules.lengths[rule], is_prefix, is_shared)
    for parent, start, dot, end, prefix, shared in zip(*(column.tolist() for column in columns), strict=True):
        first, last = max(start, dot - MOST_SHOWN), min(end, dot + MOST_SHOWN)
        before, after = children[first:dot], children[dot:last]
        if first > start:
            before.insert(0, f"({first - start} more)")
        if last < end:
            after.append(f"({end - last} more)")
        if not shared:
            dotted.append(" ".join([names[parent], "->", *before, "•", *after]))
        elif prefix:
            dotted.append(" ".join(["… ->", *before, "• …"]))
        else:
            dotted.append(" ".join([names[parent], "-> … •", *after]))
    return dotted


def of_weight_one(*columns: Ids) -> RuleTable:
    """Make a table of rules of weight one from its columns."""
    return RuleTable(np.column_stack(columns), np.zeros(len(columns[0])))


def merged(*tables: RuleTable) -> RuleTable:
    """Join tables into one that is sorted. A row that is listed several times is kept once, with its first weight."""
    columns = np.concatenate([table.columns for table in tables])
    radix, width = int(columns.max(initial=0)) + 1, columns.shape[1]
    if radix**width < 1 << 62:
        order = np.unique(columns @ radix ** np.arange(width)[::-1], return_index=True)[1]
    else:
        order = np.unique(columns, axis=0, return_index=True)[1]
    return RuleTable(columns[order], np.concatenate([table.log_weights for table in tables])[order])
