"""report.html: one file that asks nothing of the network."""

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from tapelab.report.model import Report, Table, cell
from tapelab.results import Summary
from tapelab.statistics.findings import Finding

HEADINGS = {"signal": "Signal", "no-signal": "No signal", "too-little-data": "Too little data to judge"}


def render(report: Report, summary: Summary, row_counts: pl.DataFrame, checks: pl.DataFrame) -> str:
    templates = Environment(loader=PackageLoader("tapelab.report", "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("page.html").render(
        report=report,
        summary=summary,
        heading=HEADINGS[summary.verdict],
        evidence=evidence,
        left_out=[_rows_read(row_counts), *report.left_out],
        input_checks=_input_checks(checks),
        parameters=_pairs(summary.provenance.parameters, "parameter", "value", "Parameters"),
        inputs=_pairs(summary.provenance.inputs, "file", "SHA-256", "Input files"),
        versions=_pairs(summary.provenance.versions, "library", "version", "Versions"),
    )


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
