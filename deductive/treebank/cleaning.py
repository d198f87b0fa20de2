"""Transforms that lose something: empty elements, function tags, case, and words."""

import re
from collections.abc import Iterable

from deductive.treebank.labels import plain_name, without_functions
from deductive.treebank.reading import Dialect
from deductive.treebank.tree import Children, Tree

_TRACE = re.compile(r"\*[A-Z]+\*(-\d+)?")
_INDEX = re.compile(r"(?<=[A-Z$])[-=]\d+$")
_BRACKET = re.compile(r"-[lr][rsc]b-", re.IGNORECASE)
_CLASSES = {tag: f"<{tag}>" for tag in ("NNP", "NNPS", "CD")}


def clean(
    tree: Tree, *, dialect: Dialect = "penn", keep_empty: bool = False, keep_functions: bool = False
) -> Tree | None:
    """Without empty elements, `CODE` nodes, phrases that are left empty, and function tags; None if that is all."""
    is_bare = dialect == "corpussearch"

    def tag(node: Tree, word: str) -> Children:
        label = node.label
        if label == "CODE" or (is_bare and label == "ID"):
            return ()
        # CorpusSearch has `(C 0)`, but a number is a word.
        if is_bare:
            is_empty = word[0] == "*" or (word == "0" and not label.startswith("NUM"))
        else:
            is_empty = word[0] == "*" and bool(_TRACE.fullmatch(word))
        if (is_empty or label == "-NONE-") and not keep_empty:
            return ()
        return (Tree(_INDEX.sub("", label), node.children),) if label[-1].isdigit() and not keep_functions else (node,)

    def phrase(node: Tree, children: Children) -> Children:
        if not children and (node.children or not keep_empty):
            return ()
        return (Tree(node.label if keep_functions else without_functions(node.label), children),)

    cleaned = tree.rebuilt(phrase, tag)
    return cleaned[0] if cleaned and isinstance(cleaned[0], Tree) else None


def fold(tree: Tree) -> Tree:
    """Words in lower case, and names and numbers as `<NNP>`, `<NNPS>` and `<CD>`."""
    return tree.with_leaves([folded_word(word, tag or "") for word, tag in tree.tagged()])


def folded_word(word: str, tag: str) -> str:
    if word in _CLASSES.values() or _BRACKET.fullmatch(word):
        return word
    return _CLASSES.get(plain_name(tag)) or _BRACKET.sub(lambda bracket: bracket[0].upper(), word.lower())


def have_words(trees: Iterable[Tree]) -> bool:
    """False if the leaves must be tags, as one of them has a sibling."""
    return all(tag is not None for tree in trees for _, tag in tree.tagged())


def tags_as_leaves(tree: Tree) -> Tree:
    """Without its words."""
    (bare,) = tree.rebuilt(lambda node, children: (Tree(node.label, children),), lambda node, _: (node.label,))
    return bare if isinstance(bare, Tree) else Tree("ROOT", (bare,))
