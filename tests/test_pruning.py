import math
import random
from collections import defaultdict
from operator import add

import numpy as np
import pytest

from deductive import Grammar, Labels, Parser, Position, Solver, Symbol, System, variables
from deductive.errors import DivergenceError, OptionError
from deductive.grammar import Production, Terminal
from deductive.strategies import Beam, TopK, as_strategy
from tests.brute_force import log_weight, random_grammar
from tests.support import SEMIRINGS, SHARED, grammar, needs_shared, same

TEXTBOOK = ",merit=inside,retry=no"
LABELS = [f"N{k}" for k in range(7)]
on_both_back_ends = pytest.mark.parametrize("backend", ["dense", "interpreter"])


def random_binary_grammar(rng):
    """Unary rules lead to later labels only."""
    rules = [(rng.choice(LABELS), rng.choices(LABELS, k=2)) for _ in range(40)]
    rules += [(rng.choice(LABELS), [Terminal(rng.choice("abc"))]) for _ in range(14)]
    rules += [(parent, [child]) for parent, child in (sorted(rng.sample(LABELS, 2)) for _ in range(4))]
    rules += [("N0", [Terminal(word)]) for word in "abc"]
    return Grammar.from_productions([Production(*rule, rng.random()) for rule in rules], start="N0")


def textbook(rules, tokens, plus, select):
    """Pruned CKY. Each item has its weight, and the number of its proofs among the survivors."""
    chart, pruned = {}, 0
    for width in range(1, len(tokens) + 1):
        for i in range(len(tokens) - width + 1):
            k, cell = i + width, defaultdict(lambda: (0, 0))

            def prove(rule, *premises, cell=cell):
                weight, count = (math.prod(premise[n] for premise in premises) for n in range(2))
                cell[rule.parent] = (plus(cell[rule.parent][0], rule.weight * weight), cell[rule.parent][1] + count)

            for rule in rules.productions:
                if width == 1 and rule.children == (Terminal(tokens[i]),):
                    prove(rule)
                for j in range(i + 1, k) if len(rule.children) == 2 else ():
                    if rule.children[0] in chart[i, j] and rule.children[1] in chart[j, k]:
                        prove(rule, chart[i, j][rule.children[0]], chart[j, k][rule.children[1]])
            ranked = sorted(cell, key=lambda label, cell=cell: -cell[label][0])
            for label in ranked[select([cell[label][0] for label in ranked]) :] if width < len(tokens) else ():
                del cell[label]
                pruned += 1
            for rule in sorted(rules.productions, key=lambda rule: rule.parent, reverse=True):
                if len(rule.children) == 1 and rule.children[0] in cell:
                    prove(rule, cell[rule.children[0]])
            chart[i, k] = dict(cell)
    return chart[0, len(tokens)].get(rules.start, (0, 0)), pruned


@on_both_back_ends
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("strategy", "select"),
    [
        ("topk:1", lambda _: 1),
        ("topk:3", lambda _: 3),
        ("beam:0.2", lambda weights: sum(weight >= 0.2 * weights[0] for weight in weights)),
    ],
)
def test_the_textbook_forms(seed, strategy, select, backend):
    rng = random.Random(seed)
    rules, sentences = random_binary_grammar(rng), [rng.choices("abc", k=n) for n in (1, 2, 6, 6, 6, 11)]
    for semiring in SEMIRINGS:
        solver = Parser(rules, semiring=semiring, strategy=strategy + TEXTBOOK, backend=backend).solver
        for tokens, chart in zip(
            sentences, solver.run_all({"word": s, "length": len(s)} for s in sentences), strict=True
        ):
            (weight, count), pruned = textbook(rules, tokens, add if semiring == "inside" else max, select)
            expected = {"count": count, "boolean": bool(count)}.get(semiring, math.log(weight) if count else -math.inf)
            assert (chart.value, chart.pruned) == (same(expected), pruned), (semiring, tokens)


@pytest.mark.parametrize("seed", range(15))
def test_retries_lose_no_sentence_and_wide_filters_lose_nothing(seed):
    rng = random.Random(seed)
    rules, sentences = random_grammar(rng, cyclic=True), [rng.choices("ab", k=n) for n in range(12)]
    for semiring in SEMIRINGS:
        exact = list(Parser(rules, semiring=semiring).parse_all(sentences))
        for strategy in ("topk:1", "beam:0.9", "topk:1000000000000", "beam:1e-300"):
            parses = Parser(rules, semiring=semiring, strategy=strategy).parse_all(sentences)
            for parse, best in zip(parses, exact, strict=True):
                assert (parse.reason is None) == (best.reason is None)
                assert parse.value == same(best.value) or (parse.value < best.value and not parse.exact)
                assert parse.exact or strategy in ("topk:1", "beam:0.9")
                assert not parse.tree or log_weight(rules, parse.tree) == same(parse.value)


@on_both_back_ends
def test_merit_counts_how_likely_a_label_is(backend):
    rules = grammar("1 S A c;99 S B c;9 A a;1 A z;1 B a;9 B z")
    assert Parser(rules, strategy="topk:1", backend=backend).parse("a c").value == same(math.log(0.099))
    assert Parser(rules, strategy="topk:1" + TEXTBOOK, backend=backend).parse("a c").value == same(math.log(0.009))


@on_both_back_ends
def test_merit_looks_further_than_the_next_word(backend):
    rules = grammar("9 S p T;1 S q U;1 T x A;1 U x B;1 A a b;1 B a b")
    assert (
        str(Parser(rules, strategy="topk:1,retry=no", backend=backend).parse("q x a b").tree) == "(S q (U x (B a b)))"
    )


@on_both_back_ends
def test_a_lost_sentence_is_retried_or_blamed_on_pruning(backend):
    rules = grammar("1 S A c;1 S B d;1 A a b;1 B a b;1 B z")
    lost = Parser(rules, strategy="topk:1" + TEXTBOOK, backend=backend).parse("a b d")
    assert (lost.tree, lost.exact) == (None, False)
    assert "pruning" in lost.reason
    assert str(Parser(rules, strategy="topk:1,merit=inside", backend=backend).parse("a b d").tree) == "(S (B a b) d)"


@on_both_back_ends
def test_ties_go_by_label_order(backend):
    parser = Parser(
        grammar("1 S B c;1 S C c;1 S A c;1 C a b;1 B a b;1 A a b"), strategy="topk:2" + TEXTBOOK, backend=backend
    )
    assert [entry.label for entry in parser.chart("a b c").entries() if entry.end == 2 > entry.start + 1] == ["A", "B"]


@on_both_back_ends
def test_a_pruned_item_that_a_unary_rule_brings_back_has_that_proof(backend):
    rules = grammar("1 S B c;1 A a b;0.5 B a b;0.1 B A", raw_weights=True)
    parse = Parser(rules, strategy="topk:1" + TEXTBOOK, backend=backend).parse("a b c")
    assert (str(parse.tree), parse.value) == ("(S (B (A a b)) c)", same(math.log(0.1)))


@on_both_back_ends
def test_a_merit_on_the_edge_of_the_beam_stays(backend):
    rules = grammar("1 S B c;0.6 A a b;0.06 B a b", raw_weights=True)
    assert Parser(rules, strategy="beam:0.1" + TEXTBOOK, backend=backend).parse("a b c").exact


@on_both_back_ends
@pytest.mark.parametrize("as_arrays", [False, True])
def test_a_users_own_estimate_ranks_by_its_formula(as_arrays, backend):
    rng, Tag, Word = np.random.default_rng(0), Labels("Tag"), Labels("Word")
    A, B, t, v, w, i, n = variables("A B t v w i n")
    chain = System("chain")
    move, emit = chain.input("move", Symbol, Symbol), chain.input("emit", Symbol, Word)
    word, length = chain.input("word", Word, Position), chain.input("length", Position)
    state = chain.item("state", Symbol, Position)
    state[0, 0] += 1
    state[B, i + 1] += state[A, i] * move[A, B] * emit[B, w] * word[w, i]
    chain.goal += state[A, n] * length[n]
    prior, fits, tags = (chain.input("prior", Symbol), chain.input("fits", Symbol, Tag), chain.input("tags", Tag, Word))
    behind = chain.input("behind", Symbol, Word)
    chain.cell(state[A, i], estimate=prior[A] * fits[A, t] * tags[t, w] * word[w, i] * behind[A, v] * word[v, i - 2])
    shapes = {"move": (40, 40), "emit": (40, 3), "prior": (40,), "fits": (40, 5), "tags": (5, 3), "behind": (40, 3)}
    arrays = {name: np.exp(3 * rng.normal(size=shape)) for name, shape in shapes.items()}
    inputs = arrays if as_arrays else {name: dict(np.ndenumerate(array)) for name, array in arrays.items()}
    labels, words = {Symbol: range(40), Tag: range(5), Word: range(3)}, [2, 0, 1, 1, 2, 0]
    chart = Solver(chain, inputs, labels=labels, strategy="topk:3", backend=backend).run(word=words, length=6)

    weights = np.eye(40)[0]
    for place in range(1, 6):
        weights = (weights[:, None] * arrays["move"]).max(axis=0) * arrays["emit"][:, words[place - 1]]
        merit = weights * arrays["prior"] * (arrays["fits"] @ arrays["tags"][:, words[place]])
        merit *= arrays["behind"][:, words[place - 2]] if place >= 2 else 1
        weights[np.argsort(merit)[:-3]] = 0
        assert {item.fields[0] for item in chart.items(state) if item.fields[1] == place} == set(
            np.flatnonzero(weights)
        )


def test_a_count_is_pruned_by_weights_so_they_must_not_diverge():
    with pytest.raises(DivergenceError, match="through S diverges in the viterbi semiring, by which pruning"):
        Parser(grammar("2 S S;1 S a", raw_weights=True), semiring="count", strategy="topk:2")


@pytest.mark.parametrize(
    "text",
    [
        "1e12 S S S;1 S a",
        "1e300 S S S;1e-300 S a",
        "9 S S S S S S S;1 S a;1 S",
        "1 S A;1 A A A;1e-200 A a;1 Unreached a",
        ";".join(f"1 S T{k} S;1 S T{k};{k + 1} T{k} a;1 T{k} b{k}" for k in range(100)),
    ],
    ids=["endless", "extreme", "nullable", "unreached", "many tags"],
)
def test_the_estimate_copes_with_odd_grammars(text):
    pruned, exact = (
        Parser(grammar(text), strategy=each).parse("a " * 9) for each in ("topk:50,retry=no", "exhaustive")
    )
    assert pruned.value == same(exact.value) != -math.inf


def test_spellings():
    assert as_strategy("topk:5") == TopK(5)
    assert as_strategy("beam:1e-2,merit=inside,retry=no") == Beam(0.01, merit="inside", retry=False)


def test_a_bare_name_takes_the_default_width():
    assert as_strategy("beam") == Beam() == Beam(0.0001)
    assert as_strategy("topk") == TopK() == TopK(10)
    assert as_strategy("topk,retry=no") == TopK(10, retry=False)


@pytest.mark.parametrize(
    "spelling",
    ["topk:", "topk:0", "topk:1.5", "beam:0", "beam:2", "beam:nan", "topk:5,retry=maybe", "exhaustive:1", ""],
)
def test_bad_spellings(spelling):
    with pytest.raises(OptionError, match=r"choose|as in"):
        as_strategy(spelling)


@needs_shared
def test_top_five_mostly_finds_the_best_tree_of_a_markovized_grammar():
    rules = Grammar.read(SHARED / "workload/markov.gr")
    sentences = (SHARED / "workload/usual.txt").read_text().splitlines()
    best, found = (list(Parser(rules, strategy=each).parse_all(sentences)) for each in ("exhaustive", "topk:5"))
    assert all(log_weight(rules, parse.tree) == same(parse.value) for parse in found)
    assert sum(a.value == same(b.value) for a, b in zip(best, found, strict=True)) >= 410


def test_an_estimate_that_does_not_suit_vectors_goes_to_the_agenda():
    """The cells of an anti-diagonal advance in one position and go back in the other."""
    A, w, i, j, m, n = variables("A w i j m n")
    grid = System("grid")
    move, fits = grid.input("move", Symbol), grid.input("fits", Symbol, Symbol)
    word, corner = grid.input("word", Symbol, Position), grid.input("corner", Position, Position)
    at = grid.item("at", Symbol, Position, Position)
    at["a", 0, 0] += 1
    at[A, i + 1, j] += at[w, i, j] * move[A]
    at[A, i, j + 1] += at[w, i, j] * move[A]
    grid.goal += at[A, m, n] * corner[m, n]
    grid.cell(at[A, i, j], estimate=fits[A, w] * word[w, i] * fits[A, m] * word[m, j])
    inputs = {"move": {"a": 0.6, "b": 0.4}, "fits": {("a", "x"): 0.1, ("b", "x"): 0.9}}
    for strategy, backend, kept in (("topk:1", "agenda", 0.4), ("topk:1,merit=inside", "dense", 0.6)):
        solver = Solver(grid, inputs, strategy=strategy)
        assert solver.backend == backend
        assert solver.run(word=["x"] * 3, corner=(2, 2)).value == same(math.log(kept**3 * 0.6))
