import gzip
import math
import pickle

import pytest

from deductive.errors import DeductiveWarning, GrammarError
from deductive.grammar import Grammar, Production, Terminal
from tests.support import ENGLISH, SHARED, SMALL_ENGLISH, needs_shared

pytestmark = pytest.mark.filterwarnings("error")


def read(text, **options):
    """A grammar whose lines are separated by semicolons."""
    return Grammar.from_text(text.replace(";", "\n"), **options)


def shapes(text):
    return ";".join(str(production).split(" ", 1)[1] for production in read(text).productions)


def weights(text, **options):
    return [production.weight for production in read(text, **options).productions]


@pytest.fixture
def write(tmp_path):
    def write_files(*texts):
        paths = [tmp_path / f"{number}.gr" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text.replace(";", "\n"), encoding="utf-8")
        return paths

    return write_files


def test_productions_and_symbols():
    grammar = read("3\tS  NP runs; 1e0 S ;;2 NP it")
    assert grammar.productions == (
        Production("S", ("NP", Terminal("runs")), 0.75),
        Production("S", (), 0.25),
        Production("NP", (Terminal("it"),), 1.0),
    )
    assert (grammar.start, grammar.nonterminals, grammar.terminals) == ("S", ("NP", "S"), ("it", "runs"))
    assert pickle.loads(pickle.dumps(grammar)).productions == grammar.productions


def test_repeated_rules_are_summed():
    text = '1 S a;4 S b;3 S "a";1 S;1 S'
    assert weights(text) == [0.4, 0.4, 0.2]
    assert weights(text, raw_weights=True) == [4, 4, 2]


def test_a_zero_weight_rule_leaves_its_parent_a_nonterminal():
    grammar = read("1 S A b;0 A a;0.0e5 S c")
    assert grammar.productions == (Production("S", ("A", Terminal("b")), 1.0),)
    assert (grammar.nonterminals, grammar.terminals) == (("A", "S"), ("b",))


def test_extreme_weights():
    assert weights("1e308 S a;1e308 S a;1e308 S b;1e308 S c") == [0.5, 0.25, 0.25]
    assert weights("5e-324 S a;5e-324 S b") == [0.5, 0.5]
    far_apart = read("1e300 S a;1e-300 S b").rules.log_weights
    assert far_apart.tolist() == pytest.approx([0, -600 * math.log(10)])
    summed = read("1e308 S a;1e308 S a", raw_weights=True).rules.log_weights
    assert summed.tolist() == pytest.approx([math.log(2) + 308 * math.log(10)])


def test_quoted_terminals():
    assert read(r'1 S "S" "\"" "a\\b" "1\/2" " "->"').terminals == ('"', "->", "1\\/2", "S", "a\\b")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 S .;1 . .;1 . . .", 'S .;. ".";. . .'),
        ("1 NP NP;1 é é", "NP NP;é é"),
        ("# a;  #b;1 S a # S b;1 S b #c d", 'S "a";S "b"'),
        ("1 S #tag x;1 S C#", 'S "#tag" "x";S "C#"'),
        ('1 S a "#" b # c', 'S "a" "#" "b"'),
        ("1 S a #see #", 'S "a"'),
        ("1 S # n;1 S n #", 'S "#" "n";S "n" "#"'),
        ('1 S a # "b" #note;1 # #', 'S "a" # "b";# "#"'),
        ("1 S^R A^S #^S;1 #^S £;1 A^S a", 'S^R A^S #^S;#^S "£";A^S "a"'),
        ("1 S a .;1 .^S .", 'S "a" .;.^S "."'),
    ],
)
def test_tags_and_comments(text, expected):
    assert shapes(text) == expected


def test_each_file_has_its_own_meaning_for_hash(write):
    grammar = Grammar.read(*write("1 S # N;1 S N #", "1 N two # a number"))
    assert grammar.terminals == ("#", "two")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("S a", "expected a weight"),
        ("7", "no parent"),
        ("0,5 S a", "comma"),
        ("-1 S a", "finite number"),
        ("nan S a", "finite number"),
        ("inf S a", "finite number"),
        ("1e999 S a", "finite number"),
        ("1e-999 S a", "too small"),
        ("S -> a", "no weight in front"),
        ("S->a", "no weight in front"),
        ("1 S -> a\n1 S b", "either every rule"),
        ("1 S->a b", "either every rule"),
        ("1 S --> a", "either every rule"),
        ("1 S → a", "either every rule"),
        ('1 "S" a', "remove the quotes"),
        ('1 S ""', "is empty"),
        ('1 S "New York"', "cannot hold a space"),
        ("1 S # x", "quote the symbol"),
        ("1 S x # the usual case;1 # £", "move the comment"),
        ("%start", "one symbol"),
        ("%start S T", "one symbol"),
        ("%begin S", "unknown directive"),
        ("%start s", "did you mean S"),
    ],
)
def test_errors_give_the_line(line, message):
    with pytest.raises(GrammarError, match=f"<text>:3: .*{message}"):
        read(f"1 S x;;{line}")


@pytest.mark.parametrize("text", ["", "# nothing", "0 S a"])
def test_empty_grammar(text):
    with pytest.raises(GrammarError, match="empty"):
        read(text)


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("1 ROOT A;1 A a;%start A # why;%start A", "A"),
        ("1 TOP a;1 ROOT a;1 START a", "START"),
        ("1 S a;1 TOP S;1 TOP TOP TOP", "TOP"),
        ("1 S a;0 ROOT S", "S"),
        ("1 W ROOT s;1 ROOT r", "W"),
        ("1 N n;1 S N v", "S"),
        ("1 N n;1 S v", "S"),
        ("1 Text Line;1 Line S;1 S v", "Text"),
        ("1 A S;1 S A;1 S v", "S"),
        ("1 B A;1 A a", "B"),
        ("1 N^U n;1 U N", "U"),
        ("1 U V;1 V^U S;1 S s", "U"),
    ],
)
def test_start_symbol(text, start):
    assert read(text).start == start


def test_requested_start():
    assert read("%start S;%start NP;1 S NP;1 NP a", start="NP").start == "NP"
    with pytest.raises(GrammarError, match=r"--start.*did you mean Sentence\?"):
        read("1 Sentence a", start="sentense")


def test_conflicting_start_lines(write):
    with pytest.raises(GrammarError, match=r"1\.gr:2: %start B conflicts with %start A at .*0\.gr:1"):
        Grammar.read(*write("%start A;1 A a", "1 B b;%start B"))


def test_a_start_that_hangs_on_file_order_is_named(write):
    with pytest.warns(DeductiveWarning, match="start symbol is A.*would be B"):
        assert Grammar.read(*write("1 A B", "1 B b")).start == "A"
    assert Grammar.read(*write("1 B b", "1 S B")).start == "S"


def test_files_merge(tmp_path, write):
    packed = tmp_path / "words.gr.gz"
    packed.write_bytes(gzip.compress("\ufeff3 N thé\r\n".encode()))
    grammar = Grammar.read(*write("1 S N;1 N café"), packed)
    assert list(map(str, grammar.productions)) == ["1.0 S N", '0.25 N "café"', '0.75 N "thé"']


@pytest.mark.parametrize(
    ("text", "parent_form"),
    [("1 S N;1 N^S n", True), ('1 S N;1 N^S "^_^"', True), ("1 S N N^S;1 N^S n", False), ("1 S n;1 N^S n", False)],
)
def test_parent_form(text, parent_form):
    assert read(text).parent_form is parent_form


def test_parent_form_needs_plain_rules_at_the_root():
    with pytest.raises(GrammarError, match="no rule serves at the root"):
        read("1 S^ROOT N;1 N^S n")
    with pytest.raises(GrammarError, match=r"did you mean N\^S"):
        read("1 S N;1 N^S n", start="N")


def test_accents_match_however_they_are_composed():
    assert read("1 S caf\u00e9").terminal_for("cafe\u0301") == "caf\u00e9"
    assert read("1 S cafe\u0301").terminal_for("caf\u00e9") == "cafe\u0301"


def test_terminal_for():
    grammar = read(r'1 S tea "\"tea\"" Mr. -LRB- ) -RRB- f-LRB-x-RRB- -LSB- a[-LRB- "\""')
    matches = {
        "tea": "tea",
        '"tea"': '"tea"',
        '"Mr."': "Mr.",
        "(": "-LRB-",
        '"("': "-LRB-",
        ")": ")",
        "f(x)": "f-LRB-x-RRB-",
        "[": "-LSB-",
        "a[(": "a[-LRB-",
        r'"\""': '"',
        "Tea": None,
        "S": None,
    }
    assert {token: grammar.terminal_for(token) for token in matches} == matches


@pytest.mark.parametrize("text", ["1 S A . a;3 S;0 A a;1 . .", "1 S N;1 N^S n;1 M^S m"])
def test_from_productions_gives_the_grammar_back(text):
    grammar = read(text)
    rebuilt = Grammar.from_productions(grammar.productions)
    for attribute in ("productions", "start", "nonterminals", "terminals", "parent_form"):
        assert getattr(rebuilt, attribute) == getattr(grammar, attribute)


def test_from_productions_refuses_mistakes():
    with pytest.raises(GrammarError, match="finite"):
        Grammar.from_productions([Production("S", (), math.nan)])
    with pytest.raises(GrammarError, match="tuple"):
        Production("S", "NP VP")


def test_english_has_no_misspelt_label():
    grammar = ENGLISH
    assert grammar.start == "ROOT"
    assert Grammar.read(SMALL_ENGLISH, start="NP").start == "NP"
    assert {word for word in grammar.terminals if word.isupper()} == {"A", "I"}
    assert grammar.rules.reachable_from(grammar.nonterminals.index("ROOT")).all()


@needs_shared
def test_competition_grammars():
    assert Grammar.read(*sorted(SHARED.glob("data/cgw/sfu/*.gr"))).start == "TOP"
    assert Grammar.read(*sorted(SHARED.glob("data/cgw/raphtown/*.gr"))).start == "START"


@needs_shared
def test_a_markovized_grammar_is_not_in_parent_form():
    grammar = Grammar.read(SHARED / "workload/markov.gr")
    assert (grammar.start, len(grammar.nonterminals), grammar.parent_form) == ("ROOT", 4219, False)
