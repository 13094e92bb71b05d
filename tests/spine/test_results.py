"""Run folders, the report page, and what the store keeps for good."""

import io
import json
import shutil
from datetime import date

import polars as pl
import pytest

from tapelab import folders, sources
from tapelab.cli.main import main
from tapelab.engine.arguments import load
from tapelab.engine.promises import Promise, Stored
from tapelab.engine.run import Run
from tapelab.errors import InputError
from tapelab.params import RunParams, ScoreParams
from tapelab.report.export import to_csv, to_latex
from tapelab.report.model import Report, Section, Table
from tapelab.results import read_summary, scan_table
from tapelab.statistics.findings import Check, Claim, Verdict, decide
from tapelab.store.files import Store
from tapelab.store.models import Models

P_VALUES = {"signal": 0.01, "no-signal": 0.5, "too-little-data": None}
HOSTILE = "<script>alert(1)</script>"


def finish(out, result="signal", weights=b"weights", data_end=date(2020, 1, 31), tables=("a",), inputs=()):
    frame = pl.DataFrame({"symbol": [HOSTILE]})
    report = Report(
        title="Toy",
        verdict=Verdict(
            findings=decide({"toy": Claim("it holds", [Check.of("it leads", P_VALUES[result])], main=True)})
        ),
        counts={"days": 1},
        metrics={"accuracy": float("nan")},
        sections=[Section(title="One", items=[Table.of(frame, "Symbols")])],
        data_end=data_end,
    )
    store = Store()
    table, page, model = (
        Promise(Stored(store, ref))
        for ref in (
            store.put_table("cache/toy", frame),
            store.put("cache/toy", ".json", report.model_dump_json().encode()),
            store.put("cache/toy", ".bin", weights or b""),
        )
    )
    with Run("chain", RunParams(out=out)).going() as run:
        run.sources(inputs)
        tables = dict.fromkeys(tables, table) | {"parts": {"../x": table, "y": table}}
        return run.finish(page, tables, [], {"weights.bin": model} if weights else {})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_folder_stands_without_the_store(tmp_path, store_home):
    summary = finish(tmp_path / "out")
    shutil.rmtree(store_home)
    assert read_summary(tmp_path / "out") == summary
    assert json.loads((tmp_path / "out/summary.json").read_text())["metrics"] == {"accuracy": None}
    assert [scan_table(tmp_path / "out", name).collect().height for name in ("a", "parts")] == [1, 2]


def test_users_text_stays_text(tmp_path):
    finish(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert HOSTILE not in page
    assert "&lt;script&gt;" in page
    frame = pl.DataFrame({"term": ["=1+1", "@x", "-0.5**", "a_b%"], "value": [-1.0, 2.0, None, 4.0]})
    assert pl.read_csv(io.BytesIO(to_csv(frame)))["term"].to_list() == ["'=1+1", "'@x", "-0.5**", "a_b%"]
    assert r"a\_b\%" in to_latex(frame).decode()


def test_a_second_run_replaces_its_own_files_and_keeps_the_users(tmp_path):
    finish(tmp_path, tables=["old"])
    (tmp_path / "tables/notes.txt").write_text("mine")
    finish(tmp_path, tables=["new"])
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == {
        "new",
        "notes",
        "parts",
        "rows_read",
        "input_checks",
    }


@pytest.mark.parametrize("name", ["notes.txt", "summary.json"])
def test_a_folder_that_tapelab_did_not_write_is_refused(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        finish(tmp_path)
    with pytest.raises(InputError, match="as a folder"):
        finish(tmp_path / name)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_scores_never_replace_a_study(tmp_path):
    finish(tmp_path)
    with pytest.raises(InputError, match="holds the chain study"):
        Run("chain", ScoreParams(out=tmp_path, model=tmp_path))


@pytest.mark.parametrize("weights", [None, b"from a few days"])
def test_a_run_with_too_little_data_never_replaces_a_judged_model(tmp_path, weights):
    finish(tmp_path, "no-signal")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="holds a model, and this run has too little data"):
        finish(tmp_path, "too-little-data", weights)
    assert contents(tmp_path) == before
    assert finish(tmp_path, "signal", b"better").verdict == "signal"


def test_results_within_an_input_folder_are_no_input(tmp_path):
    (tmp_path / "days.parquet").touch()
    finish(tmp_path / "out")
    (tmp_path / "out/mine.parquet").touch()
    for pattern in ("", "*", "**/*.parquet"):
        assert [path.name for path in sources.find([str(tmp_path / pattern)])] == ["days.parquet", "mine.parquet"]
    assert [path.name for path in sources.find([str(tmp_path / "out/tables/a.*")])] == ["a.parquet"]


def test_a_failure_while_writing_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    finish(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr("tapelab.report.page.render", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        finish(tmp_path, weights=b"other")
    assert contents(tmp_path) == before


def test_simulated_input_is_labelled(tmp_path):
    with folders.replacing(tmp_path / "input", folders.simulation_of("chain")) as staging:
        (staging / "made.csv").touch()
    (tmp_path / "input/real.csv").touch()
    assert not finish(tmp_path / "out", inputs=[str(tmp_path / "input/real.csv")]).simulated
    assert finish(tmp_path / "out", inputs=[str(tmp_path / "input")]).simulated
    assert "Simulated input" in (tmp_path / "out/report.html").read_text()


def test_a_changed_model_or_a_newer_format_is_refused(tmp_path):
    finish(tmp_path / "run")
    run = Run("chain", ScoreParams(out=tmp_path / "scores", model=tmp_path / "run"))
    assert load(run.saved_model(tmp_path / "run")["weights.bin"]) == b"weights"
    (tmp_path / "run/model/weights.bin").write_bytes(b"weight")
    with pytest.raises(InputError, match="has changed"):
        run.saved_model(tmp_path / "run")
    (tmp_path / "run/summary.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer tapelab"):
        run.saved_model(tmp_path / "run")


def test_files_folders_and_globs_name_each_file_once(tmp_path):
    for name in ("a/1.csv", "a/deep/2.csv", "a/.hidden", "b[1].csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = sources.find([str(tmp_path / pattern) for pattern in ("a", "*/*.csv", "b[1].csv")])
    assert [path.name for path in found] == ["1.csv", "2.csv", "b[1].csv"]


@pytest.fixture
def trained(tmp_path):
    def add(month, result="signal"):
        finish(tmp_path / f"{month}", result, bytes([month]), date(2020, month, 28))
        return Models(Store(), "chain", "unnamed").add(tmp_path / f"{month}")

    return add


def test_only_a_signal_goes_into_use_by_itself_and_never_over_a_pin(trained):
    models = Models(Store(), "chain", "unnamed")
    first, weak, second, older, third = trained(2), trained(3, "no-signal"), trained(4), trained(1), trained(5)
    assert [models.offer(model) is None for model in (first, weak, second, older)] == [True, False, True, False]
    assert main(["models", "rollback", "chain"]) == 0
    assert models.offer(second) == "it was rolled back before"
    assert models.in_use == first
    assert main(["models", "pin", "chain", weak.name]) == 0
    assert models.offer(third) == f"{weak.name} is pinned"
    assert main(["models", "promote", "chain", weak.name]) == 0
    assert models.offer(third) is None


def test_a_model_judged_again_stands_by_its_later_verdict(tmp_path):
    models = Models(Store(), "chain", "unnamed")
    for result, day in (("signal", date(2020, 1, 1)), ("no-signal", date(2020, 2, 1))):
        finish(tmp_path, result, data_end=day)
        model = models.add(tmp_path)
    assert (len(models.all), model.summary.data_end) == (1, day)
    assert models.offer(model) == "its verdict is no-signal"


def test_a_backfill_gets_the_newest_model_that_had_not_seen_the_day(trained):
    models = Models(Store(), "chain", "unnamed")
    january, march, _never_used, may = trained(1), trained(3), trained(4), trained(5)
    for model in (january, march, may):
        models.promote(model)
    assert [models.for_day(date(2020, month, 28)) for month in (2, 3, 5, 6)] == [january, january, march, may]
    with pytest.raises(InputError, match="has seen data of 2020-01-28"):
        models.for_day(date(2020, 1, 28))


def test_cleaning_removes_only_what_tapelab_cached(trained, store_home, tmp_path, capsys):
    model = trained(1)
    (store_home / "cache/mine").mkdir()
    (store_home / "cache/mine/notes.txt").write_text("mine")
    kept = contents(store_home / "state")
    assert main(["store", "usage"]) == main(["store", "clean"]) == 0
    assert "state/models" in capsys.readouterr().out
    assert {path.name for path in contents(store_home / "cache")} == {"notes.txt", ".writable"}
    assert contents(store_home / "state") == kept
    assert (model.check_out(Store(), tmp_path / "again") / "model/weights.bin").read_bytes() == b"\1"
