"""Feeds a grammar to the CKY rules, and reads their proofs as the grammar's own trees."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

from deductive.engine.facts import Facts
from deductive.engine.interpreter import Way
from deductive.engine.proofs import Derivation
from deductive.engine.solver import Solver
from deductive.errors import DivergenceError
from deductive.grammar import Grammar
from deductive.grammar.binarize import PHRASE, TOKEN, RuleTable, binarize
from deductive.grammar.boundaries import Side, estimate_boundaries
from deductive.logic import Item, Labels, Symbol
from deductive.semirings import Semiring
from deductive.strategies import Strategy
from deductive.systems.cky import REACH, Tag, Word, cky, span, word
from deductive.treebank import Tree

_CHILD_COUNTS = [sum(not premise.relation.is_input for premise in rule.premises) for rule in cky.rules]
_READS_WORD = [any(premise.relation is word for premise in rule.premises) for rule in cky.rules]
# What stands before the first word and after the last.
_EDGE = object()
# A word that has no tag, and so says nothing.
_NOTHING = object()


@frozen(eq=False)
class HiddenLabel:
    """A label that trees do not show: a token among other children, or the beginning of a long rule."""

    name: str
    is_token: bool

    def __str__(self) -> str:
        return self.name


def _facts(table: RuleTable) -> Facts:
    return Facts(table.columns, table.log_weights, logarithmic=True)


class CkyGrammar:
    """A phrase's label in the chart is its name, so `chart[span["NP", 0, 2]]` finds it."""

    def __init__(self, grammar: Grammar) -> None:
        self._rules = rules = binarize(grammar)
        kinds = rules.kinds.tolist()
        self._labels = [
            name if kind == PHRASE else HiddenLabel(name, kind == TOKEN)
            for name, kind in zip(rules.names, kinds, strict=True)
        ]
        self._tree_names: dict[Hashable, str] = dict(
            zip(self._labels[: kinds.count(PHRASE)], rules.tree_names, strict=False)
        )

    def solver(self, semiring: Semiring[Any], strategy: Strategy, backend: Any) -> Solver:
        rules = self._rules
        inputs: dict[str, object] = {n: _facts(getattr(rules, n)) for n in ("empty", "lexical", "unary", "binary")}
        inputs["start"] = {self._labels[rules.start]}
        labels: dict[Labels, Sequence[Hashable]] = {Symbol: self._labels, Word: [*rules.words, _EDGE, _NOTHING]}
        if strategy.prunes:
            inputs["token"] = rules.kinds == TOKEN
        if strategy.uses_estimate:
            estimate = estimate_boundaries(rules, REACH)
            labels[Tag] = range(estimate.classes)
            inputs |= {"prior": estimate.prior, "emits": _facts(estimate.emits)}
            for side, near, far in (("left", "fits_before", "fits_opening"), ("right", "fits_after", "fits_closing")):
                context: Side = getattr(estimate, side)
                inputs |= {f"{near}{distance}": fit for distance, fit in enumerate(context.neighbours, 1)}
                if context.far_end is not None:
                    inputs[far] = context.far_end
        try:
            return Solver(cky, inputs, semiring=semiring, strategy=strategy, labels=labels, backend=backend)
        except DivergenceError as error:
            symbols = [item.fields[0] for item in error.items if isinstance(item, Item)]
            names = [symbol for symbol in symbols if isinstance(symbol, str)]
            raise DivergenceError(names, error.semiring, error.context) from None

    @staticmethod
    def inputs(words: Sequence[Hashable], uses_estimate: bool) -> dict[str, object]:
        inputs: dict[str, object] = {"word": words, "length": len(words)}
        if uses_estimate:
            inputs["padded"] = [*[_EDGE] * REACH, *words, *[_EDGE] * REACH]
            # A word that is within reach has had its say.
            if (beyond := len(words) - REACH) > 0:
                inputs["opening"] = [_NOTHING] * (REACH + 1) + [words[0]] * beyond
                inputs["closing"] = [words[-1]] * beyond + [_NOTHING] * (REACH + 1)
        return inputs

    def tree(self, derivation: Derivation, tokens: Sequence[str]) -> Tree:
        rules, labels = derivation.outline()
        unread, name_of = list(tokens), self._tree_names.get
        built: list[tuple[Any, ...]] = []
        # From the last item back to the one under the goal, so that children are built first.
        for rule, (label,) in zip(rules[:0:-1], labels[:0:-1], strict=True):
            count = _CHILD_COUNTS[rule]
            if count == 2:
                children = built.pop() + built.pop()
            else:
                children = built.pop() if count else (unread.pop(),) if _READS_WORD[rule] else ()
            name = name_of(label)
            built.append(children if name is None else (Tree(name, children),))
        root: Tree = built[0][0]
        return root


def children_as_written(item: Item, ways: Mapping[Item, Way]) -> Iterator[tuple[str, int]]:
    """The label and the width of each child in an item's best rule, with long rules put together again."""
    pending = list(reversed(ways[item].premises))
    while pending:
        child = pending.pop()
        label = child.fields[0]
        if isinstance(label, HiddenLabel) and not label.is_token:
            pending += reversed(ways[child].premises)
        else:
            yield str(label), child.fields[2] - child.fields[1] if child.relation is span else 0
