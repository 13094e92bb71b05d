"""The runs of each study that Prefect has tracked, for the overview. The journal holds no data of theirs."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel

from tapelab.formats import require_known_format
from tapelab.statistics.findings import Result
from tapelab.store.files import Store
from tapelab.store.state import Journal

FORMAT = 1


class PastRun(BaseModel):
    format: int = FORMAT
    id: str  # of the flow run, under which its report is published
    study: str
    market: str
    store: str | None  # the run's own, if it named one
    action: str  # such as study, retrain, score or promote
    day: date
    scheduled: bool
    ended: datetime
    state: Literal["completed", "skipped", "failed"]
    message: str
    out: str | None = None  # with the rest, only if it left a run folder
    simulated: bool = False
    verdict: Result | None = None
    findings: dict[str, bool | None] = {}  # whether each was found
    model: str | None = None
    fate: str = ""  # a sentence on what became of the model


def add_past_run(store: Store, run: PastRun) -> None:
    Journal(store, f"runs/{run.study}").add(run.model_dump(mode="json"))


def past_runs(store: Store, study: str) -> list[PastRun]:
    """The latest first. Of a run that was tried again, only its last attempt."""
    journal, attempts = Journal(store, f"runs/{study}"), {}
    for entry in journal:
        require_known_format(entry.facts.get("format"), FORMAT, f"{store.root}/{journal.folder}")
        attempts[entry.facts["id"]] = PastRun.model_validate(entry.facts)
    return sorted(attempts.values(), key=lambda run: run.ended, reverse=True)
