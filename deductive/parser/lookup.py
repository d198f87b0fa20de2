"""Looks up a sentence's tokens, tags and constraints in the grammar, and turns them into a solver's inputs."""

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
    """Raise `LimitError` if there are more than `limit` tokens, or if one of them is too long."""
    if len(tokens) > limit:
        raise LimitError(f"{len(tokens)} tokens, and the limit is {limit} (--max-length raises it)")
    if (longest := max(map(len, tokens), default=0)) > LONGEST_TOKEN:
        raise LimitError(f"a token of {longest:,} characters, and the limit is {LONGEST_TOKEN:,}")


def tokenized(sentence: Sentence, grammar: Grammar, max_length: int) -> Tokenized:
    """Split a string into a `Passage` of tokens, as this grammar reads text. Any other sentence stays as it is."""
    if isinstance(sentence, str):
        return Passage.of(sentence, grammar.tokenizes, max_length=max_length)
    return sentence


def listed(kind: str, names: Sequence[str]) -> str:
    """A phrase for a message, such as "unknown word 'a'" or "unknown words 'a', 'b'"."""
    plural = "s" if len(names) > 1 else ""
    return f"{kind}{plural} {', '.join(map(repr, names))}"


class Reading(NamedTuple):
    """A sentence after it has been looked up in the grammar.

    Attributes:
        tokens: as trees show them. A token that has alternatives is shown as the one with the greatest weight.
        words: for each token its terminal, or a dict of terminals with weights, or None if no terminal matches it.
        plain_words: one terminal for each token, ignoring tags and lighter alternatives, for the pruning estimate.
        leaves: for the position of each token that has alternatives, what trees show for each of its terminals.
        require, forbid: the constituents that a tree must have, and those that it must not have.
        unknown: the tokens that no terminal matches.
        fault: why the sentence has no parse, if that is known without parsing.
        refusal: which limit the sentence is past, if any. It is then not parsed.
        coarse_inputs: further inputs for the solver, which a lexicalized model's earlier passes found for
            this sentence.
        passage: the text that it was read from, unless it was given as tokens.
        line, place_in_line: the number of its line, and how many sentences come before it there. They seed sampling.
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
    coarse_inputs: Mapping[str, object] = {}
    passage: Passage | None = None
    line: int = 0
    place_in_line: int = 0

    def within_limits(self) -> Self:
        """Return this reading, or raise `LimitError` if the sentence is past a limit."""
        if self.refusal:
            raise LimitError(self.refusal)
        return self

    def failure(self, start: str) -> str:
        """The reason to give if an exhaustive search from the symbol `start` finds no parse."""
        if self.require or self.forbid:
            return "no tree of the grammar meets the constraints"
        return f"the grammar does not derive {'these words' if self.tokens else 'the empty sentence'} from {start}"


class Lookup:
    """Looks up sentences for one grammar and one system of rules. `read` makes a `Reading`, and `inputs` uses it.

    Args:
        max_length: sentences with more tokens are refused.
        uses_estimate: whether the strategy prunes by an outside estimate, which needs inputs of its own.
    """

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
        """Look up a sentence in which some token has a tag or weighted alternatives."""
        shown, words, plain_words, leaves, unknown_tags = [], [], [], {}, dict[str, None]()
        for place, token in enumerate(tokens):
            options = _options(token)
            weights: dict[Hashable, float] = {}
            texts: dict[Hashable, str] = {}
            for option, weight in options.items():
                text, shares = self._terminals(option)
                if isinstance(option, Tagged) and not shares:
                    unknown_tags[option.tag] = None
                if not weight:
                    continue
                if not texts.keys().isdisjoint(shares):
                    raise InputError(f"two alternatives of token {place + 1} have one tag or one terminal: {token!r}")
                weights |= {terminal: weight * share for terminal, share in shares.items()}
                texts |= dict.fromkeys(shares, text)
            heaviest = max(options, key=options.__getitem__)
            shown.append(self._terminals(heaviest)[0])
            words.append(weights or None)
            plain_words.append(self._grammar.terminal_for(heaviest.word if isinstance(heaviest, Tagged) else heaviest))
            if len(options) > 1:
                leaves[place] = texts
        fault = listed("unknown tag", list(unknown_tags)) if unknown_tags else None
        for place, token in enumerate(tokens):
            if not fault and not any(_options(token).values()):
                fault = f"each alternative of token {place + 1} has the weight zero"
        return Reading(tuple(shown), words, plain_words, leaves, fault=fault)

    def _terminals(self, token: str | Tagged) -> tuple[str, Mapping[Hashable, float]]:
        """What trees show for a token, and the terminals that it stands for, with their weights.

        A tag that is no preterminal of the grammar is looked up as a terminal, and trees then show `word/tag`.
        """
        terminal_for = self._grammar.terminal_for
        if not isinstance(token, Tagged):
            return token, {} if (word := terminal_for(token)) is None else {word: 1.0}
        if terminals := self._compiled.under_tag(token.tag, terminal_for(token.word)):
            return token.word, terminals
        return "/".join(token), self._terminals(token.tag)[1]

    def _with_spans(self, reading: Reading, sentence: Constrained) -> Reading:
        """Add the sentence's constraints to its reading, or a fault if one names no label or lies past the end."""
        count, spans = len(reading.tokens), (*sentence.require, *sentence.forbid)
        if unknown := [*dict.fromkeys(span.label for span in spans if span.label and span.label not in self._labels)]:
            return reading._replace(words=[None] * count, fault=f"the grammar has no {listed('label', unknown)}")
        if beyond := [span for span in sentence.require if span.end > count]:
            fault = f"the span {beyond[0].start}:{beyond[0].end} is required, but there are only {count} tokens"
            return reading._replace(words=[None] * count, fault=fault)
        return reading._replace(require=sentence.require, forbid=tuple(s for s in sentence.forbid if s.end <= count))

    @cached_property
    def _labels(self) -> dict[str | None, AnyOf]:
        """The chart labels that each name in a constraint matches.

        A name matches its annotated forms too, as `NP` matches `NP^S`. None matches all but binarization's `@` nodes.
        """
        labels_by_name: dict[str | None, set[Hashable]] = {None: set()}
        for label, name in self._compiled.tree_names.items():
            for alias in {name, plain_name(name), name if is_intermediate(name) else None}:
                labels_by_name.setdefault(alias, set()).add(label)
        return {name: AnyOf(labels) for name, labels in labels_by_name.items()}

    @cached_property
    def span_relations(self) -> list[Relation]:
        """The types of item that become tree nodes: those with a nonterminal as first label, a start and an end."""
        relations = self._system.relations
        sorts = {source.label_sorts[0] for name in ("start", "lexical") if (source := relations.get(name))}
        span_relations = [
            relation
            for relation in relations.values()
            if not relation.is_input and len(relation.position_fields) == 2 and sorts & {*relation.label_sorts[:1]}
        ]
        if not span_relations:
            raise OptionError(f"{self._system.name} has no items with a nonterminal, a start and an end")
        return span_relations

    def _items(self, span: Span, exactly: bool) -> list[Atom]:
        """Patterns for the items that are this constituent. With `exactly`, other annotations of it do not match."""
        names = self._compiled.tree_names
        labels = AnyOf(label for label in names if names[label] == span.label) if exactly else self._labels[span.label]
        atoms = []
        for relation in self.span_relations:
            fields: list[Any] = list(variables(" ".join(relation.field_names)))
            fields[relation.label_fields[0]] = labels
            fields[relation.position_fields[0]], fields[relation.position_fields[1]] = span[:2]
            atoms.append(relation[tuple(fields)])
        return atoms

    def inputs(self, reading: Reading, without: Span | None = None) -> dict[str, object]:
        """The solver's inputs for one sentence: its words, its constraints, and what earlier passes found.

        Args:
            without: one more constituent to forbid. Its label is matched exactly as trees show it.
        """
        inputs = self._compiled.sentence(reading.words, reading.plain_words if self._uses_estimate else None)
        if reading.require or reading.forbid or without:
            forbidden = [atom for span in reading.forbid for atom in self._items(span, False)]
            inputs["constraints"] = Constraints(
                require=[self._items(span, False) for span in reading.require],
                forbid=forbidden + (self._items(without, True) if without else []),
            )
        return {**inputs, **reading.coarse_inputs} if reading.coarse_inputs else inputs

    def leaves(self, reading: Reading, proof: Proof) -> tuple[str, ...]:
        """The leaves of a proof's tree: the tokens, each with the alternative that the proof uses."""
        if not reading.leaves:
            return reading.tokens
        chosen = {start: word for word, start, *_ in proof.uses(self._system.relations["word"])}
        return tuple(reading.leaves[k][chosen[k]] if k in reading.leaves else t for k, t in enumerate(reading.tokens))


def _options(token: Token) -> Mapping[str | Tagged, float]:
    """A token of any form as its alternatives with their weights. Raises `InputError` if it is malformed."""
    options: Any = {}
    if isinstance(token, Mapping):
        options = token
    elif isinstance(token, Hashable):
        options = {token: 1.0}
    is_well_formed = bool(options)
    for option, weight in options.items():
        is_pair = isinstance(option, tuple) and len(option) == 2 and all(isinstance(part, str) for part in option)
        if not (isinstance(option, str) or is_pair) or not isinstance(weight, int | float | np.number):
            is_well_formed = False
        elif not 0 <= weight < math.inf:
            raise InputError(f"the alternative {option!r} has the weight {weight}: weights are finite and at least 0")
    if not is_well_formed:
        raise InputError(f"a token is a string, a word and its tag, or a dict of those with weights, not {token!r}")
    return {option if isinstance(option, str) else Tagged(*option): float(w) for option, w in options.items()}
