"""Trains the bundled English model from three treebanks, whose conventions it first makes one.

python examples/train_english.py MASC_FOLDER CRAFT_TRAIN GUM_CC_BY deductive/grammar/english.model
"""

import sys
from collections.abc import Iterator

from attrs import evolve

from deductive import Tree, train
from deductive.text.spelling import OTHER_QUOTES, model_spelling
from deductive.treebank import clean, read_treebank

CREDIT = (
    "Trained on MASC (Nancy Ide, Collin Baker, Christiane Fellbaum, Rebecca Passonneau and colleagues, with syntax by "
    "the Penn Treebank project; CC BY 3.0 US), CRAFT (Karin Verspoor, Kevin Bretonnel Cohen, Arrick Lanfranchi, Colin "
    "Warner, Michael Bada, Martha Palmer, Lawrence Hunter and colleagues; CC BY 3.0) and GUM's academic, court, news "
    "and interview texts (Amir Zeldes and GUM's annotators; CC BY 4.0). Their trees were changed to agree."
)
# CRAFT is three times the size of the others together, and all of it is about biology.
CRAFT_STEP = 4
# One more would double the file, and the time that exact sums take.
CYCLES = 5
TAGS = {"-LSB-": "-LRB-", "-RSB-": "-RRB-"}


def plain_quotes(word: str) -> str:
    """The treebanks differ in whether a quotation mark shows its direction, so here none does."""
    spelled = model_spelling(word)
    return spelled if spelled == '"' else OTHER_QUOTES.get(spelled, spelled)


def reconciled(tree: Tree) -> Tree | None:
    """Flat noun phrases, IN for the preposition `to`, one ROOT, and nothing that marks up speech or a page."""

    def tag(node: Tree, word: str) -> tuple[Tree, ...]:
        if node.label == "SU":
            return ()
        return (Tree(TAGS.get(node.label, node.label), (plain_quotes(word),)),)

    def phrase(node: Tree, children: tuple[Tree, ...]) -> tuple[Tree, ...]:
        label = node.label
        if label == "EDITED" or not children:
            return ()
        if label in ("NML", "NX", "ROOT"):
            return children
        if label in ("CAPTION", "HEADING", "TITLE", "CIT"):
            return children if len(children) == 1 and not children[0].is_tag else (Tree("FRAG", children),)
        if label in ("PP", "WHPP"):
            children = tuple(Tree("IN", child.children) if child.label == "TO" else child for child in children)
        return (Tree(label, children),)

    tops = tree.rebuilt(phrase, tag)
    return Tree("ROOT", tops) if tops else None


def trees_of(path: str) -> Iterator[Tree]:
    for entry in read_treebank(path, on_fault=lambda fault: print(f"skipped: {fault}", file=sys.stderr)):
        if entry.tree and (cleaned := clean(entry.tree)) and (tree := reconciled(cleaned)):
            yield tree


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    masc, craft, gum = ([*trees_of(path)] for path in sys.argv[1:4])
    grammar = train([*masc, *craft[::CRAFT_STEP], *gum], cycles=CYCLES)
    evolve(grammar, trained=evolve(grammar.trained, credit=CREDIT), tokenizes=True).write(sys.argv[4])
