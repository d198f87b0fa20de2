"""Weighted deductive chart parsing: rules, a semiring and a strategy, compiled into one kernel."""

from typing import TYPE_CHECKING

from deductive.errors import DeductiveError
from deductive.lazy import on_first_use

if TYPE_CHECKING:
    from deductive.engine.blocks.refinement import Refinement
    from deductive.engine.chart import Chart
    from deductive.engine.explanation import explain
    from deductive.engine.facts import Facts
    from deductive.engine.input_forms import LogWeights
    from deductive.engine.proofs import Proof
    from deductive.engine.solver import Solver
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
    from deductive.parser import Parse, Parser
    from deductive.parsing.sentences import Constrained, Span, Tagged
    from deductive.prefixes import PrefixParser
    from deductive.semirings import Semiring
    from deductive.sweeping import sweep
    from deductive.systems.rule_set import RuleSet
    from deductive.text.passage import Passage
    from deductive.text.prose import split_sentences
    from deductive.training.counting import count_rules
    from deductive.training.models import train
    from deductive.training.reestimation import reestimate
    from deductive.treebank import Tree
    from deductive.workbench.checking import check
    from deductive.workbench.generation import generate
    from deductive.workbench.perplexity import perplexity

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

# Names are imported on first use, so that `--help` does not wait for NumPy and numba.
_HOMES = {
    "engine.blocks.refinement": "Refinement",
    "engine.chart": "Chart",
    "engine.explanation": "explain",
    "engine.facts": "Facts",
    "engine.input_forms": "LogWeights",
    "engine.proofs": "Proof",
    "engine.solver": "Solver",
    "grammar": "Grammar",
    "logic": "AnyOf Compound Constraints Constructor Labels Number Position Positions Symbol System "
    "computed needed variables",
    "parser": "Parse Parser",
    "parsing.sentences": "Constrained Span Tagged",
    "training.reestimation": "reestimate",
    "training.counting": "count_rules",
    "training.models": "train",
    "sweeping": "sweep",
    "prefixes": "PrefixParser",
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
