import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from tapelab.statistics.bootstrap import estimate
from tapelab.statistics.findings import Check, Claim, Verdict, decide, holm, shortfall


def claim(*p_values, **fields):
    return Claim("it holds", [Check.of("it leads", p) for p in p_values], **fields)


@pytest.mark.parametrize(
    ("p_values", "have", "result"),
    [
        ([0.01, 0.05], 10, "signal"),
        ([0.01, 0.06], 10, "no-signal"),
        ([None, 0.5], 10, "no-signal"),
        ([0.01, None], 10, "too-little-data"),
        ([], 10, "too-little-data"),
        ([0.01, 0.01], 9, "too-little-data"),
    ],
)
def test_a_signal_needs_enough_data_and_every_check(p_values, have, result):
    findings = decide({"one": claim(*p_values, main=True, shortfall=shortfall(have, 10, "days"))})
    assert Verdict(findings=findings).result == result


def test_only_a_main_finding_makes_a_signal():
    verdict = Verdict(findings=decide({"main": claim(0.5, main=True)}) | decide({"other": claim(0.001)}))
    assert (verdict.result, verdict.findings["other"].found) == ("no-signal", True)


@pytest.mark.parametrize("seed", range(10))
def test_holm_agrees_with_statsmodels(seed):
    p_values = np.random.default_rng(seed).random(seed + 1) ** 3
    adjusted = holm({str(number): p for number, p in enumerate(p_values)})
    assert [adjusted[str(n)] for n in range(seed + 1)] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_findings_of_one_kind_share_their_five_percent_and_untested_ones_take_none():
    findings = decide({"a": claim(0.02), "b": claim(0.06), "c": claim(None)})
    assert [(one.found, one.p) for one in findings.values()] == [(True, 0.04), (False, 0.06), (None, None)]
    assert not decide({"a": claim(0.03), "b": claim(0.9)})["a"].found


def test_a_winner_is_named_only_when_its_finding_is_found():
    findings = decide({"found": claim(0.001, winner="Cboe EDGX"), "missed": claim(0.4, winner="NYSE Arca", main=True)})
    verdict = Verdict(findings=findings)
    assert "Cboe EDGX" in verdict.reason
    assert "NYSE Arca" not in verdict.reason + verdict.model_dump_json()


def test_a_tie_with_a_placebo_or_a_missing_score_counts_against_the_claim():
    assert Check.beats_placebos("it leads", 1.0, [0.0] * 19).p == 0.05
    assert Check.beats_placebos("it leads", 1.0, [0.0] * 18 + [1.0]).p == 0.1
    assert Check.beats_placebos("it leads", float("nan"), [0.0] * 19).p == 1
    assert Check.beats_placebos("it leads", 1.0, []).passed is None


def test_a_lead_passes_when_its_interval_lies_above_zero():
    leads = [estimate(draw) for draw in np.random.default_rng(0).normal(0.2, 1, (200, 100))]
    agreeing = [Check.above_zero("it leads", lead).passed == lead.above_zero for lead in leads]
    assert np.mean(agreeing) > 0.98
