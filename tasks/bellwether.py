"""The bellwether study's steps, but for those that run a network."""

from typing import TYPE_CHECKING

from tapelab.engine.step import declare_steps

if TYPE_CHECKING:
    from tapelab.bellwether.accuracy import compare_window_sizes, measure_accuracy, measure_deletion
    from tapelab.bellwether.baselines import write_card
    from tapelab.bellwether.calls import calls_to_record
    from tapelab.bellwether.card import note_own_code, read_card
    from tapelab.bellwether.familiarity import find_misfit
    from tapelab.bellwether.impact.earnings import measure_earnings, trade_calls
    from tapelab.bellwether.impact.markouts import pool_markouts, sum_markouts
    from tapelab.bellwether.impact.trait_tests import compare_impact
    from tapelab.bellwether.labels import label_windows
    from tapelab.bellwether.monitoring import track_influence
    from tapelab.bellwether.own.features import add_own_features
    from tapelab.bellwether.own.finding import judge_own_features
    from tapelab.bellwether.plausibility import check_sample
    from tapelab.bellwether.regression.ols import regress_influence
    from tapelab.bellwether.regression.own import regress_on_own
    from tapelab.bellwether.regression.robustness import check_robustness
    from tapelab.bellwether.regression.stability import compare_networks
    from tapelab.bellwether.reliance import measure_reliance
    from tapelab.bellwether.report.controls import controls_section
    from tapelab.bellwether.report.front import write_report, write_score_report
    from tapelab.bellwether.report.impact import impact_section
    from tapelab.bellwether.report.influence import influence_section
    from tapelab.bellwether.report.network import network_section
    from tapelab.bellwether.report.over_time import over_time_section
    from tapelab.bellwether.report.own import own_section
    from tapelab.bellwether.report.prediction import prediction_section
    from tapelab.bellwether.report.regression import regression_section
    from tapelab.bellwether.report.tables import export_tables
    from tapelab.bellwether.sample import sample_day
    from tapelab.bellwether.spans import assign_splits
    from tapelab.bellwether.stock_days import choose_stock_days, count_sample
    from tapelab.bellwether.streaming import sample_file
    from tapelab.bellwether.summaries import summarise_influence
    from tapelab.bellwether.verdict import judge_study, judge_untrained
    from tapelab.own.features import require_same_columns

declare_steps(globals())
