"""A user's own features: adding them to every stock-day, and asking whether they add anything."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from tapelab.bellwether.params import Params
from tapelab.bellwether.spans import spans_in
from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.flows.bellwether.influence import Scored
from tapelab.flows.bellwether.networks import Network
from tapelab.flows.bellwether.sample import DrawnSample
from tapelab.own.code import Code
from tapelab.own.features import OwnFeatures
from tapelab.report.model import Section
from tapelab.schemas.bellwether_learning import OwnLosses, Spans
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Verdict
from tapelab.tasks import bellwether as steps
from tapelab.tasks import bellwether_gpu as gpu

if TYPE_CHECKING:
    from tapelab.bellwether.accuracy import Leads

CHECKED_STOCK_DAYS = 20  # for look-ahead


class Judged(NamedTuple):
    verdict: Verdict  # the study's, with the finding `own`
    losses: DataFrame[OwnLosses]
    section: Section


def add_features(
    sample: DrawnSample, function: Code | None, needed: Sequence[str] | None = None
) -> tuple[DrawnSample, OwnFeatures | None]:
    """The sample as the networks read it. `needed` are a saved model's columns, which were checked when it was trained.

    This waits for every stock-day, so nothing is trained on a function that is refused.
    """
    if function is None or not sample.tapes:
        return sample, None
    # They are drawn by name, so that a new day changes the choice of at most one other.
    checked = [] if needed else sorted(sample.tapes, key=lambda name: crc32(name.encode()))[:CHECKED_STOCK_DAYS]
    added = {
        name: steps.add_own_features(tape, function, name, name in checked, needed)
        for name, tape in sample.tapes.items()
    }
    columns = load(steps.require_same_columns({name: one.columns for name, one in added.items()}))
    with_own = sample._replace(tapes={name: one.tape for name, one in added.items()})
    return with_own, OwnFeatures(function=function.stamp, columns=columns)


def search_without(params: Params, plain: DrawnSample, network: Network) -> Network:
    """The search at the winner's window size, on the `plain` tapes. A run with no features shares its cache."""
    training = network.training._replace(tapes={name: plain.tapes[name] for name in network.training.tapes})
    with labelled("without own features"):
        winner = training.search(params)
    return network._replace(training=training, winner=winner)


def judge(
    params: Params,
    verdict: Verdict,
    columns: list[str],
    samples: tuple[DrawnSample, DrawnSample],
    networks: tuple[Network, Network],
    spans: DataFrame[Spans],
    scored: Scored,
    leads: "Leads",
) -> Judged:
    """Each pair is with the columns and without them. `spans` are those that follow all training."""
    (sample, plain), (network, without), tested = samples, networks, spans_in(load(spans), "test")
    models, code = [without.winner.model, *without.other_seeds(params)], without.code(params)
    forecasts = {
        name: gpu.forecast_together(plain.tapes[span.stock_day], span, models, code) for name, span in tested.items()
    }
    tapes = {span.stock_day: sample.tapes[span.stock_day] for span in tested.values()}
    shuffled = gpu.shuffle_own_features(tapes, spans, network.winner.model, params.seed, network.code(params))
    with labelled("own features"):
        reliance = steps.measure_reliance(shuffled.shuffles, params.seed)
    calls = {name: scored.by_span[name].calls for name in tested}
    verdict, losses = steps.judge_own_features(verdict, columns, calls, forecasts, leads, reliance, params.seed)
    return Judged(verdict, losses, steps.own_section(columns, losses, shuffled.explained, len(models)))
