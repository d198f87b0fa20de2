"""Explains in words why a sentence has no parse (a `Diagnosis`), or why a tree is not found (a `Verdict`)."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import asdict

from deductive._util.wording import MOST_NAMED, some
from deductive.grammar import Production
from deductive.parser.diagnosis import Diagnosis
from deductive.parser.verdicts import Verdict
from deductive.text.sentences import Span
from deductive.treebank import Tree

# The most words that a message quotes from a sentence in one place.
MOST_CONTEXT = 5
# An unknown word that matches one of these patterns is probably markup, which that option would read.
_MARKUP = {"--brackets to parse": r"\[!?[A-Z]+", "--tagged to parse": r".+/[A-Z]+", "--trees to why": r"\([A-Z]+"}


def unknown_text(unknown: Mapping[str, Sequence[str]]) -> str:
    """Name the unknown words, each with the known words of similar spelling that `unknown` gives for it."""
    words = []
    for word, similar in unknown.items():
        suggestion = f" (did you mean {some([*map(repr, similar)])}?)" if similar else ""
        words.append(f"{word!r}{suggestion}")
    flags = [flag for flag, pattern in _MARKUP.items() if any(re.fullmatch(pattern, word) for word in unknown)]
    hint = f" (if that is markup, pass {flags[0]})" if flags else ""
    return f"unknown {'words' if len(unknown) > 1 else 'word'} {', '.join(words)}{hint}"


def _words(tokens: Sequence[str], span: Span) -> str:
    """Quote a span's words, with an ellipsis for the middle of a long one."""
    words = tokens[span.start : span.end]
    return " ".join(words if len(words) <= MOST_CONTEXT else [*words[:2], "…", *words[-2:]])


def stuck_text(diagnosis: Diagnosis) -> str:
    """Say where the sentence stops being a prefix of any that the grammar derives, and what could come there."""
    tokens, prefix = diagnosis.tokens, diagnosis.prefix
    words = [
        *dict.fromkeys(word for alternatives in diagnosis.expected.values() for word in alternatives[: MOST_NAMED + 1])
    ]
    expected = [*map(repr, words)] if len(words) <= MOST_NAMED else list(diagnosis.expected)
    if diagnosis.can_end:
        expected.insert(0, "the end")
    if not expected:
        return "the grammar derives no sentence at all"
    before = " ".join(tokens[max(0, prefix - MOST_CONTEXT) : prefix])
    if prefix > MOST_CONTEXT:
        before = f"… {before}"
    if prefix == len(tokens):
        return f"the sentence ends too soon: expected {some(expected)}"
    where = f"after {before!r}" if prefix else "first"
    if repr(tokens[prefix]) in expected:
        return f"stuck at word {prefix + 1}, {tokens[prefix]!r}: it cannot have that tag {where}"
    return f"stuck at word {prefix + 1}, {tokens[prefix]!r}: expected {some(expected)} {where}"


def fragments_text(diagnosis: Diagnosis) -> str:
    """Write the sentence as the fewest constituents and lone words that cover it."""
    fragments = ((span.label, _words(diagnosis.tokens, span)) for span in diagnosis.fragments)
    return " ".join(f"[{label} {text}]" if label else text for label, text in fragments)


def diagnosis_text(diagnosis: Diagnosis, between: str = "; ") -> str:
    """Say why a sentence has no parse: its unknown words, where it gets stuck, and the pieces that do parse."""
    if diagnosis.is_derived:
        return "the grammar derives this sentence"
    parts = [unknown_text(diagnosis.unknown)] if diagnosis.unknown else []
    parts.append(stuck_text(diagnosis))
    if diagnosis.tokens:
        parts.append(f"fewest pieces: {fragments_text(diagnosis)}")
    return between.join(parts)


def as_record(explanation: Diagnosis | Verdict) -> dict[str, Any]:
    """Convert a diagnosis or a verdict to JSON's types, for `why --format json`."""
    return {name: _plain(value) for name, value in asdict(explanation, recurse=False).items()}


def _plain(value: Any) -> Any:
    """Convert a field to JSON's types. A rule or a tree becomes text, and a log probability of minus infinity null."""
    if isinstance(value, Production):
        return _rule(value)
    if isinstance(value, Tree):
        return str(value)
    if hasattr(value, "_asdict"):  # a named tuple
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return None if value == -math.inf else value


def _rule(rule: Production) -> str:
    return " ".join([rule.parent, "->", *map(str, rule.children or ["ε"])])


def verdict_text(verdict: Verdict) -> str:
    """Say whether the parser finds an expected tree or, if not, what stops it: a rule, pruning or a better tree."""
    tokens, lines = verdict.tree.leaves(), []
    if verdict.tree.label != verdict.start:
        lines.append(f"the root is {verdict.tree.label}, and the start symbol is {verdict.start}")
    for rule, span, nearest in verdict.missing:
        hint = f"; it has {some([*map(_rule, nearest)], ' and ')}" if nearest else ""
        lines.append(f"the grammar lacks {_rule(rule)}, for {_words(tokens, span)!r}{hint}")
    if verdict.dropped:
        span, kept = verdict.dropped
        cell = f"the cell {span.start}:{span.end}, {_words(tokens, span)!r}"
        lines.append(f"pruning dropped {span.label} from {cell}, which has {some(kept, ' and ') or 'nothing'}")
    if str(verdict.tree) == str(verdict.best_tree):
        return f"the parser finds this tree, with log probability {verdict.value:z.4f}"
    if verdict.value > -math.inf:
        lines.append(f"the grammar has this tree, with log probability {verdict.value:z.4f}")
    elif not lines:
        lines.append("the model does not have this tree, or its coarse pass drops it")
    if verdict.best_tree:
        lines.append(f"the parser finds, with log probability {verdict.best_value:z.4f}: {verdict.best_tree}")
    return "\n".join(lines)
