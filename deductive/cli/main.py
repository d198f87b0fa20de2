"""Picks the command, and turns errors into messages and exit statuses."""

import argparse
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from deductive.cli import (
    check,
    convert,
    evaluate,
    explain,
    generate,
    parse,
    perplexity,
    reestimate,
    rules,
    surprisal,
    sweep,
    train,
    trees,
    why,
)
from deductive.cli.guard import guarded
from deductive.cli.terminal import report
from deductive.errors import DeductiveError

# Each command is a module with a `SUMMARY`, an `add_options(parser)` and a `run(options)` that returns the exit status.
# They import the rest of the package inside their functions, so that `--help` does not wait for NumPy and numba.
COMMANDS = {
    "parse": parse,
    "why": why,
    "generate": generate,
    "perplexity": perplexity,
    "check": check,
    "convert": convert,
    "surprisal": surprisal,
    "reestimate": reestimate,
    "trees": trees,
    "rules": rules,
    "train": train,
    "evaluate": evaluate,
    "sweep": sweep,
    "explain": explain,
}


def main() -> NoReturn:
    """Run the command line as a program: set up the process, run the command, and exit with its status."""
    # Ctrl-C and a closed pipe end the run at once and quietly, whatever a kernel or the compiler is doing.
    for name in ("SIGINT", "SIGPIPE"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    sys.set_int_max_str_digits(0)
    # Start-up makes many objects and little garbage, so the garbage collector should run rarely.
    gc.set_threshold(200_000)
    # Nothing here multiplies matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("deductive").addHandler(_Reporter())
    logging.getLogger("deductive").setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: report(str(message))
    status = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    # Skip Python's shutdown, in which freeing numba's objects would add a fifth to a short run.
    os._exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run the command that the arguments name, and return its exit status, which is 2 after an error."""
    top = argparse.ArgumentParser(prog="deductive", description="Weighted deductive chart parsing.")
    top.add_argument("--version", action="store_true", help="print the version and exit")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.add_options(subparsers.add_parser(name, help=command.SUMMARY, description=command.SUMMARY))
    if not arguments or arguments[0] not in COMMANDS:
        if not top.parse_args(arguments).version:
            top.error("name a command, such as parse")
        from deductive._util.version import release

        version, digest = release()
        print(f"deductive {version or f'(not installed; source {digest})'}")
        return 0
    # Only a command's own parser lets files and options come in any order.
    options = subparsers.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    try:
        with guarded(arguments[0], options):
            status: int = COMMANDS[arguments[0]].run(options)
        sys.stdout.flush()
    except (DeductiveError, OSError) as error:
        report(f"error: {error}")
        return 2
    except MemoryError:
        report("error: there is not enough memory; try fewer --jobs, or a lower --max-length")
        return 2
    except Exception as error:
        from deductive._util.plugins import blamed

        if (message := blamed(error)) is None:
            raise
        report(f"error: {message}")
        return 2
    return status


class _Reporter(logging.Handler):
    """Prints the package's log messages to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())
