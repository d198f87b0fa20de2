"""The triangle, its filters, drawn trees and the page's contents. test_browser.py clicks on the page."""

import gc
import io
import json
import math
import re
import subprocess
import sys
import weakref
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from deductive import Grammar, Parser, Semiring
from deductive.chart_filter import ChartFilter
from deductive.display.chart_text import chart_lines
from deductive.display.page import chart_page
from deductive.display.svg import Figure, trees_svg
from deductive.display.trees import FittedTree
from deductive.errors import OptionError
from deductive.treebank import Tree
from tests.support import ENGLISH, grammar

OWLS = "1 S NP VP; 3 NP owls; 1 NP moths; 1 N moths; 1 VP hoot; 1 VP chase NP"
LONG_RULES = "1 S A and B E A; 3 S B; 1 A x; 3 A z; 1 B y; 1 E"
HOSTILE = ["</script>", "<b>", "&amp;", "[red]", "[/x]", "\"'", "<!--", "\x1b[2J", "\x00", "\ud800", "a\u2028b"]
VISIBLE = [*HOSTILE[:7], r"\x1b[2J", r"\x00", r"\ud800", r"a\u2028b"]
SAMPLE = Tree("S", (Tree("NP", (Tree("Det", ()), Tree("N", ("猫",)))), Tree("VP", ("naps",)), "."))
TELESCOPE = "the old man saw a dog with a telescope ."


def interpreted(text, sentence, **options):
    return Parser(grammar(text), backend="interpreter", **options).chart(sentence)


def drawn(renderable, width=100, **options):
    console = Console(file=io.StringIO(), width=width, **({"color_system": None} | options))
    console.print(renderable, crop=False)
    return console.file.getvalue()


def long_chart(length, last="."):
    words = f"the man saw a dog{' in the park' * length}".split()[: length - 1]
    return Parser(ENGLISH).chart([*words, last])


@pytest.fixture(scope="module")
def owls():
    return interpreted(OWLS, "owls chase moths")


@pytest.fixture(scope="module")
def pruned():
    return Parser(ENGLISH, strategy="topk:2").chart(TELESCOPE)


@pytest.mark.parametrize(
    "options",
    [
        *({"span": span} for span in [(2, 2), (2, 1), (-1, 2), (0, 4), (3, None), (1,), 1, "1-2", (0.5, 2), "a:b"]),
        *({"best": best} for best in [0, -1, 1.5, "3", True]),
        *({"labels": labels} for labels in [[""], [3], 3, [None]]),
    ],
    ids=str,
)
def test_bad_filters(owls, options):
    with pytest.raises(OptionError):
        owls.view(**options)


def test_patterns_and_spans():
    only = ChartFilter(labels=["NP*", "[red]", "V?"], span="2:")
    assert all(map(only.has_label, ["NP", "NP^S", "[red]", "VP"]))
    assert not any(map(only.has_label, ["np", "@NP", "VBD"]))
    assert (only.has_cell(2, 99), only.has_cell(1, 3), only.words(4)) == (True, False, range(2, 4))
    assert ChartFilter(labels="NP", span=":3") == ChartFilter(labels=["NP"], span=(0, np.int64(3)))


def test_the_dump_takes_the_same_filters(owls):
    def labels(**options):
        lines = chart_lines(owls, only=ChartFilter(**options))
        assert set(lines) <= set(chart_lines(owls))
        return [line.split("\t")[2] for line in lines]

    assert chart_lines(owls, only=ChartFilter(labels="*")) == chart_lines(owls)
    assert labels(labels=["N*", "chase"]) == ["NP", "chase", "N", "NP"]
    assert labels(span=(2, 9)) == ["N", "NP", "moths"]
    assert labels(span=(2, 3), best=1) == ["NP", "moths"]
    assert labels(span=(5, 9)) == []


def test_a_cell_keeps_the_best_parse_and_counts_the_rest(owls):
    shown = drawn(owls.view(best=1, bits=True))
    assert re.search(r"\*NP +2\.00", shown) and "+1" in shown and " N " not in shown
    assert drawn(owls) == drawn(owls.view())
    assert drawn(owls.view(labels="Q")) == "No item passes the filters.\n"
    assert drawn(interpreted(OWLS, "")) == drawn(interpreted(OWLS, "moo")) == "The chart has no items.\n"


def test_pruned_items_are_marked_without_colour(pruned):
    shown = drawn(pruned.view(span=(0, 3), best=50), 200)
    span = next(relation for relation in pruned.items.relations if relation.name == "span")
    labels, (_, ends), _ = pruned.items.dropped(span)
    names = [label for (label,), end in zip(labels, ends, strict=True) if end <= 3]
    assert "✗ pruned" in shown and any(f"✗{name} " in shown for name in names)


def test_an_item_that_was_proved_again_is_not_shown_as_pruned(monkeypatch):
    chart = interpreted(OWLS, "owls hoot")
    monkeypatch.setattr(chart.items, "pruned", 3)
    monkeypatch.setattr(chart.items, "dropped", chart.items.columns)
    assert "✗" not in drawn(chart)
    assert data_of(chart.html())["cells"]["0:2"]["items"][0][3] == "best again"


@pytest.mark.parametrize("width", [40, 80, 120, 200])
@pytest.mark.parametrize("length", [6, 15, 42, 99])
def test_the_triangle_fits(length, width):
    lines = drawn(long_chart(length), width).splitlines()
    assert max(map(cell_len, lines)) <= width
    assert len(lines) < 10 * length + 20


def test_a_long_sentence_gets_an_overview_and_the_best_parse():
    chart = long_chart(42)
    shown = drawn(chart, 80)
    rows = shown.splitlines()[1:43]
    assert [row.split()[1] for row in rows] == list(chart.tokens)
    best = {(start, end) for _, start, end in chart.best_spans()}
    assert {(start, 43 - k) for start, row in enumerate(rows) for k in range(1, 43) if row[-k] == "*"} == best
    assert {(int(a), int(b)) for a, b in re.findall(r"(?m)^ ?(\d+):(\d+) ", shown)} == best
    assert "span=" in shown
    assert "Every cell" in drawn(chart.view(span=(3, 13)), 80)


def test_without_a_parse_the_widest_pieces_are_listed():
    shown = drawn(long_chart(42, "moo"), 80)
    assert re.findall(r"(?m)^ ?(\d+:\d+) ", shown) == ["0:41"] and "no parse" in shown


def test_a_view_draws_itself_in_a_notebook(owls):
    assert "*VP" in owls.view(labels="VP")._repr_mimebundle_(None, None)["text/html"]


def test_users_text_stays_text():
    own = Grammar.from_text("1 S <b> [/x]\n1 <b> </script>\n1 [/x] [red]")
    chart = Parser(own, backend="interpreter").chart(["</script>", "[red]", *HOSTILE])
    tree = Tree("[red]", tuple(Tree(text, (text,)) for text in HOSTILE))
    for shown in (drawn(chart, 300), drawn(chart, 60), drawn(tree, 300), drawn(tree, 20)):
        assert all(text in shown for text in VISIBLE) and "\x1b" not in shown
    assert svg_texts(tree.svg()) == ["[red]", *(text for text in VISIBLE for _ in range(2))]
    page = Page(chart.html().encode().decode())
    assert page.tags.count("script") == 2 and {"<b>", "*<b>"} & set(page.texts) and set(VISIBLE) <= set(page.texts)
    assert data_of(chart.html())["tokens"][2:] == VISIBLE


def svg_elements(svg):
    assert len(svg.splitlines()) == 1
    return list(ElementTree.fromstring(svg.encode()).iter("{http://www.w3.org/2000/svg}text"))


def svg_texts(svg):
    return ["".join(text.itertext()) for text in svg_elements(svg)]


def test_svg_has_the_words_along_the_bottom():
    places = {text.text: (float(text.get("x")), float(text.get("y"))) for text in svg_elements(SAMPLE.svg())}
    words = [places[word] for word in ("ε", "猫", "naps", ".")]
    assert words == sorted(words) and {y for _, y in words} == {max(y for _, y in places.values())}
    assert SAMPLE._repr_svg_() == SAMPLE.svg()


def test_svg_gives_a_wide_character_a_whole_em():
    first, second = svg_elements(Tree("S", ("猫" * 20, "犬" * 20)).svg())[1:]
    assert float(second.get("x")) - float(first.get("x")) > 20 * 14


def test_svg_of_a_deep_tree():
    tree = Tree("S", ())
    for _ in range(1200):
        tree = Tree("S", ("a", tree))
    assert len(svg_texts(tree.svg([0.5] * 1201))) == 2402


def test_stacked_trees():
    small = Tree("X", ("x",))
    figures = [Figure(small, "-1.5", [0.25]), Figure(None, "no parse!"), Figure(small)]
    assert svg_texts(trees_svg(iter(figures))) == ["-1.5", "X 0.25?", "x", "no parse!", "X", "x"]
    assert svg_texts(trees_svg([])) == []


def test_confidences():
    confidences = np.array([1 + 1e-9, 0.5, 0, 0.799, 0.974])
    labels = ["S 1.00", "NP 0.50?", "Det 0.00?", "N 0.80", "VP 0.97"]
    for shown in (SAMPLE.pretty(None, confidences), SAMPLE.pretty(5, confidences)):
        assert sorted(re.findall(r"\w+ \d\.\d\d\??", shown)) == sorted(labels)
    assert [text for text in svg_texts(SAMPLE.svg(confidences)) if " " in text] == labels
    assert "\x1b[1;31mNP 0.50?" in drawn(FittedTree(SAMPLE, confidences), color_system="standard", no_color=False)


def test_a_shared_subtree_has_a_confidence_for_each_place():
    twice = Tree("S", (Tree("X", ("x",)),) * 2)
    assert "X 0.90  X 0.10?" in twice.pretty(confidences=[1, 0.9, 0.1])


@pytest.mark.parametrize("confidences", [[], [1] * 6, [1, 1, 1, 1, 2], [-1] * 5, [math.nan] * 5], ids=str)
def test_bad_confidences(confidences):
    for draw in (SAMPLE.pretty, SAMPLE.svg):
        with pytest.raises(OptionError, match="confidence"):
            draw(confidences=confidences)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


def data_of(html):
    return json.loads(re.search(r'<script type="application/json">(.*?)</script>', html)[1])


def rules_of(data, step):
    label, _, _, _, weight, children, _ = data["steps"][step]
    names = [data["tokens"][~child] if child < 0 else data["labels"][data["steps"][child][0]] for child in children]
    below = (rule for child in children if child >= 0 for rule in rules_of(data, child))
    return [(" ".join([data["labels"][label], "->", *names]), round(math.exp(float(weight)), 2)), *below]


def best_rules(data):
    cell = data["cells"][f"0:{len(data['tokens'])}"]
    return rules_of(data, cell["items"][cell["top"]][2])


@pytest.mark.parametrize("rules", ["cky", "ternary", "parent", "earley"])
def test_proofs_have_the_grammars_own_rules(rules):
    assert best_rules(data_of(interpreted(LONG_RULES, "x and y z", rules=rules).html())) == [
        ("S -> A and B E A", 0.25),
        ("A -> x", 0.25),
        ("B -> y", 1),
        ("E ->", 1),
        ("A -> z", 0.75),
    ]


@pytest.mark.parametrize(("semiring", "value"), [("count", "2"), ("inside", "-2.7726"), ("boolean", "true")])
def test_other_semirings_show_their_values_and_viterbis_proofs(semiring, value):
    chart = interpreted("1 S S S; 1 S x", "x x x", semiring=semiring)
    data = data_of(chart.html())
    assert data["cells"]["0:3"]["items"][0][1] == value
    assert best_rules(data)[0] == ("S -> S S", 0.5)
    assert "Viterbi's best parse" in drawn(chart)


def test_a_semiring_of_ones_own_ranks_by_its_sum():
    cost = Semiring("cost", math.inf, 0.0, min, float.__add__, lift_log=lambda w: -w, selective=True, idempotent=True)
    chart = interpreted("1 S B; 1 A x; 9 A y; 1 B x; 1 B y", "x", semiring=cost)
    data = data_of(chart.html())
    assert [data["labels"][item[0]] for item in data["cells"]["0:1"]["items"]][-1] == "A"
    assert drawn(chart).index("*B") < drawn(chart).index(" A ")


def test_values_are_shown_even_if_viterbi_diverges():
    own = grammar("2 S A; 1 A S; 1 A a", raw_weights=True)
    chart = Parser(own, semiring="boolean", backend="interpreter").chart("a")
    assert "true" in drawn(chart) and data_of(chart.html())["steps"] == []


def test_the_page_bounds_a_cell_but_keeps_what_proofs_need():
    rules = "1 S T; 1 T Rare Rare; 1 Rare x; 99 Rare y;" + ";".join(f"1 L{k} x" for k in range(50))
    html = interpreted(rules, "x x").html()
    data = data_of(html)
    listed = [data["labels"][item[0]] for item in data["cells"]["0:1"]["items"]]
    assert (len(listed), listed[-1]) == (30, "Rare") and "42 left out" in html
    data = data_of(interpreted(rules, "x x x").html(only=ChartFilter(best=2)))
    assert [data["labels"][item[0]] for item in data["cells"]["0:1"]["items"]][2:] == ["Rare"]


def test_the_page_stands_alone_and_holds_one_chart_at_a_time():
    alive = []

    def chart(sentence):
        gc.collect()
        assert not any(reference() for reference in alive)
        made = interpreted(OWLS, sentence)
        alive.append(weakref.ref(made))
        return made

    html = chart_page(map(chart, ["owls hoot", "", "moo", "hoot owls"]))
    page = Page(html)
    assert page.tags.count("section") == 4 and not page.attributes & {"src", "href", "id"}
    assert not re.search(r"https?:|url\(|@import", html)
    assert "No sentences" in chart_page([])


def test_importing_charts_loads_no_display():
    loaded = "[m for m in sys.modules if m.startswith(('rich', 'deductive.display.'))]"
    code = f"import sys, deductive.parser.span_chart; print({loaded})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
