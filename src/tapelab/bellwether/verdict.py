"""The study's two findings: whether the network beats its baselines, and whether its influence scores hold up."""

from tapelab.bellwether.accuracy import BASELINES
from tapelab.bellwether.regression.stability import Agreement
from tapelab.bootstrap import Estimate
from tapelab.verdict import Check, Verdict, judge

TEST_WINDOWS = 500
RANK_CORRELATION = 0.5


def decide(
    leads: dict[str, Estimate], windows: int, deletion: Estimate | None = None, agreement: Agreement | None = None
) -> Verdict:
    """`leads` are the network's accuracy minus each baseline's, on so many test windows."""
    checks = [
        Check(claim=f"the network beats {BASELINES[name]}", passed=lead.above_zero, evidence=lead.text("+.1%"))
        for name, lead in leads.items()
    ]
    remarks = []
    failed = {name for name, lead in leads.items() if lead.above_zero is False}
    if windows >= TEST_WINDOWS and leads["majority"].above_zero and failed - {"symbol_majority"}:
        remarks.append(
            "The network beats the majority class but not every simple rule on the last quote: "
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
    outcome = {True: "passed their controls", False: "did not pass their controls", None: "could not be fully tested"}
    correlation = "unknown" if agreement.across_seeds is None else f"{agreement.across_seeds:.2f}"
    return (
        f"The influence scores {outcome[influence_passed(deletion, agreement)]}. Masking the top-scored trades moves "
        f"the probability by {deletion.text('+.2%')} more than masking others at like positions, which must be "
        f"above zero. The coefficients' rank correlation across {agreement.seeds} training seeds is {correlation}, "
        f"which must be at least {RANK_CORRELATION}."
    )
