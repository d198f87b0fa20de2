"""`exhaustive`: every item is proved, so the answer is exact in any semiring."""

from attrs import frozen

from deductive.strategies.strategy import KEEP_ALL, CellFilter, Strategy


@frozen
class Exhaustive(Strategy):
    """Proves every item and prunes nothing, so the answer is exact in any semiring. This is the default."""

    def passes(self) -> tuple[CellFilter, ...]:
        return (KEEP_ALL,)
