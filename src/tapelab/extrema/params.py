"""The parameters of the study, its scoring and its simulator."""

from datetime import date, time
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, Field, field_validator, model_validator

from tapelab.errors import InputError
from tapelab.extrema.instruments import PRESETS, Instrument, preset
from tapelab.extrema.rules import (
    SEARCHES,
    SHUFFLES,
    FeatureRules,
    LevelRules,
    RealFills,
    RollRules,
    Search,
    SplitRules,
    Strategy,
)
from tapelab.extrema.worlds import WorldName
from tapelab.markets.currencies import currency_of
from tapelab.markets.options import MarketOptions
from tapelab.own.options import ClassifierOption, FeaturesOption
from tapelab.params import Paths, RunParams, ScoreParams, Settings, SimulationParams
from tapelab.readers.options import ReadOptions

S = TypeVar("S", bound=Settings)
Share = Annotated[float, Field(gt=0, lt=1)]


def group(kind: type[S], source: BaseModel) -> S:
    """The fields of `source` that `kind` has, so that a step's key holds only what the step uses."""
    return kind(**{name: getattr(source, name) for name in kind.model_fields})


def _overridden(base: S, source: BaseModel) -> S:
    overrides = {name: getattr(source, name, None) for name in type(base).model_fields}
    return base.model_copy(update={name: value for name, value in overrides.items() if value is not None})


class Market(MarketOptions, Settings):
    """The input and the product that it holds."""

    ticks: Paths = Field(
        min_length=1, description="Trades, with or without the book, or order events: files, folders or globs."
    )
    instrument: str | None = Field(
        None, description=f"A preset for the next five options, the calendar and the currency: {', '.join(PRESETS)}."
    )
    tick_size: float | None = Field(None, ge=1e-9, le=1e6, description="The least price step, in points.")
    point_value: float | None = Field(None, gt=0, le=1e9, description="Money a point, for one contract.")
    fee: float | None = Field(
        None,
        ge=0,
        le=1e9,
        description="Money a round trip of one contract. With no preset: $4.20, or required in another currency.",
    )
    exchange_timezone: str | None = Field(
        None, description="The time zone of the session. With no preset: the calendar's, or UTC."
    )
    session_start: time | None = Field(
        None,
        description="When the trading day opens, on the evening before. With no preset: the calendar's, or midnight.",
    )
    root: str | None = Field(None, description="The product to use, such as ES, where the input holds several.")
    order_size: int | None = Field(
        None, ge=1, le=100_000, description="Contracts an order. Default: 1, or the model’s."
    )
    fills: RealFills | None = Field(
        None, description="The fill model. Default: exact with order events, queue with book sizes, else through."
    )

    @field_validator("instrument")
    @classmethod
    def known_preset(cls, symbol: str | None) -> str | None:
        if symbol is not None and symbol.upper() not in PRESETS:
            raise ValueError(
                f"{symbol!r} is not one of {', '.join(PRESETS)}; give --tick-size and --point-value instead"
            )
        return symbol and symbol.upper()

    @field_validator("exchange_timezone")
    @classmethod
    def known_exchange_zone(cls, name: str | None) -> str | None:
        return ReadOptions.known_zone(name)

    def product(self, fallback: Instrument | None = None) -> Instrument:
        """The preset, else `fallback`, with each option that was given in its place."""
        base = preset(self.instrument) if self.instrument else fallback or self._unlisted()
        if self.currency not in (None, base.currency) and None in (self.point_value, self.fee):
            raise InputError(
                f"The instrument’s point value and fee are in {base.currency}. With --currency {self.currency}, give "
                "--point-value and --fee too."
            )
        return _overridden(base, self)

    def _unlisted(self) -> Instrument:
        """What a product with no preset starts from: its calendar's hours and currency, or else UTC and dollars."""
        zone, opens, currency = "UTC", time(0), "USD"
        if self.calendar:
            from tapelab.markets.calendars import Calendar  # it loads pandas, which --help must not

            calendar = Calendar(self.calendar)
            zone, opens, currency = calendar.timezone, calendar.day_starts, currency_of(self.calendar)
        return Instrument(
            tick_size=0,
            point_value=0,
            fee=PRESETS["ES"].fee,
            exchange_timezone=zone,
            session_start=opens,
            currency=currency,
        )


class Params(ClassifierOption, FeaturesOption, SplitRules, FeatureRules, LevelRules, RollRules, RunParams, Market):
    crossing: bool = Field(True, description="Also try a stop entry through the level, with models of its own.")
    prefer: Strategy = Field("rebound", description="The strategy whose model is saved if both are found, or neither.")
    latency_ms: float = Field(50, ge=0, le=60_000, description="Milliseconds that an order takes to arrive.")
    capital: float = Field(100_000, gt=0, le=1e12, description="Money in the account, for returns in percent.")
    shuffles: int | None = Field(None, ge=1, le=1000, description="Shuffled-label baselines. Quick 5, paper 20.")
    placebos: int = Field(999, ge=39, le=100_000, description="Random choices of approaches that the model must beat.")
    folds: int | None = Field(None, ge=2, le=20, description="Forward folds of the searches. Default: 3.")
    elimination_share: float | None = Field(
        None, ge=0, lt=1, description="The share of features dropped in a round. Quick 0.6, paper 0: one at a time."
    )
    elimination_iterations: int | None = Field(
        None, ge=1, le=10_000, description="Trees of the model that ranks features. Quick 30, paper 1,000."
    )
    depths: tuple[Annotated[int, Field(ge=1, le=16)], ...] | None = Field(
        None, min_length=1, description="The grid's tree depths. Quick 3 and 5; paper 5, 6 and 10."
    )
    iterations: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] | None = Field(
        None, min_length=1, description="The grid's numbers of trees. Quick 25 and 50; paper 100, 500 and 1,000."
    )
    l2: tuple[Annotated[float, Field(ge=0, le=1e6)], ...] | None = Field(
        None, min_length=1, description="The grid's L2 penalties. Quick 4; paper 1, 4 and 7."
    )
    learning_rates: tuple[Share, ...] | None = Field(
        None, min_length=1, description="The grid's learning rates. Default: 0.03 and 0.3."
    )
    thresholds: tuple[Share, ...] | None = Field(
        None, min_length=1, description="The confidence thresholds to choose from. Default: 0.5 to 0.7 by 0.05."
    )
    min_share: Share | None = Field(
        None, description="The floor on predicted rebounds in the searches, as a share of the touches. Default: 0.1."
    )

    @model_validator(mode="after")
    def product_is_known(self) -> Self:
        if not self.instrument and None in (self.tick_size, self.point_value):
            raise ValueError("give --instrument, such as ES, or both --tick-size and --point-value")
        if (
            not self.instrument
            and self.fee is None
            and (currency := self.currency or self._unlisted().currency) != "USD"
        ):
            raise ValueError(f"give --fee, the cost of a round trip in {currency}")
        return self

    def default_market(self) -> str | None:
        return product_named(self)

    @model_validator(mode="after")
    def preferred_is_tried(self) -> Self:
        if self.prefer == "crossing" and not self.crossing:
            raise ValueError("--prefer crossing cannot go with --no-crossing")
        return self

    def search(self) -> Search:
        return _overridden(SEARCHES[self.preset], self)

    def shuffle_count(self) -> int:
        return self.shuffles or SHUFFLES[self.preset]


def product_named(params: Market) -> str | None:
    return (params.root or params.instrument or "").upper() or None


class Score(ClassifierOption, FeaturesOption, ScoreParams, Market):
    resume: bool = Field(
        True, description="Go on from the days just before, if this store scored them, and keep these for the next."
    )


class Simulation(SimulationParams):
    world: WorldName = Field(
        "level-flow", description="The market. Breakouts and those named for a flow hold a signal."
    )
    contracts: int = Field(3, ge=1, le=120, description="Contracts, which trade one after another.")
    days: int = Field(15, ge=1, le=260, description="Trading days a contract.")
    ticks_per_day: int = Field(
        10_000,
        ge=1,
        le=2_000_000,
        description="Price changes a day in level-flow. Every world has twice as many trades.",
    )
    reversal: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="In level-flow, the chance that a price change undoes the last: 0.5 is a random walk, ES has 0.88.",
    )
    first_day: date = Field(date(2024, 1, 2), ge=date(1990, 1, 1), le=date(2080, 1, 1), description="The first day.")
