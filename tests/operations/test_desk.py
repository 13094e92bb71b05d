"""A desk that is run from the browser: its forms, its schedules, a restart and the overview."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta

import psutil
import pytest

import tapelab
from tapelab.record.book import Record
from tapelab.store.files import Store
from tapelab.store.models import Models
from tests.operations.browser import browsing
from tests.operations.processes import PYTHON, Serve, kill, running, until

pytestmark = pytest.mark.operations

SMALL_MARKET = dict(contracts=1, days=13, ticks_per_day=6000)  # it trades from Tuesday 2 to Thursday 18 January 2024
SMALL_STUDY = dict(rebound_sizes=[5], min_examples=20, placebos=39)
LONG_BELLWETHER = dict(trials=500, families=["flow"], window_sizes=[289])


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    with Serve(tmp_path_factory.mktemp("desk")) as served:
        yield served


@pytest.fixture(scope="module")
def browser(serve):
    with browsing(serve) as opened:
        yield opened


def completed(serve, run):
    state = serve.api.ended(run)
    assert state["type"] == "COMPLETED", state["message"]
    return state["message"]


def runs_of(serve, name):
    query = {"deployments": {"id": {"any_": [serve.api.deployment(name)["id"]]}}, "sort": "EXPECTED_START_TIME_ASC"}
    return serve.api("POST", "/flow_runs/filter", query)


def test_a_schedule_that_was_edited_in_the_browser_uses_its_deployments_parameters(serve, browser, tmp_path):
    ticks = tapelab.simulate("extrema", tmp_path / "in", **SMALL_MARKET)["ticks"]
    typed = dict(ticks=ticks, instrument="ES", timezone="UTC", store=str(tmp_path / "store"), out=str(tmp_path / "out"))
    typed |= SMALL_STUDY | dict(columns={"sequence": "none"})
    browser.open_deployment("extrema/retrain", "/edit")
    browser.fill(**typed)
    browser.save()
    browser.edit_schedule("extrema/retrain", "* * * * *")

    deployment = serve.api.deployment("extrema/retrain")
    assert {name: value for name, value in deployment["parameters"].items() if not isinstance(value, bool)} == typed
    (schedule,) = deployment["schedules"]
    assert (schedule["schedule"]["cron"], schedule["active"], schedule["parameters"]) == ("* * * * *", True, {})
    run = until(lambda: [run for run in runs_of(serve, "extrema/retrain") if run["state_type"] != "SCHEDULED"])[0]
    serve.api("PATCH", f"/deployments/{deployment['id']}/schedules/{schedule['id']}", {"active": False})
    assert "not put into use, since" in completed(serve, run["id"])
    used = json.loads((tmp_path / "out/summary.json").read_text())["provenance"]["parameters"]
    assert {name: used[name] for name in typed} == typed
    assert Models(Store(typed["store"]), "extrema", "ES").all


def test_deploying_drops_the_nulls_that_an_earlier_versions_form_left_and_completes_a_duplicate(serve, browser):
    api, score = serve.api, serve.api.deployment("chain/score")
    api("PATCH", f"/deployments/{score['id']}", {"parameters": {"timezone": "UTC", "out": None}})
    nulls = {"parameters": {"timezone": None, "wait_minutes": 5}}
    api("PATCH", f"/deployments/{score['id']}/schedules/{score['schedules'][0]['id']}", nulls)
    subprocess.run([*PYTHON, "tapelab", "deploy"], env=os.environ | {"PREFECT_API_URL": api.url}, check=True)
    score = api.deployment("chain/score")
    assert (score["parameters"], score["schedules"][0]["parameters"]) == ({"timezone": "UTC"}, {"wait_minutes": 5})

    browser.open_deployment("chain/score", "/duplicate")
    browser.fill(market="copied")
    browser.page.get_by_label("Name", exact=True).fill("copy")
    with browser.page.expect_response("**/api/deployments/"):
        browser.page.get_by_role("button", name="Save").click()
    until(lambda: api.deployment("chain/copy")["entrypoint"] == score["entrypoint"], 120)


def test_200_writes_succeed_beside_a_deployed_run_and_a_command_on_busy_cores(serve, tmp_path):
    api, score = serve.api, serve.api.deployment("bellwether/score")
    schedule = f"/deployments/{score['id']}/schedules/{score['schedules'][0]['id']}"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00:00Z"}}
    writes = [
        lambda number: api("POST", f"/deployments/{score['id']}/create_flow_run", {"state": later}),
        lambda number: api("PATCH", f"/deployments/{score['id']}", {"parameters": {"min_trades": number + 1}}),
        lambda number: api("PATCH", schedule, {"active": True}),
        lambda number: api("PATCH", schedule, {"active": False}),
    ]
    with ExitStack() as stack:
        run = api.start("extrema/study")
        demo = [*PYTHON, "tapelab", "demo", "chain", "--out", str(tmp_path / "demo")]
        command = stack.enter_context(running(demo, tmp_path / "demo.log", serve.env))
        until(lambda: api.tasks(run))
        with ExitStack() as load:
            for _ in range(2):
                load.enter_context(running([sys.executable, "-c", "while True: pass"], tmp_path / "busy.log"))
            for number in range(200):
                writes[number % len(writes)](number)  # `Api` tries each once, and fails on any error
            assert api.state(run)["type"] == "RUNNING"
        completed(serve, run)
        assert command.wait() == 0, (tmp_path / "demo.log").read_text()
    for waiting in runs_of(serve, "bellwether/score"):
        api("DELETE", f"/flow_runs/{waiting['id']}")


def test_after_ctrl_c_and_a_restart_every_run_goes_on_and_none_stays_running(serve, browser, tmp_path):
    api = serve.api
    prices = tapelab.simulate("chain", tmp_path / "in", days=70, transactions_per_day=10)["prices"][0]
    browser.open_deployment("chain/retrain", "/edit")
    browser.fill(prices=[str(tmp_path / "late-{date}.csv")], seeds=1)
    browser.save()
    browser.edit_schedule("chain/retrain", "* * * * *")
    waiting = until(lambda: [run for run in runs_of(serve, "chain/retrain") if run["state_type"] == "RUNNING"])[0]
    retrain = api.deployment("chain/retrain")
    api("PATCH", f"/deployments/{retrain['id']}/schedules/{retrain['schedules'][0]['id']}", {"active": False})

    inputs = tapelab.simulate("bellwether", tmp_path / "tape", symbols=1, days=5, windows=14)
    study = api.start("bellwether/study", inputs | LONG_BELLWETHER)
    first_child = until(lambda: [one for one in api.children(study) if one["state_type"] == "RUNNING"])[0]["id"]
    serve.interrupt()
    serve.start()

    assert api.state(first_child)["type"] == "CANCELLED"
    day = (datetime.fromisoformat(waiting["expected_start_time"]).astimezone(UTC) - timedelta(1)).date()
    shutil.copy(prices, tmp_path / f"late-{day}.csv")
    until(lambda: [one for one in api.children(study) if one["state_type"] == "RUNNING"])
    api("POST", f"/flow_runs/{study}/set_state", {"state": {"type": "CANCELLING"}})
    assert api.ended(study)["type"] == "CANCELLED"
    assert {api.ended(child["id"])["type"] for child in api.children(study)} == {"CANCELLED"}
    completed(serve, waiting["id"])
    browser.open_overview().get_by_role("link", name=f"{day} retrain").first.wait_for()
    assert str(day) in api("GET", f"/flow_runs/{waiting['id']}")["name"]


def test_a_run_goes_on_after_a_power_cut(serve):
    run = serve.api.start("chain/study", {"seeds": 1})
    until(lambda: serve.api.state(run)["type"] == "RUNNING", every=0.1)
    processes = psutil.Process(serve.process.pid).children(recursive=True)
    kill(serve.process)
    for process in processes:
        process.kill()
    psutil.wait_procs(processes, timeout=30)
    serve.start()
    completed(serve, run)


def test_a_week_of_two_markets_from_the_browser_alone(serve, browser, tmp_path):
    page, week = browser.page, [date(2024, 1, day) for day in (12, 15, 16, 17, 18)]

    def run_form(scope, button, **values):
        scope.get_by_role("link", name=re.compile(rf"(^|\s){button}$")).first.click()
        browser.fill(**values)
        return completed(serve, browser.submit())

    def section(market):
        return browser.open_overview(f"extrema, {market}")

    for seed, market in enumerate(["front", "back"]):
        start = browser.open_overview().locator("#start tr", has_text="extrema")
        said = run_form(start, "Simulate input", out=tmp_path / market, seed=seed, **SMALL_MARKET)
        ticks = said.partition("ticks = ")[2].partition(";")[0]
        start = browser.open_overview().locator("#start tr", has_text="extrema")
        run_form(start, "Set up a market", market=market, ticks=[ticks], instrument="ES", **SMALL_STUDY)
        until(lambda: section(market).get_by_role("link", name="Retrain", exact=True).count(), 120, every=3)  # noqa: B023
        said = run_form(section(market), "Retrain", date=week[0] - timedelta(1))
        assert said.startswith("Simulated input.")
        assert "not put into use" in said
        assert "now in use" in run_form(section(market), "Promote")

    for day in week:
        runs = []
        for market in ["front", "back"] if day != week[2] else ["front"]:
            section(market).get_by_role("link", name="Score", exact=True).click()
            browser.fill(date=day)
            runs.append(browser.submit())
        for run in runs:
            completed(serve, run)
    assert serve.api("GET", f"/flow_runs/{runs[1]}")["name"] == "extrema back 2024-01-18 score (simulated)"

    assert "1 missing day" in browser.open_overview().locator("#markets tr", has_text="extrema, back").inner_text()
    assert not section("front").locator(".missing").count()
    run_form(section("back"), "missing")
    assert not section("back").locator(".missing").count()
    store = Store(str(serve.home))
    in_use = {market: Models(store, "extrema", market).in_use.name for market in ("front", "back")}
    assert len(set(in_use.values())) == 2
    for market, model in in_use.items():
        assert Record(store, "extrema", market, simulated=True).days(model) == week
        shown = section(market)
        assert model in shown.locator("dd").first.inner_text()
        assert shown.locator("figure img").count() == 1

    run_form(section("front"), "Withdraw a day", date=week[1])
    assert section("front").locator(".missing").get_attribute("data-day") == str(week[1])
    assert "pinned" in run_form(section("front"), "Pin")
    section("front").get_by_role("link", name="Roll back").click()
    assert "none to go back to" in serve.api.ended(browser.submit())["message"]
    browser.edit_schedule("extrema/back-score", "30 16 1 * *")
    until(lambda: "UTC, for 20" in section("back").locator("dl").inner_text(), 180, every=3)

    section("back").get_by_role("link", name="2024-01-11 retrain").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("heading", name="extrema-study-verdict").click()
    page.get_by_role("link", name="Open the overview").click()
    page.locator("section", has_text="extrema, back").get_by_role("link", name="Report").first.click()
    assert "Simulated input" in page.locator("header").inner_text()
