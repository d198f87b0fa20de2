"""Builds and runs the hand-written C parser that every ratio is measured against."""

import os
import subprocess
from pathlib import Path


class Yardstick:
    def __init__(self, scratch: Path) -> None:
        self._program = scratch / "yardstick"
        source = Path(__file__).with_suffix(".c")
        compiler = os.environ.get("CC", "cc")
        subprocess.run([compiler, "-O3", "-march=native", "-o", self._program, source, "-lm"], check=True)

    def run(self, semiring: str, grammar: Path, sentences: list[list[str]]) -> tuple[list[float], float]:
        """Each sentence's log probability, and the CPU milliseconds that a sentence took."""
        text = "".join(f"{' '.join(tokens)}\n" for tokens in sentences)
        done = subprocess.run(
            [self._program, semiring, grammar], input=text, capture_output=True, encoding="utf-8", check=True
        )
        return [float(line) for line in done.stdout.split()], float(done.stderr.split()[0])
