"""The parameters of the bellwether study, of scoring with its model, and of its simulator."""

from datetime import time
from math import isqrt
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from tapelab.bellwether.attributes import WINDOW_SIZES, Label
from tapelab.bellwether.learning.settings import InfluenceScore, LearningOptions
from tapelab.bellwether.stock_market import US_VENUES, StockMarket
from tapelab.errors import InputError
from tapelab.markets.currencies import currency_of
from tapelab.markets.options import US_CALENDAR, CalendarCode, MarketOptions
from tapelab.own.options import FeaturesOption, NetworkOption
from tapelab.params import Paths, RunParams, ScoreParams, Settings, SimulationParams

US_MARKET = "us-equities"


def _within_one_date(calendar: str | None) -> str | None:
    """A stock-day is one date of the market's clock, which rules out the futures exchanges."""
    if calendar not in (None, US_CALENDAR):
        from tapelab.markets.calendars import Calendar

        if Calendar(calendar).day_starts != time(0):
            raise ValueError(f"the days of {calendar} open on the evening before; for such a market use 24/5")
    return calendar


StockCalendar = Annotated[CalendarCode, AfterValidator(_within_one_date)]


def _market_name(calendar: str) -> str:
    return US_MARKET if calendar == US_CALENDAR else calendar


class SampleOptions(Settings, MarketOptions):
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

    @field_validator("calendar")
    @classmethod
    def days_are_dates(cls, calendar: str | None) -> str | None:
        return _within_one_date(calendar)

    @model_validator(mode="after")
    def one_list_of_etfs(self) -> Self:
        if self.master and self.etfs:
            raise ValueError("give either master or etfs: the master file already names the ETFs")
        return self

    def stock_market(self, trained_on: StockMarket | None = None) -> StockMarket:
        """A saved model's market, whose calendar and currency any that are given must be; or else the one named here.

        Outside the US, that has no venues until its trades name them.
        """
        if trained_on is None:
            calendar = self.calendar or US_CALENDAR
            venues = US_VENUES if calendar == US_CALENDAR else ()
            return StockMarket(calendar=calendar, currency=self.currency or currency_of(calendar), venues=venues)
        for option in ("calendar", "currency"):
            if (asked := getattr(self, option)) not in (None, trained := getattr(trained_on, option)):
                raise InputError(
                    f"The model was trained on a market with the {option} {trained}, so it cannot score one with "
                    f"--{option} {asked}. Train a model for that market with `tapelab run bellwether`"
                )
        return trained_on


class Params(LearningOptions, RunParams, SampleOptions, FeaturesOption):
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

    def default_market(self) -> str:
        return _market_name(self.calendar or US_CALENDAR)


class Score(ScoreParams, SampleOptions, FeaturesOption, NetworkOption):
    def default_market(self) -> str | None:
        return self.calendar and _market_name(self.calendar)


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
    calendar: StockCalendar = Field(
        US_CALENDAR,
        description="The market's calendar, such as XETR, XTKS or 24/7. XNYS gives Daily TAQ files, and any other "
        "plain Parquet tables with named venues.",
    )
    symbols: int = Field(3, ge=1, le=702, description="How many symbols. Every third is an ETF.")
    years: int = Field(1, ge=1, le=8, description="How many years, from 2017.")
    days: int = Field(10, ge=1, le=250, description="Trading days in each year. Ten give three test days.")
    windows: int = Field(130, ge=1, le=10_000, description="Labelled windows of 289 trades in a stock-day.")
