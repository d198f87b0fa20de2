"""A packed forest for JSON and for Graphviz."""

from numbers import Integral
from typing import Any

from deductive.engine.questions.forest import Forest
from deductive.logic.rules import Item, Rule

FORMAT_VERSION = 1


def _numbered(forest: Forest) -> tuple[dict[Item, int], dict[Rule, int]]:
    ways = [way for own in forest.ways.values() for way in own]
    items = dict.fromkeys([*forest.ways, *(premise for way in ways for premise in way.premises)])
    rules = {id(way.rule): way.rule for way in ways}.values()
    return {item: number for number, item in enumerate(items)}, {rule: number for number, rule in enumerate(rules)}


def _plain(field: object) -> object:
    return int(field) if isinstance(field, Integral) else field if field is None else str(field)


def forest_record(forest: Forest) -> dict[str, Any]:
    """Nodes and rules are known by their places in their lists. The goal is node 0, and a fact has no ways."""
    nodes, rules = _numbered(forest)
    rule_numbers = {id(rule): number for rule, number in rules.items()}

    def record(item: Item) -> dict[str, Any]:
        ways = [
            {
                "rule": rule_numbers[id(way.rule)] if id(way.rule) in rule_numbers else rules[way.rule],
                "premises": [*map(nodes.__getitem__, way.premises)],
                "log_weight": way.log_weight,
            }
            for way in forest.ways.get(item, ())
        ]
        return {"relation": item.relation.name, "fields": [*map(_plain, item.fields)], "ways": ways}

    return {"version": FORMAT_VERSION, "rules": [*map(str, rules)], "nodes": [*map(record, nodes)]}


def _quoted(item: Item) -> str:
    fields = " ".join(str(field) for field in item.fields if field is not None)
    text = "".join(
        char if char.isprintable() else repr(char)[1:-1] for char in f"{item.relation.name} {fields}".strip()
    )
    # Graphviz reads escapes and HTML entities within a quoted label.
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def forest_dot(forest: Forest) -> str:
    """Each way is a small node with its log weight. That stands for its facts too, but for those with positions."""
    nodes = {item: n for item, n in _numbered(forest)[0].items() if item in forest.ways or item.positions}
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
