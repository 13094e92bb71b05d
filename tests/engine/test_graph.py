"""How a flow's calls become nodes, and how their results and failures are handed on."""

import sys
import threading

import pytest
from botocore.exceptions import EndpointConnectionError

from tapelab.engine import batches
from tapelab.engine.arguments import WORKSPACE, load
from tapelab.engine.graph import labelled
from tests.engine.toy import forget_code, method, new_run, on_gpu, steps, study
from tests.operations.processes import until


def test_consecutive_calls_are_one_node_whose_inputs_are_its_datas_makers():
    with new_run() as run:
        method(run, "days.txt")
        with labelled("again"):
            steps.scaled(steps.scaled(steps.counted(1)))
    assert [(node.title, [one.title for one in node.inputs]) for node in run.graph.nodes] == [
        ("Split", []),
        ("Scaled", ["Split"]),
        ("Total", ["Scaled"]),
        ("Counted: again", []),
        ("Scaled: again", ["Counted: again"]),
        ("Scaled: again", ["Scaled: again"]),
    ]


def test_steps_that_do_not_depend_on_each_other_run_at_once(monkeypatch):
    monkeypatch.setattr(batches, "CORES", 2)
    with new_run():
        both = steps.meet_left(), steps.meet_right()
    assert set(map(load, both)) == {0, 1}


def test_a_result_is_handed_on_whole_or_by_its_fields():
    with new_run():
        described = steps.describe(3)
        part, _, spare, late = described
        assert (len(part), load(spare), load(late()), load(described.span.days)) == (1, None, 7, 3)
        assert load(steps.retell(described, described.span.first, spare)) == "3 3 2020 None"


@pytest.mark.parametrize("look", [bool, list, lambda promise: promise == 3])
def test_a_flow_cannot_decide_on_a_value_that_it_has_not_loaded(look):
    with new_run(), pytest.raises(TypeError, match=r"load\(\)"):
        look(steps.describe(3).span)


def test_an_argument_counts_as_it_was_when_the_step_was_called():
    with new_run():
        symbols, listed = [], []
        for symbol in "ABC":
            symbols.append(symbol)
            listed.append(steps.listed(symbols))
        assert list(map(len, listed)) == [1, 2, 3]


def test_a_cached_run_imports_no_steps_module():
    study()
    forget_code()
    assert study() == (6, [0, 0, 0])
    assert "toy.work" not in sys.modules


def test_a_failed_step_gives_the_run_its_error_and_nothing_after_it_runs(store_home):
    with pytest.raises(ValueError, match="no good: 1"), new_run():
        load(steps.scaled(steps.counted(steps.fail(1))))
    assert not list(store_home.glob("cache/toy.counted"))


def test_a_step_outside_a_run_says_where_its_function_is():
    with pytest.raises(RuntimeError, match=r"import it from toy\.work"):
        steps.counted(1)


@pytest.mark.parametrize("workspace", [WORKSPACE, None])
def test_only_a_training_stays_on_the_calling_thread(workspace):
    with new_run():
        places = list(map(load, [on_gpu.thread_of(number, workspace) for number in range(20)]))
    assert [number for number, _ in places] == list(range(20))
    assert {thread == threading.get_ident() for _, thread in places} == {workspace is not None}


def test_a_stopped_batch_starts_no_further_call(store_home):
    stop, code = threading.Event(), batches.keys.code_digest("toy.work", "counted")
    stop.set()
    with pytest.raises(batches.StoppedError):
        batches.Batch(steps.counted, code, str(store_home), {"cache/toy.counted/key": {"rows": 1}}).execute(stop)
    assert not list(store_home.glob("cache/toy.counted/*"))


def test_s3s_connection_errors_and_timeouts_are_retried_and_then_named(monkeypatch):
    monkeypatch.setattr("tapelab.retries.RETRY_SECONDS", [0, 0])
    with new_run():
        assert load(steps.lose_the_connection(2)) == 3
    with pytest.raises(OSError, match="the connection failed 3 times: Read timeout"), new_run():
        steps.lose_the_connection(99)


def test_a_remote_store_retries_a_read_that_the_flow_itself_makes(monkeypatch, tmp_path):
    monkeypatch.setattr("tapelab.retries.RETRY_SECONDS", [0, 0])
    monkeypatch.setenv("TAPELAB_HOME", f"memory://{tmp_path.name}")
    with new_run() as run:
        part = steps.counted(4)
        assert len(part) == 1
        path = type(run.store._root)
        read, faults = path.read_bytes, [EndpointConnectionError(endpoint_url="http://127.0.0.1")]

        def read_at_the_second_try(self):
            if faults:
                raise faults.pop()
            return read(self)

        monkeypatch.setattr(path, "read_bytes", read_at_the_second_try)
        assert (load(part)["rows"].item(), faults) == (4, [])


def test_ctrl_c_does_not_wait_for_a_long_step():
    def interrupt():
        with new_run() as run:
            steps.meet_left()
            run.graph.start_open_node()
            until(lambda: getattr(sys.modules.get("toy.work"), "meeting", None), 60, 0.01)
            until(lambda: sys.modules["toy.work"].meeting.n_waiting, 60, 0.01)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt()
    assert sys.modules["toy.work"].meeting.n_waiting == 1
    sys.modules["toy.work"].meeting.abort()
