"""The checks that need only a grammar's rules: for useless symbols, duplicates, cycles and likely typos."""

import re
from collections.abc import Iterator, Sequence, Set

import numpy as np
from numpy.typing import NDArray

from deductive._util.graphs import components, is_cycle
from deductive._util.wording import some
from deductive.grammar import Grammar
from deductive.grammar.rules import Rules
from deductive.workbench.findings import Finding, LocatedGrammar, Place

_LIKE_A_LABEL = re.compile(r"[A-Z].*[A-Z_]|_\w")
# Syntax of other grammar notations, which a `.gr` file reads as a word, and what to tell the writer.
_FOREIGN_SYNTAX = {
    "'..+'|[“‘].+[”’]": "its quotation marks are part of it",
    r"\|": "a choice needs an arrow after the parent",
    "[εϵ]|<?eps(ilon)?>?": "an empty rule has no children",
}


def symbol_numbers(grammar: Grammar) -> list[int]:
    """For each symbol of `grammar.ordinary_rules`, the number that it has in `grammar.rules`.

    The two differ only for a grammar in parent form.
    """
    numbers = {name: k for k, name in enumerate(grammar.nonterminals)}
    words = range(len(numbers), len(numbers) + len(grammar.terminals))
    return [*map(numbers.__getitem__, grammar.ordinary_rules.nonterminals), *words]


def parents_among(rules: Rules, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each symbol, whether it is the parent of one of the rules that the mask `chosen` selects."""
    return np.bincount(rules.parents[chosen], minlength=len(rules.nonterminals) + len(rules.terminals)) > 0


def children_by_parent(rules: Rules, chosen: NDArray[np.bool_]) -> dict[int, dict[int, None]]:
    """Build the graph from each parent to its children, with only the edges that `chosen` selects.

    `chosen` is a mask over `rules.children`, so it has an element for each child of each rule. A parent's children are
    the keys of a dict, which serves as an ordered set.
    """
    graph: dict[int, dict[int, None]] = {}
    for parent, child in zip(rules.parents_of_children[chosen].tolist(), rules.children[chosen].tolist(), strict=True):
        graph.setdefault(parent, {})[child] = None
    return graph


def _nearest(name: str, others: Sequence[str]) -> str | None:
    """Find the name among `others` of which this one may be a misspelling, ignoring case."""
    from rapidfuzz import distance, process

    if len(name) < 2:
        most_edits = 0
    elif len(name) < 8:
        most_edits = 1
    else:
        most_edits = 2
    near = process.extractOne(
        name, others, scorer=distance.OSA.distance, processor=str.casefold, score_cutoff=most_edits
    )
    return near[0] if near else None


def unproductive_symbols(located: LocatedGrammar) -> Iterator[Finding]:
    """Find the nonterminals that derive no string, and say what each one lacks."""
    rules, numbers = located.grammar.ordinary_rules, symbol_numbers(located.grammar)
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
            suggestion = f"did you mean {near}? If not, " if near else ""
            cause = f"it has no rules; {suggestion}give it one, or stop using it"
        yield Finding(located.place_of(numbers[symbol]), "barren", f"{names[symbol]} derives nothing: {cause}", True)


def unreachable_symbols(located: LocatedGrammar) -> Iterator[Finding]:
    """Find the nonterminals that have rules, but occur in no derivation from the start symbol."""
    grammar, rules = located.grammar, located.grammar.ordinary_rules
    reached = np.array(symbol_numbers(grammar))[rules.reachable_from(rules.nonterminals.index(grammar.start))]
    for symbol in np.setdiff1d(grammar.rules.parents, reached).tolist():
        message = f"{grammar.nonterminals[symbol]} cannot be reached from {grammar.start}; use it, or remove its rules"
        yield Finding(located.place_of(symbol), "unreachable", message)


def duplicates(located: LocatedGrammar) -> Iterator[Finding]:
    """Find the rules that are listed more than once."""
    for rule, (first, *others) in enumerate(located.places):
        for place in others:
            where = "twice in this line" if place == first else f"at {first} too"
            yield Finding(place, "duplicate", f"{located.rule_text(rule)} is {where}; the weights add up, so keep one")


def cycles(located: LocatedGrammar) -> Iterator[Finding]:
    """Find the nonterminals that derive themselves, through unary rules or rules whose other children can be empty."""
    rules, numbers = located.grammar.ordinary_rules, symbol_numbers(located.grammar)
    # These arrays have an element for each child of each rule. `owners` gives its rule, and `is_alone` says that all
    # its siblings can be empty, so that it can span all of its parent's words.
    owners = rules.owners
    needs_word = ~parents_among(rules, rules.nullable)[rules.children]
    is_alone = (np.bincount(owners, needs_word, len(rules.parents))[owners] == needs_word) & rules.productive[owners]
    below = children_by_parent(rules, is_alone & (rules.children < len(rules.nonterminals)))
    for members in components(below):
        if is_cycle(members, below):
            rule = owners[is_alone & np.isin(rules.children, members) & np.isin(rules.parents_of_children, members)][0]
            place = located.place_of(numbers[members[0]]) if located.grammar.parent_form else located.places[rule][0]
            names = some(sorted(rules.nonterminals[k] for k in members), " and ")
            yield Finding(
                place,
                "cycle",
                f"a cycle through {names} adds no word, so sentences have endless parses; "
                "drop one of its rules, or quote a child that is meant as a word",
            )


def likely_typos(located: LocatedGrammar, allowed: Set[str]) -> Iterator[Finding]:
    """Find the unquoted words that stand where a nonterminal might, and are spelled like one."""
    grammar, rules = located.grammar, located.grammar.rules
    nonterminal_count = len(rules.nonterminals)
    # A rule is phrasal if it has a nonterminal child. Any child of a parent with such a rule may be meant as a label.
    is_phrasal = np.bincount(rules.owners, rules.children < nonterminal_count, len(rules.parents)) > 0
    may_be_label = (
        np.bincount(rules.children, parents_among(rules, is_phrasal)[rules.parents_of_children], nonterminal_count) > 0
    )
    # In a grammar whose terminals are tags, most terminals look like nonterminals, so looks alone mean nothing.
    has_words = 2 * sum(word == word.lower() for word in rules.terminals) > len(rules.terminals)
    folded_names = {name.casefold() for name in rules.nonterminals}
    for symbol, rule in located.first_uses.items():
        if (
            symbol < nonterminal_count
            or (word := rules.terminals[symbol - nonterminal_count]) in allowed
            or word not in located.unquoted
        ):
            continue
        parent, looks_like_label = rules.nonterminals[rules.parents[rule]], bool(_LIKE_A_LABEL.match(word))
        if not (
            may_be_label[symbol] or ((looks_like_label or word.casefold() in folded_names) and rules.lengths[rule] > 1)
        ):
            continue
        # A search of all the names is slow, so skip a plain lower-case word unless it equals a name but for case.
        if not (looks_like_label or word != word.lower() or word.casefold() in folded_names):
            continue
        near = _nearest(word, grammar.nonterminals)
        differs_only_in_case = (
            near is not None and near.casefold() == word.casefold() and (near != parent or rules.lengths[rule] > 1)
        )
        if differs_only_in_case or (near and word != word.lower()) or (looks_like_label and has_words):
            remedy = f"did you mean {near}?" if near else "give it rules."
            message = f"{word} looks like a nonterminal, but has no rules: {remedy} If it is a word, quote it"
            yield Finding(located.places[rule][0], "typo", message)


def misread_notation(located: LocatedGrammar, allowed: Set[str]) -> Iterator[Finding]:
    """Find the words that were probably meant as syntax, such as `|` or `ε`, and those that contain a space."""
    nonterminal_count = len(located.grammar.nonterminals)
    for symbol, rule in located.first_uses.items():
        if symbol < nonterminal_count or (word := located.grammar.terminals[symbol - nonterminal_count]) in allowed:
            continue
        if any(map(str.isspace, word)):
            yield Finding(located.places[rule][0], "typo", f"{word!r} is one word with a space in it; make it two")
        if word not in located.unquoted:
            continue
        for pattern, remedy in _FOREIGN_SYNTAX.items():
            if re.fullmatch(pattern, word):
                message = f"{word} is a word here; {remedy}. If it is meant as one, put it in double quotes"
                yield Finding(located.places[rule][0], "typo", message)


def unnormalized_nltk_weights(located: LocatedGrammar) -> Iterator[Finding]:
    """Find the nonterminals in NLTK-style files whose probabilities do not sum to 1.

    NLTK would refuse such a file, while this package normalises it, which can hide a mistake.
    """
    for listing in located.listings:
        if listing.notation != "nltk":
            continue
        rules: dict[str, list[int]] = {}
        for rule, parent in enumerate(listing.parents):
            rules.setdefault(parent, []).append(rule)
        for parent, indexes in rules.items():
            weights = [listing.weights[rule] for rule in indexes]
            if 0 < min(weights) < 1 and abs(sum(weights) - 1) > 0.01:
                message = f"the weights of {parent} add up to {sum(weights):g} in this file; make that 1"
                yield Finding(Place(listing.name, listing.line_numbers[indexes[0]]), "sum", message)
