"""The overview: where each study and market stands. It reads only the store."""

import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import quote

import polars as pl
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from tapelab.deployments import status
from tapelab.deployments.schedules import calendar_in, timetable_of
from tapelab.deployments.scored_days import DayState, states_of_days
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES
from tapelab.markets.names import UNNAMED, title_of
from tapelab.record.book import Record, markets_with_records
from tapelab.record.judgement import judge
from tapelab.record.section import describe, leads_table, record_chart
from tapelab.report.model import Figure
from tapelab.report.page import HEADINGS
from tapelab.store.files import Store
from tapelab.store.models import Model, Models, markets_with_models
from tapelab.store.past_runs import PastRun, past_runs


@dataclass
class JudgedRecord:
    simulated: bool
    beats_baselines: bool | None
    sentences: list[str]  # the judgement, then each promise that the model in use has broken
    description: str
    leads: list[tuple[str, str]]
    chart: Figure | None
    last_day: date | None
    last_scored: datetime | None


@dataclass
class Market:
    """A section of the page."""

    study: str
    name: str
    store: str | None  # None for the overview's own
    past: list[PastRun] = field(default_factory=list)
    unfinished: list[status.RunStatus] = field(default_factory=list)
    deployments: list[status.DeploymentStatus] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)  # the latest first
    in_use: Model | None = None
    why_in_use: str = ""
    records: list[JudgedRecord] = field(default_factory=list)  # the real one first
    days: dict[date, DayState] = field(default_factory=dict)
    trouble: str = ""  # why its store could not be read

    @property
    def title(self) -> str:
        return title_of(self.study, self.name, simulated=False)

    @property
    def is_kept(self) -> bool:
        """Whether there is more of it than runs that left no model, such as sweeps and those that failed."""
        return bool(self.models or self.records or self.deployments or self.unfinished or self.trouble)

    def next_run(self, action: str, now: datetime) -> status.RunStatus | None:
        return next((run for run in self.unfinished if run.subject.action == action and run.due > now), None)


def render(home: Store, ui: str | None = None) -> str:
    """`ui` is the address of the Prefect UI, whose runs and forms the page links to."""
    now, workers, troubles = datetime.now(UTC), status.read(home), list[str]()
    desk = next((worker for worker in workers if worker.pool == "cpu"), None)
    markets = _gather(home, desk, troubles)
    for market in markets:
        try:
            _read_store(market, Store(market.store) if market.store else home, now)
        except (InputError, OSError) as error:
            market.trouble = str(error)

    templates = Environment(
        loader=ChoiceLoader([PackageLoader("tapelab.deployments", "."), PackageLoader("tapelab.report", ".")]),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.filters["moment"] = lambda moment: f"{moment.astimezone(UTC):%a %Y-%m-%d %H:%M} UTC"
    page = templates.get_template("overview.html").render(
        now=now,
        home=home.root,
        studies=STUDIES,
        headings=HEADINGS,
        markets=markets,
        knows_schedules=desk is not None,
        troubles=troubles + _silent_pools(workers, now),
        notices=[worker.notice for worker in workers if worker.notice and now - worker.seen < status.SILENT_AFTER],
        links=_Links(ui and ui.rstrip("/"), desk.deployments if desk else []),
    )
    return page.replace("−", "−\N{WORD JOINER}")  # or a line could end between a loss's sign and its amount


@dataclass(frozen=True)
class _Links:
    """Addresses in the Prefect UI. Each is None if it is not known."""

    ui: str | None
    deployments: list[status.DeploymentStatus]

    def run(self, flow_run_id: object) -> str | None:
        return self.ui and f"{self.ui}/runs/flow-run/{flow_run_id}"

    def deployment(self, one: status.DeploymentStatus) -> str | None:
        return self.ui and f"{self.ui}/deployments/deployment/{one.id}"

    def form(self, flow: str, action: str, market: Market | None = None, **parameters: Any) -> str | None:
        """A deployment's form, filled in for the market. The market's own deployment comes before the general one."""
        general = [one for one in self.deployments if one.name == action]
        for one in [*(market.deployments if market else []), *general]:
            if self.ui and (one.subject.flow, one.subject.action) == (flow, action):
                if market:
                    parameters |= {"market": market.name} | ({"store": market.store} if market.store else {})
                    parameters |= {} if flow == market.study else {"study": market.study}
                return f"{self.deployment(one)}/run?parameters={quote(json.dumps(one.parameters | parameters))}"
        return None


def _gather(home: Store, desk: status.WorkerStatus | None, troubles: list[str]) -> list[Market]:
    """Every market that has a model, a record, a past run or a deployment, with its runs and deployments."""
    markets: dict[tuple[str, str, str], Market] = {}

    def market(study: str, name: str, store: str | None = None) -> Market:
        store = None if store == home.root else store
        return markets.setdefault((study, name, store or ""), Market(study, name, store))

    for study in STUDIES:
        try:
            for name in [*markets_with_models(home, study), *dict(markets_with_records(home, study))]:
                market(study, name)
        except (InputError, OSError) as error:
            troubles.append(f"The models and records of {study} cannot be listed: {error}")
        try:
            for run in past_runs(home, study):
                market(study, run.market, run.store).past.append(run)
        except (InputError, OSError) as error:
            troubles.append(f"The past runs of {study} cannot be listed: {error}")
    for run_to_come in desk.runs if desk else []:
        if (about := run_to_come.subject).study and about.flow == about.study and about.action != "simulate":
            market(about.study, about.market, about.store).unfinished.append(run_to_come)
    for one in desk.deployments if desk else []:
        about = one.subject
        set_up = about.study and one.parameters.keys() & {"market", *STUDIES[about.study].params.input_names()}
        if about.study and set_up and about.action in ("score", "retrain"):
            market(about.study, about.market, about.store).deployments.append(one)
    return sorted(markets.values(), key=lambda one: (one.name == UNNAMED, one.study, one.name, one.store or ""))


def _read_store(market: Market, store: Store, now: datetime) -> None:
    """Fill in the market's models, its records and the state of its latest days."""
    models = Models(store, market.study, market.name)
    market.models, market.in_use, market.why_in_use = models.all[::-1], models.in_use, models.why_in_use
    kinds = [simulated for name, simulated in markets_with_records(store, market.study) if name == market.name]
    records = [Record(store, market.study, market.name, simulated) for simulated in kinds]
    sums = [record.daily() for record in records]
    market.records = [_judged(record, daily, market.in_use) for record, daily in zip(records, sums, strict=True)]

    calendars = [one.subject.calendar for one in market.deployments]
    calendars += [calendar_in(market.in_use.summary.provenance.parameters)] if market.in_use else []
    upcoming = market.next_run("score", now)
    market.days = states_of_days(
        sums[0] if sums else pl.DataFrame(schema={"day": pl.Date, "predictions": pl.Int64, "live": pl.Int64}),
        timetable_of(market.study, next(filter(None, calendars), None)),
        scheduled=[run.day for run in market.past if run.scheduled and run.action == "score"],
        due=[
            run.subject.day
            for run in market.unfinished
            if run.subject.scheduled and run.subject.action == "score" and run.due <= now
        ],
        upcoming=upcoming.subject.day if upcoming and upcoming.subject.scheduled else None,
    )


def _judged(record: Record, daily: pl.DataFrame, in_use: Model | None) -> JudgedRecord:
    judged = judge(daily, record.history.standards, in_use.name if in_use else None)
    return JudgedRecord(
        simulated=record.simulated,
        beats_baselines=judged.finding.found,
        sentences=judged.sentences(),
        description=describe(judged),
        leads=leads_table(judged).rows(),
        chart=record_chart(judged),
        last_day=max(daily["day"], default=None),
        last_scored=record.history.last_scored,
    )


def _silent_pools(workers: list[status.WorkerStatus], now: datetime) -> list[str]:
    last_seen = {worker.pool: worker.seen for worker in reversed(workers)}
    return [
        f"No {pool} worker has been heard from since {seen:%Y-%m-%d %H:%M} UTC, so its runs may be waiting."
        for pool, seen in last_seen.items()
        if now - seen > status.SILENT_AFTER
    ]
