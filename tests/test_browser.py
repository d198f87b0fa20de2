"""The page and the SVGs in a real browser, opened as files."""

import os
import shutil
from itertools import combinations

import pytest

from deductive import Grammar, Parser
from deductive.display.page import chart_page
from deductive.treebank import Tree
from tests.support import ENGLISH, grammar

webdriver = pytest.importorskip("selenium.webdriver", reason="selenium is not installed")
Keys = webdriver.Keys

CHROMIUM, CHROMEDRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (CHROMIUM and CHROMEDRIVER), reason="chromium and chromedriver are not on PATH"),
]

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
OWLS = "1 S NP VP; 3 NP owls; 1 NP moths; 1 N moths; 1 VP hoot; 1 VP chase NP"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.name == "posix" and os.geteuid() == 0):
        options.add_argument(flag)
    with pytest.MonkeyPatch.context() as patch:
        # With both paths given selenium has nothing to download, and this forbids it too.
        patch.setenv("SE_OFFLINE", "true")
        with webdriver.Chrome(options, webdriver.ChromeService(CHROMEDRIVER)) as driver:
            driver.set_window_size(1400, 1000)
            yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_file(text, wait_for=".dc-panel", name="page.html"):
        (tmp_path / name).write_text(text, "utf-8")
        browser.get((tmp_path / name).as_uri())
        browser.implicitly_wait(10)
        find(browser, wait_for)
        browser.implicitly_wait(0)
        return browser

    yield open_file
    assert browser.get_log("browser") == []


def chart(sentence, rules=OWLS):
    return Parser(grammar(rules), backend="interpreter").chart(sentence)


def find(within, selector):
    return within.find_element("css selector", selector)


def find_all(within, selector):
    return within.find_elements("css selector", selector)


def texts(within, selector):
    return [" ".join(element.text.split()) for element in find_all(within, selector)]


def spans(within, selector):
    return {cell.get_attribute("data-span") for cell in find_all(within, f"td{selector}")}


def cell(within, span):
    return find(within, f'[data-span="{span}"]')


def test_a_click_lists_a_cell_and_another_shows_a_proof(show):
    page = show(chart("owls chase moths").html())
    assert spans(page, ".dc-best") == spans(page, ".dc-covered") - {"1:2"} == {"0:3", "0:1", "1:3", "2:3"}
    cell(page, "2:3").click()
    assert texts(page, ".dc-items button") == ["N 0.0000", "* NP -1.3863"]
    cell(page, "1:3").click()
    find(page, ".dc-items button").click()
    assert texts(page, ".dc-proof tbody tr") == [
        "1:3 -2.0794 -0.6931 VP → chase NP",
        "2:3 -1.3863 -1.3863 └ NP → moths",
    ]
    assert spans(page, ".dc-covered") == {"1:3", "1:2", "2:3"}
    assert texts(page, "th.dc-covered") == ["chase", "moths"]
    find_all(page, ".dc-proof button")[1].click()
    assert texts(page, "h3") == ["2:3 moths", "Best proof: NP 2:3"]


def test_the_keyboard_alone(show):
    page = show(chart("owls chase moths").html())

    def press(*keys):
        webdriver.ActionChains(page).send_keys(*keys).perform()

    press(Keys.TAB, Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert texts(page, "h3") == ["2:3 moths", "Best proof: N 2:3"]
    press(Keys.DOWN)
    assert texts(page, "h3")[1] == "Best proof: NP 2:3"
    press(Keys.ESCAPE, Keys.UP, Keys.LEFT)
    assert texts(page, "h3") == ["1:2 chase"] and texts(page, ".dc-count") == ["0 items"]


@pytest.mark.parametrize(("query", "labels"), [("N", "N NP"), ("?P", "NP"), ("S N?", "NP"), ("([*\\", "")])
def test_the_label_filter(show, query, labels):
    page = show(chart("owls chase moths").html())
    cell(page, "2:3").click()
    find(page, ".dc-filter").send_keys(query)
    assert texts(page, ".dc-label") == labels.split()
    assert ("2:3" in spans(page, ".dc-unmatched")) == (not labels)


def test_pruned_items(show):
    page = show(Parser(ENGLISH, strategy="topk:2").chart("the old man saw a dog with a telescope .").html())
    next(each for each in find_all(page, "td") if "✗" in each.text).click()
    last = find_all(page, ".dc-items button")[-1]
    assert "✗" in last.text and "pruned" in last.text
    last.click()
    assert "was pruned" in find(page, ".dc-proof").text
    find(page, "[type=checkbox]").click()
    assert not find_all(page, ".dc-items .dc-pruned")


def test_users_text_stays_text(show):
    words = ["</script><u>", "<!--<script>", "&lt;\"'"]
    own = Grammar.from_text(f"1 <u>S <u>A {words[1]} {words[2]}\n1 <u>A {words[0]}", start="<u>S")
    page = show(Parser(own, backend="interpreter").chart(words).html())
    assert texts(page, ".dc-word") == words and not find_all(page, "u")
    assert texts(page, ".dc-proof td:last-child") == [f"<u>S → <u>A {words[1]} {words[2]}", f"└ <u>A → {words[0]}"]


def test_charts_in_one_notebook_do_not_clash(show):
    outputs = [chart(sentence)._repr_html_() for sentence in ("owls chase moths", "owls chase moths", "owls hoot")]
    page = show(f"<!DOCTYPE html><meta charset=utf-8>{''.join(outputs)}", "div:nth-of-type(3) .dc-panel")
    first, second, third = find_all(page, "section")
    cell(second, "2:3").click()
    headings = [texts(section, ".dc-panel > h3") for section in (first, second, third)]
    assert headings == [["0:3 owls chase moths"], ["2:3 moths"], ["0:2 owls hoot"]]


def test_without_scripts_the_triangle_remains(show, browser):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page = show(chart("owls hoot").html(), "td")
        assert texts(page, "td") == ["*NP -0.29", "*S -0.98", "*VP -0.69"] and not find_all(page, ".dc-panel")
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})


def test_a_chart_far_down_the_page_wakes_when_it_is_reached(show):
    page = show(chart_page(map(chart, ["", "moo", *["owls hoot"] * 30])))
    last = find_all(page, "section")[-1]
    assert not find_all(last, ".dc-panel")
    page.execute_script("arguments[0].scrollIntoView()", last)
    page.implicitly_wait(10)
    assert texts(last, ".dc-label") == ["S"]


def test_no_text_in_an_svg_meets_another_or_the_edge(show):
    words = ["WWWWWWWWWW", "mmmmmmmm", "猫が好きです", "illicit", "Щёлкающий", "0123456789", "<&>"]
    tree = Tree("@S^ROOT|NP|VP", (*words, *(Tree(word, ("i",)) for word in words), Tree("EMPTY", ())))
    page = show(tree.svg([0.5] * (len(words) + 2)), "text", "tree.svg")
    frame, *boxes = page.execute_script(
        "return [...document.querySelectorAll('svg, text')].map(element => element.getBoundingClientRect().toJSON())"
    )
    assert all(box["left"] > 0 and box["right"] < frame["right"] and box["bottom"] < frame["bottom"] for box in boxes)
    for a, b in combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
