"""`bestfirst`: the item of highest score is next, and the goal's first score is final (Knuth 1977)."""

from attrs import frozen

from deductive.strategies.strategy import Ordering


@frozen
class BestFirst(Ordering):
    """Pops the item with the best score first, and stops when it pops the goal.

    The answer is exact. It needs a selective semiring, such as viterbi, and no weight above one.
    """

    name = "bestfirst"
