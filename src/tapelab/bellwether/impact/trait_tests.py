"""Whether the market agrees that a trait matters: does one of its levels have more price impact than the others?

Each level is compared with the rest of its trait by least squares, within windows and with the other traits held fixed.
A window's trades share their symbol, time of day and volatility, so none of those can pass for a trait.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from tapelab.bellwether.impact.outcome import ImpactTest
from tapelab.bellwether.impact.prices import MEAN_TRADES
from tapelab.bellwether.impact.sums import Column, dummy_columns, sum_impact
from tapelab.bellwether.spans import Span
from tapelab.bellwether.stock_market import US_VENUES
from tapelab.bellwether.traits import TRAITS, Trait
from tapelab.progress import track
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_impact import TraitImpact
from tapelab.schemas.bellwether_learning import Spans
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate
from tapelab.statistics.findings import LEVEL, Check

MOST_CLUSTERS = 1_000  # further ones are merged with these, which bounds the memory
FEWEST_TRADES = 30  # of a level that is tested, and of the rest
FEWEST_HALF_HOURS = 5
FEWEST_STOCK_DAYS = 8  # with fewer, their error takes the half hours' degrees of freedom
SAME_TRADES = 0.95  # the squared correlation at which a level only repeats what is held fixed
NOUNS: dict[Trait, str] = {"venue": "venue", "size": "size", "conditions": "sale condition", "gap": "length of gap"}


class ComparedImpact(NamedTuple):
    tests: dict[str, ImpactTest]  # by trait
    levels: DataFrame[TraitImpact]


class Contrast(NamedTuple):
    """One level against the rest of its factor."""

    excess: float
    error: float
    freedom: float


def compare_impact(
    tapes: Mapping[str, DataFrame[Tape]], spans: DataFrame[Spans], window_size: int, venues: tuple[str, ...] = US_VENUES
) -> ComparedImpact:
    """Test every trait on the windows of `spans`, with one stock-day in memory at a time. The horizon is a window."""
    dummies = dummy_columns(venues)
    by_stock_day, by_half_hour = np.zeros((2, MOST_CLUSTERS, len(dummies), len(dummies) + 1))
    trades, unquoted = np.zeros(len(dummies), np.int64), set()
    stock_days: dict[str, int] = {}
    half_hours: dict[int, int] = {}
    for span in track([Span(*row) for row in spans.iter_rows()], "Price impact"):
        sums = sum_impact(tapes[span.stock_day], span, window_size)
        by_stock_day[stock_days.setdefault(span.stock_day, len(stock_days)) % MOST_CLUSTERS] += sums.products.sum(0)
        for half_hour, products in zip(sums.half_hours, sums.products, strict=True):
            by_half_hour[half_hours.setdefault(half_hour, len(half_hours)) % MOST_CLUSTERS] += products
        trades += sums.trades
        if not sums.quoted:
            unquoted.add(span.stock_day)
    clusters = by_stock_day[: len(stock_days)], by_half_hour[: len(half_hours)]
    measured = trades[[column.factor == "venue" for column in dummies]].sum()
    contrasts = {
        column: contrast
        for column in np.flatnonzero(np.minimum(trades, measured - trades) >= FEWEST_TRADES).tolist()
        if (contrast := contrast_level(column, dummies, *clusters))
    }
    levels = pl.concat(_level_rows(trait, dummies, trades, contrasts) for trait in TRAITS)
    caveat = (
        f"; on {len(unquoted):,} of {len(stock_days):,} stock-days quotes are missing or late, so the mean price of "
        f"the next {MEAN_TRADES} trades stands in for the midpoint"
    )
    tests = {trait: _test(trait, levels.filter(trait=trait), caveat if unquoted else "") for trait in TRAITS}
    return ComparedImpact({str(trait): test for trait, test in tests.items()}, TraitImpact.typed(levels))


def contrast_level(
    column: int, dummies: list[Column], by_stock_day: np.ndarray, by_half_hour: np.ndarray
) -> Contrast | None:
    """Both arrays are clusters × k × (k + 1), of Z'[Z y]. None if the level cannot be told from what is held fixed.

    With z = Za the part of the level's dummy that the other factors leave, the excess is z'y / z'z. Errors are
    clustered by stock-day and by half hour, and those with the wider 99% interval count. A half hour has all symbols
    together, since they move together.
    """
    total = by_stock_day.sum(axis=0)
    gram, cross = total[:, :-1], total[:, -1]
    squares = np.diag(gram)
    varies = squares > 1e-9 * squares.max()
    other_factor = np.array([other.factor != dummies[column].factor for other in dummies])
    # A level that marks the same trades under another name is not held fixed. So `Under 100` is tested though it is
    # also `Odd lot`, and `Odd lot` is not, since the other sizes still single it out.
    fixed = varies & other_factor & (gram[column] ** 2 < SAME_TRADES * squares * squares[column])
    inverse = np.linalg.pinv(gram[np.ix_(fixed, fixed)], rtol=1e-10, hermitian=True)
    weights, coefficients = np.zeros((2, len(dummies)))
    weights[column], weights[fixed] = 1, -inverse @ gram[fixed, column]
    left = weights @ gram @ weights
    if not varies[column] or left < (1 - SAME_TRADES) * squares[column]:
        return None
    excess = weights @ cross / left
    coefficients[fixed] = inverse @ cross[fixed]
    residual = np.append(-coefficients - excess * weights, 1)  # e = [Z y] residual
    day_error, days = _clustered_error(by_stock_day, weights, residual)
    error, periods = _clustered_error(by_half_hour, weights, residual)
    if periods < FEWEST_HALF_HOURS or error == 0:
        return None
    by_days = Contrast(excess, day_error, (days if days >= FEWEST_STOCK_DAYS else periods) - 1)
    return max(by_days, Contrast(excess, error, periods - 1), key=lambda one: one.error * stdtrit(one.freedom, 0.995))


def _clustered_error(clusters: np.ndarray, weights: np.ndarray, residual: np.ndarray) -> tuple[float, float]:
    """The error √Σ (z'e)² / (1 − h) / z'z over clusters, and their effective number, 1 / Σ h².

    h is a cluster's share of z'z. Dividing by 1 − h undoes the fit's pull towards the clusters that hold most of a
    level (Bell and McCaffrey, 2002), and a level that lies in few clusters gets few degrees of freedom.
    """
    products = weights @ clusters  # clusters × (k + 1): z'[Z y]
    squares = products[:, :-1] @ weights
    leverage = squares / squares.sum()
    variance = np.sum((products @ residual) ** 2 / np.maximum(1 - leverage, 1e-6))
    return np.sqrt(variance) / squares.sum(), 1 / np.sum(leverage**2)


def _level_rows(
    trait: Trait, dummies: list[Column], trades: np.ndarray, contrasts: Mapping[int, Contrast]
) -> pl.DataFrame:
    """The levels share their 5% by Bonferroni's rule, so that a trait with many is no likelier to pass."""
    columns = [column for column in np.flatnonzero(trades).tolist() if dummies[column].trait == trait]
    tested = max(sum(column in contrasts for column in columns), 2)
    excess, error, freedom = np.array([contrasts.get(column, [np.nan] * 3) for column in columns]).reshape(-1, 3).T
    margin = stdtrit(freedom, 1 - LEVEL / tested) * error
    return TraitImpact.build(
        {"trait": [trait] * len(columns), "level": [dummies[column].level for column in columns]}
        | {"trades": trades[columns], "excess_impact": excess, "low": excess - margin, "high": excess + margin}
        | {"p_value": np.minimum(tested * stdtr(freedom, -excess / error), 1)}
    )


def _test(trait: Trait, levels: pl.DataFrame, caveat: str) -> ImpactTest:
    claim, tested = f"one {NOUNS[trait]} has more price impact than the others", levels.drop_nulls()
    if tested.is_empty():
        need = (
            f"That needs trades of more than one {NOUNS[trait]} that the other traits do not already tell apart: "
            f"{FEWEST_TRADES} of a kind with a known side, spread over {FEWEST_HALF_HOURS} half hours of the test days."
        )
        return ImpactTest(check=Check.of(claim, None), shortfall=need)
    best = tested.sort("p_value", -pl.col("low")).row(0, named=True)
    effect = Estimate(value=best["excess_impact"], low=best["low"], high=best["high"], p_value=best["p_value"])
    evidence = f"the clearest excess among {tested.height} is {effect.text('+.2f')} basis points{caveat}"
    return ImpactTest(check=Check.of(claim, best["p_value"], evidence), effect=effect, winner=best["level"])
