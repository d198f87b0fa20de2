"""Standard output and standard error, and the progress bar that shares a terminal with them."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable
    from rich.progress import Progress

# The progress bar appears only after this long.
PATIENCE_SECONDS = 1.0
# The most columns that a table takes when it goes to a file or a pipe.
PIPED_WIDTH = 240


def report(message: str) -> None:
    """Print a message to standard error, after the program's name."""
    print(f"deductive: {message}", file=sys.stderr, flush=True)


def as_text(shown: str | ConsoleRenderable) -> str:
    """Render a string, a table or a drawing as plain lines for a file, with a line end after the last."""
    if isinstance(shown, str):
        return f"{shown}\n"
    from rich.console import Console

    console = Console(force_terminal=False, width=PIPED_WIDTH)
    lines = console.render_lines(shown, console.options, pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines) + "\n"


class Output:
    """Standard output, which shows answers as they come and, during long work, a progress bar on the terminal.

    Args:
        unit: What the bar counts, such as "sentences".
        count_work: Returns the bar's total, or None if that is not known. Without this function there is no bar.
    """

    def __init__(self, unit: str, count_work: Callable[[], int | None] | None) -> None:
        self.is_terminal = sys.stdout.isatty()
        self._unit, self._count_work, self.done = unit, count_work, 0
        self._bar: Progress | None = None
        self._timer = threading.Timer(PATIENCE_SECONDS, self._start_bar)
        self._writing = threading.Lock()

    def __enter__(self) -> Output:
        if self._count_work and sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._bar:
            self._bar.stop()

    def _start_bar(self) -> None:
        from rich import progress
        from rich.console import Console

        assert self._count_work is not None
        columns = (progress.BarColumn(), progress.MofNCompleteColumn(), self._unit, progress.TimeElapsedColumn())
        bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        total = self._count_work()
        with self._writing:
            bar.add_task("", total=total, completed=self.done)
            bar.start()
            bar.console.show_cursor()  # Ctrl-C would leave it hidden
            self._bar = bar

    def write(self, shown: str | ConsoleRenderable) -> None:
        """Print a string, a table or a drawing, and a line end."""
        if not self.is_terminal:
            self.write_text(as_text(shown))
            return
        with self._writing:
            if isinstance(shown, str) and not self._bar:
                print(shown, flush=True)
                return
            from rich.console import Console
            from rich.segment import Segment, Segments

            # The bar's own console keeps the bar below what it prints.
            console = self._bar.console if self._bar else Console()
            console.print(Segments([Segment(f"{shown}\n")]) if isinstance(shown, str) else shown, crop=False)

    def write_text(self, text: str) -> None:
        """Print text that already has its last line end."""
        if self.is_terminal and text:
            self.write(text[:-1])
        else:
            sys.stdout.write(text)
            sys.stdout.flush()

    def advance(self, count: int = 1) -> None:
        """Count more units of work as done."""
        self.done += count
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self.done)
