"""The findings, in the simulated worlds and on evidence whose truth is set by hand."""

from datetime import date, timedelta
from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from benchmarks.calibration.chain import simulated_indicators, trial
from tapelab.chain.evidence import RIDGE, Evidence, Lead, unforeseen
from tapelab.chain.features import FAMILY_OF
from tapelab.chain.params import Simulation, WorldName
from tapelab.chain.verdict import judge_study
from tapelab.chain.worlds import VOLATILITY_LOADING, WORLDS, draw_world
from tapelab.statistics.bootstrap import Estimate

CLEAR, NOTHING = Estimate(value=1, low=0.5, high=1.5, p_value=0.001), Estimate(value=0, low=-1, high=1, p_value=0.5)
SHOWN = Lead(event=CLEAR, amount=CLEAR, over_frequencies=CLEAR, t=4)


def judged(direction=SHOWN, volatility=SHOWN, test_days=120, placebo_t=1.0, said=None, horizon=1):
    days = pl.DataFrame({name: np.ones(test_days) for name in FAMILY_OF})
    days = days.with_columns(date=date(2020, 1, 1), outcome_date=date(2020, 1, 1 + horizon))
    said = said or {"base_prediction": ["up"], "full_prediction": ["up"]}
    predictions = pl.DataFrame(said).with_columns(outcome=pl.lit("up"), base_log_loss=1.0, full_log_loss=0.9)
    placebos = pl.DataFrame(dict.fromkeys(["direction_t", "volatility_t"], [0.0] * 18 + [placebo_t]))
    evidence = Evidence(leads={"direction": direction, "volatility": volatility})
    return judge_study(days, days, predictions, evidence, placebos)


@pytest.mark.parametrize("world", ["hub-inflow", "skewed-volatility", "noise", "trends", "weekly", "echo"])
def test_a_world_gives_what_is_planted_and_nothing_else(world, tmp_path):
    findings = trial(world, 0, tmp_path).findings
    assert {name: one.found for name, one in findings.items()} == {
        name: name in WORLDS[world].planted for name in ("direction", "volatility")
    }


def test_every_world_can_be_simulated():
    assert set(get_args(WorldName)) == set(WORLDS)
    for world in WORLDS:
        assert len(simulated_indicators(Simulation(world=world, days=2, transactions_per_day=10))) == 2


@pytest.mark.parametrize("world", ["weak-cohesion", "hub-inflow", "growth", "volatility", "skewed-volatility"])
@pytest.mark.parametrize(("signal", "least", "most"), [(0, 0, 0.001), (1, 0.11, 0.155)])
def test_a_planted_signal_explains_up_to_15_percent(world, signal, least, most):
    hidden = draw_world(world, 100_000, signal, np.random.default_rng(0))
    if "volatility" in world:
        driver, forecast = np.exp(VOLATILITY_LOADING * hidden.log_activity / 0.4), np.abs(hidden.shock)
    elif world == "growth":
        driver, forecast = np.diff(hidden.log_activity, prepend=0), hidden.shock
    else:
        driver, forecast = hidden.inflow if world == "hub-inflow" else hidden.mood, hidden.shock
    assert least <= np.corrcoef(driver[:-1], forecast[1:])[0, 1] ** 2 <= most


@pytest.mark.parametrize("failing", ["event", "amount", "over_frequencies"])
def test_direction_needs_every_check_and_volatility_alone_is_no_signal(failing):
    verdict = judged(direction=SHOWN.model_copy(update={failing: NOTHING})).verdict
    assert (verdict.result, verdict.findings["volatility"].found) == ("no-signal", True)


def test_one_placebo_of_19_that_does_as_well_refutes_a_finding():
    assert [judged(placebo_t=t).verdict.result for t in (3.9, 4.0)] == ["signal", "no-signal"]


def test_a_model_that_ignores_the_graph_has_no_effect_to_report():
    unused = Lead(event=NOTHING, amount=NOTHING, over_frequencies=CLEAR, t=0)
    finding = judged(direction=unused).verdict.findings["direction"]
    assert (finding.found, finding.effect, finding.low) == (False, None, None)


@pytest.mark.parametrize(("days", "found"), [(119, None), (120, True)])
def test_a_finding_needs_120_test_days(days, found):
    assert [finding.found for finding in judged(test_days=days).verdict.findings.values()] == [found, found]


def test_mcnemar_counts_the_days_on_which_the_models_differ():
    said = {"base_prediction": ["up"] * 1 + ["down"] * 119, "full_prediction": ["down"] + ["up"] * 9 + ["down"] * 110}
    assert judged(said=said).metrics["mcnemar_p"] == pytest.approx(2 * 11 / 2**10)


def test_the_unforeseen_part_equals_the_error_of_scikit_learns_ridge_on_the_earlier_days():
    rng = np.random.default_rng(0)
    controls = rng.normal(size=(60, 3))
    values = np.where(rng.random(60) < 0.2, np.nan, 2 + controls @ [1, 0, -1] + rng.normal(size=60))
    expected = []
    for day in range(40, 60):
        earlier = np.flatnonzero(~np.isnan(values[:day]))
        expected.append(values[day] - Ridge(RIDGE).fit(controls[earlier], values[earlier]).predict(controls[[day]])[0])
    np.testing.assert_allclose(unforeseen(values, np.column_stack([np.ones(60), controls]), 40), expected)


def test_a_graphs_moves_are_from_earlier_days_alone():
    days = simulated_indicators(Simulation(days=40, transactions_per_day=30))
    nodes, last = np.log1p(days["nodes"].to_numpy()), days.row(-1, named=True)
    assert last["date"] == date(2018, 1, 1) + timedelta(39)
    assert last["nodes_change"] == pytest.approx(nodes[-1] - nodes[-2])
    assert last["nodes_excess"] == pytest.approx(nodes[-1] - nodes[-29:-1].mean())
    assert last["return_today"] == pytest.approx(days["next_return"][-2])
    assert days["nodes_excess"].null_count() == 21
