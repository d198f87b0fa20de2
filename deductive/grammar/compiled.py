"""Compiles a grammar into the inputs of a system of deduction rules.

The names of the system's inputs decide the grammar's form:

- with `step`, dotted rules, as Earley's algorithm needs;
- otherwise binarized rules, which may have three children if there is a `ternary`;
- with `under`, each label `N^G` is split into two fields, the label and its context.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from attrs import evolve

from deductive.engine.inputs.facts import Facts
from deductive.errors import OptionError, RuleError
from deductive.grammar import Grammar
from deductive.grammar.binarize import PHRASE, TOKEN, RuleTable, binarize
from deductive.grammar.boundaries import REACH, Side, estimate_boundaries
from deductive.grammar.dotted import Dotted, dot
from deductive.grammar.latent import UNINFORMED
from deductive.grammar.projections import for_bounds, for_pruning
from deductive.logic import Labels, System
from deductive.strategies import AStar, CoarseToFine, Strategy
from deductive.treebank.labels import plain_name, split_annotation

if TYPE_CHECKING:
    from deductive.engine.dense.subsymbols.refinement import Refinement

# For the pruning estimate: the word that pads a sentence at both ends.
_EDGE = object()
# For the pruning estimate: a word that has no tag, and so gives no evidence about its neighbours.
_NOTHING = object()
# What each field of each input holds: L a label, C a context, W a word, T a class of tags for the pruning estimate.
_FIELDS = {"start": "L", "empty": "L", "lexical": "LW", "unary": "LL", "binary": "LLL", "ternary": "LLLL"}
_FIELDS |= {"initial": "LL", "final": "LL", "step": "LLLL", "expects": "LLL", "under": "LLC", "emits": "TW"}


class HiddenLabel(str):
    """A label that trees do not show: a token among other children, or a part of a long rule.

    A user's function can take it for its name, but it equals only itself: a token may be spelled like a nonterminal.
    """

    is_token: bool

    def __new__(cls, name: str, is_token: bool) -> Self:
        label = super().__new__(cls, name)
        label.is_token = is_token
        return label

    @property
    def name(self) -> str:
        return str(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    __hash__ = object.__hash__


class CompiledGrammar:
    """A grammar as tables of facts for one system, with the lists of labels and words that their numbers stand for.

    `fixed` gives the inputs that all sentences share, and `sentence` those of one sentence. A nonterminal's label in
    the chart is its name, so `chart["NP", 0, 2]` finds it.

    Args:
        weighs_predictions: whether dotted rules' predictions carry weights, as prefix probabilities need.
        takes_tags: whether to add the words that stand for tagged tokens, if the system can read them.
        is_refined: whether to use a latent model's subsymbols, and not just its plain rules.

    Attributes:
        tables: the facts of each input that holds grammar rules, by its name.
        tree_names: the name in trees of each label that is a node.
    """

    def __init__(
        self,
        grammar: Grammar,
        system: System,
        weighs_predictions: bool = False,
        takes_tags: bool = False,
        is_refined: bool = False,
    ) -> None:
        self._system = system
        self._input_names = {name for name, relation in system.relations.items() if relation.is_input}
        self._dotted: Dotted | None = dot(grammar) if "step" in self._input_names else None
        self._rules = rules = self._dotted.rules if self._dotted else binarize(grammar, "ternary" in self._input_names)
        kinds = rules.kinds.tolist()
        self._labels: list[Hashable] = [
            name if kind == PHRASE else HiddenLabel(name, kind == TOKEN)
            for name, kind in zip(rules.names, kinds, strict=True)
        ]
        self._lists: dict[str, Sequence[Hashable]] = {"L": self._labels, "W": [*rules.words, _EDGE, _NOTHING]}
        start = RuleTable(np.array([[rules.start]]), np.zeros(1))
        self.tables = {"start": start, "empty": rules.empty, "lexical": rules.lexical}
        self._latent = grammar.trained.latent if grammar.trained and is_refined else None
        self._blocks = self._latent.blocks_by_kind(grammar.rules, rules.start) if self._latent else {}
        self._takes_tags = takes_tags and _reads_words_alone(system)
        if self._takes_tags:
            self._add_wildcards()
        if self._dotted:
            self.tables |= self._dotted.tables(weighs_predictions)
        else:
            self.tables |= {"unary": rules.unary, "binary": rules.binary, "ternary": rules.ternary}
        self._fields = dict(_FIELDS)
        self._pairs = self._split_contexts(grammar.parent_form) if "under" in self._input_names else None
        names = ((label, grammar.tree_name(label)) for label in self._lists["L"] if type(label) is str)
        self.tree_names: dict[Hashable, str] = {label: name for label, name in names if name is not None}

    def _add_wildcards(self) -> None:
        """Give each tag a wildcard word that only it derives. A token that is given with that tag is read as it."""
        lexical, words = self._rules.lexical, self._lists["W"]
        tags = np.unique(lexical.columns[:, 0])
        tags = tags[self._rules.kinds[tags] == PHRASE]
        self._wildcards = {tag: HiddenLabel(f"*/{self._labels[tag]}", True) for tag in tags.tolist()}
        self._lists["W"] = [*words, *self._wildcards.values()]
        columns = np.concatenate([lexical.columns, np.column_stack([tags, len(words) + np.arange(len(tags))])])
        self.tables["lexical"] = RuleTable(columns, np.append(lexical.log_weights, np.zeros(len(tags))))
        if self._latent:
            # A known word favours some of its tag's subsymbols, which the wildcard would lose. So each lexical block
            # gets a word too, which is the block's number.
            blocks = np.unique(self._blocks["lexical"])
            rows = np.column_stack([self._latent.parents[blocks], len(self._lists["W"]) + np.arange(len(blocks))])
            self._lists["W"] = [*self._lists["W"], *blocks.tolist()]
            self.tables["lexical"] = RuleTable(
                np.concatenate([columns, rows]), np.append(self.tables["lexical"].log_weights, np.zeros(len(blocks)))
            )
            self._blocks["lexical"] = np.concatenate(
                [self._blocks["lexical"], UNINFORMED * len(self._labels) + tags, blocks]
            )

    @cached_property
    def _lexicon(self) -> dict[int, dict[str, float]]:
        """For each label that derives words directly, by its number: the weight of each of its words."""
        lexical, lexicon = self._rules.lexical, dict[int, dict[str, float]]()
        for (tag, word), log_weight in zip(lexical.columns.tolist(), lexical.log_weights.tolist(), strict=True):
            lexicon.setdefault(tag, {})[self._rules.words[word]] = math.exp(log_weight)
        return lexicon

    @cached_property
    def _lexical_blocks(self) -> dict[tuple[int, str | None], int]:
        """In a latent model, the block of factors for each tag's number and word."""
        facts = zip(self._rules.lexical.columns.tolist(), self._blocks["lexical"].tolist(), strict=False)
        return {(tag, self._rules.words[word]): block for (tag, word), block in facts}

    @cached_property
    def _tags(self) -> dict[str, list[int]]:
        """For each name that a token's tag may have, the numbers of the labels that are it or annotate it."""
        tags: dict[str, list[int]] = {}
        for tag in self._wildcards:
            for name in {self._rules.names[tag], plain_name(self._rules.names[tag])}:
                tags.setdefault(name, []).append(tag)
        return tags

    def words_by_label(self) -> dict[Hashable, list[str]]:
        """The words that each label derives directly, likeliest first."""
        return {
            self._labels[tag]: sorted(words, key=words.__getitem__, reverse=True)
            for tag, words in self._lexicon.items()
        }

    def under_tag(self, tag: str, word: str | None) -> dict[Hashable, float]:
        """The terminals that stand for a word with a given tag, and their weights. Empty if there is no such tag.

        There is one for each annotated form of the tag that has the word, with that rule's weight. If no form has the
        word, there is one for every form, with the weight one.
        """
        if not self._takes_tags:
            raise OptionError(
                f"a token has a tag, but {self._system.name} cannot take tags, as it does not use lexical just in "
                "rules that read a word: remove the tags, or use the cky rules"
            )
        forms = self._tags.get(tag, [])
        known = {form: self._lexicon[form][word] for form in forms if word in self._lexicon[form] and word is not None}
        if known and self._latent:
            return {self._lexical_blocks[form, word]: weight for form, weight in known.items()}
        return {self._wildcards[form]: weight for form, weight in (known or dict.fromkeys(forms, 1.0)).items()}

    @cached_property
    def wildcard_tags(self) -> dict[Hashable, str]:
        """The nonterminal that derives each wildcard word. It lacks the words for a latent model's blocks."""
        return {word: self._rules.names[tag] for tag, word in self._wildcards.items()} if self._takes_tags else {}

    def covering(self, child: int) -> str | None:
        """The label of the binarized item that covers a rule from its first child to this one, or None if none does.

        `child` is an index into the children of all the grammar's rules, laid end to end.
        """
        label = self._rules.covering.item(child)
        return self._rules.names[label] if label >= 0 else None

    def _split_contexts(self, parent_form: bool) -> Any:
        """Rewrite the tables with each parent `N^G` as two fields, its plain label and its context, and add `under`.

        Returns an array with the numbers of those two for each of the former labels.
        """
        parts = [
            split_annotation(label) if parent_form and type(label) is str else (label, "") for label in self._labels
        ]
        plain, contexts = (
            {part: k for k, part in enumerate(dict.fromkeys(column))} for column in zip(*parts, strict=True)
        )
        pairs = np.array([(plain[label], contexts[context]) for label, context in parts], np.int64)
        self._lists |= {"L": list(plain), "C": [context or None for context in contexts]}
        links = [self.tables[name].columns[:, [0, k]] for name, k in (("unary", 1), ("binary", 1), ("binary", 2))]
        parents, children = np.concatenate(links).T
        under = np.unique(np.column_stack([pairs[parents, 0], pairs[children]]), axis=0)
        for name, table in self.tables.items():
            rest = table.columns[:, 1:] if name == "lexical" else pairs[table.columns[:, 1:], 0]
            self.tables[name] = RuleTable(np.column_stack([pairs[table.columns[:, 0]], rest]), table.log_weights)
            self._fields[name] = f"LC{_FIELDS[name][1:]}"
        self.tables["under"] = RuleTable(under, np.zeros(len(under)))
        return pairs

    def fixed(
        self, prunes: bool, uses_estimate: bool, complete: bool = True
    ) -> tuple[dict[str, object], dict[Labels, Sequence[Hashable]]]:
        """The inputs that all sentences share, and the list of labels of each sort: two arguments for a `Solver`.

        Args:
            prunes: whether to add `token`, which tells pruning which labels are tokens.
            uses_estimate: whether also to add the inputs of the outside estimate that pruning ranks items by.
            complete: whether the system must have an input for each kind of rule that the grammar has.

        Raises:
            RuleError: if the system lacks such an input, or declares one with the wrong fields.
        """
        for kind in ("lexical", "binary", "unary", "empty"):
            if complete and kind in self.tables and kind not in self._input_names and len(self.tables[kind].columns):
                raise RuleError(f"the grammar has {kind} rules, but {self._system.name} has no input named {kind}")
        inputs: dict[str, object] = {name: _facts(table) for name, table in self.tables.items()}
        lists, fields = dict(self._lists), dict(self._fields)
        if prunes and "token" in self._input_names:
            # Each of these arrays has a row for each label, and may have a column for each class of tags.
            by_label: dict[str, Any] = {"token": self._rules.kinds == TOKEN}
            if uses_estimate and "prior" in self._input_names:
                estimate = estimate_boundaries(self._rules.as_binary(), REACH)
                lists["T"] = range(estimate.classes)
                inputs["emits"] = _facts(estimate.emits)
                by_label["prior"] = estimate.prior
                by_label |= _side_inputs(estimate.left, "fits_before", "fits_opening")
                by_label |= _side_inputs(estimate.right, "fits_after", "fits_closing")
            label_fields = "L" if self._pairs is None else "LC"
            for name, array in by_label.items():
                inputs[name] = self._by_label(array[: len(self._labels)])
                fields[name] = label_fields + "T" * (array.ndim - 1)
        inputs = {name: value for name, value in inputs.items() if name in self._input_names}
        return inputs, self._sorts({name: fields[name] for name in inputs}, lists)

    @property
    def is_refined(self) -> bool:
        """Whether a latent model's subsymbols are in use."""
        return self._latent is not None

    def refinements(self) -> list[Refinement]:
        """Each version of a latent model's subsymbols, in the order of its passes. Empty unless `is_refined`."""
        if (latent := self._latent) is None:
            return []
        from deductive.engine.dense.subsymbols.refinement import Blocks, Refinement

        if not self._blocks.keys() <= self._input_names or self._pairs is not None:
            raise OptionError(f"a latent model needs rules with cky's inputs, and {self._system.name} has others")
        sort: Any = self._system.relations["start"].sorts[0]
        return [
            Refinement(
                sort,
                dict(zip(self._labels, version.widths.tolist(), strict=True)),
                self._blocks,
                packed=Blocks.packed(
                    version.widths[latent.parents], version.rows, version.left, version.right, version.factors
                ),
            )
            for version in (*latent.projections, *latent.grammars)
        ]

    def _by_label(self, array: Any) -> object:
        """An array with a row for each label as an input. Where contexts are split off, a row gets two fields."""
        if self._pairs is None:
            return array
        rows = np.argwhere(array)
        return Facts(np.column_stack([self._pairs[rows[:, 0]], rows[:, 1:]]), array[array != 0])

    def _sorts(self, fields: dict[str, str], lists: dict[str, Sequence[Hashable]]) -> dict[Labels, Sequence[Hashable]]:
        """Match each of the system's sorts with its list of labels, by the `fields` of the inputs that use it."""
        kinds: dict[Labels, str] = {}
        for name, letters in fields.items():
            relation = self._system.relations[name]
            if len(relation.label_fields) != len(letters) or len(relation.sorts) != len(letters):
                raise RuleError(f"a grammar gives {name} {len(letters)} labels, but it is declared as {relation}")
            for sort, kind in zip(relation.sorts, letters, strict=True):
                assert isinstance(sort, Labels)
                if kinds.setdefault(sort, kind) != kind:
                    raise RuleError(
                        f"in {relation}, {sort.name} is used for words and for symbols: give words a sort of their own"
                    )
        return {sort: lists[kind] for sort, kind in kinds.items()}

    def sentence(self, words: Sequence[object], context: Sequence[Hashable] | None = None) -> dict[str, object]:
        """The inputs for one sentence.

        Args:
            words: each token's terminal, or its terminals with their weights.
            context: one terminal for each token. If it is given, the inputs of the pruning estimate are added.
        """
        inputs: dict[str, object] = {"word": words}
        if "length" in self._input_names:
            inputs["length"] = len(words)
        if context is not None and "padded" in self._input_names:
            words = [_NOTHING if word is None else word for word in context] if None in context else context
            inputs["padded"] = [*[_EDGE] * REACH, *words, *[_EDGE] * REACH]
            # The first and the last word count only at positions where they are not among the near neighbours.
            if (beyond := len(words) - REACH) > 0:
                inputs["opening"] = [_NOTHING] * (REACH + 1) + [words[0]] * beyond
                inputs["closing"] = [words[-1]] * beyond + [_NOTHING] * (REACH + 1)
        return inputs

    def projected(self, strategy: Strategy, labels: dict[Labels, Sequence[Hashable]]) -> Strategy:
        """The strategy, given this grammar's projection to coarse labels if it is A* or coarse-to-fine without one."""
        sorts = [sort for sort, listed in labels.items() if listed is self._lists["L"]]
        if isinstance(strategy, AStar) and not strategy.function and strategy.projection is None:
            return AStar(projection=dict.fromkeys(sorts, for_bounds(self._rules, self._labels)))
        if isinstance(strategy, CoarseToFine) and strategy.projection is None and not self._latent:
            classes, priors = for_pruning(self._rules, self._labels)
            return evolve(strategy, projection=dict.fromkeys(sorts, classes), priors=priors)
        return strategy


def _side_inputs(side: Side, near: str, far: str) -> dict[str, Any]:
    """The estimate's inputs for one side of a span: one for each neighbouring word, and one for the outermost."""
    inputs = {f"{near}{distance}": fit for distance, fit in enumerate(side.neighbours, 1)}
    if side.far_end is not None:
        inputs[far] = side.far_end
    return inputs


def _reads_words_alone(system: System) -> bool:
    """Whether each rule that uses `lexical` also reads a `word`, so that wildcards added to it change no value."""
    names = [{premise.relation.name for premise in rule.premises} for rule in system.rules]
    return {"word" in premises for premises in names if "lexical" in premises} == {True}


def _facts(table: RuleTable) -> Facts:
    return Facts(table.columns, table.log_weights, logarithmic=True)
