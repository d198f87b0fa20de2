"""The grammar as CKY takes it: no rule has more than two children, and derivations map one to one."""

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from deductive.grammar.grammar import Grammar
from deductive.grammar.parent_form import annotate, plain_name
from deductive.grammar.rules import Floats, Ids, Rules

PHRASE, TOKEN, INTERMEDIATE = range(3)

# The most symbols shown on either side of a dot. With no limit, a rule's names are quadratic in its length.
_MOST_SHOWN = 24


@frozen(eq=False)
class RuleTable:
    """Distinct rules of one shape, a row each, sorted."""

    columns: Ids
    log_weights: Floats


@frozen(eq=False)
class Binarized:
    """Labels are numbered through the nonterminals, the tokens and the intermediates, in that order.

    No id or row hangs on the order of the grammar's lines.
    """

    names: list[str]
    tree_names: list[str]
    kinds: NDArray[np.int8]
    words: list[str]
    start: int
    lexical: RuleTable  # parent, word
    unary: RuleTable  # parent, child
    binary: RuleTable  # parent, left, right
    empty: RuleTable  # parent


def binarize(grammar: Grammar) -> Binarized:
    """Read long rules from the left, through intermediates that as many rules as possible share.

    An intermediate stands for a dot in a rule. It remembers the children before the dot while more rules share
    those than share the parent and the children after it; from then on it remembers the latter. The rule's
    weight is paid at that change. On a treebank grammar this makes a third as many intermediates as prefixes
    alone. A terminal with a sibling gets a token label, which derives it with weight one.
    """
    rules = annotate(grammar.rules, grammar.start) if grammar.parent_form else grammar.rules
    phrase_count = len(rules.nonterminals)
    offsets = rules.offsets

    has_label = np.arange(phrase_count + len(rules.terminals)) < phrase_count
    has_label[rules.children[np.repeat(rules.lengths > 1, rules.lengths)]] = True
    child_labels = (np.cumsum(has_label) - 1)[rules.children]
    token_words = np.flatnonzero(has_label[phrase_count:])
    token_labels = phrase_count + np.arange(len(token_words))
    names = [*rules.nonterminals, *(rules.terminals[word] for word in token_words.tolist())]

    # For each child of each rule: the label that covers the rule up to and with that child.
    rule_of = np.repeat(np.arange(len(rules.parents)), rules.lengths)
    before_dot = np.arange(len(rule_of)) - offsets[rule_of] + 1
    after_dot = rules.lengths[rule_of] - before_dot
    dots = np.flatnonzero((before_dot > 1) & (after_dot > 0))
    prefixes = _number_runs(child_labels, dots, before_dot[dots] - 1, child_labels, 0)
    suffixes = _number_runs(child_labels, dots, after_dot[dots], rules.parents[rule_of], 1)
    is_prefix = np.bincount(prefixes)[prefixes] > np.bincount(suffixes)[suffixes]
    _, examples, intermediates, uses = np.unique(
        np.where(is_prefix, prefixes, suffixes + len(dots)), return_index=True, return_inverse=True, return_counts=True
    )
    covering = np.where(after_dot == 0, rules.parents[rule_of], child_labels)
    covering[dots] = len(names) + intermediates
    names += _dotted_rules(rules, rule_of, dots[examples], is_prefix[examples], uses > 1, child_labels, names)

    unpaid = before_dot == 1
    unpaid[dots] = is_prefix
    steps = np.flatnonzero(before_dot > 1)
    binary = RuleTable(
        np.column_stack([covering[steps], covering[steps - 1], child_labels[steps]]),
        np.where(unpaid[steps - 1] & ~unpaid[steps], rules.log_weights[rule_of[steps]], 0),
    )

    single = np.flatnonzero(rules.lengths == 1)
    is_lexical = rules.children[offsets[single]] >= phrase_count
    lexical, unary = single[is_lexical], single[~is_lexical]
    empty = np.flatnonzero(rules.lengths == 0)

    def written(which: Ids, *children: Ids) -> RuleTable:
        return RuleTable(np.column_stack([rules.parents[which], *children]), rules.log_weights[which])

    tree_names = names.copy()
    if grammar.parent_form:
        tree_names[:phrase_count] = map(plain_name, rules.nonterminals)
    counts = [phrase_count, len(token_words), len(names) - phrase_count - len(token_words)]
    return Binarized(
        names=names,
        tree_names=tree_names,
        kinds=np.repeat(np.array([PHRASE, TOKEN, INTERMEDIATE], dtype=np.int8), counts),
        words=list(rules.terminals),
        start=rules.nonterminals.index(grammar.start),
        lexical=_merged(
            written(lexical, rules.children[offsets[lexical]] - phrase_count), _of_weight_one(token_labels, token_words)
        ),
        unary=_merged(written(unary, child_labels[offsets[unary]])),
        binary=_merged(binary),
        empty=_merged(written(empty)),
    )


def _number_runs(children: Ids, dots: Ids, lengths: Ids, first: Ids, ahead: int) -> Ids:
    """The same number for dots that have the same run of children before them or, with `ahead`, after them.

    A run's number comes from that of the run one shorter, which is the neighbouring dot's, or else from `first`.
    """
    radix, towards = int(children.max(initial=0)) + 1, 1 if ahead else -1
    numbers, taken = first.copy(), 0
    by_length = dots[np.argsort(lengths, kind="stable")]
    for own in np.split(by_length, np.cumsum(np.bincount(lengths))[1:-1]):
        distinct, which = np.unique(numbers[own + towards] * radix + children[own + ahead], return_inverse=True)
        numbers[own], taken = taken + which, taken + len(distinct)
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
        first, last = max(start, dot - _MOST_SHOWN), min(end, dot + _MOST_SHOWN)
        before = [f"({first - start} more)"] * (first > start) + children[first:dot]
        after = children[dot:last] + [f"({end - last} more)"] * (last < end)
        if not shared:
            dotted.append(" ".join([names[parent], "->", *before, "•", *after]))
        else:
            dotted.append(" ".join(["… ->", *before, "• …"] if prefix else [names[parent], "-> … •", *after]))
    return dotted


def _of_weight_one(*columns: Ids) -> RuleTable:
    return RuleTable(np.column_stack(columns), np.zeros(len(columns[0])))


def _merged(*tables: RuleTable) -> RuleTable:
    """Sorted, and with the pieces that several rules share listed once."""
    columns = np.concatenate([table.columns for table in tables])
    order = np.lexsort(columns.T[::-1])
    order = order[np.diff(columns[order], axis=0, prepend=-1).any(axis=1)]
    return RuleTable(columns[order], np.concatenate([table.log_weights for table in tables])[order])
