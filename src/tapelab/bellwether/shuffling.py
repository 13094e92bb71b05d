"""Test windows with one trait dealt anew among like trades, and the trained network's forecasts from them.

A trait is tied to other inputs, and a shuffle that broke those ties would raise the loss though the trait said nothing.
So trades swap a trait only with others of their window that are like them:

- in the other three traits, so that a trait gets no credit for one that it goes with;
- in where they print against the quotes, since some venues and conditions print at the midpoint;
- for the gap, in whether the quotes have moved since the previous trade, which takes time.

They need not be alike in side: which kinds of trade buy and which sell is what the test asks about. The last trade
keeps its traits, since the label is measured from its price.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
import torch

from tapelab.bellwether.attributes import CONDITIONS, INPUTS
from tapelab.bellwether.learning.channels import Compact
from tapelab.bellwether.learning.frames import compact
from tapelab.bellwether.learning.influence import Scorer
from tapelab.bellwether.sides import midpoints
from tapelab.bellwether.spans import Span, draw_spans
from tapelab.bellwether.traits import ODD_LOT, TRAITS, Trait, trait_levels
from tapelab.bellwether.windows import cut_windows
from tapelab.own.code import Code
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Shuffles, Spans
from tapelab.schemas.table import DataFrame

SHUFFLES = 4  # of each window; the test combines them across windows, so more would add little power
MOST_TRADES = 6_000_000  # in the shuffled windows, so that the test takes no longer on a larger sample
VENUE_SIZES = ("log_bid_size", "log_ask_size")
MOVED_INPUTS: dict[Trait, tuple[str, ...]] = {
    "venue": VENUE_SIZES,
    "size": ("log_size", "odd_lot"),  # the flag only repeats the size
    "conditions": tuple(CONDITIONS),
    "gap": ("log_gap",),
}


def shuffle_traits(
    tapes: Mapping[str, DataFrame[Tape]], spans: DataFrame[Spans], model: bytes, seed: int, network: Code | None = None
) -> DataFrame[Shuffles]:
    """`Shuffles` of the windows in `spans`, or of a random choice of the spans if they are many."""
    scorer, rng = Scorer(model, network=network), np.random.default_rng(seed)
    chosen = map(Span._make, draw_spans(spans, MOST_TRADES / scorer.card.window_size).iter_rows())
    parts = (part for span in chosen for part in _shuffle_span(tapes[span.stock_day], span, scorer, rng))
    return Shuffles.concat(parts)


def like_trades(tape: pl.DataFrame) -> dict[Trait, np.ndarray]:
    """For each trait, a number for each of a stock-day's trades, which is the same for those that may swap it."""
    levels, price, midpoint = trait_levels(tape), tape["price"].to_numpy(), midpoints(tape)
    distance, half_spread = np.abs(price - midpoint), tape["national_ask"].to_numpy() - midpoint
    place = np.select([distance == 0, distance < half_spread, distance == half_spread, distance > 0], [1, 2, 3, 4])
    quoted_price = np.where(np.isnan(midpoint), price, midpoint)
    alike = {**levels, "conditions": tape["conditions"].to_numpy()}
    ties: dict[Trait, dict[str, np.ndarray]] = {
        "size": {"conditions": alike["conditions"] | ODD_LOT},
        "gap": {"moved": np.diff(quoted_price, prepend=0) != 0},
    }
    groups = {}
    for trait in TRAITS:
        others = [values for name, values in (alike | ties.get(trait, {})).items() if name != trait]
        groups[trait] = np.ravel_multi_index([place, *others], [256] * (1 + len(others)))
    return groups


def shuffled_places(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Windows × trades, as `groups`: the place of the trade whose trait each trade takes. The last takes its own."""
    places = np.broadcast_to(np.arange(groups.shape[1]), groups.shape).copy()
    earlier = groups[:, :-1] << 24  # the low bits order a group's trades
    in_order = np.argsort(earlier + places[:, :-1])
    at_random = np.argsort(earlier + rng.integers(2**24, size=earlier.shape))
    np.put_along_axis(places, in_order, at_random, axis=1)
    return places


def _shuffle_span(tape: pl.DataFrame, span: Span, scorer: Scorer, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    size = scorer.card.window_size
    windows = span.of(cut_windows(tape, size), size)
    likeness = span.of(pl.DataFrame(like_trades(tape)), size)
    ends = span.of(tape, size)["time"].gather_every(size, offset=size - 1)
    for trait in TRAITS:
        real = compact(_with_typical_quotes(windows) if trait == "venue" else windows, size)
        groups = likeness[trait].to_numpy().reshape(-1, size)
        probabilities, moved = [scorer.predict(real)], torch.zeros(span.windows, dtype=torch.bool)
        for _ in range(SHUFFLES):
            dealt, changed = _deal(real, trait, torch.from_numpy(shuffled_places(groups, rng)))
            probabilities.append(scorer.predict(dealt) if changed.any() else probabilities[0])
            moved |= changed
        yield Shuffles.build(
            {
                "trait": trait,
                "end": ends,
                "up": windows["up"].gather_every(size),
                "moved": moved.numpy(),
                "probability": probabilities[0].numpy(),
                "shuffled": pl.Series(torch.stack(probabilities[1:], dim=1).numpy()).arr.to_list(),
            }
        )


def _with_typical_quotes(windows: pl.DataFrame) -> pl.DataFrame:
    """A venue's own quote gives the venue away, and is tied to the trade's side and to the NBBO of its moment.

    So in the real order and the shuffled ones alike, it is the NBBO's prices with the venue's median sizes.
    """
    sizes = pl.col(*VENUE_SIZES).median().over("venue")
    return windows.with_columns(sizes, bid_offset="national_bid_offset", ask_offset="national_ask_offset")


def _deal(real: Compact, trait: Trait, places: torch.Tensor) -> tuple[Compact, torch.Tensor]:
    """The windows with each trade's trait taken from `places`, and which of them that changed."""
    values = real.values.clone()
    venue = real.venue.gather(1, places) if trait == "venue" else real.venue
    changed = (venue != real.venue).any(dim=1)
    for column in map(INPUTS.index, MOVED_INPUTS[trait]):
        values[..., column] = real.values[..., column].gather(1, places)
        changed |= (values[..., column] != real.values[..., column]).any(dim=1)
    return Compact(values, venue), changed
