"""Each trade's influence on the network's forecast, its summaries and its regressions."""

from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.params import Params, Score
from tapelab.bellwether.spans import Span, spans_in
from tapelab.engine.run import Tables
from tapelab.flows.bellwether.sample import DrawnSample
from tapelab.own.code import Code
from tapelab.report.model import Section
from tapelab.schemas.bellwether import Coefficients, Influence, InfluenceSummary, Positions, Robustness
from tapelab.schemas.bellwether_learning import Calls
from tapelab.schemas.table import DataFrame
from tapelab.tasks import bellwether as steps
from tapelab.tasks import bellwether_gpu as gpu

if TYPE_CHECKING:
    from tapelab.bellwether.scoring import ScoredSpan


class Scored(NamedTuple):
    spans: pl.DataFrame
    by_span: dict[str, "ScoredSpan"]
    window_size: int
    currency: str

    def spans_in(self, split: str) -> dict[str, Span]:
        return spans_in(self.spans, split)

    def calls_in(self, split: str) -> dict[str, DataFrame[Calls]]:
        return {name: self.by_span[name].calls for name in self.spans_in(split)}

    def influence_in(self, split: str) -> dict[str, DataFrame[Influence]]:
        return {name: self.by_span[name].influence for name in self.spans_in(split)}


class Described(NamedTuple):
    summary: DataFrame[InfluenceSummary]
    positions: DataFrame[Positions]
    sections: list[Section]
    tables: Tables


def score(
    params: Params | Score,
    sample: DrawnSample,
    spans: pl.DataFrame,
    window_size: int,
    card: BellwetherCard,
    model: bytes,
    paper_model: bytes | None = None,
    network: Code | None = None,
) -> Scored:
    by_span = {
        name: gpu.score_trades(
            sample.tapes[span.stock_day], span, card, model, params.influence_score, paper_model, network
        )
        for name, span in spans_in(spans, "all").items()
    }
    return Scored(spans, by_span, window_size, sample.market.currency)


def describe(params: Params | Score, scored: Scored, split: str) -> Described:
    influence = scored.influence_in(split)
    summarised, tracked = steps.summarise_influence(influence), steps.track_influence(influence, scored.window_size)
    (summary, histogram, correlations), (over_time, positions, examples) = summarised, tracked
    sections = [
        steps.influence_section(summary, histogram, correlations, examples, params.influence_score, scored.currency)
    ]
    tables: Tables = {"influence": influence, "influence_over_time": over_time, "positions": positions}
    tables = {**tables, "influence_summary": summary, "correlations": correlations}
    return Described(summary, positions, [*sections, steps.over_time_section(over_time)], tables)


def regress(
    params: Params, scored: Scored, positions: DataFrame[Positions]
) -> tuple[DataFrame[Coefficients], DataFrame[Robustness]]:
    split, influence = params.influence_split, scored.influence_in(params.influence_split)
    coefficients = steps.regress_influence(influence, positions)
    windows = {name: span.windows for name, span in scored.spans_in(split).items()}
    others = {name: parts for name in ("held-out", "train") if name != split and (parts := scored.influence_in(name))}
    return coefficients, steps.check_robustness(coefficients, influence, windows, split, others, params.seed)
