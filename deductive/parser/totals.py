"""The partition function of a grammar: for each symbol, the total weight of all the finite trees that it derives.

The totals give the PCFG that is the grammar conditioned on its derivations being finite, and the mean sentence length.
"""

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

# A mean length above this is taken to be infinite, since rounding turns an infinite one into some large number.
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
    """The rules whose parent can be reached from the start symbol."""
    rules = grammar.ordinary_rules
    return rules.select(rules.reachable_from(rules.nonterminals.index(grammar.start))[rules.parents])


def _solver(rules: Rules, start: str) -> Solver:
    inputs, labels = CompiledGrammar(Grammar(rules, start, False), totals).fixed(False, False)
    return Solver(totals, inputs, semiring="inside", labels=labels)


def log_totals(grammar: Grammar) -> Floats:
    """The log total of each nonterminal of `grammar.ordinary_rules`, and then 0 for each terminal.

    A nonterminal that cannot be reached from the start symbol, or derives nothing, has -inf.

    Raises:
        DivergenceError: if a total is infinite.
    """
    rules = _reachable(grammar)
    try:
        labels, _, values = _solver(rules, grammar.start).run().columns(total)
    except DivergenceError as error:
        names = [item.fields[0] for item in error.items if isinstance(item, Item) and type(item.fields[0]) is str]
        raise DivergenceError(names, error.semiring, ", so the sentences have no probabilities") from None
    by_name = {label: value for (label,), value in zip(labels, values, strict=True)}
    return np.array([*(by_name.get(name, -np.inf) for name in rules.nonterminals), *[0] * len(rules.terminals)])


def conditional_log_weights(rules: Rules, logs: Floats) -> Floats:
    """The rules' log weights, renormalized by the symbols' log totals `logs` (Nederhof and Satta 2003).

    Each tree keeps its share of the total weight, and that total becomes one.
    """
    below = np.bincount(rules.owners, logs[rules.children], len(rules.parents))
    is_alive = logs[rules.parents] > -np.inf
    return np.where(is_alive, rules.log_weights + below - np.where(is_alive, logs[rules.parents], 0), -np.inf)


def conditioned(grammar: Grammar) -> Grammar:
    """The grammar conditioned on its derivations being finite: a consistent PCFG, without its useless rules."""
    rules = grammar.ordinary_rules
    log_weights = conditional_log_weights(rules, log_totals(grammar))
    if not (log_weights > -np.inf).any():
        raise GrammarError(f"{grammar.start} derives no sentence, so there are no probabilities")
    rules = evolve(rules, weights=np.exp(log_weights), log_weights=log_weights).select(log_weights > -np.inf)
    return Grammar(rules, grammar.start, False)


def expected_length(grammar: Grammar) -> float:
    """The mean number of words in a sentence, over the finite derivations. It may be `math.inf`."""
    try:
        posterior = _solver(_reachable(grammar), grammar.start).posterior()
        length = float(posterior.counts(totals.relations["lexical"]).sum())
    except DivergenceError:
        return math.inf
    return length if length < LONGEST_MEAN else math.inf
