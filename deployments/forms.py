"""The deployments' parameters: each study's own, with a default for every one, so that a form may be left empty."""

import datetime
from copy import copy
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from tapelab.flows.catalogue import STUDIES
from tapelab.params import FlowParams, Paths
from tapelab.readers.options import ReadOptions

NO_INPUT = "With no input at all, the run is on simulated data."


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


def form_of(params: type[FlowParams], base: type[DatedForm]) -> type[Any]:
    """The inputs come first and the readers' options last. The study's own model validates the whole at the start."""
    fields: dict[str, Any] = {
        name: (Paths, Field([], description=f"{params.model_fields[name].description} {NO_INPUT}"))
        for name in params.input_names()
    }
    fields |= {name: (field.annotation, copy(field)) for name, field in base.model_fields.items()}
    others = sorted(params.model_fields.items(), key=lambda item: item[0] in ReadOptions.model_fields)
    fields |= {name: (field.annotation, copy(field)) for name, field in others if name not in fields}
    return create_model(f"{params.__module__.split('.')[-2]}_{base.__name__}", __base__=Form, **fields)


def form_of_all() -> type[Any]:
    fields: dict[str, Any] = {
        name: (form_of(study.params, StudyForm) | None, Field(None, description=study.question))
        for name, study in STUDIES.items()
    }
    return create_model("AllStudies", __base__=Form, **fields)


def schema_of(form: type[BaseModel]) -> dict[str, Any]:
    """As Prefect's server and UI read it."""
    schema = form.model_json_schema(ref_template="#/definitions/{model}")
    for position, field in enumerate(schema["properties"].values()):
        field["position"] = position
    return schema | {"title": "Parameters", "definitions": schema.pop("$defs", {})}
