"""A tree's dependencies in CoNLL-U."""

from collections.abc import Sequence

from deductive.display.universal_tags import universal_tags
from deductive.text.spelling import without_escapes
from deductive.treebank.heads import HeadRules, dependencies
from deductive.treebank.labels import plain_name
from deductive.treebank.tree import Tree


def conllu(tree: Tree, number: int | str, rules: HeadRules | None = None, spaces: Sequence[str] | None = None) -> str:
    """One sentence's lines, and the blank line after them.

    Head rules name no relations, so those are only `root`, `punct` and `dep`. `spaces` has the white space after each
    word but the last, by default one space.
    """
    tagged = [(without_escapes(word), tag and plain_name(tag)) for word, tag in tree.tagged()]
    after = [*([" "] * (len(tagged) - 1) if spaces is None else spaces), None]
    text = "".join(word + (space or "") for (word, _), space in zip(tagged, after, strict=True))
    lines = [f"# sent_id = {number}", f"# text = {text}"]
    rows = zip(tagged, universal_tags(tree), dependencies(tree, rules), after, strict=True)
    for place, ((word, tag), universal, head, space) in enumerate(rows, 1):
        relation = "root" if not head else "punct" if universal == "PUNCT" else "dep"
        miscellany = "SpaceAfter=No" if space == "" else "_"
        lines.append(f"{place}\t{word}\t_\t{universal}\t{tag or '_'}\t_\t{head}\t{relation}\t_\t{miscellany}")
    return "\n".join([*lines, ""])
