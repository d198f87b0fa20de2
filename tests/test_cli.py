import gzip
import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ROOT, command

OWLS = "1 S NP VP\n3 NP owls\n1 NP moths\n1 VP hoot\n1 VP chase NP\n"
HOOT = "-0.9808\t(S (NP owls) (VP hoot))"
PARSE = [sys.executable, "-m", "deductive", "parse"]
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs terminals and signals")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "owls.gr").write_text(OWLS)
    return tmp_path


def lines(*arguments, stdin, status=0):
    done = command("parse", *arguments, stdin=stdin)
    assert done.returncode == status, done.stderr
    return done.stdout.splitlines()


def test_each_line_gets_one_answer_and_each_failure_a_reason():
    done = command("parse", "owls.gr", "--max-length", 3, stdin="owls hoot\n\nowls moo\nhoot owls\na b c d\nowls hoot")
    assert done.stdout.splitlines() == [HOOT, "", "no parse!", "no parse!", "refused!", HOOT]
    assert done.returncode == 1
    for reason in ("<stdin>:3: no parse: unknown word 'moo'", "<stdin>:4: no parse", "<stdin>:5: refused: 4 tokens"):
        assert reason in done.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--semiring inside", ["-0.9808", "no parse!"]),
        ("--semiring count", ["1", "0"]),
        ("--semiring boolean", ["true", "false"]),
        ("--bits --semiring inside --raw-weights", ["-1.5850", "no parse!"]),
        ("--format tree --strategy topk:5 --jobs 1", ["(S (NP owls) (VP hoot))", "no parse!"]),
        ("--start NP", ["no parse!", "-0.2877\t(NP owls)"]),
    ],
)
def test_options(options, expected):
    assert lines("-g", "owls.gr", *options.split(), stdin="owls hoot\nowls\n") == expected


def test_json():
    good, bad, blank = map(json.loads, lines("owls.gr", "--format", "json", stdin="owls hoot\nowls\n\n"))
    value = pytest.approx(math.log(3 / 8), abs=1e-12)
    assert good.pop("constituents")[2] == {"label": "VP", "start": 1, "end": 2, "offsets": [5, 9]}
    assert good.pop("offsets") == [[0, 4], [5, 9]]
    assert good == {"tokens": ["owls", "hoot"], "value": value, "tree": HOOT.split("\t")[1], "exact": True}
    assert (bad["value"], bad["tree"], blank["tokens"]) == (None, None, [])
    assert "ends too soon" in bad["reason"]
    (record,) = map(json.loads, lines("owls.gr", "--format", "json", "--chart", "--stats", stdin="owls hoot"))
    assert (len(record["chart"]), record["stats"]["items"]) == (5, 5)


def test_counts_of_any_length(folder):
    (folder / "g.gr").write_text("1 S a N15\n1 S L\n1 L L\n1 L b\n1 N0\n1 N0 M\n1 M\n")
    (folder / "h.gr").write_text("".join(f"1 N{k + 1} N{k} N{k}\n" for k in range(15)))
    huge, infinite = lines("g.gr", "h.gr", "--semiring", "count", stdin="a\nb")
    assert (len(huge), int(huge[-9:]), infinite) == (9865, pow(2, 2**15, 10**9), "infinite")


def test_the_chart_has_long_rules_as_written(folder):
    (folder / "g.gr").write_text("1 S A E b A\n1 A a\n1 E\n")
    assert [line.split("\t") for line in lines("g.gr", "--chart", "--stats", stdin="a b a")] == [
        ["0", "1", "A", "0.0000", "a", "X"],
        ["0", "1", "S -> A E • b A", "0.0000", "A E", "1"],
        ["0", "1", "a", "0.0000", "X", "X"],
        ["0", "2", "S -> A E b • A", "0.0000", "A E b", "1 1"],
        ["0", "3", "S", "0.0000", "A E b A", "1 1 2"],
        ["1", "2", "b", "0.0000", "X", "X"],
        ["2", "3", "A", "0.0000", "a", "X"],
        ["2", "3", "S -> A E • b A", "0.0000", "A E", "3"],
        ["2", "3", "a", "0.0000", "X", "X"],
        ["0.0000", "(S (A a) (E) b (A a))"],
        ["# Items/cell mean: 1.8 max: 3 min: 1 Total items: 9 cells: 5"],
        ["# Log Max:min probability log-ratios mean: 0.0 max: 0.0 min: 0.0"],
        ["# Items pruned total: 0 mean per cell: 0.0"],
    ]


@pytest.mark.parametrize("semiring", ["viterbi", "count"])
def test_statistics_under_pruning(folder, semiring):
    (folder / "g.gr").write_text("1 S A c\n1 S B c\n1 A a b\n1 A z\n1 B a b\n3 B z\n")
    assert lines("g.gr", "--stats", "--strategy", "topk:1", "--semiring", semiring, stdin="z c")[1:] == [
        "# Items/cell mean: 1.3 max: 2 min: 1 Total items: 4 cells: 3",
        "# Log Max:min probability log-ratios mean: 0.1 max: 0.3 min: 0.0",
        "# Items pruned total: 1 mean per cell: 0.3",
    ]


def test_files_of_every_kind(folder):
    (folder / "g.gr.gz").write_bytes(gzip.compress("1 S café\r\n".encode("latin-1")))
    (folder / "in.gz").write_bytes(gzip.compress("café\r\n".encode("latin-1")))
    done = command(
        "parse", "in.gz", "g.gr.gz", "in.gz", "--encoding", "latin-1", env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.stdout == "0.0000\t(S café)\n" * 2
    (folder / "in.txt").write_text("owls hoot")
    assert lines("-g", "-", "in.txt", stdin=OWLS) == [HOOT]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-g nowhere.gr", "nowhere.gr: no such file"),
        ("owls.gr - nowhere.txt", "nowhere.txt: no such file"),
        ("owls.gr --start Q", "Q"),
        ("--strategy topk:0", "topk:5"),
        ("--semiring best", "viterbi, inside"),
        ("--jobs 0", "--jobs"),
        ("--format tree --semiring count", "--semiring viterbi"),
        ("-g -", "standard input"),
        ("--encoding nonesuch", "nonesuch"),
    ],
)
def test_a_bad_call(arguments, message):
    done = command("parse", *arguments.split(), stdin="owls hoot")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_help_imports_neither_numba_nor_numpy():
    done = command("parse", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "--strategy" in done.stdout
    assert "argparse" in done.stderr
    assert "numba" not in done.stderr
    assert "numpy" not in done.stderr


def test_a_line_is_answered_before_the_next_is_typed():
    with subprocess.Popen([*PARSE, "owls.gr"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        for _ in range(2):
            child.stdin.write("owls hoot\n")
            child.stdin.flush()
            assert child.stdout.readline() == HOOT + "\n"


@on_posix
@pytest.mark.parametrize("ending", ["SIGINT", "SIGPIPE"])
def test_ctrl_c_and_a_closed_pipe_end_it_quietly(folder, ending):
    (folder / "many.txt").write_text("owls hoot\n" * 500_000)
    with subprocess.Popen([*PARSE, "owls.gr", "many.txt"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT) if ending == "SIGINT" else child.stdout.close()
        assert child.wait(30) == -getattr(signal, ending)
        assert b"Traceback" not in child.stderr.read()


def on_a_terminal(*arguments, stdin, pause=0):
    import pty

    reader, writer = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [*PARSE, *arguments], stdin=subprocess.PIPE, stdout=writer, stderr=writer, env=environment
    ) as child:
        os.close(writer)
        child.stdin.write(stdin.encode())
        child.stdin.flush()
        shown = os.read(reader, 1 << 16)
        time.sleep(pause)
        child.stdin.close()
        while True:
            try:
                more = os.read(reader, 1 << 16)
            except OSError:  # Linux's way to say that the other end has closed
                more = b""
            if not more:
                os.close(reader)
                return shown.decode()
            shown += more


@on_posix
def test_a_terminal_gets_a_triangle_and_words_stay_text(folder):
    (folder / "g.gr").write_text("1 S [red] [/x]\n1 [red] [bold]\n")
    shown = on_a_terminal("g.gr", "--chart", "--format", "pretty", stdin="[bold] [/x]\n")
    assert "┌" in shown
    assert [shown.count(text) for text in ("[red]", "[bold]", "[/x]")] == [2, 2, 2]


@on_posix
def test_long_work_on_a_terminal_gets_a_progress_bar():
    shown = on_a_terminal("owls.gr", stdin="owls hoot\n", pause=2)
    assert HOOT in shown
    assert "sentences" in shown


@pytest.mark.slow
def test_the_kernel_cache(folder):
    def run(_=None):
        done = command("parse", "owls.gr", "--semiring", "count", stdin="owls hoot", env=environment)
        assert done.stdout == "1\n"
        return done.stderr

    environment = os.environ | {"DEDUCTIVE_CACHE_DIR": str(folder / "cache"), "NUMBA_CACHE_DIR": str(folder / "shared")}
    with ThreadPoolExecutor(8) as pool:
        assert sorted("compiling" in own for own in pool.map(run, range(8))) == [False] * 7 + [True]
    (folder / "owls.gr").write_text(OWLS + "1 NP NP and NP\n")
    assert run() == "" and not [*folder.glob("shared/**/*.nb?")]
    # One changed byte in the machine code, which numba itself would run.
    (compiled,) = folder.glob("cache/**/*.nbc")
    damaged = bytearray(compiled.read_bytes())
    damaged[2000] ^= 0xFF
    compiled.write_bytes(damaged)
    assert "compiling" in run()
    assert run() == ""
    if os.name == "posix":
        (folder / "cache/kernels").chmod(0o777)
        assert "another user can write" in (message := run()) and "compiling" in message


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")  # noqa: PTH110
@pytest.mark.parametrize("job", [["generate"], ["convert"], ["parse"], ["parse", "-o", "/dev/full"], ["perplexity"]])
def test_a_full_disk_is_an_error(folder, job):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        arguments = [sys.executable, "-m", "deductive", *job, "owls.gr"]
        done = subprocess.run(
            arguments, input="owls hoot\n", stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (done.returncode, "No space left" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_what_is_far_too_large_is_refused(folder):
    done = command("parse", "owls.gr", stdin="o" * 10_001 + "\nowls hoot\n")
    assert (done.returncode, done.stdout.split("\n")[0], "10,001 characters" in done.stderr) == (1, "refused!", True)
    assert "<stdin>:1: a line may have" in command("parse", "owls.gr", stdin="o" * 50_000_010).stderr
    assert "10,000 deep" in command("trees", stdin="(S\n" * 10_001 + "a" + ")" * 10_001).stderr
    assert command("trees", stdin=(tree := "(S " * 10_000 + "a" + ")" * 10_000)).stdout == f"{tree}\n"


def test_users_parts_by_path(folder):
    examples, sentence = ROOT / "examples", "owls chase moths"
    (folder / "mine.py").write_text("from deductive.strategies import TopK\nfew = TopK(1)\nrules = 3")
    assert lines("owls.gr", "--strategy", "mine.py:few", stdin="owls hoot") == [HOOT]
    assert lines("owls.gr", "--semiring", f"{examples}/custom_semiring.py:fractions", stdin=sentence) == ["3/32"]
    (folder / "broken.py").write_text("\nfrom deductive import Nothing")
    (folder / "late.py").write_text(
        "from deductive import Semiring\nx = Semiring('x', 0, 1, max, min, lift=lambda w: 1 / 0)"
    )
    for option, spelling, message in [
        ("--strategy", "mine.py", "try mine.py:few"),
        ("--rules", "mine.py:rules", "has no System or RuleSet named rules"),
        ("--semiring", "broken.py:x", "broken.py:2: ImportError"),
        ("--semiring", "late.py:x", "late.py:2: ZeroDivisionError"),
        ("--rules", "absent.py:x", "no such file"),
    ]:
        done = command("parse", "owls.gr", option, spelling, stdin=sentence)
        assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_an_agendas_statistics():
    assert (
        lines("owls.gr", "--strategy", "bestfirst", "--stats", stdin="owls hoot")[-1] == "# Items pushed: 4 popped: 4"
    )


def test_surprisal_goes_on_past_any_line():
    text = "owls hoot\r\n\nowls moo hoot\nowls owls owls owls\n"
    done = command("surprisal", "owls.gr", "--max-length", 3, stdin=text)
    assert done.stdout.split("\n\n") == [
        "owls\t0.4150\nhoot\t1.0000\n</s>\t0.0000",
        "\nowls\t0.4150\nmoo\tinf\nhoot\tnan\n</s>\tnan",
        "refused!",
        "",
    ]
    assert (done.returncode, "1 unknown word: 'moo' (<stdin>:3)" in done.stderr) == (1, True)
    rows = [*map(json.loads, command("surprisal", "owls.gr", "--format", "json", stdin=text).stdout.splitlines())]
    assert rows[4] == {"sentence": 3, "index": 2, "start": 5, "end": 8, "token": "moo", "bits": "inf", "unknown": True}


def test_explain():
    assert "def search(header)" in command("explain", "--strategy", "bestfirst", "--source").stdout
    assert command("explain", "--strategy", "bestfirst", "--semiring", "count").returncode == 2
