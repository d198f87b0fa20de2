"""The parts of a label."""

import re
import unicodedata
from functools import lru_cache

# In training, the tag of a word that stands bare beside a sibling is this prefix and the word. No real label
# has a bracket.
BARE = "("
# `multi-sentence` is one label.
_FUNCTION = re.compile(r"(?<=.)[-=;](?![a-z]).*")
_FEATURES = re.compile(r"(?<=.)##(?:.*##|.*)")
_INDEX = re.compile(r"(?<=.)[-=]\d+(?=[-=;]|$)")


def split_annotation(label: str) -> tuple[str, str]:
    """`N^G` as (N, G), and any other label as (itself, "")."""
    name, _, marks = label.partition("^")
    return (name, marks) if name and marks else (label, "")


@lru_cache(maxsize=1 << 16)
def plain_name(label: str) -> str:
    """Return a label without its `^` annotation: `NP^S` becomes `NP`."""
    return split_annotation(label)[0]


def is_intermediate(label: str) -> bool:
    """Whether it comes from binarizing, here or in NLTK."""
    return (label.startswith("@") and len(label) > 1) or "|<" in label


def is_punctuation(label: str) -> bool:
    """Whether a label or a word has only punctuation marks and symbols, or is the name of a round bracket."""
    return label in ("-LRB-", "-RRB-") or all(unicodedata.category(character)[0] in "PS" for character in label)


def without_features(label: str) -> str:
    """`N##lem=hibou|n=p##` becomes `N`. The SPMRL treebanks write morphology so."""
    return _FEATURES.sub("", label) if "##" in label else label


def _stays_whole(label: str) -> bool:
    return label[0] == "-" or any(mark in label for mark in "|<^@")


@lru_cache(maxsize=1 << 16)
def without_functions(label: str) -> str:
    """`NP-SBJ-1` becomes `NP`. A label that binarizing or annotating made stays whole, as does `-LRB-`."""
    label = without_features(label)
    return label if _stays_whole(label) else _FUNCTION.sub("", label)


@lru_cache(maxsize=1 << 16)
def without_indices(label: str) -> str:
    """`NP-SBJ-1` and `NP-SBJ=2` become `NP-SBJ`."""
    label = without_features(label)
    return label if label[0] == "-" or is_intermediate(label) else _INDEX.sub("", label)
