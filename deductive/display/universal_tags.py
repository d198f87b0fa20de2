"""The Universal Dependencies part of speech (UPOS) of each word in a tree with the Penn Treebank's labels."""

from collections.abc import Sequence

from deductive.text.spelling import model_spelling
from deductive.treebank.heads import PUNCTUATION
from deductive.treebank.labels import plain_name, without_functions
from deductive.treebank.tree import Tree

_PENN_TAGS = {
    "ADJ": "JJ JJR JJS AFX",
    "ADP": "IN RP",
    "ADV": "RB RBR RBS WRB",
    "AUX": "MD AUX AUXG",
    "CCONJ": "CC",
    "DET": "DT PDT WDT",
    "INTJ": "UH",
    "NOUN": "NN NNS",
    "NUM": "CD",
    "PART": "POS TO",
    "PRON": "PRP PRP$ WP WP$ EX",
    "PROPN": "NNP NNPS",
    "PUNCT": " ".join([*PUNCTUATION, "-LSB-", "-RSB-", "-LCB-", "-RCB-"]),
    "SYM": "SYM $ #",
    "VERB": "VB VBD VBG VBN VBP VBZ",
}
_BY_TAG = {tag: universal for universal, tags in _PENN_TAGS.items() for tag in tags.split()}
_BE = frozenset({"be", "am", "is", "are", "was", "were", "been", "being", "'m", "'s", "'re", "ai"})
_HAVE = frozenset({"have", "has", "had", "having", "'ve", "'d"})
_DO_AND_GET = frozenset({"do", "does", "did", "get", "gets", "got", "gotten", "getting"})


def universal_tags(tree: Tree) -> list[str]:
    """List each word's universal tag. It is `X` for a word that has no tag, or one that is not Penn's."""
    tags = []
    # Each node with its parent's label, the labels of its parent's children, its place among those, and whether its
    # clause has the subject "there".
    pending: list[tuple[Tree | str, str, Sequence[str], int, bool]] = [(tree, "", [_label(tree)], 0, False)]
    while pending:
        node, parent, siblings, place, is_existential = pending.pop()
        if isinstance(node, str):
            tags.append("X")
        elif node.is_tag:
            word = model_spelling(node.leaves()[0]).lower()
            tags.append(_in_context(word, parent, siblings, place, is_existential))
        else:
            label, labels = siblings[place], [_label(child) for child in node.children]
            is_existential = (is_existential and label == "VP") or any(map(_is_there, node.children))
            pending += reversed([(child, label, labels, k, is_existential) for k, child in enumerate(node.children)])
    return tags


def _label(node: Tree | str) -> str:
    """A node's label without annotations or function tags. A word has the empty label."""
    if isinstance(node, str):
        return ""
    return plain_name(node.label) if node.is_tag else without_functions(plain_name(node.label))


def _is_there(node: Tree | str) -> bool:
    """Whether the node is the subject of an existential clause, as in "there is"."""
    return isinstance(node, Tree) and len(node.children) == 1 and _label(node.children[0]) == "EX"


def _in_context(word: str, parent: str, siblings: Sequence[str], place: int, is_existential: bool) -> str:
    """Choose the universal tag of a word whose Penn tag is `siblings[place]`.

    Penn's tags do not tell auxiliaries from verbs, or conjunctions from prepositions, but the phrases around them do.
    """
    tag, later = siblings[place], siblings[place + 1 :]
    universal = _BY_TAG.get(tag, "X")
    if universal == "VERB":
        has_main_verb = "VP" in later and later[0] not in ("CC", "CONJP")
        if word in _BE:
            return "VERB" if is_existential and not has_main_verb else "AUX"
        return "AUX" if has_main_verb and (word in _HAVE or word in _DO_AND_GET) else "VERB"
    if tag == "IN" and (parent == "SBAR" or "S" in later):
        return "SCONJ"
    if tag == "TO" and parent in ("PP", "WHPP", "QP"):
        return "ADP"
    if tag == "RB" and word in ("not", "n't"):
        return "PART"
    if tag in ("DT", "WDT") and len(siblings) == 1:
        return "PRON"
    return "SYM" if word == "%" else universal
