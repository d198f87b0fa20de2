import gzip
import subprocess
import sys

import pytest

from deductive._util.files import display_name, read_lines, split_fields
from deductive.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write_bytes(data, name="in.txt"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write_bytes


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", []),
        ("\ufeff", []),
        ("a\n\nb\n", ["a", "", "b"]),
        ("\ufeffa \r\n\r\nb", ["a ", "", "b"]),
        ("\ufeffa\n\ufeffb\n", ["a", "b"]),
        ("a\x0bb\x0cc\x85d\u2028e\n", ["a\x0bb\x0cc\x85d\u2028e"]),
    ],
)
def test_lines_end_at_lf_or_crlf(write, text, lines):
    assert list(read_lines(write(text.encode()))) == lines
    assert list(read_lines(write(gzip.compress(text.encode()), "in.txt.gz"))) == lines


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "latin-1", "utf-8-sig"])
def test_other_encodings(write, encoding):
    assert list(read_lines(write("café\r\nthé\n".encode(encoding)), encoding)) == ["café", "thé"]


@pytest.mark.parametrize(("encoding", "bad"), [("utf-8", b"caf\xe9\n"), ("utf-16-le", b"\x00\xd8a\x00")])
def test_good_lines_come_before_an_undecodable_one(write, encoding, bad):
    lines = read_lines(write("good\n".encode(encoding) * 5000 + bad), encoding)
    assert [next(lines) for _ in range(5000)] == ["good"] * 5000
    with pytest.raises(InputError, match=r"in\.txt:5001: .*--encoding"):
        next(lines)


@pytest.mark.parametrize(
    ("data", "name", "encoding", "cause"),
    [
        (b"a\rb\r", "in.txt", "utf-8", "carriage return"),
        ("a\n".encode("utf-16"), "in.txt", "utf-8", "--encoding utf-16"),
        ("a\n".encode("utf-16-le"), "in.txt", "utf-8", "--encoding utf-16"),
        (b"ab\n\n", "in.txt", "utf-16", "not valid utf-16"),
        (b"a\n", "in.txt", "utf-9", "unknown encoding"),
        (b"a\n", "in.txt", "hex", "unknown encoding"),
        (b"a\n", "in.gz", "utf-8", "not valid gzip"),
        (gzip.compress(b"a\n" * 99, mtime=0)[:-12], "in.gz", "utf-8", "truncated"),
    ],
)
def test_errors_name_the_file_and_the_cause(write, data, name, encoding, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        list(read_lines(write(data, name), encoding))


def test_missing_file_and_directory(tmp_path):
    with pytest.raises(InputError, match="absent: no such file"):
        list(read_lines(tmp_path / "absent"))
    with pytest.raises(InputError, match="directory"):
        list(read_lines(tmp_path))


def test_standard_input_is_read_as_it_arrives_and_does_not_block_exit():
    program = """
import queue, threading, time
from deductive._util.files import read_lines
lines = queue.Queue()
threading.Thread(target=lambda: [lines.put(line) for line in read_lines("-")], daemon=True).start()
print(lines.get(timeout=20))
time.sleep(0.05)
"""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], stdin=pipe, stdout=pipe, stderr=pipe) as process:
        process.stdin.write(b"first\n")
        process.stdin.flush()
        assert process.wait(timeout=30) == 0
        assert (process.stdout.read(), process.stderr.read()) == (b"first\n", b"")


def test_display_name():
    assert (display_name("-"), display_name("a.gr")) == ("<stdin>", "a.gr")


def test_fields_are_split_at_spaces_and_tabs_only():
    assert split_fields(" a \t b\u00a0c\td\u3000e ") == ["a", "b\u00a0c", "d\u3000e"]
    assert split_fields("") == split_fields(" \t") == []
