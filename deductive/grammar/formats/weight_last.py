"""Rules that end in their weight, as many courses write them: `S -> NP VP ; 0.8`, or the same between tabs.

Their symbols mean what they do in a `.gr` file. A file has one way of setting its weights off, its *layout*.
"""

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from deductive._util.files import split_fields
from deductive.errors import GrammarError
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
_WEIGHT_NAME = r"(?i:p|pr|prob\w*|w|weights?|counts?|freq\w*)"
_HEADER = re.compile(rf'.+[ ,;]"?{_WEIGHT_NAME}"?')
# `30%`, `½` and `p=0.3` are found as weights so that they are refused, and not taken for words.
_UNREAD_WEIGHT = re.compile(rf"{NUMBER} ?%|\d*[¼-¾⅐-⅞]|\d+⁄\d+|{_WEIGHT_NAME}[=:]{NUMBER}%?")
# As in a `.gr` file, no comment begins at the first child. In NLTK's notation, one needs no space before it.
_COMMENT = re.compile(r" (?:#|//).*")
_FIRST_CHILD = re.compile(rf"[^ ]+ (?:(?:{ANY_ARROW}|[:=]|\|\|\|) )?(?P<child>[^ ]+)")
_NLTK_COMMENT = re.compile(r"""(?P<rule>[\w/^<>-]+ ?(?<!-)->(?:[\w/^<>| -]|'[^']+'|"[^"]+")*[\w>'"])#.*""")
_POUND_TAG_RULE = re.compile(rf"# (?:(?:{ANY_ARROW}|[:=]|\|\|\|) |[#£] )")
_START = re.compile(rf"(?i:start\w*:? )?([^ ;,]+)(?: ?; ?{NUMBER})?")
_EMPTY_STRING = ("ε", "ϵ", "<eps>", "<epsilon>")
Line = tuple[int, str]


class _Rule(NamedTuple):
    line: int
    parent: str
    children: tuple[str, ...]
    weight: str
    is_joined: bool


def weight_layout(lines: Sequence[str]) -> str | None:
    """How the file sets off the weights at the ends of its rules; None if it has none there."""
    sample = [text for _, text in islice(_rule_lines(lines), SAMPLE) if " " in text or not _START.fullmatch(text)]
    if sample and _is_header(sample[0]):
        del sample[0]
    if 2 * sum(map(_may_end_in_weight, sample)) <= len(sample):
        return None
    without_comments = [*map(_without_comment, sample)]
    for layout in _LAYOUTS:
        texts = sample if layout == "#" else without_comments
        found = [match for text in texts if (match := _alternative(layout).match(text))]
        # Without its number, a line must still be a rule: `D --> 7` and `, -> , 1.0` have no weight and no mark.
        is_usual = 2 * len(found) > len(texts) and any(_has_child(match["symbols"], layout) for match in found)
        if is_usual and not _are_parts_of_symbols(found, texts):
            return None if _are_no_weights(layout, found, texts) else layout
    return None


def _without_comment(text: str) -> str:
    if found := _NLTK_COMMENT.fullmatch(text):
        return found["rule"]
    first = _FIRST_CHILD.match(text)
    comment = _COMMENT.search(text, first.end() if first else 0)
    return text[: comment.start()] if comment else text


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
    return text.rstrip(" .;])>}%")[-1:].isnumeric() or " #" in text or " //" in text


def _has_child(symbols: str, layout: str) -> bool:
    if arrow := _SPACED_ARROW.match(symbols) or _JOINED_ARROW.match(symbols):
        return arrow.end() < len(symbols)
    return " " in symbols or layout in symbols[1:]


def _has_long_arrow(text: str) -> bool:
    return text.split(" ")[1:2] == ["-->"]


def _is_joined(found: re.Match[str]) -> bool:
    """Whether no space parts the last child from the weight and its mark. NLTK's `[p]` needs none."""
    after = found.string[found.end("symbols")]
    return bool(found["symbols"]) and after != " " and (after != "[" or _has_long_arrow(found.string))


def _are_parts_of_symbols(found: Sequence[re.Match[str]], sample: Sequence[str]) -> bool:
    """Whether the numbers belong to the symbols that they are joined to, as in `5:30` and `VP<1>`."""
    joined = [match for match in found if _is_joined(match) and _JOINED_ARROW.match(match[0])]
    if 2 * (len(found) - len(joined)) > len(sample):
        return False
    not_whole = [match for match in joined if not match["weight"].isdecimal()]
    if any(map(_has_long_arrow, sample)):
        # `VP;0.5` is no word if `VP` has rules.
        parents = {text.partition(" ")[0] for text in sample}
        return not any(match["symbols"].rpartition(" ")[2] in parents for match in not_whole)
    return not not_whole


def _are_no_weights(layout: str, found: Sequence[re.Match[str]], sample: Sequence[str]) -> bool:
    """Whether whole numbers or percentages that end rules with arrows are rather symbols, or number the rules."""
    numbers = [match["weight"] for match in found]
    are_whole = all(number.isdecimal() or _UNREAD_WEIGHT.fullmatch(number) for number in numbers)
    if not are_whole or not all(map(_JOINED_ARROW.match, (match[0] for match in found))):
        return False
    if layout == "#":
        return len(numbers) > 1 and all(float(after) == float(before) + 1 for before, after in pairwise(numbers))
    parents = {text.partition(" ")[0] for text in sample}
    others = {symbol for match in found for symbol in match["symbols"].split(" ")[2:]} - parents
    has_only_numbers = all(map(_SPACED_ARROW.match, sample)) and all(is_number(own) or own == "|" for own in others)
    may_be_symbols = layout == SPACE or any(map(_has_long_arrow, sample))
    return may_be_symbols and (len(found) < 0.9 * len(sample) or has_only_numbers or parents.issuperset(numbers))


@cache
def _alternative(layout: str) -> re.Pattern[str]:
    """Matches symbols and their weight, up to the `|` before another alternative or to the end of the line."""
    weight = rf"(?P<weight>{NUMBER})" if layout == "#" else rf"(?P<weight>{NUMBER}|{_UNREAD_WEIGHT.pattern})"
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
    listing = Listing(name)
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("%start"):
            listing.read_directive(split_fields(line), number)
    if layout in (",", ";") and all(_is_row(text, layout) for _, text in _rule_lines(lines)):
        lines, layout = [_row_as_rule(name, line, layout) for line in enumerate(lines, 1)], SPACE
    texts = [*_rule_lines(lines)]
    if _is_header(texts[0][1]):
        del texts[0]
    if layout != "#" and not _has_pound_tag(lines):
        texts = [(number, _without_comment(text)) for number, text in texts]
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
    if _needs_no_weights(rules, texts):
        _refuse_joined_weights(name, rules)
        if layout == "#":
            _refuse_possible_comments(name, rules, weights)
        else:
            _refuse_possible_words(name, rules)
    _refuse_label_of_weight(name, rules)
    _refuse_stray_numbers_and_arrows(name, rules, layout)
    for rule, weight in zip(rules, weights, strict=True):
        listing.add(rule.line, weight, rule.parent, rule.children)
    return listing


def _is_row(text: str, delimiter: str) -> bool:
    """Whether a line has a spreadsheet's columns: the parent, the children and the weight."""
    return text.count(delimiter) > 1 and not _SPACED_ARROW.match(text)


def _row_as_rule(name: str, line: Line, delimiter: str) -> str:
    number, text = line
    try:
        cells = next(csv.reader([text.strip()], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise GrammarError(f"{name}:{number}: this is no row of a CSV file: {error}") from None
    if len(cells) > 3 and any(cells) and not any(cells[1:-1]) and not cells[0].startswith(("#", "//")):
        raise GrammarError(
            f'{name}:{number}: this could be an empty rule or the word {delimiter}; quote the word: "{delimiter}", '
            "or leave just one empty column"
        )
    return " ".join(cells)


def _has_pound_tag(lines: Iterable[str]) -> bool:
    """Whether `#` is the Penn Treebank's tag in this file: it has a rule, or is some rule's first child."""
    for line in lines:
        if "#" in line:
            text = " ".join(split_fields(line))
            first = _FIRST_CHILD.match(text)
            if _POUND_TAG_RULE.match(text) or (first and first["child"] == "#" and text[0] not in "#%/"):
                return True
    return False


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
        yield _Rule(number, parent, children, found["weight"], _is_joined(found))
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
    return (has_quoted_words and has_nltks_arrow) or any(_has_long_arrow(text) for _, text in texts)


def _refuse_joined_weights(name: str, rules: Sequence[_Rule]) -> None:
    for rule in rules:
        if rule.is_joined:
            raise GrammarError(
                f"{name}:{rule.line}: {rule.weight} could be a weight or part of the symbol before it; "
                "put a space after the last child, or give the rule a weight as the others have"
            )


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


def _refuse_label_of_weight(name: str, rules: Sequence[_Rule]) -> None:
    """A word that ends every rule, as in `N -> dogs p = 0.3` or `N -> dogs ~ 0.3`, belongs to the weight."""
    parents = {rule.parent for rule in rules}
    last, *others = {rule.children[-1] if rule.children else "" for rule in rules}
    if others or not last or last in parents or is_quoted(last) or all(len(rule.children) == 1 for rule in rules):
        return
    # In capitals, it may be a tag whose words are in another file.
    if re.fullmatch(rf"{_WEIGHT_NAME}[=:]?", last) or (len(parents) > 1 and not last.isupper()):
        raise GrammarError(
            f"{name}:{rules[0].line}: every rule has {last} before its weight; "
            f'remove it, or if it is a word, quote it: "{last}"'
        )


def _refuse_stray_numbers_and_arrows(name: str, rules: Sequence[_Rule], layout: str) -> None:
    """Among several children, these are signs of a second weight or of a second rule on the line."""
    parents = {rule.parent for rule in rules}
    for rule in rules:
        if len(rule.children) < 2:
            continue
        for child in rule.children:
            if child in parents:
                continue
            arrow, number = _JOINED_ARROW.match(child), child.strip("[]()<>{};,")
            if re.fullmatch(ANY_ARROW, child) or (arrow and arrow[1] in parents):
                raise GrammarError(
                    f"{name}:{rule.line}: this line has a second arrow; give each rule a line of its own, "
                    f'or if it is a word, quote it: "{child}"'
                )
            may_be_count = child == rule.children[-1] and (layout == SPACE or child != number)
            if is_number(number) and (may_be_count or not number.isdecimal()):
                raise GrammarError(
                    f"{name}:{rule.line}: this rule has two numbers that could be weights; give each rule one weight "
                    f'and a line of its own, or if {child} is a word, quote it: "{child}"'
                )
