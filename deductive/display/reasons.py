"""Diagnoses and verdicts in words."""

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

MOST_CONTEXT = 5
_MARKUP = {"--brackets to parse": r"\[!?[A-Z]+", "--tagged to parse": r".+/[A-Z]+", "--trees to why": r"\([A-Z]+"}


def unknown_text(unknown: Mapping[str, Sequence[str]]) -> str:
    words = (f"{word!r}{f' (did you mean {some([*map(repr, near)])}?)' * bool(near)}" for word, near in unknown.items())
    flags = [flag for flag, form in _MARKUP.items() if any(re.fullmatch(form, word) for word in unknown)]
    hint = f" (if that is markup, pass {flags[0]})" if flags else ""
    return f"unknown word{'s' * (len(unknown) > 1)} {', '.join(words)}{hint}"


def _words(tokens: Sequence[str], span: Span) -> str:
    own = tokens[span.start : span.end]
    return " ".join(own if len(own) <= MOST_CONTEXT else [*own[:2], "…", *own[-2:]])


def stuck_text(diagnosis: Diagnosis) -> str:
    tokens, prefix = diagnosis.tokens, diagnosis.prefix
    words = [*dict.fromkeys(word for own in diagnosis.expected.values() for word in own[: MOST_NAMED + 1])]
    expected = [*map(repr, words)] if len(words) <= MOST_NAMED else list(diagnosis.expected)
    expected = ["the end"] * diagnosis.can_end + expected
    if not expected:
        return "the grammar derives no sentence at all"
    before = " ".join(["…"] * (prefix > MOST_CONTEXT) + [*tokens[max(0, prefix - MOST_CONTEXT) : prefix]])
    if prefix == len(tokens):
        return f"the sentence ends too soon: expected {some(expected)}"
    where = f"after {before!r}" if prefix else "first"
    if repr(tokens[prefix]) in expected:
        return f"stuck at word {prefix + 1}, {tokens[prefix]!r}: it cannot have that tag {where}"
    return f"stuck at word {prefix + 1}, {tokens[prefix]!r}: expected {some(expected)} {where}"


def fragments_text(diagnosis: Diagnosis) -> str:
    words = ((span.label, _words(diagnosis.tokens, span)) for span in diagnosis.fragments)
    return " ".join(f"[{label} {own}]" if label else own for label, own in words)


def diagnosis_text(diagnosis: Diagnosis, between: str = "; ") -> str:
    if diagnosis.is_derived:
        return "the grammar derives this sentence"
    parts = [unknown_text(diagnosis.unknown)] if diagnosis.unknown else []
    parts.append(stuck_text(diagnosis))
    return between.join(parts + [f"fewest pieces: {fragments_text(diagnosis)}"] * bool(diagnosis.tokens))


def as_record(found: Diagnosis | Verdict) -> dict[str, Any]:
    """In JSON's types."""

    def plain(value: Any) -> Any:
        if isinstance(value, Production | Tree):
            return _rule(value) if isinstance(value, Production) else str(value)
        if isinstance(value, Mapping) or hasattr(value, "_asdict"):
            return {key: plain(own) for key, own in (value if isinstance(value, Mapping) else value._asdict()).items()}
        return [*map(plain, value)] if isinstance(value, list | tuple) else None if value == -math.inf else value

    return {name: plain(value) for name, value in asdict(found, recurse=False).items()}


def _rule(rule: Production) -> str:
    return " ".join([rule.parent, "->", *map(str, rule.children or ["ε"])])


def verdict_text(verdict: Verdict) -> str:
    tokens, lines = verdict.tree.leaves(), []
    if verdict.tree.label != verdict.start:
        lines.append(f"the root is {verdict.tree.label}, and the start symbol is {verdict.start}")
    for rule, span, nearest in verdict.missing:
        hint = f"; it has {some([*map(_rule, nearest)], ' and ')}" * bool(nearest)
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
