"""Finds a sentence's tokens, tags and labels in the grammar, and makes the inputs of its problem."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from deductive._util.limits import LONGEST_TOKEN
from deductive.engine.forest.proofs import Proof
from deductive.errors import InputError, LimitError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar
from deductive.logic import AnyOf, Atom, Constraints, Relation, System, variables
from deductive.text.passage import Passage
from deductive.text.sentences import Constrained, Sentence, Span, Tagged, Token, Tokenized, passage_of
from deductive.treebank.labels import is_intermediate, plain_name


def check_length(tokens: Sequence[str], limit: int) -> None:
    if len(tokens) > limit:
        raise LimitError(f"{len(tokens)} tokens, and the limit is {limit} (--max-length raises it)")
    if (longest := max(map(len, tokens), default=0)) > LONGEST_TOKEN:
        raise LimitError(f"a token of {longest:,} characters, and the limit is {LONGEST_TOKEN:,}")


def tokenized(sentence: Sentence, grammar: Grammar, max_length: int) -> Tokenized:
    """A string becomes a `Passage` of its tokens. Any other sentence has its tokens already."""
    if isinstance(sentence, str):
        return Passage.of(sentence, grammar.tokenizes, max_length=max_length)
    return sentence


def listed(kind: str, names: Sequence[str]) -> str:
    return f"{kind}{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"


class Reading(NamedTuple):
    """A sentence as the grammar has it.

    Attributes:
        tokens: as trees show them; of alternatives, the heaviest.
        words: the terminal of each, None if it has none, or its alternatives with their weights.
        plain_words: the terminals that say most about their neighbours.
        leaves: for each token that has alternatives, what trees show for each.
        unknown: the tokens that no terminal matches.
        fault: why it has no parse, if that is known without parsing.
        refusal: why it is not parsed.
        anchors: the further inputs that a coarser pass gives.
        passage: the text that it was read from, unless it was given as tokens.
        line, place_in_line: for sampling, the number of its line and how many sentences stand before it there.
    """

    tokens: tuple[str, ...]
    words: Sequence[Any]
    plain_words: Sequence[Hashable]
    leaves: Mapping[int, Mapping[Hashable, str]] = {}
    require: tuple[Span, ...] = ()
    forbid: tuple[Span, ...] = ()
    unknown: Sequence[str] = ()
    fault: str | None = None
    refusal: str | None = None
    anchors: Mapping[str, object] = {}
    passage: Passage | None = None
    line: int = 0
    place_in_line: int = 0

    def within_limits(self) -> Self:
        if self.refusal:
            raise LimitError(self.refusal)
        return self

    def failure(self, start: str) -> str:
        """What to say if an exhaustive search finds no parse."""
        if self.require or self.forbid:
            return "no tree of the grammar meets the constraints"
        return f"the grammar does not derive {'these words' if self.tokens else 'the empty sentence'} from {start}"


class Lookup:
    def __init__(
        self, grammar: Grammar, compiled: CompiledGrammar, system: System, max_length: int, uses_estimate: bool
    ) -> None:
        self._grammar, self._compiled, self._system = grammar, compiled, system
        self._max_length, self._uses_estimate = max_length, uses_estimate

    def read(self, sentence: Sentence) -> Reading:
        """Look up one sentence. A line that may have several goes through `sentences_in` first."""
        sentence = tokenized(sentence, self._grammar, self._max_length)
        constrained = sentence if isinstance(sentence, Constrained) else None
        passage = passage_of(sentence)
        given: Any = constrained.tokens if constrained else sentence
        tokens = tuple(given) if passage is None else passage.tokens
        marked = None if {*map(type, tokens)} <= {str} else self._read_marked(tokens)._replace(passage=passage)
        try:
            if passage is not None and passage.refusal:
                raise LimitError(passage.refusal)
            check_length(marked.tokens if marked else tokens, self._max_length)
        except LimitError as error:
            return (marked or Reading(tokens, (), (), passage=passage))._replace(refusal=str(error))
        words = [] if marked else self._grammar.terminals_for(tokens)
        reading = marked or Reading(tokens, words, words, passage=passage)
        if None in reading.words and not reading.fault:
            unknown = [
                *dict.fromkeys(token for token, word in zip(reading.tokens, reading.words, strict=True) if word is None)
            ]
            return reading._replace(unknown=unknown, fault=listed("unknown word", unknown))
        return self._with_spans(reading, constrained) if constrained and not reading.fault else reading

    def _read_marked(self, tokens: Sequence[Token]) -> Reading:
        shown, words, plain_words, leaves, unknown_tags = [], [], [], {}, dict[str, None]()
        for place, token in enumerate(tokens):
            options = _options(token)
            weights: dict[Hashable, float] = {}
            texts: dict[Hashable, str] = {}
            for option, weight in options.items():
                text, own = self._terminals(option)
                if isinstance(option, Tagged) and not own:
                    unknown_tags[option.tag] = None
                if weight and not texts.keys().isdisjoint(own):
                    raise InputError(f"two alternatives of token {place + 1} have one tag or one terminal: {token!r}")
                weights |= {terminal: weight * share for terminal, share in own.items() if weight}
                texts |= dict.fromkeys(own if weight else (), text)
            heaviest = max(options, key=options.__getitem__)
            shown.append(self._terminals(heaviest)[0])
            words.append(weights or None)
            plain_words.append(self._grammar.terminal_for(heaviest.word if isinstance(heaviest, Tagged) else heaviest))
            if len(options) > 1:
                leaves[place] = texts
        fault = listed("unknown tag", list(unknown_tags)) if unknown_tags else None
        for place in (k for k, token in enumerate(tokens) if not any(_options(token).values())):
            fault = fault or f"each alternative of token {place + 1} has the weight zero"
        return Reading(tuple(shown), words, plain_words, leaves, fault=fault)

    def _terminals(self, token: str | Tagged) -> tuple[str, Mapping[Hashable, float]]:
        """What trees show for it, and the terminals that it stands for."""
        terminal_for = self._grammar.terminal_for
        if not isinstance(token, Tagged):
            return token, {} if (word := terminal_for(token)) is None else {word: 1.0}
        if own := self._compiled.under_tag(token.tag, terminal_for(token.word)):
            return token.word, own
        return "/".join(token), self._terminals(token.tag)[1]

    def _with_spans(self, reading: Reading, sentence: Constrained) -> Reading:
        count, spans = len(reading.tokens), (*sentence.require, *sentence.forbid)
        if unknown := [*dict.fromkeys(span.label for span in spans if span.label and span.label not in self._labels)]:
            return reading._replace(words=[None] * count, fault=f"the grammar has no {listed('label', unknown)}")
        if beyond := [span for span in sentence.require if span.end > count]:
            fault = f"the span {beyond[0].start}:{beyond[0].end} is required, but there are only {count} tokens"
            return reading._replace(words=[None] * count, fault=fault)
        return reading._replace(require=sentence.require, forbid=tuple(s for s in sentence.forbid if s.end <= count))

    @cached_property
    def _labels(self) -> dict[str | None, AnyOf]:
        """A name stands for its annotated forms too, as `NP` for `NP^S`. None stands for all but `@` nodes."""
        found: dict[str | None, set[Hashable]] = {None: set()}
        for label, name in self._compiled.tree_names.items():
            for own in {name, plain_name(name), name if is_intermediate(name) else None}:
                found.setdefault(own, set()).add(label)
        return {name: AnyOf(labels) for name, labels in found.items()}

    @cached_property
    def span_relations(self) -> list[Relation]:
        """The types of item that trees have nodes for."""
        relations = self._system.relations
        sorts = {own.label_sorts[0] for name in ("start", "lexical") if (own := relations.get(name))}
        found = [
            relation
            for relation in relations.values()
            if not relation.is_input and len(relation.position_fields) == 2 and sorts & {*relation.label_sorts[:1]}
        ]
        if not found:
            raise OptionError(f"{self._system.name} has no items with a nonterminal, a start and an end")
        return found

    def _items(self, span: Span, exactly: bool) -> list[Atom]:
        names = self._compiled.tree_names
        labels = AnyOf(own for own in names if names[own] == span.label) if exactly else self._labels[span.label]
        atoms = []
        for relation in self.span_relations:
            fields: list[Any] = list(variables(" ".join(relation.field_names)))
            fields[relation.label_fields[0]] = labels
            fields[relation.position_fields[0]], fields[relation.position_fields[1]] = span[:2]
            atoms.append(relation[tuple(fields)])
        return atoms

    def inputs(self, reading: Reading, without: Span | None = None) -> dict[str, object]:
        """`without` forbids one more constituent, whose label is as trees have it."""
        inputs = self._compiled.sentence(reading.words, reading.plain_words if self._uses_estimate else None)
        if reading.require or reading.forbid or without:
            forbidden = [atom for span in reading.forbid for atom in self._items(span, False)]
            inputs["constraints"] = Constraints(
                require=[self._items(span, False) for span in reading.require],
                forbid=forbidden + (self._items(without, True) if without else []),
            )
        return {**inputs, **reading.anchors} if reading.anchors else inputs

    def leaves(self, reading: Reading, proof: Proof) -> tuple[str, ...]:
        """With the alternatives that the proof has."""
        if not reading.leaves:
            return reading.tokens
        chosen = {start: word for word, start, *_ in proof.uses(self._system.relations["word"])}
        return tuple(reading.leaves[k][chosen[k]] if k in reading.leaves else t for k, t in enumerate(reading.tokens))


def _options(token: Token) -> Mapping[str | Tagged, float]:
    options: Any = token if isinstance(token, Mapping) else {token: 1.0} if isinstance(token, Hashable) else {}
    for option, weight in options.items():
        is_pair = isinstance(option, tuple) and len(option) == 2 and all(isinstance(part, str) for part in option)
        if not (isinstance(option, str) or is_pair) or not isinstance(weight, int | float | np.number):
            options = {}
        elif not 0 <= weight < math.inf:
            raise InputError(f"the alternative {option!r} has the weight {weight}: weights are finite and at least 0")
    if not options:
        raise InputError(f"a token is a string, a word and its tag, or a dict of those with weights, not {token!r}")
    return {option if isinstance(option, str) else Tagged(*option): float(w) for option, w in options.items()}
