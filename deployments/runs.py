"""What a deployed run does around a study's flow: it settles the day, the files, the folder and the model."""

from contextvars import Context
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import ValidationError

from tapelab.deployments import arrival
from tapelab.deployments.forms import DatedForm, ScoreForm, StudyForm
from tapelab.deployments.schedules import timetable_of
from tapelab.errors import InputError, explain
from tapelab.flows.catalogue import Study
from tapelab.markets.names import UNNAMED
from tapelab.params import FlowParams
from tapelab.progress import log
from tapelab.results import Summary
from tapelab.store.files import Store
from tapelab.store.models import Model, Models, market_in_use, market_of_model, models_in_use

P = TypeVar("P", bound=FlowParams)


class MarketClosed(Exception):
    """A schedule fired on a day with nothing to score."""


@dataclass(frozen=True)
class Trigger:
    name: str  # of the flow run
    time: datetime  # when it was due
    scheduled: bool  # by a schedule, and not by a person


class DeployedRun:
    def __init__(self, study: Study, given: dict[str, Any], trigger: Trigger) -> None:
        """`given` holds a form's values."""
        own = {*StudyForm.model_fields, *ScoreForm.model_fields}
        self.study, self.trigger, self.given = study, trigger, given
        self.fields = {name: value for name, value in given.items() if name not in own and value != []}
        self.form = DatedForm(**{name: given[name] for name in DatedForm.model_fields if name in given})
        self.store = Store(self.fields.get("store"))

        inputs = {name: self.fields[name] for name in study.params.input_names() if name in self.fields}
        paths = [path for some in inputs.values() for path in some]
        self.simulated = not inputs
        if self.simulated and trigger.scheduled:
            raise InputError("this schedule has no inputs; set them in the deployment's parameters")
        for path in filter(None, [*paths, self.form.out, self.fields.get("store")]):
            require_absolute(path)

        due = timetable_of(study.name).day_of(trigger.time)
        dated = trigger.scheduled or any(map(arrival.DATE.search, paths))
        self.day: date | None = self.form.date or (due if dated else None)
        self.fields |= {name: [arrival.fill(path, self.day or due) for path in some] for name, some in inputs.items()}
        new_folder = self.store.runs_folder / study.name / f"{trigger.time:%Y%m%d-%H%M%S}-{_plain(trigger.name)}"
        self.out = Path(arrival.fill(self.form.out, self.day or due)).expanduser() if self.form.out else new_folder
        self._simulation = new_folder.with_name(f"{new_folder.name}-input")

    def run_study(self) -> Summary:
        fields = self._simulate() | self.fields if self.simulated else self.fields
        summary = self.study.flow("study").fn(self._ready(self.study.params, fields | self._span("end")))
        if summary.model is not None:
            models = self._models_for(summary)
            model = models.add(self.out)
            held_back = models.offer(model) if self.given.get("promote") else "`promote` is off"
            log.info("saved the model %s; %s", model.name, f"not put into use: {held_back}" if held_back else "in use")
        return summary

    def score(self) -> Summary:
        if self.day and self.trigger.scheduled and not timetable_of(self.study.name).is_open(self.day):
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
            return self.study.flow("score").fn(self._ready(self.study.score_params, fields))

    def _models_for(self, trained: Summary) -> Models:
        """Where no parameter names the market, a store that has only the unnamed one goes on with it."""
        named = self.fields.get("market") or self._product(self.fields)
        stays = not named and list(models_in_use(self.store, self.study.name)) == [UNNAMED]
        return Models(self.store, self.study.name, UNNAMED if stays else trained.market)

    def _models_to_score_with(self) -> Models:
        """With no `market`, those of the named model, or of the only market whose model in use fits the parameters."""
        market, study = self.fields.get("market"), self.study.name
        if not market and self.given.get("model"):
            market = market_of_model(self.store, study, self.given["model"])
        if not market and (product := self._product(self.fields)):
            in_use = models_in_use(self.store, study).items()
            fitting = [name for name, model in in_use if self._product(model.summary.provenance.parameters) == product]
            market = fitting[0] if len(fitting) == 1 else product
        return Models(self.store, study, market or market_in_use(self.store, study))

    def _product(self, fields: dict[str, Any]) -> str | None:
        """The market that parameters such as the instrument name, if it is not the one that none would."""
        named, usual = (self.study.params.model_construct(**some).default_market() for some in (fields, {}))
        return None if named == usual else named

    def _model(self, first_day: date | None) -> Model:
        models = self._models_to_score_with()
        if not self.given.get("model"):
            return models.for_day(first_day or date.max)
        model = models.find(self.given["model"])
        if first_day and not model.ends_before(first_day):
            raise InputError(f"the model {model.name} has seen data to {model.summary.data_end}, so not {first_day}")
        return model

    def _simulated_model(self, inputs: dict[str, Any], folder: Path) -> Model:
        if self.given.get("model"):
            return self._models_to_score_with().find(self.given["model"])
        params = self.study.params(**inputs, out=folder, store=self.store.root)
        trained = Context().run(self.study.flow("study").fn, params)  # outside this run, whose graph is the scoring's
        return Models(self.store, self.study.name, trained.market).add(folder)

    def _simulate(self) -> dict[str, Any]:
        return self.study.simulate(self.study.simulation(), self._simulation)

    def _span(self, *bounds: str) -> dict[str, date]:
        """A schedule vouches for the day's end only if the day has a file of its own; else the data must show it."""
        stream = self.given.get(timetable_of(self.study.name).open_ended, [])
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
