"""The regression tables as the paper prints them, for the page and for export."""

from collections.abc import Mapping

import polars as pl

from tapelab.bellwether.regression.terms import OWN_MODEL, SAMPLES
from tapelab.report.export import to_csv, to_latex
from tapelab.report.model import MISSING, cell
from tapelab.schemas.bellwether import Coefficients
from tapelab.schemas.table import DataFrame

TITLES = {
    "basic": "Basic attributes and year (the paper’s Table 9)",
    "sizes": "With trade sizes (the paper’s Table 10)",
    "size_by_year": "With size × year (the paper’s Table 11)",
    "gap_by_year": "With gap × year (the paper’s Table 12)",
    "full": "The full model, with venues (the paper’s Tables 13 and 14)",
    "equation_1": "Every interaction of the paper’s equation 1",
    "full_with_position": "The full model with a control for position",
    "full_with_conditions": "The full model with sale conditions",
    OWN_MODEL: "The full model with your own features, each less its mean and 0 where it is missing",
}
STARS = pl.coalesce(
    *(
        pl.when(pl.col("p_value") < level).then(pl.lit("*" * stars))
        for stars, level in [(3, 0.001), (2, 0.01), (1, 0.05)]
    ),
    pl.lit(""),
)


def printed_table(coefficients: pl.DataFrame, model: str) -> pl.DataFrame:
    """A row a term; for each sample, the estimate with its larger error, and its range over seeds."""
    rows = coefficients.filter(model=model).with_columns(
        stars=STARS, error=pl.max_horizontal("window_error", "stock_day_error")
    )
    terms = rows["term"].unique(maintain_order=True).to_list()
    table = {"term": [*terms, "Observations", "R²", "Adjusted R²"]}
    for sample in SAMPLES:
        found = {row["term"]: row for row in rows.filter(sample=sample).iter_rows(named=True)}
        fit = found["Constant"]
        footer = [cell(fit["observations"]), cell(fit["r_squared"], ".3f"), cell(fit["adjusted_r_squared"], ".3f")]
        table[sample] = [_estimate(found.get(term)) for term in terms] + footer
        table[f"{sample}: seeds"] = [_seed_range(found.get(term)) for term in terms] + [""] * len(footer)
    return pl.DataFrame(table)


def _estimate(row: dict | None) -> str:
    if row is None or row["dropped"]:
        return row["dropped"] if row else MISSING
    return f"{_number(row['coefficient'])}{row['stars']} ({_number(row['error'], 2)})"


def _seed_range(row: dict | None) -> str:
    if row is None or row["seed_min"] is None:
        return ""
    return f"{_number(row['seed_min'], 2)} to {_number(row['seed_max'], 2)}"


def _number(value: float | None, digits: int = 3) -> str:
    return cell(value, ",.0f" if value and abs(value) >= 10 ** (digits - 1) else f".{digits}g")


def export_tables(coefficients: DataFrame[Coefficients]) -> Mapping[str, bytes]:
    """Each model's table, by its path in the run folder."""
    files = {}
    for model in coefficients["model"].unique(maintain_order=True):
        files[f"regressions/{model}.csv"] = to_csv(coefficients.filter(model=model).with_columns(stars=STARS))
        files[f"regressions/{model}.tex"] = to_latex(printed_table(coefficients, model))
    return files
