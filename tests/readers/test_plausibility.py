"""Values that no market has are left out or refused, and a real market's are not."""

import numpy as np
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.readers import prints
from tests.readers.files import checks, read, table, write

ISOLATED = "isolated print, far from the trades around it"


def market(count=3000, seed=0):
    """Trades at the bid or the ask of a walk in quarter points."""
    rng = np.random.default_rng(seed)
    bid, side = 4000 + rng.choice([-1, 0, 0, 0, 1], count).cumsum() / 4, rng.choice([-1, 1], count)
    columns = {
        "time": 1_700_000_000 + np.arange(count),
        "price": bid + (side > 0) / 4,
        "size": rng.integers(1, 9, count),
    }
    return pl.DataFrame(columns | {"side": side, "bid": bid, "ask": bid + 0.25})


def saved(folder, rows):
    rows.write_csv(folder / "ticks.csv")
    return folder / "ticks.csv"


def moved(rows, places, by, column="price"):
    return rows.with_columns(pl.col(column) + by * pl.int_range(pl.len()).is_in(places))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("book", [[], ["bid", "ask"]])
def test_bad_prints_are_left_out_and_nothing_else(tmp_path, seed, book):
    rows, places = market(seed=seed).select("time", "price", "size", *book), [90, 700, 701, 1500, 1502, 2400]
    expected = table("ticks", saved(tmp_path, rows.filter(~pl.int_range(pl.len()).is_in(places))))
    path = saved(tmp_path, moved(moved(rows, places[:3], 30), places[3:], -3600))
    assert table("ticks", path).equals(expected)
    assert read("ticks", path)[1] == {"kept": 2994, ISOLATED: 6}


def test_a_jump_that_stays_a_sweep_and_a_wide_spread_are_kept(tmp_path):
    rows = market()
    jump = rows.with_columns(pl.col("price", "bid", "ask") + 60 * (pl.int_range(pl.len()) > 900))
    sweep = rows["time", "price", "size"].with_columns(
        pl.col("price") + pl.int_range(pl.len()).sub(900).clip(0) % 2099 * pl.int_range(pl.len()).le(940) / 2
    )
    wide = moved(moved(rows, [900], 9), [900], 9, "ask")
    for real in (jump, sweep, wide):
        assert read("ticks", saved(tmp_path, real))[1] == {"kept": 3000}


def test_many_bad_prints_are_refused_with_the_likely_cause(tmp_path):
    with pytest.raises(InputError, match=r"isolated print.*of 3,000.*--columns\.contract"):
        read("ticks", saved(tmp_path, moved(market()["time", "price", "size"], range(7, 3000, 60), 40)))


def test_zeros_and_prices_off_the_grid_are_counted_but_a_market_may_trade_through_zero(tmp_path):
    rows = market()["time", "price", "size"]
    faulty = moved(rows, [50], 0.1).with_columns(pl.col("price") * ~pl.int_range(pl.len()).is_in([0, 9, 10, 11, 12]))
    assert read("ticks", saved(tmp_path, faulty))[1] == {
        "kept": 2994,
        "print at a price of 0": 5,
        "print between the steps of the price grid": 1,
    }
    through = rows.with_columns(pl.col("price") - pl.col("price").median())
    assert (through["price"] == 0).any()
    assert read("ticks", saved(tmp_path, through))[1] == {"kept": 3000}


def test_a_few_crossed_or_absurd_books_are_counted(tmp_path):
    path = saved(tmp_path, moved(moved(market(), [5, 6], 1, "bid"), [80], -3900, "bid"))
    figures = checks("ticks", path)
    assert (figures["quote with the bid above the ask"].rows, figures["quote with the bid above the ask"].of) == (
        2,
        3000,
    )
    assert table("ticks", path)["bid"].is_null().arg_true().to_list() == [80]


@pytest.mark.parametrize(
    ("change", "cause", "mend"),
    [
        ({"bid": "ask", "ask": "bid"}, "bid above the ask", {"columns": {"bid": "ask", "ask": "bid"}}),
        ({"side": -pl.col("side")}, "against its quotes", {"sides": {"1": "sell", "-1": "buy"}}),
        (
            {"side": -pl.col("side"), "bid": None, "ask": None},
            "against the price's move",
            {"columns": {"side": "none"}},
        ),
        (
            {"bid": pl.col("bid") + 50, "ask": pl.col("ask") + 50},
            "far outside",
            {"columns": {"bid": "none", "ask": "none"}},
        ),
    ],
)
def test_quotes_or_sides_that_contradict_the_trades_are_refused(tmp_path, change, cause, mend):
    path = saved(tmp_path, market().with_columns(**change))
    with pytest.raises(InputError, match=cause):
        read("ticks", path)
    assert read("ticks", path, **mend)[1] == {"kept": 3000}


def test_signed_sizes_are_sides_and_a_rare_negative_one_is_no_trade(tmp_path):
    rows = market().drop("bid", "ask")
    expected = table("ticks", saved(tmp_path, rows))
    assert table("ticks", saved(tmp_path, rows.select("time", "price", pl.col("size") * pl.col("side")))).equals(
        expected
    )
    assert read("ticks", saved(tmp_path, moved(rows, [9], -99, "size")))[1] == {
        "kept": 2999,
        "trade of negative size": 1,
    }


def test_a_stocks_late_print_stays_but_a_slipped_decimal_and_swapped_quotes_do_not(tmp_path):
    rows = market().with_columns(symbol=pl.lit("KO"), venue=pl.lit("N"), bid_size=100, ask_size=100)
    assert read("trades", saved(tmp_path, moved(moved(rows, [9], 60), [99], -3600)))[1] == {"kept": 2999, ISOLATED: 1}
    with pytest.raises(InputError, match="may be swapped"):
        read("quotes", saved(tmp_path, rows.with_columns(bid="ask", ask="bid")))


BAR = "2024-02-01T15:0{0}:00Z,401{0},4020,400{0},4015,900"


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (["time,open,high,low,close,volume", *map(BAR.format, range(4))], {}),
        (["time,open,high,low,close,volume", *map(BAR.format, range(4))], {"columns": {"price": "close"}}),
        (["time,open,high,low,last,volume,# of Trades,Bid Volume,Ask Volume", BAR.format(1) + ",70,400,500"], {}),
        (["20240201 150100;4010;4020;4000;4015;900"], {}),
        (["time,price,volume", *(f"{1_700_000_040 + 60 * n},4000,900" for n in range(300))], {}),
    ],
)
def test_bars_are_refused_as_bars_in_any_layout(tmp_path, lines, options):
    with pytest.raises(InputError, match="it holds bars"):
        read("ticks", write(tmp_path / "a.csv", *lines), **options)


def test_a_running_volume_is_no_size(tmp_path):
    with pytest.raises(InputError, match=r"volume so far.*--columns\.size"):
        read("ticks", saved(tmp_path, market().with_columns(pl.col("size").cum_sum())))


@pytest.mark.parametrize(
    ("events", "kept"), [("Bid Last Ask", 1), ("order_created deleted trade", 1), ("Bid Ask Bid", 3)]
)
def test_orders_and_quotes_are_no_trades(tmp_path, events, kept):
    rows = market(3)["time", "price", "size"].with_columns(type=pl.Series(events.split()))
    assert table("ticks", saved(tmp_path, rows)).height == kept


def test_trades_that_show_the_sessions_range_are_no_bars(tmp_path):
    price = pl.col("price")
    rows = market().with_columns(open=price.first(), high=price.cum_max(), low=price.cum_min())
    assert read("ticks", saved(tmp_path, rows))[1] == {"kept": 3000}


def test_forty_prints_planted_in_real_es_are_the_ones_found(real_data):
    days = [
        part["price"].to_numpy().copy()
        for part in read("ticks", real_data / "futures/es-trades.zip", timezone="UTC")[0].values()
    ]
    rng = np.random.default_rng(0)
    for price in sorted(days, key=len)[-2:]:
        planted = np.sort(rng.choice(np.arange(1, len(price) - 1), 20, replace=False))
        price[planted] += 45 * 10**9
        assert np.flatnonzero(prints.isolated(price, 0.0005)).tolist() == planted.tolist()
