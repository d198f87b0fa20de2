"""Prose as people write it: lines that are wrapped anywhere, and paragraphs with a blank line between them."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from deductive.errors import InputError
from deductive.text.passage import Passage

# A paragraph with more characters gives up its first sentences before it ends, so that memory does not grow with it.
LONG_PARAGRAPH = 100_000


class ProseSentence(NamedTuple):
    """A sentence's text, with the number of the line on which it begins and its offset in the whole text."""

    line: int
    start: int
    text: str


def split_sentences(text: str | Iterable[str], *, tokenize: bool = True) -> Iterator[Passage]:
    """The sentences of English prose, lazily. Wrapped lines are joined, and a blank line ends a paragraph.

    Args:
        text: a string, or its lines, as an open file gives them. A line without its end counts as if it had an LF.
        tokenize: if False, a sentence's tokens are what stands between its spaces.

    Each sentence can be given to a parser, and has its `text`, its `tokens`, and their `offsets` in the whole text.

    >>> [sentence.tokens for sentence in split_sentences("Dr. Lee\\nleft. We didn't.")]
    [('Dr.', 'Lee', 'left', '.'), ('We', 'did', "n't", '.')]
    """
    if not isinstance(text, Iterable) or isinstance(text, bytes):
        raise InputError(f"split_sentences takes text or its lines, not {type(text).__name__}; read the file first")
    lines = io.StringIO(text, newline="\n") if isinstance(text, str) else text
    return (
        Passage.of(sentence.text, tokenize, start=sentence.start, is_one_sentence=True)
        for sentence in read_prose(lines)
    )


def read_prose(lines: Iterable[str]) -> Iterator[ProseSentence]:
    """The sentences in these lines. Each paragraph's come as soon as it has ended."""
    pending: list[str] = []
    first_line = start = size = 0
    offset, longest = 0, LONG_PARAGRAPH
    for number, line in enumerate(lines, 1):
        if not line.endswith("\n"):
            line += "\n"
        if line.startswith("\ufeff"):
            line = " " + line[1:]  # files that were joined have a byte order mark on later lines too
        if line.strip():
            if not pending:
                first_line, start, size = number, offset, 0
            pending.append(line)
            size += len(line)
        elif pending:
            yield from _sentences_of("".join(pending), first_line, start)
            pending = []
        offset += len(line)
        if pending and size > longest:
            paragraph = "".join(pending)
            *finished, last = _sentences_of(paragraph, first_line, start)
            yield from finished
            pending = [paragraph[last.start - start :]]
            first_line, start, size = last.line, last.start, len(pending[0])
            longest = max(LONG_PARAGRAPH, 2 * size)
    yield from _sentences_of("".join(pending), first_line, start)


def _sentences_of(paragraph: str, line: int, start: int) -> Iterator[ProseSentence]:
    from deductive.text.splitter import sentence_offsets

    counted_to = 0
    for begin, end in sentence_offsets(paragraph):
        line += paragraph.count("\n", counted_to, begin)
        counted_to = begin
        yield ProseSentence(line, start + begin, paragraph[begin:end])


def looks_wrapped(line: str, next_line: str) -> bool:
    """Whether a sentence seems to run on from one line to the next."""
    line, next_line = line.rstrip(), next_line.strip()
    if not next_line[:1].islower() or line.count(" ") < 2 or not (line[-1].isalnum() or line[-1] in ",;"):
        return False
    # Text that has neither capitals nor full stops, such as a transcript of speech, gives no clue.
    return not line.islower() or next_line[-1] in ".?!"
