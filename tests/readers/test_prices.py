"""A price lands on the UTC day that it closes."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

from tapelab.errors import InputError
from tests.readers.files import checks, read, table, utc, write

OHLC = "open,high,low,close,volume"


def closes(path, **options):
    return {day.day: close for day, close in table("prices", path, **options)["date", "close"].rows()}


@pytest.mark.parametrize("stamp", ["2022-05-{} 00:00:00", "2022-05-{}T00:00:00Z", "2022-05-{}"])
def test_a_lone_price_needs_its_moment_named(tmp_path, stamp):
    path = write(tmp_path / "p.csv", "Date,Price", *(f"{stamp.format(day)},{day}" for day in (10, 11, 12)))
    with pytest.raises(InputError, match=r"--price-at stamp.*--price-at day-end"):
        read("prices", path)
    assert closes(path, price_at="stamp") == {9: 10, 10: 11, 11: 12}
    assert closes(path, price_at="day-end") == {10: 10, 11: 11, 12: 12}


def test_the_option_leaves_candles_alone_and_a_closing_time_needs_none(tmp_path):
    assert closes(write(tmp_path / "a.csv", f"date,{OHLC}", "2022-05-10,5,7,4,6,1"), price_at="stamp") == {10: 6}
    assert closes(write(tmp_path / "b.csv", "time,price", "2022-05-10T23:59:59.999Z,6")) == {10: 6}
    ended = write(tmp_path / "c.csv", f"close_time,{OHLC}", "2022-05-11T00:00:00Z,5,7,4,6,1")
    assert closes(ended, columns={"date": "close_time"}) == {10: 6}


@pytest.mark.parametrize("live", ["13 15:41:07", "13 00:31:00"])
def test_coingeckos_late_stamps_and_live_row_in_its_csv_and_its_api(tmp_path, live):
    stamps = [f"2022-05-{stamp}" for stamp in ("10 00:00:00", "11 00:07:12", "11 23:58:00", "13 00:00:00", live)]
    site = write(
        tmp_path / "a.csv", "snapped_at,price,total_volume", *(f"{s} UTC,{n},9" for n, s in enumerate(stamps, 1))
    )
    pairs = [[pd.Timestamp(stamp).value // 10**6, n] for n, stamp in enumerate(stamps, 1)]
    api = write(tmp_path / "b.json", json.dumps({"prices": pairs, "total_volumes": [[at, 9] for at, _ in pairs]}))
    assert closes(site) == {9: 1, 10: 2, 11: 3, 12: 4}
    assert read("prices", site)[1] == {"kept": 4, "price not at the end of a day": 1}
    assert table("prices", api).equals(table("prices", site))


def test_coingeckos_current_export_has_its_own_days_close_and_the_last_days_volume(tmp_path):
    rows = [f"2026-10-0{day} 00:00:00 UTC,{close},-1,{day}00" for day, close in ((5, 7.5), (6, 8.5), (7, '""'))]
    path = write(tmp_path / "a.csv", "event_date,close_price_usd,market_cap_usd,volume_usd", *rows)
    assert table("prices", path)["date", "close", "volume"].rows() == [
        (date(2026, 10, 5), 7.5, 600),
        (date(2026, 10, 6), 8.5, 700),
    ]


def test_candles_in_local_time_need_their_zone_but_dates_stay_dates(tmp_path):
    path = write(tmp_path / "a.csv", f"time,{OHLC}", "2022-01-10 16:00,5,7,4,6,1", "2022-01-11 16:00,5,7,4,7,1")
    with pytest.raises(InputError, match="--timezone"):
        read("prices", path)
    assert closes(path, timezone="America/Los_Angeles") == {11: 6, 12: 7}
    assert closes(write(path, f"date,{OHLC}", "2022-01-10,5,7,4,6,1"), timezone="Asia/Tokyo") == {10: 6}


@pytest.mark.parametrize(("days", "name"), [(7, "weekly"), (30, "monthly"), (4, "4 days apart")])
def test_longer_candles_are_refused_as_such(tmp_path, days, name):
    rows = [f"{date(2022, 1, 3) + timedelta(days * n)},5,7,4,6,1" for n in range(9)]
    with pytest.raises(InputError, match=f"its prices are {name}"):
        read("prices", write(tmp_path / "a.csv", f"date,{OHLC}", *rows))


@pytest.mark.parametrize("minutes", [5, 60, 240])
def test_intraday_candles_become_the_days_that_pandas_makes(tmp_path, minutes):
    index = pd.date_range(utc(2022, 5, 9, 12), utc(2022, 5, 13, 8), freq=f"{minutes}min", name="time")
    close = pd.Series(range(len(index)), index) * 7 % 31 + 100.0
    bars = pd.DataFrame({"open": close + 1, "high": close + 2, "low": close - 2, "close": close, "volume": close % 5})
    bars[::-1].to_csv(tmp_path / "a.csv")
    days = bars.resample("D").agg({"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"})
    parts, outcomes = read("prices", tmp_path / "a.csv")
    first, *whole = parts["all"].rows()
    assert whole == [(day.date(), *row) for day, *row in days[1:-1].itertuples()]
    assert first == (date(2022, 5, 9), None, None, None, days["close"].iloc[0], None)
    assert outcomes["unfinished day"] == 8 * 60 // minutes + 1
    assert sum(outcomes.values()) == len(bars)


def test_hourly_snapshots_close_a_day_at_the_next_midnight(tmp_path):
    rows = [f"{utc(2022, 5, 10, 1, 2) + timedelta(hours=n)},{n + 1}" for n in range(60)]
    assert closes(write(tmp_path / "a.csv", "snapped_at,price", *rows)) == {10: 24, 11: 48}


@pytest.mark.parametrize(
    "lines",
    [
        ["Price,Close,Close,Volume,Volume", "Ticker,X-USD,Y-USD,X-USD,Y-USD", "Date,,,,", "2022-05-10,900,30,1,2"],
        [
            "Ticker,X-USD,X-USD,X-USD,Y-USD,Y-USD,Y-USD",
            "Price,Low,Close,Volume,Low,Close,Volume",
            "2022-05-10,9,9,1,29,30,2",
        ],
        ["date,ticker,close,volume", "2022-05-09,X-USD,900,1", "2022-05-10,Y-USD,30,2"],
    ],
)
def test_one_of_several_tickers_must_be_named(tmp_path, caplog, lines):
    path = write(tmp_path / "a.csv", *lines)
    with pytest.raises(InputError, match=r"X-USD, Y-USD\. Name one of them with --symbols"):
        read("prices", path)
    assert table("prices", path, symbols=["y-usd", "0xab"])["close", "volume"].rows() == [(30, 2)]
    assert not caplog.text


@pytest.mark.parametrize("name", ["Volume (ETH)", "volume_usd", "Volume USDT", "quoteVolume"])
def test_a_volume_with_a_unit_is_read_and_one_of_two_must_be_named(tmp_path, name):
    path = write(tmp_path / "a.csv", f"date,Close (USD),{name},Volume change", "2022-05-10,5,70,1")
    assert table("prices", path)["volume"].item() == 70
    assert checks("prices", path)["columns not used"].detail == "Volume change"
    write(path, f"date,close,{name},Volume BTC", "2022-05-10,5,70,1")
    with pytest.raises(InputError, match=r"--columns\.volume"):
        read("prices", path)
    assert table("prices", path, columns={"volume": "Volume BTC"})["volume"].item() == 1
    assert table("prices", path, columns={"volume": "none"})["volume"].item() is None


def test_a_close_that_no_market_had_is_left_out_and_named_and_many_are_refused(tmp_path, caplog):
    rows = [f"2022-05-{day},510,530,490,520" for day in range(10, 20)]
    path = write(tmp_path / "a.csv", "date,open,high,low,close", *rows, "2022-05-20,510,530,490,5")
    assert read("prices", path)[1] == {"kept": 10, "close outside its day's range": 1}
    assert "2022-05-20: 5" in caplog.text
    with pytest.raises(InputError, match="columns may be swapped"):
        read("prices", write(path, "date,open,low,high,close", *rows))
    lone = [f"2022-05-{day},{close}" for day, close in enumerate([500, 510, 51_000, 505, 60, 55, 58, 5], 10)]
    assert list(closes(write(path, "date,close", *lone))) == [10, 11, 13, 14, 15, 16]


def test_google_trends_current_export_and_its_terms(tmp_path):
    path = write(tmp_path / "a.csv", '"Time","solana"', '"2025-03-02",41', '"2025-03-09",100')
    assert table("social", path)["series", "days", "value"].rows() == [
        ("google_trends", 7, 41),
        ("google_trends", 7, 100),
    ]
    with pytest.raises(InputError, match=r"values pass 100.*--columns\.tweets"):
        read("social", write(path, "Time,solana", "2025-03-02,41", "2025-03-03,4100"))
    for header, second in (("Time,sol,ada", "ada"), ("Week,sol: (Spain),ada: (Spain)", "ada: (Spain)")):
        write(path, header, "2025-03-02,41,7")
        with pytest.raises(InputError, match=r"sol.* or .*ada.*--columns\.google_trends"):
            read("social", path)
        assert table("social", path, columns={"google_trends": second})["value"].item() == 7
