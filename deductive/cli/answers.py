"""Writes one sentence's answer in the format that was asked for."""

import json
from typing import Any

from attrs import asdict, frozen

from deductive.cli.terminal import Output
from deductive.display.chart_text import chart_lines, statistics_lines
from deductive.display.values import as_json, as_text
from deductive.errors import LimitError
from deductive.parser import Parse, Parser
from deductive.semirings import shows_best_proof
from deductive.spans import SpanChart


@frozen
class Answers:
    parser: Parser
    output: Output
    format: str
    bits: bool
    with_chart: bool
    with_statistics: bool

    def write(self, parse: Parse) -> Parse:
        """Returns the answer as written: a sentence whose chart is too large to show is refused."""
        wants_chart = (self.with_chart or self.with_statistics) and parse.tokens and not parse.refused
        try:
            chart = self.parser.chart(parse.tokens) if wants_chart else None
            if self.format == "json":
                self.output.write(json.dumps(self._record(parse, chart), ensure_ascii=False))
            else:
                self._write_text(parse, chart)
        except LimitError as error:
            return self.write(self.parser.refusal(parse.tokens, error))
        return parse

    def _write_text(self, parse: Parse, chart: SpanChart | None) -> None:
        write = self.output.write
        after = statistics_lines(chart.statistics(), self.bits) if chart and self.with_statistics else []
        if chart and self.with_chart and self.output.is_terminal:
            from deductive.display.charts import Triangle

            write(Triangle(chart, self.bits))
        elif chart and self.with_chart:
            write("\n".join(chart_lines(chart, self.bits)))
        value = as_text(parse.value, self.parser.semiring, self.bits)
        if parse.tree is None:
            write("refused!" if parse.refused else "" if parse.reason and not parse.tokens else value)
        elif self.format == "pretty":
            write(value)
            write(parse.tree.__rich__() if self.output.is_terminal else parse.tree.pretty())
            write("")
        else:
            write(str(parse.tree) if self.format == "tree" else f"{value}\t{parse.tree}")
        for line in after:
            write(line)

    def _record(self, parse: Parse, chart: SpanChart | None) -> dict[str, Any]:
        semiring = self.parser.semiring
        value = None if parse.refused else as_json(parse.value, semiring, self.bits)
        record: dict[str, Any] = {"tokens": parse.tokens, "value": value}
        if shows_best_proof(semiring):
            record["tree"] = parse.tree and str(parse.tree)
        record["exact"] = parse.exact
        if parse.reason:
            record["reason"] = parse.reason
        if chart and self.with_chart:
            entries = chart.entries()
            record["chart"] = [asdict(e) | {"value": as_json(e.value, semiring, self.bits)} for e in entries]
        if chart and self.with_statistics:
            record["stats"] = asdict(chart.statistics(), filter=lambda _, value: value is not None)
        return record
