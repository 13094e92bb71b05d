"""The chain study's steps."""

from tapelab.chain.card import Card
from tapelab.chain.contest import Contest
from tapelab.chain.evidence import Evidence
from tapelab.chain.search import Choice
from tapelab.report.model import Report
from tapelab.schemas import chain as tables
from tapelab.schemas import records
from tapelab.statistics.findings import Verdict
from tapelab.tasks.step import Partitioned, Step

_NUMBERS = dict[str, float | None]

describe_day = Step("tapelab.chain.graph:describe_day", properties=_NUMBERS, addresses=tables.Keys, pairs=tables.Pairs)
day_addresses = Step("tapelab.chain.graph:day_addresses", addresses=tables.Keys)
index_block = Step(
    "tapelab.chain.history:index_block", sightings=Partitioned(tables.Sightings), recurrences=tables.Recurrences
)
look_back = Step("tapelab.chain.history:look_back", recurrences=tables.Recurrences)
network_daily = Step("tapelab.chain.network:network_daily", network=tables.NetworkDaily)
slice_time = Step("tapelab.chain.slicing:slice_time", slices=tables.Slices)

join_indicators = Step("tapelab.chain.indicators:join_indicators", indicators=tables.Indicators)
split = Step("tapelab.chain.indicators:split", train=tables.Indicators, test=tables.Indicators)
correlate = Step(
    "tapelab.chain.correlations:correlate", correlations=tables.Correlations, slice_correlations=tables.Correlations
)

tune = Step("tapelab.chain.tuning:tune", choice=Choice, candidates=tables.Candidates)
fit = Step("tapelab.chain.boosting:fit", booster=bytes)
hold_contest = Step("tapelab.chain.contest:hold_contest", contest=Contest)
predict, table_1, walk_forward = (
    Step(f"tapelab.chain.predictions:{name}", predictions=tables.Predictions, seed_scores=tables.SeedScores)
    for name in ("predict", "table_1", "walk_forward")
)
weigh_saved = Step("tapelab.chain.evidence:weigh_saved", evidence=Evidence)
placebo = Step("tapelab.chain.placebo:placebo", placebo=tables.Placebos)
explain = Step("tapelab.chain.importance:explain", importance=tables.Importance, family_shap=tables.FamilyShap)
score_models = Step(
    "tapelab.chain.scores:score_models",
    predictions=tables.PairedPredictions,
    walk_forward=tables.PairedPredictions,
    xgboost=tables.PairedPredictions,
    table_1=tables.PairedPredictions,
    scores=tables.Scores,
    class_scores=tables.ClassScores,
    seed_scores=tables.SeedScores,
    placebos=tables.Placebos,
)
judge_study = Step("tapelab.chain.verdict:judge_study", verdict=Verdict, metrics=_NUMBERS)
write_card = Step("tapelab.chain.card:write_card", card=Card)
study_report = Step("tapelab.chain.report.study:study_report", report=Report)

forecast = Step(
    "tapelab.chain.forecast:forecast",
    forecasts=tables.Forecasts,
    predictions=records.Predictions,
    outcomes=records.Outcomes,
)
forecast_report = Step("tapelab.chain.report.forecast:forecast_report", report=Report)
