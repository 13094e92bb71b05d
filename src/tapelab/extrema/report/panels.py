"""Figures with a panel for each rebound size."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tapelab.extrema.rules import Terms
from tapelab.report.style import new_figure


def panel_for_each(terms: Terms, x_label: str, y_label: str) -> tuple[Figure, dict[int, Axes]]:
    sizes = terms.rebound_sizes
    columns = min(len(sizes), 3)
    rows = -(-len(sizes) // columns)
    figure, grid = new_figure(rows, columns, height=1 + 1.9 * rows, sharex=True, sharey=True, squeeze=False)
    for spare in grid.flat[len(sizes) :]:
        spare.set_visible(False)
    panels = dict(zip(sizes, grid.flat, strict=False))
    for size, axes in panels.items():
        axes.set_title(f"{terms.strategy.capitalize()} of {size} ticks")
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    return figure, panels
