"""The findings that follow from the shapes of the rules: useless symbols, repeats, cycles and likely typos."""

import re
from collections.abc import Iterator, Sequence, Set

import numpy as np
from numpy.typing import NDArray

from deductive._util.graphs import components
from deductive._util.wording import some
from deductive.grammar import Grammar
from deductive.grammar.rules import Rules
from deductive.workbench.findings import Finding, Located, Place

_LIKE_A_LABEL = re.compile(r"[A-Z].*[A-Z_]|_\w")
_HABITS = {
    "'..+'|[“‘].+[”’]": "its quotation marks are part of it",
    r"\|": "a choice needs an arrow after the parent",
    "[εϵ]|<?eps(ilon)?>?": "an empty rule has no children",
}


def numbers_in(grammar: Grammar) -> list[int]:
    """For each symbol of its `ordinary_rules`, the number that it has in its `rules`."""
    numbers = {name: k for k, name in enumerate(grammar.nonterminals)}
    words = range(len(numbers), len(numbers) + len(grammar.terminals))
    return [*map(numbers.__getitem__, grammar.ordinary_rules.nonterminals), *words]


def parents_among(rules: Rules, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each symbol, whether it is the parent of a chosen rule."""
    return np.bincount(rules.parents[chosen], minlength=len(rules.nonterminals) + len(rules.terminals)) > 0


def children_by_parent(rules: Rules, chosen: NDArray[np.bool_]) -> dict[int, dict[int, None]]:
    """`chosen` has a place for each child of each rule."""
    found: dict[int, dict[int, None]] = {}
    for parent, child in zip(rules.parents_of_children[chosen].tolist(), rules.children[chosen].tolist(), strict=True):
        found.setdefault(parent, {})[child] = None
    return found


def _nearest(name: str, others: Sequence[str]) -> str | None:
    from rapidfuzz import distance, process

    most = 0 if len(name) < 2 else 1 if len(name) < 8 else 2
    near = process.extractOne(name, others, scorer=distance.OSA.distance, processor=str.casefold, score_cutoff=most)
    return near[0] if near else None


def barren_symbols(located: Located) -> Iterator[Finding]:
    rules, numbers = located.grammar.ordinary_rules, numbers_in(located.grammar)
    names, derives = rules.nonterminals, parents_among(rules, rules.productive)
    needs = children_by_parent(rules, (rules.children < len(names)) & ~derives[rules.children])
    with_rules = [names[k] for k in np.flatnonzero(rules.has_rules).tolist()]
    is_used = np.isin(np.arange(len(names)), [*rules.children, names.index(located.grammar.start)]) | rules.has_rules
    for symbol in np.flatnonzero(~derives[: len(names)] & is_used).tolist():
        if symbol in needs:
            blamed = some([names[child] for child in needs[symbol]])
            cause = f"each of its rules needs {blamed}; add a rule that does without"
        else:
            near = _nearest(names[symbol], with_rules)
            cause = f"it has no rules; {f'did you mean {near}? If not, ' * bool(near)}give it one, or stop using it"
        yield Finding(located.place_of(numbers[symbol]), "barren", f"{names[symbol]} derives nothing: {cause}", True)


def unreachable_symbols(located: Located) -> Iterator[Finding]:
    grammar, rules = located.grammar, located.grammar.ordinary_rules
    reached = np.array(numbers_in(grammar))[rules.reachable_from(rules.nonterminals.index(grammar.start))]
    for symbol in np.setdiff1d(grammar.rules.parents, reached).tolist():
        message = f"{grammar.nonterminals[symbol]} cannot be reached from {grammar.start}; use it, or remove its rules"
        yield Finding(located.place_of(symbol), "unreachable", message)


def duplicates(located: Located) -> Iterator[Finding]:
    for rule, (first, *others) in enumerate(located.places):
        for place in others:
            where = "twice in this line" if place == first else f"at {first} too"
            yield Finding(place, "duplicate", f"{located.rule_text(rule)} is {where}; the weights add up, so keep one")


def cycles(located: Located) -> Iterator[Finding]:
    """Through rules of one child, or whose other children can be empty."""
    rules, numbers = located.grammar.ordinary_rules, numbers_in(located.grammar)
    is_solid, owners = ~parents_among(rules, rules.nullable)[rules.children], rules.owners
    is_alone = (np.bincount(owners, is_solid, len(rules.parents))[owners] == is_solid) & rules.productive[owners]
    below = children_by_parent(rules, is_alone & (rules.children < len(rules.nonterminals)))
    for members in components(below):
        if len(members) > 1 or members[0] in below[members[0]]:
            rule = owners[is_alone & np.isin(rules.children, members) & np.isin(rules.parents_of_children, members)][0]
            place = located.place_of(numbers[members[0]]) if located.grammar.parent_form else located.places[rule][0]
            names = some(sorted(rules.nonterminals[k] for k in members), " and ")
            yield Finding(
                place,
                "cycle",
                f"a cycle through {names} adds no word, so sentences have endless parses; "
                "drop one of its rules, or quote a child that is meant as a word",
            )


def likely_typos(located: Located, allowed: Set[str]) -> Iterator[Finding]:
    """Words without quotes that stand where a nonterminal might, and are spelled like one."""
    grammar, rules = located.grammar, located.grammar.rules
    count = len(rules.nonterminals)
    is_phrasal = np.bincount(rules.owners, rules.children < count, len(rules.parents)) > 0
    may_be_label = np.bincount(rules.children, parents_among(rules, is_phrasal)[rules.parents_of_children], count) > 0
    # Where tags are the terminals, most of them look like nonterminals.
    has_words = 2 * sum(word == word.lower() for word in rules.terminals) > len(rules.terminals)
    folded = {name.casefold() for name in rules.nonterminals}
    for symbol, rule in located.first_uses.items():
        if symbol < count or (word := rules.terminals[symbol - count]) in allowed or word not in located.unquoted:
            continue
        parent, is_odd = rules.nonterminals[rules.parents[rule]], bool(_LIKE_A_LABEL.match(word))
        if not (may_be_label[symbol] or ((is_odd or word.casefold() in folded) and rules.lengths[rule] > 1)):
            continue
        # A search of all the names is slow, and a plain word in lower case is only reported if it is one of them.
        if not (is_odd or word != word.lower() or word.casefold() in folded):
            continue
        near = _nearest(word, grammar.nonterminals)
        is_same = (
            near is not None and near.casefold() == word.casefold() and (near != parent or rules.lengths[rule] > 1)
        )
        if is_same or (near and word != word.lower()) or (is_odd and has_words):
            remedy = f"did you mean {near}?" if near else "give it rules."
            message = f"{word} looks like a nonterminal, but has no rules: {remedy} If it is a word, quote it"
            yield Finding(located.places[rule][0], "typo", message)


def other_notations(located: Located, allowed: Set[str]) -> Iterator[Finding]:
    """Words that were probably meant as something else."""
    count = len(located.grammar.nonterminals)
    for symbol, rule in located.first_uses.items():
        if symbol < count or (word := located.grammar.terminals[symbol - count]) in allowed:
            continue
        if any(map(str.isspace, word)):
            yield Finding(located.places[rule][0], "typo", f"{word!r} is one word with a space in it; make it two")
        for form, remedy in _HABITS.items() if word in located.unquoted else ():
            if re.fullmatch(form, word):
                message = f"{word} is a word here; {remedy}. If it is meant as one, put it in double quotes"
                yield Finding(located.places[rule][0], "typo", message)


def odd_sums(located: Located) -> Iterator[Finding]:
    """NLTK refuses these, where reading them here only normalises them."""
    for listing in (own for own in located.listings if own.notation == "nltk"):
        rules: dict[str, list[int]] = {}
        for rule, parent in enumerate(listing.parents):
            rules.setdefault(parent, []).append(rule)
        for parent, own in rules.items():
            weights = [listing.weights[rule] for rule in own]
            if 0 < min(weights) < 1 and abs(sum(weights) - 1) > 0.01:
                message = f"the weights of {parent} add up to {sum(weights):g} in this file; make that 1"
                yield Finding(Place(listing.name, listing.line_numbers[own[0]]), "sum", message)
