"""Builds trees from lines of brackets. This is the inner loop of reading a treebank."""

import re
from itertools import accumulate
from typing import Any

from deductive._util.files import split_fields
from deductive._util.limits import DEEPEST_TREE
from deductive.treebank.entries import Entry, NotationError
from deductive.treebank.labels import is_punctuation
from deductive.treebank.markup import SGML_TAGS
from deductive.treebank.tree import Children, Tree

NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
MOST_REMEMBERED = 1 << 17
# Filling the slots of a new node is faster than a call of `Tree.__init__`.
_new = object.__new__


class BracketError(Exception):
    """Brackets that make no tree. The caller adds the file and the line."""


def _words_and_closers(text: str) -> list[str]:
    """The words and closing brackets in a text that has no opening one. Other spaces than ASCII's only indent."""
    return [field for field in split_fields(text.replace(")", " ) ")) if not field.isspace()]


class _Pieces(dict[str, Any]):
    """The meaning of each piece of text from one opening bracket to the next.

    It is a label alone, or a pair: a label or a finished node, and the words and closing brackets after it. Most
    pieces recur, so each is taken apart once, and a tag over a word is one object wherever it stands.
    """

    has_bare_punctuation = False

    def __missing__(self, piece: str) -> Any:
        if len(self) >= MOST_REMEMBERED:
            self.clear()
        inside, closing, rest = piece.partition(")")
        label, _, word = inside.partition(" ")
        if (
            closing
            and label.isprintable()
            and word.isprintable()
            and label
            and word
            and " " not in word
            and not rest.strip(" )")
        ):
            self[piece] = found = Tree(label, (word,)), rest.replace(" ", "")
            return found
        fields = split_fields(inside)
        is_leaf = closing and len(fields) == 2 and fields[0].strip()
        label, *words = fields if is_leaf else _words_and_closers(inside) or [""]
        label = label.strip()
        if closing and label:
            if not words and is_punctuation(label):
                self.has_bare_punctuation = True
            self[piece] = Tree(label, tuple(words)), _words_and_closers(rest)
        else:
            self[piece] = (label, [*words, *_words_and_closers(closing + rest)]) if words or closing else label
        return self[piece]


class Builder:
    """Takes a file a line at a time, and gives the trees that each line finishes.

    Attributes:
        open: the stack of unfinished nodes, with two items for each: its label and a list of children.
        first_line: where the unfinished tree begins.
        number: the score or identifier that the next tree will get.
    """

    def __init__(self, name: str, has_identifiers: bool) -> None:
        self._name, self._has_identifiers, self._pieces = name, has_identifiers, _Pieces()
        self.open: list[Any] = []
        self.first_line, self.number = 0, ""

    @property
    def depth(self) -> int:
        """How many brackets are open."""
        return len(self.open) // 2

    @property
    def has_bare_punctuation(self) -> bool:
        """Whether a node such as `(.)` has been met."""
        return self._pieces.has_bare_punctuation

    def forget(self) -> None:
        """Drop the unfinished tree."""
        self.open, self.number = [], ""

    def feed(self, line: str, line_number: int) -> list[Entry]:
        """Read one more line, and return the trees that it finishes. Raises `BracketError` if it is malformed."""
        if len(self.open) + len(line) > DEEPEST_TREE:
            self._check_depth(line)
        before, *pieces = line.split("(")
        stack = self.open
        done: list[Entry] = []
        if not stack:
            self.first_line = line_number
        children: list[Any] = stack.pop() if stack else []
        known = map(self._pieces.__getitem__, pieces)
        for found in [(None, _words_and_closers(before)), *known] if before.strip() else known:
            if type(found) is str:
                stack.append(children)
                stack.append(found)
                children = []
                continue
            node, following = found
            if type(node) is Tree:
                children.append(node)
                if not stack:
                    done.append(self._finish(children.pop(), line_number))
            elif node is not None:
                stack += children, node
                children = []
            for token in following:
                if token != ")":
                    if stack:
                        children.append(token)
                    else:
                        self._take_outside_word(token)
                elif len(stack) > 2:
                    if not (label := stack.pop()):
                        raise BracketError(
                            "a bracket within the tree has no label; if a new tree begins there, the last lacks a )"
                        )
                    node = _new(Tree)
                    node.label, node.children = label, tuple(children)
                    children = stack.pop()
                    children.append(node)
                elif stack:
                    done.append(self._finish(Tree(stack.pop(), tuple(children)), line_number))
                    children = stack.pop()
                else:
                    self.first_line = done[-1].line if done else line_number
                    raise BracketError("this ) closes nothing")
        if stack:
            stack.append(children)
        return done

    def _check_depth(self, line: str) -> None:
        steps = (1 if found[0] == "(" else -1 for found in re.finditer("[()]", line))
        if any(depth > DEEPEST_TREE for depth in accumulate(steps, initial=self.depth)):
            raise BracketError(f"a tree may be at most {DEEPEST_TREE:,} deep; are closing brackets missing?")

    def _take_outside_word(self, word: str) -> None:
        if NUMBER.fullmatch(word) and not self.number:
            self.number = word
        elif not SGML_TAGS.fullmatch(word):
            raise BracketError(f"{word[:40]!r} is outside any brackets; write a tree as (S (NP owls) (VP hoot))")

    def _finish(self, tree: Tree, line_number: int) -> Entry:
        entry = Entry(tree if tree.label else self._unwrapped(tree.children), self._name, self.first_line, self.number)
        self.first_line, self.number = line_number, ""
        return entry

    def _unwrapped(self, children: Children) -> Tree | None:
        """The tree in an outer bracket without a label. Several go under a `ROOT`, and none is a failed parse."""
        if len(children) > 1 and self._has_identifiers:
            kept = tuple(child for child in children if _label(child) != "ID")
            children = tuple(child for child in kept if _label(child) != "CODE") or kept[:1]
        elif len(children) > 1 and "ID" in map(_label, children):
            raise NotationError(
                f"{self._name}:{self.first_line}: the outer bracket has an ID node: pass --dialect corpussearch"
            )
        if len(children) == 1 and isinstance(children[0], Tree):
            return children[0]
        return Tree("ROOT", children) if children else None


def _label(child: Tree | str) -> str | None:
    return child.label if isinstance(child, Tree) else None
