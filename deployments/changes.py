"""The deployments that change which model is in use, or what the record holds."""

import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tapelab.deployments.forms import Form
from tapelab.deployments.outcomes import Outcome, Trigger
from tapelab.deployments.runs import require_absolute
from tapelab.flows.catalogue import STUDIES
from tapelab.markets.names import MarketName
from tapelab.record.book import find_record
from tapelab.store.files import Store
from tapelab.store.models import Models, market_in_use, market_of_model

if TYPE_CHECKING:
    StudyName = str
else:
    StudyName = Literal[tuple(STUDIES)]


class MarketForm(Form):
    study: StudyName = Field(description="The study.")
    market: MarketName | None = Field(None, description="The market. It is needed when the store has several.")
    store: str | None = Field(None, description="The store's folder or URL. Default: TAPELAB_HOME, or ~/.tapelab.")

    def open_store(self) -> Store:
        if self.store:
            require_absolute(self.store)
        return Store(self.store)


class ModelForm(MarketForm):
    model: str = Field(description="A saved model's name, as the overview gives it, or a run's folder.")


class WithdrawForm(MarketForm):
    date: datetime.date = Field(description="The day whose scoring to take back.")
    to: datetime.date | None = Field(None, description="The last day, to withdraw several.")
    model: str | None = Field(None, description="Only this model's scorings. Default: every model's.")
    simulated: bool = Field(False, description="Choose the market's simulated record, though it has a real one.")


def promote(form: ModelForm, trigger: Trigger, pin: bool = False) -> Outcome:
    store = form.open_store()
    models = Models(store, form.study, form.market or market_of_model(store, form.study, form.model))
    models.promote(models.find(form.model), pin)
    return _now_in_use(models)


def roll_back(form: MarketForm, trigger: Trigger) -> Outcome:
    store = form.open_store()
    models = Models(store, form.study, form.market or market_in_use(store, form.study))
    models.roll_back()
    return _now_in_use(models)


def withdraw(form: WithdrawForm, trigger: Trigger) -> Outcome:
    record = find_record(form.open_store(), form.study, form.market, form.simulated or None)
    days = record.withdraw(form.date, form.to or form.date, form.model)
    message = f"Days withdrawn from the record of {record.title}: {len(days):,}. Scoring a day again puts it back."
    return Outcome(message, market=record.market)


def _now_in_use(models: Models) -> Outcome:
    model = models.in_use
    assert model is not None
    about = f"verdict {model.summary.verdict}{', simulated' * model.summary.simulated}"
    return Outcome(f"The model {model.name} ({about}) is now in use. {models.why_in_use}", market=models.market)
