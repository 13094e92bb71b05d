import hashlib
import time
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from tapelab.cli.main import main
from tapelab.errors import InputError
from tapelab.fetch import binance, client, samples
from tapelab.fetch.client import FetchError
from tapelab.fetch.params import BinanceCandles, BinanceTrades, LeanSamples, today
from tests.fetch.services import Files, Klines, Reply, cut_after, midnight, zipped
from tests.readers.files import read, table

LISTED, DAY = date(2017, 8, 17), date(2024, 1, 2)


@pytest.fixture
def sleeps(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


def test_candles_come_in_pages_without_the_running_day_and_later_gain_it(serve):
    service = Klines(LISTED, running=LISTED + timedelta(2500))
    params = BinanceCandles(**serve(service), symbol="ethusdt")
    (path,) = binance.candles(params).new
    assert table("prices", params.out)["close"].to_list() == list(range(1, 2501))
    assert binance.candles(params).present == [path]
    service.running += timedelta(1)
    fetched = binance.candles(
        params.model_copy(update={"start": service.running - timedelta(3), "end": service.running})
    )
    assert fetched.pending == [service.running]
    assert table("prices", path)["close"].to_list() == list(range(1, 2502))


def test_a_rate_limit_is_waited_out_and_failures_are_retried(serve, sleeps):
    service = Klines(LISTED, DAY)
    service.faults = {0: Reply(status=429, headers={"Retry-After": 37}), 1: Reply(status=503), 3: cut_after(9)}
    service.faults[4] = Reply(b"<html>busy</html>")
    assert binance.candles(BinanceCandles(**serve(service))).new
    assert 37 in sleeps


def test_requests_keep_to_the_rate(serve, sleeps, monkeypatch):
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=sleeps.append, monotonic=lambda: 0.0))
    binance.candles(BinanceCandles(**serve(Klines(LISTED, DAY)) | {"rate": 4}))
    assert sleeps == [0, 0.25, 0.25, 0.25]


def test_a_ban_is_not_asked_again(serve):
    service = Klines(LISTED, DAY)
    service.faults = {0: Reply(status=418, headers={"Retry-After": 120})}
    with pytest.raises(FetchError, match="blocked this machine for 120 s"):
        binance.candles(BinanceCandles(**serve(service)))
    assert len(service.requests) == 1


def test_an_unknown_pair_and_a_file_of_the_users(serve):
    params = serve(Klines(LISTED, DAY))
    with pytest.raises(InputError, match="Invalid symbol"):
        binance.candles(BinanceCandles(**params, symbol="NOSUCH"))
    (mine := params["out"] / "ETHUSDT-1d.csv").write_text("my own notes")
    with pytest.raises(InputError, match="not written by tapelab"):
        binance.candles(BinanceCandles(**params))
    assert mine.read_text() == "my own notes"


def archive(*days, market="spot"):
    files = {}
    for day in days:
        name = f"ETHUSDT-aggTrades-{day}"
        rows = "".join(f"{n},2000.5,1.5,{n},{n},{midnight(day) * 1000 + n},True,True\n" for n in range(200))
        path = f"/data/{market}/daily/aggTrades/ETHUSDT/{name}.zip"
        files[path] = zipped(f"{name}.csv", rows)
        files[f"{path}.CHECKSUM"] = f"{hashlib.sha256(files[path]).hexdigest()}  {name}.zip\n".encode()
    return Files(files)


def test_a_dropped_download_is_hidden_and_goes_on_where_it_stopped(serve):
    service = archive(DAY)
    service.faults = {1: cut_after(3000)}
    params = BinanceTrades(**serve(service), start=DAY, end=DAY, attempts=1)
    with pytest.raises(FetchError, match="Run again"):
        binance.trades(params)
    assert not list(params.out.glob("[!.]*"))
    binance.trades(params)
    assert service.requests[-1].headers["Range"] == "bytes=3000-"
    assert read("ticks", params.out)[0]["ETHUSDT/2024-01-02"].height == 200
    assert (len(binance.trades(params).present), len(service.requests)) == (1, 4)


def test_a_download_that_fails_its_checksum_is_fetched_afresh(serve):
    service = archive(DAY, market="futures/um")
    service.faults = {1: Reply(zipped("a.csv", "other"))}
    (path,) = binance.trades(BinanceTrades(**serve(service), start=DAY, end=DAY, market="um")).new
    assert path.read_bytes() == next(iter(service.files.values()))


def test_a_recent_day_is_pending_and_an_old_gap_is_an_error_after_the_rest(serve):
    recent = [today() - timedelta(back) for back in (4, 3, 2)]
    params = serve(archive(DAY, DAY + timedelta(2), *recent))
    fetched = binance.trades(BinanceTrades(**params))
    assert (len(fetched.new), fetched.pending) == (3, [today() - timedelta(1)])
    with pytest.raises(InputError, match=r"not available: 2024-01-03 .* other 2 days"):
        binance.trades(BinanceTrades(**params, start=DAY, end=DAY + timedelta(2)))


def lean_host():
    rows = {"trade": "34200000,139400,500,P,1,0\n", "quote": "34200000,0,0,140200,500,Q,1,0\n"}
    return Files(
        {
            f"/Data/equity/usa/tick/{symbol}/{day}_{kind}.zip": zipped(f"{day}_{symbol}_{kind}_Tick.csv", row)
            for symbol, kinds in (("bac", ["trade", "quote"]), ("spy", ["trade"]))
            for day in range(20131007, 20131012)
            for kind, row in rows.items()
            if kind in kinds
        }
    )


def test_leans_samples_are_checked_and_read(serve):
    service = lean_host()
    service.faults = {0: Reply(b"PK not a whole archive")}
    params = LeanSamples(**serve(service), symbols=["bac", "spy"])
    assert len(samples.lean(params).new) == 15
    assert [len(read(kind, params.out)[0]) for kind in ("trades", "quotes")] == [10, 5]


def test_the_command_and_its_statuses(serve, capsys):
    service = lean_host()
    options = [f"--{name}={value}" for name, value in serve(service).items()]
    assert main(["fetch", "lean", *options]) == 0
    assert "10 new, 0 already there" in capsys.readouterr().out
    assert main(["fetch", "lean", *options, "--symbols", "ibm"]) == 1
    assert "HTTP 404" in capsys.readouterr().err
    assert main(["fetch", "binance-trades", *options, "--symbol", "../x"]) == 2
