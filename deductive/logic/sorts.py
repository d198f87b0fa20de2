"""The kinds of value that a field can hold."""

from attrs import frozen


@frozen(cache_hash=True)
class Sort:
    """A variable has one sort throughout a rule."""

    name: str


class Labels(Sort):
    """A sort of hashable values with no arithmetic: nonterminals, words, states, nested terms."""


class Numeric(Sort):
    """A sort of integers."""


class Positions(Numeric):
    """A sort of places in an input, from 0 to the largest that the input mentions."""


Symbol = Labels("Symbol")
Position = Positions("Position")
# Any integer, such as a count or a set of bits. A position can stand where one is wanted.
Number = Numeric("Number")
