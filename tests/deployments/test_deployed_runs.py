"""What a deployed run settles for itself, with no server."""

import shutil
import time
import uuid
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from tapelab.deployments import arrival, overview
from tapelab.deployments.outcomes import MarketClosed, Trigger, subject_of
from tapelab.deployments.runs import DeployedRun
from tapelab.deployments.schedules import TIMETABLES, timetable_of
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES
from tapelab.notebook import read_record
from tapelab.store.files import Store
from tapelab.store.models import Models


def deployed(study, values, at="2020-12-01T00:30Z", scheduled=True, action="score"):
    trigger = Trigger(f"../{uuid.uuid4()}", datetime.fromisoformat(at), scheduled)
    return DeployedRun(STUDIES[study], action, values, trigger)


@pytest.mark.parametrize(
    ("study", "moment", "day"),
    [
        ("bellwether", "2024-03-12T02:00Z", "2024-03-11"),  # 22:00 in New York
        ("bellwether", "2024-03-12T10:00Z", "2024-03-11"),  # the next morning
        ("extrema", "2024-01-08T22:30Z", "2024-01-08"),
        ("extrema", "2024-01-08T21:30Z", "2024-01-07"),  # before the close
        ("chain", "2024-01-08T00:30Z", "2024-01-07"),
        ("chain", "2024-01-08T23:59Z", "2024-01-07"),
    ],
)
def test_a_run_is_for_the_last_day_that_had_ended(study, moment, day):
    assert str(TIMETABLES[study].day_of(datetime.fromisoformat(moment))) == day


@pytest.mark.parametrize(
    ("study", "action", "parameters", "moment", "title"),
    [
        ("bellwether", "score", {}, "2024-03-12T02:00Z", "bellwether 2024-03-11 score"),
        ("bellwether", "retrain", {}, "2024-09-01T10:00Z", "bellwether us-equities 2024-08-30 retrain"),  # a Sunday
        (
            "bellwether",
            "score",
            {"market": "dax", "calendar": "xetr"},
            "2024-03-11T18:30Z",
            "bellwether dax 2024-03-11 score",
        ),
        ("extrema", "score", {"instrument": "TX"}, "2024-03-11T07:30Z", "extrema TX 2024-03-11 score"),
        (
            "extrema",
            "study",
            {"instrument": "NQ", "date": "2020-02-03"},
            "2024-03-11T07:30Z",
            "extrema NQ 2020-02-03 study",
        ),
        ("chain", "score", {"market": "ETH", "date": "never"}, "2024-03-11T00:30Z", "chain ETH 2024-03-10 score"),
    ],
)
def test_a_scheduled_run_is_named_for_its_market_and_that_markets_day(study, action, parameters, moment, title):
    assert subject_of(study, action, parameters, Trigger("", datetime.fromisoformat(moment), True)).title == title


@pytest.mark.parametrize(
    ("calendar", "cron", "timezone"),
    [
        ("XNYS", "0 22 * * 1-5", "America/New_York"),
        ("XETR", "30 19 * * 1,2,3,4,5", "Europe/Berlin"),  # it closes at 17:30
        ("XTKS", "30 17 * * 1,2,3,4,5", "Asia/Tokyo"),  # at 15:30
        ("24/7", "0 2 * * 0,1,2,3,4,5,6", "UTC"),
    ],
)
def test_a_market_is_scored_after_its_own_close(calendar, cron, timezone):
    timetable = timetable_of("bellwether", calendar)
    assert (timetable.score, timetable.timezone) == (cron, timezone)


def test_the_date_fills_paths_and_nothing_else():
    assert arrival.fill("/a/{date}/{x}_{date:%Y%m%d}.gz", date(2024, 1, 8)) == "/a/2024-01-08/{x}_20240108.gz"


def test_a_holiday_is_skipped():
    with pytest.raises(MarketClosed, match="2024-07-04"):
        deployed("bellwether", {"trades": ["/data/{date}.gz"]}, "2024-07-05T02:00Z").score()


@pytest.mark.parametrize(
    ("given", "says"),
    [({}, "no inputs"), ({"prices": ["prices.csv"]}, "absolute"), ({"prices": ["/p.csv"], "out": "out"}, "absolute")],
)
def test_a_schedule_never_simulates_and_never_writes_to_its_temporary_folder(given, says):
    with pytest.raises(InputError, match=says):
        deployed("chain", given)


def test_waiting_ends_only_when_a_late_file_is_complete(tmp_path, monkeypatch):
    file, lines = tmp_path / "late.csv", ["", "a", "b", "c"]

    def while_asleep(seconds):
        if lines and (line := lines.pop(0)):
            with file.open("a") as growing:
                growing.write(line)

    monkeypatch.setattr(time, "sleep", while_asleep)
    arrival.wait_for([str(file)], minutes=10)
    assert file.read_text() == "abc"
    lines += "de"
    with pytest.raises(InputError, match=r"late\.csv is still being written"):
        arrival.wait_for([str(file)], minutes=0)
    with pytest.raises(InputError, match=r"gave up after 0 minutes: .*never\.csv"):
        arrival.wait_for([str(tmp_path / "never.csv")], minutes=0)


def test_a_scheduled_score_uses_the_model_in_use_and_never_one_that_saw_the_day(tmp_path, monkeypatch):
    monkeypatch.setattr(arrival, "STILL_SECONDS", 0)
    closes = 100 * np.exp(np.random.default_rng(0).normal(0, 0.03, 340).cumsum())
    rows = [
        f"{date(2020, 1, 1) + timedelta(n)},{c:.2f},{c + 1:.2f},{c - 1:.2f},{c:.2f},9" for n, c in enumerate(closes)
    ]
    (tmp_path / "2020-11-30.csv").write_text("\n".join(["date,open,high,low,close,volume", *rows]))
    daily = {"prices": [str(tmp_path / "{date}.csv")]}
    models = Models(Store(), "chain", "unnamed")

    trained = deployed("chain", daily | {"end": date(2020, 10, 1), "promote": True}, action="retrain").run_study()
    assert trained.message.startswith("Too little data to judge. Not promoted. The model ")
    assert "not put into use, since its verdict is too-little-data" in trained.message
    assert trained.mark == "too little data, not promoted"
    trained = trained.summary
    assert (trained.verdict, models.in_use) == ("too-little-data", None)
    with pytest.raises(InputError, match="no chain model is in use"):
        deployed("chain", daily).score()

    models.promote(models.find(trained.model))
    assert deployed("chain", daily).score().summary.model == trained.model
    record = read_record("chain")
    assert record.select("model", "model_verdict", "live").rows() == [(trained.model, "too-little-data", False)]
    assert abs(record["as_of"].item() - datetime(2020, 12, 1, tzinfo=UTC)) < timedelta(minutes=1)
    with monkeypatch.context() as read_only:  # as the overview has the store under Compose
        shutil.rmtree(Path(Store().root, "cache"))
        read_only.setattr(Store, "write", Mock(side_effect=PermissionError))
        page = overview.render(Store())
    assert f"<code>{trained.model}</code>" in page
    assert '<li class="late" data-day="2020-11-30">' in page
    for model in ({}, {"model": trained.model}):
        with pytest.raises(InputError, match="has seen data"):
            deployed("chain", {"prices": [str(tmp_path / "*.csv")], "date": date(2020, 9, 1)} | model).score()


@pytest.mark.parametrize(("path", "bounds"), [("/tx/{date}.csv", ["start", "end"]), ("/tx/all.csv", ["start"])])
def test_a_schedule_calls_a_chain_day_whole_only_if_it_has_its_own_file(path, bounds):
    run = deployed("chain", {"prices": ["/{date}.csv"], "transactions": [path]})
    assert run._span("start", "end") == dict.fromkeys(bounds, date(2020, 11, 30))
