"""Confidences: for each constituent of a parse, the posterior probability that the sentence's tree has it.

Inside-outside gives a constituent's expected count. That is its probability, unless its label can occur more than once
over one span, as with `NP -> NP`. The count is then divided by the expected number of occurrences given that there is
at least one. Where that number is not known, the sentence is parsed again with the constituent forbidden.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import tee

import numpy as np
from attrs import evolve

from deductive._util.graphs import components, is_cycle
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
        """Yield each sentence's parses with their `confidences` set, or a refusal if inside-outside meets a limit."""
        (behind, ahead), wanted = tee(decoded), dict[int, set[Span]]()

        def problems() -> Iterator[dict[str, object] | None]:
            for number, (reading, parses) in enumerate(ahead):
                wanted[number] = {span for parse in parses for span, _ in parse.constituents()}
                yield self._lookup.inputs(reading) if wanted[number] else None

        def count(graph: Hypergraph) -> tuple[float, dict[Span, float]]:
            return graph.value, self._counts(graph, wanted[graph.problem.number])

        for number, (answer, (reading, parses)) in enumerate(
            zip(self._solver.ask_all(problems(), count, jobs), behind, strict=True)
        ):
            del wanted[number]
            if isinstance(answer, tuple):
                log_total, counts = answer
                known = {span: self._probability(reading, log_total, span, n) for span, n in counts.items()}
                yield [evolve(p, confidences=tuple(known[span] for span, _ in p.constituents())) for p in parses]
            elif answer:  # a LimitError
                yield [self._answers.refusal(reading, answer)]
            else:
                yield parses

    def _counts(self, graph: Hypergraph, spans: Collection[Span]) -> dict[Span, float]:
        """The expected count of each of these constituents, summed over the items that trees show as it."""
        totals, size = dict.fromkeys(spans, 0.0), max(graph.problem.sizes.values()) + 1
        names, wanted = {span.label for span in spans}, np.zeros((size, size), bool)
        wanted[[span.start for span in spans], [span.end for span in spans]] = True
        for relation in self._lookup.span_relations:
            marginals, first = graph.item_counts(graph.program.version_of(relation)), relation.label_fields[0]
            starts, ends = (marginals.fields[field] for field in relation.position_fields)
            labels = marginals.labels(first)
            is_named = np.array([self._names.get(label) in names for label in labels])
            chosen = np.flatnonzero(wanted[starts, ends] & is_named[marginals.fields[first]])
            columns = (column[chosen].tolist() for column in (starts, ends, marginals.fields[first], marginals.counts))
            for start, end, label, count in zip(*columns, strict=True):
                if (span := Span(start, end, self._names[labels[label]])) in totals:
                    totals[span] += count
        return totals

    def _probability(self, reading: Reading, log_total: float, span: Span, count: float) -> float | None:
        """A constituent's probability, from its expected `count` and the sentence's inside value `log_total`.

        It is None for an empty constituent, as the chart has no positions for those.
        """
        if span.start == span.end:
            return None
        repeats = self._repeats.get(span.label or "", 1.0)
        is_constrained = any(constraint[:2] == span[:2] for constraint in (*reading.require, *reading.forbid))
        if repeats is not None and (repeats == 1 or not is_constrained):
            return min(1.0, count / repeats)
        # It is one minus the share of the total that is left when the constituent is forbidden.
        without = next(self._solver.posterior_all([self._lookup.inputs(reading, span)], of=(), jobs=1))
        return max(0.0, -math.expm1(without.log_total - log_total))

    @cached_property
    def _repeats(self) -> dict[str, float | None]:
        """For each label that can recur over one span, its expected count there given that it occurs at all.

        The count is None if labels have annotated forms, since one form may then lie over another.
        """
        if self._grammar.trained and self._grammar.trained.latent:
            return {}  # in a latent model, repeats have less probability than pruning takes away
        names, chains = _unary_chains(self._grammar)
        if self._grammar.parent_form or self._grammar.trained:
            shown = [self._grammar.tree_name(name) or name for name in names]
            plain: dict[str, list[str]] = {}
            for parent, children in chains.items():
                plain.setdefault(shown[parent], []).extend(shown[child] for child in children)
            cycles = (group for group in components(plain) if is_cycle(group, plain))
            return {name: None for cycle in cycles for name in cycle}
        repeats: dict[str, float | None] = {}
        for members in components(chains):
            if is_cycle(members, chains):
                weights = np.array([[chains[parent].get(child, 0.0) for child in members] for parent in members])
                # The inverse of I - W sums the weights of all chains. Its diagonal has those from a label to itself.
                closure = np.linalg.pinv(np.eye(len(members)) - weights)
                repeats |= zip((names[member] for member in members), closure.diagonal().tolist(), strict=True)
        return repeats


def _unary_chains(grammar: Grammar) -> tuple[Sequence[str], dict[int, dict[int, float]]]:
    """The nonterminals, and for each parent and child the weight with which the child has the parent's whole span.

    That weight is summed over the unary rules, and over the rules whose other children all derive the empty string.
    """
    flat = Children(grammar)
    rules, count = flat.rules, len(flat.rules.nonterminals)
    # The log weight with which each symbol derives the empty string.
    nulls = np.full(count + len(rules.terminals), -np.inf)
    if (rules.lengths == 0).any():
        inputs, labels = CompiledGrammar(grammar, cky).fixed(False, False)
        chart = Solver(cky, inputs, semiring="inside", labels=labels, backend="interpreter").run(word=[], length=0)
        values = {item.fields[0]: value for item, value in chart.items(cky.relations["null"]).items()}
        nulls[:count] = [values.get(name, -np.inf) for name in rules.nonterminals]
    logs = nulls[rules.children]
    has_words, logs = logs == -np.inf, np.where(logs == -np.inf, 0, logs)
    with_words, total = (
        np.bincount(flat.rule_of, column, len(rules.parents))[flat.rule_of] for column in (has_words, logs)
    )
    # A nonterminal child is chosen if each of its siblings can be empty.
    chosen = np.flatnonzero((with_words == has_words) & (rules.children < count))
    weights = np.exp(rules.log_weights[flat.rule_of] + total - logs)[chosen]
    chains: dict[int, dict[int, float]] = {}
    links = zip(
        rules.parents[flat.rule_of[chosen]].tolist(), rules.children[chosen].tolist(), weights.tolist(), strict=True
    )
    for parent, child, weight in links:
        row = chains.setdefault(parent, {})
        row[child] = row.get(child, 0.0) + weight
    return rules.nonterminals, chains
