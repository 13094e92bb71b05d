"""A store written by tapelab at commit 2623099.

`format_1.zip` holds its state/, each study's record as that version read it, and the run folder of an NQ model that it
scored with but never saved. An ES model and a chain model are in use. chain also scored a second asset.
"""

import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.cli.main import main
from tapelab.errors import InputError
from tapelab.record.book import markets_with_records
from tapelab.store.files import Store
from tapelab.store.models import models_in_use
from tests.record.inputs import candles, futures_days, weekdays, write

DAYS = weekdays(5)


@pytest.fixture
def old(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    monkeypatch.setenv("TAPELAB_HOME", str(tmp_path / "store"))
    return tmp_path


def model_in_use(old, study, market):
    return models_in_use(Store(), study)[market].check_out(Store(), old / market)


@pytest.mark.parametrize("study", ["bellwether", "extrema", "chain"])
def test_every_row_opens_as_it_was_said_and_the_old_files_stay(old, study):
    files = {path: path.read_bytes() for path in old.glob("store/state/**/*.*")}
    before = pl.read_parquet(old / f"{study}.parquet")
    rows = pl.concat(tapelab.read_record(study, market) for market, _ in markets_with_records(Store(), study))
    of_a_rise = pl.col("prediction").is_in(["up", "rebound"]) | (study == "chain")
    as_before = rows.with_columns(
        probability=pl.when(of_a_rise).then("probability").otherwise(1 - pl.col("probability"))
    )
    assert len(before) > 20
    assert_frame_equal(
        as_before.select(before.columns).sort("model", "as_of", "subject"), before.sort("model", "as_of", "subject")
    )
    assert all(path.read_bytes() == data for path, data in files.items())
    assert main(["record", "show", study]) == main(["models", "list"]) == 0


def test_the_days_that_a_model_was_trained_on_are_marked_and_not_judged(old, capsys):
    chain, extrema = tapelab.read_record("chain", "unnamed"), tapelab.read_record("extrema", "ES")
    assert chain.filter("in_sample")["day"].to_list() == [date(2020, 3, day) for day in (25, 26, 27)]
    assert extrema.select("day", "in_sample").unique(maintain_order=True).rows() == [(DAYS[2], True), (DAYS[3], False)]
    main(["record", "show", "chain", "--market", "unnamed"])
    shown = " ".join(capsys.readouterr().out.split())
    assert "Days scored: 10." in shown
    assert "3 older predictions are not judged" in shown


def test_chain_goes_on_with_its_record_and_keeps_the_other_asset_out(old):
    model, before = model_in_use(old, "chain", "unnamed"), tapelab.read_record("chain", "unnamed")
    prices = write(old / "prices.csv", candles(130))
    tapelab.score("chain", model=model, prices=prices, start=date(2020, 4, 6), end=date(2020, 4, 7), out=old / "scores")
    rows = tapelab.read_record("chain", "unnamed", every_row=True)
    assert (len(rows), set(rows["status"]), rows["outcome"].null_count()) == (len(before) + 1, {"current"}, 0)
    assert rows["recorded_at"][:-1].equals(before["recorded_at"])

    other = {"prices": write(old / "other.csv", candles(130, 1, 7.0)), "end": date(2020, 4, 20)}
    trained = tapelab.run("chain", **other, seeds=1, out=old / "other")
    with pytest.raises(InputError, match=r"another market than the record of chain.*Give it a --market"):
        tapelab.score("chain", **other, model=trained.folder, out=old / "scores")


@pytest.mark.parametrize(("market", "opening"), [("ES", 5000), ("NQ", 18_000)])
def test_extrema_goes_on_from_the_ticks_that_were_kept(old, market, opening):
    """The store knew nothing of the NQ model, so its rows find their market when it next scores."""
    model = model_in_use(old, "extrema", "ES") if market == "ES" else old / "NQ"
    days = futures_days(DAYS[2:], float(opening), seed=opening, trades=400)
    options = {"model": model, "timezone": "UTC", "out": old / "scores"}
    assert (
        tapelab.score("extrema", ticks=write(old / "a.csv", days[DAYS[4]]), **options).summary.counts["days_resumed"]
        == 2
    )
    tapelab.score("extrema", ticks=write(old / "b.csv", *days.values()), store=str(old / "new"), **options)
    rows, fresh = (tapelab.read_record("extrema", market, store=old / store) for store in ("store", "new"))
    assert set(rows.filter("in_sample")["day"]) == {DAYS[2]}
    assert_frame_equal(rows.filter(~pl.col("in_sample")).drop("recorded_at"), fresh.drop("recorded_at"))
    assert rows.filter(day=DAYS[3])["recorded_at"].max() < rows.filter(day=DAYS[4])["recorded_at"].min()
