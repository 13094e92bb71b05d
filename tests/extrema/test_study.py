"""The flows, from files to the run folder."""

import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostClassifier
from polars.testing import assert_frame_equal
from pydantic import ValidationError

from tapelab.engine.arguments import load
from tapelab.engine.run import Run
from tapelab.errors import InputError
from tapelab.extrema.card import ExtremaCard
from tapelab.extrema.model import Model
from tapelab.extrema.params import Params, Score, Simulation
from tapelab.extrema.pieces import cut_by_trading_day
from tapelab.extrema.resume import plan_scoring
from tapelab.extrema.simulate import PLANTED_FEATURE, simulate
from tapelab.extrema.ticks import build_day_ticks
from tapelab.flows import extrema as flow
from tapelab.flows.extrema import models, trading
from tapelab.flows.extrema.market import front_contracts, read_days
from tapelab.flows.extrema.study import method
from tapelab.results import scan_table
from tapelab.tasks import extrema as steps
from tests.extrema.tapes import ES, SMALL, events

TABLES = ["levels", "features", "predictions", "selection", "shap", "trades", "placebos", "statistics"]
QUICKEST = {name: SMALL[name] for name in ("rebound_sizes", "shuffles", "depths", "learning_rates", "offsets")}


def table(out, name):
    return scan_table(out, name).collect()


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """Two contracts of six days, a file a day."""
    folder = tmp_path_factory.mktemp("market")
    simulate(Simulation(contracts=2, days=6, ticks_per_day=8000), folder)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def trained(market, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    params = Params(ticks=market, instrument="ES", out=folder / "run", store=str(folder / "store"), **QUICKEST)
    return params, flow.study.fn(params)


def test_the_planted_signal_is_found_and_every_output_agrees(trained):
    params, summary = trained
    assert summary.verdict == "signal"
    assert all(table(params.out, name).height for name in TABLES)
    assert summary.counts["trades_read"] == 2 * summary.counts["ticks"] == 192_000

    trades = table(params.out, "trades")
    assert set(trades["fills"]) == {"paper", "through", "queue"}
    assert set(trades["contract"]) == {"SIMH24"}
    assert (
        f"judged on the days from {trades['day'].min()} to {trades['day'].max()}"
        in (params.out / "report.html").read_text()
    )
    assert trades.filter(fills="queue")["profit"].sum() == pytest.approx(summary.metrics["net_profit"])
    statistics = table(params.out, "statistics").filter(fills="queue")
    assert statistics.filter(scope="all", statistic="Net profit [$]")["value"].item() == pytest.approx(
        summary.metrics["net_profit"]
    )
    assert statistics.filter(statistic="Equity Final [$]")["value"].item() == pytest.approx(
        100_000 + summary.metrics["net_profit"]
    )

    rebound = summary.findings["rebound"]
    assert rebound.effect == pytest.approx(summary.metrics["net_profit"] / summary.counts["test_days"])
    assert table(params.out, "placebos")["profit"].max() < summary.metrics["net_profit"]
    prices = [pl.read_csv(path)["price"] for path in params.ticks[6:]]
    held = table(params.out, "profits").filter(strategy="buy and hold")["profit"].sum()
    assert held == pytest.approx(50 * (prices[-1][-1] - prices[0][0]) - 4.2)

    shap, decided = table(params.out, "shap"), table(params.out, "predictions").filter("headline")
    log_odds = shap.group_by("peak").agg(total=pl.col("shap").sum() + pl.col("base").first())
    both = decided.join(log_odds, on="peak", validate="1:1")
    assert both.height == decided.height
    np.testing.assert_allclose(1 / (1 + np.exp(-both["total"])), both["probability"], atol=1e-6)
    strongest = shap.group_by("feature").agg(pl.col("shap").abs().mean()).sort("shap")["feature"][-1]
    assert strongest == PLANTED_FEATURE


def test_the_report_has_the_papers_tables_and_figures_and_the_chart_needs_no_network(trained):
    out = trained[0].out
    page, chart = ((out / name).read_text() for name in ("report.html", "backtest.html"))
    for name in [*(f"Table {number}" for number in (2, 3, 4)), *(f"Figure {number}" for number in range(4, 11))]:
        assert name in page
    assert "Placebos, mean of 999" in page
    assert "Buy and hold" in page
    assert "Bokeh.embed" in chart
    assert "plx.gif" not in chart
    assert not re.search(r"<(script|link|iframe)[^>]*(src|href)=.http", chart)


def test_the_saved_model_opens_in_catboost_alone(trained):
    folder = trained[0].out / "model"
    card = ExtremaCard.from_bytes((folder / "model.json").read_bytes())
    assert CatBoostClassifier().load_model(folder / "model.cbm").feature_names_ == card.fit.features
    assert (card.trained_on, card.data_end) == ("SIMH24", date(2024, 1, 17))


def test_the_loaded_model_gives_the_probabilities_that_score_does(trained, market, tmp_path):
    out = trained[0].out
    model = Model.load({path.name: path.read_bytes() for path in (out / "model").iterdir()})
    flow.score.fn(Score(model=out, ticks=market[0], out=tmp_path / "scores"))
    scored = table(tmp_path / "scores", "decisions").join(table(out, "features"), on=["contract", "peak"])
    assert scored.height > 10
    np.testing.assert_array_equal(model.probability(scored), scored["probability"])
    calls = model.predict(scored)
    assert calls.columns == ["contract", "peak", "prediction", "probability"]
    assert set(calls["prediction"]) == {"rebound", "crossing"}
    assert (calls["prediction"] == "rebound").to_list() == scored["take"].to_list()
    np.testing.assert_allclose(calls["probability"], abs(~scored["take"].to_numpy() - scored["probability"].to_numpy()))


def test_each_step_is_one_node_with_the_edges_of_its_data(trained, tmp_path):
    params = trained[0].model_copy(update={"out": tmp_path / "run"})
    with Run("extrema", params).going() as run:
        method(run, params)
    inputs = {node.title: {one.title for one in node.inputs} for node in run.graph.nodes}
    assert len(inputs) == len(run.graph.nodes)
    assert [title for title in inputs if not inputs[title]] == ["Read file: ticks"]
    assert set(inputs).difference(*inputs.values()) == {"Write the run folder"}
    assert inputs["Join contract ticks"] == {"Build day ticks", "Front contracts"}
    assert inputs["Predict rebounds"] == {"Train catboost", "Find levels", "Compute features", "Plan splits"}


def test_a_model_saved_by_the_first_release_scores_as_it_did_then(market, tmp_path):
    saved = Path(__file__).with_name("first_release")
    flow.score.fn(Score(model=saved, ticks=market[0], out=tmp_path / "scores"))
    expected = pl.read_csv(saved / "decisions.csv")
    assert_frame_equal(table(tmp_path / "scores", "decisions").select(expected.columns), expected, rel_tol=1e-12)


def test_a_second_run_does_nothing_and_an_added_day_redoes_only_what_depends_on_it(trained, tmp_path):
    params = trained[0].model_copy(update={"out": tmp_path / "run"})
    assert flow.study.fn(params).provenance.steps_run == 0

    grown = shutil.copytree(params.ticks[0].rpartition("/")[0], tmp_path / params.ticks[0].split("/")[-2])
    last = sorted(grown.iterdir())[-1]
    with last.open("a") as file:
        file.write(last.read_text().partition("\n")[2].replace("2024-01-17", "2024-01-18"))
    steps = flow.study.fn(params.model_copy(update={"ticks": [str(grown)]})).provenance.steps
    assert steps["readers.read_file"] == {"run": 1, "cached": 11}
    assert steps["extrema.build_day_ticks"] == {"run": 1, "cached": 12}
    for name in ("join_contract_ticks", "find_levels", "follow_crossings", "compute_features"):
        assert steps[f"extrema.{name}"] == {"run": 1, "cached": 1}
    for name in ("simulate_orders", "trade_baselines"):  # of both strategies
        assert steps[f"extrema.{name}"] == {"run": 2, "cached": 2}
    assert steps["extrema.train_catboost"] == {"run": 4, "cached": 4}  # the models to save; not those that are tested


def test_any_prefix_gives_the_same_levels_features_and_decisions(market, tmp_path):
    def up_to(rows):
        (tmp_path / f"{rows.height}.csv").write_text(rows.write_csv())
        params = Params(ticks=tmp_path / f"{rows.height}.csv", instrument="ES", out=tmp_path / "run", **SMALL)
        with Run("extrema", params).going() as run:
            calendar, contracts = front_contracts(params, read_days(run, params, ES, None)[0])
            plan = steps.plan_splits(contracts.levels, calendar, params.min_examples, None)
            tests = models.predict(
                contracts, plan, models.train(params, contracts, [one.training for one in plan.splits])
            )
            trades, _ = trading.trade(contracts, trading.by_contract(contracts, tests))
            tables = (contracts.levels, contracts.features, models.predictions_of(tests), trades)
            return len(contracts.ticks["SIMG24"]), *(pl.concat(map(load, one.values())) for one in tables)

    rows = pl.concat(pl.read_csv(path, infer_schema=False).head(6000) for path in market[:4])
    _, levels, features, decisions, trades = up_to(rows)
    approach = decisions.join(levels, on=["peak", "rebound_size"])["approached"][20]
    # Two trades make a tick: the first cut falls inside the very tick at which a decision is made.
    for cut in (2 * approach + 1, 15_001):
        end, *early = up_to(rows.head(cut))
        known = levels.filter(pl.col("qualified") < end).with_columns(
            pl.when(pl.col(name) < end).then(name) for name in ("approached", "touched", "ended")
        )
        changing = ["outcome", "time", "day", "end_time", "end_day"]
        assert_frame_equal(early[0].drop(changing), known.drop(changing))
        approached = known.drop_nulls("approached")
        assert_frame_equal(early[1], features.join(approached, on="peak", how="semi", maintain_order="left"))
        made = decisions.join(approached, on=["peak", "rebound_size"], how="semi", maintain_order="left")
        assert made.height > 20
        assert_frame_equal(early[2].drop("outcome"), made.drop("outcome"))
        assert_frame_equal(early[3].filter(pl.col("exit") != "end"), trades.filter(pl.col("exit_tick") < end))


def test_a_model_keeps_its_own_fee_and_product(market, tmp_path):
    def model(name, **options):
        flow.study.fn(Params(ticks=market[0], out=tmp_path / name, fee=1, crossing=False, **SMALL, **options))
        return {"model": tmp_path / name, "out": tmp_path / "scores", "resume": False}

    flow.score.fn(Score(**model("preset", instrument="ES"), ticks=market[1], instrument="ES"))
    assert set((table(tmp_path / "scores", "trades")["profit"] + 1) % 12.5) == {0}
    (tmp_path / "nq.csv").write_text(market[1].read_text().replace("SIMG24", "NQH4"))
    with pytest.raises(InputError, match="holds contracts of NQ"):
        flow.score.fn(Score(**model("plain", tick_size=0.25, point_value=50), ticks=tmp_path / "nq.csv"))


def test_scoring_refuses_input_that_the_model_does_not_fit(trained, market, tmp_path):
    options = {"model": trained[0].out, "ticks": market[0], "out": tmp_path / "scores"}
    with pytest.raises(InputError, match=r"tick size of 0\.25, not 0\.01"):
        flow.score.fn(Score(**options, instrument="CL"))
    with pytest.raises(InputError, match="outside --start and --end"):
        flow.score.fn(Score(**options, start=date(2024, 1, 3)))
    (tmp_path / "nq.csv").write_text(market[0].read_text().replace("SIMG24", "NQH4"))
    with pytest.raises(InputError, match="holds NQ, but the instrument is ES"):
        flow.score.fn(Score(**options | {"ticks": tmp_path / "nq.csv"}))


def test_scoring_refuses_input_without_a_book_that_the_model_uses(trained):
    card = ExtremaCard.from_bytes((trained[0].out / "model/model.json").read_bytes())
    pieces = cut_by_trading_day(*build_day_ticks(events({"price": 100}), "ESH4", ES), "ESH4", ES).pieces
    params = Score(model="run", ticks="a.csv", out="scores")
    card.fit.features = ["PL1_0", "PL10_3"]
    with pytest.raises(InputError, match="uses PL10_3, which need the book"):
        plan_scoring(pieces, [], card, ES, params)
    card.fit.features = ["oriented_max_size_long"]
    with pytest.raises(InputError, match="uses oriented_max_size_long, which need the book"):
        plan_scoring(pieces, [], card, ES, params)
    card.fit.features = ["PL1_0", "oriented_volume_0"]
    assert not plan_scoring(pieces, [], card, ES, params)[0].book


def test_one_trade_gives_a_report_with_too_little_data(tmp_path):
    (tmp_path / "one.csv").write_text("Date,Time,Price,Volume\n2024-03-04,09:00:00,5000.25,1\n")
    options = {"ticks": tmp_path / "one.csv", "timezone": "UTC", "out": tmp_path / "run"}
    summary = flow.study.fn(Params(**options, tick_size=0.25, point_value=50))
    assert summary.verdict == "too-little-data"
    assert "The fee of $4.20 a round trip is assumed" in (tmp_path / "run/report.html").read_text()
    assert (summary.counts["trades_read"], summary.counts["ticks"], summary.counts["levels"]) == (1, 1, 0)
    assert summary.metrics["net_profit"] is None
    assert all(table(tmp_path / "run", name).is_empty() for name in TABLES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"instrument": None, "tick_size": 0.25}, "give --instrument"),
        ({"instrument": None, "tick_size": 1, "point_value": 25, "calendar": "XEUR"}, "give --fee, .* in EUR"),
        ({"prefer": "crossing", "crossing": False}, "cannot go with"),
        ({"instrument": "XYZ"}, "is not one of ES"),
        ({"rebound_sizes": [2]}, "more than approach"),
        ({"min_width": 450}, "at most max_width"),
        ({"short_window": 300}, "less than long_window"),
        ({"exchange_timezone": "Chicago"}, "not a time zone"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValidationError, match=message):
        Params(**{"ticks": "a.csv", "out": "run", "instrument": "es"} | options)


def test_the_real_es_file_gives_its_known_values(real_data, tmp_path):
    ticks = real_data / "futures/es-trades.zip"
    summary = flow.study.fn(Params(ticks=ticks, instrument="ES", timezone="America/Chicago", out=tmp_path / "run"))
    known = {
        "trades_read": 1_048_575,
        "ticks": 54_388,
        "levels": 219,
        "approaches": 214,
        "touches": 182,
        "rebounds": 32,
    }
    assert known.items() <= summary.counts.items()
    assert summary.verdict == "too-little-data"
    page = (tmp_path / "run/report.html").read_text()
    profits = table(tmp_path / "run", "profits").filter(strategy="every approach on its own")
    totals = dict(profits.group_by("fills").agg(pl.col("profit").sum()).rows())
    assert totals["paper"] > 0 > totals["touch"] > totals["through"]
    assert (totals["paper"] - totals["touch"]) / 182 == pytest.approx(7.4, abs=0.1)
    assert f"{totals['through entry'] - totals['touch']:+,.2f}" in page
    assert "PL5, PL6, PL10, MS4" in page
