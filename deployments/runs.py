"""What a deployed run does around a study's flow: it settles the day, the files, the folder and the model."""

from contextvars import Context
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import ValidationError

from tapelab.deployments import arrival
from tapelab.deployments.forms import DatedForm, ScoreForm, StudyForm
from tapelab.deployments.market_choice import market_to_save_in, market_to_score
from tapelab.deployments.outcomes import MarketClosed, Outcome, Trigger, outcome_of, subject_of
from tapelab.errors import InputError, explain
from tapelab.flows.catalogue import Study
from tapelab.markets.names import UNNAMED
from tapelab.params import FlowParams
from tapelab.progress import log
from tapelab.store.files import Store
from tapelab.store.models import Model, Models

P = TypeVar("P", bound=FlowParams)


class DeployedRun:
    def __init__(self, study: Study, action: str, values: dict[str, Any], trigger: Trigger) -> None:
        """`values` are those of the form of the deployment `action`, such as study or score."""
        own = {*StudyForm.model_fields, *ScoreForm.model_fields}
        self.study, self.trigger, self.values = study, trigger, values
        self.fields = {name: value for name, value in values.items() if name not in own and value != []}
        self.form = DatedForm(**{name: values[name] for name in DatedForm.model_fields if name in values})
        self.store = Store(self.fields.get("store"))

        inputs = {name: self.fields[name] for name in study.params.input_names() if name in self.fields}
        paths = [path for some in inputs.values() for path in some]
        self.simulated = not inputs
        if self.simulated and trigger.scheduled:
            raise InputError("this schedule has no inputs; set them in the deployment's parameters")
        for path in filter(None, [*paths, self.form.out, self.fields.get("store")]):
            require_absolute(path)

        subject = subject_of(study.name, action, values, trigger)
        self.timetable = subject.timetable
        due = self.timetable.day_of(trigger.time, open_only=action != "score")
        dated = trigger.scheduled or any(map(arrival.DATE.search, paths))
        self.day: date | None = self.form.date or (due if dated else None)
        self.fields |= {name: [arrival.fill(path, self.day or due) for path in some] for name, some in inputs.items()}
        folder = self.store.runs_folder / study.name / (_plain(subject.market) if subject.market != UNNAMED else "")
        new_folder = folder / f"{trigger.time:%Y%m%d-%H%M%S}-{action}-{_plain(trigger.name)}"
        self.out = Path(arrival.fill(self.form.out, self.day or due)).expanduser() if self.form.out else new_folder
        self._simulation = new_folder.with_name(f"{new_folder.name}-input")

    def run_study(self) -> Outcome:
        fields = self._simulate() | self.fields if self.simulated else self.fields
        summary = self.study.flow("study").fn(self._ready(self.study.params, fields | self._span("end")))
        if summary.model is None:
            return outcome_of(summary, self.out, scored=False, fate="It made no model.")
        market = market_to_save_in(self.store, self.study, self.fields, summary)
        models = Models(self.store, self.study.name, market)
        model = models.add(self.out)
        if not self.values.get("promote"):
            fate, mark = f"The model {model.name} was saved.", ""
        elif held_back := models.offer(model):
            fate, mark = f"The model {model.name} was saved but not put into use, since {held_back}.", "not promoted"
        else:
            fate, mark = f"The model {model.name} is now in use.", "promoted"
        fate = f"{mark.capitalize()}. {fate}" if mark else fate  # a run's card shows only the start of a line
        return replace(outcome_of(summary, self.out, scored=False, fate=fate, mark=mark), market=market)

    def score(self) -> Outcome:
        if self.day and self.trigger.scheduled and not self.timetable.is_open(self.day):
            raise MarketClosed(f"{self.day} was not a trading day.")
        fields = self.fields | self._span("start", "end")
        with TemporaryDirectory(prefix="tapelab-") as scratch:
            if self.simulated:
                inputs = self._simulate()
                model = self._simulated_model(inputs, Path(scratch, "study"))
                inputs = {name: value for name, value in inputs.items() if name in self.study.score_params.model_fields}
                fields = {"start": model.day_after(-7)} | inputs | fields
            else:
                model = self._model(fields.get("start"))
                fields = {"start": model.day_after(1)} | fields
            log.info("scoring with the model %s", model.name)
            fields["model"] = model.check_out(self.store, Path(scratch, model.name))
            summary = self.study.flow("score").fn(self._ready(self.study.score_params, fields))
        return outcome_of(summary, self.out, scored=True)

    def _models_to_score_with(self) -> Models:
        return Models(self.store, self.study.name, market_to_score(self.store, self.study, self.values))

    def _model(self, first_day: date | None) -> Model:
        models = self._models_to_score_with()
        if not self.values.get("model"):
            return models.for_day(first_day or date.max)
        model = models.find(self.values["model"])
        if first_day and not model.ends_before(first_day):
            raise InputError(f"the model {model.name} has seen data to {model.summary.data_end}, so not {first_day}")
        return model

    def _simulated_model(self, inputs: dict[str, Any], folder: Path) -> Model:
        if self.values.get("model"):
            return self._models_to_score_with().find(self.values["model"])
        params = self.study.params(**inputs, out=folder, store=self.store.root)
        trained = Context().run(self.study.flow("study").fn, params)  # outside this run, whose graph is the scoring's
        return Models(self.store, self.study.name, trained.market).add(folder)

    def _simulate(self) -> dict[str, Any]:
        return self.study.simulate(self.study.simulation(), self._simulation)

    def _span(self, *bounds: str) -> dict[str, date]:
        """A schedule vouches for the day's end only if the day has a file of its own; else the data must show it."""
        stream = self.values.get(self.timetable.open_ended, [])
        vouched = not (self.trigger.scheduled and stream) or any(map(arrival.DATE.search, stream))
        return {
            bound: self.day for bound in bounds if self.day and bound not in self.fields and (vouched or bound != "end")
        }

    def _ready(self, kind: type[P], fields: dict[str, Any]) -> P:
        try:
            params = kind(**fields, out=self.out)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        if self.trigger.scheduled:
            arrival.wait_for(params.input_paths(), self.form.wait_minutes)
        return params


def require_absolute(path: str) -> None:
    if "://" not in path and not Path(path).expanduser().is_absolute():
        raise InputError(f"{path}: give an absolute path, since a deployed run starts in a temporary folder")


def _plain(name: str) -> str:
    return "".join(letter if letter.isalnum() else "-" for letter in name)[:60]
