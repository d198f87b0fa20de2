"""The grammar as CKY takes it: no rule has more than two children, and derivations map one to one."""

from collections.abc import Iterator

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


@frozen(eq=False)
class _Prefixes:
    """The intermediates that stand for the first `length` children of longer rules."""

    length: int
    labels: Ids
    lefts: Ids
    rights: Ids
    rules: Ids  # every rule with more children than `length`
    prefix_of_rule: Ids  # for each of those, a position in `labels`


def binarize(grammar: Grammar) -> Binarized:
    """Factor long rules from the left, sharing prefixes among all rules.

    A -> B C D becomes [B C] -> B C with weight one, and A -> [B C] D with the rule's weight. A terminal with
    a sibling gets a token label, which derives it with weight one.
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

    # Each rule's left child, which grows to cover all its children but the last.
    branching = np.flatnonzero(rules.lengths > 1)
    lefts = np.zeros_like(rules.parents)
    lefts[branching] = child_labels[offsets[branching]]
    levels = list(_factor(rules, child_labels, lefts, len(names)))
    rights = child_labels[(offsets + rules.lengths - 1)[branching]]
    names += _dotted_rules(rules, levels, child_labels, names)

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
            written(lexical, rules.children[offsets[lexical]] - phrase_count),
            _of_weight_one(token_labels, token_words),
        ),
        unary=_merged(written(unary, child_labels[offsets[unary]])),
        binary=_merged(
            written(branching, lefts[branching], rights),
            *(_of_weight_one(level.labels, level.lefts, level.rights) for level in levels),
        ),
        empty=_merged(written(empty)),
    )


def _factor(rules: Rules, child_labels: Ids, lefts: Ids, label_count: int) -> Iterator[_Prefixes]:
    """Number the prefixes, shortest first, and move each rule's entry in `lefts` on to its longest."""
    offsets = rules.offsets
    next_label = label_count
    length = 2
    longer = np.flatnonzero(rules.lengths > length)
    while len(longer):
        pairs = lefts[longer] * label_count + child_labels[offsets[longer] + length - 1]
        distinct, prefix_of_rule = np.unique(pairs, return_inverse=True)
        labels = next_label + np.arange(len(distinct))
        yield _Prefixes(length, labels, *np.divmod(distinct, label_count), longer, prefix_of_rule)
        lefts[longer] = labels[prefix_of_rule]
        next_label += len(labels)
        length += 1
        longer = longer[rules.lengths[longer] > length]


def _dotted_rules(rules: Rules, levels: list[_Prefixes], child_labels: Ids, names: list[str]) -> list[str]:
    """The names of the intermediates, with `…` for what differs among the rules that share one."""
    if not levels:
        return []
    children = list(map(names.__getitem__, child_labels.tolist()))
    offsets = rules.offsets
    dotted = []
    for level in levels:
        example = np.empty_like(level.labels)
        example[level.prefix_of_rule] = level.rules
        parents = rules.parents[example]
        disagrees = rules.parents[level.rules] != parents[level.prefix_of_rule]
        parents[level.prefix_of_rule[disagrees]] = -1
        dots = offsets[example] + level.length
        remaining = np.where(np.bincount(level.prefix_of_rule) == 1, rules.lengths[example] - level.length, 0)
        shown = min(level.length, _MOST_SHOWN)
        hidden = f"({level.length - shown} more) " if shown < level.length else ""
        for parent, dot, rest in zip(parents.tolist(), dots.tolist(), remaining.tolist(), strict=True):
            if rest > _MOST_SHOWN:
                after = " ".join(children[dot : dot + _MOST_SHOWN]) + f" ({rest - _MOST_SHOWN} more)"
            else:
                after = " ".join(children[dot : dot + rest]) if rest else "…"
            before = " ".join(children[dot - shown : dot])
            dotted.append(f"{names[parent] if parent >= 0 else '…'} -> {hidden}{before} • {after}")
    return dotted


def _of_weight_one(*columns: Ids) -> RuleTable:
    return RuleTable(np.column_stack(columns), np.zeros(len(columns[0])))


def _merged(*tables: RuleTable) -> RuleTable:
    columns = np.concatenate([table.columns for table in tables])
    order = np.lexsort(columns.T[::-1])
    return RuleTable(columns[order], np.concatenate([table.log_weights for table in tables])[order])
