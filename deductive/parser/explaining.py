"""Explains a parser's failures: why a sentence has no parse, and why it does not find a tree that was expected."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, combinations, islice
from math import inf

from attrs import evolve

from deductive._util.views import view
from deductive.engine.solver.chart import Chart
from deductive.errors import LimitError
from deductive.grammar import Production, Terminal
from deductive.parser.answers import Parse
from deductive.parser.cascade import Cascade
from deductive.parser.diagnosis import Diagnoser
from deductive.parser.lookup import Reading
from deductive.parser.trees import TreeReader, child_widths, nodes_with_spans
from deductive.parser.verdicts import Dropped, Missing, TreeChecker, Verdict
from deductive.semirings import BOOLEAN
from deductive.text.sentences import Constrained, Sentence, Span
from deductive.treebank import Tree

# Only unary rules can tell apart the trees that `_only_like` allows.
MOST_TRIED = 200
ParseAll = Callable[[list[Constrained]], Iterable[Parse]]

_unknown_text: Callable[..., str] = view("unknown_text")


class Explainer:
    """Explains the answers of one cascade."""

    def __init__(self, cascade: Cascade) -> None:
        self._cascade, self._grammar, self._lookup = cascade, cascade.grammar, cascade.lookup
        backend = cascade.backend if cascade.backend == "interpreter" else None
        self.diagnoser = Diagnoser(cascade.grammar, cascade.choices.max_length, backend)

    @cached_property
    def _checker(self) -> TreeChecker:
        return TreeChecker(self._grammar, self._cascade.compiled)

    def reasons(self, failures: Sequence[tuple[Sentence, Parse]], parse_all: ParseAll, jobs: int | None) -> list[str]:
        """For each sentence that has no parse, a line that says why. `parse_all` serves to try single constraints."""
        reasons, stuck = [parse.reason or "" for _, parse in failures], {}
        for place, (sentence, parse) in enumerate(failures):
            reading = self._lookup.read(sentence)
            if reading.unknown:
                reasons[place] = _unknown_text({token: self.diagnoser.spellings(token) for token in reading.unknown})
            elif parse.exact and not reading.fault and reading.tokens:
                stuck[place] = sentence
        diagnoses = self.diagnoser.diagnose_all([*stuck.values()], jobs) if stuck else ()
        for (place, sentence), found in zip(stuck.items(), diagnoses, strict=True):
            if isinstance(found, LimitError):
                continue
            if not found.is_derived:
                reasons[place] = str(found)
            elif isinstance(sentence, Constrained):
                reasons[place] += f": {_blame(sentence, parse_all)}"
        return reasons

    def verdict(self, tree: Tree) -> Verdict:
        """Whether the grammar has this tree, whether pruning dropped it, and what the parser finds instead."""
        reading = self._lookup.read([*map(self._checker.token_for, tree.leaves())]).within_limits()
        if self._grammar.trained:
            value, derivation = self._derivation(tree, reading)
            missing = self._missing_in_model(tree, reading) if value == -inf else []
        else:
            (value, missing), derivation = self._checker.weigh(tree), tree
        dropped = None
        if value > -inf and self._cascade.solver.strategy.prunes:
            chart = self._cascade.run(reading)
            dropped = self._checker.first_dropped(derivation, chart) or self._first_absent(derivation, chart)
        best = self._cascade.decoding.best_of_one(reading)
        if best.refused:
            raise LimitError(best.reason)
        return Verdict(
            tree=tree,
            start=self._expected_root(tree),
            missing=missing,
            value=value,
            dropped=dropped,
            best_tree=best.tree,
            best_value=best.value,
        )

    def _expected_root(self, tree: Tree) -> str:
        """The start symbol. A model may have several roots: then it is the tree's own, if that is one of them."""
        grammar, rules = self._grammar, self._grammar.rules
        if not grammar.trained:
            return grammar.start
        tops = rules.children[rules.parents_of_children == rules.nonterminals.index(grammar.start)].tolist()
        roots = [label for top in tops if (label := grammar.tree_name(rules.nonterminals[top]))]
        return tree.label if tree.label in roots or not roots else roots[0]

    def _derivation(self, tree: Tree, reading: Reading) -> tuple[float, Tree]:
        """In a model: the tree's log probability, and if it has one, the tree in the model's own symbols."""
        narrowed, names = self._lookup.read(_only_like(tree, reading.tokens)), self._grammar.nonterminals
        for proof in self._cascade.run(narrowed, self._cascade.unpruned_solver).kbest(MOST_TRIED):
            if str(self._cascade.answers.parse_of(narrowed, proof, True).tree) == str(tree):
                return proof.value, TreeReader(dict(zip(names, names, strict=True))).tree(proof, reading.tokens)
        return -inf, tree

    @cached_property
    def _recognizer(self) -> Cascade:
        """It finds all that a model's plain rules derive."""
        choices = evolve(self._cascade.choices, rules=None, semiring=BOOLEAN, strategy=None, backend=None)
        return Cascade(self._grammar, choices)

    def _missing_in_model(self, tree: Tree, reading: Reading) -> list[Missing]:
        """The rules at the lowest nodes that the model cannot build over their children."""
        recognizer = self._recognizer
        narrowed = _only_like(tree, reading.tokens)
        # A label that the model lacks is never built, and a constraint cannot name it.
        labels = set(recognizer.compiled.tree_names.values())
        narrowed = evolve(narrowed, require=[span for span in narrowed.require if span.label in labels])
        built = {
            Span(start, end, recognizer.compiled.tree_names.get(label))
            for label, start, end in _spans_in(recognizer.run(recognizer.lookup.read(narrowed)), recognizer)
        }
        nodes = nodes_with_spans(tree)
        unbuilt = {id(node) for node, span in nodes if span not in built}
        return [
            Missing(_rule_at(node), span, ())
            for node, span in nodes
            if id(node) in unbuilt and unbuilt.isdisjoint(map(id, islice(node.walk(), 1, None)))
        ]

    def _first_absent(self, derivation: Tree, chart: Chart) -> Dropped | None:
        """The narrowest of a derivation's constituents that is not in a pruned chart, whichever pass dropped it."""
        if not self._grammar.trained or chart.exact:
            return None
        kept = {Span(start, end, str(label)) for label, start, end in _spans_in(chart, self._cascade)}
        absent = [span for _, span in reversed(nodes_with_spans(derivation)) if span not in kept]
        if not absent:
            return None
        span = min(absent, key=lambda span: span.end - span.start)
        return Dropped(span, sorted(str(other.label) for other in kept if other[:2] == span[:2]))


def _spans_in(chart: Chart, cascade: Cascade) -> Iterator[tuple[Hashable, int, int]]:
    """The label, the start and the end of each constituent in one of the cascade's charts."""
    for relation in cascade.lookup.span_relations:
        labels, (starts, ends), _ = chart.columns(relation)
        yield from zip((first for first, *_ in labels), starts.tolist(), ends.tolist(), strict=True)


def _rule_at(node: Tree) -> Production:
    return Production(
        node.label, [child.label if isinstance(child, Tree) else Terminal(child) for child in node.children]
    )


def _only_like(tree: Tree, tokens: Sequence[str]) -> Constrained:
    """The sentence whose trees have all of this one's constituents, and none over other words."""
    nodes = nodes_with_spans(tree)
    in_tree, forbidden = {span[:2] for _, span in nodes}, []
    for node, span in nodes:
        boundaries = accumulate(child_widths(node), initial=span.start)
        forbidden += [Span(*pair) for pair in combinations(boundaries, 2) if pair not in in_tree]
    required = [span for _, span in nodes if span.start < span.end]
    return Constrained(tokens, require=required, forbid=forbidden)


def _blame(sentence: Constrained, parse_all: ParseAll) -> str:
    """Which constraint leaves no tree by itself, for a sentence that the grammar derives."""
    singles = {f"requiring {_written(span)}": Constrained(sentence.tokens, require=[span]) for span in sentence.require}
    singles |= {f"forbidding {_written(span)}": Constrained(sentence.tokens, forbid=[span]) for span in sentence.forbid}
    failing = (name for name, parse in zip(singles, parse_all([*singles.values()]), strict=True) if parse.reason)
    return f"{name} leaves none" if (name := next(failing, None)) else "each can be met, but not all at once"


def _written(span: Span) -> str:
    return ":".join(str(part) for part in span if part is not None)
