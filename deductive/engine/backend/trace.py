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
    """An item on the agenda.

    Attributes:
        value: its value at that time. An agenda that records ways has none until the end, so then it is the final one.
        priority: if the strategy gave it one.
        again: whether it has been there before, with a worse value.
    """

    item: Item
    value: Any
    priority: float | None
    again: bool = False


class TraceStep(NamedTuple):
    """The item that had its turn, or None for the facts; what followed from it; and what was then pruned."""

    popped: AgendaEntry | None
    pushed: list[AgendaEntry]
    dropped: list[Item]


@frozen(repr=False)
class Trace:
    """`rich.print` shows it as a table. `left_out` is how many more steps there were."""

    semiring: Semiring[Any]
    steps: list[TraceStep]
    left_out: int

    def __rich__(self) -> ConsoleRenderable:
        return _trace_table(self)

    def __repr__(self) -> str:
        return f"<Trace of {len(self.steps) + self.left_out} steps>"
