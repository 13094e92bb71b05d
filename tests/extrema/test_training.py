from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from tapelab.extrema import training
from tapelab.extrema.card import Candidate
from tapelab.extrema.rolls import Calendar, Front
from tapelab.extrema.rules import SEARCHES
from tapelab.extrema.search import eliminate, feature_counts, grid, precision
from tapelab.extrema.training import choose_threshold, train_catboost, weaker_evidence
from tapelab.extrema.turns import one_to_a_process
from tapelab.extrema.walk import plan_splits
from tapelab.statistics.splits import forward_folds
from tests.extrema.peers import grid_search, rfecv
from tests.extrema.tapes import OPEN

SEARCH = SEARCHES["quick"].model_copy(update={"elimination_iterations": 5, "iterations": (3, 8), "depths": (2, 3)})
FIRST = date(2024, 1, 1)


def table(seed=0, rows=400, columns=23):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    y = rng.random(rows) < 0.1 + 0.5 * (x[:, 7] > 0.5)
    x[rng.random(x.shape) < 0.05] = np.nan
    return x, y, forward_folds(np.arange(rows), folds=3)


@pytest.mark.parametrize("random", [False, True])
def test_elimination_equals_scikit_learns_rfecv(random):
    search = SEARCH.model_copy(update={"elimination_random": random})
    x, y, folds = table()
    actual, expected = eliminate(x, y, folds, range(23, 2, -4), search, 0), rfecv(x, y, folds, 4, search, 0)
    assert list(actual.precision.values())[::-1] == pytest.approx(expected.cv_results_["mean_test_score"])
    assert actual.columns.tolist() == expected.get_support(indices=True).tolist()
    assert 7 in actual.columns


def test_the_grid_equals_scikit_learns_though_it_shares_models():
    x, y, folds = table(columns=8)
    actual, expected = grid(x, y, folds, SEARCH, 0), grid_search(x, y, folds, SEARCH, 0).cv_results_
    names = ["depth", "iterations", "l2_leaf_reg", "learning_rate", "has_time"]
    candidates = [Candidate(*(params[name] for name in names)) for params in expected["params"]]
    assert [actual[candidate].precision for candidate in candidates] == pytest.approx(expected["mean_test_score"])
    assert len(actual) == 16


def test_the_papers_search_drops_one_feature_at_a_time():
    assert feature_counts(146, SEARCHES["paper"]) == list(range(146, 0, -1))
    assert feature_counts(146, SEARCHES["quick"]) == [146, 59, 24, 10, 4, 3]


def test_one_lucky_guess_does_not_win():
    rebound = np.arange(100) < 30
    assert precision(rebound, np.arange(100) < 1, 0.1) == 0.1
    assert precision(rebound, np.arange(100) < 40, 0.1) == 0.75
    probability = np.array([0.9] + [0.62] * 4 + [0.52] * 15)
    assert choose_threshold(probability, np.array([100] + [-1] * 19), SEARCH) == (0.55, 96)


def test_evidence_needs_both_a_profit_and_a_choice():
    rng = np.random.default_rng(0)
    noise, taken = rng.normal(size=(400, 500)), rng.random(500) < 0.4
    by_chance = [weaker_evidence(taken, 5 + one) for one in noise]  # every touch pays, so only the choice is in doubt
    assert (np.mean(by_chance), np.std(by_chance)) == pytest.approx((0, 1), abs=0.15)
    assert weaker_evidence(taken, noise[0] + taken) > 5 > -5 > weaker_evidence(taken, noise[0] + taken - 2)
    assert weaker_evidence(taken | True, noise[0] + 5) == weaker_evidence(taken & False, noise[0]) == 0


def examples_and_features(x, y):
    times = [OPEN + timedelta(minutes=row) for row in range(len(y))]
    key = pl.DataFrame({"contract": "ESH4", "peak": np.arange(len(y))})
    examples = key.with_columns(rebound_size=5, time=pl.Series(times), known=pl.Series(times), won=y, profit=y - 0.3)
    return examples, key.hstack(pl.DataFrame(x, [f"PL{number}" for number in range(x.shape[1])]))


def test_training_side_by_side_is_repeatable_and_writes_nothing(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(
            lambda _: train_catboost(*examples_and_features(*table()[:2]), "ESH4", 5, SEARCH, 0), range(2)
        )
    assert (first.model, first.fit) == (second.model, second.fit)
    assert first.fit.features[np.argmax(first.fit.importance)] == "PL7"
    assert first.selection.filter("chosen")["stage"].to_list() == ["elimination", "grid"]
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_a_second_training_leaves_the_process_and_gives_the_same_model(monkeypatch):
    arguments = (*examples_and_features(*table()[:2]), "ESH4", 5, SEARCH, 0)
    alone = train_catboost(*arguments)
    monkeypatch.setattr(training, "eliminate", lambda *_: pytest.fail("two trainings share a process"))
    second = one_to_a_process(lambda: train_catboost(*arguments))()
    assert (second.model, second.fit) == (alone.model, alone.fit)


def test_one_class_or_constant_features_give_no_model():
    x, y, _ = table()
    assert train_catboost(*examples_and_features(x, y & False), "ESH4", 5, SEARCH, 0).fit is None
    assert train_catboost(*examples_and_features(np.ones_like(x), y), "ESH4", 5, SEARCH, 0).fit is None


def plan(test_from=None, **days):
    """Each contract has the given number of days, with 30 touches on each."""
    fronts, levels, first = [], {}, 0
    for contract, count in days.items():
        own = [FIRST + timedelta(first + number) for number in range(count)]
        fronts.append(Front(contract=contract, days=own, parts=[], trades=0))
        levels[contract] = pl.DataFrame({"end_day": own * 30, "outcome": "crossing", "rebound_size": 15})
        first += count
    made = plan_splits(levels, Calendar(fronts=fronts, book=False, trades_read=0, left_out={}), 50, test_from)
    tests = [(split.training.name, split.contract, split.days[0].day, split.days[-1].day) for split in made.splits]
    return tests, made.final and made.final.name


def test_each_contract_is_tested_by_the_one_before():
    assert plan(H=4, M=4, U=4) == ([("H", "M", 5, 8), ("M", "U", 9, 12)], "U")
    assert plan(date(2024, 1, 10), H=4, M=4, U=4)[0] == [("M", "U", 10, 12)]
    assert plan(H=9, M=2)[1] == "H + M"


def test_a_contract_with_nothing_before_it_is_walked_forward_in_blocks_that_never_move():
    assert plan(H=1) == ([], None)
    assert plan(H=6)[0] == [("H before 2024-01-03", "H", 3, 4), ("H before 2024-01-05", "H", 5, 6)]
    assert [test[2:] for test in plan(H=20)[0]] == [(3, 4), (5, 8), (9, 16), (17, 20)]
    assert [test[2:] for test in plan(date(2024, 1, 7), H=20)[0]] == [(7, 12), (13, 20)]
    assert plan(H=1, M=4)[0] == [("M before 2024-01-04", "M", 4, 5)]
