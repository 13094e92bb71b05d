"""The deployments' parameters: each study's own, with a default for every one, so that a form may be left empty.

`prefect deployment run -p NAME=…` takes only the top level of a form, so a group is a run of fields with one heading.
"""

import datetime
import re
from collections.abc import Collection
from copy import copy
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from tapelab.flows.catalogue import STUDIES
from tapelab.params import FlowParams, Paths
from tapelab.readers.options import ReadOptions

NO_INPUT = "With no input at all, the run is on simulated data."
FIRST = (
    "market",
    "instrument",
    "calendar",
    "date",
    "promote",
    "model",
    "scheduled",
)  # with the inputs, what a first run needs
INPUT, RUN, READING, METHOD = "Input", "Run", "Reading files", "Method"


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class DatedForm(Form):
    date: datetime.date | None = Field(
        None, description="The day to run for, which fills {date} in paths. Default: from the scheduled time."
    )
    out: str | None = Field(None, description="An absolute folder for the results. Default: a new one in the store.")
    wait_minutes: float = Field(
        240, ge=0, le=1440, description="How long a scheduled run waits for files that are late or still growing."
    )


class StudyForm(DatedForm):
    promote: bool = Field(False, description="Put the model into use for scoring, if its run makes a main finding.")


class ScoreForm(DatedForm):
    model: str | None = Field(None, description="A saved model's name or a run folder. Default: the model in use.")


def form_of(params: type[FlowParams], base: type[Form], without: Collection[str] = ()) -> type[Any]:
    """The fields of `params` and of `base`, in groups. The study's own model validates the whole at the start."""
    inputs, declared = params.input_names(), params.model_fields | base.model_fields
    declared = {name: field for name, field in declared.items() if name not in without}
    simulates = issubclass(base, DatedForm)
    fields: dict[str, Any] = {
        name: (
            Paths,
            Field(
                [], description=f"{declared[name].description} {NO_INPUT * (simulates and name == inputs[0])}".strip()
            ),
        )
        for name in inputs
    }
    fields |= {name: (declared[name].annotation, copy(declared[name])) for name in FIRST if name in declared}
    groups = {name: RUN if name in base.model_fields else _group_of(name, params) for name in declared}
    for group in dict.fromkeys([INPUT, RUN, READING, *groups.values()]):
        for name in (name for name in declared if groups[name] == group and name not in fields):
            fields[name] = (declared[name].annotation, copy(declared[name]))
            fields[name][1].title = f"{group} · {name}"
    return create_model(f"{params.__module__.split('.')[-2]}_{base.__name__}", __base__=Form, **fields)


def _group_of(name: str, params: type[FlowParams]) -> str:
    """A parameter's group is the model that declares it: `LevelRules` gives "Level rules"."""
    model = next(one for one in reversed(params.__mro__) if name in getattr(one, "model_fields", {}))
    if model is ReadOptions:
        return READING
    if model.__module__ == FlowParams.__module__:
        return RUN
    if model is params:
        return METHOD
    if params.input_names()[0] in model.model_fields:  # type: ignore[attr-defined]
        return INPUT
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", model.__name__).capitalize()


def form_of_all() -> type[Any]:
    fields: dict[str, Any] = {
        name: (form_of(study.params, StudyForm) | None, Field(None, description=study.question))
        for name, study in STUDIES.items()
    }
    return create_model("AllStudies", __base__=Form, **fields)
