"""Choosing the start symbol."""

import warnings
from collections.abc import Sequence
from itertools import compress

from attrs import evolve, frozen

from deductive.errors import DeductiveWarning, GrammarError
from deductive.grammar.parent_form import plain_ids
from deductive.grammar.rules import Rules
from deductive.treebank.labels import plain_name

ROOT_NAMES = ("START", "ROOT", "TOP")


@frozen
class StartLine:
    """A `%start` line, and its place as `file:line`."""

    symbol: str
    place: str


def choose_start(
    rules: Rules,
    *,
    parent_form: bool,
    requested: str | None,
    start_lines: Sequence[StartLine],
    parents_by_file: Sequence[tuple[str, Sequence[str]]],
    notation: str = "gr",
) -> str:
    """Return the start symbol: the one requested, else the one in a `%start` line, else a guess from the rules.

    The guess is one of `ROOT_NAMES` that no other symbol uses (except in NLTK's notation), or else goes by the first
    rule. `parents_by_file` has each file's name and its rules' parents in order. If the guess depends on the order of
    the files, there is a warning.
    """
    file_names = ", ".join(name for name, _ in parents_by_file)
    with_rules = set(compress(rules.nonterminals, rules.has_rules.tolist()))
    # In parent form, a symbol with annotated rules alone has none that serve at the root.
    allowed = with_rules if parent_form else set(rules.nonterminals)
    if requested is not None:
        return _checked(requested, allowed, f"{file_names}: the start symbol (--start)")
    if start_lines:
        declared = _agreed(start_lines)
        return _checked(declared.symbol, allowed, f"{declared.place}: the start symbol")

    if parent_form:
        with_rules = {name for name in with_rules if name == plain_name(name)}
        rules = evolve(rules, parents=plain_ids(rules)[rules.parents])
    if notation != "nltk":
        for name in ROOT_NAMES:
            if name in with_rules and set(_users(rules, name)) <= {name}:
                return name
    firsts = [next((name for name in parents if name in with_rules), None) for _, parents in parents_by_file]
    prefers_s = "S" in with_rules and notation == "gr"
    choices = [_by_first_rule(rules, first, prefers_s) for first in dict.fromkeys(firsts) if first is not None]
    if not choices:
        raise GrammarError(
            f"{file_names}: every parent has the form N^G, so no rule serves at the root; "
            "add rules for a plain start symbol, such as `1 ROOT S`"
        )
    if others := sorted(set(choices) - {choices[0]}):
        warnings.warn(
            f"the start symbol is {choices[0]}, but with the files in another order it would be "
            f"{' or '.join(others)}; settle it with --start or a %start line",
            DeductiveWarning,
            stacklevel=5,
        )
    return choices[0]


def _by_first_rule(rules: Rules, first_parent: str, prefers_s: bool) -> str:
    """Return the first rule's parent; but with `prefers_s`, `S` unless that parent is a root above `S`."""
    if not prefers_s:
        return first_parent
    if _users(rules, first_parent):
        return "S"
    reached = rules.reachable_from(rules.nonterminals.index(first_parent))
    return first_parent if reached[rules.nonterminals.index("S")] else "S"


def _users(rules: Rules, name: str) -> list[str]:
    """The parents of the rules that have this nonterminal as a child."""
    parents = rules.parents_of_children[rules.children == rules.nonterminals.index(name)]
    return [rules.nonterminals[parent] for parent in parents.tolist()]


def _agreed(start_lines: Sequence[StartLine]) -> StartLine:
    """Return the first `%start` line, after checking that all name the same symbol."""
    first = start_lines[0]
    for line in start_lines:
        if line.symbol != first.symbol:
            raise GrammarError(
                f"{line.place}: %start {line.symbol} conflicts with %start {first.symbol} at {first.place}; "
                "remove one, or choose with --start"
            )
    return first


def _checked(symbol: str, allowed: set[str], subject: str) -> str:
    """Return the symbol if it is allowed, and otherwise raise an error that suggests similar names."""
    if symbol in allowed:
        return symbol
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in sorted(allowed)}
    near = [by_folded[match] for match in get_close_matches(symbol.casefold(), by_folded, cutoff=0.5)]
    remedy = f"did you mean {' or '.join(near)}?" if near else f"name a parent, such as {min(allowed)}"
    raise GrammarError(f"{subject} {symbol!r} has no rules; {remedy}")
