"""Checks on rules that end in their weight: a file that could be read in two ways is refused, never guessed at."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from deductive.errors import GrammarError
from deductive.grammar.formats.listing import ANY_ARROW, is_number
from deductive.grammar.formats.weight_last_syntax import JOINED_ARROW, SPACE, WEIGHT_NAME, WrittenRule
from deductive.grammar.spelling import is_quoted


def refuse_ambiguous(
    name: str, rules: Sequence[WrittenRule], weights: Sequence[float], layout: str, *, weights_are_optional: bool
) -> None:
    """Raise `GrammarError` if these rules may not be what the file's author meant.

    Args:
        name: what messages call the file.
        rules: its rules.
        weights: the value of each rule's weight.
        layout: how the file sets its weights off.
        weights_are_optional: whether it could be in a notation without weights, whose numbers mean something else.
    """
    if weights_are_optional:
        _refuse_joined_weights(name, rules)
        if layout == "#":
            _refuse_possible_comments(name, rules, weights)
        else:
            _refuse_possible_words(name, rules)
    _refuse_label_of_weight(name, rules)
    _refuse_stray_numbers_and_arrows(name, rules, layout)


def _refuse_joined_weights(name: str, rules: Sequence[WrittenRule]) -> None:
    """Refuse a weight that is written against the last child, as in `VP;0.5`: it may be part of the symbol."""
    for rule in rules:
        if rule.is_joined:
            raise GrammarError(
                f"{name}:{rule.line}: {rule.weight} could be a weight or part of the symbol before it; "
                "put a space after the last child, or give the rule a weight as the others have"
            )


def _refuse_possible_words(name: str, rules: Sequence[WrittenRule]) -> None:
    """Whole numbers are taken for counts only if one follows nothing but nonterminals, as in `S --> NP VP 3`."""
    parents = {rule.parent for rule in rules}
    if all(rule.weight.isdecimal() and not parents.issuperset(rule.children) for rule in rules):
        raise GrammarError(
            f"{name}:{rules[0].line}: the number at the end of each rule could be its weight or a symbol; "
            f'write a weight as {rules[0].weight}.0, and a word as "{rules[0].weight}"'
        )


def _refuse_possible_comments(name: str, rules: Sequence[WrittenRule], weights: Sequence[float]) -> None:
    """Refuse numbers after `#` unless each parent's sum to one: they may be comments."""
    totals = defaultdict[str, float](float)
    for rule, weight in zip(rules, weights, strict=True):
        totals[rule.parent] += weight
    for rule in rules:
        if not math.isclose(totals[rule.parent], 1, abs_tol=0.02):
            raise GrammarError(
                f"{name}:{rule.line}: the numbers after # could be weights or comments, and those of {rule.parent} "
                "do not sum to one; remove each # if they are weights, or else the comments"
            )


def _refuse_label_of_weight(name: str, rules: Sequence[WrittenRule]) -> None:
    """A word that ends every rule, as in `N -> dogs p = 0.3` or `N -> dogs ~ 0.3`, belongs to the weight."""
    parents = {rule.parent for rule in rules}
    last, *others = {rule.children[-1] if rule.children else "" for rule in rules}
    if others or not last or last in parents or is_quoted(last) or all(len(rule.children) == 1 for rule in rules):
        return
    # In capitals, it may be a tag whose words are in another file.
    if re.fullmatch(rf"{WEIGHT_NAME}[=:]?", last) or (len(parents) > 1 and not last.isupper()):
        raise GrammarError(
            f"{name}:{rules[0].line}: every rule has {last} before its weight; "
            f'remove it, or if it is a word, quote it: "{last}"'
        )


def _refuse_stray_numbers_and_arrows(name: str, rules: Sequence[WrittenRule], layout: str) -> None:
    """Among several children, these are signs of a second weight or of a second rule on the line."""
    parents = {rule.parent for rule in rules}
    for rule in rules:
        if len(rule.children) < 2:
            continue
        for child in rule.children:
            if child in parents:
                continue
            arrow, number = JOINED_ARROW.match(child), child.strip("[]()<>{};,")
            if re.fullmatch(ANY_ARROW, child) or (arrow and arrow[1] in parents):
                raise GrammarError(
                    f"{name}:{rule.line}: this line has a second arrow; give each rule a line of its own, "
                    f'or if it is a word, quote it: "{child}"'
                )
            may_be_count = child == rule.children[-1] and (layout == SPACE or child != number)
            if is_number(number) and (may_be_count or not number.isdecimal()):
                raise GrammarError(
                    f"{name}:{rule.line}: this rule has two numbers that could be weights; give each rule one weight "
                    f'and a line of its own, or if {child} is a word, quote it: "{child}"'
                )
