"""Constituency trees: reading, transforming and scoring them."""

from typing import TYPE_CHECKING

from deductive._util.lazy import on_first_use
from deductive.treebank.tree import Tree

if TYPE_CHECKING:
    from deductive.treebank.brackets import tree_from_text
    from deductive.treebank.cleaning import clean, fold, tags_as_leaves
    from deductive.treebank.evaluation import evaluate
    from deductive.treebank.heads import HeadRules, dependencies
    from deductive.treebank.parameters import Parameters
    from deductive.treebank.reading import read_treebank, read_trees
    from deductive.treebank.refining import annotate, binarize, debinarize, split_labels

__all__ = [
    "HeadRules",
    "Parameters",
    "Tree",
    "annotate",
    "binarize",
    "clean",
    "debinarize",
    "dependencies",
    "evaluate",
    "fold",
    "read_treebank",
    "read_trees",
    "split_labels",
    "tags_as_leaves",
    "tree_from_text",
]

__getattr__ = on_first_use(
    __name__,
    {
        "brackets": "tree_from_text",
        "cleaning": "clean fold tags_as_leaves",
        "evaluation": "evaluate",
        "heads": "HeadRules dependencies",
        "parameters": "Parameters",
        "reading": "read_treebank read_trees",
        "refining": "annotate binarize debinarize split_labels",
    },
)
