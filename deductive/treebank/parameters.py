"""EVALB's settings, and the `.prm` files that hold them."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import field, frozen

from deductive._util.files import display_name, read_lines, split_fields
from deductive.errors import DeductiveWarning, InputError, OptionError

# For each keyword, the attribute that it sets.
_NUMBERS = {"LABELED": "labeled", "CUTOFF_LEN": "cutoff", "MAX_ERROR": "most_errors", "DEBUG": "debug"}
_LABELS = {"DELETE_LABEL": "deleted", "DELETE_LABEL_FOR_LENGTH": "not_in_length", "QUOTE_LABEL": "quotes"}
_PAIRS = {"EQ_LABEL": "equal_labels", "EQ_WORD": "equal_words"}


def _as_pairs(given: Iterable[tuple[str, str]] | Mapping[str, str]) -> frozenset[tuple[str, str]]:
    items: Any = given.items() if isinstance(given, Mapping) else given
    pairs = list(items) if isinstance(items, Iterable) else [items]
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(part, str) for part in pair)):
            raise OptionError(
                f"equal_labels and equal_words take pairs of strings, such as {{('ADVP', 'PRT')}}, not {given!r}"
            )
    return frozenset((one, other) for one, other in pairs)


@frozen(kw_only=True)
class Parameters:
    """What a `.prm` file of EVALB's says. By default, COLLINS.prm's settings with `ROOT` ignored too.

    `equal_labels` and `equal_words` hold pairs, each of which counts in both directions. They are not transitive: A
    with B and B with C do not make A equal to C. A mapping is taken as its pairs.

    Attributes:
        labeled: whether brackets must agree in their labels (`LABELED`).
        cutoff: the greatest length of a sentence in the second summary of EVALB's report (`CUTOFF_LEN`).
        most_errors: how many faulty sentences that report allows (`MAX_ERROR`).
        deleted: labels whose brackets do not count, and tags whose words do not (`DELETE_LABEL`).
        not_in_length: tags whose words do not count towards the cutoff (`DELETE_LABEL_FOR_LENGTH`).
        quotes: tags under which a quotation mark is put back if only one tree deletes it (`QUOTE_LABEL`).
        equal_labels: labels that match each other (`EQ_LABEL`).
        equal_words: words that match each other (`EQ_WORD`).
    """

    labeled: bool = True
    cutoff: int = 40
    most_errors: int = 10
    deleted: frozenset[str] = frozenset({"TOP", "ROOT", "-NONE-", ",", ":", "``", "''", "."})
    not_in_length: frozenset[str] = frozenset({"-NONE-"})
    quotes: frozenset[str] = frozenset()
    equal_labels: frozenset[tuple[str, str]] = field(default=frozenset({("ADVP", "PRT")}), converter=_as_pairs)
    equal_words: frozenset[tuple[str, str]] = field(default=frozenset(), converter=_as_pairs)

    @staticmethod
    def read(path: str | os.PathLike[str], encoding: str = "utf-8") -> Parameters:
        """Read a `.prm` file. As in EVALB, an unknown keyword only draws a warning."""
        settings: dict[str, Any] = dict.fromkeys([*_LABELS.values(), *_PAIRS.values()], frozenset())
        for number, fields in enumerate(map(split_fields, read_lines(path, encoding)), 1):
            if fields and not fields[0].startswith("#"):
                _add_setting(settings, fields, f"{display_name(path)}:{number}")
        settings.pop("debug", None)
        return Parameters(**settings)

    def same_word(self, one: str, other: str) -> bool:
        return one == other or (one, other) in self.equal_words or (other, one) in self.equal_words

    def same_label(self, one: str, other: str) -> bool:
        return one == other or (one, other) in self.equal_labels or (other, one) in self.equal_labels

    def deleted_phrases(self) -> frozenset[str]:
        """The deleted labels and those equal to one. For tags, EVALB goes by `deleted` alone."""
        equal = (pair for pair in self.equal_labels if not self.deleted.isdisjoint(pair))
        return self.deleted.union(*equal)


def _add_setting(settings: dict[str, Any], fields: list[str], where: str) -> None:
    keyword, *values = fields
    # `#` is a tag too, so it begins a comment only after the values.
    count = 2 if keyword in _PAIRS else 1
    has_comment = len(values) > count and values[count].startswith("#")
    if keyword in _NUMBERS and values and (number := re.match(r"[-+]?[0-9]{1,18}", values[0])):
        settings[_NUMBERS[keyword]] = bool(int(number[0])) if keyword == "LABELED" else int(number[0])
    elif keyword in _LABELS | _PAIRS and (len(values) == count or has_comment):
        if keyword in _PAIRS:
            settings[_PAIRS[keyword]] |= {(values[0], values[1])}
        else:
            settings[_LABELS[keyword]] |= {values[0]}
        if has_comment:
            message = "this setting counts here, but the C EVALB would miss it; give the comment a line of its own"
            warnings.warn(f"{where}: {message}", DeductiveWarning, stacklevel=3)
    elif keyword not in _NUMBERS | _LABELS | _PAIRS and re.fullmatch("[A-Z][A-Z_]+", keyword) and values:
        warnings.warn(f"{where}: EVALB has no setting {keyword}, so it is ignored", DeductiveWarning, stacklevel=3)
    else:
        raise InputError(
            f"{where}: {' '.join(fields)[:60]!r} is no setting of EVALB's, such as "
            "`CUTOFF_LEN 40`, `DELETE_LABEL TOP` or `EQ_LABEL ADVP PRT`"
        )
