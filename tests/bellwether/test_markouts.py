"""Markouts and the calls' earnings, against as-of joins and loops over the quotes themselves."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from linearmodels import IV2SLS
from scipy import stats

from tapelab.bellwether.attributes import HORIZONS
from tapelab.bellwether.impact.earnings import measure_earnings, trade_calls
from tapelab.bellwether.impact.markouts import pool_markouts, sum_markouts
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.params import Simulation
from tapelab.bellwether.report.impact import impact_section
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.simulate import simulate_in_memory
from tapelab.bellwether.spans import Span
from tapelab.readers.frames import read_frames
from tapelab.schemas.bellwether_impact import CallEarnings, CallTrades, Markouts, MarkoutSums

SIZE, WINDOWS = 289, 100


@cache
def study(world="strong-venue", quoted=True):
    """Four stock-days' markouts and earnings, for a random influence, a score that knows the truth, and right calls."""
    rng, days, sums, trades = np.random.default_rng(0), {}, {}, {}
    for name, day in simulate_in_memory(Simulation(world=world, symbols=2, days=2, windows=WINDOWS)):
        quotes = day.quotes if quoted else None
        tape, _, later = sample_day(day.trades, quotes, 1)
        labels = label_windows(tape, [SIZE])
        span = Span(name, "test", 2, WINDOWS - 2)
        noise = rng.random((2, tape.height))
        scored = span.of(tape.with_columns(influence=noise[0], position_free=day.informed + noise[1] / 2), SIZE)
        calls = span.of(labels).with_columns(after_training=True, network=pl.col("up") == 1)
        days[name] = scored, day.quotes, calls, tape, later
        sums[f"test {name}"] = MarkoutSums.validate(sum_markouts(tape, later, scored, span, SIZE))
        trades[f"test {name}"] = CallTrades.validate(trade_calls(tape, calls, SIZE, quoted))
    return days, Markouts.validate(pool_markouts(sums)), CallEarnings.validate(measure_earnings(trades, 0))


def best_quotes(quotes):
    """Every simulated venue quotes at once."""
    return quotes.group_by("time", maintain_order=True).agg(
        (pl.max("bid") * 1e6).round(), (pl.min("ask") * 1e6).round()
    )


def plain_spreads(trades, quotes, seconds):
    middle = best_quotes(quotes).select(quoted="time", middle=(pl.col("bid") + pl.col("ask")) / 2)
    for name, delay in {"now": 0, "later": seconds}.items():
        trades = trades.with_columns(
            moment=pl.col("time") + pl.duration(milliseconds=int(1000 * delay), time_unit="ns")
        )
        trades = trades.join_asof(middle, left_on="moment", right_on="quoted", allow_exact_matches=False)
        trades = trades.rename({"middle": name}).drop("quoted")
    now, later, price = pl.col("now"), pl.col("later"), pl.col("price")
    signed = 10_000 * (price - now).sign() / now
    return (
        trades.with_columns(decile=(pl.col("influence").rank() * 10 / pl.len()).ceil())
        .filter(pl.col("moment").dt.hour() < 16)
        .with_columns(
            effective_spread=2 * signed * (price - now),
            price_impact=2 * signed * (later - now),
            realised_spread=2 * signed * (price - later),
            markout=signed * (later - price),
        )
    )


@pytest.mark.parametrize("seconds", HORIZONS)
def test_markouts_and_their_intervals_equal_those_of_as_of_joins(seconds):
    days, markouts, _ = study()
    plain = pl.concat(plain_spreads(*day[:2], seconds).with_columns(day=n) for n, day in enumerate(days.values()))
    chosen = {
        ("all", "All"): pl.lit(True),
        ("venue", "Cboe EDGX"): pl.col("venue") == "K",
        ("size", "Exactly 100"): pl.col("size") == 100,
        ("conditions", "Sweep"): pl.col("conditions") == 1,
        ("influence decile", "3"): pl.col("decile") == 3,
    }
    for (group, level), applies in chosen.items():
        row, trades = (
            markouts.filter(group=group, level=level, seconds=seconds).row(0, named=True),
            plain.filter(applies),
        )
        assert row["trades"] == trades.height
        for measure in ("effective_spread", "price_impact", "realised_spread", "markout"):
            assert row[measure] == pytest.approx(trades[measure].mean())
        model = IV2SLS(trades["price_impact"].to_numpy(), np.ones(trades.height), None, None)
        error = model.fit(cov_type="clustered", clusters=trades["day"].to_numpy(), debiased=True).std_errors.iloc[0]
        assert row["impact_high"] - row["price_impact"] == pytest.approx(stats.t.ppf(0.975, 3) * error, abs=1e-9)


@pytest.mark.parametrize("quoted", [True, False])
def test_the_informed_venue_and_the_true_scores_top_decile_have_the_most_impact(quoted):
    late = study(quoted=quoted)[1].filter(seconds=300)
    assert late.filter(group="venue").sort("price_impact")["level"][-1] == "Cboe EDGX"
    for impact in ("price_impact", "impact_after_window"):
        assert late.filter(group="position-free decile").sort(impact)["level"][-1] == "10"


def test_a_score_that_only_saw_its_own_window_has_no_impact_after_it():
    sums = {}
    for name, (*_, tape, later) in study("bounce")[0].items():
        bid, window = pl.col("national_bid"), pl.row_index() // SIZE
        seen = (pl.col("side") * (bid.last().over(window) - bid)).cast(pl.Float32) + pl.row_index() % 7
        span = Span(name, "test", 0, WINDOWS)
        scored = span.of(tape.with_columns(influence=seen, position_free=seen), SIZE)
        sums[f"test {name}"] = sum_markouts(tape, later, scored, span, SIZE)
    top = pool_markouts(sums).filter(group="influence decile", level="10", seconds=60).row(0, named=True)
    assert top["after_window_low"] < 0 < top["after_window_high"] < top["impact_low"]


def test_the_calls_earn_what_a_loop_over_the_quotes_says():
    days, _, earnings = study()
    round_trips, gains = [], []
    for _, quotes, calls, tape, _ in days.values():
        best = best_quotes(quotes)
        for window, up in calls["window", "network"].rows():
            if (window + 2) * SIZE < tape.height:
                moments = (tape["time"][(window + later) * SIZE :][:1] for later in (1, 2))
                (_, bid, ask), (_, next_bid, next_ask) = (
                    best.filter(pl.col("time").to_physical() < at.to_physical()[0]).row(-1) for at in moments
                )
                round_trips.append((next_bid - ask if up else bid - next_ask) / 10_000)
                gains.append((next_bid + next_ask - bid - ask) * (1 if up else -1) / 20_000)
    cents = {row["measure"]: row for row in earnings.filter(unit="cents").to_dicts()}
    assert cents["after_round_trip"]["calls"] == len(gains)
    assert cents["after_round_trip"]["mean"] == pytest.approx(np.mean(round_trips))
    assert cents["before_costs"]["mean"] == pytest.approx(np.mean(gains))
    assert cents["after_entry"]["mean"] == pytest.approx(np.mean(gains) - 0.5)
    assert cents["spread"]["mean"] == pytest.approx(1)
    assert 0 < cents["before_costs"]["low"] < np.mean(gains) < cents["before_costs"]["high"]


@pytest.mark.parametrize(
    ("world", "quoted", "warning"),
    [("bounce", True, None), ("late-quotes", True, "probably late"), ("bounce", False, "There are no quotes")],
)
def test_the_section_says_when_quotes_are_late_or_missing(world, quoted, warning):
    _, markouts, earnings = study(world, quoted)
    section = impact_section(markouts, earnings, quoted)
    assert [text for text in ("probably late", "There are no quotes") if text in section.text] == [warning] * bool(
        warning
    )
    assert ("The spread is 1.00 cents" in section.text) == quoted == ("spread" in earnings["measure"])
    assert len(section.items) == 4


def test_no_scored_trades_leave_empty_tables():
    markouts, earnings = Markouts.validate(pool_markouts({})), CallEarnings.validate(measure_earnings({}, 0))
    assert not impact_section(markouts, earnings, quotes=True).items


def test_on_bac_the_bounce_rule_is_right_about_the_price_and_loses_money(real_data):
    trades, quotes = (
        read_frames(f"{kind}s", real_data / f"equities/lean/bac/2013101?_{kind}.zip").parts
        for kind in ("trade", "quote")
    )
    traded, right = {}, []
    for name in trades:
        tape = sample_day(trades[name], quotes[name], 1).tape
        labels = label_windows(tape, [SIZE])
        calls = labels.drop_nulls("up").with_columns(after_training=True, network=pl.col("midpoint_gap") > 0)
        traded[f"test {name}"] = trade_calls(tape, calls, SIZE, quoted=True)
        right += (calls["network"] == calls["up"]).to_list()
    cents = {row["measure"]: row for row in measure_earnings(traded, 0).filter(unit="cents").to_dicts()}
    assert np.mean(right) == pytest.approx(0.712, abs=0.001)
    assert cents["spread"]["mean"] == pytest.approx(0.95, abs=0.02)
    assert cents["after_entry"]["high"] < 0
