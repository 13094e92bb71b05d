"""The deployments, and the flow behind each. Workers load them from this module by name."""

import os
import time
from contextlib import ExitStack
from functools import partial
from operator import attrgetter
from typing import Any

from pydantic import BaseModel, Field, create_model

from tapelab.deployments import markets
from tapelab.deployments.changes import MarketForm, ModelForm, WithdrawForm, promote, roll_back, withdraw
from tapelab.deployments.deployment import Deployment
from tapelab.deployments.forms import Form, ScoreForm, StudyForm, form_of, form_of_all
from tapelab.deployments.outcomes import Outcome, Trigger
from tapelab.deployments.runs import DeployedRun, require_absolute
from tapelab.deployments.schedules import FETCH_SCHEDULES
from tapelab.deployments.sweeps import sweep_deployment
from tapelab.engine import gpu_pool
from tapelab.engine.children import POLL_SECONDS, Child
from tapelab.fetch.params import EthereumNode, Fetch
from tapelab.fetch.sources import SOURCES, Source
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.params import Folder
from tapelab.store.files import Store


class GpuSteps(Form):
    store: str = Field(description="The store of the study that sent the steps.")
    requests: str = Field(description="The folder in it that holds them.")


def _of_study(study: Study) -> list[Deployment]:
    def work(action: str, form: BaseModel, trigger: Trigger) -> Outcome:
        run = DeployedRun(study, action, form.model_dump(exclude_defaults=True), trigger)
        return run.score() if action == "score" else run.run_study()

    def deployment(action: str, description: str, form: type[BaseModel], **more: Any) -> Deployment:
        return Deployment(study.name, action, description, form, partial(work, action), **more)

    study_form, score_form = form_of(study.params, StudyForm), form_of(study.score_params, ScoreForm)
    retrains = "Run the study on the latest data, and put its model into use if it has earned it."
    scores = "Score a day with the model in use, and add it to the record."
    return [
        deployment("study", study.question, study_form),
        deployment("retrain", retrains, study_form, schedule=attrgetter("retrain"), parameters={"promote": True}),
        deployment("score", scores, score_form, schedule=attrgetter("score")),
    ]


def _of_market(study: Study) -> Deployment:
    about = "Give a market its own deployments to retrain and to score, with their parameters and schedules."
    _, retrain, score = _of_study(study)
    return Deployment(
        study.name, "set-up-market", about, markets.form_for(study), partial(markets.set_up, retrain, score)
    )


def _of_simulator(study: Study) -> Deployment:
    def simulate(form: Any, trigger: Trigger) -> Outcome:
        require_absolute(str(form.out))
        parameters = study.simulate(study.simulation(**form.model_dump(exclude={"out"})), form.out)
        for name in parameters.keys() & study.params.input_names():
            parameters[name] = os.path.commonpath(parameters[name])
        settings = "; ".join(f"{name} = {value}" for name, value in parameters.items())
        return Outcome(f"Wrote simulated input. To study it, set {settings}")

    out = (Folder, Field(description="An absolute folder for the files."))
    form = create_model(f"{study.name}_Simulation", __base__=study.simulation, out=out)
    return Deployment(study.name, "simulate", "Write simulated input, to try a market on.", form, simulate)


def _of_source(source: Source) -> Deployment:
    def fetch(params: Fetch, trigger: Trigger) -> Outcome:
        require_absolute(str(params.out))
        fetched = source.fetch(params)
        pending = f" Not yet complete: {', '.join(map(str, fetched.pending))}." * bool(fetched.pending)
        return Outcome(f"{params.out}: {len(fetched.new)} new files, {len(fetched.present)} already there.{pending}")

    cron = FETCH_SCHEDULES.get(source.name)
    hidden = ("url",) if source.params is EthereumNode else ()  # a node's address often holds a key
    return Deployment("fetch", source.name, source.summary, source.params, fetch, lambda _: cron, hidden=hidden)


def _run_all(form: BaseModel, trigger: Trigger) -> Outcome:
    parameters = form.model_dump(mode="json", exclude_defaults=True)
    with ExitStack() as ending:
        children = {}
        for name in STUDIES:
            children[name] = Child(f"{name}/study", parameters.get(name, {}))
            ending.callback(children[name].cancel)
        waiting = list(children.values())
        while waiting := [child for child in waiting if not child.has_completed()]:
            time.sleep(POLL_SECONDS)
    return Outcome("\n".join(f"{name}: {child.run.state.message}" for name, child in children.items()))


def _serve_gpu_steps(form: GpuSteps, trigger: Trigger) -> Outcome:
    return Outcome(gpu_pool.serve(Store(form.store), form.requests))


# Sorted by when they were created, the UI lists them in this order. To add one, add its entry.
DEPLOYMENTS = [
    *(deployment for study in STUDIES.values() for deployment in _of_study(study)),
    Deployment("all", "study", "All the studies, side by side.", form_of_all(), _run_all),
    *map(sweep_deployment, STUDIES.values()),
    *map(_of_market, STUDIES.values()),
    Deployment("models", "promote", "Put a model into use, whatever its verdict. This ends a pin.", ModelForm, promote),
    Deployment("models", "pin", "Put a model into use and keep it there.", ModelForm, partial(promote, pin=True)),
    Deployment("models", "rollback", "Go back to the model that was in use before.", MarketForm, roll_back),
    Deployment(
        "record", "withdraw", "Take back a day's scoring. Its rows are kept and marked.", WithdrawForm, withdraw
    ),
    *map(_of_simulator, STUDIES.values()),
    *map(_of_source, SOURCES.values()),
    Deployment(
        "gpu-steps",
        "run",
        "Network search, training and influence, sent here by a study. Not for starting by hand.",
        GpuSteps,
        _serve_gpu_steps,
        pool="gpu",
    ),
]
globals().update({deployment.attribute: deployment.flow for deployment in DEPLOYMENTS})
