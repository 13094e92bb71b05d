"""From a file with a fault to the dollars of its orders."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from tapelab.extrema.fills import simulate_orders
from tapelab.extrema.levels import find_levels
from tapelab.extrema.rolls import contract_of
from tapelab.extrema.rules import LevelRules
from tapelab.extrema.ticks import build_day_ticks, join_contract_ticks
from tapelab.readers.frames import read_frames
from tests.extrema.tapes import ES
from tests.readers.files import write

SHORT = LevelRules(window=30, min_width=15, max_width=28, rebound_sizes=(15,))
# A trough, a rise, and a fall to one step below the trough, which fills a buy at it. In steps above 4,200.
FILLED = [*range(12, 0, -1), *range(12), *range(12, -2, -1)]


def first_contract(path, rules, **options):
    parts = read_frames("ticks", path, **options).parts
    contract = contract_of(next(iter(parts)))
    days = {
        name: build_day_ticks(part, contract, ES).ticks for name, part in parts.items() if contract_of(name) == contract
    }
    ticks = join_contract_ticks(days, contract, date.min, date.max)
    return ticks, find_levels(ticks, contract, rules, ES.tick_size)


def first_profit(path):
    return simulate_orders(*first_contract(path, SHORT), ES, 3, 50, ["through"])["profit"][0]


def test_a_print_at_zero_is_no_stop(tmp_path):
    prices = [4200 + steps / 4 for steps in FILLED] + [0] + [4200 + steps / 4 for steps in range(17)]
    path = write(tmp_path / "a.csv", "time,price,size", *(f"{1709564400 + n},{p},1" for n, p in enumerate(prices)))
    assert first_profit(path) == pytest.approx(15 * 12.5 - 4.2)


def test_a_continuous_symbols_roll_is_no_rebound(tmp_path):
    trades = [(7, steps) for steps in FILLED] + [(8, 200), (8, 201)]
    rows = [
        f"{1709564400 + n},{number},T,N,{4200 + steps / 4:.2f},1,ES.c.0" for n, (number, steps) in enumerate(trades)
    ]
    path = write(tmp_path / "a.csv", "ts_event,instrument_id,action,side,price,size,symbol", *rows)
    assert first_profit(path) == pytest.approx(-12.5 - 4.2)


def test_real_es_with_forty_bad_prints_has_its_own_levels(real_data, tmp_path):
    trades = pl.concat(read_frames("ticks", real_data / "futures/es-trades.zip", timezone="UTC").parts.values())
    bad = pl.int_range(pl.len()).is_in(np.random.default_rng(0).choice(trades.height, 40, replace=False).tolist())
    trades.select("time", "size", pl.col("price") / 1e9 + 45 * bad).write_parquet(tmp_path / "es.parquet")
    _, levels = first_contract(tmp_path / "es.parquet", LevelRules(rebound_sizes=(15,)))
    assert (levels.height, levels["touched"].count(), (levels["outcome"] == "rebound").sum()) == (219, 182, 32)
