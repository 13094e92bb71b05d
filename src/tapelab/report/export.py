"""Tables for spreadsheets and papers, in which text stays text."""

import polars as pl

# A spreadsheet runs a cell that starts with one of these; a number with a sign, or with stars, is harmless.
FORMULA = r"^\s*[=+\-@\t\r]"
NUMBER = r"^[+-]?[\d.,]+([eE][+-]?\d+)?\**$"


def to_csv(frame: pl.DataFrame) -> bytes:
    text = pl.selectors.string()
    risky = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    guarded = frame.with_columns(pl.when(risky).then(text.str.replace("^", "'")).otherwise(text).name.keep())
    return guarded.write_csv().encode()


def to_latex(frame: pl.DataFrame) -> bytes:
    """A `tabular` for the booktabs package."""
    style = frame.to_pandas().style.hide(axis="index").format_index(escape="latex", axis="columns")
    return style.format(escape="latex", na_rep="", precision=4).to_latex(hrules=True).encode()
