"""Measures deductive beside a hand-written C parser, and prints one table. The status is 1 if a target is missed."""

import argparse
import sys
import tempfile
from itertools import chain
from pathlib import Path

from benchmarks.report import print_table
from benchmarks.startup import measure_command
from benchmarks.synthetic import write_workload
from benchmarks.throughput import EVERY_GRAMMAR, Throughput
from benchmarks.yardstick import Yardstick

NEEDED = [*(f"{name}.gr" for name in EVERY_GRAMMAR), "usual.txt", "long.txt"]

command = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
command.add_argument("workload", nargs="?", type=Path, help=f"a folder with {', '.join(NEEDED)} (default: make one)")
command.add_argument("--rounds", type=int, default=3, help="timed rounds of each parser (default: %(default)s)")
options = command.parse_args()
if options.workload and (missing := [name for name in NEEDED if not (options.workload / name).is_file()]):
    command.error(f"{options.workload} lacks {', '.join(missing)}")

with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    if options.workload is None:
        write_workload(scratch)
    workload = options.workload or scratch
    throughput = Throughput(workload, Yardstick(scratch), max(1, options.rounds))
    all_met = print_table(chain(throughput.results(), throughput.against_nltk(), measure_command(workload, scratch)))
sys.exit(0 if all_met else 1)
