"""Why there is no parse, and what the agenda, the items and the proofs look like; from Python and the command line."""

import io
import json
import math
import random
import shutil
import subprocess
from itertools import product
from xml.etree import ElementTree

import pytest
from rich.console import Console

from deductive import Grammar, Parser, Span
from deductive.cli.main import run
from deductive.grammar import Production, Terminal
from tests.brute_force import random_grammar
from tests.support import grammar, same

SOUP = "5 S V N\n2 S S P\n1 S V N P\n1 V stir\n6 N soup\n3 N spoons\n1 N N P\n1 P with N\n"
LONG = "stir soup with spoons"
FLAT = "(S (V stir) (N soup) (P with (N spoons)))"


@pytest.fixture
def deductive(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which has its kernels loaded. Returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "soup.gr").write_text(SOUP)

    def call(arguments, text=LONG, grammar="soup.gr"):
        (tmp_path / "in.txt").write_text(text + "\n", "utf-8")
        command, *options = arguments.split()
        status = run([command, "in.txt", "-g", grammar, *options])
        return status, *capsys.readouterr()

    return call


def shown(thing, width=160):
    console = Console(width=width, file=io.StringIO())
    console.print(thing)
    return console.file.getvalue()


@pytest.mark.parametrize("backend", [None, "interpreter"])
@pytest.mark.parametrize("seed", range(6))
def test_the_prefix_and_the_next_words_are_those_of_the_language(seed, backend):
    rng = random.Random(seed)
    rules = [Production(r.parent, r.children[:3], r.weight) for r in random_grammar(rng, cyclic=True).productions]
    found = Grammar.from_productions([*rules, Production("S", [Terminal("b"), "Nothing"])], start="S")
    parser = Parser(found, semiring="boolean", backend=backend)
    every = [tokens for length in range(10) for tokens in product("ab", repeat=length)]
    language = {parse.tokens for parse in Parser(found, semiring="boolean").parse_all(every) if parse.value}
    prefixes = {tokens[:end] for tokens in language for end in range(len(tokens) + 1)}
    for tokens in (tokens for tokens in every if len(tokens) <= 3):
        diagnosis = parser.diagnose(tokens)
        begun = tokens[: diagnosis.prefix]
        assert diagnosis.prefix == max(end for end in range(len(tokens) + 1) if tokens[:end] in prefixes)
        assert diagnosis.can_end == (begun in language)
        assert {word for words in diagnosis.expected.values() for word in words} == {
            w for w in "ab" if (*begun, w) in prefixes
        }
        assert [span.start for span in diagnosis.fragments] == [0, *(span.end for span in diagnosis.fragments)][:-1]


def test_the_fewest_fragments_are_not_the_greedy_ones():
    parser = Parser(grammar("1 S x; 1 A a b; 1 B b c d; 1 C a; 1 D C", start="S"))
    assert parser.diagnose("a b c d").fragments == [Span(0, 1, "C"), Span(1, 4, "B")]


def test_each_failure_says_where(deductive):
    status, output, messages = deductive("parse", "stir Sopu\nstir with\nstir soup with\nsoup\nstir soup")
    assert (status, output.count("no parse!")) == (0, 4)
    assert [line for line in messages.splitlines() if "no parse" in line] == [
        "deductive: in.txt:1: no parse: unknown word 'Sopu' (did you mean 'soup'?)",
        "deductive: in.txt:2: no parse: stuck at word 2, 'with': expected 'soup' or 'spoons' after 'stir'; "
        "fewest pieces: [V stir] with",
        "deductive: in.txt:3: no parse: the sentence ends too soon: expected 'soup' or 'spoons'; "
        "fewest pieces: [S stir soup] with",
        "deductive: in.txt:4: no parse: stuck at word 1, 'soup': expected 'stir' first; fewest pieces: [N soup]",
    ]
    record = json.loads(deductive("why --format json", "stir soup spoons")[1])
    assert (record["prefix"], record["can_end"], record["expected"]) == (2, True, {"'with'": ["with"]})


@pytest.mark.parametrize(("rules", "dropped"), [("cky", "S -> V N • P"), ("earley", "S -> … • P")])
def test_where_pruning_dropped_a_tree(rules, dropped):
    verdict = Parser(
        Grammar.from_text(SOUP), rules=rules, strategy="topk:1,merit=inside", backend="agenda"
    ).explain_tree(FLAT)
    assert (verdict.value, verdict.missing) == (same(math.log(1 / 8 * 0.6 * 0.3)), [])
    assert verdict.dropped.span == Span(0, 2, dropped)


def test_the_rule_that_the_grammar_lacks(deductive):
    trees = f"(S (V stir)\n  (P with (N soup)))\n\n-3.79\t{FLAT}\n( (N soup) )"
    assert deductive("why --trees", trees)[1].splitlines() == [
        "in.txt:1: stir with soup",
        "  the grammar lacks S -> V P, for 'stir with soup'; it has S -> V N P, S -> V N and S -> S P",
        f"in.txt:4: {LONG}",
        "  the grammar has this tree, with log probability -3.7942",
        "  the parser finds, with log probability -3.5711: (S (S (V stir) (N soup)) (P with (N spoons)))",
        "in.txt:5: soup",
        "  the root is N, and the start symbol is S",
    ]
    annotated = Parser(grammar("1 S N V; 1 V v N; 1 N^S a; 1 N b"), backend="interpreter")
    assert annotated.explain_tree("(S (N a) (V v (N b)))").value == 0
    assert annotated.explain_tree("(S (N b) (V v (N b)))").missing[0].rule.parent == "N^S"


def test_the_trace_has_each_turn_in_order():
    chart = Parser(Grammar.from_text(SOUP), strategy="bestfirst").chart(LONG).items
    trace = chart.trace()
    popped = [step.popped for step in trace.steps[1:]]
    assert len(popped) == chart.work.popped and popped[-1].value == same(chart.value)
    assert [entry.value for entry in popped] == sorted((entry.value for entry in popped), reverse=True)
    assert len({entry.item for step in trace.steps for entry in step.pushed}) == chart.work.pushed
    assert (chart.trace(3).steps, chart.trace(3).left_out) == (trace.steps[:4], len(popped) - 3)
    pruning = Parser(Grammar.from_text(SOUP), strategy="topk:1,merit=inside", backend="agenda").chart(LONG).items
    assert "✗ span[S -> V N • P, 0, 2]" in shown(pruning.trace())


def test_users_text_stays_text_in_tables_and_forests():
    odd = Grammar.from_productions(
        [Production("[red]", [Terminal('"\\&\x1b'), "<b>"]), Production("<b>", [Terminal("[/]")])]
    )
    chart = Parser(odd, backend="interpreter").chart(['"\\&\x1b', "[/]"]).items
    for text in (shown(chart), shown(chart.proof()), shown(chart.trace())):
        assert "[red]" in text and "\x1b" not in text
    assert "&lt;b&gt;" in chart.proof()._repr_mimebundle_()["text/html"]
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    drawing = subprocess.run(["dot", "-Tsvg"], input=chart.forest().dot(), capture_output=True, text=True, check=True)
    assert 'word "\\&\\x1b 0 1' in [node.text for node in ElementTree.fromstring(drawing.stdout).iter()]


def test_proofs_and_items(deductive):
    lines = [
        " ".join(line.split()) for line in deductive("parse --proof-of 1:4:N --items --semiring count")[1].splitlines()
    ]
    assert "span[N, 1, 4] -4.0174 span[A, i, k] += binary[A, B, C] * span[B, i, j] * span[C, j, k]" in lines
    assert "├ binary[N, N, P] -2.3026" in lines and "S 0 4 3" in lines and lines[-1] == "3"
    assert "N has no proof over 0:4" in deductive("parse --proof-of 0:4:N")[1]


def test_the_forest_in_json_sums_to_the_inside_value(deductive):
    nodes = json.loads(deductive("parse --format forest")[1])["forest"]["nodes"]

    def total(number):
        ways = nodes[number]["ways"]
        return sum(math.exp(way["log_weight"]) * math.prod(map(total, way["premises"])) for way in ways) if ways else 1

    assert total(0) == same(0.18 * (5 / 8 * 2 / 8 + 1 / 8 + 5 / 8 * 0.1))


def test_several_trees(deductive):
    record = json.loads(deductive("parse --kbest 2 --format json --confidence")[1])
    assert [parse["tree"] for parse in record["parses"]] == [record["tree"], FLAT]
    assert record["constituents"][1] == {
        "label": "S",
        "start": 0,
        "end": 2,
        "offsets": [0, 9],
        "confidence": same(5 / 11),
    }
    assert (
        deductive("parse --kbest all --format tree", "stir soup\nsoup")[1] == "(S (V stir) (N soup))\n\nno parse!\n\n"
    )
    assert deductive("parse --decode mbr")[1] == f"-3.7942\t{FLAT}\n"
    assert "S 0.45?" in deductive("parse --format pretty --confidence")[1]
    first, second, other = (deductive(f"parse --samples 20 --seed {seed}")[1] for seed in (1, 1, 2))
    assert first == second != other and len(first.splitlines()) == 21
    assert deductive("parse --semiring entropy --bits", "stir soup\nsoup")[1] == "0.0000\nno parse!\n"


def test_infinitely_many_parses_are_refused(deductive, tmp_path):
    (tmp_path / "loop.gr").write_text("1 S S\n1 S a\n")
    status, output, messages = deductive("parse --kbest all", "a", "loop.gr")
    assert (status, output) == (1, "refused!\n\n") and "infinitely many" in messages


def test_documents_for_all_the_sentences(deductive, tmp_path):
    _, output, _ = deductive("parse --format svg --chart-html page.html", f"{LONG}\n\nsoup\nstir soup")
    texts = [node.text for node in ElementTree.fromstring(output).iter() if node.text]
    assert texts.count("stir") == 2 and "no parse! soup" in texts
    assert (tmp_path / "page.html").read_text("utf-8").count("<section") == 3
    assert deductive("parse --chart-label N --chart-span 1:4 --chart-best 1")[1].count("\tN\t") == 3


def test_markup(deductive):
    marked = "stir [N soup with spoons ]\n[! stir soup ] with spoons\nmix/V soup:1|spoons:9\nstir [ soup"
    status, output, messages = deductive("parse --brackets --tagged --alternatives --format tree", marked)
    assert output.splitlines() == ["(S (V stir) (N (N soup) (P with (N spoons))))", FLAT, "(S (V mix) (N spoons))"]
    assert status == 2 and "in.txt:4: [ is never closed" in messages
    assert deductive("parse --forbid 0:2:S --forbid 1:4 --format tree")[1] == f"{FLAT}\n"
    assert "a weight must be" in deductive("parse --alternatives", "stir soup:0,5|spoons")[2]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("--kbest 2 --semiring inside", "needs --semiring viterbi"),
        ("--decode mbr --strategy astar", "needs all the parses"),
        ("--kbest 2 --decode sample", "use --samples"),
        ("--confidence", "is shown in json, pretty and svg"),
        ("--trace --format json", "does not go with --format json"),
        ("--kbest 2000000", "limited to 1,000,000"),
        ("--chart-html no/such/page.html", "cannot be written"),
        ("--chart-span 3:1", "such as 2:7"),
    ],
)
def test_options_that_do_not_go_together(deductive, options, fault):
    status, output, messages = deductive(f"parse {options}")
    assert (status, output) == (2, "") and fault in messages


def test_reestimate(deductive, tmp_path):
    status, _, messages = deductive(
        "reestimate -o new.gr.gz --iterations 3 --brackets", "stir [N soup with spoons ]\n\nfoo"
    )
    assert status == 0 and "in.txt:3: left out: unknown word 'foo'" in messages and "lacks 2 rules" in messages
    assert f"iteration 3: -ln P = {math.log(27):.4f}" in messages
    assert Parser(Grammar.read(tmp_path / "new.gr.gz")).parse(LONG).value == same(-math.log(27))
    status, _, messages = deductive("reestimate -o new.gr.gz", "soup")
    assert status == 2 and "nothing to learn" in messages and Grammar.read(tmp_path / "new.gr.gz").start == "S"


@pytest.mark.parametrize("seed", range(10))
def test_a_written_grammar_reads_back_the_same(seed):
    rules = random_grammar(random.Random(seed), cyclic=True).productions
    odd = [Production("S", ["Bare", "two words", Terminal('"#\\'), Terminal("S"), Terminal("->")], 1e-300)]
    found = Grammar.from_productions([*rules, *odd], start="A")
    twin = Grammar.from_text(found.to_text(), raw_weights=True)
    assert (twin.productions, twin.start) == (found.productions, "A")


def test_arrows_after_every_parent():
    assert (
        grammar("1 S --> A b  # a comment (or two); 3 A -> a; 1 A ->").productions
        == grammar("1 S A b; 3 A a; 1 A").productions
    )
