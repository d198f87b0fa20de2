"""Scores a parser's trees against gold ones. No sentence is ever left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from attrs import evolve, frozen

from deductive.errors import InputError
from deductive.treebank.cleaning import clean, have_words
from deductive.treebank.cleaning import tags_as_leaves as without_words
from deductive.treebank.entries import Entry
from deductive.treebank.parameters import Parameters
from deductive.treebank.reading import Dialect
from deductive.treebank.scoring import Bracket, Flat, Scores, compare, matches, scored_label, total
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
    """What `evaluate` returns: the scores of each sentence, which can be summed in several ways.

    Attributes:
        sentences: the comparison of each pair of trees, in order.
        parameters: the EVALB settings that were used.
        leaves_are_tags, keeps_functions: the `tags_as_leaves` and `keep_functions` that were used.
    """

    sentences: Sequence[Compared]
    parameters: Parameters
    leaves_are_tags: bool
    keeps_functions: bool = False

    @property
    def scores(self) -> Scores:
        """The scores over all the sentences."""
        return total(sentence.scores for sentence in self.sentences)

    def by_length(self) -> dict[tuple[int, int], Scores]:
        """Return the scores for each band of lengths, keyed by its least and most words, punctuation included."""
        bands: dict[tuple[int, int], Scores] = {}
        for sentence in sorted(self.sentences, key=lambda sentence: sentence.length):
            least = (sentence.length - 1) // LENGTH_BAND * LENGTH_BAND + 1
            band = least, least + LENGTH_BAND - 1
            bands[band] = bands.get(band, Scores()) + sentence.scores
        return bands

    def by_label(self) -> dict[str, Scores]:
        """The counts of labeled brackets for each label, the commonest first.

        Two labels that equal each other and no third share a row. Any other matched bracket counts for the gold label.
        """
        pairs, labeled = self.parameters.equal_labels, evolve(self.parameters, labeled=True)
        uses = Counter(label for pair in pairs for label in pair)
        row = {second: first for first, second in pairs if uses[first] == uses[second] == 1}
        gold, test, matched = Counter[str](), Counter[str](), Counter[str]()
        for sentence in self.sentences:
            gold_labels = [row.get(label, label) for label, _, _ in sentence.gold_brackets]
            test_labels = [row.get(label, label) for label, _, _ in sentence.test_brackets]
            for gold_index, test_index in matches(sentence.gold_brackets, sentence.test_brackets, labeled).items():
                test_labels[test_index] = gold_labels[gold_index]
                matched[gold_labels[gold_index]] += 1
            gold.update(gold_labels)
            test.update(test_labels)
        names = sorted(gold.keys() | test.keys(), key=lambda label: (-gold[label], label))
        return {label: Scores(gold=gold[label], test=test[label], matched=matched[label]) for label in names}

    def errors(self, sentence: Compared, tree: Tree) -> list[bool]:
        """For each node of a sentence's gold or test tree, in the order of `walk`: whether its bracket is unmatched."""
        pairs = matches(sentence.gold_brackets, sentence.test_brackets, self.parameters)
        if tree is sentence.gold:
            brackets, matched = sentence.gold_brackets, set(pairs)
        else:
            brackets, matched = sentence.test_brackets, set(pairs.values())
        unmatched = Counter(bracket for index, bracket in enumerate(brackets) if index not in matched)
        is_wrong = []
        for node, (start, end) in zip(tree.nodes(), tree.spans(), strict=True):
            bracket = scored_label(node.label, self.keeps_functions), sentence.places[start], sentence.places[end]
            is_wrong.append((self.leaves_are_tags or not node.is_tag) and unmatched[bracket] > 0)
            unmatched[bracket] -= is_wrong[-1]
        return is_wrong


def evaluate(
    gold: Iterable[Tree | Entry],
    test: Iterable[Tree | Entry | None],
    *,
    parameters: Parameters | None = None,
    dialect: Dialect = "penn",
    tags_as_leaves: bool = False,
    keep_functions: bool = False,
) -> Evaluation:
    """Score test trees against gold ones, in order. The gold tags decide what is punctuation.

    Args:
        gold: the right trees.
        test: the parser's trees. None is a failed parse, which counts against recall. So are trees without words and
            the entries for blank lines, if there would be too few sentences without them.
        parameters: EVALB's settings.
        dialect: how empty elements are written.
        tags_as_leaves: whether to drop the words, if the trees have them, and score every node.
        keep_functions: whether a bracket must have the right function tags too. Indices never count.

    Returns:
        The comparison of each sentence. Its `scores.f1` is the labeled F1 over them all, as a percentage.

    Raises:
        InputError: at the first sentence whose words differ, or that has no partner.
    """
    parameters = parameters or Parameters()
    gold_entries = _gold_sentences(gold, dialect, tags_as_leaves)
    test_entries = _test_sentences(test, dialect, len(gold_entries))
    if tags_as_leaves:
        if have_words(entry.tree for entry in gold_entries if entry.tree):
            gold_entries = _as_tags(gold_entries)
        # The test trees have words too if the first one's leaves are not the gold tags.
        pairs = ((a.tree, b.tree) for a, b in zip(gold_entries, test_entries, strict=False))
        if next((a.leaves() != b.leaves() for a, b in pairs if a and b), False):
            test_entries = _as_tags(test_entries)
    compared = []
    for number, (a, b) in enumerate(zip(gold_entries, test_entries, strict=False), 1):
        assert a.tree is not None
        flat = Flat.of(a.tree, tags_as_leaves, keep_functions)
        other = Flat.of(b.tree, tags_as_leaves, keep_functions) if b.tree else None
        if other and flat.words != other.words:
            _check_words(number, a, b, zip_longest(flat.words, other.words), parameters)
        gone = [tag in parameters.deleted for tag in flat.tags]
        flat, other = flat.without(gone, parameters), other and other.without(gone, parameters)
        places, scores = [0, *accumulate(not is_gone for is_gone in gone)], compare(flat, other, parameters)
        compared.append(Compared(a.tree, b.tree, flat.brackets, other.brackets if other else (), places, scores))
    if unpaired := gold_entries[len(compared) :] or test_entries[len(compared) :]:
        raise InputError(
            f"{unpaired[0].file}:{unpaired[0].line}: sentence {len(compared) + 1} has no partner: "
            f"there are {len(gold_entries)} gold trees and {len(test_entries)} test trees"
        )
    return Evaluation(compared, parameters, tags_as_leaves, keep_functions)


def _with_cleaned(
    given: Iterable[Tree | Entry | None], name: str, dialect: Dialect
) -> Iterator[tuple[Entry, Tree | None]]:
    """Yield each item as an `Entry`, together with its cleaned tree."""
    for number, item in enumerate(given, 1):
        entry = item if isinstance(item, Entry) else Entry(item and as_tree(item), f"<{name}>", number)
        yield entry, entry.tree and clean(entry.tree, dialect=dialect, keep_functions=True)


def _gold_sentences(gold: Iterable[Tree | Entry], dialect: Dialect, tags_as_leaves: bool) -> list[Entry]:
    """The cleaned gold trees. A tree with nothing but markup in it is no sentence."""
    sentences = []
    for entry, tree in _with_cleaned(gold, "gold", dialect):
        if entry.tree is None and not entry.is_blank:
            raise InputError(f"{entry.file}:{entry.line}: a gold tree cannot be a failed parse; are the files swapped?")
        if tree is None:
            continue
        if not tags_as_leaves and not have_words([tree]):
            raise InputError(
                f"{entry.file}:{entry.line}: a gold leaf has no tag; if the leaves are tags, pass --tags-as-leaves"
            )
        sentences.append(entry._replace(tree=tree))
    if not sentences:
        raise InputError("there are no gold trees to score against")
    return sentences


def _test_sentences(test: Iterable[Tree | Entry | None], dialect: Dialect, gold_count: int) -> list[Entry]:
    """The cleaned test trees and failed parses.

    Some parsers write a failure as a tree without words or as a blank line, but either may also be no sentence at all.
    They are failures if that gives as many sentences as there are gold trees.
    """
    certain, with_wordless, with_blank = list[Entry](), list[Entry](), list[Entry]()
    for entry, tree in _with_cleaned(test, "test", dialect):
        if entry.is_blank:
            readings = [with_blank]
        elif tree or not entry.tree:
            readings = [certain, with_wordless, with_blank]
        else:
            readings = [] if entry.tree.leaves() else [with_wordless, with_blank]
        for reading in readings:
            reading.append(entry._replace(tree=tree))
    while len(with_blank) > gold_count and with_blank[-1].is_blank:
        with_blank.pop()
    return next(
        (entries for entries in (certain, with_wordless, with_blank) if len(entries) == gold_count), with_wordless
    )


def _as_tags(entries: list[Entry]) -> list[Entry]:
    return [entry._replace(tree=entry.tree and without_words(entry.tree)) for entry in entries]


def _check_words(
    number: int, gold: Entry, test: Entry, words: Iterable[tuple[str | None, str | None]], parameters: Parameters
) -> None:
    """Raise `InputError` at the first pair of gold and test words that do not count as the same."""
    for place, (a, b) in enumerate(words, 1):
        if a is None or b is None or not parameters.same_word(a, b):
            a, b = ("nothing" if word is None else repr(word) for word in (a, b))
            raise InputError(
                f"{test.file}:{test.line}: sentence {number} has {b} as word {place}, and {gold.file}:{gold.line} "
                f"has {a}; the files must have the same sentences in the same order"
            )
