"""The rules of one file, as they are written."""

from __future__ import annotations

import math
import re
from typing import Any, Literal

from attrs import Factory, define

from deductive.errors import GrammarError
from deductive.grammar.start import StartLine

Notation = Literal["gr", "nltk", "bitpar"]
ANY_ARROW = "[-=–—−]{1,4}>|::?=|[→⟶⇒⟹]"
# What looks like a weight. `Listing.read_weight` refuses some of these, such as `-1.5` and `0,5`, and says why.
NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?:/\d+(?:\.\d*)?)?"
_NUMBER = re.compile(NUMBER)
_NONZERO_MANTISSA = re.compile(r"[^eE/]*[1-9]")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


@define
class Listing:
    """One file's rules as they are written, in parallel lists, before they are merged with other files'.

    Attributes:
        right_sides: in a `.gr` file, fields whose meaning depends on the other files. Otherwise a string is a
            nonterminal, and a word is a `Terminal`.
        with_hash: the rules whose line holds a `#`.
        has_arrows: whether each rule of a `.gr` file had one after its parent.
        is_escaped: whether its symbols have escapes.
    """

    name: str
    notation: Notation = "gr"
    line_numbers: list[int] = Factory(list)
    weights: list[float] = Factory(list)
    parents: list[str] = Factory(list)
    right_sides: list[tuple[Any, ...]] = Factory(list)
    with_hash: list[int] = Factory(list)
    start_lines: list[StartLine] = Factory(list)
    has_arrows: bool = False
    is_escaped: bool = False

    def add(self, line: int, weight: float, parent: str, children: tuple[Any, ...]) -> None:
        self.line_numbers.append(line)
        self.weights.append(weight)
        self.parents.append(parent)
        self.right_sides.append(children)

    def take_rules(self) -> list[tuple[int, float, str, tuple[Any, ...]]]:
        """Remove all the rules, and return each as the arguments of `add`."""
        rules = [*zip(self.line_numbers, self.weights, self.parents, self.right_sides, strict=True)]
        self.line_numbers, self.weights, self.parents, self.right_sides = [], [], [], []
        return rules

    def error(self, rule: int, message: str) -> GrammarError:
        return GrammarError(f"{self.name}:{self.line_numbers[rule]}: {message}")

    def read_weight(self, text: str, line: int) -> float:
        """The value of a decimal number or a fraction, which must be finite and not negative."""
        numerator, slash, denominator = text.partition("/")
        try:
            weight = float(numerator) / float(denominator) if slash else float(text)
        except (ValueError, ZeroDivisionError):
            raise GrammarError(
                f"{self.name}:{line}: {text[:40]!r} is no weight; write it as 0.5, 1/2 or 1500"
            ) from None
        if 0.0 < weight < math.inf or (weight == 0 and not _NONZERO_MANTISSA.match(text)):
            return weight
        fault = (
            "is not a finite number ≥ 0; write a count or a probability, not its logarithm"
            if weight
            else "is too small for a float; scale up this parent's weights, or write 0"
        )
        raise GrammarError(f"{self.name}:{line}: the weight {text} {fault}")

    def read_directive(self, fields: list[str], line: int) -> None:
        place = f"{self.name}:{line}"
        if fields[0] != "%start":
            raise GrammarError(f"{place}: unknown directive {fields[0]!r}; the only one is %start")
        if len(fields) < 2 or (len(fields) > 2 and not fields[2].startswith("#")):
            raise GrammarError(f"{place}: %start takes one symbol, as in `%start S`")
        self.start_lines.append(StartLine(fields[1], place))
