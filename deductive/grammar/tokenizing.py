"""Running English text as a treebank's tokens. Each token is a piece of the line, as it was typed."""

import re
from functools import cache
from typing import Any

from deductive.grammar.spelling import straightened

# What Moses's tokenizer would cut where a treebank does not, or the other way round.
_WHOLE = re.compile(
    r"""(
        \b(?:https?://|www\.)[^\s<>"]*[^\s<>"().,;:!?'] | (?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+
      | \b\d+(?::\d\d)+\b | \b[a-z]{1,3}&[a-z]{1,3}\b | -[LR][RSC]B- | ``|'' | --+
      | n't\b | '(?:s|m|d|re|ve|ll)\b | \bcan(?=not\b) | \b(?:gon|wan)(?=na\b)
      | \b(?:e|non|co|re|pre|post|anti|multi|semi|sub|ex)-\w+
      | \b\w+(?:[\u0300-\u036f]+\w*)+
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_CONTROLS = dict.fromkeys(range(32), " ")


@cache
def _moses() -> Any:
    from sacremoses import MosesTokenizer

    return MosesTokenizer("en")


def tokenize(text: str) -> list[str]:
    plain, tokens, end = straightened(text).translate(_CONTROLS), [], 0
    for place, piece in enumerate(_WHOLE.split(plain)):
        found = [piece] if place % 2 else _moses().tokenize(piece, escape=False, aggressive_dash_splits=True)
        for token in ("-" if token == "@-@" else token for token in found):
            if (start := plain.find(token, end)) >= 0:
                end = start + len(token)
                tokens.append(text[start:end])
    return tokens
