"""The study's findings: does the model's choice of levels pay, and does nothing simpler explain it?"""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from tapelab.extrema.card import strategy_to_save
from tapelab.extrema.rules import Strategy, Terms
from tapelab.extrema.strategies import LESS_DRIFT, MODEL, daily_profit
from tapelab.extrema.walk import TOUCHED
from tapelab.schemas.extrema import Placebos, Predictions, Profits
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import FEWEST_PERIODS, estimate
from tapelab.statistics.findings import Check, Claim, Verdict, decide, shortfall

TOUCHES_NEEDED = 200
AMOUNT = "+,.2f"


class Earnings(BaseModel):
    """What one strategy and its controls earned on the test days, after fees."""

    daily: list[float]
    daily_less_drift: list[float]
    placebos: list[float]  # each over all the days
    touches: int


def gather_earnings(
    profits: Mapping[str, DataFrame[Profits]],
    placebos: DataFrame[Placebos],
    predictions: Mapping[str, DataFrame[Predictions]],
    fills: str,
) -> Earnings:
    pooled = Profits.concat(profits.values())
    return Earnings(
        daily=daily_profit(pooled, MODEL, fills)["profit"].to_list(),
        daily_less_drift=daily_profit(pooled, LESS_DRIFT, fills)["profit"].to_list(),
        placebos=placebos["profit"].to_list(),
        touches=sum(part.filter("headline", TOUCHED).height for part in predictions.values()),
    )


def judge_study(
    earnings: Mapping[str, Earnings], terms: Terms, prefer: Strategy, seed: int, fee_is_assumed: bool = False
) -> Verdict:
    """A finding for each strategy in `earnings`. They share the 5%, since either would make the verdict `signal`."""
    claims = {strategy: _pays(strategy, earned, terms, seed) for strategy, earned in earnings.items()}
    detectable = max((claim.effect.detectable or 0) for claim in claims.values() if claim.effect)
    findings = decide(claims)
    fee = terms.instrument.money(terms.instrument.fee, 2)
    remarks = {
        "The saved model trades for a crossing, and not for a rebound as the paper’s does.": (
            strategy_to_save(findings, prefer) == "crossing"
        ),
        f"The fee of {fee} a round trip is assumed, from the paper’s ES. Give this product’s own with --fee, and its "
        "currency with --currency if that is not dollars.": fee_is_assumed,
    }
    return Verdict(
        findings=findings,
        remarks=[remark for remark, holds in remarks.items() if holds],
        smallest_effect=(
            f"These test days had an 80% chance of showing a true profit of {terms.instrument.money(detectable)} a day."
            if detectable
            else "No profit of any size can be shown with fewer than five test days, or with no trades."
        ),
    )


def _pays(strategy: str, earned: Earnings, terms: Terms, seed: int) -> Claim:
    """The claim that a strategy pays. Each check rules out one other source of its result.

    Losing less than a control is no profit, so the first check is against zero. Placebos earn whatever the side, the
    hour and the fills give to any approach. A model can still beat them on a drift alone, by taking the days or the
    quiet spells in which the drift counts most, and the last check takes that away.
    """
    profit, less_drift = (estimate(daily, seed=seed) for daily in (earned.daily, earned.daily_less_drift))
    unit = f"{terms.instrument.currency} a day"
    return Claim(
        statement=f"the model’s choice of levels to trade for a {strategy} pays after fees, under {terms.fills} fills",
        checks=[
            Check.above_zero(f"the {strategy} trades make money", profit, f"{unit}: {profit.text(AMOUNT)}"),
            Check.beats_placebos(
                f"the {strategy} trades beat as many approaches taken at random, matched in side and time of day",
                round(sum(earned.daily), 2),  # to the cent, as the placebos are, so that equal trades tie
                np.round(earned.placebos, 2).tolist(),
            ),
            Check.above_zero(
                f"the {strategy} trades still make money without the market’s drift, by the day and by the clock",
                less_drift,
                f"{unit}: {less_drift.text(AMOUNT)}",
            ),
        ],
        effect=profit,
        unit=unit,
        main=True,
        shortfall=shortfall(earned.touches, TOUCHES_NEEDED, "out-of-sample touches")
        or shortfall(len(earned.daily), FEWEST_PERIODS, "test days"),
    )
