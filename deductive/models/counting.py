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
    """The rules of a treebank, with their counts as weights.

    Attributes:
        productions: the rules, sorted by parent with the start symbol first, and then from the commonest down.
        start: the label of the trees' roots.
    """

    productions: tuple[Production, ...]
    start: str

    def grammar(self, *, raw_weights: bool = False) -> Grammar:
        """Return the relative-frequency PCFG or, with `raw_weights`, a grammar whose weights are the counts."""
        return Grammar.from_productions(self.productions, start=self.start, raw_weights=raw_weights)


def count_rules(trees: Iterable[Tree], *, parent: bool = False) -> RuleCounts:
    """Count the rules in trees, as they are: nothing is binarized or smoothed.

    Args:
        trees: the treebank. If the roots have different labels, they get a common parent `ROOT`.
        parent: count each rule apart under each parent `G` of its left-hand side, as a rule of `N^G`.

    Raises:
        InputError: if there are no trees.
    """
    counts, roots = Counter[tuple[Any, ...]](), Counter[str]()
    at_roots: Counter[tuple[Any, ...]] = Counter()
    for tree in map(as_tree, trees):
        roots[tree.label] += 1
        nodes, local_trees = [(tree, "")], []
        for node, above in nodes:
            # A word is a tuple, to tell it from a label.
            local_trees.append((node.label, above, *[(c,) if isinstance(c, str) else c.label for c in node.children]))
            nodes += [(child, node.label if parent else "") for child in node.children if not isinstance(child, str)]
        at_roots[local_trees[0]] += 1
        counts.update(local_trees[1:])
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
