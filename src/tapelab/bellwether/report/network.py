"""The report's section on the search and its winner: the paper's Table 5 and Figure 3."""

import polars as pl
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tapelab.report.model import Figure, Section, Table, cell
from tapelab.report.style import COLOURS, GREY, MARKERS, new_figure, styled

NAMES = {"winner": "The winner", "paper": "The paper's network"}
SETTINGS = dict.fromkeys(["family", "layers", "initialiser", "learning_rate", "clip", "parameters", "epochs"]) | {
    "train_accuracy": ".1%",
    "validation_accuracy": ".1%",
}


@styled
def network_section(trials: pl.DataFrame, layers: pl.DataFrame) -> Section:
    best = {"winner": trials.filter("winner"), "paper": trials.filter(number=0)}
    settings = pl.DataFrame(
        {"setting": [name.replace("_", " ") for name in SETTINGS]}
        | {
            NAMES[network]: [cell(trial[name][0], SETTINGS[name]) for name in SETTINGS]
            for network, trial in best.items()
        }
    )
    history = trials.select("number", "family", "state", "epochs", "validation_accuracy", "layers")
    return Section(
        title="Network",
        text="A grid network is the paper's: it folds a window into a square and convolves over it. A sequence network "
        "convolves along the trades and pools over several spans of recency. Each trade brings its time, gap, size and "
        "price, its venue's quote and the NBBO with their sizes, the ETF flag, the year and its venue (the paper's "
        "Table 1). Trial 0 is the paper's own architecture.",
        items=[
            Table.of(settings, "The winner beside the paper's network (its Table 5)."),
            _layers(layers),
            _history(trials),
            Table.of(history, "Every trial of the search.", {"validation_accuracy": ".1%"}),
        ],
    )


def _layers(layers: pl.DataFrame) -> Figure:
    depth = max(layers["network"].value_counts()["count"])
    figure, panels = new_figure(1, 2, height=0.6 + 0.36 * depth, sharex=True)
    for axes, (network, title) in zip(panels, NAMES.items(), strict=True):
        for place, row in enumerate(layers.filter(network=network).iter_rows(named=True)):
            label = f"{row['layer']}: {row['detail']}\n→ {row['output']}; {row['parameters']:,} weights"
            axes.text(
                0, place, label, va="center", fontsize=7.5, bbox={"fc": "#eef4fa", "ec": GREY, "lw": 0.5, "pad": 2}
            )
        axes.set(title=title, ylim=(depth - 0.5, -0.6))
        axes.axis("off")
    return Figure.of(figure, "Layers from input to output, with their shapes and weights (the paper's Figure 3).")


def _history(trials: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.8)
    for (family, state), rows in trials.sort("family", "state").group_by("family", "state", maintain_order=True):
        look = int(family == "sequence")
        fill = COLOURS[look] if state == "complete" else "none"
        style = {"marker": MARKERS[look], "edgecolors": COLOURS[look], "facecolors": fill}
        axes.scatter(rows["number"], rows["validation_accuracy"], label=f"{family}, {state}", zorder=3, **style)
    axes.step(trials["number"], trials["validation_accuracy"].cum_max(), where="post", color=GREY, label="best so far")
    axes.set(xlabel="Trial", ylabel="Validation accuracy")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=5)
    return Figure.of(figure, "The search's history.")
