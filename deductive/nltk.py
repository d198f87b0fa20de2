"""Parsers that stand in for NLTK's, and trees and grammars to and from NLTK's. Only this module needs NLTK."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, tee
from typing import Any

try:
    import nltk
    from nltk.parse import chart as nltk_chart
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("deductive.nltk needs NLTK: pip install nltk", name=error.name) from error

from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.errors import DeductiveWarning, GrammarError, InputError, LimitError
from deductive.grammar import Grammar, Production, Terminal
from deductive.parser.parser import Parse, Parser
from deductive.treebank import Tree

__all__ = ["ChartParser", "InsideChartParser", "ViterbiParser", "from_nltk", "to_nltk"]

# A loop over all of a sentence's trees is stopped here if a cycle makes them endless.
MOST_ENDLESS = 1000


def to_nltk(given: Tree | Grammar) -> Any:
    """An `nltk.Tree`, or an `nltk.PCFG`, whose weights must be normalised."""
    if isinstance(given, Tree):
        return _rebuilt(given, Tree, lambda node: node.children, lambda node, own: nltk.Tree(node.label, own))
    if not isinstance(given, Grammar):
        raise InputError(f"to_nltk takes a Tree or a Grammar of deductive's, not {type(given).__name__}")
    productions = [
        nltk.ProbabilisticProduction(
            nltk.Nonterminal(own.parent),
            [nltk.Nonterminal(child) if isinstance(child, str) else child.word for child in own.children],
            prob=own.weight,
        )
        for own in given.ordinary_productions
    ]
    try:
        return nltk.PCFG(nltk.Nonterminal(given.start), productions)
    except ValueError as error:
        raise GrammarError(f"NLTK takes only normalised weights: {error}") from None


def from_nltk(given: Any) -> Any:
    """A `Tree`; or a `Grammar`, with a PCFG's weights as they are, and a CFG's rules equally likely."""
    if isinstance(given, nltk.Tree):
        return _rebuilt(given, nltk.Tree, list, lambda node, own: Tree(str(node.label()), tuple(map(_as_child, own))))
    _need_grammar(given)
    weighted = ((own.lhs(), own.rhs(), _weight(own)) for own in given.productions())
    return _grammar(weighted, given, lambda symbol: str(symbol.symbol()), str)


def _as_child(child: object) -> Tree | str:
    return child if isinstance(child, Tree) else "/".join(child) if isinstance(child, tuple) else str(child)


def _need_grammar(given: object) -> None:
    if not isinstance(given, nltk.CFG) or isinstance(given, nltk.grammar.FeatureGrammar):
        raise InputError(f"this takes an nltk.PCFG or an nltk.CFG without features, not {type(given).__name__}")


def _weight(production: Any) -> float:
    return float(production.prob()) if isinstance(production, nltk.ProbabilisticProduction) else 1.0


def _grammar(
    weighted: Iterable[tuple[Any, Sequence[Any], float]],
    source: Any,
    name: Callable[[Any], str],
    word: Callable[[Any], str],
) -> Grammar:
    productions = [
        Production(name(lhs), [name(c) if isinstance(c, nltk.Nonterminal) else Terminal(word(c)) for c in rhs], weight)
        for lhs, rhs, weight in weighted
    ]
    return Grammar.of(productions, name(source.start()), normalize=not isinstance(source, nltk.PCFG))


def _rebuilt(root: Any, kind: type, children_of: Callable[[Any], Any], make: Callable[[Any, list[Any]], Any]) -> Any:
    """From the words up, and without recursion."""
    unfinished: list[tuple[Any, Iterator[Any], list[Any]]] = [(root, iter(children_of(root)), [])]
    while True:
        node, rest, built = unfinished[-1]
        for child in rest:
            if isinstance(child, kind):
                unfinished.append((child, iter(children_of(child)), []))
                break
            built.append(child)
        else:
            unfinished.pop()
            if not unfinished:
                return make(node, built)
            unfinished[-1][2].append(make(node, built))


class _Parser(nltk.parse.ParserI):  # type: ignore[misc]
    """NLTK's symbols and words may be anything hashable, so the engine gets their numbers."""

    def __init__(self, grammar: Any, max_length: int) -> None:
        _need_grammar(grammar)
        self._max_length = max_length
        self._grammar, self._names, self._words = grammar, dict[Any, str](), dict[Hashable, str]()
        # Where a rule is listed twice, NLTK's best tree has the better one.
        weights: dict[tuple[Any, tuple[Any, ...]], float] = {}
        for own in grammar.productions():
            weights[own.lhs(), own.rhs()] = max(_weight(own), weights.get((own.lhs(), own.rhs()), 0))
        numbered = _grammar(
            ((*rule, weight) for rule, weight in weights.items()),
            grammar,
            lambda symbol: self._names.setdefault(symbol, f"N{len(self._names)}"),
            lambda word: self._words.setdefault(word, str(len(self._words))),
        )
        self._parser = Parser(numbered, max_length=max_length)
        self._labels = {name: symbol.symbol() for symbol, name in self._names.items()}
        self._weights = {(own.parent, *map(_key, own.children)): own.weight for own in numbered.productions}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), max_length=self._max_length), (self._grammar,)

    def grammar(self) -> Any:
        return self._grammar

    def trace(self, trace: int = 2) -> None:
        """Does nothing: `deductive parse --chart` and `--trace` show the work."""

    def _numbered(self, tokens: Sequence[Hashable]) -> list[str]:
        if not all(map(self._words.__contains__, tokens)):
            self._grammar.check_coverage(tokens)
        return [self._words[token] for token in tokens]

    def _tree(self, parse: Parse, tokens: Sequence[Hashable]) -> Any:
        """Each node has the probability of all that is below it. It is kept as a logarithm, which cannot underflow."""
        leaves = iter(tokens)

        def make(node: Tree, children: list[Any]) -> Any:
            weight = self._weights[node.label, *(own if isinstance(own, str) else own.label for own in node.children)]
            below = sum(own.logprob() for own in children if isinstance(own, nltk.Tree))
            return nltk.ProbabilisticTree(self._labels[node.label], children, logprob=math.log2(weight) + below)

        def children_of(node: Tree) -> Iterator[Any]:
            return (next(leaves) if isinstance(own, str) else own for own in node.children)

        return _rebuilt(parse.tree, Tree, children_of, make)


def _key(child: str | Terminal) -> str:
    return child if isinstance(child, str) else child.word


class ViterbiParser(_Parser):
    """Yields the likeliest tree, if there is one. `trace` and `max_time` are taken and ignored."""

    def __init__(
        self, grammar: Any, trace: int = 0, max_time: float | None = None, *, max_length: int = DEFAULT_MAX_LENGTH
    ) -> None:
        super().__init__(grammar, max_length)

    def parse(self, tokens: Iterable[Hashable]) -> Iterator[Any]:
        tokens = list(tokens)
        return self._best(self._parser.parse(self._numbered(tokens)), tokens)

    def parse_sents(self, sents: Iterable[Iterable[Hashable]], *args: Any, **kwargs: Any) -> Iterator[Iterator[Any]]:
        """In batches and on all cores. A word that the grammar lacks raises when its sentence's trees are read."""
        if args or kwargs:  # they are for the `parse` of a subclass
            return (self.parse(sent, *args, **kwargs) for sent in sents)
        mine, ahead = tee(map(list, sents))
        numbered = ([self._words.get(token, "?") for token in tokens] for tokens in ahead)
        return map(self._checked, self._parser.parse_all(numbered), mine)

    def _checked(self, parse: Parse, tokens: Sequence[Hashable]) -> Iterator[Any]:
        self._numbered(tokens)
        yield from self._best(parse, tokens)

    def _best(self, parse: Parse, tokens: Sequence[Hashable]) -> Iterator[Any]:
        if parse.refused:
            raise LimitError(parse.reason)
        return iter([self._tree(parse, tokens)] if parse.tree else [])

    def __repr__(self) -> str:
        return f"<ViterbiParser for {self._grammar!r}>"


class InsideChartParser(_Parser):
    """Yields every tree, from the likeliest down, each when it is asked for. `beam_size` and `trace` are ignored."""

    def __init__(
        self, grammar: Any, beam_size: int = 0, trace: int = 0, *, max_length: int = DEFAULT_MAX_LENGTH
    ) -> None:
        super().__init__(grammar, max_length)
        self.beam_size = beam_size

    # Parsing here has no queue of edges, but a program may sort its own.
    sort_queue = nltk.InsideChartParser.sort_queue

    def parse(self, tokens: Iterable[Hashable]) -> Iterator[Any]:
        tokens = list(tokens)
        numbered = self._numbered(tokens)
        return (self._tree(parse, tokens) for parse in self._ending(self._parser.kbest(numbered), numbered))

    @cached_property
    def _counter(self) -> Parser:
        return Parser(self._parser.grammar, semiring="count", max_length=self._parser.max_length)

    def _ending(self, parses: Iterator[Parse], numbered: list[str]) -> Iterator[Parse]:
        yield from islice(parses, MOST_ENDLESS)
        for parse in islice(parses, 1):
            if self._counter.parse(numbered).value == math.inf:
                raise LimitError("a cycle gives this sentence endless trees; take the first few, as with islice")
            yield parse
        yield from parses


class ChartParser(InsideChartParser):
    """Yields every tree, without probabilities.

    NLTK's four strategies all find every tree, so the choice among them makes no difference here. With any other list
    of rules, NLTK's own parser does the work. The arguments after `strategy` matter only then, and to `chart_parse`.
    """

    def __init__(
        self,
        grammar: Any,
        strategy: Sequence[Any] = nltk_chart.BU_LC_STRATEGY,
        trace: int = 0,
        trace_chart_width: int = 50,
        use_agenda: bool = True,
        chart_class: Any = nltk_chart.Chart,
        max_time: float | None = None,
        *,
        max_length: int = DEFAULT_MAX_LENGTH,
    ) -> None:
        super().__init__(grammar, max_length=max_length)
        self._arguments = grammar, strategy, trace, trace_chart_width, use_agenda, chart_class, max_time
        # Older releases of NLTK have no `max_time`.
        self._nltks = nltk.ChartParser(*self._arguments[: len(inspect.signature(nltk.ChartParser).parameters)])
        self._finds_every_tree = _is_standard(strategy)
        if not self._finds_every_tree:
            message = "this strategy is none of NLTK's four, and may find other trees, so NLTK's slower parser runs it"
            warnings.warn(message, DeductiveWarning, 2)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), max_length=self._max_length), self._arguments

    def chart_parse(self, tokens: Iterable[Hashable], trace: int | None = None) -> Any:
        """NLTK's chart of edges. NLTK's own parser makes it, at its own speed."""
        return self._nltks.chart_parse(tokens, trace)

    def parse(self, tokens: Iterable[Hashable], tree_class: Any = nltk.Tree) -> Iterator[Any]:
        if not self._finds_every_tree:
            found: Iterator[Any] = self._nltks.parse(tokens, tree_class)
            return found
        trees = super().parse(tokens)
        return (_rebuilt(tree, nltk.Tree, list, lambda node, own: tree_class(node.label(), own)) for tree in trees)


def _is_standard(strategy: Sequence[Any]) -> bool:
    """Whether it has the rules of NLTK's top-down, bottom-up or left-corner strategies, in any order."""
    standard = (nltk_chart.TD_STRATEGY, nltk_chart.BU_STRATEGY, nltk_chart.BU_LC_STRATEGY, nltk_chart.LC_STRATEGY)
    return any(set(map(type, strategy)) == set(map(type, rules)) for rules in standard)
