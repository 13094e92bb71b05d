"""The chain study's parameters."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from tapelab.chain.search import PRESETS, Preset
from tapelab.chain.target import Target
from tapelab.own.options import ClassifierOption, FeaturesOption
from tapelab.params import Paths, RunParams, ScoreParams, SimulationParams


class Inputs(BaseModel):
    prices: Paths = Field(min_length=1, description="Daily candles: files, folders or globs.")
    transactions: Paths = Field([], description="Transactions or token transfers. Without them there is no full model.")
    social: Paths = Field([], description="Counts of tweets and Google Trends scores.")
    extra: Paths = Field(
        [], description="Daily tables of your own columns. A row is known at its day's end, or at its known_at."
    )
    extra_skip: list[str] = Field(
        [], description="Columns of --extra to leave unread: names, or patterns such as '*USD'."
    )


class Params(ClassifierOption, FeaturesOption, Target, RunParams, Inputs):
    similarity: Literal["plain", "weighted"] = Field(
        "plain", description="The time slices' Jaccard index: of sets of pairs, or weighted by their transactions."
    )
    seeds: int | None = Field(None, ge=1, le=100, description="Seeds that each model averages. Default: 5; paper: 10.")
    placebos: int | None = Field(
        None, ge=19, le=999, description="Full models on time-shifted network features. Default: 19; paper: 99."
    )
    refit_days: int = Field(30, ge=1, le=3650, description="Test days between the walk-forward evaluation's refits.")

    def target(self) -> Target:
        return Target(band=self.band, horizon=self.horizon)

    def sizes(self) -> Preset:
        chosen = self.model_dump(include={"seeds", "placebos"}, exclude_none=True)
        return PRESETS[self.preset].model_copy(update=chosen)

    def model_seeds(self) -> list[int]:
        return [100 * self.seed + number for number in range(self.sizes().seeds)]


class Score(ClassifierOption, FeaturesOption, ScoreParams, Inputs):
    start: date | None = Field(None, description="Also forecast from each earlier day's close, back to this one.")
    end: date | None = Field(None, description="The day from whose close to forecast. Default: the last whole day.")


WorldName = Literal[
    "cohesion",
    "weak-cohesion",
    "hub-inflow",
    "growth",
    "volatility",
    "skewed-volatility",
    "noise",
    "trends",
    "weekly",
    "echo",
    "wicks",
]


class Simulation(SimulationParams):
    world: WorldName = Field("cohesion", description="What the graph foretells, or only seems to; see docs/chain.md.")
    days: int = Field(600, ge=1, le=5000, description="Days of prices and transactions. A verdict needs about 550.")
    transactions_per_day: int = Field(300, ge=10, le=5_000_000, description="The usual number; Ethereum has 1,000,000.")
