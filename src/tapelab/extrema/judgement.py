"""The verdict: do the model's trades make money, and more than taking every approach?"""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tapelab.extrema.strategies import EVERY, MODEL, daily_profit
from tapelab.extrema.walk import TOUCHED
from tapelab.statistics.bootstrap import estimate
from tapelab.verdict import Check, Verdict, judge

TOUCHES_NEEDED = 200


def conclude(
    profits: Mapping[str, pl.DataFrame], predictions: Mapping[str, pl.DataFrame], fills: str, seed: int
) -> Verdict:
    pooled = pl.concat(profits.values())
    model, every = (daily_profit(pooled, strategy, fills)["profit"] for strategy in (MODEL, EVERY))
    touches = sum(part.filter("headline", TOUCHED).height for part in predictions.values())
    return judge_profits(model, every, touches, fills, seed)


def judge_profits(model: ArrayLike, every_approach: ArrayLike, touches: int, fills: str, seed: int) -> Verdict:
    """`model` and `every_approach` are dollars after fees, on the same test days."""
    claims = {
        f"the model’s trades make money under {fills} fills": estimate(model, seed=seed),
        "they earn more than taking every approach": estimate(np.subtract(model, every_approach), seed=seed),
    }
    detectable = max(found.detectable or 0 for found in claims.values())
    return judge(
        [
            Check(claim=claim, passed=found.above_zero, evidence=f"Dollars a day: {found.text('+,.2f')}")
            for claim, found in claims.items()
        ],
        have=touches,
        need=TOUCHES_NEEDED,
        unit="out-of-sample touches",
        smallest_effect=(
            f"These test days would have shown a profit of about ${detectable:,.0f} a day four times in five."
            if detectable
            else "No profit of any size can be shown with fewer than five test days, or with no trades."
        ),
    )
