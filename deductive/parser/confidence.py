"""The probability that a sentence's tree has a constituent.

The chart gives how often the tree has it on average. That is the same unless a label can lie over itself, as with
`NP -> NP`; then it is divided by how often it is there once it is there at all.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import tee

import numpy as np
from attrs import evolve

from deductive._util.graphs import components
from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.solver.solver import Solver
from deductive.grammar import Grammar
from deductive.grammar.binarize import Children
from deductive.grammar.compiled import CompiledGrammar
from deductive.parser.answers import Parse
from deductive.parser.cascade import Cascade
from deductive.parser.decoding import Decoded
from deductive.parser.lookup import Reading
from deductive.parser.trees import in_the_grammars_terms
from deductive.semirings import INSIDE
from deductive.systems.cky import cky
from deductive.text.sentences import Span


class Confidences:
    """Finds the posterior probability of each constituent of some parses."""

    def __init__(self, cascade: Cascade) -> None:
        self._grammar, self._names = cascade.grammar, cascade.compiled.tree_names
        self._lookup, self._answers = cascade.lookup, cascade.answers
        with in_the_grammars_terms():
            self._solver = cascade.solver.under(INSIDE)

    def add(self, decoded: Decoded, jobs: int | None) -> Iterator[list[Parse]]:
        """The same parses, with their confidences."""
        (mine, ahead), wanted = tee(decoded), dict[int, set[Span]]()

        def problems() -> Iterator[dict[str, object] | None]:
            for number, (reading, parses) in enumerate(ahead):
                wanted[number] = {span for parse in parses for span, _ in parse.constituents()}
                yield self._lookup.inputs(reading) if wanted[number] else None

        def count(graph: Hypergraph) -> tuple[float, dict[Span, float]]:
            return graph.value, self._counts(graph, wanted[graph.problem.number])

        for number, (found, (reading, parses)) in enumerate(
            zip(self._solver.ask_all(problems(), count, jobs), mine, strict=True)
        ):
            del wanted[number]
            if isinstance(found, tuple):
                known = {span: self._probability(reading, found[0], span, n) for span, n in found[1].items()}
                yield [evolve(p, confidences=tuple(known[span] for span, _ in p.constituents())) for p in parses]
            else:
                yield [self._answers.refusal(reading, found)] if found else parses

    def _counts(self, graph: Hypergraph, spans: Collection[Span]) -> dict[Span, float]:
        """How often each is in a tree, on average."""
        totals, size = dict.fromkeys(spans, 0.0), max(graph.problem.sizes.values()) + 1
        wanted = np.zeros((size, size), bool)
        wanted[[span.start for span in spans], [span.end for span in spans]] = True
        for relation in self._lookup.span_relations:
            marginals, first = graph.item_counts(graph.program.version_of(relation)), relation.label_fields[0]
            starts, ends = (marginals.fields[field] for field in relation.position_fields)
            labels = marginals.labels(first)
            names = {span.label for span in spans}
            is_named = np.array([self._names.get(label) in names for label in labels])
            chosen = np.flatnonzero(wanted[starts, ends] & is_named[marginals.fields[first]])
            columns = (own[chosen].tolist() for own in (starts, ends, marginals.fields[first], marginals.counts))
            for start, end, label, count in zip(*columns, strict=True):
                if (span := Span(start, end, self._names[labels[label]])) in totals:
                    totals[span] += count
        return totals

    def _probability(self, reading: Reading, log_total: float, span: Span, count: float) -> float | None:
        """None for an empty constituent, as the chart has those without their positions."""
        if span.start == span.end:
            return None
        repeats = self._repeats.get(span.label or "", 1.0)
        is_constrained = any(own[:2] == span[:2] for own in (*reading.require, *reading.forbid))
        if repeats is not None and (repeats == 1 or not is_constrained):
            return min(1.0, count / repeats)
        without = next(self._solver.posterior_all([self._lookup.inputs(reading, span)], of=(), jobs=1))
        return max(0.0, -math.expm1(without.log_total - log_total))

    @cached_property
    def _repeats(self) -> dict[str, float | None]:
        """For each label that can lie over itself; None if it does so by way of another of its annotated forms."""
        if self._grammar.trained and self._grammar.trained.latent:
            return {}  # that is rarer there than what pruning takes away
        names, chains = _chains(self._grammar)
        found: dict[str, float | None] = {}
        if self._grammar.parent_form or self._grammar.trained:
            shown = [self._grammar.tree_name(name) or name for name in names]
            plain: dict[str, list[str]] = {}
            for parent, children in chains.items():
                plain.setdefault(shown[parent], []).extend(shown[child] for child in children)
            return {name: None for own in components(plain) if len(own) > 1 or own[0] in plain[own[0]] for name in own}
        for members in components(chains):
            if len(members) > 1 or members[0] in chains[members[0]]:
                weights = np.array([[chains[parent].get(child, 0.0) for child in members] for parent in members])
                repeats = np.linalg.pinv(np.eye(len(members)) - weights).diagonal()
                found |= zip((names[member] for member in members), repeats.tolist(), strict=True)
        return found


def _chains(grammar: Grammar) -> tuple[Sequence[str], dict[int, dict[int, float]]]:
    """The nonterminals, and the weight with which each has another as its only child that is not empty."""
    own = Children(grammar)
    rules, count = own.rules, len(own.rules.nonterminals)
    nulls = np.full(count + len(rules.terminals), -np.inf)
    if (rules.lengths == 0).any():
        inputs, labels = CompiledGrammar(grammar, cky).fixed(False, False)
        chart = Solver(cky, inputs, semiring="inside", labels=labels, backend="interpreter").run(word=[], length=0)
        values = {item.fields[0]: value for item, value in chart.items(cky.relations["null"]).items()}
        nulls[:count] = [values.get(name, -np.inf) for name in rules.nonterminals]
    logs = nulls[rules.children]
    is_solid, logs = logs == -np.inf, np.where(logs == -np.inf, 0, logs)
    solid, total = (np.bincount(own.rule_of, each, len(rules.parents))[own.rule_of] for each in (is_solid, logs))
    chosen = np.flatnonzero((solid == is_solid) & (rules.children < count))
    weights = np.exp(rules.log_weights[own.rule_of] + total - logs)[chosen]
    chains: dict[int, dict[int, float]] = {}
    links = zip(
        rules.parents[own.rule_of[chosen]].tolist(), rules.children[chosen].tolist(), weights.tolist(), strict=True
    )
    for parent, child, weight in links:
        row = chains.setdefault(parent, {})
        row[child] = row.get(child, 0.0) + weight
    return rules.nonterminals, chains
