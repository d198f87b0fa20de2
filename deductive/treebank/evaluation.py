"""Scores a parser's trees against gold ones. No sentence is ever left out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from attrs import frozen

from deductive.errors import InputError
from deductive.treebank.brackets import Entry
from deductive.treebank.cleaning import clean, have_words
from deductive.treebank.cleaning import tags_as_leaves as without_words
from deductive.treebank.reading import Dialect
from deductive.treebank.scoring import Bracket, Flat, Parameters, Scores, compare, cut, total
from deductive.treebank.tree import Tree, as_tree

LENGTH_BAND = 10


class Compared(NamedTuple):
    """One sentence: its trees without empty elements, the brackets that count in each, and its scores.

    Attributes:
        places: for each position among the words, how many words that count come before it.
    """

    gold: Tree
    test: Tree | None
    gold_brackets: Sequence[Bracket]
    test_brackets: Sequence[Bracket]
    places: Sequence[int]
    scores: Scores

    @property
    def length(self) -> int:
        return len(self.places) - 1


@frozen
class Evaluation:
    sentences: Sequence[Compared]
    parameters: Parameters
    leaves_are_tags: bool

    @property
    def scores(self) -> Scores:
        return total(sentence.scores for sentence in self.sentences)

    def by_length(self) -> dict[tuple[int, int], Scores]:
        """By the least and the most words, punctuation included."""
        bands: dict[tuple[int, int], Scores] = {}
        for sentence in sorted(self.sentences, key=lambda sentence: sentence.length):
            least = (sentence.length - 1) // LENGTH_BAND * LENGTH_BAND + 1
            band = least, least + LENGTH_BAND - 1
            bands[band] = bands.get(band, Scores()) + sentence.scores
        return bands

    def by_label(self) -> dict[str, Scores]:
        """The commonest first. Only the counts of labeled brackets are set."""
        gold, test, matched = Counter[str](), Counter[str](), Counter[str]()
        for sentence in self.sentences:
            wanted, found = Counter(sentence.gold_brackets), Counter(sentence.test_brackets)
            for labels, brackets in ((gold, wanted), (test, found), (matched, wanted & found)):
                labels.update(label for label, _, _ in brackets.elements())
        names = sorted(gold.keys() | test.keys(), key=lambda label: (-gold[label], label))
        return {label: Scores(gold=gold[label], test=test[label], matched=matched[label]) for label in names}

    def errors(self, sentence: Compared, tree: Tree) -> list[bool]:
        """For each node of one of its trees, in the order of `walk`: whether the other tree lacks that bracket."""
        own, other = sentence.gold_brackets, sentence.test_brackets
        unmatched = Counter(own) - Counter(other) if tree is sentence.gold else Counter(other) - Counter(own)
        found = []
        for node, (start, end) in zip(
            (node for node in tree.walk() if isinstance(node, Tree)), tree.spans(), strict=True
        ):
            bracket = self.parameters.label(cut(node.label)), sentence.places[start], sentence.places[end]
            found.append((self.leaves_are_tags or not node.is_tag) and unmatched[bracket] > 0)
            unmatched[bracket] -= found[-1]
        return found


def evaluate(
    gold: Iterable[Tree | Entry],
    test: Iterable[Tree | Entry | None],
    *,
    parameters: Parameters | None = None,
    dialect: Dialect = "penn",
    tags_as_leaves: bool = False,
) -> Evaluation:
    """None is a failed parse, which counts against recall. The gold tags decide what is punctuation.

    Raises `InputError` at the first sentence whose words differ.
    """
    parameters = parameters or Parameters()
    wanted, found = _entries(gold, "gold", dialect), _entries(test, "test", dialect)
    if not wanted:
        raise InputError("there are no gold trees to score against")
    for entry in wanted:
        if entry.tree is None:
            raise InputError(f"{entry.file}:{entry.line}: a gold tree cannot be a failed parse; are the files swapped?")
        if not tags_as_leaves and not have_words([entry.tree]):
            raise InputError(
                f"{entry.file}:{entry.line}: a gold leaf has no tag; if the leaves are tags, pass --tags-as-leaves"
            )
    if tags_as_leaves:
        wanted = _as_tags(wanted) if have_words(entry.tree for entry in wanted if entry.tree) else wanted
        pairs = ((a.tree, b.tree) for a, b in zip(wanted, found, strict=False))
        found = _as_tags(found) if next((a.leaves() != b.leaves() for a, b in pairs if a and b), False) else found
    compared = []
    for number, (a, b) in enumerate(zip(wanted, found, strict=False), 1):
        assert a.tree is not None
        flat, other = Flat.of(a.tree, tags_as_leaves), Flat.of(b.tree, tags_as_leaves) if b.tree else None
        if other:
            _check_words(number, a, b, [*map(parameters.word, flat.words)], [*map(parameters.word, other.words)])
        gone = [tag in parameters.deleted for tag in flat.tags]
        flat, other = flat.without(gone, parameters), other and other.without(gone, parameters)
        places, scores = [0, *accumulate(not own for own in gone)], compare(flat, other, parameters)
        compared.append(Compared(a.tree, b.tree, flat.brackets, other.brackets if other else (), places, scores))
    for extra in (wanted[len(compared) :] or found[len(compared) :])[:1]:
        counts = f"{len(wanted)} gold trees and {len(found)} test trees"
        raise InputError(f"{extra.file}:{extra.line}: sentence {len(compared) + 1} has no partner: there are {counts}")
    return Evaluation(compared, parameters, tags_as_leaves)


def _entries(given: Iterable[Tree | Entry | None], name: str, dialect: Dialect) -> list[Entry]:
    """A tree with nothing but markup in it is no sentence."""
    entries = (
        each if isinstance(each, Entry) else Entry(each and as_tree(each), f"<{name}>", k)
        for k, each in enumerate(given, 1)
    )
    pairs = ((entry, entry.tree and clean(entry.tree, dialect=dialect, keep_functions=True)) for entry in entries)
    return [entry._replace(tree=tree) for entry, tree in pairs if tree or not entry.tree]


def _as_tags(entries: list[Entry]) -> list[Entry]:
    return [entry._replace(tree=entry.tree and without_words(entry.tree)) for entry in entries]


def _check_words(number: int, gold: Entry, test: Entry, wanted: list[str], found: list[str]) -> None:
    for place, (a, b) in enumerate(zip_longest(wanted, found), 1):
        if a != b:
            a, b = ("nothing" if word is None else repr(word) for word in (a, b))
            raise InputError(
                f"{test.file}:{test.line}: sentence {number} has {b} as word {place}, and {gold.file}:{gold.line} "
                f"has {a}; the files must have the same sentences in the same order"
            )
