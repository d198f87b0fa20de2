"""A tree's dependencies in CoNLL-U."""

from collections.abc import Sequence

from deductive.display.universal_tags import universal_tags
from deductive.text.spelling import without_escapes
from deductive.treebank.heads import HeadRules, dependencies
from deductive.treebank.labels import plain_name
from deductive.treebank.tree import Tree


def conllu(tree: Tree, number: int | str, rules: HeadRules | None = None, spaces: Sequence[str] | None = None) -> str:
    """Write the dependencies that head rules give for a tree, as one sentence of CoNLL-U.

    Head rules name no relations, so the only ones are `root`, `punct` and `dep`.

    Args:
        tree: The sentence's tree.
        number: Its `sent_id`.
        rules: The head rules. The default is Collins's.
        spaces: The white space after each word but the last. The default is one space.

    Returns:
        The sentence's lines, each with its line end. Printing this adds the blank line that ends a sentence.
    """
    tagged = [(without_escapes(word), tag and plain_name(tag)) for word, tag in tree.tagged()]
    after = [*([" "] * (len(tagged) - 1) if spaces is None else spaces), None]
    text = "".join(word + (space or "") for (word, _), space in zip(tagged, after, strict=True))
    lines = [f"# sent_id = {number}", f"# text = {text}"]
    rows = zip(tagged, universal_tags(tree), dependencies(tree, rules), after, strict=True)
    for place, ((word, tag), universal, head, space) in enumerate(rows, 1):
        if head == 0:
            relation = "root"
        elif universal == "PUNCT":
            relation = "punct"
        else:
            relation = "dep"
        miscellany = "SpaceAfter=No" if space == "" else "_"
        lines.append(f"{place}\t{word}\t_\t{universal}\t{tag or '_'}\t_\t{head}\t{relation}\t_\t{miscellany}")
    return "\n".join([*lines, ""])
