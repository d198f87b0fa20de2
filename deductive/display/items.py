"""Tables of any deduction system's items, proofs and agenda trace, for rich to draw in a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import ConsoleRenderable, Group
from rich.jupyter import JupyterMixin
from rich.table import Table
from rich.text import Text

from deductive._util.wording import counted, visible
from deductive.display.values import as_text
from deductive.engine.backend.trace import AgendaEntry, Trace
from deductive.engine.forest.proofs import Proof
from deductive.errors import OptionError
from deductive.logic.rules import Item, Relation
from deductive.logic.sorts import Labels
from deductive.semirings import VITERBI, Semiring, is_log_probability, shows_best_proof

if TYPE_CHECKING:
    from deductive.engine.solver.chart import Chart

MOST_ROWS = 200
# One step of a trace lists at most this many pushed items, and as many pruned ones.
MOST_PUSHES = 8
# In a proof, a deeper step is not indented further, and shows its depth as a number instead.
DEEPEST = 24


def item_text(item: Item, style: str = "") -> Text:
    """Write an item as `name[field, …]`: all in `style` if there is one, or else with the labels in colour."""
    if not item.fields:
        return Text(item.relation.name, style or "bold")
    text = Text.assemble((item.relation.name, style or "bold"), "[")
    for index, (value, sort) in enumerate(zip(item.fields, item.relation.sorts, strict=True)):
        if index > 0:
            text.append(", ")
        default_style = "cyan" if isinstance(sort, Labels) else ""
        text.append(visible(str(value)), style or default_style)
    return text.append("]")


def _value_text(value: Any, semiring: Semiring[Any], bits: bool = False) -> Text:
    return Text("" if value is None else as_text(value, semiring, bits))


def item_tables(chart: Chart, relations: Sequence[Relation], most: int | None, bits: bool = False) -> ConsoleRenderable:
    """Make a table of at most `most` items for each relation. Among several, one without items gets no table."""
    if most is None:
        most = MOST_ROWS
    if most < 1:
        raise OptionError(f"a table shows 1 or more items, not {most}")
    proof = chart.proof() if shows_best_proof(chart.semiring) else None
    tables = [
        _item_table(chart, relation, proof, most, bits)
        for relation in relations
        if chart.items(relation) or len(relations) == 1
    ]
    return Group(*tables) if tables else Text("no item has a proof")


def _item_table(chart: Chart, relation: Relation, proof: Proof | None, most: int, bits: bool) -> Table:
    """Tabulate a relation's items in the order of their positions, with a star on those of the best proof.

    If there are more than `most`, those of the best proof are chosen first, and then the most probable.
    """
    semiring, values = chart.semiring, chart.items(relation)
    in_best = set(proof.uses(relation) if proof else ())
    ranked = sorted(values, key=values.__getitem__, reverse=True) if is_log_probability(semiring) else list(values)
    shown = sorted(ranked, key=lambda item: item.fields not in in_best)[:most]
    count = counted(len(values), "item")
    title = f"{relation.name}: {most:,} of {count}" if most < len(values) else f"{relation.name}: {count}"

    table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    table.add_column("")
    for number, (name, sort) in enumerate(zip(relation.field_names, relation.sorts, strict=True), 1):
        heading = Text(sort.name if name == f"field{number}" else name)
        table.add_column(heading, justify="left" if isinstance(sort, Labels) else "right")
    table.add_column(Text(semiring.name), justify="right")
    hyperedges = chart.best_hyperedges if proof else {}
    if hyperedges:
        table.add_column("best from")

    for item in sorted(shown, key=lambda item: item.positions):
        is_best = item.fields in in_best
        row = [Text("*" if is_best else ""), *(Text(visible(str(field))) for field in item.fields)]
        row.append(_value_text(values[item], semiring, bits))
        if item in hyperedges:
            row.append(Text(" ").join(map(item_text, hyperedges[item].premises)))
        table.add_row(*row, style="green" if is_best else None)
    return table


def proof_tree(proof: Proof, bits: bool = False) -> ConsoleRenderable:
    """Draw a proof as an outline, with each step's rule and the weight of its whole subproof."""
    semiring, steps = proof.semiring, list(proof.walk())
    # Multiply the weights bottom-up, without recursion. `waiting` has the depth and the weight of each finished
    # subproof whose parent is still to come.
    values: list[Any] = []
    waiting: list[tuple[int, Any]] = []
    for depth, step in reversed(steps):
        factors = [step.own_value]
        while waiting and waiting[-1][0] > depth:
            factors.append(waiting.pop()[1])
        values.append(reduce(semiring.times, factors))
        waiting.append((depth, values[-1]))
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("item")
    unit = "log weight" if semiring is VITERBI else semiring.name
    table.add_column(Text("bits" if bits else unit), justify="right")
    table.add_column("rule", style="dim")
    for guide, (_, step), value in zip(_guides([depth for depth, _ in steps]), steps, reversed(values), strict=True):
        item = Text.assemble((guide, "dim"), item_text(step.item, "" if step.rule else "green"))
        table.add_row(item, _value_text(value, semiring, bits), Text(visible(str(step.rule or ""))))
    return table


def _guides(depths: Sequence[int]) -> Iterable[str]:
    """Draw the lines that stand before each row of an outline, given the rows' depths in preorder."""
    guides = []
    # The rows are visited from the last up. For each depth, this says whether the branch there has a later sibling.
    has_later: list[bool] = []
    for depth in reversed(depths):
        has_later = has_later[: depth + 1]
        has_later += [False] * (depth + 1 - len(has_later))
        guide = "".join("│ " if later else "  " for later in has_later[1 : min(depth, DEEPEST)])
        if depth > DEEPEST:
            guide += f"({depth}) "
        if depth > 0:
            guide += "├ " if has_later[depth] else "└ "
        guides.append(guide)
        has_later[depth] = True
    return reversed(guides)


def trace_table(trace: Trace, bits: bool = False) -> ConsoleRenderable:
    """Tabulate an agenda's steps: the item that each one pops, and the items that it adds, improves or prunes."""
    entries = [entry for step in trace.steps for entry in (step.popped, *step.pushed) if entry]
    has_priorities = any(entry.priority not in (None, entry.value) for entry in entries)

    def pushed(entry: AgendaEntry) -> Text:
        mark = ("↑ ", "yellow") if entry.again else ("+ ", "green")
        value = _value_text(entry.value, trace.semiring, bits).plain
        return Text.assemble(mark, item_text(entry.item), (f" {value}", "dim"))

    caption = f"{trace.left_out:,} more steps" if trace.left_out else None
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, caption=caption, caption_justify="left")
    table.add_column("step", justify="right", style="dim")
    table.add_column("takes")
    table.add_column(Text(trace.semiring.name), justify="right")
    if has_priorities:
        table.add_column(Text("priority"), justify="right")
    table.add_column("+ adds, ↑ improves, ✗ prunes")
    for number, (popped, added, dropped) in enumerate(trace.steps):
        lines = _first_few([*map(pushed, added[:MOST_PUSHES])], len(added), "added")
        lost = [Text.assemble(("✗ ", "red"), item_text(item, "red")) for item in dropped[:MOST_PUSHES]]
        row = [item_text(popped.item) if popped else Text("the facts", "italic")]
        row.append(_value_text(popped and popped.value, trace.semiring, bits))
        if has_priorities:
            row.append(Text(f"{popped.priority:.4f}" if popped and popped.priority is not None else ""))
        table.add_row(str(number), *row, Text("\n").join(lines + _first_few(lost, len(dropped), "pruned")))
    return table


def _first_few(lines: list[Text], count: int, what: str) -> list[Text]:
    """Follow the first lines of `count` by one that says how many are left out."""
    if count <= len(lines):
        return lines
    return [*lines, Text(f"{count - len(lines):,} more {what}", "dim italic")]


class _InNotebook(JupyterMixin, Group):
    """A renderable that Jupyter can display."""


def in_notebook(shown: ConsoleRenderable, include: Any = None, exclude: Any = None, **_: Any) -> dict[str, str]:
    """Render a table or a drawing as the MIME bundle that Jupyter asks for."""
    return _InNotebook(shown)._repr_mimebundle_(include, exclude)
