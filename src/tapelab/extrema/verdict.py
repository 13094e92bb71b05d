"""The study's findings: does the model's choice of levels pay, and does nothing simpler explain it?"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tapelab.extrema.strategies import LESS_DRIFT, MODEL, daily_profit
from tapelab.extrema.walk import TOUCHED
from tapelab.schemas.extrema import Placebos, Predictions, Profits
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import FEWEST_PERIODS, estimate
from tapelab.statistics.findings import Check, Claim, Verdict, decide, shortfall

TOUCHES_NEEDED = 200
DOLLARS = "+,.2f"


class Earnings(NamedTuple):
    """What one strategy and its controls earned on the test days, in dollars after fees."""

    daily: NDArray[np.float64]  # (days,)
    daily_less_drift: NDArray[np.float64]  # (days,)
    placebos: NDArray[np.float64]  # (placebos,), each over all the days
    touches: int


def judge_study(
    profits: Mapping[str, DataFrame[Profits]],
    placebos: DataFrame[Placebos],
    predictions: Mapping[str, DataFrame[Predictions]],
    fills: str,
    seed: int,
) -> Verdict:
    pooled = pl.concat(profits.values())
    rebound = Earnings(
        daily=daily_profit(pooled, MODEL, fills)["profit"].to_numpy(),
        daily_less_drift=daily_profit(pooled, LESS_DRIFT, fills)["profit"].to_numpy(),
        placebos=placebos["profit"].to_numpy(),
        touches=sum(part.filter("headline", TOUCHED).height for part in predictions.values()),
    )
    return judge(rebound, fills, seed)


def judge(rebound: Earnings, fills: str, seed: int) -> Verdict:
    claims = {"rebound": _pays("the model’s choice of levels to trade for a rebound", rebound, fills, seed)}
    detectable = max((claim.effect.detectable or 0) for claim in claims.values() if claim.effect)
    return Verdict(
        findings=decide(claims),
        smallest_effect=(
            f"These test days would have shown a profit of about ${detectable:,.0f} a day four times in five."
            if detectable
            else "No profit of any size can be shown with fewer than five test days, or with no trades."
        ),
    )


def _pays(choice: str, earned: Earnings, fills: str, seed: int) -> Claim:
    """The claim that a strategy pays. Each check rules out one other source of its result.

    Losing less than a control is no profit, so the first check is against zero. Placebos earn whatever the side, the
    hour and the fills give to any approach. A model can still beat them on a drift alone, by taking the days or the
    quiet spells in which the drift counts most, and the last check takes that away.
    """
    profit, less_drift = (estimate(daily, seed=seed) for daily in (earned.daily, earned.daily_less_drift))
    return Claim(
        statement=f"{choice} pays after fees, under {fills} fills",
        checks=[
            Check.above_zero("the model’s trades make money", profit, f"Dollars a day: {profit.text(DOLLARS)}"),
            Check.beats_placebos(
                "the trades beat as many approaches taken at random, on the same side and at the same time of day",
                round(float(earned.daily.sum()), 2),  # to the cent, as the placebos are, so that equal trades tie
                earned.placebos.round(2).tolist(),
            ),
            Check.above_zero(
                "the trades still make money without the market’s drift, by the day and by the clock",
                less_drift,
                f"Dollars a day: {less_drift.text(DOLLARS)}",
            ),
        ],
        effect=profit,
        unit="dollars a day",
        main=True,
        shortfall=shortfall(earned.touches, TOUCHES_NEEDED, "out-of-sample touches")
        or shortfall(len(earned.daily), FEWEST_PERIODS, "test days"),
    )
