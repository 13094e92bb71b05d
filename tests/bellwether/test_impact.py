"""A trait's second key: against a dense regression, in planted worlds, and in markets built to mislead it."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from linearmodels import PanelOLS

from tapelab.bellwether.impact import trait_tests
from tapelab.bellwether.impact.trait_tests import compare_impact
from tapelab.bellwether.params import Simulation
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.simulate import simulate_in_memory
from tapelab.bellwether.traits import TRAITS
from tapelab.bellwether.worlds import WORLDS
from tapelab.markets.calendars import Calendar
from tapelab.schemas.bellwether_impact import TraitImpact
from tapelab.schemas.bellwether_learning import Spans
from tapelab.schemas.inputs import EquityQuotes, EquityTrades
from tests.bellwether.ticks import at

SIZE, TRADES = 25, 5_000  # in a window and in a stock-day of the small markets


def compared(tapes, window_size=SIZE):
    spans = [(name, "test", 0, tape.height // window_size - 1) for name, tape in tapes.items()]
    return compare_impact(tapes, pl.DataFrame(spans, Spans.dtypes(), orient="row"), window_size)


def passed(tapes, level=0.001):
    """The winners of the traits whose p is so small."""
    return {trait: test.winner for trait, test in compared(tapes).tests.items() if (test.check.p or 1) <= level}


def market(draw, seed=0, days=6, quoted=True):
    """`draw(rng, clock)` gives a day's columns. `push` is how many cents each trade moves the midpoint its way."""
    rng, tapes = np.random.default_rng(seed), {}
    for day in Calendar("XNYS").trading_days(date(2018, 3, 5), date(2018, 12, 31))[:days]:
        clock = np.arange(TRADES) / TRADES
        own = {"venue": rng.choice(list("NPKD"), TRADES), "size": 100.0, "conditions": "@", "push": 0, "late": 0}
        own |= {"side": rng.choice([-1, 1], TRADES), "half_spread": 1, "volatility": 1} | draw(rng, clock)
        moves = own["push"] * own["side"] + np.round(own["volatility"] * rng.standard_t(4, TRADES))
        middle = (20_000 + np.cumsum(moves) - moves).astype(int) / 100
        times = at("09:30", str(day)) + 1 + (clock * 23_400e9).astype(int)
        trades = {name: own[name] for name in ("venue", "size", "conditions")} | {"correction": 0, "suspicious": False}
        trades |= {"time": times, "sequence": None, "price": middle + own["side"] * own["half_spread"] / 100}
        shown = middle[np.maximum(np.arange(TRADES) - own["late"], 0)]
        quotes = {"time": times - 1, "sequence": None, "venue": "N", "firm": True, "best_only": True}
        quotes |= {"bid": shown - 0.01, "ask": shown + 0.01, "bid_size": rng.integers(1, 9, TRADES), "ask_size": 1}
        built = EquityTrades.build(trades), EquityQuotes.build(quotes) if quoted else None
        tapes[f"A/{day}"] = sample_day(*built, 1).tape
    return tapes


def sweeps_push_and_favour_one_venue(rng, clock):
    venue = rng.choice(list("NPKD"), TRADES)
    sweep = rng.random(TRADES) < np.where(venue == "K", 0.8, 0.1)
    return {"venue": venue, "conditions": np.where(sweep, "@F", "@"), "push": 2 * sweep}


def test_the_excess_and_its_error_equal_a_dense_regression_with_window_effects(monkeypatch):
    monkeypatch.setattr(trait_tests, "FEWEST_STOCK_DAYS", 1)
    tapes = market(sweeps_push_and_favour_one_venue, days=12)
    middle = (pl.col("national_bid") + pl.col("national_ask")) / 2
    impact = 20_000 * (pl.col("price") - middle).sign() * (middle.shift(-SIZE) - middle) / middle
    days = [
        tape.with_columns(y=impact, day=number, window=number * TRADES + pl.row_index() // SIZE, row=pl.row_index())
        .drop_nulls()
        .with_columns(weight=(pl.col("y") ** 2).mean() ** -0.5)
        for number, tape in enumerate(tapes.values())
    ]
    rows = pl.concat(days).with_columns(half_hour=pl.col("time").last().over("window").dt.truncate("30m").rank("dense"))
    rows = rows.with_columns(short_gap=(pl.col("row") == 0).cast(pl.Int8))  # only a day's first trade has one
    rows = rows.to_dummies("venue", drop_first=True).to_pandas().set_index(["window", "row"])
    model = PanelOLS(rows["y"], rows.filter(regex="conditions|venue|gap"), entity_effects=True, weights=rows["weight"])
    margins = []
    for clusters, critical in [("day", 2.201), ("half_hour", 1.975)]:  # Student's for 12 and 156 clusters
        fitted = model.fit(cov_type="clustered", clusters=rows[clusters], debiased=True, count_effects=False)
        count = rows[clusters].nunique()
        margins.append(critical * fitted.std_errors["conditions"] * np.sqrt(count / (count - 1)))
    effect = compared(tapes).tests["conditions"].effect
    assert effect.value == pytest.approx(fitted.params["conditions"], rel=1e-9)
    assert effect.high - effect.value == pytest.approx(max(margins), rel=0.01)
    assert effect.low < 2 * 2 / 20_000 * 10_000 < effect.high  # twice two cents, of 200 dollars


def test_a_trait_that_only_goes_with_an_informed_one_does_not_pass():
    assert passed(market(sweeps_push_and_favour_one_venue)) == {"conditions": "Sweep"}


def test_a_venue_that_trades_when_every_trade_has_more_impact_does_not_pass():
    def draw(rng, clock):
        morning = clock < 0.5
        return {"venue": np.where(rng.random(TRADES) < 0.1 + 0.7 * morning, "K", "N"), "push": 3 * morning}

    assert passed(market(draw), 0.01) == {}


def test_prints_at_the_midpoint_do_not_make_the_other_venues_look_informed():
    def draw(rng, clock):
        venue = rng.choice(list("NPKD"), TRADES)
        return {"venue": venue, "half_spread": venue != "D", "push": 2}

    assert passed(market(draw), 0.01) == {}


def test_quotes_that_are_late_for_one_venue_give_way_to_trade_prices():
    def draw(rng, clock):
        venue = rng.choice(list("NPKD"), TRADES)
        return {"venue": venue, "late": 10 * (venue == "K")}

    test = compared(market(draw)).tests["venue"]
    assert not test.check.passed
    assert "on 6 of 6 stock-days quotes are missing or late" in test.check.evidence


def test_odd_lots_count_as_a_size_unless_the_condition_departs_from_it():
    def draw(rng, clock, flagged=1.0):
        size = rng.choice([50.0, 100.0, 500.0], TRADES)
        odd = (size < 100) & (rng.random(TRADES) < flagged)
        return {"size": size, "conditions": np.where(odd, "@I", "@"), "push": 2 * odd}

    assert passed(market(draw)) == {"size": "Under 100"}
    assert passed(market(lambda rng, clock: draw(rng, clock, 0.5))) == {"conditions": "Odd lot"}


@pytest.mark.parametrize("days", [1, 9])
def test_it_holds_its_size_with_few_days_rare_venues_and_unequal_volatility(days):
    def draw(rng, clock):
        shares = 0.55 ** np.arange(12)
        venue = rng.choice(list("NPTZKJYBVXAD"), TRADES, p=shares / shares.sum())
        return {"venue": venue, "push": 1, "volatility": rng.lognormal() * (1 + 3 * (clock < 0.1))}

    p_values = [compared(market(draw, seed, days)).tests["venue"].check.p for seed in range(120 // (days + 1))]
    assert np.mean(np.less_equal(p_values, 0.05)) <= 0.1


def test_a_trait_with_one_level_is_untested_and_so_is_every_trait_with_no_data():
    tests, levels = compared(market(lambda rng, clock: {"venue": "N"}))
    assert TraitImpact.validate(levels)["excess_impact"].count() == 0
    for untested in (tests, compared({}).tests):
        assert list(untested) == list(TRAITS)
        assert all(test.check.passed is None and test.shortfall and not test.winner for test in untested.values())


def test_merging_clusters_keeps_the_estimate(monkeypatch):
    tapes = market(sweeps_push_and_favour_one_venue)
    apart = compared(tapes).levels["excess_impact"]
    monkeypatch.setattr(trait_tests, "MOST_CLUSTERS", 7)
    assert compared(tapes).levels["excess_impact"].to_numpy() == pytest.approx(apart.to_numpy(), nan_ok=True)


@pytest.mark.parametrize("quoted", [True, False])
@pytest.mark.parametrize("name", WORLDS)
def test_each_worlds_planted_level_wins_and_no_other_trait_passes(name, quoted):
    days = simulate_in_memory(Simulation(world=name, symbols=3, days=4))
    tests = compared(
        {day: sample_day(one.trades, one.quotes if quoted else None, 1).tape for day, one in days}, 289
    ).tests
    winners = {trait: test.winner for trait, test in tests.items() if test.check.p <= 0.05 / len(TRAITS)}
    assert winners == dict.fromkeys(WORLDS[name].planted[:1], WORLDS[name].winner)
    assert all(
        ("stands in for the midpoint" in test.check.evidence) == (not quoted or name == "late-quotes")
        for test in tests.values()
    )
    assert not any(test.winner in test.check.claim + test.check.evidence for test in tests.values())
