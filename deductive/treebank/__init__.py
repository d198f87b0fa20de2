"""Constituency trees."""

from deductive.treebank.tree import Tree

__all__ = ["Tree"]
