"""Puts the diagnoser and the judge to work on one parser's sentences and trees."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from math import inf

from attrs import frozen

from deductive._util.views import view
from deductive.engine.solver.solver import Solver
from deductive.errors import LimitError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.parser.answers import Answers, Parse
from deductive.parser.diagnosis import Diagnoser
from deductive.parser.lookup import Lookup, Reading
from deductive.parser.trees import TreeReader
from deductive.parser.verdicts import Missing, TreeChecker, Verdict
from deductive.text.sentences import Constrained, Sentence, Span
from deductive.treebank import Tree

# Only unary rules can tell apart the trees that `_only_like` allows.
MOST_TRIED = 200
ParseAll = Callable[[list[Constrained]], Iterable[Parse]]

_unknown_text: Callable[..., str] = view("unknown_text")


@frozen(slots=False)
class Explainer:
    grammar: Grammar
    compiled: CompiledGrammar
    lookup: Lookup
    answers: Answers
    solver: Solver
    make_unpruned: Callable[[], Solver]
    diagnoser: Diagnoser

    @cached_property
    def _judge(self) -> TreeChecker:
        return TreeChecker(self.grammar, self.compiled)

    @cached_property
    def _unpruned(self) -> Solver:
        return self.make_unpruned() if self.solver.strategy.prunes else self.solver

    def reasons(self, failures: Sequence[tuple[Sentence, Parse]], parse_all: ParseAll, jobs: int | None) -> list[str]:
        reasons, stuck = [parse.reason or "" for _, parse in failures], {}
        for place, (sentence, parse) in enumerate(failures):
            reading = self.lookup.read(sentence)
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
        reading = self.lookup.read([*map(self._judge.token_for, tree.leaves())]).within_limits()
        chart, missing = self.solver.run(None, **self.lookup.inputs(reading)), list[Missing]()
        if self.grammar.trained:
            value, derived = self._derivation(tree, reading)
        else:
            (value, missing), derived = self._judge.weigh(tree), tree
        best, may_be_dropped = self.answers.answer(reading, chart), value > -inf and self.solver.strategy.prunes
        return Verdict(
            tree=tree,
            start=tree.label if self.grammar.trained else self.grammar.start,
            missing=missing,
            value=value,
            dropped=self._judge.first_dropped(derived, chart) if may_be_dropped else None,
            best_tree=best.tree,
            best_value=best.value,
        )

    def _derivation(self, tree: Tree, reading: Reading) -> tuple[float, Tree]:
        """In a model: the tree's log probability, and if it has one, the tree in the model's own symbols."""
        narrowed, names = self.lookup.read(_only_like(tree, reading.tokens)), self.grammar.nonterminals
        for proof in self._unpruned.run(None, **self.lookup.inputs(narrowed)).kbest(MOST_TRIED):
            if str(self.answers.parse_of(narrowed, proof, True).tree) == str(tree):
                return proof.value, TreeReader(dict(zip(names, names, strict=True))).tree(proof, reading.tokens)
        return -inf, tree


def _only_like(tree: Tree, tokens: Sequence[str]) -> Constrained:
    """The sentence whose trees have all of this one's constituents, and none over other words."""
    nodes = [*zip((node for node in tree.walk() if isinstance(node, Tree)), tree.spans(), strict=True)]
    own, forbidden = {span for _, span in nodes}, []
    for node, (start, _) in nodes:
        widths = (1 if isinstance(child, str) else len(child.leaves()) for child in node.children)
        forbidden += [Span(*span) for span in combinations(accumulate(widths, initial=start), 2) if span not in own]
    required = [Span(*span, node.label) for node, span in nodes if span[0] < span[1]]
    return Constrained(tokens, require=required, forbid=forbidden)


def _blame(sentence: Constrained, parse_all: ParseAll) -> str:
    """Which constraint leaves no tree by itself, for a sentence that the grammar derives."""
    singles = {f"requiring {_written(span)}": Constrained(sentence.tokens, require=[span]) for span in sentence.require}
    singles |= {f"forbidding {_written(span)}": Constrained(sentence.tokens, forbid=[span]) for span in sentence.forbid}
    failing = (name for name, parse in zip(singles, parse_all([*singles.values()]), strict=True) if parse.reason)
    return f"{name} leaves none" if (name := next(failing, None)) else "each can be met, but not all at once"


def _written(span: Span) -> str:
    return ":".join(str(part) for part in span if part is not None)
