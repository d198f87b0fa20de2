"""Why a sentence has no parse."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
from attrs import evolve, frozen

from deductive._util.views import view
from deductive.engine.backend.interface import Columns
from deductive.engine.solver.choice import BackendName
from deductive.engine.solver.solver import Solver
from deductive.errors import LimitError
from deductive.grammar import Grammar
from deductive.grammar.compiled import CompiledGrammar, HiddenLabel
from deductive.parser.lookup import Lookup, Reading
from deductive.systems.stuck import found, stuck
from deductive.text.sentences import Sentence, Span
from deductive.treebank.labels import is_intermediate, plain_name

MOST_SPELLINGS = 3
# How alike two spellings must be, by edit distance over length.
LEAST_LIKENESS = 0.6

_diagnosis_text: Callable[..., str] = view("diagnosis_text")


@frozen(kw_only=True)
class Diagnosis:
    """What the grammar makes of a sentence, whatever the weights, the strategy and any constraints.

    Attributes:
        unknown: each word that the grammar lacks, with its nearest spellings.
        prefix: how many tokens, from the first on, some sentence begins with.
        expected: what could come after those: each symbol that could derive the next word, with its words.
        can_end: whether those tokens are a sentence.
        fragments: the fewest constituents that cover the tokens. A token that is in none has no label.
    """

    tokens: tuple[str, ...]
    unknown: Mapping[str, Sequence[str]]
    prefix: int
    expected: Mapping[str, Sequence[str]]
    can_end: bool
    fragments: Sequence[Span]

    @property
    def is_derived(self) -> bool:
        return self.can_end and self.prefix == len(self.tokens)

    def followed_by(self, later: Sequence["Diagnosis"]) -> "Diagnosis":
        """The diagnosis of a whole line, from those of its sentences, all of which the grammar derives."""
        tokens, fragments = list(self.tokens), list(self.fragments)
        for own in later:
            fragments += [Span(start + len(tokens), end + len(tokens), label) for start, end, label in own.fragments]
            tokens += own.tokens
        return evolve([self, *later][-1], tokens=tuple(tokens), prefix=len(tokens), fragments=fragments)

    def __str__(self) -> str:
        return _diagnosis_text(self)


class Diagnoser:
    def __init__(self, grammar: Grammar, max_length: int, backend: BackendName | None) -> None:
        self._whole, self._max_length, self._backend = grammar, max_length, backend
        self.spellings = lru_cache(maxsize=4096)(self._spellings)

    @cached_property
    def _folded(self) -> list[str]:
        return [word.casefold() for word in self._whole.terminals]

    def _spellings(self, token: str) -> list[str]:
        """The grammar's words that are nearest to it, a change of case being nearest of all."""
        from rapidfuzz import distance, process

        scorer, words = distance.OSA.normalized_similarity, self._whole.terminals
        near = process.extract(
            token.casefold(), self._folded, scorer=scorer, score_cutoff=LEAST_LIKENESS, limit=MOST_SPELLINGS
        )
        return [words[place] for _, likeness, place in near if likeness >= near[0][1] - 0.1]

    @cached_property
    def _grammar(self) -> Grammar:
        """Without the rules that derive nothing."""
        whole = self._whole
        rules = whole.ordinary_rules
        return evolve(whole, rules=rules.select(rules.productive), parent_form=False)

    @cached_property
    def _parts(self) -> tuple[Lookup, Solver, dict[Hashable, list[str]]]:
        """How to read sentences, how to solve them, and the words of each label."""
        compiled = CompiledGrammar(self._grammar, stuck, takes_tags=True)
        inputs, labels = compiled.fixed(False, False)
        words = compiled.words_by_label()
        inputs |= {"shown": {*compiled.tree_names, self._grammar.start}, "has_word": set(words)}
        solver = Solver(stuck, inputs, semiring="boolean", labels=labels, backend=self._backend)
        return Lookup(self._grammar, compiled, stuck, self._max_length, False), solver, words

    @cached_property
    def _depths(self) -> dict[Hashable, int]:
        """How far each nonterminal is from the start symbol. The nearest names a fragment."""
        rules, depth = self._grammar.rules, 0
        depths = np.full(len(rules.nonterminals) + len(rules.terminals), len(rules.nonterminals))
        latest = np.array([rules.nonterminals.index(self._grammar.start)])
        while len(latest):
            depths[latest], depth = depth, depth + 1
            below = np.unique(rules.children[depths[rules.parents_of_children] == depth - 1])
            latest = below[depths[below] > depth]
        return dict(zip(rules.nonterminals, depths.tolist(), strict=False))

    def diagnose_all(self, sentences: Sequence[Sentence], jobs: int | None) -> Iterator[Diagnosis | LimitError]:
        lookup, solver, _ = self._parts
        readings = [lookup.read(sentence)._replace(require=(), forbid=()) for sentence in sentences]
        problems = (None if reading.refusal else lookup.inputs(reading) for reading in readings)
        for reading, items in zip(readings, solver.tabulate(found, problems, jobs), strict=True):
            yield (
                self._diagnosis(reading, items) if isinstance(items, Columns) else items or LimitError(reading.refusal)
            )

    def _diagnosis(self, reading: Reading, items: Columns) -> Diagnosis:
        cells: dict[tuple[int, int], list[Hashable]] = {}
        for (label,), start, end in zip(items.labels, *(each.tolist() for each in items.positions), strict=True):
            cells.setdefault((start, end), []).append(label)
        start_symbol, words = self._grammar.start, self._parts[2]
        whole = {end for (start, end), labels in cells.items() if start == 0 < end and start_symbol in labels}
        if self._derives_the_empty_sentence:
            whole.add(0)
        prefix = max([0, *whole, *(start for start, end in cells if start == end)])
        expected: dict[str, list[str]] = {}
        for label in cells.get((prefix, prefix), ()):
            name = repr(str(label)) if isinstance(label, HiddenLabel) else plain_name(str(label))
            expected[name] = (
                [*dict.fromkeys([*expected.get(name, ()), *words[label]])] if name in expected else words[label]
            )
        return Diagnosis(
            tokens=reading.tokens,
            unknown={token: self.spellings(token) for token in reading.unknown},
            prefix=prefix,
            expected=expected,
            can_end=prefix in whole,
            fragments=self._cover(cells, len(reading.tokens)),
        )

    @cached_property
    def _derives_the_empty_sentence(self) -> bool:
        return self._parts[1].run(word=[], length=0).proved

    def _cover(self, cells: Mapping[tuple[int, int], Sequence[Hashable]], count: int) -> list[Span]:
        """Of covers that tie, the one with fewest bare tokens, and then with the longest fragments first."""
        best: dict[int, tuple[int, int, Span | None]] = {count: (0, 0, None)}
        for start in reversed(range(count)):
            options = [(best[start + 1][0] + 1, best[start + 1][1] + 1, Span(start, start + 1))]
            for end in range(count, start, -1):
                if labels := [str(label) for label in cells.get((start, end), ()) if not is_intermediate(str(label))]:
                    label = min(labels, key=self._depths.__getitem__)
                    options.append((best[end][0] + 1, best[end][1], Span(start, end, plain_name(label))))
            best[start] = min(options, key=lambda option: option[:2])
        cover = [best[0][2]]
        while cover[-1]:
            cover.append(best[cover[-1].end][2])
        return [span for span in cover if span]
