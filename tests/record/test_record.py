"""The record itself, with made-up forecasts."""

import re
import shlex
import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import log_loss

from tapelab.cli.main import main
from tapelab.errors import InputError
from tapelab.record.book import Record, Scoring, find_record, markets_with_records
from tapelab.record.history import Standard
from tapelab.record.judgement import judge
from tapelab.schemas.records import Outcomes, Predictions, ScoredDays
from tapelab.store.files import Store

FIRST = date(2024, 1, 1)
STANDARD = Standard(seen_until=FIRST - timedelta(1))


def calls(day, symbol="A", seed=0, windows=6, skill=1.0):
    """The outcome follows a hidden lean, which the model sees with a weight of `skill` and the baseline never."""
    rng, day = np.random.default_rng([seed, day, ord(symbol)]), FIRST + timedelta(day)
    lean, noise = rng.normal(size=(2, windows))
    rise = 1 / (1 + np.exp(-skill * lean - (1 - skill) * noise))
    opens = datetime(day.year, day.month, day.day, 15, tzinfo=UTC)
    rows = {
        "day": [day] * windows,
        "series": [symbol] * windows,
        "as_of": [opens + timedelta(seconds=number // 2) for number in range(windows)],
        "subject": [f"{symbol} window {number}" for number in range(windows)],
        "prediction": np.where(rise > 0.5, "up", "down"),
        "probability": np.maximum(rise, 1 - rise),
        "outcome": np.where(rng.random(windows) < 1 / (1 + np.exp(-lean)), "up", "down"),
    }
    covered = ScoredDays.build({"day": [day], "series": [symbol]})
    return covered, Predictions.build(rows).with_columns(rise=rise, baseline_coin=0.5)


def add(*scored, market="X", model="m1", standard=STANDARD, store=None, simulated=False, **options):
    days, predictions = map(pl.concat, zip(*scored, strict=True))
    record = Record(Store(store), "bellwether", market, simulated)
    return record.add(Scoring(model, "signal", standard, days, predictions, **options))


def opened(market="X", store=None):
    return Record(Store(store), "bellwether", market)


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_scorings_ends_as_one_scoring_of_the_last_input(seed, tmp_path):
    rng, last = np.random.default_rng(seed), {}
    for _ in range(10):
        units = {(int(rng.integers(3)), str(rng.choice(["A", "B"]))) for _ in range(2)}
        scored = {unit: calls(*unit, seed=rng.integers(2), windows=int(rng.choice([0, 4, 6]))) for unit in units}
        add(*scored.values())
        last |= scored
        if rng.random() < 0.2:
            day = min(units)[0]
            opened().withdraw(FIRST + timedelta(day), FIRST + timedelta(day))
            last = {unit: one for unit, one in last.items() if unit[0] != day}
        opened().daily()  # so that the cached sums must follow
    add(*last.values(), store=str(tmp_path))
    once = opened(store=str(tmp_path))
    assert_frame_equal(opened().rows().drop("recorded_at"), once.rows().drop("recorded_at"))
    assert_frame_equal(opened().daily(), once.daily())


def test_a_repeat_adds_nothing_a_longer_day_adds_rows_and_a_correction_supersedes_the_day_whole(store_home):
    days, rows = calls(0)
    first = add((days, rows[:4].with_columns(outcome=pl.lit(None, pl.String))))
    add((days, rows))
    files = sorted(store_home.glob("state/**/*"))
    whole = add((days, rows.with_columns(pl.col("probability") + 1e-7)))
    assert sorted(store_home.glob("state/**/*")) == files
    assert whole["recorded_at"].eq(first["recorded_at"][0]).to_list() == [True] * 4 + [False] * 2
    assert whole["outcome"].equals(rows["outcome"])

    add((days, pl.concat([rows[:5], calls(0, seed=1)[1][5:]])))
    assert sorted(opened().rows(every=True)["status"]) == ["current"] * 6 + ["superseded"] * 6
    assert_frame_equal(opened().rows(every=True).filter(status="superseded").drop("status"), whole.drop("status"))


def test_outcomes_follow_the_newest_input_for_every_model():
    days, rows = calls(0, windows=1)
    for model in ("m1", "m2"):
        add((days, rows.with_columns(outcome=pl.lit(None, pl.String))), model=model)
    for outcome in ("up", "flat"):
        touched = add(calls(1, windows=1), outcomes=Outcomes.build(days.with_columns(outcome=pl.lit(outcome))))
        assert touched.filter(day=FIRST)["outcome"].to_list() == [outcome] * 2
        assert opened().daily().filter(day=FIRST)["cases"].to_list() == [outcome == "up"] * 2


def test_markets_simulated_rows_and_training_days_stay_apart():
    for market in ("24/7", "..", "<b>"):
        add(calls(0), market=market)
    add(calls(1), market="..", simulated=True)
    add(calls(0), calls(2), market="24/7", model="m2", standard=Standard(seen_until=FIRST + timedelta(1)))
    assert markets_with_records(Store(), "bellwether") == [("..", False), ("..", True), ("24/7", False), ("<b>", False)]
    assert find_record(Store(), "bellwether", "..").days() == [FIRST]
    assert opened("24/7").days("m2") == [FIRST + timedelta(2)]
    with pytest.raises(InputError, match="name one with --market"):
        find_record(Store(), "bellwether")


def test_the_lead_is_the_difference_of_log_losses_on_each_days_first_model():
    add(*(calls(day, windows=80) for day in range(12)))
    add(*(calls(day, windows=80, skill=0) for day in range(12)), model="m2")
    record = opened()
    judged, rows = judge(record.daily(), record.history.standards), record.rows().filter(model="m1")
    assert judged.leads["coin"].value == pytest.approx(np.log(2) - log_loss(rows["outcome"], rows["rise"]))
    assert judged.right.value == (rows["prediction"] == rows["outcome"]).mean()
    assert judged.finding.found


@pytest.mark.parametrize(("skill", "fallen"), [(1, False), (0, True)])
def test_a_model_is_said_to_have_fallen_only_when_it_has(skill, fallen):
    promised = STANDARD.model_copy(update={"promises": {"coin": 0.09}, "tested_until": FIRST + timedelta(9)})
    tested, since = (calls(day, windows=80) for day in range(10)), range(10, 25)
    add(*tested, *(calls(day, windows=80, skill=skill) for day in since), standard=promised)
    judged = judge(opened().daily(), opened().history.standards)
    assert ["Over the 15 days since, its lead over coin" in one for one in judged.broken_promises] == [True] * fallen


@pytest.mark.parametrize("harm", ["cut", "flipped", "missing"])
def test_damage_to_any_file_is_named_and_can_be_given_up(harm, store_home, tmp_path):
    for day in range(3):
        add(calls(day))
    files = [path for path in store_home.glob("state/**/*.*") if path.stat().st_size]
    assert len(files) == 6
    for number, original in enumerate(files):
        home = shutil.copytree(store_home, tmp_path / f"a store {number}")
        path, data = home / original.relative_to(store_home), original.read_bytes()
        path.unlink()
        if harm != "missing":
            path.write_bytes(data[:-9] if harm == "cut" else data.replace(b"m1", b"m3"))
        with pytest.raises(InputError, match=f"^{re.escape(str(path))} is missing or damaged. Restore") as error:
            opened(store=str(home)).rows()
        assert main(shlex.split(str(error.value).split("`")[1])[1:]) == 0
        assert len(opened(store=str(home)).days()) == 2


def test_an_entry_that_is_lost_with_its_receipt_is_missed_by_the_next(store_home):
    for day in range(2):
        add(calls(day))
    first = min(store_home.glob("state/**/*.entry"))
    for path in first.parent.glob(f"{first.name}*"):
        path.unlink()
    with pytest.raises(InputError, match=first.name):
        opened().days()


def test_models_of_different_stocks_both_count():
    add(calls(0, "A"))
    add(calls(0, "B"), model="m2")
    add(calls(0, "B"), model="m3")
    assert judge(opened().daily(), opened().history.standards).days["predictions"].to_list() == [12]


def test_five_wrong_calls_break_no_promise_of_being_right_a_third_of_the_time():
    scored = [calls(day, windows=1) for day in range(5)]
    wrong = [(days, rows.with_columns(outcome=pl.lit("flat"))) for days, rows in scored]
    add(*wrong, standard=STANDARD.model_copy(update={"promises": {"right": 0.38}}))
    assert judge(opened().daily(), opened().history.standards).broken_promises == []
