"""`tapelab models`. The store is the one that TAPELAB_HOME names."""

from typing import Annotated

from cyclopts import App, Parameter

from tapelab.cli.options import StudyName
from tapelab.flows.catalogue import STUDIES
from tapelab.store.files import Store
from tapelab.store.models import Models

models = App(name="models")
ModelName = Annotated[str, Parameter(help="A name from `tapelab models list`, or a run folder.")]


@models.command(name="list")
def show(study: StudyName | None = None, /) -> None:
    """Each saved model, its verdict and the last day of its data."""
    print(f"{'study':12}{'model':14}{'verdict':17}{'data to':12}trained")
    for name in [study] if study else STUDIES:
        saved = Models(Store(), name)
        in_use = saved.in_use
        for model in saved.all:
            about = model.summary
            notes = ["simulated"] * about.simulated + ["pinned" if saved.pinned else "in use"] * (model == in_use)
            dates = f"{about.data_end or '–'!s:12}{about.provenance.finished:%Y-%m-%d}"
            print(f"{name:12}{model.name:14}{about.verdict:17}{dates}  {', '.join(notes)}".rstrip())


@models.command
def promote(study: StudyName, model: ModelName, /) -> None:
    """Put MODEL into use until a retrained model earns its place. This ends a pin."""
    saved = Models(Store(), study)
    saved.promote(saved.find(model))
    show(study)


@models.command
def pin(study: StudyName, model: ModelName, /) -> None:
    """Put MODEL into use and keep it there: no retrained model replaces it."""
    saved = Models(Store(), study)
    saved.promote(saved.find(model), pin=True)
    show(study)


@models.command
def rollback(study: StudyName, /) -> None:
    """Go back to the model that was in use before this one."""
    Models(Store(), study).roll_back()
    show(study)
