"""The finding `own`: do a user's features help to tell the levels that rebound from those that are crossed?

Two searches end in different models by luck alone, and no interval over test days covers that luck. So the comparison
leaves the search out. One small learner with no randomness is fitted with the features and without them, and gives the
same trees both times unless it finds a use for them.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from catboost import CatBoostClassifier
from numpy.typing import NDArray

from tapelab.extrema.boosting import Labels, Matrix, matrix, quantised, varying, win_probability
from tapelab.extrema.card import oriented_name
from tapelab.extrema.features import KEY, at_approaches
from tapelab.extrema.rules import SEARCHES, Terms
from tapelab.extrema.search import ranking_model
from tapelab.extrema.training import labelled
from tapelab.extrema.turns import one_to_a_process
from tapelab.extrema.verdict import TOUCHES_NEEDED
from tapelab.extrema.walk import TOUCHED
from tapelab.own.claim import OWN, own_claim
from tapelab.schemas.extrema import Examples, Features, Levels
from tapelab.schemas.extrema_own import OwnLosses
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import FEWEST_PERIODS, estimate
from tapelab.statistics.findings import Check, Verdict, decide, shortfall

LEARNER = SEARCHES["quick"]  # whose ranking model is used, whatever the preset
PLACEBOS = 199


class OwnTest(NamedTuple):
    losses: DataFrame[OwnLosses]
    placebos: list[float]  # by how much each raises the summed log loss


@one_to_a_process
def compare_own_features(
    examples: DataFrame[Examples],
    training_features: DataFrame[Features],
    levels: DataFrame[Levels],
    features: DataFrame[Features],
    days: Sequence[date],
    columns: Sequence[str],
    terms: Terms,
    seed: int,
) -> OwnTest:
    """One strategy's models of one training span, at every size, on the touches of its test `days`."""
    names = features.drop(KEY).columns
    own = np.isin(names, [*columns, *map(oriented_name, columns)])
    tested = levels.filter(pl.col("day").is_in(days))
    approaches = tested.unique("peak").sort("approached", "peak").select(*KEY, "kind").with_row_index("row")
    test = matrix(at_approaches(approaches, features), names)
    donors = shifted_rows(approaches["kind"].to_numpy(), np.random.default_rng([seed, days[0].toordinal()]))
    losses, placebos = [], np.zeros(PLACEBOS)
    for size in terms.rebound_sizes:
        _, x, y = labelled(examples, training_features, size, names)
        touches = tested.filter(TOUCHED, rebound_size=size).join(approaches, on=KEY, maintain_order="left")
        if touches.is_empty() or y.all() or not y.any() or not varying(x[:, ~own]).any():
            continue
        rows, won = touches["row"].to_numpy(), (touches["outcome"] == terms.strategy).to_numpy()
        without, with_own = _fit(x[:, ~own], y, seed), _fit(x, y, seed)
        shown = np.asfortranarray(test[rows])  # CatBoost reads it a column at a time
        loss_without, loss_with = _log_loss(without, shown[:, ~own], won), _log_loss(with_own, shown, won)
        by_day = touches.select("day", loss_without=loss_without, loss_with=loss_with).group_by(
            "day", maintain_order=True
        )
        losses.append(by_day.agg(pl.all().sum(), touches=pl.len(), strategy=pl.lit(terms.strategy), rebound_size=size))
        if with_own.feature_importances_[own].any():
            own_values = test[:, own]
            for placebo, donor in enumerate(donors):
                swapped = shown.copy(order="F")
                swapped[:, own] = own_values[donor[rows]]
                placebos[placebo] += (_log_loss(with_own, swapped, won) - loss_with).sum()
    return OwnTest(OwnLosses.concat(map(OwnLosses.build, losses)), placebos.tolist())


def shifted_rows(kind: NDArray[np.int8], rng: np.random.Generator) -> NDArray[np.intp]:
    """For each placebo, the approach whose own features each approach gets, of shape (PLACEBOS, approaches).

    The approaches, in time order, are rotated among those of their kind. A rotation keeps a slow feature slow, where
    a shuffle would make its chance runs look like knowledge. All sizes and both strategies share the rotations.
    """
    donors, shares = np.empty((PLACEBOS, len(kind)), np.intp), rng.random((PLACEBOS, 1))
    for one in np.unique(kind):
        rows = np.flatnonzero(kind == one)
        donors[:, rows] = rows[(np.arange(len(rows)) + (shares * len(rows)).astype(np.intp)) % len(rows)]
    return donors


def judge_own_features(
    verdict: Verdict,
    columns: Sequence[str],
    losses: Mapping[str, DataFrame[OwnLosses]],
    placebos: Mapping[str, list[float]],
    seed: int,
) -> Verdict:
    """The verdict with the finding `own`, which pools every size and strategy and so needs no share of another's 5%."""
    pooled = OwnLosses.concat(losses.values())
    daily = daily_gain(pooled)
    gain, unit = estimate(daily["gain"], daily["touches"], seed=seed), "less log loss a touch"
    total = float(daily["gain"].sum())
    touches = pooled.group_by("strategy", "rebound_size").agg(pl.sum("touches"))["touches"].to_numpy().max(initial=0)
    checks = [
        Check.above_zero(
            "a model with your features foretells the outcomes better than the same model without them",
            gain,
            f"Fall in log loss a touch: {gain.text('+.4f')}",
        ),
        Check.beats_placebos(
            "it does better than when it is shown the features of other approaches",
            total,
            (total - _summed(placebos.values())).tolist(),
        ),
    ]
    lacking = shortfall(int(touches), TOUCHES_NEEDED, "out-of-sample touches")
    lacking = lacking or shortfall(daily.height, FEWEST_PERIODS, "test days")
    claim = own_claim(columns, checks, effect=gain, unit=unit, shortfall=lacking)
    return verdict.model_copy(update={"findings": verdict.findings | decide({OWN: claim})})


def daily_gain(losses: pl.DataFrame) -> pl.DataFrame:
    """Each day's `touches`, and the `gain`: the log loss that the own features save on them."""
    gain = (pl.col("loss_without") - pl.col("loss_with")).round(9)
    return losses.group_by("day").agg(pl.sum("touches"), gain=gain.sum().round(9)).sort("day")


def _summed(placebos: Iterable[list[float]]) -> NDArray[np.float64]:
    return np.reshape(list(placebos), (-1, PLACEBOS)).sum(axis=0)


def _fit(x: Matrix, y: Labels, seed: int) -> CatBoostClassifier:
    """With no class weights, since log loss rewards only true probabilities."""
    learner = ranking_model(LEARNER, seed, auto_class_weights=None, boost_from_average=True)
    return learner.fit(quantised(x, y, LEARNER.borders))


def _log_loss(model: CatBoostClassifier, x: Matrix, won: Labels) -> NDArray[np.float64]:
    chance = win_probability(model, x)
    return -np.log(np.where(won, chance, 1 - chance))
