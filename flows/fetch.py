"""Fetching public data, as flows that can be scheduled. Each run goes on from what its folder holds."""

from prefect import flow

from tapelab.fetch import aws, binance, node, samples
from tapelab.fetch.folder import Fetched
from tapelab.fetch.params import BinanceCandles, BinanceTrades, EthereumAws, EthereumNode, LeanSamples

fetch_flow = flow(name="fetch", persist_result=False)


@fetch_flow
def lean(params: LeanSamples) -> Fetched:
    """Lean's sample stock trades and quotes."""
    return samples.lean(params)


@fetch_flow
def binance_trades(params: BinanceTrades) -> Fetched:
    """Binance's aggregate trades, a file a day."""
    return binance.trades(params)


@fetch_flow
def binance_candles(params: BinanceCandles) -> Fetched:
    """Binance's finished daily candles."""
    return binance.candles(params)


@fetch_flow
def ethereum_aws(params: EthereumAws) -> Fetched:
    """Whole days of Ethereum's transactions from AWS's public data."""
    return aws.transactions(params)


@fetch_flow
def ethereum_node(params: EthereumNode) -> Fetched:
    """Whole days of finalised transactions from a JSON-RPC node."""
    return node.transactions(params)
