"""Runs the documentation's examples. A page's shell commands come first, as they make its files."""

import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(pycon|console)", page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text = page.read_text("utf-8")
    for line, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$\n].*\n)*)", "".join(blocks(text, "console"))):
        assert subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", check=True).stdout == expected
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(text, "pycon")), {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(examples).failed == 0


@pytest.mark.parametrize(
    "path",
    [path.relative_to(ROOT) for path in sorted(ROOT.glob("deductive/**/*.py")) if ">>> " in path.read_text("utf-8")],
    ids=str,
)
def test_docstrings(path):
    failed, attempted = doctest.testmod(importlib.import_module(".".join(path.with_suffix("").parts)))[:2]
    assert failed == 0 < attempted


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text("utf-8").lower()
