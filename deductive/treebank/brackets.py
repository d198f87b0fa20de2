"""Trees from their brackets, as treebanks and parsers write them."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from deductive.errors import InputError
from deductive.files import split_fields
from deductive.limits import DEEPEST_TREE
from deductive.treebank.tree import Tree, escape_brackets

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_QUOTED_BRACKET = re.compile(r'(?<=[ \t])"[^" \t]*[()][^" \t]*"(?=[ \t)]|$)')
_FAILURES = ("no parse!", "refused!", "(())", "()", "(( ))", "( )")
MOST_REMEMBERED = 1 << 17


class Entry(NamedTuple):
    """A tree, or None for a failed parse; where it begins; and the number before it, as it was written."""

    tree: Tree | None
    file: str
    line: int
    number: str = ""
    failure: str = "no parse!"


class _Fault(Exception):
    pass


def _events(text: str) -> list[str]:
    """The words and closing brackets in a text that has no opening one. Other spaces than ASCII's only indent."""
    return [field for field in split_fields(text.replace(")", " ) ")) if not field.isspace()]


class _Pieces(dict[str, Any]):
    """What follows an opening bracket, up to the next: a label alone, or a finished node and what comes after it.

    Most pieces recur, so each is taken apart once, and a tag over a word is one object wherever it stands.
    """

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
        label, *words = fields if closing and len(fields) == 2 and fields[0].strip() else _events(inside) or [""]
        label = label.strip()
        if closing and label:
            self[piece] = Tree(label, tuple(words)), _events(rest)
        else:
            self[piece] = (label, [*words, *_events(closing + rest)]) if words or closing else label
        return self[piece]


class _Builder:
    """Takes a file a line at a time. The nodes that are open are on a stack, each as its label and its children."""

    def __init__(self, name: str, has_identifiers: bool) -> None:
        self._name, self._has_identifiers, self._pieces = name, has_identifiers, _Pieces()
        self.open: list[Any] = []
        self.first, self._number = 0, ""

    def feed(self, line: str, place: int) -> list[Entry]:
        if '"' in line:
            line = _QUOTED_BRACKET.sub(lambda quoted: escape_brackets(quoted[0]), line)
        if len(self.open) // 2 + len(line) > DEEPEST_TREE:
            steps = (1 if found[0] == "(" else -1 for found in re.finditer("[()]", line))
            if any(depth > DEEPEST_TREE for depth in accumulate(steps, initial=len(self.open) // 2)):
                raise _Fault(f"a tree may be at most {DEEPEST_TREE:,} deep; are closing brackets missing?")
        before, *pieces = line.split("(")
        stack, done = self.open, list[Entry]()
        if not stack:
            self.first = place
        children: list[Any] = stack.pop() if stack else []
        known = map(self._pieces.__getitem__, pieces)
        for found in [(None, _events(before)), *known] if before.strip() else known:
            if type(found) is str:
                stack.append(children)
                stack.append(found)
                children = []
                continue
            node, events = found
            if type(node) is Tree:
                children.append(node)
                if not stack:
                    done.append(self._finish(children.pop(), place))
            elif node is not None:
                stack += children, node
                children = []
            for event in events:
                if event != ")":
                    if stack:
                        children.append(event)
                    elif self._number or not _NUMBER.fullmatch(event):
                        raise _Fault(f"{event[:40]!r} is outside any brackets; write a tree as (S (NP owls) (VP hoot))")
                    else:
                        self._number = event
                elif len(stack) > 2:
                    if not (label := stack.pop()):
                        raise _Fault(
                            "a bracket within the tree has no label; if a new tree begins there, the last lacks a )"
                        )
                    node, children = Tree(label, tuple(children)), stack.pop()
                    children.append(node)
                elif stack:
                    done.append(self._finish(Tree(stack.pop(), tuple(children)), place))
                    children = stack.pop()
                else:
                    raise _Fault("this ) closes nothing")
        if stack:
            stack.append(children)
        return done

    def _finish(self, tree: Tree, place: int) -> Entry:
        if not tree.label:
            tree = self._unwrapped(tree.children)
        word: Tree | str = tree
        while isinstance(word, Tree) and word.children:
            word = word.children[0]
        if isinstance(word, str) and _is_quoted(word) and all(map(_is_quoted, tree.leaves())):
            tree = tree.with_leaves([re.sub(r'\\(["\\])', r"\1", leaf[1:-1]) for leaf in tree.leaves()])
        entry, self.first, self._number = Entry(tree, self._name, self.first, self._number), place, ""
        return entry

    def _unwrapped(self, children: tuple[Tree | str, ...]) -> Tree:
        labels = [getattr(child, "label", None) for child in children]
        if self._has_identifiers and len(children) > 1:
            kept = [child for child, label in zip(children, labels, strict=True) if label != "ID"]
            children = tuple([child for child in kept if getattr(child, "label", None) != "CODE"] or kept[:1])
        if len(children) == 1 and isinstance(children[0], Tree):
            return children[0]
        if "ID" in labels and not self._has_identifiers:
            raise _Fault("the outer bracket has an ID node: pass --dialect corpussearch")
        raise _Fault(f"the outer bracket has no label, and holds {len(children)} things in place of one tree")

    def forget(self) -> None:
        self.open, self._number = [], ""


def _is_quoted(word: str) -> bool:
    return len(word) > 2 and word[0] == '"' == word[-1]


def read_entries(lines: Iterable[str], name: str, has_identifiers: bool = False) -> Iterator[Entry | InputError]:
    """After a fault it goes on at the next line that begins a tree in its first column."""
    builder, is_lost, is_regular = _Builder(name, has_identifiers), False, False

    def unfinished() -> InputError:
        count = len(builder.open) // 2
        builder.forget()
        return InputError(f"{name}:{builder.first}: this tree lacks {count} closing bracket{'s' * (count > 1)}")

    for place, line in enumerate(lines, 1):
        is_failure = not builder.open and line.strip() in _FAILURES
        begins = line[:1] == "(" or is_failure or ("(" in line and _NUMBER.fullmatch(line[: line.index("(")].rstrip()))
        if builder.open and begins and is_regular:
            yield unfinished()
        if (is_lost := is_lost and not begins) or (not builder.open and line.lstrip().startswith("#")):
            continue
        if is_failure:
            yield Entry(None, name, place, failure=line.strip() if "!" in line else "no parse!")
            continue
        # Where trees take one line each, or indent their later ones, a bracket in the first column begins a tree.
        is_regular |= bool(builder.open) and line[:1].isspace() and not line.isspace()
        try:
            entries = builder.feed(line, place)
        except _Fault as fault:
            where = f"in the tree that begins on line {builder.first}, " * (builder.first < place)
            builder.forget()
            is_lost = True
            yield InputError(f"{name}:{place}: {where}{fault}")
            continue
        if entries:
            is_regular |= entries[-1].line == place
            yield from entries
    if builder.open:
        yield unfinished()


def tree_from_text(text: str) -> Tree:
    entries = list(read_entries(text.splitlines(), "<text>"))
    for fault in (entry for entry in entries if isinstance(entry, InputError)):
        raise fault
    if len(entries) != 1 or not isinstance(entries[0], Entry) or entries[0].tree is None:
        raise InputError("the text must be one tree, such as (S (NP owls) (VP hoot))")
    return entries[0].tree
