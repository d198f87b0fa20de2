"""What an agenda did, step by step."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import frozen

from deductive._util.views import view
from deductive.logic.rules import Item
from deductive.semirings import Semiring

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable

_trace_table: Callable[..., ConsoleRenderable] = view("trace_table")


class AgendaEntry(NamedTuple):
    """An item as it was pushed onto the agenda or popped from it.

    Attributes:
        item: the item.
        value: its value at that time. An agenda that records hyperedges finds values only at the end, so then this is
            the final value.
        priority: its priority, or None if the strategy gave it none.
        again: whether it has been pushed (or popped) before, with a worse value.
    """

    item: Item
    value: Any
    priority: float | None
    again: bool = False


class TraceStep(NamedTuple):
    """One pop from the agenda, and what followed from it.

    Attributes:
        popped: the item popped, or None in the first step, which draws conclusions from the facts.
        pushed: the conclusions that were pushed.
        dropped: the items that pruning then dropped.
    """

    popped: AgendaEntry | None
    pushed: list[AgendaEntry]
    dropped: list[Item]


@frozen(repr=False)
class Trace:
    """The first steps of a search on the agenda. `rich.print` shows them as a table.

    Attributes:
        semiring: the semiring of the entries' values.
        steps: the steps, in order.
        left_out: how many more steps the search took.
    """

    semiring: Semiring[Any]
    steps: list[TraceStep]
    left_out: int

    def __rich__(self) -> ConsoleRenderable:
        return _trace_table(self)

    def __repr__(self) -> str:
        return f"<Trace of {len(self.steps) + self.left_out} steps>"
