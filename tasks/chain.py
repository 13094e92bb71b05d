"""The chain study's steps."""

from typing import TYPE_CHECKING

from tapelab.engine.step import declare_steps

if TYPE_CHECKING:
    from tapelab.chain.boosting import fit_xgboost
    from tapelab.chain.contest import choose_learner
    from tapelab.chain.correlations import correlate
    from tapelab.chain.evidence import weigh_evidence
    from tapelab.chain.forecast import forecast
    from tapelab.chain.forecaster import fit_classifier
    from tapelab.chain.graph import describe_day, list_addresses
    from tapelab.chain.history import index_block, look_back
    from tapelab.chain.importance import explain_features
    from tapelab.chain.indicators import join_indicators, split_train_and_test
    from tapelab.chain.model import write_card
    from tapelab.chain.network import tabulate_network
    from tapelab.chain.own import add_own_columns, make_own_days
    from tapelab.chain.placebo import run_placebo
    from tapelab.chain.predictions import predict, predict_as_in_table_1, walk_forward
    from tapelab.chain.report.forecast import write_forecast_report
    from tapelab.chain.report.study import write_report
    from tapelab.chain.scores import score_models
    from tapelab.chain.slicing import slice_time
    from tapelab.chain.tuning import tune_xgboost
    from tapelab.chain.verdict import gather_own_trial, judge_study
    from tapelab.readers.extra import read_extra

declare_steps(globals())
