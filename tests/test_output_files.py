"""No command destroys a file that it reads, that it also writes, or that is not its own to go on with."""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import time

import pytest

from deductive.cli import guard
from deductive.cli.main import COMMANDS, run
from tests.support import ROOT, command

GRAMMAR = "1 S NP VP\n3 NP owls\n1 NP moths\n1 VP hoot\n1 VP chase NP\n"
TREES = "(S (NP (N owls)) (VP (V hoot)))\n"
FILES = {
    "g.gr": GRAMMAR,
    "h.gr": GRAMMAR,
    "b.rules": "1 S N V\n",
    "b.lex": "owls\tN 1\nhoot\tV 1\n",
    "s.txt": "owls hoot\n",
    "bank/deep/t.mrg": TREES,
    "dev.mrg": TREES,
    "heads": "* left\n",
    "p.prm": "LABELED 1\n",
    "own.py": "from deductive.semirings import VITERBI as own\ndef mark(node, ancestors): pass\n",
}
# A command that writes OUT, and all the files that it reads. Those after < are given on standard input.
WRITERS = {
    "parse g.gr s.txt --semiring own.py:own -o OUT": "g.gr s.txt own.py",
    "parse -g g.gr s.txt -o OUT --resume": "g.gr s.txt",
    "parse b.rules s.txt --chart-html OUT": "b.rules b.lex s.txt",
    "parse g.gr -o OUT < s.txt": "s.txt",
    "parse g.gr - --chart-html OUT < s.txt": "s.txt",
    "parse -g - s.txt -o OUT < g.gr": "g.gr",
    "reestimate g.gr s.txt -o OUT": "g.gr s.txt",
    "reestimate g.gr -o OUT < s.txt": "s.txt",
    "convert b.rules -o OUT": "b.rules b.lex",
    "convert -g - -o OUT < g.gr": "g.gr",
    "train bank --dev dev.mrg --heads heads --split own.py:mark -o OUT": "bank/deep/t.mrg dev.mrg heads own.py",
    "train -o OUT < dev.mrg": "dev.mrg",
    "rules bank --heads heads -o OUT": "bank/deep/t.mrg heads",
    "sweep bank -g g.gr --params p.prm --strategy own.py:own --plot OUT": "bank/deep/t.mrg g.gr p.prm own.py",
    "perplexity g.gr s.txt --versus h.gr >> OUT": "s.txt h.gr",
    "trees bank >> OUT": "bank/deep/t.mrg",
    "evaluate dev.mrg bank >> OUT": "dev.mrg bank/deep/t.mrg",
    "check g.gr --words heads --sentences s.txt >> OUT": "heads s.txt",
    "surprisal g.gr >> OUT < s.txt": "s.txt",
}


def through_a_link(link):
    def name(path):
        link(os.path.abspath(path), "link.png")  # noqa: PTH100
        return "link.png"

    return name


def through_a_linked_folder(path):
    os.symlink(".", "here")  # noqa: PTH211
    return f"here/{path}"


NAMINGS = {
    "as it is": str,
    "absolute": os.path.abspath,
    "roundabout": lambda path: f"bank/.././{path}",
    "symbolic link": through_a_link(os.symlink),
    "hard link": through_a_link(os.link),
    "linked folder": through_a_linked_folder,
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_redirected(line):
    """Runs a command in this process, with the shell's < and >>."""
    words, saved = line.split(), {}
    for sign, descriptor, flags in (("<", 0, os.O_RDONLY), (">>", 1, os.O_WRONLY | os.O_APPEND | os.O_CREAT)):
        if sign in words:
            saved[descriptor], opened = os.dup(descriptor), os.open(words.pop(words.index(sign) + 1), flags)
            words.remove(sign)
            os.dup2(opened, descriptor)
            os.close(opened)
    try:
        return run(words)
    finally:
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize(("line", "victim"), [(line, own) for line, files in WRITERS.items() for own in files.split()])
def test_no_input_is_written_over(folder, capsys, line, victim, naming):
    line = line.replace("OUT", NAMINGS[naming](victim))
    before = contents(folder)
    assert run_redirected(line) == 2
    assert "would write over" in capsys.readouterr().err
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parse g.gr s.txt -o new --chart-html ./new", "the same file"),
        ("parse g.gr s.txt --chart-html heads >> heads", "the same file"),
        ("sweep bank -g g.gr --plot heads >> heads", "the same file"),
        ("convert -g g.gr -g b.lex -o b.rules", "the lexicon b.lex would write over"),
        ("reestimate g.gr b.lex -o b.rules", "the lexicon b.lex would write over"),
        ("train m.checkpoint -o m", "the checkpoint m.checkpoint would write over"),
        ("parse g.gr /dev/stdin -o s.txt < s.txt", "would write over"),
        (f"parse s.txt -o {ROOT}/deductive/grammar/english.model --scheduler none", "would write over"),
        ("parse g.gr s.txt -o bank", "a directory"),
        ("parse g.gr s.txt -o absent/out", "cannot be written"),
    ],
)
def test_outputs_that_clash(folder, capsys, line, message):
    (folder / "m.checkpoint").write_text(TREES)
    before = contents(folder)
    assert run_redirected(line) == 2
    assert message in capsys.readouterr().err
    assert contents(folder) == before


@pytest.mark.parametrize("name", COMMANDS)
def test_the_guard_knows_every_option_that_names_a_file(name):
    COMMANDS[name].add_options(parser := argparse.ArgumentParser())
    files = ("FILE", "GRAMMAR", "MODEL", "GOLD", "TEST", "PATH")
    named = {action.dest for action in parser._actions if str(action.metavar).startswith(files)}
    assert named <= {*guard.INPUT_OPTIONS, *guard.PLUGIN_OPTIONS, *guard.OUTPUT_OPTIONS}


def test_a_file_that_the_shell_opened_is_added_to(folder):
    with (folder / "heads").open("a") as stream:
        arguments = [sys.executable, "-m", "deductive", "rules", "bank", "-o", "/dev/stdout"]
        subprocess.run(arguments, stdout=stream, check=True)
    assert (folder / "heads").read_text().startswith("* left\n%start S\n")


def test_a_file_with_a_hard_link_is_not_resumed(folder, capsys):
    (folder / "out").touch()
    (folder / "backup").hardlink_to("out")
    assert run(["parse", "g.gr", "s.txt", "-o", "out", "--resume"]) == 2
    assert "hard link" in capsys.readouterr().err


def test_the_longest_name_can_be_written(folder):
    assert run(["parse", "g.gr", "s.txt", "-o", "x" * 255]) == 0
    assert (folder / ("x" * 255)).read_text().endswith("(S (NP owls) (VP hoot))\n")


LINES = ["owls hoot", "moths hoot", "owls chase moths", "owls moo", "", "moths chase owls", "owls chase owls"]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))


def start_and_wait(folder, *options):
    """A run that has answered the first four lines, and waits for more."""
    arguments = [sys.executable, "-m", "deductive", "parse", "g.gr", "-o", "out", *options]
    child = subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    child.stdin.write("".join(f"{line}\n" for line in LINES[:4]).encode())
    child.stdin.flush()
    deadline = time.monotonic() + 120
    while not guard.hidden_beside("out", "resume").exists():
        assert time.monotonic() < deadline and child.poll() is None
        time.sleep(0.01)
    return child


def test_a_second_run_on_one_file_is_refused(folder):
    (folder / "link").symlink_to("out")
    with start_and_wait(folder) as first:
        for line in ("parse g.gr s.txt -o out", "parse g.gr s.txt -o link --resume", "rules bank -o out"):
            done = command(*line.split())
            assert (done.returncode, "another run is writing" in done.stderr) == (2, True)
    assert (first.returncode, (folder / "out").read_text().count("\n")) == (0, 4)
    assert not [*folder.glob(".*")]


@pytest.fixture
def killed(folder):
    with start_and_wait(folder) as child:
        child.kill()
    write_lines(folder / "s.txt", LINES)
    return folder


RESUME = ["parse", "g.gr", "s.txt", "-o", "out", "--resume"]


def test_the_record_spares_the_answered_lines(killed, capsys):
    assert run(["parse", "g.gr", "s.txt", "-o", "whole"]) == 0
    assert "'moo'" in capsys.readouterr().err
    for _ in range(2):
        assert run([*RESUME, "--jobs", "1"]) == 0
        assert capsys.readouterr().err == ""
        assert (killed / "out").read_text() == (killed / "whole").read_text()


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize("change", ["line", "fewer lines", "grammar", "option", "answer"])
def test_any_change_is_noticed(killed, capsys, change, has_record):
    if not has_record:
        guard.hidden_beside("out", "resume").unlink()
    if change == "line":
        write_lines(killed / "s.txt", [LINES[0], "owls hoot", *LINES[2:]])
    elif change == "fewer lines":
        write_lines(killed / "s.txt", LINES[:2])
    elif change == "grammar":
        (killed / "g.gr").write_text(GRAMMAR.replace("1 NP moths", "1 NP mice"))
    elif change == "answer":
        (killed / "out").write_text((killed / "out").read_text().replace("(NP moths) (VP", "(NP mouse) (VP"))
    before = (killed / "out").read_bytes()
    assert run([*RESUME, *(["--bits"] if change == "option" else [])]) == 2
    assert ("a change to" if has_record and change != "answer" else "left as it is") in capsys.readouterr().err
    assert (killed / "out").read_bytes() == before


@pytest.mark.parametrize("options", [[], ["--kbest", "2"], ["--format", "json"]])
@pytest.mark.parametrize(
    "notes", [b"my notes", b"my notes\n", b"one\n\ntwo\n", gzip.compress(b"my notes", mtime=0)[:-4]]
)
def test_an_unrelated_file_is_not_resumed(folder, notes, options):
    for name in ("notes", "notes.gz"):
        (folder / name).write_bytes(notes)
        assert run(["parse", "g.gr", "s.txt", "-o", name, "--resume", *options]) == 2
        assert (folder / name).read_bytes() == notes


@pytest.mark.parametrize("name", ["out", "out.gz"])
@pytest.mark.parametrize("options", ["", "--kbest 2", "--format conllu", "--format pretty --stats", "--input text"])
def test_a_cut_at_any_byte_is_mended(folder, name, options):
    write_lines(folder / "s.txt", LINES)
    arguments, read = ["parse", "g.gr", "s.txt", "-o", name, *options.split()], gzip.open if "gz" in name else open
    assert run(arguments) == 0
    shutil.copy(name, "whole")
    with read("whole", "rb") as stream:
        whole, size = stream.read(), (folder / "whole").stat().st_size
    for cut in (*range(0, size, size // 5), size - 1, size):
        shutil.copy("whole", name)
        os.truncate(name, cut)
        assert run([*arguments, "--resume"]) == 0
        with read(name, "rb") as stream:
            assert stream.read() == whole
