"""Sentences, tokens and offsets in English text, and lines that have several sentences."""

import io
import itertools
import json
import math
import random
import unicodedata

import conllu
import pandas
import pytest

from benchmarks import running_text
from deductive import Constrained, Grammar, Parser, PrefixParser, Tree, reestimate, split_sentences, train
from deductive.display.universal_tags import universal_tags
from deductive.errors import InputError
from deductive.text import prose
from deductive.text.markup import Markup
from deductive.text.passage import Passage
from deductive.treebank.brackets import tree_from_text
from tests.support import SHARED, command, grammar, needs_shared, same

RULES = "1 ROOT S;3 S NP VP .;2 NP Owls;1 NP Moths;2 NP moths;1 NP NP NP;3 VP hoot;2 VP chase NP;1 VP VP NP;1 VP chase"
OWLS = grammar(RULES)
FIRST, SECOND = "Owls chase moths moths.", "Moths chase moths."
LINE = f"{FIRST}  {SECOND}"


@pytest.fixture(scope="module")
def owls(tmp_path_factory):
    OWLS.write(path := tmp_path_factory.mktemp("grammar") / "owls.gr")
    return path


@pytest.mark.parametrize(
    "tokens",
    [
        "My |dog |did|n't |eat |it|.",
        "“|Dr. |Lee|’s |well|-|known |e-mail |(|a@b.org|) |costs |$|3.50 |at |5:30|,|” |I |can|not |say|...",
        "AT&T |does |R&D|.",
        "See |http://a.org/b?c=1|, |and |(|www.a.org/b_(c)|)|.",
        "O'Brien |and |d’Arc |came |at |six |o'clock|, |ma'am|.",
        "Widget |Inc.|'s |Fig. |3 |shows |3/4 |of |1,000|,|2 |on |1/2/2020|.",
        "We |use |C++|, |C# |and|/|or |setup.py|.",
        "안녕하세요 |세계|!",
        "Nice|👍🏽|👨‍👩‍👧 |🇫🇷 |1️⃣ |:)",
        "A |co\u00adoperative |cafe\u0301|'s |\u200bmenu",
        "So |did |I|.",
        "She |did|n＇t |go|.\u200b",
        "'Tis |_|really|_ |.NET|, |.gitignore|, |__init__ |and |snake_case|.|¹",
        "E\u0301. |Zola |met |Lt. |Jones |in |Tab. |3|.",
        "'|Stop|,|' |the |dogs|' |owner |said |in |the |'90s|.",
        "Set |DOTMULTI |to |see |it|..",
        "`` |We|'d|'ve |won |, |'' |-LSB- |he |-RSB- |said |.",
        "Smith |et |al. |(|2003|) |live |in |the |U.S.",
        '"|Go|.|" |he |said|?!',
    ],
)
def test_tokens(tokens):
    passage = Passage.of(tokens.replace("|", ""), tokenize=True)
    assert (list(passage), passage.breaks) == ([token.strip() for token in tokens.split("|")], ())


@pytest.mark.parametrize(
    "text",
    [
        "It rained. |We left.",
        "it rained. |we left.",
        "It rained . |We left .",
        "So did I. |I said no. |No. |See No. 5 in Fig. 3. |Mr. J. Smith saw it.",
        "He is in the U.S. |He likes the U.S. Army.",
        '"Stop!" he said. |"Why?" Ann asked. |"Go." |She went.',
        '" Go . " |She went . |" Why ? " he said .',
        "It was a joke. |I like art. |He is ill. |Bob sat. |Keep it at 4 °C. |Then stop.",
        "Wait... |What? |Yahoo! is big... and old.",
        "1. Open it. |2. Close it.",
        "“It rained.” |(It was wet.) |It is so.[3] |Fine",
        "He lives on Main St. |She likes vitamin C. |It is sold in St. Louis.",
        "It ended.¹ |It was _good._ |*We* left.",
        "i fell ill. |the cat sat. |it is 5 ft. long, incl. the tail.",
        "你好。|再见。",
    ],
)
def test_sentences(text):
    assert [own.text for own in split_sentences(text.replace("|", ""))] == [own.strip() for own in text.split("|")]


PIECES = [
    *"ab1I .,'\"-@()’é\u0301…&<|!?\t\n\r\0\x1b\xa0\xad\u200d\ufeff\u2028한👍。#+/:_*¹´",
    "n't",
    "@-@",
    "Mr",
    "DOTMULTI",
]
PIECES += ["http://", " ", " ", ". A", "\n\n", "\U0010ffff", "ß", "İ"]


def test_no_character_is_lost_or_changed():
    rng = random.Random(0)
    for _ in range(5000):
        text = "x" + "".join(rng.choices(PIECES, k=rng.randrange(25)))
        line = Passage.of(text, tokenize=True)
        # In prose, a byte order mark at the start of a line is no text.
        for passages, source in (([line], text), ([*split_sentences(text)], text.replace("\n\ufeff", "\n "))):
            tokens = [token for passage in passages for token in passage]
            offsets = [own for passage in passages for own in passage.offsets]
            assert [source[start:end] for start, end in offsets] == tokens
            assert "".join("".join(tokens).split()) == "".join(source.split())
            assert all(a[0] < a[1] <= b[0] for a, b in itertools.pairwise(offsets))
        assert all(len(sentence) for sentence in line.cut(line.breaks))


def test_a_long_paragraph_is_split_as_it_is_read(monkeypatch):
    lines = ["Owls hoot. Dr.\n", "Lee and the\n", "moths do not.\n"] * 50
    whole = [*prose.read_prose(lines)]
    monkeypatch.setattr(prose, "LONG_PARAGRAPH", 60)
    assert [*prose.read_prose(lines)] == whole and len(whole) == 100
    assert next(prose.read_prose(itertools.cycle(lines))) == whole[0]


@needs_shared
def test_against_the_treebanks():
    for name, sentences in running_text.treebanks(SHARED / "data").items():
        assert running_text.sentence_f1(sentences, running_text.split) >= 98, name
        assert running_text.token_f1(sentences[::5], running_text.tokenize) >= 99, name


@pytest.mark.parametrize("semiring", ["viterbi", "inside", "count", "boolean", "entropy"])
def test_values_multiply(semiring):
    parser = Parser(OWLS, semiring=semiring, tokenize=True, backend="interpreter")
    first, second, line = map(parser.parse, (FIRST, SECOND, LINE))
    assert line.value == parser.semiring.times(first.value, second.value) != parser.semiring.zero
    assert (line.tokens, line.sentences) == (first.tokens + second.tokens, (first, second))
    failed = parser.parse(f"{FIRST} Moths.")
    assert (failed.value, failed.tree) == (parser.semiring.zero, None)
    assert failed.reason.startswith("sentence 2 of 2: ")


def test_the_trees_are_the_children_of_one_root():
    text, wanted = "Owls hoot. Moths hoot.", "(ROOT (S (NP Owls) (VP hoot) .) (S (NP Moths) (VP hoot) .))"
    for start in ("ROOT", "S"):
        parse = Parser(grammar(RULES, start=start), tokenize=True).parse(text, confidence=True)
        assert str(parse.tree) == wanted
        assert parse.confidences == pytest.approx([1] * 7)
        assert [text[a:b] for a, b in parse.constituent_offsets()][:5] == [text, text[:10], "Owls", "hoot", text[11:]]


def test_lists_range_over_combinations():
    parser = Parser(OWLS, tokenize=True)
    lists = [[*parser.kbest(sentence)] for sentence in (FIRST, SECOND, FIRST)]
    wanted = {
        str(Tree("ROOT", tuple(parse.tree.children[0] for parse in parses))): sum(parse.value for parse in parses)
        for parses in itertools.product(*lists)
    }
    line, best = f"{LINE} {FIRST}", sorted(wanted.values(), reverse=True)
    assert len(wanted) == 32
    for found in ([*parser.kbest(line)], next(parser.kbest_all([line], None))):
        assert [parse.value for parse in found] == pytest.approx(best)
        assert {str(parse.tree): parse.value for parse in found} == pytest.approx(wanted)
    assert [parse.value for parse in next(parser.kbest_all([line], 5))] == pytest.approx(best[:5])
    assert "more than 1,000,000" in next(parser.kbest_all([f"{FIRST} " * 11], None))[0].reason


def test_samples_are_independent_and_do_not_depend_on_the_batch():
    parser, lines = Parser(OWLS, tokenize=True), [f"{SECOND} {SECOND}", "Owls", LINE, FIRST]
    together = [*parser.sample_all(lines, 300, seed=1)]
    assert together == [next(parser.sample_all([line], 300, seed=1, first=k)) for k, line in enumerate(lines)]
    assert len({str(parse.tree) for parse in together[0]}) == 4


def test_the_length_limit_is_for_each_sentence():
    parser = Parser(OWLS, tokenize=True, max_length=4)
    assert len(parser.parse("Owls hoot. " * 400).tree.children) == 400
    assert parser.parse(f"Owls hoot. {FIRST}").reason.startswith("sentence 2 of 2: 5 tokens")


def test_constraints_go_to_their_sentences():
    parser, markup = Parser(OWLS, tokenize=True), Markup(brackets=True, tokenize=True)
    text = "Owls hoot. Moths [VP [VP chase ] moths ] ."
    parse = parser.parse(markup.read(text))
    assert "(VP (VP chase) (NP moths))" in str(parse.tree)
    assert [text[start:end] for start, end in parse.offsets] == list(parse.tokens)
    assert len(parser.split(markup.read("Owls [ hoot. Moths ] hoot. Owls hoot."))) == 2
    assert parser.parse(Constrained(Passage.of(LINE, True), forbid=[(6, 8)])).reason.startswith("sentence 2")


@pytest.mark.parametrize(
    ("span", "is_in_the_tree"), [((0, 9), True), ((0, 9, "ROOT"), True), ((0, 5, "ROOT"), False), ((5, 9, "S"), True)]
)
def test_constraints_are_about_the_joined_tree(span, is_in_the_tree):
    parser, line = Parser(OWLS, tokenize=True), Passage.of(LINE, True)
    required, forbidden = parser.parse_all([Constrained(line, require=[span]), Constrained(line, forbid=[span])])
    assert (required.tree is not None, forbidden.tree is None) == (is_in_the_tree, is_in_the_tree)


def test_lines_may_lack_their_ends():
    assert [*split_sentences(PROSE.splitlines())] == [*split_sentences(PROSE)]


@pytest.mark.parametrize("first", ["a\0b", "\0"])
def test_a_short_first_line_with_a_nul_is_no_utf16(owls, first):
    done = command("parse", owls, "--semiring", "boolean", stdin=f"{first}\nOwls hoot .\n")
    assert (done.returncode, done.stdout) == (1, "refused!\ntrue\n")


def test_offsets_of_marked_tokens():
    text = " Owls/NP  chase/VP x:0.9|moths:0.1 ."
    parse = Parser(OWLS).parse(Markup(tagged=True, alternatives=True).read(text))
    assert parse.offsets == ((1, 5), (10, 15), (25, 30), (35, 36))
    assert Parser(OWLS).parse(["Owls", "hoot", "."]).offsets is None


def test_each_sentence_has_its_own_chart_and_diagnosis():
    parser = Parser(OWLS, tokenize=True)
    with pytest.raises(InputError, match="2 sentences"):
        parser.chart(LINE)
    assert sum(parser.chart(sentence).value for sentence in parser.split(LINE)) == same(parser.parse(LINE).value)
    assert parser.diagnose(LINE).is_derived and len(parser.diagnose(LINE).tokens) == 9
    assert parser.diagnose(f"{FIRST} Moths.").tokens == ("Moths", ".")


def test_surprisals_and_training_see_each_sentence_alone():
    parser = PrefixParser(OWLS, tokenize=True)
    first, second, line = parser.surprisals_all([FIRST, SECOND, LINE])
    assert line.bits == pytest.approx([*first.bits[:-1], first.bits[-1] + second.bits[0], *second.bits[1:]])
    bits = parser.surprisals("Owls moo. Owls hoot.").bits
    assert bits[1] == math.inf and len(bits) == 7 and all(map(math.isnan, bits[2:]))
    joined = [Passage.of(text, True) for text in (LINE, "Owls hoot. Moths.")]
    (*_, one), (*_, other) = reestimate(OWLS, joined, 1), reestimate(OWLS, split_sentences(LINE), 1)
    assert one.grammar.rules.weights == pytest.approx(other.grammar.rules.weights)
    assert one.log_likelihood == same(other.log_likelihood) and [*one.left_out] == [1]


PROSE = "Owls chase\n  moths.  Moths hoot.\n \nOwls hoot\n\n\nMoths hoot.\n"


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_prose(owls, tmp_path, start, end):
    text = PROSE.replace("\n", end)
    (path := tmp_path / "prose.txt").write_bytes((start + text).encode())
    done = command("parse", owls, path, path, "--input", "text", "--format", "json")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [" ".join(own["tokens"]) for own in records[:4]] == [
        "Owls chase moths .",
        "Moths hoot .",
        "Owls hoot",
        "Moths hoot .",
    ]
    assert records[:4] == records[4:] and "prose.txt:4: no parse" in done.stderr
    assert all([text[a:b] for a, b in own["offsets"]] == own["tokens"] for own in records)
    assert text[slice(*records[0]["constituents"][3]["offsets"])] == f"chase{end}  moths"
    done = command("surprisal", owls, path, "--input", "text", "--format", "json")
    rows = [row for row in map(json.loads, done.stdout.splitlines()) if row["token"] != "</s>"]
    assert [[row["start"], row["end"]] for row in rows] == [pair for own in records[:4] for pair in own["offsets"]]


def test_the_other_commands_take_prose(owls):
    record = json.loads(command("perplexity", owls, "--input", "text", "--format", "json", stdin=PROSE).stdout)
    assert (record["sentences"], record["words"], record["unparsed"]) == (4, 12, 1)
    assert (
        "<stdin>:4: Owls hoot\n  the sentence ends too soon"
        in command("why", owls, "--input", "text", stdin=PROSE).stdout
    )


def test_views_of_a_line_with_two_sentences(owls):
    record = json.loads(command("parse", owls, "--tokenize", "--format", "forest", "--stats", stdin=LINE).stdout)
    assert [own["offsets"][0] for own in record["sentences"]] == [[0, 4], [25, 30]]
    assert all(own["forest"]["nodes"] and own["stats"]["items"] for own in record["sentences"])
    assert command("parse", owls, "--tokenize", "--stats", stdin=LINE).stdout.count("# Items/cell") == 2
    done = command("parse", owls, "--tokenize", stdin=f"{FIRST} Moths hoot hoot.")
    assert "sentence 2 of 2: stuck at word 3" in done.stderr


def test_wrapped_prose_is_pointed_out_once(owls):
    wrapped = "Owls chase moths\nmoths. Moths chase moths\nmoths.\n"
    assert command("parse", owls, "--tokenize", stdin=wrapped).stderr.count("add --input text") == 1
    for line, following in (("Owls hoot at night.", "moths do not."), ("owls hoot at night", "moths do not")):
        assert not prose.looks_wrapped(line, following)


@pytest.mark.parametrize("stray", ["\0", "\r"])
@pytest.mark.parametrize("job", [("parse",), ("parse", "--input", "text"), ("surprisal",), ("perplexity",), ("why",)])
def test_a_stray_character_costs_its_line(owls, tmp_path, job, stray):
    (path := tmp_path / "s.txt").write_bytes(f"Owls{stray}hoot .\nMoths hoot .\n".encode())
    done = command(*job, owls, path)
    assert (done.returncode, "s.txt:1: refused: it has a" in done.stderr, "Moths" in done.stdout) == (1, True, True)


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        *((text.encode(name), "--encoding") for text in ("Owls\n", "\nOwls\n") for name in ("utf-16", "utf-16-le")),
        ("Owls hoot .\n".encode("utf-16-be"), "--encoding utf-16"),
        (b"Owls hoot .\rMoths hoot .\r", "LF or CRLF"),
    ],
)
def test_a_file_in_another_form_gets_advice(owls, tmp_path, data, advice):
    (path := tmp_path / "s.txt").write_bytes(data)
    done = command("parse", owls, path)
    assert (done.returncode, advice in done.stderr) == (2, True)


def test_a_table_of_surprisals_keeps_its_rows(owls):
    done = command("surprisal", owls, "--format", "tsv", stdin='Owls " hoot .\n"moo Owls\nOwls "\n')
    table = pandas.read_csv(io.StringIO(done.stdout), sep="\t")
    assert " ".join(table.token) == 'Owls " hoot . </s> "moo Owls </s> Owls " </s>'
    (note,) = [line for line in done.stderr.splitlines() if "compiling" not in line]
    assert """3 unknown words: '"' (<stdin>:1), '"moo' (<stdin>:2)""" in note


def test_every_spelling_of_a_word_is_one_to_the_english_model():
    plain = 'She said " the café [ is ] n\'t { fine } ( 1/2 ) cooperative " .'
    variants = [
        unicodedata.normalize("NFD", plain),
        "She said `` the café -LSB- is -RSB- n't -LCB- fine -RCB- -LRB- 1\\/2 -RRB- cooperative '' .",
        "She said “ the café [ is ] n’t { ﬁne } ( 1/2 ) co\u00adoperative ” .",
    ]
    english = Grammar.english()
    for variant in variants:
        assert english.terminals_for(variant.split()) == english.terminals_for(plain.split())


@pytest.mark.parametrize("model", ["plain", "markov", "lexicalized"])
def test_training_spells_words_as_parsing_does(model):
    penn, typed = ["``", "cafe\u0301", "-LCB-", "''"], ["“", "café", "{", "”"]
    tree = tree_from_text("(S (`` a) (NN b) (-LRB- c) ('' d))")
    one, other = (train([tree.with_leaves(words)], model) for words in (penn, typed))
    assert one.terminals == other.terminals
    assert list(one.terminals_for(penn)) == list(one.terminals_for(typed)) == ["``", "café", "{", "''"]
    assert one.terminals_for(['"', "café", "{", '"']) == ["``", "café", "{", "''"]


def test_conllu():
    text = "I think that she hasn't left {yet}.  It\r\nrained."
    done = command("parse", "--input", "text", "--format", "conllu", stdin=text)
    first, second = conllu.parse(done.stdout)
    assert (first.metadata["text"], second.metadata["text"]) == ("I think that she hasn't left {yet}.", "It rained.")
    assert "".join(word["form"] + ("" if word["misc"] else " ") for word in first).strip() == first.metadata["text"]
    assert [word["upos"] for word in first][:7] == ["PRON", "VERB", "SCONJ", "PRON", "AUX", "PART", "VERB"]
    done = command("trees", "--format", "conllu", stdin="(S (-LRB- -LCB-) (CD 1\\/2) (-RRB- -RSB-))")
    assert "# text = { 1/2 ]\n" in done.stdout


@pytest.mark.parametrize(
    ("tree", "tags"),
    [
        ("(S (NP (DT This)) (VP (VBZ is) (ADJP (JJ odd))))", "PRON AUX ADJ"),
        ("(S (NP (EX There)) (VP (VBZ has) (VP (VBN been) (NP (NN rain)))))", "PRON AUX VERB NOUN"),
        (
            "(VP (VBD had) (NP (NN tea)) (PP (IN before) (S (VP (VBG going) (PP (TO to) (NN bed))))))",
            "VERB NOUN SCONJ VERB ADP NOUN",
        ),
        ("(SQ (VBD Did) (NP-SBJ (PRP he)) (VP (VB do) (NP (DT the) (NN job))))", "AUX PRON VERB DET NOUN"),
    ],
)
def test_universal_tags(tree, tags):
    assert universal_tags(tree_from_text(tree)) == tags.split()
