"""python -m benchmarks.orders.fill_models: where the fills that ticks allow differ from the exact ones.

Each probe is the study's own order for one contract, sent at a random tick: a limit 1 to 3 distances from the last
trade, a stop 3 beyond it and a target 5 back, with 50 ms of latency. A distance is the sample's median change of price,
so that the order is alike in every market. `through` is not shown the book. It needs
TAPELAB_REAL_DATA.
"""

from collections.abc import Iterator
from datetime import date, time

import numpy as np
import polars as pl

from benchmarks.orders import samples
from benchmarks.orders.samples import Sample
from tapelab.extrema.fills import FILLED_ORDER, work_plans
from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import Strategy
from tapelab.extrema.ticks import build_day_ticks, join_contract_ticks
from tapelab.readers.futures import BOOK
from tapelab.readers.replay import replay_orders
from tapelab.schemas.inputs import FUTURES_PRICE_UNITS
from tests.extrema import exchange

PROBES, MODELS, BLOCKS = 5000, ["queue", "through", "paper"], 20


def compare(sample: Sample, strategy: Strategy) -> Iterator[dict[str, object]]:
    """Profits are in distances an order. Near probes share their fate, so the errors come from blocks of time."""
    tick_size = sample.step / FUTURES_PRICE_UNITS
    market = Instrument(
        tick_size=tick_size, point_value=1 / tick_size, fee=0, exchange_timezone="UTC", session_start=time(0)
    )
    days = dict(replay_orders(sample.days, "").days)
    parts = {name: build_day_ticks(day.events, "", market).ticks for name, day in days.items()}
    ticks, rng = join_contract_ticks(parts, "", date.min, date.max), np.random.default_rng(0)
    price = ticks["price"].to_numpy()
    distance, sent, kind = (
        int(np.median(abs(np.diff(price)))),
        rng.choice(len(price), PROBES),
        rng.choice([1, -1], PROBES),
    )
    level = price[sent] + kind * distance * rng.integers(1, 4, PROBES)
    plans = pl.DataFrame({"sent": sent, "kind": kind, "level": level}).sort("sent", maintain_order=True)
    plans = plans.with_columns(rebound_size=5 * distance, quantity=1, latency=50 * 10**6)
    logs = {name: day.log for name, day in days.items()}
    trades_only = ticks.with_columns(pl.when(False).then(pl.col(BOOK)))
    orders = pl.concat(
        work_plans(trades_only if name == "through" else ticks, plans, market, 3 * distance, [name], strategy, logs)
        for name in ["exact", *MODELS]
    )
    orders = orders.with_columns(filled=FILLED_ORDER, profit=pl.col("profit") / distance)
    exact = orders.filter(fills="exact")
    for name in MODELS:
        own = orders.filter(fills=name)
        gains = (own["profit"] - exact["profit"]).to_numpy().reshape(BLOCKS, -1).mean(axis=1)
        yield {
            "sample": sample.name,
            "exact fills": f"{exact['filled'].mean():.0%}",
            "model": name,
            "fills alone": f"{(own['filled'] & ~exact['filled']).mean():.1%}",
            "misses": f"{(~own['filled'] & exact['filled']).mean():.1%}",
            "profit over exact": f"{gains.mean():+.2f} ± {gains.std(ddof=1) / np.sqrt(BLOCKS):.2f}",
        }


def main() -> None:
    simulated = Sample("simulated", {"": exchange.order_events(2_000_000)}, exchange.STEP)
    every = [
        samples.arca(),
        samples.nasdaq(),
        samples.bitstamp(),
        samples.old_bitstamp(samples.bitstamp_log()),
        simulated,
    ]
    for strategy in ("rebound", "crossing"):
        with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_hide_column_data_types=True):
            print(strategy, pl.DataFrame([row for sample in every for row in compare(sample, strategy)]))


if __name__ == "__main__":
    main()
