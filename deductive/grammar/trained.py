"""What a grammar that was trained on a treebank has besides its rules."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from deductive.errors import GrammarError
from deductive.grammar.head_words import HeadWords
from deductive.grammar.latent import AS_FIRST, Latent
from deductive.grammar.rules import Rules
from deductive.grammar.signatures import signatures
from deductive.grammar.spelling import unquote
from deductive.grammar.weights import settle_weights
from deductive.text.spelling import OTHER_QUOTES, model_spelling

START = "@start"
GLUE = "@glue"
# The probability of falling back on the glue rules, which string any phrases together so that every sentence parses.
GLUE_PROBABILITY = 1e-15
MODELS = ("plain", "markov", "lexicalized", "latent")


@frozen(eq=False, kw_only=True)
class Trained:
    """What a model has besides its rules.

    Attributes:
        model: "plain", "markov", "lexicalized" or "latent".
        shown: the label in trees of each nonterminal that they show.
        usual_tags: the commonest tag of each word that is in lower case.
        folds: whether its words were folded to lower case.
        strategy: the built-in strategy that finds its best trees, unless another is asked for.
        credit: where its training trees came from.
        head_words: a lexicalized model's counts.
        latent: a latent model's subsymbols.
    """

    model: str
    shown: Mapping[str, str]
    usual_tags: Mapping[str, str]
    folds: bool = False
    strategy: str = "exhaustive"
    credit: str = ""
    head_words: HeadWords | None = None
    latent: Latent | None = None

    def terminal_for(self, token: str, spellings: Mapping[str, str]) -> str | None:
        """The token's word, or else its class of unknown words. `spellings` has each terminal by `model_spelling`."""
        return next((spellings[word] for word in self._candidates(unquote(token)) if word in spellings), None)

    def _candidates(self, token: str) -> Iterator[str]:
        yield (word := model_spelling(token))
        if word in OTHER_QUOTES:
            yield OTHER_QUOTES[word]
        if self.folds:
            yield word.lower()
        yield from reversed(signatures(word, self.usual_tags))

    def starting_from(self, rules: Rules, label: str) -> tuple[Rules, Self]:
        """Return the model with new rules for its start symbol, so that every tree has `label` at its root.

        Each annotated form of the label is weighted by its expected count. Unless the label is a tag, the glue rules
        stay as a fallback, and their root is shown as the label too.
        """
        start, names = rules.nonterminals.index(START), rules.nonterminals
        tops = rules.children[rules.parents_of_children == start].tolist()
        if {self.shown.get(names[k]) for k in tops} == {label}:
            return rules, self
        forms = [k for k, name in enumerate(names) if self.shown.get(name) == label and not name.endswith(GLUE)]
        if not forms:
            raise GrammarError(f"no tree of this model can have {label} as its root")
        weights = rules.frequencies(start)[forms] + GLUE_PROBABILITY**2
        is_tag = np.isin(forms, rules.parents_of_children[rules.children >= len(names)]).all()
        glue_roots = [k for k in tops if names[k].endswith(GLUE) and not is_tag]
        weights = np.append(weights, [GLUE_PROBABILITY * weights.sum()] * len(glue_roots))
        kept, count = rules.select(rules.parents != start), len(weights)
        added: dict[str, Any] = {
            "parents": [start] * count,
            "lengths": [1] * count,
            "children": forms + glue_roots,
            "weights": weights,
        }
        columns: dict[str, Any] = {name: np.append(getattr(kept, name), column) for name, column in added.items()}
        latent = self.latent and evolve(
            self.latent,
            blocks=np.append(
                self.latent.blocks[rules.parents != start], AS_FIRST * len(names) + np.array(added["children"])
            ),
        )
        rules = settle_weights(evolve(kept, **columns, log_weights=np.log(columns["weights"])), normalize=True)
        return rules, evolve(self, shown={**self.shown, **{names[k]: label for k in glue_roots}}, latent=latent)
