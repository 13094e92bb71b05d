import os
from concurrent.futures import ThreadPoolExecutor

import loky
import pytest

from tapelab.extrema.turns import one_to_a_process


@one_to_a_process
def call(work):
    return work()


def test_threads_share_the_further_processes():
    count = loky.cpu_count() + 2

    def on_a_new_thread():
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(call, os.getpid).result()

    assert call(os.getpid) == os.getpid()
    elsewhere = call(lambda: {on_a_new_thread() for _ in range(count)})
    assert os.getpid() not in elsewhere
    assert len(elsewhere) <= loky.cpu_count()


def test_a_killed_process_fails_its_own_call_and_no_later_one():
    with pytest.raises(loky.BrokenProcessPool):
        call(lambda: call(lambda: os._exit(1)))
    assert call(lambda: call(os.getpid)) != os.getpid()
