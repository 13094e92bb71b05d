"""A user's own features, daily tables and classifier in the chain study, and its band and horizon."""

import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import tapelab
from benchmarks.calibration.chain import Study, noise
from tapelab.chain import spans
from tapelab.chain.evidence import RIDGE, unforeseen
from tapelab.chain.own import make_own_days
from tapelab.chain.params import Params, Simulation
from tapelab.chain.target import Target
from tapelab.chain.tuning import cut_folds
from tapelab.engine.run import Run
from tapelab.errors import InputError
from tapelab.flows.chain.study import method
from tapelab.readers.extra import read_extra
from tapelab.readers.options import ReadOptions
from tapelab.sources import expand

IDEAS = """
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def wicks(days):
    lower = pl.min_horizontal("open", "close") - pl.col("low")
    upper = pl.col("high") - pl.max_horizontal("open", "close")
    return days.select(lower_wick=lower / (lower + upper))

def peek(days):
    return days.select(tomorrow=pl.col("close").shift(-1))

def valley(x):
    return abs(x[:, -3:-2])

classifier = make_pipeline(FunctionTransformer(valley), LogisticRegression())
"""


def ran(run):
    return {name: counts["run"] for name, counts in run.summary.provenance.steps.items() if counts["run"]}


@pytest.fixture(scope="module")
def market():
    return Study(Simulation(world="wicks", days=620), graphs=False)


@pytest.fixture(scope="module")
def desk(tmp_path_factory, market):
    """A folder with prices and ideas.py, and the options of a run on them."""
    folder = tmp_path_factory.mktemp("own")
    market.prices.write_csv(folder / "prices.csv")
    (folder / "own_ideas.py").write_text(IDEAS)
    yield folder, {"prices": folder / "prices.csv", "store": str(folder / "store")}
    sys.modules.pop("own_ideas", None)


@pytest.fixture(scope="module")
def with_wicks(desk):
    folder, inputs = desk
    return tapelab.run("chain", **inputs, features=f"{folder}/own_ideas.py:wicks", seeds=1, out=folder / "run")


@pytest.fixture
def _one_placebo(monkeypatch):
    """It is the first of the usual 19."""
    usual = spans.placebo_shifts
    monkeypatch.setattr(spans, "placebo_shifts", lambda *sizes: usual(*sizes)[:1])


def test_a_feature_that_sees_the_signal_is_found_and_shown_by_its_name(with_wicks):
    findings = with_wicks.summary.findings
    assert (with_wicks.summary.verdict, findings["own"].found, findings["direction"].found) == ("signal", True, None)
    assert with_wicks.table("importance").sort("shap").row(-1)[:2] == ("lower_wick", "own")
    assert len(with_wicks.table("own_placebos")) == 19
    assert "lower_wick" in with_wicks.report.read_text()


def test_noise_is_not_found(market):
    assert market.verdict(noise(0)).findings["own"].found is False


def test_a_changed_feature_reruns_only_what_depends_on_it(desk, with_wicks, tmp_path, request):
    def run(text):
        (tmp_path / "own_ideas.py").write_text(text)
        return ran(
            tapelab.run("chain", **desk[1], features=f"{tmp_path}/own_ideas.py:wicks", seeds=1, out=tmp_path / "run")
        )

    assert run(IDEAS) == {"chain.make_own_days": 1}  # the file has moved, and its columns are the same
    assert run(IDEAS.replace("shift(-1)", "shift(-2)")) == {}
    request.getfixturevalue("_one_placebo")
    again, first = run(IDEAS.replace("lower / (lower + upper)", "lower > upper")), ran(with_wicks)
    assert not {"readers.read_file", "chain.join_indicators", "chain.correlate"} & again.keys()
    for step in ("chain.tune_xgboost", "chain.fit_xgboost", "chain.choose_learner", "chain.walk_forward"):
        assert (first[step], again[step]) == (2, 1)  # the own model's, and not the base model's


def test_look_ahead_is_refused_before_any_training(desk, tmp_path):
    options = desk[1] | {"store": str(tmp_path / "store"), "out": tmp_path / "run"}
    with pytest.raises(InputError, match=r"column 'tomorrow' changes at row 0 \(2018-01-01\)"):
        tapelab.run("chain", **options, features=f"{desk[0]}/own_ideas.py:peek")
    assert not list(tmp_path.glob("store/cache/chain.*xgboost"))


def test_scoring_repeats_the_test_and_refuses_a_feature_that_is_absent_or_changed(desk, with_wicks, tmp_path):
    tested = with_wicks.table("own_predictions")
    options = desk[1] | {"model": with_wicks.folder, "out": tmp_path / "scored", "end": tested["date"][-1]}
    scored = tapelab.score("chain", **options, features=f"{desk[0]}/own_ideas.py:wicks")
    assert scored.summary.metrics["p_up"] == tested["p_up"][-1]
    with pytest.raises(InputError, match="give it again, with --features"):
        tapelab.score("chain", **options)
    with pytest.raises(InputError, match="has changed"):
        tapelab.score("chain", **options, features=f"{desk[0]}/own_ideas.py:peek")


@pytest.mark.usefixtures("_one_placebo")
def test_a_classifier_that_alone_can_read_an_extra_column_wins_is_saved_and_scores(desk, market, tmp_path):
    days = market.indicators.drop_nulls("outcome")
    rng = np.random.default_rng(0)
    rate = (1 + 8 * days["next_return"] + rng.normal(0, 0.2, len(days))) * rng.choice([-1, 1], len(days))
    days.select("date", rate=rate).write_csv(tmp_path / "rates.csv")
    options = desk[1] | {"extra": tmp_path / "rates.csv", "classifier": f"{desk[0]}/own_ideas.py:classifier"}
    run = tapelab.run("chain", **options, seeds=1, end=date(2018, 9, 30), band=0.005, horizon=2, out=tmp_path / "run")
    assert {path.suffix for path in (run.folder / "model").iterdir()} == {".json", ".ubj", ".skops"}
    assert list(run.model.card.own_columns) == ["rate", "rate_change", "rate_excess"]
    tested = run.table("own_predictions")
    options |= {"model": run.folder, "end": tested["date"][-1], "out": tmp_path / "scored"}
    scored = tapelab.score("chain", **options)
    assert scored.summary.metrics["p_up"] == pytest.approx(tested["p_up"][-1])
    assert scored.table("indicators")["outcome"][:100].equals(run.table("indicators")["outcome"][:100])
    with pytest.raises(InputError, match="give it again, with --classifier"):
        tapelab.score("chain", **options | {"classifier": None})
    with pytest.raises(InputError, match=r"rate.*--extra"):
        tapelab.score("chain", **options | {"extra": []})
    for rates, message in (
        (rate * 100, "rate is .* in its run"),
        (rate.set(days["date"] > date(2018, 9, 20), None), "rate.*stale"),
    ):
        days.select("date", rate=rates).write_csv(tmp_path / "rates.csv")
        with pytest.raises(InputError, match=message):
            tapelab.score("chain", **options)


def test_a_longer_horizon_never_learns_from_a_move_that_is_still_going_on():
    study = Study(Simulation(days=200), Target(band=0.03, horizon=5), graphs=False)
    days, close = study.indicators, study.prices["close"].to_numpy()
    moves = np.log(close[5:] / close[:-5])
    np.testing.assert_allclose(days["next_return"].drop_nulls(), moves)
    assert (days["outcome"] == "flat").sum() == (np.abs(moves) <= 0.03).sum()
    for earlier, later in [study.split, *cut_folds(study.split.train, 3)]:
        assert later["date"][0] - earlier["date"][-1] == timedelta(5)

    rng = np.random.default_rng(0)
    controls, values = rng.normal(size=(60, 2)), rng.normal(size=60)
    known = [max(day - 4, 40) for day in range(40, 60)]
    forecasts = [
        Ridge(RIDGE).fit(controls[:n], values[:n]).predict(controls[[40 + at]])[0] for at, n in enumerate(known)
    ]
    np.testing.assert_allclose(unforeseen(values, np.c_[np.ones(60), controls], 40, 5), values[40:] - forecasts)


def test_ethereums_network_figures_add_nothing_over_the_papers_days(real_data, tmp_path):
    """The placebos are left out, since the findings fail other checks first."""
    eth = real_data / "chain/eth"
    params = Params(
        prices=eth / "prices-binance.csv",
        social=eth / "social-bitinfocharts.csv",
        extra=eth / "coin-metrics.csv",
        extra_skip=["Price*", "Cap*"],
        start=date(2018, 1, 1),
        test_from=date(2020, 6, 16),
        end=date(2021, 2, 28),
        seeds=1,
        out=tmp_path,
    )
    with Run("chain", params).going() as run:
        summary = method(run, params, controls=False)
    assert (summary.counts["days_train"], summary.counts["days_test"], summary.verdict) == (897, 258, "no-signal")
    assert summary.metrics["own_accuracy"] == pytest.approx(0.360, abs=0.01)
    known = pl.read_csv(eth / "coin-metrics.csv", try_parse_dates=True).filter(
        pl.col("date").is_between(params.start, params.end)
    )
    assert tapelab.load_run(tmp_path).table("indicators")["TxCnt"].to_list() == known["TxCnt"].to_list()


def extra_by_day(market, tmp_path, text, skip=(), encoding="utf-8"):
    (tmp_path / "extra.csv").write_text(text, encoding)
    read = read_extra({"extra.csv": expand([str(tmp_path / "extra.csv")])[0]}, ReadOptions(), list(skip))
    assert read.account.rows["rows"].sum() == len(text.strip().splitlines()) - 1
    own = make_own_days(market.indicators[:16], market.prices, read.table, None, check=True)
    return own.select(pl.exclude("^.*_(change|excess)$"))


def test_a_table_as_a_spreadsheet_saves_it_reads_as_a_clean_one(market, tmp_path):
    clean = extra_by_day(market, tmp_path, "date,rate,close\n2018-01-13,1.5,7\n2018-01-14,,1200\n2018-01-15,-0.25,9\n")
    assert clean.columns == ["date", "rate", "extra_close"]
    assert clean["rate"][11:15].to_list() == [None, 1.5, None, -0.25]
    saved = ";Date;rate;note;close;PriceUSD\r\n2;15.01.2018;-0,25%;b;9;1\r\n"
    saved += "1;14.01.2018;N/A;a;1.200,0;2\r\n0;13.01.2018;1,5%;c;7;3\r\n"
    assert_frame_equal(extra_by_day(market, tmp_path, saved, ["*usd"], "utf-16"), clean)


def test_a_row_is_used_only_once_it_is_known_and_a_revision_only_once_it_is_made(market, tmp_path):
    text = """date,known_at,flow
2018-01-01,2018-01-01T23:59:00Z,1
2018-01-02,2018-01-02T22:00:00-05:00,2
2018-01-02,2018-01-04T09:00:00Z,3
2018-01-06,2018-01-05T09:00:00Z,4
2018-01-01,2018-01-07T09:00:00Z,5
"""
    assert extra_by_day(market, tmp_path, text)["flow"][:9].to_list() == [1, None, 2, 3, 3, 4, 4, None, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when,rate\n2018-01-01,1\n", "no column of dates"),
        ("date,rate\n2018-01-01,1\n2018-01-01,2\n", "two values for 2018-01-01"),
        ("date,rate\n2018-01-01,1\n2018-01-08,2\n2018-01-15,2\n", "7 days apart.*known_at"),
        ("date,note\n2018-01-01,calm\n", "0 columns of numbers"),
        ("date,rate,rate\n2018-01-01,1,2\n", "two of its columns"),
        ("date,rate\n", "no rows"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(market, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        extra_by_day(market, tmp_path, text)
