"""An extension for Griffe, which reads the docstrings for the API reference."""

import re
from typing import Any

import griffe

# A line that begins with the prompt, and the lines after it up to a blank one.
DOCTEST = re.compile(r"(?m)^(?P<indent> *)>>> .*(?:\n.*\S.*)*")


class FenceDoctests(griffe.Extension):
    """Marks each doctest in a docstring as code. Markdown would take its prompts for block quotes."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring and "```" not in obj.docstring.value:
            obj.docstring.value = DOCTEST.sub(r"\g<indent>```pycon\n\g<0>\n\g<indent>```", obj.docstring.value)
