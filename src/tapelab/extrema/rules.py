"""The method's settings, in the groups that its steps take. The numbers' defaults are the paper's."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from tapelab.errors import InputError
from tapelab.extrema.instruments import Instrument
from tapelab.params import Settings

CHART_FILE = "backtest.html"
RealFills = Literal["exact", "queue", "through"]
Strategy = Literal["rebound", "crossing"]  # each is named for the outcome of a level with which it wins
FillModel = Literal[RealFills, "paper"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday"]


def default_fills(book: bool, asked: RealFills | None = None, by_order: bool = False) -> RealFills:
    """The most exact that the input allows, unless another is asked for."""
    best: RealFills = "exact" if by_order else "queue" if book else "through"
    if (asked == "exact" and not by_order) or (asked == "queue" and not book):
        needs = "the book's sizes" if asked == "queue" else "order-by-order data"
        raise InputError(f"--fills {asked} needs {needs}, and --ticks has none. Use --fills {best}.")
    return asked or best


class RollRules(Settings):
    roll: Literal["volume", "calendar"] = Field(
        "volume", description="Change contract by the previous day's volume, or on a day of the calendar."
    )
    roll_week: int = Field(2, ge=1, le=4, description="Calendar roll: the week of the month.")
    roll_weekday: Weekday = Field("thursday", description="Calendar roll: the day of that week.")
    roll_months_early: int = Field(0, ge=0, le=3, description="Calendar roll: months before the contract's month.")


class LevelRules(Settings):
    window: int = Field(500, ge=5, le=100_000, description="Ticks in the trailing window that is searched for peaks.")
    min_width: int = Field(100, ge=1, le=100_000, description="A peak's least width from base to base, in ticks.")
    max_width: int = Field(400, ge=1, le=100_000, description="A peak's greatest width from base to base, in ticks.")
    approach: int = Field(2, ge=1, le=1000, description="The decision is made this many price steps from the level.")
    stop: int = Field(3, ge=1, le=1000, description="Price steps through the level that make a crossing and the stop.")
    rebound_sizes: tuple[Annotated[int, Field(ge=2, le=10_000)], ...] = Field(
        (5, 7, 9, 11, 13, 15),
        min_length=1,
        max_length=12,
        description="Price steps back from the level that make a rebound and the target. Each gets a model.",
    )

    @field_validator("rebound_sizes")
    @classmethod
    def each_once(cls, sizes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(sizes)))

    @model_validator(mode="after")
    def possible(self) -> Self:
        if not self.min_width <= self.max_width or self.min_width >= self.window:
            raise ValueError("min_width must be at most max_width, and less than window")
        if self.rebound_sizes[0] <= self.approach:
            raise ValueError(f"every rebound size must be more than approach ({self.approach})")
        return self


class FeatureRules(Settings):
    offsets: int = Field(10, ge=0, le=100, description="PL features cover the level and this many prices before it.")
    long_window: int = Field(237, ge=1, le=100_000, description="Ticks in the long window of the MS features.")
    short_window: int = Field(21, ge=1, le=100_000, description="Ticks in the short window of the MS features.")
    oriented: bool = Field(True, description="Add the order flow as seen from the level to the paper's features.")

    @model_validator(mode="after")
    def short_before_long(self) -> Self:
        if self.short_window >= self.long_window:
            raise ValueError("short_window must be less than long_window")
        return self


class Terms(Settings):
    """What is traded, and how."""

    instrument: Instrument
    levels: LevelRules
    latency_ms: float
    fills: RealFills  # of the headline and the verdict
    ladder: tuple[str, ...]  # every set of assumptions that orders are worked under
    strategy: Strategy = "rebound"

    @property
    def rebound_sizes(self) -> tuple[int, ...]:
        return self.levels.rebound_sizes

    @property
    def fill_models(self) -> list[str]:
        return [fills for fills in self.ladder if fills in get_args(FillModel)]

    @property
    def risk(self) -> int:
        """Price steps from the entry to the stop. A crossing is entered one step through the level."""
        return self.levels.stop + (self.strategy == "crossing")

    def random_walk(self, rebound_size: int) -> float:
        """The share of touches that win on a random walk."""
        return self.risk / (self.levels.stop + rebound_size)

    def break_even(self, rebound_size: int) -> float:
        """The precision that pays for stops and fees if every touch fills."""
        return (self.risk + self.instrument.fee / self.instrument.tick_value) / (self.levels.stop + rebound_size)


class SplitRules(Settings):
    min_examples: int = Field(50, ge=20, le=1_000_000, description="The fewest touches that a model is trained on.")


class Search(Settings):
    """The size of the feature elimination and of the grid."""

    folds: int
    borders: int  # CatBoost's border_count
    elimination_share: float  # of the remaining features, dropped in a round; one goes at least
    elimination_depth: int
    elimination_iterations: int
    elimination_learning_rate: float
    elimination_random: bool  # CatBoost's row sampling and split noise, without which some rounds need no fit
    fewest_features: int
    depths: tuple[int, ...]
    iterations: tuple[int, ...]
    l2: tuple[float, ...]
    learning_rates: tuple[float, ...]
    has_time: tuple[bool, ...] = (True, False)
    thresholds: tuple[float, ...] = (0.5, 0.55, 0.6, 0.65, 0.7)
    min_share: float = 0.1  # the floor on predicted rebounds, as a share of the examples


SEARCHES = {
    "quick": Search(
        folds=3,
        borders=16,
        elimination_share=0.6,
        elimination_depth=3,
        elimination_iterations=30,
        elimination_learning_rate=0.1,
        elimination_random=False,
        fewest_features=3,
        depths=(3, 5),
        iterations=(25, 50),
        l2=(4,),
        learning_rates=(0.03, 0.3),
    ),
    # The elimination uses CatBoost's default model, and the grid is the one that the paper's Table 3 implies.
    "paper": Search(
        folds=3,
        borders=254,
        elimination_share=0,
        elimination_depth=6,
        elimination_iterations=1000,
        elimination_learning_rate=0.03,
        elimination_random=True,
        fewest_features=1,
        depths=(5, 6, 10),
        iterations=(100, 500, 1000),
        l2=(1, 4, 7),
        learning_rates=(0.03, 0.3),
    ),
}
SHUFFLES = {"quick": 5, "paper": 20}
