"""A grammar, a rule set, a semiring and a strategy: tokens in, trees or totals out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import tee
from typing import Any

from attrs import field, frozen

from deductive.engine.chart import Chart
from deductive.engine.choice import BackendName
from deductive.engine.solver import Solver
from deductive.errors import DivergenceError, InputError, LimitError, OptionError
from deductive.files import split_fields
from deductive.grammar import Grammar
from deductive.limits import DEFAULT_MAX_LENGTH
from deductive.logic import Item, System
from deductive.semirings import VITERBI, Semiring, as_semiring
from deductive.spans import SpanChart
from deductive.strategies import AStar, Strategy, as_strategy
from deductive.systems.feeds import Feed
from deductive.systems.rule_set import RuleSet, as_rule_set
from deductive.systems.trees import TreeReader, label_text
from deductive.treebank import Tree

Sentence = Sequence[str] | str


def as_tokens(sentence: Sentence) -> tuple[str, ...]:
    return tuple(split_fields(sentence) if isinstance(sentence, str) else sentence)


def as_grammar(grammar: Grammar | None) -> Grammar:
    if not isinstance(grammar, Grammar | None):
        raise OptionError(f"a parser needs a Grammar, such as Grammar.read(path), not {grammar!r}")
    return grammar or Grammar.english()


def check_length(tokens: int, limit: int) -> None:
    if tokens > limit:
        raise LimitError(f"{tokens} tokens, and the limit is {limit} (--max-length raises it)")


@frozen
class Parse:
    """The answer for one sentence.

    Attributes:
        value: under Viterbi the tree's natural log probability, under inside the sentence's; the number of
            trees, which may be `math.inf`; or a truth value. With no parse, the semiring's zero.
        tree: the best tree, under Viterbi.
        exact: False if pruning dropped anything.
        reason: why there is no parse, or None if there is one.
        refused: whether the sentence is past a limit, so that nothing is known about it.
    """

    tokens: tuple[str, ...]
    value: Any
    tree: Tree | None = None
    exact: bool = True
    reason: str | None = None
    refused: bool = field(default=False, kw_only=True)


class Parser:
    """Parses with a grammar as it is written. One parser can be shared by threads.

    Args:
        grammar: by default, the small English one.
        rules: "cky", "ternary", "parent", "earley", a `System` or a `RuleSet`. By default "cky", or "parent"
            for a grammar in parent form.
        semiring: a `Semiring`, or "viterbi", "inside", "count" or "boolean".
        strategy: a `Strategy`, or its spelling, such as "topk:5".
        max_length: longer sentences are refused.
        max_items: so are those for which an agenda would derive more items.
        backend: "interpreter" needs no compiling, and is slow.
    """

    def __init__(
        self,
        grammar: Grammar | None = None,
        *,
        rules: RuleSet | System | str | None = None,
        semiring: Semiring[Any] | str = "viterbi",
        strategy: Strategy | str = "exhaustive",
        max_length: int = DEFAULT_MAX_LENGTH,
        max_items: int | None = None,
        backend: BackendName | None = None,
    ) -> None:
        if max_length < 0:
            raise OptionError(f"the most tokens in a sentence cannot be {max_length}")
        self.semiring, self.strategy = as_semiring(semiring), as_strategy(strategy)
        self.grammar, self.max_length, self._max_items = as_grammar(grammar), max_length, max_items
        self.rules = as_rule_set(rules or ("parent" if self.grammar.parent_form else "cky"))
        self._feed, self._uses_estimate = Feed(self.grammar, self.rules.system), self.strategy.uses_estimate
        self.solver = self._make_solver(self.semiring, backend)
        self._trees = TreeReader(self._feed.tree_names)

    def _make_solver(self, semiring: Semiring[Any], backend: BackendName | None) -> Solver:
        strategy, own = self.strategy, self.rules.inputs(self.grammar) if self.rules.inputs else {}
        inputs, labels = self._feed.fixed(strategy.prunes, strategy.uses_estimate, complete=not own)
        if isinstance(strategy, AStar) and not strategy.function and strategy.projection is None:
            strategy = AStar(projection=self._feed.projection(labels))
        try:
            return Solver(
                self.rules.system,
                {**inputs, **own},
                semiring=semiring,
                strategy=strategy,
                labels=labels,
                backend=backend,
                max_items=self._max_items,
            )
        except DivergenceError as error:
            labelled = [item.labels for item in error.items if isinstance(item, Item) and item.labels]
            names = dict.fromkeys(label_text(own) for own in labelled if type(own[0]) is str)
            raise DivergenceError(list(names) or error.items, error.semiring, error.context) from None

    @property
    def backend(self) -> str:
        return self.solver.backend

    def parse(self, sentence: Sentence) -> Parse:
        """A sentence is a list of tokens, or a string of them with spaces or tabs between."""
        tokens, words, rejected = self._read(sentence)
        try:
            return rejected or self._answer(tokens, self._run(self.solver, words))
        except LimitError as error:
            return self.refusal(tokens, error)

    def parse_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Parse]:
        """Lazily and in order, on `jobs` threads (all cores). It reads ahead, and is faster than a loop."""
        if isinstance(sentences, str):
            raise InputError("parse_all takes many sentences; give one string to parse")
        mine, ahead = tee(map(self._read, sentences))
        problems = (
            None if rejected else self._feed.sentence(words, self._uses_estimate) for _, words, rejected in ahead
        )
        for (tokens, _, rejected), chart in zip(mine, self.solver.attempt_all(problems, jobs), strict=True):
            try:
                if isinstance(chart, LimitError):
                    raise chart
                answer = self._answer(tokens, chart) if chart else rejected
            except LimitError as error:
                answer = self.refusal(tokens, error)
            assert answer is not None
            yield answer

    def chart(self, sentence: Sentence) -> SpanChart:
        """Every span of the sentence that has a proof. Raises `LimitError` for a sentence past a limit."""
        tokens, words, rejected = self._read(sentence)
        if rejected and rejected.refused:
            raise LimitError(rejected.reason)
        return SpanChart(tokens, self._run(self.solver, words), lambda: self._run(self._viterbi, words))

    @cached_property
    def _viterbi(self) -> Solver:
        try:
            return self._make_solver(VITERBI, None)
        except DivergenceError as error:
            raise DivergenceError(error.items, error.semiring, ", from which statistics take their ratios") from None

    def _run(self, solver: Solver, words: Sequence[str | None]) -> Chart:
        return solver.run(None, **self._feed.sentence(words, self._uses_estimate))

    def _read(self, sentence: Sentence) -> tuple[tuple[str, ...], list[str | None], Parse | None]:
        """The tokens, the terminals that they match, and the answer if it is known without parsing."""
        tokens = as_tokens(sentence)
        try:
            check_length(len(tokens), self.max_length)
        except LimitError as error:
            return tokens, [], self.refusal(tokens, error)
        words = list(map(self.grammar.terminal_for, tokens))
        if None not in words:
            return tokens, words, None
        unknown = dict.fromkeys(token for token, word in zip(tokens, words, strict=True) if word is None)
        reason = f"unknown word{'s' * (len(unknown) > 1)} {', '.join(map(repr, unknown))}"
        return tokens, words, Parse(tokens, self.semiring.zero, reason=reason)

    def refusal(self, tokens: tuple[str, ...], reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return Parse(tokens, self.semiring.zero, exact=False, reason=str(reason), refused=True)

    def _tree(self, chart: Chart, tokens: tuple[str, ...]) -> Tree:
        return (self.rules.tree or self._trees.tree)(chart.proof(), tokens)

    def _answer(self, tokens: tuple[str, ...], chart: Chart) -> Parse:
        if chart.proved:
            tree = self._tree(chart, tokens) if chart.derivation else None
            return Parse(tokens, chart.value, tree, chart.exact)
        if chart.exact:
            reason = f"the grammar does not derive {'these words' if tokens else 'the empty sentence'}"
            return Parse(tokens, chart.value, reason=f"{reason} from {self.grammar.start}")
        reason = "pruning left no parse, although the grammar may have one: widen the beam, or drop retry=no"
        return Parse(tokens, chart.value, exact=False, reason=reason)
