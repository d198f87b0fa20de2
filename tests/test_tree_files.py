"""Files of trees as treebanks and parsers really write them."""

import random

import pytest

from deductive import Tree
from deductive.errors import InputError, OptionError
from deductive.treebank import clean, markup, read_treebank, tree_from_text
from deductive.treebank.brackets import read_entries
from tests.support import command

OWLS, BATS = "(S (NP (N owls)) (VP (V hoot)))", "(S (NP (N bats)) (VP (V flit)))"


def read(text, **options):
    """Each tree as text, None for a failed parse, and the message for a faulty tree."""
    entries = read_entries(text.split("\n"), "t", **options)
    return [str(entry) if isinstance(entry, InputError) else entry.tree and str(entry.tree) for entry in entries]


def cleaned(text, **options):
    tree = clean(tree_from_text(text), **options)
    return tree and str(tree)


@pytest.mark.parametrize(
    "template",
    [
        "*x*x*x*x*\n*x*  (C) 1999, part a)  *x*\n*x*x*x*x*\n\n( {} )\n( {} )",
        '<?xml version="1.0"?>\n<DOC>\n<HEAD>Dusk (part 1)</HEAD>\n<DATE>\n1 May\n</DATE>\n'
        "<S ID=1>\n( {} )\n</S>\n<S ID=2>\n( {} )\n</S>\n</DOC>",
        '<s id="1">{}</s>\n<p><s id="2"> {} </s></p>',
        "<!-- two\n(trees) -->\n{}\n{}",
        "/*\nsearch (all)\n*/\n/~*\nowls hoot\n(A,.1)\n*~/\n{}\n/* next */\n{}",
        "%% word tag\n;; a (remark\n{}\n// b)\n{}",
        "15a\t{}\nnews-2.1\t{}",
        "    {}\n    {}",
        "{} {}",
    ],
)
def test_what_stands_around_trees(template):
    for indent in (" ", "\n        "):
        assert read(template.format(*(tree.replace(" (", f"{indent}(") for tree in (OWLS, BATS)))) == [OWLS, BATS]


@pytest.mark.parametrize("mark", ["#", ";;", "%%", "//", "*x*"])
def test_what_may_be_a_comment_inside_a_tree_is_a_fault(mark):
    fault, after = read(f"(S (NP (N owls))\n{mark} check this (later)\n  (VP (V hoot)))\n{BATS}")
    assert fault.startswith("t:2:") and "a comment or words" in fault and after == BATS
    assert read(f"{OWLS[:-1]}\n{mark} the next\n{BATS}") == ["t:1: this tree lacks 1 closing bracket", BATS]


@pytest.mark.parametrize("before", ["", "<DOC>\n"])
@pytest.mark.parametrize("word", ["#", "#1", ";", "%%", "//", "*x*", "/*", "<!--", "<unk>", "null"])
def test_no_line_inside_a_tree_is_dropped(before, word):
    for template in ("(S (A a) (SYM\n{0}) (NP (N c)) (:\n{0}))", "(S (NP (N\n{0}) (N seed\n)) (V won))"):
        text = template.format(word)
        assert read(before + text) == [" ".join(text.split()).replace(" )", ")")]


def test_a_wrapped_phrase_may_begin_like_a_comment():
    assert read("(S (NP\n# 1 seed\n) (V won))") == ["(S (NP # 1 seed) (V won))"]


@pytest.mark.parametrize(
    "block", ["(S (X x)\n" * 6000, ("(S (X x)\n" * 1500 + "( (S (X x) )\n") * 4], ids=["run", "runs"]
)
def test_unclosed_trees_do_not_each_scan_the_lines_ahead(block, monkeypatch):
    scanned, balance = [], markup.balance
    monkeypatch.setattr(markup, "balance", lambda line: scanned.append(line) or balance(line))
    found = read("(S\n(X x))\n" + block + OWLS.replace(" (", "\n("))
    assert len(found) == block.count("\n") + 2 and found[-1] == OWLS
    assert len(scanned) < 4 * len(found)


def test_a_folders_grammars_and_models_are_passed_over(tmp_path):
    (tmp_path / "el.gr").mkdir()
    (tmp_path / "el.gr" / "t.mrg").write_text(OWLS)
    for name in ("new.gr", "new.gr.gz", "m.model", "m.model.checkpoint"):
        (tmp_path / name).write_text("1 S NP VP")
    assert [str(entry.tree) for entry in read_treebank(tmp_path)] == [OWLS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<corpus>\n<t id="1" word="owls" pos="N"/>\n</corpus>', "t: this is SGML or XML without bracketed trees"),
        (f"/* never ended\n{OWLS}", "t:1: this comment is never closed"),
        (f"/* a */ {OWLS}", "t:1: a tree follows */"),
        (f"<s>owls hoot {OWLS}</s>\n({OWLS}", "t:1: 'owls' is outside any brackets"),
        ("<S>\n(S (N a)\n</S>\n<S>\n", "t:2: this tree lacks 1 closing bracket"),
    ],
)
def test_markup_hides_no_tree_in_silence(text, message):
    assert read(text)[0].startswith(message)


def test_sinica():
    line = "#2:2.[7] S(agent:NP(Head:Nab:貓)|Head:VC2:追|goal:NP(property:VH11:小|Head:Nab:鳥))#。(PERIODCATEGORY)"
    assert read(line) == ["(S (NP (Nab 貓)) (VC2 追) (NP (VH11 小) (Nab 鳥)))"]


def test_an_outer_bracket_with_several_children_is_a_root():
    assert read(f"( {OWLS} (. .) )") == [f"(ROOT {OWLS} (. .))"]
    assert read(f"( (CODE <p>) {OWLS} {BATS} (ID a,.1))", has_identifiers=True) == [f"(ROOT {OWLS} {BATS})"]


@pytest.mark.parametrize("before", ["", "(X x)\n", "(X\n  (Y y))\n"])
@pytest.mark.parametrize(
    "text",
    [
        "(S\n  (NP (N owls))\n(VP (V hoot)))",
        "(S\n(NP (N owls))\n  (VP\n(V hoot)\n  )\n)",
        "(S (NP (N owls))\n(VP (V hoot)))",
        "(\n(S\n(NP\n(N owls))\n\n(VP\n(V hoot))))",
    ],
)
def test_a_child_may_stand_in_the_first_column(before, text):
    assert read(f"{before}{text}\n{BATS}")[-2:] == [OWLS, BATS]


def test_a_file_without_any_indentation():
    nested, long = f"(S {OWLS} {BATS} {OWLS})", f"(S {' '.join(['(N a)'] * 5000)})"
    assert read("\n".join([OWLS, nested.replace(" (", "\n("), long.replace(" (", "\n(")])) == [OWLS, nested, long]


@pytest.mark.parametrize("template", ["{}", "( {} )", "(ROOT {})", "-1.5000\t{}"])
@pytest.mark.parametrize("indent", [" ", "\n  "])
def test_a_missing_bracket_does_not_cancel_a_later_extra_one(template, indent):
    good = template.format(OWLS.replace(" (", f"{indent}("))
    found = read("\n".join([good, good[:-1], good, good + ")", good]))
    assert found[::2] == read(good) * 3
    assert "lacks 1 closing bracket" in found[1] and "closes nothing" in found[3]


@pytest.mark.parametrize("margin", ["", "  "])
def test_a_faulty_first_tree_takes_no_other_with_it(margin):
    assert read(f"{margin}{OWLS[:-1]}" + f"\n{margin}{BATS}" * 3000)[1:] == [BATS] * 3000
    assert read(f"{margin}{OWLS})\n{margin}{BATS}")[1:] == [BATS]


@pytest.mark.parametrize(
    "line",
    ["(())", "( )", "(ROOT)", "(TOP ())", "(S1 )", "( (TOP) )", "-Infinity\t(())", "-9.5 (())", "null", "NONE"],
)
def test_failed_parses(line):
    assert read(f"{OWLS}\n{line}\n{BATS}") == [OWLS, None, BATS]


def test_the_stanford_parsers_failure():
    assert read("Sentence skipped: no PCFG fallback.\nSENTENCE_SKIPPED_OR_UNPARSABLE") == [None]


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        (r"(S (N cat\(s\)) (V nap))", "(S (N cat-LRB-s-RRB-) (V nap))"),
        (r"(S (L \() (N a) (R \)))", "(S (L -LRB-) (N a) (R -RRB-))"),
        ("(S (SYM :-\\))\n  (N a))", "(S (SYM :--RRB-) (N a))"),
        (r"(S (SYM \) (N f\(x\)))", r"(S (SYM \) (N f-LRB-x-RRB-))"),
        ("(S (X (SYM \\))\n  (N a\\))", r"(S (X (SYM \)) (N a\))"),
        ("(S (( () (N a) () )))", "(S (-LRB- -LRB-) (N a) (-RRB- -RRB-))"),
        ("(S\n  (-LRB- ()\n  (N a)\n  (PU )))", "(S (-LRB- -LRB-) (N a) (PU -RRB-))"),
        ("(S (N a) (,) («) (...) (A) (N b)(.))", "(S (N a) (, ,) (« «) (... ...) (A) (N b) (. .))"),
        ('(VROOT ($( -) (NN x) ($( ") ($( () ($( )))', '(VROOT ($[ -) (NN x) ($[ ") ($[ -LRB-) ($[ -RRB-))'),
        ("(NP ($(CD 5)) ($ $))", "(NP ($ (CD 5)) ($ $))"),
    ],
)
def test_leaves(text, tree):
    assert read(text) == read(tree) == [tree]


MANY_LEMMAS = "(S (N gatos gato) (V comen comer) (N peces pece) (A frescos fresco) (N Кошки кошка) (F . .))"
MANY_BRACKETED = f"(S {' '.join(f'(NN (kata{number}))' for number in range(10))})"


@pytest.mark.parametrize(
    ("evidence", "text", "tree"),
    [
        (MANY_LEMMAS, "(S (D Les le) (N chats chat) (V ont avoir) (F . .))", "(S (D Les) (N chats) (V ont) (F .))"),
        (MANY_LEMMAS, "(S (sn *0*) (v llueve llover) (F . .))", "(S (sn (-NONE- *0*)) (v llueve) (F .))"),
        (MANY_LEMMAS, "(S (V fue ir))", "(S (V fue))"),
        (MANY_BRACKETED, "(NP (NN (es krim)))", "(NP (NN es\u00a0krim))"),
        (
            MANY_BRACKETED,
            "(S (NP-SBJ (*)) (VP (VB (beli)) (NP (CD (0)) (NN (es krim))) (SBAR (0) (S (*T*-1)))) (Z (.)))",
            "(S (NP-SBJ (-NONE- *)) (VP (VB beli) (NP (CD 0) (NN es\u00a0krim)) "
            "(SBAR (-NONE- 0) (S (-NONE- *T*-1)))) (Z .))",
        ),
    ],
)
def test_later_trees_settle_how_an_earlier_one_is_read(evidence, text, tree):
    assert read(f"{text}\n{evidence}")[0] == tree


def test_a_scored_tree_and_a_string_are_not_converted_unasked():
    assert read(f"{MANY_LEMMAS}\n" * 100 + "-1.0000\t(NP the owl)")[-1] == "(NP the owl)"
    assert [str(tree_from_text(text)) for text in (MANY_LEMMAS, MANY_BRACKETED)] == [MANY_LEMMAS, MANY_BRACKETED]


@pytest.mark.parametrize(
    ("text", "leaves", "words"),
    [
        ("(S (P I I) (V went go) (N places place))", "lemma", "I went places"),
        ("(S (N cats cat) (V naps nap) (. .))", "lemma", "cats naps ."),
        ("(S (N (owls)) (V (hoot)) (Z .))", "bracketed", "owls hoot ."),
        ("(S (N cats cat) (V sleep sleep) (F . .))", "lemma", "cats sleep ."),
        ("(S (A bye bye) (B knock knock) (C now now))", "lemma", "bye knock now"),
        ("(S (NP (owls)) (VP (hoot)))", "bracketed", "owls hoot"),
        ("(S (A (e)))", "bracketed", "e"),
        ("(s (n (owls)) (v (hoot)))", "bracketed", "owls hoot"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_reads_it(text, leaves, words):
    refused = command("trees", "--skip-bad", stdin=text)
    assert refused.returncode == 2 and f"--leaves {leaves}" in refused.stderr and not refused.stdout
    assert command("trees", "--leaves", leaves, "--format", "words", stdin=text).stdout == f"{words}\n"
    assert command("trees", "--leaves", "plain", stdin=text).stdout == f"{text}\n"


def test_a_named_notation_leaves_plain_trees_alone():
    assert read(OWLS, leaves="lemma") == read(OWLS, leaves="bracketed") == [OWLS]
    with pytest.raises(OptionError, match="choose one of auto"):
        read(OWLS, leaves="lemmas")


@pytest.mark.parametrize(
    "text",
    [
        "(NP the dog)",
        "(S (NP the dog) (VP barks loudly))",
        "(S (NP big bears) (VP eat eggs))",
        "(S (A a a) (B b b) (C c c))",
        "(S (NP NN NNS) (VP VB VBN) (NP NNP NNP))",
        "(S (NP (Det) (N owls)) (VP (Aux) (V hoot)))",
        "(S (X (A)) (Y (B)) (N owls))",
        "(S (A bye bye) (B knock knock))",
        "(S (NP there the) (VP was waiting))",
        "(S (E + +) (E - -))",
        "(S (NP (Det)) (VP (v)))",
        "(S (A) (B))",
        "(S)",
        "0.0000\t(ROOT)",
        "-2.0000\t(S (N cats cat) (V naps nap) (,))",
        "-1.0000\t(S (A (e)) (B (f)))\n-2.0000\t(S (A (e)))\nno parse!\nrefused!",
    ],
)
def test_a_parsers_trees_read_back_unchanged(text):
    entries = read_entries(text.split("\n"), "t")
    assert "\n".join(f"{entry.number}\t{entry.tree or entry.failure}".lstrip() for entry in entries) == text


def test_any_scored_tree_reads_back_unchanged():
    rng = random.Random(0)

    def tree(depth):
        words = ["a", "cats", "cat", ".", "\\", "#", "<s>", "*", "0", "null"]
        children = (
            tree(depth - 1) if depth and rng.random() < 0.6 else rng.choice(words) for _ in range(rng.randrange(3))
        )
        return Tree(rng.choice(["S", "ROOT", "np", ",", "S\\NP"]), tuple(children))

    for written in (tree(3) for _ in range(2000)):
        assert read(f"-1.0000\t{written}") == [str(written)]


def test_an_ordinary_tree_is_given_before_the_next_line_is_read():
    lines = iter([OWLS.replace("(N owls)", "(D the) (N owls)"), BATS])
    next(read_entries(lines, "t"))
    assert list(lines) == [BATS]


def test_blank_lines_are_entries_only_on_request_and_among_one_line_trees(tmp_path):
    (tmp_path / "t").write_text(f"{OWLS}\n \n{BATS}\n")
    assert [entry.is_blank for entry in read_treebank(tmp_path, blank_lines=True)] == [False, True, False]
    assert len(list(read_treebank(tmp_path))) == 2
    assert read("(S\n  (N a))\n\n(S (N b))", blank_lines=True) == ["(S (N a))", "(S (N b))"]


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("( (CODE (SYM SpeakerB2) (. .)) )", None),
        (r"(S (EDITED (RM (-DFL- \[)) (N I)) (CODE (SYM x)) (N I) (-DFL- E_S))", "(S (EDITED (N I)) (N I))"),
        ("(S##_## (NP-SB##c=nom|n=p## (N##lem=a-b|x=1## owls)) (# #))", "(S (NP (N owls)) (# #))"),
        ("(S (UH *LOL*) (RB *NOT*) (NP *SIGH*) (SYM *))", "(S (UH *LOL*) (RB *NOT*) (NP *SIGH*) (SYM *))"),
        ("(S (NP-SBJ *PRO*) (V go) (NP *-1) (X *T*-2))", "(S (V go))"),
    ],
)
def test_cleaning(text, tree):
    assert cleaned(text) == tree


def test_indices_go_with_the_traces():
    text = "(S-TPC-12 (NP-SBJ=2-1 (NNS-4 owls)) (NP-3-OB1 (N a)) (NP-1 (-NONE- *-1)))"
    assert cleaned(text, keep_functions=True) == "(S-TPC (NP-SBJ (NNS owls)) (NP-OB1 (N a)))"
    assert cleaned(text, keep_functions=True, keep_empty=True) == text
