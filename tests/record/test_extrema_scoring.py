"""extrema's scorings go on from each other, whatever their order."""

import shutil
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.cli.main import main
from tapelab.errors import InputError
from tests.record.inputs import QUICK_EXTREMA, futures_day, futures_days, weekdays, write

DAYS = weekdays(5, date(2024, 3, 4))


@pytest.fixture
def score(es_model, tmp_path):
    def run(*tables, store="desk", **options):
        ticks = write(tmp_path / "in" / f"{len(list(tmp_path.glob('in/*')))}.csv", *tables)
        options = (
            {"model": es_model} | options | {"out": tmp_path / "scores" / ticks.stem, "store": str(tmp_path / store)}
        )
        return tapelab.score("extrema", ticks=ticks, timezone="UTC", **options)

    return run


@pytest.fixture
def record(tmp_path):
    def read(store="desk", market=None, **options):
        return tapelab.read_record("extrema", market, store=tmp_path / store, **options).drop("recorded_at")

    return read


def rolling_days(seed):
    """The next contract has most of the volume from the second day on."""
    near, far = futures_days(DAYS, seed=seed, contract="ESH4"), futures_days(DAYS, 5060, seed + 100, contract="ESM4")
    thin = {day: (near[day][::3], far[day]) if day > DAYS[0] else (near[day], far[day][::3]) for day in DAYS}
    return {day: pl.concat(thin[day]).sort("time", maintain_order=True) for day in DAYS}


@pytest.mark.parametrize(("seed", "make"), [(0, lambda seed: futures_days(DAYS, seed=seed)), (1, rolling_days)])
def test_any_order_of_scorings_repeats_and_corrections_ends_as_one_scoring_does(score, record, seed, make):
    rng, final = np.random.default_rng(seed), make(seed)
    wrong = {day: rows for day, rows in make(seed + 50).items() if rng.random() < 0.5}
    fed = [*((day, wrong[day]) for day in wrong), *((day, final[day]) for day in [*DAYS, rng.choice(DAYS)])]
    fed = [fed[place] for place in rng.permutation(len(fed))]
    fed += [(day, final[day]) for day, rows in dict(fed).items() if rows is not final[day]]
    for _, rows in fed:
        last = score(rows)
    whole = score(*final.values(), store="once")
    assert whole.table("trades").height > 20
    assert_frame_equal(record(), record("once"))
    assert_frame_equal(last.table("open_position"), whole.table("open_position"))
    closed = record().drop_nulls("exit").sort("entry_time")
    assert closed["profit"].to_list() == whole.table("trades")["profit"].to_list()
    assert set(record(every_row=True)["status"]) == {"current", "superseded"}


def test_day_by_day_gives_the_tables_of_one_scoring_even_after_the_cache_is_lost(score, record, tmp_path):
    days = list(futures_days(DAYS[:4]).values())
    whole = score(*days, store="once")
    # The last day comes in two files, cut while a position is open.
    trade = (
        whole.table("trades")
        .filter(pl.col("exit_time") - pl.col("entry_time") > timedelta(minutes=5))
        .row(-1, named=True)
    )
    cut = pl.col("time") < trade["exit_time"].replace(tzinfo=None)
    fed = []
    for rows in [*days[:-1], days[-1].filter(cut), days[-1].filter(~cut)]:
        fed.append(score(rows))
        if len(fed) == 2:
            shutil.rmtree(tmp_path / "desk/cache")
    assert [one.summary.counts["days_resumed"] for one in fed] == [0, 1, 2, 3, 4]
    assert fed[-2].table("open_position")["entry_time"].to_list() == [trade["entry_time"]]
    for name in ("decisions", "trades"):
        assert_frame_equal(pl.concat(one.table(name) for one in fed), whole.table(name))
    assert_frame_equal(record(every_row=True), record("once"))
    assert f"{abs(record()['profit'].sum()):,.2f} after fees" in fed[-1].report.read_text()
    score(days[2], resume=False)
    assert_frame_equal(record(every_row=True), record("once"))

    span = score(*days, start=DAYS[2], end=DAYS[2], resume=False, store="other")
    assert_frame_equal(span.table("decisions"), whole.table("decisions").filter(day=DAYS[2]))
    assert score(days[3], store="other").summary.counts["days_resumed"] == 0


def test_a_corrected_day_may_start_later_but_the_next_file_may_not_overlap_an_end(score, record):
    first, second = futures_days(DAYS[:2]).values()
    score(pl.concat([futures_day(DAYS[0], 5100, seed=9)[100:400], first[400:]]))
    score(first[400:])
    score(second[:900])
    with pytest.raises(InputError, match="overlaps only an end of the ticks that were scored before"):
        score(second[850:])
    score(second)
    score(first[400:], second, store="once")
    assert_frame_equal(record(), record("once"))


def test_a_withdrawn_day_leaves_the_record_and_later_scorings_go_on_without_it(score, record, tmp_path):
    days = list(futures_days(DAYS[:3]).values())
    score(days[0], futures_day(DAYS[1], 5200, seed=9))
    assert main(["record", "withdraw", "extrema", str(DAYS[1]), "--store", str(tmp_path / "desk")]) == 0
    assert set(record(every_row=True).filter(day=DAYS[1])["status"]) == {"withdrawn"}
    assert f"has no ticks of {DAYS[1]}." in score(days[2]).report.read_text()
    score(days[0], days[2], store="once")
    assert_frame_equal(record(), record("once"))


def test_nothing_is_carried_over_a_long_break_or_into_another_market(score, record):
    es, nq = futures_day(DAYS[0], 5000, 0), futures_day(DAYS[1], 18_000, 0)
    score(es)
    with pytest.raises(InputError, match=r"another market than the model \w+: the price is 1[78]\d\d\d"):
        score(nq)
    with pytest.raises(InputError, match="another market than the model"):
        score(nq.with_columns(contract=pl.lit("ABH4")))
    other = score(nq, instrument="NQ").summary
    assert (other.market, other.counts["days_resumed"]) == ("NQ", 0)
    assert score(futures_day(DAYS[0] + timedelta(21), 5400, 0)).summary.counts["days_resumed"] == 0
    assert max(record(market=name)["profit"].abs().max() for name in ("ES", "NQ")) < 200


def test_the_models_own_days_stay_out_of_the_record_and_a_probability_is_its_calls(score, record):
    scored = score(*futures_days(weekdays(4)).values())
    decisions, rows = scored.table("decisions").filter(day=weekdays(4)[-1]), record()
    assert 0 < len(decisions) == len(rows) < len(scored.table("decisions"))
    rebound = np.where(rows["prediction"] == "rebound", rows["probability"], 1 - rows["probability"])
    assert rebound == pytest.approx(decisions["probability"].to_numpy())


def test_files_of_utc_days_each_scored_for_its_own_day_lose_no_opening(score, record):
    ticks = pl.concat(futures_days(DAYS[:3]).values())
    for day in DAYS[:3]:
        score(ticks.filter(pl.col("time").dt.date().clip(DAYS[0]) == day), start=day, end=day)
    score(ticks.filter(pl.col("time").dt.date() == DAYS[1]), start=DAYS[1], end=DAYS[1])
    score(ticks, store="once")
    assert_frame_equal(record(), record("once"))


def test_a_correction_by_another_model_supersedes_the_first_models_rows(score, record, tmp_path):
    ticks = write(tmp_path / "training.csv", *futures_days(weekdays(2), seed=3, trades=3000).values())
    other = tapelab.run("extrema", ticks=ticks, instrument="ES", crossing=False, out=tmp_path / "b", **QUICK_EXTREMA)
    first, second = futures_days(DAYS[:2]).values()
    scored = score(first, futures_day(DAYS[1], first["price"][-1], seed=9)).summary
    score(first, second, model=other.folder)
    standing = record().select("day", "model").unique().sort("day", "model").rows()
    both = sorted([scored.model, other.summary.model])
    assert standing == [(DAYS[0], both[0]), (DAYS[0], both[1]), (DAYS[1], other.summary.model)]
    assert set(record(every_row=True).filter(day=DAYS[1], model=scored.model)["status"]) == {"superseded"}
