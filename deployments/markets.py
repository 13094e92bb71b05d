"""A market's own deployments, such as `extrema/ES-retrain` and `extrema/ES-score`."""

import re
from typing import Any

from prefect import get_client
from prefect.exceptions import ObjectNotFound
from pydantic import BaseModel, Field, ValidationError

from tapelab.deployments import definitions
from tapelab.deployments.deployment import Deployment
from tapelab.deployments.forms import Form, form_of
from tapelab.deployments.outcomes import Outcome, Trigger
from tapelab.deployments.runs import require_absolute
from tapelab.errors import InputError, explain
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.markets.names import MarketName


class SetUpForm(Form):
    market: MarketName = Field(description="The market's name, under which the store keeps its models and its record.")
    scheduled: bool = Field(False, description="Turn the two schedules on at once. Otherwise they start paused.")


def form_for(study: Study) -> type[BaseModel]:
    return form_of(study.params, SetUpForm, without=("out", "end"))


def set_up(retrain: Deployment, score: Deployment, form: Any, trigger: Trigger) -> Outcome:
    """Both get the form's inputs, and the other parameters that they take. One that exists is left as it is."""
    parameters = form.model_dump(mode="json", exclude_defaults=True, exclude={"scheduled"})
    try:
        params = STUDIES[retrain.flow_name].params(**parameters, out="unused")
    except ValidationError as error:
        raise InputError(explain(error)) from None
    for path in filter(None, [*params.input_paths(), params.store]):
        require_absolute(path)
    for_scoring = {
        name: value for name, value in parameters.items() if name in score.form.model_fields.keys() - {"start"}
    }
    sentences = []
    with get_client(sync_client=True) as client:
        for deployment, own in ((score, for_scoring), (retrain, parameters)):
            name = re.sub(r"[^\w.-]+", "-", f"{form.market}-{deployment.name}")
            try:
                existing = client.read_deployment_by_name(f"{deployment.flow_name}/{name}")
            except ObjectNotFound:
                definitions.create(client, deployment, name, own, active=form.scheduled)
                sentences.append(f"Made {name}, with its schedule {'on' if form.scheduled else 'paused'}.")
            else:
                if existing.parameters.get("market") != form.market:
                    raise InputError(f"the deployment {name} is another market's; give --market another name")
                sentences.append(f"{name} exists and is left as it was; change it with Edit on its page.")
    return Outcome(" ".join(sentences))
