"""Whole commands on large and odd inputs: how time and memory grow, and what a second core gives."""

import gzip
import random
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.report import Result
from benchmarks.timing import process
from deductive.treebank import clean, read_trees

PYTHON_CALL = """
import sys
from deductive import Grammar, Parser
for parse in Parser(Grammar.read(sys.argv[1])).parse_all(map(str.split, open(sys.argv[2])), jobs=1):
    print(f"{parse.value:.4f}\\t{parse.tree}")
"""
OWLS = "1 S NP VP\n3 NP owls\n1 NP moths\n1 NP NP and NP\n1 VP hoot\n1 VP chase NP\n"
SHORT = "owls hoot\nowls chase moths\nowls and moths hoot\nmoths chase owls and moths\n"


def _deductive(*arguments: object) -> tuple[float, float]:
    return process(["-m", "deductive", *arguments])


def _written(path: Path, text: str) -> Path:
    path.write_text(text, "utf-8")
    return path


def _random_grammar(rules: int) -> str:
    """Half binary and half lexical, with a label for each 25 rules and a word for each four. Few sentences parse."""
    draw, labels = random.Random(0), [f"N{number}" for number in range(rules // 25)]
    binary = (f"1 {' '.join(draw.choices(labels, k=3))}\n" for _ in range(rules // 2))
    lexical = (f"2 {labels[number % len(labels)]} w{number // 2}\n" for number in range(rules // 2))
    return "".join(["1 S N0 N1\n", *binary, *lexical])


def corpora(workload: Path, scratch: Path, rounds: int) -> Iterator[Result]:
    usual, owls = (workload / "usual.txt").read_text("utf-8"), _written(scratch / "owls.gr", OWLS)
    for name, grammar, text in (("nary", workload / "nary.gr", usual * 10), ("short", owls, SHORT * 50_000)):
        file, what = _written(scratch / "corpus.txt", text), f"{len(text.splitlines()):,} sentences, {name}"
        _deductive("parse", grammar, _written(scratch / "one.txt", text.splitlines()[0]))
        twice, runs = _written(scratch / "twice.txt", 2 * text), []
        for _ in range(rounds):
            python = process(["-c", PYTHON_CALL, grammar, file])[0]
            alone = _deductive("parse", grammar, file, "--jobs", 1)[0]
            with ThreadPoolExecutor() as pool:
                pair = [pool.submit(_deductive, "parse", grammar, file, "--jobs", 1) for _ in range(2)]
            both = _deductive("parse", grammar, twice, "--jobs", 2)[0]
            runs.append((alone, alone / python, both, max(own.result()[0] for own in pair) / both))
        alone, ratio, both, share = map(statistics.median, zip(*runs, strict=True))
        yield Result(what, f"{alone:.1f} s", f"{ratio:.2f}x the Python call", "≤ 1.15x", ratio <= 1.15)
        yield Result("Twice that, `--jobs 2`", f"{both:.1f} s", f"{share:.0%} of two processes", "≥ 90%", share >= 0.9)
    (few, little), (many, much) = (
        _deductive("parse", owls, _written(scratch / "corpus.txt", SHORT * times)) for times in (25_000, 250_000)
    )
    what = "A million short sentences"
    yield Result(what, f"{many:.1f} s", f"{many / few:.1f}x a tenth of them", "≤ 10.5x", many <= 10.5 * few)
    yield Result("Their memory", f"{much:.0f} MiB", f"{much / little:.2f}x a tenth's", "≤ 1.1x", much <= 1.1 * little)


def grammars(scratch: Path) -> Iterator[Result]:
    words = _written(scratch / "words.txt", " ".join(f"w{number}" for number in range(10)))
    files = [_written(scratch / f"{rules}.gr", _random_grammar(rules)) for rules in (100, 100_000, 1_000_000)]
    nothing = _written(scratch / "nothing.txt", "")
    start, few, many = (min(_deductive("parse", file, nothing) for _ in range(2))[0] for file in files)
    ratio = (many - start) / (few - start)
    yield Result("Loading 100,000 rules", f"{few:.1f} s", "", "", True)
    yield Result("Loading a million rules", f"{many:.1f} s", f"{ratio:.1f}x, less start-up", "≤ 13x", ratio <= 13)
    three = _written(scratch / "three.gr", "1 S S S\n1 S a\n1 S b\n")
    long = _written(scratch / "500.txt", "a b " * 250)
    yield from _table(
        {
            "Why a sentence fails, 100,000 rules": ["parse", files[1], words],
            "`check`, 100,000 rules": ["check", files[1]],
            "`convert`, 100,000 rules": ["convert", files[1], "--to", "nltk"],
            **{
                f"Three rules, 500 words, `{' '.join(options)}`": ["parse", three, long, *options]
                for options in (["--semiring", name] for name in ("viterbi", "inside", "count"))
            },
            "Three rules, 500 words, `--kbest 10`": ["parse", three, long, "--kbest", 10],
            "Three rules, 500 words, `surprisal`": ["surprisal", three, long],
        }
    )


def commands(workload: Path, data: Path, scratch: Path) -> Iterator[Result]:
    nary, usual, craft = workload / "nary.gr", workload / "usual.txt", data / "craft/train.mrg.gz"
    sentences = [tree.leaves() for tree in map(clean, read_trees(craft)) if tree]
    longest = _written(scratch / "longest.txt", " ".join(max(sentences, key=len)))
    trees = scratch / "craft.mrg"
    trees.write_bytes(gzip.decompress(craft.read_bytes()))
    yield from _table(
        {
            "`perplexity`, nary, usual": ["perplexity", nary, usual],
            "`reestimate`, a round, nary, usual": [
                "reestimate",
                nary,
                usual,
                "--iterations",
                1,
                "-o",
                scratch / "em.gr",
            ],
            "`why`, nary, usual": ["why", nary, usual],
            "`generate`, 100,000 sentences, nary": ["generate", nary, "-n", 100_000],
            "`trees`, CRAFT": ["trees", trees],
            "`rules`, CRAFT": ["rules", trees],
            "`evaluate`, CRAFT": ["evaluate", trees, trees],
        }
    )
    _deductive("parse", usual)
    seconds, peak = _deductive("parse", longest, "--no-tokenize")
    yield Result(
        "CRAFT's longest sentence, bundled model", f"{seconds:.1f} s", f"{peak:.0f} MiB", "< 2 GiB", peak < 2048
    )


def _table(commands: dict[str, list[object]]) -> Iterator[Result]:
    """The quicker of two runs, since the first may compile."""
    for what, command in commands.items():
        seconds, peak = min(_deductive(*command) for _ in range(2))
        yield Result(what, f"{seconds:.1f} s", f"{peak:.0f} MiB", "", True)
