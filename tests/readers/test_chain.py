import json
from datetime import date

import polars as pl
import pytest

from tapelab.errors import InputError
from tests.readers.files import read, table, utc, write

A, B, HASH = "0x" + "ab" * 20, "0x" + "cd" * 20, "0x" + "ef" * 32
LAST_SECOND = 1704153599  # of 2024-01-01
ETL = "hash,from_address,to_address,value,input,block_timestamp"


def exports(folder):
    """One transaction, as each tool writes it."""
    record = {"hash": HASH, "from_address": A, "to_address": B, "value": 10**77, "block_timestamp": LAST_SECOND}
    yield write(folder / "etl.csv", ETL, f"{HASH},{A},{B},{10**77},0x{'0' * 600_000},{LAST_SECOND}")
    yield write(folder / "etl.json", json.dumps(record))
    yield write(folder / "bigquery.csv", ETL, f"{HASH},{A},{B},1,0x,2024-01-01 23:59:59 UTC")
    yield write(
        folder / "etherscan.csv",
        '"Transaction Hash","UnixTimestamp","DateTime (UTC)","From","To"',
        f'"{HASH}","{LAST_SECOND}","1/1/2024 23:59:59","{A.upper()}","{B}",""',
    )
    entry = {"hash": HASH, "from": A, "to": B}
    yield write(folder / "api.json", json.dumps({"status": "1", "result": [entry | {"timeStamp": str(LAST_SECOND)}]}))
    yield write(
        folder / "rpc.json", json.dumps({"result": {"timestamp": hex(LAST_SECOND), "transactions": [entry]}}, indent=2)
    )
    aws = pl.DataFrame([record | {"value": 1.0, "block_timestamp": utc(2024, 1, 1, 23, 59, 59).replace(tzinfo=None)}])
    aws.write_parquet(folder / "aws.parquet")
    yield folder / "aws.parquet"
    cryo = {"transaction_hash": HASH, "from_address": A, "to_address": B}
    cryo = {name: [bytes.fromhex(value[2:])] for name, value in cryo.items()}
    pl.DataFrame(cryo | {"chain_id": [1], "timestamp": [LAST_SECOND]}).write_parquet(folder / "cryo.parquet")
    yield folder / "cryo.parquet"


def test_every_export_gives_the_same_transaction_and_together_it_counts_once(tmp_path):
    files = list(exports(tmp_path))
    for path in files:
        assert read("transactions", path)[0]["2024-01-01"].drop("identity").rows() == [(A, B)], path.name
    assert read("transactions", files)[1] == {"kept": 1, "repeated hash": len(files) - 1}


@pytest.mark.parametrize("last", [B, B[:-1] + "D", "0xC" + B[3:], "0X" + B[2:], f" {B}"])
def test_one_odd_spelling_among_plain_addresses_is_the_same_address(tmp_path, last):
    rows = [f"{A},{receiver},{LAST_SECOND}" for receiver in ("", B, "", last)]
    path = write(tmp_path / "day.csv", "from_address,to_address,block_timestamp", *rows)
    assert table("transactions", path)["receiver"].sort().to_list() == [None, None, B, B]


def test_a_creation_has_no_receiver_and_an_empty_export_is_no_error(tmp_path):
    (tmp_path / "empty.csv").touch()
    write(tmp_path / "a.csv", ETL, f"{HASH},{A},,0,0x,{LAST_SECOND}", f"0x01,{A},<b>{B}</b>,0,0x,{LAST_SECOND}")
    assert table("transactions", tmp_path).drop("identity").rows() == [(A, None)]
    assert read("transactions", tmp_path)[1] == {"kept": 1, "unreadable receiver": 1}
    with pytest.raises(InputError, match=r"no usable rows of transactions in .*empty\.csv"):
        read("transactions", tmp_path / "empty.csv")


def test_token_transfers_are_dated_by_the_blocks_file(tmp_path):
    rows = [f"{A},{B},{HASH},{log},{block}" for log, block in ((0, 7), (1, 7), (1, 7), (2, 8))]
    transfers = write(
        tmp_path / "transfers.csv", "from_address,to_address,transaction_hash,log_index,block_number", *rows
    )
    with pytest.raises(InputError, match="Pass the blocks file too"):
        read("transactions", transfers)
    write(tmp_path / "blocks.csv", "number,hash,timestamp", f"7,0x7,{LAST_SECOND}")
    with pytest.raises(InputError, match=r"transfers\.csv: block 8 is in none"):
        read("transactions", tmp_path)
    write(tmp_path / "more-blocks.csv", "number,hash,timestamp", f"8,0x8,{LAST_SECOND + 1}")
    parts, outcomes = read("transactions", tmp_path)
    assert {day: part.height for day, part in parts.items()} == {"2024-01-01": 2, "2024-01-02": 1}
    assert outcomes["repeated hash"] == 1


def test_an_edge_list_is_unsorted_and_its_equal_rows_all_count(tmp_path):
    rows = [f"1 2 {LAST_SECOND + 1} 5", f"3 1 {LAST_SECOND} 5", f"1 2 {LAST_SECOND + 1} 5"]
    parts, _ = read("transactions", write(tmp_path / "edges.txt", *rows))
    assert {day: part["sender"].to_list() for day, part in parts.items()} == {
        "2024-01-01": ["3"],
        "2024-01-02": ["1", "1"],
    }


def test_an_unknown_header_is_not_taken_for_an_edge_lists_title(tmp_path):
    path = write(tmp_path / "edges.csv", "dst,src,when", f"1,2,{LAST_SECOND}")
    with pytest.raises(InputError, match=r"--columns\.sender NAME"):
        read("transactions", path)
    columns = {"sender": "src", "receiver": "dst", "time": "when"}
    assert table("transactions", path, columns=columns).row(0)[:2] == ("2", "1")


@pytest.mark.parametrize(
    "lines",
    [
        ["1473465600000,10.11,10.21,9.42,9.5,7900000,1473551999999,1,1,1,1,0"],
        ["1473465600000000,10.11,10.21,9.42,9.5,7900000,1473551999999999,1,1,1,1,0"],
        ['[[1473465600000,"10.11","10.21","9.42","9.5","7900000",1473551999999,"1",1,"1","1","0"]]'],
        ["Date,Adj Close,Close,High,Low,Open,Volume", "2016-09-09,,,,,,", "2016-09-10,1,9.5,10.21,9.42,10.11,7.9e6"],
        ["Date,Open,High,Low,Close,Volume", "2016-09-10 09:00:00+09:00,10.11,10.21,9.42,9.5,7900000"],
        [
            "Price,Close,High,Low,Open,Volume",
            "Ticker,E,E,E,E,E",
            "Date,,,,,",
            "2016-09-09,null,,,,",
            "2016-09-10,9.5,10.21,9.42,10.11,7.9e6",
        ],
        ["Date,Open*,High,Low,Close**,Volume", '"Sep 10, 2016",$10.11,$10.21,$9.42,$9.50,"7,900,000"'],
        [
            '"Date","Price","Open","High","Low","Vol.","Change %"',
            '"Sep 10, 2016","9.50","10.11","10.21","9.42","7.90M","-2%"',
        ],
    ],
)
def test_prices_from_each_source(tmp_path, lines):
    assert table("prices", write(tmp_path / "p.csv", *lines)).rows() == [
        (date(2016, 9, 10), 10.11, 10.21, 9.42, 9.5, 7.9e6)
    ]


def test_a_day_given_twice_must_agree(tmp_path):
    later = write(tmp_path / "b.csv", "date,close", "2024-01-02,100.05", "2024-01-03,7")
    first = write(tmp_path / "a.csv", "date,close", "2024-01-01,5", "2024-01-02,100")
    parts, outcomes = read("prices", [later, first])
    assert parts["all"]["close"].to_list() == [5, 100, 7]
    assert outcomes == {"kept": 3, "repeated day": 1}
    with pytest.raises(InputError, match=r"a\.csv, b\.csv: 2024-01-02 is given twice"):
        read("prices", [first, write(later, "date,close", "2024-01-02,100.2")])


def test_a_candle_saved_before_its_close_yields_to_the_whole_one(tmp_path):
    header, early = "date,open,high,low,close,volume", "2024-01-02,100,103,99,102,50"
    assert (
        table("prices", write(tmp_path / "p.csv", header, early, "2024-01-02,100,103,95,96,80"))["close"].item() == 96
    )
    for other in ("2024-01-02,100,103,99,101,50", "2024-01-02,101,103,95,96,80"):
        with pytest.raises(InputError, match="given twice"):
            read("prices", write(tmp_path / "p.csv", header, early, other))


@pytest.mark.parametrize(
    ("dates", "days"),
    [
        (["2024-01-01", "2024-01-02"], [1, 1]),
        (["2024-01-07", "2024-01-14"], [7, 7]),
        (["2024-01", "2024-02"], [31, 29]),
    ],
)
def test_google_trends_periods_titles_and_values_below_one(tmp_path, dates, days):
    lines = ["Catégorie : Toutes les catégories", "", "Période,ethereum: (Dans tous les pays)"]
    path = write(tmp_path / "multiTimeline.csv", *lines, f"{dates[0]},<1", f"{dates[1]},100")
    series = table("social", path)
    assert series.select("series", "days", "value").rows() == [
        ("google_trends", days[0], 0.5),
        ("google_trends", days[1], 100),
    ]


def test_exports_of_one_name_keep_their_own_scales(tmp_path):
    for folder, value in (("a", 10), ("b", 90)):
        write(tmp_path / folder / "multiTimeline.csv", "Day,eth: (Worldwide)", f"2024-01-01,{value}")
    assert table("social", tmp_path).select("export", "value").rows() == [
        ("a/multiTimeline.csv", 10),
        ("b/multiTimeline.csv", 90),
    ]


def test_cryos_default_columns_are_dated_by_its_blocks(tmp_path):
    shared = {"block_number": [7], "gas_used": [1], "chain_id": [1]}
    parties = {"transaction_hash": [b"\1"], "from_address": [b"\xab"], "to_address": [b"\xcd"]}
    pl.DataFrame(shared | parties).write_parquet(tmp_path / "ethereum__transactions.parquet")
    pl.DataFrame(shared | {"block_hash": [b"\7"], "timestamp": [LAST_SECOND]}).write_parquet(
        tmp_path / "blocks.parquet"
    )
    assert read("transactions", tmp_path)[0]["2024-01-01"].drop("identity").rows() == [("0xab", "0xcd")]


@pytest.mark.parametrize(
    ("header", "stamp", "day"),
    [
        ("snapped_at,price", "2020-03-12 00:00:00 UTC", 11),
        ("date,close", "2020-03-12T00:00:00+08:00", 11),
        ("date,close", "2020-03-12T00:00:00-05:00", 12),
        ("date,close", "2020-03-12 00:00:00 UTC", 12),
    ],
)
def test_a_close_is_never_older_than_the_end_of_its_day(tmp_path, header, stamp, day):
    (tmp_path / "prices.csv").write_text(f"{header}\n{stamp},194.5\n")
    assert table("prices", tmp_path)["date"].item().day == day
