"""The compiled splitter against Arrow's parser, and files that it reads against the same files that it cannot."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal

from tapelab.readers import plain_lines, text
from tapelab.readers.delimited import Dialect
from tests.readers.files import WRDS_TRADES, read, wrds_trades, write

ROLES = {"price": 0, "venue": 1, "size": 3, "id": 4}
DIGITS = st.text("0123456789", max_size=20)
NUMBERS = DIGITS | st.tuples(DIGITS, DIGITS).map(lambda parts: f"{parts[0][:9]}.{parts[1][:10]}")
ANYTHING = st.text("07./:-e Né\0", max_size=10)
LINES = st.tuples(NUMBERS, st.text("NP@ é", max_size=5), ANYTHING, NUMBERS | ANYTHING, ANYTHING)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(LINES, min_size=1, max_size=4), st.sampled_from([1, 700]))
def test_every_column_holds_what_arrow_reads(lines, repeats):
    data = "".join(f"{'|'.join(line)}\n" for line in lines).encode() * repeats
    ours, theirs = plain_lines.split(data, "|", 5, ROLES), Dialect("|", 5, False).parse(data, ROLES).cells
    for column in ours:
        assert_series_equal(column, theirs[column.name].cast(column.dtype), check_exact=True)


def test_bare_numbers_and_short_codes_are_typed():
    split = plain_lines.split(b"0.1|N||1704200000123456789|7\n12345678.875||x||7\n", "|", 5, ROLES)
    assert split.dtypes == [pl.Float64, pl.Enum(["N"]), pl.Int64, pl.String]
    assert split.rows() == [(0.1, "N", 1704200000123456789, "7"), (12345678.875, None, None, "7")]


@pytest.mark.parametrize("odd", ["1|N||2\n1|N||2|3|4\n", "\n", '1|"N"||2|3\n', "1|N||2|3", f"1|N|{'x' * 40_000}|2|3\n"])
def test_lines_that_are_not_plain_are_left_to_arrow(odd):
    assert plain_lines.split(b"1|N||2|3\n" * 5000 + odd.encode(), "|", 5, ROLES) is None


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_of_many_blocks_reads_as_it_does_in_one(tmp_path, monkeypatch, ending):
    rows = wrds_trades(600)
    rows[300] = rows[300].replace(",@,", ",@,x")
    rows[500] += ",spare"
    rows[700] = rows[700].replace(",@,", ',"@F",')
    rows[900] = rows[900].replace(",,", ",É,")
    rows[1100] = rows[250]
    path = write(tmp_path / "t.csv", WRDS_TRADES, *rows[:1000], ending.join(rows[1000:]))
    whole, counts = read("trades", path)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 4000)
    in_blocks, block_counts = read("trades", path)
    assert counts == block_counts
    assert counts == {"kept": 1197, "unreadable size": 1, "wrong number of fields": 1, "repeated sequence number": 1}
    assert list(whole) == list(in_blocks)
    assert_frame_equal(pl.concat(whole.values()), pl.concat(in_blocks.values()), check_exact=True)
