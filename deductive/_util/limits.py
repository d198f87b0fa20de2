"""Limits on sizes and counts. They are here so that the command line can show them without importing the engine."""

from numbers import Integral

from deductive.errors import LimitError, OptionError

# In tokens of one sentence.
DEFAULT_MAX_LENGTH = 500
# In characters. A line may hold a whole treebank.
LONGEST_LINE, LONGEST_TOKEN = 50_000_000, 10_000
DEEPEST_TREE = 10_000
DEFAULT_MAX_DEPTH = 40
DEFAULT_MAX_ITEMS = 20_000_000
# If rules derive items without end, the interpreter would take minutes, and gigabytes, to reach DEFAULT_MAX_ITEMS.
INTERPRETED_MAX_ITEMS = 500_000
# Beyond this, a kernel's arithmetic on a number could wrap around.
LARGEST_NUMBER = 1 << 56
# Log weights stay within this of zero, so that their sums cannot overflow.
LARGEST_LOG_WEIGHT = 1e300
# How many problems are read ahead, so that those of one size can be solved in a batch.
WINDOW = 2048
# The most proofs, samples or steps that are held at once for one problem.
MOST_LISTED = 1_000_000
DEFAULT_TRACE_STEPS = 200


def check_count(count: int, what: str, bounded: bool = True) -> int:
    """Return `count` as an int, or raise `OptionError` unless it is 1 or more, and if `bounded` not too large.

    `what` is a plural for the message, such as "samples".
    """
    if not isinstance(count, Integral) or count < 1:
        raise OptionError(f"the number of {what} must be a whole number of 1 or more, not {count!r}")
    if bounded and count > MOST_LISTED:
        raise OptionError(f"the number of {what} is limited to {MOST_LISTED:,}, and {count:,} were asked for")
    return int(count)


def too_many_items(kind: str, limit: int) -> LimitError:
    """The error for a problem that derives more than `limit` items. `kind` names the last one's relation."""
    return LimitError(
        f"more than {limit:,} items were derived, the last with the name {kind}; if the rules derive them without end, "
        "bound them with a side condition, and if not, raise max_items (--max-items)"
    )


def too_large_a_number(kind: str) -> LimitError:
    """The error for a number beyond LARGEST_NUMBER in an item of the relation named `kind`."""
    return LimitError(f"a number in {kind} is beyond ±2^56; if the rules count without end, add a side condition")
