"""The findings and their controls."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from tapelab.extrema.card import strategy_to_save
from tapelab.extrema.drift import MINUTES, drift_while_held, expected_moves, measure_price_moves
from tapelab.extrema.fills import ladder, simulate_orders
from tapelab.extrema.levels import find_levels
from tapelab.extrema.placebos import NEIGHBOURS, like_approaches, shuffled_within, trade_placebos
from tapelab.extrema.rules import LevelRules, Terms
from tapelab.extrema.strategies import take
from tapelab.extrema.verdict import Earnings, judge_study
from tapelab.statistics.findings import Check
from tests.extrema.tapes import ES, OPEN, simulated_events, ticks, to_ticks

TERMS = Terms(instrument=ES, levels=LevelRules(rebound_sizes=(9,)), latency_ms=50, fills="queue", ladder=ladder(True))
GAINS = 300 + np.random.default_rng(0).normal(0, 100, 30)
LOSING_PLACEBOS = np.full(99, -1e6)
OPEN_MINUTE = 16 * 60  # 15:00 UTC is 09:00 in Chicago, where the trading day opened at 17:00


def result(daily=GAINS, less_drift=GAINS, placebos=LOSING_PLACEBOS, touches=200):
    return verdict(rebound=earned(daily, less_drift, placebos, touches)).result


def earned(daily=GAINS, less_drift=GAINS, placebos=LOSING_PLACEBOS, touches=200):
    return Earnings(daily=daily, daily_less_drift=less_drift, placebos=placebos, touches=touches)


def verdict(prefer="rebound", **earnings):
    return judge_study(earnings, TERMS, prefer, 0)


def test_the_two_strategies_share_the_5_percent():
    borderline = earned(placebos=np.append(LOSING_PLACEBOS[:96], [1e6] * 3))  # p = 0.04
    assert verdict(rebound=borderline).result == "signal"
    assert verdict(rebound=borderline, crossing=earned(-GAINS)).result == "no-signal"
    assert verdict(rebound=borderline, crossing=earned()).findings["rebound"].found


@pytest.mark.parametrize("prefer", ["rebound", "crossing"])
def test_the_saved_strategy_is_one_that_was_found(prefer):
    def saved(rebound, crossing):
        findings = verdict(rebound=earned(rebound * GAINS), crossing=earned(crossing * GAINS)).findings
        return strategy_to_save(findings, prefer)

    assert [saved(1, -1), saved(-1, 1), saved(1, 1), saved(-1, -1)] == ["rebound", "crossing", prefer, prefer]


def test_the_finding_needs_all_three_checks():
    assert result() == "signal"
    assert result(daily=-GAINS) == "no-signal"  # it loses far less than its placebos
    assert result(less_drift=GAINS - GAINS.mean()) == "no-signal"
    assert result(placebos=np.full(99, GAINS.sum() - 1e-9)) == "no-signal"  # the same trades, summed in another order


def test_the_finding_needs_200_touches_and_five_days():
    assert result(touches=199) == "too-little-data"
    assert result(GAINS[:4], GAINS[:4], placebos=np.full(99, 1e6)) == "too-little-data"


def test_one_lucky_day_is_no_finding():
    daily = np.append(np.zeros(29), 1e5)
    assert result(daily, daily) == "no-signal"


@pytest.mark.parametrize("days", [6, 15, 60])
def test_trades_that_just_break_even_are_found_in_at_most_5_percent_of_draws(days):
    rng = np.random.default_rng(days)
    trades = rng.poisson(8, (500, days))
    profits = 225 * rng.binomial(trades, 41.7 / 225) - 41.7 * trades
    assert [result(daily, daily) for daily in profits].count("signal") <= 25


@pytest.fixture(scope="module")
def market():
    """The orders and approaches of a market that rises every morning and falls every afternoon."""
    series = to_ticks(simulated_events(world="clock", days=20))
    levels = find_levels(series, "ESH4", TERMS.levels, ES.tick_size).drop_nulls("approached")
    orders = simulate_orders(series, levels, ES, 3, 50, ["paper", "queue"])
    return orders, levels.with_columns(model=pl.lit("first"), headline=True)


def against_placebos(market, rule):
    orders, approaches = market
    decided = approaches.with_columns(take=rule)
    profit = take(orders.filter(fills="queue"), decided.filter("take"))["profit"].sum()
    placebos = trade_placebos(orders, {"first": decided}, TERMS, 99, 0)["profit"]
    return profit, placebos, Check.beats_placebos("", round(profit, 2), placebos.round(2).to_list()).passed


@pytest.mark.parametrize("rule", [pl.lit(True), pl.col("kind") == -1, pl.lit(False)], ids=["all", "longs", "none"])
def test_where_there_is_no_choice_each_placebo_makes_the_models_own_trades(market, rule):
    profit, placebos, passed = against_placebos(market, rule)
    np.testing.assert_allclose(placebos, profit)
    assert not passed


def test_placebos_earn_what_the_clock_gives_but_not_what_foresight_does(market):
    morning = pl.col("time").dt.hour().cast(pl.Int32) * 60 + pl.col("time").dt.minute() < 17 * 60 + 45
    profit, placebos, _ = against_placebos(market, morning == (pl.col("kind") == -1))
    assert profit > 1000
    assert placebos.mean() > 0.8 * profit
    assert against_placebos(market, pl.col("outcome") == "rebound")[2]


def test_choices_by_chance_beat_their_placebos_about_one_time_in_twenty(market):
    rng, approaches = np.random.default_rng(0), market[1]
    chance = np.where(approaches["kind"] == -1, 0.6, 0.1)
    passes = [against_placebos(market, pl.Series(rng.random(len(chance)) < chance))[2] for _ in range(100)]
    assert 1 <= sum(passes) <= 10


def test_a_placebo_keeps_the_count_of_each_model_side_and_time_of_day(market):
    rng = np.random.default_rng(0)
    approaches = market[1].with_columns(model=(pl.col("day") > date(2024, 1, 12)).cast(pl.String))
    groups, decisions = like_approaches(approaches, TERMS), rng.random(approaches.height) < 0.3
    placebo = shuffled_within(decisions, groups, rng)
    assert (placebo != decisions).mean() > 0.3
    np.testing.assert_array_equal(np.bincount(groups, placebo), np.bincount(groups, decisions))
    assert np.bincount(groups).max() == NEIGHBOURS
    grouped = approaches.with_columns(group=groups).sort(pl.col("time").dt.time())
    assert grouped.select("group", "model", "kind").n_unique() == len(set(groups))
    assert all(part["group"].is_sorted() for part in grouped.partition_by("model", "kind"))


def test_the_drift_worked_out_by_hand():
    # Three days of two minutes, which move by (1, 3), (3, 3) and (8, −6) steps.
    minutes = np.array([0, 0, 1, MINUTES, MINUTES + 1, 2 * MINUTES, 2 * MINUTES + 1])
    series = ticks(np.cumsum([100, 1, 3, 3, 3, 8, -6]), 60_000 * minutes)
    days = series["day"].unique().sort().to_list()
    drift = expected_moves(measure_price_moves(series, days[0], ES), days) / ES.tick_value
    # The first day's clock is the others' mean, (5.5, −1.5), which already adds up to its own move.
    np.testing.assert_allclose(drift[:, OPEN_MINUTE : OPEN_MINUTE + 2], [[5.5, -1.5], [6, 0], [0.5, 1.5]])
    assert np.count_nonzero(drift) == 5

    def at(day, seconds):
        return OPEN + timedelta(days=day, seconds=seconds)

    trades = pl.DataFrame(
        {"direction": [1, -1], "entry_time": [at(0, 30), at(1, 30)], "exit_time": [at(0, 80), at(2, 60)]}
    )
    np.testing.assert_allclose(
        drift_while_held(trades.with_columns(quantity=pl.Series([1, 2])), drift, days, ES),
        [5.5 / 2 - 1.5 / 3, -2 * (3 + 0 + 0.5)],
    )


def test_a_drift_by_the_day_plus_one_by_the_clock_is_recovered_exactly():
    rng, days = np.random.default_rng(0), [date(2024, 1, 1) + timedelta(number) for number in range(7)]
    planted = rng.normal(size=(7, 1)) + rng.normal(size=MINUTES)
    moves = pl.DataFrame(
        {"date": pl.Series(days).gather(np.arange(7).repeat(MINUTES)), "minute": np.tile(np.arange(MINUTES), 7)}
    )
    np.testing.assert_allclose(expected_moves(moves.with_columns(gain=planted.ravel()), days), planted)
