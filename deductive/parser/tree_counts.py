"""Counts a sentence's trees under a model, which may have several derivations of one tree."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from graphlib import TopologicalSorter
from itertools import chain
from typing import Any, NamedTuple

from deductive.engine.forest.hypergraph import Hypergraph
from deductive.engine.forest.packed import Forest, forest_of
from deductive.engine.solver.chart import Chart
from deductive.engine.solver.solver import Solver
from deductive.grammar import Grammar, Terminal
from deductive.grammar.compiled import CompiledGrammar
from deductive.grammar.determinizing import determinize
from deductive.grammar.rules import number_rules
from deductive.grammar.trained import Trained
from deductive.parser.lookup import Lookup, Reading
from deductive.systems.cky import cky

# A number of trees. It is `math.inf` where a cycle of unary rules can be used.
Count = int | float


class _Unambiguous(NamedTuple):
    """The terminals, lookup and counting solver of a grammar with one derivation for each of a model's trees."""

    terminals: frozenset[str]
    lookup: Lookup
    solver: Solver


class TreeCounter:
    """Counts distinct trees by determinizing the rules, so that each tree has one derivation, and counting those.

    The whole model is determinized once. If pruning removed some of a sentence's trees, and some tree has several
    derivations, the sentence's pruned forest is determinized instead. That is far slower.

    Args:
        compiled, lookup: those of the parser whose charts are given to `count`.
        make_unpruned: makes that parser's solver, but without pruning.
        settings: further arguments of `Solver`.
    """

    def __init__(
        self,
        model: Grammar,
        compiled: CompiledGrammar,
        lookup: Lookup,
        make_unpruned: Callable[[], Solver],
        **settings: Any,
    ) -> None:
        self._model, self._compiled, self._lookup, self._unpruned = model, compiled, lookup, cache(make_unpruned)
        self._settings = settings

    def count(self, reading: Reading, chart: Chart) -> Count:
        """The number of distinct trees, given the chart that counts their derivations.

        Raises:
            LimitError: if a pruned forest is too large.
        """
        derivations: Count = chart.value
        # Each tree has finitely many derivations, since every cycle of a model adds a node.
        if derivations <= 1 or derivations == math.inf:
            return derivations
        # A lexicalized model's first pass has pruned its chart, however exact the second is.
        if not reading.coarse_inputs:
            unpruned = chart if chart.exact else self._unpruned().run(None, **self._lookup.inputs(reading))
            trees = self._count_unpruned(reading) if unpruned.value < math.inf else None
            if trees is not None and chart.exact:
                return trees
            if trees == unpruned.value:  # no tree has two derivations, so none has in the pruned chart
                return derivations
        return self._count_in_forest(reading, chart.forest())

    def _count_unpruned(self, reading: Reading) -> int | None:
        """The number of trees without any pruning, from the determinized model.

        It is None if that has no terminal for a token's tag, as when the tag is one annotated form such as `NN^NP`.
        """
        terminals, lookup, solver = self._unambiguous
        words = [self._terminals_at(reading, position) for position in range(len(reading.words))]
        if not all(map(terminals.issuperset, words)):
            return None
        trees: int = solver.run(None, **lookup.inputs(reading._replace(words=words))).value
        return trees

    def _terminals_at(self, reading: Reading, position: int) -> dict[str, float]:
        """A token's alternatives as terminals of the unambiguous grammar. A tagged one has a wildcard for each form."""
        options = reading.words[position]
        if not isinstance(options, Mapping):
            return {options: 1.0}
        by_leaf = defaultdict(list)
        for option in options:
            by_leaf[_leaf(reading, position, option)].append(option)
        tags, terminals = self._compiled.wildcard_tags, []
        for alike in by_leaf.values():
            if len(alike) == 1 and alike[0] not in tags:
                terminals.append(alike[0])
            else:
                terminals.append(_word_under(tags.get(option) or option for option in alike))
        return dict.fromkeys(terminals, 1.0)

    @cached_property
    def _unambiguous(self) -> _Unambiguous:
        grammar = _unambiguous_grammar(self._model)
        compiled = CompiledGrammar(grammar, cky)
        inputs, labels = compiled.fixed(prunes=False, uses_estimate=False)
        solver = Solver(cky, inputs, semiring="count", labels=labels, **self._settings)
        return _Unambiguous(frozenset(grammar.terminals), Lookup(grammar, compiled, cky, 0, False), solver)

    def _count_in_forest(self, reading: Reading, forest: Forest) -> int:
        """The number of distinct trees in one forest, by determinizing it as a grammar whose symbols are its items."""
        phrases, tags, labels = defaultdict(list), defaultdict(list), dict[Any, Hashable]()
        for item, hyperedges in forest.ways.items():
            if item.labels and (name := self._compiled.tree_names.get(item.labels[0])):
                labels[item] = name, item.positions
            for hyperedge in hyperedges:
                spans = (premise for premise in hyperedge.premises if len(premise.positions) == 2)
                if children := tuple(span for span in spans if not span.relation.is_input):
                    phrases[item].append(children)
                for word in hyperedge.premises:
                    if word.relation.name == "word":
                        tags[word.positions, _leaf(reading, word.positions[0], word.labels[0])].append(item)
        determinized = determinize(phrases, tags, labels, forest.root)
        rules: dict[Any, list[Sequence[Any]]] = defaultdict(list)
        for parent, *right_side in determinized.rules:
            rules[parent].append(right_side)
        for leaf, words in determinized.words.items():
            rules[leaf] = [()] * len(words)
        return _count_derivations(rules, determinized.start)


def count_proofs(graph: Hypergraph) -> int:
    """The number of proofs in a chart that has no cycle. It serves where the count semiring cannot run."""
    forest = forest_of(graph)
    rules = {item: [edge.premises for edge in hyperedges] for item, hyperedges in forest.ways.items()}
    return _count_derivations(rules, forest.root) if forest.root else 0


def _count_derivations(rules: Mapping[Any, Sequence[Sequence[Any]]], root: Any) -> int:
    """The number of derivations of `root`, given each symbol's right sides, which have no cycle. A leaf has one."""
    counts: dict[Any, int] = {}
    below = {parent: chain.from_iterable(right_sides) for parent, right_sides in rules.items()}
    for symbol in TopologicalSorter(below).static_order():
        counts[symbol] = sum(math.prod(counts[child] for child in children) for children in rules.get(symbol, [()]))
    return counts[root]


def _leaf(reading: Reading, position: int, terminal: Hashable) -> str:
    """What trees show where a token is read as this terminal."""
    return reading.leaves[position][terminal] if position in reading.leaves else reading.tokens[position]


def _word_under(forms: Iterable[str]) -> str:
    """A terminal for a token that may have just these annotated forms of a tag. No real word has a line break."""
    return "\n" + "\n".join(sorted(forms))


def _unambiguous_grammar(model: Grammar) -> Grammar:
    """A grammar that has exactly one derivation for each of the model's trees.

    Its terminals are the model's, and one more for each set of annotated forms that a tagged token may stand under.
    """
    assert model.trained is not None
    shown = model.trained.shown
    phrases, tags = defaultdict(list), defaultdict[str, list[str]](list)
    for production in model.productions:
        if isinstance(production.children[0], Terminal):
            tags[production.children[0].word].append(production.parent)
        else:
            phrases[production.parent].append(production.children)
    # A tagged token stands under those forms of its tag that have its word, or under all of them if none has.
    tag_sets = {*map(frozenset, tags.values())}
    for tag_set in [*tag_sets, frozenset().union(*tag_sets)]:
        forms_by_tag = defaultdict(list)
        for form in tag_set:
            forms_by_tag[shown.get(form)].append(form)
        tags.update({_word_under(forms): forms for forms in forms_by_tag.values()})

    determinized = determinize(phrases, tags, shown, model.start)
    names = {str(node): shown.get(next(iter(members))) for node, members in determinized.nodes.items()}
    # Constraints may name any of the model's labels, so each has a symbol, even one that no tree has.
    names |= {f"unused {label}": label for label in shown.values()}
    parents = [str(rule[0]) for rule in determinized.rules]
    right_sides: list[tuple[str | Terminal, ...]] = [tuple(map(str, rule[1:])) for rule in determinized.rules]
    terminals: dict[str | Terminal, str] = {Terminal(word): word for word in tags}
    as_child = {word: (terminal,) for terminal, word in terminals.items()}
    for leaf, words in determinized.words.items():
        parents += [str(leaf)] * len(words)
        right_sides += map(as_child.__getitem__, words)
    rules = number_rules(parents, right_sides, [1.0] * len(parents), {*parents, *names}, terminals)
    labels = {name: label for name, label in names.items() if label is not None}
    return Grammar(rules, str(determinized.start), False, Trained(model="plain", shown=labels, usual_tags={}))
