"""A grammar, a rule set, a semiring and a strategy: tokens in, trees or totals out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import islice, tee
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve

from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.engine.jit.compiling import can_compile
from deductive.engine.solver.chart import Chart
from deductive.engine.solver.choice import BackendName
from deductive.engine.solver.posterior import Posterior
from deductive.engine.solver.solver import Solver
from deductive.errors import DivergenceError, InputError, LimitError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.logic import System
from deductive.parser.answers import Answers, Parse
from deductive.parser.decoding import Decoded, Decoding, distinct
from deductive.parser.joining import (
    Combine,
    answers_for_line,
    best_combinations,
    in_step,
    joined,
    k_best_combinations,
    reason_for_line,
)
from deductive.parser.lookup import Lookup, Reading, tokenized
from deductive.parser.span_chart import SpanChart
from deductive.parser.trees import in_the_grammars_terms
from deductive.semirings import BOOLEAN, COUNT, ENTROPY, INSIDE, VITERBI, Semiring, as_semiring
from deductive.semirings.builtin import NAMED
from deductive.strategies import Strategy, as_strategy
from deductive.systems.rule_set import RULE_SETS, RuleSet, as_rule_set
from deductive.text.sentences import Sentence, Tokenized, sentences_in
from deductive.treebank import Tree

if TYPE_CHECKING:
    from deductive.parser.confidence import Confidences
    from deductive.parser.diagnosis import Diagnosis
    from deductive.parser.explaining import Explainer
    from deductive.parser.verdicts import Verdict

__all__ = ["Parse", "Parser", "as_grammar"]

Decoder = Literal["best", "mbr"]


def as_grammar(grammar: Grammar | None, tokenize: bool | None = None) -> Grammar:
    if not isinstance(grammar, Grammar | None):
        raise OptionError(f"a parser needs a Grammar, such as Grammar.read(path), not {grammar!r}")
    grammar = grammar or Grammar.english()
    return grammar if tokenize is None else evolve(grammar, tokenizes=tokenize)


def _many(sentences: Iterable[Sentence]) -> Iterable[Sentence]:
    if isinstance(sentences, str):
        raise InputError("parse_all takes many sentences; give one string to parse, or prose to split_sentences first")
    return sentences


class Parser:
    """Parses with a grammar as it is written. One parser can be shared by threads.

    A sentence is a list of tokens, a string of them with spaces or tabs between, or `Constrained`. In a list, a token
    may be `Tagged`, or a dict of weighted alternatives. If strings are tokenized, one may hold several sentences: each
    is then parsed alone, their values are multiplied, and their trees become the children of one root.

    Args:
        grammar: by default, the bundled English model.
        rules: "cky", "ternary", "parent", "earley", a `System` or a `RuleSet`. By default "cky", or "parent"
            for a grammar in parent form.
        semiring: a `Semiring`, or "viterbi", "inside", "count", "boolean" or "entropy".
        strategy: a `Strategy`, or its spelling, such as "topk:5". By default "exhaustive"; but to find the best tree
            alone, a model may name another.
        max_length: longer sentences are refused.
        max_items: so are those for which an agenda would derive more items.
        backend: "interpreter" needs no compiling, and is slow.
        tokenize: whether a string is running English text. By default it is for the bundled model alone.
    """

    def __init__(
        self,
        grammar: Grammar | None = None,
        *,
        rules: RuleSet | System | str | None = None,
        semiring: Semiring[Any] | str = "viterbi",
        strategy: Strategy | str | None = None,
        max_length: int = DEFAULT_MAX_LENGTH,
        max_items: int | None = None,
        backend: BackendName | None = None,
        tokenize: bool | None = None,
    ) -> None:
        if max_length < 0:
            raise OptionError(f"the most tokens in a sentence cannot be {max_length}")
        name = next((name for name, own in NAMED.items() if own is semiring), semiring)
        self._settings: dict[str, Any] = {"rules": rules, "semiring": name, "strategy": strategy, "backend": backend}
        self._settings |= {"max_length": max_length, "max_items": max_items}
        self.semiring, self.strategy = as_semiring(semiring), as_strategy(strategy or "exhaustive")
        self.grammar, self.max_length, self._max_items = as_grammar(grammar, tokenize), max_length, max_items
        self._exhaustive_twin: Callable[[], Parser] = lambda: self
        trained = self.grammar.trained
        may_prune = strategy is None and can_compile()
        if may_prune and trained and (self.semiring is VITERBI or (trained.latent and self.semiring is ENTROPY)):
            self.strategy = as_strategy(trained.strategy)
            if self.strategy.prunes and not trained.latent:
                twin: Any = self._settings | {"strategy": "exhaustive"}
                self._exhaustive_twin = cache(partial(Parser, self.grammar, **twin))
        # A latent model's trees are those of its plain rules. Its exact sums need no forest, but all the subsymbols.
        is_refined = self.semiring in (VITERBI, ENTROPY) or (self.semiring is INSIDE and self.strategy.prunes)
        fed = self.grammar if is_refined or self.semiring in (COUNT, BOOLEAN) else self.grammar.flattened()
        self.rules = as_rule_set(rules or ("parent" if self.grammar.parent_form else "cky"))
        self._backend = backend
        self._compiled, system = (
            CompiledGrammar(fed, self.rules.system, takes_tags=True, is_refined=is_refined),
            self.rules.system,
        )
        self._lookup = Lookup(self.grammar, self._compiled, system, max_length, self.strategy.uses_estimate)
        if has_heads := bool(self.grammar.trained and self.grammar.trained.head_words):
            self._lexicalize()
        self.solver = self._make_solver(self.semiring, self._backend)
        zero = self.semiring.zero
        self._answers = Answers(self._lookup, self._compiled, self.rules, self.grammar.start, zero, not has_heads)
        if trained and self.semiring is COUNT and (rules is None or rules in RULE_SETS):
            from deductive.parser.tree_counts import TreeCounter

            unpruned = partial(self._make_solver, COUNT, backend, as_strategy("exhaustive"))
            counter = TreeCounter(
                self.grammar, self._compiled, self._lookup, unpruned, backend=backend, max_items=max_items
            )
            self._answers.total = counter.count
        self._decoding = Decoding(self.solver, self._lookup, self._compiled, self._answers, bool(self.grammar.trained))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes its own."""
        return partial(Parser, **self._settings), (self.grammar,)

    def _lexicalize(self) -> None:
        """The rules, the pruning and the back end that were asked for become those of the coarser pass."""
        from deductive.parser.lexicalized_pass import LEXICALIZED, LexicalizedLookup

        exhaustive = as_strategy("exhaustive")
        coarse = self._lookup, self._make_solver(INSIDE, self._backend, None if self.strategy.prunes else exhaustive)
        self.rules, self.strategy = LEXICALIZED, exhaustive
        self._backend = "interpreter" if self._backend == "interpreter" else "agenda"
        self._compiled = CompiledGrammar(self.grammar, self.rules.system, takes_tags=True)
        self._lookup = LexicalizedLookup(self.grammar, self._compiled, self.max_length, coarse, self._backend)

    def _make_solver(
        self, semiring: Semiring[Any], backend: BackendName | None, strategy: Strategy | None = None
    ) -> Solver:
        strategy, own = strategy or self.strategy, self.rules.inputs(self.grammar) if self.rules.inputs else {}
        inputs, labels = self._compiled.fixed(strategy.prunes, strategy.uses_estimate, complete=not own)
        with in_the_grammars_terms():
            return Solver(
                self.rules.system,
                {**inputs, **own},
                semiring=semiring,
                strategy=self._compiled.projected(strategy, labels),
                labels=labels,
                backend=backend,
                max_items=self._max_items,
                refinements=self._compiled.refinements(),
            )

    @property
    def backend(self) -> str:
        return self.solver.backend

    def parse(self, sentence: Sentence, *, decode: Decoder = "best", confidence: bool = False) -> Parse:
        """`decode="mbr"` finds the tree with the fewest wrong and missing constituents to be expected."""
        line = self._tokenized(sentence)
        if decode != "best" or confidence or len(sentences_in(line)) > 1:
            return next(self.parse_all([line], 1, decode=decode, confidence=confidence))
        reading = self._lookup.read(line)
        try:
            return self._answers.rejection(reading) or self._answers.answer(reading, self._run(self.solver, reading))
        except LimitError as error:
            return self._answers.refusal(reading, error)

    def parse_all(
        self,
        sentences: Iterable[Sentence],
        jobs: int | None = None,
        *,
        decode: Decoder = "best",
        confidence: bool = False,
    ) -> Iterator[Parse]:
        """Lazily and in order, on `jobs` threads (all cores). It reads ahead, and is faster than a loop."""
        if decode not in ("best", "mbr"):
            raise OptionError(f"unknown decoder {decode!r}: choose best or mbr, or call sample")
        own = self._for_many_trees() if decode == "mbr" or confidence else self
        decoder = own._decoding.minimum_risk if decode == "mbr" else own._decoding.best
        found = own._by_line(sentences, partial(decoder, jobs=jobs), in_step, confidence, jobs)
        return (parses[0] for parses in found)

    def kbest(self, sentence: Sentence, k: int | None = None) -> Iterator[Parse]:
        """The parses from the best down, each found when it is asked for; without `k`, all. There may be none."""
        own, line = self._for_many_trees(), self._tokenized(sentence)
        lists = [own._kbest_of_one(part, k) for part in sentences_in(line)]
        if len(lists) == 1:
            return lists[0]
        return (joined(line, parses, VITERBI) for parses in islice(best_combinations(lists), k))

    def _kbest_of_one(self, sentence: Sentence, k: int | None) -> Iterator[Parse]:
        reading = self._lookup.read(sentence).within_limits()
        chart = self._run(self.solver, reading)
        proofs = enumerate(chart.kbest(k))
        parses = (self._answers.parse_of(reading, proof, chart.exact, not rank) for rank, proof in proofs)
        return distinct(parses) if self.grammar.trained else parses

    def kbest_all(
        self, sentences: Iterable[Sentence], k: int | None, jobs: int | None = None, *, confidence: bool = False
    ) -> Iterator[list[Parse]]:
        """For each sentence its `k` best parses, or else the one answer that says why it has none.

        With `k=None` it has all of them, and a sentence that has more than a million is refused.
        """
        own = self._for_many_trees()
        decoder = partial(own._decoding.k_best, k=k, jobs=jobs)
        return own._by_line(sentences, decoder, partial(k_best_combinations, k=k), confidence, jobs)

    def sample(self, sentence: Sentence, count: int = 1, seed: int | None = None) -> list[Parse]:
        """Parses that are drawn independently and in proportion to their weights. There may be none."""
        for part in self.split(sentence):
            self._lookup.read(part).within_limits()
        return [parse for parse in next(self.sample_all([sentence], count, seed, 1)) if parse.tree]

    def sample_all(
        self,
        sentences: Iterable[Sentence],
        count: int = 1,
        seed: int | None = None,
        jobs: int | None = None,
        *,
        first: int = 0,
        confidence: bool = False,
    ) -> Iterator[list[Parse]]:
        """As `kbest_all`. A sentence's draws depend on the seed and on its place, counted from `first`."""
        own = self._for_many_trees()
        decoder = partial(own._decoding.samples, count=count, seed=seed, first=first, jobs=jobs)
        return own._by_line(sentences, decoder, in_step, confidence, jobs)

    def posterior_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Posterior]:
        """The marginals of each sentence's items, in batches. Raises `LimitError` for a sentence past a limit."""
        own = self._exhaustive_twin()
        with in_the_grammars_terms():
            solver = own.solver.under(INSIDE)
        problems = (own._lookup.inputs(own._read_one(sentence)) for sentence in _many(sentences))
        return solver.posterior_all(problems, jobs=jobs)

    def split(self, sentence: Sentence) -> list[Tokenized]:
        """The sentences that are parsed one by one: those of a line of running text, or else just the one."""
        return sentences_in(self._tokenized(sentence))

    def chart(self, sentence: Sentence) -> SpanChart:
        """Every span of the sentence that has a proof. Raises `LimitError` for a sentence past a limit."""
        reading = self._read_one(sentence)
        return SpanChart(reading.tokens, self._run(self.solver, reading), lambda: self._run(self._viterbi, reading))

    def diagnose(self, sentence: Sentence) -> Diagnosis:
        """How far the grammar gets with a sentence; of several on a line, with the first that it does not derive.

        Raises `LimitError` for a sentence past a limit.
        """
        derived = []
        for found in self._explainer.diagnoser.diagnose_all(self.split(sentence), 1):
            if isinstance(found, LimitError):
                raise found
            if not found.is_derived:
                return found
            derived.append(found)
        return derived[0].followed_by(derived[1:])

    def reasons(self, failures: Sequence[tuple[Sentence, Parse]], jobs: int | None = None) -> list[str]:
        """For sentences that have no parse, with their answers: a line on each that says more than its `reason`."""
        failed, places = [], []
        for sentence, parse in failures:
            parts = self.split(sentence)
            answers = [parse] if len(parts) == 1 else parse.sentences or [*self.parse_all(parts, jobs)]
            place = next((place for place, answer in enumerate(answers) if answer.reason), 0)
            failed.append((parts[place], answers[place]))
            places.append((place, len(parts)))
        reasons = self._explainer.reasons(failed, lambda sentences: self.parse_all(sentences, jobs), jobs)
        return [reason_for_line(reason, *place) for reason, place in zip(reasons, places, strict=True)]

    def explain_tree(self, tree: Tree | str) -> Verdict:
        """Why the parser does not find this tree for its words, if it does not."""
        from deductive.treebank.brackets import tree_from_text

        self._need_viterbi()
        return self._explainer.verdict(tree if isinstance(tree, Tree) else tree_from_text(tree, leaves="plain"))

    def refusal(self, tokens: tuple[str, ...], reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return self._answers.refusal(Reading(tokens, (), ()), reason)

    @cached_property
    def _viterbi(self) -> Solver:
        try:
            return self._make_solver(VITERBI, None if self._backend == "dense" else self._backend)
        except DivergenceError as error:
            raise DivergenceError(error.items, error.semiring, ", from which statistics take their ratios") from None

    @cached_property
    def _explainer(self) -> Explainer:
        from deductive.parser.diagnosis import Diagnoser
        from deductive.parser.explaining import Explainer

        diagnoser = Diagnoser(self.grammar, self.max_length, "interpreter" if self._backend == "interpreter" else None)
        unpruned = partial(self._make_solver, VITERBI, self._backend, as_strategy("exhaustive"))
        return Explainer(self.grammar, self._compiled, self._lookup, self._answers, self.solver, unpruned, diagnoser)

    def _need_viterbi(self) -> None:
        if self.semiring is not VITERBI:
            raise OptionError(
                f"this gives trees with their log probabilities, so it needs viterbi, not {self.semiring.name}"
            )

    def _for_many_trees(self) -> Parser:
        """Unless a model is latent, its own pruning serves only for the best tree."""
        self._need_viterbi()
        return self._exhaustive_twin()

    def _run(self, solver: Solver, reading: Reading) -> Chart:
        return solver.run(None, **self._lookup.inputs(reading))

    def _tokenized(self, sentence: Sentence) -> Tokenized:
        return tokenized(sentence, self.grammar, self.max_length)

    def _read_one(self, sentence: Sentence) -> Reading:
        """For what shows the items of one chart."""
        first, *others = self.split(sentence)
        if others:
            raise InputError(
                f"this text has {len(others) + 1} sentences, and each has a chart of its own: "
                "pass each of parser.split(text) in turn"
            )
        return self._lookup.read(first).within_limits()

    def _by_line(
        self,
        sentences: Iterable[Sentence],
        decoder: Callable[[Iterator[Reading]], Decoded],
        combine: Combine,
        confidence: bool,
        jobs: int | None,
    ) -> Iterator[list[Parse]]:
        """Decode each sentence of each line alone, and then `combine` the lists of a line that has several."""
        lines, ahead = tee((line, sentences_in(line)) for line in map(self._tokenized, _many(sentences)))

        def readings() -> Iterator[Reading]:
            for _, parts in ahead:
                for place, part in enumerate(parts):
                    reading = self._lookup.read(part)
                    yield reading._replace(place_in_line=place) if place else reading

        decoded = decoder(readings())
        found = self._confidences.add(decoded, jobs) if confidence else (parses for _, parses in decoded)

        def answers() -> Iterator[list[Parse]]:
            for first, (line, parts) in zip(found, lines, strict=True):
                if len(parts) == 1:
                    yield first
                else:
                    yield answers_for_line(line, [first, *islice(found, len(parts) - 1)], combine, self.semiring)

        return answers()

    @cached_property
    def _confidences(self) -> Confidences:
        from deductive.parser.confidence import Confidences

        with in_the_grammars_terms():
            return Confidences(self.grammar, self._compiled, self._lookup, self.solver.under(INSIDE), self._answers)
