"""What a grammar that was trained on a treebank has besides its rules."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
from attrs import evolve, frozen

from deductive.errors import GrammarError
from deductive.grammar.head_words import HeadWords
from deductive.grammar.rules import Rules
from deductive.grammar.signatures import signatures
from deductive.grammar.spelling import other_spellings, straightened, unquote
from deductive.grammar.weights import settle_weights

START = "@start"
GLUE = "@glue"
MODELS = ("plain", "markov", "lexicalized")


@frozen(eq=False, kw_only=True)
class Trained:
    """Attributes:
    model: "plain", "markov" or "lexicalized".
    shown: what trees call each nonterminal that they show.
    usual_tags: the commonest tag of each word that is in lower case.
    folds: whether its words are all in lower case.
    strategy: the built-in one that finds its best trees, unless another is asked for.
    credit: where its trees came from.
    """

    model: str
    shown: Mapping[str, str]
    usual_tags: Mapping[str, str]
    folds: bool = False
    strategy: str = "exhaustive"
    credit: str = ""
    head_words: HeadWords | None = None

    def terminal_for(self, token: str, vocabulary: Container[str]) -> str | None:
        return next((word for word in self._candidates(token) if word in vocabulary), None)

    def _candidates(self, token: str) -> Iterator[str]:
        for word in (*other_spellings(token), straightened(token)):
            yield from (word, word.lower()) if self.folds else (word,)
        yield from reversed(signatures(unquote(token), self.usual_tags))

    def starting_from(self, rules: Rules, label: str) -> Rules:
        """The label is taken in the forms that it has at the top of a tree."""
        start, names = rules.nonterminals.index(START), rules.nonterminals
        for parent in (start, *[names.index(GLUE)] * (GLUE in names)):
            below = np.unique(rules.children[rules.parents_of_children == parent]).tolist()
            if forms := [k for k in below if k < len(names) and self.shown.get(names[k]) == label]:
                break
        else:
            raise GrammarError(f"no tree of this model can have {label} as its root")
        kept, count = rules.select(rules.parents != start), len(forms)
        added = {"parents": [start] * count, "lengths": [1] * count, "children": forms, "weights": [1.0] * count}
        columns: dict[str, Any] = {name: np.append(getattr(kept, name), own) for name, own in added.items()}
        return settle_weights(evolve(kept, **columns, log_weights=np.log(columns["weights"])), normalize=True)
