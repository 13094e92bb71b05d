"""The sources by name, for the command. Each one's code is imported when it is used."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tapelab.fetch.params import BinanceCandles, BinanceTrades, EthereumAws, EthereumNode, Fetch, LeanSamples
from tapelab.imports import resolve

if TYPE_CHECKING:
    from tapelab.fetch.folder import Fetched


@dataclass(frozen=True)
class Source:
    name: str
    params: type[Fetch]
    function: str
    summary: str

    def fetch(self, chosen: Fetch) -> "Fetched":
        return resolve(f"tapelab.fetch.{self.function}")(chosen)


SOURCES = {
    source.name: source
    for source in (
        Source("lean", LeanSamples, "samples:lean", "Lean's sample stock trades and quotes, for bellwether."),
        Source("binance-trades", BinanceTrades, "binance:trades", "Binance's aggregate trades, for extrema."),
        Source("binance-candles", BinanceCandles, "binance:candles", "Binance's daily candles, for chain."),
        Source("ethereum-aws", EthereumAws, "aws:transactions", "Transactions from AWS's open data, for chain."),
        Source("ethereum-node", EthereumNode, "node:transactions", "Transactions from a JSON-RPC node, for chain."),
    )
}
