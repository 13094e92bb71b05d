"""Applying a user's function, and refusing one that looks ahead."""

from datetime import date, timedelta

import numpy as np
import pandera.errors
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.own.code import Code
from tapelab.own.features import own_columns
from tapelab.own.look_ahead import prefix_lengths
from tapelab.schemas.table import OwnColumns

CLOSE, RATE = pl.col("close"), pl.col("rate")


def days(rows=1000):
    close = 100 + np.random.default_rng(1).normal(size=rows).cumsum()
    dates = pl.date_range(date(2020, 1, 1), date(2020, 1, 1) + timedelta(rows - 1), eager=True)
    return pl.DataFrame({"date": dates, "close": close, "rate": pl.Series(close / 7).scatter(617, None)})


def columns(function, rows=1000):
    return own_columns(Code.of(function), days(rows), "the days", taken=["rsi"])


@pytest.mark.parametrize(
    ("leak", "row"),
    [
        (CLOSE.shift(-1), "0 "),
        (CLOSE.shift(-200).fill_null(0), "0 "),
        (CLOSE.rolling_mean(5, center=True), "2 "),
        ((CLOSE - CLOSE.mean()) / CLOSE.std(), r"0 \(2020-01-01\)"),
        (CLOSE.rank(), "0 "),
        (RATE.backward_fill(), r"617 \(2021-09-09\)"),
        (RATE.interpolate().ewm_mean(span=3), "617 "),
        (CLOSE.rolling_mean(20).backward_fill(), "0 "),
        ((CLOSE.shift(-1) - CLOSE > 3).fill_null(False), r"\d+ "),
    ],
)
@pytest.mark.parametrize("rows", [1000, 60_000])
def test_look_ahead_is_refused_by_its_column_and_first_row(leak, row, rows):
    with pytest.raises(InputError, match=f"looks ahead: its column 'leak' changes at row {row}"):
        columns(lambda table: table.select(fair=CLOSE.diff(), leak=leak), rows)


def test_features_of_the_past_pass_in_any_of_the_usual_forms():
    def needs_a_month(table):
        return np.lib.stride_tricks.sliding_window_view(table["close"], 30).mean(axis=1)

    expected = days().select(mean=CLOSE.rolling_mean(30))
    for function in (
        lambda table: table.with_columns(mean=CLOSE.rolling_mean(30)),
        lambda table: table.lazy().select(mean=CLOSE.rolling_mean(30)),
        lambda table: table["close"].rolling_mean(30).alias("mean"),
        lambda table: table.to_pandas().assign(mean=lambda frame: frame.close.rolling(30).mean()),
        lambda table: {"mean": np.r_[[np.inf] * 29, needs_a_month(table)]},
    ):
        made = OwnColumns.validate(columns(function))
        assert made.columns == ["mean"]
        assert made["mean"].null_count() == 29
        np.testing.assert_allclose(made, expected)
    fair = {
        "z": (CLOSE - CLOSE.ewm_mean(span=9)) / CLOSE.ewm_std(span=9),
        "held": RATE.forward_fill(),
        "up": CLOSE > 99,
    }
    assert columns(lambda table: table.select(**fair)).dtypes == [pl.Float64] * 3


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda table: table["volume"], r"on the days raised ColumnNotFoundError \(test_features.py, line \d+\)"),
        (lambda table: table.drop_nulls(), "returned 999 rows for 1,000"),
        (lambda table: table.select(mood=pl.repeat("calm", pl.len())), "returned text in the column 'mood'"),
        (lambda table: table.select(CLOSE.log()), "the table's column 'close' with other values"),
        (lambda table: table.sort("close").with_columns(one=1), "in another order"),
        (lambda table: table.select(rsi=CLOSE), "a name that the study uses"),
        (lambda table: table, "no new column"),
        (lambda table: None, "returned NoneType"),
        (lambda table: np.random.default_rng().normal(size=len(table)), "other values .* each time"),
        (lambda table: np.arange(1000), "returned 1,000 rows for 500"),
    ],
)
def test_a_function_that_breaks_the_contract_is_told_how(function, message):
    with pytest.raises(InputError, match=message):
        columns(function)


def test_the_check_of_a_long_table_costs_four_passes_at_most():
    table = days(300_000)
    assert sum(prefix_lengths(table, table.select("close"))) <= 4 * len(table)


def test_the_schema_takes_any_finite_floats_and_nothing_else():
    for bad in (["text"], [float("inf")]):
        with pytest.raises(pandera.errors.SchemaError):
            OwnColumns.validate(pl.DataFrame({"mine": bad}))
