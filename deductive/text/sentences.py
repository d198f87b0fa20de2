"""The forms that a sentence can take."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from attrs import field, frozen

from deductive._util.files import split_fields
from deductive.errors import InputError
from deductive.text.passage import Passage

# A root with one of these labels only wraps a sentence, so the sentences of a line share it.
WRAPPERS = ("ROOT", "TOP")


class Tagged(NamedTuple):
    """A word whose part of speech is given."""

    word: str
    tag: str


class Span(NamedTuple):
    """The tokens from `start` up to `end`, counted from 0, as a constituent with this label or, without one, any."""

    start: int
    end: int
    label: str | None = None


# A mapping has alternatives, each with its weight.
Token = str | Tagged | Mapping[Any, float]


def _as_tokens(sentence: Sequence[Token] | str) -> Sequence[Token]:
    if isinstance(sentence, Passage):
        return sentence
    return tuple(split_fields(sentence) if isinstance(sentence, str) else sentence)


def _as_spans(given: Iterable[Sequence[Any]]) -> tuple[Span, ...]:
    spans = tuple(given)
    for span in spans:
        is_span = (
            isinstance(span, tuple | list) and len(span) in (2, 3) and all(isinstance(n, Integral) for n in span[:2])
        )
        if not is_span or not 0 <= span[0] < span[1]:
            raise InputError(f"a span is (start, end) or (start, end, label), with 0 ≤ start < end, not {span!r}")
    return tuple(Span(*span) for span in spans)


@frozen
class Constrained:
    """A sentence with spans that must be constituents of its tree, and spans that must not.

    Attributes:
        tokens: the sentence. A string is split at spaces and tabs.
        require: the spans that must be constituents, each `(start, end)` or `(start, end, label)`. Positions count from
            0, and the token at `end` is not included.
        forbid: the spans that must not be, in the same form.

    Raises:
        InputError: if a span has another form, or is empty.
    """

    tokens: Sequence[Token] = field(converter=_as_tokens)
    require: tuple[Span, ...] = field(default=(), converter=_as_spans, kw_only=True)
    forbid: tuple[Span, ...] = field(default=(), converter=_as_spans, kw_only=True)


Sentence = Sequence[Token] | str | Constrained
Tokenized = Sequence[Token] | Constrained


def passage_of(sentence: Sentence) -> Passage | None:
    """The text that a tokenized sentence was read from. A list of tokens has none."""
    tokens = sentence.tokens if type(sentence) is Constrained else sentence
    return tokens if type(tokens) is Passage else None


def sentences_in(line: Tokenized) -> list[Tokenized]:
    """The sentences of a line of running text, each with its share of the constraints. Anything else is one sentence.

    A required span that reaches across the end of a sentence joins that sentence to the next.
    """
    passage = passage_of(line)
    if passage is None or not passage.breaks or passage.refusal:
        return [line]
    if not isinstance(line, Constrained):
        return [*passage.cut(passage.breaks)]
    # The root that joins the sentences is over the whole line, and no node below it has its label.
    roots = [Span(0, len(passage), label) for label in (None, *WRAPPERS)]
    require = [span for span in line.require if span not in roots]
    forbid = [span for span in line.forbid if span.label not in WRAPPERS]
    breaks = [at for at in passage.breaks if not any(span.start < at < span.end for span in require)]
    cannot_be_met = any(span in roots for span in line.forbid) or any(
        span.end > len(passage) or span.label in WRAPPERS for span in require
    )
    if cannot_be_met or not breaks:
        return [line]
    firsts = [0, *breaks]
    pieces = passage.cut(breaks)
    required, forbidden = (_by_sentence(spans, firsts) for spans in (require, forbid))
    return [Constrained(piece, require=required[k], forbid=forbidden[k]) for k, piece in enumerate(pieces)]


def _by_sentence(spans: Iterable[Span], firsts: Sequence[int]) -> list[list[Span]]:
    """For each sentence the spans that begin in it, counted from its first token."""
    found: list[list[Span]] = [[] for _ in firsts]
    for span in spans:
        number = bisect_right(firsts, span.start) - 1
        found[number].append(Span(span.start - firsts[number], span.end - firsts[number], span.label))
    return found
