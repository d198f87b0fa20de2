"""A packed forest for JSON and for Graphviz."""

from numbers import Integral
from typing import Any

from deductive._util.wording import visible
from deductive.engine.forest.packed import Forest
from deductive.logic.rules import Item

FORMAT_VERSION = 1


def _numbered(forest: Forest) -> dict[Item, int]:
    premises = (premise for ways in forest.ways.values() for way in ways for premise in way.premises)
    return {item: number for number, item in enumerate(dict.fromkeys([*forest.ways, *premises]))}


def _plain(field: object) -> object:
    return int(field) if isinstance(field, Integral) else field if field is None else str(field)


def forest_record(forest: Forest) -> dict[str, Any]:
    """Nodes and rules are known by their places in their lists. The goal is node 0, and a fact has no ways."""
    # A rule is slow to hash.
    nodes, rules = _numbered(forest), {id(way.rule): way.rule for ways in forest.ways.values() for way in ways}
    rule_numbers = {identity: number for number, identity in enumerate(rules)}

    def record(item: Item) -> dict[str, Any]:
        ways = [
            {
                "rule": rule_numbers[id(way.rule)],
                "premises": [*map(nodes.__getitem__, way.premises)],
                "log_weight": way.log_weight,
            }
            for way in forest.ways.get(item, ())
        ]
        return {"relation": item.relation.name, "fields": [*map(_plain, item.fields)], "ways": ways}

    return {"version": FORMAT_VERSION, "rules": [*map(str, rules.values())], "nodes": [*map(record, nodes)]}


def _quoted(item: Item) -> str:
    fields = " ".join(str(field) for field in item.fields if field is not None)
    text = visible(f"{item.relation.name} {fields}".strip())
    # Graphviz reads escapes and HTML entities within a quoted label.
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def forest_dot(forest: Forest) -> str:
    """Each way is a small node with its log weight. That stands for its facts too, but for those with positions."""
    nodes = {item: n for item, n in _numbered(forest).items() if item in forest.ways or item.positions}
    lines = ["digraph forest {", '  ordering=out; node [fontname="sans-serif", shape=box, style=rounded];']
    for item, number in nodes.items():
        lines.append(f"  n{number} [label={_quoted(item)}{', shape=plaintext' * (item not in forest.ways)}];")
    for item, ways in forest.ways.items():
        for place, way in enumerate(ways):
            name = f"w{nodes[item]}_{place}"
            lines.append(f'  {name} [label="{way.log_weight:z.2f}", shape=plain, fontsize=10, fontcolor=gray40];')
            lines.append(f"  n{nodes[item]} -> {name} [arrowhead=none];")
            lines += [f"  {name} -> n{nodes[premise]};" for premise in way.premises if premise in nodes]
    return "\n".join([*lines, "}"])
