"""The grammar as Earley's algorithm takes it: states, and the steps of the dot between them."""

import numpy as np
from attrs import frozen

from deductive.grammar.binarize import MOST_SHOWN, Binarized, Children, RuleTable, merged, of_weight_one
from deductive.grammar.grammar import Grammar
from deductive.grammar.rules import Ids


@frozen(eq=False)
class Dotted:
    """The labels of `rules` end with each nonterminal's initial state, its final one, and the states between.

    Attributes:
        rules: the same steps as a binary grammar, for estimates.
        steps: parent, state, child and next state.
    """

    rules: Binarized
    initial: Ids
    final: Ids
    steps: RuleTable

    def tables(self, weighs_predictions: bool) -> dict[str, RuleTable]:
        """A child that derives no word is never predicted: there could be no end to such predictions."""
        parents, _, children, _ = self.steps.columns.T
        has_word = np.bincount(self.rules.lexical.columns[:, 0], minlength=len(self.rules.names)) > 0
        while (more := has_word[children] & ~has_word[parents]).any():
            has_word[parents[more]] = True
        chosen = has_word[children]
        expected, which = np.unique(self.steps.columns[chosen, :3], axis=0, return_inverse=True)
        sums = np.full(len(expected), -np.inf if weighs_predictions else 0.0)
        if weighs_predictions:
            np.logaddexp.at(sums, which.ravel(), self.steps.log_weights[chosen])
        used = np.unique(parents)
        return {
            "initial": of_weight_one(used, self.initial[used]),
            "final": of_weight_one(used, self.final[used]),
            "step": self.steps,
            "expects": RuleTable(expected, sums),
        }


def dot(grammar: Grammar) -> Dotted:
    """A rule of one word stays as it is, as does an empty one."""
    own = Children(grammar)
    rules, names, phrases = own.rules, own.names, np.arange(len(own.rules.nonterminals))
    parents, initial, final = rules.parents[own.rule_of], len(names) + phrases, len(names) + len(phrases) + phrases
    dots = np.flatnonzero(own.after_dot > 0)
    _, examples, states = np.unique(own.suffixes(dots), return_index=True, return_inverse=True)
    after = final[parents]
    after[dots] = len(names) + 2 * len(phrases) + states
    is_first = own.before_dot == 1
    before = np.where(is_first, initial[parents], np.roll(after, 1))
    weights = np.where(is_first, rules.log_weights[own.rule_of], 0)
    moves = (own.after_dot > 0) | ~is_first | (rules.children < len(phrases))
    steps = merged(RuleTable(np.column_stack([parents, before, own.labels, after])[moves], weights[moves]))

    state_names = [f"{name} -> {shown}" for shown in ("• …", "… •") for name in rules.nonterminals]
    children = list(map(names.__getitem__, own.labels.tolist()))
    for place, parent, count in zip(
        *(a[dots[examples]].tolist() for a in (np.arange(len(parents)), parents, own.after_dot)), strict=True
    ):
        more = [f"({count - MOST_SHOWN} more)"] * (count > MOST_SHOWN)
        state_names.append(
            " ".join([names[parent], "-> … •", *children[place + 1 : place + 1 + min(count, MOST_SHOWN)], *more])
        )
    kin = [
        *(np.column_stack([phrases, np.full(len(phrases), mark), 0 * phrases]) for mark in (-1, -2)),
        np.column_stack([parents[dots[examples]], own.labels[dots[examples] + 1], own.after_dot[dots[examples]]]),
    ]
    begins, used = steps.columns[:, 1] < len(names) + len(phrases), np.unique(steps.columns[:, 0])
    unary = merged(
        RuleTable(steps.columns[begins][:, [3, 2]], steps.log_weights[begins]), of_weight_one(used, final[used])
    )
    binary = merged(RuleTable(steps.columns[~begins][:, [3, 1, 2]], steps.log_weights[~begins]))
    return Dotted(own.binarized(state_names, np.concatenate(kin), after, unary, binary), initial, final, steps)
