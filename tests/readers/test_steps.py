"""Reading as the flows do it, through the store."""

import shutil
from contextlib import closing
from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from botocore.exceptions import ReadTimeoutError

from tapelab import sources
from tapelab.engine.arguments import load
from tapelab.engine.promises import reference
from tapelab.engine.run import Run
from tapelab.flows import reading
from tapelab.params import RunParams
from tapelab.readers import spill, text
from tapelab.readers.choice import Choice
from tapelab.readers.files import naming
from tapelab.store.files import Store
from tests.readers.files import SCHEMAS, TAQ_TRADES, WRDS_TRADES, read, wrds_trades, write


@pytest.fixture
def stored(tmp_path):
    def read_stored(kind, *paths, **options):
        params = RunParams(out=tmp_path / "out", **options)
        with Run("chain", params).going() as run:
            found = reading.read(run, SCHEMAS[kind], list(map(str, paths)), params)
            outcomes = [dict(load(one.rows).group_by("outcome").agg(pl.sum("rows")).rows()) for one in found.accounts]
        return replace(found, parts={name: reference(part) for name, part in found.parts.items()}), *outcomes

    return read_stored


def digests(found):
    return {name: ref.digest for name, ref in found.parts.items()}


@pytest.mark.parametrize("by_symbol", [True, False])
def test_old_days_keep_their_bytes_when_a_file_grows_and_spills(tmp_path, stored, monkeypatch, by_symbol):
    def export(days):
        rows = sorted(wrds_trades(1500, days=days), key=lambda row: row.split(",")[3] if by_symbol else "")
        return write(tmp_path / "t.csv", WRDS_TRADES, *rows)

    before, _ = stored("trades", export((2, 3)))
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr(spill, "HELD_BYTES", 50_000)
    monkeypatch.setattr(spill, "PARQUET_ROWS", 250)
    after, outcomes = stored("trades", export((2, 3, 4)))
    assert outcomes == {"kept": 4500}
    assert len(after.parts) == 9
    assert digests(before).items() < digests(after).items()


def test_no_more_than_the_bound_is_held_in_memory(monkeypatch):
    monkeypatch.setattr(spill, "HELD_BYTES", 10_000)
    rows = pl.select(group=(pl.int_range(5000) % 7).cast(pl.String), day=date(2024, 1, 2), n=pl.int_range(5000))
    sorter = spill.Spill(Choice(), eager=False)
    for block in rows.iter_slices(100):
        sorter.add(block)
        assert sum(rows.height for rows in sorter._mixed) < 500
        assert not any(sorter._held.values())
    expected = {f"{group}/2024-01-02": list(range(group, 5000, 7)) for group in range(7)}
    assert {name: part["n"].to_list() for name, part in sorter.partitions()} == expected
    sorter.close()


def test_a_partition_that_is_still_growing_is_not_written_to_disk(monkeypatch):
    monkeypatch.setattr(spill, "HELD_BYTES", 10_000)
    rows = pl.select(group=pl.lit("A"), day=date(2024, 1, 2), n=pl.int_range(5000))
    with closing(spill.Spill(Choice(), eager=False)) as sorter:
        for block in rows.iter_slices(100):
            sorter.add(block)
        assert not sorter._places
        assert dict(sorter.partitions())["A/2024-01-02"].equals(rows.select("n"))


def test_overlapping_files_merge_to_the_bytes_of_one_and_a_copy_counts_once(tmp_path, stored):
    rows = wrds_trades(100)
    whole, _ = stored("trades", write(tmp_path / "whole.csv", WRDS_TRADES, *rows))
    write(tmp_path / "in/b.csv", WRDS_TRADES, *rows[:130])
    shutil.copy(write(tmp_path / "in/a.csv", WRDS_TRADES, *rows[120:]), tmp_path / "in/copy.csv")
    merged, outcomes = stored("trades", tmp_path / "in", tmp_path / "in/a.csv")
    assert digests(merged) == digests(whole)
    assert outcomes == {"kept": 200, "repeated sequence number": 10, "repeated file": 80}
    assert read("trades", tmp_path / "in")[1] == outcomes


def test_symbol_and_date_filters(tmp_path, stored):
    path = write(tmp_path / "t.csv", WRDS_TRADES, *wrds_trades(50, days=(2, 3, 4)))
    found, outcomes = stored("trades", path, symbols=["aa,cc"], start="2024-01-03", end="2024-01-03")
    assert list(found.parts) == ["AA/2024-01-03", "CC/2024-01-03"]
    assert outcomes.keys() == {"kept", "other symbol", "outside the dates"}
    assert sum(outcomes.values()) == 150
    assert outcomes["kept"] == sum(ref.rows for ref in found.parts.values())


def test_a_file_named_for_another_day_is_not_read_and_equal_bytes_can_be_two_days(tmp_path, stored):
    for day, count in ((2, 99), (3, 1), (4, 1)):  # the first would be refused
        write(
            tmp_path / f"in/TRADE_2024010{day}", TAQ_TRADES, "093000000000000|N|A|@|1|1|00|1", f"END|20240103|{count}"
        )
    found, _ = stored("trades", tmp_path / "in", start="2024-01-03")
    assert list(found.parts) == ["A/2024-01-03", "A/2024-01-04"]


def test_a_new_day_of_blocks_leaves_the_earlier_transfers_cached(tmp_path, stored):
    def export(day):
        write(tmp_path / f"in/blocks{day}.csv", "number,timestamp", f"{day},{1704067200 + day * 86_400}")
        write(tmp_path / f"in/transfers{day}.csv", "from_address,to_address,block_number", f"0xa,,{day}")
        return stored("transactions", tmp_path / "in")[0].parts

    first, both = export(1), export(2)
    assert list(both) == ["2024-01-02", "2024-01-03"]
    assert both["2024-01-02"].path == first["2024-01-02"].path


def test_stored_transactions_keep_who_is_who_whatever_their_order_and_case(tmp_path, stored):
    rows = [f"0xa,0xb,{1704067200}", f"0xB,0xA,{1704067201}", f"0xa,,{1704067202}"]
    found, _ = stored("transactions", write(tmp_path / "a.csv", "from,to,time", *rows))
    again, _ = stored("transactions", write(tmp_path / "b.csv", "from,to,time", *map(str.lower, rows[::-1])))
    assert digests(found) == digests(again)
    pairs = set(Store().load(found.parts["2024-01-01"]).drop("identity").rows())
    a = next(sender for sender, receiver in pairs if receiver is None)
    b = next(sender for sender, _ in pairs if sender != a)
    assert pairs == {(a, b), (b, a), (a, None)}


def test_chains_inputs_are_not_cut_and_an_absent_one_has_no_parts(tmp_path, stored):
    write(tmp_path / "in/blocks.csv", "number,timestamp", "7,1704153599")
    write(tmp_path / "in/transfers.csv", "from_address,to_address,block_number", "0xa,0xb,7")
    found, _ = stored("transactions", tmp_path / "in", start="2025-01-01")
    assert (list(found.parts), found.whole_days) == (["2024-01-01"], frozenset())
    assert stored("social")[0].parts == {}


def test_a_read_that_times_out_is_not_called_a_damaged_file(tmp_path):
    (file,) = sources.expand([str(write(tmp_path / "t.csv", WRDS_TRADES))])
    with pytest.raises(ReadTimeoutError), naming(file):
        raise ReadTimeoutError(endpoint_url="http://127.0.0.1")
