"""Networks at work on one span of a stock-day: the calls, every trade's influence, and the controls on it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from tapelab.bellwether.calls import call_windows
from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.learning.deletion import deletion_shifts
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.sides import midpoints
from tapelab.bellwether.spans import Span
from tapelab.bellwether.stock_market import alphabetical
from tapelab.bellwether.traits import condition_flags, venues_of
from tapelab.bellwether.windows import cut_windows
from tapelab.own.code import Code
from tapelab.schemas.bellwether import Influence, Tape
from tapelab.schemas.bellwether_learning import Calls, Forecasts, OtherScores, Shifts
from tapelab.schemas.table import DataFrame

_scorer = lru_cache(maxsize=128)(Scorer)  # the same models score many spans in a row, and a study has up to 100 seeds


class ScoredSpan(NamedTuple):
    calls: DataFrame[Calls]
    influence: DataFrame[Influence]


class ControlScores(NamedTuple):
    shifts: DataFrame[Shifts]
    other_scores: DataFrame[OtherScores]


def score_trades(
    tape: DataFrame[Tape],
    span: Span,
    card: BellwetherCard,
    model: bytes,
    score: str = "gradient",
    paper_model: bytes | None = None,
    network: Code | None = None,
) -> ScoredSpan:
    """`network`, here and below, is the user's module, for models of the family `own`."""
    size, scorer = card.window_size, _scorer(model, network=network)
    windows = span.of(cut_windows(tape, size), size)
    inputs = compact(windows, size, scorer.card.scaling.own)
    probability, scores, pushes = (values.numpy() for values in scorer.influence_with_pushes(inputs, score))
    papers = _scorer(paper_model).predict(inputs).numpy() if paper_model and span.split != "train" else None
    calls = call_windows(span, span.of(label_windows(tape, [size], card.label)), card.baselines, probability, papers)
    trades, units, venues = span.of(tape, size), tape["price_units"][0], venues_of(tape)
    influence = {
        "symbol": calls["symbol"].new_from_index(0, trades.height),
        "time": trades["time"],
        "trade_id": trades["trade_id"],
        "window": windows["window"],
        "position": np.tile(np.arange(size, dtype=np.int16), span.windows),
        "venue": pl.Series(venues, dtype=pl.Enum(alphabetical(venues)))[trades["venue"].to_physical()],
        "size": trades["size"],
        "price": trades["price"].to_numpy() / units,
        "side": trades["side"],
        "midpoint": span.of(pl.DataFrame(midpoints(tape) / units, nan_to_null=True), size).to_series(),
        **condition_flags(trades["conditions"].to_numpy()),
        "etf": trades["etf"],
        "time_of_day": windows["time_of_day"],
        "log_gap": windows["log_gap"],
    }
    position_free = {"position_free": pushes.ravel() * trades["side"].to_numpy()}
    own = {name: trades[name] for name in Tape.own_names(tape)}
    scored = pl.DataFrame(influence | _by_trade(probability, scores) | position_free | own)
    return ScoredSpan(Calls.typed(calls), Influence.typed(scored))


def forecast_together(
    tape: DataFrame[Tape], span: Span, models: list[bytes], network: Code | None = None
) -> DataFrame[Forecasts]:
    """The mean of the probabilities of networks that read the same inputs."""
    scorers = [_scorer(model, network=network) for model in models]
    size, own = scorers[0].card.window_size, scorers[0].card.scaling.own
    inputs = compact(span.of(cut_windows(tape, size), size), size, own)
    return Forecasts.build({"probability": torch.stack([one.predict(inputs) for one in scorers]).mean(0).numpy()})


def score_for_controls(
    tape: DataFrame[Tape],
    span: Span,
    influence: DataFrame[Influence],
    model: bytes,
    others: list[bytes],
    score: str,
    seed: int,
    network: Code | None = None,
) -> ControlScores:
    """The deletion test of `model`, whose scores are in `influence`, and other networks' scores of the same trades."""
    winner = _scorer(model, network=network)
    size = winner.card.window_size
    inputs = compact(span.of(cut_windows(tape, size), size), size, winner.card.scaling.own)
    probability, scores = map(
        torch.cat, zip(*(_scorer(other, network=network).influence(inputs, score) for other in others), strict=True)
    )
    other_scores = pl.DataFrame(_by_trade(probability.numpy(), scores.numpy()))
    ends = influence["time"].gather_every(size, offset=size - 1)
    if span.windows < 2:  # a lone window has none to be matched with
        return ControlScores(Shifts.build({"end": ends[:0], "top": [], "matched": []}), OtherScores.typed(other_scores))
    own = torch.from_numpy(influence["influence"].to_numpy(writable=True)).view(-1, size)
    top, matched = deletion_shifts(winner, inputs, own, seed)
    return ControlScores(
        Shifts.typed(pl.DataFrame({"end": ends, "top": top.numpy(), "matched": matched.numpy()})),
        OtherScores.typed(other_scores),
    )


def _by_trade(probability: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    return {"predicted": np.repeat(probability > 0.5, scores.shape[1]).view(np.int8), "influence": scores.ravel()}
