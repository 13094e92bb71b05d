"""The same data, saved in different ways, gives the same table, or an error that names the option that settles it."""

import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from tapelab.errors import InputError
from tapelab.readers import text
from tests.readers.files import WRDS_TRADES, candles, read, table, utc, wrds_trades, write

NAMES = ["date", "open", "high", "low", "close", "volume"]
DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%b %d, %Y", "%d %B %Y", "%d-%b-%y"]
DATES += ["%Y-%m-%dT00:00:00Z", "%Y-%m-%d 00:00", "%a, %d %b %Y"]


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/table.csv", data)
        archive.writestr("__MACOSX/folder/._table.csv", b"\0\5\26\7")
    return buffer.getvalue()


PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "zip": zipped,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "gzip in zip": lambda data: zipped(gzip.compress(data)),
}


def saved(rng, header, rows):
    """Rows as some program might save them. Floats and dates are spelled in one of many ways."""
    separator, spelling = rng.choice(",;\t|"), rng.choice(DATES)
    mark, groups = rng.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")])

    def cell(value):
        if isinstance(value, float):
            return f"{value:,.2f}".translate(str.maketrans({",": groups, ".": mark}))
        return value.strftime(spelling) if isinstance(value, date) else value

    order = rng.sample(range(len(header)), len(header))
    lines = [[*(cell(row[at]) for at in order), 'Zürich, "café"'] for row in rng.choice([rows, rows[::-1]])]
    lines.insert(rng.randrange(len(lines)), rng.choice([[], [""] * (len(header) + 1)]))
    names = [*(rng.choice([str.upper, str.title, str.lower])(header[at]) for at in order), "note"]
    titles = rng.choice([[], [["Exported data"], []], [["Source", "desk"], ["Rows", str(len(rows))]]])
    buffer = io.StringIO()
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n", "\r"])
    csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator=ending).writerows([*titles, names, *lines])
    encoded = buffer.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return rng.choice(list(PACKERS.values()))(encoded)


@pytest.mark.parametrize("seed", range(60))
def test_prices_saved_in_any_way(tmp_path, seed):
    (tmp_path / "prices").write_bytes(saved(random.Random(seed), NAMES, candles(seed=seed)))
    assert table("prices", tmp_path / "prices").rows() == candles(seed=seed)


@pytest.mark.parametrize("seed", range(20))
def test_trades_saved_in_any_way(tmp_path, seed):
    lines = wrds_trades(20, days=(2, 16))
    rows = [
        (date.fromisoformat(day), f"9:30:{int(sequence):02}.5", *codes, float(price), correction, sequence)
        for day, _, *codes, price, correction, sequence in csv.reader(lines)
    ]
    (tmp_path / "trades").write_bytes(saved(random.Random(seed), WRDS_TRADES.split(","), rows))
    plain = write(tmp_path / "plain.csv", WRDS_TRADES, *(",".join(map(str, row)) for row in rows))
    assert table("trades", tmp_path / "trades").equals(table("trades", plain))


def test_typed_formats_give_the_same_prices(tmp_path):
    frame = pl.DataFrame(candles(), schema=NAMES, orient="row")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.with_columns(pl.col("date").cast(pl.Datetime("us", "UTC")), pl.col("open").cast(pl.Float32)).write_parquet(
        tmp_path / "b.parquet"
    )
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_json(tmp_path / "a.json")
    frame.with_columns(pl.col("date").cast(pl.Int32) + 25_569).write_csv(tmp_path / "serial.csv")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        sheet = workbook.add_worksheet()
        for at, row in enumerate([["Prices"], [], NAMES, *candles()]):
            sheet.write_row(at, 1, row)
    for path in tmp_path.iterdir():
        assert table("prices", path).rows() == candles(), path.name


def test_blocks_may_end_anywhere_even_in_a_quoted_field(tmp_path, monkeypatch):
    rows = [f'{day},{close},"two\nlines"' for day, close, *_ in candles()]
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 50)
    assert read("prices", write(tmp_path / "p.csv", "date,close,note", *rows))[1] == {"kept": 40}


@pytest.mark.parametrize("symbol", ["BEË DÄTÂ-DUÇFÂRÎ", "彩荷拜辰", "LONA 👩‍🔧 ✅"])
def test_utf_8_is_not_taken_for_another_encoding(tmp_path, symbol):
    path = write(tmp_path / "t.csv", WRDS_TRADES, *wrds_trades(15, symbols=[symbol.lower()], days=[2]))
    assert list(read("trades", path)[0]) == [f"{symbol}/2024-01-02"]


def test_a_row_of_units_and_codes_written_as_floats(tmp_path):
    rows = [",,USD,lots,", "2024-01-02,10:00:00,5,1,1.0", "2024-01-02,10:00:01,5,1,-1.0"]
    parts, outcomes = read("ticks", write(tmp_path / "t.csv", "date,time,price,size,side", *rows), timezone="UTC")
    assert parts["unnamed/2024-01-02"]["side"].to_list() == [1, -1]
    assert outcomes == {"kept": 2, "unreadable time": 1}


def test_day_or_month_first_is_never_guessed(tmp_path):
    path = write(tmp_path / "p.csv", "date,close", "01/02/2024,5", "02/02/2024,6")
    with pytest.raises(InputError, match=r"p\.csv: .*'01/02/2024'.*--date-order day-first"):
        read("prices", path)
    assert table("prices", path, date_order="day-first")["date"][0] == date(2024, 2, 1)
    assert table("prices", path, date_order="month-first")["date"][0] == date(2024, 1, 2)


def test_a_date_far_down_the_file_settles_the_order(tmp_path):
    path = write(
        tmp_path / "t.csv", "date,time,price,size", *["01/02/2024,10:00:00,5,1"] * 5000, "13/02/2024,10:00:00,5,1"
    )
    assert list(read("ticks", path, timezone="UTC")[0]) == ["unnamed/2024-02-01", "unnamed/2024-02-13"]


@pytest.mark.parametrize(("value", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_decimal_mark_is_never_guessed(tmp_path, value, point, comma):
    path = write(tmp_path / "p.csv", "date;close", f"2024-01-01;{value}")
    with pytest.raises(InputError, match="--decimal point or --decimal comma"):
        read("prices", path)
    assert table("prices", path, decimal="point")["close"].item() == point
    assert table("prices", path, decimal="comma")["close"].item() == comma


def test_two_styles_of_number_in_one_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="one style"):
        read("prices", write(tmp_path / "p.csv", "date;close;volume;cap", "2024-01-01;9,42;47,224;20,217,800"))


def test_a_time_zone_is_never_guessed(tmp_path):
    path = write(tmp_path / "t.csv", "time,price,size", "2024-01-02 10:00:00,5,1", "2024-01-02T11:00:00+01:00,5,2")
    with pytest.raises(InputError, match=r"t\.csv: .*--timezone"):
        read("ticks", path)
    assert table("ticks", path, timezone="America/Chicago")["time"].to_list() == [
        utc(2024, 1, 2, 10),
        utc(2024, 1, 2, 16),
    ]


@pytest.mark.parametrize("time", ["2024-03-10 02:30:00", "2024-11-03 01:30:00"])
def test_a_time_that_the_clocks_skip_or_repeat_is_refused(tmp_path, time):
    with pytest.raises(InputError, match=f"skip or repeat the time {time}"):
        read("ticks", write(tmp_path / "t.csv", "time,price,size", f"{time},5,1"), timezone="America/Chicago")


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/Berlin", "Asia/Kolkata"])
@pytest.mark.parametrize("days", [1, 20, 300])
def test_local_times_agree_with_the_standard_library(tmp_path, zone, days):
    rng = random.Random(days)
    moments = sorted(
        utc(2024, 3, 9) + timedelta(rng.randrange(days), rng.randrange(10 * 3600, 20 * 3600), 7) for _ in range(50)
    )
    rows = [f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%d,%H:%M:%S.%f},5,1" for moment in moments]
    path = write(tmp_path / "t.csv", "date,time,price,size", *rows)
    assert table("ticks", path, timezone=zone)["time"].to_list() == moments
    write(path, "time,price,size", *(f"{moment.astimezone(ZoneInfo(zone))},5,1" for moment in moments))
    assert table("ticks", path)["time"].to_list() == moments


@pytest.mark.parametrize(
    "time", ["1704189600.25", "1704189600250", "1704189600250000", "1704189600250000000", "1.70418960025e12"]
)
def test_unix_time_in_any_unit(tmp_path, time):
    path = write(tmp_path / "t.csv", "time,price,size", f"{time},5,1")
    assert table("ticks", path)["time"].item() == utc(2024, 1, 2, 10, 0, 0, 250_000)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["time,price,size", "34200,5,1"], "'time' holds '34200'"),
        (["time,price,size", "09:30:00,5,1"], "--columns.date"),
        (["date,price,size", "2024-01-02,5,1"], "--columns.time"),
    ],
)
def test_half_a_timestamp_is_refused(tmp_path, lines, cause):
    with pytest.raises(InputError, match=cause):
        read("ticks", write(tmp_path / "t.csv", *lines), timezone="UTC")
