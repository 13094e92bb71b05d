"""What a saved model may score: input of the kind that it was trained on. On any other, its output means nothing."""

from functools import lru_cache

import numpy as np

from tapelab.bellwether.attributes import PAPER_INPUTS
from tapelab.bellwether.learning.model_file import read_card
from tapelab.bellwether.windows import cut_windows
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.table import DataFrame

FAR = 3  # standard deviations; by Chebyshev's inequality, at most a ninth of the training trades lay further out
MEASURED = [name for name in PAPER_INPUTS if name not in ("time_of_day", "etf", "year")]
_read_card = lru_cache(maxsize=4)(read_card)


def find_misfit(tape: DataFrame[Tape], model: bytes, trained_on_symbol: bool) -> str | None:
    """Why the network cannot score a stock-day, or None if it can.

    Most trades must be on venues that it has seen. Unless it was trained on this very symbol, most must also lie within
    FAR standard deviations of its training mean in each gap, size and distance between prices.
    """
    card = _read_card(model)
    unseen = tape["venue"].filter(~np.isin(tape["venue"].to_physical().to_numpy(), card.scaling.venues))
    if 2 * len(unseen) > tape.height:
        commonest = unseen.cast(str).mode().min()
        return f"{len(unseen) / tape.height:.0%} of its trades are on venues that are new to it, such as {commonest!r}"
    if trained_on_symbol or tape.height < card.window_size:
        return None
    windows, scaling = cut_windows(tape, card.window_size), card.scaling
    shares = {
        name: np.mean(np.abs(windows[name].to_numpy() - mean) > FAR * deviation)
        for name, mean, deviation in zip(scaling.inputs, scaling.means, scaling.deviations, strict=True)
        if name in MEASURED
    }
    name = max(shares, key=shares.__getitem__, default="")
    if name and shares[name] > 0.5:
        return f"in {shares[name]:.0%} of its trades, {name} is over {FAR} standard deviations from the training mean"
    return None
