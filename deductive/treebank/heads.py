"""Head rules, and the dependencies that follow from them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache

from attrs import frozen

from deductive._util.files import display_name, read_lines
from deductive.errors import InputError
from deductive.treebank.labels import BARE, plain_name, without_functions
from deductive.treebank.tree import Tree

DIRECTIONS = ("left", "right", "leftmost", "rightmost")
PUNCTUATION = frozenset({",", ":", ".", "``", "''", "-LRB-", "-RRB-", "HYPH", "NFP"})
# From Collins's thesis (1999), appendix A. NML and NX go as NP does.
_COLLINS = """
ADJP left NNS QP NN $ ADVP JJ VBN VBG ADJP JJR NP JJS DT FW RBR RBS SBAR RB
ADVP right RB RBR RBS FW ADVP TO CD JJR JJ IN NP JJS NN
CONJP right CC RB IN
FRAG right
INTJ left
LST right LS :
NAC left NN NNS NNP NNPS NP NAC EX $ CD QP PRP VBG JJ JJS JJR ADJP FW
PP right IN TO VBG VBN RP FW
PRN left
PRT right RP
QP left $ IN NNS NN JJ RB DT CD NCD QP JJR JJS
RRC right VP NP ADVP ADJP PP
S left TO IN VP S SBAR ADJP UCP NP
SBAR left WHNP WHPP WHADVP WHADJP IN DT S SQ SINV SBAR FRAG
SBARQ left SQ S SINV SBARQ FRAG
SINV left VBZ VBD VBP VB MD VP S SINV ADJP NP
SQ left VBZ VBD VBP VB MD VP SQ
UCP right
VP left TO VBD VBN MD VBZ VB VBG VBP VP ADJP NN NNS NP
WHADJP left CC WRB JJ ADJP
WHADVP right CC WRB
WHNP left WDT WP WP$ WHADJP WHPP WHNP
WHPP right IN TO FW
""" + "".join(
    f"{label} rightmost NN NNP NNPS NNS NX POS JJR\n{label} left NP\n{label} rightmost $ ADJP PRN\n"
    f"{label} right CD\n{label} rightmost JJ JJS RB QP\n"
    for label in ("NP", "NML", "NX")
)


@frozen
class HeadRules:
    """Rules that pick the head child of a phrase. Get them with `collins` or `read`.

    Attributes:
        searches: for each label, or `*` for any other, the searches to try in turn: a direction and the labels to look
            for. `left` and `right` try one label after another, each from that side; `leftmost` and `rightmost` take
            the first child from that side that has any of them.
        prefers_first_conjunct: whether a head that follows `CC` gives way to the conjunct before it.
    """

    searches: Mapping[str, Sequence[tuple[str, Sequence[str]]]]
    prefers_first_conjunct: bool = True

    @staticmethod
    @cache
    def collins() -> HeadRules:
        """Return the rules of Collins's thesis (1999), for the Penn Treebank."""
        return HeadRules._from_lines(_COLLINS.splitlines(), "Collins's rules")

    @staticmethod
    def read(path: str | os.PathLike[str], encoding: str = "utf-8") -> HeadRules:
        """Read rules from a file with a search on each line, such as `VP left VBD VB VP`.

        Raises:
            InputError: if a line is malformed, or there is no rule.
        """
        return HeadRules._from_lines(read_lines(path, encoding), display_name(path))

    @staticmethod
    def _from_lines(lines: Iterable[str], name: str) -> HeadRules:
        searches: dict[str, list[tuple[str, Sequence[str]]]] = {}
        for number, fields in enumerate(map(str.split, lines), 1):
            if fields and not fields[0].startswith("#"):
                if len(fields) < 2 or fields[1] not in DIRECTIONS:
                    raise InputError(
                        f"{name}:{number}: a head rule is a label, one of {', '.join(DIRECTIONS)}, and the labels to "
                        "look for, as in `VP left VBD VB VP`"
                    )
                searches.setdefault(fields[0], []).append((fields[1], fields[2:]))
        if not searches:
            raise InputError(f"{name}: there are no head rules here; write lines such as `VP left VBD VB VP`")
        return HeadRules(searches)

    def head(self, node: Tree) -> int:
        """Return the index of a node's head child."""
        return self.head_of(node.label, [child if isinstance(child, str) else child.label for child in node.children])

    def head_of(self, label: str, children: Sequence[str]) -> int:
        """Return the index of the head among children with these labels, under a parent with this `label`.

        If no search finds one, it is the first child in the last search's direction that is no punctuation.
        """
        labels, rules = [*map(_bare, children)], self.searches
        places: Sequence[int] = range(len(labels))
        for direction, wanted in rules.get(label) or rules.get(_bare(label)) or rules.get("*", ()):
            places = range(len(labels))[:: 1 if direction.startswith("left") else -1]
            for choices in [wanted] if direction.endswith("most") else ([name] for name in wanted if name in labels):
                if (found := next((place for place in places if labels[place] in choices), None)) is not None:
                    is_conjunct = found > 1 and labels[found - 1] == "CC" and labels[found - 2] not in PUNCTUATION
                    return found - 2 if is_conjunct and self.prefers_first_conjunct else found
        return next((place for place in places if labels[place] not in PUNCTUATION), places[0])


@lru_cache(maxsize=1 << 16)
def _bare(label: str) -> str:
    return without_functions(plain_name(label).removeprefix(BARE) or label)


def dependencies(tree: Tree, rules: HeadRules | None = None) -> list[int]:
    """Convert a tree to unlabeled dependencies.

    Args:
        tree: a constituency tree.
        rules: the head rules, by default Collins's.

    Returns:
        For each word, the position of its head, counted from 1; or 0 for the root.
    """
    rules, heads = rules or HeadRules.collins(), [0] * len(tree.leaves())
    # From the last word back, each finished node's head word; None if it has no word.
    built: list[int | None] = []
    position = len(heads)
    for node in reversed(list(tree.walk())):
        if isinstance(node, str):
            built.append(position)
            position -= 1
            continue
        pairs = [(child, word) for child in node.children if (word := built.pop()) is not None]
        head = pairs[rules.head(Tree(node.label, tuple(child for child, _ in pairs)))][1] if pairs else None
        for _, word in pairs:
            if head and word != head:
                heads[word - 1] = head
        built.append(head)
    return heads
