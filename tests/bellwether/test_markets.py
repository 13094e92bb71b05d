"""bellwether outside New York, on the simulator's tapes and on tapes that are written here without it."""

from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pydantic import ValidationError

import tapelab
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.params import Params, Score, Simulation
from tapelab.bellwether.simulate import simulate
from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.errors import InputError
from tapelab.flows.bellwether import score, study
from tapelab.flows.bellwether.sample import draw_sample

SMALL = {
    "trials": 2,
    "families": ["flow"],
    "max_epochs": 1,
    "training_seeds": 2,
    "window_sizes": [289],
    "min_trades": 1,
}


def write_tape(folder, zone, start, hours, tick=0.01, ticks=2000, venues=("XETR", "X", "NYSE"), **columns):
    """A trade every 10 seconds from a local time on, each at the bid or the ask of the quote a second before it."""
    rng, count = np.random.default_rng(0), hours * 360
    first = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone))
    times = pl.Series([first + timedelta(seconds=10 * number) for number in range(count)])
    bid, shared = ticks + rng.integers(-1, 2, count).cumsum(), {"symbol": "ABC"}
    shared |= {"venue": rng.choice(venues, count)} if venues else {}
    trades = {"time": times, "price": (bid + rng.integers(2, size=count)) * tick, "size": rng.random(count) + 0.001}
    quotes = {"time": times - timedelta(seconds=1), "symbol": "ABC", "bid": bid * tick, "ask": (bid + 1) * tick}
    folder.mkdir(exist_ok=True)
    pl.DataFrame(trades | shared | columns).write_csv(folder / "trades.csv")
    pl.DataFrame(quotes | {"bid_size": 0.3, "ask_size": 0.1}).write_csv(folder / "quotes.csv")
    return {"trades": folder / "trades.csv", "quotes": folder / "quotes.csv"}


def sampled(folder, inputs, **options):
    """The tapes, their labels and the trades by outcome."""
    params = Params(out=folder / "out", store=str(folder / "store"), min_trades=1, **inputs, **options)
    with Run("bellwether", params).going() as run:
        sample = draw_sample(run, params, [])
        outcomes = dict(load(sample.outcomes).group_by("outcome").agg(pl.sum("trades")).rows())
        tapes = {name: load(tape) for name, tape in sample.tapes.items()}
    return tapes, {name: label_windows(tape, [289]) for name, tape in tapes.items()}, outcomes


def test_tokyos_clock_stands_still_over_lunch_and_its_own_codes_are_not_taqs(tmp_path):
    inputs = write_tape(tmp_path, "Asia/Tokyo", "2024-03-01 08:00", 8, tick=1, conditions="M")
    tapes, _, outcomes = sampled(tmp_path, inputs, calendar="XTKS")
    assert outcomes == {"kept": 5 * 360, "outside market hours": 3 * 360}
    tape = tapes["ABC/2024-03-01"]
    assert tape["time"].dt.strftime("%H:%M:%S %Z").gather([0, 899, 900, -1]).to_list() == [
        f"{clock} JST" for clock in ("09:00:00", "11:29:50", "12:30:00", "14:59:50")
    ]
    assert set(tape["elapsed"].diff()[1:]) == {10**10}
    assert tape["time_of_day"].to_list() == pytest.approx(np.arange(1800) / 1800)
    assert tape["venue"].dtype == pl.Enum(["NYSE", "X", "XETR"])


def test_a_coin_keeps_its_prices_and_sizes_around_the_clock(tmp_path):
    def drawn(name, tick):
        return sampled(tmp_path, write_tape(tmp_path / name, "UTC", "2024-03-02", 30, tick), calendar="24/7")

    (coin, coin_labels, outcomes), (stock, stock_labels, _) = drawn("coin", 1e-8), drawn("stock", 0.01)
    assert (list(coin), outcomes) == (["ABC/2024-03-02", "ABC/2024-03-03"], {"kept": 30 * 360})
    tape, in_cents = coin["ABC/2024-03-03"], stock["ABC/2024-03-03"]["price"] // 10**4
    assert (tape["price"] * 10**8 // tape["price_units"]).equals(in_cents)
    assert tape["side"].equals(stock["ABC/2024-03-03"]["side"])
    for name, labels in coin_labels.items():
        assert_frame_equal(labels["up", "return_all", "spread"], stock_labels[name]["up", "return_all", "spread"])
        assert labels["imbalance"].to_list() == pytest.approx([0.5] * labels.height)
        assert labels["midpoint_gap"].abs().min() > 1e-4


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [("Asia/Tokyo", "2024-03-01 09:00", 6), ("Europe/Berlin", "2024-03-01 09:00", 8), ("UTC", "2024-03-02", 24)],
)
def test_input_that_the_calendar_would_mostly_drop_is_refused(tmp_path, zone, start, hours):
    with pytest.raises(InputError, match=r"held to the calendar XNYS.*--calendar XETR"):
        sampled(tmp_path, write_tape(tmp_path, zone, start, hours))


def test_a_us_venue_may_be_absent_or_any_text(tmp_path):
    def venues(*names):
        inputs = write_tape(tmp_path, "America/New_York", "2024-03-01 10:00", 1, venues=names)
        return set(sampled(tmp_path, inputs)[0]["ABC/2024-03-01"]["venue"])

    assert venues() == {"?"}
    assert venues("XNYS", "Blue Ocean", "") == {"N", "BLUE OCEAN", "?"}
    with pytest.raises(InputError, match=r"the limit is 100.*--columns\.venue none"):
        venues(*(f"broker {number}" for number in range(200)))


def test_a_calendar_whose_days_span_two_dates_is_refused():
    with pytest.raises(ValidationError, match="open on the evening before"):
        Params(trades="t.csv", out="out", calendar="CME")


@pytest.fixture(scope="module")
def tokyo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokyo")
    inputs = simulate(Simulation(calendar="XTKS", symbols=1, days=4, windows=40), folder / "input")
    params = Params(out=folder / "run", store=str(folder / "store"), **inputs, **SMALL)
    return params, study.fn(params)


def test_a_study_of_tokyo_has_its_hours_venues_and_money(tokyo):
    params, summary = tokyo
    run = tapelab.load_run(params.out)
    assert summary.counts["trades"] == 4 * 41 * 289
    assert (params.default_market(), summary.metrics["call_gain_cents"]) == ("XTKS", None)
    assert run.table("trait_impact").filter(trait="venue").sort("excess_impact")["level"][-1] == "KILO"
    assert run.table("earnings").filter(measure="spread", unit="JPY")["mean"].item() == pytest.approx(1)
    trades = tapelab.read("trades", params.trades, calendar="XTKS")
    joined = run.table("influence").join(trades, on=["symbol", "time", "trade_id"], validate="1:1")
    assert joined.height == run.table("influence").height
    assert joined["price"].equals(joined["price_right"])
    page = (params.out / "report.html").read_text()
    assert "The spread is 1 JPY" in page
    assert not [word for word in ("dollars", "cents", "NYSE", "Nasdaq", "New York") if f"{word} " in page]


def scored(tokyo, folder, *changes, **options):
    """Scores the last day of Tokyo's study, once for each pair of changes to its trades and to its quotes."""
    params, inputs = tokyo[0], {}
    for kind, own_changes in zip(["trades", "quotes"], zip(*changes, strict=True), strict=True):
        day = pl.read_parquet(max(Path(getattr(params, kind)[0]).iterdir()))
        inputs[kind] = folder / f"{kind}.parquet"
        pl.concat(day.with_columns(**change) for change in own_changes).write_parquet(inputs[kind])
    return score.fn(Score(model=params.out, out=folder / "scored", store=params.store, **inputs, **options))


def renamed(symbol, depth=1):
    """The changes that make it another stock, whose quotes are so many times as deep."""
    return {"symbol": pl.lit(symbol)}, {"symbol": pl.lit(symbol), "bid_size": pl.col("bid_size") * depth}


def test_a_model_scores_its_own_market_and_new_symbols_like_its_own(tokyo, tmp_path):
    scored(tokyo, tmp_path, renamed("SIMA", depth=1000), renamed("ALIKE"), renamed("DEEP", depth=1000))
    run = tapelab.load_run(tmp_path / "scored")
    assert dict(run.table("sample")["stock_day", "outcome"].rows()) == {
        "ALIKE/2017-01-10": "kept",
        "DEEP/2017-01-10": "unlike the model's training data",
        "SIMA/2017-01-10": "kept",
    }
    assert set(run.table("influence")["symbol"]) == {"SIMA", "ALIKE"}
    assert run.table("influence")["time"].dtype.time_zone == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        (renamed("DEEP", depth=1000), {}, r"DEEP/2017-01-10.*bid_size is over 3 standard deviations"),
        (({"venue": pl.lit("JNX")}, {}), {}, "venues that are new to it, such as 'JNX'"),
        (({}, {}), {"calendar": "XHKG"}, "calendar XTKS, so it cannot score one with --calendar XHKG"),
        (({}, {}), {"currency": "USD"}, "currency JPY"),
    ],
)
def test_a_model_refuses_input_of_another_kind(tokyo, tmp_path, changes, options, cause):
    with pytest.raises(InputError, match=cause):
        scored(tokyo, tmp_path, changes, **options)


@pytest.mark.parametrize(("calendar", "first", "last"), [("XETR", "09:0", "17:2"), ("24/7", "00:0", "23:5")])
def test_the_simulator_fills_the_calendars_day(tmp_path, calendar, first, last):
    inputs = simulate(Simulation(calendar=calendar, symbols=2, days=1, windows=20), tmp_path / "input")
    tapes, _, outcomes = sampled(tmp_path, inputs)
    assert outcomes == {"kept": 2 * 21 * 289}
    for tape in tapes.values():
        assert tape["time"].dt.strftime("%H:%M").str.head(4).gather([0, -1]).to_list() == [first, last]
        assert (tape["national_ask"] - tape["national_bid"]).n_unique() == 1
