"""The notations of grammars, and the conversions between them."""

import gzip
import itertools
import math
import random

import nltk
import pytest

from deductive import Grammar, Parser
from deductive.errors import GrammarError, InputError, OptionError
from deductive.grammar import Production, Terminal
from deductive.grammar.normal_forms import binarized, chomsky_normal_form
from deductive.treebank import debinarize
from tests.support import SHARED, command, grammar, needs_shared

NOTATIONS = ("gr", "nltk", "bitpar")
ODD = [
    *"#.,|{(\"'%e5→^\\",
    "",
    " ",
    "a b",
    "->",
    "-->",
    "#x",
    '"q"',
    "'\"",
    "_x41_",
    "x",
    "._x",
    "\t",
    "\n",
    "\ufeff",
    "é",
]
ODD += ["%start", "%lexicon", "[0.5]", "NP^S", "NP", "S", "ROOT", "@NP|<A-B>", "a->b", "#%escapes", "\u00a0", "\u2028"]


def rules(found):
    return {" ".join(map(str, (p.parent, *p.children))): pytest.approx(p.weight) for p in found.productions}


def weights(found):
    return {(p.parent, p.children): p.weight for p in found.productions}


def read(tmp_path, **files):
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_text(text.replace(";", "\n"), "utf-8")
    return Grammar.read(*(tmp_path / name.replace("_", ".") for name in files))


def test_nltk_notation(tmp_path):
    text = "# c;Top -> S \\;  | ;S->NP \"it's\" [3] | 'a' '#' [1e0] # c;NP -> 'NP' | Gone | Top"
    found = read(tmp_path, g_cfg=text)
    assert found.start == "Top"
    assert rules(found) == {
        **{"Top S": 0.5, "Top": 0.5, 'S NP "it\'s"': 0.75, 'S "a" "#"': 0.25},
        **dict.fromkeys(['NP "NP"', "NP Gone", "NP Top"], 1 / 3),
    }
    assert read(tmp_path, g_txt=f"% start NP;{text}").start == "NP"


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("g_cfg", "1 S a", "end the name in .gr"),
        ("g_cfg", "1 S -> a", "end the name in .gr"),
        ("g_cfg", "S --> a", "end the name in .gr"),
        ("g_cfg", "S -> {a | b}", "no meaning"),
        ("g_cfg", "S -> 'a", "never closed"),
        ("g_cfg", "S -> ''", "cannot be empty"),
        ("g_cfg", "S -> NP[NUM=sg]", "features"),
        ("g_cfg", "S -> 'a' [0.5] | 'b'", "or none"),
        ("g_cfg", "S -> 'a' [0.5] 'b' [0.5]", "follows a weight"),
        ("g_cfg", "S -> 'a' [-1]", "finite number"),
        ("g_cfg", "| 'a'", "line before"),
        ("g_gr", "S -> 'a' [1.0]", "name in .cfg"),
        ("g_gr", "1 S -> a [0.5]", "NLTK's notation"),
        ("g_gr", "1 0.5 S --> a", "pseudocount"),
        ("g_gr", "(S (NP a))", "a tree"),
        ("g_gr", "1 S -> {a | b", "never closed"),
        ("g_gr", "1 S -> a )", "closes nothing"),
        ("g_gr", "1 S -> {a | }", "nothing on one side"),
        ("g_gr", "1 S -> {d | e | f}", "looks like a symbol"),
        ("g_gr", "1 S -> " + "(a) " * 40, "more than 100,000"),
        ("g_gr", "1 V --> {a | e | i}", "looks like a symbol"),
        ("g_gr", "1 T --> ( E )", "could be words"),
        ("g_gr", "1 S a;1 S -> b;1 S -> c", "lacks the arrow"),
        ("g_gr", "0,5 S -> a", "has a comma"),
        ("g_gr", "1 S => a;1 S => b", "no arrow"),
        ("g_lex", "dog\tN", "tag frequency"),
    ],
)
def test_errors_give_the_line(tmp_path, name, line, message):
    with pytest.raises(GrammarError, match=f":2: .*{message}"):
        read(tmp_path, **{name: f";{line}"})


def test_a_file_without_quotes_is_not_taken_for_nltks(tmp_path):
    with pytest.raises(GrammarError, match="no word"):
        read(tmp_path, g_cfg="S -> N;N -> owl")


def test_choices_share_their_lines_weight():
    found = grammar('6 S -> {a|b (X|<Y>)} ("(");2 S -> e # no word;1 X|<Y> -> "e" | {"|"|"x"}')
    assert rules(found) == {
        **{f"S {first}{last}": 1 / 8 for first in ('"a"', '"b"', '"b" X|<Y>') for last in ("", ' "("')},
        **{"S": 0.25, **{f'X|<Y> "{word}"': 1 / 3 for word in "e|x"}},
    }
    assert grammar("1 S e;1 S {a").terminals == ("e", "{a")
    assert rules(grammar("S --> a;3 S --> b")) == {'S "a"': 0.25, 'S "b"': 0.75}


def test_bitpar(tmp_path):
    files = {"g_rules": "1 X # N;1 S N;3 X X S", "g_lex": "#\t# 2;N\tN\t3\t# 2;5\tN 1"}
    wanted = {"X # N": 0.25, "X X S": 0.75, "S N": 1, '# "#"': 0.5, '# "N"': 0.5, 'N "N"': 0.75, 'N "5"': 0.25}
    for found in (
        read(tmp_path, **files),
        Grammar.read(tmp_path / "g.rules"),
        read(tmp_path, b=files["g_lex"], a=files["g_rules"]),
    ):
        assert (found.start, rules(found)) == ("X", wanted)
    with pytest.raises(GrammarError, match="BitPar lexicon"):
        read(tmp_path, g_gr=files["g_lex"])


@pytest.mark.parametrize("seed", range(150))
def test_any_symbols_are_read_back(seed):
    source = random.Random(seed)
    names, words = source.sample(ODD, source.randint(1, 4)), [*map(Terminal, source.sample(ODD, source.randint(1, 3)))]
    productions = [
        Production(
            source.choice(names), source.choices(names + words, k=source.randint(0, 3)), 10 ** source.uniform(-9, 2)
        )
        for _ in range(6)
    ] + [Production(names[0], words[:1])]
    original = Grammar.of(productions, names[0], normalize=True)
    for notation, quotes_all in itertools.product(NOTATIONS, (False, True)):
        text = original.to_text(notation, quotes_all=quotes_all)
        twin = Grammar.from_text(text.encode().decode(), raw_weights=True)
        assert (twin.start, twin.parent_form, weights(twin)) == (original.start, False, weights(original)), text
    assert len(nltk.PCFG.fromstring(original.to_text("nltk")).productions()) == len(original.productions)


def random_grammar(seed):
    """With empty rules, cycles, symbols that derive nothing, and mass that is lost."""
    source = random.Random(seed)
    symbols = ["S", "A", "B", "A_B", Terminal("a"), Terminal("b"), Terminal("a"), *["Dead"] * (seed % 3 == 0)]
    productions = [
        Production(
            source.choice(symbols[:4]), source.choices(symbols, k=source.choice([0, 1, 1, 1, 2, 3, 4])), source.random()
        )
        for _ in range(11)
    ]
    return Grammar.of([*productions, Production("S", [Terminal("a")], 0.3)], "S", normalize=True)


@pytest.mark.parametrize("seed", range(40))
def test_each_sentence_keeps_its_probability(seed):
    original = random_grammar(seed)
    sentences = [words for length in range(5) for words in itertools.product("ab", repeat=length)]

    def probabilities(own):
        return [math.exp(parse.value) for parse in Parser(own, semiring="inside").parse_all(sentences, 1)]

    wanted, normal = probabilities(original), chomsky_normal_form(original)
    for converted in (binarized(original), normal):
        twin = Grammar.from_text(converted.to_text(NOTATIONS[seed % 3], quotes_all=False))
        assert (twin.start, probabilities(twin)) == ("S", pytest.approx(wanted, rel=1e-6, abs=1e-12))
    shapes = {(p.parent == "S" or bool(p.children), *map(type, p.children)) for p in normal.productions}
    assert shapes <= {(True,), (True, Terminal), (True, str, str)}
    assert not wanted[0] or not any("S" in p.children for p in normal.productions)


def test_raw_weights_keep_their_sums():
    original = grammar("3 S A A;2 A;5 A a;0.1 A B;2 B A", raw_weights=True)
    values = [
        [Parser(g, semiring="inside").parse(s).value for s in ("", "a", "a a")]
        for g in (original, chomsky_normal_form(original))
    ]
    assert values[0] == pytest.approx(values[1])


def test_binarized_names_spell_out_their_children():
    original = grammar("8 S NP VP PP .;2 S x A B;1 A_B y;1 S A_B")
    assert {"S NP VP_PP_.", "VP_PP_. VP PP_.", "PP_. PP .", "A__B A B"} <= {
        " ".join(line.split()[1:]) for line in binarized(original).to_text(quotes_all=False).splitlines()
    }
    for sentence in ("NP VP PP .", "x A B", "y"):
        assert debinarize(Parser(binarized(original)).parse(sentence).tree) == Parser(original).parse(sentence).tree


@pytest.mark.parametrize("notation", NOTATIONS)
def test_parent_form_keeps_its_probabilities(notation):
    original = grammar("1 S NP v NP NP;9 NP^S a;1 NP^S b;1 NP b")
    for converted in (original, binarized(original), chomsky_normal_form(original)):
        twin = Grammar.from_text(converted.to_text(notation))
        assert Parser(twin).parse("a v a b").value == pytest.approx(math.log(0.081))


def test_files_are_written_as_their_names_say(tmp_path):
    original = grammar("1 S a S;2 S N;1 N b")
    for name in ("g.pcfg", "g.rules.gz", "g.gr", "g.txt"):
        original.write(tmp_path / name)
        assert weights(Grammar.read(tmp_path / name)) == pytest.approx(weights(original))
    assert gzip.decompress((tmp_path / "g.lex.gz").read_bytes()) == b'a\t"a" 1\nb\tN 1\n'
    with pytest.raises(OptionError, match=r"end it in \.pcfg"):
        original.write(tmp_path / "h.gr", "nltk")
    (tmp_path / "mine.lex").write_text("precious")
    with pytest.raises(InputError, match="would be replaced"):
        original.write(tmp_path / "mine.rules")
    assert (
        "would write over the input" in command("convert", tmp_path / "g.gr", "--cnf", "-o", tmp_path / "g.gr").stderr
    )


@needs_shared
@pytest.mark.parametrize("rule_set", ["cky", "earley"])
def test_commandtalk_has_its_published_counts(rule_set):
    folder = SHARED / "data/commandtalk"
    lines = (folder / "commandtalk_sentences.txt").read_text("latin-1").splitlines()
    counts, sentences = zip(*(line.split(" : ") for line in lines if line[:1].isdigit()), strict=True)
    parser = Parser(Grammar.read(folder / "commandtalk.cfg.gz", encoding="latin-1"), semiring="count", rules=rule_set)
    assert len(counts) == 162
    assert [parse.value for parse in parser.parse_all(sentences)] == [*map(int, counts)]
