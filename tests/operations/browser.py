"""The Prefect UI and the overview in Chromium, driven as a person drives them."""

import json
import re
import shutil
from contextlib import contextmanager
from datetime import date

import pytest

OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def browsing(serve):
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[OFFLINE]).new_page()
        page.set_default_timeout(120_000)
        yield Browser(page, serve)


class Browser:
    def __init__(self, page, serve):
        self.page, self.serve = page, serve

    def open_deployment(self, name, then=""):
        self.page.goto(f"{self.serve.ui}/deployments/deployment/{self.serve.api.deployment(name)['id']}{then}")

    def open_overview(self, market=None):
        """The page, or one market's section of it."""
        self.page.goto(self.serve.overview)
        return (
            self.page.locator("section", has=self.page.get_by_role("heading", name=market, exact=True))
            if market
            else self.page
        )

    def fill(self, **values):
        """Type into the form's fields, by their parameters' names."""
        for name, value in values.items():
            label = self.page.locator("label").filter(has_text=re.compile(rf"^(.* · )?{name}( \(Optional\))?$"))
            field = label.locator("xpath=ancestor::div[contains(@class, 'group')][1]")
            if isinstance(value, bool):
                field.get_by_role("switch").set_checked(value)
            elif isinstance(value, list):
                for item in value:
                    field.get_by_role("button", name="Add item").click()
                    field.locator("textarea, input").last.fill(str(item))
            elif isinstance(value, dict):
                field.locator(".cm-content").fill(json.dumps(value))
            elif isinstance(value, date):
                field.locator("fieldset button").click()
                self.page.get_by_label("Date (yyyy-MM-dd)").fill(str(value))
                self.page.keyboard.press("Escape")
            else:
                field.locator("textarea, input").fill(str(value))

    def submit(self):
        """Start the form's run, and give its id."""
        with self.page.expect_response("**/create_flow_run") as created:
            self.page.get_by_role("button", name="Submit").click()
        assert created.value.ok, created.value.text()
        return created.value.json()["id"]

    def save(self):
        with self.page.expect_response(lambda reply: reply.request.method == "PATCH") as saved:
            self.page.get_by_role("button", name="Save").click()
        assert saved.value.ok, saved.value.text()

    def edit_schedule(self, name, cron):
        """Change only the time of the deployment's schedule, and turn it on."""
        self.open_deployment(name)
        switch = self.page.get_by_role("switch", name=re.compile("^toggle (At|Every)"))
        switch.locator("xpath=../..").get_by_role("button", name="Open menu").click()
        self.page.get_by_role("menuitem", name="Edit").click()
        dialog = self.page.get_by_role("dialog")
        dialog.get_by_text("Parameter Overrides").wait_for()
        dialog.get_by_label("Value").first.fill(cron)
        dialog.get_by_role("switch", name="Active").set_checked(True)
        self.save()
