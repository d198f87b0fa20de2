"""Checks a grammar for faults and oddities: by itself, against a word list, and against sentences."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from attrs import frozen

from deductive._util.files import display_name, read_lines, read_sentence_lines, split_fields
from deductive._util.limits import DEFAULT_MAX_LENGTH
from deductive.errors import DivergenceError, OptionError
from deductive.grammar import Grammar
from deductive.grammar.signatures import is_signature
from deductive.parser.e_step import EStep
from deductive.parser.parser import Parse, Parser
from deductive.workbench import structure
from deductive.workbench.findings import Finding, LocatedGrammar, Place
from deductive.workbench.mass import total_mass
from deductive.workbench.perplexity import Perplexity

Path = str | os.PathLike[str]
# The path of a file, or its lines.
Text = Path | Iterable[str]
# Lines or words, each with the place where it was read.
Lines = list[tuple[Place, str]]


@frozen
class Report:
    """What `check` found out about a grammar.

    Attributes:
        grammar: The grammar that was checked.
        findings: The faults, and then the remarks.
        total: The total weight of all finite derivations. For a PCFG, it is the probability that a derivation ends.
        expected_length: The mean number of words in those derivations.
        perplexity: The perplexity of the test sentences, or None if there were none.
    """

    grammar: Grammar
    findings: Sequence[Finding]
    total: float
    expected_length: float
    perplexity: Perplexity | None

    @property
    def faults(self) -> list[Finding]:
        """The findings that are faults, without the remarks."""
        return [finding for finding in self.findings if finding.is_fault]


def check(
    *sources: Path | Grammar,
    words: Text | None = None,
    sentences: Text | None = None,
    start: str | None = None,
    raw_weights: bool = False,
    encoding: str = "utf-8",
    max_length: int = DEFAULT_MAX_LENGTH,
    jobs: int | None = None,
) -> Report:
    """Find a grammar's faults, such as symbols that derive nothing, lost probability, cycles and likely typos.

    Args:
        *sources: Grammar files, which are merged, or one `Grammar`. Only findings in text files have line numbers.
        words: A word list, as a path or as its lines. The grammar must generate all these words, and no others.
        sentences: Test sentences, as a path or as its lines. The report then has their perplexity, and findings for the
            sentences that have no parse and for the rules that no parse uses.
        start: The start symbol, in place of the files' own.
        raw_weights: Whether to take the files' weights as they are, without normalising each nonterminal's.
        encoding: The encoding of all the files.
        max_length: A test sentence with more tokens is not parsed, and counts as not covered.
        jobs: How many threads parse the test sentences. The default is one for each core.

    Returns:
        The findings, with the grammar's total probability and expected sentence length.

    Raises:
        OptionError: There is no source, or a `Grammar` is given together with other sources.
        DeductiveError: A file cannot be read, or is not a grammar.
    """
    paths = [source for source in sources if not isinstance(source, Grammar)]
    if not sources or (len(sources) > 1 and len(paths) < len(sources)):
        raise OptionError("check takes grammar files, or one Grammar")
    if isinstance(sources[0], Grammar):
        located = LocatedGrammar(sources[0], "<grammar>")
    else:
        located = LocatedGrammar.read(paths, start, raw_weights, encoding)
    word_lines = _lines(words, "<words>", encoding, read_lines) if words is not None else None
    sentence_lines = _lines(sentences, "<sentences>", encoding, read_sentence_lines) if sentences is not None else None

    listed_words = [(place, word) for place, line in word_lines or () for word in _words_in(line)]
    allowed = {located.grammar.terminal_for(word) or word for _, word in listed_words}
    mass, perplexity = total_mass(located), None
    findings = [
        *structure.unproductive_symbols(located),
        *mass.findings,
        *(_against_list(located, listed_words, allowed) if word_lines is not None else ()),
        *structure.likely_typos(located, allowed),
        *structure.misread_notation(located, allowed),
        *structure.unnormalized_nltk_weights(located),
        *structure.unreachable_symbols(located),
        *structure.duplicates(located),
        *structure.cycles(located),
    ]
    if sentence_lines is not None:
        try:
            perplexity, uncovered = _against_sentences(located, sentence_lines, max_length, jobs)
            findings += uncovered
        except DivergenceError as error:
            findings.append(Finding(Place(located.name), "inconsistent", str(error), True))
    findings.sort(key=lambda finding: not finding.is_fault)
    return Report(located.grammar, findings, mass.total, mass.expected_length, perplexity)


def _lines(text: Text, name: str, encoding: str, read: Callable[[Path, str], Iterable[str]]) -> Lines:
    """Read the lines that are not blank, each with its place. `name` stands for the file if `text` is no path."""
    if isinstance(text, str | os.PathLike):
        name, text = display_name(text), read(text, encoding)
    return [(Place(name, number), line) for number, line in enumerate(text, 1) if line.strip()]


def _words_in(line: str) -> list[str]:
    """List the words on a line of a word list. A lone `#` is a word, but with more after it, it starts a comment."""
    fields = split_fields(line)
    return [] if len(fields) > 1 and fields[0].startswith("#") else fields


def _against_list(located: LocatedGrammar, listed: Lines, allowed: set[str]) -> Iterator[Finding]:
    """Find the grammar's words that are not in the word list, and the listed words that it never generates."""
    grammar, rules = located.grammar, located.grammar.ordinary_rules
    for symbol, rule in sorted(located.first_uses.items(), key=lambda use: use[1]):
        if symbol < len(grammar.nonterminals):
            continue
        word = grammar.terminals[symbol - len(grammar.nonterminals)]
        if word not in allowed and not (grammar.trained and is_signature(word)):
            message = f"{word} is not in the word list; correct it, or if it is a nonterminal, give it rules"
            yield Finding(located.places[rule][0], "unlisted", message, True)
    reached = rules.select(rules.productive).reachable_from(rules.nonterminals.index(grammar.start))
    generated = {rules.terminals[k] for k in np.flatnonzero(reached[len(rules.nonterminals) :]).tolist()}
    # A word that is listed several times is reported once, at its first place.
    first_places = {word: place for place, word in reversed(listed)}
    for word, place in reversed(first_places.items()):
        terminal = grammar.terminal_for(word)
        if terminal not in generated or (grammar.trained and is_signature(terminal or "")):
            remedy = "no derivation can use its rules" if terminal and not grammar.trained else "add a rule for it"
            yield Finding(place, "ungenerated", f"{word} is never generated; {remedy}", True)


def _against_sentences(
    located: LocatedGrammar, lines: Lines, max_length: int, jobs: int | None
) -> tuple[Perplexity, list[Finding]]:
    """Compute the sentences' perplexity, and find those without a parse and the rules that no parse uses."""
    grammar, perplexity = located.grammar, Perplexity()
    sentences = [line.rstrip("\r\n").removeprefix("\ufeff") for _, line in lines]
    # One E step of EM gives both each sentence's probability and each rule's expected count.
    e_step = EStep(grammar.flattened(), max_length=max_length, jobs=jobs)
    counts, lengths, log_probabilities, reasons, refused = e_step(sentences)
    for length, log_probability in zip(lengths, log_probabilities, strict=True):
        perplexity.add(length, log_probability)
    if unparsed := [index for index in reasons if index not in refused]:
        failures = [(sentences[index], Parse((), None, reason=reasons[index])) for index in unparsed]
        diagnoses = Parser(grammar, semiring="inside", max_length=max_length).reasons(failures, jobs)
        reasons |= zip(unparsed, diagnoses, strict=True)
    findings = [Finding(lines[index][0], "uncovered", f"not covered: {reason}") for index, reason in reasons.items()]
    if len(reasons) < len(lines) and not grammar.trained:
        for rule in np.flatnonzero(counts == 0).tolist():
            message = f"no parse uses {located.rule_text(rule)}; add a sentence for it, or lower its weight"
            findings.append(Finding(located.places[rule][0], "unused", message))
    return perplexity, findings
