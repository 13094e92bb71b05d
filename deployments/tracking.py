"""What a flow run tells its users as it starts and ends: its name, its card and its entry in the overview."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from prefect import get_client, get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.context import get_run_context
from prefect.runtime import flow_run

from tapelab.deployments.outcomes import MarketClosed, Outcome, Subject, Trigger
from tapelab.engine import artifacts
from tapelab.progress import log
from tapelab.store.files import Store
from tapelab.store.past_runs import PastRun, add_past_run


def trigger_of(run: FlowRun) -> Trigger:
    due = run.expected_start_time or run.created
    assert due is not None
    return Trigger(run.id.hex[-8:], due, run.auto_scheduled)


@contextmanager
def tracked(subject: Subject, reword: Callable[[str], str] = str) -> Iterator[Callable[[Outcome], Outcome]]:
    """Within a flow run, gives the function to call with its outcome. `reword` is for the text of an error."""
    unnamed = subject.may_rename(flow_run.name)
    if unnamed:
        _rename(subject.title)
    artifacts.show_card(f"{subject.flow}-{subject.action}", [subject.title])
    if address := os.environ.get("TAPELAB_REPORTS_URL", "").rstrip("/"):
        get_run_logger().info("The overview is at %s/", address)

    def finish(outcome: Outcome, state: str = "completed") -> Outcome:
        settled = replace(subject, market=outcome.market or subject.market)
        if unnamed:
            _rename(settled.title + f" ({outcome.mark})" * bool(outcome.mark))
        if line := outcome.fate if outcome.out else outcome.message:
            artifacts.add_to_card(line)
        if address and outcome.out:
            get_run_logger().info("The report is at %s/%s/report.html", address, flow_run.id)
        _remember(settled, outcome, state)
        return outcome

    try:
        yield finish
    except MarketClosed as closed:
        finish(Outcome(str(closed)), "skipped")
        raise
    except Exception as error:
        finish(Outcome(f"Failed: {reword(str(error)) or type(error).__name__}"), "failed")
        raise


def _rename(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, name)
    get_run_context().flow_run.name = name  # type: ignore[union-attr]


def _remember(subject: Subject, outcome: Outcome, state: str) -> None:
    """Whatever the run's own store, the overview is served from TAPELAB_HOME."""
    if subject.study is None or subject.action == "simulate":
        return
    facts: dict[str, Any] = {name: getattr(subject, name) for name in ("study", "market", "action", "day", "scheduled")}
    facts |= {"id": flow_run.id, "ended": datetime.now(UTC), "state": state, "message": outcome.message}
    if summary := outcome.summary:
        facts |= summary.model_dump(include={"simulated", "verdict", "model"})
        facts |= {"findings": {name: finding.found for name, finding in summary.findings.items()}}
    facts |= {"out": outcome.out and str(outcome.out.absolute()), "fate": outcome.fate}
    try:
        add_past_run(Store(), PastRun(**facts, store=subject.store))
    except OSError as error:
        log.warning("the overview will lack this run, since TAPELAB_HOME cannot be written: %s", error)
