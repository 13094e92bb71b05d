"""The steps of the bellwether study."""

from tapelab.bellwether.accuracy import Leads
from tapelab.bellwether.card import Card
from tapelab.bellwether.impact.outcome import ImpactTest
from tapelab.bellwether.learning.architecture import Architecture, Fit
from tapelab.bellwether.regression.agreement import Agreement
from tapelab.bellwether.reliance import Reliance
from tapelab.bellwether.stock_days import Tally
from tapelab.report.model import Report, Section
from tapelab.schemas import bellwether as schemas
from tapelab.schemas import bellwether_impact as impact
from tapelab.schemas import bellwether_learning as learning
from tapelab.schemas.records import Predictions
from tapelab.schemas.table import Table
from tapelab.statistics.bootstrap import Estimate
from tapelab.statistics.findings import Verdict
from tapelab.tasks.step import Partitioned, Step

TABLES: dict[str, type[Table]] = {  # that every run leaves, empty if the data is too little
    "influence": schemas.Influence,
    "accuracy": learning.Accuracy,
    "trials": learning.Trials,
    "influence_summary": schemas.InfluenceSummary,
    "correlations": schemas.Correlations,
    "coefficients": schemas.Coefficients,
    "trait_impact": impact.TraitImpact,
    "markouts": impact.Markouts,
    "earnings": impact.CallEarnings,
}

choose_stock_days = Step("tapelab.bellwether.stock_days:choose_stock_days", stock_days=schemas.StockDays)
sample_day = Step("tapelab.bellwether.sample:sample_day", tape=schemas.Tape, labels=learning.Labels, tally=Tally)
count_sample = Step("tapelab.bellwether.stock_days:count_sample", sample=schemas.Sample)
assign_splits = Step(
    "tapelab.bellwether.spans:assign_splits",
    spans=Partitioned(learning.Spans),
    fitting=Partitioned(learning.Spans),
    judged=Partitioned(learning.Spans),
    counts=Partitioned(dict[str, int]),
)

search = Step(
    "tapelab.bellwether.networks:search",
    gpu=True,
    model=bytes,
    paper_model=bytes,
    architecture=Architecture,
    fit=Fit,
    trials=learning.Trials,
    layers=learning.Layers,
)
train = Step("tapelab.bellwether.networks:train", gpu=True, model=bytes, fit=Fit)
compare_window_sizes = Step("tapelab.bellwether.accuracy:compare_window_sizes", window_sizes=learning.WindowSizes)
describe_model = Step("tapelab.bellwether.baselines:describe_model", card=Card)

score_trades = Step(
    "tapelab.bellwether.scoring:score_trades", gpu=True, threads=True, calls=learning.Calls, influence=schemas.Influence
)
calls_to_record = Step("tapelab.bellwether.calls:calls_to_record", predictions=Predictions)
measure_accuracy = Step("tapelab.bellwether.accuracy:measure_accuracy", accuracy=learning.Accuracy, leads=Leads)
summarise = Step(
    "tapelab.bellwether.summaries:summarise",
    summary=schemas.InfluenceSummary,
    histogram=schemas.Histogram,
    correlations=schemas.Correlations,
)
monitor = Step(
    "tapelab.bellwether.monitoring:monitor",
    over_time=schemas.InfluenceOverTime,
    positions=schemas.Positions,
    examples=schemas.Influence,
)
regress = Step("tapelab.bellwether.regression.ols:regress", coefficients=schemas.Coefficients)
check_robustness = Step("tapelab.bellwether.regression.robustness:check_robustness", robustness=schemas.Robustness)

shuffle_traits = Step("tapelab.bellwether.shuffling:shuffle_traits", gpu=True, shuffles=learning.Shuffles)
measure_reliance = Step("tapelab.bellwether.reliance:measure_reliance", reliance=dict[str, Reliance])
compare_impact = Step(
    "tapelab.bellwether.impact.trait_tests:compare_impact", tests=dict[str, ImpactTest], levels=impact.TraitImpact
)
judge = Step("tapelab.bellwether.verdict:judge", verdict=Verdict)
judge_untrained = Step("tapelab.bellwether.verdict:judge_untrained", verdict=Verdict)

sum_markouts = Step("tapelab.bellwether.impact.markouts:sum_markouts", sums=impact.MarkoutSums)
pool_markouts = Step("tapelab.bellwether.impact.markouts:pool_markouts", markouts=impact.Markouts)
trade_calls = Step("tapelab.bellwether.impact.earnings:trade_calls", trades=impact.CallTrades)
measure_earnings = Step("tapelab.bellwether.impact.earnings:measure_earnings", earnings=impact.CallEarnings)

untrain = Step("tapelab.bellwether.learning.fitting:untrain", model=bytes)
control_scores = Step(
    "tapelab.bellwether.scoring:control_scores",
    gpu=True,
    threads=True,
    shifts=learning.Shifts,
    other_scores=learning.OtherScores,
)
compare_networks = Step(
    "tapelab.bellwether.regression.stability:compare_networks",
    coefficients=schemas.Coefficients,
    agreement=Agreement,
    untrained_positions=schemas.Positions,
)
measure_deletion = Step("tapelab.bellwether.accuracy:measure_deletion", deletion=Estimate)

prediction_section = Step("tapelab.bellwether.report.prediction:prediction_section", section=Section)
network_section = Step("tapelab.bellwether.report.network:network_section", section=Section)
influence_section = Step("tapelab.bellwether.report.influence:influence_section", section=Section)
over_time_section = Step("tapelab.bellwether.report.over_time:over_time_section", section=Section)
impact_section = Step("tapelab.bellwether.report.impact:impact_section", section=Section)
regression_section = Step("tapelab.bellwether.report.regression:regression_section", section=Section)
controls_section = Step("tapelab.bellwether.report.controls:controls_section", section=Section)
export_tables = Step("tapelab.bellwether.report.tables:export_tables", files=Partitioned(bytes))
study_report = Step("tapelab.bellwether.report.front:study_report", report=Report)
score_report = Step("tapelab.bellwether.report.front:score_report", report=Report)
