"""What a run is about and what came of it, in the words of its name and its last message."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tapelab.deployments.runs import MarketClosed as MarketClosed
from tapelab.deployments.runs import Trigger as Trigger
from tapelab.deployments.schedules import timetable_of
from tapelab.flows.catalogue import STUDIES
from tapelab.report.page import HEADINGS
from tapelab.results import Summary


@dataclass(frozen=True)
class Subject:
    flow: str
    action: str  # such as study, retrain, score or promote
    day: date
    study: str | None = None
    market: str | None = None
    store: str | None = None

    @property
    def title(self) -> str:
        """A run's name, such as "extrema ES 2027-01-04 score"."""
        return " ".join(filter(None, [self.study or self.flow, self.market, str(self.day), self.action]))


@dataclass(frozen=True)
class Outcome:
    message: str
    summary: Summary | None = None  # with `out`, of the run folder that it left
    out: Path | None = None
    fate: str = ""  # a sentence on what became of the model


def subject_of(flow: str, action: str, parameters: dict[str, Any], trigger: Trigger) -> Subject:
    """The parameters have not been validated, since a run that they fail needs a name too."""
    study = flow if flow in STUDIES else parameters.get("study")
    due = timetable_of(flow).day_of(trigger.time) if trigger.scheduled else trigger.time.date()
    try:
        day = TypeAdapter(date).validate_python(parameters.get("date") or parameters.get("end") or due)
    except ValidationError:
        day = due
    return Subject(flow, action, day, study, parameters.get("market"), parameters.get("store"))


def outcome_of(summary: Summary, out: Path, scored: bool, fate: str = "") -> Outcome:
    """The message of a study or a scoring: whether it was simulated, its verdict, and what became of its model."""
    verdict = HEADINGS[summary.verdict]
    said = f"Scored with the model {summary.model}, whose verdict is “{verdict}”." if scored else f"{verdict}."
    sentences = ["Simulated input." * summary.simulated, said, fate, summary.reason * (not scored)]
    return Outcome(" ".join(filter(None, sentences)), summary, out, fate)
