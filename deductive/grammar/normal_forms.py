"""Binarization and Chomsky normal form, as transforms of a grammar that keep each sentence's probability."""

import math
from collections.abc import Iterable, Mapping
from itertools import chain, count

from attrs import evolve

from deductive.errors import GrammarError
from deductive.grammar.grammar import Grammar
from deductive.grammar.production import Production, Terminal
from deductive.grammar.rules import number_productions
from deductive.semirings import INSIDE
from deductive.semirings.equations import closure, solve

Symbol = str | Terminal
# The log weight of each rule, by its parent and then its children.
Table = dict[str, dict[tuple[Symbol, ...], float]]
# A longer name for the rest of a rule is cut, or a rule's names would be quadratic in its length.
LONGEST_NAME = 200


class _Names:
    """A source of names for new nonterminals, distinct from the grammar's symbols and from each other."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken, self._numbers = set(taken), count(2)

    def new(self, *wishes: str) -> str:
        """Take the first of these names that is free, or else the last with a number added."""
        others = (f"{wishes[-1]}_{number}" for number in self._numbers)
        self._taken.add(name := next(candidate for candidate in chain(wishes, others) if candidate not in self._taken))
        return name


def binarized(grammar: Grammar) -> Grammar:
    """Return an equivalent grammar with at most two children in a rule.

    `S -> NP VP PP` becomes `S -> NP VP_PP` and `VP_PP -> VP PP`. `debinarize` undoes that in its trees.
    """
    names, tails = _Names((*grammar.nonterminals, *grammar.terminals)), dict[tuple[Symbol, Symbol], str]()
    productions = []
    for production in grammar.ordinary_productions:
        children, added = list(production.children), []
        while len(children) > 2:
            last, first = children.pop(), children.pop()
            if (first, last) not in tails:
                parts = [child if isinstance(child, str) else child.word for child in (first, last)]
                spelled = ["_".join(parts), "__".join(parts)] if sum(map(len, parts)) < LONGEST_NAME else []
                tails[first, last] = names.new(*spelled, f"@{'_'.join(parts).replace('@', '')[: LONGEST_NAME // 4]}")
                added.append(Production(tails[first, last], (first, last)))
            children.append(tails[first, last])
        productions += [evolve(production, children=children), *reversed(added)]
    return Grammar.of(productions, grammar.start, normalize=False)


def chomsky_normal_form(grammar: Grammar) -> Grammar:
    """Return an equivalent grammar in which each rule has two nonterminals or one word.

    The start symbol may also have an empty rule, and is then no rule's child. Weights that were normalized stay so: the
    probability of derivations that never yield a sentence goes to a symbol without rules.

    Raises:
        GrammarError: if the grammar derives no sentence.
    """
    short, start = binarized(grammar), grammar.start
    names, is_normalized = _Names((*short.nonterminals, *short.terminals)), short.rules.is_normalized
    table: Table = {name: {} for name in short.nonterminals}
    for production, log_weight in zip(short.productions, short.rules.log_weights.tolist(), strict=True):
        table[production.parent][production.children] = log_weight
    nulls = _null_weights(table, [*map(bool, short.rules.nullable)], short.productions)
    # What is left of a symbol that may be empty is scaled up, so that its rules sum to one again.
    shares: dict[str, float] = {}
    if is_normalized:
        shares = {name: math.log(-math.expm1(null)) if null < -1e-12 else -math.inf for name, null in nulls.items()}
    table = _without_unary_rules(_without_empty_rules(table, nulls, shares), is_normalized, names.new("Nothing"))
    if start in nulls:
        inner = names.new(f"{start}_1")
        table = {
            inner if parent == start else parent: {
                tuple(inner if c == start else c for c in k): w for k, w in row.items()
            }
            for parent, row in table.items()
        }
        start_rules = {children: weight + shares.get(start, 0) for children, weight in table[inner].items()}
        table = {start: {(): nulls[start], **start_rules}, **table}
    return Grammar.of(_with_tags(table, start, names), start, normalize=False)


def _add(row: dict[tuple[Symbol, ...], float], children: tuple[Symbol, ...], log_weight: float) -> None:
    if log_weight > -math.inf:
        row[children] = INSIDE.plus(row.get(children, -math.inf), log_weight)


def _null_weights(table: Table, is_nullable: list[bool], productions: Iterable[Production]) -> dict[str, float]:
    """Return the log of the total weight with which each nullable nonterminal derives the empty string."""
    equations: dict[object, list[tuple[object, ...]]] = {}
    known: dict[object, float] = {}
    for number, (rule, chosen) in enumerate(zip(productions, is_nullable, strict=True)):
        if chosen:
            known[number] = table[rule.parent][rule.children]
            equations.setdefault(rule.parent, []).append((number, *rule.children))
    values = solve(equations, known, INSIDE)
    return {str(name): values[name] for name in equations}


def _without_empty_rules(table: Table, nulls: Mapping[str, float], shares: Mapping[str, float]) -> Table:
    """Drop the empty rules, and add a unary rule for each binary one with a child that may be empty.

    `shares` has the log probability that a symbol is not empty, by which its rules are renormalized.
    """
    result: Table = {parent: {} for parent in table}
    for parent, row in table.items():
        if shares.get(parent, 0) == -math.inf:
            continue  # It is always empty.
        for children, weight in row.items():
            variants = [(children, 0.0)] if children else []
            if len(children) == 2:
                variants += [
                    ((children[1 - k],), nulls[c]) for k, c in enumerate(children) if isinstance(c, str) and c in nulls
                ]
            for kept, null in variants:
                scale = sum(shares.get(child, 0) for child in kept if isinstance(child, str)) - shares.get(parent, 0)
                _add(result[parent], kept, weight + null + scale)
    return result


def _without_unary_rules(table: Table, keeps_loss: bool, nothing: str) -> Table:
    """Fold each chain of unary rules into the rules at its lower end, and drop the unproductive rules.

    With `keeps_loss`, the weight of the latter goes to a rule over `nothing`, so that each parent's total stays.
    """
    flat = [Production(parent, children) for parent, row in table.items() for children in row]
    rules = number_productions(flat, ())
    productive = {rules.nonterminals[k] for k in rules.parents[rules.productive].tolist()}
    result: Table = {parent: {} for parent in table}
    chains: dict[str, dict[str, float]] = {}
    for parent in (parent for parent in table if parent in productive):
        for children, weight in table[parent].items():
            if any(isinstance(child, str) and child not in productive for child in children):
                _add(result[parent], (nothing, nothing), weight if keeps_loss else -math.inf)
            elif len(children) == 1 and isinstance(children[0], str):
                chains.setdefault(parent, {})[children[0]] = weight
            else:
                _add(result[parent], children, weight)
    for target, source, weight in closure(chains, INSIDE):
        taken = [*result[source].items()]
        if target == source:
            result[target] = {}
        for children, rule_weight in taken:
            _add(result[target], children, weight + rule_weight)
    return result


def _with_tags(table: Table, start: str, names: _Names) -> list[Production]:
    """The rules that can be reached, with a tag for each word that has a sibling."""
    tags, productions, reached = dict[Terminal, str](), [], {start}
    pending = [start]
    for parent in pending:
        for children, weight in table.get(parent, {}).items():
            for child in children:
                if isinstance(child, str) and child not in reached:
                    reached.add(child)
                    pending.append(child)
                elif isinstance(child, Terminal) and len(children) > 1 and child not in tags:
                    tags[child] = names.new(f"_{child.word}")
            tagged = [c if isinstance(c, str) or len(children) == 1 else tags[c] for c in children]
            productions.append(Production(parent, tagged, max(math.exp(weight), math.ulp(0))))
    if not productions:
        raise GrammarError(f"{start} derives no sentence, so there is no rule to write; `deductive check` says why")
    return productions + [Production(tag, (word,)) for word, tag in tags.items()]
