from datetime import datetime

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from tapelab.bellwether.accuracy import BASELINES, PREDICTORS, Leads, measure_accuracy
from tapelab.bellwether.impact.outcome import ImpactTest
from tapelab.bellwether.intervals import cover_days
from tapelab.bellwether.reliance import Reliance
from tapelab.bellwether.traits import TRAITS
from tapelab.bellwether.verdict import influence_passed, judge_study
from tapelab.schemas.bellwether_learning import Calls
from tapelab.statistics.bootstrap import Estimate, estimate
from tapelab.statistics.findings import Check

AHEAD = Estimate(value=0.05, low=0.02, high=0.08, p_value=0.001, detectable=0.04)
LEVEL = Estimate(value=0.01, low=-0.02, high=0.04, p_value=0.25)


def verdict(windows=500, days=3, keys=None, **leads):
    """`keys` gives a trait's two p-values, which are otherwise both a half."""
    keys = dict.fromkeys(TRAITS, (0.5, 0.5)) | (keys or {})
    return judge_study(
        Leads(by_baseline=dict.fromkeys(BASELINES, AHEAD) | leads, windows=windows, days=days),
        {trait: Reliance(check=Check.of("relied on", p)) for trait, (p, _) in keys.items()},
        {trait: ImpactTest(check=Check.of("has impact", p), winner="IEX") for trait, (_, p) in keys.items()},
    )


def calls_of(rng, symbol, year=2018, windows=300, **columns):
    ends = pl.datetime_range(datetime(year, 1, 2, 15), datetime(year, 1, 2, 20), "1m", eager=True).head(windows)
    guesses = {"up": rng.random(windows) < 0.5}
    for name in PREDICTORS:
        rise = rng.uniform(0.1, 0.9, windows)
        guesses |= {name: rise > 0.5, f"{name}_probability".removeprefix("network_"): rise}
    fixed = {"symbol": symbol, "window": np.arange(windows), "end": ends}
    return Calls.build(fixed | guesses | {"split": "test", "after_training": True} | columns)


def test_a_signal_must_beat_every_baseline_on_enough_windows():
    assert verdict().result == "signal"
    assert verdict(499).result == "too-little-data"
    assert verdict(bounce=Estimate(value=0.1)).result == "too-little-data"
    assert {verdict(**{name: LEVEL}).result for name in BASELINES} == {"no-signal"}
    assert verdict(trees=LEVEL).findings["forecast"].effect == LEVEL.value


def test_a_network_that_beats_only_some_baselines_is_said_to_have_learned_what_the_others_know():
    assert "quote mechanics" in verdict(logistic=LEVEL, trees=LEVEL).remarks[0]
    assert "the clock or the window’s totals" in verdict(trees=LEVEL).remarks[0]
    assert not verdict(logistic=LEVEL, majority=LEVEL).remarks


@pytest.mark.parametrize(
    ("keys", "expected"),
    [((0.01, 0.01), True), ((0.01, 0.5), False), ((0.5, 0.01), False), ((0.02, 0.01), False), ((None, 0.01), None)],
)
def test_a_trait_needs_both_keys_at_its_share_of_the_level_and_only_then_names_a_winner(keys, expected):
    judged = verdict(keys={"venue": keys})
    assert (judged.findings["venue"].found, influence_passed(judged)) == (expected, bool(expected))
    assert ("IEX" in judged.model_dump_json()) == bool(expected)


def test_price_impact_that_the_network_does_not_rely_on_gets_a_remark():
    (remark,) = verdict(keys={"venue": (0.5, 0.001), "size": (0.001, 0.001), "gap": (0.5, 0.001)}).remarks
    assert "differs by venue and gap." in remark


def test_a_trait_is_no_signal_and_needs_enough_windows():
    keys = {"size": (0.001, 0.001)}
    assert verdict(keys=keys, trees=LEVEL).result == "no-signal"
    assert influence_passed(verdict(499, keys=keys)) is None


def test_a_network_no_better_than_its_best_baseline_is_seldom_a_signal():
    """The hardest null: one baseline ties, the others lose, and who is right drifts slowly for all symbols at once."""
    rng, signals, periods, windows = np.random.default_rng(0), 0, 156, 5
    for _ in range(1000):
        drift = np.convolve(rng.normal(0, 0.06, periods + 2), np.ones(3), "valid").clip(-0.45, 0.45)
        lead = 2 * rng.binomial(windows, 0.5 + drift) - windows
        signals += verdict(780, logistic=estimate(lead, np.full(periods, windows))).result == "signal"
    assert signals <= 50


def lead_over_days(rng, days, mean, spread):
    """Each day has its own true lead. With 200 windows in five minutes, the noise within a day is 0.8 points."""
    windows = np.full((days, 78), 200)
    lead = 2 * rng.binomial(windows, 0.5 + rng.normal(mean, spread, (days, 1)) / 2) - windows
    return cover_days(estimate(lead.ravel(), windows.ravel()), lead.sum(axis=1), windows.sum(axis=1))


@pytest.mark.parametrize(("days", "most"), [(3, 0.05), (8, 0.05)])
def test_a_lead_that_only_varies_between_days_is_seldom_a_signal(days, most):
    """Blocks within days alone say `signal` for over a third of these."""
    rng = np.random.default_rng(days)
    assert sum(lead_over_days(rng, days, 0, 0.05).above_zero for _ in range(400)) <= most * 400
    assert sum(lead_over_days(rng, days, 0.1, 0).above_zero for _ in range(40)) >= 38


def test_one_good_day_among_level_ones_is_no_signal():
    rng = np.random.default_rng(0)
    calls = {f"A/{year}-01-02": calls_of(rng, "A", year) for year in (2018, 2019, 2020)}
    calls["A/2020-01-02"] = calls["A/2020-01-02"].with_columns(probability=pl.col("up").cast(pl.Float32))
    leads = measure_accuracy(calls, 0).leads
    assert leads.by_baseline["bounce"].low < 0 < 0.1 < leads.by_baseline["bounce"].value
    assert leads.days == 3


@pytest.mark.parametrize("days", [1, 2])
def test_one_or_two_test_days_can_refute_a_lead_but_not_show_one(days):
    assert verdict(900, days).result == "too-little-data"
    assert verdict(900, days, logistic=LEVEL).result == "no-signal"


def test_copies_of_one_symbol_add_no_certainty():
    one = calls_of(np.random.default_rng(0), "A")
    alone = measure_accuracy({"A/2018-01-02": one}, 0).leads.by_baseline["bounce"]
    copies = {f"{symbol}/2018-01-02": one.with_columns(symbol=pl.lit(symbol)) for symbol in "ABCDEF"}
    together = measure_accuracy(copies, 0).leads.by_baseline["bounce"]
    assert together.model_dump() == pytest.approx(alone.model_dump())


def test_accuracy_equals_scikit_learns_and_the_verdict_skips_test_days_before_training():
    rng = np.random.default_rng(0)
    calls = {
        f"{symbol}/{year}-01-02": calls_of(rng, symbol, year, after_training=year == 2019)
        for symbol in "AB"
        for year in (2018, 2019)
    }
    accuracy, leads = measure_accuracy(calls, 0)
    assert (leads.days, leads.windows) == (1, 600)
    every = pl.concat(calls.values())
    late = every.filter("after_training")
    for where, rows in [
        ({"split": "test", "year": "all", "symbol": "all"}, every),
        ({"split": "test", "year": "2018", "symbol": "all"}, every.filter(~pl.col("after_training"))),
        ({"split": "verdict", "year": "all", "symbol": "B"}, late.filter(symbol="B")),
    ]:
        row = accuracy.filter(predictor="network", **where).row(0, named=True)
        for name in ("accuracy", "precision", "recall", "f1"):
            assert row[name] == pytest.approx(getattr(metrics, f"{name}_score")(rows["up"], rows["network"]))
        assert row["log_loss"] == pytest.approx(metrics.log_loss(rows["up"], rows["probability"]), rel=1e-5)
    network, bounce = (metrics.log_loss(late["up"], late[name]) for name in ("probability", "bounce_probability"))
    assert leads.by_baseline["bounce"].value == pytest.approx(bounce - network, abs=1e-6)
