"""The table that the benchmark prints."""

from collections.abc import Iterable
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table


class Result(NamedTuple):
    what: str
    measured: str
    against: str
    target: str
    met: bool


def print_table(results: Iterable[Result]) -> bool:
    """In Markdown. True if every target is met."""
    table, all_met = Table("What", "Measured", "Against", "Target", "Met", box=box.MARKDOWN), True
    with Console(stderr=True).status("measuring") as status:
        for *cells, met in results:
            table.add_row(*cells, "yes" if met else "no")
            status.update(f"measured: {cells[0]}")
            all_met &= met
    Console(width=160, markup=False).print(table)
    return all_met
