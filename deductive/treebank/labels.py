"""The parts of a label."""

import re
from functools import lru_cache

# In training, the tag of a word that stands bare beside a sibling is this and the word. No label has a bracket.
BARE = "("
# `multi-sentence` is one label.
_FUNCTION = re.compile(r"(?<=.)[-=;](?![a-z]).*")


def split_annotation(label: str) -> tuple[str, str]:
    """`N^G` as (N, G), and any other label as (itself, "")."""
    name, _, marks = label.partition("^")
    return (name, marks) if name and marks else (label, "")


@lru_cache(maxsize=1 << 16)
def plain_name(label: str) -> str:
    return split_annotation(label)[0]


def is_intermediate(label: str) -> bool:
    """Whether it comes from binarizing, here or in NLTK."""
    return (label.startswith("@") and len(label) > 1) or "|<" in label


@lru_cache(maxsize=1 << 16)
def without_functions(label: str) -> str:
    """`NP-SBJ-1` becomes `NP`. A label that binarizing or annotating made stays whole, as does `-LRB-`."""
    return label if label[0] == "-" or any(mark in label for mark in "|<^@") else _FUNCTION.sub("", label)
