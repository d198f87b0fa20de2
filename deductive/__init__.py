"""Weighted deductive chart parsing: rules, a semiring and a strategy, compiled into one kernel.

To parse with a grammar, start with `Grammar` and `Parser`. To write deduction rules of your own, start with `System`
and `Solver`. Every error that the package raises on purpose is a `DeductiveError`.
"""

from typing import TYPE_CHECKING

from deductive import display as display  # it registers the views with which trees and charts draw themselves
from deductive._util.lazy import on_first_use
from deductive.errors import DeductiveError

if TYPE_CHECKING:
    from deductive.engine.dense.subsymbols.refinement import Refinement
    from deductive.engine.forest.proofs import Proof
    from deductive.engine.inputs.facts import Facts
    from deductive.engine.inputs.forms import LogWeights
    from deductive.engine.solver.chart import Chart
    from deductive.engine.solver.explanation import explain
    from deductive.engine.solver.solver import Solver
    from deductive.grammar import Grammar
    from deductive.logic import (
        AnyOf,
        Compound,
        Constraints,
        Constructor,
        Labels,
        Number,
        Position,
        Positions,
        Symbol,
        System,
        computed,
        needed,
        variables,
    )
    from deductive.models.counting import count_rules
    from deductive.models.reestimation import reestimate
    from deductive.models.training import train
    from deductive.parser.parser import Parse, Parser
    from deductive.parser.prefixes import PrefixParser
    from deductive.semirings import Semiring
    from deductive.systems.rule_set import RuleSet
    from deductive.text.passage import Passage
    from deductive.text.prose import split_sentences
    from deductive.text.sentences import Constrained, Span, Tagged
    from deductive.treebank import Tree
    from deductive.workbench.checking import check
    from deductive.workbench.generation import generate
    from deductive.workbench.perplexity import perplexity
    from deductive.workbench.sweeping import sweep

__all__ = [
    "AnyOf",
    "Chart",
    "Compound",
    "Constrained",
    "Constraints",
    "Constructor",
    "DeductiveError",
    "Facts",
    "Grammar",
    "Labels",
    "LogWeights",
    "Number",
    "Parse",
    "Parser",
    "Passage",
    "Position",
    "Positions",
    "PrefixParser",
    "Proof",
    "Refinement",
    "RuleSet",
    "Semiring",
    "Solver",
    "Span",
    "Symbol",
    "System",
    "Tagged",
    "Tree",
    "check",
    "computed",
    "count_rules",
    "explain",
    "generate",
    "needed",
    "perplexity",
    "reestimate",
    "split_sentences",
    "sweep",
    "train",
    "variables",
]

# The public names of each module. They are imported on first use, so that `--help` does not wait for NumPy and numba.
_HOMES = {
    "engine.dense.subsymbols.refinement": "Refinement",
    "engine.solver.chart": "Chart",
    "engine.solver.explanation": "explain",
    "engine.inputs.facts": "Facts",
    "engine.inputs.forms": "LogWeights",
    "engine.forest.proofs": "Proof",
    "engine.solver.solver": "Solver",
    "grammar": "Grammar",
    "logic": "AnyOf Compound Constraints Constructor Labels Number Position Positions Symbol System "
    "computed needed variables",
    "parser.parser": "Parse Parser",
    "text.sentences": "Constrained Span Tagged",
    "models.reestimation": "reestimate",
    "models.counting": "count_rules",
    "models.training": "train",
    "workbench.sweeping": "sweep",
    "parser.prefixes": "PrefixParser",
    "semirings": "Semiring",
    "systems.rule_set": "RuleSet",
    "text.passage": "Passage",
    "text.prose": "split_sentences",
    "treebank": "Tree",
    "workbench.checking": "check",
    "workbench.generation": "generate",
    "workbench.perplexity": "perplexity",
}


__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
