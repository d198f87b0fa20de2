"""The ways in which treebanks write a word and its tag, and how to tell which one a file uses."""

import re
from typing import Literal

from deductive.treebank.labels import is_punctuation, without_functions
from deductive.treebank.tree import Children, Tree

Leaves = Literal["auto", "plain", "lemma", "bracketed"]
_EMPTY_ELEMENT = re.compile(r"\*(?:[^*]+\*)?(?:-\d+)?")
# Real files have a few irregular leaves, so a notation needs only this many regular ones for each of those.
_REGULAR_PER_IRREGULAR = 4
# How many different examples it takes before a file is converted unasked.
_ENOUGH_INFLECTED_WORDS = 5
_ENOUGH_BRACKETED_WORDS = 10
# What stands directly under one of these is weak evidence, since the label is unlikely to be a tag.
_PHRASE_LABELS = frozenset({"S", "SBAR", "NP", "VP", "PP", "AP", "DP", "ADJP", "ADVP"})


class LeafCensus:
    """Counts the innermost brackets of a file's first trees, to tell how it writes its words.

    The shapes alone cannot decide. `(NN cats cat)` has the shape of the phrase `(NP the cat)`, and `(NN (cats))` that
    of a phrase over an empty constituent, `(NP (Det))`.
    """

    def __init__(self) -> None:
        self._words = 0  # the brackets that hold words, and the words that stand beside a bracket
        self._tags = 0  # those of them that cannot be a bracketed word of several parts, as in `(NN (ice cream))`
        self._pairs: list[tuple[str, str, str]] = []  # the label and the words of those that hold two
        self._lone: list[tuple[str, str]] = []  # each bracket with only a label and no sibling, after its parent

    def add(self, tree: Tree) -> None:
        for parent in Tree("", (tree,)).nodes():
            if _is_innermost(parent):
                continue
            for child in parent.children:
                if isinstance(child, str):
                    self._words += 1
                    self._tags += 1
                elif _is_innermost(child):
                    self._add_innermost(child, parent)

    def _add_innermost(self, node: Tree, parent: Tree) -> None:
        words, is_only_child = node.leaves(), len(parent.children) == 1 and bool(parent.label)
        if not words:
            if is_only_child:
                self._lone.append((parent.label, node.label))
        elif len(words) > 1 or not _EMPTY_ELEMENT.fullmatch(words[0]):
            self._words += 1
            if not is_only_child or node.label.isupper():
                self._tags += 1
            if len(words) == 2:
                self._pairs.append((node.label, words[0], words[1]))

    @property
    def may_have_lemmas(self) -> bool:
        return 2 * len(self._pairs) >= self._words

    @property
    def may_have_bracketed_words(self) -> bool:
        return len(self._lone) >= self._tags

    def readings(self) -> list[Leaves]:
        """The notations that the trees may be in: one, or two if they are ambiguous."""
        if self._lone and len(self._lone) >= self._words:
            return self._readings_of_lone_labels()
        if self._pairs and self.may_have_lemmas:
            return self._readings_of_pairs()
        return ["plain"]

    def _readings_of_lone_labels(self) -> list[Leaves]:
        """Where labels begin with a capital, one that does not is likely to be a word."""
        count = len(self._lone)
        lowercase = {(parent, label) for parent, label in self._lone if not label[0].isupper()}
        under_tags = {label for parent, label in self._lone if _may_be_tag(parent) and not label.isupper()}
        words = {label for parent, label in lowercase if parent[0].isupper() and _may_be_tag(parent)}
        if len(words) >= _ENOUGH_BRACKETED_WORDS and count >= _REGULAR_PER_IRREGULAR * self._tags:
            return ["bracketed"]
        if words and (count > self._words or len(under_tags) > 1):
            return ["bracketed", "plain"]
        possible_words = under_tags | {label for _, label in lowercase}
        if len(possible_words) > 1 and count >= _REGULAR_PER_IRREGULAR * self._words:
            return ["bracketed", "plain"]
        return ["plain"]

    def _readings_of_pairs(self) -> list[Leaves]:
        """Most words begin as their lemmas do, while two words of a phrase seldom begin alike.

        Only inflected words are strong evidence: a phrase may well repeat a word, as in `(INTJ bye bye)`.
        """
        pairs = {(word, lemma) for _, word, lemma in self._pairs}
        # `NN NNS` are tags in place of words, and `a a` are a toy grammar's terminals.
        alike = sum(
            word.casefold()[0] == lemma.casefold()[0]
            for word, lemma in pairs
            if not lemma.isupper() and not (len(word) == 1 and word.isalpha())
        )
        under_tags = {(word, lemma) for label, word, lemma in self._pairs if _may_be_tag(label)}
        inflected = {word.casefold() for word, lemma in under_tags if _is_inflection(word, lemma)}
        is_regular = len(self._pairs) >= _REGULAR_PER_IRREGULAR * (self._words - len(self._pairs))
        are_most_alike = alike > 2 and 2 * alike > len(pairs)
        if is_regular and are_most_alike and len(inflected) >= _ENOUGH_INFLECTED_WORDS:
            return ["lemma"]
        hints = {pair for pair in pairs if _hints_at_lemma(*pair)}
        if are_most_alike or ((len(hints) > 1 or hints & under_tags) and 3 * alike >= len(pairs)):
            return ["lemma", "plain"]
        return ["plain"]


def _may_be_tag(label: str) -> bool:
    return without_functions(label) not in _PHRASE_LABELS


def _is_inflection(word: str, lemma: str) -> bool:
    """Whether they share a stem and differ in a short ending."""
    if len(lemma) < 3 or lemma.isupper():
        return False
    word, lemma = word.casefold(), lemma.casefold()
    return word != lemma and word.startswith(lemma[: max(3, len(lemma) - 2)])


def _hints_at_lemma(word: str, lemma: str) -> bool:
    """Whether they are like `cats cat`, `The the` or `. .`."""
    if word == lemma:
        return word in (".", ",", "?", "!", "。")
    return word.lower() == lemma or _is_inflection(word, lemma)


def _is_innermost(node: Tree) -> bool:
    return all(isinstance(child, str) for child in node.children)


def _the_tree(children: Children) -> Tree:
    (tree,) = children
    assert isinstance(tree, Tree)
    return tree


def without_lemmas(tree: Tree) -> Tree:
    """`(NN cats cat)` becomes `(NN cats)`. A leaf such as `(sn *0*)`, which has no lemma, is an empty element."""

    def phrase(node: Tree, children: Children) -> Children:
        return (Tree(node.label, children[:1] if len(children) == 2 and _is_innermost(node) else children),)

    def tag(node: Tree, word: str) -> Children:
        is_empty = node.label != "-NONE-" and _EMPTY_ELEMENT.fullmatch(word)
        return (Tree(node.label, (Tree("-NONE-", (word,)),)) if is_empty else node,)

    return _the_tree(tree.rebuilt(phrase, tag))


def without_word_brackets(tree: Tree) -> Tree:
    """`(NN (cats))` becomes `(NN cats)`. A no-break space joins the parts of one word, and `(*)` goes under `-NONE-`.

    A tree that is plainly not in this notation stays as it is, since a parser's trees may be read with the gold ones.
    """

    def leaf(node: Tree, parent: Tree) -> Tree | str:
        word, is_only_child = "\u00a0".join([node.label, *node.leaves()]), len(parent.children) == 1
        if (_EMPTY_ELEMENT.fullmatch(word) and parent.label != "SYM") or (word == "0" and not is_only_child):
            return Tree("-NONE-", (word,))
        if is_only_child:
            return word
        return node if node.children else Tree(word, (word,))

    def phrase(node: Tree, children: Children) -> Children:
        rebuilt = (
            leaf(old, node) if isinstance(old, Tree) and _is_innermost(old) else new
            for old, new in zip(node.children, children, strict=True)
        )
        return (Tree(node.label, tuple(rebuilt)),)

    innermost = [node for node in tree.nodes() if _is_innermost(node)]
    if all(node.children for node in innermost) and any(node.label.isupper() for node in innermost):
        return tree
    return _the_tree(tree.rebuilt(phrase))


def with_punctuation_tagged(tree: Tree) -> Tree:
    """`(.)` becomes `(. .)`. Any other bracket that holds only a label is an empty constituent."""

    def phrase(node: Tree, children: Children) -> Children:
        return (Tree(node.label, (node.label,) if not children and is_punctuation(node.label) else children),)

    return _the_tree(tree.rebuilt(phrase))


def without_quotes(tree: Tree) -> Tree:
    """Takes off the double quotes if every word has them, as in the output of some parsers."""
    first: Tree | str = tree
    while isinstance(first, Tree) and first.children:
        first = first.children[0]
    if isinstance(first, str) and _is_quoted(first) and all(map(_is_quoted, tree.leaves())):
        return tree.with_leaves([re.sub(r'\\(["\\])', r"\1", leaf[1:-1]) for leaf in tree.leaves()])
    return tree


def _is_quoted(word: str) -> bool:
    return len(word) > 2 and word[0] == '"' == word[-1]
