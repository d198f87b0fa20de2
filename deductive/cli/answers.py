"""Formats each sentence's parses, and the views of its chart, as the options of `parse` ask."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import TYPE_CHECKING, Any

from attrs import asdict, evolve

from deductive._util.files import write_text
from deductive._util.limits import DEFAULT_TRACE_STEPS
from deductive.chart_filter import ChartFilter
from deductive.cli.options import shows_chart
from deductive.display.chart_text import chart_lines, statistics_lines
from deductive.display.values import as_json, as_text
from deductive.errors import LimitError
from deductive.parser.parser import Parse, Parser
from deductive.parser.span_chart import SpanChart
from deductive.semirings import shows_best_proof
from deductive.text.sentences import Sentence, Span

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable

    from deductive.display.svg import Figure

# The pieces of an answer: lines of text without the last line end, or tables and drawings for rich to render.
Shown = list["str | ConsoleRenderable"]
# After a sentence fails, we look this long for more failures, since a batch of them is diagnosed much faster.
GATHERING_SECONDS = 0.1
FILTER_HINT = "Try --chart-span 2:7 or --chart-label 'NP*', or --chart-html FILE."


def with_reasons(
    parser: Parser, sentences: Sequence[Sentence], answers: Iterator[list[Parse]], jobs: int | None
) -> Iterator[list[Parse]]:
    """Yield each sentence's parses. For a sentence that has none, replace the short reason by a full diagnosis."""
    pairs = zip(sentences, answers, strict=True)
    for first_sentence, first_parses in pairs:
        if not first_parses[0].reason:
            yield first_parses
            continue
        batch, deadline = [(first_sentence, first_parses)], time.monotonic() + GATHERING_SECONDS
        while time.monotonic() < deadline and (following := next(pairs, None)):
            batch.append(following)
        failures = [(sentence, parses[0]) for sentence, parses in batch if parses[0].reason]
        reasons = iter(parser.reasons(failures, jobs))
        for _, parses in batch:
            yield [evolve(parses[0], reason=next(reasons))] if parses[0].reason else parses


class Writer:
    """Formats one answer after another. It keeps SVG figures and HTML sections until `finish` makes their document."""

    def __init__(self, parser: Parser, is_terminal: bool, options: argparse.Namespace, only: ChartFilter) -> None:
        self._parser, self._is_terminal, self._options, self._only = parser, is_terminal, options, only
        self._format, self._bits, self._several = options.format, options.bits, bool(options.kbest or options.samples)
        self._needs_chart = shows_chart(options) or self._format in ("forest", "dot")
        self._figures: list[Figure] = []
        self._sections: list[str] = []
        self._shown: Shown = []

    def write(self, sentence: Sentence, parses: Sequence[Parse], number: int) -> tuple[Parse, Shown]:
        """Format the parses of the line with this number, and return its first parse with the pieces to show.

        If the line's chart is too large to show, the line is refused, and the parse that is returned says so.
        """
        parse, self._shown = parses[0], []
        try:
            charts = self._charts(sentence, parse)
            if self._options.chart_html:
                from deductive.display.page import chart_section

                self._sections += [chart_section(chart, self._bits, self._only) for chart in charts]
            if self._format in ("json", "forest"):
                self._shown.append(json.dumps(self._record(parses, charts), ensure_ascii=False))
            elif self._format == "dot":
                graphs = [chart.items.forest().dot() for chart in charts if not parse.reason]
                self._shown += graphs or ["digraph forest {}"]
            elif self._format == "svg":
                self._draw(parses)
            elif self._format == "conllu":
                self._write_dependencies(parses, number)
            else:
                self._write_text(parses, charts if parse.tokens else [])
        except LimitError as error:
            refusal = evolve(self._parser.refusal(parse.tokens, error), passage=parse.passage)
            return self.write(sentence, [refusal], number)
        return parse, self._shown

    def _charts(self, line: Sentence, parse: Parse) -> list[SpanChart]:
        """The chart of each sentence in the line, if the output shows charts."""
        if not self._needs_chart or parse.refused or (parse.reason and not parse.tokens):
            return []
        return [self._parser.chart(sentence) for sentence in self._parser.split(line)]

    def finish(self) -> Shown:
        """Write the HTML page of all the charts, and return the SVG image of all the trees, if either was asked for."""
        self._shown = []
        if self._format == "svg":
            from deductive.display.svg import trees_svg

            self._shown.append(trees_svg(self._figures))
        if self._options.chart_html:
            from deductive.display.page import page_of

            write_text(self._options.chart_html, page_of(self._sections))
        return self._shown

    def _value(self, parse: Parse) -> str:
        """The parse's value as text, which is empty for a blank line that has no parse."""
        if parse.refused:
            return "refused!"
        if parse.reason and not parse.tokens:
            return ""
        return as_text(parse.value, self._parser.semiring, self._bits)

    def _draw(self, parses: Sequence[Parse]) -> None:
        """Keep a figure of each parse for the SVG image."""
        from deductive.display.svg import Figure

        for parse in (parse for parse in parses if parse.tree or parse.tokens):
            caption = self._value(parse) if parse.tree else f"{self._value(parse)} {' '.join(parse.tokens)}"
            self._figures.append(Figure(parse.tree, caption, parse.confidences))

    def _write_dependencies(self, parses: Sequence[Parse], number: int) -> None:
        """Add each tree in CoNLL-U. A sentence without a parse is left out, which leaves a gap in the `sent_id`s."""
        from deductive.display.conllu import conllu
        from deductive.treebank.refining import debinarize

        for rank, line in enumerate(parses, 1):
            for place, parse in enumerate(line.sentences or [line], 1):
                if parse.tree and parse.tokens:
                    name = f"{number}.{place}" if line.sentences else str(number)
                    if self._several:
                        name += f"-{rank}"
                    self._shown.append(conllu(debinarize(parse.tree), name, spaces=_spaces(parse)))

    def _write_text(self, parses: Sequence[Parse], charts: Sequence[SpanChart]) -> None:
        """Add the views of the charts, then the parses, then the charts' statistics."""
        statistics: list[str] = []
        if self._options.stats:
            for chart in charts:
                statistics += statistics_lines(chart.statistics(), self._bits)
        for chart in charts:
            self._shown += self._views(chart, len(charts) > 1)
        if self._format == "pretty" and parses[0].tree:
            for parse in parses:
                self._shown += self._drawn(parse)
        else:
            lines = [self._line(parse) for parse in parses]
            if self._several and lines != [""]:
                lines.append("")  # a blank line ends a list of parses
            self._shown.append("\n".join(lines))
        self._shown += statistics

    def _line(self, parse: Parse) -> str:
        if parse.tree is None:
            return self._value(parse)
        if self._format == "tree":
            return str(parse.tree)
        return f"{self._value(parse)}\t{parse.tree}"

    def _drawn(self, parse: Parse) -> tuple[str | ConsoleRenderable, ...]:
        """The pieces that `--format pretty` shows for a parse: its value, its drawing and a blank line."""
        from deductive.display.trees import FittedTree

        tree, confidences = parse.tree, parse.confidences
        assert tree is not None
        drawing = FittedTree(tree, confidences) if self._is_terminal else tree.pretty(confidences=confidences)
        return self._value(parse), drawing, ""

    def _views(self, chart: SpanChart, is_one_of_several: bool) -> Iterator[str | ConsoleRenderable]:
        """Yield the views of one chart that the debugging options ask for."""
        options, bits = self._options, self._bits
        if options.chart and self._is_terminal:
            from deductive.display.charts import Triangle

            yield Triangle(chart, bits, self._only, FILTER_HINT)
        elif options.chart and (lines := chart_lines(chart, bits, self._only)):
            yield "\n".join(lines)
        if options.items or options.trace or options.trace_steps or options.proof or options.proof_of:
            from deductive.display.items import item_tables, proof_tree, trace_table

            if options.items:
                yield item_tables(chart.items, chart.items.relations, None, bits)
            if options.trace or options.trace_steps:
                yield trace_table(chart.items.trace(options.trace_steps or DEFAULT_TRACE_STEPS), bits)
            if options.proof and (proof := chart.proof()):
                yield proof_tree(proof, bits)
            if span := options.proof_of:
                proof = chart.proof(span.label, span.start, span.end)
                yield proof_tree(proof, bits) if proof else _no_proof(span, chart, is_one_of_several)

    def _tree_record(self, parse: Parse, with_constituents: bool) -> dict[str, Any]:
        semiring = self._parser.semiring
        record = {"value": None if parse.refused else as_json(parse.value, semiring, self._bits)}
        if shows_best_proof(semiring):
            record["tree"] = parse.tree and str(parse.tree)
        if self._options.confidence or (with_constituents and parse.tree):
            record["constituents"] = _constituent_records(parse, self._options.confidence)
        return record

    def _record(self, parses: Sequence[Parse], charts: Sequence[SpanChart]) -> dict[str, Any]:
        """A line's answer for JSON. If the line has several sentences, each gets a record inside it, with its chart."""
        parse = parses[0]
        record = self._answer_record(parse)
        if self._several:
            record["parses"] = [self._tree_record(listed, with_constituents=False) for listed in parses if listed.tree]
        if not parse.sentences:
            return record | self._chart_record(parse, charts[0] if charts else None)
        record["sentences"] = [
            self._answer_record(sentence) | self._chart_record(sentence, chart)
            for sentence, chart in zip_longest(parse.sentences, charts)
        ]
        return record | self._chart_record(parse, None)

    def _answer_record(self, parse: Parse) -> dict[str, Any]:
        record = {"tokens": parse.tokens, "offsets": parse.offsets, **self._tree_record(parse, with_constituents=True)}
        record["exact"] = parse.exact
        if parse.reason:
            record["reason"] = parse.reason
        return record

    def _chart_record(self, parse: Parse, chart: SpanChart | None) -> dict[str, Any]:
        record: dict[str, Any] = {}
        if self._format == "forest":
            record["forest"] = chart.items.forest().as_dict() if chart and not parse.reason else None
        if chart and parse.tokens and self._options.chart:
            semiring, entries = self._parser.semiring, chart.entries(self._only)
            record["chart"] = [
                asdict(entry) | {"value": as_json(entry.value, semiring, self._bits)} for entry in entries
            ]
        if chart and parse.tokens and self._options.stats:
            record["stats"] = asdict(chart.statistics(), filter=lambda _, value: value is not None)
        return record


def _no_proof(span: Span, chart: SpanChart, is_one_of_several: bool) -> str:
    message = f"{span.label} has no proof over {span.start}:{span.end}"
    if is_one_of_several:
        return f"{message} in the sentence {' '.join(chart.tokens)!r}, whose tokens are counted from 0"
    return message


def _constituent_records(parse: Parse, with_confidence: bool) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    for (span, confidence), offsets in zip(parse.constituents(), parse.constituent_offsets() or (), strict=True):
        records.append({"label": span.label, "start": span.start, "end": span.end, "offsets": offsets})
        if with_confidence:
            records[-1]["confidence"] = confidence
    return records


def _spaces(parse: Parse) -> list[str]:
    """The white space after each token but the last, as it was typed. A line end or markup counts as one space."""
    passage = parse.passage
    assert passage is not None
    gaps = (passage.at((end, start)) for (_, end), (start, _) in pairwise(passage.offsets))
    return [gap if not gap or (gap.isspace() and gap.splitlines() == [gap]) else " " for gap in gaps]
