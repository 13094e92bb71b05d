"""Parts of figures that the studies share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def legend_above(figure: Figure, columns: int = 6) -> None:
    """One legend for all panels, with each label once."""
    found = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(found.values(), found.keys(), loc="outside upper center", ncols=columns)


def name_ticks(axes: Axes, names: Sequence[str], most: int = 12) -> None:
    """Names along the x axis, at 0, 1, 2…: thinned to `most`, slanted if many, and never read as mathematics."""
    every = -(-len(names) // most)
    slant = SLANTED if len(names) > most / 4 else {}
    axes.set_xticks(range(0, len(names), every), names[::every], parse_math=False, **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)


def numbered_grid(
    axes: Axes, values: np.ndarray, names: Sequence[str], label: Callable[[Any], str] = str, **colours: Any
) -> None:
    """A square matrix whose cells also show their values, so that it reads without colour."""
    image = axes.imshow(values, aspect="auto", **colours)
    for (row, column), value in np.ndenumerate(values):
        dark = np.mean(image.cmap(image.norm(value))[:3]) < 0.5
        look: dict[str, Any] = {"color": "white" if dark else "black", "fontsize": min(9, 150 / len(names))}
        axes.text(column, row, label(value), ha="center", va="center", **look)
    name_ticks(axes, names, most=max(len(names), 12))
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.grid(False)
