from datetime import date, timedelta

import numpy as np
import pytest
from scipy import signal, stats

from tapelab.statistics.bootstrap import estimate
from tapelab.statistics.splits import forward_folds, split_days

DAYS = [date(2020, 1, 1) + timedelta(n) for n in range(100)]


def test_the_interval_of_independent_data_is_close_to_students():
    values = np.random.default_rng(0).normal(0.3, 2, 5000)
    found, reference = estimate(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert found.value == pytest.approx(values.mean())
    assert found.high - found.low == pytest.approx(reference.high - reference.low, rel=0.15)


@pytest.mark.parametrize("periods", [5, 8, 20, 120, 3000])
@pytest.mark.parametrize("noise", ["normal", "persistent", "rare wins"])
def test_noise_is_called_above_zero_in_at_most_one_draw_in_twenty(periods, noise):
    rng = np.random.default_rng(periods)
    draws = {
        "normal": lambda: rng.normal(size=(1000, periods)),
        "persistent": lambda: signal.lfilter([1], [1, -0.2], rng.normal(size=(1000, periods))),
        "rare wins": lambda: np.where(rng.random((1000, periods)) < 1 / 6, 15, -3),
    }[noise]()
    false_signals = sum(bool(estimate(draw).above_zero) for draw in draws)
    assert false_signals <= stats.binom.ppf(0.99, 1000, 0.05)


def test_the_detectable_effect_is_found_about_four_times_in_five():
    draws = np.random.default_rng(1).normal(size=(500, 200))
    effect = np.mean([estimate(draw).detectable for draw in draws])
    assert np.mean([estimate(draw + effect).above_zero for draw in draws]) == pytest.approx(0.8, abs=0.07)


def test_a_ratio_weighs_periods_by_their_counts():
    assert estimate([1, 0, 9, 2, 0, 3], [1, 0, 90, 4, 2, 3]).value == pytest.approx(0.15)


def test_too_few_periods_give_no_interval():
    assert estimate([]).value is None
    assert estimate([1, 1, 1, 1]).above_zero is None
    assert estimate([5, 5, 0, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0, 0]).above_zero is None


def test_days_are_split_in_order():
    assert split_days(reversed(DAYS), test_share=0.2, validation_share=0.25) == (DAYS[:60], DAYS[60:80], DAYS[80:])
    assert split_days(DAYS, test_share=0.2, test_from=DAYS[10]) == (DAYS[:10], [], DAYS[10:])
    assert split_days(DAYS[:3], test_share=0.1, validation_share=0.1) == (DAYS[:1], DAYS[1:2], DAYS[2:3])
    assert split_days(DAYS[:1], test_share=0.5, validation_share=0.5) == (DAYS[:1], [], [])
    assert split_days([], test_share=0.5) == ([], [], [])
    weights = dict(zip(DAYS, [50, 20, 20, 5, 5], strict=False))
    assert split_days(weights, test_share=0.3, validation_share=0.2) == (DAYS[:1], DAYS[1:2], DAYS[2:5])


@pytest.mark.parametrize("seed", range(20))
def test_a_fold_trains_on_exactly_the_outcomes_known_before_its_test(seed):
    rng = np.random.default_rng(seed)
    starts = np.sort(rng.integers(0, 100, rng.integers(30, 200)))
    ends = starts + rng.integers(0, 8, len(starts))
    folds = forward_folds(starts, ends, folds=4)
    tested = np.concatenate([fold.test for fold in folds])
    assert np.array_equal(tested, np.arange(tested[0], len(starts)))
    for fold in folds:
        assert list(fold.train) == [row for row, end in enumerate(ends) if end < starts[fold.test].min()]
