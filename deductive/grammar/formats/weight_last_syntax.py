"""What the reader of rules that end in their weight shares with its checks."""

import re
from typing import NamedTuple

from deductive.grammar.formats.listing import ANY_ARROW

# Two of the layouts: the weight is in brackets, or follows a space. Any other is named by the mark before the weight.
BRACKETS, SPACE = "[]", " "
# A parent and its arrow, with or without spaces.
JOINED_ARROW = re.compile(rf"([^ ]+?) ?(?:{ANY_ARROW}) ?")
# What a column's header or a label such as `p=` may call the weight.
WEIGHT_NAME = r"(?i:p|pr|prob\w*|w|weights?|counts?|freq\w*)"


class WrittenRule(NamedTuple):
    """A rule as it stands in the file. `is_joined` says that no space parts its last child from its weight."""

    line: int
    parent: str
    children: tuple[str, ...]
    weight: str
    is_joined: bool
