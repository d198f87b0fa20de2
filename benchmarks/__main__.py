"""Measures deductive beside a hand-written C parser, and prints one table. The status is 1 if a target is missed."""

import argparse
import sys
import tempfile
from itertools import chain
from pathlib import Path

from benchmarks import own_systems, questions, running_text, scale, sparse_systems, treebanks, workbench
from benchmarks.report import print_table
from benchmarks.rule_sets import RuleSets
from benchmarks.startup import measure_command, measure_compiling
from benchmarks.synthetic import write_workload
from benchmarks.throughput import EVERY_GRAMMAR, Throughput
from benchmarks.yardstick import Yardstick

NEEDED = [*(f"{name}.gr" for name in EVERY_GRAMMAR), "usual.txt", "long.txt"]

command = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
command.add_argument("workload", nargs="?", type=Path, help=f"a folder with {', '.join(NEEDED)} (default: make one)")
command.add_argument("--rounds", type=int, default=3, help="timed rounds of each parser (default: %(default)s)")
command.add_argument(
    "--only",
    choices=("cky", "rule-sets", "systems", "questions", "treebanks", "text", "workbench", "scale"),
    help="one part (default: all)",
)
command.add_argument("--data", type=Path, help="a folder with gum, craft, masc, icepahc, keyaki, cgw and commandtalk")
options = command.parse_args()
if options.only in ("treebanks", "text", "workbench") and not options.data:
    command.error("that part needs --data FOLDER")
if options.workload and (missing := [name for name in NEEDED if not (options.workload / name).is_file()]):
    command.error(f"{options.workload} lacks {', '.join(missing)}")

with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    if options.workload is None:
        write_workload(scratch)
    workload = options.workload or scratch
    yardstick, rounds = Yardstick(scratch), max(1, options.rounds)
    throughput = Throughput(workload, yardstick, rounds)
    parts = {
        "cky": [throughput.results(), throughput.against_nltk(), measure_command(workload, scratch)],
        "rule-sets": [RuleSets(workload, yardstick, rounds).results()],
        "systems": [
            own_systems.against_loops(rounds),
            sparse_systems.against_interpreter(rounds),
            sparse_systems.against_nltk(rounds),
            measure_compiling(scratch),
        ],
        "questions": [questions.against_yardstick(workload, yardstick, rounds), questions.against_torch_struct(rounds)],
        "scale": [scale.corpora(workload, scratch, rounds), scale.grammars(scratch)],
    }
    if data := options.data:
        parts["scale"].append(scale.commands(workload, data, scratch))
        parts["treebanks"] = [treebanks.against_nltk(data, rounds), treebanks.accuracy(data, workload, yardstick)]
        parts["text"] = [running_text.against_treebanks(data)]
        parts["workbench"] = [
            workbench.commandtalk(data),
            workbench.stand_in(workload, rounds),
            workbench.generating(data, rounds),
            workbench.watching(data, scratch),
        ]
    all_met = print_table(chain(*(each for name, own in parts.items() if options.only in (None, name) for each in own)))
sys.exit(0 if all_met else 1)
