"""A user's own features: what the function sees, the finding `own`, the cache, the regression and scoring."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import torch
from linearmodels import IV2SLS
from polars.testing import assert_frame_equal

import tapelab
from benchmarks.calibration.bellwether_ideas import WINDOW_SIZE, noise, sevens, simulated_tape
from tapelab.bellwether.accuracy import Leads
from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.learning.architecture import PAPER, WEIGHTED_FLOW
from tapelab.bellwether.learning.channels import Compact, Encoder, fit_scaling
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.model_file import NetworkCard, dump_model
from tapelab.bellwether.market import simulate_day
from tapelab.bellwether.own.features import add_own_features, matched_trades
from tapelab.bellwether.own.finding import judge_own_features
from tapelab.bellwether.own.shuffling import RESTATED, shuffle_own_features
from tapelab.bellwether.params import Params, Score, Simulation
from tapelab.bellwether.reliance import Reliance, measure_reliance
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.simulate import simulate
from tapelab.bellwether.windows import cut_windows
from tapelab.errors import InputError
from tapelab.flows.bellwether import score, study
from tapelab.own.code import Code
from tapelab.schemas.bellwether_learning import Spans
from tapelab.statistics.bootstrap import Estimate
from tapelab.statistics.findings import Check, Verdict

SMALL = {"trials": 2, "max_epochs": 1, "training_seeds": 2, "families": ["flow"], "window_sizes": [289]}
DAYS = [date(2017, 1, day) for day in (3, 4, 5, 6)]


def pressure(trades):
    """One column is missing at first, and the other has the name of a term of the regressions."""
    return trades.select(pressure=pl.col("side").rolling_mean(400), Price=pl.col("size") % 10)


def test_the_function_sees_the_trades_as_they_were_written():
    trades, quotes, _ = simulate_day(np.random.default_rng(0), DAYS[0], 3, 1)
    seen = matched_trades(sample_day(trades, quotes.slice(11), 1).tape, "SIMA")
    assert_frame_equal(seen["time", "venue", "price", "size"], trades["time", "venue", "price", "size"])
    assert seen["sweep"].to_list() == trades["conditions"].str.contains("F").to_list()
    assert seen.select("symbol", "national_bid", "midpoint").row(0) == ("SIMA", None, None)
    assert seen["national_ask"][-1] - seen["midpoint"][-1] == pytest.approx(0.005)


def test_a_missing_value_is_the_mean_of_those_that_are_known():
    values = torch.randn(4, 16, len(INPUTS) + 2, generator=torch.Generator().manual_seed(0))
    values[0, :9, -1], values[..., -2] = torch.nan, torch.nan
    windows = Compact(values, torch.zeros(4, 16, dtype=torch.uint8))
    scaling = fit_scaling([windows], ("never", "late"))
    known = values[..., -1].numpy()
    assert scaling.inputs == (*INPUTS, "late")
    assert (scaling.means[-1], scaling.deviations[-1]) == pytest.approx((np.nanmean(known), np.nanstd(known)))
    late = Encoder(scaling, torch.device("cpu")).standardise(windows, torch.float32).values[..., -1]
    np.testing.assert_allclose(late, np.nan_to_num((known - np.nanmean(known)) / np.nanstd(known)), atol=1e-5)


def shuffles_of(function, architecture=WEIGHTED_FLOW):
    """Of an untrained network, on two symbols."""
    tapes = {f"{'AB'[day.day % 2]}/{day}": simulated_tape(False, 0, day) for day in DAYS}
    added = {name: add_own_features(tape, Code.of(function), name, False) for name, tape in tapes.items()}
    first, own = added[f"B/{DAYS[0]}"]
    scaling = fit_scaling([compact(cut_windows(first, WINDOW_SIZE), WINDOW_SIZE, own)], tuple(own))
    card = NetworkCard(architecture, WINDOW_SIZE, scaling if architecture.extra_inputs else scaling.of_paper())
    spans = Spans.build({"stock_day": list(tapes), "split": "test", "first": 0, "windows": 100})
    return shuffle_own_features(
        {name: one.tape for name, one in added.items()}, spans, dump_model(card, card.build(0)), 0
    )


def test_columns_that_restate_what_the_study_has_are_never_shuffled():
    def restatements(trades):
        return trades.select(
            hour=pl.col("time").dt.hour(),
            late=pl.col("time_of_day") > 0.4,
            weekday=pl.col("time").dt.weekday(),
            stock=pl.col("symbol") == "A",
            cube=pl.col("size") ** 3,
            bought=pl.col("side") > 0,
            iex=pl.col("venue") == "V",
            one=pl.lit(1),
        )

    shuffles, explained = shuffles_of(restatements)
    assert min(explained.values()) >= RESTATED
    assert measure_reliance(shuffles, 0)["own"].check.passed is None


def test_nothing_is_shuffled_when_the_papers_network_has_won():
    shuffles, explained = shuffles_of(sevens, PAPER)
    assert (measure_reliance(shuffles, 0), explained) == ({}, {})


@pytest.mark.parametrize("function", [sevens, noise])
def test_columns_that_are_new_are_shuffled(function):
    shuffles, explained = shuffles_of(function)
    assert explained[function.__name__] < 0.2
    assert shuffles["moved"].mean() > 0.95


@pytest.mark.parametrize("weak", [None, "without", "trees", "shuffles", "restated"])
def test_own_needs_each_of_its_checks(weak):
    rng, calls, without = np.random.default_rng(0), {}, {}
    for day in DAYS:
        up = rng.random(200) < 0.5
        known = np.where(up ^ (rng.random(200) < 0.2), 0.8, 0.2)
        end = pl.select(
            pl.lit(day).cast(pl.Datetime("ns")).dt.replace_time_zone("UTC") + pl.duration(minutes=pl.int_range(200))
        )
        calls[f"test A/{day}"] = pl.DataFrame(
            {"end": end.to_series(), "up": up, "probability": known, "trees_probability": 0.5}
        )
        without[f"test A/{day}"] = pl.DataFrame({"probability": known if weak == "without" else np.full(200, 0.5)})
    leads = Leads(by_baseline={"trees": Estimate(p_value=0.3 if weak == "trees" else 0.001)}, windows=800, days=4)
    shuffled = Reliance(check=Check.of("", {"shuffles": 0.3, "restated": None}.get(weak, 0.001)))
    finding = judge_own_features(Verdict(findings={}), ["a"], calls, without, leads, {"own": shuffled}, 0)[0].findings[
        "own"
    ]
    assert (finding.found, finding.main) == (weak is None, False)
    gain = 0 if weak == "without" else np.log(2) + 0.8 * np.log(0.8) + 0.2 * np.log(0.2)
    assert finding.effect == pytest.approx(gain, abs=0.04)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    inputs = simulate(Simulation(symbols=1, days=4, windows=14), folder / "input")
    params = Params(out=folder / "run", store=str(folder / "store"), features=pressure, **inputs, **SMALL)
    return params, study.fn(params)


def again(trained, out, **changes):
    """The steps that had to run."""
    summary = study.fn(trained[0].model_copy(update={"out": out, **changes}))
    return {name.split(".")[1]: counts["run"] for name, counts in summary.provenance.steps.items() if counts["run"]}


def test_the_regression_on_own_columns_is_linearmodels(trained):
    run = tapelab.load_run(trained[0].out)
    fitted = run.table("coefficients").filter(model="full_with_own", sample="all").drop_nulls("coefficient")
    assert fitted.filter(group="own")["term"].to_list() == ["Price (own)", "pressure"]
    trades = run.table("influence")
    assert trades["pressure"].null_count() == 2 * 399
    own = pl.col("Price", "pressure")
    numbers = ["time_of_day", "log_gap", "price", "predicted", (own - own.mean()).fill_null(0)]
    size = pl.sum_horizontal(pl.col("size") > edge for edge in (99, 100, 1_000, 10_000))
    design = trades.select(*numbers, pl.col("venue").cast(str), one=1, size=size)
    design = design.to_dummies(["venue", "size"], drop_first=True)
    design = design.drop("predicted") if trades["predicted"].n_unique() == 1 else design
    windows = trades.select(pl.struct(pl.col("time").dt.date(), "window").rle_id()).to_numpy()
    reference = IV2SLS(trades["influence"].to_numpy().astype(float), design.cast(float).to_pandas(), None, None).fit(
        cov_type="clustered", clusters=windows.ravel(), debiased=True
    )
    for column, expected in {"coefficient": reference.params, "window_error": reference.std_errors}.items():
        np.testing.assert_allclose(fitted.filter(group="own")[column], expected[["Price", "pressure"]], rtol=1e-4)
    assert fitted["r_squared"][0] == pytest.approx(reference.rsquared)
    assert "Price (own)" in (trained[0].out / "regressions/full_with_own.tex").read_text()
    assert "Your own features" in (trained[0].out / "report.html").read_text()


def test_changing_a_feature_reruns_only_what_depends_on_it(trained, tmp_path):
    ran = again(trained, tmp_path / "run", features=sevens)
    assert {name: ran[name] for name in ("add_own_features", "search", "train")} == {
        "add_own_features": 4,
        "search": 1,
        "train": 1,
    }
    unchanged = {"read_file", "sample_file", "label_windows", "assign_splits", "write_card", "compare_impact"}
    assert not {*unchanged, "shuffle_traits", "forecast_together"} & set(ran)


def test_the_control_is_the_run_without_features(trained, tmp_path):
    assert not {"search", "train", "shuffle_traits"} & set(again(trained, tmp_path / "run", features=None))
    plain, run = tapelab.load_run(tmp_path / "run"), tapelab.load_run(trained[0].out)
    assert set(run.summary.findings) - set(plain.summary.findings) == {"own"}
    assert run.summary.findings["venue"] == plain.summary.findings["venue"]
    baselines = pl.selectors.ends_with("_probability")
    assert_frame_equal(run.table("predictions").select(baselines), plain.table("predictions").select(baselines))


def test_a_look_ahead_is_refused_before_any_training(trained, tmp_path):
    def centred(trades):
        return trades.select(smooth=pl.col("price").rolling_mean(9, center=True))

    with pytest.raises(InputError, match=r"looks ahead: its column 'smooth' changes at row \d+ \(2017-01-0.*SIMA"):
        again(trained, tmp_path / "run", features=centred, store=str(tmp_path / "store"))
    steps = {path.name for path in (tmp_path / "store/cache").iterdir()}
    assert "bellwether.sample_file" in steps
    assert "bellwether.search" not in steps


def test_scoring_repeats_the_studys_scores_and_needs_the_same_function(trained, tmp_path):
    params = trained[0]
    inputs = params.model_dump(include={"trades", "quotes", "master"}) | {"model": params.out, "start": DAYS[-1]}
    score.fn(Score(out=tmp_path / "scored", features=pressure, **inputs))
    studied = tapelab.load_run(params.out).table("influence").filter(pl.col("time").dt.date() == DAYS[-1])
    assert_frame_equal(tapelab.load_run(tmp_path / "scored").table("influence").head(14 * 289), studied)
    with pytest.raises(InputError, match="give it again, with --features"):
        score.fn(Score(out=tmp_path / "scored", **inputs))
    with pytest.raises(InputError, match="is not what the model was trained with"):
        score.fn(Score(out=tmp_path / "scored", features=sevens, **inputs))
