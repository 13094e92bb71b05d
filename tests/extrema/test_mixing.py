import numpy as np
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.extrema.mixing import require_one_contract
from tapelab.extrema.params import Params
from tapelab.extrema.simulate import random_walk
from tapelab.flows.extrema import study
from tapelab.readers.frames import read_frames
from tests.extrema.tapes import ticks

COUNT = 60_000
STEP = 250_000_000  # of ES and NQ, in the readers' units


def mixed(price, gap, share=0.5, contracts=2):
    """A `share` of the trades are of other contracts, each `gap` steps above the last, with a bounce of their own."""
    rng = np.random.default_rng(0)
    other = gap * rng.integers(1, contracts, len(price)) + rng.integers(0, 2, len(price))
    return price + other * (rng.random(len(price)) < share)


def walk():
    return random_walk(np.random.default_rng(1), COUNT, 0.88)


@pytest.mark.parametrize(
    ("gap", "share", "contracts"), [(5, 0.5, 2), (-200, 0.5, 2), (200, 0.002, 2), (40, 0.9, 12), (50_000, 0.3, 3)]
)
def test_mixed_contracts_are_refused(gap, share, contracts):
    with pytest.raises(InputError, match="mix contracts"):
        require_one_contract(ticks(mixed(walk(), gap, share, contracts)), "unnamed")


def test_contracts_that_overlap_only_around_a_roll_are_refused():
    price = walk()
    price[30_000:30_500] = mixed(price[30_000:30_500], 200)
    price[30_500:] += 200
    with pytest.raises(InputError, match=r"2024-03-04 23:20:0\d UTC .* about 20[01] steps"):
        require_one_contract(ticks(price), "unnamed")


def test_one_contract_passes_with_its_rolls_gaps_bad_prints_and_a_wide_spread():
    rng = np.random.default_rng(0)
    for price in (
        walk() + 200 * (np.arange(COUNT) // 400),
        walk() + np.cumsum(rng.integers(-60, 61, COUNT) * (rng.random(COUNT) < 0.05)),
        walk() + 5000 * (np.arange(COUNT) % 2000 == 7),
        np.rint(np.cumsum(rng.normal(0, 1.5, COUNT)) + rng.choice([-1, 1], COUNT) * rng.uniform(0.5, 5, COUNT)),
    ):
        assert require_one_contract(ticks(price), "unnamed") is None


@pytest.mark.parametrize("name", ["es-trades.zip", "other-layouts/nq-semicolons.csv"])
def test_real_trades_pass_alone_and_are_refused_with_a_back_month(real_data, name):
    parts = read_frames(
        "ticks", real_data / "futures" / name, timezone="UTC", sides={"ask": "unknown", "bid": "unknown"}
    ).parts
    price = pl.concat(parts.values())["price"].to_numpy() // STEP
    require_one_contract(ticks(price), name)
    with pytest.raises(InputError, match="mix contracts"):
        require_one_contract(ticks(mixed(price, 12, 0.02)), name)


def test_the_study_refuses_a_mixed_file_and_takes_the_mend(tmp_path):
    price = walk()[:600]
    rows = ticks(both := mixed(price, 200)).select(time="start", price=pl.col("price") / 4, size=1)
    rows.with_columns(expiry=np.where(both == price, "ESH4", "ESM4")).write_csv(tmp_path / "es.csv")
    given = {"ticks": tmp_path / "es.csv", "instrument": "ES", "out": tmp_path / "run"}
    with pytest.raises(InputError, match=r"--columns\.contract"):
        study.fn(Params(**given))
    assert not (tmp_path / "run").exists()
    assert study.fn(Params(**given, columns={"contract": "expiry"})).counts["ticks"] <= (both == price).sum()


@pytest.mark.parametrize("seconds", [8, 60, 200])
def test_the_wide_spread_before_each_announcement_passes(seconds):
    price, pause = walk(), np.full(COUNT, 1000.0)
    for start in (9000, 30_000, 52_000):
        price[start : start + 600] = price[start] + 18 * (np.arange(600) % 2)
        pause[start : start + 600] = 1000 * seconds / 600
    assert require_one_contract(ticks(price, pause.cumsum()), "ESH4") is None
