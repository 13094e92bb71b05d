"""The bellwether study's steps that run a network. A deployed run sends them to the `gpu` pool."""

from typing import TYPE_CHECKING

from tapelab.engine.step import declare_steps

if TYPE_CHECKING:
    from tapelab.bellwether.learning.fitting import untrain
    from tapelab.bellwether.networks import search, train
    from tapelab.bellwether.own.shuffling import shuffle_own_features
    from tapelab.bellwether.scoring import forecast_together, score_for_controls, score_trades
    from tapelab.bellwether.shuffling import shuffle_traits

declare_steps(globals(), gpu=True)
