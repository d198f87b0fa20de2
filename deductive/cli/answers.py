"""Each sentence's answer in the format that was asked for."""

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

Shown = list["str | ConsoleRenderable"]
# After a failure, so many seconds go to finding more, as they are explained much faster together.
GATHERING_SECONDS = 0.1
FILTER_HINT = "Try --chart-span 2:7 or --chart-label 'NP*', or --chart-html FILE."


def with_reasons(
    parser: Parser, sentences: Sequence[Sentence], answers: Iterator[list[Parse]], jobs: int | None
) -> Iterator[list[Parse]]:
    """The answers, with more to say about those that have no parse."""
    pairs = zip(sentences, answers, strict=True)
    for first in pairs:
        if not first[1][0].reason:
            yield first[1]
            continue
        gathered, deadline = [first], time.monotonic() + GATHERING_SECONDS
        while time.monotonic() < deadline and (following := next(pairs, None)):
            gathered.append(following)
        reasons = iter(parser.reasons([(own, parses[0]) for own, parses in gathered if parses[0].reason], jobs))
        yield from ([evolve(parses[0], reason=next(reasons))] if parses[0].reason else parses for _, parses in gathered)


class Writer:
    def __init__(self, parser: Parser, is_terminal: bool, options: argparse.Namespace, only: ChartFilter) -> None:
        self._parser, self._is_terminal, self._options, self._only = parser, is_terminal, options, only
        self._format, self._bits, self._several = options.format, options.bits, bool(options.kbest or options.samples)
        self._needs_chart = shows_chart(options) or self._format in ("forest", "dot")
        self._figures: list[Figure] = []
        self._sections: list[str] = []
        self._shown: Shown = []

    def write(self, sentence: Sentence, parses: Sequence[Parse], number: int) -> tuple[Parse, Shown]:
        """With the first answer as written: a sentence whose chart is too large to show is refused."""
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
        """What is one document for all the sentences."""
        self._shown = []
        if self._format == "svg":
            from deductive.display.svg import trees_svg

            self._shown.append(trees_svg(self._figures))
        if self._options.chart_html:
            from deductive.display.page import page_of

            write_text(self._options.chart_html, page_of(self._sections))
        return self._shown

    def _value(self, parse: Parse) -> str:
        if parse.refused or (parse.reason and not parse.tokens):
            return "refused!" * parse.refused
        return as_text(parse.value, self._parser.semiring, self._bits)

    def _draw(self, parses: Sequence[Parse]) -> None:
        from deductive.display.svg import Figure

        for parse in (parse for parse in parses if parse.tree or parse.tokens):
            caption = self._value(parse) if parse.tree else f"{self._value(parse)} {' '.join(parse.tokens)}"
            self._figures.append(Figure(parse.tree, caption, parse.confidences))

    def _write_dependencies(self, parses: Sequence[Parse], number: int) -> None:
        """A sentence without a parse is left out, and the numbers of the others show where."""
        from deductive.display.conllu import conllu
        from deductive.treebank.refining import debinarize

        for rank, line in enumerate(parses, 1):
            for place, parse in enumerate(line.sentences or [line], 1):
                if parse.tree and parse.tokens:
                    name = str(number) + (f".{place}" if line.sentences else "") + (f"-{rank}" if self._several else "")
                    self._shown.append(conllu(debinarize(parse.tree), name, spaces=_spaces(parse)))

    def _write_text(self, parses: Sequence[Parse], charts: Sequence[SpanChart]) -> None:
        statistics = [chart.statistics() for chart in charts if self._options.stats]
        after = [line for own in statistics for line in statistics_lines(own, self._bits)]
        shown = [view for chart in charts for view in self._views(chart, len(charts) > 1)]
        if self._format == "pretty" and parses[0].tree:
            shown += (each for parse in parses for each in self._drawn(parse))
        else:
            lines = [
                self._value(parse)
                if parse.tree is None
                else str(parse.tree)
                if self._format == "tree"
                else f"{self._value(parse)}\t{parse.tree}"
                for parse in parses
            ]
            shown.append("\n".join(lines + [""] * (self._several and lines != [""])))
        self._shown += (*shown, *after)

    def _drawn(self, parse: Parse) -> tuple[str | ConsoleRenderable, ...]:
        from deductive.display.trees import FittedTree

        tree, confidences = parse.tree, parse.confidences
        assert tree is not None
        drawing = FittedTree(tree, confidences) if self._is_terminal else tree.pretty(confidences=confidences)
        return self._value(parse), drawing, ""

    def _views(self, chart: SpanChart, is_one_of_several: bool) -> Iterator[str | ConsoleRenderable]:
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
        """A line's answer. If the line has several sentences, each has a record within it, with its chart."""
        parse = parses[0]
        record = self._answer_record(parse)
        if self._several:
            record["parses"] = [self._tree_record(each, with_constituents=False) for each in parses if each.tree]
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
            record["chart"] = [asdict(e) | {"value": as_json(e.value, semiring, self._bits)} for e in entries]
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
