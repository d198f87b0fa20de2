"""What a parser knows besides the best tree, against enumeration of all the trees."""

import math
import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from deductive import Constrained, Grammar, Parser, Span, Tagged, reestimate
from deductive.errors import InputError, LimitError, OptionError
from deductive.grammar import Production, Terminal
from deductive.treebank import Tree
from tests.brute_force import all_trees, log_weight, random_grammar, totals_by_height
from tests.support import SHARED, grammar, needs_shared, same, totals

BACKENDS = ["dense", "agenda", "interpreter"]
SOUP = grammar("5 S V N; 2 S S P; 1 S V N P; 1 V stir; 6 N soup; 3 N spoons; 1 N N P; 1 P with N")
LOOP = grammar("1 S S; 1 S a")


def ambiguous(seed, cyclic=False):
    """A grammar, and sentences of which several have several trees."""
    rng = random.Random(seed)
    while True:
        found = random_grammar(rng, cyclic)
        sentences = [rng.choices("ab", k=length) for length in (0, 1, 2, 3, 3, 3, 4, 4)]
        counts = [parse.value for parse in Parser(found, semiring="count", backend="interpreter").parse_all(sentences)]
        if sum(count > 2 for count in counts) > 2 and (math.inf in counts if cyclic else max(counts) < 3000):
            return found, sentences


def constituents(tree):
    labels = (node.label for node in tree.walk() if isinstance(node, Tree))
    return [Span(*span, label) for span, label in zip(tree.spans(), labels, strict=True)]


def posterior(found, tokens):
    trees = all_trees(found, tokens)
    total = totals([weight for _, weight in trees])["inside"]
    return {tree: math.exp(weight - total) for tree, weight in trees}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(5))
def test_all_parses_are_the_trees_in_order(seed, backend):
    found, sentences = ambiguous(seed)
    for tokens, parses in zip(sentences, Parser(found, backend=backend).kbest_all(sentences, None), strict=True):
        trees, parses = dict(all_trees(found, tokens)), [parse for parse in parses if parse.tree]
        assert len(parses) == len(trees)
        assert {parse.tree: parse.value for parse in parses} == pytest.approx(trees)
        assert [parse.value for parse in parses] == sorted((parse.value for parse in parses), reverse=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(3))
def test_k_best_through_cycles(seed, backend):
    found, sentences = ambiguous(seed, cyclic=True)
    parser = Parser(found, backend=backend)
    for tokens in sentences:
        parses, expected = list(parser.kbest(tokens, 300)), totals_by_height(found, tokens)
        assert len({parse.tree for parse in parses}) == len(parses) == min(300, expected["count"])
        assert [log_weight(found, parse.tree) for parse in parses] == pytest.approx([parse.value for parse in parses])
        if parses:
            assert parses[0].tree == parser.parse(tokens).tree
            # No better tree is missing: the rest of the total would not hold it.
            rest = math.exp(expected["inside"]) - math.fsum(math.exp(parse.value) for parse in parses)
            assert -1e-12 < rest / math.exp(expected["inside"]) < 0.05


@pytest.mark.parametrize("backend", BACKENDS)
def test_cycles_of_weight_one_and_one_half(backend):
    halves = [math.exp(parse.value) for parse in islice(Parser(LOOP, backend=backend).kbest("a"), 3)]
    assert halves == pytest.approx([1 / 2, 1 / 4, 1 / 8])
    level = grammar("1 S A; 1 A S; 1 A B; 1 B A; 1 B S; 1 B a; 1 B B E; 1 E E E; 1 E", raw_weights=True)
    parses = list(Parser(level, backend=backend).kbest("a", 200))
    assert len({parse.tree for parse in parses}) == 200
    assert {parse.value for parse in parses} == {0}
    (refused,) = next(Parser(LOOP, backend=backend).kbest_all(["a"], None))
    assert refused.refused and "infinitely many" in refused.reason


def test_k_best_is_lazy_and_deep():
    parser = Parser(grammar("1 S S S; 1 S a"))
    first, second = islice(parser.kbest("a " * 45), 2)
    assert first.tree != second.tree and first.value == second.value == same(89 * math.log(0.5))
    assert "more than 1,000,000" in next(parser.kbest_all(["a " * 45], None))[0].reason
    (deep,) = Parser(grammar("1 S S a; 1 S a"), max_length=1200).kbest("a " * 1200)
    assert len(deep.tree.leaves()) == 1200


@pytest.mark.parametrize("rules", ["ternary", "parent", "earley"])
def test_the_other_rule_sets(rules):
    """On the interpreter, as their kernels are tested in their own file."""
    found, sentences = ambiguous(1)
    parser = Parser(found, rules=rules, backend="interpreter")
    for tokens in sentences[3:5]:
        trees = dict(all_trees(found, tokens))
        assert {parse.tree: parse.value for parse in parser.kbest(tokens)} == pytest.approx(trees)
        for span in (Span(0, 2), Span(1, 3, "A")):
            having = {
                tree
                for tree in trees
                if any(
                    own in (span, span._replace(label=own.label if not span.label else span.label))
                    for own in constituents(tree)
                )
            }
            assert {parse.tree for parse in parser.kbest(Constrained(tokens, require=[span]))} == having
            assert {parse.tree for parse in parser.kbest(Constrained(tokens, forbid=[span]))} == trees.keys() - having


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("cyclic", [False, True])
def test_samples_match_the_posterior(backend, cyclic):
    found, sentences = ambiguous(3, cyclic)
    parser, draws = Parser(found, backend=backend), 4000
    tokens = max(sentences, key=lambda tokens: len(list(parser.kbest(tokens, 20))))
    samples, total = parser.sample(tokens, draws, seed=1), totals_by_height(found, tokens)["inside"]
    seen = Counter(parse.tree for parse in samples)
    assert all(log_weight(found, parse.tree) == same(parse.value) for parse in samples[:200])
    for parse in parser.kbest(tokens, 20):
        chance = math.exp(parse.value - total)
        assert abs(seen[parse.tree] - draws * chance) < 4 * math.sqrt(draws * chance * (1 - chance)) + 1
    assert samples == parser.sample(tokens, draws, seed=1) != parser.sample(tokens, draws, seed=2)


def test_samples_depend_on_neither_batches_nor_threads():
    parser, sentences = Parser(grammar("1 S S S; 1 S a")), ["a " * (5 + k % 3) for k in range(40)]
    together = list(parser.sample_all(sentences, 2, seed=5, jobs=3))
    alone = [next(parser.sample_all([sentence], 2, seed=5, jobs=1, first=k)) for k, sentence in enumerate(sentences)]
    assert [[p.tree for p in own] for own in together] == [[p.tree for p in own] for own in alone]
    assert len({parses[0].tree for parses in together}) > 20


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(3))
def test_entropy_confidence_and_risk(seed, backend):
    found, sentences = ambiguous(seed)
    parser, entropies = Parser(found, backend=backend), Parser(found, semiring="entropy", backend=backend)
    for tokens in sentences:
        if not (chances := posterior(found, tokens)):
            assert entropies.parse(tokens).reason and parser.parse(tokens, decode="mbr", confidence=True).reason
            continue
        assert entropies.parse(tokens).value[1] == same(-sum(p * math.log(p) for p in chances.values()))
        present = Counter()
        for tree, chance in chances.items():
            present.update({span: chance for span in constituents(tree) if span.start < span.end})
        parse = parser.parse(tokens, decode="mbr", confidence=True)
        assert parse.value == same(log_weight(found, parse.tree))
        assert list(parse.confidences) == [same(present.get(span)) for span in constituents(parse.tree)]

        def gain(tree, present=present):
            return sum(present[span] - 0.5 for span in constituents(tree) if span.start < span.end)

        assert gain(parse.tree) >= max(gain(tree) for tree, chance in chances.items() if chance > 1e-3) - 1e-9


@pytest.mark.parametrize("backend", ["dense", "interpreter"])
def test_a_count_on_a_cycle_is_no_probability(backend):
    chart = Parser(LOOP, backend=backend).chart("a").items
    assert chart.posterior()[chart.relations[-1]["S", 0, 1]] == same(2.0)
    entropy = Parser(LOOP, semiring="entropy", backend=backend)
    assert [entropy.parse("a").value[1], entropy.chart("a")["S", 0, 1][1]] == pytest.approx([2 * math.log(2)] * 2)
    # N is there in half of the weight, and then three times on average.
    looping = grammar("1 S N; 1 S a; 1 N N E; 1 N N; 1 N a; 1 E")
    parses = next(Parser(looping, backend=backend).kbest_all(["a"], 3, confidence=True))
    assert [parse.confidences for parse in parses[:2]] == [(1,), pytest.approx((1, 0.5))]
    annotated = grammar("1 S N; 1 S a; 1 N^S N; 1 N^S a; 1 N^N N; 1 N^N a")
    assert next(Parser(annotated, backend="interpreter").kbest_all(["a"], 2, confidence=True))[
        1
    ].confidences == pytest.approx((1, 0.5))


@pytest.mark.parametrize("backend", ["dense", "interpreter"])
@pytest.mark.parametrize(
    ("rules", "safest"),
    [
        ("9 S a; 1 S X; 9 X X; 1 X a", "(S a)"),
        ("4 S a; 6 S X; 9 X X; 1 X a", "(S (X a))"),
        ("6 S a; 4 S N; 1 N^S N; 1 N^N a", "(S a)"),
        ("4 S a; 6 S N; 1 N^S N; 1 N^N a", "(S (N (N a)))"),
        ("1 S N; 4 N^S N; 6 N^S a; 1 N^N a", "(S (N a))"),
    ],
)
def test_risk_where_a_label_lies_over_itself(rules, safest, backend):
    assert str(Parser(grammar(rules), rules="cky", backend=backend).parse("a", decode="mbr").tree) == safest


def test_constraints_that_leave_nothing_sum_to_nothing():
    sentence = Constrained("stir soup with spoons", require=[(1, 3)])
    assert Parser(SOUP, semiring="inside").parse(sentence).value == -math.inf
    parser = Parser(SOUP)
    assert parser.reasons([(sentence, parser.parse(sentence))])[0].endswith(": requiring 1:3 leaves none")
    (found,) = reestimate(SOUP, [sentence, "stir soup"], 0)
    assert found.left_out == {0: "no tree of the grammar meets the constraints"}


def test_the_least_risky_tree_need_not_be_the_best():
    found = grammar("4 S X c; 3 S a Y; 3 S a Z; 1 X a b; 1 Z Y; 1 Y b c")
    parser = Parser(found)
    assert str(parser.parse("a b c").tree) == "(S (X a b) c)"
    assert str(parser.parse("a b c", decode="mbr").tree) == "(S a (Y b c))"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seed", range(4))
def test_constraints_keep_just_the_trees_that_meet_them(seed, backend):
    (found, sentences), rng = ambiguous(seed), random.Random(seed)
    parser, inside = Parser(found, backend=backend), Parser(found, backend=backend, semiring="inside")
    cases = []
    for tokens in sentences[2:]:
        trees = dict(all_trees(found, tokens))
        spans = [span for tree in trees for span in constituents(tree) if span.start < span.end] + [Span(0, 2, "B")]
        for _ in range(4):
            require, forbid = (
                [
                    span._replace(label=rng.choice([None, span.label]))
                    for span in rng.choices(spans, k=rng.randint(0, most))
                ]
                for most in (2, 1)
            )

            def has(tree, span):
                return any(own[:2] == span[:2] and span.label in (None, own.label) for own in constituents(tree))

            meeting = {
                t: w for t, w in trees.items() if all(has(t, s) for s in require) and not any(has(t, s) for s in forbid)
            }
            cases.append((Constrained(tokens, require=require, forbid=forbid), meeting))
    assert sum(bool(meeting) for _, meeting in cases) > 3
    sentences = [sentence for sentence, _ in cases]
    answers = zip(
        parser.parse_all(sentences), inside.parse_all(sentences), parser.kbest_all(sentences, 3000), strict=True
    )
    for (_, meeting), (best, total, parses) in zip(cases, answers, strict=True):
        assert {parse.tree: parse.value for parse in parses if parse.tree} == pytest.approx(meeting)
        assert (best.value, total.value) == pytest.approx(
            [totals([*meeting.values()])[s] for s in ("viterbi", "inside")]
        )
        assert best.tree in meeting or "meets the constraints" in best.reason or not all_trees(found, list(best.tokens))


@pytest.mark.parametrize("backend", BACKENDS)
def test_constraints_within_a_unary_cycle(backend):
    parser = Parser(grammar("1 S X; 1 S Y; 2 S a; 1 X S; 1 Y S"), backend=backend)
    assert str(parser.parse(Constrained("a", require=[(0, 1, "X")])).tree) == "(S (X (S a)))"
    trees = [str(parse.tree) for parse in parser.kbest(Constrained("a", forbid=[(0, 1, "X")]), 3)]
    assert trees == ["(S a)", "(S (Y (S a)))", "(S (Y (S (Y (S a)))))"]
    both = parser.parse(Constrained("a", require=[(0, 1, "X"), (0, 1, "Y")]))
    assert both.value == same(math.log(1 / 32)) and {"X", "Y"} < {span.label for span in constituents(both.tree)}
    assert parser.chart(Constrained("a", forbid=[(0, 1, "X")]))["X", 0, 1] == -math.inf


def test_a_sum_over_rows_that_hold_only_zeros_is_zero():
    found, _ = ambiguous(5, cyclic=True)
    sentence = Constrained("a b b", require=[(0, 2)], forbid=[(1, 2, "A"), (0, 2, "A")])
    assert Parser(found, semiring="inside", backend="dense").parse(sentence).value == -math.inf


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"require": [(0, 2), (1, 3)]}, "no tree of the grammar meets the constraints"),
        ({"require": [(0, 9)]}, "only 4 tokens"),
        ({"forbid": [(0, 2, "Np")]}, "the grammar has no label 'Np'"),
    ],
)
def test_constraints_that_cannot_be_met(options, reason):
    assert reason in Parser(SOUP).parse(Constrained("stir soup with spoons", **options)).reason
    with pytest.raises(InputError, match="start < end"):
        Constrained("stir soup", require=[(1, 1)])


@pytest.mark.parametrize("backend", BACKENDS)
def test_tags_and_alternatives(backend):
    parser = Parser(grammar("3 S N V; 1 S V N; 1 N fish; 3 N owls; 1 V fish; 1 V hoot"), backend=backend)
    assert str(parser.parse([Tagged("fish", "V"), "fish"]).tree) == "(S (V fish) (N fish))"
    assert parser.parse([Tagged("fish", "V"), "fish"]).value == same(math.log(1 / 4 * 1 / 2 * 1 / 4))
    unknown = parser.parse([("bats", "N"), "hoot"])
    assert (str(unknown.tree), unknown.value) == ("(S (N bats) (V hoot))", same(math.log(3 / 4 * 1 / 2)))
    assert parser.parse([("bats", "Noun"), "hoot"]).reason == "unknown tag 'Noun'"
    parses = list(parser.kbest([{"fish": 0.6, "owls": 0.4, "owl": 9}, "hoot"]))
    assert [(str(p.tree), math.exp(p.value)) for p in parses] == [
        ("(S (N owls) (V hoot))", same(0.75 * 0.75 * 0.4 * 0.5)),
        ("(S (N fish) (V hoot))", same(0.75 * 0.25 * 0.6 * 0.5)),
    ]
    assert parser.parse([{"fish": 0.6, "owls": 0.4}, "hoot"]).tree == parses[0].tree
    by_tags = Parser(grammar("1 S Noun Verb"), backend=backend)
    assert str(by_tags.parse([("owls", "Noun"), "Verb"]).tree) == "(S owls/Noun Verb)"


@pytest.mark.parametrize("backend", ["dense", "agenda"])
@pytest.mark.parametrize("seed", range(2))
def test_under_pruning_all_questions_see_the_same_trees(seed, backend):
    found, sentences = ambiguous(seed)
    options = {"strategy": "topk:2,merit=inside,retry=no", "backend": backend}
    parser, counter = Parser(found, **options), Parser(found, semiring="count", **options)
    for tokens in sentences:
        parses, chart = list(parser.kbest(tokens)), parser.chart(tokens).items
        span, posterior = chart.relations[-1], chart.posterior()
        assert len(parses) == counter.parse(tokens).value
        assert posterior.log_total == same(totals([parse.value for parse in parses])["inside"])
        assert len(chart.dropped(span).labels) == chart.pruned == posterior.pruned
        counts = Counter()
        for parse in parses:
            counts.update(
                {
                    own: math.exp(parse.value - posterior.log_total)
                    for own in constituents(parse.tree)
                    if own[0] < own[1]
                }
            )
        marginals = posterior.marginals(span).items()
        assert {
            Span(*item.positions, item.labels[0]): n for item, n in marginals.items() if type(item.labels[0]) is str
        } == pytest.approx(counts)


def test_marginals_of_weights_too_far_apart_for_scaling():
    extreme = grammar("1e-300 S S S; 1e-300 S a; 1e-300 S T S; 1 T a; 1e300 U a; 1 V U U", raw_weights=True, start="S")
    dense, reference = (Parser(extreme, backend=own).chart("a a a a").items for own in ("dense", "interpreter"))
    for relation in (dense.relations[-1], dense.proof().premises[0].item.relation):
        assert dense.posterior().counts(relation) == pytest.approx(reference.posterior().counts(relation))
    assert [p.value for p in dense.sample(5, seed=0)] == pytest.approx([dense.value] * 5)


def test_what_cannot_be_right_is_refused():
    stopping = Parser(SOUP, strategy="bestfirst", backend="interpreter")
    assert [p.tree for p in stopping.kbest("stir soup with spoons")] == [
        p.tree for p in Parser(SOUP).kbest("stir soup with spoons")
    ]
    with pytest.raises(OptionError, match="marginals and samples need them all"):
        stopping.sample("stir soup")
    with pytest.raises(OptionError, match="needs viterbi"):
        Parser(SOUP, semiring="inside").kbest("stir soup")
    with pytest.raises(OptionError, match="1 or more"):
        Parser(SOUP).kbest_all([], 0)
    with pytest.raises(LimitError, match="1,000,000 ways"):
        Parser(grammar("1 S S S; 1 S a")).chart("a " * 200).items.forest()


@pytest.mark.parametrize("seed", range(5))
def test_a_step_of_em_is_the_relative_frequency_in_the_posterior(seed):
    found, sentences = ambiguous(seed)
    counts = Counter({(rule.parent, rule.children): 0.25 for rule in found.productions})
    for tokens in sentences:
        for tree, chance in posterior(found, tokens).items():
            for node in (node for node in tree.walk() if isinstance(node, Tree)):
                counts[node.label, tuple(getattr(c, "label", None) or Terminal(c) for c in node.children)] += chance
    expected = Grammar.from_productions([Production(*rule, count) for rule, count in counts.items()], start="S")
    before, after = reestimate(found, sentences, 1, prior=0.25)
    assert [rule.weight for rule in after.grammar.productions] == pytest.approx(
        [rule.weight for rule in expected.productions]
    )
    assert set(before.left_out) == {place for place, tokens in enumerate(sentences) if not all_trees(found, tokens)}


@pytest.mark.parametrize("seed", range(4))
def test_em_never_lowers_the_likelihood(seed):
    found, sentences = ambiguous(seed, cyclic=True)
    likelihoods = [each.log_likelihood for each in reestimate(found, sentences, 6)]
    assert (np.diff(likelihoods[1:]) > -1e-9).all() and likelihoods[1] > likelihoods[0]


def test_a_sentence_that_needs_a_wider_pass_takes_no_counts_with_it():
    found = grammar("1 S A c; 1 S B d; 9 A a; 1 A b; 1 B a; 9 B b")
    sentences = ["a d", "a c", "b d", "b c"]
    pruned, whole = (
        list(reestimate(found, sentences, 1, strategy=own))[1] for own in ("topk:1,merit=inside", "exhaustive")
    )
    assert [rule.weight for rule in pruned.grammar.productions] == pytest.approx([0.5] * 6)
    assert pruned.log_likelihood == same(whole.log_likelihood)


def test_em_on_a_grammar_in_parent_form():
    found = grammar("1 S N V; 1 V v N; 1 N^S a; 1 N^S b; 1 N a; 1 N b")
    last = list(reestimate(found, ["a v b", "a v b", "a v a"], 1))[-1].grammar
    assert {(r.parent, r.children[0].word): r.weight for r in last.productions if r.parent[0] == "N"} == pytest.approx(
        {("N^S", "a"): 1, ("N", "a"): 1 / 3, ("N", "b"): 2 / 3}
    )
    assert Grammar.from_text(last.to_text()).parent_form


@needs_shared
def test_johnsons_trace():
    folder = SHARED / "data/formats/johnson"
    rounds = list(
        reestimate(Grammar.read(folder / "testengger.lt"), (folder / "testeng.yld").read_text().splitlines(), 4)
    )
    assert [f"{-each.log_likelihood:.6g}" for each in rounds] == ["61.0128", "42.6594", "30.227", "27.8137", "27.8111"]
