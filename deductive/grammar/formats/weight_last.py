"""Rules that end in their weight, as many courses write them: `S -> NP VP ; 0.8`, or the same between tabs.

Their symbols mean what they do in a `.gr` file. A file has one way of setting its weights off, its *layout*.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise

from deductive._util.files import split_fields
from deductive.errors import GrammarError
from deductive.grammar.formats.listing import ANY_ARROW, NUMBER, Listing, is_number
from deductive.grammar.formats.weight_last_checks import refuse_ambiguous
from deductive.grammar.formats.weight_last_syntax import BRACKETS, JOINED_ARROW, SPACE, WEIGHT_NAME, WrittenRule
from deductive.grammar.spelling import is_quoted, quote
from deductive.grammar.start import StartLine

# How many of a file's first rules decide on its layout.
SAMPLE = 100
# A weight stands in brackets of any shape, or after a mark, or after a space. The first that fits is taken.
_LAYOUTS = (BRACKETS, ";", "#", "|||", "|", ":", ",", "@", "=", SPACE)
_SPACED_ARROW = re.compile(rf"([^ ]+) (?:{ANY_ARROW})(?: |$)")
_OTHER_SEPARATOR = re.compile(r"([^ ]+) (?::|=|\|\|\|)(?: |$)|([^ ]+): ")
_NO_ARROW = re.compile(r"([^ ]+) ?")
_BRACKETS_FIRST = re.compile(rf"(\[{NUMBER}\]) (.+)")
_HEADER = re.compile(rf'.+[ ,;]"?{WEIGHT_NAME}"?')
# `30%`, `½` and `p=0.3` are found as weights so that they are refused, and not taken for words.
_UNREAD_WEIGHT = re.compile(rf"{NUMBER} ?%|\d*[¼-¾⅐-⅞]|\d+⁄\d+|{WEIGHT_NAME}[=:]{NUMBER}%?")
# As in a `.gr` file, no comment begins at the first child. In NLTK's notation, one needs no space before it.
_COMMENT = re.compile(r" (?:#|//).*")
_FIRST_CHILD = re.compile(rf"[^ ]+ (?:(?:{ANY_ARROW}|[:=]|\|\|\|) )?(?P<child>[^ ]+)")
_NLTK_COMMENT = re.compile(r"""(?P<rule>[\w/^<>-]+ ?(?<!-)->(?:[\w/^<>| -]|'[^']+'|"[^"]+")*[\w>'"])#.*""")
_POUND_TAG_RULE = re.compile(rf"# (?:(?:{ANY_ARROW}|[:=]|\|\|\|) |[#£] )")
_START = re.compile(rf"(?i:start\w*:? )?([^ ;,]+)(?: ?; ?{NUMBER})?")
_EMPTY_STRING = ("ε", "ϵ", "<eps>", "<epsilon>")
Line = tuple[int, str]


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
    """Yield each line that may hold a rule, with its number and with single spaces.

    Lines of comments and directives are skipped. Some courses put the `[weight]` in front; it is moved to the end.
    """
    for number, line in enumerate(lines, 1):
        if (text := " ".join(split_fields(line))) and not text.startswith(("#", "//", "%start")):
            found = _BRACKETS_FIRST.fullmatch(text)
            yield number, f"{found[2]} {found[1]}" if found else text


def _is_header(text: str) -> bool:
    return bool(_HEADER.fullmatch(text)) and not JOINED_ARROW.match(text)


def _may_end_in_weight(text: str) -> bool:
    """Whether a line could end in a weight. This quick test spares most files the trial of each layout."""
    if is_number(text.partition(" ")[0]) and not _SPACED_ARROW.match(text):
        return False
    return text.rstrip(" .;])>}%")[-1:].isnumeric() or " #" in text or " //" in text


def _has_child(symbols: str, layout: str) -> bool:
    if arrow := _SPACED_ARROW.match(symbols) or JOINED_ARROW.match(symbols):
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
    joined = [match for match in found if _is_joined(match) and JOINED_ARROW.match(match[0])]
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
    if not are_whole or not all(map(JOINED_ARROW.match, (match[0] for match in found))):
        return False
    if layout == "#":
        return len(numbers) > 1 and all(float(after) == float(before) + 1 for before, after in pairwise(numbers))
    parents = {text.partition(" ")[0] for text in sample}
    others = {symbol for match in found for symbol in match["symbols"].split(" ")[2:]} - parents
    has_only_numbers = all(map(_SPACED_ARROW.match, sample)) and all(
        is_number(symbol) or symbol == "|" for symbol in others
    )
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
    rules = list[WrittenRule]()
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
    refuse_ambiguous(name, rules, weights, layout, weights_are_optional=_needs_no_weights(rules, texts))
    for rule, weight in zip(rules, weights, strict=True):
        listing.add(rule.line, weight, rule.parent, rule.children)
    return listing


def _is_row(text: str, delimiter: str) -> bool:
    """Whether a line has a spreadsheet's columns: the parent, the children and the weight."""
    return text.count(delimiter) > 1 and not _SPACED_ARROW.match(text)


def _row_as_rule(name: str, line: Line, delimiter: str) -> str:
    """Rewrite a row of a CSV file as a rule whose fields are separated by spaces."""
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
    for pattern in (JOINED_ARROW, _OTHER_SEPARATOR):
        if all(map(pattern.match, texts)):
            return pattern
    return _SPACED_ARROW if spaced else _NO_ARROW


def _rules_in(name: str, line: Line, head: re.Pattern[str], layout: str) -> Iterator[WrittenRule]:
    """Yield a rule for each alternative in a line. `head` matches the parent and its arrow."""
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
        yield WrittenRule(number, parent, children, found["weight"], _is_joined(found))
        if (position := found.end()) == len(text):
            return


def _doubt_about(children: tuple[str, ...], weight: str, layout: str) -> str | None:
    """Return a message if a rule's children could be read in two ways, or else None."""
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


def _rules_of_pound_tag(name: str, lines: Sequence[str], head: re.Pattern[str], layout: str) -> Iterator[WrittenRule]:
    """The rules of the Penn Treebank's tag `#`, which look like comments. Each has one child."""
    for number, line in enumerate(lines, 1):
        if (fields := split_fields(line))[:1] == ["#"] and (begun := head.match(text := " ".join(fields))):
            found = _alternative(layout).match(text, begun.end())
            if found and len(split_fields(found["symbols"])) == 1:
                yield from _rules_in(name, (number, text), head, layout)


def _with_words_quoted(name: str, rules: Sequence[WrittenRule]) -> list[WrittenRule]:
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


def _needs_no_weights(rules: Sequence[WrittenRule], texts: Sequence[Line]) -> bool:
    """Rules with `-->` or with quoted words may do without weights, so their last numbers could be something else."""
    has_quoted_words = any(
        is_quoted(child) and child != quote(rule.parent) for rule in rules for child in rule.children
    )
    has_nltks_arrow = all(text.split(" ")[1:2] == ["->"] for _, text in texts)
    return (has_quoted_words and has_nltks_arrow) or any(_has_long_arrow(text) for _, text in texts)
