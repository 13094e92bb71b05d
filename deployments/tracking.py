"""What a flow run tells its users as it starts and ends: its name, its card and its last message."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prefect import get_client, get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.context import get_run_context
from prefect.runtime import flow_run

from tapelab.deployments.outcomes import MarketClosed, Outcome, Subject, Trigger
from tapelab.engine import artifacts

RANDOM_NAME = re.compile(r"[a-z]+\d*-[a-z]+")  # as Prefect's server and UI make them, such as "brave-otter"


def trigger_of(run: FlowRun) -> Trigger:
    due = run.expected_start_time or run.created
    assert due is not None
    return Trigger(run.id.hex[-8:], due, run.auto_scheduled)


@contextmanager
def tracked(subject: Subject, reword: Callable[[str], str] = str) -> Iterator[Callable[[Outcome], Outcome]]:
    """Within a flow run, gives the function to call with its outcome. `reword` is for the text of an error."""
    if RANDOM_NAME.fullmatch(flow_run.name):
        _rename(subject.title)
    artifacts.show_card(f"{subject.flow}-{subject.action}", subject.title)
    if address := os.environ.get("TAPELAB_REPORTS_URL"):
        get_run_logger().info("The overview is at %s", address)

    def finish(outcome: Outcome) -> Outcome:
        get_run_logger().info("%s", outcome.message)
        if line := outcome.fate if outcome.summary else outcome.message:
            artifacts.add_to_card(line)
        return outcome

    try:
        yield finish
    except MarketClosed as closed:
        finish(Outcome(str(closed)))
        raise
    except Exception as error:
        artifacts.add_to_card(f"Failed: {reword(str(error))}")
        raise


def _rename(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.set_flow_run_name(flow_run.id, name)
    get_run_context().flow_run.name = name  # type: ignore[union-attr]
