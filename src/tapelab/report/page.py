"""report.html: one file that asks nothing of the network."""

from datetime import date

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from tapelab.markets.names import UNNAMED
from tapelab.report.model import Report, Table, cell
from tapelab.results import Summary
from tapelab.statistics.findings import Finding

RECORD = "The record"  # the title of a scoring's section, whose first paragraph is also shown at the top
HEADINGS = {"signal": "Signal", "no-signal": "No signal", "too-little-data": "Too little data to judge"}
PAPERS = {
    "bellwether": "Ramdas and Wells, “Bellwether Trades: Characteristics of Trades Influential in Predicting Future "
    "Price Movements in Markets”",
    "extrema": "Sokolovsky and Arnaboldi, “Machine Learning Classification of Price Extrema Based on Market "
    "Microstructure and Price Action Features”",
    "chain": "the paper “The Predictive Power of the Blockchain Transaction Networks”",
}


def render(report: Report, summary: Summary, row_counts: pl.DataFrame, checks: pl.DataFrame) -> str:
    templates = Environment(loader=PackageLoader("tapelab.report", "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(
        report=report,
        summary=summary,
        heading=HEADINGS[summary.verdict],
        evidence=evidence,
        subject=_subject(report, summary),
        record=next((section for section in report.sections if section.title == RECORD), None),
        left_out=[_rows_read(row_counts), *report.left_out],
        input_checks=_input_checks(checks),
        parameters=_pairs(summary.provenance.parameters, "parameter", "value", "Parameters"),
        inputs=_pairs(summary.provenance.inputs, "file", "SHA-256", "Input files"),
        versions=_pairs(summary.provenance.versions, "library", "version", "Versions"),
    )


def _subject(report: Report, summary: Summary) -> str:
    """What was studied or scored, and when."""
    market = "the input" if summary.market == UNNAMED else summary.market
    if report.verdict is None:
        days = f" for {_span(*report.scored_days)}" if report.scored_days else ""
        trained = f", whose data ends on {summary.data_end}" if summary.data_end else ""
        return f"This is the scoring of {market}{days} by the model {summary.model}{trained}."
    method = f"the method of {PAPERS[summary.study]}" if summary.study in PAPERS else f"the {summary.study} study"
    tested = (
        f" It is judged on {_span(*report.test_days)}, with models that had not seen them." if report.test_days else ""
    )
    return f"This run applies {method} to {market}.{tested}"


def _span(first: date, last: date) -> str:
    return str(first) if first == last else f"the days from {first} to {last}"


def evidence(finding: Finding) -> str:
    """A finding's effect, interval and p-value, as one line."""
    adjusted = finding.p not in [check.p for check in finding.checks]
    p = f"p = {finding.p:.2g}{', adjusted for the other findings that were tried' * adjusted}."
    if finding.effect is None:
        return p
    effect, low, high = (_three_figures(value) for value in (finding.effect, finding.low, finding.high))
    return f"Effect: {effect} {finding.unit}{f' (95% interval {low} to {high})' * (finding.low is not None)}; {p}"


def _three_figures(value: float | None) -> str:
    return cell(value and float(f"{value:.3g}"))


def _rows_read(row_counts: pl.DataFrame) -> Table:
    by_outcome = row_counts.group_by("layout", "outcome").agg(files=pl.len(), rows=pl.col("rows").sum())
    ordered = by_outcome.sort("layout", pl.col("outcome") != "kept", "outcome")
    return Table.of(ordered, f"What became of the {row_counts['rows'].sum():,} rows read.")


def _input_checks(checks: pl.DataFrame) -> list[Table]:
    """The files' figures added up for each input, and their notes with the number of files that have each."""
    first = pl.col("detail").filter(pl.col("detail") != "").first().fill_null("")
    figures = checks.drop_nulls("rows").group_by("input", "check", maintain_order=True).agg(pl.sum("rows", "of"), first)
    notes = checks.filter(pl.col("rows").is_null()).group_by("input", "check", "detail", maintain_order=True)
    return [
        Table.of(figures, "Whether the input can be a market's: the rows that each check found, of those it judged."),
        Table.of(notes.agg(files=pl.len()).rename({"check": "remark"}), "Notes, and the columns that were not used."),
    ]


def _pairs(pairs: dict, name: str, value: str, caption: str) -> Table:
    given = {key: str(item) for key, item in pairs.items() if item not in (None, [], {})}
    return Table.of(pl.DataFrame({name: list(given), value: list(given.values())}), caption)
