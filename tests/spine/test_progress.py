from tapelab.progress import Progress


def test_the_time_to_go_follows_the_pace_of_this_runs_work_alone(caplog):
    moments = iter([0, 1, 60, 120, 125])
    progress = Progress("trials", total=304, done=100, clock=lambda: next(moments))
    for steps in (1, 1, 2, 200):
        progress.advance(steps)
    assert caplog.messages == ["trials: 102 of 304, about 1.7 hours to go", "trials: 104 of 304, about 1.7 hours to go"]
