"""A made-up chain and its market, in memory, from the hidden series of a world."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tapelab.chain.worlds import DAILY_VOLATILITY, draw_world

HUBS = 2_000
EXCHANGE = 1  # the busiest hub
TENURE = 40  # days until a regular's seat goes to a new address
_SCRAMBLE = np.uint64(0xBF58476D1CE4E5B9)  # odd, so that no two numbers share a name
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


class Market(NamedTuple):
    prices: pl.DataFrame
    social: pl.DataFrame
    activity: np.ndarray  # each day's transactions, relative to the usual number
    cohesion: np.ndarray  # from 0 to 1
    inflow: np.ndarray  # the share of the links that are redirected into one hub


def simulate_market(dates: pl.Series, signal: float, rng: np.random.Generator, world: str = "cohesion") -> Market:
    """In every world activity, volume and tweets follow the price and the size of its move.

    Those are the trending, correlated indicators that tempt a model on real data.
    """
    days = len(dates)
    hidden = draw_world(world, days, signal, rng)
    shock = hidden.shock
    level = np.cumsum(DAILY_VOLATILITY * shock)
    close, opening = 500 * np.exp(level), 500 * np.exp(level - DAILY_VOLATILITY * shock)

    def following(scale: float, noise: float) -> np.ndarray:
        return scale * np.exp(0.4 * np.tanh(level) + 0.1 * np.minimum(np.abs(shock), 10) + rng.normal(0, noise, days))

    upper, lower = rng.exponential(0.01, days), rng.exponential(0.01, days)
    if hidden.lower_wick is not None:
        upper, lower = (upper + lower) * (1 - hidden.lower_wick), (upper + lower) * hidden.lower_wick
    high, low = np.maximum(opening, close) * np.exp(upper), np.minimum(opening, close) / np.exp(lower)
    candles = {"open": opening, "high": high, "low": low, "close": close, "volume": following(1e5, 0.2)}
    social = {"tweets": following(5_000, 0.15).round(), "google_trends": following(35, 0.1).round(1)}
    return Market(
        pl.DataFrame({"date": dates} | candles).with_columns(pl.selectors.float().round_sig_figs(8)),
        pl.DataFrame({"date": dates} | social),
        following(0.9, 0.05) * np.exp(hidden.log_activity),
        1 / (1 + np.exp(-2 * hidden.mood)),
        np.broadcast_to(hidden.inflow, days),
    )


def simulate_transfers(day: int, usual: int, market: Market, rng: np.random.Generator) -> pl.DataFrame:
    """A day's transactions between hubs, regulars and passers-by, as `sender` and `receiver`.

    A million have Ethereum's shape: about 400,000 nodes and 600,000 links, mostly leaves, and a hub of degree
    100,000. The higher the cohesion, the more transfers between users are returned or close a triangle.
    """
    size, cohesion = int(usual * market.activity[day]), market.cohesion[day]
    regulars = usual // 2
    links = int(0.66 * size) + 1

    def users() -> np.ndarray:
        seat = (regulars * rng.random(links) ** 3).astype(np.int64)
        regular = HUBS + seat + regulars * ((day + seat) // TENURE)
        passer_by = -1 - (day * usual) // 4 - rng.integers(0, usual, links)
        return np.where(rng.random(links) < 0.57, regular, passer_by)

    user, hub = users(), rng.zipf(1.25, links) % HUBS
    direct = rng.random(links) < 0.2
    other, outward = np.where(direct, users(), hub), rng.random(links) < 0.3
    sender, receiver = np.where(outward, other, user), np.where(outward, user, other)
    redirected = np.arange(links) < market.inflow[day] * links
    sender, receiver = np.where(redirected, user, sender), np.where(redirected, EXCHANGE, receiver)
    answered = direct & (rng.random(links) < 0.6 * cohesion)
    senders = [sender, receiver[answered], user[answered], other[answered]]
    receivers = [receiver, sender[answered], hub[answered], hub[answered]]
    pairs = np.stack([np.concatenate(senders), np.concatenate(receivers)])
    pairs = rng.permutation(pairs, axis=1)[:, : int(0.62 * size) + 1]
    repeats = (pairs.shape[1] * rng.random(max(size - pairs.shape[1], 0)) ** 4).astype(np.int64)
    pairs = rng.permutation(np.hstack([pairs, pairs[:, repeats]]), axis=1)
    creation = pl.Series(rng.random(len(pairs[0]))) < 0.005
    return pl.DataFrame({"sender": hex_names(pairs[0], 20), "receiver": hex_names(pairs[1], 20).set(creation, None)})


def hex_names(numbers: np.ndarray, size: int) -> pl.Series:
    """A distinct, random-looking name of `size` bytes for each number, written as Ethereum writes them."""
    words = (4 * numbers[:, None] + np.arange(1, 5)).astype(np.uint64) * _SCRAMBLE
    raw = (words ^ (words >> np.uint64(31))).view(np.uint8)[:, :size]
    text = np.empty((len(numbers), 2 + 2 * size), np.uint8)
    text[:, :2] = np.frombuffer(b"0x", np.uint8)
    text[:, 2::2], text[:, 3::2] = _HEX[raw >> 4], _HEX[raw & 15]
    return pl.Series(text.view(f"S{text.shape[1]}").ravel()).cast(pl.String)
