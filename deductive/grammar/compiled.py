"""A grammar as the inputs of a rule set. Which form it takes follows from the names of those inputs."""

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

# What stands before the first word and after the last.
_EDGE = object()
# A word that has no tag, and so says nothing.
_NOTHING = object()
# What each field of an input holds: a label, a context, a word or a tag.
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
    """A phrase's label in the chart is its name, so `chart["NP", 0, 2]` finds it.

    Attributes:
        tree_names: what trees call each label that they show.
    """

    def __init__(
        self,
        grammar: Grammar,
        system: System,
        weighs_predictions: bool = False,
        takes_tags: bool = False,
        is_refined: bool = False,
    ) -> None:
        self._system, self._names = system, {name for name, own in system.relations.items() if own.is_input}
        self._dotted: Dotted | None = dot(grammar) if "step" in self._names else None
        self._rules = rules = self._dotted.rules if self._dotted else binarize(grammar, "ternary" in self._names)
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
        self._pairs = self._split_contexts(grammar.parent_form) if "under" in self._names else None
        names = ((label, grammar.tree_name(label)) for label in self._lists["L"] if type(label) is str)
        self.tree_names: dict[Hashable, str] = {label: name for label, name in names if name is not None}

    def _add_wildcards(self) -> None:
        """Each tag gets a word of its own, which stands for any word that is given with that tag."""
        lexical, words = self._rules.lexical, self._lists["W"]
        tags = np.unique(lexical.columns[:, 0])
        tags = tags[self._rules.kinds[tags] == PHRASE]
        self._wildcards = {tag: HiddenLabel(f"*/{self._labels[tag]}", True) for tag in tags.tolist()}
        self._lists["W"] = [*words, *self._wildcards.values()]
        columns = np.concatenate([lexical.columns, np.column_stack([tags, len(words) + np.arange(len(tags))])])
        self.tables["lexical"] = RuleTable(columns, np.append(lexical.log_weights, np.zeros(len(tags))))
        if self._latent:
            # A word says something of its tag's subsymbols, so each block gets a word too: its number.
            own = np.unique(self._blocks["lexical"])
            rows = np.column_stack([self._latent.parents[own], len(self._lists["W"]) + np.arange(len(own))])
            self._lists["W"] = [*self._lists["W"], *own.tolist()]
            self.tables["lexical"] = RuleTable(
                np.concatenate([columns, rows]), np.append(self.tables["lexical"].log_weights, np.zeros(len(own)))
            )
            self._blocks["lexical"] = np.concatenate(
                [self._blocks["lexical"], UNINFORMED * len(self._labels) + tags, own]
            )

    @cached_property
    def _lexicon(self) -> dict[int, dict[str, float]]:
        lexical, found = self._rules.lexical, dict[int, dict[str, float]]()
        for (tag, word), log_weight in zip(lexical.columns.tolist(), lexical.log_weights.tolist(), strict=True):
            found.setdefault(tag, {})[self._rules.words[word]] = math.exp(log_weight)
        return found

    @cached_property
    def _lexical_blocks(self) -> dict[tuple[int, str | None], int]:
        facts = zip(self._rules.lexical.columns.tolist(), self._blocks["lexical"].tolist(), strict=False)
        return {(tag, self._rules.words[word]): block for (tag, word), block in facts}

    @cached_property
    def _tags(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for tag in self._wildcards:
            for name in {self._rules.names[tag], plain_name(self._rules.names[tag])}:
                found.setdefault(name, []).append(tag)
        return found

    def words_by_label(self) -> dict[Hashable, list[str]]:
        """The likeliest first."""
        return {self._labels[tag]: sorted(own, key=own.__getitem__, reverse=True) for tag, own in self._lexicon.items()}

    def under_tag(self, tag: str, word: str | None) -> dict[Hashable, float]:
        """What stands for a word with this tag, or an annotated form of it. A word that the tag lacks weighs one."""
        if not self._takes_tags:
            raise OptionError(f"{self._system.name} cannot take tags, as it has no rule of just lexical and word")
        tags = self._tags.get(tag, [])
        known = {own: self._lexicon[own][word] for own in tags if word in self._lexicon[own] and word is not None}
        if known and self._latent:
            return {self._lexical_blocks[own, word]: weight for own, weight in known.items()}
        return {self._wildcards[own]: weight for own, weight in (known or dict.fromkeys(tags, 1.0)).items()}

    @cached_property
    def wildcard_tags(self) -> dict[Hashable, str]:
        """The nonterminal that each word from `under_tag` stands under, unless the subsymbols are in use."""
        return {word: self._rules.names[tag] for tag, word in self._wildcards.items()} if self._takes_tags else {}

    def covering(self, child: int) -> str | None:
        """The label that has a rule up to and with this one of all the grammar's children, if there is any."""
        label = self._rules.covering.item(child)
        return self._rules.names[label] if label >= 0 else None

    def _split_contexts(self, parent_form: bool) -> Any:
        """Takes each `N^G` apart. Returns each label as a plain one and a context."""
        parts = [
            split_annotation(label) if parent_form and type(label) is str else (label, "") for label in self._labels
        ]
        plain, contexts = ({each: k for k, each in enumerate(dict.fromkeys(own))} for own in zip(*parts, strict=True))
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
        """The inputs that the system declares, and what the labels of each sort are.

        If `complete`, no rule of the grammar may be left without an input.
        """
        kinds = (name for name in ("lexical", "binary", "unary", "empty") if name in self.tables)
        if complete and (
            lacking := [name for name in kinds if name not in self._names and len(self.tables[name].columns)]
        ):
            raise RuleError(
                f"the grammar has {lacking[0]} rules, but {self._system.name} has no input named {lacking[0]}"
            )
        inputs: dict[str, object] = {name: _facts(table) for name, table in self.tables.items()}
        lists, fields = dict(self._lists), dict(self._fields)
        if prunes and "token" in self._names:
            by_label: dict[str, Any] = {"token": self._rules.kinds == TOKEN}
            if uses_estimate and "prior" in self._names:
                estimate = estimate_boundaries(self._rules.as_binary(), REACH)
                lists["T"], inputs["emits"], by_label["prior"] = (
                    range(estimate.classes),
                    _facts(estimate.emits),
                    estimate.prior,
                )
                for side, near, far in (
                    ("left", "fits_before", "fits_opening"),
                    ("right", "fits_after", "fits_closing"),
                ):
                    context: Side = getattr(estimate, side)
                    by_label |= {f"{near}{distance}": fit for distance, fit in enumerate(context.neighbours, 1)}
                    by_label |= {} if context.far_end is None else {far: context.far_end}
            for name, array in by_label.items():
                inputs[name] = self._by_label(array[: len(self._labels)])
                fields[name] = "L" + "C" * (self._pairs is not None) + "T" * (array.ndim - 1)
        inputs = {name: value for name, value in inputs.items() if name in self._names}
        return inputs, self._sorts({name: fields[name] for name in inputs}, lists)

    @property
    def is_refined(self) -> bool:
        """Whether a latent model's subsymbols are in use."""
        return self._latent is not None

    def refinements(self) -> list[Refinement]:
        """A latent model's subsymbols, if it `is_refined`."""
        if (latent := self._latent) is None:
            return []
        from deductive.engine.dense.subsymbols.refinement import Blocks, Refinement

        if not self._blocks.keys() <= self._names or self._pairs is not None:
            raise OptionError(f"a latent model needs rules with cky's inputs, and {self._system.name} has others")
        sort: Any = self._system.relations["start"].sorts[0]
        return [
            Refinement(
                sort,
                dict(zip(self._labels, own.widths.tolist(), strict=True)),
                self._blocks,
                packed=Blocks.packed(own.widths[latent.parents], own.rows, own.left, own.right, own.factors),
            )
            for own in (*latent.projections, *latent.grammars)
        ]

    def _by_label(self, array: Any) -> object:
        if self._pairs is None:
            return array
        rows = np.argwhere(array)
        return Facts(np.column_stack([self._pairs[rows[:, 0]], rows[:, 1:]]), array[array != 0])

    def _sorts(self, fields: dict[str, str], lists: dict[str, Sequence[Hashable]]) -> dict[Labels, Sequence[Hashable]]:
        kinds: dict[Labels, str] = {}
        for name, own in fields.items():
            relation = self._system.relations[name]
            if len(relation.label_fields) != len(own) or len(relation.sorts) != len(own):
                raise RuleError(f"a grammar gives {name} {len(own)} labels, but it is declared as {relation}")
            for sort, kind in zip(relation.sorts, own, strict=True):
                assert isinstance(sort, Labels)
                if kinds.setdefault(sort, kind) != kind:
                    raise RuleError(
                        f"in {relation}, {sort.name} is used for words and for symbols: give words a sort of their own"
                    )
        return {sort: lists[kind] for sort, kind in kinds.items()}

    def sentence(self, words: Sequence[object], context: Sequence[Hashable] | None = None) -> dict[str, object]:
        """With a context, which has one plain word for each, also the estimate's inputs."""
        inputs: dict[str, object] = (
            {"word": words, "length": len(words)} if "length" in self._names else {"word": words}
        )
        if context is not None and "padded" in self._names:
            words = [_NOTHING if word is None else word for word in context] if None in context else context
            inputs["padded"] = [*[_EDGE] * REACH, *words, *[_EDGE] * REACH]
            # A word that is within reach has had its say.
            if (beyond := len(words) - REACH) > 0:
                inputs["opening"] = [_NOTHING] * (REACH + 1) + [words[0]] * beyond
                inputs["closing"] = [words[-1]] * beyond + [_NOTHING] * (REACH + 1)
        return inputs

    def projected(self, strategy: Strategy, labels: dict[Labels, Sequence[Hashable]]) -> Strategy:
        """With the classes of this grammar's labels, if it wants some and has none."""
        sorts = [sort for sort, listed in labels.items() if listed is self._lists["L"]]
        if isinstance(strategy, AStar) and not strategy.function and strategy.projection is None:
            return AStar(projection=dict.fromkeys(sorts, for_bounds(self._rules, self._labels)))
        if isinstance(strategy, CoarseToFine) and strategy.projection is None and not self._latent:
            classes, priors = for_pruning(self._rules, self._labels)
            return evolve(strategy, projection=dict.fromkeys(sorts, classes), priors=priors)
        return strategy


def _reads_words_alone(system: System) -> bool:
    """Whether `lexical` is used only for the sentence's words, so that more words in it change nothing."""
    names = [{premise.relation.name for premise in rule.premises} for rule in system.rules]
    return {"word" in own for own in names if "lexical" in own} == {True}


def _facts(table: RuleTable) -> Facts:
    return Facts(table.columns, table.log_weights, logarithmic=True)
