"""The `perplexity` command."""

from __future__ import annotations

import argparse
import heapq
import json
import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from deductive.cli.options import (
    add_engine_options,
    add_input_options,
    add_scheduler_option,
    load_grammar,
    read_markup,
    read_sentences,
    split_files,
    spreader,
    whole_number,
)
from deductive.cli.terminal import Output, report

if TYPE_CHECKING:
    from deductive.cli.sentences import Line
    from deductive.parser.parser import Parse, Parser
    from deductive.text.markup import Markup
    from deductive.workbench.perplexity import Perplexity

SUMMARY = "Say how well one grammar, or each of several, predicts sentences."
Scored = tuple["Line", Sequence["Perplexity"]]


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_options(command)
    add_engine_options(command)
    add_scheduler_option(command)
    add = command.add_argument
    add("--strategy", help="exhaustive (default), beam:RATIO or topk:K")
    add(
        "--versus",
        nargs="+",
        action="append",
        default=[],
        metavar="GRAMMAR",
        help="the files of one more grammar; may be repeated",
    )
    add = command.add_argument_group("output").add_argument
    add("--each", action="store_true", help="first give each sentence's perplexity")
    add(
        "--worst",
        type=whole_number,
        default=5,
        metavar="N",
        help="how many of the worst to show (default: %(default)s)",
    )
    add("--format", choices=("text", "json"), default="text", help="(default: %(default)s)")


def _parses(
    parsers: Sequence[Parser], markups: Sequence[Markup], jobs: int | None, batch: list[Line]
) -> list[tuple[Line, Sequence[Parse]]]:
    lines = [line for line in batch if line.text.strip()]
    found = (
        parser.parse_all([line.read(markup) for line in lines], jobs)
        for parser, markup in zip(parsers, markups, strict=True)
    )
    return [*zip(lines, zip(*found, strict=True), strict=True)]


def run(options: argparse.Namespace) -> int:
    first, files = split_files(options)
    grammars = [load_grammar(paths, options) for paths in (first, *options.versus)]
    names = [" ".join(paths) or "English" for paths in (first, *options.versus)]
    sentences = read_sentences(files, options, grammars[0])

    if not all(grammar.rules.is_normalized for grammar in grammars):
        report("these weights are no probabilities, so the figures are no true perplexities")

    from deductive.parser.parser import Parser
    from deductive.workbench.perplexity import Perplexity

    settings = {name: vars(options)[name] for name in ("strategy", "max_length", "max_items", "backend")}
    parsers = [Parser(grammar, semiring="inside", **settings) for grammar in grammars]
    totals, each, status = [Perplexity() for _ in parsers], list[Scored](), 0
    worst: list[tuple[float, int, Scored]] = []
    with Output("sentences", None if sentences.are_typed else sentences.count) as output, spreader(options) as spread:
        markups = [read_markup(options, grammar) for grammar in grammars]
        job = partial(_parses, parsers, markups, 1 if options.scheduler else options.jobs)
        for number, (line, parses) in enumerate(chain.from_iterable(spread(job, sentences.batches()))):
            for k, (total, parse) in enumerate(zip(totals, parses, strict=True), 1):
                total.add(len(parse.tokens), parse.value)
                if parse.reason:
                    what = ("refused" if parse.refused else "no parse") + f" with grammar {k}" * (len(names) > 1)
                    report(f"{line.file}:{line.number}: {what}: {parse.reason}")
                status |= parse.refused
            scored = line, [Perplexity().add(len(parse.tokens), parse.value) for parse in parses]
            each += [scored] * options.each
            if math.isfinite(badness := scored[1][0].cross_entropy):
                (heapq.heappush if len(worst) < options.worst else heapq.heappushpop)(worst, (badness, -number, scored))
            output.advance()
    write = _write_json if options.format == "json" else _write_text
    write(names, totals, each, [scored for _, _, scored in sorted(worst, reverse=True)])
    return status


def _write_json(names: Sequence[str], totals: Sequence[Perplexity], each: list[Scored], worst: list[Scored]) -> None:
    from deductive.display.reports import perplexity_record

    for k, (name, total) in enumerate(zip(names, totals, strict=True)):
        record = {"grammar": name, **perplexity_record(total)}
        for key, chosen in [("worst", worst)] + [("each", each)] * bool(each):
            record[key] = [
                {"file": line.file, "line": line.number, "sentence": line.text}
                | perplexity_record(own[k], ("perplexity", "cross_entropy", "words"))
                for line, own in chosen
            ]
        print(json.dumps(record, ensure_ascii=False))


def _write_text(names: Sequence[str], totals: Sequence[Perplexity], each: list[Scored], worst: list[Scored]) -> None:
    from deductive.display.reports import figure, table_lines

    columns = ["perplexity"] if len(names) == 1 else [f"grammar {k}" for k in range(1, len(names) + 1)]
    for heading, chosen in (("sentence", each), ("worst sentences that have a parse", worst)):
        rows: list[Sequence[object]] = [
            [*(figure(one.perplexity) for one in own), f"{line.file}:{line.number}: {line.shown}"]
            for line, own in chosen
        ]
        if rows:
            print(*table_lines([[*columns, heading], *rows]), "", sep="\n")
    rows = [("perplexity", "bits a word", "sentences", "words", "unparsed", "of the parsed", "grammar")]
    for k, (name, own) in enumerate(zip(names, totals, strict=True), 1):
        sizes, name = (own.sentences, own.words, own.unparsed), f"{k}: " * (len(names) > 1) + name
        rows.append((figure(own.perplexity), figure(own.cross_entropy), *sizes, figure(own.perplexity_parsed), name))
    print(*table_lines(rows), sep="\n")
