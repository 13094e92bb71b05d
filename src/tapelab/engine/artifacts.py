"""What the Prefect UI shows of a run besides its graph. Outside a flow run, nothing here imports Prefect."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tapelab.progress import SECONDS_BETWEEN_LINES, track
from tapelab.report.model import Report
from tapelab.report.page import HEADINGS
from tapelab.results import Summary
from tapelab.store.files import Store

T = TypeVar("T")


def in_flow_run() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and context.FlowRunContext.get() is not None


def with_progress_bar(batches: Sequence[T], label: str) -> Iterator[T]:
    """The bar appears only once the work has lasted a while."""
    started = time.monotonic()
    bar: Any = None
    for done, batch in enumerate(track(batches, f"{label}, batches"), 1):
        yield batch
        if in_flow_run() and (bar or (done < len(batches) and time.monotonic() - started > SECONDS_BETWEEN_LINES)):
            from prefect.artifacts import create_progress_artifact, update_progress_artifact

            if bar:
                update_progress_artifact(bar, 100 * done / len(batches))
            else:
                bar = create_progress_artifact(100 * done / len(batches), description=label)


def publish(summary: Summary, report: Report, out: Path, pages: list[str]) -> None:
    """`pages` are the report and the files beside it that it may link to."""
    from prefect.artifacts import create_link_artifact, create_markdown_artifact, create_table_artifact
    from prefect.runtime import flow_run

    judged = report.verdict is not None
    key = f"{summary.study}-{'study' if judged else 'score'}"
    heading = ("" if judged else "The model's verdict: ") + HEADINGS[summary.verdict]
    lines = [f"# {heading}", *["**Simulated input.**"] * summary.simulated, summary.reason, f"    {out.absolute()}"]
    create_markdown_artifact("\n\n".join(lines), key=f"{key}-verdict", description=heading)
    findings = summary.findings.items() if judged else []
    tables = {
        "headline": [row.model_dump() for row in report.headline],
        "findings": [{"finding": name} | one.model_dump(exclude={"checks", "shortfall"}) for name, one in findings],
        "checks": [{"finding": name} | check.model_dump() for name, one in findings for check in one.checks],
        "counts": [{"count": name, "value": value} for name, value in summary.counts.items()],
    }
    for name, rows in tables.items():
        if rows:
            create_table_artifact(rows, key=f"{key}-{name}", description=name.capitalize())
    if address := os.environ.get("TAPELAB_REPORTS_URL"):
        for page in pages:  # whatever the run's own store, the reports are served from TAPELAB_HOME
            Store().write(f"reports/{flow_run.id}/{page}", (out / page).read_bytes())
        link = f"{address.rstrip('/')}/{flow_run.id}/report.html"
        create_link_artifact(link, link_text="Open the report", key=f"{key}-report", description=f"[Report]({link})")
