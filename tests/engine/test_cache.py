"""What is reused, what is made again, and what is never stored."""

import importlib
import multiprocessing
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import date

import pandera.errors
import polars as pl
import pytest

from tapelab.cli.main import main
from tapelab.engine import keys
from tapelab.engine.arguments import WORKSPACE, load
from tapelab.engine.batches import Batch
from tapelab.errors import InputError
from tapelab.params import RunParams
from tapelab.results import scan_table
from tapelab.store.files import Store
from tests.engine.toy import flow, forget_code, new_run, on_gpu, steps, study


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
    version = keys.metadata.version
    monkeypatch.setattr(keys.metadata, "version", lambda name: "99" if name == "pandera" else version(name))
    forget_code()
    assert study()[1][:2] == [1, 2]


@pytest.mark.parametrize("pattern", ["*.parquet", "manifest.json"])
@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:20])])
def test_a_deleted_or_cut_output_is_made_again(store_home, pattern, harm):
    study()
    harm(next(store_home.glob(f"cache/toy.scaled/*/{pattern}")))
    assert study() == (6, [0, 1, 0])


def flip_a_bit(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("harm", [flip_a_bit, lambda data: bytes(len(data))])
@pytest.mark.parametrize("pattern", ["toy.scaled/*/*.parquet", "*/*/manifest.json", "*/*/*", "sources/*"])
def test_a_damaged_file_of_the_right_size_is_made_again_and_never_published(store_home, pattern, harm):
    flow.fn(RunParams(out="first"))
    damaged = list(store_home.glob(f"cache/{pattern}"))
    for path in damaged:
        path.write_bytes(harm(path.read_bytes()))
    assert damaged
    assert flow.fn(RunParams(out="second")).counts == {"total": 6}
    assert scan_table("second", "scaled").collect()["rows"].to_list() == [2, 4]


def test_the_cache_is_not_cleaned_under_a_run(capsys):
    with new_run():
        part = steps.counted(3)
        assert len(part) == 1
        assert main(["store", "clean"]) == 2
        assert load(steps.scaled(part))["rows"].item() == 6
    assert "a run is using the store" in capsys.readouterr().err
    assert main(["store", "clean"]) == 0


@pytest.mark.parametrize("reloaded", [False, True])
def test_code_that_was_edited_under_a_process_stores_nothing_and_reuses_nothing(toy, reloaded):
    study()
    (toy / "scale.py").write_text("def scale(x):\n    return 3 * x\n")
    if reloaded:
        importlib.reload(sys.modules["toy.scale"])
    with pytest.raises(InputError, match=r"scale\.py has changed since this process started"):
        study()
    forget_code()
    assert study() == (9, [1, 2, 1])


def test_code_that_was_imported_and_then_edited_before_its_first_run_is_refused(toy):
    importlib.import_module("toy.work")
    (toy / "scale.py").write_text("def scale(x):\n    return 3 * x\n")
    with pytest.raises(InputError, match="has changed since this process started"):
        study()


@pytest.mark.parametrize("same_code", [True, False])
def test_another_process_does_a_steps_work_only_with_the_same_code(toy, store_home, same_code):
    code = keys.code_digest("toy.work", "counted")
    batch = Batch(steps.counted, code, str(store_home), {f"cache/toy.counted/{keys.key(code, '', {'0': 5})}": {"0": 5}})
    if not same_code:
        (toy / "scale.py").write_text("def scale(x):\n    return 3 * x\n")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        error = pool.submit(batch.execute).exception()
    if same_code:
        with new_run() as run:
            assert load(steps.counted(5))["rows"].item() == 5
        assert run.step_counts() == {"toy.counted": {"run": 0, "cached": 1}}
    else:
        assert "other code" in str(error)
        assert not list(store_home.glob("cache/toy.counted/*"))


def test_what_one_kind_of_device_made_is_not_reused_on_another(monkeypatch):
    ran = []
    for device in ("cpu", "cuda", "cpu"):
        monkeypatch.setattr(keys, "device_kind", lambda device=device: device)
        with new_run() as run:
            on_gpu.counted(1), steps.listed(["A"])
        ran.append([counts["run"] for counts in run.step_counts().values()])
    assert ran == [[1, 1], [1, 0], [0, 0]]


def test_two_steps_with_equal_arguments_keep_their_own_results():
    with new_run():
        part = steps.counted(1)
        assert [load(step(part=part))["rows"].item() for step in (steps.scaled, steps.same)] == [2, 1]


def test_parameters_arrive_as_annotated_and_are_part_of_the_key():
    with new_run():
        totals = [steps.total(parts={}, since=since) for since in (date(2020, 1, 1), date(2021, 1, 1), None)]
        assert list(map(load, totals)) == [[0, 2020], [0, 2021], [0, 0]]


def test_a_table_off_its_schema_is_never_committed(store_home):
    with pytest.raises((pandera.errors.SchemaError, pandera.errors.SchemaErrors), match="extra"), new_run():
        steps.widened(steps.counted(1))
    assert not list(store_home.glob("cache/toy.widened/*/manifest.json"))


def test_one_bad_partition_among_many_is_never_committed(store_home):
    with pytest.raises(pandera.errors.SchemaError, match="greater_than_or_equal_to"), new_run():
        _ = [steps.counted(rows) for rows in [*range(99), -1]]
    committed = [next(path.parent.glob("*.parquet")) for path in store_home.glob("cache/toy.counted/*/manifest.json")]
    assert committed
    assert pl.read_parquet(committed)["rows"].min() >= 0


def test_a_unique_column_is_unique_within_each_partition_alone():
    with new_run():
        assert list(map(len, [steps.listed(["A", f"B{n}"]) for n in range(40)])) == [2] * 40
    with pytest.raises(pandera.errors.SchemaError, match="unique"), new_run():
        steps.listed(["A", "A"])


def test_a_file_that_grows_while_it_is_read_is_refused():
    with pytest.raises(InputError, match=r"days\.txt changed while"), new_run() as run:
        steps.split_while_it_grows(run.sources(["days.txt"])[0])


def test_a_workspace_outlives_an_interrupted_step():
    with pytest.raises(KeyboardInterrupt), new_run():
        on_gpu.second_time_lucky(WORKSPACE)
    with new_run():
        assert load(on_gpu.second_time_lucky(WORKSPACE)) == "done"


def test_a_store_may_be_a_url(monkeypatch, tmp_path):
    monkeypatch.setenv("TAPELAB_HOME", f"memory://{tmp_path.name}")
    assert [study(), study()] == [(6, [1, 2, 1]), (6, [0, 0, 0])]


def test_equal_tables_have_equal_digests_however_they_are_chunked():
    store = Store()
    frame = pl.DataFrame({"n": range(300_000)}).with_columns(text=pl.format("a long enough text {}", pl.col("n") % 97))
    pieces = pl.concat([frame[:1000], pl.concat([frame, frame])[1000:300_000]], rechunk=False)
    assert store.put_table("cache/x", frame).digest == store.put_table("cache/x", pieces).digest
