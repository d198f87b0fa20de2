"""Rules that end in their weight, as many courses write them: `S -> NP VP ; 0.8`, or the same between tabs.

Their symbols mean what they do in a `.gr` file. A file has one way of setting its weights off, its *layout*.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from deductive.errors import GrammarError
from deductive.files import split_fields
from deductive.grammar.formats.listing import ANY_ARROW, NUMBER, Listing, is_number
from deductive.grammar.spelling import is_quoted, quote
from deductive.grammar.start import StartLine

# How many of a file's first rules decide on its layout.
SAMPLE = 100
BRACKETS, SPACE = "[]", " "
# A weight stands in brackets of any shape, or after a mark, or after a space. The first that fits is taken.
_LAYOUTS = (BRACKETS, ";", "#", "|||", "|", ":", ",", "@", "=", SPACE)
_SPACED_ARROW = re.compile(rf"([^ ]+) (?:{ANY_ARROW})(?: |$)")
_JOINED_ARROW = re.compile(rf"([^ ]+?) ?(?:{ANY_ARROW}) ?")
_OTHER_SEPARATOR = re.compile(r"([^ ]+) (?::|=|\|\|\|)(?: |$)|([^ ]+): ")
_NO_ARROW = re.compile(r"([^ ]+) ?")
_BRACKETS_FIRST = re.compile(rf"(\[{NUMBER}\]) (.+)")
_HEADER = re.compile(r"(?i).+[ ,;](p|prob\w*|weights?|counts?|freq\w*)")
_START = re.compile(rf"(?i:start\w*:? )?([^ ;,]+)(?: ?; ?{NUMBER})?")
_EMPTY_STRING = ("ε", "ϵ", "<eps>", "<epsilon>")
Line = tuple[int, str]


class _Rule(NamedTuple):
    line: int
    parent: str
    children: tuple[str, ...]
    weight: str


def weight_layout(lines: Sequence[str]) -> str | None:
    """How the file sets off the weights at the ends of its rules; None if it has none there."""
    sample = [text for _, text in islice(_rule_lines(lines), SAMPLE) if " " in text or not _START.fullmatch(text)]
    if sample and _is_header(sample[0]):
        del sample[0]
    if 2 * sum(map(_may_end_in_weight, sample)) <= len(sample):
        return None
    for layout in _LAYOUTS:
        found = [match for text in sample if (match := _alternative(layout).match(text))]
        # Without its number, a line must still be a rule: `D --> 7` and `, -> , 1.0` have no weight and no mark.
        if 2 * len(found) > len(sample) and any(_has_child(match["symbols"], layout) for match in found):
            return None if _are_no_weights(layout, found, sample) else layout
    return None


def _rule_lines(lines: Iterable[str]) -> Iterator[Line]:
    """With single spaces, and without comments and directives. Some courses give a phrase's `[weight]` in front."""
    for number, line in enumerate(lines, 1):
        if (text := " ".join(split_fields(line))) and not text.startswith(("#", "//", "%start")):
            found = _BRACKETS_FIRST.fullmatch(text)
            yield number, f"{found[2]} {found[1]}" if found else text


def _is_header(text: str) -> bool:
    return bool(_HEADER.fullmatch(text)) and not _JOINED_ARROW.match(text)


def _may_end_in_weight(text: str) -> bool:
    """A quick test, which spares most files the trial of each layout."""
    if is_number(text.partition(" ")[0]) and not _SPACED_ARROW.match(text):
        return False
    return text.rstrip(" .;])>}")[-1:].isdecimal() or " #" in text or " //" in text


def _has_child(symbols: str, layout: str) -> bool:
    if arrow := _SPACED_ARROW.match(symbols) or _JOINED_ARROW.match(symbols):
        return arrow.end() < len(symbols)
    return " " in symbols or layout in symbols[1:]


def _are_no_weights(layout: str, found: Sequence[re.Match[str]], sample: Sequence[str]) -> bool:
    """Whether whole numbers at the ends of rules with arrows are rather symbols, or comments that number the rules."""
    numbers = [match["weight"] for match in found]
    if not all(map(str.isdecimal, numbers)) or not all(map(_JOINED_ARROW.match, (match[0] for match in found))):
        return False
    if layout == "#":
        return len(numbers) > 1 and all(float(after) == float(before) + 1 for before, after in pairwise(numbers))
    parents = {text.partition(" ")[0] for text in sample}
    others = {symbol for match in found for symbol in match["symbols"].split(" ")[2:]} - parents
    has_only_numbers = all(map(_SPACED_ARROW.match, sample)) and all(is_number(own) or own == "|" for own in others)
    return layout == SPACE and (len(found) < 0.9 * len(sample) or has_only_numbers or parents.issuperset(numbers))


@cache
def _alternative(layout: str) -> re.Pattern[str]:
    """Matches symbols and their weight, up to the `|` before another alternative or to the end of the line."""
    weight = rf"(?P<weight>{NUMBER})"
    if layout == BRACKETS:
        weighted = rf" ?[\[(<{{] ?{weight} ?[\])>}}]"
    elif layout == SPACE:
        weighted = rf"(?: |(?<= )|^){weight}"
    else:
        # The comma in `0,5` is no mark; and in `QP -> # 5 # 0.3` the weight is the last number.
        weighted = rf" ?(?!(?<= \d),\d){re.escape(layout)} ?{weight}(?! # ?{NUMBER}$)"
    return re.compile(rf"(?P<symbols>.*?){weighted}(?: ?\| ?(?=.)|;?$|;? (?:#|//).*)")


def list_weight_last(name: str, lines: Sequence[str], layout: str) -> Listing:
    """Read a file for which `weight_layout` gave this layout."""
    listing, texts = Listing(name), [*_rule_lines(lines)]
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("%start"):
            listing.read_directive(split_fields(line), number)
    if _is_header(texts[0][1]):
        del texts[0]
    if layout in (",", ";") and all(layout in text.rpartition(layout)[0] for _, text in texts):
        # A spreadsheet's columns.
        texts, layout = [(number, " ".join(split_fields(text.replace(layout, " ")))) for number, text in texts], SPACE
    head = _head_pattern([text for _, text in texts if not _START.fullmatch(text)])
    rules = list[_Rule]()
    for number, text in texts:
        is_rule = (_alternative(layout) if head is _NO_ARROW else head).match(text)
        if not rules and not is_rule and (start := _START.fullmatch(text)):
            listing.start_lines.append(StartLine(start[1], f"{name}:{number}"))
        else:
            rules += _rules_in(name, (number, text), head, layout)
    if any("#" in rule.children for rule in rules):
        rules += _rules_of_pound_tag(name, lines, head, layout)
    if not rules:
        raise GrammarError(f"{name}:{texts[0][0]}: this seems to name the start symbol, but no rule follows it")
    weights = [listing.read_weight(rule.weight, rule.line) for rule in rules]
    rules = _with_words_quoted(name, rules)
    if layout == "#" and _needs_no_weights(rules, texts):
        _refuse_possible_comments(name, rules, weights)
    if layout == SPACE and _needs_no_weights(rules, texts):
        _refuse_possible_words(name, rules)
    _refuse_second_numbers(name, rules)
    for rule, weight in zip(rules, weights, strict=True):
        listing.add(rule.line, weight, rule.parent, rule.children)
    return listing


def _head_pattern(texts: Sequence[str]) -> re.Pattern[str]:
    """What matches a rule's parent and its arrow. Where only some parents hold an arrow, it is part of their names."""
    spaced = sum(bool(_SPACED_ARROW.match(text)) for text in texts)
    if spaced == len(texts):
        return _SPACED_ARROW
    for pattern in (_JOINED_ARROW, _OTHER_SEPARATOR):
        if all(map(pattern.match, texts)):
            return pattern
    return _SPACED_ARROW if spaced else _NO_ARROW


def _rules_in(name: str, line: Line, head: re.Pattern[str], layout: str) -> Iterator[_Rule]:
    number, text = line
    if not (begun := head.match(text)):
        raise GrammarError(f"{name}:{number}: this line lacks the arrow that other rules have; a comment begins with #")
    parent, position = begun[1] or begun[2], begun.end()
    while True:
        if not (found := _alternative(layout).match(text, position)):
            example = {BRACKETS: "[0.5]", SPACE: "0.5"}.get(layout, f"{layout} 0.5")
            raise GrammarError(
                f"{name}:{number}: this rule does not end in a weight as the others do; end it like `{example}`"
            )
        children = tuple(split_fields(found["symbols"]))
        if doubt := _doubt_about(children, found["weight"], layout):
            raise GrammarError(f"{name}:{number}: {doubt}")
        yield _Rule(number, parent, children, found["weight"])
        if (position := found.end()) == len(text):
            return


def _doubt_about(children: tuple[str, ...], weight: str, layout: str) -> str | None:
    if not children and layout == SPACE and weight.isdecimal():
        return (
            f"{weight} could be a word, or the weight of an empty rule; "
            f'give the word a weight ("{weight}" 1), or write the weight as {weight}.0'
        )
    if "|" in children[1:-1]:
        return 'each alternative needs a weight of its own before the |; if that is a word, quote it: "|"'
    if len(children) == 1 and children[0] in _EMPTY_STRING:
        return f"{children[0]} could be a word or the empty string; quote the word, or give the rule no children"
    return None


def _rules_of_pound_tag(name: str, lines: Sequence[str], head: re.Pattern[str], layout: str) -> Iterator[_Rule]:
    """The rules of the Penn Treebank's tag `#`, which look like comments. Each has one child."""
    for number, line in enumerate(lines, 1):
        if (fields := split_fields(line))[:1] == ["#"] and (begun := head.match(text := " ".join(fields))):
            found = _alternative(layout).match(text, begun.end())
            if found and len(split_fields(found["symbols"])) == 1:
                yield from _rules_in(name, (number, text), head, layout)


def _with_words_quoted(name: str, rules: Sequence[_Rule]) -> list[_Rule]:
    """Puts double quotes on the words that a `.gr` file would need them for.

    Single quotes count as quotes if most words have them, since a treebank has words such as `'n'`. A parent whose
    only rule is itself, as in `NN -> NN`, is a tag over a word.
    """
    parents = Counter(rule.parent for rule in rules)
    words = {rule.children[0] for rule in rules if len(rule.children) == 1} - parents.keys()
    has_quotes = 2 * sum(bool(re.fullmatch("'.+'|\".+\"", word)) for word in words) >= len(words)
    found = []
    for rule in rules:
        children = list(rule.children)
        if children == [rule.parent] and parents[rule.parent] == 1:
            children = [quote(rule.parent)]
        for position, child in enumerate(children):
            if has_quotes and len(child) > 2 and child[0] == "'" and child not in parents:
                if child[-1] == "'":
                    children[position] = quote(child[1:-1])
                elif any(later.endswith("'") for later in children[position:]):
                    raise GrammarError(f"{name}:{rule.line}: a word is one token and cannot hold a space; quote each")
        found.append(rule._replace(children=tuple(children)))
    return found


def _needs_no_weights(rules: Sequence[_Rule], texts: Sequence[Line]) -> bool:
    """Rules with `-->` or with quoted words may do without weights, so their last numbers could be something else."""
    has_quoted_words = any(is_quoted(child) and child != quote(own.parent) for own in rules for child in own.children)
    has_nltks_arrow = all(text.split(" ")[1:2] == ["->"] for _, text in texts)
    return (has_quoted_words and has_nltks_arrow) or all(text.split(" ")[1:2] == ["-->"] for _, text in texts)


def _refuse_possible_words(name: str, rules: Sequence[_Rule]) -> None:
    """Whole numbers are taken for counts only if one follows nothing but nonterminals, as in `S --> NP VP 3`."""
    parents = {rule.parent for rule in rules}
    if all(rule.weight.isdecimal() and not parents.issuperset(rule.children) for rule in rules):
        raise GrammarError(
            f"{name}:{rules[0].line}: the number at the end of each rule could be its weight or a symbol; "
            f'write a weight as {rules[0].weight}.0, and a word as "{rules[0].weight}"'
        )


def _refuse_possible_comments(name: str, rules: Sequence[_Rule], weights: Sequence[float]) -> None:
    totals = defaultdict[str, float](float)
    for rule, weight in zip(rules, weights, strict=True):
        totals[rule.parent] += weight
    for rule in rules:
        if not math.isclose(totals[rule.parent], 1, abs_tol=0.02):
            raise GrammarError(
                f"{name}:{rule.line}: the numbers after # could be weights or comments, and those of {rule.parent} "
                "do not sum to one; remove each # if they are weights, or else the comments"
            )


def _refuse_second_numbers(name: str, rules: Sequence[_Rule]) -> None:
    parents = {rule.parent for rule in rules}
    lasts = [rule.children[-1] if len(rule.children) > 1 else "" for rule in rules]
    if len(parents) > 1 and all(is_number(last.strip("[]()")) and last not in parents for last in lasts):
        raise GrammarError(
            f"{name}:{rules[0].line}: each rule ends in two numbers; keep only the weight, "
            f'or if the first is a word, quote it: "{lasts[0]}"'
        )
