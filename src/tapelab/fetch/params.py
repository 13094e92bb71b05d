"""What to fetch, and from where."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from tapelab.params import Settings

NODE_VARIABLE = "TAPELAB_NODE_URL"

Url = Annotated[str, StringConstraints(pattern=r"^https?://[^\s/]+")]
Pair = Annotated[str, StringConstraints(pattern=r"^\w{2,30}$", to_upper=True)]


def today() -> date:
    return datetime.now(UTC).date()


class Fetch(Settings):
    out: Path = Field(description="The folder for the files. What is already there is not fetched again.")
    attempts: int = Field(8, ge=1, le=100, description="How often to try a request before giving up.")
    pause: float = Field(1.0, ge=0, le=600, description="Seconds before the first retry. Each later one waits longer.")
    rate: float = Field(10.0, gt=0, description="The most requests a second.")


class DatedFetch(Fetch):
    start: date | None = Field(None, description="The first UTC day. Default: three days before the last.")
    end: date | None = Field(None, description="The last UTC day. Default: yesterday.")

    @model_validator(mode="after")
    def start_before_end(self) -> Self:
        if self.start and self.start > (self.end or today()):
            raise ValueError(f"start ({self.start}) is after {f'end ({self.end})' if self.end else 'today'}")
        return self

    def days(self) -> list[date]:
        """By default a few, so that a daily schedule catches up on those that were published late."""
        end = min(self.end, today()) if self.end else today() - timedelta(1)
        start = self.start or end - timedelta(3)
        return [start + timedelta(days) for days in range((end - start).days + 1)]


class BinanceCandles(DatedFetch):
    symbol: Pair = Field("ETHUSDT", description="The trading pair.")
    start: date | None = Field(None, description="The first UTC day. Default: the pair's first.")
    url: Url = Field("https://data-api.binance.vision", description="Binance's REST API.")


class BinanceTrades(DatedFetch):
    symbol: Pair = Field("ETHUSDT", description="The trading pair.")
    market: Literal["spot", "um", "cm"] = Field("spot", description="Spot, or futures margined in USD or in coin.")
    url: Url = Field("https://data.binance.vision", description="Binance's archive.")


class EthereumNode(DatedFetch):
    url: Url | None = Field(
        None,
        description=f"A JSON-RPC node. Default: {NODE_VARIABLE}, the better place for an address with a key in it.",
    )
    batch: int = Field(
        50, ge=1, le=1000, description="Blocks in a request. It is halved if the node refuses that many."
    )


class EthereumAws(DatedFetch):
    url: Url = Field(
        "https://aws-public-blockchain.s3.us-east-2.amazonaws.com", description="The bucket of AWS's public chain data."
    )


class LeanSamples(Fetch):
    symbols: list[Literal["aig", "bac", "ibm", "spy"]] = Field(["bac"], min_length=1, description="The stocks.")
    url: Url = Field("https://raw.githubusercontent.com/QuantConnect/Lean/master", description="Lean's repository.")
