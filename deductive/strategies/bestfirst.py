"""`bestfirst`: the item of highest score is next, and the goal's first score is final (Knuth 1977)."""

from attrs import frozen

from deductive.strategies.strategy import Ordering


@frozen
class BestFirst(Ordering):
    name = "bestfirst"
