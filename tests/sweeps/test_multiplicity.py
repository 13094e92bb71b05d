"""Allowing for many runs, and the store's count of the variants that were judged."""

from datetime import date, timedelta

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tapelab.chain.params import Params
from tapelab.markets.landmarks import Landmarks
from tapelab.statistics.bootstrap import estimate
from tapelab.statistics.findings import Check, Claim, decide
from tapelab.statistics.multiplicity import Variants, across_runs
from tapelab.store.files import Store
from tapelab.store.variants import Judgement, count_variants, settings_digest


def findings(*checks):
    return decide({"edge": Claim("there is an edge", checks, main=True)})


def test_p_across_runs_equals_statsmodels_holm():
    p = np.random.default_rng(0).random(30) ** 4
    adjusted = across_runs({str(run): findings(Check.of("", one)) for run, one in enumerate(p)})
    np.testing.assert_allclose([one["edge"] for one in adjusted.values()], multipletests(p, method="holm")[1])


def test_the_tail_of_a_placebo_test_keeps_its_level_far_below_the_floor():
    draws = np.random.default_rng(0).normal(size=(20_000, 20))
    tails = np.array([Check.beats_placebos("", row[0], row[1:]).tail_p for row in draws])
    for level in (0.05, 0.01, 0.0025):
        assert stats.binomtest(int((tails <= level).sum()), len(draws), level, alternative="greater").pvalue > 0.01
    assert (tails <= 0.0025).any()


def test_a_strong_result_outlasts_a_thousand_variants_and_a_bare_one_not_two():
    rng = np.random.default_rng(0)
    placebos = rng.normal(size=19)
    strong = findings(Check.above_zero("", estimate(rng.normal(1, 1, 200))), Check.beats_placebos("", 9, placebos))
    bare = findings(Check.of("", 0.03), Check.beats_placebos("", 9, placebos))
    assert strong["edge"].p == bare["edge"].p == Variants.of(bare, 1).p["edge"] == 0.05
    assert Variants.of(strong, 1000).keeps_signal(strong)
    assert Variants.of(bare, 2).p == {"edge": pytest.approx(0.06)}
    assert "edge may be luck" in Variants.of(bare, 2).sentence(bare)


def test_the_store_counts_what_was_tried_on_the_same_days_of_the_same_market(tmp_path):
    (store := Store(str(tmp_path))).open()

    def count(settings="a", result="x", later=0, market="ETH", price=100):
        first = date(2024, 1, 1) + timedelta(later)
        span = {"first": first, "last": first + timedelta(99), "landmarks": Landmarks(prices={date(2024, 1, 1): price})}
        return count_variants(
            store, "chain", Judgement(market=market, simulated=False, settings=settings, result=result, **span)
        )

    assert [count(), count(), count("b"), count()] == [1, 1, 2, 2]
    assert count(result="y", later=7) == 2  # a week's retraining
    assert count(result="z") == 3  # other input on the same days
    assert [count("c", later=80), count("c", market="BTC"), count("c", price=5)] == [1, 1, 1]


def test_settings_are_the_choices_and_not_the_places():
    def digest(**options):
        return settings_digest(Params(**{"prices": "a.csv", "out": "a"} | options))

    assert digest() == digest(prices="b.csv", out="b", end="2024-01-01", encoding="big5", band=0.01)
    assert len({digest(), digest(seed=1), digest(band=0.02), digest(extra="c.csv"), digest(start="2020-01-01")}) == 5
