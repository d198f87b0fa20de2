"""Drop-in replacements for NLTK's chart parsers, and conversions of trees and grammars to and from NLTK's.

This is the only module that needs NLTK.
"""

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

# If a cycle gives a sentence infinitely many trees, a loop over them all gets an error after this many.
MOST_ENDLESS = 1000


def to_nltk(given: Tree | Grammar) -> Any:
    """Convert a tree or a grammar to NLTK's type for it.

    Args:
        given: A `Tree`, or a `Grammar` whose weights are normalised.

    Returns:
        An `nltk.Tree` or an `nltk.PCFG`.

    Raises:
        InputError: `given` is neither a tree nor a grammar.
        GrammarError: The grammar's weights are not normalised.
    """
    if isinstance(given, Tree):
        return _rebuilt(given, Tree, lambda node: node.children, lambda node, children: nltk.Tree(node.label, children))
    if not isinstance(given, Grammar):
        raise InputError(f"to_nltk takes a Tree or a Grammar of deductive's, not {type(given).__name__}")
    productions = [
        nltk.ProbabilisticProduction(
            nltk.Nonterminal(rule.parent),
            [nltk.Nonterminal(child) if isinstance(child, str) else child.word for child in rule.children],
            prob=rule.weight,
        )
        for rule in given.ordinary_productions
    ]
    try:
        return nltk.PCFG(nltk.Nonterminal(given.start), productions)
    except ValueError as error:
        raise GrammarError(f"NLTK takes only normalised weights: {error}") from None


def from_nltk(given: Any) -> Any:
    """Convert one of NLTK's trees or grammars to this package's type for it.

    Args:
        given: An `nltk.Tree`, an `nltk.PCFG`, or an `nltk.CFG` without features.

    Returns:
        A `Tree` or a `Grammar`. A PCFG keeps its weights. In a CFG, the rules of a nonterminal become equally likely.

    Raises:
        InputError: `given` is none of those.
    """
    if isinstance(given, nltk.Tree):
        return _rebuilt(given, nltk.Tree, list, _as_node)
    _need_grammar(given)
    weighted = ((rule.lhs(), rule.rhs(), _weight(rule)) for rule in given.productions())
    return _grammar(weighted, given, lambda symbol: str(symbol.symbol()), str)


def _as_node(node: Any, children: list[Any]) -> Tree:
    return Tree(str(node.label()), tuple(map(_as_child, children)))


def _as_child(child: object) -> Tree | str:
    """Convert a child of an NLTK tree. A tagged word, which NLTK has as a tuple, becomes `word/TAG`."""
    if isinstance(child, Tree):
        return child
    return "/".join(child) if isinstance(child, tuple) else str(child)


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
    """Build a `Grammar` from the (left side, right side, weight) triples of the NLTK grammar `source`.

    `name` and `word` turn its nonterminals and its terminals into strings.
    """
    productions = [
        Production(
            name(lhs),
            [name(child) if isinstance(child, nltk.Nonterminal) else Terminal(word(child)) for child in rhs],
            weight,
        )
        for lhs, rhs, weight in weighted
    ]
    return Grammar.of(productions, name(source.start()), normalize=not isinstance(source, nltk.PCFG))


def _rebuilt(root: Any, kind: type, children_of: Callable[[Any], Any], make: Callable[[Any, list[Any]], Any]) -> Any:
    """Copy a tree into another type, bottom-up and without recursion, so that a deep tree is no problem.

    Args:
        root: The tree to copy.
        kind: The type of its nodes. Any other child is a leaf, and is kept as it is.
        children_of: Gives a node's children.
        make: Makes a new node from the old one and its copied children.
    """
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
    """The base of the parsers here: it translates an NLTK grammar for a `Parser`, and translates the trees back.

    NLTK's nonterminals and words may be any hashable values, so the `Parser` gets a numbered name for each.
    """

    def __init__(self, grammar: Any, max_length: int) -> None:
        _need_grammar(grammar)
        self._max_length = max_length
        self._grammar, self._names, self._words = grammar, dict[Any, str](), dict[Hashable, str]()
        # Where a rule is listed twice, NLTK's best tree has the better one.
        weights: dict[tuple[Any, tuple[Any, ...]], float] = {}
        for production in grammar.productions():
            sides = production.lhs(), production.rhs()
            weights[sides] = max(_weight(production), weights.get(sides, 0))
        numbered = _grammar(
            ((*rule, weight) for rule, weight in weights.items()),
            grammar,
            lambda symbol: self._names.setdefault(symbol, f"N{len(self._names)}"),
            lambda word: self._words.setdefault(word, str(len(self._words))),
        )
        self._parser = Parser(numbered, max_length=max_length)
        self._labels = {name: symbol.symbol() for symbol, name in self._names.items()}
        self._weights = {(rule.parent, *map(_key, rule.children)): rule.weight for rule in numbered.productions}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the NLTK grammar and the limit on length. The parser is built again from them."""
        return partial(type(self), max_length=self._max_length), (self._grammar,)

    def grammar(self) -> Any:
        """Return the NLTK grammar that this parser was given."""
        return self._grammar

    def trace(self, trace: int = 2) -> None:
        """Do nothing. To see a parser's work, use `deductive parse --chart` or `--trace`."""

    def _numbered(self, tokens: Sequence[Hashable]) -> list[str]:
        """Translate tokens to their numbered names. For an unknown word, NLTK raises its own `ValueError`."""
        if not all(map(self._words.__contains__, tokens)):
            self._grammar.check_coverage(tokens)
        return [self._words[token] for token in tokens]

    def _tree(self, parse: Parse, tokens: Sequence[Hashable]) -> Any:
        """Convert a parse to an `nltk.ProbabilisticTree`, in which each node has the probability of its subtree.

        The probabilities are kept as logarithms, which do not underflow.
        """
        leaves = iter(tokens)

        def make(node: Tree, children: list[Any]) -> Any:
            right_side = (child if isinstance(child, str) else child.label for child in node.children)
            weight = self._weights[node.label, *right_side]
            below = sum(child.logprob() for child in children if isinstance(child, nltk.Tree))
            return nltk.ProbabilisticTree(self._labels[node.label], children, logprob=math.log2(weight) + below)

        def children_of(node: Tree) -> Iterator[Any]:
            return (next(leaves) if isinstance(child, str) else child for child in node.children)

        return _rebuilt(parse.tree, Tree, children_of, make)


def _key(child: str | Terminal) -> str:
    return child if isinstance(child, str) else child.word


class ViterbiParser(_Parser):
    """A replacement for `nltk.ViterbiParser`, which finds the most probable tree.

    Args:
        grammar: An `nltk.PCFG`, or an `nltk.CFG`, in which a nonterminal's rules then count as equally likely.
        trace: Ignored, and accepted because NLTK's parser takes it.
        max_time: Ignored likewise.
        max_length: The most tokens that a sentence may have.

    Raises:
        InputError: `grammar` is not one of those, or has features.
    """

    def __init__(
        self, grammar: Any, trace: int = 0, max_time: float | None = None, *, max_length: int = DEFAULT_MAX_LENGTH
    ) -> None:
        super().__init__(grammar, max_length)

    def parse(self, tokens: Iterable[Hashable]) -> Iterator[Any]:
        """Parse one sentence.

        Args:
            tokens: The sentence's words.

        Returns:
            An iterator with the most probable tree, as an `nltk.ProbabilisticTree`. It is empty if there is no parse.

        Raises:
            ValueError: The grammar lacks one of the words, as in NLTK.
            LimitError: The sentence is past a limit, such as `max_length`.
        """
        tokens = list(tokens)
        return self._best(self._parser.parse(self._numbered(tokens)), tokens)

    def parse_sents(self, sents: Iterable[Iterable[Hashable]], *args: Any, **kwargs: Any) -> Iterator[Iterator[Any]]:
        """Parse many sentences, in batches and on all cores.

        Args:
            sents: The sentences, each as its words.
            *args: Arguments for the `parse` method of a subclass. With any, the sentences are parsed one by one.
            **kwargs: Keyword arguments for it, likewise.

        Returns:
            For each sentence, an iterator like that of `parse`. A sentence's error is raised when its iterator is read.
        """
        if args or kwargs:  # they are for the `parse` of a subclass
            return (self.parse(sent, *args, **kwargs) for sent in sents)
        for_trees, for_parser = tee(map(list, sents))
        numbered = ([self._words.get(token, "?") for token in tokens] for tokens in for_parser)
        return map(self._checked, self._parser.parse_all(numbered), for_trees)

    def _checked(self, parse: Parse, tokens: Sequence[Hashable]) -> Iterator[Any]:
        """Yield the parse's tree, but first raise NLTK's error if the sentence has an unknown word."""
        self._numbered(tokens)
        yield from self._best(parse, tokens)

    def _best(self, parse: Parse, tokens: Sequence[Hashable]) -> Iterator[Any]:
        if parse.refused:
            raise LimitError(parse.reason)
        return iter([self._tree(parse, tokens)] if parse.tree else [])

    def __repr__(self) -> str:
        return f"<ViterbiParser for {self._grammar!r}>"


class InsideChartParser(_Parser):
    """A replacement for `nltk.InsideChartParser`, which yields every tree, from the most probable down.

    Args:
        grammar: An `nltk.PCFG`, or an `nltk.CFG`, in which a nonterminal's rules then count as equally likely.
        beam_size: Ignored: no tree is lost to pruning.
        trace: Ignored, and accepted because NLTK's parser takes it.
        max_length: The most tokens that a sentence may have.

    Raises:
        InputError: `grammar` is not one of those, or has features.
    """

    def __init__(
        self, grammar: Any, beam_size: int = 0, trace: int = 0, *, max_length: int = DEFAULT_MAX_LENGTH
    ) -> None:
        super().__init__(grammar, max_length)
        self.beam_size = beam_size

    # This parser has no queue of edges, but a program may call NLTK's method on a queue of its own.
    sort_queue = nltk.InsideChartParser.sort_queue

    def parse(self, tokens: Iterable[Hashable]) -> Iterator[Any]:
        """Parse one sentence.

        Args:
            tokens: The sentence's words.

        Returns:
            An iterator of `nltk.ProbabilisticTree`s, the most probable first. Each is found only when it is asked for.

        Raises:
            ValueError: The grammar lacks one of the words, as in NLTK.
            LimitError: The sentence is past a limit, or it has infinitely many trees and more than 1,000 are read.
        """
        tokens = list(tokens)
        numbered = self._numbered(tokens)
        return (self._tree(parse, tokens) for parse in self._unless_infinite(self._parser.kbest(numbered), numbered))

    @cached_property
    def _counter(self) -> Parser:
        return Parser(self._parser.grammar, semiring="count", max_length=self._parser.max_length)

    def _unless_infinite(self, parses: Iterator[Parse], numbered: list[str]) -> Iterator[Parse]:
        """Yield the parses, but raise `LimitError` after `MOST_ENDLESS` of them if there are infinitely many."""
        yield from islice(parses, MOST_ENDLESS)
        if (following := next(parses, None)) is not None:
            if self._counter.parse(numbered).value == math.inf:
                raise LimitError("a cycle gives this sentence endless trees; take the first few, as with islice")
            yield following
        yield from parses


class ChartParser(InsideChartParser):
    """A replacement for `nltk.ChartParser`, which yields every tree, without probabilities.

    NLTK's four standard strategies all find every tree, so the choice among them makes no difference here. With any
    other list of chart rules, NLTK's own parser does the work, after a warning. The arguments from `trace` to
    `max_time` go to that parser, so they matter only then, and to `chart_parse`.

    Args:
        grammar: An `nltk.CFG` without features, or an `nltk.PCFG`.
        strategy: A list of NLTK's chart rules.
        trace: How much NLTK's parser prints of its work.
        trace_chart_width: The width of the chart that it prints.
        use_agenda: Whether it uses its agenda-based algorithm.
        chart_class: The class of its chart.
        max_time: Its limit on time, in releases of NLTK that have one.
        max_length: The most tokens that a sentence may have.

    Raises:
        InputError: `grammar` is not one of those, or has features.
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
        self._nltk_parser = nltk.ChartParser(*self._arguments[: len(inspect.signature(nltk.ChartParser).parameters)])
        self._finds_every_tree = _is_standard(strategy)
        if not self._finds_every_tree:
            message = "this strategy is none of NLTK's four, and may find other trees, so NLTK's slower parser runs it"
            warnings.warn(message, DeductiveWarning, 2)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), max_length=self._max_length), self._arguments

    def chart_parse(self, tokens: Iterable[Hashable], trace: int | None = None) -> Any:
        """Return NLTK's chart of edges for a sentence. NLTK's own parser builds it, so this is no faster."""
        return self._nltk_parser.chart_parse(tokens, trace)

    def parse(self, tokens: Iterable[Hashable], tree_class: Any = nltk.Tree) -> Iterator[Any]:
        """Parse one sentence.

        Args:
            tokens: The sentence's words.
            tree_class: The class of the trees, which is called with a label and a list of children.

        Returns:
            An iterator over all the sentence's trees.

        Raises:
            ValueError: The grammar lacks one of the words, as in NLTK.
            LimitError: The sentence is past a limit, or it has infinitely many trees and more than 1,000 are read.
        """
        if not self._finds_every_tree:
            trees: Iterator[Any] = self._nltk_parser.parse(tokens, tree_class)
            return trees

        def make(node: Any, children: list[Any]) -> Any:
            return tree_class(node.label(), children)

        return (_rebuilt(tree, nltk.Tree, list, make) for tree in super().parse(tokens))


def _is_standard(strategy: Sequence[Any]) -> bool:
    """Whether a strategy has the rules of one of NLTK's top-down, bottom-up or left-corner ones, in any order."""
    standard = (nltk_chart.TD_STRATEGY, nltk_chart.BU_STRATEGY, nltk_chart.BU_LC_STRATEGY, nltk_chart.LC_STRATEGY)
    return any(set(map(type, strategy)) == set(map(type, rules)) for rules in standard)
