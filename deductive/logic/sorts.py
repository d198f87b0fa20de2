"""Sorts: the kinds of value that a field can hold."""

from attrs import frozen


@frozen(cache_hash=True)
class Sort:
    """A kind of value that a field can hold. Sorts of one class and name are equal.

    A variable has one sort throughout a rule.
    """

    name: str


class Labels(Sort):
    """A sort of hashable values with no arithmetic, such as nonterminals, words, states or nested terms.

    `Symbol` is one that is ready for use.

    Args:
        name: what messages and costs call the sort.
    """


class Numeric(Sort):
    """A sort of integers."""


class Positions(Numeric):
    """A sort of places in a sequence, from 0 to the largest that a problem's inputs mention.

    `Position` is one that is ready for use. Make another for a second sequence, as in an alignment.

    Args:
        name: what messages and costs call the sort.
    """


Symbol = Labels("Symbol")
Position = Positions("Position")
# Any integer, such as a count or a set of bits. A position can stand where one is wanted.
Number = Numeric("Number")
