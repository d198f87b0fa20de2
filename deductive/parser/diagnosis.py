"""Finds out why a sentence has no parse: its unknown words, where it gets stuck, and the fragments that do parse."""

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
# A spelling is suggested only if one minus its edit distance over its length is at least this.
LEAST_LIKENESS = 0.6

_diagnosis_text: Callable[..., str] = view("diagnosis_text")


@frozen(kw_only=True)
class Diagnosis:
    """How far a grammar gets with a sentence, as `Parser.diagnose` returns it. `str()` gives a short explanation.

    It depends on the grammar's rules alone, and not on their weights, the strategy or any constraints.

    Attributes:
        tokens: the sentence.
        unknown: each word that the grammar lacks, with the grammar's words that are spelled most like it.
        prefix: the length of the longest prefix of the tokens that some sentence of the grammar begins with.
        expected: each symbol that could derive the next word after that prefix, with its words, likeliest first.
        can_end: whether that prefix is itself a sentence.
        fragments: the fewest constituents that cover the tokens, from left to right. A token that is in no
            constituent has a span without a label.
    """

    tokens: tuple[str, ...]
    unknown: Mapping[str, Sequence[str]]
    prefix: int
    expected: Mapping[str, Sequence[str]]
    can_end: bool
    fragments: Sequence[Span]

    @property
    def is_derived(self) -> bool:
        """Whether the grammar derives the whole sentence."""
        return self.can_end and self.prefix == len(self.tokens)

    def followed_by(self, later: Sequence["Diagnosis"]) -> "Diagnosis":
        """Join this diagnosis with those of the line's later sentences. The grammar must derive them all."""
        tokens, fragments = list(self.tokens), list(self.fragments)
        for other in later:
            fragments += [Span(start + len(tokens), end + len(tokens), label) for start, end, label in other.fragments]
            tokens += other.tokens
        return evolve([self, *later][-1], tokens=tuple(tokens), prefix=len(tokens), fragments=fragments)

    def __str__(self) -> str:
        return _diagnosis_text(self)


class Diagnoser:
    """Diagnoses sentences by recognizing them with `stuck`: CKY that also predicts what could come next."""

    def __init__(self, grammar: Grammar, max_length: int, backend: BackendName | None) -> None:
        self._whole, self._max_length, self._backend = grammar, max_length, backend
        self.spellings = lru_cache(maxsize=4096)(self._spellings)

    @cached_property
    def _folded(self) -> list[str]:
        return [word.casefold() for word in self._whole.terminals]

    def _spellings(self, token: str) -> list[str]:
        """The grammar's words that are spelled most like this token, ignoring case."""
        from rapidfuzz import distance, process

        scorer, words = distance.OSA.normalized_similarity, self._whole.terminals
        near = process.extract(
            token.casefold(), self._folded, scorer=scorer, score_cutoff=LEAST_LIKENESS, limit=MOST_SPELLINGS
        )
        return [words[place] for _, likeness, place in near if likeness >= near[0][1] - 0.1]

    @cached_property
    def _grammar(self) -> Grammar:
        """The grammar without the rules that derive no string, as `stuck` needs it."""
        whole = self._whole
        rules = whole.ordinary_rules
        return evolve(whole, rules=rules.select(rules.productive), parent_form=False)

    @cached_property
    def _parts(self) -> tuple[Lookup, Solver, dict[Hashable, list[str]]]:
        """The lookup and the solver for `stuck`, and the words that each label derives directly."""
        compiled = CompiledGrammar(self._grammar, stuck, takes_tags=True)
        inputs, labels = compiled.fixed(False, False)
        words = compiled.words_by_label()
        inputs |= {"shown": {*compiled.tree_names, self._grammar.start}, "has_word": set(words)}
        solver = Solver(stuck, inputs, semiring="boolean", labels=labels, backend=self._backend)
        return Lookup(self._grammar, compiled, stuck, self._max_length, False), solver, words

    @cached_property
    def _depths(self) -> dict[Hashable, int]:
        """How many rules lie between the start symbol and each nonterminal. A fragment takes its nearest label."""
        rules, depth = self._grammar.rules, 0
        depths = np.full(len(rules.nonterminals) + len(rules.terminals), len(rules.nonterminals))
        latest = np.array([rules.nonterminals.index(self._grammar.start)])
        while len(latest):
            depths[latest], depth = depth, depth + 1
            below = np.unique(rules.children[depths[rules.parents_of_children] == depth - 1])
            latest = below[depths[below] > depth]
        return dict(zip(rules.nonterminals, depths.tolist(), strict=False))

    def diagnose_all(self, sentences: Sequence[Sentence], jobs: int | None) -> Iterator[Diagnosis | LimitError]:
        """Yield each sentence's diagnosis, in order, or a `LimitError` for one that is past a limit."""
        lookup, solver, _ = self._parts
        readings = [lookup.read(sentence)._replace(require=(), forbid=()) for sentence in sentences]
        problems = (None if reading.refusal else lookup.inputs(reading) for reading in readings)
        for reading, items in zip(readings, solver.tabulate(found, problems, jobs), strict=True):
            if isinstance(items, Columns):
                yield self._diagnosis(reading, items)
            else:
                yield items or LimitError(reading.refusal)

    def _diagnosis(self, reading: Reading, items: Columns) -> Diagnosis:
        """Read the `found` items: constituents, and as empty spans the symbols that are expected at a position."""
        cells: dict[tuple[int, int], list[Hashable]] = {}
        for (label,), start, end in zip(items.labels, *(column.tolist() for column in items.positions), strict=True):
            cells.setdefault((start, end), []).append(label)
        start_symbol, words = self._grammar.start, self._parts[2]
        sentence_ends = {end for (start, end), labels in cells.items() if start == 0 < end and start_symbol in labels}
        if self._derives_the_empty_sentence:
            sentence_ends.add(0)
        prefix = max([0, *sentence_ends, *(start for start, end in cells if start == end)])
        expected: dict[str, list[str]] = {}
        for label in cells.get((prefix, prefix), ()):
            name = repr(str(label)) if isinstance(label, HiddenLabel) else plain_name(str(label))
            if name in expected:
                expected[name] = [*dict.fromkeys([*expected[name], *words[label]])]
            else:
                expected[name] = words[label]
        return Diagnosis(
            tokens=reading.tokens,
            unknown={token: self.spellings(token) for token in reading.unknown},
            prefix=prefix,
            expected=expected,
            can_end=prefix in sentence_ends,
            fragments=self._cover(cells, len(reading.tokens)),
        )

    @cached_property
    def _derives_the_empty_sentence(self) -> bool:
        return self._parts[1].run(word=[], length=0).proved

    def _cover(self, cells: Mapping[tuple[int, int], Sequence[Hashable]], count: int) -> list[Span]:
        """The fewest fragments that cover `count` tokens, found by dynamic programming from right to left.

        Ties go to the cover with the fewest bare tokens, and then to the one whose earlier fragments are longest.
        """
        # For the tokens from each position on: the number of fragments, the number of bare tokens, the first fragment.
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
