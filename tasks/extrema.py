"""The extrema study's steps."""

from typing import TYPE_CHECKING

from tapelab.engine.step import declare_steps

if TYPE_CHECKING:
    from tapelab.extrema.backtest import backtest_contract, draw_chart
    from tapelab.extrema.card import read_card
    from tapelab.extrema.checkpoints import resume_ticks, take_checkpoint
    from tapelab.extrema.costs import pool_costs, vary_costs
    from tapelab.extrema.decisions import predict_rebounds, train_on_shuffled_labels
    from tapelab.extrema.drift import measure_drift, measure_price_moves
    from tapelab.extrema.explain import explain_predictions
    from tapelab.extrema.features import add_headroom, compute_features
    from tapelab.extrema.fills import set_crossing_terms, set_trading_terms, simulate_orders
    from tapelab.extrema.levels import find_levels, follow_crossings
    from tapelab.extrema.model import write_card
    from tapelab.extrema.own_features import add_own_features
    from tapelab.extrema.own_finding import compare_own_features, judge_own_features
    from tapelab.extrema.performance import pool_statistics
    from tapelab.extrema.pieces import cut_by_trading_day, cut_log
    from tapelab.extrema.placebos import pool_placebos, trade_placebos
    from tapelab.extrema.report.costs import write_costs_report
    from tapelab.extrema.report.crossing import write_crossing_report
    from tapelab.extrema.report.own import write_own_report
    from tapelab.extrema.report.scores import write_score_report
    from tapelab.extrema.report.study import write_report
    from tapelab.extrema.rolls import front_contracts
    from tapelab.extrema.scoring import gather_scores, score_stretch
    from tapelab.extrema.strategies import trade_baselines, trade_predictions
    from tapelab.extrema.ticks import build_day_ticks, join_contract_ticks
    from tapelab.extrema.training import train_catboost
    from tapelab.extrema.verdict import gather_earnings, judge_study
    from tapelab.extrema.walk import gather_training_set, plan_splits
    from tapelab.own.features import require_same_columns

declare_steps(globals())
