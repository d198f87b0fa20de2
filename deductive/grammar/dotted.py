"""The grammar as Earley's algorithm takes it: states, and the steps of the dot between them."""

import numpy as np
from attrs import frozen

from deductive.grammar.binarize import MOST_SHOWN, Binarized, Children, RuleTable, merged, of_weight_one
from deductive.grammar.grammar import Grammar
from deductive.grammar.rules import Ids


@frozen(eq=False)
class Dotted:
    """A grammar as dotted rules. A state is a parent and the children that remain after the dot.

    Attributes:
        rules: the same steps as a binary grammar, for estimates. Its labels end with each nonterminal's initial state,
            then each one's final state, and then the states between.
        initial, final: for each nonterminal, the labels of those two states.
        steps: rows of a parent, a state, a child and the next state. A rule's weight is on its first step.
    """

    rules: Binarized
    initial: Ids
    final: Ids
    steps: RuleTable

    def tables(self, weighs_predictions: bool) -> dict[str, RuleTable]:
        """Return the inputs of the Earley system, by name.

        A child that derives no word is never predicted: there could be no end to such predictions. With
        `weighs_predictions`, a prediction carries the total weight of its steps, as prefix probabilities need.
        """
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
    """Convert a grammar to dotted rules. A rule of one word stays as it is, as does an empty one."""
    children = Children(grammar)
    rules, names, phrases = children.rules, children.names, np.arange(len(children.rules.nonterminals))
    parents, initial, final = rules.parents[children.rule_of], len(names) + phrases, len(names) + len(phrases) + phrases
    dots = np.flatnonzero(children.after_dot > 0)
    _, examples, states = np.unique(children.suffixes(dots), return_index=True, return_inverse=True)
    after = final[parents]
    after[dots] = len(names) + 2 * len(phrases) + states
    is_first = children.before_dot == 1
    before = np.where(is_first, initial[parents], np.roll(after, 1))
    weights = np.where(is_first, rules.log_weights[children.rule_of], 0)
    moves = (children.after_dot > 0) | ~is_first | (rules.children < len(phrases))
    steps = merged(RuleTable(np.column_stack([parents, before, children.labels, after])[moves], weights[moves]))

    state_names = [f"{name} -> {shown}" for shown in ("• …", "… •") for name in rules.nonterminals]
    child_names = [names[label] for label in children.labels.tolist()]
    example_dots = dots[examples]
    for place, parent, count in zip(
        example_dots.tolist(), parents[example_dots].tolist(), children.after_dot[example_dots].tolist(), strict=True
    ):
        remaining = child_names[place + 1 : place + 1 + min(count, MOST_SHOWN)]
        if count > MOST_SHOWN:
            remaining.append(f"({count - MOST_SHOWN} more)")
        state_names.append(" ".join([names[parent], "-> … •", *remaining]))
    # Initial and final states have no child beside the dot, and are marked -1 and -2 in its place.
    kin = [
        *(np.column_stack([phrases, np.full(len(phrases), mark), 0 * phrases]) for mark in (-1, -2)),
        np.column_stack([parents[example_dots], children.labels[example_dots + 1], children.after_dot[example_dots]]),
    ]
    begins, used = steps.columns[:, 1] < len(names) + len(phrases), np.unique(steps.columns[:, 0])
    unary = merged(
        RuleTable(steps.columns[begins][:, [3, 2]], steps.log_weights[begins]), of_weight_one(used, final[used])
    )
    binary = merged(RuleTable(steps.columns[~begins][:, [3, 1, 2]], steps.log_weights[~begins]))
    return Dotted(children.binarized(state_names, np.concatenate(kin), after, unary, binary), initial, final, steps)
