"""Figures with a panel for each rebound size, and axes of contracts."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tapelab.report.style import new_figure


def panel_for_each(sizes: Sequence[int], x_label: str, y_label: str) -> tuple[Figure, dict[int, Axes]]:
    columns = min(len(sizes), 3)
    rows = -(-len(sizes) // columns)
    figure, grid = new_figure(rows, columns, height=1 + 1.9 * rows, sharex=True, sharey=True, squeeze=False)
    for spare in grid.flat[len(sizes) :]:
        spare.set_visible(False)
    panels = dict(zip(sizes, grid.flat, strict=False))
    for size, axes in panels.items():
        axes.set_title(f"Rebound of {size} ticks")
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    return figure, panels


def legend_above(figure: Figure, columns: int = 6) -> None:
    """One legend for all panels, with each label once."""
    found = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(found.values(), found.keys(), loc="outside upper center", ncols=columns)


def name_ticks(axes: Axes, names: Sequence[str], most: int = 12) -> None:
    every = -(-len(names) // most)
    slanted: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(names) > most / 4 else {}
    )
    axes.set_xticks(range(0, len(names), every), names[::every], parse_math=False, **slanted)
    axes.set_xlim(-0.5, len(names) - 0.5)
