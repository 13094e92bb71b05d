"""The extrema study's steps."""

from tapelab.extrema.card import Fit
from tapelab.extrema.resume import Scope
from tapelab.extrema.rolls import Calendar
from tapelab.extrema.walk import Plan
from tapelab.report.model import Report
from tapelab.schemas import extrema as tables
from tapelab.schemas import records
from tapelab.statistics.findings import Verdict
from tapelab.tasks.step import Step

day_ticks = Step("tapelab.extrema.ticks:day_ticks", ticks=tables.DayTicks, activity=tables.Activity)
front_contracts = Step("tapelab.extrema.rolls:front_contracts", calendar=Calendar)
contract_ticks = Step("tapelab.extrema.ticks:contract_ticks", ticks=tables.Ticks)
find_levels = Step("tapelab.extrema.levels:find_levels", levels=tables.Levels)
level_features = Step("tapelab.extrema.features:level_features", features=tables.Features)
work_orders = Step("tapelab.extrema.fills:work_orders", orders=tables.Orders)

plan_splits = Step("tapelab.extrema.walk:plan_splits", plan=Plan)
training_set = Step("tapelab.extrema.walk:training_set", examples=tables.Examples, features=tables.Features)
train = Step("tapelab.extrema.training:train", model=bytes, fit=Fit | None, selection=tables.Selection)
write_card = Step("tapelab.extrema.card:write_card", card=bytes)

predict = Step("tapelab.extrema.decisions:predict", predictions=tables.Predictions)
explain = Step("tapelab.extrema.explain:explain", shap=tables.Shap)
trade = Step("tapelab.extrema.strategies:trade", trades=tables.Trades, profits=tables.Profits)
backtest = Step("tapelab.extrema.backtest:backtest", statistics=tables.Statistics, bars=tables.Bars)
chart = Step("tapelab.extrema.backtest:chart", chart=bytes)
pool_statistics = Step("tapelab.extrema.performance:pool_statistics", statistics=tables.Statistics)

shuffled_labels = Step("tapelab.extrema.decisions:shuffled_labels", shuffled=tables.Shuffled)
trade_baselines = Step("tapelab.extrema.strategies:trade_baselines", profits=tables.Profits)
trade_placebos = Step("tapelab.extrema.placebos:trade_placebos", placebos=tables.Placebos)
pool_placebos = Step("tapelab.extrema.placebos:pool_placebos", placebos=tables.Placebos)
price_moves = Step("tapelab.extrema.drift:price_moves", moves=tables.Moves)
drift_profits = Step("tapelab.extrema.drift:drift_profits", profits=tables.Profits)
conclude = Step("tapelab.extrema.verdict:conclude", verdict=Verdict)
study_report = Step("tapelab.extrema.report.study:study_report", report=Report)

scope = Step("tapelab.extrema.resume:scope", scope=Scope)
score_contracts = Step(
    "tapelab.extrema.scoring:score_contracts",
    decisions=tables.Decisions,
    trades=tables.Trades,
    open_position=tables.Trades,
    predictions=records.Predictions,
)
score_report = Step("tapelab.extrema.report.scores:score_report", report=Report)
