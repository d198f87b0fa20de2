"""The rule language: sorts, variables, relations, rules and systems."""

from deductive.logic.rules import Atom, Item, Relation, Rule
from deductive.logic.system import System
from deductive.logic.terms import Labels, Position, Positions, Symbol, variables

__all__ = ["Atom", "Item", "Labels", "Position", "Positions", "Relation", "Rule", "Symbol", "System", "variables"]
