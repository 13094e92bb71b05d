"""The study's two findings: whether the network beats its baselines, and whether its influence scores hold up."""

from tapelab.bellwether.accuracy import BASELINES
from tapelab.bellwether.intervals import FEWEST_DAYS
from tapelab.bellwether.regression.agreement import Agreement
from tapelab.statistics.bootstrap import Estimate
from tapelab.verdict import Check, Verdict, judge

TEST_WINDOWS = 500
RANK_CORRELATION = 0.5


def decide(
    leads: dict[str, Estimate],
    windows: int,
    deletion: Estimate | None = None,
    agreement: Agreement | None = None,
    test_days: int = FEWEST_DAYS,
) -> Verdict:
    """`leads` are the network's accuracy minus each baseline's, on so many test windows."""
    checks = [
        Check(claim=f"the network beats {BASELINES[name]}", passed=lead.above_zero, evidence=lead.text("+.1%"))
        for name, lead in leads.items()
    ]
    remarks = []
    if test_days < FEWEST_DAYS and windows >= TEST_WINDOWS and all(check.passed for check in checks):
        checks.append(Check(claim="the network’s lead holds from day to day", passed=None))
        remarks.append(
            f"The network beats every baseline so far, but a signal needs {FEWEST_DAYS} test days, and there "
            f"{'is one' if test_days == 1 else f'are {test_days}'}. Give more days, or an earlier --test-from."
        )
    failed = {name for name, lead in leads.items() if lead.above_zero is False}
    if windows >= TEST_WINDOWS and leads["majority"].above_zero and failed - {"symbol_majority"}:
        remarks.append(
            "The network beats the majority class but not every simple rule on the last trades and quote: "
            "it has learned quote mechanics."
        )
    if deletion and agreement:
        proven = windows >= TEST_WINDOWS and all(check.passed for check in checks)
        caveat = "" if proven else " With no signal shown, the scores describe this network and not the market."
        remarks.append(_influence_line(deletion, agreement) + caveat)
    detectable = [lead.detectable for lead in leads.values() if lead.detectable]
    smallest = ""
    if detectable:
        smallest = f"These test windows could have shown a lead of {100 * max(detectable):.1f} points of accuracy."
    unit = "test windows after all training"
    return judge(checks, have=windows, need=TEST_WINDOWS, unit=unit, smallest_effect=smallest, remarks=remarks)


def influence_passed(deletion: Estimate, agreement: Agreement) -> bool | None:
    """None if a control could not be run and the other did not fail."""
    stable = None if agreement.across_seeds is None else agreement.across_seeds >= RANK_CORRELATION
    results = (deletion.above_zero, stable)
    return False if False in results else None if None in results else True


def _influence_line(deletion: Estimate, agreement: Agreement) -> str:
    """Where few coefficients are real, the others' ranks are noise; so the line also says what all seeds agree on."""
    outcome = {True: "passed their controls", False: "did not pass their controls", None: "could not be fully tested"}
    correlation = "unknown" if agreement.across_seeds is None else f"{agreement.across_seeds:.2f}"
    leader = (
        f" Every seed gives “{agreement.leader}” the largest effect of any venue or size." if agreement.leader else ""
    )
    return (
        f"The influence scores {outcome[influence_passed(deletion, agreement)]}: the deletion test gives "
        f"{deletion.text('+.2%')} and needs more than zero, and the coefficients’ rank correlation across "
        f"{agreement.seeds} seeds is {correlation} and needs {RANK_CORRELATION}.{leader}"
    )
