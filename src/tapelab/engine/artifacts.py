"""What the Prefect UI shows of a run besides its graph. Outside a flow run, nothing here imports Prefect.

The UI puts a run's artifacts in no fixed order and cuts off a table's cells. So a run has one card, in Markdown, and a
step's progress bar lasts only as long as the step.
"""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tapelab.progress import SECONDS_BETWEEN_LINES, log
from tapelab.report.model import Report, cell
from tapelab.report.page import HEADINGS, evidence
from tapelab.results import Summary
from tapelab.statistics.findings import Finding
from tapelab.store.files import Store

T = TypeVar("T")
FOUND = {True: "found", False: "not found", None: "not tested"}
SHOWN = {True: "✓ **Shown** that", False: "✗ **Not shown** that", None: "? **Not tested** whether"}


def in_flow_run() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and context.FlowRunContext.get() is not None


def with_progress_bar(batches: Sequence[T], label: str) -> Iterator[T]:
    """The bar appears only once the work has lasted a while."""
    started = time.monotonic()
    bar: Any = None
    try:
        for done, batch in enumerate(batches, 1):
            yield batch
            if in_flow_run() and done < len(batches) and time.monotonic() - started > SECONDS_BETWEEN_LINES:
                from prefect.artifacts import create_progress_artifact, update_progress_artifact

                share, about = round(100 * done / len(batches)), f"{done:,} of {len(batches):,} batches are done."
                if bar:
                    update_progress_artifact(bar, share, description=about)
                else:
                    bar = create_progress_artifact(share, key=_key(label), description=about)
    finally:
        if bar:
            with _client() as client:
                client.delete_artifact(bar)


def publish(summary: Summary, report: Report, out: Path, pages: list[str]) -> None:
    """Show a finished run's card, and copy `pages`, which are its report and the files that it links to."""
    link = copy_pages(out, pages)
    judged = report.verdict is not None
    heading = [
        *["Simulated input"] * summary.simulated,
        "Its model’s verdict: " * (not judged) + HEADINGS[summary.verdict],
    ]
    measures = ["Measure", *["The paper"] * judged, "This run"]
    body = [
        *(map(_finding, summary.findings, summary.findings.values()) if judged else [as_text(summary.reason)]),
        *([as_text(summary.variants.sentence(summary.findings))] if judged and summary.variants else []),
        _table(measures, ([row.measure, *[row.paper] * judged, row.here] for row in report.headline)),
        _table(["Count", "Value"], ([name.replace("_", " "), cell(count)] for name, count in summary.counts.items())),
        f"The run’s folder is {as_text(str(out.absolute()))}.",
    ]
    key = f"{summary.study}-{'study' if judged else 'score'}-verdict"
    show_card(key, heading, "\n\n".join(body), {"Open the report": link})


def copy_pages(out: Path, pages: list[str]) -> str:
    """Give the reports' server these files of a folder. Returns the path of the first on it."""
    from prefect.runtime import flow_run

    try:
        for page in pages:  # whatever the run's own store, the reports are served from TAPELAB_HOME
            Store().write(f"reports/{flow_run.id}/{page}", (out / page).read_bytes())
    except OSError as error:
        log.warning("the report is only in %s, since it could not be copied to TAPELAB_HOME: %s", out, error)
    return f"{flow_run.id}/{pages[0]}"


def show_card(key: str, heading: list[str], body: str = "", pages: dict[str, str] | None = None) -> None:
    """Give this run a card, in place of any that it has. `pages` are paths on the reports' server, by their titles."""
    from prefect.artifacts import create_markdown_artifact

    address, pages = os.environ.get("TAPELAB_REPORTS_URL", "").rstrip("/"), (pages or {}) | {"Open the overview": ""}
    links = " · ".join(f"[{title}]({address}/{path})" for title, path in pages.items() if address)
    with _client() as client:
        for card in _cards(client):
            client.delete_artifact(card.id)
    description = "\n\n".join(f"**{as_text(line)}**" for line in heading)
    create_markdown_artifact(f"{links}\n\n{body}", key=_key(key), description=description)


def add_to_card(sentence: str) -> None:
    """Add a line to the part of this run's card that shows without opening it."""
    from prefect.client.schemas.actions import ArtifactUpdate

    with _client() as client:
        for card in _cards(client):
            description = f"{card.description}\n\n{as_text(sentence)}"
            client.update_artifact(card.id, ArtifactUpdate(description=description))


def as_text(text: str) -> str:
    """Markdown that shows the text as it is, on one line."""
    return re.sub(r"([\\`*_\[\]<>|#~&!])", r"\\\1", " ".join(text.split()))


def _finding(name: str, finding: Finding) -> str:
    lines = [
        f"### {as_text(name.replace('_', ' ').capitalize())}: {FOUND[finding.found]}",
        "",
        as_text(finding.sentence()),
    ]
    if finding.found is not None:
        lines += [as_text(evidence(finding)), ""]
        for check in finding.checks:
            figures = "; ".join(filter(None, [check.evidence, None if check.p is None else f"p = {check.p:.2g}"]))
            lines.append(f"- {SHOWN[check.passed]} {as_text(check.claim)}{f': {as_text(figures)}' * bool(figures)}")
    return "\n".join(lines)


def _table(columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(map(as_text, row))} |" for row in rows]
    return "\n".join([f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *lines]) if lines else ""


def _key(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower())


def _cards(client: Any) -> list[Any]:
    from prefect.client.schemas.filters import ArtifactFilter
    from prefect.runtime import flow_run

    own = {"flow_run_id": {"any_": [flow_run.id]}, "type": {"any_": ["markdown"]}}
    return client.read_artifacts(artifact_filter=ArtifactFilter.model_validate(own))


def _client() -> Any:
    from prefect import get_client

    return get_client(sync_client=True)
