import errno
import gzip
import random
from unittest.mock import Mock

import polars as pl
import pytest
from pydantic import ValidationError

from tapelab.errors import InputError
from tapelab.readers import limits, spill, text
from tests.readers.files import WRDS_QUOTES, WRDS_TRADES, read, table, wrds_trades, write
from tests.readers.test_spellings import PACKERS

TRADES = "\n".join([WRDS_TRADES, *wrds_trades(2000)]).encode()


@pytest.mark.parametrize("packing", [name for name in PACKERS if name != "plain"])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_a_cut_off_archive_is_refused(tmp_path, packing, share):
    data = PACKERS[packing](TRADES)
    (tmp_path / "trades").write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match="trades: it is cut off or damaged"):
        read("trades", tmp_path / "trades")


def test_cut_off_parquet_and_json_are_refused(tmp_path):
    frame = pl.read_csv(TRADES)
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_json(tmp_path / "a.json")
    for path in list(tmp_path.iterdir()):
        path.write_bytes(path.read_bytes()[:-99])
        with pytest.raises(InputError, match=f"{path.name}: .*cut off"):
            read("trades", path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "no rows"),
        (WRDS_TRADES.encode(), "no rows"),
        (random.Random(0).randbytes(5000), "not text"),
        (b"<html><body>Access denied</body></html>", "no column for"),
        (b'{"code": -1121, "msg": "Invalid symbol."}', "no column for"),
        (f"{WRDS_QUOTES}\n20240102,10:00:00,N,A,1,1,2,1,R,,1".encode(), "it holds quotes, not trades"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_no_trades_says_why(tmp_path, content, cause):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"x\.csv.*{cause}"):
        read("trades", tmp_path / "x.csv")


def test_the_error_shows_the_mapping_that_mends_it(tmp_path):
    path = write(tmp_path / "p.csv", "Kursliste", "Tag;Letzter Kurs;Umsatz", "13.01.2024;5,5;7")
    with pytest.raises(InputError, match=r"Tag, 'Letzter Kurs', Umsatz.*--columns\.date NAME --columns\.close NAME"):
        read("prices", path)
    assert table("prices", path, columns={"date": "Day|tag", "close": "letzter_kurs"})["close"].item() == 5.5
    with pytest.raises(ValidationError, match="cannot stand for 'kurs'"):
        read("prices", path, columns={"kurs": "Tag"})


def test_a_table_with_no_header_is_mapped_by_number(tmp_path):
    path = write(tmp_path / "t.csv", "4800.25,3,1704189600", "4800.5,4,1704189601")
    assert table("ticks", path, columns={"time": "3", "price": "1", "size": "2"})["size"].to_list() == [3, 4]


def test_a_mapping_goes_before_a_layouts_names_and_a_misspelt_one_is_reported(tmp_path, caplog):
    path = write(tmp_path / "p.csv", "Date,Close,Adj Close", "2024-01-01,5,4")
    assert table("prices", path, columns={"close": "Adj Close"})["close"].item() == 4
    read("prices", path, columns={"close": "Adj Clse"})
    assert "no column 'Adj Clse'" in caplog.text


DAMAGE = {
    "unreadable price": lambda cells: [*cells[:7], "#DIV/0!", *cells[8:]],
    "unreadable size": lambda cells: [*cells[:6], "inf", *cells[7:]],
    "unreadable time": lambda cells: [cells[0], "", *cells[2:]],
    "unreadable date": lambda cells: ["20240231", *cells[1:]],
    "unreadable venue": lambda cells: [*cells[:2], "\ufffd", *cells[3:]],
    "wrong number of fields": lambda cells: ",".join(cells).replace(".", ",").split(","),
    "blank row": lambda cells: [""] * len(cells),
}


@pytest.mark.parametrize("seed", range(10))
def test_no_row_vanishes(tmp_path, monkeypatch, caplog, seed):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 9000)
    rng, rows = random.Random(seed), wrds_trades(400)
    for at, damage in zip(rng.sample(range(len(rows)), len(DAMAGE)), DAMAGE.values(), strict=True):
        rows[at] = ",".join(damage(rows[at].split(",")))
    parts, outcomes = read("trades", write(tmp_path / "t.csv", WRDS_TRADES, *rows))
    assert outcomes == {"kept": len(rows) - len(DAMAGE)} | dict.fromkeys(DAMAGE, 1)
    assert sum(part.height for part in parts.values()) == outcomes["kept"]
    assert "6 rows are unreadable" in caplog.text


def test_a_last_line_cut_short_is_not_read_as_a_smaller_number(tmp_path):
    (tmp_path / "t.csv").write_text("time,price,size,note\n1704189600,4800.25,10,a\n1704189601,4800.25,1")
    assert read("ticks", tmp_path / "t.csv")[1] == {"kept": 1, "wrong number of fields": 1}


def test_a_long_row_is_not_hidden_by_a_short_one(tmp_path):
    rows = [f"{1704189600 + n},4800,1,a" for n in range(9)]
    path = write(tmp_path / "t.csv", "time,price,size,note", *rows, "1704189700,4800,25,1,a", "1704189701,4800,1")
    assert read("ticks", path)[1] == {"kept": 9, "wrong number of fields": 2}


def test_a_full_temporary_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "HELD_BYTES", 1000)
    monkeypatch.setattr(spill.tempfile, "TemporaryFile", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    (tmp_path / "t.csv").write_bytes(TRADES)
    with pytest.raises(OSError, match="set TMPDIR"):
        read("trades", tmp_path / "t.csv")


def test_a_damaged_first_row_of_a_headerless_file_is_counted(tmp_path):
    path = write(tmp_path / "bac/20131007_trade.csv", ",139400,500,P,1,0", "34200000,139400,500,P,1,0")
    assert read("trades", path)[1] == {"kept": 1, "unreadable time": 1}


def test_many_unreadable_rows_stop_the_run(tmp_path):
    rows = [f"{1704189600 + n},{'4800-08' if n >= 90 else 4800},1" for n in range(100)]
    with pytest.raises(InputError, match=r"10 rows are unreadable: in data row 91, the column 'Last' holds '4800-08'"):
        read("ticks", write(tmp_path / "t.csv", "time,Last,size", *rows))


def test_limits(tmp_path, monkeypatch):
    (tmp_path / "line.gz").write_bytes(gzip.compress(b"time,price,size\n" + b"1" * 2 * limits.LINE_CHARACTERS, 1))
    with pytest.raises(InputError, match=r"line\.gz: a line is longer than the limit"):
        read("ticks", tmp_path / "line.gz")
    with pytest.raises(InputError, match="limit of 4,096 columns"):
        read("ticks", write(tmp_path / "wide.csv", "time,price,size" + ",x" * limits.COLUMNS))
    (tmp_path / "deep").write_bytes(gzip.compress(gzip.compress(gzip.compress(gzip.compress(TRADES)))))
    with pytest.raises(InputError, match="nested"):
        read("trades", tmp_path / "deep")
    monkeypatch.setattr(limits, "PARTITION_BYTES", 1000)
    (tmp_path / "t.csv").write_bytes(TRADES)
    with pytest.raises(InputError, match=r"partition \w+/2024-01-02 is over the limit"):
        read("trades", tmp_path / "t.csv")


@pytest.mark.parametrize("packing", ["gzip", "zip", "bzip2", "xz"])
def test_an_archive_with_changed_bytes_is_refused(tmp_path, packing):
    data = bytearray(PACKERS[packing](TRADES))
    data[100:140] = b"\xff" * 40
    (tmp_path / "trades").write_bytes(data)
    with pytest.raises(InputError, match="trades: "):
        read("trades", tmp_path / "trades")
