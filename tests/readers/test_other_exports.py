"""Exports that have no layout of their own, or that a user has cut down."""

from datetime import date

import pytest

from tapelab.errors import InputError
from tests.readers.files import read, table, utc, write

NOON = utc(2022, 6, 7, 12)
UNIX = int(NOON.timestamp())
SENDER, RECEIVER, TOKEN, OTHER_TOKEN = (f"0x{digit * 40}" for digit in "abcd")
TRANSFER = f"0x{'e' * 64},2022-06-07 12:00:00.000 UTC,{SENDER},{RECEIVER}"


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("evt_tx_hash,evt_block_time,from,to,evt_index,value", "3,70", "4,70"),
        ("TX_HASH,BLOCK_TIMESTAMP,FROM_ADDRESS,TO_ADDRESS,EVENT_INDEX,AMOUNT", "3,70", "4,70"),
        ("tx_hash,block_time,from,to,evt_index,trace_address", ",[0]", ",[1]"),
        ("Txhash,DateTime (UTC),From,To,Token ID,Quantity", "501,1", "502,1"),
        ("Txhash,DateTime (UTC),From,TxTo,Value_IN(BNB),Value_OUT(BNB)", "0,1.5", "0,2.5"),
        ("Txhash,DateTime (UTC),From,To,Value_IN(BNB),Value_OUT(BNB)", "1.5,0", "2.5,0"),
    ],
)
def test_transfers_of_one_transaction_differ_in_place_item_or_amount(tmp_path, header, first, second):
    path = write(tmp_path / "a.csv", header, *(f"{TRANSFER},{rest}" for rest in (first, second, first)))
    assert read("transactions", path)[1] == {"kept": 2, "repeated hash": 1}


def test_the_contract_of_a_logged_transfer_is_its_token(tmp_path, caplog):
    rows = [f"{TRANSFER},{index},{token}" for index, token in enumerate([TOKEN, OTHER_TOKEN, TOKEN])]
    path = write(tmp_path / "a.csv", "tx_hash,block_time,from,to,evt_index,contract_address", *rows)
    assert table("transactions", path, symbols=[TOKEN]).height == 2
    assert table("transactions", path).height == 3
    assert "all its 2 tokens" in caplog.text


@pytest.mark.parametrize("name", ["Instrument", "instrument_name", "#RIC", "product_id"])
def test_contracts_stay_apart_under_other_names_of_their_column(tmp_path, name):
    path = write(tmp_path / "a.csv", f"{name},time,price,size", f"CLN2,{UNIX},119,1", f"CLQ2,{UNIX},117,1")
    assert list(read("ticks", path)[0]) == ["CLN2/2022-06-07", "CLQ2/2022-06-07"]


def test_a_symbol_that_is_only_the_product_takes_its_month_from_the_files_name(tmp_path):
    for day, contract in enumerate(["CLN22", "CLQ22"]):
        write(tmp_path / f"{contract}.csv", "symbol,time,price,size", f"CL,{UNIX + day * 86_400},119,1")
    assert list(read("ticks", tmp_path)[0]) == ["CLN22/2022-06-07", "CLQ22/2022-06-08"]


def test_a_column_of_types_tells_trades_from_other_rows_or_gives_their_sides(tmp_path):
    def typed(*types, **options):
        rows = [f"{UNIX + n},{word},119,{n + 1}" for n, word in enumerate(types)]
        return table("ticks", write(tmp_path / "a.csv", "time,type,price,size", *rows), **options)

    assert list(typed("BEST_BID", "TRADE", "ASK_BEST", "SETTLE", "Open Interest", "TRADE")["size"]) == [2, 6]
    assert list(typed("buy", "sell", "1")["side"]) == [1, -1, 0]
    assert list(typed("buy", "sell", sides={"buy": "sell", "sell": "buy"})["side"]) == [-1, 1]
    assert list(typed("buy", "sell", columns={"side": "none"})["side"]) == [0, 0]


def test_tardiss_book_is_no_tape(tmp_path):
    header = "exchange,symbol,timestamp,local_timestamp,is_snapshot,side,price,amount"
    path = write(tmp_path / "a.csv", header, f"x,CL,{UNIX},{UNIX},false,bid,119,1")
    with pytest.raises(InputError, match="resting orders"):
        read("ticks", path, sides={"bid": "buy"})


@pytest.mark.parametrize(
    ("name", "stamp", "hour"),
    [
        ("Gmt time", "2022-06-07 12:00:00.250", 12),
        ("Time (UTC)", "2022-06-07D12:00:00.250000000", 12),
        ("Time (UTC+9)", "2022-06-07 12:00:00:250", 3),
    ],
)
def test_a_heading_that_names_utc_goes_before_the_option(tmp_path, name, stamp, hour):
    path = write(tmp_path / "a.csv", f"{name},price,size", f"{stamp},119,1")
    ticks = table("ticks", path, timezone="Asia/Tokyo", columns={"time": name})
    assert ticks["time"].item() == utc(2022, 6, 7, hour, 0, 0, 250_000)


def test_metatraders_ticks_follow_the_brokers_clock_and_their_flags_without_milliseconds(tmp_path):
    rows = [f"{UNIX + n},119,119.01,119,4,{flags}" for n, flags in enumerate([88, 2, 4])]
    path = write(tmp_path / "a.csv", "time,bid,ask,last,volume,flags", *rows)
    assert table("ticks", path).drop_nulls("price")["time", "side"].rows() == [(NOON, -1)]
    assert table("ticks", path, timezone="Europe/Athens")["time"][0] == utc(2022, 6, 7, 9)


@pytest.mark.parametrize(
    ("header", "stamp"),
    [
        ("Gmt time,Open,High,Low,Close", "17.06.2022 00:00:00.000"),
        ("Local time,Open,High,Low,Close", "17.06.2022 02:00:00.000 GMT+0200"),
        ("timeOpen,priceOpen,priceHigh,priceLow,priceClose", 1_655_424_000_000),
        ("window_start,opening_price,high_price,low_price,closing_price", 1_655_424_000 * 10**9),
    ],
)
def test_candles_under_other_vendors_names(tmp_path, header, stamp):
    candles = table("prices", write(tmp_path / "a.csv", header, f"{stamp},11,14,10,12"))
    assert candles.drop("volume").rows() == [(date(2022, 6, 17), 11, 14, 10, 12)]


def test_trends_from_pytrends_by_the_hour_and_under_a_bare_term(tmp_path):
    path = write(tmp_path / "a.csv", "date,solana,isPartial", "2022-06-05,40,False", "2022-06-12,45,True")
    assert table("social", path)["series", "days", "value"].row(1) == ("google_trends", 7, 45)
    with pytest.raises(InputError, match="several values a day"):
        read("social", write(path, "Time,solana: (Worldwide)", *(f"2022-06-05 0{hour}:00,40" for hour in range(5))))
    with pytest.raises(InputError, match=r"--columns\.google_trends NAME"):
        read("social", write(path, "Week,solana", "2022-06-05,40"))


def test_sides_of_0_and_1_are_asked_about(tmp_path):
    path = write(tmp_path / "a.csv", "time,price,size,side", *(f"{UNIX + n},119,1,{n % 2}" for n in range(30)))
    with pytest.raises(InputError, match=r"--sides\.0"):
        read("ticks", path)
    assert list(table("ticks", path, sides={"0": "buy", "1": "sell"})["side"][:2]) == [1, -1]


def test_a_second_close_that_pandas_renamed_is_asked_about(tmp_path):
    path = write(tmp_path / "a.csv", "Date,Close,Close.1", "2022-06-07,31000,1800")
    with pytest.raises(InputError, match=r"Close \(column 2\) or Close\.1"):
        read("prices", path)
    assert [table("prices", path, columns={"close": name})["close"].item() for name in ("Close", "Close.1")] == [
        31000,
        1800,
    ]


def test_interactive_brokers_bars_are_no_trades(tmp_path):
    path = write(tmp_path / "a.csv", "date,open,high,low,close,volume,barCount", f"{UNIX},119,120,118,119,50,9")
    with pytest.raises(InputError, match="bars of several trades"):
        read("ticks", path, columns={"price": "close"})
