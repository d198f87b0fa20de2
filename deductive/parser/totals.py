"""The total weight of all that each symbol derives, and the grammar conditioned on its derivations ending."""

import math

import numpy as np
from attrs import evolve

from deductive.engine.solver.solver import Solver
from deductive.errors import DivergenceError, GrammarError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.grammar.rules import Floats, Rules
from deductive.logic import Item, Symbol, System, variables
from deductive.systems.shared import Word

# Where the mean length has no bound, rounding makes it some number above this.
LONGEST_MEAN = 1e6
A, B, C, w = variables("A B C w")

totals = System("totals")
total = totals.item("total", label=Symbol)
total[A] += totals.input("empty", Symbol)[A]
total[A] += totals.input("lexical", Symbol, Word)[A, w]
total[A] += totals.input("unary", Symbol, Symbol)[A, B] * total[B]
total[A] += totals.input("binary", Symbol, Symbol, Symbol)[A, B, C] * total[B] * total[C]
totals.goal += totals.input("start", Symbol)[A] * total[A]


def _reachable(grammar: Grammar) -> Rules:
    rules = grammar.ordinary_rules
    return rules.select(rules.reachable_from(rules.nonterminals.index(grammar.start))[rules.parents])


def _solver(rules: Rules, start: str) -> Solver:
    inputs, labels = CompiledGrammar(Grammar(rules, start, False), totals).fixed(False, False)
    return Solver(totals, inputs, semiring="inside", labels=labels)


def log_totals(grammar: Grammar) -> Floats:
    """For each symbol of its `ordinary_rules`. A nonterminal that cannot be reached has none."""
    rules = _reachable(grammar)
    try:
        found, _, values = _solver(rules, grammar.start).run().columns(total)
    except DivergenceError as error:
        names = [item.fields[0] for item in error.items if isinstance(item, Item) and type(item.fields[0]) is str]
        raise DivergenceError(names, error.semiring, ", so the sentences have no probabilities") from None
    by_name = {label: value for (label,), value in zip(found, values, strict=True)}
    return np.array([*(by_name.get(name, -np.inf) for name in rules.nonterminals), *[0] * len(rules.terminals)])


def conditional_log_weights(rules: Rules, logs: Floats) -> Floats:
    """Each tree keeps its share of the total weight, and that total is one (Nederhof and Satta 2003)."""
    below = np.bincount(rules.owners, logs[rules.children], len(rules.parents))
    is_alive = logs[rules.parents] > -np.inf
    return np.where(is_alive, rules.log_weights + below - np.where(is_alive, logs[rules.parents], 0), -np.inf)


def conditioned(grammar: Grammar) -> Grammar:
    """With the weights that hold if the derivation ends."""
    rules = grammar.ordinary_rules
    log_weights = conditional_log_weights(rules, log_totals(grammar))
    if not (log_weights > -np.inf).any():
        raise GrammarError(f"{grammar.start} derives no sentence, so there are no probabilities")
    rules = evolve(rules, weights=np.exp(log_weights), log_weights=log_weights).select(log_weights > -np.inf)
    return Grammar(rules, grammar.start, False)


def expected_length(grammar: Grammar) -> float:
    """The mean number of words, in the derivations that end."""
    try:
        posterior = _solver(_reachable(grammar), grammar.start).posterior()
        length = float(posterior.counts(totals.relations["lexical"]).sum())
    except DivergenceError:
        return math.inf
    return length if length < LONGEST_MEAN else math.inf
