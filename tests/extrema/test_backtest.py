from datetime import timedelta
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest

from tapelab.extrema.backtest import as_numbers, statistics
from tapelab.extrema.fills import one_position, simulate_orders
from tapelab.extrema.levels import find_levels
from tapelab.extrema.performance import deflated_sharpe, sharpe, trade_statistics
from tapelab.extrema.rules import LevelRules
from tests.extrema.peers import plain_backtest
from tests.extrema.tapes import ES, OPEN, simulated_events, to_ticks


@pytest.mark.parametrize(("seed", "reversal", "size"), [(0, 0.5, 15), (1, 0.8, 5)])
def test_touch_fills_agree_with_a_plain_backtesting_py_strategy(seed, reversal, size):
    series = to_ticks(simulated_events(days=4, ticks_per_day=5000, seed=seed, reversal=reversal))
    approaches = find_levels(series, "", LevelRules(rebound_sizes=(size,)), 0.25).drop_nulls("approached")
    trades = one_position(simulate_orders(series, approaches, ES, 3, 0, ["touch"]))
    prices = series.select(time="start", price=pl.col("price") * 0.25)
    expected = plain_backtest(prices, approaches, ES, 3, 100_000)

    assert trades.height > 20
    columns = ["EntryBar", "ExitBar", "EntryPrice", "ExitPrice", "PnL"]
    ours = trades.select("entry_tick", "exit_tick", "entry_price", "exit_price", "profit")
    np.testing.assert_allclose(ours, expected["_trades"][columns].to_numpy(float))
    assert {round(size * 12.5 - 4.2, 2), -41.7} <= set(trades["profit"])
    wanted = as_numbers(expected)
    assert wanted.pop("Commissions [$]") == pytest.approx(4.2 * trades.height)
    assert as_numbers(statistics(prices, trades, ES, 100_000)) == pytest.approx(wanted)


def test_table_4_worked_out_by_hand():
    profits, minutes = [-40.0, 180.0, 100.0, -40.0, -60.0, -20.0, 30.0], [6, 90, 30, 6, 12, 6, 30]
    entries = [OPEN + timedelta(hours=2 * number) for number in range(7)]
    exits = [entry + timedelta(minutes=held) for entry, held in zip(entries, minutes, strict=True)]
    trades = pl.DataFrame({"entry_time": entries, "exit_time": exits, "profit": profits})
    rows = trade_statistics(
        trades.with_columns(quantity=1), pl.Series([40.0, 50.0, 60.0]), 30, ES.model_copy(update={"fee": 4.0})
    )
    actual = {scope: [value for own, _, value in rows if own == scope] for scope in ("winners", "losers", "all")}
    assert actual["winners"] == pytest.approx([3, 12, 180, 30, 310, 310 / 3, 1.5, 2.5, 50, 1])
    assert actual["losers"] == pytest.approx([4, 16, -20, -60, -160, -40, 0.2, 0.5, 7.5, 0])
    assert actual["all"][10:] == pytest.approx([10, 300 / 7, 10, 50, 5 * 252**0.5, 120, 1.5, 2, 2, 3])


def test_the_deflated_sharpe_ratio_worked_out_by_hand():
    daily = [1.1, -0.9] * 50  # no skew, and a kurtosis of 1, so the variance term is 1
    ratio = 0.1 / np.sqrt(100 / 99)
    assert sharpe(daily) == pytest.approx(ratio * np.sqrt(252))
    assert deflated_sharpe(daily, [2.0]) == pytest.approx(NormalDist().cdf(ratio * np.sqrt(99)))
    tried = np.sqrt(252) * 0.05 * np.array([-1, 1] * 3) * np.sqrt(5 / 6)  # a daily spread of 0.05
    best_of_six = 0.42278 * 0.96742 + 0.57722 * 1.54385
    expected = NormalDist().cdf((ratio - 0.05 * best_of_six) * np.sqrt(99))
    assert deflated_sharpe(daily, list(tried)) == pytest.approx(expected, abs=1e-3)
    assert deflated_sharpe([5.0, 5.0, 5.0], [1.0, 2.0]) is None
