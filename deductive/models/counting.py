"""A treebank's rules, with how often it uses each."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from attrs import frozen

from deductive.errors import InputError
from deductive.grammar import Grammar, Production, Terminal
from deductive.treebank import Tree
from deductive.treebank.tree import as_tree


@frozen
class RuleCounts:
    """The productions are sorted by parent, and then from the commonest down."""

    productions: tuple[Production, ...]
    start: str

    def grammar(self, *, raw_weights: bool = False) -> Grammar:
        """By relative frequency."""
        return Grammar.from_productions(self.productions, start=self.start, raw_weights=raw_weights)


def count_rules(trees: Iterable[Tree], *, parent: bool = False) -> RuleCounts:
    """Trees whose roots differ get a common `ROOT`. With `parent`, the rules are in parent form."""
    counts, roots = Counter[tuple[Any, ...]](), Counter[str]()
    at_roots: Counter[tuple[Any, ...]] = Counter()
    for tree in map(as_tree, trees):
        roots[tree.label] += 1
        nodes, found = [(tree, "")], []
        for node, above in nodes:
            # A word is a tuple, to tell it from a label.
            found.append((node.label, above, *[(c,) if isinstance(c, str) else c.label for c in node.children]))
            nodes += [(child, node.label if parent else "") for child in node.children if not isinstance(child, str)]
        at_roots[found[0]] += 1
        counts.update(found[1:])
    if not roots:
        raise InputError("there are no trees to count rules in")
    start = next(iter(roots)) if len(roots) == 1 else "ROOT"
    for (label, _, *children), count in at_roots.items():
        counts[label, start if parent and label != start else "", *children] += count
    counts.update({(start, "", label): count for label, count in roots.items() if label != start})
    productions = [
        Production(
            f"{label}^{above}" if above else label, [Terminal(c[0]) if type(c) is tuple else c for c in children], count
        )
        for (label, above, *children), count in counts.items()
    ]
    productions.sort(key=lambda rule: (rule.parent != start, rule.parent, -rule.weight))
    return RuleCounts(tuple(productions), start)
