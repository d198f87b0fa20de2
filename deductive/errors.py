"""The errors that the package raises on purpose. Each message says what is wrong, and what to do about it."""

from collections.abc import Sequence


class DeductiveError(Exception):
    """The base class of all the package's errors. Catch this to catch any of them."""


class RuleError(DeductiveError):
    """A deduction system is faulty, as when a rule has an unbound variable or mixes sorts."""


class InputError(DeductiveError):
    """A file, or the value given for an input relation, cannot be read."""


class GrammarError(InputError):
    """A grammar is malformed."""


class OptionError(DeductiveError):
    """An option has a bad value, or a combination of options could give a wrong answer."""


class DivergenceError(DeductiveError):
    """The sum over the proofs that go round a cycle has no finite value in the semiring in use.

    Attributes:
        items: the items or labels on the cycle.
        semiring: the semiring's name.
        context: more words for the message, which follow that name.
    """

    def __init__(self, items: Sequence[object], semiring: str, context: str = "") -> None:
        super().__init__(items, semiring, context)
        self.items, self.semiring, self.context = items, semiring, context

    def __str__(self) -> str:
        names = ", ".join(map(str, self.items[:12])) + (", …" if len(self.items) > 12 else "")
        return f"the cycle through {names} diverges in the {self.semiring} semiring{self.context}: lower its weights"


class LimitError(DeductiveError):
    """A problem exceeds a limit, such as that on a sentence's length, on items or on the chart's memory."""


class DeductiveWarning(UserWarning):
    """A warning about something that the user should know, although the answer is right."""
