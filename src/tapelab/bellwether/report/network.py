"""The report's section on the search and its winner: the paper's Table 5 and Figure 3."""

import polars as pl
from matplotlib.ticker import MaxNLocator

from tapelab.report.charts import legend_above
from tapelab.report.model import Figure, Section, Table, cell
from tapelab.report.style import COLOURS, GREY, MARKERS, new_figure, styled
from tapelab.schemas.bellwether_learning import Layers, Trials
from tapelab.schemas.table import DataFrame

NAMES = {"winner": "The winner", "paper": "The paper’s network"}
SOURCES = {"winner": "", "paper": " (its Figure 3)"}
SETTINGS = dict.fromkeys(["family", "initialiser", "learning_rate", "clip", "parameters", "epochs"]) | {
    "train_accuracy": ".1%",
    "validation_accuracy": ".1%",
    "validation_loss": ".4f",
}
FAMILIES = ["grid", "sequence", "flow", "own"]


@styled
def network_section(trials: DataFrame[Trials], layers: DataFrame[Layers]) -> Section:
    best = {"winner": trials.filter("winner"), "paper": trials.filter(number=0)}
    settings = pl.DataFrame(
        {"setting": [name.replace("_", " ") for name in SETTINGS]}
        | {
            NAMES[network]: [cell(trial[name][0], SETTINGS[name]) for name in SETTINGS]
            for network, trial in best.items()
        }
    )
    layers_of = pl.col("layers").str.strip_prefix("convolutions ").alias("filters@kernel; dense units")
    history = trials.select(
        pl.col("number").alias("trial"),
        "family",
        "state",
        "epochs",
        "validation_accuracy",
        "validation_loss",
        layers_of,
    )
    return Section(
        title="Network",
        text="A grid network is the paper’s: it folds a window into a square and convolves over it. A sequence network "
        "convolves along the trades and pools over several spans of recency. A flow network sums the "
        "trades’ sides, each weighted by its traits. Each trade brings its time, gap, size and "
        "price, its venue’s quote and the NBBO with their sizes, the ETF flag, the year and its venue (the paper’s "
        "Table 1). Trial 0 is the paper’s own architecture on those inputs. The others also read each trade’s side "
        "and sale conditions. The lowest log loss on validation windows wins."
        + " The family own is your module." * ("own" in trials["family"])
        + _short_epochs(trials.row(0, named=True)),
        items=[
            Table.of(settings, "The winner beside the paper’s network (its Table 5)."),
            *(
                Table.of(layers.filter(network=network).drop("network"), f"{name}, layer by layer{SOURCES[network]}.")
                for network, name in NAMES.items()
            ),
            _history(trials),
            Table.of(history, "Every trial of the search.", {"validation_accuracy": ".1%", "validation_loss": ".4f"}),
        ],
    )


def _short_epochs(trial: dict) -> str:
    if trial["epoch_windows"] == trial["train_windows"]:
        return ""
    return (
        f"\n\nEach epoch drew {trial['epoch_windows']:,} windows at random from a pool of {trial['train_windows']:,}. "
        "A larger --epoch-trades, or the paper preset, trains longer and may find a fainter signal."
    )


def _history(trials: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.8)
    for (family, state), rows in trials.sort("family", "state").group_by("family", "state", maintain_order=True):
        look = FAMILIES.index(family)
        fill = COLOURS[look] if state == "complete" else "none"
        style = {"marker": MARKERS[look], "edgecolors": COLOURS[look], "facecolors": fill}
        axes.scatter(rows["number"], rows["validation_loss"], label=f"{family}, {state}", zorder=3, **style)
    axes.step(trials["number"], trials["validation_loss"].cum_min(), where="post", color=GREY, label="best so far")
    axes.set(xlabel="Trial", ylabel="Validation log loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(figure)
    return Figure.of(figure, "The search’s history.")
