"""Which part of a chart to show."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

from attrs import field, frozen

from deductive.errors import OptionError
from deductive.treebank.labels import plain_name


def _is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def _as_patterns(labels: Iterable[str] | str | None) -> tuple[str, ...]:
    if labels is None:
        return ()
    patterns = tuple(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else (labels,)
    for pattern in patterns:
        if not isinstance(pattern, str) or not pattern:
            raise OptionError(f"a label filter is a label or a pattern such as 'NP*', not {pattern!r}")
    return patterns


def _as_span(span: tuple[int, int | None] | str | None) -> tuple[int, int | None]:
    if span is None:
        return 0, None
    bounds: Any = span
    if isinstance(span, str) and (written := re.fullmatch(r"(\d{0,9}):(\d{0,9})", span)):
        bounds = int(written[1] or 0), int(written[2]) if written[2] else None
    match bounds:
        case (start, end) if _is_whole(start) and start >= 0 and (end is None or (_is_whole(end) and end > start)):
            return int(start), None if end is None else int(end)
    raise OptionError(f"a span is a start from 0 up and a greater end, such as 2:7, not {span!r}")


@frozen(kw_only=True)
class ChartFilter:
    """Selects the items of a chart to show. One filter suits any sentence: its span may reach past the end.

    Attributes:
        labels: shell-style patterns, of which a label must match one or be spelled like one, with or without its
            `^` marks. With none, all pass.
        span: only the cells inside it: `(2, 7)` or "2:7", or up to the sentence's end `(2, None)` or "2:".
        best: the most items in a cell, unless the best parse has more there.
    """

    labels: tuple[str, ...] = field(default=None, converter=_as_patterns)
    span: tuple[int, int | None] = field(default=None, converter=_as_span)
    best: int | None = field(default=None)

    @best.validator
    def _check_best(self, _: object, best: int | None) -> None:
        if best is not None and not (_is_whole(best) and best > 0):
            raise OptionError(f"the number of best items to show is a whole number from 1 up, not {best!r}")

    def has_label(self, label: str) -> bool:
        """Whether items with this label are shown."""
        return not self.labels or any(
            pattern in (label, plain_name(label)) or fnmatchcase(label, pattern) for pattern in self.labels
        )

    def has_cell(self, start: int, end: int) -> bool:
        """Whether the cell from `start` to `end` is shown."""
        first, last = self.span
        return first <= start and (last is None or end <= last)

    def words(self, length: int) -> range:
        """The positions of the words inside the span, in a sentence of this length."""
        return range(length)[slice(*self.span)]


EVERYTHING = ChartFilter()
