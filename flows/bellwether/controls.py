"""The stages that the paper lacks: the findings, what the market did next, and diagnostics of the scores."""

from typing import TYPE_CHECKING, NamedTuple

from tapelab.bellwether.params import Params
from tapelab.engine.arguments import load
from tapelab.flows.bellwether.influence import Scored
from tapelab.flows.bellwether.networks import Network
from tapelab.flows.bellwether.sample import DrawnSample
from tapelab.report.model import Section
from tapelab.schemas.bellwether import Coefficients
from tapelab.schemas.bellwether_impact import CallEarnings, Markouts, TraitImpact
from tapelab.schemas.bellwether_learning import Spans
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Verdict
from tapelab.tasks import bellwether as steps
from tapelab.tasks import bellwether_gpu as gpu

if TYPE_CHECKING:
    from tapelab.bellwether.accuracy import Leads
    from tapelab.bellwether.regression.stability import ComparedNetworks
    from tapelab.statistics.bootstrap import Estimate


class Market(NamedTuple):
    markouts: DataFrame[Markouts]
    earnings: DataFrame[CallEarnings]
    section: Section


def judge(
    params: Params, sample: DrawnSample, spans: DataFrame[Spans], network: Network, leads: "Leads"
) -> tuple[Verdict, DataFrame[TraitImpact]]:
    """The network against its baselines, and each trait's two keys, on the `spans` that follow all training."""
    tapes = {name: sample.tapes[name] for name in load(spans)["stock_day"]}
    shuffles = gpu.shuffle_traits(tapes, spans, network.winner.model, params.seed, network.code(params))
    reliance = steps.measure_reliance(shuffles, params.seed)
    impact = steps.compare_impact(tapes, spans, network.window_size, sample.market.venues)
    return steps.judge_study(leads, reliance, impact.tests), impact.levels


def measure_market(
    sample: DrawnSample, scored: Scored, split: str, trait_impact: DataFrame[TraitImpact] | None, seed: int
) -> Market:
    """Markouts and spreads of the scored trades, and what trading the test calls would earn."""
    tapes, later, market, size, by_span = sample.tapes, sample.later, sample.market, scored.window_size, scored.by_span
    sums = {
        name: steps.sum_markouts(
            tapes[span.stock_day], later[span.stock_day], by_span[name].influence, span, size, market
        )
        for name, span in scored.spans_in(split).items()
    }
    trades = {
        name: steps.trade_calls(tapes[span.stock_day], by_span[name].calls, size, sample.quoted)
        for name, span in scored.spans_in("test").items()
    }
    markouts, earnings = steps.pool_markouts(sums, market), steps.measure_earnings(trades, seed, market)
    return Market(markouts, earnings, steps.impact_section(markouts, earnings, sample.quoted, trait_impact))


def diagnose(
    params: Params, sample: DrawnSample, network: Network, scored: Scored, coefficients: DataFrame[Coefficients]
) -> tuple["ComparedNetworks", "Estimate"]:
    """How far the scores belong to one network: other seeds, no training, and the deletion test."""
    model, code, seed, score = network.winner.model, network.code(params), params.seed, params.influence_score
    others = [*network.other_seeds(params), gpu.untrain(model, seed, code)]
    influence = scored.influence_in(params.influence_split)
    rescored = {
        name: gpu.score_for_controls(
            sample.tapes[span.stock_day], span, influence[name], model, others, score, seed, code
        )
        for name, span in scored.spans_in(params.influence_split).items()
    }
    other_scores = {name: span.other_scores for name, span in rescored.items()}
    compared = steps.compare_networks(coefficients, influence, other_scores, len(others), scored.window_size)
    return compared, steps.measure_deletion({name: span.shifts for name, span in rescored.items()}, seed)
