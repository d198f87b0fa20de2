"""A tree's dependencies in CoNLL-U."""

from deductive.treebank.heads import PUNCTUATION, HeadRules, dependencies
from deductive.treebank.labels import plain_name
from deductive.treebank.tree import Tree

_PENN = {
    "ADJ": "JJ JJR JJS AFX",
    "ADP": "IN RP",
    "ADV": "RB RBR RBS WRB",
    "AUX": "MD",
    "CCONJ": "CC",
    "DET": "DT PDT WDT",
    "INTJ": "UH",
    "NOUN": "NN NNS",
    "NUM": "CD",
    "PART": "POS TO",
    "PRON": "PRP PRP$ WP WP$ EX",
    "PROPN": "NNP NNPS",
    "PUNCT": " ".join(PUNCTUATION),
    "SYM": "SYM $ #",
    "VERB": "VB VBD VBG VBN VBP VBZ",
}
_UNIVERSAL = {tag: universal for universal, tags in _PENN.items() for tag in tags.split()}


def conllu(tree: Tree, number: int | str, rules: HeadRules | None = None) -> str:
    """With its blank line. Head rules name no relations: they are `root`, `punct` and `dep`."""
    tagged = [
        (word.replace("-LRB-", "(").replace("-RRB-", ")"), tag and plain_name(tag)) for word, tag in tree.tagged()
    ]
    lines = [f"# sent_id = {number}", f"# text = {' '.join(word for word, _ in tagged)}"]
    for place, ((word, tag), head) in enumerate(zip(tagged, dependencies(tree, rules), strict=True), 1):
        universal = _UNIVERSAL.get(tag or "", "X")
        relation = "root" if not head else "punct" if universal == "PUNCT" else "dep"
        lines.append(f"{place}\t{word}\t_\t{universal}\t{tag or '_'}\t_\t{head}\t{relation}\t_\t_")
    return "\n".join([*lines, ""])
