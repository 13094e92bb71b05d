"""What a run is about and what came of it, in the words of its name and its last message."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tapelab.deployments.arrival import DATE
from tapelab.deployments.market_choice import market_to_save_in, market_to_score
from tapelab.deployments.schedules import Timetable, calendar_in, timetable_of
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.markets.names import UNNAMED
from tapelab.report.page import HEADINGS
from tapelab.results import Summary
from tapelab.store.files import Store
from tapelab.store.models import Models

RANDOM_NAME = r"[a-z]+-[a-z]+|[A-Z][a-z]+-[A-Za-z][a-z ]+"  # the server makes the one kind, and the UI the other


class MarketClosed(Exception):
    """A schedule fired on a day with nothing to score."""


@dataclass(frozen=True)
class Trigger:
    name: str  # tells the flow run from all others
    time: datetime  # when it was due
    scheduled: bool  # by a schedule, and not by a person


@dataclass(frozen=True)
class Subject:
    flow: str
    action: str  # such as study, retrain, score or promote
    day: date
    scheduled: bool = False
    study: str | None = None
    market: str = UNNAMED
    store: str | None = None
    calendar: str | None = None

    @property
    def title(self) -> str:
        """A run's name, such as "extrema ES 2027-01-04 score"."""
        return f"{self.study or self.flow}{f' {self.market}' * (self.market != UNNAMED)} {self.day} {self.action}"

    def may_rename(self, name: str) -> bool:
        """Whether a run's name was made by Prefect, or is a title that the run has had before."""
        title = rf"{self.study or self.flow} (.+ )?[\d-]{{10}} {self.action}( \(.*\))?"
        return bool(re.fullmatch(f"{RANDOM_NAME}|{title}", name))

    @property
    def timetable(self) -> Timetable:
        return timetable_of(self.study or self.flow, self.calendar)


@dataclass(frozen=True)
class Outcome:
    message: str
    summary: Summary | None = None  # of a study or a scoring
    out: Path | None = None  # the folder that it left, whose report it has published
    fate: str = ""  # a sentence on what became of the model
    mark: str = ""  # a word or two for the end of the run's name
    market: str | None = None  # where only the run could tell


def subject_of(flow: str, action: str, parameters: dict[str, Any], trigger: Trigger) -> Subject:
    """The parameters have not been validated, since a run that they fail needs a name too."""
    study = next((name for name in STUDIES if name in (flow, parameters.get("study"))), None)
    market, calendar = _market_of(STUDIES[study], action, parameters) if study else (UNNAMED, None)
    day, store = trigger.time.date(), None
    if study and (trigger.scheduled or DATE.search(str(parameters))):
        day = timetable_of(study, calendar).day_of(trigger.time, open_only=action != "score")
    with suppress(ValidationError):
        day = TypeAdapter(date).validate_python(parameters.get("date") or parameters.get("end"))
    with suppress(InputError):  # such as for an address with a password in it, which must not be kept
        store = Store(parameters["store"]).root if parameters.get("store") else None
    return Subject(flow, action, day, trigger.scheduled, study, market, store, calendar)


def outcome_of(summary: Summary, out: Path, scored: bool, fate: str = "", mark: str = "") -> Outcome:
    """The message of a study or a scoring: whether it was simulated, its verdict, and what became of its model."""
    verdict = HEADINGS[summary.verdict]
    said = f"Scored with the model {summary.model}, whose verdict is “{verdict}”." if scored else f"{verdict}."
    sentences = ["Simulated input." * summary.simulated, said, fate, summary.reason * (not scored)]
    marks = ", ".join(
        filter(None, ["simulated" * summary.simulated, summary.verdict.replace("-", " ") * (not scored), mark])
    )
    return Outcome(" ".join(filter(None, sentences)), summary, out, fate, marks, summary.market)


def _market_of(study: Study, action: str, parameters: dict[str, Any]) -> tuple[str, str | None]:
    """The market's name and calendar, as far as the parameters and the saved models tell them."""
    market, calendar = parameters.get("market") or UNNAMED, calendar_in(parameters)
    with suppress(InputError, OSError):  # the run will fail, and say why
        store = Store(parameters.get("store"))
        if action == "score":
            market = market_to_score(store, study, parameters)
        elif action in ("study", "retrain") or (action == "sweep" and not parameters.get("markets")):
            market = market_to_save_in(store, study, parameters)
        if not calendar and action == "score" and (in_use := Models(store, study.name, market).in_use):
            calendar = calendar_in(in_use.summary.provenance.parameters)
    return str(market).strip(), calendar
