"""A few seeds of benchmarks/calibration, with the default search."""

from benchmarks.calibration.bellwether import trial
from tapelab.bellwether.worlds import WORLDS


def test_informed_sweeps_are_found_and_named_and_no_other_trait_is(tmp_path):
    result = trial("sweeps", 0, tmp_path)
    assert result.found_planted(WORLDS["sweeps"])
    assert result.findings["conditions"].winner == "Sweep"
    assert not result.false_findings(WORLDS["sweeps"])
    assert result.measures["AUC"] >= 0.8


def test_a_drift_by_the_clock_beats_the_simple_rules_and_is_still_no_finding(tmp_path):
    findings = trial("clock-drift", 0, tmp_path).findings
    assert [finding.found for finding in findings.values()] == 5 * [False]
    passed = {check.claim.partition("that of ")[2]: check.passed for check in findings["forecast"].checks}
    assert passed["the logistic baseline"]
