"""Finds where each tree of a file begins and ends, and goes on after a faulty one."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile, tee

from deductive.errors import InputError
from deductive.treebank import markup
from deductive.treebank.builder import NUMBER, BracketError, Builder
from deductive.treebank.entries import NO_PARSE, Entry

# A score and a space, or any identifier and a tab, before a tree.
_PREFIX = re.compile(rf"({NUMBER.pattern}(?=\s*\()|[^\s()]+(?= *\t\s*\())\s*")
_FIRST_LABEL = re.compile(r"\(\s*([^\s()]*)")
_EMPTY_BRACKETS = re.compile(r"\(\s*\)")
_NESTED_BRACKETS = re.compile(r"\([^()]*\(")
MOST_LINES_AHEAD = 2000
_COMMENT_IN_TREE = "this line may be a comment or words; move a comment out of the tree, or indent words"


class TreeFinder:
    """Reads one file's lines, and hands those that belong to trees to a `Builder`."""

    def __init__(self, lines: Iterable[str], name: str, has_identifiers: bool, blank_lines: bool) -> None:
        self.builder = Builder(name, has_identifiers)
        # A `tee` can be copied, which is how `_lines_ahead` looks without taking.
        (self._lines,) = tee(enumerate(lines, 1), 1)
        self._name, self._gives_blank_lines = name, blank_lines
        # How far the current tree's first line is indented, its outer label, and the last line known to be in it.
        self._margin, self._root, self._known_end = 0, "", 0
        # What the file has shown so far.
        self._roots = set[str]()
        self._has_sgml = self._has_indented_lines = self._has_one_line_trees = self._has_longer_trees = False
        self._is_skipping_faulty_tree = False
        # From the last look ahead that found no end to its tree: for each line, the most open brackets that the lines
        # from there on close, and whether the look stopped only because it had gone far enough.
        self._most_closed: dict[int, int] = {}
        self._was_look_cut_off = False

    def __iter__(self) -> Iterator[Entry | InputError]:
        builder, previous = self.builder, ""
        for number, line in self._lines:
            if builder.open:
                if not line or line.isspace():
                    continue
                if line[: self._margin + 1].isspace():
                    self._has_indented_lines = True
                elif number > self._known_end and self._cuts_tree_short(line, number, previous):
                    yield self._unfinished()
                elif _may_be_comment(line, previous):
                    yield self._faulty(BracketError(_COMMENT_IN_TREE), number)
                    continue
            if not builder.open:
                found = self._between_trees(line, number)
                if not isinstance(found, str):
                    yield from found
                    continue
                line = found
            line = markup.escape_word_brackets(line)
            if "\\" in line:
                line = markup.replace_backslashed_brackets(line, builder.depth, self._indented_lines_ahead())
            previous = line
            try:
                entries = builder.feed(line, number)
            except BracketError as error:
                yield self._faulty(error, number)
                continue
            if entries:
                if entries[0].line == number:
                    self._has_one_line_trees = True
                else:
                    self._has_longer_trees = True
                yield from entries
        if builder.open:
            yield self._unfinished()
        elif self._has_sgml and not self._roots:
            yield InputError(f"{self._name}: this is SGML or XML without bracketed trees; convert it to brackets")

    def _between_trees(self, line: str, number: int) -> str | list[Entry | InputError]:
        """For a line outside any tree: the text to build a tree from, or else what the line stands for."""
        text = line.strip()
        margin = line.find(text[:1])
        if self._is_skipping_faulty_tree:
            if number <= self._known_end or margin > self._margin or not self._may_begin_entry(text):
                return []
            self._is_skipping_faulty_tree = False
        if not text:
            is_wanted = self._gives_blank_lines and not self._has_longer_trees
            return [Entry(None, self._name, number, failure="")] if is_wanted else []
        if text[0] != "(":
            text = markup.sinica_as_brackets(text) or text
            if text.startswith(markup.COMMENT_MARKS):
                return []
            if text.startswith(tuple(markup.BLOCK_COMMENTS)):
                return self._skip_block_comment(text, number)
            if tags := markup.SGML_TAGS.match(text):
                self._has_sgml = True
                text = text[tags.end() :]
                if not text.startswith("(") and not _PREFIX.match(text) and not _NESTED_BRACKETS.search(text):
                    return []
            if prefix := _PREFIX.match(text):
                self.builder.number, text = prefix[1], text[prefix.end() :]
        # With a score, `(ROOT)` is the parse of an empty sentence.
        if markup.is_failure(text) and not (has_score(self.builder.number) and not _EMPTY_BRACKETS.search(text)):
            self.builder.forget()
            return [Entry(None, self._name, number, failure=text if text == "refused!" else NO_PARSE)]
        if label := _FIRST_LABEL.match(text):
            self._margin, self._root = margin, label[1]
            self._roots.add(label[1])
        elif self._has_sgml and "(" not in text and ")" not in text:
            return []
        return text

    def _skip_block_comment(self, text: str, number: int) -> list[Entry | InputError]:
        end = next(end for start, end in markup.BLOCK_COMMENTS.items() if text.startswith(start))
        for last, line in chain([(number, text)], self._lines):
            if end in line:
                if "(" in line.partition(end)[2]:
                    return [InputError(f"{self._name}:{last}: a tree follows {end}; give it a line of its own")]
                return []
        return [InputError(f"{self._name}:{number}: this comment is never closed by {end}")]

    def _lines_ahead(self) -> Iterator[tuple[int, str]]:
        return islice(tee(self._lines)[1], MOST_LINES_AHEAD)

    def _indented_lines_ahead(self) -> Iterator[str]:
        lines = (line for _, line in self._lines_ahead() if line.strip())
        yield from takewhile(lambda line: line[: self._margin + 1].isspace() or line.lstrip()[0] == ")", lines)

    def _may_begin_entry(self, text: str) -> bool:
        return text.startswith("(") or markup.is_failure(text) or self._is_outside_trees(text)

    def _is_outside_trees(self, text: str) -> bool:
        """Whether a line that is not indented cannot be part of the unfinished tree."""
        if label := _FIRST_LABEL.match(text):
            return not label[1] or (label[1] == self._root and label[1] in markup.ROOT_LABELS)
        if prefix := _PREFIX.match(text):
            return "\t" in prefix[0] or self._has_one_line_trees or self._has_indented_lines
        if self._has_sgml and markup.SGML_TAGS.match(text):
            return not markup.begins_by_closing(text)
        return text in (NO_PARSE, "refused!")

    def _cuts_tree_short(self, line: str, number: int, previous: str) -> bool:
        """Whether a line that is not indented begins something new, although the tree before it is unfinished.

        It is a child of that tree if the lines ahead balance the brackets. But one tree's missing bracket must not
        cancel a later one's extra bracket, so only a few of those children may have a label that has been a root.
        """
        if not self._may_begin_entry(line.strip()) and not _may_be_comment(line, previous):
            return False
        # The tree is likely to go on if its last line ends in a label, or it already has unindented children.
        awaits_child = not previous.rstrip().endswith(")") or self._known_end > self.builder.first_line
        depth = self.builder.depth
        if depth > self._most_closed.get(number, depth) and not (awaits_child and self._was_look_cut_off):
            return True
        spare_roots = self._most_children_like_roots(awaits_child)
        balances: list[int] = []
        for last, unescaped in chain([(number, line)], self._lines_ahead()):
            ahead = markup.escape_word_brackets(unescaped)
            if not ahead[: self._margin + 1].isspace():
                label = _FIRST_LABEL.match(ahead.lstrip())
                if label and label[1] in self._roots:
                    spare_roots -= 1
                if spare_roots < 0:
                    return True
                if self._is_outside_trees(ahead.strip()):
                    break
            balances.append(markup.balance(ahead))
            depth += balances[-1]
            if depth <= 0:
                self._known_end = last
                return False
        # A very long tree outruns the lookahead.
        is_cut_off = len(balances) > MOST_LINES_AHEAD
        if awaits_child and is_cut_off:
            self._known_end = last
            return False
        self._remember_look(number, balances, is_cut_off)
        return True

    def _remember_look(self, first: int, balances: list[int], is_cut_off: bool) -> None:
        """Keep what the lines from `first` on can close, so that a run of unclosed trees need not each scan them."""
        self._most_closed, self._was_look_cut_off = {}, is_cut_off
        # Too little is known of what follows the later lines of a look that was cut off.
        known = len(balances) // 2 if is_cut_off else len(balances)
        closed = 0
        for offset in reversed(range(len(balances))):
            closed = max(0, closed - balances[offset])
            if offset < known:
                self._most_closed[first + offset] = closed

    def _most_children_like_roots(self, awaits_child: bool) -> float:
        """The more regular the file's layout has been, the likelier it is that such a line begins a tree."""
        if self._has_indented_lines:
            return 1
        if self._has_one_line_trees and not self._has_longer_trees and not awaits_child:
            return 0
        return math.inf

    def _unfinished(self) -> InputError:
        count, first = self.builder.depth, self.builder.first_line
        self.builder.forget()
        # Had it been closed, it would have shown the file's layout.
        self._has_one_line_trees = True
        brackets = "bracket" if count == 1 else "brackets"
        return InputError(f"{self._name}:{first}: this tree lacks {count} closing {brackets}")

    def _faulty(self, error: BracketError, number: int) -> InputError:
        first = self.builder.first_line
        self.builder.forget()
        self._is_skipping_faulty_tree = True
        where = f"in the tree that begins on line {first}, " if first < number else ""
        return InputError(f"{self._name}:{number}: {where}{error}")


def _may_be_comment(line: str, previous: str) -> bool:
    """Whether a line in an open tree could be a comment. After a label or a word, it goes on with that bracket."""
    return markup.looks_like_comment(line.lstrip()) and previous.rstrip().endswith(")")


def has_score(number: str) -> bool:
    """Whether what stands before a tree is a parser's score, which has decimals, and not the sentence's number."""
    return "." in number and bool(NUMBER.fullmatch(number))
