"""On random grammars, the kernels, the interpreter and enumeration agree."""

import random

import pytest

from deductive import Parser
from tests.brute_force import all_trees, log_weight, random_grammar, totals_by_height
from tests.support import SEMIRINGS, same, totals


def sentences(rng):
    return [rng.choices("ab", k=length) for length in (0, 1, 2, 2, 3, 3, 3, 4)]


def check(grammar, tokens, expected):
    for semiring in SEMIRINGS:
        for backend in ("dense", "interpreter"):
            parses = Parser(grammar, semiring=semiring, backend=backend).parse_all(tokens)
            for sentence, parse, wanted in zip(tokens, parses, expected, strict=True):
                assert parse.value == same(wanted[semiring]), (semiring, backend, sentence)
                if semiring == "viterbi" and wanted["boolean"]:
                    assert parse.tree.leaves() == sentence
                    assert log_weight(grammar, parse.tree) == same(parse.value)


@pytest.mark.parametrize("seed", range(25))
def test_without_cycles(seed):
    rng = random.Random(seed)
    grammar, tokens = random_grammar(rng, cyclic=False), sentences(rng)
    check(grammar, tokens, [totals([w for _, w in all_trees(grammar, sentence)]) for sentence in tokens])


@pytest.mark.parametrize("seed", range(40))
def test_with_cycles_and_empty_rules(seed):
    rng = random.Random(seed)
    grammar, tokens = random_grammar(rng, cyclic=True), sentences(rng)
    check(grammar, tokens, [totals_by_height(grammar, sentence) for sentence in tokens])


@pytest.mark.parametrize("semiring", SEMIRINGS)
@pytest.mark.parametrize("seed", range(6))
def test_every_item_matches_the_interpreter(seed, semiring):
    rng = random.Random(seed)
    grammar, tokens = random_grammar(rng, cyclic=True), rng.choices("ab", k=7)
    dense, reference = (
        {repr(item): value for item, value in parser.chart(tokens).items.items().items()}
        for parser in (Parser(grammar, semiring=semiring, backend=each) for each in ("dense", "interpreter"))
    )
    assert dense == {item: same(value) for item, value in reference.items()}


@pytest.mark.parametrize("semiring", ["viterbi", "inside"])
@pytest.mark.parametrize("strategy", ["exhaustive", "topk:2"])
def test_an_answer_depends_on_neither_its_batch_nor_the_threads(semiring, strategy):
    rng = random.Random(1)
    parser = Parser(random_grammar(rng, cyclic=True), semiring=semiring, strategy=strategy)
    tokens = [rng.choices("ab", k=rng.choice([1, 5, 9, 17, 40])) for _ in range(150)]
    alone = [parser.parse(sentence) for sentence in tokens]
    assert sum(parse.reason is None for parse in alone) > 50
    assert list(parser.parse_all(tokens, jobs=1)) == list(parser.parse_all(tokens, jobs=3)) == alone
