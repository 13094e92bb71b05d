"""The simulated markets in which bellwether's findings are tested: how each is built, and what is true in it."""

from typing import NamedTuple

from tapelab.bellwether.params import WorldName
from tapelab.bellwether.traits import Trait
from tapelab.statistics.worlds import World


class Informed(NamedTuple):
    """Who knows something of the next window's move. The defaults leave the total order flow uninformative."""

    trait: Trait  # the only one that marks them
    level: str  # among the trait's levels
    level_share: float = 0.1  # of all trades
    share: float = 0.8  # of the level's trades, at full signal; the level's other trades take a side at random
    accuracy: float = 0.74  # how often their view is right; it then explains 14% of the variance of the label
    hidden: bool = True  # whether other trades lean against them, so that the totals give nothing away


class Design(NamedTuple):
    """How a world departs from a martingale midpoint that trades hit on either side at random."""

    informed: Informed | None = None
    split_orders: bool = False  # large orders are split into many trades, so that sides have long memory
    quote_delay: int = 0  # in trades
    clock_drift: float = 0  # how far the midpoint's steps lean up before 12:45 and down after it, from 0 to 1
    midpoint_venue: str | None = None  # the letter of a venue whose trades print at the midpoint


DESIGNS: dict[WorldName, Design] = {
    "strong-venue": Design(Informed("venue", "Cboe EDGX", level_share=1 / 12, share=0.7, accuracy=1, hidden=False)),
    "bounce": Design(),
    "long-memory": Design(split_orders=True),
    "late-quotes": Design(quote_delay=40),
    "clock-drift": Design(clock_drift=0.25),
    "midpoint-venue": Design(midpoint_venue="D"),
    "venue": Design(Informed("venue", "IEX")),
    "size": Design(Informed("size", "101 to 1,000")),
    "odd-lots": Design(Informed("size", "Under 100")),
    "sweeps": Design(Informed("conditions", "Sweep")),
    "speed": Design(Informed("gap", "Under 1 ms")),
}

WORLDS: dict[str, World] = {
    "strong-venue": World(
        "Most trades on Cboe EDGX take the side of the coming move, and are never wrong.",
        planted=("venue", "forecast"),
        winner="Cboe EDGX",
    ),
    "bounce": World("Trades hit the bid or the ask at random, around a martingale midpoint."),
    "long-memory": World("Split orders give the sides long memory, and move no price."),
    "late-quotes": World("Every quote is stamped 40 trades late."),
    "clock-drift": World("The price drifts up in the morning and down in the afternoon, as the mix of venues shifts."),
    "midpoint-venue": World("Trades reported to FINRA print at the midpoint."),
    "venue": World("Informed traders use IEX.", planted=("venue", "forecast"), winner="IEX"),
    "size": World("Informed traders trade 101 to 1,000 shares.", planted=("size", "forecast"), winner="101 to 1,000"),
    "odd-lots": World(
        "Informed traders trade odd lots, which both their condition and their size give away.",
        planted=("size", "forecast"),
        also_true=("conditions",),
        winner="Under 100",
    ),
    "sweeps": World("Informed traders send intermarket sweeps.", planted=("conditions", "forecast"), winner="Sweep"),
    "speed": World(
        "Informed traders follow the previous trade within a millisecond.",
        planted=("gap", "forecast"),
        winner="Under 1 ms",
    ),
}
