"""The grammar writer's commands, and the stand-ins for NLTK's parsers."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Result
from benchmarks.timing import race, timed
from deductive import Grammar, Parser, generate
from deductive._util.files import read_lines


def commandtalk(data: Path) -> Iterator[Result]:
    """NLTK's fastest chart parser here is the left-corner one. It only fills its chart, and we count the trees."""
    import nltk

    path, lines = data / "commandtalk/commandtalk.cfg.gz", data / "commandtalk/commandtalk_sentences.txt"
    pairs = [line.split(" : ") for line in read_lines(lines, "latin-1") if line[:1].isdigit()]
    grammar, sentences = Grammar.read(path, encoding="latin-1"), [text.split() for _, text in pairs]
    theirs = nltk.LeftCornerChartParser(nltk.CFG.fromstring("\n".join(read_lines(path, "latin-1"))))
    known = [words for words in sentences if all(map(grammar.terminal_for, words))]
    their_seconds, _ = timed(lambda: [theirs.chart_parse(words).num_edges() for words in known])
    for rules in ("cky", "earley"):
        parser = Parser(grammar, semiring="count", rules=rules)
        runs = [timed(lambda own=parser: [parse.value for parse in own.parse_all(sentences, 1)]) for _ in range(4)]
        seconds = statistics.median(seconds for seconds, _ in runs[1:])
        met = runs[0][1] == [int(count) for count, _ in pairs] and their_seconds / seconds >= 50
        yield Result(
            f"CommandTalk's counts, `{rules}`", f"{seconds:.3f} s", f"{their_seconds / seconds:.0f}x NLTK", "≥ 50x", met
        )


def stand_in(workload: Path, rounds: int) -> Iterator[Result]:
    import nltk

    from deductive.nltk import ViterbiParser, to_nltk

    pcfg = to_nltk(Grammar.read(workload / "small.gr"))
    sentences = [words for words in map(str.split, read_lines(workload / "usual.txt")) if len(words) == 15][:4]
    ours, theirs = ViterbiParser(pcfg), nltk.ViterbiParser(pcfg, max_time=None)

    def best(parser, times: int = 1) -> list[float]:
        return [tree.logprob() for words in sentences * times for tree in parser.parse(words)]

    seconds, ratio, found, wanted = race(lambda: best(ours, 50), lambda: best(theirs), rounds)
    met = 50 / ratio >= 1000 and all(abs(a - b) < 1e-6 for a, b in zip(found, wanted * 50, strict=True))
    each = f"{1e3 * seconds / 50 / len(sentences):.2f} ms"
    yield Result("`nltk.ViterbiParser`, small, 15 words", each, f"{50 / ratio:,.0f}x NLTK", "≥ 1,000x", met)


def generating(data: Path, rounds: int) -> Iterator[Result]:
    grammar = Grammar.read(*sorted(data.glob("cgw/sfu/*.gr")))
    parser, sentences = Parser(grammar), [own.tokens for own in generate(grammar, 20_000, seed=0)]
    parser.parse(sentences[0])
    seconds, ratio, _, _ = race(
        lambda: [own.tokens for own in generate(grammar, len(sentences), seed=0)],
        lambda: [parse.value for parse in parser.parse_all(sentences, 1)],
        rounds,
    )
    yield Result(
        "`generate`, sfu", f"{1e6 * seconds / len(sentences):.0f} µs", f"{1 / ratio:.1f}x `parse`", "≥ 1x", ratio <= 1
    )


def watching(data: Path, scratch: Path) -> Iterator[Result]:
    folder = Path(shutil.copytree(data / "cgw/sfu", scratch / "sfu", copy_function=shutil.copyfile))
    arguments = ["S1.gr", "S2.gr", "Vocab.gr", "--sentences", "devset.txt", "--words", "allowed_words.txt", "--watch"]
    command, waits, imports = [sys.executable, "-m", "deductive", "check", *arguments], [], []
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as child:
        for edit in range(8):
            start = time.perf_counter()
            with (folder / "S1.gr").open("a") as stream:
                stream.write(f"{edit + 1} VP VerbT\n" * (edit > 0))
            next(line for line in child.stdout if line.startswith("findings:"))
            waits.append(time.perf_counter() - start)
            subprocess.run([sys.executable, "-c", "import numba"], check=True)
            imports.append(time.perf_counter() - start - waits[-1])
        child.kill()
    wait, ratio = statistics.median(waits[1:]), statistics.median(waits[1:]) / statistics.median(imports)
    yield Result("From a save to new figures, sfu", f"{wait:.2f} s", f"{ratio:.2f}x import numba", "< 1x", ratio < 1)
