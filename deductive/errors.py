"""Every error that the package raises on purpose. Each message says what is wrong and the way out."""

from collections.abc import Sequence


class DeductiveError(Exception):
    """The base of them all."""


class RuleError(DeductiveError):
    """A faulty deduction system."""


class InputError(DeductiveError):
    """A file or an input relation that cannot be read."""


class GrammarError(InputError):
    """A malformed grammar."""


class OptionError(DeductiveError):
    """A bad option, or a combination that cannot be right."""


class DivergenceError(DeductiveError):
    """A cycle whose sum has no finite value in the semiring in use."""

    def __init__(self, items: Sequence[object], semiring: str, context: str = "") -> None:
        super().__init__(items, semiring, context)
        self.items, self.semiring, self.context = items, semiring, context

    def __str__(self) -> str:
        names = ", ".join(map(str, self.items[:12])) + (", …" if len(self.items) > 12 else "")
        return f"the cycle through {names} diverges in the {self.semiring} semiring{self.context}: lower its weights"


class LimitError(DeductiveError):
    """An input past a stated limit."""


class DeductiveWarning(UserWarning):
    """Something that the user should know, although the answer is right."""
