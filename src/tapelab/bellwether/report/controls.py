"""The report's section on how far the scores and their coefficients belong to one network."""

import polars as pl

from tapelab.bellwether.regression.agreement import Agreement
from tapelab.bellwether.report.influence import UNIT
from tapelab.report.model import Figure, Section, Table, cell
from tapelab.report.style import new_figure, styled
from tapelab.schemas.bellwether import Coefficients, Positions, Robustness
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate


@styled
def controls_section(
    coefficients: DataFrame[Coefficients],
    robustness: DataFrame[Robustness],
    positions: DataFrame[Positions],
    untrained_positions: DataFrame[Positions],
    deletion: Estimate,
    agreement: Agreement,
) -> Section:
    pooled = coefficients.filter(pl.col("dropped").is_null(), sample="all")
    placed = pooled.filter(model="full_with_position").select("term", with_position_control="coefficient")
    full = pooled.filter(model="full").select("term", "coefficient", "seed_min", "seed_max", "untrained")
    full = full.join(placed, "term", "left", validate="1:1", maintain_order="left")
    checks = robustness.pivot("check", index="term", values="coefficient")
    return Section(
        title="Diagnostics of influence",
        text="These describe the network, and decide no finding: every seed trains on the same days, and so shares "
        "their accidents.\n\n"
        f"Deletion test: masking a window’s top-scored tenth moves its probability by {deletion.text('+.2%')} "
        "more than masking as many trades at like positions.\n\n"
        f"The full model’s coefficients have a rank correlation of {cell(agreement.across_seeds, '.2f')} across "
        f"{agreement.seeds} training seeds, and of {cell(agreement.with_untrained, '.2f')} with those from an "
        "untrained network’s scores. What that network also shows comes from the architecture and the inputs, "
        "not from anything learned.",
        items=[
            _positions(positions, untrained_positions),
            _table(full, "The full model beside other seeds, an untrained network, and a control for position."),
            _table(
                checks,
                "Robustness: the full model on held-out and on training windows, on disjoint samples of windows, "
                "and with a fixed effect for each window of the first sample. Errors are in tables/robustness.parquet.",
            ),
        ],
    )


def _table(coefficients: pl.DataFrame, caption: str) -> Table:
    return Table.of(coefficients, caption, dict.fromkeys(coefficients.columns[1:], "z,.3f"))


def _positions(trained: pl.DataFrame, untrained: pl.DataFrame) -> Figure:
    figure, panels = new_figure(1, 2, height=2.6)
    for axes, (title, means) in zip(panels, {"Trained": trained, "Untrained": untrained}.items(), strict=True):
        axes.plot(means["position"], means["influence"], linewidth=1)
        axes.set(title=title, xlabel="Trade in the window", ylabel=UNIT)
        axes.set_yscale("log" if means["influence"].to_numpy().min() > 0 else "linear")
    return Figure.of(figure, "Mean influence by position, in the winner and in the same network before training.")
