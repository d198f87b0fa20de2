"""The forms that a sentence can take."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from attrs import field, frozen

from deductive.errors import InputError
from deductive.files import split_fields


class Tagged(NamedTuple):
    """A word whose part of speech is given."""

    word: str
    tag: str


class Span(NamedTuple):
    """The tokens from `start` up to `end`, counted from 0; as a constituent with this label, or with any."""

    start: int
    end: int
    label: str | None = None


# A mapping has alternatives, each with its weight.
Token = str | Tagged | Mapping[Any, float]


def _as_tokens(sentence: Sequence[Token] | str) -> tuple[Token, ...]:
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
    """A sentence with spans that must be constituents of its tree, and spans that must not."""

    tokens: tuple[Token, ...] = field(converter=_as_tokens)
    require: tuple[Span, ...] = field(default=(), converter=_as_spans, kw_only=True)
    forbid: tuple[Span, ...] = field(default=(), converter=_as_spans, kw_only=True)


Sentence = Sequence[Token] | str | Constrained
