"""What a report needs to know of the run's parameters."""

from tapelab.extrema.instruments import Instrument
from tapelab.extrema.rules import FillModel
from tapelab.params import Settings

CHART_FILE = "backtest.html"


class Terms(Settings):
    instrument: Instrument
    stop: int
    rebound_sizes: tuple[int, ...]
    fills: FillModel
    ladder: tuple[str, ...]
    latency_ms: float

    def random_walk(self, rebound_size: int) -> float:
        """The share of touches from which a random walk rebounds."""
        return self.stop / (self.stop + rebound_size)

    def break_even(self, rebound_size: int) -> float:
        """The precision that pays for stops and fees if every touch fills."""
        return (self.stop + self.instrument.fee / self.instrument.tick_value) / (self.stop + rebound_size)


def dollars(amount: float) -> str:
    return f"{'−' if round(amount) < 0 else ''}${abs(amount):,.0f}"
