"""What drives the model: the paper's Figures 8 and 9."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy.special import expit

from tapelab.extrema.features import KEY, Floats, at_approaches
from tapelab.extrema.report.precision import settled_touches
from tapelab.extrema.rules import Terms
from tapelab.report.charts import legend_above
from tapelab.report.model import Figure, Section
from tapelab.report.style import COLOURS, GREY, new_figure

ENOUGH_TO_EXPLAIN = 1000  # predictions, over all rebound sizes
FEATURES_SHOWN = 12
PATHS, SAMPLE = 25, 200
DOTS = 2000  # a feature, in the summary


def ranking(shap: pl.DataFrame) -> list[str]:
    """The features by their mean absolute SHAP value, highest first."""
    strength = shap.group_by("feature").agg(pl.col("shap").abs().mean())
    return strength.sort("shap", "feature", descending=True)["feature"].to_list()


def shap_sections(
    by_model: Mapping[str, pl.DataFrame], predictions: Mapping[str, pl.DataFrame], terms: Terms, seed: int
) -> list[Section]:
    """The section on one model, or none if no model has a test approach to explain."""
    # The paper explains its last model, but one with only a few test approaches would show little.
    name = max(reversed(list(by_model)), key=lambda one: min(predictions[one].height, ENOUGH_TO_EXPLAIN), default=None)
    if name is None or (shap := by_model[name]).is_empty():
        return []
    features, rng, touches = ranking(shap), np.random.default_rng(seed), settled_touches(predictions, terms)
    judged = touches.filter("headline", model=name).join(shap, on=KEY, how="semi", maintain_order="left")
    items = [_summary(shap, features[:FEATURES_SHOWN], terms.strategy, rng)]
    if judged.height:
        values = at_approaches(judged, shap.pivot("feature", index=KEY, values="shap")).select(features).to_numpy()
        items.append(_decision_paths(judged, values, shap["base"][0], features, terms.strategy, rng))
    text = (
        f"The headline model trained on {name}, on its test approaches. PL8_1 is feature PL8 of the paper’s Table 1, "
        "one price step from the level. An oriented feature is positive where the flow pushes towards the level. "
        "These show what the model uses, not whether it is right."
    )
    return [Section(title="Feature contributions", text=text, items=items)]


def _summary(shap: pl.DataFrame, features: list[str], strategy: str, rng: np.random.Generator) -> Figure:
    figure, axes = new_figure(height=1.4 + 0.3 * len(features))
    for row, feature in enumerate(reversed(features)):
        own = shap.filter(feature=feature)
        own = own[rng.permutation(own.height)[:DOTS]]
        rank = own.select(100 * (pl.col("value").rank() - 0.5) / pl.col("value").count()).to_series().to_numpy()
        at, missing = np.array([own["shap"].to_numpy(), row + rng.uniform(-0.3, 0.3, own.height)]), np.isnan(rank)
        dots = axes.scatter(*at[:, ~missing], c=rank[~missing], s=6, vmin=0, vmax=100, linewidths=0)
        axes.scatter(*at[:, missing], color=COLOURS[1], marker="x", s=8, linewidths=0.5)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(features)), features[::-1], parse_math=False)
    axes.set_xlabel(f"SHAP value (log odds of a {strategy})")
    figure.colorbar(dots, label="Feature value (percentile)")
    return Figure.of(figure, "Each approach’s SHAP values, strongest feature first; × has no value (Figure 8).")


def _decision_paths(
    judged: pl.DataFrame, values: Floats, base: float, features: list[str], strategy: str, rng: np.random.Generator
) -> Figure:
    """`values` are the SHAP values, of shape (touches, features), with the strongest feature first."""
    shown, steps = features[:FEATURES_SHOWN][::-1], values[:, :FEATURES_SHOWN][:, ::-1]
    if rest := len(features[FEATURES_SHOWN:]):
        shown, steps = [f"{rest} others", *shown], np.column_stack([values[:, FEATURES_SHOWN:].sum(axis=1), steps])
    paths = expit(base + np.cumulative_sum(steps, axis=1, include_initial=True))
    strength, everything = np.abs(values).max(axis=1), np.arange(judged.height)
    figure, panels = new_figure(1, 2, height=2.2 + 0.25 * len(shown), sharey=True)
    samples = {"all {:,} touches": everything, "{:,} at random": rng.permutation(everything)[:SAMPLE]}
    for axes, (title, rows) in zip(panels, samples.items(), strict=True):
        strongest = rows[np.argsort(-strength[rows], kind="stable")[:PATHS]]
        _draw_paths(axes, judged[strongest], paths[strongest])
        axes.set(title=f"Top {len(strongest)} of {title.format(len(rows))}", xlabel=f"Probability of a {strategy}")
    panels[0].set_yticks(range(len(shown) + 1), ["Base", *shown], parse_math=False)
    legend_above(figure)
    return Figure.of(figure, "Decision paths with the largest single contribution. Read them upwards (Figure 9).")


def _draw_paths(axes: Axes, rows: pl.DataFrame, paths: Floats) -> None:
    for path, wrong in zip(paths, rows["take"] != rows["won"], strict=True):
        style, colour, label = ("--", COLOURS[1], "Misclassified") if wrong else ("-", COLOURS[0], "Right")
        axes.plot(path, range(len(path)), style, color=colour, linewidth=0.9, alpha=0.8, label=label)
    axes.axvline(rows["threshold"][0], color="black", linestyle=":", label="Threshold")
    axes.set_xlim(0, 1)
