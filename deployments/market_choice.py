"""Which market a deployed run's models belong to, where its parameters may leave that open."""

from collections.abc import Mapping
from typing import Any

from tapelab.flows.catalogue import Study
from tapelab.markets.names import UNNAMED
from tapelab.results import Summary
from tapelab.store.files import Store
from tapelab.store.models import market_in_use, market_of_model, models_in_use


def market_to_save_in(store: Store, study: Study, parameters: Mapping[str, Any], trained: Summary | None = None) -> str:
    """Where no parameter names the market, a store that has only the unnamed one goes on with it.

    The finished run, `trained`, may have taken a name from its input. It keeps it if it is plainly of another market.
    """
    named, in_use = parameters.get("market") or _product(study, parameters), models_in_use(store, study.name)
    only_unnamed = not named and list(in_use) == [UNNAMED]
    if only_unnamed and not (trained and in_use[UNNAMED].summary.landmarks.conflict(trained.landmarks)):
        return UNNAMED
    return trained.market if trained else named or _default_market(study, {}) or UNNAMED


def market_to_score(store: Store, study: Study, parameters: Mapping[str, Any]) -> str:
    """With no `market`, that of the named model, or the only one whose model in use fits the parameters."""
    market = parameters.get("market")
    if not market and parameters.get("model"):
        market = market_of_model(store, study.name, parameters["model"])
    if not market and (product := _product(study, parameters)):
        in_use = models_in_use(store, study.name).items()
        fitting = [name for name, model in in_use if _product(study, model.summary.provenance.parameters) == product]
        market = fitting[0] if len(fitting) == 1 else product
    return market or market_in_use(store, study.name)


def _product(study: Study, parameters: Mapping[str, Any]) -> str | None:
    """The market that parameters such as the instrument name, if it is not the one that none would."""
    named = _default_market(study, parameters)
    return None if named == _default_market(study, {}) else named


def _default_market(study: Study, parameters: Mapping[str, Any]) -> str | None:
    return study.params.model_construct(**parameters).default_market()
