"""What the Prefect UI shows of a run."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run

from tapelab.progress import SECONDS_BETWEEN_LINES
from tapelab.report.page import HEADINGS
from tapelab.results import Summary
from tapelab.store.files import Store

if TYPE_CHECKING:
    from tapelab.tasks.run import Run

T = TypeVar("T")


def with_progress_bar(items: Sequence[T], label: str) -> Iterator[T]:
    """The bar appears only once the work has lasted a while."""
    started = time.monotonic()
    bar: Any = None
    for done, item in enumerate(items, 1):
        yield item
        if bar:
            update_progress_artifact(bar, 100 * done / len(items))
        elif time.monotonic() - started > SECONDS_BETWEEN_LINES:
            bar = create_progress_artifact(100 * done / len(items), description=label)


def publish(run: "Run", summary: Summary) -> None:
    assert run.report is not None, "publish() follows finish()"
    judged = run.report.verdict is not None
    key = f"{run.study}-{'study' if judged else 'score'}"
    heading = ("" if judged else "The model's verdict: ") + HEADINGS[summary.verdict]
    lines = [f"# {heading}", *["**Simulated input.**"] * summary.simulated, summary.reason, f"    {run.params.out}"]
    create_markdown_artifact("\n\n".join(lines), key=f"{key}-verdict", description=heading)
    findings = summary.findings if judged else {}
    tables = {
        "headline": [row.model_dump() for row in run.report.headline],
        "findings": [
            {"finding": name} | finding.model_dump(exclude={"checks", "shortfall"})
            for name, finding in findings.items()
        ],
        "checks": [{"finding": name} | check.model_dump() for name in findings for check in findings[name].checks],
        "counts": [{"count": name, "value": value} for name, value in summary.counts.items()],
    }
    for name, rows in tables.items():
        if rows:
            create_table_artifact(rows, key=f"{key}-{name}", description=name.capitalize())
    if address := os.environ.get("TAPELAB_REPORTS_URL"):
        for page in run.pages:
            # Whatever the run's own store, the reports are served from TAPELAB_HOME.
            Store().write(f"reports/{flow_run.id}/{page}", (run.params.out / page).read_bytes())
        link = f"{address.rstrip('/')}/{flow_run.id}/report.html"
        create_link_artifact(link, link_text="Open the report", key=f"{key}-report", description=f"[Report]({link})")
