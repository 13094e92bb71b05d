"""The steps of the bellwether study, other than those that run a network."""

from tapelab.bellwether.card import Baselines, Card
from tapelab.bellwether.regression.stability import Agreement
from tapelab.bootstrap import Estimate
from tapelab.report.model import Report, Section
from tapelab.schemas import bellwether as schemas
from tapelab.schemas.bellwether_learning import Trials
from tapelab.schemas.records import Predictions
from tapelab.tasks.step import Partitioned, Step

choose_stock_days = Step("tapelab.bellwether.stock_days:choose_stock_days", stock_days=schemas.StockDays)
sample_day = Step("tapelab.bellwether.sample:sample_day", tape=schemas.Tape, counts=schemas.SampleCounts)
count_sample = Step("tapelab.bellwether.stock_days:count_sample", sample=schemas.Sample)
cut_windows = Step("tapelab.bellwether.windows:cut_windows", windows=schemas.Windows, labels=schemas.Labels)
assign_splits = Step(
    "tapelab.bellwether.spans:assign_splits", spans=schemas.Spans, fitting=schemas.Spans, counts=dict[str, int]
)

fit_baselines = Step("tapelab.bellwether.baselines:fit_baselines", baselines=Baselines)
describe_model = Step("tapelab.bellwether.card:describe_model", card=Card)
call_windows = Step("tapelab.bellwether.calls:call_windows", calls=schemas.Calls)
calls_to_record = Step("tapelab.bellwether.calls:calls_to_record", predictions=Predictions)
measure_accuracy = Step(
    "tapelab.bellwether.accuracy:measure_accuracy", accuracy=schemas.Accuracy, leads=dict[str, Estimate]
)
compare_window_sizes = Step("tapelab.bellwether.accuracy:compare_window_sizes", window_sizes=schemas.WindowSizes)

attach_scores = Step("tapelab.bellwether.influence:attach_scores", influence=schemas.Influence)
summarise = Step(
    "tapelab.bellwether.summaries:summarise",
    summary=schemas.InfluenceSummary,
    histogram=schemas.Histogram,
    correlations=schemas.Correlations,
)
influence_over_time = Step("tapelab.bellwether.monitoring:influence_over_time", over_time=schemas.InfluenceOverTime)
pick_examples = Step("tapelab.bellwether.monitoring:pick_examples", examples=schemas.Influence)
measure_deletion = Step("tapelab.bellwether.accuracy:measure_deletion", deletion=Estimate)

regress = Step("tapelab.bellwether.regression.ols:regress", estimates=schemas.Estimates, positions=schemas.Positions)
compare_networks = Step(
    "tapelab.bellwether.regression.stability:compare_networks", coefficients=schemas.Coefficients, agreement=Agreement
)
check_robustness = Step("tapelab.bellwether.regression.robustness:check_robustness", robustness=schemas.Robustness)

prediction_section = Step("tapelab.bellwether.report.prediction:prediction_section", section=Section)
network_section = Step("tapelab.bellwether.report.network:network_section", section=Section)
influence_section = Step("tapelab.bellwether.report.influence:influence_section", section=Section)
over_time_section = Step("tapelab.bellwether.report.over_time:over_time_section", section=Section)
regression_section = Step("tapelab.bellwether.report.regression:regression_section", section=Section)
controls_section = Step("tapelab.bellwether.report.controls:controls_section", section=Section)
export_tables = Step("tapelab.bellwether.report.tables:export_tables", files=Partitioned(bytes))
empty_tables = Step(
    "tapelab.bellwether.report.front:empty_tables",
    influence=schemas.Influence,
    accuracy=schemas.Accuracy,
    trials=Trials,
    influence_summary=schemas.InfluenceSummary,
    correlations=schemas.Correlations,
    coefficients=schemas.Coefficients,
)
study_report = Step("tapelab.bellwether.report.front:study_report", report=Report)
score_report = Step("tapelab.bellwether.report.front:score_report", report=Report)
