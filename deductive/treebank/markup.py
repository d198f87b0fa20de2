"""The text of a treebank other than its trees: comments, SGML, marks of failure, and escaped brackets."""

import re
from collections.abc import Iterable

from deductive.treebank.tree import escape_brackets

# `*x*` begins each line of the banner in the files of the Penn Treebank's third release.
COMMENT_MARKS = ("#", "*x*", "%%", ";", "//", "Sentence skipped:")
# CorpusSearch's two kinds, and SGML's.
BLOCK_COMMENTS = {"/*": "*/", "/~*": "*~/", "<!--": "-->"}
SGML_TAGS = re.compile(r"(?:<[/?!]?[A-Za-z][^<>]*>\s*)+")
ROOT_LABELS = ("ROOT", "TOP", "S1", "VROOT")

# Empty brackets, perhaps in a root: `(())`, `(ROOT)`, `(TOP ())`.
_NO_TREE = re.compile(rf"(?:\( ?(?:(?:{'|'.join(ROOT_LABELS)}) ?)?)+(?:\) ?)+")
_FAILURE_WORDS = re.compile(
    r"refused!|no[ _-]?parse[!.]?|(?:parse[ _])?fail(?:ed|ure)?[!.]?|none|null|sentence_skipped_or_unparsable",
    re.IGNORECASE,
)
_LONGEST_FAILURE = 40
_QUOTED_BRACKET = re.compile(r'(?<=[ \t])"[^" \t]*[()][^" \t]*"(?=[ \t)]|$)')
_BRACKET_AS_WORD = re.compile(r"\((?:(?:\(|-LRB-|PU|PUNCT) \(|(?:\)|-RRB-|PU|PUNCT) \))\)")
_NEGRA_PUNCTUATION = re.compile(r"\(\$\([ \t]+([^\s()]+|[()])[ \t]*\)")
_PROSE_COMMENT = re.compile(r"(?:#+|;+|%%+|//+|\*x\*)\s+[^\s()]")
_CLOSER_IN_WORD = re.compile(r"\\\)(?=[^\s(])")
_SINICA_LINE = re.compile(r"#\d+:\S+\s+([^\s()]+\(\S*?\))(?:#.*)?")
_SINICA_NODE = re.compile(r"([^()|]+)(\(?)")


def is_failure(text: str) -> bool:
    """Whether a line, without its indentation, is some parser's way to say that it found no tree."""
    if len(text) > _LONGEST_FAILURE:
        return False
    if text.startswith("("):
        return bool(_NO_TREE.fullmatch(" ".join(text.split()))) and balance(text) == 0
    return bool(_FAILURE_WORDS.fullmatch(text))


def balance(line: str) -> int:
    """How many more brackets a line opens than it closes."""
    return line.count("(") - line.count(")")


def begins_by_closing(text: str) -> bool:
    """Whether the first bracket in a text is a closing one, so that the text goes on with an open tree."""
    return ")" in text.partition("(")[0]


def looks_like_comment(text: str) -> bool:
    """Whether a text is a comment's mark, a space and a word, and its brackets match one another."""
    return bool(_PROSE_COMMENT.match(text)) and balance(text) == 0 and not begins_by_closing(text)


def escape_word_brackets(line: str) -> str:
    """Spell as `-LRB-` and `-RRB-` the brackets in a quoted word, `"f(x)"`, and in a leaf such as `(-LRB- ()`.

    Negra's and TIGER's tag `$(` becomes `$[`, which is still punctuation and has no hyphen to begin a function tag.
    """
    if "$" in line and "($(" in line:
        line = _NEGRA_PUNCTUATION.sub(lambda leaf: f"($[ {escape_brackets(leaf[1])})", line)
    if '"' in line:
        line = _QUOTED_BRACKET.sub(lambda quoted: escape_brackets(quoted[0]), line)
    if " ()" in line or " ))" in line:
        line = _BRACKET_AS_WORD.sub(lambda leaf: f"({escape_brackets(leaf[0][1:-1])})", line)
    return line


def replace_backslashed_brackets(line: str, depth: int, rest_of_tree: Iterable[str]) -> str:
    r"""Spell `\(` and `\)` as `-LRB-` and `-RRB-`, unless the backslash is a word's last character, as in `(SYM \)`.

    The reading that balances the tree wins. `depth` brackets are open before the line.
    """
    line = line.replace("\\(", "-LRB-")
    if "\\)" not in line:
        return line
    text = "\n".join([line, *rest_of_tree]).replace("\\(", "")
    surplus = -(depth + balance(text))
    if surplus == 0:
        return line
    if surplus == text.count("\\)"):
        return line.replace("\\)", "-RRB-")
    return _CLOSER_IN_WORD.sub("-RRB-", line)


def sinica_as_brackets(line: str) -> str | None:
    """A line of the Sinica Treebank as an ordinary tree, or None for any other line.

    `#1:1.[0] NP(Head:Nab:貓)#。(PERIODCATEGORY)` is `(NP (Nab 貓))`: as in NLTK, the roles and the appendix go.
    """

    def node(found: re.Match[str]) -> str:
        fields = found[1].split(":")
        return f"({fields[-1]} " if found[2] else f"({' '.join(fields[-2:])})"

    tree = _SINICA_LINE.fullmatch(line)
    return _SINICA_NODE.sub(node, tree[1]).replace("|", " ") if tree else None
