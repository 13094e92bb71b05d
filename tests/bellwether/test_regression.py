from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from linearmodels import IV2SLS
from polars.testing import assert_frame_equal

from tapelab.bellwether.monitoring import track_influence
from tapelab.bellwether.regression.agreement import compare
from tapelab.bellwether.regression.ols import estimate, regress_influence
from tapelab.bellwether.regression.robustness import check_robustness
from tapelab.bellwether.regression.stability import compare_networks
from tapelab.bellwether.regression.terms import CONDITION_TERMS, MODELS, SAMPLES
from tapelab.bellwether.summaries import summarise_influence
from tapelab.schemas.bellwether import Coefficients, InfluenceSummary
from tests.bellwether.scored_trades import clusters, dense_design, scored_day


@pytest.fixture(scope="module")
def days():
    rng = np.random.default_rng(1)
    return {
        f"{symbol}/{year}-{day}": scored_day(rng, symbol, year, day, 20, 25, "NDKT", etf=symbol == "FUND")
        for symbol in ("A", "FUND")
        for year in (2018, 2019, 2021)
        for day in (0, 1)
    }


@pytest.fixture(scope="module")
def positions(days):
    return track_influence(days, 25).positions


@pytest.fixture(scope="module")
def estimates(days, positions):
    return Coefficients.validate(regress_influence(days, positions))


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("model", MODELS)
def test_coefficients_and_errors_equal_linearmodels(days, estimates, model, sample):
    ours, trades = estimates.filter(model=model, sample=sample), pl.concat(days.values())
    rows = trades["predicted"].is_in(SAMPLES[sample]).to_numpy()
    design = dense_design(trades).loc[rows, ours["term"].to_list()].astype(float)
    reference = IV2SLS(trades["influence"].to_numpy()[rows].astype(float), design.reset_index(drop=True), None, None)
    for error, groups in {"window_error": clusters(trades, "window"), "stock_day_error": clusters(trades)}.items():
        fitted = reference.fit(cov_type="clustered", clusters=groups[rows], debiased=True)
        np.testing.assert_allclose(ours["coefficient"], fitted.params, rtol=1e-8, atol=1e-10)
        np.testing.assert_allclose(ours[error], fitted.std_errors, rtol=1e-8)
    assert ours["observations"][0] == fitted.nobs
    assert ours["r_squared"][0] == pytest.approx(fitted.rsquared, abs=1e-10)
    assert ours["adjusted_r_squared"][0] == pytest.approx(fitted.rsquared_adj, abs=1e-10)


def test_models_have_the_papers_terms(days, estimates):
    counts = dict(estimates.filter(sample="all")["model"].value_counts().iter_rows())
    assert [counts[model] for model in list(MODELS)[:5]] == [8, 8 + 4, 12 + 4 * 2, 20 + 2, 22 + 3]
    every = set(dense_design(pl.concat(days.values()))) - {"Mean influence at the position", *CONDITION_TERMS}
    with_conditions, full = (set(estimates.filter(model=model)["term"]) for model in ("full_with_conditions", "full"))
    assert with_conditions - full == set(CONDITION_TERMS)
    assert set(estimates.filter(model="equation_1", sample="all")["term"]) == every


@pytest.mark.parametrize("pieces", [1, 3, 40])
def test_any_cut_into_partitions_gives_the_same_answer(days, positions, estimates, pieces):
    trades = pl.concat(days.values())
    cuts = [0, *sorted(np.random.default_rng(pieces).integers(trades.height, size=pieces - 1)), trades.height]
    parts = {str(number): trades[start:end] for number, (start, end) in enumerate(pairwise([0, *cuts]))}
    assert_frame_equal(regress_influence(parts, positions), estimates, rel_tol=1e-9, abs_tol=1e-11)


def test_a_stock_day_in_scattered_partitions_is_refused(days):
    first, second, *_ = days.values()
    with pytest.raises(ValueError, match="do not follow each other"):
        estimate([first[:100], second, first[100:]], ["basic"], ["all"])


def test_empty_and_collinear_terms_are_dropped_and_named():
    day = scored_day(np.random.default_rng(0), "A", 2018, 0, 30, 25, "DK").filter(pl.col("size") <= 10_000)
    table = estimate([day], ["full"], ["all"])
    dropped = dict(table.drop_nulls("dropped").select("term", "dropped").iter_rows())
    assert dropped == {"ETF": "empty", "Over 10,000": "empty", "Cboe EDGX (K)": "collinear"}
    assert table["coefficient"].is_null().equals(table["dropped"].is_not_null())
    assert table["stock_day_error"].is_null().all()


def test_one_window_of_one_prediction_gives_no_errors_and_no_crash():
    day = scored_day(np.random.default_rng(0), "A", 2018, 0, 1, 16, "NK")
    table = Coefficients.validate(regress_influence({"A": day}, track_influence({"A": day}, 16).positions))
    assert table["p_value"].is_null().all()
    assert set(table["observations"]) == {0, 16}


def test_stars_are_rare_when_only_the_stock_day_moves_influence():
    rng, stars = np.random.default_rng(0), []
    for _ in range(40):
        days = [scored_day(rng, "A", 2018, day, 4, 16, "NK", etf=False) for day in range(20)]
        stars.append(estimate(days, ["basic"], ["all"]).filter(term="Price")["p_value"][0] < 0.05)
    assert np.mean(stars) <= 0.15


def test_robustness_checks_agree_with_the_exact_fit(days, estimates):
    training = dict(list(days.items())[::2])
    checks = check_robustness(estimates, days, dict.fromkeys(days, 20), "held-out", {"train": training}, seed=0)
    exact = estimates.filter(model="full", sample="all")
    assert checks.filter(check="held-out windows")["coefficient"].to_list() == exact["coefficient"].to_list()
    assert checks.filter(check="train windows")["observations"][0] == 3000
    assert checks.filter(pl.col("check").str.starts_with("subsample"), term="Constant")["observations"].sum() == 6000
    assert not {"Constant", "ETF", "2019", "Predicted up"} & set(checks.filter(check="window fixed effects")["term"])
    venues = checks.join(exact.filter(group="venue"), on="term")
    assert venues["check"].n_unique() == 6
    assert ((venues["coefficient"] - venues["coefficient_right"]).abs() < 4 * venues["window_error"]).all()


@pytest.mark.filterwarnings("ignore::linearmodels.panel.utility.AbsorbingEffectWarning")
def test_fixed_effects_drop_a_price_that_only_follows_the_clock():
    trade = np.arange(60 * 16)
    steady = {"price": 10 + trade / 100, "time_of_day": ((1800 + trade) / 23_400).astype(np.float32)}
    days = {"A": scored_day(np.random.default_rng(0), "A", 2018, 0, 60, 16, "ND").with_columns(**steady)}
    checks = check_robustness(estimate(days.values(), ["full"], ["all"]), days, {"A": 60}, "all", {}, seed=0)
    terms = set(checks.filter(check="window fixed effects")["term"])
    assert "Log gap" in terms
    assert len(terms & {"Price", "Time of day"}) == 1


def test_seeds_give_a_range_and_a_rank_correlation(estimates):
    doubled, opposite = (estimates.with_columns(pl.col("coefficient") * factor) for factor in (2, -1))
    table, agreement = compare(estimates, [doubled], opposite)
    assert agreement == pytest.approx((2, 1, -1))
    np.testing.assert_allclose(table["seed_max"] - table["seed_min"], table["coefficient"].abs())
    assert compare(estimates, [], opposite)[1].across_seeds is None


def test_other_networks_are_regressed_as_the_winner_is(days, estimates):
    other = {
        name: day.with_columns(pl.col("influence").sqrt(), predicted=1 - pl.col("predicted"))
        for name, day in days.items()
    }
    scores = {name: pl.concat([days[name], other[name]]).select("predicted", "influence") for name in days}
    table, agreement, positions = compare_networks(estimates, days, scores, networks=2, window_size=25)
    assert_frame_equal(positions, track_influence(other, 25).positions)
    np.testing.assert_allclose(
        table["untrained"], regress_influence(other, positions)["coefficient"], rtol=1e-7, atol=1e-10
    )
    np.testing.assert_allclose(table["seed_min"], table["seed_max"], rtol=1e-7, atol=1e-10)
    assert agreement.across_seeds == pytest.approx(1)


def test_monitoring_equals_a_grouping_of_all_rows(days):
    spread = {
        name: day.with_columns(pl.col("time") + pl.duration(seconds=20 * pl.row_index(), time_unit="ns"))
        for name, day in days.items()
    }
    over_time, _, examples = track_influence(spread, 25)
    trades = pl.concat(spread.values()).with_columns(start=pl.col("time").dt.truncate("30m"))
    for attribute, has in {"FINRA (D)": pl.col("venue") == "D", "Under 100": pl.col("size") < 100}.items():
        mean = pl.col("influence").cast(pl.Float64).mean()
        expected = trades.filter(has).group_by("start").agg(trades=pl.len().cast(pl.Int64), influence=mean)
        assert_frame_equal(over_time.filter(attribute=attribute).select(expected.columns), expected.sort("start"))
    peaks = (table.group_by("predicted").agg(pl.max("influence")).sort("predicted") for table in (examples, trades))
    assert_frame_equal(*peaks)
    assert examples.height == 3 * 25


def test_summaries_equal_those_of_all_rows_in_memory(days):
    summary, histogram, correlations = summarise_influence(days)
    trades = pl.concat(days.values())
    attributes = {
        "Overall": pl.lit(True),
        "Predicted down": pl.col("predicted") == 0,
        "ETF": pl.col("etf"),
        "Exactly 100": pl.col("size") == 100,
        "2019": pl.col("time").dt.year() == 2019,
        "NYSE (N)": pl.col("venue") == "N",
    }
    for attribute, has in attributes.items():
        scores = trades.filter(has)["influence"].cast(pl.Float64)
        row = InfluenceSummary.validate(summary).filter(attribute=attribute).row(0, named=True)
        for name in ("count", "min", "max", "mean", "std", "median"):
            assert row[name] == pytest.approx(getattr(scores, name)(), rel=1e-12)
        assert row["p75"] == pytest.approx(scores.quantile(0.75), rel=0.01)
    assert histogram["trades"].sum() == trades.height
    expected = dense_design(trades).astype(float).corr().stack()
    pairs = [row for row in correlations.iter_rows() if row[:2] in expected.index]
    assert len(pairs) == 11**2
    np.testing.assert_allclose([row[2] for row in pairs], [expected[row[:2]] for row in pairs], atol=1e-10)
