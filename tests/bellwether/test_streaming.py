"""However trades and quotes are spread over files, the matched trades are the same and every row is counted."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tapelab.bellwether.params import Params, Simulation
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.simulate import simulate_in_memory
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.flows.bellwether.sample import draw_sample
from tapelab.readers import text
from tapelab.readers.quote_files import likely_stock_days
from tapelab.readers.summaries import Opening

MIN_TRADES, THIN = 500, "SIMB"
DAY, HOUR = pl.col("time").dt.date(), pl.col("time").dt.hour()
ARRANGEMENTS = {
    "by symbol": lambda rows: [rows],
    "by time": lambda rows: [rows.sort("time", maintain_order=True)],
    "shuffled": lambda rows: [rows.sample(fraction=1, shuffle=True, seed=0)],
    "a late row at the end": lambda rows: [pl.concat([rows[:100], rows[101:], rows[100]])],
    "a file a day": lambda rows: [day for _, day in rows.group_by(DAY)],
    "a file a symbol, newest first": lambda rows: rows.reverse().partition_by("symbol"),
    "files that no order foretells": lambda rows: rows.with_columns(b=pl.col("symbol") == "SIMC").partition_by("b"),
    "mornings and afternoons that overlap": lambda rows: [rows.filter(HOUR < 13), rows.filter(HOUR >= 12)],
}


@pytest.fixture(scope="module")
def market():
    """Four symbols' trades and quotes on two days, and the sample as it comes from each stock-day in memory."""
    trades, quotes, expected = [], [], {}
    for name, day in simulate_in_memory(Simulation(symbols=4, days=2, windows=1)):
        symbol = name.partition("/")[0]
        trades.append(day.trades.head(MIN_TRADES - 1 if symbol == THIN else 999).with_columns(symbol=pl.lit(symbol)))
        quotes.append(day.quotes.with_columns(symbol=pl.lit(symbol)))
        if symbol != THIN:
            expected[name] = sample_day(day.trades, day.quotes, MIN_TRADES)
    return pl.concat(trades).drop("suspicious"), pl.concat(quotes).drop("firm", "best_only"), expected


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_the_sample_does_not_depend_on_how_the_files_are_arranged(market, arrangement, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 20_000)
    *tables, expected = market
    written = []
    for kind, table in zip(["trades", "quotes"], tables, strict=True):
        (tmp_path / kind).mkdir()
        files = ARRANGEMENTS[arrangement](table)
        for number, rows in enumerate(files):
            rows.with_columns(pl.col("time").dt.epoch("ns")).write_csv(tmp_path / kind / f"{number}.csv")
        written.append(sum(rows.height for rows in files))
    inputs = {"trades": tmp_path / "trades", "quotes": tmp_path / "quotes", "min_trades": MIN_TRADES}
    params = Params(out=tmp_path / "out", store=str(tmp_path / "store"), **inputs)
    with Run("bellwether", params).going() as run:
        sample = draw_sample(run, params, [])
        assert list(sample.tapes) == list(expected)
        for name, day in expected.items():
            assert_frame_equal(load(sample.tapes[name]), day.tape, check_exact=True)
            assert_frame_equal(load(sample.later[name]), day.later, check_exact=True)
        assert [load(account.rows)["rows"].sum() for account in sample.accounts[:2]] == written
        thin = load(sample.outcomes).filter(pl.col("outcome") != "kept")
        assert thin["outcome", "trades"].rows() == 2 * [("its stock-day has under 500 trades", MIN_TRADES - 1)]
    stored = [pl.read_parquet_schema(file) for file in (tmp_path / "store").rglob("*.parquet")]
    assert any("firm" in columns for columns in stored) == ("overlap" in arrangement)


@pytest.mark.parametrize(
    ("openings", "expected"),
    [
        ({"2": ("B", 2, False), "3": ("A", 3, False)}, {"2": "A2 B2 C2", "3": "A3 B3 C3"}),
        (
            {"A2": ("A", 2, True), "B2": ("B", 2, False), "A3": ("A", 3, True), "B3": ("B", 3, False)},
            {"A2": "A2", "B2": "B2 C2", "A3": "A3", "B3": "B3 C3"},
        ),
        (
            {"A": ("A", 2, True), "B": ("B", 2, True), "C": ("C", 3, True)},
            {"A": "A2 A3", "B": "B2 C2 B3", "C": "A3 B3 C3"},
        ),
    ],
    ids=["a file a day", "days split by letter", "a file a symbol, and a new listing"],
)
def test_a_file_is_given_the_trades_that_it_will_need_and_few_others(openings, expected):
    openings = {
        label: Opening(symbol=symbol, day=date(2024, 1, day), alone=alone)
        for label, (symbol, day, alone) in openings.items()
    }
    likely = likely_stock_days(openings, [f"{symbol}/2024-01-0{day}" for day in (2, 3) for symbol in "ABC"])
    assert {label: " ".join(name[0] + name[-1] for name in names) for label, names in likely.items()} == expected
