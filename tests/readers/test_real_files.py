"""Real exports, against counts taken from them with plain Python."""

import csv
import gzip
import io
import zipfile
from datetime import date

import polars as pl
import pytest

from tests.readers.files import read, table


def test_lean(real_data):
    for kind, column in (("trade", "price"), ("quote", "bid")):
        path = real_data / f"equities/lean/ibm/20131007_{kind}.zip"
        with zipfile.ZipFile(path) as archive:
            rows = list(csv.reader(io.StringIO(archive.read(archive.namelist()[0]).decode())))
        found = read(f"{kind}s", path)[0]["IBM/2013-10-07"]
        assert found[column].fill_null(0).to_list() == [int(row[1]) / 10_000 for row in rows]


def test_wrds(real_data):
    with gzip.open(real_data / "equities/wrds-2018/trades.csv.gz", "rt") as file:
        rows = [(r["DT"], int(r["TR_SEQNUM"]), float(r["PRICE"])) for r in csv.DictReader(file)]
    trades = table("trades", real_data / "equities/wrds-2018/trades.csv.gz")
    assert sorted(trades.select(pl.col("time").dt.strftime("%F %T%.6f"), "sequence", "price").rows()) == sorted(rows)


@pytest.mark.parametrize(
    ("kind", "pattern", "outcomes"),
    [
        ("quotes", "equities/wrds-2018/quotes.csv.gz", {"kept": 464_221}),
        ("trades", "equities/daily-taq/*TRADE*", {"kept": 33}),
        ("quotes", "equities/daily-taq/*BBO*", {"kept": 34}),
        ("master", "equities/daily-taq/*MASTER*", {"kept": 11, "repeated symbol": 1}),
        ("ticks", "futures/es-trades.zip", {"kept": 1_048_575}),
        ("ticks", "futures/other-layouts/nq-semicolons.csv", {"kept": 43_719}),
        ("ticks", "futures/databento/test_data*", {"kept": 4, "repeated sequence number": 4}),
        ("transactions", "chain/dgd/transfers.txt.gz", {"kept": 66_448}),
        ("transactions", "chain/other-layouts/etherscan-txlist.csv", {"kept": 136}),
        ("transactions", "chain/ethereum-etl/*/*transactions.*", {"kept": 302, "repeated hash": 298}),
        ("transactions", "chain/ethereum-etl/*/*token_transfers.json", {"kept": 291}),
        ("transactions", "chain/ethereum-etl/*/web3*", {"kept": 4}),
        ("prices", "chain/dgd/prices-*", {"kept": 1984, "repeated day": 12, "no closing price": 1149}),
        ("prices", "chain/eth/prices-binance.csv", {"kept": 1364, "repeated day": 1}),
        ("prices", "chain/other-layouts/prices-investing.csv", {"kept": 1128}),
        ("social", "chain/eth/social-bitinfocharts.csv", {"kept": 2978, "no value": 1498}),
        ("social", "chain/other-layouts/multiTimeline.csv", {"kept": 210}),
    ],
)
def test_every_row_is_accounted_for(real_data, kind, pattern, outcomes):
    assert read(kind, real_data / pattern, timezone="America/Chicago")[1] == outcomes


def test_databentos_two_schemas_hold_the_same_trades(real_data):
    book, trades = (table("ticks", real_data / f"futures/databento/futures_{name}*") for name in ("mbp-1", "trades"))
    book = book.drop_nulls("price")
    assert book.select("time", "price", "size", "side").equals(trades.select("time", "price", "size", "side"))
    assert dict(trades["side"].value_counts().rows()) == {1: 66, -1: 54}


def test_the_depth_recordings_clock_runs_with_its_sequence(real_data):
    events = table("ticks", real_data / "futures/other-layouts/es-with-book.txt", timezone="UTC")
    assert events.height == 2026
    assert events["sequence"].is_sorted()
    assert (events["side"] == (events["price"] >= events["ask"]).cast(int) * 2 - 1).mean() > 0.95


def test_a_day_saved_early_gives_way_to_the_close_that_another_export_has(real_data):
    names = ("other-layouts/prices-binance-12-columns.csv", "eth/prices-binance.csv")
    closes = [
        table("prices", real_data / "chain" / name).filter(date=date(2019, 12, 7))["close"].item() for name in names
    ]
    assert closes == [147.14, 147.14]
