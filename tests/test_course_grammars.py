"""Grammar files as courses and other programs write them: each is read rightly, or refused with its cause."""

import pytest

from deductive import Grammar
from deductive.errors import GrammarError

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [("S", "NP VP", 1.0), ("NP", "otters", 0.75), ("NP", "NP 7 NP", 0.25), ("VP", "dive", 0.2), ("VP", ",", 0.8)]
WANTED = {"S NP VP": 1, 'NP "otters"': 0.75, 'NP NP "7" NP': 0.25, 'VP "dive"': 0.2, 'VP ","': 0.8}


def rules(grammar):
    return {" ".join(map(str, (p.parent, *p.children))): pytest.approx(p.weight) for p in grammar.productions}


def read(tmp_path, **files):
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_bytes(text.encode())
    return Grammar.read(*(tmp_path / name.replace("_", ".") for name in files))


@pytest.mark.parametrize("arrow", [" -> ", "->", "\t-->\t", " → ", " => ", " ==> ", " ::= ", " : ", " ||| ", "\t", " "])
@pytest.mark.parametrize(
    "weight", [" {}", "\t{}", " # {}", " #{}", " ; {}", ";{}", " : {}", " , {}", " ||| {}", " [{}]", " ({})", " <{}>"]
)
def test_the_weight_last(arrow, weight):
    text = "".join(f"{parent}{arrow}{children}{weight.format(number)}\n" for parent, children, number in ROWS)
    if "-->" in arrow and weight == ";{}":
        with pytest.raises(GrammarError, match="put a space after the last child"):
            Grammar.from_text(text)
    else:
        assert rules(Grammar.from_text(text)) == WANTED


@pytest.mark.parametrize("comment", [" # ({})", " # table 3.{}", " # rule {}", " #[0.{}]", " # see: {}", " # {}0%"])
@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("g_cfg", ["S -> N", "N -> 'a'", "N -> 'b'"]),
        ("g_gr", ["S --> N", "N --> a", "N --> b"]),
        ("g_txt", ["S -> N 1.0", "N -> a 0.5", "N -> b 0.5"]),
        ("g_txt", ["S -> N ; 1.0", "N -> a ; 0.5", "N -> b ; 0.5"]),
    ],
)
def test_a_comment_holds_no_weight(tmp_path, name, lines, comment):
    text = "\n".join(line + comment.format(number) for number, line in enumerate(lines, 1))
    assert rules(read(tmp_path, **{name: text})) == {"S N": 1, 'N "a"': 0.5, 'N "b"': 0.5}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('S,N N,1\nN,",",0.5\nN,a,0.5', (",", "a")),
        ('S;N N;1\nN;";";0.5\nN;a;0.5', (";", "a")),
        ('"lhs","rhs","prob"\r\n"S","N , N",1\r\n"N","1,000",1', (",", "1,000")),
        ("S,N # N,1\n#,£,1\nN,a,1", ("a", "£")),
    ],
)
def test_a_spreadsheets_cells(text, words):
    assert Grammar.from_text(text).terminals == words


@pytest.mark.parametrize("name", ["g_gr", "g_txt", "g_cfg", "g_pcfg", "g_rules"])
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# A grammar\r\n\r\nS -> N 1.0  # the only one\r\n  N -> a 0.25 \r\n// words\r\nN -> b .75\r\n",
        "LHS\tRHS\tProbability\nS\tN\t1\nN\ta\t2.5e-1\nN\tb\t7.5E-1\n",
        "parent,children,weight\nS,N,1\nN,a,0.25\nN,b,0.75\n",
        "S;N;4\nN;a;1\nN;b;3\n",
        "S\tN\t4\nN\ta\t1\nN\tb\t3\n",
        "S --> N 4\nN --> a 1\nN --> b 3\n",
        "S -> N 1/1\nN -> a 1/4 | b 3/4\n",
        "S -> N : 1.0\nN -> a : 0.25 | b : 0.75\n",
        "[1.0] S -> N\nN -> a [0.25] | b [0.75]\n",
        "S -> N [1.0] # 3\nN -> a [ 1/4 ]|b [3/4]\n",
        "S -> N 1.0\nN -> 'a' 0.25\nN -> \"b\" 0.75\n",
        "S -> N # 1.0\nN -> 'a' # 0.25\nN -> 'b' # 0.75\n",
        "S -> N # 4\nN -> a # 1\nN -> b # 3\n",
    ],
)
def test_under_any_name(tmp_path, name, text):
    assert rules(read(tmp_path, **{name: text})) == {"S N": 1, 'N "a"': 0.25, 'N "b"': 0.75}


@pytest.mark.parametrize("line", ["Q ; 1.0", "Q", "%start Q", "start_variable Q"])
def test_a_line_for_the_start_symbol(line):
    assert Grammar.from_text(f"{line}\nS -> a ; 1.0\nQ -> S S ; 0.5\nQ -> Q S ; 0.5\nS -> Q ; 0.1").start == "Q"


@pytest.mark.parametrize("layout", ["{} -> {} # {}", "{} -> {} {}", "{}\t{}\t{}", "{} -> {} : {}", "{} -> {} [{}]"])
def test_a_treebanks_symbols(layout):
    rows = [("S", "@S->_# CD :", 1), ("@S->_#", "# NN", 1), ("#", "#", 1), (":", ":", 1), ("NN", "NN", 1)]
    rows += [("CD", "5", 0.25), ("CD", "3.5", 0.25), ("CD", "1/2", 0.25), ("CD", "'n'", 0.25)]
    found = Grammar.from_text("\n".join(layout.format(*row) for row in rows))
    assert (len(found.productions), found.terminals) == (9, ("#", "'n'", "1/2", "3.5", "5", ":", "NN"))


def test_an_empty_rule():
    assert rules(Grammar.from_text("S -> a S 0.75\nS -> 0.25")) == {'S "a" S': 0.75, "S": 0.25}


@pytest.mark.parametrize("name", ["words_lex", "words_txt"])
@pytest.mark.parametrize("line", ["N {} {}", "N\t{}\t{}", "N -> {} {}", "{} N {}", "{}\tN\t{}", "{}\tN {}"])
def test_the_words_in_a_file_of_their_own(tmp_path, name, line):
    words = f"{line.format('a', 0.25)}\n{line.format('b', 0.75)}"
    assert rules(read(tmp_path, g_txt="S -> N N 1.0", **{name: words})) == {"S N N": 1, 'N "a"': 0.25, 'N "b"': 0.75}


@pytest.mark.parametrize(
    "files",
    [
        {"g_gr": "3/3 S N\n1/4 N a\n0.75 N b\n0/7 N c"},
        {"g_txt": "1/1 S --> N\n1/8 N --> a\n3/8 N --> b"},
        {"g_pcfg": "S -> N [1/1]\nN -> 'a' [1/4] | 'b' [3/4]"},
        {"g_txt": "1/1 S N \n%lexicon \na\tN 1/4 \nb\tN 3/4 "},
        {"rules": "1/1\tS\tN", "words": "a\tN 1/4\nb\tN\t3/4"},
    ],
)
def test_fractions(tmp_path, files):
    assert rules(read(tmp_path, **files)) == {"S N": 1, 'N "a"': 0.25, 'N "b"': 0.75}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("S --> S 0\nS --> 1", ['S S "0"', 'S "1"']),
        ("S --> S + 1\nS --> S + 2\nS --> x", ['S S "+" "1"', 'S S "+" "2"', 'S "x"']),
        ("N --> 0.5\nN --> 1.5", ['N "0.5"', 'N "1.5"']),
        ("S --> N N\nN --> 0.5\nN --> 1.5\nN --> pi", ["S N N", 'N "0.5"', 'N "1.5"', 'N "pi"']),
        ("1 S N 2\n1 N page 3", ['S N "2"', 'N "page" "3"']),
        ("1 0 1 2\n1 1 a\n1 2 b", ["0 1 2", '1 "a"', '2 "b"']),
        ("0 -> 1 1\n1 -> 1 0\n1 -> 'a'", ["0 1 1", "1 1 0", '1 "a"']),
        ("S -> N # 1\nN -> 'a' # 2\nN -> 'b' # 3", ["S N", 'N "a"', 'N "b"']),
        ("1 S N # 0.5\n1 N a # 0.5", ["S N", 'N "a"']),
        ("0 -> 'a' 0\n0 -> 'b' 1\n1 -> 'c' 0", ['0 "a" 0', '0 "b" 1', '1 "c" 0']),
        ("T --> 5:30\nT --> 6:45\nT --> 12:15", ['T "5:30"', 'T "6:45"', 'T "12:15"']),
        ("T --> 5 : 30\nT --> 6 : 45", ['T "5" ":" "30"', 'T "6" ":" "45"']),
        ("V --> v:1.5\nV --> v:2.5", ['V "v:1.5"', 'V "v:2.5"']),
        ("S --> N[1]\nN[1] --> C#4", ["S N[1]", 'N[1] "C#4"']),
        ("S -> N<1> V<1>\nN<1> -> 'a'\nV<1> -> N<1>", ["S N<1> V<1>", 'N<1> "a"', "V<1> N<1>"]),
        ("S -> N#table 3.1\nN -> 'a'#table 3.2", ["S N", 'N "a"']),
        ("P --> 30%\nP --> ½", ['P "30%"', 'P "½"']),
        ("1 X a b\n1 X b a", ['X "a" "b"', 'X "b" "a"']),
        ("%start 8\n1 8 a b\n1 9 b a", ['8 "a" "b"', '9 "b" "a"']),
    ],
)
def test_numbers_that_are_no_weights(text, wanted):
    assert list(rules(Grammar.from_text(text))) == wanted


def test_nltks_rules_may_have_their_words_elsewhere(tmp_path):
    found = read(tmp_path, g_pcfg="%start S\nS -> N [0.5] | Gone [0.5]", words_pcfg="N -> 'a' [1.0]")
    assert found.terminals == ("a",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 NONTERMINAL S\n2 BINARYRULE S N V\n2 UNARYRULE N a\n2 UNARYRULE V b", ":1: .*file of counts"),
        ("2 WORDTAG N a\n2 WORDTAG V b\n2 1-GRAM N\n2 2-GRAM N V\n1 2-GRAM V N", ":1: .*file of counts"),
        ("2 ROOT S\n2 BINARY S N V\n2 LEX N a\n2 LEX V b", ":1: .*file of counts"),
        ("2 rule S N V\n2 rule N a\n2 rule V b", ":1: .*file of counts"),
        ("binary S N V 2\nlexical N a 2\nlexical V b 2", ":1: .*file of counts"),
        ("4 1.0 S N\n4 1.0 N a", ":1: .*two numbers"),
        ("4 -0.1 S -> N\n4 -0.2 N -> a", ":1: .*two numbers"),
        ("4 1/2 S N\n4 1/2 N a", ":1: .*two numbers"),
        ("1 S N 1.0\n2 N a 0.5", ":1: .*at both ends"),
        ("1 S -> N 1.0\n2 N -> a 0.5", ":1: .*at both ends"),
        ("S -> N 4 1.0\nN -> a 2 0.5", ":1: .*two numbers"),
        ("S\tN\tN\t01\t1/1\nN\tA\t0\t1/2", ":1: .*two numbers"),
        ("1 S : N\n1 N : a", ":1: .*no arrow"),
        ("S --> N 1.0\nN --> a 0.5\nN --> b", ":3: .*does not end in a weight"),
        ("S -> N ; 1.0\nN -> a ; 0.5\nN -> b 0.5", ":3: .*`; 0.5`"),
        ("S -> N 1.0\nN -> a 0.5\nb N 0.5", ":3: .*lacks the arrow"),
        ("S --> N 1\nN --> page 2\nN --> 3", ":3: .*could be a word"),
        ("S -> N # 4\nN -> 'a' # 2\nN -> 'b' # 2", ":1: .*weights or comments"),
        ("S --> page 3\nS --> line 4", ":1: .*its weight or a symbol"),
        ("S -> N 0.0\nN -> a -0.69", ":2: .*logarithm"),
        ("S -> N 1,0\nN -> a 0,5", ":1: .*write it as 0.5"),
        ("S -> N 1.0\nN -> a | b 0.5", ":2: .*weight of its own"),
        ("S -> a S 0.5\nS -> ε 0.5", ":2: .*empty string"),
        ("S -> N 1.0\nN -> 'New York' 1.0", ":2: .*cannot hold a space"),
        ("3 WORDTAG N dogs\n3 WORDTAG V bark\n3 1-GRAM N\n3 2-GRAM N V", ":1: .*file of counts"),
        ("S -> N p=1.0\nN -> a p=0.3", ":1: .*p before its weight"),
        ("S -> N prob: 1.0\nN -> a prob: 0.3", ":1: .*prob before its weight"),
        ("S -> N ~ 1.0\nN -> a ~ 0.3", ":1: .*~ before its weight"),
        ("S --> N p=1.0\nN --> a p=0.3", ":1: .*no weight"),
        ("S --> N 100%\nN --> a 30%\nN --> b 70%", ":1: .*no weight"),
        ("S --> N (100 %)\nN --> a (30 %)", ":1: .*no weight"),
        ("N --> a ½\nN --> b ½", ":1: .*no weight"),
        ("S --> N 1\nN --> a ½\nN --> b ½", ":2: .*no weight"),
        ("S --> N : 1.0\nN --> a : 0.5\nN --> 5:30", ":3: .*part of the symbol"),
        ("S -> N 1.0\nN -> a 0.5\nN -> b # table 3.1", ":3: .*does not end in a weight"),
        ("S -> N 1.0\nN -> a 0.3 0.7", ":2: .*two numbers"),
        ("S -> N 1.0\nN -> a 0.9 N -> b 0.1", ":2: .*a line of its own"),
        ("S -> N 4\nN -> a 9 N -> b 1", ":2: .*second arrow"),
        ("S -> N [1.0]\nN -> a [0.9] b [0.1]", ":2: .*two numbers"),
        ("S,N,1\nN,,,0.5", ":2: .*quote the word"),
        ("1/0 S a", ":1: .*no weight"),
        ("-1/2 S a", ":1: .*finite number"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(GrammarError, match=message):
        Grammar.from_text(text)
