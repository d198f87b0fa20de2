"""A sentence's forest as a grammar of its own, so that any rule set can search it with any strategy."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from deductive.engine.forest.hypergraph import Edge, Hypergraph, Node
from deductive.engine.forest.listed import Choice
from deductive.engine.forest.proofs import Proof
from deductive.engine.forest.proving import proofs_from_choices
from deductive.errors import RuleError
from deductive.grammar import Grammar, Terminal
from deductive.grammar.rules import number_rules
from deductive.logic import Item
from deductive.parser.lookup import Reading
from deductive.treebank import Tree

START = "goal"
_ANCHOR = re.compile(r"\^\d+:\d+'*")


def without_anchors(label: Any) -> Any:
    """The model's own symbol for a label of an anchored grammar: `NP` for `NP^0:2`."""
    return _ANCHOR.sub("", label) if type(label) is str else label


class _Expansion(NamedTuple):
    """A hyperedge of an item, together with those of the nodes below it that are no items.

    Attributes:
        children: the nonterminals and the terminals that it has.
        choices: its hyperedges in preorder, with None where a nonterminal's own proof belongs.
    """

    log_weight: float
    children: tuple[str | Terminal, ...]
    choices: tuple[Choice | None, ...]


class AnchoredGrammar:
    """Each item of a Viterbi forest is a nonterminal, such as `NP^0:2`, and each hyperedge is a rule.

    The grammar derives just the one sentence, by the forest's trees and with their scores. No weight is above one.

    Attributes:
        reading: the sentence in this grammar's terminals, which have their positions too.
    """

    def __init__(self, graph: Hypergraph, reading: Reading) -> None:
        self._graph = graph
        self._hyperedges = cache(graph.hyperedges)
        self._names: dict[Node, str] = {graph.root: START}
        self._taken, self._unvisited = {START}, [graph.root]
        self._words: list[dict[Any, float]] = [{} for _ in reading.tokens]
        self._expansions: dict[tuple[str, tuple[str | Terminal, ...]], _Expansion] = {}
        while self._unvisited:
            node = self._unvisited.pop()
            # Where two hyperedges have the same children, the better one comes last and stays.
            for expansion in sorted(self._expand(node), key=lambda expansion: expansion.log_weight):
                self._expansions[self._names[node], expansion.children] = expansion
        self.grammar = self._as_grammar()
        shown = {position: {word: word for word in words} for position, words in enumerate(self._words)}
        self.reading = Reading(reading.tokens, self._words, [next(iter(words)) for words in self._words], shown)

    def _expand(self, node: Node) -> Iterator[_Expansion]:
        scores, edge_at = self._hyperedges(node)
        for place, score in enumerate(scores.tolist()):
            origin, children = edge = edge_at(place)
            # A hyperedge's score includes the best scores of its children.
            own_score = score - sum(self._hyperedges(child).scores.max() for child in children)
            own = _Expansion(min(own_score, 0.0), self._terminals(edge), (Choice(node, origin, children),))
            for parts in product([own], *map(self._expand_child, children)):
                yield _Expansion(
                    sum(part.log_weight for part in parts),
                    tuple(child for part in parts for child in part.children),
                    tuple(choice for part in parts for choice in part.choices),
                )

    def _expand_child(self, node: Node) -> list[_Expansion]:
        item = self._graph.reader.item(node)
        if item is None or item.relation.is_input:
            return [*self._expand(node)]
        return [_Expansion(0.0, (self._name(node, item),), (None,))]

    def _name(self, node: Node, item: Item) -> str:
        """Under constraints several items have one label and span, and primes tell those apart."""
        if node not in self._names:
            name = f"{item.labels[0]}^{':'.join(map(str, item.positions))}"
            while name in self._taken:
                name += "'"
            self._names[node] = name
            self._taken.add(name)
            self._unvisited.append(node)
        return self._names[node]

    def _terminals(self, edge: Edge) -> tuple[Terminal, ...]:
        """The terminal for the token that the hyperedge reads, if it reads one. Each alternative has its own."""
        facts = (fact for _, fact in self._graph.reader.application(edge[0]).facts)
        for fact in facts:
            if fact.relation.name == "word":
                word = f"{fact.labels[0]}^{fact.positions[0]}"
                self._words[fact.positions[0]][word] = 1.0
                return (Terminal(word),)
        return ()

    def _as_grammar(self) -> Grammar:
        parents, right_sides = zip(*self._expansions, strict=True)
        terminals: dict[str | Terminal, str] = {Terminal(word): word for words in self._words for word in words}
        rules = number_rules(parents, right_sides, [1.0] * len(parents), self._taken, terminals)
        log_weights = np.array([expansion.log_weight for expansion in self._expansions.values()])
        return Grammar(evolve(rules, weights=np.exp(log_weights), log_weights=log_weights), START, False)

    def proof_of(self, tree: Tree) -> Proof:
        """The forest's proof for a tree of this grammar."""
        choices: list[Choice] = []
        pending: list[Tree | Choice] = [tree]
        while pending:
            if isinstance(node := pending.pop(), Choice):
                choices.append(node)
                continue
            children = tuple(child.label if isinstance(child, Tree) else Terminal(child) for child in node.children)
            if (node.label, children) not in self._expansions:
                raise RuleError(f"with a latent model, a rule set must give the grammar's own trees, and not {node}")
            subtrees = (child for child in node.children if isinstance(child, Tree))
            pending += reversed([choice or next(subtrees) for choice in self._expansions[node.label, children].choices])
        return next(proofs_from_choices(self._graph, [(0.0, choices)]))
