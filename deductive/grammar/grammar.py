"""A weighted context-free grammar, and the ways to make one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from attrs import evolve, frozen

from deductive._util.files import split_lines, write_bytes, write_text
from deductive.errors import GrammarError, InputError, OptionError
from deductive.grammar.formats.bitpar import LEXICON_LINE
from deductive.grammar.formats.listing import Listing, Notation
from deductive.grammar.formats.merging import merge_listings
from deductive.grammar.formats.writing import bitpar_lines, gr_lines, nltk_lines
from deductive.grammar.model_file import is_model, model_bytes, read_model
from deductive.grammar.parent_form import annotate, is_parent_form
from deductive.grammar.production import Production, Terminal
from deductive.grammar.rules import Rules, number_productions
from deductive.grammar.spelling import other_spellings
from deductive.grammar.start import StartLine, choose_start
from deductive.grammar.trained import START, Trained
from deductive.grammar.weights import settle_weights
from deductive.text.spelling import model_spelling, with_directed_quotes
from deductive.treebank.labels import plain_name

ENGLISH_MODEL = os.path.join(os.path.dirname(__file__), "english.model")  # noqa: PTH118, PTH120 (pathlib is slow)


@frozen(eq=False, repr=False, slots=False)
class Grammar:
    """Make one with `read`, `from_text`, `from_productions` or `english`.

    Each of them sums repeated rules, drops those of weight zero, and normalises the weights of each parent
    unless `raw_weights` is set. `parent_form` says that the rules of `N^G` serve a plain `N` under `G`.
    A model, which `train` makes, is a grammar that has `trained`.
    """

    rules: Rules
    start: str
    parent_form: bool
    trained: Trained | None = None
    tokenizes: bool = False

    @classmethod
    def read(
        cls,
        *paths: str | os.PathLike[str],
        start: str | None = None,
        raw_weights: bool = False,
        encoding: str = "utf-8",
    ) -> Grammar:
        """Merge text files into one grammar, or load one model. `-` is standard input, and `.gz` is decompressed."""
        if not paths:
            raise GrammarError("no grammar file was given; name at least one, or use Grammar.english()")
        for path in filter(is_model, paths):
            if len(paths) > 1:
                other = os.fspath(paths[path == paths[0]])
                raise GrammarError(f"{os.fspath(path)}: a model cannot be merged with {other}; name it alone")
            rules, trained, tokenizes = read_model(path)
            rules, trained = trained.starting_from(rules, start) if start else (rules, trained)
            return cls(rules, START, False, trained, tokenizes)
        # A model, such as the default grammar, starts sooner without the readers of text.
        from deductive.grammar.formats.detection import list_files

        return cls.from_listings(list_files(paths, encoding), start, raw_weights)[0]

    @classmethod
    def from_text(cls, text: str, *, start: str | None = None, raw_weights: bool = False) -> Grammar:
        """Read a string in any of the notations."""
        from deductive.grammar.formats.detection import list_texts

        return cls.from_listings(list_texts([("<text>", [*split_lines(text, "<text>")])]), start, raw_weights)[0]

    @classmethod
    def from_productions(
        cls, productions: Iterable[Production], *, start: str | None = None, raw_weights: bool = False
    ) -> Grammar:
        """Here a string is always a nonterminal, even one without rules, and a word is a `Terminal`."""
        productions = list(productions)
        parents = [production.parent for production in productions]
        phrases = {child for production in productions for child in production.children if isinstance(child, str)}
        parent_form = is_parent_form(set(parents), phrases)
        rules = number_productions(productions, map(plain_name, parents) if parent_form else ())
        return cls._settle(rules, parent_form, [("<productions>", parents)], [], start, raw_weights)

    @classmethod
    def of(cls, productions: Sequence[Production], start: str, *, normalize: bool) -> Grammar:
        """Like `from_productions`, but never in parent form."""
        return cls._settle(
            number_productions(productions, [start]), False, [("<productions>", [])], [], start, not normalize
        )

    @classmethod
    def english(cls, *, start: str | None = None, raw_weights: bool = False) -> Grammar:
        """The model that comes with the package. Its `trained.credit` names the treebanks."""
        return cls.read(ENGLISH_MODEL, start=start, raw_weights=raw_weights)

    @classmethod
    def from_listings(cls, listings: Sequence[Listing], start: str | None, raw_weights: bool) -> tuple[Grammar, Rules]:
        """With the rules as they are listed, repeats included."""
        rules, parent_form = merge_listings(listings)
        # A lexicon has no say in the start symbol.
        speaking = [own for k, own in enumerate(listings) if not k or own.notation != "bitpar"]
        parents_by_file = [(listing.name, listing.parents) for listing in speaking]
        start_lines = [line for listing in listings for line in listing.start_lines]
        notation = listings[0].notation
        return cls._settle(rules, parent_form, parents_by_file, start_lines, start, raw_weights, notation), rules

    @classmethod
    def _settle(
        cls,
        rules: Rules,
        parent_form: bool,
        parents_by_file: Sequence[tuple[str, Sequence[str]]],
        start_lines: Sequence[StartLine],
        start: str | None,
        raw_weights: bool,
        notation: Notation = "gr",
    ) -> Grammar:
        if not len(rules.parents):
            raise GrammarError(
                f"{', '.join(name for name, _ in parents_by_file)}: the grammar is empty; "
                "it needs a rule with a weight above zero, such as `1 S hello`"
            )
        rules = settle_weights(rules, normalize=not raw_weights)
        start = choose_start(
            rules,
            parent_form=parent_form,
            requested=start,
            start_lines=start_lines,
            parents_by_file=parents_by_file,
            notation=notation,
        )
        return cls(rules, start, parent_form)

    @property
    def nonterminals(self) -> tuple[str, ...]:
        """Sorted. In parent form they include both `N^G` and `N`."""
        return self.rules.nonterminals

    @property
    def terminals(self) -> tuple[str, ...]:
        """The words, sorted and without quotes."""
        return self.rules.terminals

    @cached_property
    def productions(self) -> tuple[Production, ...]:
        """The rules in the order of their first listing."""
        rules = self.rules
        symbols: list[str | Terminal] = [*self.nonterminals, *map(Terminal, self.terminals)]
        children = map(symbols.__getitem__, rules.children.tolist())
        return tuple(
            Production(self.nonterminals[parent], islice(children, length), weight)
            for parent, length, weight in zip(
                rules.parents.tolist(), rules.lengths.tolist(), rules.weights.tolist(), strict=True
            )
        )

    @cached_property
    def ordinary_rules(self) -> Rules:
        """In parent form each child names the rules that serve it, as `NP^S`; otherwise they are the `rules`."""
        return annotate(self.rules, self.start) if self.parent_form else self.rules

    @property
    def ordinary_productions(self) -> tuple[Production, ...]:
        """Those of the `ordinary_rules`."""
        return (Grammar(self.ordinary_rules, self.start, False) if self.parent_form else self).productions

    def flattened(self) -> Grammar:
        """For a latent model, one whose nonterminals are its subsymbols, so that a tree has many derivations."""
        if not (self.trained and self.trained.latent):
            return self
        rules, plain = self.trained.latent.flattened(self.rules)
        names = (self.trained.shown.get(self.nonterminals[own]) for own in plain.tolist())
        shown = {name: own for name, own in zip(rules.nonterminals, names, strict=True) if own is not None}
        return evolve(self, rules=rules, trained=evolve(self.trained, shown=shown, latent=None))

    def to_text(self, notation: Notation = "gr", *, quotes_all: bool = True) -> str:
        """In "gr", "nltk" or "bitpar". Without `quotes_all`, a `.gr` file quotes only the words that need it."""
        if notation not in ("gr", "nltk", "bitpar"):
            raise OptionError(f"unknown notation {notation!r}: choose gr, nltk or bitpar")
        if notation == "gr":
            lines = gr_lines(self.rules, self.start, self.parent_form, quotes_all)
        else:
            lines = (nltk_lines if notation == "nltk" else bitpar_lines)(self.ordinary_rules, self.start)
        return "".join(f"{line}\n" for line in lines)

    def write(self, path: str | os.PathLike[str], notation: Notation | None = None, *, quotes_all: bool = True) -> None:
        """By default as a model if it is one, and otherwise as the name says. An earlier file stays whole meanwhile.

        BitPar's `NAME.rules` gets a `NAME.lex` beside it, and a `.gz` file is compressed.
        """
        if self.trained and notation is None:
            write_bytes(path, model_bytes(self.rules, self.trained, self.tokenizes))
            return
        from deductive.grammar.formats.detection import lexicon_beside, notation_by_name

        named = notation_by_name(path)
        notation = notation or named or "gr"
        if named not in (None, notation) or os.fspath(path).lower().removesuffix(".gz").endswith((".lex", ".model")):
            suffix = {"gr": ".gr", "nltk": ".pcfg", "bitpar": ".rules"}[notation]
            raise OptionError(f"{os.fspath(path)}: by its name it would be read as something else; end it in {suffix}")
        text = self.to_text(notation, quotes_all=quotes_all)
        if lexicon := lexicon_beside(path):
            if os.path.exists(lexicon) and not os.path.exists(path):  # noqa: PTH110
                raise InputError(f"{lexicon}: it would be replaced by the lexicon; move it, or choose another name")
            text, _, entries = f"\n{text}".partition(f"\n{LEXICON_LINE}\n")
            write_text(lexicon, entries)
            text = f"{text}\n"[1:]
        write_text(path, text)

    def tree_name(self, nonterminal: str) -> str | None:
        """What trees call it; None if they leave it out."""
        if self.trained:
            return self.trained.shown.get(nonterminal)
        return plain_name(nonterminal) if self.parent_form else nonterminal

    def terminal_for(self, token: str) -> str | None:
        """The terminal that a token matches: as typed, else unquoted, else as a treebank spells it.

        A model has a class of unknown words for any other token.
        """
        if token in self._vocabulary:
            return token
        if self.trained:
            return self.trained.terminal_for(token, self._by_model_spelling)
        return next((word for word in other_spellings(token) if word in self._vocabulary), None)

    def terminals_for(self, tokens: Sequence[str]) -> Sequence[str | None]:
        """The `terminal_for` each token of a sentence. A model that lacks `"` takes those to open and close in turn."""
        if self._vocabulary.issuperset(tokens):
            return tokens
        if self.trained and '"' not in self._vocabulary and "``" in self._by_model_spelling:
            tokens = with_directed_quotes(tokens)
        return [*map(self.terminal_for, tokens)]

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(self.terminals)

    @cached_property
    def _by_model_spelling(self) -> dict[str, str]:
        """A model's terminals, also under the one spelling of each. A stored model may have other spellings."""
        return {model_spelling(word): word for word in self.terminals} | {word: word for word in self.terminals}

    def __repr__(self) -> str:
        return (
            f"<Grammar from {self.start}: {len(self.rules.parents)} rules, "
            f"{len(self.nonterminals)} nonterminals, {len(self.terminals)} terminals>"
        )
