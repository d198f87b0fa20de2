"""Writes a packed forest as JSON, and as a graph for Graphviz."""

from numbers import Integral
from typing import Any

from deductive._util.wording import visible
from deductive.engine.forest.packed import Forest
from deductive.logic.rules import Item

FORMAT_VERSION = 1


def _numbered(forest: Forest) -> dict[Item, int]:
    """Number the forest's items: first the derived ones, starting with the goal, and then the facts."""
    premises = (premise for edges in forest.ways.values() for edge in edges for premise in edge.premises)
    return {item: number for number, item in enumerate(dict.fromkeys([*forest.ways, *premises]))}


def _plain(field: object) -> int | str | None:
    """Convert an item's field to one of JSON's types."""
    if field is None:
        return None
    return int(field) if isinstance(field, Integral) else str(field)


def forest_record(forest: Forest) -> dict[str, Any]:
    """Convert a forest to JSON's types, with rules and nodes referred to by their indexes in their lists.

    The goal is node 0. Each node has its incoming hyperedges under the key `ways`, and a fact has none.
    """
    nodes = _numbered(forest)
    # Rules are keyed by identity, because they are slow to hash.
    rules = {id(edge.rule): edge.rule for edges in forest.ways.values() for edge in edges}
    rule_numbers = {identity: number for number, identity in enumerate(rules)}

    def record(item: Item) -> dict[str, Any]:
        edges = [
            {
                "rule": rule_numbers[id(edge.rule)],
                "premises": [*map(nodes.__getitem__, edge.premises)],
                "log_weight": edge.log_weight,
            }
            for edge in forest.ways.get(item, ())
        ]
        return {"relation": item.relation.name, "fields": [*map(_plain, item.fields)], "ways": edges}

    return {"version": FORMAT_VERSION, "rules": [*map(str, rules.values())], "nodes": [*map(record, nodes)]}


def _quoted(item: Item) -> str:
    fields = " ".join(str(field) for field in item.fields if field is not None)
    text = visible(f"{item.relation.name} {fields}".strip())
    # Graphviz reads escapes and HTML entities within a quoted label.
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def forest_dot(forest: Forest) -> str:
    """Write a forest in Graphviz's DOT language, with each hyperedge as a small node that shows its log weight.

    A fact with positions, such as a word, gets a node. Other facts, such as grammar rules, show only in those weights.
    """
    nodes = {item: n for item, n in _numbered(forest).items() if item in forest.ways or item.positions}
    lines = ["digraph forest {", '  ordering=out; node [fontname="sans-serif", shape=box, style=rounded];']
    for item, number in nodes.items():
        shape = "" if item in forest.ways else ", shape=plaintext"
        lines.append(f"  n{number} [label={_quoted(item)}{shape}];")
    for item, edges in forest.ways.items():
        for index, edge in enumerate(edges):
            name = f"w{nodes[item]}_{index}"
            lines.append(f'  {name} [label="{edge.log_weight:z.2f}", shape=plain, fontsize=10, fontcolor=gray40];')
            lines.append(f"  n{nodes[item]} -> {name} [arrowhead=none];")
            lines += [f"  {name} -> n{nodes[premise]};" for premise in edge.premises if premise in nodes]
    return "\n".join([*lines, "}"])
