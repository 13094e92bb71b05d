import json
import multiprocessing
import shutil
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from datetime import date

import pandera.errors
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.params import RunParams
from tapelab.schemas.inputs import RowCounts, Securities
from tapelab.tasks import arguments, dispatch, keys
from tapelab.tasks.run import Run
from tapelab.tasks.step import Partitioned, Step

WORK = """
import threading
from collections.abc import Mapping
from datetime import date
from pathlib import Path
import polars as pl
from tapelab.schemas.inputs import RowCounts, Securities
from tapelab.sources import SourceFile
from toy.scale import scale

def split(file: SourceFile):
    for line in file.path.read_text().split():
        name, rows = line.split(",")
        yield name, RowCounts.build([dict(file=name, layout="toy", outcome="kept", rows=int(rows))])

def split_while_it_grows(file: SourceFile):
    yield from split(file)
    file.path.write_text(file.path.read_text() + " z,1")

def scaled(part: pl.DataFrame) -> pl.DataFrame:
    return part.with_columns(rows=scale(pl.col("rows")))

def same(part: pl.DataFrame) -> pl.DataFrame:
    return part

def widened(part: pl.DataFrame) -> pl.DataFrame:
    return part.with_columns(extra=1)

def counted(rows: int) -> pl.DataFrame:
    return RowCounts.build([dict(file="a", layout="toy", outcome="kept", rows=rows)])

def listed(symbols: list[str]) -> pl.DataFrame:
    return Securities.build([dict(symbol=symbol, kind="etf", test=False) for symbol in symbols])

def total(parts: Mapping[str, pl.DataFrame], since: date | None = None) -> list[int]:
    return [sum(part["rows"].sum() for part in parts.values()), since.year if since else 0]

def thread_of(number: int) -> list[int]:
    return [number, threading.get_ident()]

def second_time_lucky(workspace: Path) -> str:
    if not (workspace / "half").exists():
        (workspace / "half").write_text("done")
        raise KeyboardInterrupt
    return (workspace / "half").read_text()
"""

split = Step("toy.work:split", parts=Partitioned(RowCounts))
scaled = Step("toy.work:scaled", part=RowCounts)
total = Step("toy.work:total", total=list[int])


def forget_code():
    """As a new process would."""
    for cached in (keys.code_digest, keys._imported, keys._graph):
        cached.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "work.py").write_text(WORK)
    (package / "scale.py").write_text("def scale(x):\n    return 2 * x\n")
    (package / "figures.py").write_text("from toy.work import total\n")
    (tmp_path / "days.txt").write_text("a,1 b,2")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    forget_code()
    return package


def new_run():
    return Run("toy", RunParams(out="out"))


def first_part(run):
    return split(run, file=run.sources(["days.txt"])[0])["parts"]["a"]


def study(path="days.txt"):
    """The total, and how often each step ran."""
    run = new_run()
    parts = split(run, file=run.sources([path])[0])["parts"]
    done = scaled.map(run, {name: {"part": ref} for name, ref in parts.items()})
    result = total(run, parts={name: outputs["part"] for name, outputs in done.items()})
    return run.load(result["total"])[0], [counts["run"] for counts in run._steps.values()]


def test_a_second_run_executes_no_step():
    assert study() == (6, [1, 2, 1])
    assert study() == (6, [0, 0, 0])


def test_an_added_day_costs_that_day(tmp_path):
    study()
    (tmp_path / "days.txt").write_text("a,1 b,2 c,4")
    assert study() == (14, [1, 1, 1])


def test_a_changed_file_of_the_same_size_is_read_again(tmp_path):
    study()
    (tmp_path / "days.txt").write_text("a,1 b,3")
    assert study() == (8, [1, 1, 1])


def test_a_touched_or_moved_file_is_not(tmp_path):
    study()
    (tmp_path / "days.txt").touch()
    (tmp_path / "elsewhere" / tmp_path.name).mkdir(parents=True)
    moved = shutil.copy(tmp_path / "days.txt", tmp_path / "elsewhere" / tmp_path.name)
    assert study() == study(moved) == (6, [0, 0, 0])


def test_a_changed_helper_recomputes(toy):
    study()
    (toy / "scale.py").write_text("def scale(x):\n    return 3 * x\n")
    forget_code()
    assert study() == (9, [1, 2, 1])


def test_a_changed_module_that_the_step_does_not_import_does_not(toy):
    study()
    (toy / "figures.py").write_text("from toy.work import total\nCOLOUR = 'red'\n")
    forget_code()
    assert study() == (6, [0, 0, 0])


def test_a_new_version_of_an_imported_library_recomputes(monkeypatch):
    study()
    monkeypatch.setattr(keys, "_version", lambda name: "99" if name == "pandera" else keys.metadata.version(name))
    forget_code()
    assert study()[1][:2] == [1, 2]


@pytest.mark.parametrize("pattern", ["*.parquet", "manifest.json"])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:20])])
def test_a_deleted_or_cut_output_is_made_again(store_home, pattern, harm):
    study()
    harm(next(store_home.glob(f"cache/toy.scaled/*/{pattern}")))
    assert study() == (6, [0, 1, 0])


def test_two_steps_with_equal_arguments_keep_their_own_results():
    run = new_run()
    part, same = first_part(run), Step("toy.work:same", part=RowCounts)
    assert [run.load(step(run, part=part)["part"])["rows"].item() for step in (scaled, same)] == [2, 1]


def test_parameters_arrive_as_annotated_and_are_part_of_the_key():
    run = new_run()
    results = [
        run.load(total(run, parts={}, since=since)["total"]) for since in (date(2020, 1, 1), date(2021, 1, 1), None)
    ]
    assert results == [[0, 2020], [0, 2021], [0, 0]]


def test_a_table_off_its_schema_is_never_committed(store_home):
    run = new_run()
    with pytest.raises((pandera.errors.SchemaError, pandera.errors.SchemaErrors), match="extra"):
        Step("toy.work:widened", part=RowCounts)(run, part=first_part(run))
    assert not list(store_home.glob("cache/toy.widened/*/manifest.json"))


def test_one_bad_partition_among_many_is_never_committed(store_home):
    with pytest.raises(pandera.errors.SchemaError, match="greater_than_or_equal_to"):
        Step("toy.work:counted", part=RowCounts).map(new_run(), {rows: {"rows": rows} for rows in [*range(99), -1]})
    committed = [next(path.parent.glob("*.parquet")) for path in store_home.glob("cache/toy.counted/*/manifest.json")]
    assert committed
    assert pl.read_parquet(committed)["rows"].min() >= 0


def test_a_unique_column_is_unique_within_each_partition_alone():
    listed, run = Step("toy.work:listed", part=Securities), new_run()
    assert len(listed.map(run, {n: {"symbols": ["A", f"B{n}"]} for n in range(40)})) == 40
    with pytest.raises(pandera.errors.SchemaError, match="unique"):
        listed.map(run, {0: {"symbols": ["A", "A"]}})


def test_a_shared_argument_has_the_key_of_an_own_one():
    run, since = new_run(), date(2020, 1, 1)
    assert total.map(run, {0: {"parts": {}}}, since=since)[0] == total(run, since=since, parts={})
    assert run._steps["toy.total"] == {"run": 1, "cached": 1}


def test_a_file_that_grows_while_it_is_read_is_refused():
    run = new_run()
    with pytest.raises(InputError, match=r"days\.txt changed while"):
        Step("toy.work:split_while_it_grows", parts=Partitioned(RowCounts))(run, file=run.sources(["days.txt"])[0])


def test_a_workspace_outlives_an_interrupted_step():
    run, step = new_run(), Step("toy.work:second_time_lucky", said=str)
    with pytest.raises(KeyboardInterrupt):
        step(run)
    assert run.load(step(run)["said"]) == "done"


def test_a_step_run_in_another_process_is_found_here():
    run = new_run()
    given = {"part": first_part(run)}
    call = dispatch.Call(scaled._folder(arguments.digests(given)), json.loads(json.dumps(arguments.encode(given))))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(dispatch.Batch(scaled, run.store, [call], {}).execute).result()
    assert run.load(scaled(run, **given)["part"])["rows"].item() == 2
    assert run._steps["toy.scaled"] == {"run": 0, "cached": 1}


@pytest.mark.parametrize("threads", [False, True])
def test_a_gpu_step_leaves_the_calling_thread_only_if_it_allows_that(threads):
    run, step = new_run(), Step("toy.work:thread_of", gpu=True, threads=threads, where=list[int])
    stored = step.map(run, {number: {"number": number} for number in range(20)}).each("where")
    found = [run.load(stored[number], list[int]) for number in range(20)]
    assert [number for number, _ in found] == list(range(20))
    assert {thread != threading.get_ident() for _, thread in found} == {threads}


def test_an_abandoned_batch_starts_no_further_call(store_home):
    run = new_run()
    given = {"part": first_part(run)}
    batch = dispatch.Batch(scaled, run.store, [dispatch.Call(scaled._folder(arguments.digests(given)), given)], {})
    batch.abandoned = True
    with pytest.raises(RuntimeError, match="the run has ended"):
        batch.execute()
    assert not list(store_home.glob("cache/toy.scaled/*"))


def test_a_store_may_be_a_url(monkeypatch, tmp_path):
    monkeypatch.setenv("TAPELAB_HOME", f"memory://{tmp_path.name}")
    assert [study(), study()] == [(6, [1, 2, 1]), (6, [0, 0, 0])]


def test_equal_tables_have_equal_digests_however_they_are_chunked():
    store = new_run().store
    frame = pl.DataFrame({"n": range(300_000)}).with_columns(text=pl.format("a long enough text {}", pl.col("n") % 97))
    pieces = pl.concat([frame[:1000], pl.concat([frame, frame])[1000:300_000]], rechunk=False)
    assert store.put_table("cache/x", frame).digest == store.put_table("cache/x", pieces).digest
