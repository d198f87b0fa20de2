"""The `perplexity` command, which compares how well grammars predict sentences."""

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
    add_corpus_section,
    add_format_option,
    add_grammar_section,
    add_input_section,
    add_limits_section,
    add_pruning_section,
    load_grammar,
    read_markup,
    read_sentences,
    section,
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

SUMMARY = "Measure the perplexity of sentences under one grammar, or under each of several."
# A line, and its perplexity under each grammar.
Scored = tuple["Line", Sequence["Perplexity"]]


def add_options(command: argparse.ArgumentParser) -> None:
    add_input_section(command)
    add = add_grammar_section(command)
    add(
        "--versus",
        nargs="+",
        action="append",
        default=[],
        metavar="GRAMMAR",
        help="compare with the grammar in these files; repeat it for each further grammar",
    )
    add_pruning_section(command, default=None)
    add = section(command, "output")
    add("--each", action="store_true", help="also list the perplexity of each sentence")
    add(
        "--worst",
        type=whole_number,
        default=5,
        metavar="N",
        help="list the N parsed sentences of highest perplexity under the first grammar (default: %(default)s)",
    )
    add_format_option(add)
    add_corpus_section(command)
    add_limits_section(command)


def _parses(
    parsers: Sequence[Parser], markups: Sequence[Markup], jobs: int | None, batch: list[Line]
) -> list[tuple[Line, Sequence[Parse]]]:
    """Parse a batch with each grammar, and pair each line that is not blank with its parses."""
    lines = [line for line in batch if line.text.strip()]
    parses_by_grammar = (
        parser.parse_all([line.read(markup) for line in lines], jobs)
        for parser, markup in zip(parsers, markups, strict=True)
    )
    return [*zip(lines, zip(*parses_by_grammar, strict=True), strict=True)]


def run(options: argparse.Namespace) -> int:
    first, files = split_files(options)
    grammars = [load_grammar(paths, options) for paths in (first, *options.versus)]
    names = [" ".join(paths) or "English" for paths in (first, *options.versus)]
    sentences = read_sentences(files, options, grammars[0])

    if not all(grammar.rules.is_normalized for grammar in grammars):
        report("the grammar's weights are not normalised, so these figures are not true perplexities")

    from deductive.parser.parser import Parser
    from deductive.workbench.perplexity import Perplexity

    settings = {name: vars(options)[name] for name in ("strategy", "max_length", "max_items", "backend")}
    parsers = [Parser(grammar, semiring="inside", **settings) for grammar in grammars]
    totals, each, status = [Perplexity() for _ in parsers], list[Scored](), 0
    # A heap of the worst sentences so far, with the best of them on top. Among equals, the earlier sentence stays.
    worst: list[tuple[float, int, Scored]] = []
    with Output("sentences", None if sentences.are_typed else sentences.count) as output, spreader(options) as spread:
        markups = [read_markup(options, grammar) for grammar in grammars]
        job = partial(_parses, parsers, markups, 1 if options.scheduler else options.jobs)
        for number, (line, parses) in enumerate(chain.from_iterable(spread(job, sentences.batches()))):
            for k, (total, parse) in enumerate(zip(totals, parses, strict=True), 1):
                total.add(len(parse.tokens), parse.value)
                if parse.reason:
                    what = "refused" if parse.refused else "no parse"
                    if len(names) > 1:
                        what += f" with grammar {k}"
                    report(f"{line.file}:{line.number}: {what}: {parse.reason}")
                status |= parse.refused
            perplexities = [Perplexity().add(len(parse.tokens), parse.value) for parse in parses]
            scored = line, perplexities
            if options.each:
                each.append(scored)
            if math.isfinite(cross_entropy := perplexities[0].cross_entropy):
                heapq.heappush(worst, (cross_entropy, -number, scored))
                if len(worst) > options.worst:
                    heapq.heappop(worst)
            output.advance()
    write = _write_json if options.format == "json" else _write_text
    write(names, totals, each, [scored for _, _, scored in sorted(worst, reverse=True)])
    return status


def _write_json(names: Sequence[str], totals: Sequence[Perplexity], each: list[Scored], worst: list[Scored]) -> None:
    from deductive.display.reports import perplexity_record

    lists = {"worst": worst, "each": each} if each else {"worst": worst}
    for k, (name, total) in enumerate(zip(names, totals, strict=True)):
        record = {"grammar": name, **perplexity_record(total)}
        for key, chosen in lists.items():
            record[key] = [
                {"file": line.file, "line": line.number, "sentence": line.text}
                | perplexity_record(by_grammar[k], ("perplexity", "cross_entropy", "words"))
                for line, by_grammar in chosen
            ]
        print(json.dumps(record, ensure_ascii=False))


def _write_text(names: Sequence[str], totals: Sequence[Perplexity], each: list[Scored], worst: list[Scored]) -> None:
    from deductive.display.reports import figure, table_lines

    columns = ["perplexity"] if len(names) == 1 else [f"grammar {k}" for k in range(1, len(names) + 1)]
    for heading, chosen in (("sentence", each), ("worst sentences that have a parse", worst)):
        rows: list[Sequence[object]] = [
            [*(figure(result.perplexity) for result in by_grammar), f"{line.file}:{line.number}: {line.shown}"]
            for line, by_grammar in chosen
        ]
        if rows:
            print(*table_lines([[*columns, heading], *rows]), "", sep="\n")
    rows = [("perplexity", "bits a word", "sentences", "words", "unparsed", "of the parsed", "grammar")]
    for k, (name, total) in enumerate(zip(names, totals, strict=True), 1):
        figures = figure(total.perplexity), figure(total.cross_entropy)
        sizes = total.sentences, total.words, total.unparsed
        rows.append((*figures, *sizes, figure(total.perplexity_parsed), f"{k}: {name}" if len(names) > 1 else name))
    print(*table_lines(rows), sep="\n")
