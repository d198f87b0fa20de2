"""Random sentences, each derivation as likely as its weight."""

import random
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice

import numpy as np

from deductive._util.limits import DEFAULT_MAX_DEPTH, DEFAULT_MAX_LENGTH
from deductive.errors import LimitError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.rules import Floats
from deductive.grammar.signatures import is_signature
from deductive.treebank import Tree

# It gives up after so many draws in a row have failed, or have taken so many rules.
MOST_DRAWS, MOST_STEPS = 50_000, 4_000_000
_DEEP, _LONG, _DEAD = range(3)
# For a nonterminal: the running sums of its rules' probabilities, and for each rule its log weight and children, last first.
_Choices = tuple[list[float], list[tuple[float, list[int]]]]
# What trees call a rule's parent, and its children, last first.
_Step = tuple[str | None, list[int]]


class Generated:
    """Attributes:
    value: the natural logarithm of the derivation's weight.
    """

    def __init__(self, tokens: tuple[str, ...], value: float, steps: list[_Step], phrases: int) -> None:
        self.tokens, self.value, self._steps, self._phrases = tokens, value, steps, phrases

    @cached_property
    def tree(self) -> Tree:
        built: list[tuple[Tree | str, ...]] = []
        for name, symbols in reversed(self._steps):
            own = (built.pop() if symbol < self._phrases else ("",) for symbol in reversed(symbols))
            children = tuple(child for part in own for child in part)
            built.append(children if name is None else (Tree(name, children),))
        (tree,) = built[0]
        assert isinstance(tree, Tree)
        return tree.with_leaves(self.tokens)

    def __repr__(self) -> str:
        return f"<Generated {self.value:.4f}: {' '.join(self.tokens)}>"


def generate(
    grammar: Grammar,
    count: int | None = None,
    *,
    seed: int | None = None,
    max_depth: int = DEFAULT_MAX_DEPTH,
    max_length: int = DEFAULT_MAX_LENGTH,
) -> Iterator[Generated]:
    """Without `count` there is no end. A draw past a limit is made again; if nearly all are, that is an error."""
    if (count or 0) < 0 or max_depth < 1 or max_length < 0:
        raise OptionError("the count and the length must be 0 or more, and the depth 1 or more")
    return islice(_Drawer(grammar.flattened(), max_depth, max_length).draws(random.Random(seed)), count)


def _probabilities(grammar: Grammar) -> Floats:
    """A model's classes of unknown words are no words, so their tags draw known ones."""
    rules = grammar.ordinary_rules
    if grammar.trained:
        is_class = np.array([*[False] * len(rules.nonterminals), *map(is_signature, rules.terminals)])
        return np.where(is_class[rules.children[rules.offsets]], 0, rules.weights)
    if rules.is_normalized:
        return rules.weights
    from deductive.parser.totals import conditional_log_weights, log_totals

    return np.exp(conditional_log_weights(rules, log_totals(grammar)))


class _Drawer:
    def __init__(self, grammar: Grammar, max_depth: int, max_length: int) -> None:
        self._rules = rules = grammar.ordinary_rules
        self._probabilities, self._offsets = _probabilities(grammar), rules.offsets
        self._order = np.argsort(rules.parents, kind="stable")
        self._firsts = np.searchsorted(rules.parents[self._order], np.arange(len(rules.nonterminals) + 1))
        self._names = [*map(grammar.tree_name, rules.nonterminals)]
        self._start, self._max_depth, self._max_length = rules.nonterminals.index(grammar.start), max_depth, max_length
        self._choices: list[_Choices | None] = [None] * len(rules.nonterminals)

    def _choices_of(self, parent: int) -> _Choices:
        rules, own = self._rules, self._order[self._firsts[parent] : self._firsts[parent + 1]]
        own = own[self._probabilities[own] > 0]
        rows = zip(*(column[own].tolist() for column in (rules.log_weights, self._offsets, rules.lengths)), strict=True)
        found = self._choices[parent] = (
            [*accumulate(self._probabilities[own].tolist())],
            [(weight, rules.children[first : first + length].tolist()[::-1]) for weight, first, length in rows],
        )
        return found

    def draws(self, source: random.Random) -> Iterator[Generated]:
        choices, names, words, uniform = self._choices, self._names, self._rules.terminals, source.random
        phrases, max_depth, max_length = len(names), self._max_depth, self._max_length
        failures, wasted, dead = [0, 0, 0], 0, 0
        while sum(failures) < MOST_DRAWS and wasted < MOST_STEPS:
            tokens: list[str] = []
            steps: list[_Step] = []
            value, depth, pending = 0.0, 0, [self._start]
            while pending:
                if (symbol := pending.pop()) >= phrases:
                    tokens.append(words[symbol - phrases])
                    if len(tokens) > max_length:
                        failures[_LONG] += 1
                        break
                elif symbol < 0:
                    depth -= 1
                else:
                    sums, ways = choices[symbol] or self._choices_of(symbol)
                    if (name := names[symbol]) is not None:
                        depth += 1
                        pending.append(-1)
                    if not ways or depth > max_depth or len(steps) > MOST_STEPS:
                        failures[_DEEP if ways else _DEAD] += 1
                        dead = dead if ways else symbol
                        break
                    weight, children = ways[bisect(sums, uniform() * sums[-1], 0, len(ways) - 1)]
                    value += weight
                    pending += children
                    steps.append((name, children))
            else:
                yield Generated(tuple(tokens), value, steps, phrases)
                failures, wasted = [0, 0, 0], 0
                continue
            wasted += len(steps)
        raise LimitError(self._reason(failures, dead))

    def _reason(self, failures: Sequence[int], dead: int) -> str:
        causes = (
            f"went deeper than {self._max_depth} (--max-depth)",
            f"had more than {self._max_length} words (--max-length)",
            f"came to a symbol without rules, such as {self._rules.nonterminals[dead]}",
        )
        told = " and ".join(f"{count:,} {cause}" for count, cause in zip(failures, causes, strict=True) if count)
        return f"{sum(failures):,} draws in a row failed: {told}; `deductive check` says whether derivations end"
