"""Prefix probabilities, for whole sentences and a token at a time."""

import itertools
import math
import random

import pytest

from deductive import Parser, PrefixParser
from deductive.errors import DivergenceError, GrammarError, LimitError
from tests.brute_force import random_grammar
from tests.support import grammar


def chances(text, sentence, **options):
    return [2**-bits for bits in PrefixParser(grammar(text, **options)).surprisals(sentence).bits]


@pytest.mark.parametrize(
    ("text", "sentence", "expected"),
    [
        ("1 S S a; 1 S b", "b a", [1, 1 / 2, 1 / 2]),
        # A third of its derivations never end.
        ("6 S S S; 4 S a", "a", [1, 0.6]),
        ("1 S S; 1 S a; 2 S", "a", [1 / 3, 1]),
        ("1 S a; 1 S b Dead; 0 Dead x", "a", [1, 1]),
        ("1 S E a; 1 E E E; 1 E", "a", [1, 1]),
    ],
)
def test_closed_forms(text, sentence, expected):
    assert chances(text, sentence) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_against_sums_over_sentences(seed):
    """The weights are so low that longer sentences add little, and that bounds the error."""
    own = random_grammar(random.Random(seed), cyclic=True)
    sentences = [tokens for length in range(11) for tokens in itertools.product("ab", repeat=length)]
    weights = {p.tokens: math.exp(p.value) for p in Parser(own, semiring="inside").parse_all(sentences)}
    total, parser = sum(weights.values()), PrefixParser(own)
    for found in parser.surprisals_all(tokens for tokens in sentences if len(tokens) == 3):
        prefix = parser.start()
        for length, (token, bits) in enumerate(zip(found.tokens, found.bits, strict=False), 1):
            following = prefix.next_tokens()
            assert sum(following.values()) == pytest.approx(1 if following else 0)
            assert prefix.feed(token) == pytest.approx(bits, nan_ok=True)
            assert following.get(token, 0) == pytest.approx(0 if math.isnan(bits) else 2**-bits)
            begun = sum(weight for tokens, weight in weights.items() if tokens[:length] == found.tokens[:length])
            assert math.exp(prefix.log_probability) == pytest.approx(begun / total, abs=2e-4)
        assert math.exp(prefix.log_probability) * prefix.end_probability == pytest.approx(
            weights[found.tokens] / total, rel=1e-3
        )


def test_an_impossible_token_and_limits():
    parser = PrefixParser(grammar("1 S a b"), max_length=3)
    found = parser.surprisals("a z b")
    assert (str(found.bits), found.unknown) == ("(0.0, inf, nan, nan)", (False, True, False))
    assert "the limit is 3" in parser.surprisals("a b a b").refusal
    prefix = parser.start()
    assert str([*map(prefix.feed, "azb")]) == "[0.0, inf, nan]"
    assert prefix.next_tokens() == {}
    with pytest.raises(LimitError):
        prefix.feed("a")


def test_a_grammar_that_is_no_distribution():
    with pytest.raises(DivergenceError, match="no probabilities"):
        chances("1 S S S; 1 S a", "a", raw_weights=True)
    with pytest.raises(GrammarError, match="derives no sentence"):
        chances("1 S S a", "a")
    assert chances("3 S a; 1 S b; 5 Unused Unused; 1 Unused a", "a", raw_weights=True) == pytest.approx([0.75, 1])


def test_a_long_prefix_does_not_underflow():
    parser = PrefixParser(grammar("1 S a S; 999 S b"), max_length=2000)
    prefix = parser.start()
    assert [prefix.feed("a") for _ in range(300)] == pytest.approx([math.log2(1000)] * 300)
    assert parser.surprisals("a " * 150 + "b").bits[-3:] == pytest.approx(
        [math.log2(1000), -math.log2(0.999), 0], abs=1e-9
    )
