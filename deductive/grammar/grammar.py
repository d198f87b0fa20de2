"""A weighted context-free grammar: reading, building and writing one, and matching tokens to its terminals."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from attrs import evolve, frozen

from deductive._util.files import split_lines, write_bytes, write_text
from deductive.errors import GrammarError, InputError, OptionError
from deductive.grammar.formats.bitpar import LEXICON_LINE
from deductive.grammar.formats.file_names import lexicon_beside, notation_by_name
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
    """A weighted context-free grammar, or a model trained on a treebank.

    Make one with `read`, `from_text`, `from_productions` or `english`. They sum the weights of repeated rules, drop
    rules of weight zero, and normalize the weights of each parent unless `raw_weights` is set. A model, which `train`
    makes, is a grammar whose `trained` is not None.

    Attributes:
        rules: the rules as arrays. `productions` gives them as objects.
        start: the start symbol.
        parent_form: whether the rules of `N^G` expand a child written `N` when its parent is `G`.
        trained: what a model has besides its rules; None for any other grammar.
        tokenizes: whether a string to be parsed is by default taken for running text, and not just split at spaces.

    >>> grammar = Grammar.from_text("3 S hello\\n1 S goodbye")
    >>> [production.weight for production in grammar.productions]
    [0.75, 0.25]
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
        """Read text files as one grammar, or load one model.

        Args:
            paths: grammar files in any supported notation, or a single model. `-` is standard input, and a `.gz` file
                is decompressed.
            start: the start symbol. By default a `%start` line or the rules decide. For a model, the label that its
                trees must have at the root.
            raw_weights: keep the weights as written, instead of normalizing them. It does not affect a model.
            encoding: the encoding of the text files.

        Raises:
            GrammarError: if a file is malformed, the start symbol has no rules, or a model is named with other files.
        """
        if not paths:
            raise GrammarError("no grammar file was given; name at least one, or use Grammar.english()")
        for path in filter(is_model, paths):
            if len(paths) > 1:
                other = os.fspath(paths[1] if path == paths[0] else paths[0])
                raise GrammarError(f"{os.fspath(path)}: a model cannot be merged with {other}; name it alone")
            rules, trained, tokenizes = read_model(path)
            if start:
                rules, trained = trained.starting_from(rules, start)
            return cls(rules, START, False, trained, tokenizes)
        # Imported here so that loading a model, such as the default grammar, does not wait for the text readers.
        from deductive.grammar.formats.detection import list_files

        return cls.from_listings(list_files(paths, encoding), start, raw_weights)[0]

    @classmethod
    def from_text(cls, text: str, *, start: str | None = None, raw_weights: bool = False) -> Grammar:
        """Read a grammar from a string in any supported notation.

        Args:
            text: what a grammar file would hold.
            start: the start symbol. By default a `%start` line or the rules decide.
            raw_weights: keep the weights as written, instead of normalizing them.

        Raises:
            GrammarError: if the text is malformed, or the start symbol has no rules.
        """
        from deductive.grammar.formats.detection import list_texts

        return cls.from_listings(list_texts([("<text>", [*split_lines(text, "<text>")])]), start, raw_weights)[0]

    @classmethod
    def from_productions(
        cls, productions: Iterable[Production], *, start: str | None = None, raw_weights: bool = False
    ) -> Grammar:
        """Build a grammar from `Production` objects.

        Args:
            productions: the rules. A string child is always a nonterminal, even one without rules, and a word is a
                `Terminal`.
            start: the start symbol. By default the rules decide.
            raw_weights: keep the weights as given, instead of normalizing them.

        Raises:
            GrammarError: if a weight is negative or not finite, or no rule has a weight above zero.
        """
        productions = list(productions)
        parents = [production.parent for production in productions]
        phrases = {child for production in productions for child in production.children if isinstance(child, str)}
        parent_form = is_parent_form(set(parents), phrases)
        rules = number_productions(productions, map(plain_name, parents) if parent_form else ())
        return cls._settle(rules, parent_form, [("<productions>", parents)], [], start, raw_weights)

    @classmethod
    def of(cls, productions: Sequence[Production], start: str, *, normalize: bool) -> Grammar:
        """Build a grammar as `from_productions` does, but never take names with `^` for parent form."""
        return cls._settle(
            number_productions(productions, [start]), False, [("<productions>", [])], [], start, not normalize
        )

    @classmethod
    def english(cls, *, start: str | None = None, raw_weights: bool = False) -> Grammar:
        """Load the English model that comes with the package. Its `trained.credit` names the treebanks.

        The arguments are those of `read`.
        """
        return cls.read(ENGLISH_MODEL, start=start, raw_weights=raw_weights)

    @classmethod
    def from_listings(cls, listings: Sequence[Listing], start: str | None, raw_weights: bool) -> tuple[Grammar, Rules]:
        """Merge files that have been read. Returns the grammar, and its rules as listed, repeats included."""
        rules, parent_form = merge_listings(listings)
        # A lexicon has no say in the start symbol.
        rule_files = [listing for k, listing in enumerate(listings) if not k or listing.notation != "bitpar"]
        parents_by_file = [(listing.name, listing.parents) for listing in rule_files]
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
        """Finish a grammar: sum repeated rules, normalize the weights, and choose the start symbol."""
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
        """The nonterminals, sorted. In parent form they include both `N^G` and `N`."""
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
        """The equivalent rules without parent form: a child `NP` under `S` is written `NP^S` if that has rules."""
        return annotate(self.rules, self.start) if self.parent_form else self.rules

    @property
    def ordinary_productions(self) -> tuple[Production, ...]:
        """The `ordinary_rules` as `Production` objects."""
        return (Grammar(self.ordinary_rules, self.start, False) if self.parent_form else self).productions

    def flattened(self) -> Grammar:
        """Turn a latent model into one whose nonterminals are its subsymbols, such as `NP^3`.

        A tree then has many derivations. Any other grammar is returned as it is.
        """
        if not (self.trained and self.trained.latent):
            return self
        rules, plain = self.trained.latent.flattened(self.rules)
        labels = (self.trained.shown.get(self.nonterminals[symbol]) for symbol in plain.tolist())
        shown = {name: label for name, label in zip(rules.nonterminals, labels, strict=True) if label is not None}
        return evolve(self, rules=rules, trained=evolve(self.trained, shown=shown, latent=None))

    def to_text(self, notation: Notation = "gr", *, quotes_all: bool = True) -> str:
        """Return the grammar as text that `from_text` reads back.

        Args:
            notation: "gr", "nltk" or "bitpar".
            quotes_all: if False, the "gr" notation quotes only the words that need it.

        Raises:
            OptionError: if the notation is unknown.
        """
        if notation not in ("gr", "nltk", "bitpar"):
            raise OptionError(f"unknown notation {notation!r}: choose gr, nltk or bitpar")
        if notation == "gr":
            lines = gr_lines(self.rules, self.start, self.parent_form, quotes_all)
        else:
            lines = (nltk_lines if notation == "nltk" else bitpar_lines)(self.ordinary_rules, self.start)
        return "".join(f"{line}\n" for line in lines)

    def write(self, path: str | os.PathLike[str], notation: Notation | None = None, *, quotes_all: bool = True) -> None:
        """Write the grammar to a file. An existing file is replaced only once the new one is complete.

        Args:
            path: the file. A `.gz` file is compressed, and BitPar's `NAME.rules` gets a `NAME.lex` beside it.
            notation: "gr", "nltk" or "bitpar". By default a model is stored as a model, and any other grammar in the
                notation that the file's name suggests, or else in "gr".
            quotes_all: if False, the "gr" notation quotes only the words that need it.

        Raises:
            OptionError: if a file of this name would be read back in another notation.
            InputError: if BitPar's lexicon would replace an unrelated file.
        """
        if self.trained and notation is None:
            write_bytes(path, model_bytes(self.rules, self.trained, self.tokenizes))
            return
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
        """Return the label that trees show for a nonterminal, or None if they leave its node out."""
        if self.trained:
            return self.trained.shown.get(nonterminal)
        return plain_name(nonterminal) if self.parent_form else nonterminal

    def terminal_for(self, token: str) -> str | None:
        """Return the terminal that a token matches, or None if there is none.

        The token is tried as typed, then without quotes, then as a treebank spells it. A model maps any other token to
        one of its classes of unknown words.
        """
        if token in self._vocabulary:
            return token
        if self.trained:
            return self.trained.terminal_for(token, self._by_model_spelling)
        return next((word for word in other_spellings(token) if word in self._vocabulary), None)

    def terminals_for(self, tokens: Sequence[str]) -> Sequence[str | None]:
        """Return the `terminal_for` each token of a sentence.

        If a model has only directed quotation marks, the sentence's plain ones are taken to open and close in turn.
        """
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
        """A model's terminals, each under itself and under its `model_spelling`, which older models may not use."""
        return {model_spelling(word): word for word in self.terminals} | {word: word for word in self.terminals}

    def __repr__(self) -> str:
        return (
            f"<Grammar from {self.start}: {len(self.rules.parents)} rules, "
            f"{len(self.nonterminals)} nonterminals, {len(self.terminals)} terminals>"
        )
