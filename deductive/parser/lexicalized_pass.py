"""How a lexicalized model parses, coarse to fine.

1. Inside-outside with the model's rules, without head words, finds the likely labelled spans.
2. A boolean pass over those spans lists the attachments of a dependent to a head that could occur, and the model gives
   each a factor. A table of all attachments would be far too large.
3. CKY whose items carry their head word parses with those spans and factors.

The first two run when a sentence is looked up, and their results go to the third as the reading's `coarse_inputs`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from deductive.engine.backend.interface import Columns
from deductive.engine.inputs.facts import Facts, Floats, Integers
from deductive.engine.solver.choice import BackendName
from deductive.engine.solver.solver import Solver
from deductive.errors import LimitError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.grammar.head_words import NO_WORD, Affinities, HeadWords, folded_numbers
from deductive.grammar.signatures import is_signature
from deductive.parser.cascade import ModelCascade
from deductive.parser.lookup import Lookup, Reading
from deductive.semirings import INSIDE
from deductive.strategies import Exhaustive
from deductive.systems.lexicalized import asking, lexicalized
from deductive.systems.rule_set import RuleSet
from deductive.text.sentences import Sentence
from deductive.text.spelling import model_spelling

# A span is kept if its posterior probability is above the threshold. If that leaves no tree, the next one is tried.
THRESHOLDS = (1e-3, 1e-6, 0.0)


def _head_words(grammar: Grammar) -> HeadWords:
    assert grammar.trained is not None and grammar.trained.head_words is not None
    return grammar.trained.head_words


def _headed_rules(grammar: Grammar) -> dict[str, Any]:
    """The phrasal rules as the lexicalized system's inputs: unary, headed by the left child, or headed by the right.

    Each fact ends with the rule's event, by which the model looks up the factors for its head words.
    """
    rules, head_words, names = grammar.rules, _head_words(grammar), grammar.nonterminals
    phrasal = np.flatnonzero(rules.children[rules.offsets] < len(names))
    events, first, is_unary = head_words.events_of(rules, phrasal), rules.offsets[phrasal], rules.lengths[phrasal] == 1
    # Each rule's kind is its index in `tables`.
    kinds = np.where(is_unary, 2, np.append(head_words.events[:, 3], 0)[events] > 0)
    last = np.where(is_unary, first, first + 1)
    columns = kinds, rules.parents[phrasal], rules.children[first], rules.children[last], events, rules.weights[phrasal]
    left_headed, right_headed, only = tables = [dict[tuple[Any, ...], float]() for _ in range(3)]
    for kind, parent, left, right, event, weight in zip(*(column.tolist() for column in columns), strict=True):
        children = (names[left],) if tables[kind] is only else (names[left], names[right])
        tables[kind][names[parent], *children, event] = weight
    return {"only": only, "left_headed": left_headed, "right_headed": right_headed}


LEXICALIZED = RuleSet(lexicalized, inputs=_headed_rules)


class LexicalizedLookup(Lookup):
    """A lookup that also runs the passes before the lexicalized one, and adds their results to each reading.

    Args:
        coarse: the lookup and the solver of the first pass. That solver must be under inside.
        backend: the back end for the pass that lists attachments.
    """

    def __init__(
        self,
        grammar: Grammar,
        compiled: CompiledGrammar,
        max_length: int,
        coarse: tuple[Lookup, Solver],
        backend: BackendName,
    ) -> None:
        super().__init__(grammar, compiled, lexicalized, max_length, False)
        self._coarse_lookup, self._coarse = coarse
        inputs, labels = compiled.fixed(False, False, complete=False)
        self._asking = Solver(
            asking, inputs | _headed_rules(grammar), semiring="boolean", labels=labels, backend=backend
        )
        self._classes, self._affinities = _head_words(grammar).classes.tolist(), Affinities(_head_words(grammar))
        self._numbers = {name: number for number, name in enumerate(grammar.nonterminals)}
        self._words, rules = folded_numbers(grammar.terminals), grammar.rules
        self._is_tag = np.zeros(len(self._numbers), bool)
        self._is_tag[rules.parents_of_children[rules.children >= len(self._numbers)]] = True
        self._renumbered: dict[object, Integers] = {}

    def read(self, sentence: Sentence) -> Reading:
        if (reading := super().read(sentence)).fault or reading.refusal:
            return reading._replace(coarse_inputs=dict.fromkeys(("kept", "tagged", "attaches"), frozenset()))
        try:
            return reading._replace(coarse_inputs=self._coarse_inputs(reading, self._coarse_lookup.read(sentence)))
        except LimitError as error:
            return reading._replace(refusal=str(error))

    def _coarse_inputs(self, reading: Reading, coarse: Reading) -> dict[str, object]:
        """The inputs `kept`, `tagged` and `attaches`, at the highest threshold that leaves a tree."""
        spans, probabilities = self._coarse_spans(coarse)
        sentence, asked = self._compiled.sentence(reading.words), Columns([], [], [])
        for threshold in THRESHOLDS:
            kept = spans[probabilities > threshold]
            tagged, heads = self._heads(reading, kept[self._is_tag[kept[:, 0]]])
            inputs: dict[str, Any] = {"kept": Facts(kept, np.ones(len(kept), bool)), "tagged": tagged}
            chart = self._asking.run(None, **sentence, **inputs)
            if chart.proved:
                asked = chart.columns(asking.relations["asked"])
                break
        return inputs | {"attaches": self._weighed(asked, heads)}

    def _coarse_spans(self, reading: Reading) -> tuple[Integers, Floats]:
        """The first pass's spans, as rows of nonterminal, start and end, and the posterior probability of each."""
        lookup, rows, probabilities = self._coarse_lookup, [], []
        relations = lookup.span_relations
        posterior = next(self._coarse.posterior_all([lookup.inputs(reading)], relations, jobs=1))
        for relation in relations:
            marginals, field = posterior.marginals(relation), relation.label_fields[0]
            if relation not in self._renumbered:
                numbers = (self._numbers[label] if type(label) is str else -1 for label in marginals.labels(field))
                self._renumbered[relation] = np.fromiter(numbers, np.int64)
            labels = self._renumbered[relation][marginals.fields[field]]
            rows.append(
                np.column_stack([labels, *(marginals.fields[k] for k in relation.position_fields)])[labels >= 0]
            )
            probabilities.append(marginals.counts[labels >= 0])
        spans = np.concatenate(rows)
        if not reading.require and not reading.forbid:
            return spans, np.concatenate(probabilities)
        # Under constraints several items may have one label and span, so their probabilities are summed.
        distinct, places = np.unique(spans, axis=0, return_inverse=True)
        return distinct, np.bincount(places.ravel(), np.concatenate(probabilities), len(distinct)).astype(float)

    def _heads(self, reading: Reading, tags: Integers) -> tuple[list[tuple[Any, ...]], dict[str, tuple[int, int]]]:
        """The possible heads: each token under each tag that the first pass kept for it.

        Returns the facts of `tagged`, and for each head's name the model's numbers for its tag's class and its word.
        """
        grammar, facts, heads = self._grammar, [], {}
        for label, start, end in tags.tolist():
            name, options = grammar.nonterminals[label], reading.words[start]
            for terminal in options if isinstance(options, Mapping) else [options]:
                token = reading.leaves[start][terminal] if start in reading.leaves else reading.tokens[start]
                word, head = str(grammar.terminal_for(token)), f"{token}/{grammar.tree_name(name) or token}/{start}"
                number = self._words.get((model_spelling(token) if is_signature(word) else word).lower(), NO_WORD)
                heads[head] = self._classes[label], number
                facts.append((name, head, terminal, start, end))
        return facts, heads

    def _weighed(self, asked: Columns, heads: Mapping[Any, tuple[int, int]]) -> dict[Any, float]:
        """The facts of `attaches`: the model's factor for each event, head and dependent that was asked for."""
        rows = np.array([(event, *heads[head], *heads[other]) for event, head, other in asked.labels], np.int64)
        factors = np.exp(self._affinities.log_factors(*rows.reshape(-1, 5).T))
        return dict(zip(asked.labels, factors.tolist(), strict=True))


class LexicalizedCascade(ModelCascade):
    """The stages of a lexicalized model.

    The user's rule set, pruning and back end serve the first pass, which sums over the rules without head words. The
    last pass is always exhaustive, over the spans that the first finds likely.
    """

    def _prepare(self) -> tuple[CompiledGrammar, Lookup]:
        self.compiled, first_lookup = super()._prepare()
        first_solver = self.make_solver(INSIDE, self.backend, None if self.strategy.prunes else Exhaustive())
        self.rules, self.strategy = LEXICALIZED, Exhaustive()
        backend: BackendName = "interpreter" if self.backend == "interpreter" else "agenda"
        self.backend = backend
        compiled = CompiledGrammar(self.grammar, self.rules.system, takes_tags=True)
        first_stage = first_lookup, first_solver
        return compiled, LexicalizedLookup(self.grammar, compiled, self.choices.max_length, first_stage, backend)
