"""Trees from their brackets, as treebanks and parsers write them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import get_args

from deductive.errors import InputError, OptionError
from deductive.treebank.entries import Entry, NotationError
from deductive.treebank.layout import TreeFinder, has_score
from deductive.treebank.leaves import (
    LeafCensus,
    Leaves,
    with_punctuation_tagged,
    without_lemmas,
    without_quotes,
    without_word_brackets,
)
from deductive.treebank.tree import Tree

MOST_SAMPLED = 100
_AMBIGUITIES = {
    "lemma": "the leaves may be (tag word lemma), or phrases of two words",
    "bracketed": "the innermost brackets may be words, as in (NN (owls)), or empty constituents",
}


def read_entries(
    lines: Iterable[str],
    name: str,
    has_identifiers: bool = False,
    *,
    leaves: Leaves = "auto",
    blank_lines: bool = False,
) -> Iterator[Entry | InputError]:
    """The trees and failed parses in a file's lines, with an error in place of each faulty tree.

    Args:
        lines: without their line ends.
        name: what entries and messages call the file.
        has_identifiers: whether outer brackets also hold `ID` nodes, as CorpusSearch's do.
        leaves: how words are written; by default, the file's first trees decide.
        blank_lines: whether to give an entry for each blank line, as long as the trees take one line each.

    Raises:
        NotationError: if the file cannot be read rightly without one of those arguments.
    """
    if leaves not in get_args(Leaves):
        raise OptionError(f"unknown notation for leaves {leaves!r}: choose one of {', '.join(get_args(Leaves))}")
    finder = TreeFinder(lines, name, has_identifiers, blank_lines)
    entries: Iterator[Entry | InputError] = iter(finder)
    if leaves == "plain":
        yield from entries
        return
    is_detected = leaves == "auto"
    if is_detected:
        leaves, sample = _detect_leaves(entries)
        entries = chain(sample, entries)
    for entry in entries:
        if isinstance(entry, InputError) or (tree := entry.tree) is None:
            yield entry
            continue
        if leaves != "plain" and not (is_detected and has_score(entry.number)):
            tree = without_lemmas(tree) if leaves == "lemma" else without_word_brackets(tree)
        if finder.builder.has_bare_punctuation and not has_score(entry.number):
            tree = with_punctuation_tagged(tree)
        tree = without_quotes(tree)
        yield entry if tree is entry.tree else entry._replace(tree=tree)


def _detect_leaves(entries: Iterator[Entry | InputError]) -> tuple[Leaves, list[Entry | InputError]]:
    """How the file writes its words, and the entries that were taken to find out: for most files, only the first."""
    census, sample, where = LeafCensus(), list[Entry | InputError](), ""
    for entry in entries:
        sample.append(entry)
        if isinstance(entry, InputError) or entry.tree is None:
            continue
        if has_score(entry.number):
            return "plain", sample
        where = where or f"{entry.file}:{entry.line}"
        census.add(entry.tree)
        if len(sample) >= MOST_SAMPLED or not (census.may_have_lemmas or census.may_have_bracketed_words):
            break
    leaves, *others = census.readings()
    if others:
        raise NotationError(
            f"{where}: {_AMBIGUITIES[leaves]}; pass --leaves {leaves} for the first, or --leaves plain for the second"
        )
    return leaves, sample


def tree_from_text(text: str, *, leaves: Leaves = "plain") -> Tree:
    """Read one tree from its brackets, such as `(S (NP owls) (VP hoot))`.

    Args:
        text: the tree, on any number of lines.
        leaves: how its words are written, as for `read_treebank`. By default they are taken as they stand.

    Raises:
        InputError: if the text is not exactly one well-formed tree.
    """
    trees = []
    for entry in read_entries(text.splitlines(), "<text>", leaves=leaves):
        if isinstance(entry, InputError):
            raise entry
        trees.append(entry.tree)
    if len(trees) != 1 or trees[0] is None:
        raise InputError("the text must be one tree, such as (S (NP owls) (VP hoot))")
    return trees[0]
