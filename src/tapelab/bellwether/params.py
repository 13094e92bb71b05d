"""The parameters of the bellwether study, of scoring with its model, and of its simulator."""

from math import isqrt
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from tapelab.bellwether.attributes import WINDOW_SIZES, Label
from tapelab.bellwether.learning.settings import InfluenceScore, LearningOptions
from tapelab.params import Paths, RunParams, ScoreParams, Settings, SimulationParams


class SampleOptions(Settings):
    """What `run` and `score` share."""

    trades: Paths = Field(min_length=1, description="Files, folders or globs of trades.")
    quotes: Paths = Field([], description="Files, folders or globs of quotes. Without them, trades alone are studied.")
    master: Paths = Field([], description="TAQ master files, which tell common stocks and ETFs from the rest.")
    etfs: list[str] = Field(
        [], description="The symbols that are ETFs, when there is no master file. A saved model remembers them."
    )
    min_trades: int = Field(4_000, ge=1, description="The least number of kept trades in a stock-day.")
    influence_score: InfluenceScore = Field(
        "gradient", description="The measure of influence; the paper's is gradient."
    )

    @model_validator(mode="after")
    def one_list_of_etfs(self) -> Self:
        if self.master and self.etfs:
            raise ValueError("give either master or etfs: the master file already names the ETFs")
        return self


class Params(LearningOptions, RunParams, SampleOptions):
    window_sizes: list[int] = Field(
        list(WINDOW_SIZES),
        min_length=1,
        description="Trades in a window; squares. The quick preset searches the first and refits its winner on the "
        "others; the paper preset searches each and keeps the best.",
    )
    label: Label = Field(
        "mean",
        description="What must rise: the next window's mean price, mean midpoint or volume-weighted mean price.",
    )
    influence_split: Literal["held-out", "test", "validation", "train", "all"] = Field(
        "held-out", description="The windows whose trades are scored. Held-out means validation and test."
    )

    @field_validator("window_sizes")
    @classmethod
    def squares(cls, sizes: list[int]) -> list[int]:
        for size in sizes:
            if not 16 <= size <= 10_000 or isqrt(size) ** 2 != size:
                raise ValueError(f"{size} is not a square from 16 to 10,000, such as 289")
        return list(dict.fromkeys(sizes))

    @model_validator(mode="after")
    def midpoints_need_quotes(self) -> Self:
        if self.label == "midpoint" and not self.quotes:
            raise ValueError("the midpoint label needs quotes")
        return self


class Score(ScoreParams, SampleOptions):
    pass


WorldName = Literal[
    "strong-venue",
    "bounce",
    "long-memory",
    "late-quotes",
    "clock-drift",
    "midpoint-venue",
    "venue",
    "size",
    "odd-lots",
    "sweeps",
    "speed",
]


class Simulation(SimulationParams):
    world: WorldName = Field(
        "strong-venue",
        description="The market to simulate. Those from bounce to midpoint-venue have nothing to find, whatever the "
        "signal; the others have informed trades.",
    )
    symbols: int = Field(3, ge=1, le=702, description="How many symbols. Every third is an ETF.")
    years: int = Field(1, ge=1, le=8, description="How many years, from 2017.")
    days: int = Field(10, ge=1, le=250, description="Trading days in each year. Ten give three test days.")
    windows: int = Field(130, ge=1, le=10_000, description="Labelled windows of 289 trades in a stock-day.")
