"""A grammar, a rule set, a semiring and a strategy: tokens in, trees or totals out."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, tee
from math import inf
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve, field, frozen

from deductive.engine.batching import Bulk
from deductive.engine.chart import Chart
from deductive.engine.choice import BackendName
from deductive.engine.hypergraph import Hypergraph
from deductive.engine.proofs import Proof
from deductive.engine.questions.posterior import Posterior
from deductive.engine.questions.proving import best_proofs, least_risky_proof, sampled_proofs
from deductive.engine.solver import Solver, proofs_bulk
from deductive.errors import DivergenceError, InputError, LimitError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.parent_form import plain_name
from deductive.limits import DEFAULT_MAX_LENGTH, MOST_LISTED, check_count
from deductive.logic import Item, System
from deductive.parsing.lookup import Lookup, Reading, is_intermediate
from deductive.parsing.sentences import Sentence, Span
from deductive.semirings import COUNT, INSIDE, VITERBI, Semiring, as_semiring
from deductive.spans import SpanChart
from deductive.strategies import AStar, Strategy, as_strategy
from deductive.systems.feeds import Feed
from deductive.systems.rule_set import RuleSet, as_rule_set
from deductive.systems.trees import TreeReader, in_the_grammars_terms
from deductive.treebank import Tree
from deductive.treebank.brackets import spans_of, tree_from_text

if TYPE_CHECKING:
    from deductive.parsing.confidence import Confidences
    from deductive.parsing.diagnosis import Diagnoser, Diagnosis
    from deductive.parsing.verdicts import Judge, Verdict

Decoder = Literal["best", "mbr"]


def as_grammar(grammar: Grammar | None) -> Grammar:
    if not isinstance(grammar, Grammar | None):
        raise OptionError(f"a parser needs a Grammar, such as Grammar.read(path), not {grammar!r}")
    return grammar or Grammar.english()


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
        confidences: if they were asked for, the probability that the sentence's tree has each node of this one, in
            the order of `tree.walk()`.
    """

    tokens: tuple[str, ...]
    value: Any
    tree: Tree | None = None
    exact: bool = True
    reason: str | None = None
    refused: bool = field(default=False, kw_only=True)
    confidences: tuple[float | None, ...] | None = field(default=None, kw_only=True)

    def constituents(self) -> list[tuple[Span, float | None]]:
        """Each node of the tree, with its confidence if that is known."""
        spans = _spans(self.tree) if self.tree else []
        return list(zip(spans, self.confidences or [None] * len(spans), strict=True))


def _spans(tree: Tree) -> list[Span]:
    labels = (node.label for node in tree.walk() if isinstance(node, Tree))
    return [Span(*span, label) for span, label in zip(spans_of(tree), labels, strict=True)]


def _within_limits(reading: Reading) -> Reading:
    if reading.refusal:
        raise LimitError(reading.refusal)
    return reading


class Parser:
    """Parses with a grammar as it is written. One parser can be shared by threads.

    A sentence is a list of tokens, a string of them with spaces or tabs between, or `Constrained`. In a list, a token
    may be `Tagged`, or a dict of weighted alternatives.

    Args:
        grammar: by default, the small English one.
        rules: "cky", "ternary", "parent", "earley", a `System` or a `RuleSet`. By default "cky", or "parent"
            for a grammar in parent form.
        semiring: a `Semiring`, or "viterbi", "inside", "count", "boolean" or "entropy".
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
        self._feed, self._backend = Feed(self.grammar, self.rules.system, takes_tags=True), backend
        self._lookup = Lookup(self.grammar, self._feed, self.rules.system, max_length, self.strategy.uses_estimate)
        self.solver = self._make_solver(self.semiring, backend)
        self._trees = TreeReader(self._feed.tree_names)

    def _make_solver(self, semiring: Semiring[Any], backend: BackendName | None) -> Solver:
        strategy, own = self.strategy, self.rules.inputs(self.grammar) if self.rules.inputs else {}
        inputs, labels = self._feed.fixed(strategy.prunes, strategy.uses_estimate, complete=not own)
        if isinstance(strategy, AStar) and not strategy.function and strategy.projection is None:
            strategy = AStar(projection=self._feed.projection(labels))
        with in_the_grammars_terms():
            return Solver(
                self.rules.system,
                {**inputs, **own},
                semiring=semiring,
                strategy=strategy,
                labels=labels,
                backend=backend,
                max_items=self._max_items,
            )

    @property
    def backend(self) -> str:
        return self.solver.backend

    def parse(self, sentence: Sentence, *, decode: Decoder = "best", confidence: bool = False) -> Parse:
        """`decode="mbr"` finds the tree with the fewest wrong and missing constituents to be expected."""
        if decode != "best" or confidence:
            return next(self.parse_all([sentence], 1, decode=decode, confidence=confidence))
        reading = self._lookup.read(sentence)
        try:
            return self._rejection(reading) or self._answer(reading, self._run(self.solver, reading))
        except LimitError as error:
            return self.refusal(reading.tokens, error)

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
        if decode == "mbr":
            found = self._decode_all(sentences, INSIDE, lambda graph: [least_risky_proof(graph, self._part)], jobs)
        elif not confidence:
            return (parse for _, parse in self._parse_all(sentences, jobs))
        else:
            self._need_viterbi()
            found = ((reading, [parse]) for reading, parse in self._parse_all(sentences, jobs))
        return (parses[0] for parses in self._finish(found, confidence, jobs))

    def kbest(self, sentence: Sentence, k: int | None = None) -> Iterator[Parse]:
        """The parses from the best down, each found when it is asked for; without `k`, all. There may be none."""
        self._need_viterbi()
        reading = _within_limits(self._lookup.read(sentence))
        chart = self._run(self.solver, reading)
        return (self._parse_of(reading, proof, chart.exact, not rank) for rank, proof in enumerate(chart.kbest(k)))

    def kbest_all(
        self, sentences: Iterable[Sentence], k: int | None, jobs: int | None = None, *, confidence: bool = False
    ) -> Iterator[list[Parse]]:
        """For each sentence its `k` best parses, or else the one answer that says why it has none.

        With `k=None` it has all of them, and a sentence that has more than a million is refused.
        """
        most = MOST_LISTED if k is None else check_count(k, "parses")
        bulk = proofs_bulk(most if k else 1000)
        found = self._decode_all(
            sentences, VITERBI, lambda graph: [*islice(best_proofs(graph), most)], jobs, bulk, not k
        )
        return self._finish(found, confidence, jobs)

    def sample(self, sentence: Sentence, count: int = 1, seed: int | None = None) -> list[Parse]:
        """Parses that are drawn independently and in proportion to their weights. There may be none."""
        _within_limits(self._lookup.read(sentence))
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

        def draw(graph: Hypergraph) -> list[Proof]:
            return [*islice(sampled_proofs(graph, seed, first), count)]

        bulk = proofs_bulk(check_count(count, "samples"))
        return self._finish(self._decode_all(sentences, INSIDE, draw, jobs, bulk), confidence, jobs)

    def posterior_all(self, sentences: Iterable[Sentence], jobs: int | None = None) -> Iterator[Posterior]:
        """The marginals of each sentence's items, in batches. Raises `LimitError` for a sentence past a limit."""
        with in_the_grammars_terms():
            solver = self.solver.under(INSIDE)
        problems = (self._lookup.inputs(_within_limits(reading)) for reading in self._readings(sentences))
        return solver.posterior_all(problems, jobs=jobs)

    def chart(self, sentence: Sentence) -> SpanChart:
        """Every span of the sentence that has a proof. Raises `LimitError` for a sentence past a limit."""
        reading = _within_limits(self._lookup.read(sentence))
        return SpanChart(reading.tokens, self._run(self.solver, reading), lambda: self._run(self._viterbi, reading))

    def diagnose(self, sentence: Sentence) -> Diagnosis:
        """How far the grammar gets with a sentence. Raises `LimitError` for one past a limit."""
        (found,) = self._diagnoser.diagnose_all([sentence], 1)
        if isinstance(found, LimitError):
            raise found
        return found

    def reasons(self, failures: Sequence[tuple[Sentence, Parse]], jobs: int | None = None) -> list[str]:
        """For sentences that have no parse, with their answers: a line on each that says more than its `reason`."""
        from deductive.display.reasons import unknown_text

        reasons, stuck = [parse.reason or "" for _, parse in failures], {}
        for place, (sentence, parse) in enumerate(failures):
            reading = self._lookup.read(sentence)
            if reading.unknown:
                reasons[place] = unknown_text({token: self._diagnoser.spellings(token) for token in reading.unknown})
            elif parse.exact and not reading.fault and reading.tokens:
                stuck[place] = sentence
        for place, found in zip(
            stuck, self._diagnoser.diagnose_all([*stuck.values()], jobs) if stuck else (), strict=True
        ):
            if not isinstance(found, LimitError) and not found.is_derived:
                reasons[place] = str(found)
        return reasons

    def explain_tree(self, tree: Tree | str) -> Verdict:
        """Why the parser does not find this tree for its words, if it does not."""
        from deductive.parsing.verdicts import Verdict

        self._need_viterbi()
        tree = tree if isinstance(tree, Tree) else tree_from_text(tree)
        reading = _within_limits(self._lookup.read([*map(self._judge.token_for, tree.leaves())]))
        (value, missing), chart = self._judge.weigh(tree), self._run(self.solver, reading)
        best, dropped = self._answer(reading, chart), self._judge.first_dropped(tree, chart) if value > -inf else None
        return Verdict(
            tree=tree,
            start=self.grammar.start,
            missing=missing,
            value=value,
            dropped=dropped,
            best_tree=best.tree,
            best_value=best.value,
        )

    def refusal(self, tokens: tuple[str, ...], reason: object) -> Parse:
        """The answer for a sentence that is past a limit."""
        return Parse(tokens, self.semiring.zero, exact=False, reason=str(reason), refused=True)

    @cached_property
    def _viterbi(self) -> Solver:
        try:
            return self._make_solver(VITERBI, "interpreter" if self._backend == "interpreter" else None)
        except DivergenceError as error:
            raise DivergenceError(error.items, error.semiring, ", from which statistics take their ratios") from None

    @cached_property
    def _counter(self) -> Solver:
        return self.solver.under(COUNT)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        from deductive.parsing.diagnosis import Diagnoser

        return Diagnoser(self.grammar, self.max_length, "interpreter" if self._backend == "interpreter" else None)

    @cached_property
    def _judge(self) -> Judge:
        from deductive.parsing.verdicts import Judge

        return Judge(self.grammar, self._feed)

    @cached_property
    def _confidences(self) -> Confidences:
        from deductive.parsing.confidence import Confidences

        return Confidences(self.grammar, self._feed, self._lookup, self.solver)

    def _need_viterbi(self) -> None:
        if self.semiring is not VITERBI:
            raise OptionError(
                f"this gives trees with their log probabilities, so it needs viterbi, not {self.semiring.name}"
            )

    def _run(self, solver: Solver, reading: Reading) -> Chart:
        return solver.run(None, **self._lookup.inputs(reading))

    def _readings(self, sentences: Iterable[Sentence]) -> Iterator[Reading]:
        if isinstance(sentences, str):
            raise InputError("parse_all takes many sentences; give one string to parse")
        return map(self._lookup.read, sentences)

    def _problems(self, readings: Iterable[Reading]) -> Iterator[dict[str, object] | None]:
        return (None if own.fault or own.refusal else self._lookup.inputs(own) for own in readings)

    def _parse_all(self, sentences: Iterable[Sentence], jobs: int | None) -> Iterator[tuple[Reading, Parse]]:
        mine, ahead = tee(self._readings(sentences))
        for reading, chart in zip(mine, self.solver.attempt_all(self._problems(ahead), jobs), strict=True):
            try:
                if isinstance(chart, LimitError):
                    raise chart
                answer = self._answer(reading, chart) if chart else self._rejection(reading)
            except LimitError as error:
                answer = self.refusal(reading.tokens, error)
            assert answer is not None
            yield reading, answer

    def _decode_all(
        self,
        sentences: Iterable[Sentence],
        semiring: Semiring[Any],
        decode: Callable[[Hypergraph], Sequence[Proof | None]],
        jobs: int | None,
        bulk: Bulk | None = None,
        counts_first: bool = False,
    ) -> Iterator[tuple[Reading, list[Parse]]]:
        self._need_viterbi()
        with in_the_grammars_terms():
            solver = self.solver.under(semiring)
        readings = self._readings(sentences)
        mine, ahead = tee(self._few_enough(readings, jobs) if counts_first else readings)
        found = solver.ask_all(self._problems(ahead), lambda graph: (decode(graph), not graph.pruned), jobs, bulk)
        for reading, answer in zip(mine, found, strict=True):
            if isinstance(answer, tuple):
                proofs, exact = answer
                parses = [self._parse_of(reading, proof, exact, not k) for k, proof in enumerate(proofs) if proof]
                yield reading, parses or [self._failure(reading, exact)]
            else:
                yield reading, [self._rejection(reading) or self.refusal(reading.tokens, answer)]

    def _few_enough(self, readings: Iterator[Reading], jobs: int | None) -> Iterator[Reading]:
        mine, ahead = tee(readings)
        for reading, chart in zip(mine, self._counter.attempt_all(self._problems(ahead), jobs), strict=True):
            if isinstance(chart, Chart) and chart.value > MOST_LISTED:
                many = "infinitely many" if chart.value == inf else f"more than {MOST_LISTED:,}"
                reading = reading._replace(refusal=f"there are {many} parses: ask for the best few, as with --kbest 10")
            yield reading

    def _finish(
        self, answers: Iterator[tuple[Reading, list[Parse]]], confidence: bool, jobs: int | None
    ) -> Iterator[list[Parse]]:
        if not confidence:
            return (parses for _, parses in answers)
        with in_the_grammars_terms():
            return self._with_confidences(answers, self.solver.under(INSIDE), jobs)

    def _with_confidences(
        self, answers: Iterator[tuple[Reading, list[Parse]]], solver: Solver, jobs: int | None
    ) -> Iterator[list[Parse]]:
        (mine, ahead), wanted = tee(answers), dict[int, set[Span]]()

        def problems() -> Iterator[dict[str, object] | None]:
            for number, (reading, parses) in enumerate(ahead):
                wanted[number] = {span for parse in parses for span, _ in parse.constituents()}
                yield self._lookup.inputs(reading) if wanted[number] else None

        def count(graph: Hypergraph) -> tuple[float, dict[Span, float]]:
            return graph.value, self._confidences.counts(graph, wanted[graph.problem.number])

        for number, (found, (reading, parses)) in enumerate(
            zip(solver.ask_all(problems(), count, jobs), mine, strict=True)
        ):
            del wanted[number]
            if isinstance(found, tuple):
                known = {
                    span: self._confidences.probability(reading, found[0], span, n) for span, n in found[1].items()
                }
                yield [evolve(p, confidences=tuple(known[span] for span, _ in p.constituents())) for p in parses]
            else:
                yield [self.refusal(reading.tokens, found)] if found else parses

    def _part(self, item: Item) -> Hashable:
        """A constituent counts as a scorer would count it, without a treebank's annotations."""
        name = self._feed.tree_names.get(item.labels[0]) if item.relation in self._lookup.span_relations else None
        return None if name is None or is_intermediate(name) else (plain_name(name), item.positions)

    def _rejection(self, reading: Reading) -> Parse | None:
        if reading.refusal:
            return self.refusal(reading.tokens, reading.refusal)
        return Parse(reading.tokens, self.semiring.zero, reason=reading.fault) if reading.fault else None

    def _parse_of(self, reading: Reading, proof: Proof, exact: bool, is_first: bool = True) -> Parse:
        """The first tree is built at once, which shows whether the rule set's proofs read as trees."""
        tokens = self._lookup.leaves(reading, proof)
        read = self.rules.tree or (self._trees.tree if is_first else self._trees.unbuilt)
        return Parse(tokens, proof.value, read(proof, tokens), exact)

    def _answer(self, reading: Reading, chart: Chart) -> Parse:
        if not chart.proved:
            return self._failure(reading, chart.exact)
        if chart.derivation and (proof := chart.proof()):
            return self._parse_of(reading, proof, chart.exact)
        return Parse(reading.tokens, chart.value, None, chart.exact)

    def _failure(self, reading: Reading, exact: bool) -> Parse:
        if not exact:
            reason = "pruning left no parse, although the grammar may have one: widen the beam, or drop retry=no"
        elif reading.require or reading.forbid:
            reason = "no tree of the grammar meets the constraints"
        else:
            words = "these words" if reading.tokens else "the empty sentence"
            reason = f"the grammar does not derive {words} from {self.grammar.start}"
        return Parse(reading.tokens, self.semiring.zero, exact=exact, reason=reason)
