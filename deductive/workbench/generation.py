"""Samples sentences from a grammar, top-down, with each derivation as likely as its weight."""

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

# Sampling gives up after this many draws in a row have failed, or when failed draws have applied this many rules.
MOST_DRAWS, MOST_STEPS = 50_000, 4_000_000
# Why a draw fails: it is too deep, it is too long, or it comes to a symbol without rules.
_DEEP, _LONG, _DEAD = range(3)
# On the stack of symbols to expand, this marks the end of a phrase's children.
_END_OF_PHRASE = -1
# A nonterminal's rules: their cumulative probabilities, and each one's log weight and its children in reverse order.
_Choices = tuple[list[float], list[tuple[float, list[int]]]]
# One rule of a derivation: its parent's label, or None if trees hide that symbol, and its children in reverse order.
_Step = tuple[str | None, list[int]]


class Generated:
    """A random sentence, with its derivation.

    Attributes:
        tokens: The sentence's words.
        value: The natural logarithm of the derivation's weight.
    """

    def __init__(self, tokens: tuple[str, ...], value: float, steps: list[_Step], nonterminal_count: int) -> None:
        self.tokens, self.value = tokens, value
        self._steps, self._nonterminal_count = steps, nonterminal_count

    @cached_property
    def tree(self) -> Tree:
        """The derivation's tree, which is built on first use."""
        # The steps are in preorder, so in reverse each finds its children on this stack, the leftmost on top. A hidden
        # symbol leaves its children there in place of a node. Words are blank until the end.
        built: list[tuple[Tree | str, ...]] = []
        for name, symbols in reversed(self._steps):
            parts = (built.pop() if symbol < self._nonterminal_count else ("",) for symbol in reversed(symbols))
            children = tuple(child for part in parts for child in part)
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
    """Sample sentences from a grammar, each derivation with a probability in proportion to its weight.

    A draw that passes a limit is discarded and made again.

    Args:
        grammar: The grammar or model to sample from.
        count: How many sentences to yield. By default there is no end.
        seed: Seeds the random choices, so that the same call gives the same sentences.
        max_depth: The most levels of nonterminals in a tree.
        max_length: The most words in a sentence.

    Returns:
        A lazy iterator of `Generated` sentences, each with its `tokens`, its log weight `value` and its `tree`.

    Raises:
        OptionError: `count` or `max_length` is negative, or `max_depth` is below 1.
        LimitError: While iterating, so many draws in a row have failed that sampling gives up.
    """
    if (count or 0) < 0 or max_depth < 1 or max_length < 0:
        raise OptionError("the count and the length must be 0 or more, and the depth 1 or more")
    return islice(_Sampler(grammar.flattened(), max_depth, max_length).draws(random.Random(seed)), count)


def _probabilities(grammar: Grammar) -> Floats:
    """Compute the probability with which to choose each rule, up to a factor for each parent.

    A model's rules for classes of unknown words get zero, so that their tags draw real words. Weights that are not
    normalised become those of the PCFG with the same distribution over trees.
    """
    rules = grammar.ordinary_rules
    if grammar.trained:
        is_class = np.array([False] * len(rules.nonterminals) + [is_signature(word) for word in rules.terminals])
        return np.where(is_class[rules.children[rules.offsets]], 0, rules.weights)
    if rules.is_normalized:
        return rules.weights
    from deductive.parser.totals import conditional_log_weights, log_totals

    return np.exp(conditional_log_weights(rules, log_totals(grammar)))


class _Sampler:
    """Draws derivations from a grammar. Symbols are numbered with the nonterminals first, and then the words."""

    def __init__(self, grammar: Grammar, max_depth: int, max_length: int) -> None:
        self._rules = rules = grammar.ordinary_rules
        self._probabilities, self._offsets = _probabilities(grammar), rules.offsets
        # The rules of the nonterminal k are `_order[_firsts[k] : _firsts[k + 1]]`.
        self._order = np.argsort(rules.parents, kind="stable")
        self._firsts = np.searchsorted(rules.parents[self._order], np.arange(len(rules.nonterminals) + 1))
        self._names = [*map(grammar.tree_name, rules.nonterminals)]
        self._start, self._max_depth, self._max_length = rules.nonterminals.index(grammar.start), max_depth, max_length
        self._choices: list[_Choices | None] = [None] * len(rules.nonterminals)

    def _choices_of(self, parent: int) -> _Choices:
        """Tabulate a nonterminal's rules as Python lists, and keep them for later draws."""
        rules, indexes = self._rules, self._order[self._firsts[parent] : self._firsts[parent + 1]]
        indexes = indexes[self._probabilities[indexes] > 0]
        rows = zip(
            *(column[indexes].tolist() for column in (rules.log_weights, self._offsets, rules.lengths)), strict=True
        )
        choices = self._choices[parent] = (
            [*accumulate(self._probabilities[indexes].tolist())],
            [(weight, rules.children[first : first + length].tolist()[::-1]) for weight, first, length in rows],
        )
        return choices

    def draws(self, source: random.Random) -> Iterator[Generated]:
        """Yield leftmost derivations without end. Raise `LimitError` once too many in a row have failed."""
        choices, names, words, uniform = self._choices, self._names, self._rules.terminals, source.random
        nonterminal_count, max_depth, max_length = len(names), self._max_depth, self._max_length
        failures, wasted_steps, dead_symbol = [0, 0, 0], 0, 0
        while sum(failures) < MOST_DRAWS and wasted_steps < MOST_STEPS:
            tokens: list[str] = []
            steps: list[_Step] = []
            value, depth, pending = 0.0, 0, [self._start]
            while pending:
                if (symbol := pending.pop()) >= nonterminal_count:
                    tokens.append(words[symbol - nonterminal_count])
                    if len(tokens) > max_length:
                        failures[_LONG] += 1
                        break
                elif symbol == _END_OF_PHRASE:
                    depth -= 1
                else:
                    cumulative, expansions = choices[symbol] or self._choices_of(symbol)
                    if (name := names[symbol]) is not None:
                        depth += 1
                        pending.append(_END_OF_PHRASE)
                    if not expansions:
                        failures[_DEAD] += 1
                        dead_symbol = symbol
                        break
                    if depth > max_depth or len(steps) > MOST_STEPS:
                        failures[_DEEP] += 1
                        break
                    chosen = bisect(cumulative, uniform() * cumulative[-1], 0, len(expansions) - 1)
                    weight, children = expansions[chosen]
                    value += weight
                    pending += children
                    steps.append((name, children))
            else:  # the derivation ended within the limits
                yield Generated(tuple(tokens), value, steps, nonterminal_count)
                failures, wasted_steps = [0, 0, 0], 0
                continue
            wasted_steps += len(steps)
        raise LimitError(self._reason(failures, dead_symbol))

    def _reason(self, failures: Sequence[int], dead_symbol: int) -> str:
        """Word the error for giving up, with how many draws failed for each cause."""
        causes = (
            f"went deeper than {self._max_depth} (--max-depth)",
            f"had more than {self._max_length} words (--max-length)",
            f"came to a symbol without rules, such as {self._rules.nonterminals[dead_symbol]}",
        )
        counts = " and ".join(f"{count:,} {cause}" for count, cause in zip(failures, causes, strict=True) if count)
        return f"{sum(failures):,} draws in a row failed: {counts}; `deductive check` says whether derivations end"
