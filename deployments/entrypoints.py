"""The deployments, and the flow behind each. Workers load them from this module by name."""

import inspect
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from prefect import Flow
from prefect.context import FlowRunContext
from prefect.states import Completed
from pydantic import BaseModel, ValidationError

from tapelab.deployments.forms import ScoreForm, StudyForm, form_of, form_of_all, schema_of
from tapelab.deployments.runs import DeployedRun, MarketClosed, Trigger, require_absolute
from tapelab.deployments.schedules import FETCH_SCHEDULES, timetable_of
from tapelab.engine.children import POLL_SECONDS, Child
from tapelab.errors import InputError, explain
from tapelab.fetch.params import EthereumNode, Fetch
from tapelab.fetch.sources import SOURCES, Source
from tapelab.flows import gpu_steps
from tapelab.flows.catalogue import STUDIES, Study


@dataclass(frozen=True)
class Deployment:
    flow: Flow
    name: str
    description: str
    schema: dict[str, Any]
    pool: str = "cpu"
    cron: str | None = None
    timezone: str = "UTC"
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def attribute(self) -> str:
        return f"{self.flow.name}_{self.name}".replace("-", "_")


def _deployment(
    flow: str, name: str, form: type[BaseModel], work: Callable[[Any], Any], about: str, **more: Any
) -> Deployment:
    """Its flow takes the form's fields one by one, as `prefect deployment run -p NAME=VALUE` gives them."""

    def run(**given: Any) -> Any:
        try:
            values = form(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(explain(error)) from None
        try:
            return work(values)
        except MarketClosed as closed:
            return Completed(name="Skipped", message=str(closed))

    fields = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in form.model_fields]
    run.__signature__ = inspect.Signature(fields)  # type: ignore[attr-defined]
    made: Flow = Flow(run, name=flow, persist_result=False, validate_parameters=False)
    return Deployment(made, name, about, schema_of(form), **more)


def _deployed(study: Study, form: BaseModel) -> DeployedRun:
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    run = context.flow_run
    trigger = Trigger(run.name, run.expected_start_time or context.start_time, run.auto_scheduled)
    return DeployedRun(study, form.model_dump(exclude_defaults=True), trigger)


def _of_study(study: Study) -> list[Deployment]:
    def run_study(form: BaseModel) -> Any:
        return _deployed(study, form).run_study()

    def score(form: BaseModel) -> Any:
        return _deployed(study, form).score()

    times = timetable_of(study.name)
    study_form, score_form = form_of(study.params, StudyForm), form_of(study.score_params, ScoreForm)
    retrain = {"cron": times.retrain, "timezone": times.timezone, "parameters": {"promote": True}}
    return [
        _deployment(study.name, "study", study_form, run_study, study.question),
        _deployment(study.name, "retrain", study_form, run_study, "The study, whose model may go into use.", **retrain),
        _deployment(study.name, "score", score_form, score, "Score a day.", cron=times.score, timezone=times.timezone),
    ]


def _of_source(source: Source) -> Deployment:
    def run(params: Fetch) -> Any:
        require_absolute(str(params.out))
        return source.fetch(params)

    cron = FETCH_SCHEDULES.get(source.name)
    deployment = _deployment("fetch", source.name, source.params, run, source.summary, cron=cron)
    if source.params is EthereumNode:  # a node's address often holds a key, and parameters are on show
        del deployment.schema["properties"]["url"]
    return deployment


def _run_all(form: BaseModel) -> None:
    given = form.model_dump(mode="json", exclude_defaults=True)
    with ExitStack() as ending:
        waiting = []
        for name in STUDIES:
            waiting.append(Child(f"{name}/study", given.get(name, {})))
            ending.callback(waiting[-1].cancel)
        while waiting := [child for child in waiting if not child.has_completed()]:
            time.sleep(POLL_SECONDS)


DEPLOYMENTS = [
    *(deployment for study in STUDIES.values() for deployment in _of_study(study)),
    *map(_of_source, SOURCES.values()),
    _deployment("all", "study", form_of_all(), _run_all, "All the studies, side by side."),
    Deployment(
        gpu_steps.run, "run", gpu_steps.run.description or "", gpu_steps.run.parameters.model_dump_for_openapi(), "gpu"
    ),
]
globals().update({deployment.attribute: deployment.flow for deployment in DEPLOYMENTS})
