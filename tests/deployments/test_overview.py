"""The overview and the server that gives it out."""

import threading
import uuid
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

import httpx
import polars as pl
import pytest

from tapelab.deployments import overview, status
from tapelab.deployments.outcomes import Subject
from tapelab.deployments.reports import report_server
from tapelab.deployments.schedules import timetable_of
from tapelab.deployments.scored_days import states_of_days
from tapelab.store.files import Store
from tapelab.store.past_runs import PastRun, add_past_run

NOW = datetime.now(UTC)


@contextmanager
def served(**options):
    with report_server(Store(), "127.0.0.1", 0, **options) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with httpx.Client(base_url=f"http://127.0.0.1:{server.server_port}", trust_env=False) as client:
            yield client
        server.shutdown()


def past_run(**facts):
    usual = dict(id=str(uuid.uuid4()), study="chain", market="ETH", store=None, action="score", day=NOW.date())
    return PastRun(**usual | dict(scheduled=False, ended=NOW, state="failed", message="") | facts)


def test_the_server_gives_out_the_overview_and_reports_and_nothing_else():
    run = "0" * 36
    Store().write(f"reports/{run}/report.html", b"<p>report")
    Store().write("state/secret.html", b"secret")
    with served() as client:
        assert "no model, record or run yet" in client.get("/").text
        assert client.get(f"/{run}/report.html").text == "<p>report"
        for target in (f"/{run}/", f"/{run}/other.html", f"/{run}/../../state/secret.html"):
            assert client.get("/", extensions={"target": target.encode()}).status_code == 404


def test_the_overview_is_behind_the_uis_password_and_without_one_stays_on_this_machine():
    with served(auth_string="tapelab:é1") as client:
        assert [client.get("/", auth=auth).status_code for auth in (None, ("tapelab", "e1"), ("tapelab", "é1"))] == [
            401,
            401,
            200,
        ]
        assert client.get("/health").status_code == 200
    with served() as client:
        assert client.get("/", headers={"Host": "desk.example"}).status_code == 403


def test_a_users_text_stays_text_and_only_a_runs_last_attempt_is_listed():
    first = past_run(market="<b>ETH", message="the first attempt")
    add_past_run(Store(), first)
    add_past_run(Store(), first.model_copy(update={"message": "<script>the second"}))
    page = overview.render(Store())
    assert "chain, &lt;b&gt;ETH" in page
    assert "&lt;script&gt;the second" in page
    assert "the first attempt" not in page


def test_a_damaged_file_is_named_and_the_other_studies_still_show(store_home):
    add_past_run(Store(), past_run())
    add_past_run(Store(), past_run(study="extrema", market="ES"))
    (entry,) = store_home.glob("state/runs/chain/*.entry")
    entry.write_text("{")
    page = overview.render(Store())
    assert entry.name in page
    assert "extrema, ES" in page


def test_the_page_gives_the_next_scoring_and_tells_of_a_silent_worker_and_a_missing_gpu():
    due = datetime(2100, 1, 5, 0, 30, tzinfo=UTC)
    subject = Subject("chain", "score", date(2100, 1, 4), True, "chain", "ETH")
    upcoming = status.RunStatus(id=uuid.uuid4(), subject=subject, due=due, state="Scheduled")
    status.write(Store(), status.WorkerStatus(pool="cpu", seen=NOW - timedelta(hours=1), runs=[upcoming]))
    status.write(Store(), status.WorkerStatus(pool="gpu", seen=datetime.now(UTC), notice="It finds no usable GPU."))
    page = overview.render(Store(), "http://127.0.0.1:4200")
    assert f'flow-run/{upcoming.id}">Tue 2100-01-05 00:30 UTC</a>, for 2100-01-04' in page
    assert "No cpu worker has been heard from" in page
    assert "No gpu worker" not in page
    assert "It finds no usable GPU." in page


@pytest.mark.parametrize(
    ("scheduled", "due", "upcoming", "after_the_record"),
    [
        ([], [], None, {}),
        ([8], [], None, {8: "missing"}),
        ([], [9], 11, {8: "missing", 9: "due", 10: "missing"}),
    ],
)
def test_a_trading_day_is_missing_once_it_should_have_been_scored(scheduled, due, upcoming, after_the_record):
    def july(days):
        return [date(2024, 7, day) for day in days]

    daily = pl.DataFrame({"day": july([1, 3, 5]), "predictions": [9, 9, 0], "live": [9, 0, 0]})
    states = states_of_days(
        daily, timetable_of("bellwether"), july(scheduled), july(due), upcoming and july([upcoming])[0]
    )
    # The 4th is a holiday, and the 6th and 7th a weekend.
    expected = {1: "scored", 2: "missing", 3: "late", 5: "scored"} | after_the_record
    assert {day.day: state for day, state in states.items()} == expected
