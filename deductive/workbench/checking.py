"""All that is wrong with a grammar, or odd about it."""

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
from deductive.workbench.findings import Finding, Located, Place
from deductive.workbench.mass import weigh
from deductive.workbench.perplexity import Perplexity

Path = str | os.PathLike[str]
# A file, or its lines.
Text = Path | Iterable[str]
Lines = list[tuple[Place, str]]


@frozen
class Report:
    """Attributes:
    findings: the faults come first.
    total: the probability that a derivation ends.
    expected_length: the mean number of words in those that do.
    perplexity: that of the sentences, if there were any.
    """

    grammar: Grammar
    findings: Sequence[Finding]
    total: float
    expected_length: float
    perplexity: Perplexity | None

    @property
    def faults(self) -> list[Finding]:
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
    """Of grammar files, or of one `Grammar`, which has no lines to name. The others are a file or its lines."""
    paths = [source for source in sources if not isinstance(source, Grammar)]
    if not sources or (len(sources) > 1 and len(paths) < len(sources)):
        raise OptionError("check takes grammar files, or one Grammar")
    only = sources[0]
    located = (
        Located(only, "<grammar>") if isinstance(only, Grammar) else Located.read(paths, start, raw_weights, encoding)
    )
    listed = _lines(words, "<words>", encoding, read_lines) if words is not None else None
    given = _lines(sentences, "<sentences>", encoding, read_sentence_lines) if sentences is not None else None

    listed_words = [(place, word) for place, line in listed or () for word in _words_in(line)]
    allowed = {located.grammar.terminal_for(word) or word for _, word in listed_words}
    mass, perplexity = weigh(located), None
    findings = [
        *structure.barren_symbols(located),
        *mass.findings,
        *(_against_list(located, listed_words, allowed) if listed is not None else ()),
        *structure.likely_typos(located, allowed),
        *structure.other_notations(located, allowed),
        *structure.odd_sums(located),
        *structure.unreachable_symbols(located),
        *structure.duplicates(located),
        *structure.cycles(located),
    ]
    if given is not None:
        try:
            perplexity, uncovered = _against_sentences(located, given, max_length, jobs)
            findings += uncovered
        except DivergenceError as error:
            findings.append(Finding(Place(located.name), "inconsistent", str(error), True))
    findings.sort(key=lambda finding: not finding.is_fault)
    return Report(located.grammar, findings, mass.total, mass.expected_length, perplexity)


def _lines(text: Text, name: str, encoding: str, read: Callable[[Path, str], Iterable[str]]) -> Lines:
    if isinstance(text, str | os.PathLike):
        name, text = display_name(text), read(text, encoding)
    return [(Place(name, number), line) for number, line in enumerate(text, 1) if line.strip()]


def _words_in(line: str) -> list[str]:
    """A lone `#` is a word, and with more after it a comment."""
    fields = split_fields(line)
    return [] if len(fields) > 1 and fields[0].startswith("#") else fields


def _against_list(located: Located, listed: Lines, allowed: set[str]) -> Iterator[Finding]:
    grammar, rules = located.grammar, located.grammar.ordinary_rules
    for symbol, rule in sorted(located.first_uses.items(), key=lambda use: use[1]):
        word = grammar.terminals[symbol - len(grammar.nonterminals)] if symbol >= len(grammar.nonterminals) else None
        if word is not None and word not in allowed and not (grammar.trained and is_signature(word)):
            message = f"{word} is not in the word list; correct it, or if it is a nonterminal, give it rules"
            yield Finding(located.places[rule][0], "unlisted", message, True)
    reached = rules.select(rules.productive).reachable_from(rules.nonterminals.index(grammar.start))
    generated = {rules.terminals[k] for k in np.flatnonzero(reached[len(rules.nonterminals) :]).tolist()}
    for word, place in reversed({word: place for place, word in reversed(listed)}.items()):
        terminal = grammar.terminal_for(word)
        if terminal not in generated or (grammar.trained and is_signature(terminal or "")):
            remedy = "no derivation can use its rules" if terminal and not grammar.trained else "add a rule for it"
            yield Finding(place, "ungenerated", f"{word} is never generated; {remedy}", True)


def _against_sentences(
    located: Located, lines: Lines, max_length: int, jobs: int | None
) -> tuple[Perplexity, list[Finding]]:
    grammar, perplexity = located.grammar, Perplexity()
    sentences = [line.rstrip("\r\n").removeprefix("\ufeff") for _, line in lines]
    counts, lengths, logs, faults, refused = EStep(grammar.flattened(), max_length=max_length, jobs=jobs)(sentences)
    for length, log_probability in zip(lengths, logs, strict=True):
        perplexity.add(length, log_probability)
    if stuck := [place for place in faults if place not in refused]:
        failures = [(sentences[k], Parse((), None, reason=faults[k])) for k in stuck]
        faults |= zip(
            stuck, Parser(grammar, semiring="inside", max_length=max_length).reasons(failures, jobs), strict=True
        )
    findings = [Finding(lines[place][0], "uncovered", f"not covered: {reason}") for place, reason in faults.items()]
    for rule in np.flatnonzero(counts == 0).tolist() if len(faults) < len(lines) and not grammar.trained else ():
        message = f"no parse uses {located.rule_text(rule)}; add a sentence for it, or lower its weight"
        findings.append(Finding(located.places[rule][0], "unused", message))
    return perplexity, findings
