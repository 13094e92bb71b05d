"""Levels, features and a backtest done the plain way, with pandas, SciPy and backtesting.py and nothing of tapelab."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from backtesting import Backtest, Strategy
from scipy.signal import find_peaks

FIELDS = ["bid_volume", "ask_volume", "bid_trades", "ask_trades", "bid_max_size", "ask_max_size"]
LEVEL_COLUMNS = [
    *("rebound_size", "qualified", "peak", "kind", "left", "right", "prominence"),
    *("approached", "touched", "ended", "outcome"),
]


def sliding_levels(price: np.ndarray, rules: Any) -> pd.DataFrame:
    """SciPy's `find_peaks` on the trailing window at every tick, and each live level moved on a tick at a time."""
    series = {kind: kind * price.astype(float) for kind in (1, -1)}
    considered, levels = set(), []
    live: dict[tuple[int, int, float], dict[str, Any]] = {}
    waiting = defaultdict(list)  # armed levels, by kind and by the price that approaches them
    near: list[dict[str, Any]] = []
    for tick in range(rules.window - 1, len(price)):
        for kind, x in series.items():
            for passed in range(int(x[tick - 1]) + 1, int(x[tick]) + 1):
                near += waiting.pop((kind, passed), [])
        moved, near = near, []
        first = tick - rules.window + 1
        for level in moved:
            _move(level, series[level["kind"]][tick], tick, rules, live, waiting, near)
        for kind, x in series.items():
            peaks, shape = find_peaks(x[first : tick + 1], width=(rules.min_width, rules.max_width), rel_height=1)
            for at, peak in enumerate((peaks + first).tolist()):
                if peak in considered:
                    continue
                considered.add(peak)
                for size in rules.rebound_sizes:
                    if x[peak : tick + 1].max() > x[peak] or (size, kind, x[peak]) in live:
                        continue
                    bases = [shape["left_ips"][at] + first, shape["right_ips"][at] + first, shape["prominences"][at]]
                    values = [size, tick, peak, kind, *bases, None, None, None, "live"]
                    level = dict(zip(LEVEL_COLUMNS, values, strict=True), height=x[peak], armed=False)
                    levels.append(live.setdefault((size, kind, x[peak]), level))
                    _move(level, x[tick], tick, rules, live, waiting, near)
    return pd.DataFrame(levels, columns=LEVEL_COLUMNS).sort_values(["rebound_size", "qualified", "peak"])


def _move(level: dict, now: float, tick: int, rules: Any, live: dict, waiting: dict, near: list) -> None:
    away = level["height"] - now
    if not level["armed"] and away > rules.approach:
        level["armed"] = True
        waiting[level["kind"], int(level["height"]) - rules.approach].append(level)
        return
    if not level["armed"]:
        level["outcome"] = "passed" if away < 0 else "live"
    else:
        level["approached"] = level["approached"] or tick
        level["touched"] = level["touched"] or (tick if away <= 0 else None)
        if away <= -rules.stop:
            level["outcome"] = "crossing"
        elif away >= level["rebound_size"]:
            level["outcome"] = "rebound" if level["touched"] else "unfilled"
    if level["outcome"] == "live":
        near.append(level)
    else:
        level["ended"] = tick
        del live[level["rebound_size"], level["kind"], level["height"]]


def looped_features(ticks: pd.DataFrame, levels: pd.DataFrame, rules: Any) -> pd.DataFrame:
    """Table 1, a level at a time, by its peak."""
    values, price = ticks[FIELDS].fillna(0).to_numpy(float), ticks["price"].to_numpy()
    approaches = levels.dropna(subset="approached").drop_duplicates("peak").astype({"approached": int})
    rows = []
    for level in approaches.sort_values(["approached", "peak"]).to_dict("records"):
        span = slice(int(np.ceil(level["left"])), int(level["right"]) + 1)
        row = {"peak": level["peak"]}
        totals = np.zeros(6)
        for offset in range(rules.offsets + 1):
            there = values[span][price[span] == price[level["peak"]] - level["kind"] * offset]
            vb, va, tb, ta, ob, oa = sums = there.sum(axis=0)
            at_price = [
                vb + va,
                *sums,
                len(there),
                _over(vb, va),
                _over(tb, ta),
                _over(ob, oa),
                _over(vb + va, len(there)),
            ]
            row |= {f"PL{number}_{offset}": value for number, value in enumerate(at_price)}
            totals += sums
        height = -level["kind"] * level["prominence"]
        whole = [*totals[[1, 0, 3, 2]], totals[:2].sum(), level["kind"], level["right"] - level["left"]]
        row |= {f"PL{number}": value for number, value in enumerate([*whole, level["prominence"], height], 12)}
        long, short = (
            [
                _over(*pair)
                for pair in values[max(level["approached"] - back, 0) : level["approached"]].sum(0).reshape(3, 2)
            ]
            for back in (rules.long_window, rules.short_window)
        )
        rows.append(row | {f"MS{number}": value for number, value in enumerate([*long[:2], *np.subtract(long, short)])})
    return pd.DataFrame(rows).set_index("peak")


def _over(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan


def backtest(prices: pd.Series, approaches: pd.DataFrame, instrument: Any, stop: int, capital: float) -> Backtest:
    """A bar for every tick, and a bracket order at each approach. It fills on touch."""
    first_at = approaches.sort_values(["approached", "peak"]).drop_duplicates("approached")
    plans = {row["approached"]: row for row in first_at.to_dict("records")}

    class Rebound(Strategy):
        def init(self) -> None:
            self.tick = 0

        def next(self) -> None:
            self.tick += 1
            if self.orders and not self.position:
                order = self.orders[0]
                if np.sign(order.size) * (self.data.Close[-1] - order.tp) >= 0:
                    order.cancel()
            if (plan := plans.get(self.tick)) and not self.orders and not self.position:
                level, step = plan["price"], plan["kind"] * instrument.tick_size
                send = self.sell if plan["kind"] > 0 else self.buy
                send(
                    size=int(instrument.point_value),
                    limit=level,
                    sl=level + stop * step,
                    tp=level - plan["rebound_size"] * step,
                )

    bars = pd.DataFrame(dict.fromkeys(["Open", "High", "Low", "Close"], prices))
    return Backtest(bars, Rebound, cash=capital, margin=0.01, commission=(instrument.fee / 2, 0), finalize_trades=True)
