"""The study and its scoring on order-by-order input, with orders of several contracts."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.extrema.costs import break_even
from tests.extrema import exchange
from tests.extrema.tapes import SMALL

OPTIONS = SMALL | {"rebound_sizes": (7,), "shuffles": 1, "placebos": 39, "thresholds": (0.3,), "min_examples": 20}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A file for each UTC day, of a market that never closes and sends no snapshot. Orders rest over midnight."""
    folder = tmp_path_factory.mktemp("orders")
    events = exchange.order_events(400_000, resting=60, volatility=0.15, milliseconds=1200, start=exchange.OPEN)
    events = events.with_columns(pl.col("price") / 1e9, symbol=pl.lit("ESH4")).rename({"order": "order_id"})
    for (day,), rows in events.group_by(pl.col("time").dt.date()):
        rows.write_parquet(folder / f"{day}.parquet")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def run(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "es"
    return tapelab.run("extrema", ticks=files[:3], instrument="ES", order_size=5, out=out, **OPTIONS)


def test_both_strategies_are_judged_under_exact_fills_and_costs_agree_with_their_trades(run):
    assert run.model.card.fills == "exact"
    for strategy, table in (("rebound", "trades"), ("crossing", "crossing_trades")):
        assert set(run.table(table)["fills"]) == {"paper", "through", "queue", "exact"}
        trades, costs = run.table(table).filter(fills="exact"), run.table("costs").filter(strategy=strategy)
        assert trades.height > 10
        assert trades["quantity"].max() == 5
        assert (trades["entry_time"][1:] >= trades["exit_time"][:-1]).all()
        for term, value in (("order_size", 5), ("latency_ms", 50), ("fee", run.model.card.instrument.fee)):
            (row,) = costs.filter(term=term, value=value)["trades", "contracts", "profit"].rows()
            assert row == (trades.height, trades["quantity"].sum(), pytest.approx(trades["profit"].sum()))
        sizes = costs.filter(term="order_size")
        assert (sizes["profit"] / sizes["contracts"])[-1] < (sizes["profit"] / sizes["contracts"])[0]
    assert run.table("trades").filter(fills="exact")["quantity"].min() < 5
    assert "Size, latency and fee: the crossing" in (run.folder / "report.html").read_text()


def test_scoring_day_by_day_carries_the_book_and_gives_the_trades_of_one_scoring(run, files, tmp_path):
    def score(store, name, ticks):
        return tapelab.score("extrema", model=run.folder, ticks=ticks, out=tmp_path / name, store=str(tmp_path / store))

    whole = score("once", "whole", files[2:])
    days = [score("desk", path.stem, path) for path in files[2:]]
    assert len(days) >= 3
    assert set(whole.table("trades")["fills"]) == {"exact"}
    for table in ("trades", "decisions"):
        assert_frame_equal(pl.concat(day.table(table) for day in days), whole.table(table))
    unknown = days[-1].table("input_checks").filter(pl.col("check").str.contains("not seen to arrive"))
    assert unknown["rows"].to_list() == [0]


def test_a_term_breaks_even_between_the_rows_where_profit_is_first_gone():
    def end(term, profits):
        return break_even(pl.DataFrame({"term": term, "value": [0, 10, 50, 90], "contracts": 4, "profit": profits}))

    assert end("latency_ms", [9, 3, -1, 5]) == 40
    assert end("latency_ms", [9, 3, 2, 1]) is end("latency_ms", [0, 3, -1, 5]) is None
    assert end("fee", [400, 360, 200, 40]) == 100
