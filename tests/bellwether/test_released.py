"""A run folder saved by tapelab at commit 2623099 must still open, and score as it did there.

`released/` holds that folder's summary and model, trained on `write_input`, and `expected.json`, which is `fingerprint`
of that version's own scoring.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import tapelab
from tapelab.bellwether.params import Score
from tapelab.flows.bellwether import score

RELEASED = Path(__file__).parent / "released"
CALLS = ["network", "majority", "bounce", "logistic", "symbol_majority", "symbol_logistic", "price_logistic"]


def write_input(folder):
    """Four days of arithmetic, which no library's random numbers can change."""
    trades, quotes, bid = [], [], 2000
    for number in range(4 * 800):
        noise = pow(number + 2, 65537, 1_000_003)
        time, bid = datetime(2018, 1, 2 + number // 800, 10) + timedelta(seconds=3 * number), bid + noise % 3 - 1
        quotes.append((time, "A", bid / 100, 100 + noise % 700, (bid + 1) / 100, 100 + noise % 900))
        price = (bid + noise // 3 % 2) / 100
        trades.append((time + timedelta(seconds=1 + noise % 2), "A", "NPK"[noise // 7 % 3], price, 1 + noise % 500))
    tables = {
        "trades": pl.DataFrame(trades, ["time", "symbol", "venue", "price", "size"], orient="row"),
        "quotes": pl.DataFrame(quotes, ["time", "symbol", "bid", "bid_size", "ask", "ask_size"], orient="row"),
    }
    for name, table in tables.items():
        table.with_columns(pl.col("time").dt.replace_time_zone("America/New_York")).write_parquet(
            folder / f"{name}.parquet"
        )
    return {name: folder / f"{name}.parquet" for name in tables} | {"min_trades": 1}


def fingerprint(folder):
    calls, influence = (pl.read_parquet(folder / f"tables/{name}.parquet") for name in ("predictions", "influence"))
    return {
        "calls": {name: "".join(calls[name].cast(pl.Int8).cast(pl.String)) for name in CALLS},
        "probability": calls["probability"].gather_every(10).to_list(),
        "influence": influence["influence"].gather_every(157).to_list(),
    }


def test_a_released_model_scores_as_it_did(tmp_path):
    summary = score.fn(Score(model=RELEASED, out=tmp_path / "scored", **write_input(tmp_path)))
    ours, expected = fingerprint(tmp_path / "scored"), json.loads((RELEASED / "expected.json").read_text())
    assert ours["calls"] == expected["calls"]
    assert ours["probability"] == pytest.approx(expected["probability"], abs=1e-5)
    assert ours["influence"] == pytest.approx(expected["influence"], rel=1e-3)
    assert (summary.metrics["trees_accuracy"], summary.metrics["bounce_log_loss"]) == (None, None)
    assert summary.metrics["logistic_log_loss"] > 0


def test_a_released_run_folder_opens():
    assert tapelab.load_run(RELEASED).model.scorer.card.architecture.family == "sequence"
