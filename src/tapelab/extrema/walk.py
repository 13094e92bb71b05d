"""What each model trains on and is tested on."""

from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import polars as pl
from pydantic import BaseModel, computed_field

from tapelab.extrema.features import KEY
from tapelab.extrema.rolls import Calendar, Front
from tapelab.extrema.rules import Strategy
from tapelab.schemas.extrema import Examples, Features, Levels, Orders
from tapelab.schemas.table import DataFrame

TOUCHED = pl.col("outcome").is_in(["rebound", "crossing"])  # and settled


class Training(BaseModel):
    contracts: list[str]
    before: date | None = None  # only what was settled before this trading day

    @computed_field  # type: ignore[prop-decorator]
    @property
    def name(self) -> str:
        return " + ".join(self.contracts) + (f" before {self.before}" if self.before else "")


class ContractSplit(BaseModel):
    training: Training
    contract: str
    days: list[date]  # of the test


class SplitPlan(BaseModel):
    splits: list[ContractSplit]
    final: Training | None  # the model that is saved

    @computed_field  # type: ignore[prop-decorator]
    @property
    def trainings(self) -> list[Training]:
        return [split.training for split in self.splits] + ([self.final] if self.final else [])


class TrainingSet(NamedTuple):
    examples: DataFrame[Examples]
    features: DataFrame[Features]


def plan_splits(
    levels: Mapping[str, DataFrame[Levels]], calendar: Calendar, min_examples: int, test_from: date | None
) -> SplitPlan:
    """Train on each contract and test on the next. A contract with none before it to train on is walked forward."""
    fronts = calendar.fronts
    settled = [_settled_days(levels[front.contract]) for front in fronts]
    splits = []
    for number, front in enumerate(fronts):
        days = [day for day in front.days if day >= (test_from or date.min)]
        if not days:
            continue
        if number and len(settled[number - 1]) >= min_examples:
            training = Training(contracts=[fronts[number - 1].contract])
            splits.append(ContractSplit(training=training, contract=front.contract, days=days))
        elif number or len(fronts) == 1 or days != front.days:
            blocks = _walk_forward(front, max(front.days.index(days[0]), 1))
            splits += [block for block in blocks if (settled[number] < block.days[0]).sum() >= min_examples]
    # A last contract that has only begun would make a poor model alone.
    latest = 2 if len(fronts) > 1 and len(settled[-1]) < max(len(settled[-2]) / 2, min_examples) else 1
    enough = sum(map(len, settled[-latest:])) >= min_examples
    return SplitPlan(
        splits=splits, final=Training(contracts=[one.contract for one in fronts[-latest:]]) if enough else None
    )


def gather_training_set(
    levels: Mapping[str, DataFrame[Levels]],
    features: Mapping[str, DataFrame[Features]],
    orders: Mapping[str, DataFrame[Orders]],
    fills: str,
    before: date | None,
    strategy: Strategy = "rebound",
) -> TrainingSet:
    """The touches whose outcome and profit were both settled in time. Later days leave these tables as they are."""
    traded = pl.concat(part.filter(fills=fills) for part in orders.values())
    touches = pl.concat(part.filter(TOUCHED) for part in levels.values())
    examples = (
        touches.join(traded, on=[*KEY, "rebound_size"], validate="1:1", suffix="_of_order")
        .filter(pl.max_horizontal("end_day", "day_of_order") < (before or date.max))
        .with_columns(known=pl.max_horizontal("end_time", "exit_time"), won=pl.col("outcome") == strategy)
        .sort("rebound_size", "time", *KEY)
    )
    used = pl.concat(features.values()).join(examples, on=KEY, how="semi", maintain_order="left")
    return TrainingSet(Examples.build(examples), Features.typed(used))


def _settled_days(levels: pl.DataFrame) -> pl.Series:
    return levels.filter(TOUCHED, pl.col("rebound_size") == pl.col("rebound_size").max())["end_day"]


def _walk_forward(front: Front, first: int) -> list[ContractSplit]:
    """Each block is as long as all the days before it, so its bounds do not move when the input grows."""
    cuts = [first << doublings for doublings in range(len(front.days).bit_length() + 1)]
    return [
        ContractSplit(training=Training(contracts=[front.contract], before=days[0]), contract=front.contract, days=days)
        for start, stop in pairwise(cuts)
        if (days := front.days[start:stop])
    ]
