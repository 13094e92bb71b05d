"""The names that `import tapelab` gives."""

import shutil
import subprocess
import sys
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.errors import InputError


def test_importing_tapelab_imports_no_library():
    code = "import sys; before = set(sys.modules); import tapelab; print(*set(sys.modules) - before)"
    added = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in added} - sys.stdlib_module_names == {"tapelab"}


def test_a_run_and_its_scores_are_read_back_without_the_store(tmp_path, store_home, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    prices = tapelab.simulate("chain", "~/input", days=120, transactions_per_day=10)["prices"]
    made = tapelab.run("chain", prices=prices, seeds=1, out="~/run")
    scored = tapelab.score("chain", model="~/run", prices=prices, out="~/scores")
    shutil.rmtree(store_home)

    run = tapelab.load_run(tmp_path / "run")
    assert run == made
    assert run.report.is_file()
    assert repr(run).startswith(f"chain (simulated): {run.summary.verdict}.")
    assert_frame_equal(run.table("predictions"), pl.read_parquet(tmp_path / "run/tables/predictions.parquet"))
    assert run.model.card.model == "base"
    assert scored.summary.model == run.summary.model
    assert scored.table("record")["as_of"].max().date() == date(2018, 1, 1) + timedelta(120)
    with pytest.raises(InputError, match=r"holds scores; their model is in .*run"):
        _ = scored.model
    with pytest.raises(InputError, match=r"it has: .*predictions"):
        run.table("prediction")


def test_an_unknown_study_or_name_is_refused():
    with pytest.raises(InputError, match="one of bellwether, extrema, chain"):
        tapelab.run("chian", out="out")
    assert not hasattr(tapelab, "load")
