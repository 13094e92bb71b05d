"""`tapelab models`."""

from typing import Annotated

from cyclopts import App, Parameter

from tapelab.cli.options import StoreOption, StudyName
from tapelab.flows.catalogue import STUDIES
from tapelab.markets.names import MarketName
from tapelab.store.files import Store
from tapelab.store.models import Models, market_in_use, market_of_model, markets_with_models

models = App(name="models")
ModelName = Annotated[str, Parameter(help="A name from `tapelab models list`, or a run folder.")]
ModelsMarket = Annotated[MarketName | None, Parameter(help="Default: the model's own market.")]
MarketInUse = Annotated[MarketName | None, Parameter(help="Default: the only market with a model in use.")]


@models.command(name="list")
def show(
    study: StudyName | None = None,
    /,
    *,
    market: Annotated[MarketName | None, Parameter(help="Default: every market.")] = None,
    store: StoreOption = None,
) -> None:
    """Each saved model, its verdict, the last day of its data and its market."""
    home = Store(store)
    print(f"{'study':12}{'model':14}{'verdict':17}{'data to':12}{'trained':12}market")
    for name in [study] if study else STUDIES:
        for saved in (Models(home, name, one) for one in ([market] if market else markets_with_models(home, name))):
            in_use, standing = saved.in_use, "pinned" if saved.pinned else "in use"
            for model in saved.all:
                about = model.summary
                notes = ["simulated"] * about.simulated + [standing] * (model == in_use)
                dates = f"{about.data_end or '–'!s:12}{about.provenance.finished:%Y-%m-%d}"
                print(f"{name:12}{model.name:14}{about.verdict:17}{dates}  {about.market}  {', '.join(notes)}".rstrip())


@models.command
def promote(study: StudyName, model: ModelName, /, *, market: ModelsMarket = None, store: StoreOption = None) -> None:
    """Put MODEL into use until a retrained model earns its place. This ends a pin."""
    _put_into_use(study, model, market, store, pin=False)


@models.command
def pin(study: StudyName, model: ModelName, /, *, market: ModelsMarket = None, store: StoreOption = None) -> None:
    """Put MODEL into use and keep it there: no retrained model replaces it."""
    _put_into_use(study, model, market, store, pin=True)


@models.command
def rollback(study: StudyName, /, *, market: MarketInUse = None, store: StoreOption = None) -> None:
    """Go back to the model that was in use before this one."""
    market = market or market_in_use(Store(store), study)
    Models(Store(store), study, market).roll_back()
    show(study, market=market, store=store)


def _put_into_use(study: str, model: str, market: str | None, store: str | None, pin: bool) -> None:
    saved = Models(Store(store), study, market or market_of_model(Store(store), study, model))
    saved.promote(saved.find(model), pin)
    show(study, market=saved.market, store=store)
