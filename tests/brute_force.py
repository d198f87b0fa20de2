"""Parsing from the definitions, on the grammar as written. It shares no code with the engine."""

import math
from functools import cache
from itertools import combinations_with_replacement, pairwise, product

from deductive.grammar import Grammar, Production, Terminal
from deductive.treebank import Tree


def random_grammar(rng, cyclic):
    """With empty, unary, long and mixed rules. Each parent's weights sum to well below one."""
    names, words = ["S", "A", "B", "C"], [Terminal("a"), Terminal("b")]
    productions = []
    for rank, parent in enumerate(names):
        for _ in range(rng.randint(2, 4)):
            children = rng.choices(names + words, k=rng.choice([0, 1, 1, 2, 2, 2, 3, 4]))
            goes_round = not set(children) & set(words) and set(children) & set(names[: rank + 1])
            if cyclic or not goes_round:
                productions.append(Production(parent, children, rng.uniform(0.02, 0.12)))
        productions.append(Production(parent, [rng.choice(words)], rng.uniform(0.02, 0.12)))
    return Grammar.from_productions(productions, start="S", raw_weights=True)


def _divisions(rule, tokens, start, end):
    """Each way to share a span among a rule's children, such that its words match."""
    if not rule.children:
        yield from [()] * (start == end)
        return
    for cuts in combinations_with_replacement(range(start, end + 1), len(rule.children) - 1):
        parts = tuple(zip(rule.children, pairwise((start, *cuts, end)), strict=True))
        if all(tokens[i:j] == [child.word] for child, (i, j) in parts if isinstance(child, Terminal)):
            yield parts


def all_trees(grammar, tokens):
    """Every tree with its log weight, for a grammar without cycles."""

    @cache
    def trees(symbol, start, end):
        if isinstance(symbol, Terminal):
            return [(symbol.word, 0)]
        return [
            (Tree(symbol, tuple(tree for tree, _ in chosen)), math.log(rule.weight) + sum(w for _, w in chosen))
            for rule in grammar.productions
            if rule.parent == symbol
            for parts in _divisions(rule, tokens, start, end)
            for chosen in product(*(trees(child, *span) for child, span in parts))
        ]

    return trees(grammar.start, 0, len(tokens))


def totals_by_height(grammar, tokens, height=90):
    """Each semiring's total over the trees up to a height. A count that is still growing there is infinite."""
    spans = list(combinations_with_replacement(range(len(tokens) + 1), 2))
    steps = [
        ((rule.parent, span), rule.weight, [part for part in parts if not isinstance(part[0], Terminal)])
        for rule in grammar.productions
        for span in spans
        for parts in _divisions(rule, tokens, *span)
    ]
    root, huge, counts = (grammar.start, (0, len(tokens))), 10**30, []
    lower = {}
    for _ in range(height):
        higher = {}
        for item, weight, parts in steps:
            if all(part in lower for part in parts):
                best, total, count = (math.prod(lower[part][k] for part in parts) for k in range(3))
                old = higher.get(item, (0, 0, 0))
                higher[item] = max(old[0], weight * best), old[1] + weight * total, min(huge, old[2] + count)
        lower = higher
        counts.append(lower.get(root, (0, 0, 0))[2])
    best, total, count = lower.get(root, (0, 0, 0))
    return {
        "viterbi": math.log(best) if count else -math.inf,
        "inside": math.log(total) if count else -math.inf,
        "count": math.inf if count == huge or count > counts[height // 2] else count,
        "boolean": bool(count),
    }


@cache
def _weights(grammar):
    return {(rule.parent, rule.children): rule.weight for rule in grammar.productions}


def log_weight(grammar, tree):
    """Raises KeyError if the tree uses a rule that the grammar lacks."""
    nodes = [node for node in tree.walk() if isinstance(node, Tree)]
    rules = [(n.label, tuple(c.label if isinstance(c, Tree) else Terminal(c) for c in n.children)) for n in nodes]
    return sum(math.log(_weights(grammar)[rule]) for rule in rules)
