"""The rule language: sorts, variables, relations, rules and systems."""

from deductive.logic.constraints import AnyOf, Constraints
from deductive.logic.functions import Compound, Constructor, computed
from deductive.logic.rules import Atom, Item, Relation, Rule, needed
from deductive.logic.sorts import Labels, Number, Position, Positions, Symbol
from deductive.logic.system import System
from deductive.logic.terms import variables

__all__ = [
    "AnyOf",
    "Atom",
    "Compound",
    "Constraints",
    "Constructor",
    "Item",
    "Labels",
    "Number",
    "Position",
    "Positions",
    "Relation",
    "Rule",
    "Symbol",
    "System",
    "computed",
    "needed",
    "variables",
]
