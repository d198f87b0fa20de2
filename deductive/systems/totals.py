"""The total weight of all that each symbol derives, and the grammar conditioned on its derivations ending."""

import numpy as np
from attrs import evolve

from deductive.engine.solver import Solver
from deductive.errors import DivergenceError, GrammarError
from deductive.grammar import Grammar
from deductive.grammar.parent_form import annotate
from deductive.logic import Item, Symbol, System, variables
from deductive.systems.feeds import Feed
from deductive.systems.shared import Word

A, B, C, w = variables("A B C w")

totals = System("totals")
total = totals.item("total", label=Symbol)
total[A] += totals.input("empty", Symbol)[A]
total[A] += totals.input("lexical", Symbol, Word)[A, w]
total[A] += totals.input("unary", Symbol, Symbol)[A, B] * total[B]
total[A] += totals.input("binary", Symbol, Symbol, Symbol)[A, B, C] * total[B] * total[C]
totals.goal += totals.input("start", Symbol)[A] * total[A]


def conditioned(grammar: Grammar) -> Grammar:
    """Each tree keeps its share of the total weight, and that total is one (Nederhof and Satta 2003)."""
    rules = annotate(grammar.rules, grammar.start) if grammar.parent_form else grammar.rules
    rules = rules.select(rules.reachable_from(rules.nonterminals.index(grammar.start))[rules.parents])
    inputs, labels = Feed(Grammar(rules, grammar.start, False), totals).fixed(False, False)
    try:
        found, _, values = Solver(totals, inputs, semiring="inside", labels=labels).run().columns(total)
    except DivergenceError as error:
        names = [item.fields[0] for item in error.items if isinstance(item, Item) and type(item.fields[0]) is str]
        raise DivergenceError(names, error.semiring, ", so the sentences have no probabilities") from None
    by_name = {label: value for (label,), value in zip(found, values, strict=True)}
    if grammar.start not in by_name:
        raise GrammarError(f"{grammar.start} derives no sentence, so there are no probabilities")
    logs = np.array([*(by_name.get(name, -np.inf) for name in rules.nonterminals), *[0] * len(rules.terminals)])
    owners = np.arange(len(rules.parents)).repeat(rules.lengths)
    below = np.bincount(owners, logs[rules.children], len(rules.parents))
    rules = rules.select(below > -np.inf)
    log_weights = rules.log_weights + below[below > -np.inf] - logs[rules.parents]
    return Grammar(evolve(rules, weights=np.exp(log_weights), log_weights=log_weights), grammar.start, False)
