"""Any system's items, proofs and agenda, for rich."""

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
MOST_PUSHES = 8
# Deeper steps are not indented further.
DEEPEST = 24


def item_text(item: Item, style: str = "") -> Text:
    if not item.fields:
        return Text(item.relation.name, style or "bold")
    text = Text.assemble((item.relation.name, style or "bold"), "[")
    for place, (value, sort) in enumerate(zip(item.fields, item.relation.sorts, strict=True)):
        text.append(", " * bool(place)).append(visible(str(value)), style or "cyan" * isinstance(sort, Labels))
    return text.append("]")


def _value_text(value: Any, semiring: Semiring[Any], bits: bool = False) -> Text:
    return Text("" if value is None else as_text(value, semiring, bits))


def item_tables(chart: Chart, relations: Sequence[Relation], most: int | None, bits: bool = False) -> ConsoleRenderable:
    """In the order of their positions. If there are too many, those of the best proof and then the best come first."""
    semiring, tables = chart.semiring, list[ConsoleRenderable]()
    if (most := MOST_ROWS if most is None else most) < 1:
        raise OptionError(f"a table shows 1 or more items, not {most}")
    proof = chart.proof() if shows_best_proof(semiring) else None
    for relation in (relation for relation in relations if chart.items(relation) or len(relations) == 1):
        values, in_best = chart.items(relation), set(proof.uses(relation) if proof else ())
        ranked = sorted(values, key=values.__getitem__, reverse=True) if is_log_probability(semiring) else list(values)
        shown = sorted(ranked, key=lambda item: item.fields not in in_best)[:most]
        count = counted(len(values), "item")
        title = f"{relation.name}: {f'{most:,} of ' * (most < len(values))}{count}"
        table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
        table.add_column("")
        for place, (name, sort) in enumerate(zip(relation.field_names, relation.sorts, strict=True), 1):
            heading = Text(sort.name if name == f"field{place}" else name)
            table.add_column(heading, justify="left" if isinstance(sort, Labels) else "right")
        table.add_column(Text(semiring.name), justify="right")
        ways = chart.best_hyperedges if proof else {}
        if ways:
            table.add_column("best from")
        for item in sorted(shown, key=lambda item: item.positions):
            is_best = item.fields in in_best
            row = [Text("*" * is_best), *(Text(visible(str(field))) for field in item.fields)]
            row.append(_value_text(values[item], semiring, bits))
            row += [Text(" ").join(map(item_text, ways[item].premises))] if item in ways else []
            table.add_row(*row, style="green" if is_best else None)
        tables.append(table)
    return Group(*tables) if tables else Text("no item has a proof")


def proof_tree(proof: Proof, bits: bool = False) -> ConsoleRenderable:
    """Each step with the weight of all that lies under it, and its rule. Nothing here recurses."""
    semiring, steps = proof.semiring, list(proof.walk())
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
    table.add_column(Text("bits" if bits else "log weight" if semiring is VITERBI else semiring.name), justify="right")
    table.add_column("rule", style="dim")
    for guide, (_, step), value in zip(_guides([depth for depth, _ in steps]), steps, reversed(values), strict=True):
        item = Text.assemble((guide, "dim"), item_text(step.item, "" if step.rule else "green"))
        table.add_row(item, _value_text(value, semiring, bits), Text(visible(str(step.rule or ""))))
    return table


def _guides(depths: Sequence[int]) -> Iterable[str]:
    has_later, found = list[bool](), []
    for depth in reversed(depths):
        has_later = [*has_later, *[False] * (depth + 1 - len(has_later))][: depth + 1]
        lines = "".join("│ " if later else "  " for later in has_later[1 : min(depth, DEEPEST)])
        found.append(f"{lines}{f'({depth}) ' * (depth > DEEPEST)}{'├ ' if has_later[depth] else '└ '}" if depth else "")
        has_later[depth] = True
    return reversed(found)


def trace_table(trace: Trace, bits: bool = False) -> ConsoleRenderable:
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
    for name in (trace.semiring.name, *["priority"] * has_priorities):
        table.add_column(Text(name), justify="right")
    table.add_column("+ adds, ↑ improves, ✗ prunes")
    for number, (popped, added, dropped) in enumerate(trace.steps):
        lines = _first_few([*map(pushed, added[:MOST_PUSHES])], len(added), "added")
        lost = [Text.assemble(("✗ ", "red"), item_text(item, "red")) for item in dropped[:MOST_PUSHES]]
        row = [item_text(popped.item) if popped else Text("the facts", "italic")]
        row.append(_value_text(popped and popped.value, trace.semiring, bits))
        row += [Text(f"{popped.priority:.4f}" if popped and popped.priority is not None else "")] * has_priorities
        table.add_row(str(number), *row, Text("\n").join(lines + _first_few(lost, len(dropped), "pruned")))
    return table


def _first_few(lines: list[Text], count: int, what: str) -> list[Text]:
    return lines + [Text(f"{count - len(lines):,} more {what}", "dim italic")] * (count > len(lines))


class _InNotebook(JupyterMixin, Group):
    pass


def in_notebook(shown: ConsoleRenderable, include: Any = None, exclude: Any = None, **_: Any) -> dict[str, str]:
    return _InNotebook(shown)._repr_mimebundle_(include, exclude)
