"""Transforms that lose something: empty elements, function tags, case, and words."""

import re
from collections.abc import Callable, Iterable

from deductive.treebank.labels import plain_name, without_features, without_functions, without_indices
from deductive.treebank.reading import Dialect
from deductive.treebank.tree import Children, Tree

# Speaker turns and comments, and Switchboard's marks of disfluency such as `E_S`.
_MARKUP = frozenset({"CODE", "-DFL-"})
_TRACE = re.compile(r"\*(?:T|U|PRO|pro|OP|EXP|ICH|RNR|PPA|NOT|\?)\*")
_INDEXED_TRACE = re.compile(r"\*(?:[A-Z]+\*)?-\d+")
_PENN_PHRASE = re.compile(r"(?:WH)?(?:N|P|ADJ|ADV)P|VP|QP|UCP|NML|NX|S|SQ|SINV|SBARQ?|FRAG|PRN")
_TAG_INDEX = re.compile(r"(?<=[A-Z$])[-=]\d+$")
_BRACKET = re.compile(r"-[lr][rsc]b-", re.IGNORECASE)
_CLASSES = {tag: f"<{tag}>" for tag in ("NNP", "NNPS", "CD")}


def clean(
    tree: Tree, *, dialect: Dialect = "penn", keep_empty: bool = False, keep_functions: bool = False
) -> Tree | None:
    """Remove what is not parsed: markup, empty elements, phrases left empty, function tags and `##features##`.

    The indices that tie phrases to traces stay only if both `keep_empty` and `keep_functions` are set.

    Args:
        tree: a tree as it is in a treebank.
        dialect: how empty elements are written: "penn" or "corpussearch".
        keep_empty: keep the empty elements.
        keep_functions: keep function tags, as in `NP-SBJ`.

    Returns:
        The cleaned tree, or None if nothing is left.
    """
    is_corpussearch, keeps_indices = dialect == "corpussearch", keep_empty and keep_functions
    markup = _MARKUP | {"ID"} if is_corpussearch else _MARKUP
    if keep_functions:
        relabel: Callable[[str], str] = without_features if keeps_indices else without_indices
    else:
        relabel = without_functions

    def tag(node: Tree, word: str) -> Children:
        label = without_features(node.label) if "##" in node.label else node.label
        if is_corpussearch:
            # CorpusSearch has `(C 0)`, but a number is a word.
            is_empty = word[0] == "*" or (word == "0" and not label.startswith("NUM"))
        else:
            is_empty = word[0] == "*" and _is_untagged_trace(label, word)
        if label in markup or ((is_empty or label == "-NONE-") and not keep_empty):
            return ()
        if label[-1].isdigit() and not keeps_indices:
            label = _TAG_INDEX.sub("", label)
        return (node if label is node.label else Tree(label, node.children),)

    def phrase(node: Tree, children: Children) -> Children:
        if node.label in _MARKUP or (not children and (node.children or not keep_empty)):
            return ()
        return (Tree(relabel(node.label), children),)

    cleaned = tree.rebuilt(phrase, tag)
    return cleaned[0] if cleaned and isinstance(cleaned[0], Tree) else None


def _is_untagged_trace(label: str, word: str) -> bool:
    """Whether it is a trace whose `-NONE-` was left out, as in `(NP *PRO*)`, and no word such as `(RB *NOT*)`."""
    if _INDEXED_TRACE.fullmatch(word):
        return True
    return bool(_TRACE.fullmatch(word) and _PENN_PHRASE.fullmatch(without_functions(label)))


def fold(tree: Tree) -> Tree:
    """Return the tree with its words in lower case, and names and numbers as `<NNP>`, `<NNPS>` and `<CD>`."""
    return tree.with_leaves([folded_word(word, tag or "") for word, tag in tree.tagged()])


def folded_word(word: str, tag: str) -> str:
    """Return a word with this tag as `fold` spells it."""
    if word in _CLASSES.values() or _BRACKET.fullmatch(word):
        return word
    return _CLASSES.get(plain_name(tag)) or _BRACKET.sub(lambda bracket: bracket[0].upper(), word.lower())


def have_words(trees: Iterable[Tree]) -> bool:
    """Whether every leaf is an only child. If one has a sibling, the leaves must be tags and not words."""
    return all(tag is not None for tree in trees for _, tag in tree.tagged())


def tags_as_leaves(tree: Tree) -> Tree:
    """Return the tree without its words, so that its tags are the leaves."""
    (bare,) = tree.rebuilt(lambda node, children: (Tree(node.label, children),), lambda node, _: (node.label,))
    return bare if isinstance(bare, Tree) else Tree("ROOT", (bare,))
