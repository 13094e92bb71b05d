"""Test windows with the user's own columns dealt anew among like trades, and the trained network's forecasts from them.

A plain shuffle would raise the loss of a network that reads the clock, say, from a column that only restates it. So the
shuffle keeps what the study knows already. Each column's rank is fitted as a sum of step functions, one of each of
the trade's inputs, its venue, its symbol and its weekday. Trades then swap their own columns with those whose fitted
ranks are nearest, and a column that the fit all but equals stays where it is.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from scipy.stats import rankdata
from sklearn.cluster import MiniBatchKMeans
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from tapelab.bellwether.attributes import INPUTS
from tapelab.bellwether.learning.channels import Compact
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.shuffling import SHUFFLES
from tapelab.bellwether.spans import Span, draw_spans
from tapelab.bellwether.stock_days import day_of, symbol_of
from tapelab.bellwether.windows import cut_windows
from tapelab.own.claim import OWN
from tapelab.own.code import Code
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Shuffles, Spans
from tapelab.schemas.table import DataFrame

MOST_TRADES = 2_000_000  # which are in memory together, since a trade may swap with one of another stock-day
FITTED_TRADES = 200_000  # of those
STEPS = 64  # of an input's function, each with as many trades
GROUPS = 64  # of like trades
RESTATED = 0.97  # of the variance of a column's rank; steps never quite fit a smooth or a sharp function


class OwnShuffles(NamedTuple):
    shuffles: DataFrame[Shuffles]
    explained: dict[str, float]  # the share of each column that the study's inputs give, from 0 to 1


def shuffle_own_features(
    tapes: Mapping[str, DataFrame[Tape]], spans: DataFrame[Spans], model: bytes, seed: int, network: Code | None = None
) -> OwnShuffles:
    """Of the windows in `spans`, or of a random choice of the spans if they are many."""
    scorer, rng = Scorer(model, network=network), np.random.default_rng(seed)
    size, own = scorer.card.window_size, scorer.card.scaling.own
    if spans.is_empty() or not own:  # the paper's network, which may have won, reads none
        return OwnShuffles(Shuffles.build([]), {})
    chosen = map(Span._make, draw_spans(spans, MOST_TRADES / size).iter_rows())
    windows, context = (pl.concat(parts) for parts in zip(*(_cut(tapes, span, size) for span in chosen), strict=True))
    ranks = rankdata(np.nan_to_num(windows[list(own)].to_numpy(), nan=-np.inf), axis=0) / windows.height
    fitted = fit_from_known(ranks, _levels(windows, context))  # trades × own columns, as `ranks`
    spread = ranks.var(axis=0)
    explained = 1 - np.divide((ranks - fitted).var(axis=0), spread, np.zeros(len(own)), where=np.ptp(ranks, axis=0) > 0)
    new = np.flatnonzero(explained < RESTATED)
    real = compact(windows, size, own)
    probability = scorer.predict(real)
    shuffled, moved = [probability] * SHUFFLES, torch.zeros(len(probability), dtype=torch.bool)
    if len(new):
        groups = _like_trades(fitted[:, new])
        shuffled = [scorer.predict(_deal(real, (len(INPUTS) + new).tolist(), groups, rng)) for _ in range(SHUFFLES)]
        moved = (torch.stack(shuffled) != probability).any(dim=0)
    shuffles = {
        "trait": OWN,
        "end": context["time"].gather_every(size, offset=size - 1),
        "up": windows["up"].gather_every(size),
        "moved": moved.numpy(),
        "probability": probability.numpy(),
        "shuffled": pl.Series(torch.stack(shuffled, dim=1).numpy()).arr.to_list(),
    }
    in_order = Shuffles.typed(Shuffles.build(shuffles).sort("end", maintain_order=True))
    return OwnShuffles(in_order, dict(zip(own, explained.clip(0, 1).tolist(), strict=True)))


def fit_from_known(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Least squares of `values` (trades × columns) on a dummy for every level in `levels` (trades × factors)."""
    drawn = np.random.default_rng(0).permutation(len(values))[:FITTED_TRADES]
    dummies = OneHotEncoder(handle_unknown="ignore").fit(levels[drawn])
    ridge = Ridge().fit(dummies.transform(levels[drawn]), values[drawn])
    parts = np.array_split(levels, -(-len(levels) // FITTED_TRADES))
    return np.concatenate([ridge.predict(dummies.transform(part)) for part in parts]).reshape(values.shape)


def _cut(tapes: Mapping[str, pl.DataFrame], span: Span, size: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A span's windows, and what the baselines know of each trade and the network does not."""
    tape, symbol, weekday = tapes[span.stock_day], symbol_of(span.stock_day), day_of(span.stock_day).weekday()
    context = span.of(tape, size).select("time", symbol=pl.lit(symbol), weekday=pl.lit(weekday))
    return span.of(cut_windows(tape, size), size), context


def _levels(windows: pl.DataFrame, context: pl.DataFrame) -> np.ndarray:
    """Trades × factors, as whole numbers."""
    factors = [windows["venue"].to_numpy(), context["symbol"].rank("dense").to_numpy(), context["weekday"].to_numpy()]
    for values in (windows[name].to_numpy() for name in INPUTS):
        edges = np.unique(np.quantile(values, np.linspace(0, 1, STEPS + 1), method="nearest"))
        factors.append(np.searchsorted(edges, values).astype(np.uint8))
    return np.stack(factors, axis=1, dtype=np.int32, casting="unsafe")


def _like_trades(fitted: np.ndarray) -> np.ndarray:
    """Each trade's group. All of its own columns move together, so that they keep their ties to each other."""
    drawn = fitted[np.random.default_rng(0).permutation(len(fitted))[:FITTED_TRADES]]
    groups = min(GROUPS, len(np.unique(drawn, axis=0)))
    return MiniBatchKMeans(groups, random_state=0, reassignment_ratio=0).fit(drawn).predict(fitted)


def _deal(real: Compact, columns: Sequence[int], groups: np.ndarray, rng: np.random.Generator) -> Compact:
    """The windows, with each trade's `columns` taken from a random trade of its group."""
    donors = np.empty(len(groups), np.int64)
    donors[np.argsort(groups, kind="stable")] = np.argsort(groups + rng.random(len(groups)))
    values = real.values.clone()
    for column in columns:
        values[..., column] = real.values[..., column].take(torch.from_numpy(donors).view(real.venue.shape))
    return Compact(values, real.venue)
