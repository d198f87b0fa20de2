"""Any rule set, semiring and strategy answers any question with any model, unless mathematics forbids it."""

import math
from functools import cache
from itertools import islice

import pytest

from deductive import Constrained, Grammar, Parser, Tagged, count_rules, train
from deductive.errors import OptionError
from deductive.strategies import Filter
from deductive.treebank import clean, read_trees
from tests.support import ROOT, SHARED, needs_shared

TREES = [*map(clean, read_trees(ROOT / "examples/treebank/train.mrg"))]
SENTENCES = [tree.leaves() for tree in TREES[:3]]
MODELS = ("grammar", "plain", "markov", "lexicalized", "latent")
RULE_SETS = ("cky", "ternary", "parent", "earley")
EXACT, PRUNING = ("exhaustive", "bestfirst", "astar"), ("beam:0.0001", "topk:5", "coarse-to-fine")
SEMIRINGS = ("viterbi", "inside", "count", "boolean", "entropy")


@cache
def model(kind):
    if kind == "grammar":
        return count_rules(TREES).grammar()
    return train(TREES, kind, **({"cycles": 2} if kind == "latent" else {}))


@cache
def reference(kind, semiring):
    return [*Parser(model(kind), semiring=semiring, strategy="exhaustive").parse_all(SENTENCES)]


def close(value):
    return pytest.approx(value, abs=2e-3)


def check_trees(kind, parser, strategy):
    """The best tree, lists, charts and verdicts, and with all the parses at hand samples, MBR and confidences."""
    parses = [*parser.parse_all(SENTENCES)]
    assert [parse.value for parse in parses] == close([parse.value for parse in reference(kind, "viterbi")])
    assert parser.parse(SENTENCES[0]).value == close(parses[0].value)
    for parse, listed in zip(parses, parser.kbest_all(SENTENCES, 4), strict=True):
        values = [each.value for each in listed]
        assert values == close(sorted(values, reverse=True)) and close(parse.value) in values
        assert len({each.tree for each in listed}) == len(listed)
    assert parser.chart(SENTENCES[0]).items.proved
    assert parser.explain_tree(parses[0].tree).value == close(parses[0].value)
    if strategy in ("bestfirst", "astar"):
        return
    assert [each.tree.leaves() for each in parser.sample(SENTENCES[0], 3, seed=0)] == [SENTENCES[0]] * 3
    safest = parser.parse(SENTENCES[0], decode="mbr", confidence=True)
    assert safest.tree.leaves() == SENTENCES[0] and safest.confidences[0] == close(1)


def check_sums(kind, parser, semiring, strategy):
    """Pruning can only lose parses."""
    for parse, whole in zip(parser.parse_all(SENTENCES), reference(kind, semiring), strict=True):
        value, most = (parse.value[0], whole.value[0]) if semiring == "entropy" else (parse.value, whole.value)
        assert parse.reason is None
        if strategy in EXACT:
            assert value == (close(most) if isinstance(most, float) else most)
        else:
            assert value <= most + 2e-3


@pytest.mark.slow
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("rules", RULE_SETS)
def test_every_combination(rules, kind):
    for semiring in SEMIRINGS:
        for strategy in (*EXACT, *PRUNING):
            if strategy in ("bestfirst", "astar") and semiring not in ("viterbi", "boolean"):
                with pytest.raises(OptionError, match="stops at"):
                    Parser(model(kind), rules=rules, semiring=semiring, strategy=strategy)
                continue
            parser = Parser(model(kind), rules=rules, semiring=semiring, strategy=strategy)
            if semiring == "viterbi":
                check_trees(kind, parser, strategy)
            else:
                check_sums(kind, parser, semiring, strategy)


@pytest.mark.slow
@pytest.mark.parametrize("rules", RULE_SETS)
def test_the_english_model_gives_one_tree_under_every_choice(rules):
    text = "My dog didn't eat the homework. I saw the man with the telescope."
    wanted = Parser().parse(text)
    for strategy in (*EXACT, *PRUNING):
        parse = Parser(rules=rules, strategy=strategy).parse(text)
        assert (parse.tree, parse.value) == (wanted.tree, close(wanted.value))


def test_the_last_stage_finds_what_the_engine_does():
    native, searching = Parser(model("latent")), Parser(model("latent"), rules="earley", backend="interpreter")
    marked = Constrained([{"The": 0.5, "A": 0.4}, Tagged("zyx", "NN"), "turned", "."], require=[(0, 2, "NP")])
    for sentence in (*SENTENCES, marked):
        for ours, theirs in zip(searching.kbest(sentence, 3), native.kbest(sentence, 3), strict=True):
            assert (ours.tree, ours.value) == (theirs.tree, close(theirs.value))
        assert searching.parse(sentence).tree == native.parse(sentence).tree
    assert searching.chart(marked).proof("NP", 0, 2).item.labels == ("NP^0:2",)
    assert searching.parse(Constrained(SENTENCES[0], require=[(0, 2), (1, 3)])).tree is None


def test_a_users_function_gets_the_models_own_labels():
    without_pp = Filter(lambda label: label == 0, label={"PP": 1}, retry=False)
    sentence = "I saw the man with a hat ."
    assert "(PP" in str(Parser().parse(sentence).tree)
    assert "(PP" not in str(Parser(strategy=without_pp, backend="interpreter").parse(sentence).tree)
    assert not Parser(backend="interpreter").chart(sentence).items.exact


def test_a_verdict_names_a_models_root():
    assert "the start symbol is ROOT" in str(Parser(model("markov")).explain_tree(TREES[0].children[0]))


def test_a_users_filter_prunes_the_last_stage():
    def nothing(rank):
        return False

    parser = Parser(model("latent"), strategy=Filter(nothing, retry=False), backend="interpreter")
    assert "pruning left no parse" in parser.parse(SENTENCES[0]).reason


@pytest.mark.parametrize("kind", ["markov", "latent"])
def test_a_list_is_full_and_in_order(kind):
    parser, sentence = Parser(model(kind)), ["The", "tide", "turned", "."]
    most = min(12, Parser(model(kind), semiring="count").parse(sentence).value)
    (listed,) = parser.kbest_all([sentence], 12)
    assert len({parse.tree for parse in listed}) == len(listed) == most > 3
    assert listed == [*parser.kbest(sentence, 12)] and parser.parse(sentence).tree in [parse.tree for parse in listed]
    for parses in (listed, [*islice(parser.kbest(sentence), 12)]):
        assert [parse.value for parse in parses] == sorted((parse.value for parse in parses), reverse=True)


@needs_shared
@pytest.mark.slow
def test_the_english_models_lists_are_full_and_in_order():
    sentences = [clean(tree).leaves() for tree in read_trees(SHARED / "data/gum/dev.mrg.gz")][::16]
    sentences = [["Thank", "you", "."], *(words for words in sentences if len(words) > 2)]
    parser = Parser(Grammar.english())
    for best, listed in zip(parser.parse_all(sentences), parser.kbest_all(sentences, 50), strict=True):
        values = [parse.value for parse in listed]
        assert len({parse.tree for parse in listed}) == 50 and values == sorted(values, reverse=True)
        assert best.tree in [parse.tree for parse in listed] and values[-1] > -math.inf


@pytest.mark.parametrize("kind", ["markov", "latent"])
def test_a_verdict_names_a_models_missing_rule(kind):
    verdict = Parser(model(kind)).explain_tree("(ROOT (S (VP (DT The) (NN tide)) (VP (VBD turned)) (. .)))")
    assert "the grammar lacks VP -> DT NN, for 'The tide'" in str(verdict)


def test_a_verdict_names_the_cell_that_coarse_to_fine_dropped():
    verdict = Parser().explain_tree("(ROOT (S (VP (PRP It)) (VP (VBD rained)) (. .)))")
    assert verdict.dropped.span == (0, 1, "VP") and "NP" in verdict.dropped.kept
