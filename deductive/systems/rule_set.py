"""A deduction system that parses with a grammar."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module

from attrs import field, frozen

from deductive._util.plugins import is_plugin, load_plugin
from deductive.engine.forest.proofs import Proof
from deductive.errors import OptionError
from deductive.grammar import Grammar
from deductive.logic import System
from deductive.treebank import Tree

RULE_SETS = ("cky", "ternary", "parent", "earley")


@frozen
class RuleSet:
    """A deduction system, with what a `Parser` needs to give it a grammar and to read trees from its proofs.

    A system whose inputs have the usual names, and whose proofs have the shape of trees, needs neither function.

    Attributes:
        system: the deduction rules.
        inputs: a function from the grammar to fixed inputs by name, which add to the usual ones or replace them.
        tree: a function from the goal's proof and the tokens to the tree.
    """

    system: System
    inputs: Callable[[Grammar], Mapping[str, object]] | None = field(default=None, kw_only=True)
    tree: Callable[[Proof, Sequence[str]], Tree] | None = field(default=None, kw_only=True)


def as_rule_set(rules: RuleSet | System | str) -> RuleSet:
    """Return the `RuleSet` for a system, a built-in name, or a plugin given as `PATH.py:NAME`."""
    if isinstance(rules, str) and is_plugin(rules):
        rules = load_plugin(rules, System, RuleSet)
    elif rules in RULE_SETS:
        rules = getattr(import_module(f"deductive.systems.{rules}"), str(rules))
    if not isinstance(rules, System | RuleSet):
        raise OptionError(f"unknown rules {rules!r}: choose {', '.join(RULE_SETS)} or PATH.py:NAME")
    return RuleSet(rules) if isinstance(rules, System) else rules
