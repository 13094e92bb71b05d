"""A layout is chosen on evidence, and what is no table is skipped or refused."""

import gzip
import json
import zipfile

import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather
from pydantic import ValidationError

from tapelab.errors import InputError
from tapelab.readers import limits
from tests.readers.files import candles, read, table, utc, write
from tests.readers.test_inspect import inspect
from tests.readers.test_spellings import NAMES


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["03/14/2023,10:00:00,60.1,60.0,60.2,300"], "no layout fits it. Its first line is"),
        (["34300.25,1,55,10,600100,1"], "its name must give the stock and the day"),
        (["time,symbol,exchange,price,size,side", "1704200000,KO,N,60,1,buy"], "--kind trades or --kind ticks"),
        (["date,close,Close", "2024-01-02,5,700"], "its close could be close (column 2) or Close (column 3)"),
    ],
)
def test_a_file_that_fits_no_layout_or_two_is_told_so(tmp_path, capsys, lines, message):
    status, _, error = inspect(capsys, write(tmp_path / "a.csv", *lines))
    assert (status, message in " ".join(error.split())) == (2, True)


def test_inspect_shows_the_checks_and_every_unused_column(tmp_path, capsys):
    path = write(tmp_path / "a.csv", "time,price,size,bid,ask,Trader,fee", "1704200000,60,1,61,60,me,2")
    _, out, _ = inspect(capsys, path)
    assert "checked quote with the bid above the ask: 1 of 1" in out
    assert "not used Trader, fee" in out


def test_a_downloads_manifests_are_skipped_in_its_folder_and_its_zip(tmp_path, capsys):
    write(tmp_path / "job/trades.csv", "time,price,size", "1704200000,60,1")
    for name in ("manifest.json", "condition.json", "trades.csv.CHECKSUM", "README.txt", "SHA256SUMS"):
        write(tmp_path / "job" / name, '[{"date": "2024-01-02"}]')
    (tmp_path / "job/_SUCCESS").touch()
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        for path in (tmp_path / "job").iterdir():
            archive.write(path, path.name)
    for path in (tmp_path / "job", tmp_path / "job.zip"):
        assert table("ticks", path).height == 1
        assert inspect(capsys, path)[0] == 0


def test_another_encoding_needs_its_option(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("日期,收盤價\n2024-01-02,5\n".encode("big5"))
    columns = {"date": "日期", "close": "收盤價"}
    with pytest.raises(InputError, match="--encoding"):
        read("prices", path, columns=columns)
    assert table("prices", path, columns=columns, encoding="big5")["close"].item() == 5
    path.write_bytes("time,contract,price,size\n1704200000,臺指,5,1\n".encode("big5"))
    with pytest.raises(InputError, match="--encoding"):
        read("ticks", path)
    with pytest.raises(ValidationError, match="not an encoding"):
        read("prices", path, encoding="zip")


def test_arrow_files_and_streams(tmp_path):
    frame = pl.DataFrame(candles(), schema=NAMES, orient="row")
    frame.write_ipc(tmp_path / "a.arrow", compression="zstd")
    frame.write_ipc_stream(tmp_path / "a.arrows")
    feather.write_feather(frame.to_pandas().assign(note="x"), tmp_path / "a.feather", chunksize=7)
    for path in tmp_path.iterdir():
        assert table("prices", path).rows() == candles(), path.name


def test_a_json_array_may_be_longer_than_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 1000)
    path = write(
        tmp_path / "a.json", json.dumps([{"time": 1704200000 + n, "price": 5, "size": 1} for n in range(3000)])
    )
    assert table("ticks", path).height == 3000


def test_small_files_that_unpack_past_a_limit_are_refused_before_they_are_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", {"prices": 1000})
    rows = pa.table({"date": ["2024-01-02"] * 1001, "close": [5] * 1001})
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    feather.write_feather(rows, tmp_path / "a.feather")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(pl.DataFrame(rows).write_csv().encode()))
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[" + b"{}," * limits.DOCUMENT_RECORDS + b"{}]", 1))
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "date")
        sheet.write("AB900000", 1)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"limit of 1,000 rows|2,000,000 objects|reaches to AB900000"):
            read("prices", path)


@pytest.mark.parametrize(
    ("stamp", "zone"),
    [
        ("2024-07-02 08:30:00 EDT", None),
        ("07/02/2024 7:30:00 AM EST", None),
        ("2024-07-02 14:30:00 CEST", None),
        ("2024-07-02 20:30:00 CST", "Asia/Taipei"),
        ("45475.5208333333", "UTC"),
    ],
)
def test_zones_by_abbreviation_and_a_spreadsheets_serial_times(tmp_path, stamp, zone):
    path = write(tmp_path / "a.csv", "time,price,size", f"{stamp},5,1")
    assert table("ticks", path, timezone=zone, date_order="month-first")["time"].item() == utc(2024, 7, 2, 12, 30)
    if zone:
        with pytest.raises(InputError, match="--timezone"):
            read("ticks", path)


@pytest.mark.parametrize("seconds", ["45475.5", "45475.123456789"])
def test_seconds_since_midnight_are_no_serial_days(tmp_path, seconds):
    with pytest.raises(InputError, match="unreadable"):
        read("ticks", write(tmp_path / "a.csv", "time,price,size", f"{seconds},5,1"), timezone="UTC")
