"""Strongly connected components, which both the planner and the equation solver order their work by."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(needs: Mapping[Node, Iterable[Node]]) -> list[list[Node]]:
    """Return a graph's strongly connected components, each after all that it depends on.

    `needs` maps each node to those that it depends on. Nodes that are not its keys are left out. This is Tarjan's
    (1972) algorithm, without recursion.
    """
    result: list[list[Node]] = []
    pending: list[Node] = []
    lowest: dict[Node, int] = {}
    finished = len(needs)
    path: list[tuple[Node, int, Iterator[Node]]] = []

    def enter(node: Node) -> None:
        lowest[node] = len(pending)
        path.append((node, len(pending), iter(needs[node])))
        pending.append(node)

    for root in needs:
        if root not in lowest:
            enter(root)
        while path:
            node, depth, rest = path[-1]
            for other in rest:
                if other in lowest:
                    lowest[node] = min(lowest[node], lowest[other])
                elif other in needs:
                    enter(other)
                    break
            else:
                path.pop()
                if lowest[node] == depth:
                    result.append(pending[depth:])
                    lowest.update(dict.fromkeys(pending[depth:], finished))
                    del pending[depth:]
                else:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
    return result


def is_cycle(component: list[Node], needs: Mapping[Node, Iterable[Node]]) -> bool:
    """Whether one of the `components` of `needs` has a cycle: it has several nodes, or its one node needs itself."""
    return len(component) > 1 or component[0] in needs[component[0]]
