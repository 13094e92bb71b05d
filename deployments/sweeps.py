"""Each study's sweep as a deployment."""

from pathlib import Path
from typing import Any

from pydantic import Field

from tapelab.deployments.deployment import Deployment
from tapelab.deployments.forms import Form, form_of
from tapelab.deployments.outcomes import Outcome, Trigger
from tapelab.deployments.runs import require_absolute
from tapelab.flows.catalogue import Study
from tapelab.flows.sweep import sweep
from tapelab.store.files import Store
from tapelab.sweeps.grid import SweepOptions, plan


class SweepForm(SweepOptions, Form):
    out: str | None = Field(None, description="An absolute folder for the results. Default: a new one in the store.")


def sweep_deployment(study: Study) -> Deployment:
    def run(form: Any, trigger: Trigger) -> Outcome:
        options = form.model_dump(exclude_defaults=True, exclude={"vary", "markets"})
        for path in filter(None, [form.out, form.store]):
            require_absolute(path)
        new_folder = Store(form.store).runs_folder / study.name / f"{trigger.time:%Y%m%d-%H%M%S}-{trigger.name}-sweep"
        varied = {text.partition("=")[0].strip() for text in form.vary}
        if not (options.keys() | varied) & set(study.params.input_names()):
            options = study.simulate(study.simulation(), Path(f"{new_folder}-input")) | options
        planned = plan(study.name, study.params, {"out": new_folder} | options, form.vary, form.markets)
        for path in {path for params in planned.runs.values() for path in params.input_paths()}:
            require_absolute(path)
        comparison = sweep.fn(planned)
        return Outcome(comparison.summary.message, out=comparison.folder)

    about = "Run the study for a grid of parameters or a list of markets, and judge the runs together."
    return Deployment(study.name, "sweep", about, form_of(study.params, SweepForm), run)
