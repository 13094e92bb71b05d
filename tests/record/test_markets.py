"""Two markets of a study in one store, through deployed retraining, promotion and daily scoring."""

import uuid
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.cli.main import main
from tapelab.deployments.runs import DeployedRun, Trigger
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES
from tapelab.markets.landmarks import Landmarks
from tapelab.store.files import Store
from tapelab.store.models import Models, models_in_use
from tests.record.inputs import QUICK_EXTREMA, candles, futures_days, weekdays, write

ENDS = {"sender": 7, "receiver": 11}  # addresses


def deployed(study, action, **values):
    run = DeployedRun(STUDIES[study], action, values, Trigger(str(uuid.uuid4()), datetime.now(UTC), scheduled=False))
    return (run.score if action == "score" else run.run_study)().summary


def chain_market(folder, name, seed):
    prices = [str(write(folder / f"{name}.csv", candles(130, seed, 10.0**seed)))]
    days = [{"prices": prices, "market": name, "date": date(2020, 4, day)} for day in (22, 23)]
    return {"prices": prices, "market": name, "end": date(2020, 4, 20), "seeds": 1}, days


def extrema_market(folder, name, seed):
    tables = list(futures_days(weekdays(4), 5000.0 * seed, seed, trades=3000).values())
    files = [str(write(folder / f"{name}-{number}.csv", rows)) for number, rows in enumerate(tables)]
    days = [{"ticks": [file], "instrument": name, "timezone": "UTC"} for file in files[2:]]
    return {"ticks": files[:2], "instrument": name, "crossing": False, "placebos": 39, **QUICK_EXTREMA}, days


@pytest.mark.parametrize(
    ("study", "make", "names"), [("chain", chain_market, ["ETH", "DGD"]), ("extrema", extrema_market, ["ES", "NQ"])]
)
def test_two_markets_in_one_store_give_what_each_gives_alone(study, make, names, tmp_path):
    markets = {name: make(tmp_path, name, seed) for seed, name in enumerate(names, 1)}
    shared, alone = str(tmp_path / "desk"), str(tmp_path / "alone")
    for training, _ in markets.values():
        trained = deployed(study, "retrain", **training, store=shared)
        assert main(["models", "promote", study, trained.model, "--store", shared]) == 0
    in_use = models_in_use(Store(shared), study)
    assert sorted(in_use) == sorted(names)
    for day in range(2):
        for _, days in markets.values():
            deployed(study, "score", **days[day], store=shared)

    first = names[0]
    assert (
        main(
            ["models", "promote", study, str(in_use[first].check_out(Store(shared), tmp_path / "m")), "--store", alone]
        )
        == 0
    )
    for day in markets[first][1]:
        deployed(study, "score", **day, store=alone)
    rows, expected = (tapelab.read_record(study, first, store=store).drop("recorded_at") for store in (shared, alone))
    assert rows["day"].n_unique() == 2
    assert_frame_equal(rows, expected)
    assert set(tapelab.read_record(study, names[1], store=shared)["model"]) == {in_use[names[1]].name}
    with pytest.raises(InputError, match="give the `market`"):
        deployed(
            study,
            "score",
            **{name: value for name, value in day.items() if name not in ("market", "instrument")},
            store=shared,
        )


def test_a_model_is_for_the_market_that_it_was_named_for(tmp_path):
    training, _ = chain_market(tmp_path, "ETH", 1)
    folder = tapelab.run("chain", **training, out=tmp_path / "run").folder
    with pytest.raises(InputError, match="was trained for the market ETH, not for DGD"):
        tapelab.score("chain", model=folder, prices=training["prices"], market="DGD", out=tmp_path / "scores")
    with pytest.raises(InputError, match="was trained for the market ETH, not for DGD"):
        Models(Store(), "chain", "DGD").add(folder)


def by_day(*values, first=1):
    return {date(2024, 1, day): value for day, value in enumerate(values, first)}


@pytest.mark.parametrize(
    ("other", "conflict"),
    [
        (Landmarks(prices=by_day(101, 250, 99), transactions=by_day(500, 510, 90)), None),  # one bad or partial day
        (Landmarks(prices=by_day(80, first=4)), None),
        (Landmarks(prices=by_day(-37, first=4)), None),
        (Landmarks(prices=by_day(115, 116, 114)), "the price is 115 on 2024-01-01, against 100"),
        (Landmarks(prices=by_day(360, first=30)), "the price is 360 on 2024-01-30, against 100 on 2024-01-03"),
        (Landmarks(transactions=by_day(400, 650, 520)), "2024-01-01 has 400 transactions, not 500"),
        (Landmarks(prices=by_day(20, first=4), product="CL"), None),
        (Landmarks(symbols=["BAC", "IBM"]), None),
        (Landmarks(symbols=["IBM"]), "it has stocks such as IBM, and none such as BAC"),
        (Landmarks(token="0xb"), "the token is 0xb, not 0xa"),
    ],
)
def test_landmarks_tell_another_market_from_another_source_of_the_same(other, conflict):
    ours = Landmarks(prices=by_day(100, 100, 100), transactions=by_day(500, 505, 520), token="0xa")
    ours = ours.model_copy(update={"product": "CL", "symbols": ["BAC"]}).thinned()
    assert (ours.conflict(other) or "")[: len(conflict or "x")] == (conflict or "")


def test_chain_takes_its_name_from_the_ticker_and_refuses_another_tokens_transfers(tmp_path):
    prices = write(tmp_path / "prices.csv", candles(70).with_columns(symbol=pl.lit("ETH-USD")))

    def transfers(token, a_day):
        times = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(number / a_day) for number in range(71 * a_day)]
        parties = {end: [f"0x{number % size:040x}" for number in range(len(times))] for end, size in ENDS.items()}
        return write(
            tmp_path / f"{token}-{a_day}.csv", pl.DataFrame({"time": times, "token": f"0x{token:040x}", **parties})
        )

    trained = tapelab.run("chain", prices=prices, transactions=transfers(1, 8), seeds=1, out=tmp_path / "run")
    assert trained.summary.market == "ETH-USD"
    for other, cause in (
        (transfers(2, 8), "the token is 0x0+2, not 0x0+1"),
        (transfers(1, 6), "has 6 transactions, not 8"),
    ):
        with pytest.raises(InputError, match=cause):
            tapelab.score("chain", model=trained.folder, prices=prices, transactions=other, out=tmp_path / "scores")
