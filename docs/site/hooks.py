"""MkDocs hooks that build the site from pages which are written to be read in the repository.

They add the README, CONTRIBUTING.md and the API reference as pages. A link to a source file or a folder, which lies
outside docs/ and so outside the site, is pointed at a generated page that shows its text.
"""

import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES_AT_THE_ROOT = {"index.md": ROOT / "README.md", "contributing.md": ROOT / "CONTRIBUTING.md"}
# The path in a Markdown link, without its anchor. A URL has a colon, and is not matched.
LINK_PATH = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")


def exported(package: str) -> list[str]:
    """The full names of all that a package lists in `__all__`."""
    return [f"{package}.{name}" for name in import_module(package).__all__]


def within(module: str, names: str) -> list[str]:
    """The full names of some of a module's members, which are given with spaces between them."""
    return [f"{module}.{name}" for name in names.split()]


def api_pages() -> Iterator[tuple[str, str, list[str]]]:
    """Each page of the API reference: its file name, its title, and the full names that it documents."""
    yield "deductive", "The package deductive", exported("deductive")
    grammar = within("deductive.grammar", "Production Terminal binarize.binarize")
    yield "grammar", "Grammars", grammar + within("deductive.grammar.normal_forms", "binarized chomsky_normal_form")
    yield "treebank", "Treebanks", [name for name in exported("deductive.treebank") if not name.endswith(".Tree")]
    semirings = "VITERBI INSIDE COUNT BOOLEAN ENTROPY expectation broken_laws"
    yield "semirings", "Semirings", within("deductive.semirings", semirings)
    yield "strategies", "Strategies", exported("deductive.strategies")
    display = "chart_filter.ChartFilter display.page.chart_page display.svg.Figure display.svg.trees_svg"
    yield "display", "Display", within("deductive", display)
    results = within("deductive.parser", "span_chart.SpanChart diagnosis.Diagnosis verdicts.Verdict")
    results += within("deductive.parser.prefixes", "Surprisals Prefix")
    results += within("deductive.engine", "solver.posterior.Posterior forest.packed.Forest")
    yield "results", "Objects that calls return", [*results, "deductive.logic.rules.Item"]
    errors = "RuleError InputError GrammarError OptionError DivergenceError LimitError DeductiveWarning"
    yield "errors", "Errors", within("deductive.errors", errors)
    nltk = within("deductive.nltk", "ViterbiParser InsideChartParser ChartParser to_nltk from_nltk")
    yield "bridges", "NLTK and Dask", nltk + within("deductive.dask", "parse perplexity reestimate")


def api_page(title: str, names: list[str]) -> str:
    """A page of mkdocstrings directives, each under the name by which it is imported."""
    directives = (f"::: {name}\n    options:\n      show_root_full_path: true\n" for name in names)
    return "\n".join([f"# {title}\n", *directives])


def address_in_site(path: Path) -> str:
    """Where a file or a folder of the repository is in the site."""
    for address, original in PAGES_AT_THE_ROOT.items():
        if path == original:
            return address
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix()}.md"


def source_page(path: Path) -> str:
    """A page with the text of a file, or of each file that lies directly in a folder."""
    parts = [f"# {path.relative_to(ROOT).as_posix()}\n"]
    files = [path] if path.is_file() else sorted(file for file in path.glob("[!.]*") if file.is_file())
    for file in files:
        if file != path:
            parts.append(f"## {file.name}\n")
        language = "python" if file.suffix == ".py" else "text"
        parts.append(f"````{language}\n{file.read_text('utf-8')}````\n")
    return "\n".join(parts)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages that have no file in docs/."""
    generated = {address: path.read_text("utf-8") for address, path in PAGES_AT_THE_ROOT.items()}
    generated |= {f"api/{name}.md": api_page(title, names) for name, title, names in api_pages()}
    for page in [*PAGES_AT_THE_ROOT.values(), *DOCS.glob("*.md")]:
        for link in LINK_PATH.findall(page.read_text("utf-8")):
            target = (page.parent / link).resolve()
            if target.exists() and address_in_site(target).startswith("source/"):
                generated[address_in_site(target)] = source_page(target)
    for address, content in generated.items():
        files.append(File.generated(config, address, content=content))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point a written page's links into the site, and adapt its tables from GitHub's Markdown."""
    address = page.file.src_uri
    if address.startswith(("api/", "source/")):
        return markdown
    folder = PAGES_AT_THE_ROOT.get(address, DOCS / address).parent
    markdown = LINK_PATH.sub(lambda link: address_in_site(Path(os.path.normpath(folder / link[0]))), markdown)
    return re.sub(r"(?m)^\|.*", without_escapes_in_code, markdown)


def without_escapes_in_code(table_row: re.Match[str]) -> str:
    """GitHub needs a backslash before a bar in a table's code span. Python-Markdown would print that backslash."""
    return re.sub(r"`[^`]+`", lambda code: code[0].replace("\\|", "|"), table_row[0])
