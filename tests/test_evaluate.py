"""Scoring trees. Where a test names EVALB, its figures are those of the C program."""

import json

import pytest

from deductive.errors import DeductiveWarning, InputError, OptionError
from deductive.treebank import Parameters, evalb, evaluate, tree_from_text
from tests.support import command

TREES = [f"(S (NP (N {noun})) (VP (V {verb})))" for noun, verb in (("owls", "hoot"), ("bats", "flit"), ("ants", "dig"))]


def settings(tmp_path, text):
    (tmp_path / "p.prm").write_text(text)
    return Parameters.read(tmp_path / "p.prm")


def scores(gold, test, parameters, **options):
    """The counts of gold, test and matched brackets, on which both ways of scoring must agree."""
    (row,) = evalb.score_lines([gold], [test], ("gold", "test"), parameters, **options)
    assert (
        evaluate([tree_from_text(gold)], [tree_from_text(test)], parameters=parameters, **options).scores == row.scores
    )
    return row.scores.gold, row.scores.test, row.scores.matched


def run(tmp_path, gold, test, *options):
    (tmp_path / "gold").write_text(gold)
    return command("evaluate", tmp_path / "gold", "-", *options, stdin=test)


@pytest.mark.parametrize("failure", ["", "  ", "(ROOT)", "(TOP ())", "(ROOT (S ))"])
@pytest.mark.parametrize(("place", "end"), [(0, "\n"), (1, "\n\n\n"), (2, "\n")])
def test_a_failed_parse_keeps_its_place(tmp_path, failure, place, end):
    test = "\n".join([*TREES[:place], failure, *TREES[place + 1 :]]) + end
    found = json.loads(run(tmp_path, "\n".join(TREES), test, "--format", "json").stdout)
    assert (found["sentences"], found["failed"], found["f1"]) == (3, 1, 80)


def test_blank_lines_between_all_the_trees_are_no_failures(tmp_path):
    found = json.loads(run(tmp_path, "\n".join(TREES), "\n\n".join(["", *TREES, ""]), "--format", "json").stdout)
    assert (found["failed"], found["f1"]) == (0, 100)
    assert run(tmp_path, "\n".join(TREES), "\n\n".join(TREES[:2])).returncode == 2


def test_equal_labels_go_by_pairs_as_in_evalb(tmp_path):
    chain = settings(tmp_path, "EQ_LABEL A B\nEQ_LABEL B C\n")
    assert [scores(f"({a} (N x))", f"({b} (N x))", chain)[2] for a, b in ("AB", "CB", "AC")] == [1, 1, 0]
    # The gold B takes the first bracket that fits, which leaves none for the A.
    assert scores("(B (A (N x)))", "(A (C (N x)))", chain) == (2, 2, 1)
    assert scores("(A (B (N x)))", "(A (C (N x)))", chain) == (2, 2, 2)


def test_equal_labels_are_pairs_or_a_mapping():
    assert Parameters(equal_labels={"PRT": "ADVP"}).same_label("ADVP", "PRT")
    assert Parameters(equal_words=[["a", "an"]]).equal_words == {("a", "an")}
    for wrong in (("NP", "VP"), "AB", [("A", "B", "C")], {"A": ["B"]}, None):
        with pytest.raises(OptionError, match="pairs of strings"):
            Parameters(equal_labels=wrong)


def test_equal_words_go_by_pairs_as_in_evalb(tmp_path):
    chain = settings(tmp_path, "EQ_WORD a b\nEQ_WORD b c\n")
    rows = evalb.score_lines(["(S (N a))"] * 2, ["(S (N b))", "(S (N c))"], ("gold", "test"), chain)
    assert [row.status for row in rows] == [evalb.VALID, evalb.ERROR]


def test_evalb_deletes_a_phrase_but_no_tag_that_equals_a_deleted_label(tmp_path):
    parameters = settings(tmp_path, "DELETE_LABEL TOP\nEQ_LABEL ROOT TOP\nDELETE_LABEL ,\nEQ_LABEL , P\n")
    assert scores("(ROOT (S (N a) (X (P b))))", "(TOP (S (N a) (X (P b))))", parameters) == (2, 2, 2)


def test_equal_labels_share_a_row_and_are_no_error():
    gold, test = (tree_from_text(f"(S (V go) ({label} (R on)))") for label in ("PRT", "ADVP"))
    found = evaluate([gold], [test])
    assert {label: own.matched for label, own in found.by_label().items()} == {"ADVP": 1, "S": 1}
    assert not any(found.errors(found.sentences[0], found.sentences[0].test))


def test_function_tags_are_scored_on_request(tmp_path):
    gold = "(TOP (S (NP-SBJ-1 (N a)) (VP (V b) (PRT-CLR (R c)) (NP-TMP (N d)))))"
    test = "(TOP-X (S (NP-SBJ=2 (N a)) (VP (V b) (ADVP-CLR (R c)) (NP (N d)))))"
    assert scores(gold, test, Parameters()) == (5, 5, 5)
    assert scores(gold, test, Parameters(), keep_functions=True) == (5, 5, 4)
    found = json.loads(run(tmp_path, gold, test, "--keep-functions", "--format", "json", "--by", "label").stdout)
    assert found["f1"] == 80 and found["by_label"]["NP-TMP"]["recall"] == 0
    assert "✗NP-TMP" in run(tmp_path, gold, test, "--keep-functions", "--diff").stdout


def test_features_are_no_part_of_a_label():
    assert scores("(S##_## (NP##c=n## (N##lem=a## a)) (V##_## b))", "(S (NP (N a)) (V b))", Parameters()) == (2, 2, 2)


def test_comments_and_unknown_keywords_among_settings(tmp_path):
    parameters = settings(tmp_path, "CUTOFF_LEN 30 # words\nLABELED 0\t## no\nDELETE_LABEL #\n")
    assert (parameters.cutoff, parameters.labeled, parameters.deleted) == (30, False, {"#"})
    with pytest.warns(DeductiveWarning, match="p.prm:1: this setting counts here, but the C EVALB would miss it"):
        assert settings(tmp_path, "EQ_LABEL A B # alike").equal_labels == {("A", "B")}
    with pytest.warns(DeductiveWarning, match="p.prm:1: EVALB has no setting DISC_ONLY"):
        assert settings(tmp_path, "DISC_ONLY 0\nCUTOFF_LEN 9").cutoff == 9
    for line in ("CUTOFF_LEN many", "EQ_LABEL A", "DELETE_LABEL A B", TREES[0]):
        with pytest.raises(InputError, match=r"p.prm:1: .* is no setting"):
            settings(tmp_path, line)


@pytest.mark.parametrize("bad", [TREES[1][:-1], TREES[1] + ")", "(S bats (V flit))"])
def test_evalb_sets_a_malformed_line_aside(tmp_path, bad):
    done = run(tmp_path, "\n".join(TREES), "\n".join([TREES[0], bad, TREES[2], "", ""]), "--evalb")
    assert done.returncode == 0 and "2 : " in done.stderr
    assert "Number of Error sentence  =      1" in done.stdout and "Bracketing FMeasure       = 100.00" in done.stdout


def test_evalb_stops_at_two_errors_more_than_max_error():
    def score(count):
        return evalb.score_lines(TREES[:1] * count, TREES[1:2] * count, ("gold", "test"), Parameters(most_errors=2))

    assert len(score(3)) == 3
    with pytest.raises(InputError, match="test:4: more errors than MAX_ERROR"):
        score(4)


def test_evalb_puts_back_a_quote_only_if_the_lengths_differ(tmp_path):
    parameters = settings(tmp_path, "DELETE_LABEL ''\nQUOTE_LABEL ''\nQUOTE_LABEL POS\n")
    gold = ["(S (NP (N a) (POS ')) (N b))", "(S (POS ') (N a) ('' '))"]
    test = ["(S (NP (N a)) ('' ') (N b))", "(S ('' ') (N a) (POS '))"]
    restored, swapped = evalb.score_lines(gold, test, ("gold", "test"), parameters)
    assert (restored.scores.words, restored.scores.matched, swapped.errors) == (3, 1, ["Words unmatch ('|a)"])
