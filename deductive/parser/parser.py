"""A grammar, a rule set, a semiring and a strategy: tokens in, trees or totals out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, tee
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve

from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.engine.solver.choice import BackendName
from deductive.engine.solver.posterior import Posterior
from deductive.errors import InputError, LimitError, OptionError
from deductive.grammar import Grammar
from deductive.logic import System
from deductive.parser.answers import Parse
from deductive.parser.cascade import Cascade, Choices, ModelCascade
from deductive.parser.decoding import Decoded
from deductive.parser.joining import (
    Combine,
    answers_for_line,
    best_combinations,
    in_step,
    joined,
    k_best_combinations,
    reason_for_line,
)
from deductive.parser.lookup import Reading, tokenized
from deductive.parser.span_chart import SpanChart
from deductive.parser.trees import in_the_grammars_terms
from deductive.semirings import INSIDE, VITERBI, Semiring, as_semiring
from deductive.semirings.builtin import NAMED
from deductive.strategies import Strategy, as_strategy
from deductive.systems.rule_set import RuleSet, as_rule_set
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
    """The grammar, by default the English model, and set to tokenize strings or not if `tokenize` is given."""
    if not isinstance(grammar, Grammar | None):
        raise OptionError(f"a parser needs a Grammar, such as Grammar.read(path), not {grammar!r}")
    grammar = grammar or Grammar.english()
    return grammar if tokenize is None else evolve(grammar, tokenizes=tokenize)


def _many(sentences: Iterable[Sentence]) -> Iterable[Sentence]:
    if isinstance(sentences, str):
        raise InputError("parse_all takes many sentences; give one string to parse, or prose to split_sentences first")
    return sentences


def _cascade(grammar: Grammar, choices: Choices) -> Cascade:
    """The stages of this kind of grammar or model. Each kind's code is imported only if it is used."""
    if grammar.trained is None:
        return Cascade(grammar, choices)
    if grammar.trained.latent:
        from deductive.parser.latent_cascade import latent_cascade

        return latent_cascade(grammar, choices)
    if grammar.trained.head_words:
        from deductive.parser.lexicalized_pass import LexicalizedCascade

        return LexicalizedCascade(grammar, choices)
    return ModelCascade(grammar, choices)


class Parser:
    """Parses sentences with a grammar or a trained model. One parser can be shared by threads.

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
        max_length: sentences with more tokens are refused.
        max_items: sentences for which an agenda would derive more items are refused.
        backend: "dense", "agenda" or "interpreter", which compiles nothing and is slow. By default the fastest.
        tokenize: whether a string is running English text. By default it is for the bundled model alone.

    Attributes:
        solver: the engine's solver that fills the chart.

    Raises:
        OptionError: if the semiring, the strategy and the back end cannot give right answers together.
        DivergenceError: if a cycle of the grammar has no finite value in the semiring.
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
        limits: dict[str, Any] = {"max_length": max_length, "max_items": max_items}
        name = next((name for name, builtin in NAMED.items() if builtin is semiring), semiring)
        self._arguments = {"rules": rules, "semiring": name, "strategy": strategy, "backend": backend, **limits}
        self.semiring, chosen = as_semiring(semiring), as_strategy(strategy) if strategy else None
        if chosen:
            chosen.check(self.semiring)
        self.grammar, self.max_length = as_grammar(grammar, tokenize), max_length
        choices = Choices(rules=rules, semiring=self.semiring, strategy=chosen, backend=backend, **limits)
        self._cascade = cascade = _cascade(self.grammar, choices)
        self.rules = as_rule_set(rules) if rules else cascade.rules
        self.strategy, self.solver = chosen or cascade.strategy, cascade.solver

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the grammar and the settings only. Kernels are loaded again from the cache."""
        return partial(Parser, **self._arguments), (self.grammar,)

    @property
    def backend(self) -> str:
        """The name of the back end that `solver` runs on. With a latent model, that is the one of its first stage."""
        return self.solver.backend

    def parse(self, sentence: Sentence, *, decode: Decoder = "best", confidence: bool = False) -> Parse:
        """Parse one sentence. One that has no parse, or is past a limit, gets an answer that says so.

        Args:
            sentence: its tokens, or a line of text.
            decode: "best" for the most probable tree, or "mbr" for the one with the fewest wrong and missing
                constituents to be expected.
            confidence: whether to find each constituent's posterior probability.
        """
        line = self._tokenized(sentence)
        if decode != "best" or confidence or len(sentences_in(line)) > 1:
            return next(self.parse_all([line], 1, decode=decode, confidence=confidence))
        return self._cascade.decoding.best_of_one(self._cascade.lookup.read(line))

    def parse_all(
        self,
        sentences: Iterable[Sentence],
        jobs: int | None = None,
        *,
        decode: Decoder = "best",
        confidence: bool = False,
    ) -> Iterator[Parse]:
        """As `parse` for each sentence, lazily and in order, on `jobs` threads (by default, one for each core).

        It reads ahead, so that sentences of one length share vector instructions, and is faster than a loop.
        """
        if decode not in ("best", "mbr"):
            raise OptionError(f"unknown decoder {decode!r}: choose best or mbr, or call sample")
        cascade = self._for_many_trees() if decode == "mbr" or confidence else self._cascade
        decoder = cascade.decoding.minimum_risk if decode == "mbr" else cascade.decoding.best
        found = self._by_line(cascade, sentences, partial(decoder, jobs=jobs), in_step, confidence, jobs)
        return (parses[0] for parses in found)

    def kbest(self, sentence: Sentence, k: int | None = None) -> Iterator[Parse]:
        """The `k` best parses of one sentence, or all, from the best down. There may be none.

        Each is found when it is asked for, except with a latent model, whose `k` candidates are found and sorted first.

        Raises:
            LimitError: for a sentence that is past a limit.
        """
        cascade, line = self._for_many_trees(), self._tokenized(sentence)
        readings = [cascade.lookup.read(part).within_limits() for part in sentences_in(line)]
        lists = [cascade.decoding.k_best_of_one(reading, k) for reading in readings]
        if len(lists) == 1:
            return lists[0]
        return (joined(line, parses, VITERBI) for parses in islice(best_combinations(lists), k))

    def kbest_all(
        self, sentences: Iterable[Sentence], k: int | None, jobs: int | None = None, *, confidence: bool = False
    ) -> Iterator[list[Parse]]:
        """For each sentence its `k` best parses, or else the one answer that says why it has none.

        With `k=None` it has all of them, and a sentence that has more than a million is refused.
        """
        cascade = self._for_many_trees()
        decoder = partial(cascade.decoding.k_best, k=k, jobs=jobs)
        return self._by_line(cascade, sentences, decoder, partial(k_best_combinations, k=k), confidence, jobs)

    def sample(self, sentence: Sentence, count: int = 1, seed: int | None = None) -> list[Parse]:
        """Draw `count` parses independently, each in proportion to its probability. There may be none.

        Raises:
            LimitError: for a sentence that is past a limit.
        """
        for part in self.split(sentence):
            self._cascade.lookup.read(part).within_limits()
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
        """For each sentence `count` random parses, or else the one answer that says why it has none.

        A sentence's draws depend on the seed and on its place among the sentences, counted from `first`.
        """
        cascade = self._for_many_trees()
        decoder = partial(cascade.decoding.samples, count=count, seed=seed, first=first, jobs=jobs)
        return self._by_line(cascade, sentences, decoder, in_step, confidence, jobs, is_random=True)

    def posterior_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Posterior]:
        """The marginals of each sentence's items, found in batches.

        Raises:
            LimitError: for a sentence that is past a limit.
            InputError: for a line of several sentences. Pass each of `split` instead.
        """
        cascade = self._cascade.for_many_trees
        with in_the_grammars_terms():
            solver = cascade.solver.under(INSIDE)
        problems = (cascade.lookup.inputs(self._read_one(cascade, sentence)) for sentence in _many(sentences))
        return solver.posterior_all(problems, jobs=jobs)

    def split(self, sentence: Sentence) -> list[Tokenized]:
        """The sentences that are parsed one by one: those of a line of running text, or else just the one."""
        return sentences_in(self._tokenized(sentence))

    def chart(self, sentence: Sentence) -> SpanChart:
        """Every span of the sentence that has a proof, with its labels and their values.

        Raises:
            LimitError: for a sentence that is past a limit.
            InputError: for a line of several sentences. Pass each of `split` instead.
        """
        return self._cascade.chart(self._read_one(self._cascade, sentence))

    def diagnose(self, sentence: Sentence) -> Diagnosis:
        """How far the grammar gets with a sentence; of several on a line, with the first that it does not derive.

        Raises:
            LimitError: for a sentence that is past a limit.
        """
        derived = []
        for diagnosis in self._explainer.diagnoser.diagnose_all(self.split(sentence), 1):
            if isinstance(diagnosis, LimitError):
                raise diagnosis
            if not diagnosis.is_derived:
                return diagnosis
            derived.append(diagnosis)
        return derived[0].followed_by(derived[1:])

    def reasons(self, failures: Sequence[tuple[Sentence, Parse]], jobs: int | None = None) -> list[str]:
        """For sentences that have no parse, each with its answer: a line that says more than the answer's `reason`."""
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
        """Why the parser does not find this tree for its words: a missing rule, pruning, or a better tree."""
        from deductive.treebank.brackets import tree_from_text

        self._need_viterbi()
        return self._explainer.verdict(tree if isinstance(tree, Tree) else tree_from_text(tree))

    def refusal(self, tokens: tuple[str, ...], reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return self._cascade.answers.refusal(Reading(tokens, (), ()), reason)

    @cached_property
    def _explainer(self) -> Explainer:
        from deductive.parser.explaining import Explainer

        return Explainer(self._cascade)

    @cached_property
    def _confidences(self) -> Confidences:
        from deductive.parser.confidence import Confidences

        return Confidences(self._cascade.for_many_trees)

    def _need_viterbi(self) -> None:
        if self.semiring is not VITERBI:
            raise OptionError(
                f"this gives trees with their log probabilities, so it needs viterbi, not {self.semiring.name}"
            )

    def _for_many_trees(self) -> Cascade:
        self._need_viterbi()
        return self._cascade.for_many_trees

    def _tokenized(self, sentence: Sentence) -> Tokenized:
        return tokenized(sentence, self.grammar, self.max_length)

    def _read_one(self, cascade: Cascade, sentence: Sentence) -> Reading:
        """Look up a sentence for a question about the items of one chart."""
        first, *others = self.split(sentence)
        if others:
            raise InputError(
                f"this text has {len(others) + 1} sentences, and each has a chart of its own: "
                "pass each of parser.split(text) in turn"
            )
        return cascade.lookup.read(first).within_limits()

    def _by_line(
        self,
        cascade: Cascade,
        sentences: Iterable[Sentence],
        decoder: Callable[[Iterator[Reading]], Decoded],
        combine: Combine,
        confidence: bool,
        jobs: int | None,
        is_random: bool = False,
    ) -> Iterator[list[Parse]]:
        """Decode each sentence of each line alone, and then `combine` the lists of a line that has several."""
        lines, ahead = tee((line, sentences_in(line)) for line in map(self._tokenized, _many(sentences)))

        def readings() -> Iterator[Reading]:
            for number, (_, parts) in enumerate(ahead):
                for place, part in enumerate(parts):
                    reading = cascade.lookup.read(part)
                    yield reading._replace(line=number, place_in_line=place) if is_random else reading

        decoded = decoder(readings())
        lists = self._confidences.add(decoded, jobs) if confidence else (parses for _, parses in decoded)

        def answers() -> Iterator[list[Parse]]:
            for first, (line, parts) in zip(lists, lines, strict=True):
                if len(parts) == 1:
                    yield first
                else:
                    yield answers_for_line(line, [first, *islice(lists, len(parts) - 1)], combine, self.semiring)

        return answers()
