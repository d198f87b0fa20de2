"""The stand-ins, against NLTK's own parsers."""

import inspect
import pickle
import subprocess
import sys
from itertools import islice

import nltk
import pytest
from nltk.parse import chart

from deductive import Grammar, generate
from deductive.errors import DeductiveWarning, InputError, LimitError
from deductive.nltk import ChartParser, InsideChartParser, ViterbiParser, from_nltk, to_nltk
from deductive.treebank import tree_from_text
from tests.support import ROOT, grammar

HARBOUR = Grammar.read(ROOT / "examples/harbour/S1.gr", ROOT / "examples/harbour/Vocab.gr", start="S1")
PCFG = to_nltk(HARBOUR)
SENTENCES = [own.tokens for own in generate(HARBOUR, 25, seed=4, max_length=9)] + [("boat", "the")]


def described(trees):
    """Each tree, with the probability of each of its nodes."""
    return {str(nltk.Tree.convert(tree)): pytest.approx([own.prob() for own in tree.subtrees()]) for tree in trees}


def test_the_best_tree_has_nltks_probability():
    ours, theirs = ViterbiParser(PCFG), nltk.ViterbiParser(PCFG)
    assert isinstance(ours, nltk.ParserI) and ours.grammar() is PCFG
    for sentence, batched in zip(SENTENCES, ours.parse_sents(SENTENCES), strict=True):
        found = ours.parse_all(sentence)
        assert found == list(batched)
        assert [tree.prob() for tree in found] == pytest.approx([tree.prob() for tree in theirs.parse(sentence)])
    assert ours.parse_one(["boat"]) is None
    assert pickle.loads(pickle.dumps(ours)).parse_all(SENTENCES[0]) == ours.parse_all(SENTENCES[0])


def test_all_trees_are_nltks():
    ours, theirs = InsideChartParser(PCFG), nltk.InsideChartParser(PCFG)
    for sentence in SENTENCES:
        found = list(ours.parse(sentence))
        assert described(found) == {
            str(nltk.Tree.convert(tree)): [own.prob() for own in tree.subtrees()] for tree in theirs.parse(sentence)
        }
        assert [tree.prob() for tree in found] == pytest.approx(sorted((tree.prob() for tree in found), reverse=True))


def test_a_cfg_with_any_hashable_symbols():
    start, other = nltk.Nonterminal(("S", 1)), nltk.Nonterminal("N^S")
    rules = [(start, [other, 1]), (start, [start, start]), (other, ["New York"]), (other, ["("]), (other, [])]
    cfg = nltk.CFG(start, [nltk.Production(*rule) for rule in rules])
    sentence = ["New York", 1, "(", 1, 1]
    assert sorted(map(repr, ChartParser(cfg).parse(sentence))) == sorted(
        map(repr, nltk.ChartParser(cfg).parse(sentence))
    )
    assert ViterbiParser(cfg).parse_one([1]).prob() == pytest.approx(1 / 6)


def parameters(function):
    """Each one's name and kind, and whether it is required. `max_length` is ours alone."""
    found = inspect.signature(function).parameters.values()
    return [(own.name, own.kind, own.default is own.empty) for own in found if own.name != "max_length"]


@pytest.mark.parametrize("ours", [ViterbiParser, InsideChartParser, ChartParser])
def test_every_signature_is_nltks(ours):
    theirs = getattr(nltk, ours.__name__)
    for name in ["__init__", *(name for name in dir(theirs) if not name.startswith("_"))]:
        mine, wanted = parameters(getattr(ours, name)), parameters(getattr(theirs, name))
        # Older releases of NLTK lack `max_time`, which comes last.
        assert wanted == (mine[:-1] if mine != wanted and mine[-1][0] == "max_time" else mine), name


AMBIGUOUS = nltk.CFG.fromstring("S -> S S | 'a'")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("strategy", [chart.TD_STRATEGY, chart.BU_STRATEGY, chart.BU_LC_STRATEGY, chart.LC_STRATEGY])
def test_a_chart_parser_takes_nltks_arguments(strategy):
    theirs = nltk.ChartParser(AMBIGUOUS, strategy)
    by_place = ChartParser(AMBIGUOUS, strategy, 0, 50, False, chart.Chart, 5.0)
    for ours in (by_place, ChartParser(grammar=AMBIGUOUS, strategy=strategy, use_agenda=False, max_time=None)):
        assert sorted(ours.parse("aaaa")) == sorted(theirs.parse("aaaa"))
        assert sorted(ours.chart_parse("aaa").edges(), key=str) == sorted(theirs.chart_parse("aaa").edges(), key=str)
    assert type(by_place.parse_one("a", tree_class=nltk.ParentedTree)) is nltk.ParentedTree


def test_a_strategy_of_ones_own_gives_nltks_trees():
    without_prediction = [chart.LeafInitRule(), chart.SingleEdgeFundamentalRule()]
    with pytest.warns(DeductiveWarning, match="none of NLTK's four"):
        ours = pickle.loads(pickle.dumps(ChartParser(AMBIGUOUS, without_prediction)))
    assert ours.parse_all("aa") == nltk.ChartParser(AMBIGUOUS, without_prediction).parse_all("aa") == []


def test_errors():
    for parser in (ViterbiParser(PCFG), InsideChartParser(PCFG)):
        with pytest.raises(ValueError, match="does not cover"):
            parser.parse(["walrus"])
    with pytest.raises(InputError, match=r"nltk\.PCFG"):
        ViterbiParser("S -> 'a'")
    endless = InsideChartParser(to_nltk(grammar("1 S S;1 S a")))
    assert [tree.prob() for tree in islice(endless.parse("a"), 3)] == pytest.approx([0.5, 0.25, 0.125])
    with pytest.raises(LimitError, match="endless"):
        endless.parse_all("a")


def test_both_ways():
    assert (from_nltk(PCFG).start, from_nltk(PCFG).productions) == ("S1", HARBOUR.productions)
    assert to_nltk(tree_from_text("(S (N a) b)")) == nltk.Tree.fromstring("(S (N a) b)")
    deep = tree_from_text("(S " * 1200 + "a" + ")" * 1200)
    assert from_nltk(to_nltk(deep)) == deep


def test_nothing_else_imports_nltk():
    program = "import sys, deductive.cli.main; from deductive import *; sys.exit('nltk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
