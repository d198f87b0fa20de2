"""Weighted context-free grammars."""

from deductive.grammar.grammar import Grammar
from deductive.grammar.production import Production, Terminal

__all__ = ["Grammar", "Production", "Terminal"]
