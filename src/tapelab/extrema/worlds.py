"""The simulated markets in which the study's findings are tested."""

from typing import Literal

from tapelab.statistics.worlds import World

WorldName = Literal[
    "level-flow", "signed-flow", "bounce", "drift", "clock", "trend-days", "crashes", "breakouts", "hurried-flow"
]

WORLDS: dict[str, World] = {
    "level-flow": World(
        "Price is a random walk, and sellers take more of the volume at a level that will rebound.",
        ("rebound",),
        also_true=("crossing",),
    ),
    "signed-flow": World(
        "Some traders know the next few minutes' move, so heavy buying foretells a rebound at a trough and a crossing "
        "at a peak.",
        ("rebound",),
        also_true=("crossing",),
    ),
    "bounce": World("Price is a martingale, and trades bounce between bid and ask in long runs of buyers or sellers."),
    "drift": World("Price rises steadily, so that buying any trough pays, and pays most while the market is quiet."),
    "clock": World("Price rises every morning and falls every afternoon, and the order flow shows which it is."),
    "trend-days": World("Each day has a steady drift of its own, up or down, and the order flow shows which it is."),
    "crashes": World(
        "Price is a martingale that creeps up and crashes, so buying wins often and loses rarely but much."
    ),
    "breakouts": World(
        "Price runs on through a recent extreme when the order flow pushes that way. The other levels are a fair "
        "bet before costs, so no rebound pays.",
        ("crossing",),
    ),
    "hurried-flow": World(
        "Traders who know the next few minutes' move act sooner than the others, though no more often. None of the "
        "study's features reads the clock, so it takes one of your own to see that.",
        also_true=("rebound", "crossing"),
    ),
}
