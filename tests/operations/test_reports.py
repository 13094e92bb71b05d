"""Every kind of report in Chromium: on a phone, on a wide screen, and on paper."""

import shutil
from datetime import timedelta

import pytest

import tapelab
from tests.operations.browser import OFFLINE

pytestmark = pytest.mark.operations
SIMULATIONS = {
    "bellwether": {"symbols": 3, "years": 3, "days": 2, "windows": 15},
    "extrema": {"contracts": 2, "days": 5, "ticks_per_day": 6000},
    "chain": {"days": 200, "transactions_per_day": 60},
}
VIEWS = {"phone": (390, "screen"), "wide": (1440, "screen"), "A4": (718, "print")}
# Whatever reaches past the page's edge, or past that of a box which hides the rest. A long table may scroll down.
CUT_OFF = """(printed) => {
    const hidden = one => one.scrollWidth > one.clientWidth + 1 || (printed && one.scrollHeight > one.clientHeight + 1);
    const outside = one => {
        const box = one.getBoundingClientRect();
        return box.width > 0 && (box.left < -1 || box.right > document.documentElement.clientWidth + 1);
    };
    const cut = [...document.querySelectorAll(".scroll")].filter(hidden);
    cut.push(...[...document.querySelectorAll("img, table, p, h1, h2, figcaption, li")].filter(outside));
    return cut.map(one => (one.closest("figure") || one).innerText.slice(0, 70));
}"""


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("reports"), {}
    for study, sizes in SIMULATIONS.items():
        inputs = tapelab.simulate(study, folder / f"{study}-input", **sizes)
        runs[study] = trained = tapelab.run(study, **inputs, out=folder / study)
        start = trained.summary.data_end - timedelta(20)
        runs[f"{study} scores"] = tapelab.score(
            study, **inputs, model=trained.folder, start=start, out=folder / f"{study}-scores"
        )
    runs["sweep"] = tapelab.sweep("chain", vary=["seeds=1,2"], **inputs, out=folder / "sweep")
    return {name: run.report for name, run in runs.items()}


@pytest.mark.parametrize(("width", "media"), VIEWS.values(), ids=VIEWS)
def test_nothing_is_cut_off(reports, width, media):
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    cut = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[OFFLINE])
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.emulate_media(media=media)
        for name, report in reports.items():
            page.goto(report.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
            cut[name] = page.evaluate(CUT_OFF, media == "print")
    assert cut == {name: [] for name in reports}
