"""`generate`, `perplexity` and `check`."""

import json
import math
import subprocess
import sys
from collections import Counter

import pytest

from deductive import Grammar, Parser, PrefixParser, check, generate, perplexity
from deductive.errors import LimitError
from tests.support import ROOT, SHARED, command, grammar, needs_shared

HARBOUR = sorted((ROOT / "examples/harbour").glob("*.gr"))
OWLS = "1 S NP VP;3 NP owls;1 NP moths;1 VP hoot;1 VP chase NP"


def assert_frequencies_match(found, draws=20_000, total=1.0):
    seen = Counter(own.tokens for own in generate(found, draws, seed=1))
    common = [tokens for tokens, _ in seen.most_common(30)]
    for tokens, parse in zip(common, Parser(found, semiring="inside").parse_all(common), strict=True):
        expected = draws * math.exp(parse.value) / total
        assert abs(seen[tokens] - expected) < 4.5 * math.sqrt(expected) + 4


def test_frequencies_match_probabilities():
    assert_frequencies_match(grammar(f"{OWLS};1 S S;1 NP"))
    assert_frequencies_match(grammar("1 S a;1 S B;9 B b;1 S Dead;0 Dead", raw_weights=True), total=10)


@needs_shared
def test_frequencies_on_a_course_grammar():
    found = Grammar.read(*sorted(SHARED.glob("data/cgw/sfu/*.gr")))
    draws = 100_000
    seen = Counter(word for own in generate(found, draws, seed=2, max_depth=500) for word in own.tokens[:1])
    for word, chance in PrefixParser(found).start().next_tokens().items():
        assert abs(seen[word] - draws * chance) < 4.5 * math.sqrt(draws * chance) + 3


@pytest.mark.parametrize("text", [OWLS, "1 S N v N;1 N^S a;3 N^S b b;1 N c", "1 S a E S;1 S;1 E"])
def test_an_unambiguous_sentence_parses_back(text):
    found = grammar(text)
    for own in generate(found, 20, seed=3):
        parse = Parser(found).parse(own.tokens)
        assert (parse.tree, parse.value) == (own.tree, pytest.approx(own.value))


def test_a_seed_fixes_the_sentences_and_limits_hold():
    found = Grammar.read(*HARBOUR)
    first, again, other = ([own.tokens for own in generate(found, 50, seed=s, max_length=6)] for s in (1, 1, 2))
    assert first == again != other
    assert max(map(len, first)) == 6
    assert {len(own.tokens) for own in generate(grammar("9 S a S;1 S a"), 200, seed=0, max_depth=3)} == {1, 2, 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1 S S", "deeper"), ("1 S A;0 A", "such as A"), ("1 S " + "a " * 501, "more than 500 words")],
)
def test_generation_ends(text, cause):
    with pytest.raises(LimitError, match=cause):
        next(generate(grammar(text)))


def test_a_model_generates_words_and_its_treebanks_labels():
    for own in generate(Grammar.english(), 50, seed=0):
        assert "<unknown" not in str(own.tree) and "^" not in own.tree.label and own.tree.leaves() == [*own.tokens]


def test_perplexity():
    found = perplexity(grammar(OWLS), ["owls hoot", "", "moths chase owls"])
    assert (found.sentences, found.words, found.perplexity) == (2, 5, pytest.approx((3 / 8 * 3 / 32) ** -0.2))
    found = perplexity(grammar(OWLS), ["owls hoot", "hoot"])
    assert (found.perplexity, found.unparsed, found.perplexity_parsed) == (math.inf, 1, pytest.approx((8 / 3) ** 0.5))


def test_grammars_side_by_side(tmp_path):
    for name, text in (("a.gr", OWLS), ("b.gr", "1 S owls hoot")):
        (tmp_path / name).write_text(text.replace(";", "\n"))
    arguments = ("perplexity", "a.gr", "--versus", "b.gr", "--each", "--worst", "1", "--format", "json")
    a, b = map(json.loads, command(*arguments, stdin="owls hoot\n\nmoths hoot\n", cwd=tmp_path).stdout.splitlines())
    assert [own["line"] for own in a["worst"]] == [3]
    assert ([own["perplexity"] for own in b["each"]], b["perplexity_parsed"]) == ([1, "infinite"], 1)


def findings(tmp_path, text, name="g.gr", **settings):
    (tmp_path / name).write_text(text.replace(";", "\n"))
    report = check(tmp_path / name, **settings)
    return report, [(own.place.line, own.kind, own.message.split()[0]) for own in report.findings]


def test_each_finding_has_its_line(tmp_path):
    text = "# c;1 S NP VP;1 NP owls;0 NP none;1 NP owls;1 VP hoot;1 VP Vp NP;1 VP Loop;1 Loop a Loop;1 Lost x"
    text += ";1 NP E NP;1 E"
    report, found = findings(tmp_path, text)
    assert found == [
        (9, "barren", "Loop"),
        (2, "inconsistent", "the"),
        (7, "typo", "Vp"),
        (10, "unreachable", "Lost"),
        (5, "duplicate", "`NP"),
        (11, "cycle", "a"),
    ]
    assert (len(report.faults), report.total) == (2, pytest.approx(2 / 3))
    assert "did you mean NP" in findings(tmp_path, "S -> Np 'v';NP -> 'n'", "g.cfg")[0].findings[0].message


@pytest.mark.parametrize(
    ("text", "total", "length"),
    [
        ("7 S S and S;3 S more", 3 / 7, 2.5),
        ("1 S S S;1 S a", 1, math.inf),
        ("1 S a S;1 S", 1, 1),
        ("1 S S", 0, math.nan),
    ],
)
def test_mass_and_length(tmp_path, text, total, length):
    report, found = findings(tmp_path, text)
    assert (report.total, report.expected_length) == pytest.approx((total, length), rel=1e-6, nan_ok=True)
    assert ((1, "inconsistent", "the") in found) == (total < 1)


def test_raw_weights_that_diverge_are_a_fault(tmp_path):
    report, _ = findings(tmp_path, "2 S S;1 S a", raw_weights=True, sentences=["a"])
    assert "diverges" in report.faults[0].message


def test_words_and_sentences(tmp_path):
    words, sentences = ["owls hoot", "# no word", "chase", "bats", "x"], ["owls hoot", "", "hoot owls"]
    report, found = findings(tmp_path, f"{OWLS};1 Lost x", words=words, sentences=sentences)
    assert found[:3] == [(3, "unlisted", "moths"), (4, "ungenerated", "bats"), (5, "ungenerated", "x")]
    assert [own[:2] for own in found[4:]] == [(3, "uncovered"), (3, "unused"), (5, "unused"), (6, "unused")]
    assert "stuck at word 1" in report.findings[4].message
    assert report.perplexity.perplexity_parsed == pytest.approx((8 / 3) ** 0.5)


def test_the_example_is_clean_and_has_agreement():
    assert not check(*HARBOUR, words=ROOT / "examples/harbour/words.txt").findings
    parser = Parser(Grammar.read(*HARBOUR, start="S1"), semiring="boolean")
    sentences = ["Ada waits .", "Ada wait .", "Ada and Finn wait .", "Ada and Finn waits .", "do Ada wait ?"]
    assert [parse.value for parse in parser.parse_all(sentences)] == [True, False, True, False, False]


@needs_shared
def test_the_word_list_shows_what_a_variant_lacks():
    sfu = SHARED / "data/cgw/sfu"
    whole, lacking = (
        {
            own.message.split()[0]
            for own in check(sfu / "S1.gr", sfu / "S2.gr", sfu / name, words=sfu / "allowed_words.txt").faults
        }
        for name in ("Vocab.gr", "variants/Vocab_missing_Sir_Uther.gr")
    )
    assert lacking - whole >= {"Arthur", "Sir", "Uther", "_Sir", "_Uther"}


def test_watching_survives_a_bad_save(tmp_path):
    (tmp_path / "g.gr").write_text("1 S a")
    (tmp_path / "s.txt").write_text("a\nb\n")
    arguments = [sys.executable, "-m", "deductive", "check", "g.gr", "--sentences", "s.txt", "--watch"]
    with subprocess.Popen(
        arguments, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        try:
            assert "1 of 2" in next(line for line in child.stdout if "covered:" in line and "remark" not in line)
            (tmp_path / "g.gr").write_text("one S a")
            assert "g.gr:1" in next(line for line in child.stdout if "error" in line)
            (tmp_path / "g.gr").write_text("1 S a\n1 S b")
            assert "2 of 2 (was 1 of 2)" in next(line for line in child.stdout if "covered:" in line)
        finally:
            child.kill()


def test_habits_from_other_notations_get_a_remark(tmp_path):
    _, found = findings(tmp_path, "1 S NP VP;1 NP 'owls';1 NP a | b;1 VP ε;1 VP chase Np;1 VP chase\u00a0NP")
    assert sorted(own[:2] for own in found) == [(line, "typo") for line in range(2, 7)]
    assert findings(tmp_path, "S -> 'a' [0.5] | 'b' [0.05]", "g.pcfg")[1] == [(1, "sum", "the")]
