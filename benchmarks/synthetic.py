"""A treebank-sized workload made from examples/small_english.gr, for those who have no treebank.

Trees are drawn from that grammar and roughened as real ones are (flat phrases, stray labels, many words with
several tags). Three grammars are then read off them in the ways that people read them off a treebank.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from deductive import Grammar, Tree
from deductive.grammar import Terminal

TRAINING_TREES = 9000
FLATTEN, RELABEL, RETAG = 0.3, 0.02, 0.01
# Each bundled word stands for this many, with Zipf's frequencies.
WORD_FORMS = 20
# This share of words is replaced by a few classes, as rare words are in a real grammar.
RARE, CLASSES = 0.1, 8
DEEPEST = 30

Rule = tuple[str, tuple[str, ...]]


class Sampler:
    def __init__(self) -> None:
        self._rng, self._rules = random.Random(0), defaultdict(list)
        for rule in Grammar.read(Path(__file__).parents[1] / "examples" / "small_english.gr").productions:
            self._rules[rule.parent].append(rule)
        self._tags = sorted(parent for parent, rules in self._rules.items() if _is_word(rules[0].children))
        self._phrases = sorted(set(self._rules) - {"ROOT", *self._tags})

    def tree(self) -> Tree:
        """One clause, or several joined, so that long sentences are not too rare to find."""
        clauses = [self._expand("ROOT", 0).children for _ in range(self._rng.choice([1, 1, 1, 2, 2, 3]))]
        whole = clauses.pop()
        for clause in clauses:
            whole = (Tree("S", (*clause, self._expand("CC", 0), *whole)),)
        return Tree("ROOT", whole)

    def _expand(self, symbol: str, depth: int) -> Tree:
        rng, rules = self._rng, self._rules[symbol]
        (rule,) = rng.choices(rules, [rule.weight for rule in rules])
        if depth > DEEPEST:
            rule = min(rules, key=lambda rule: len(rule.children))
        if _is_word(rule.children):
            word = f"{rule.children[0].word}{int(WORD_FORMS ** rng.random())}"
            word = f"<rare{rng.randrange(CLASSES)}>" if rng.random() < RARE else word
            return Tree(rng.choice(self._tags) if rng.random() < RETAG else symbol, (word,))
        children: list[Tree | str] = []
        for child in rule.children:
            below = Tree("SYM", (child.word,)) if isinstance(child, Terminal) else self._expand(child, depth + 1)
            is_phrase = isinstance(below.children[0], Tree)
            children += below.children if is_phrase and rng.random() < FLATTEN else [below]
        return Tree(rng.choice(self._phrases) if depth and rng.random() < RELABEL else symbol, tuple(children))


def _is_word(children: tuple[object, ...]) -> bool:
    return len(children) == 1 and isinstance(children[0], Terminal)


def _rules(tree: Tree, parent: str, history: int | None) -> Iterator[Rule]:
    """Binarized with that many siblings of history, and with parent labels if any; or, with None, as they are."""

    def name(node: Tree, above: str) -> str:
        return f"{node.label}^{above}" if history and above and isinstance(node.children[0], Tree) else node.label

    label = own = name(tree, parent)
    if isinstance(tree.children[0], str):
        yield own, (f'"{tree.children[0]}"',)
        return
    children = [name(child, tree.label) for child in tree.children]
    done = 0
    while history is not None and len(children) - done > 2:
        done += 1
        rest = "|".join([f"@{label}", *(child.label for child in tree.children[max(0, done - history) : done])])
        yield own, (children[done - 1], rest)
        own = rest
    yield own, tuple(children[done:])
    for child in tree.children:
        yield from _rules(child, tree.label, history)


def write_workload(folder: Path) -> None:
    sampler = Sampler()
    trees = [sampler.tree() for _ in range(TRAINING_TREES)]
    for name, history in (("small", 0), ("markov", 2), ("nary", None)):
        counts = Counter(rule for tree in trees for rule in _rules(tree, "", history))
        lines = (f"{count}\t{parent}\t{' '.join(children)}\n" for (parent, children), count in counts.items())
        (folder / f"{name}.gr").write_text("".join(lines), "utf-8")
    usual = [tree for tree in trees if len(tree.leaves()) <= 40][:500]
    long = [tree for tree in trees if 50 < len(tree.leaves()) < 90][:20]
    for name, chosen in (("usual", usual), ("long", long)):
        (folder / f"{name}.txt").write_text("".join(f"{' '.join(t.leaves())}\n" for t in chosen), "utf-8")
